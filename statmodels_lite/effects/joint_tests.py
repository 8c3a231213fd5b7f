"""`joint_tests`: an F test of each term, by contrasts of the marginal means."""

import itertools
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ..design.reference_grid import check_inputs
from ..errors import ModelError
from ..inference.capabilities import HasPredictor
from ..inference.coefficients import given_covariance
from .emmeans import marginal_means, scale_of_mode
from .estimands import value_totals
from .grid import ReferenceGrid
from .means import as_names
from .tables import GroupedTable, joint_table


def _sets_of_columns(grid: ReferenceGrid, by: tuple[str, ...]) -> list[tuple[str, ...]]:
    """Those that vary within some term, and their margins, the smallest first."""
    design, found = grid.fit.design, dict[tuple[str, ...], None]()

    def with_parents(names: tuple[str, ...]) -> tuple[str, ...]:
        wanted = {*names, *(parent for name in names for parent in grid.parents.get(name, ()))}
        return tuple(name for name in grid.varying if name in wanted and name not in by)

    for term in design.formula.terms:
        used = {name for label in term for name in design.recipe.inputs[label]}
        names = [name for name in grid.varying if name in used and name not in by]
        for size in range(1, len(names) + 1):
            found |= dict.fromkeys(map(with_parents, itertools.combinations(names, size)))
    return sorted(found, key=len)


def joint_tests(
    fit: HasPredictor, by: Any = None, *, at: Any = None, weights: str = "equal", vcov: Any = None
) -> GroupedTable:
    """Test each term on the reference grid, as in R's emmeans.

    These are tests of type 3 with each number at its mean, where `Anova` has it at 0. A number's
    own effect is the change from 1 below its mean to 1 above, and others are averaged over those.

    Parameters
    ----------
    by
        Columns within whose groups to test the others: the simple effects.
    at, weights, vcov
        As for `emmeans`.

    Returns
    -------
    Table
        A row for each term in each group. One that an empty cell leaves unknown is NaN.

    References
    ----------
    Searle, Speed and Milliken (1980). Population marginal means in the linear model. The American
    Statistician 34.

    Examples
    --------
    >>> fit = lm("Sales ~ ShelveLoc * US", datasets.load("Carseats"))
    >>> joint_tests(fit, by="US")["df1"].tolist()
    [2.0, 2.0]
    """
    grid, scale, by = ReferenceGrid.of(fit, at), scale_of_mode(fit, None), as_names(by)
    if scale.factor:
        raise ModelError(
            "joint_tests needs one linear predictor, and multinom has several. Use Anova."
        )
    check_inputs(fit.design, list(by))
    in_terms, held = fit.design.recipe.only(fit.design.predictors).types, {*by, *(at or ())}
    spread = {  # In large units, a step of 1 would be lost to rounding.
        name: points + np.array([-1, 1]) * max(1, grid.columns[name].deviation / 1e4)
        for name, points in grid.points.items()
        if len(points) == 1 and grid.columns[name].levels is None and name in in_terms.keys() - held
    }
    factors, centres = grid.varying, {name: grid.points[name] for name in spread}
    # An offset is no effect, though a column that it reads may have one.
    grid = replace(grid, points=grid.points | spread, offsets=dict.fromkeys(fit.design.offsets, 0))
    totals, vcov, labels, tests = partial(value_totals, fit), given_covariance(fit, vcov), [], []
    for names in _sets_of_columns(grid, by):
        # A nested factor is contrasted within its parents, and tested over all of them.
        parents = [parent for name in names for parent in grid.parents.get(name, ())]
        # A number that shares no term with these, or with a factor, cancels from the contrasts.
        idle = {
            name: points
            for name, points in centres.items()
            if not grid.interact([name], [*names, *factors])
        }
        means = marginal_means(
            replace(grid, points=grid.points | idle),
            names,
            [*by, *parents],
            scale,
            totals,
            None,
            weights,
            vcov,
            None,
            {},
        )
        groups, found = means.contrast(interaction="consec")._joint_tests(by)
        labels.append(groups.assign(**{"model term": ":".join(names)})[["model term", *by]])
        tests.append(found)
    if not tests:
        raise ModelError("No term is left to test.")
    found = np.vstack(tests)
    return joint_table(pd.concat(labels)[found[:, 0] != 0], found[found[:, 0] != 0], by)
