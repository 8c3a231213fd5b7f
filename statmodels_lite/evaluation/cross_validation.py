"""The error of a model on rows that it has not seen."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..estimation.records import Model
from ..estimation.regression import Regression
from ..report.document import Part, Printed
from .classifier import Classifier
from .held_out import Cost, Truth, draw_folds, held_out, rows_to_fold, squared_error
from .r_random import RRandom


@dataclass(frozen=True, eq=False, repr=False)
class CrossValidation(Printed):
    """The result of `cross_validate`.

    Attributes
    ----------
    error
        The mean squared error, the error rate, or the given cost.
    delta
        For `lm` and `glm`, `boot::cv.glm`'s raw and adjusted estimates. As there, the default
        cost is the squared error, also for a binomial `glm`.
    predictions, folds
        Each row's held-out prediction, and its fold from 0.
    """

    measure: str
    error: float
    delta: tuple[float, float] | None
    predictions: pd.Series
    folds: pd.Series

    @property
    def k(self) -> int:
        return self.folds.nunique()

    def _parts(self) -> Iterable[Part]:
        scheme = "Leave-one-out" if self.k == len(self.folds) else f"{self.k}-fold"
        yield f"{scheme} cross-validation on {len(self.folds)} rows"
        yield f"{self.measure}: {self.error:.6g}"


def cross_validate(
    fit: Model, k: int | str = 10, seed: int | RRandom | None = None, cost: Cost | None = None
) -> CrossValidation:
    """Estimate the prediction error by refitting without each fold of the rows.

    Parameters
    ----------
    k
        The number of folds, or "loo" for one row each. That needs no refits for `lm`, `lda`,
        `qda` and `knn`.
    seed
        Draws the folds that `boot::cv.glm` draws after `set.seed(seed)`. An `RRandom` carries on
        from where it is.
    cost
        A function of the observed and predicted values of some rows that gives their mean cost.
        It gets numbers for `lm`, `glm` and a `knn` regression, and otherwise classes.

    Examples
    --------
    >>> fit = lm("mpg ~ poly(horsepower, 2)", datasets.load("Auto"))
    >>> cross_validate(fit, k="loo")
    Leave-one-out cross-validation on 392 rows
    Mean squared error: 19.2482
    >>> [round(value, 4) for value in cross_validate(fit, k=10, seed=17).delta]
    [19.2364, 19.2233]
    """
    chunk, folds = rows_to_fold(fit), draw_folds(fit.rows.size, k, seed)
    truth = Truth.of(fit, fit.rows)
    (predicted, means), on_all_rows = held_out(fit, folds, truth.y, cost)
    observed, judged, shown = truth.y, means, predicted
    measure, error = "Mean squared error", truth.error(predicted)
    if isinstance(fit, Classifier) and fit.is_classifier:
        measure, shown = (
            "Error rate",
            pd.Categorical.from_codes(predicted.astype(int), fit.class_values),
        )
        if not isinstance(fit, Regression):
            observed, judged = np.array(fit.class_values)[truth.y.astype(int)], np.asarray(shown)
    if cost:
        members = pd.Series(folds).groupby(folds).indices.values()
        error = sum(len(i) * float(cost(observed[i], judged[i])) for i in members) / len(folds)
        measure = "Mean cost"
    delta = None
    if isinstance(fit, Regression):
        raw = error if cost else squared_error(truth.y, means)
        apparent = (cost or squared_error)(truth.y, fit.rows.gather(fit.mean)[0])
        delta = raw, float(raw + apparent - on_all_rows)
    index = chunk.index(chunk.positions)
    return CrossValidation(measure, error, delta, pd.Series(shown, index), pd.Series(folds, index))
