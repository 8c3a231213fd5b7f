"""The tables that R prints for an analysis of variance."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from ..errors import ModelError, listing
from ..numerics.arrays import Floats
from ..numerics.digits import format_number, format_numbers
from ..numerics.distributions import f_tail
from ..report import formats
from ..report.document import Grid, Part, Printed
from ..report.results import Table

_COLUMNS = pd.Index(["Df", "Sum Sq", "Mean Sq", "F value", "Pr(>F)"])
_TIDY = ["term", "df", "sumsq", "meansq", "statistic", "p_value"]


@np.errstate(all="ignore")
def squares_table(labels: Sequence[str], sums: Floats, df: Any) -> pd.DataFrame:
    """From the sums of squares of some terms, and then of the residuals."""
    means = sums / df
    ratio = np.append(means[:-1] / (means[-1] if df[-1] else np.nan), np.nan)
    values = np.array([df, sums, means, ratio, f_tail(ratio, df, df[-1])]).T
    shown = np.append(np.asarray(df[:-1]) > 0, True)
    names = np.array([*labels, "Residuals"], dtype=object)
    return pd.DataFrame(values[shown], pd.Index(names[shown], object), _COLUMNS.view())


@dataclass(frozen=True, eq=False, repr=False)
class VarianceTable(Table):
    """The summary of `aov`."""

    digits: int = 4
    notes: Sequence[str] = ()

    @classmethod
    def of(cls, table: pd.DataFrame, digits: int = 4, notes: Sequence[str] = ()) -> VarianceTable:
        return cls(table if table.iat[-1, 0] else table.iloc[:-1, :3], (), digits, notes)

    def __getitem__(self, key: Any) -> Any:
        """A column. `[0]`, for R's `[[1]]`, is the table."""
        return self.table if isinstance(key, int) and key == 0 else self.table[key]

    def tidy(self) -> pd.DataFrame:
        table = self.table.reset_index()
        return table.set_axis(_TIDY[: table.shape[1]], axis=1)

    def _body(self) -> list[Part]:
        table, tested = self.table, [3] * (self.table.shape[1] > 3)
        parts = formats.statistics_table(table, self.digits, (), tested, range(3), missing="")
        return [*parts, *self.notes]


@dataclass(frozen=True, eq=False, repr=False)
class Several(Printed, Mapping[str, Any]):
    """Results by name, each printed under its title."""

    results: dict[str, Any]
    title: str  # with {} for the name
    notes: Sequence[str] = field(default=(), kw_only=True)

    def __getitem__(self, name: str) -> Any:
        """By name, or by the whole title, as in R."""
        titles = {self.title.replace("{}", key).strip(" :\n"): key for key in self.results}
        if (key := name if name in self.results else titles.get(str(name).strip())) is None:
            raise KeyError(f"There is no {name!r}. There are: {listing(self.results)}.")
        return self.results[key]

    def tidy(self) -> pd.DataFrame:
        if not all(hasattr(result, "tidy") for result in self.values()):
            raise ModelError("Call tidy on the fit itself.")
        tables = {name: result.tidy() for name, result in self.items()}
        column = "stratum" if self.title.startswith("Error") else "response"
        return stacked(tables, column)

    def __iter__(self) -> Iterator[str]:
        return iter(self.results)

    def __len__(self) -> int:
        return len(self.results)

    def _parts(self) -> Iterable[Part]:
        for name, result in self.results.items():
            yield f"\n{self.title.format(name)}"
            yield from result._parts()
        yield from (f"\n{note}" for note in self.notes)


def stacked(tables: Mapping[str, pd.DataFrame], column: str) -> pd.DataFrame:
    """The rows of all tables, after a column of their names."""
    return pd.concat(tables, names=[column]).reset_index(0).reset_index(drop=True)


def terms_parts(tables: Mapping[str, pd.DataFrame]) -> Iterator[Part]:
    """How R prints an `aov`: a row of sums of squares for each table, and the residual errors."""
    first = next(iter(tables.values()))
    df, squares = first["Df"].to_numpy(), np.array([table["Sum Sq"] for table in tables.values()])
    shown = df > 0
    texts = format_numbers(formats.without_noise(squares[:, shown].ravel("F"), 7))
    columns = np.reshape(np.array(texts, dtype=object), (-1, len(tables))).tolist()
    cells = [[*column, f"{count:.0f}"] for column, count in zip(columns, df[shown])]
    yield "\nTerms:"
    yield Grid(list(first.index[shown]), cells, [*tables, "Deg. of Freedom"])
    if df[-1]:
        errors = " ".join(map(format_number, np.sqrt(squares[:, -1] / df[-1])))
        yield f"\nResidual standard error{'s' * (len(tables) > 1)}: {errors}"
