"""Predictions of a regression, with their errors and intervals."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from ..data.blocks import Block
from ..data.chunks import Chunk
from ..data.further import new_rows, with_variables
from ..data.request import argument
from ..data.rows import Rows
from ..data.survey import Flagged
from ..errors import ModelError, check_level, choose, warn
from ..estimation.decomposition import Decomposition
from ..estimation.records import Model
from ..estimation.regression import Regression
from ..numerics.arrays import Floats, Mask
from ..numerics.distributions import critical_value
from ..numerics.families import gaussian


def rows_for(fit: Model, newdata: Any, with_response: bool = False) -> Rows:
    if newdata is None:
        return fit.rows
    return replace(new_rows(fit.design, newdata, with_response), is_costly=fit.rows.is_costly)


def not_estimable(decomposition: Decomposition, block: Block) -> Mask:
    """Rows that break a dependency which held among the training columns."""
    layout, null_space = block.layout, decomposition.triangle.null_space
    tolerance = (1e-6 * layout.spreads + 1e-13 * np.abs(layout.shifts)) @ np.abs(null_space)
    return (np.abs(block.times(null_space)) > tolerance[:, None]).any(axis=0)


def where_estimable(
    fit: Any, rows: Rows, function: Callable[[Block], Any]
) -> Callable[[Block], Any]:
    """The function, with NaN for rows whose result would depend on which column was dropped."""
    decomposition = fit.estimates.decomposition
    if rows is fit.rows or not len(decomposition.triangle.aliased):
        return function
    if isinstance(rows.source, Chunk) and (
        flagged := rows.fold(
            lambda block: Flagged.where(not_estimable(decomposition, block), block)
        )
    ):
        warn(
            f"The fit is rank-deficient and cannot estimate {flagged}, so the result there is NaN. "
            f"In the training rows, {decomposition.dependencies()}."
        )
    return lambda block: np.where(not_estimable(decomposition, block), np.nan, function(block))


def predict(
    fit: Regression,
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
    choose("type", type, (None, "link", "response", "terms"))
    choose("interval", interval, (None, "none", "confidence", "prediction"))
    check_level(level)
    rows, link = rows_for(fit, newdata), fit.family.functions
    has_interval, is_mapped = interval not in (None, "none"), type == "response"
    if type == "terms":
        if has_interval or se_fit:
            raise ModelError('type="terms" gives no errors or intervals.')
        return _term_shares(fit, rows)
    if interval == "prediction":
        rows = _with_new_weights(fit, rows, newdata, weights)
    dispersion = fit.dispersion if has_interval or se_fit else 1
    critical = critical_value(level, fit.df_t) if has_interval else 0

    def of_block(block: Block) -> Any:
        eta = block.linear_predictor(fit.estimates.working)
        results = [link.mean(eta) if is_mapped else eta]
        if not (has_interval or se_fit):
            return results[0]
        variance = fit.decomposition.unscaled_variance(block) * dispersion
        if has_interval:
            noise = dispersion / block.weighted(1.0) if interval == "prediction" else 0
            ends = eta + np.outer([-critical, critical], np.sqrt(variance + noise))
            results.extend(_mapped(fit, eta, ends) if is_mapped else ends)
        if se_fit:
            slope = np.abs(link.slope(eta, results[0])) if is_mapped else 1
            results.append(np.sqrt(variance) * slope)
        return results

    columns = ["fit", *["lwr", "upr"] * has_interval, *["se_fit"] * bool(se_fit)]
    return rows.per_row(fit.guarded(rows, of_block), columns if len(columns) > 1 else None)


def _mapped(fit: Regression, eta: Floats, ends: Floats) -> Floats:
    """An interval on the response scale. One that reaches a pole of the link is unbounded."""
    if fit.family.link == "inverse" or fit.family.functions.needs_positive_eta:
        ends = np.where(ends * eta > 0, ends, 0 * eta)
    return np.sort(fit.family.functions.mean(ends), axis=0)


def _with_new_weights(fit: Regression, rows: Rows, newdata: Any, weights: Any) -> Rows:
    if fit.family != gaussian:
        raise ModelError('A prediction interval needs a linear model. Use interval="confidence".')
    if weights is not None:
        expression, arrays = argument("(weights)", weights)
        return with_variables(rows, {"(weights)": expression}, arrays, fit.request)
    if newdata is not None and fit.design.is_weighted:
        warn("The fit is weighted, and the new rows get weight 1 unless you pass weights=.")
    return rows


def _term_shares(fit: Regression, rows: Rows) -> Any:
    design = fit.design
    shares = np.zeros((design.layout.width, len(design.terms)))
    for term, span in enumerate(design.layout.spans):
        shares[span, term] = fit.estimates.working[span]
    means = fit.rows.fold(lambda block: block.times(shares).sum(axis=1)) / fit.rows.size
    centres = means[:, None] * design.intercept
    return rows.per_row(lambda b: b.times(shares) - centres, [term.label for term in design.terms])
