"""The covariance of the coefficients, their table, and their Wald intervals."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..errors import ArgumentError, check_level, check_number, listing, quoted
from ..formula.labels import is_unlabelled
from ..numerics.arrays import Floats, row_norms
from ..numerics.digits import format_numbers
from ..numerics.distributions import critical_value, two_sided_p
from ..report.results import CoefficientTable, Table
from .capabilities import HasCoefficients, HasScores

_HEADERS = {
    symbol: pd.Index(["Estimate", "Std. Error", f"{symbol} value", f"Pr(>|{symbol}|)"])
    for symbol in "tz"
}


def covariance_frame(fit: HasCoefficients, matrix: Floats) -> pd.DataFrame:
    estimates = fit.estimates
    matrix[~estimates.has_error] = matrix[:, ~estimates.has_error] = np.nan
    names = estimates.index if estimates.index.nlevels == 1 else pd.Index(estimates.names, object)
    return pd.DataFrame(matrix, names.view(), names.view(), copy=False)


def vcov(fit: HasCoefficients) -> pd.DataFrame:
    """The covariance of the coefficients, from the Fisher information.

    Returns
    -------
    DataFrame
        Coefficients × coefficients.

    Examples
    --------
    >>> lm("mpg ~ horsepower + weight", datasets.load("Auto")).vcov()
                 (Intercept)  horsepower        weight
    (Intercept)     0.629160    0.001497 -2.484213e-04
    horsepower      0.001497    0.000123 -4.814039e-06
    weight         -0.000248   -0.000005  2.523324e-07
    """
    with np.errstate(over="ignore", under="ignore"):
        root = fit.estimates.root * np.sqrt(fit.dispersion)
        return covariance_frame(fit, np.dot(root, root.T))


def _named_covariance(fit: Any, text: str) -> Any:
    """A type of `vcov_hc`, or a formula of clusters."""
    if not hasattr(fit, "vcov_hc"):
        raise ArgumentError(f"A fit by {fit.fitter} has no robust covariance. Give a matrix.")
    if text.lstrip().startswith("~"):
        return fit.vcov_cl(text)
    kinds = ("HC0", "HC1", "HC2", "HC3", "HC4", "robust")
    if text not in kinds:
        raise ArgumentError(
            f'vcov as text is one of {quoted(kinds)}, or clusters such as "~ firm".'
        )
    return fit.vcov_hc(text.replace("robust", "HC3"))


def given_covariance(fit: HasCoefficients, given: Any, **keywords: Any) -> Floats | None:
    """A `vcov=` argument, be it a matrix, a function or text, with a row for each coefficient."""
    if isinstance(given, str):
        given = _named_covariance(fit, given)
    if keywords and not callable(given):
        raise ArgumentError(f"{listing(keywords)} would be passed to vcov, which is no function.")
    if given is None:
        return None
    names, kept = list(fit.estimates.names), fit.estimates.kept
    given = given(fit, **keywords) if callable(given) else given
    if isinstance(given, pd.DataFrame):
        wanted = [names[j] for j in kept]
        axes = [axis for axis in given.axes if not is_unlabelled(axis)]
        if not all(set(wanted) <= set(axis) <= set(names) for axis in axes):
            raise ArgumentError(f"vcov must have the rows and columns {listing(wanted)}.")
        if axes and not all(list(axis) == names for axis in axes) and len(set(given.shape)) == 1:
            given = pd.DataFrame(given.to_numpy(), axes[0], axes[-1]).loc[wanted, wanted]
    matrix = np.asarray(given)
    if matrix.shape not in ((len(names),) * 2, (len(kept),) * 2):
        raise ArgumentError(
            f"vcov must be a {len(kept)} × {len(kept)} matrix, or a function such as vcov_hc."
        )
    full = np.full((len(names), len(names)), np.nan)
    full[np.ix_(kept, kept)] = matrix if len(matrix) == len(kept) else matrix[np.ix_(kept, kept)]
    return full


@np.errstate(all="ignore")
def standard_errors(fit: HasCoefficients, covariance: Floats | None = None) -> Floats:
    if covariance is None:
        errors = row_norms(fit.estimates.root) * np.sqrt(fit.dispersion)
    else:
        errors = np.sqrt(covariance.diagonal())
    return np.where(fit.estimates.has_error, errors, np.nan)


def wald_table(
    estimates: Floats, errors: Floats, df: float, index: Any, ratios: Floats | None = None
) -> pd.DataFrame:
    with np.errstate(all="ignore"):
        ratios = estimates / errors if ratios is None else ratios
    values = np.array([estimates, errors, ratios, two_sided_p(ratios, df)])
    return pd.DataFrame(values.T, index, _HEADERS["z" if df == np.inf else "t"].view(), copy=False)


def full_table(fit: HasCoefficients, covariance: Floats | None, df: float) -> pd.DataFrame:
    """Estimates, errors, statistics and p-values, with a row of NaN for an aliased column."""
    estimates, ratios = fit.estimates, fit.signed_roots() if covariance is None else None
    errors = standard_errors(fit, covariance)
    return wald_table(estimates.values, errors, df, estimates.index.view(), ratios)


def without_aliased(fit: HasCoefficients, frame: pd.DataFrame) -> pd.DataFrame:
    kept = fit.estimates.kept
    return frame if len(kept) == len(fit.estimates.values) else frame.iloc[kept[kept < len(frame)]]


def coeftest_df(fit: HasCoefficients) -> float:
    if not fit.conventions.coeftest_uses_t:
        return np.inf
    # The sum of sampling weights, from which `df` counts, says nothing of the sample's size.
    if isinstance(fit, HasScores) and fit.sample_size != fit.count and not fit.rows.is_loaded:
        return fit.case_count() - fit.rank
    return fit.df


def coeftest(
    fit: HasCoefficients, /, vcov: Any = None, df: float | None = None, **keywords: Any
) -> Table:
    """Test each coefficient, under any covariance: t for `lm` and `polr`, and otherwise z.

    Parameters
    ----------
    vcov
        A matrix, or a function of the fit such as `vcov_hc`.
    df
        Other degrees of freedom for t, such as the number of clusters less one. 0 gives z.
    **keywords
        Passed to a function given as `vcov`, as in `type="HC1"`.

    Returns
    -------
    Table
        A row for each coefficient. Its `table` is a DataFrame.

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
    if df is not None:
        check_number("df", df, 0)
    df = coeftest_df(fit) if df is None else df or np.inf
    table = full_table(fit, given_covariance(fit, vcov, **keywords), df)
    table = table.set_axis(fit.estimates.names)[: fit.estimates.slopes]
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


def by_class(classes: Sequence[str], terms: Sequence[str]) -> pd.MultiIndex:
    """Rows of (class, term). The levels keep their order, so that pandas finds them sorted."""
    codes = np.divmod(np.arange(len(classes) * len(terms)), len(terms))
    levels = [list(classes), list(terms)]
    return pd.MultiIndex(levels, codes, names=["class", "term"], verify_integrity=False)
