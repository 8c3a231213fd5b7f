"""Tukey's honest significant differences."""

import itertools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..design.frozen import Categories
from ..engine.blocks import Block
from ..errors import ArgumentError, FitError, check_flags, check_level, listing, warn
from ..formula.syntax import backticked
from ..inference.variance_tables import Several
from ..numerics import tolerances
from ..numerics.arrays import EPSILON, Floats
from ..numerics.digits import format_number
from ..numerics.multiplicity import range_quantile, range_tail
from ..plots.intervals import plot_differences
from ..report import formats
from ..report.document import Part
from .regression import RegressionFit

_MOST_MEANS = 1_000
_COLUMNS = pd.Index(["diff", "lwr", "upr", "p adj"])


@dataclass(frozen=True, eq=False, repr=False)
class Differences(Several):
    """Maps each term to a frame of the differences between its means."""

    conf_level: float
    is_ordered: bool

    plot = plot_differences

    def tidy(self) -> pd.DataFrame:
        table = pd.concat(self.results, names=["term", "contrast"]).reset_index()
        table.columns = ["term", "contrast", "estimate", "conf_low", "conf_high", "adj_p_value"]
        table.insert(2, "null_value", 0.0)
        return table

    def _parts(self) -> Iterable[Part]:
        yield "  Tukey multiple comparisons of means"
        yield f"    {format_number(100 * self.conf_level, 2)}% family-wise confidence level"
        yield from ["    factor levels have been ordered"] * self.is_ordered
        yield f"\nFit: {self.title}"
        for term, table in self.results.items():
            yield f"\n${backticked(term)}"
            yield formats.matrix(table.round({"p adj": 7}))


def tukey_hsd(
    fit: RegressionFit, which: Any = None, ordered: bool = False, conf_level: float = 0.95
) -> Differences:
    """Compare all means of each term of factors, with intervals that hold together.

    As in R, each term's means follow from the sums of squares in order. That is exact for one
    factor, or for a balanced design. A term whose differences the other terms would change
    gives a warning.

    Parameters
    ----------
    which
        The label of a term, or a list of them. By default all terms of factors.
    ordered
        Whether to sort the means first, so that every difference is positive.
    conf_level
        The chance that all the intervals of a term hold.

    Returns
    -------
    Differences
        For each term, a frame of differences with their bounds and adjusted p-values.

    References
    ----------
    Kramer (1956). Extension of multiple range tests to group means with unequal numbers of
    replications. Biometrics 12.

    Examples
    --------
    >>> tukey_hsd(aov("Sales ~ ShelveLoc", datasets.load("Carseats")))["ShelveLoc"].round(3)
                  diff    lwr    upr  p adj
    Good-Bad     4.691  3.871  5.511    0.0
    Medium-Bad   1.784  1.110  2.457    0.0
    Medium-Good -2.907 -3.611 -2.204    0.0
    """
    check_flags(ordered=ordered)
    check_level(conf_level)
    design = fit.design
    if design.is_weighted or not fit.df:
        raise FitError("Tukey's intervals need a fit with no weights, and some residuals.")
    known = {term.label: t for t, term in enumerate(design.terms) if all(map(bool, term.codings))}
    wanted = list(known) if which is None else [which] if isinstance(which, str) else list(which)
    if not wanted or not known.keys() >= set(wanted):
        raise ArgumentError(
            f"Tukey's test is for terms of factors, which are: {listing(known) or 'none'}. "
            "If a number names groups, write factor(x)."
        )
    tables = {}
    for label in wanted:
        names, sizes, means = _means(fit, known[label])
        order = np.argsort(means, kind="stable") if ordered else np.arange(len(names))
        tables[label] = _differences(
            fit, [names[i] for i in order], sizes[order], means[order], conf_level
        )
    return Differences(tables, fit.call, conf_level, ordered)


def _means(fit: RegressionFit, tested: int) -> tuple[list[str], Floats, Floats]:
    """For each cell of a term: its name, its size, and the mean of what it and its margins fit."""
    design, factor = fit.design, fit.factor
    term = design.terms[tested]
    levels = [v.levels for k in term.variables if isinstance(v := design.variables[k], Categories)]
    shape = [len(own) for own in levels]
    if (count := math.prod(shape)) > _MOST_MEANS:
        raise ArgumentError(f"{term.label} has {count:,} means, and the limit is {_MOST_MEANS:,}.")
    margins = [t for t, own in enumerate(design.terms) if set(own.variables) <= set(term.variables)]
    is_own = np.isin(factor.kept, design.columns_of(margins))
    point = factor.triangle.solve(factor.effects[:, :1] * is_own[:, None])

    def sums(block: Block) -> Floats:
        cells = np.ravel_multi_index([block.codes(k) for k in term.variables], shape, order="F")
        return np.array([np.bincount(cells, v, count) for v in (None, *block.times(point))])

    sizes, totals = fit.rows.fold(sums)
    means = totals / np.where(sizes > 0, sizes, np.nan)
    if _overlaps(fit, tested, margins):
        warn(
            f"{term.label} is not balanced against the other terms, so these are not the model's "
            "differences, and they depend on the order of the terms. Use emmeans(...).pairs()."
        )
    names = [":".join(reversed(cell)) for cell in itertools.product(*reversed(levels))]
    return names, sizes, means


def _overlaps(fit: RegressionFit, tested: int, margins: list[int]) -> bool:
    """Whether the cells of a term are correlated with a main effect that is no margin of it."""
    design = fit.design
    others = [t for t, term in enumerate(design.terms) if len(term.variables) == 1]
    centred = fit.factor.triangle.root[int(design.intercept) :]
    own, other = (
        centred[:, design.columns_of(terms)[design.intercept :]]
        for terms in ([tested], set(others) - set(margins))
    )
    norms = np.outer(np.linalg.norm(own, axis=0), np.linalg.norm(other, axis=0))
    return bool((np.abs(own.T @ other) > tolerances.GRAM * norms).any())


def _differences(
    fit: RegressionFit, names: Sequence[str], sizes: Floats, means: Floats, level: float
) -> pd.DataFrame:
    earlier, later = np.triu_indices(len(names), 1)
    gaps = means[later] - means[earlier]
    gaps[np.abs(gaps) < 8 * EPSILON * np.abs(means[later])] = 0
    with np.errstate(all="ignore"):
        errors = np.sqrt(fit.dispersion / 2 * (1 / sizes[later] + 1 / sizes[earlier]))
        p = range_tail(np.abs(gaps) / errors, len(names), fit.df)
    margins = range_quantile(level, len(names), fit.df) * errors
    labels = [f"{names[j]}-{names[i]}" for i, j in zip(earlier.tolist(), later.tolist())]
    values = np.transpose([gaps, gaps - margins, gaps + margins, p])
    return pd.DataFrame(values, labels, _COLUMNS.view())
