"""Tables and tests: results that print as in R and keep their numbers."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from . import formats
from .document import Part, Printed


@dataclass(frozen=True, eq=False, repr=False)
class Table(Printed):
    """A result whose `table` is a DataFrame. `[...]`, `loc` and `iloc` index that frame.

    Examples
    --------
    >>> result = anova(lm("mpg ~ horsepower + weight", datasets.load("Auto")))
    >>> result["F value"].round(1)
    horsepower    802.8
    weight        133.0
    Residuals       NaN
    Name: F value, dtype: float64
    """

    table: pd.DataFrame
    heading: Sequence[str] = ()

    def __getitem__(self, key: Any) -> Any:
        return self.table[key]

    @property
    def loc(self) -> Any:
        return self.table.loc

    @property
    def iloc(self) -> Any:
        return self.table.iloc

    def _body(self) -> list[Part]:
        return [formats.matrix(self.table, 5)]

    def _parts(self) -> Iterable[Part]:
        return [*self.heading, *self._body()]


class PlainTable(Table):
    """Printed as R prints a data frame, with blanks for missing values."""

    def _body(self) -> list[Part]:
        return [formats.matrix(self.table, missing="")]


class AnovaTable(Table):
    def _body(self) -> list[Part]:
        names = dict(enumerate(self.table.columns))
        statistics = [j for j, name in names.items() if name in ("F", "F value", "Chisq")]
        sums = [j for j, name in names.items() if j not in statistics and "Pr(" not in name]
        return formats.statistics_table(self.table, 5, statistics=statistics, sums=sums, missing="")


class CoefficientTable(Table):
    def _body(self) -> list[Part]:
        return formats.coefficient_table(self.table, 5)
