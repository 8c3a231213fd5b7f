"""Several models judged on the same rows."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..data.rows import Rows
from ..errors import DataError, ModelError
from ..estimation.records import Model
from ..inference.prediction import rows_for
from ..inference.same_rows import check_same_rows, different_responses
from ..numerics.arrays import Floats
from .held_out import Truth, classes_of, draw_folds, forecasts_of, held_out, rows_to_fold
from .r_random import RRandom
from .roc import Roc


def compare(
    fits: Mapping[str, Model],
    newdata: Any = None,
    k: int | str = 10,
    seed: int | RRandom | None = None,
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
    classes = classes_of(first)
    if any(classes_of(fit) != classes for fit in models):
        raise DataError("The models differ in their classes, or only some of them classify.")
    if newdata is None:
        rows_to_fold(first)
        check_same_rows(models, weighted=False)
        truth, folds = Truth.of(first, first.rows), draw_folds(first.rows.size, k, seed)
        forecasts = [held_out(fit, folds, truth.y, None)[0] for fit in models]
    else:
        sources = [rows_for(fit, newdata, with_response=True) for fit in models]
        sources = _on_common_rows(sources)
        truth, forecasts = Truth.of(first, sources[0]), list(map(forecasts_of, models, sources))
        for fit, rows in zip(models[1:], sources[1:]):
            if not np.array_equal(Truth.of(fit, rows).y, truth.y):
                raise different_responses(first, fit)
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
    truth: Truth, forecasts: Floats, kept: Any, classes: tuple[str, ...]
) -> dict[str, Any]:
    figures = {"error": truth.error(forecasts[0], kept)}
    if classes and truth.cases is not None and len(classes) == 2:
        cases = truth.cases[:, kept]
        if cases.any(axis=1).all():
            for name, code in (("sensitivity", 1), ("specificity", 0)):
                figures[name] = cases[code] @ (forecasts[0] == code) / cases[code].sum()
            figures["auc"] = Roc.of(classes, forecasts[1], cases).auc
    return figures | {"n": int(kept.sum())}
