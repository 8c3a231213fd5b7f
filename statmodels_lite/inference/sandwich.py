"""Covariances that allow for unequal or correlated errors.

Each is bread × meat × bread. The model supplies the bread, so an estimator is only its meat: some
sum of outer products of the rows' scores.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from ..design.inspection import Flagged
from ..engine.blocks import Block
from ..engine.parameters import outer_entries
from ..errors import FitError, check_flags, check_number, choose
from ..numerics import parallel, tolerances
from ..numerics.arrays import Floats
from .capabilities import HasScores, HasWorkingFit
from .clusters import cluster_meat, crossed_clusters
from .coefficients import covariance_frame

_VALUES_AT_ONCE = 100_000
# The power of 1 - h that divides a squared residual, from h over its mean.
_POWERS: dict[str, Callable[[Floats], Any]] = {
    "HC2": lambda relative: 1,
    "HC3": lambda relative: 2,
    "HC4": lambda relative: np.minimum(relative, 4),
}


def _sandwich(fit: HasScores, meat: Floats) -> pd.DataFrame:
    bread, kept = fit.bread, fit.estimates.kept
    with np.errstate(over="ignore", under="ignore", invalid="ignore"):
        return covariance_frame(fit, bread @ meat @ bread.T).iloc[kept, kept]


def _small_sample(fit: HasScores, n: float, less: int = 0) -> float:
    return (n - less) / (n - fit.rank) if n > fit.rank else np.nan


def vcov_hc(fit: HasScores, type: str = "HC3") -> pd.DataFrame:
    """The covariance under errors of unequal variance.

    Parameters
    ----------
    type
        "HC0" is White's estimator, and "HC1" multiplies it by n / (n - p). "HC2", "HC3" and "HC4"
        enlarge the residuals of rows with high leverage, more and more.

    Returns
    -------
    DataFrame
        Coefficients × coefficients.

    References
    ----------
    MacKinnon and White (1985). Some heteroskedasticity-consistent covariance matrix estimators with
    improved finite sample properties. Journal of Econometrics 29.

    Examples
    --------
    >>> vcov_hc(lm("mpg ~ horsepower + weight", datasets.load("Auto")))
                 (Intercept)  horsepower        weight
    (Intercept)     0.659191    0.000270 -1.946850e-04
    horsepower      0.000270    0.000135 -4.936389e-06
    weight         -0.000195   -0.000005  2.357588e-07
    """
    kind = _chosen_type(type, ("HC0", "HC1", *_POWERS))
    parameters, n = fit.parameters, fit.case_count()
    mean_leverage = fit.rank / n / parameters.equations

    def meat(block: Block) -> tuple[Any, Flagged | None]:
        scores, cases, full = fit.scores(block), fit.cases(block), None
        if kind in _POWERS:
            hat = fit.leverage(block)
            scores = scores / (1 - hat) ** (_POWERS[kind](hat / mean_leverage) / 2)
            full = Flagged.where(hat > tolerances.FULL_LEVERAGE, block)
        if cases is not None:
            scores = scores * np.sqrt(cases)
        return parameters.products(block, outer_entries(scores)), full

    products, full = fit.rows.fold(meat)
    if full:
        raise FitError(f'{kind} is not defined: the leverage is 1 in {full}. Use type="HC1".')
    return _sandwich(
        fit, parameters.matrix(products) * (_small_sample(fit, n) if kind == "HC1" else 1)
    )


def _chosen_type(type: Any, kinds: tuple[str, ...]) -> str:
    name = type.upper() if isinstance(type, str) else type
    return "HC0" if name == "HC" else choose("type", name, kinds)


def vcov_cl(fit: HasScores, cluster: Any, type: str | None = None) -> pd.DataFrame:
    """The covariance under errors that are correlated within clusters.

    Parameters
    ----------
    cluster
        A formula over the data, or an array with a value for each of its rows. For two-way
        clustering, "firm + year", a list or a frame. "state:year" has a cluster for each pair.
    type
        "HC1" (the default for `lm`) or "HC0" (for other models), which both adjust by G / (G - 1).
        For `lm` and `glm`, "HC2" and "HC3" correct each cluster for its leverage, as Bell and
        McCaffrey (2002) do, which helps when the clusters are few.

    Returns
    -------
    DataFrame
        Coefficients × coefficients.

    References
    ----------
    Cameron, Gelbach and Miller (2011). Robust inference with multiway clustering. Journal of
    Business and Economic Statistics 29.

    Examples
    --------
    >>> vcov_cl(lm("mpg ~ horsepower + weight", datasets.load("Auto")), cluster="year")
                 (Intercept)    horsepower        weight
    (Intercept)     7.109267 -2.466566e-02 -8.645053e-04
    horsepower     -0.024666  1.684105e-04 -2.959307e-07
    weight         -0.000865 -2.959307e-07  2.388645e-07
    """
    kinds = ("HC0", "HC1", *("HC2", "HC3") * isinstance(fit, HasWorkingFit))
    kind = fit.conventions.cluster_type if type is None else _chosen_type(type, kinds)
    n, meat = fit.case_count(), np.zeros(1)
    for sign, clusters in crossed_clusters(fit, cluster):
        meat = meat + sign * cluster_meat(fit, clusters, kind)
    return _sandwich(fit, meat * (_small_sample(fit, n, 1) if kind == "HC1" else 1))


def newey_west(
    fit: HasWorkingFit, lag: int | None = None, prewhite: bool = True, adjust: bool = False
) -> pd.DataFrame:
    """The covariance under autocorrelated errors, with the rows in time order.

    Parameters
    ----------
    lag
        The longest lag of Bartlett's kernel. By default, Newey and West's (1994) choice.
    prewhite
        Whether to filter the scores by a first-order vector autoregression first.
    adjust
        Whether to multiply by n / (n - p).

    Returns
    -------
    DataFrame
        Coefficients × coefficients.

    References
    ----------
    Newey and West (1994). Automatic lag selection in covariance matrix estimation. Review of
    Economic Studies 61.

    Examples
    --------
    >>> newey_west(lm("mpg ~ horsepower + weight", datasets.load("Auto")), lag=4, prewhite=False)
                 (Intercept)  horsepower        weight
    (Intercept)     1.744994   -0.003449 -3.344510e-04
    horsepower     -0.003449    0.000226 -7.286798e-06
    weight         -0.000334   -0.000007  3.578924e-07
    """
    fit.rows.require_memory("newey_west", "Use vcov_cl, with periods as the clusters.")
    check_flags(prewhite=prewhite, adjust=adjust)
    if lag is not None:
        check_number("lag", lag, 0, fit.count - 2, whole=True)
    factor = fit.factor
    unit: Any = np.eye(fit.rank)
    scores = factor.all_lean_rows(fit.rows, lambda block: fit.scores(block)[0])
    present, past, transition = scores[1:] if prewhite else scores, scores[:-1], 0 * unit
    if prewhite:
        products = factor.lean_products(past, past), factor.lean_products(past, present)
        transition = np.linalg.lstsq(*products, rcond=None)[0]

    def filtered(some: slice, now: Floats, before: Floats) -> Floats:
        return present[some] @ now - past[some] @ before if prewhite else present[some] @ now

    maps, size = (factor.lean_root, factor.lean_root @ transition), present.shape[0]
    if lag is None:
        total = _sum_of_raw_columns(fit)
        lag = _automatic_lag(filtered(slice(None), *(own @ total for own in maps)), prewhite)
    meat = _bartlett(lambda some: filtered(some, *maps), size, int(lag), fit.rank)
    recolour = np.linalg.inv(unit - transition)
    meat = recolour.T @ meat @ recolour
    return _sandwich(fit, meat * (_small_sample(fit, fit.count) if adjust else 1))


def _bartlett(scores: Callable[[slice], Floats], size: int, lag: int, width: int) -> Floats:
    """Bartlett's weights are those of moving sums over lag + 1 rows, so one product serves all."""

    def products(ends: slice) -> Floats:
        first, last = max(ends.start - lag, 0), min(ends.stop, size)
        padding = first - ends.start + lag + 1, ends.stop - last
        running = np.cumsum(np.pad(scores(slice(first, last)), (padding, (0, 0))), axis=0)
        moving = running[lag + 1 :] - running[: -lag - 1]
        return np.dot(moving.T, moving)

    def of_share(share: slice) -> Floats:
        most = max(_VALUES_AT_ONCE // width, 4 * lag, 2_000)
        return parallel.merge_all(map(products, parallel.slices(share.start, share.stop, most)))

    shares = parallel.shares(size + lag, 10_000)
    return parallel.merge_all(parallel.each(of_share, shares)) / (lag + 1)


def _sum_of_raw_columns(fit: HasWorkingFit) -> Floats:
    """As a whitened vector, the intercept aside."""
    weights = np.zeros(fit.design.width)
    weights[fit.estimates.kept[fit.design.intercept and fit.rank > 1 :]] = 1
    return fit.parameters.whiten(fit.rows.point(weights))


def _automatic_lag(series: Floats, prewhite: bool) -> int:
    n = len(series) + prewhite
    lags = np.arange(int((3 if prewhite else 4) * (n / 100) ** (2 / 9)) + 1)
    covariances = np.array([series[j:] @ series[: len(series) - j] for j in lags])
    level = 2 * covariances.sum() - covariances[0]
    if not level:
        return 0
    return min(int(1.1447 * ((2 * lags @ covariances / level) ** 2 * n) ** (1 / 3)), n - 2)
