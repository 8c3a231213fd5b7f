"""R's extractor functions."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from ..engine.blocks import Block
from ..errors import ArgumentError, DataError, check_number, choose, listing
from ..numerics.arrays import Floats
from .capabilities import HasCoefficients, HasLikelihood, HasPredictor, HasWorkingFit
from .model import Model
from .prediction import predict
from .same_rows import check_same_footing
from .simulation import quantile_residuals


def coef(fit: HasCoefficients) -> pd.Series:
    """The coefficients, with NaN for aliased columns.

    Returns
    -------
    Series
        By R's names. `multinom` gives a frame of classes × columns, and a mixed model one for each
        grouping factor.

    Examples
    --------
    >>> lm("mpg ~ horsepower + weight", datasets.load("Auto")).coef()
    (Intercept)    45.640211
    horsepower     -0.047303
    weight         -0.005794
    dtype: float64
    """
    estimates, shown = fit.estimates, slice(fit.estimates.slopes)
    return pd.Series(estimates.values[shown], estimates.index[shown], copy=True)


def fitted(fit: HasPredictor) -> Any:
    """The fitted means, on the data's index. `multinom` and `polr` give every class's probability.

    Returns
    -------
    Series or DataFrame
        A value for each row, or one for each class too.

    Examples
    --------
    >>> lm("mpg ~ horsepower + weight", datasets.load("Auto")).fitted().head(2)
    0    19.188111
    1    16.437415
    dtype: float64
    """
    return fit.rows.per_row(fit.means, fit.outcomes if len(fit.outcomes) > 1 else None)


def residuals(fit: HasWorkingFit, type: str | None = None, *, seed: Any = None) -> Any:
    """The residuals, on the data's index.

    Parameters
    ----------
    type
        "deviance" (the default for `glm`), "response" (for `lm`), "pearson", "working",
        "partial", which adds each term's share to the working residual, or "quantile", which is
        standard normal under a correct model of any family (Dunn and Smyth, 1996). `multinom` and
        `polr` have "response", each class's indicator less its probability, and `polr` "quantile".
    seed
        For the quantile residuals of counts and classes, which are random. As R's `set.seed`.

    Returns
    -------
    Series or DataFrame
        A value for each row, or one for each class or response too.

    Examples
    --------
    >>> fit = glm("default ~ balance + student", datasets.load("Default"))
    >>> fit.residuals(type="pearson").head(2)
    0   -0.037564
    1   -0.033788
    dtype: float64
    """
    kinds = ("deviance", "pearson", "working", "response", "partial", "quantile")
    kind = fit.conventions.residual_type if type is None else choose("type", type, kinds)
    if kind == "quantile":
        return fit.rows.per_row(quantile_residuals(fit, seed))
    check_no_seed(seed)
    if kind == "partial":
        return predict(fit, type="terms").add(residuals(fit, "working"), axis=0)

    def of_block(block: Block) -> Floats:
        if kind == "pearson":
            return fit.working(block).pearson
        mu = fit.family.functions.mean(eta := block.linear_predictor(fit.point))
        if kind == "deviance":
            return fit.family.deviance_residuals(block.y, eta, block.weighted(1.0))
        return block.y - mu if kind == "response" else fit.family.working(block.y, eta, mu)[1]

    return fit.rows.per_row(of_block)


def check_no_seed(seed: Any) -> None:
    if seed is not None:
        raise ArgumentError('seed is for type="quantile".')


def nobs(fit: Model) -> int:
    """The number of rows used, less those of weight zero. For `polr`, as in R, of cases.

    Returns
    -------
    int

    Examples
    --------
    >>> lm("mpg ~ horsepower + weight", datasets.load("Auto")).nobs()
    392
    """
    return fit.count


def df_residual(fit: HasCoefficients) -> int:
    """The residual degrees of freedom.

    Returns
    -------
    int

    Examples
    --------
    >>> lm("mpg ~ horsepower + weight", datasets.load("Auto")).df_residual()
    389
    """
    return fit.df


def deviance(fit: HasLikelihood) -> float:
    """The residual deviance, which for `lm` is the residual sum of squares.

    Returns
    -------
    float

    Examples
    --------
    >>> round(glm("default ~ balance + student", datasets.load("Default")).deviance(), 1)
    1571.7
    """
    return float(fit.residual_deviance)


def sigma(fit: HasWorkingFit) -> float:
    """The residual standard error, which is the root of the dispersion.

    Returns
    -------
    float

    Examples
    --------
    >>> round(lm("mpg ~ horsepower + weight", datasets.load("Auto")).sigma(), 3)
    4.24
    """
    return float(np.sqrt(fit.dispersion))


def log_lik(fit: HasLikelihood) -> float:
    """The log-likelihood, or NaN for a quasi family.

    Returns
    -------
    float

    Examples
    --------
    >>> round(glm("default ~ balance + student", datasets.load("Default")).log_lik(), 2)
    -785.84
    """
    return fit.log_likelihood()[0]


def aic(fit: HasLikelihood, *others: HasLikelihood, k: float = 2) -> Any:
    """Akaike's criterion, with a penalty of `k` for each parameter. Several fits give a table.

    Parameters
    ----------
    *others
        More fits to the same rows.
    k
        The penalty for each parameter.

    Returns
    -------
    float or DataFrame
        Of one fit, or a row for each of several.

    References
    ----------
    Akaike (1974). A new look at the statistical model identification. IEEE Transactions on
    Automatic Control 19.

    Examples
    --------
    >>> round(glm("default ~ balance + student", datasets.load("Default")).aic(), 1)
    1577.7
    """
    check_number("k", k)
    return _criterion("AIC", [fit, *others], lambda df, n: k * df)


def aicc(fit: HasLikelihood, *others: HasLikelihood) -> Any:
    """Akaike's criterion with Hurvich and Tsai's (1989) correction for small samples.

    Parameters
    ----------
    *others
        More fits to the same rows.

    Returns
    -------
    float or DataFrame
        Of one fit, or a row for each of several.

    References
    ----------
    Hurvich and Tsai (1989). Regression and time series model selection in small samples. Biometrika
    76.

    Examples
    --------
    >>> round(lm("mpg ~ weight", datasets.load("Auto").head(20)).aicc(), 2)
    89.84
    """

    def penalty(df: int, n: float) -> float:
        return 2 * df * n / (n - df - 1) if n > df + 1 else np.inf

    return _criterion("AICc", [fit, *others], penalty)


def bic(fit: HasLikelihood, *others: HasLikelihood) -> Any:
    """Schwarz's criterion.

    Parameters
    ----------
    *others
        More fits to the same rows.

    Returns
    -------
    float or DataFrame
        Of one fit, or a row for each of several.

    References
    ----------
    Schwarz (1978). Estimating the dimension of a model. Annals of Statistics 6.

    Examples
    --------
    >>> round(glm("default ~ balance + student", datasets.load("Default")).bic(), 1)
    1599.3
    """
    return _criterion("BIC", [fit, *others], lambda df, n: np.log(n) * df)


def _criterion(name: str, fits: list[HasLikelihood], penalty: Callable[[int, float], float]) -> Any:
    if not all(isinstance(fit, HasLikelihood) for fit in fits):
        raise ArgumentError(f"The {name} takes fits that have a likelihood. Give a penalty as k=.")
    if len(sizes := dict.fromkeys(f"{fit.sample_size:.15g}" for fit in fits)) > 1:
        raise DataError(f"The fits use {listing(sizes)} rows, so their {name} does not compare.")
    check_same_footing(fits)
    likelihoods = (fit.log_likelihood() for fit in fits)
    rows = [(df, float(penalty(df, fits[0].sample_size) - 2 * value)) for value, df in likelihoods]
    if len(fits) == 1:
        return rows[0][1]
    labels = [fit.formula for fit in fits]
    if len(set(labels)) < len(fits):
        labels = [f"{fit.formula} ({fit.kind})" for fit in fits]
    return pd.DataFrame(rows, labels, ["df", name])
