"""What a fit has learned of its random effects, and the tables of that."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ...engine.groups import Term
from ...formula.syntax import backticked
from ...inference.variance_tables import Several
from ...numerics import tolerances
from ...numerics.arrays import Floats, row_norms
from ...numerics.digits import format_numbers
from ...plots.groups import plot_caterpillars
from ...report import formats
from ...report.document import Grid, Part
from ...report.results import Table


class Effects(NamedTuple):
    """Of one term, in the user's columns."""

    root: Floats  # of their covariance, with a column of zeros for each rank that it lacks
    modes: Floats  # levels × columns
    covariances: Floats  # of each level's, given the rows
    share: float  # the variance that the term gives a typical row

    @property
    def deviations(self) -> Floats:
        return row_norms(self.root)

    @property
    @np.errstate(all="ignore")
    def correlations(self) -> Floats:
        unit = self.root / self.deviations[:, None]
        return np.clip(unit @ unit.T, -1, 1)

    @property
    def rank(self) -> int:
        return int(np.count_nonzero(self.root.any(axis=0)))


def boundaries(terms: Sequence[Term], effects: Sequence[Effects]) -> Iterator[str]:
    """A clause for each variance of 0, and each perfect correlation."""
    for term, own in zip(terms, effects):
        group, varies = term.written.group, np.flatnonzero(own.deviations)
        for j in np.flatnonzero(own.deviations == 0):
            yield f"the variance of {term.columns[j]} between the levels of {group} is 0"
        if own.rank < len(varies):
            pairs = itertools.combinations(varies, 2)
            perfect = [(i, j) for i, j in pairs if abs(own.correlations[i, j]) > 1 - tolerances.TIE]
            for i, j in perfect[:3]:
                pair = f"{term.columns[i]} and {term.columns[j]}"
                yield f"in {group}, the correlation of {pair} is {own.correlations[i, j]:.0f}"
            if not perfect:
                names = ", ".join(term.columns)
                yield f"in {group}, the effects of {names} vary in only {own.rank} directions"


@dataclass(frozen=True, eq=False, repr=False)
class VarCorr(Table):
    """`table` is R's `as.data.frame(VarCorr(fit))`. `["group"]` is a term's covariance matrix."""

    terms: Sequence[tuple[str, list[str], Effects]] = ()
    sigma: float | None = None

    @classmethod
    def of(cls, terms: Sequence[Term], effects: Sequence[Effects], sigma: float | None) -> VarCorr:
        rows: list[tuple[Any, ...]] = []
        for term, own in zip(terms, effects):
            names, covariance = term.columns, own.root @ own.root.T
            rows += [
                (term.name, name, None, covariance[j, j], own.deviations[j])
                for j, name in enumerate(names)
            ]
            pairs = itertools.combinations(range(len(names)), 2)
            rows += [
                (term.name, names[i], names[j], covariance[i, j], own.correlations[i, j])
                for i, j in pairs
            ]
        rows += [] if sigma is None else [("Residual", None, None, sigma**2, sigma)]
        table = pd.DataFrame(rows, columns=["grp", "var1", "var2", "vcov", "sdcor"])
        return cls(
            table, (), [(term.name, term.columns, own) for term, own in zip(terms, effects)], sigma
        )

    def __getitem__(self, key: Any) -> Any:
        for name, columns, own in self.terms:
            if isinstance(key, str) and key == name:
                return pd.DataFrame(own.root @ own.root.T, columns, columns)
        return self.table[key]

    def grid(self, digits: int, has_variances: bool = False) -> Grid:
        labels = [
            (name * (j == 0), column)
            for name, columns, _ in self.terms
            for j, column in enumerate(columns)
        ]
        deviations = np.concatenate(
            [
                *(own.deviations for *_, own in self.terms),
                [] if self.sigma is None else [self.sigma],
            ]
        )
        labels += [("Residual", "")] * (self.sigma is not None)
        columns = {"Groups": [group for group, _ in labels], "Name": [name for _, name in labels]}
        for header, values in {"Variance": deviations**2, "Std.Dev.": deviations}.items():
            if has_variances or header != "Variance":
                texts = format_numbers(values, digits)
                columns[header] = [text.rjust(max(map(len, texts))) for text in texts]
        width, decimals = max(len(own[1]) for own in self.terms) - 1, max(2, digits - 2)
        rows = [
            [f"{r:.{decimals}f}".replace("nan", "NaN") for r in own.correlations[i, :i]]
            for *_, own in self.terms
            for i in range(len(own.root))
        ]
        cells = [
            [row[j] if j < len(row) else "" for row in [*rows, []][: len(labels)]]
            for j in range(width)
        ]
        headers = [*columns, *["Corr", *[""] * width][:width]]
        return Grid(
            headers, [*columns.values(), *cells], [""] * len(labels), left=range(len(columns))
        )

    def _body(self) -> list[Part]:
        return [self.grid(5)]


@dataclass(frozen=True, eq=False, repr=False)
class ByGroup(Several):
    """Maps each grouping factor to a frame with a row for each of its levels."""

    def _parts(self) -> Iterable[Part]:
        for name, table in self.results.items():
            yield f"\n${backticked(name)}"
            yield formats.matrix(table[:1000])
            yield from [f"[{len(table) - 1000} more levels]"] * (len(table) > 1000)


@dataclass(frozen=True, eq=False, repr=False)
class RandomEffects(ByGroup):
    """The conditional modes. `cond_var` maps each grouping factor to its levels' covariances, as
    an array of levels × columns × columns."""

    cond_var: dict[str, Floats]

    def tidy(self) -> pd.DataFrame:
        """R's `as.data.frame`: a row for each effect, with its conditional deviation."""
        frames = [
            pd.DataFrame(
                {
                    "grpvar": name,
                    "term": term,
                    "grp": table.index,
                    "condval": table.iloc[:, j].to_numpy(),
                    "condsd": np.sqrt(self.cond_var[name][:, j, j]),
                }
            )
            for name, table in self.results.items()
            for j, term in enumerate(table.columns)
        ]
        return pd.concat(frames, ignore_index=True)

    def plot(self, ax: Any = None) -> Any:
        """A caterpillar plot: each level's effect in order, with its 95% interval.

        Examples
        --------
        >>> ranef(lmer("mpg ~ weight + (1 | year)", datasets.load("Auto"))).plot().get_ylabel()
        'year'
        """
        return plot_caterpillars(self.tidy(), ax)
