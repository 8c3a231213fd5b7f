"""The error of a model on rows that it has not seen."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ..data.chunks import Chunk
from ..data.rows import Rows
from ..errors import DataError, ModelError, warn
from ..estimation.records import Model, Regression
from ..inference.anova import check_same_rows
from ..inference.prediction import rows_for
from ..numerics.arrays import Floats, Ints
from ..numerics.progress import progress_bar
from ..report.document import Part, Printed
from .classifier import Classifier
from .r_random import RRandom
from .roc import Roc

Cost = Callable[[Any, Any], float]


@dataclass(frozen=True, eq=False, repr=False)
class CrossValidation(Printed):
    """The result of `cross_validate`.

    Attributes
    ----------
    error
        The mean squared error, the error rate, or the given cost.
    delta
        For `lm` and `glm`, `boot::cv.glm`'s raw and adjusted estimates.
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


def _classes(fit: Model) -> tuple[str, ...]:
    return fit.classes if isinstance(fit, Classifier) and fit.is_classifier else ()


def _in_memory(fit: Model) -> Chunk:
    return fit.rows.in_memory("Cross-validation", "Hold rows out with subset=, and predict them.")


def _draw_folds(n: int, k: Any, seed: int | None) -> Ints:
    if k == "loo" or k == n:
        return np.arange(n)
    if not isinstance(k, int | np.integer) or not 2 <= k <= n:
        raise ModelError(f'k must be "loo" or a number of folds from 2 to {n}, not {k!r}.')
    if seed is None:
        return np.random.default_rng().permutation(n) % k
    # R takes the nearest number of folds that some fold size gives.
    usable = np.round(n / np.arange(1, n // 2 + 1))
    if (count := int(usable[np.abs(usable - k).argmin()])) != k:
        warn(f"With {n} rows, R's folds number {count} rather than {k}, and so do these.")
    return RRandom(seed).sample(count * -(-n // count), n) % count


def _forecasts(fit: Model, rows: Rows, classes: tuple[str, ...] = ()) -> Floats:
    """Two rows: the predicted number or class code, and the mean or second class's probability."""
    values = rows.gather(fit.guarded(rows, fit.forecast), 2)
    if classes and isinstance(fit, Classifier) and fit.classes != classes:  # A fold lacked a class.
        values[0] = np.array([classes.index(label) for label in fit.classes])[values[0].astype(int)]
    return values


@dataclass(frozen=True, eq=False)
class _Truth:
    y: Floats
    cases: Floats | None  # classes × rows, for a classifier

    @classmethod
    def of(cls, fit: Model, rows: Rows) -> "_Truth":
        y = rows.gather(lambda block: block.y, width=0)[0]
        if not (isinstance(fit, Classifier) and fit.is_classifier):
            return cls(y, None)
        if fit.design.classes or (isinstance(fit, Regression) and _has_counts(fit, y)):
            return cls(y, rows.gather(fit.truth, len(fit.classes), 0))
        return cls(y, np.array([1 - y, y]))

    def error(self, predicted: Floats, kept: Any = slice(None)) -> float:
        if self.cases is None:
            return float(np.mean((self.y[kept] - predicted) ** 2))
        cases = self.cases[:, kept]
        return float(cases[np.arange(len(cases))[:, None] != predicted].sum() / cases.sum())


def _has_counts(fit: Regression, y: Floats) -> bool:
    return len(fit.design.layout.measures[fit.design.response].names) == 2 or bool(
        np.isin(y, (0, 1)).all()
    )


def _squared_error(y: Floats, predicted: Floats) -> float:
    return float(np.mean((y - predicted) ** 2))


def _held_out(fit: Model, folds: Ints, y: Floats, cost: Cost | None) -> tuple[Floats, float]:
    """Each row's forecast without its fold, and the mean cost of the folds' fits on all rows."""
    chunk = _in_memory(fit)
    n, count = len(folds), int(folds.max()) + 1
    if (
        count == n
        and (cost is None or not isinstance(fit, Regression))
        and (shortcut := fit.leave_one_out())
    ):
        return shortcut
    design, table = fit.design, chunk.table
    table = table.with_values(table.read(list(design.recipe.types)))
    table = table.take(np.arange(n) if chunk.positions is None else chunk.positions)
    request = fit.arguments.on_ready_values(design.formula.spell(design.formula.terms))
    template = replace(fit, request=request)
    forecasts, on_all_rows = np.empty((2, n)), 0.0
    with progress_bar("Cross-validation", count) as bar:
        for fold in np.unique(folds):
            held = folds == fold
            try:
                trained = template.refit(table=table.take(np.flatnonzero(~held)))
                scored = table if isinstance(fit, Regression) else table.take(np.flatnonzero(held))
                values = _forecasts(trained, rows_for(trained, scored), _classes(fit))
                if values.shape[1] < scored.size or np.isnan(values).any():
                    raise DataError("some held-out rows cannot be predicted.")
            except ModelError as error:
                raise type(error)(f"Without fold {fold}: {error}") from None
            if isinstance(fit, Regression):
                on_all_rows += held.mean() * (cost or _squared_error)(y, values[1])
            forecasts[:, held] = values[:, held] if isinstance(fit, Regression) else values
            bar.update()
    return forecasts, on_all_rows


def cross_validate(
    fit: Model, k: int | str = 10, seed: int | None = None, cost: Cost | None = None
) -> CrossValidation:
    """Estimate the prediction error by refitting without each fold of the rows.

    Parameters
    ----------
    k
        The number of folds, or "loo" for one row each. That needs no refits for `lm`, `lda`,
        `qda` and `knn`.
    seed
        Draws the folds that `boot::cv.glm` draws after `set.seed(seed)`.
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
    chunk, folds = _in_memory(fit), _draw_folds(fit.rows.size, k, seed)
    truth = _Truth.of(fit, fit.rows)
    (predicted, means), on_all_rows = _held_out(fit, folds, truth.y, cost)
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
        raw = error if cost else _squared_error(truth.y, means)
        apparent = (cost or _squared_error)(truth.y, fit.rows.gather(fit.mean)[0])
        delta = raw, float(raw + apparent - on_all_rows)
    index = chunk.index(chunk.positions)
    return CrossValidation(measure, error, delta, pd.Series(shown, index), pd.Series(folds, index))


def compare(
    fits: Mapping[str, Model], newdata: Any = None, k: int | str = 10, seed: int | None = None
) -> pd.DataFrame:
    """One row for each model, judged on the same new rows or the same folds.

    Returns
    -------
    DataFrame
        `error` is the mean squared error or the error rate. Two classes add `sensitivity`,
        `specificity` and `auc`. `n` counts the rows judged: those that every model can predict.

    Examples
    --------
    >>> market = datasets.load("Smarket")
    >>> past, future = market[market.Year < 2005], market[market.Year == 2005]
    >>> fits = {f.__name__: f("Direction ~ Lag1 + Lag2", past) for f in (glm, lda, qda)}
    >>> compare(fits, newdata=future).round(3)
         error  sensitivity  specificity    auc    n
    glm  0.440        0.752        0.315  0.558  252
    lda  0.440        0.752        0.315  0.558  252
    qda  0.401        0.858        0.270  0.562  252
    """
    if not isinstance(fits, Mapping) or not fits:
        raise ModelError('compare takes a dict of fits, as in {"lda": first, "qda": second}.')
    first, *_ = models = list(fits.values())
    kinds = {(fit.design.response, _classes(fit)) for fit in models}
    if len(kinds) > 1:
        raise DataError(
            "The models differ in their response or its classes, so errors do not compare."
        )
    ((_, classes),) = kinds
    if newdata is None:
        _in_memory(first)
        check_same_rows(models, weighted=False)
        truth, folds = _Truth.of(first, first.rows), _draw_folds(first.rows.size, k, seed)
        forecasts = [_held_out(fit, folds, truth.y, None)[0] for fit in models]
    else:
        sources = [rows_for(fit, newdata, with_response=True) for fit in models]
        sources = _on_common_rows(sources)
        truth, forecasts = _Truth.of(first, sources[0]), list(map(_forecasts, models, sources))
    kept = ~np.isnan(sum(forecasts, np.zeros(1))).any(axis=0)
    if not kept.any():
        raise DataError("No row can be predicted by every model.")
    return pd.DataFrame(
        [_figures(truth, values[:, kept], kept, classes) for values in forecasts], list(fits)
    )


def _on_common_rows(sources: list[Rows]) -> list[Rows]:
    chunks = [
        rows.in_memory("compare", "Use each model's confusion_matrix or predict.")
        for rows in sources
    ]
    masks = [chunk.complete for chunk in chunks if chunk.complete is not None]
    if not masks:
        return sources
    positions = np.flatnonzero(np.all(masks, axis=0))
    return [
        replace(rows, source=replace(chunk, positions=positions))
        for rows, chunk in zip(sources, chunks)
    ]


def _figures(
    truth: _Truth, forecasts: Floats, kept: Any, classes: tuple[str, ...]
) -> dict[str, Any]:
    figures = {"error": truth.error(forecasts[0], kept)}
    if classes and truth.cases is not None and len(classes) == 2:
        cases = truth.cases[:, kept]
        if cases.any(axis=1).all():
            for name, code in (("sensitivity", 1), ("specificity", 0)):
                figures[name] = cases[code] @ (forecasts[0] == code) / cases[code].sum()
            figures["auc"] = Roc.of(classes, forecasts[1], cases).auc
    return figures | {"n": int(kept.sum())}
