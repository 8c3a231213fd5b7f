"""Reports on the rows that stand out."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from ..engine.blocks import Block
from ..errors import FitError, check_number
from ..numerics.arrays import Floats
from ..numerics.distributions import two_sided_p
from ..report import formats
from ..report.document import Grid, Part
from ..report.results import Table
from .capabilities import HasWorkingFit
from .influence import Deletion, by_deletion, deleting, estimated_names


class Extreme(NamedTuple):
    value: float
    row: Any  # its label
    position: int


@dataclass(frozen=True)
class Extremes:
    """The few values of largest size, in order, with their rows."""

    found: list[Extreme]
    most: int

    @classmethod
    def of(cls, values: Floats, block: Block, most: int = 1) -> Extremes:
        sizes: Floats = np.fmax(np.abs(values), -1.0)
        if block.weights is not None:
            sizes[block.weights == 0] = -1
        top = [sizes.argmax()] if most == 1 else np.sort(np.argsort(-sizes, kind="stable")[:most])
        found = [
            Extreme(float(values[i]), block.label(i), block.position(i))
            for i in map(int, top)
            if sizes[i] >= 0
        ]
        return cls([], most) + cls(found, most)

    def __add__(self, other: Extremes) -> Extremes:
        ranked = sorted(self.found + other.found, key=lambda extreme: -abs(extreme.value))
        return Extremes(ranked[: self.most], self.most)


def most_extreme(
    fit: HasWorkingFit, measure: Callable[[Deletion], Floats], most: int
) -> list[Extreme]:
    return fit.rows.fold(
        deleting(fit, lambda row: Extremes.of(measure(row), row.block, most))
    ).found


def outlier_test(fit: HasWorkingFit, cutoff: float = 0.05, n_max: int = 10) -> Table:
    """Bonferroni's test of the largest studentized residuals.

    Lists up to `n_max` rows with an adjusted p-value within `cutoff`, or else the most extreme.
    A `glm` is judged by `rstudent(type="deviance")`. A quasi family has no distribution, and
    is refused.

    Parameters
    ----------
    cutoff
        The largest adjusted p-value that is listed.
    n_max
        The most rows that are listed.

    Returns
    -------
    Table
        A row for each outlier, by its label. Its `table` is a DataFrame.

    References
    ----------
    Fox and Weisberg (2019). An R Companion to Applied Regression. Sage.

    Examples
    --------
    >>> outlier_test(lm("mpg ~ horsepower + weight", datasets.load("Auto")))
        rstudent unadjusted p-value Bonferroni p
    320 3.915418          0.0001066     0.041787
    """
    check_number("cutoff", cutoff, 0)
    check_number("n_max", n_max, 1, whole=n_max != np.inf)
    if not fit.family.has_likelihood:
        raise FitError(
            f"The {fit.family} family does not say how large a residual may be, so the test would "
            "not hold its level. Look at cooks_distance, or for counts fit glm_nb."
        )
    found = most_extreme(fit, Deletion.deviance_rstudent, int(min(n_max, fit.count)))
    if not found:
        raise FitError("The fit has too few residual degrees of freedom to test for outliers.")
    values = np.array([extreme.value for extreme in found])
    p = two_sided_p(values, fit.df_t - 1)
    adjusted = fit.count * p
    columns = {
        "rstudent": values,
        "unadjusted p-value": p,
        "Bonferroni p": np.where(adjusted > 1, np.nan, adjusted),
    }
    table = pd.DataFrame(columns, [extreme.row for extreme in found])
    if (adjusted <= cutoff).any():
        return _OutlierTable(table[adjusted <= cutoff])
    heading = [f"No Studentized residuals with Bonferroni p < {cutoff}", "Largest |rstudent|:"]
    return _OutlierTable(table[:1], heading)


class _OutlierTable(Table):
    def _body(self) -> list[Part]:
        rounded = self.table.map(lambda p: float(f"{p:.4e}"))
        return [formats.matrix(rounded.assign(rstudent=self.table["rstudent"]))]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class InfluenceMeasures(Table):
    """`table` (R's `infmat`) has the measures, and `is_inf` marks those beyond R's cut-offs."""

    is_inf: pd.DataFrame

    @property
    def infmat(self) -> pd.DataFrame:
        return self.table

    def _parts(self) -> Iterable[Part]:
        marked = self.is_inf.any(axis=1).to_numpy()
        shown = np.arange(len(marked)) if len(marked) <= 60 else np.flatnonzero(marked)[:60]
        grid = formats.matrix(self.table.iloc[shown], 3)
        stars = ["*" if is_marked else "" for is_marked in marked[shown]]
        yield from self.heading
        yield Grid([*grid.headers, "inf"], [*grid.columns, stars], grid.labels)
        if len(shown) < len(marked):
            yield f"Shown: {len(shown)} of the {marked.sum()} marked rows. See .table for all rows."


def _short_names(names: list[str]) -> list[str]:
    short = ["1_" if name == "(Intercept)" else formats.abbreviated(name, 4) for name in names]
    for size in range(5, max(map(len, names), default=0) + 1):
        repeated = pd.Index(short).duplicated(keep=False)
        short = [
            formats.abbreviated(n, size) if again else s
            for n, s, again in zip(names, short, repeated)
        ]
    return short


def influence_measures(fit: HasWorkingFit) -> InfluenceMeasures:
    """`dfbetas`, `dffits`, `covratio`, Cook's distance and leverage in one table.

    Returns
    -------
    InfluenceMeasures
        Its `table` has the measures, and `is_inf` marks those beyond R's cut-offs.

    References
    ----------
    Belsley, Kuh and Welsch (1980). Regression Diagnostics. Wiley.

    Examples
    --------
    >>> measures = influence_measures(lm("mpg ~ horsepower + weight", datasets.load("Auto")))
    >>> measures.table.head(2).round(4)
       dfb.1_  dfb.hrsp  dfb.wght   dffit   cov.r  cook.d     hat
    0  0.0039   -0.0036   -0.0013 -0.0171  1.0109  0.0001  0.0037
    1  0.0042   -0.0291    0.0178 -0.0369  1.0187  0.0005  0.0116
    >>> int(measures.is_inf.any(axis=1).sum())
    34
    """
    fit.rows.require_memory(
        "influence_measures", "Use dfbetas, dffits and their kin, which are lazy."
    )

    def measures(row: Deletion) -> Floats:
        return np.vstack(
            [row.dfbetas(), row.dffits(), row.covratio(), row.cooks_distance(), row.hat]
        )

    names = [f"dfb.{name}" for name in _short_names(estimated_names(fit))]
    table = by_deletion(fit, measures, [*names, "dffit", "cov.r", "cook.d", "hat"])
    k, df = fit.rank, fit.df or np.nan
    limits = [
        *[1] * k,
        3 * np.sqrt(k / df),
        3 * k / df,
        special.fdtri(k, df, 0.5),
        3 * k / fit.count,
    ]
    values, is_beyond = table.to_numpy().T, np.empty(table.shape[::-1], bool)
    for j, (name, limit) in enumerate(zip(table, limits)):  # One at a time, as the table is large.
        is_beyond[j] = np.abs(values[j] - (name == "cov.r")) > limit
    marked = pd.DataFrame(is_beyond.T, table.index, table.columns, copy=False)
    return InfluenceMeasures(table, [f"Influence measures of {fit.formula}:\n"], is_inf=marked)
