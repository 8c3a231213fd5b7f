"""Several models judged on the same rows."""

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ..errors import ArgumentError, DataError
from ..inference.capabilities import classes_of
from ..inference.clusters import group_codes
from ..inference.model import Model
from ..inference.same_rows import check_same_rows, different_responses
from ..numerics.arrays import Array, Floats, Ints
from ..numerics.r_random import RRandom
from .classifier import scored_rows
from .folds import Folds, draw_folds, grouped_folds, stratified_folds
from .held_out import Resampler, Truth, check_can_fold, forecasts_of
from .roc import Roc

_FOLDS_FOR_AREA = 10


def compare(
    fits: Mapping[str, Model],
    newdata: Any = None,
    k: int | str = 10,
    seed: int | RRandom | None = None,
    *,
    groups: Any = None,
) -> pd.DataFrame:
    """One row for each model, judged on the same new rows or the same folds.

    Rows count by their weights if all the models have the same.

    Parameters
    ----------
    fits
        The models, by name.
    newdata
        Rows to judge them on. By default they are cross-validated.
    k, seed, groups
        As for `cross_validate`.

    Returns
    -------
    DataFrame
        `error` is the mean squared error or the error rate. Two classes add `sensitivity`,
        `specificity` and `auc`. `n` counts the rows judged: those that every model can predict.
        A cross-validated `auc` compares only rows of the same fold, whose scores come from one
        fit. Where no fold has both classes, as under "loo", it uses ten stratified folds, or
        with `groups` is NaN.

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
        raise ArgumentError('compare takes a dict of fits, as in {"lda": first, "qda": second}.')
    first, *_ = models = list(fits.values())
    if any(classes_of(fit) != classes_of(first) for fit in models):
        raise DataError("The models differ in their classes, or only some of them classify.")
    if newdata is None:
        return pd.DataFrame(_on_folds(models, k, seed, groups), list(fits))
    if seed is not None or groups is not None or not (np.isscalar(k) and k == 10):
        raise ArgumentError(
            "k, seed and groups are for cross-validation. Leave them out with newdata."
        )
    return pd.DataFrame(_on_new_rows(models, newdata), list(fits))


def _shared(truths: list[Truth], models: list[Model]) -> Truth:
    """Under the weights that all the models have, or else under none."""
    first = truths[0]
    if all(np.array_equal(truth.weights, first.weights) for truth in truths):
        return first
    if first.cases is not None and any(fit.design.has_counts for fit in models):
        raise DataError("The models differ in their counts, so their errors do not compare.")
    counted = np.all([truth.weights > 0 for truth in truths], axis=0) * 1.0
    cases = None if first.cases is None else first.cases * counted / np.fmax(first.weights, 1e-300)
    return Truth(first.y, counted, cases)


def _on_folds(
    models: list[Model], k: Any, seed: int | RRandom | None, groups: Any
) -> list[dict[str, Any]]:
    for fit in models:
        check_can_fold(fit)
    check_same_rows(models, weighted=False)
    whole = _shared([Truth.of(fit, fit.rows) for fit in models], models)
    resamplers = [Resampler.of(fit, whole.weights > 0) for fit in models]
    truth, cases = whole.at(whole.weights > 0), resamplers[0].cases
    if not all(
        each.cases is not None and np.array_equal(each.cases, truth.weights) for each in resamplers
    ):
        cases = None
    if groups is None:
        folds = draw_folds(len(truth.y), cases, k, seed)
    else:
        folds = grouped_folds(group_codes(models[0], groups)[whole.weights > 0], cases, k, seed)
    ranking_folds = folds
    if (
        groups is None
        and _has_two_classes(truth)
        and not _pairs(truth.at(folds.row, folds.cases), folds.fold).any()
    ):
        assert truth.cases is not None
        ranking_folds = stratified_folds(truth.cases, cases is not None, _FOLDS_FOR_AREA)

    def figures(resampler: Resampler) -> dict[str, Any]:
        if (forecasts := resampler.in_closed_form(folds)) is None:
            forecasts = resampler.forecasts(folds)[0]
        found = _rates(truth.at(folds.row, folds.cases), forecasts[0])
        if _has_two_classes(truth):
            scores = forecasts if ranking_folds is folds else resampler.forecasts(ranking_folds)[0]
            found["auc"] = _area_within(truth, ranking_folds, scores[1])
        return found | {"n": len(truth.y) if cases is None else int(cases.sum())}

    return list(map(figures, resamplers))


def _on_new_rows(models: list[Model], newdata: Any) -> list[dict[str, Any]]:
    sources = [scored_rows(fit, newdata) for fit in models]
    for rows in sources:
        rows.require_memory("compare", "Use each model's confusion_matrix or predict.")
    common = functools.reduce(np.intersect1d, (rows.positions for rows in sources))
    sources = [rows.only(common) for rows in sources]
    truths, forecasts = (
        list(map(Truth.of, models, sources)),
        list(map(forecasts_of, models, sources)),
    )
    for fit, own in zip(models, truths):
        if not np.array_equal(own.y, truths[0].y):
            raise different_responses(models[0], fit)
    truth = _shared(truths, models)
    kept = ~np.isnan(sum(forecasts, np.zeros(1))).any(axis=0) & (truth.weights > 0)
    if not kept.any():
        raise DataError("No row can be predicted by every model.")
    truth, each = truth.at(kept), np.arange(kept.sum())
    n = round(truth.weights.sum()) if models[0].weights_count_cases else len(each)

    def figures(predicted: Floats, scores: Floats) -> dict[str, Any]:
        found = _rates(truth, predicted)
        if _has_two_classes(truth):
            found["auc"] = _area_within(truth, Folds(each, 0 * each), scores)
        return found | {"n": n}

    return [figures(*values[:, kept]) for values in forecasts]


def _has_two_classes(truth: Truth) -> bool:
    return truth.cases is not None and len(truth.cases) == 2 and bool(truth.cases.any(axis=1).all())


def _rates(truth: Truth, predicted: Floats) -> dict[str, Any]:
    rates = {"error": truth.error(predicted)}
    if truth.cases is not None and _has_two_classes(truth):
        for name, code in (("sensitivity", 1), ("specificity", 0)):
            rates[name] = truth.cases[code] @ (predicted == code) / truth.cases[code].sum()
    return rates


def _pairs(pieces: Truth, fold: Ints) -> Array:
    """For each fold, how many pairs of a negative and a positive case it holds."""
    assert pieces.cases is not None
    return np.bincount(fold, pieces.cases[0]) * np.bincount(fold, pieces.cases[1])


def _area_within(truth: Truth, folds: Folds, scores: Floats) -> float:
    """Holding out positives lowers a fold's scores, so pairs from two folds would bias the area."""
    pieces = truth.at(folds.row, folds.cases)
    assert pieces.cases is not None
    pairs, total = _pairs(pieces, folds.fold), 0.0
    for fold in np.flatnonzero(pairs):
        own = folds.fold == fold
        total += pairs[fold] * Roc.of(("0", "1"), scores[own], pieces.cases[:, own]).auc
    return total / pairs.sum() if pairs.any() else np.nan
