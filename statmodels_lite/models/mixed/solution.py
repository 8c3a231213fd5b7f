"""From a deviance to its least point, and from that to estimates in the user's columns."""

from contextlib import nullcontext
from typing import Any, NamedTuple

import numpy as np

from ...engine.factor import Factorisation
from ...errors import DataError, FitError
from ...numerics import covariance_search, parallel, tolerances
from ...numerics.arrays import Floats, row_norms
from ...numerics.covariance_search import Minimum
from .random_effects import Effects
from .scaling import Scaling

_FEW_LEVELS, _OTHER_STARTS, _LARGE_ISLAND = 12, (0.1, 5.0), 2_500


class Solution(NamedTuple):
    factor: Factorisation  # of the fixed columns alone
    point: Floats
    root: Floats  # of its covariance, over the dispersion
    dispersion: float
    effects: list[Effects]
    deviance: float  # minus twice the log-likelihood, or the REML criterion
    iterations: int
    converged: bool


def searched(deviance: Any, first_start: float) -> Minimum:
    """With few levels the deviance can have several minima, so it is then tried from elsewhere."""
    # The threads of numpy's BLAS and of scipy's would wait on each other.
    with parallel.one_blas_thread() if deviance.islands.size < _LARGE_ISLAND else nullcontext():
        best = covariance_search.minimise(deviance, deviance.start(first_start))
    sizes = deviance.scaling.sizes
    is_singular = best is not None and best.point.deviations.min() < tolerances.ZERO_DEVIATION
    is_small = deviance.islands.size < 200 and sizes.starts[-1] < 5_000
    is_doubtful = is_small and (is_singular or min(sizes.levels) < _FEW_LEVELS)
    if best is None or not best.converged or is_doubtful:
        for share in _OTHER_STARTS:
            start = deviance.start(share * first_start)
            other = covariance_search.minimise(deviance, start, rescales=False)
            if other and (best is None or _is_better(other, best)):
                best = other
    if best is None:
        raise FitError(
            "The likelihood cannot be computed: the groups and the columns fit the response "
            "exactly."
        )
    _check_identified(deviance.scaling, best)
    return best


def _is_better(other: Minimum, best: Minimum) -> bool:
    gain = best.local.value - other.local.value
    return other.converged > best.converged if abs(gain) < 1e-7 else gain > 0


def _check_identified(scaling: Scaling, best: Minimum) -> None:
    """Refuse a term whose columns are all among the fixed ones."""
    own = best.local.details
    resolved, spent = scaling.resolved(own.precision), own.shrunk @ own.root
    left = resolved - scaling.summed(spent, spent)
    for t, span in zip(scaling.groups.order, scaling.groups.shape.spans):
        if left[span, span].trace() < tolerances.BOUNDARY * resolved[span, span].trace():
            raise DataError(
                "The fixed effects already tell the levels of "
                f"{scaling.groups.terms[t].written.group} "
                "apart, so its variance cannot be estimated. Use it as fixed or as random, not "
                "as both."
            )


def solution_of(
    best: Minimum,
    scaling: Scaling,
    factor: Factorisation,
    origin: Floats,
    root: Floats,
    weight: float,
) -> Solution:
    """`origin` is the point from which the whitened fixed effects count, and `weight` is of all
    rows."""
    point, own, groups = best.point, best.local.details, scaling.groups
    raised = np.hypot(point.deviations, tolerances.LEAST_DEVIATION)
    deviations = np.where(point.deviations < tolerances.ZERO_DEVIATION, 0, raised)
    lowered = (point.axes * (deviations**2 - raised**2) @ point.axes.T)[point.shape.entries]
    value = best.local.value + best.local.gradient[: len(lowered)] @ lowered
    roots, sigma = scaling.in_users_columns(point.axes * deviations), np.sqrt(own.dispersion)
    sizes, effects = scaling.in_users_columns(np.eye(len(deviations))), {}
    spans = dict(zip(groups.order, groups.shape.spans))
    for terms, span, modes, covariances in zip(
        groups.factors,
        scaling.spans,
        scaling.sizes.split(own.effects[:, 0]),
        own.precision.covariances,
    ):
        for t in terms:
            inside = slice(spans[t].start - span.start, spans[t].stop - span.start)
            is_zero = row_norms(roots[t]) < tolerances.LEAST_DEVIATION**2 * row_norms(sizes[t])
            found = np.where(is_zero[:, None], 0, roots[t])
            turned = found @ point.axes[spans[t], spans[t]].T
            share = own.dispersion * np.sum(deviations[spans[t]] ** 2) * len(modes) / weight
            conditional = own.dispersion * turned @ covariances[:, inside, inside] @ turned.T
            effects[t] = Effects(sigma * found, modes[:, inside] @ turned.T, conditional, share)
    inverse = factor.triangle.inverse
    ordered = [effects[t] for t in range(len(effects))]
    return Solution(
        factor,
        origin + inverse @ own.fixed,
        inverse @ root,
        own.dispersion,
        ordered,
        float(value),
        best.iterations,
        best.converged,
    )
