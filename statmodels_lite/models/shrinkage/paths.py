"""A path of penalised fits, under glmnet's scaling, sequence of lambdas and rule for stopping."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ...errors import DataError
from ...numerics import tolerances
from ...numerics.arrays import Floats
from .samples import Sample
from .solvers import Exponential, Normal, Penalty, Solver, rotated

_LEAST_ALPHA, _FEWEST_LAMBDAS, _MOST_EXPLAINED, _LEAST_GAIN = 1e-3, 5, 0.999, 1e-5


class Path(NamedTuple):
    lambdas: Floats  # falling
    points: Floats  # lambdas × equations × columns
    explained: Floats
    null_deviance: float

    def interpolated(self, sizes: Floats) -> Floats:
        """Linearly in lambda, as glmnet does, and at the ends beyond them."""
        places = np.interp(-sizes, -self.lambdas, np.arange(len(self.lambdas)))
        above = places.astype(int)
        share, below = (places - above)[:, None, None], np.minimum(above + 1, len(self.lambdas) - 1)
        return self.points[above] * (1 - share) + self.points[below] * share


@dataclass(frozen=True, eq=False)
class Settings:
    equations: int
    alpha: float
    factors: Floats  # of the penalty, for each column. The intercept's is 0.
    standardize: bool
    lambdas: Floats | None
    count: int
    ratio: float | None


def _scales(sample: Sample, settings: Settings) -> tuple[Floats, Any]:
    """What makes a coefficient of a block one of the penalty's, and which columns vary."""
    (_, means, squares), rows = sample.moments, sample.rows
    variances = np.maximum(squares - means**2, 0)
    varies = variances > tolerances.CONSTANT * squares
    varies[: rows.design.intercept] = True
    return np.sqrt(variances) if settings.standardize else 1 / rows.column_units, varies


def _has_ended(family: str, explained: Floats) -> Any:
    """At each point, whether glmnet would stop there."""
    lag, least = (
        (_FEWEST_LAMBDAS - 1, 10 * _LEAST_GAIN) if family == "poisson" else (1, _LEAST_GAIN)
    )
    gains = explained - np.append(np.zeros(lag), explained)[: len(explained)]
    is_flat = gains < least * (explained if family in ("gaussian", "poisson") else 1)
    return (is_flat | (explained > _MOST_EXPLAINED)) & (
        np.arange(len(explained)) >= _FEWEST_LAMBDAS - 1
    )


@np.errstate(all="ignore")
def fit_path(sample: Sample, settings: Settings, size: int, bar: Any) -> Path:
    """`size` is the number of rows, which with that of the columns sets the smallest lambda."""
    family, design, alpha = sample.family, sample.rows.design, settings.alpha
    solver: Solver = (
        Normal(sample) if family == "gaussian" else Exponential(sample, settings.equations)
    )
    scales, varies, factors = (
        np.tile(own, settings.equations) for own in (*_scales(sample, settings), settings.factors)
    )
    usable, zeros = np.logical_and(varies, np.isfinite(factors)), np.zeros(len(factors))
    is_intercept = np.arange(len(factors)) % design.width < design.intercept
    intercepts = Penalty(zeros, zeros, is_intercept).anchored(settings.equations).usable
    weights = np.where(usable, factors * scales, 0)
    point, null, gradient = solver.unpenalised(intercepts)
    if not null > 0 or (family == "gaussian" and null < tolerances.CONSTANT * point @ point):
        raise DataError(
            f"{design.response} is constant in the rows used, so there is nothing to fit."
        )
    if not weights.any():
        raise DataError("No column is penalised: each is constant, or has a penalty factor of 0.")
    # glmnet scales a normal response, which shows in the ridge part.
    ridge = (1 - alpha) * weights * scales / (np.sqrt(null) if family == "gaussian" else 1)
    penalty = Penalty(alpha * weights, np.where(usable, ridge, 0), usable)
    penalty, deviance = penalty.anchored(settings.equations), null
    if (penalty.is_free != intercepts).any():
        point, deviance, gradient = solver.unpenalised(penalty.is_free)
    points, deviances, lambdas = [], [], settings.lambdas
    if is_automatic := lambdas is None:
        largest = np.abs(gradient[weights > 0] / weights[weights > 0]).max() / max(
            alpha, _LEAST_ALPHA
        )
        ratio = settings.ratio or (0.01 if size < design.width - design.intercept else 1e-4)
        lambdas = (largest or 1) * ratio ** np.linspace(0, 1, settings.count)
        points, deviances = [point[None]], [np.array([deviance])]
    assert lambdas is not None
    if alpha and not lambdas[-1] and np.count_nonzero(usable) > size * settings.equations:
        raise DataError(
            "With more columns than rows, a lambda of 0 has no one solution. Give a positive one."
        )
    back = None
    if not alpha and sample.held and design.width > sample.rows.size:
        solver, penalty, back = rotated(solver, penalty)
        point, _, gradient = solver.unpenalised(penalty.is_free)
    for found, own in (
        solver.path(penalty, lambdas[is_automatic:], point, gradient)
        if len(lambdas) > is_automatic
        else ()
    ):
        points.append(
            found if back is None else (found.reshape(-1, len(back)) @ back).reshape(len(found), -1)
        )
        deviances.append(own)
        bar.update(len(own))
        if is_automatic and _has_ended(family, 1 - np.concatenate(deviances) / null).any():
            break
    explained = np.clip(1 - np.concatenate(deviances) / null, 0, 1)
    count = int(np.append(_has_ended(family, explained)[:-1] & is_automatic, True).argmax()) + 1
    result = np.vstack(points)[:count].reshape(count, settings.equations, -1)
    if family == "multinomial":
        # Where no penalty settles a shift of all classes, they add up to 0.
        is_loose = (weights[: design.width] == 0) | (lambdas[:count, None] == 0)
        result -= result.mean(axis=1, keepdims=True) * is_loose[:, None]
        if design.intercept:
            result[:, :, 0] -= sample.rows.coefficients(result.T)[0].mean(axis=0)[:, None]
    result[:, :, 0] += sample.centre
    return Path(lambdas[:count], result, explained[:count], null * sample.moments.weight)
