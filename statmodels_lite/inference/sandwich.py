"""Covariances that allow for unequal or correlated errors.

Each is bread × meat × bread. In whitened coordinates the bread is the identity, so an estimator
is only its meat: some sum of outer products of the rows' scores.
"""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ..data.blocks import Block
from ..data.further import with_variables
from ..data.request import argument
from ..data.rows import Rows
from ..data.survey import Flagged
from ..errors import DataError, FitError, ModelError, choose
from ..estimation.regression import Regression
from ..formula.syntax import Call, Chain, Expression
from ..numerics.arrays import Floats
from ..numerics.parallel import Largest
from .coefficients import covariance_frame, covariance_root
from .influence import Deletion

# The power of 1 - h that divides a squared residual, from h over its mean.
_POWERS: dict[str, Callable[[Floats], Any]] = {
    "HC2": lambda relative: 1,
    "HC3": lambda relative: 2,
    "HC4": lambda relative: np.minimum(relative, 4),
}


def _sandwich(fit: Regression, meat: Floats) -> pd.DataFrame:
    root, kept = covariance_root(fit), fit.triangle.kept
    with np.errstate(over="ignore", under="ignore", invalid="ignore"):
        return covariance_frame(fit, root @ meat @ root.T).iloc[kept, kept]


def _score_factors(fit: Regression, block: Block) -> Floats:
    """What multiplies each row of X in the score."""
    working = fit.working(block)
    return working.root * working.residual


def _small_sample(rows: int, fit: Regression) -> float:
    return rows / fit.df if fit.df else np.nan


def vcov_hc(fit: Regression, type: str = "HC3") -> pd.DataFrame:
    """The covariance under errors of unequal variance. `type` is "HC0" to "HC4".

    Examples
    --------
    >>> vcov_hc(lm("mpg ~ horsepower + weight", datasets.load("Auto")))
                 (Intercept)  horsepower        weight
    (Intercept)     0.659191    0.000270 -1.946850e-04
    horsepower      0.000270    0.000135 -4.936389e-06
    weight         -0.000195   -0.000005  2.357588e-07
    """
    kind = "HC0" if type == "HC" else str(type).upper()
    choose("type", kind, ("HC0", "HC1", *_POWERS))

    def meat(block: Block) -> tuple[Any, Flagged | None]:
        if kind not in _POWERS:
            return fit.decomposition.products(block, _score_factors(fit, block)), None
        row = Deletion(fit, block)
        discount = row.slack ** (_POWERS[kind](row.hat * fit.count / fit.rank) / 2)
        factors = row.working.root * row.working.residual / discount
        return fit.decomposition.products(block, factors), Flagged.where(row.hat == 1, block)

    products, full = fit.rows.fold(meat)
    if full:
        raise FitError(f'{kind} is not defined: the leverage is 1 in {full}. Use type="HC1".')
    scale = _small_sample(fit.count, fit) if kind == "HC1" else 1
    return _sandwich(fit, scale * fit.decomposition.whitened(products))


def _cluster_variables(cluster: Any) -> tuple[list[Expression], dict[str, Any]]:
    parts = [cluster]
    if isinstance(cluster, pd.DataFrame):
        parts = [column for _, column in cluster.items()]
    elif isinstance(cluster, np.ndarray) and cluster.ndim == 2:
        parts = list(cluster.T)
    elif isinstance(cluster, list | tuple) and len(cluster) <= 3:
        parts = list(cluster)
    expressions, arrays = list[Expression](), dict[str, Any]()
    for number, part in enumerate(parts, 1):
        node, array = argument(f"(cluster{number})", part)
        is_sum = isinstance(node, Chain) and set(node.operators) == {"+"}
        expressions += node.operands if isinstance(node, Chain) and is_sum else [node]
        arrays |= array
    if not 1 <= len(expressions) <= 3:
        raise ModelError("Give one, two or three cluster variables.")
    return expressions, arrays


def _cluster_meat(fit: Regression, rows: Rows, label: str) -> tuple[Floats, int]:
    """The outer products of the clusters' scores, and the number of clusters."""

    def look(block: Block) -> tuple[Largest, Flagged | None]:
        codes = block.numbers(label)
        return Largest(codes.max()), Flagged.where(np.isnan(codes), block)

    highest, missing = rows.fold(look, 0)
    if missing:
        raise DataError(f"The cluster is missing in {missing}. Leave such rows out of the fit.")
    count = int(highest.size) + 1

    def totals(block: Block) -> tuple[Floats, Any]:
        codes = block.numbers(label).astype(np.intp)
        entries = (_score_factors(fit, block), codes, np.arange(block.size + 1))
        members = sparse.csc_array(entries, (count, block.size))
        return members @ block.matrix().T, np.bincount(codes, block.weights, count)

    scores, weights = rows.fold(totals, fit.design.layout.width, least_rows=count)
    if (clusters := int(np.count_nonzero(weights))) < 2:
        raise DataError("All rows are in one cluster. At least two are needed.")
    whitened = scores @ fit.triangle.inverse
    return np.dot(whitened.T, whitened), clusters


def vcov_cl(fit: Regression, cluster: Any, type: str | None = None) -> pd.DataFrame:
    """The covariance under errors that are correlated within clusters.

    Parameters
    ----------
    cluster
        An expression over the data, or an array with a value for each of its rows. For two-way
        clustering, "firm + year", a list or a frame.
    type
        "HC1" (the default for `lm`) or "HC0" (for `glm`). Both adjust by G / (G - 1).

    Examples
    --------
    >>> vcov_cl(lm("mpg ~ horsepower + weight", datasets.load("Auto")), cluster="year")
                 (Intercept)    horsepower        weight
    (Intercept)     7.109267 -2.466566e-02 -8.645053e-04
    horsepower     -0.024666  1.684105e-04 -2.959307e-07
    weight         -0.000865 -2.959307e-07  2.388645e-07
    """
    kind = type or ("HC1" if fit.is_linear else "HC0")
    choose("type", kind, ("HC0", "HC1"))
    ways, arrays = _cluster_variables(cluster)
    crossings = [c for size in range(len(ways)) for c in itertools.combinations(ways, size + 1)]
    wanted: dict[str, Expression] = {
        f"(clusters {i})": Call(".cluster", crossing, ("",) * len(crossing))
        for i, crossing in enumerate(crossings)
    }
    rows, total = with_variables(fit.rows, wanted, arrays, fit.request), np.zeros(1)
    for label, crossing in zip(wanted, crossings):
        meat, clusters = _cluster_meat(fit, rows, label)
        total = total - (-1) ** len(crossing) * meat * clusters / (clusters - 1)
    return _sandwich(fit, total * (_small_sample(fit.count - 1, fit) if kind == "HC1" else 1))


def newey_west(
    fit: Regression, lag: int | None = None, prewhite: bool = True, adjust: bool = False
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

    Examples
    --------
    >>> newey_west(lm("mpg ~ horsepower + weight", datasets.load("Auto")), lag=4, prewhite=False)
                 (Intercept)  horsepower        weight
    (Intercept)     1.744994   -0.003449 -3.344510e-04
    horsepower     -0.003449    0.000226 -7.286798e-06
    weight         -0.000334   -0.000007  3.578924e-07
    """
    fit.rows.in_memory("newey_west", "Use vcov_cl, with periods as the clusters.")
    if lag is not None and not (0 <= lag < fit.count - 1 and lag == int(lag)):
        raise ModelError(f"lag must be a whole number from 0 to {fit.count - 2}, not {lag!r}.")

    def whitened_scores(block: Block) -> Floats:
        return fit.decomposition.whiten(block) * _score_factors(fit, block)

    scores = fit.rows.gather(whitened_scores, fit.rank, fit.design.layout.width)
    recolour = np.eye(fit.rank)
    if prewhite:
        past, present = scores[:, :-1], scores[:, 1:]
        transition = np.linalg.lstsq(past @ past.T, past @ present.T, rcond=None)[0].T
        scores = present - transition @ past
        recolour = np.linalg.inv(recolour - transition)
    lag = _automatic_lag(fit, scores, bool(prewhite)) if lag is None else int(lag)
    # Bartlett's weights are those of moving sums over lag + 1 rows, so one product serves all lags.
    running = np.cumsum(np.pad(scores, ((0, 0), (lag + 1, lag))), axis=1)
    moving = running[:, lag + 1 :] - running[:, : -lag - 1]
    meat = recolour @ np.dot(moving, moving.T) @ recolour.T / (lag + 1)
    return _sandwich(fit, meat * (_small_sample(fit.count, fit) if adjust else 1))


def _automatic_lag(fit: Regression, scores: Floats, prewhite: bool) -> int:
    """From the sum of the scores of the raw columns, the intercept's aside."""
    layout, n = fit.design.layout, fit.rows.size
    weights = np.zeros(layout.width)
    weights[fit.triangle.kept[fit.design.intercept and fit.rank > 1 :]] = 1
    series = (fit.triangle.root @ layout.to_working(weights)) @ scores
    lags = np.arange(int((3 if prewhite else 4) * (n / 100) ** (2 / 9)) + 1)
    covariances = np.array([series[j:] @ series[: len(series) - j] for j in lags])
    level = 2 * covariances.sum() - covariances[0]
    if not level:
        return 0
    return min(int(1.1447 * ((2 * lags @ covariances / level) ** 2 * n) ** (1 / 3)), n - 2)
