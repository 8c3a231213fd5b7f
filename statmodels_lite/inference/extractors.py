"""R's extractor functions."""

from typing import Any

import numpy as np
import pandas as pd

from ..data.blocks import Block
from ..errors import DataError, ModelError, choose, listing
from ..estimation.records import LikelihoodModel, Model
from ..estimation.regression import Regression
from ..numerics.arrays import Floats
from .prediction import predict


def coef(fit: Regression) -> pd.Series:
    """The coefficients, with NaN for aliased columns.

    Examples
    --------
    >>> lm("mpg ~ horsepower + weight", datasets.load("Auto")).coef()
    (Intercept)    45.640211
    horsepower     -0.047303
    weight         -0.005794
    dtype: float64
    """
    return pd.Series(estimate_values(fit), fit.design.labels, copy=False)


def estimate_values(fit: Regression) -> Floats:
    values = fit.estimates.coefficients.copy()
    values[fit.triangle.aliased] = np.nan
    return values


def fitted(fit: Regression) -> Any:
    """The fitted means, on the data's index.

    Examples
    --------
    >>> lm("mpg ~ horsepower + weight", datasets.load("Auto")).fitted().head(2)
    0    19.188111
    1    16.437415
    dtype: float64
    """
    return fit.rows.per_row(fit.mean)


def deviance_residuals(fit: Regression, block: Block, mu: Floats) -> Floats:
    half = block.weighted(fit.family.distribution.half_deviance(block.y, mu))
    return np.copysign(np.sqrt(np.maximum(2 * half, 0)), block.y - mu)


def residuals(fit: Regression, type: str | None = None) -> Any:
    """The residuals, on the data's index.

    Parameters
    ----------
    type
        "deviance" (the default for `glm`), "response" (for `lm`), "pearson", "working", or
        "partial", which adds each term's share to the working residual.

    Examples
    --------
    >>> fit = glm("default ~ balance + student", datasets.load("Default"))
    >>> fit.residuals(type="pearson").head(2)
    0   -0.037564
    1   -0.033788
    dtype: float64
    """
    kind = type or ("response" if fit.is_linear else "deviance")
    choose("type", kind, ("deviance", "pearson", "working", "response", "partial"))
    if kind == "partial":
        return predict(fit, type="terms").add(residuals(fit, "working"), axis=0)

    def of_block(block: Block) -> Floats:
        if kind == "pearson":
            return fit.working(block).pearson
        eta, mu = fit.likelihood.means(fit.estimates.working, block)
        if kind == "deviance":
            return deviance_residuals(fit, block, mu)
        return block.y - mu if kind == "response" else fit.family.working(block.y, eta, mu)[1]

    return fit.rows.per_row(of_block)


def nobs(fit: Model) -> int:
    """The number of rows used, less those of weight zero.

    Examples
    --------
    >>> lm("mpg ~ horsepower + weight", datasets.load("Auto")).nobs()
    392
    """
    return fit.count if isinstance(fit, LikelihoodModel) else fit.rows.size


def df_residual(fit: LikelihoodModel) -> int:
    """The residual degrees of freedom.

    Examples
    --------
    >>> lm("mpg ~ horsepower + weight", datasets.load("Auto")).df_residual()
    389
    """
    return fit.df


def deviance(fit: Regression) -> float:
    """The residual deviance, which for `lm` is the residual sum of squares.

    Examples
    --------
    >>> round(glm("default ~ balance + student", datasets.load("Default")).deviance(), 1)
    1571.7
    """
    return float(fit.estimates.deviance)


def sigma(fit: Regression) -> float:
    """The residual standard error, which is the root of the dispersion.

    Examples
    --------
    >>> round(lm("mpg ~ horsepower + weight", datasets.load("Auto")).sigma(), 3)
    4.24
    """
    return float(np.sqrt(fit.dispersion))


def log_lik(fit: LikelihoodModel) -> float:
    """The log-likelihood, or NaN for a quasi family.

    Examples
    --------
    >>> round(glm("default ~ balance + student", datasets.load("Default")).log_lik(), 2)
    -785.84
    """
    return fit.log_likelihood()[0]


def aic(fit: LikelihoodModel, *others: LikelihoodModel, k: float = 2) -> Any:
    """Akaike's criterion, with a penalty of `k` for each parameter. Several fits give a table.

    Examples
    --------
    >>> round(glm("default ~ balance + student", datasets.load("Default")).aic(), 1)
    1577.7
    """
    return _criterion("AIC", [fit, *others], k)


def bic(fit: LikelihoodModel, *others: LikelihoodModel) -> Any:
    """Schwarz's criterion.

    Examples
    --------
    >>> round(glm("default ~ balance + student", datasets.load("Default")).bic(), 1)
    1599.3
    """
    return _criterion("BIC", [fit, *others], np.log(fit.count))


def _criterion(name: str, fits: list[LikelihoodModel], k: float) -> Any:
    if not all(isinstance(fit, LikelihoodModel) for fit in fits):
        raise ModelError(f"The {name} takes fits by lm, glm or multinom. Give a penalty as k=.")
    if len(counts := dict.fromkeys(fit.count for fit in fits)) > 1:
        raise DataError(f"The fits use {listing(counts)} rows, so their {name} does not compare.")
    rows = [(df, float(k * df - 2 * value)) for value, df in (fit.log_likelihood() for fit in fits)]
    return (
        pd.DataFrame(rows, [fit.formula for fit in fits], ["df", name]) if rows[1:] else rows[0][1]
    )


def null_deviance(fit: Regression) -> float:
    """The deviance with only the intercept and the offset."""

    def compute() -> float:
        design, family = fit.design, fit.family
        if fit.is_linear:
            return fit.estimates.deviance + explained_squares(fit)
        if design.offsets and design.intercept:
            return fit.unpenalised_submodel([]).deviance
        mean = fit.likelihood.mean_response()

        def half(block: Block) -> float:
            base = np.zeros(block.size) + (mean if design.intercept else block.offset)
            mu = base if design.intercept else family.functions.mean(base)
            return block.total(family.distribution.half_deviance(block.y, mu))

        return 2 * fit.rows.fold(half, 0)

    return fit.remembered("null_deviance", lambda: float(compute()))


def explained_squares(fit: Regression) -> float:
    """The sum of squares that a linear model's terms explain."""
    return float(np.sum(fit.decomposition.effects[int(fit.design.intercept) :] ** 2))
