"""Predictions of a regression, with their errors and intervals."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..engine.blocks import Block
from ..engine.new_rows import with_weights
from ..engine.rows import Rows
from ..errors import (
    ArgumentError,
    ModelError,
    check_flags,
    check_level,
    check_number,
    choose,
    listing,
    warn,
)
from ..numerics.arrays import Floats
from ..numerics.distributions import critical_value
from ..numerics.families import gaussian
from .capabilities import (
    HasClasses,
    HasWorkingFit,
)


def predict(
    fit: HasWorkingFit,
    newdata: Any = None,
    type: str | None = None,
    interval: str | None = None,
    level: float = 0.95,
    se_fit: bool = False,
    weights: Any = None,
) -> Any:
    """Predict each row of `newdata`, in order, with NaN where an input is missing.

    Parameters
    ----------
    newdata
        Any frame or dict of columns. By default, the training rows.
    type
        "link" (the default, as in R), "response", or "terms" for each term's centred share.
    interval
        "confidence" for the mean, or "prediction" for a new response of a linear model.
        A `glm` makes its interval on the link scale and maps it.
    level
        The coverage of the interval.
    se_fit
        Whether to add the standard error of each prediction.
    weights
        For a prediction interval, the weights of the new rows: an expression or an array.

    Returns
    -------
    Series or DataFrame
        A frame has `fit`, then `lwr`, `upr` and `se_fit` as asked for.

    Examples
    --------
    >>> fit = lm("mpg ~ horsepower + weight", datasets.load("Auto"))
    >>> fit.predict({"horsepower": [98, 150], "weight": 3000}, interval="prediction")
             fit        lwr        upr
    0  23.622058  15.273371  31.970745
    1  21.162309  12.758621  29.565997
    """
    type = choose("type", type, (None, "link", "response", "terms"))
    interval = choose("interval", interval, (None, "none", "confidence", "prediction"))
    check_level(level)
    check_flags(se_fit=se_fit)
    has_interval, is_mapped = interval not in (None, "none"), type == "response"
    if (level != 0.95 and not has_interval) or (weights is not None and interval != "prediction"):
        raise ArgumentError('level needs an interval, and weights needs interval="prediction".')
    rows, link = fit.rows_for(newdata), fit.family.functions
    if type == "terms":
        if has_interval or se_fit:
            raise ArgumentError('type="terms" gives no errors or intervals.')
        return _term_shares(fit, rows)
    if interval == "prediction":
        rows = _with_new_weights(fit, rows, newdata, weights)
    dispersion = fit.dispersion if has_interval or se_fit else 1
    critical = critical_value(level, fit.df_t) if has_interval else 0

    def of_block(block: Block) -> Any:
        eta = block.linear_predictor(fit.point)
        results = [link.mean(eta) if is_mapped else eta]
        if not (has_interval or se_fit):
            return results[0]
        variance = fit.factor.unscaled_variance(block) * dispersion
        if has_interval:
            noise = dispersion / block.weighted(1.0) if interval == "prediction" else 0
            ends = eta + np.outer([-critical, critical], np.sqrt(variance + noise))
            results.extend(mapped(fit, eta, ends) if is_mapped else ends)
        if se_fit:
            slope = np.abs(link.slope(eta, results[0])) if is_mapped else 1
            results.append(np.sqrt(variance) * slope)
        return results

    columns = ["fit", *["lwr", "upr"] * has_interval, *["se_fit"] * se_fit]
    return rows.per_row(fit.where_estimable(rows, of_block), columns if len(columns) > 1 else None)


def mapped(fit: HasWorkingFit, eta: Floats, ends: Floats) -> Floats:
    """An interval on the response scale. One that reaches a pole of the link is unbounded."""
    if fit.family.link == "inverse" or fit.family.functions.needs_positive_eta:
        ends = np.where(ends * eta > 0, ends, 0 * eta)
    return np.sort(fit.family.functions.mean(ends), axis=0)


def _with_new_weights(fit: HasWorkingFit, rows: Rows, newdata: Any, weights: Any) -> Rows:
    if fit.family != gaussian:
        raise ModelError('A prediction interval needs a linear model. Use interval="confidence".')
    if weights is not None:
        return with_weights(rows, weights, fit.request)
    if newdata is not None and fit.design.is_weighted:
        warn("The fit is weighted, and the new rows get weight 1 unless you pass weights=.")
    return rows


def _term_shares(fit: HasWorkingFit, rows: Rows) -> Any:
    design = fit.design
    shares = np.zeros((design.width, len(design.terms)))
    for term, span in enumerate(design.spans):
        shares[span, term] = fit.point[span]
    means = fit.rows.fold(lambda block: block.times(shares).sum(axis=1)) / fit.rows.size
    centres = means[:, None] * design.intercept
    centred = fit.where_estimable(rows, lambda block: block.times(shares) - centres)
    return rows.per_row(centred, [term.label for term in design.terms])


def decision_rule(
    fit: HasClasses, threshold: float | None, positive: int = 1
) -> Callable[[Block], Floats]:
    """Each row's class code: the most probable or, of two, the positive above a threshold."""
    if len(fit.classes) > 2 and threshold is not None:
        raise ModelError(f"A threshold needs two classes, not {listing(fit.classes)}.")
    if threshold is None:
        return fit.decisions
    check_number("threshold, a probability,", threshold, 0, 1)

    def decide(block: Block) -> Floats:
        p = fit.probabilities(block)[positive]
        return np.where(np.isnan(p), np.nan, (p > threshold) == positive)

    return decide
