"""Newton's method on a deviance, free or with some combinations of the coefficients held."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from . import tolerances
from .arrays import Floats
from .triangular import Triangle


class Quadratic(NamedTuple):
    """A deviance near a point: its value, the factor R of the information, and R⁻ᵀ score."""

    deviance: float
    triangle: Triangle
    effects: Floats


# Gives None where the coefficients are outside the model's range.
type Objective = Callable[[Floats], Quadratic | None]


class Minimum(NamedTuple):
    point: Floats
    local: Quadratic
    step: Floats  # the step that would come next
    iterations: int
    converged: bool


def minimise(
    objective: Objective,
    start: Floats,
    tolerance: float,
    most: int = 100,
    held: Floats | None = None,
) -> Minimum | None:
    """Step, halving where needed, until the deviance can fall by less than the tolerance.

    Each row of `held` is a combination that keeps its starting value.
    """
    point, local = start, objective(start)
    if local is None:
        return None
    for iteration in range(most + 1):
        effects = local.effects
        if held is not None:
            normals = np.linalg.qr((held @ local.triangle.inverse).T)[0]
            effects = effects - normals @ (effects @ normals)
        step, gain = local.triangle.solve(effects), effects @ effects
        if gain < tolerance or iteration == most:
            break
        rounding = tolerances.DEVIANCE_ROUNDING * (abs(local.deviance) + 1)
        for share in 0.5 ** np.arange(30):
            trial = objective(point + share * step)
            # A whole step may be lost in rounding, but a halved one must gain, or it would crawl.
            if trial is not None and trial.deviance < local.deviance + (
                rounding if share == 1 else -rounding
            ):
                point, local = point + share * step, trial
                break
        else:
            break
    return Minimum(point, local, step, iteration, bool(gain < tolerance))
