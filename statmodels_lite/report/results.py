"""Tables and tests: results that print as in R and keep their numbers."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from ..numerics.digits import format_number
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


@dataclass(frozen=True, eq=False, repr=False)
class Test(Printed):
    """A hypothesis test, with `statistic`, `p_value` and, where there is one, `df`.

    Examples
    --------
    >>> test = bptest(lm("mpg ~ horsepower + weight", datasets.load("Auto")))
    >>> round(test.statistic, 3), test.df
    (25.235, 2)
    """

    __test__ = False
    method: str
    data: str
    symbol: str
    statistic: float
    p_value: float
    df: int | tuple[int, int] | None = None
    alternative: str = ""

    def _parts(self) -> Iterable[Part]:
        figures = [f"{self.symbol} = {format_number(self.statistic, 5)}"]
        if isinstance(self.df, tuple):
            figures += [f"df{i} = {df}" for i, df in enumerate(self.df, 1)]
        elif self.df is not None:
            figures.append(f"df = {self.df}")
        (p,) = formats.format_p([self.p_value], 4)
        figures.append(f"p-value {p if p.startswith('<') else f'= {p}'}")
        yield from (f"\t{self.method}", f"\ndata:  {self.data}", ", ".join(figures))
        if self.alternative:
            yield f"alternative hypothesis: {self.alternative}"
