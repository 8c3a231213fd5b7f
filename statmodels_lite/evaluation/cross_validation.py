"""The error of a model on rows that it has not seen."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..errors import ArgumentError
from ..inference.capabilities import HasClasses, HasWorkingFit
from ..inference.clusters import group_codes
from ..inference.influence import cost_without_each
from ..inference.model import Model
from ..numerics.arrays import Floats
from ..numerics.r_random import RRandom
from ..report.document import Part, Printed
from .folds import MOST_LISTED_CASES, draw_folds, grouped_folds
from .held_out import Resampler, Truth, forecasts_of

type Cost = Callable[[Any, Any], float]


@dataclass(frozen=True, eq=False, repr=False)
class CrossValidation(Printed):
    """The result of `cross_validate`.

    Attributes
    ----------
    error
        The mean squared error or the error rate, under any weights, or else the given cost.
    delta
        For `lm` and `glm`, `boot::cv.glm`'s raw and adjusted estimates. As there, the default
        cost is the squared error, also for a binomial `glm`.
    predictions, folds
        Each row's held-out prediction, and its fold from 0. A row of a frequency table has one
        for each fold that holds some of its cases.
    """

    measure: str
    error: float
    _delta: Any  # or a function that gives it
    predictions: pd.Series
    folds: pd.Series
    is_leave_one_out: bool
    n: int
    n_groups: int | None = None  # if they were held out whole

    @cached_property
    def delta(self) -> tuple[float, float] | None:
        return self._delta() if callable(self._delta) else self._delta

    @property
    def k(self) -> int:
        return self.folds.nunique()

    def _parts(self) -> Iterable[Part]:
        scheme = "Leave-one-out" if self.is_leave_one_out else f"{self.k}-fold"
        counted = "rows" if self.n == len(self.folds) else "cases"
        whole = f", in {self.n_groups} whole groups" if self.n_groups else ""
        yield f"{scheme} cross-validation on {self.n} {counted}{whole}"
        yield f"{self.measure}: {self.error:.6g}"


def cross_validate(
    fit: Model,
    k: int | str = 10,
    seed: int | RRandom | None = None,
    cost: Cost | None = None,
    *,
    groups: Any = None,
) -> CrossValidation:
    """Estimate the prediction error by refitting without each fold of the rows.

    Whatever was chosen from the data, such as the terms of `step`, is chosen again in each fold.
    Rows of weight zero are left out. The whole weights of a classifier count cases, which are dealt
    into folds one by one.

    Parameters
    ----------
    k
        The number of folds, or "loo" for one row each. That needs no refits for `lm`, `lda`,
        `qda` and `knn` with a given k.
    seed
        Draws the folds that `boot::cv.glm` draws after `set.seed(seed)`. An `RRandom` carries on
        from where it is.
    cost
        A function of the observed and predicted values of some rows that gives their mean cost.
        It gets numbers for `lm`, `glm` and a `knn` regression, and otherwise classes.
    groups
        A column's name or an array. Each group is held out whole, so the error is that for a new
        group. "loo" then leaves out one group at a time.

    Returns
    -------
    CrossValidation
        With the `error`, and each row's held-out `predictions` and its `folds`.

    References
    ----------
    Davison and Hinkley (1997). Bootstrap Methods and their Application. Cambridge.

    Examples
    --------
    >>> fit = lm("mpg ~ poly(horsepower, 2)", datasets.load("Auto"))
    >>> cross_validate(fit, k="loo")
    Leave-one-out cross-validation on 392 rows
    Mean squared error: 19.2482
    >>> [round(value, 4) for value in cross_validate(fit, k=10, seed=17).delta]
    [19.2364, 19.2233]
    """
    if not (cost is None or callable(cost)):
        raise ArgumentError("cost must be a function of the observed and the predicted values.")
    resampler = Resampler.of(fit)
    if groups is None:
        folds = draw_folds(resampler.frame.size, resampler.cases, k, seed)
    else:
        codes = group_codes(fit, groups)[Truth.of(fit, fit.rows).weights > 0]
        folds = grouped_folds(codes, resampler.cases, k, seed)
    truth = resampler.truth.at(folds.row, folds.cases)
    has_delta = isinstance(fit, HasWorkingFit)

    def cost_of(observed: Any, predicted: Any, cases: Floats | None) -> float:
        """As in R, it weighs rows alike, except for the cases that they stand for."""
        if cost is None:
            return float(np.average((observed - predicted) ** 2, weights=cases))
        if cases is not None and cases.sum() > MOST_LISTED_CASES:
            raise ArgumentError(f"cost sees each case, so it takes at most {MOST_LISTED_CASES:,}.")
        if cases is None:
            return float(cost(observed.copy(), predicted.copy()))
        return float(cost(*(np.repeat(own, cases.astype(int)) for own in (observed, predicted))))

    def on_all_rows(means: Floats) -> float:
        return cost_of(resampler.truth.y, means, resampler.cases)

    overall = None
    if (forecasts := resampler.in_closed_form(folds)) is None:
        forecasts, overall = resampler.forecasts(folds, on_all_rows if has_delta else None)
    predicted, means = forecasts
    observed, judged, shown = truth.y, means, predicted
    measure, error = "Mean squared error", truth.error(predicted)
    if isinstance(fit, HasClasses) and fit.is_classifier:
        measure = "Error rate"
        shown = pd.Categorical.from_codes(predicted.astype(int), fit.class_values)
        if not has_delta:
            if cost and fit.design.has_counts:
                raise ArgumentError(
                    "cost needs one class in each row, and this response has counts."
                )
            observed, judged = np.array(fit.class_values)[truth.y.astype(int)], np.asarray(shown)
    sizes = np.ones(len(folds.row)) if folds.cases is None else folds.cases
    if cost:
        members = list(pd.Series(folds.fold).groupby(folds.fold).indices.values())
        held = folds.held
        costs = [
            cost_of(observed[i], judged[i], None if held is None else held[i]) for i in members
        ]
        measure, error = (
            "Mean cost",
            float(np.average(costs, weights=[sizes[i].sum() for i in members])),
        )

    def delta() -> tuple[float, float] | None:
        if not isinstance(whole := resampler.fit, HasWorkingFit):
            return None
        raw = error if cost else cost_of(truth.y, means, folds.cases)
        refitted = cost_without_each(whole, cost and on_all_rows) if overall is None else overall
        return raw, float(raw + on_all_rows(forecasts_of(whole, whole.rows)[1]) - refitted)

    # With a cost, leaving out each row takes the square of the rows, so that waits until asked.
    found = delta if cost and overall is None else delta()
    index = resampler.frame.index[folds.row]
    series = pd.Series(shown, index), pd.Series(folds.fold, index)
    counts = int(sizes.sum()), None if groups is None else len(np.unique(codes))
    return CrossValidation(measure, error, found, *series, folds.is_leave_one_out, *counts)
