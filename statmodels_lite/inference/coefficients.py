"""The covariance of the coefficients, their table, and their Wald intervals."""

from typing import Any

import numpy as np
import pandas as pd

from ..errors import ModelError, check_level, listing
from ..estimation.regression import Regression
from ..numerics.arrays import Floats
from ..numerics.digits import format_numbers
from ..numerics.distributions import critical_value, two_sided_p
from ..report.results import CoefficientTable, Table
from .extractors import estimate_values

_HEADERS = {
    symbol: pd.Index(["Estimate", "Std. Error", f"{symbol} value", f"Pr(>|{symbol}|)"])
    for symbol in "tz"
}


def covariance_root(fit: Regression) -> Floats:
    """A with (X'WX)⁻¹ = A A', for the columns as the user knows them."""
    return fit.design.layout.to_raw(fit.triangle.inverse)


def covariance_frame(fit: Regression, matrix: Floats) -> pd.DataFrame:
    matrix[~fit.has_error] = matrix[:, ~fit.has_error] = np.nan
    return pd.DataFrame(matrix, fit.design.labels, fit.design.labels, copy=False)


def vcov(fit: Regression) -> pd.DataFrame:
    """The covariance of the coefficients, from the Fisher information.

    Examples
    --------
    >>> lm("mpg ~ horsepower + weight", datasets.load("Auto")).vcov()
                 (Intercept)  horsepower        weight
    (Intercept)     0.629160    0.001497 -2.484213e-04
    horsepower      0.001497    0.000123 -4.814039e-06
    weight         -0.000248   -0.000005  2.523324e-07
    """
    with np.errstate(over="ignore", under="ignore"):
        root = covariance_root(fit) * np.sqrt(fit.dispersion)
        return covariance_frame(fit, np.dot(root, root.T))


def given_covariance(fit: Regression, given: Any) -> Floats:
    """A `vcov=` argument, a matrix or a function of the fit, with a row for every column."""
    names, kept = fit.design.names, fit.triangle.kept
    given = given(fit) if callable(given) else given
    if isinstance(given, pd.DataFrame) and not isinstance(given.index, pd.RangeIndex):
        wanted = [names[j] for j in kept]
        if not set(wanted) <= set(given.index) & set(given.columns) <= set(names):
            raise ModelError(f"vcov must have the rows and columns {listing(wanted)}.")
        given = (
            given
            if list(given.index) == list(given.columns) == names
            else given.loc[wanted, wanted]
        )
    matrix = np.asarray(given)
    if matrix.shape not in ((len(names),) * 2, (len(kept),) * 2):
        raise ModelError(
            f"vcov must be a {len(kept)} × {len(kept)} matrix, or a function such as vcov_hc."
        )
    full = np.full((len(names), len(names)), np.nan)
    full[np.ix_(kept, kept)] = matrix if len(matrix) == len(kept) else matrix[np.ix_(kept, kept)]
    return full


def standard_errors(fit: Regression, covariance: Floats | None = None) -> Floats:
    layout = fit.design.layout
    with np.errstate(all="ignore"):
        if covariance is None:
            root = layout.unshifted(fit.triangle.inverse)
            errors = np.sqrt(np.einsum("ij,ij->i", root, root) * fit.dispersion) / layout.units
        else:
            errors = np.sqrt(covariance.diagonal())
    return np.where(fit.has_error, errors, np.nan)


def wald_table(estimates: Floats, errors: Floats, df: float, index: Any) -> pd.DataFrame:
    with np.errstate(all="ignore"):
        ratios = estimates / errors
    values = np.array([estimates, errors, ratios, two_sided_p(ratios, df)])
    return pd.DataFrame(values.T, index, _HEADERS["z" if df == np.inf else "t"].view(), copy=False)


def full_table(fit: Regression, covariance: Floats | None, df: float) -> pd.DataFrame:
    """Estimates, errors, statistics and p-values, with a row of NaN for an aliased column."""
    return wald_table(estimate_values(fit), standard_errors(fit, covariance), df, fit.design.labels)


def without_aliased(fit: Regression, frame: pd.DataFrame) -> pd.DataFrame:
    return frame.iloc[fit.triangle.kept] if len(fit.triangle.aliased) else frame


def coeftest(fit: Regression, vcov: Any = None, df: float | None = None) -> Table:
    """Test each coefficient, under any covariance: t for `lm` and z for `glm`.

    Parameters
    ----------
    vcov
        A matrix, or a function of the fit such as `vcov_hc`.
    df
        Other degrees of freedom for t, such as the number of clusters less one.

    Examples
    --------
    >>> fit = lm("mpg ~ horsepower + weight", datasets.load("Auto"))
    >>> coeftest(fit, vcov=vcov_hc(fit))
    t test of coefficients:
    <BLANKLINE>
                   Estimate Std. Error  t value  Pr(>|t|)
    (Intercept) 45.64021084 0.81190552  56.2137 < 2.2e-16 ***
    horsepower  -0.04730286 0.01160857  -4.0748 5.584e-05 ***
    weight      -0.00579416 0.00048555 -11.9332 < 2.2e-16 ***
    ---
    Signif. codes:  0 ‘***’ 0.001 ‘**’ 0.01 ‘*’ 0.05 ‘.’ 0.1 ‘ ’ 1
    """
    df = df or (fit.df if fit.is_linear else np.inf)
    table = full_table(fit, None if vcov is None else given_covariance(fit, vcov), df)
    heading = f"{'z' if df == np.inf else 't'} test of coefficients:\n"
    return CoefficientTable(without_aliased(fit, table), [heading])


def interval_frame(bounds: Floats, level: float, index: Any) -> pd.DataFrame:
    percents = np.array([50 - 50 * level, 50 + 50 * level])
    decimals = (
        len(f"{format_numbers(percents[:1], 3)[0]}.".split(".")[1]) if percents[0] > 1e-3 else 6
    )
    return pd.DataFrame(bounds, index, [f"{percent:.{decimals}f} %" for percent in percents])


def wald_bounds(estimates: Floats, errors: Floats, level: float, df: float) -> Floats:
    check_level(level)
    return estimates[:, None] + np.outer(errors, [-1, 1]) * critical_value(level, df)
