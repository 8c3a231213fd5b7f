"""Maximum likelihood for any model that can give each row's log-likelihood and its derivatives.

A model writes a `RowLikelihood`. Newton's method runs in whitened coordinates, so neither units
nor collinearity slow it, and the covariance is the inverse of the observed information.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..design.frozen import Design
from ..engine.blocks import Block
from ..engine.factor import factorise_design
from ..engine.parameters import Entries, Parameters
from ..engine.rows import Rows
from ..engine.separation import NO_SEPARATION, Separation, Sides, free_directions
from ..errors import DataError, FitError
from ..formula.limits import MAX_COLUMNS
from ..inference.scales import Combining, Scale
from ..numerics import newton, tolerances, triangular
from ..numerics.arrays import DIFFERENCE_STEP, Floats
from ..numerics.newton import Quadratic

_USUAL_STEPS, _MOST_STEPS = 10, 200
_PILOT_ROWS = 40_000
_FLAT = 1e4  # a whitened variance that is worth a search for separation


class Derivatives(NamedTuple):
    """Of the log-likelihood of one case in each row, in that row's predictors."""

    value: Floats
    slopes: Floats  # predictors × rows
    information: Entries  # minus the second derivatives


class RowLikelihood:
    """The predictors are a linear predictor for each equation, and then the extra parameters."""

    equations = 1
    extras: tuple[str, ...] = ()

    def __init__(self, design: Design, **options: Any) -> None:
        self.design, self.options = design, options

    def derivatives(self, block: Block, predictors: Floats) -> Derivatives:
        raise NotImplementedError

    def means(self, predictors: Floats) -> Floats:
        """Outcomes × rows: the mean response, or each class's probability."""
        raise NotImplementedError

    def means_and_slopes(self, predictors: Floats) -> tuple[Floats, Floats]:
        """With the derivatives as outcomes × predictors × rows. By default, from differences."""
        sizes = DIFFERENCE_STEP * np.fmax(np.abs(predictors), 1)
        steps = np.eye(len(predictors))[:, :, None] * sizes
        changes = [self.means(predictors + step) - self.means(predictors - step) for step in steps]
        return self.means(predictors), np.stack(changes, axis=1) / (2 * sizes)

    def scales(self) -> dict[str, Scale]:
        first = np.eye(1, self.equations + len(self.extras))
        return {
            "link": Scale(Combining(first)),
            "response": Scale(self.means_and_slopes, "response"),
        }

    def start(self, rows: Rows) -> Floats:
        """A value of each predictor that suits every row. This is the place to check the rows."""
        return np.zeros(self.equations + len(self.extras))

    def sides(self) -> Sides | None:
        """The margins by which outcomes could be separated, if they can be."""
        return None

    @property
    def names(self) -> list[str]:
        prefixes = [f"{i + 1}:" for i in range(self.equations)] if self.equations > 1 else [""]
        return [*(prefix + name for prefix in prefixes for name in self.design.names), *self.extras]

    def reported(self, coefficients: Floats) -> Floats:
        """The parameters in `names`, as a linear function (first axis) of the plain ones."""
        return coefficients


@dataclass(frozen=True, eq=False)
class Maximum:
    parameters: Parameters
    point: Floats
    root: Floats  # of the covariance of the point
    deviance: float
    iterations: int
    converged: bool
    separation: Separation


def parameters_of(likelihood: RowLikelihood, rows: Rows, factor: Any) -> Parameters:
    return Parameters(factor, likelihood.equations, len(likelihood.extras), rows.size**-0.5)


def to_coefficients(likelihood: RowLikelihood, parameters: Parameters) -> Floats:
    """The matrix that gives the reported coefficients from a whitened vector."""
    return likelihood.reported(parameters.coefficients(parameters.point(np.eye(parameters.size))))


@np.errstate(all="ignore")
def quadratic_at(
    rows: Rows, likelihood: RowLikelihood, parameters: Parameters, predictors: Any
) -> Quadratic | None:
    """The deviance near the predictors that a function gives for each block."""

    def of_block(block: Block) -> tuple[float, Floats, Any]:
        value, slopes, information = likelihood.derivatives(block, predictors(block))
        entries = ((a, b, _weighted(block, entry)) for a, b, entry in information)
        sums = parameters.sums(block, _weighted(block, slopes))
        return -2 * _weighted(block, value).sum(), sums, parameters.products(block, entries)

    cost = 2 * rows.row_cost + parameters.equations + parameters.extras
    deviance, sums, products = rows.fold(of_block, cost)
    information = parameters.matrix(products)
    if not np.isfinite(deviance + information.sum()):
        return None
    factor = _factor(information)
    if factor.rank < parameters.size:
        values, vectors = np.linalg.eigh(information)
        if values[0] < -tolerances.FLAT * values[-1]:  # Where it curves the wrong way, still climb.
            factor = _factor(vectors * np.abs(values) @ vectors.T)
    return Quadratic(deviance, factor, factor.rotate(parameters.gradient(sums)))


def _weighted(block: Block, values: Floats) -> Floats:
    """A row of weight zero counts for nothing, even if its values are infinite."""
    return (
        values if block.weights is None else np.where(block.weights > 0, values * block.weights, 0)
    )


def _factor(information: Floats) -> triangular.Triangle:
    floors = tolerances.FLAT * np.sqrt(np.abs(information.diagonal()))
    return triangular.from_cross_products(information, floors)


def objective(rows: Rows, likelihood: RowLikelihood, parameters: Parameters) -> newton.Objective:
    def quadratic(whitened: Floats) -> Quadratic | None:
        predictors = partial(parameters.predictors, parameters.point(whitened))
        return quadratic_at(rows, likelihood, parameters, predictors)

    return quadratic


def _start(
    rows: Rows, likelihood: RowLikelihood, parameters: Parameters, constants: Floats
) -> Floats:
    """On many rows, the fit to a sample of them saves about half of the full passes."""
    equations, design = parameters.equations, rows.design
    intercepts = np.outer(constants[:equations], np.eye(1, design.width) * design.intercept)
    start = parameters.whiten(np.append(intercepts, constants[equations:]))
    sample = rows.thinned(_PILOT_ROWS) if rows.size > 5 * _PILOT_ROWS > 500 * len(start) else None
    if sample is not None:
        rough = 10 * tolerances.PROFILE
        pilot = newton.minimise(
            objective(sample, likelihood, parameters), start, rough, _USUAL_STEPS
        )
        if pilot and pilot.converged and not len(pilot.local.triangle.aliased):
            return pilot.point
    return start


@np.errstate(all="ignore")
def maximise(
    rows: Rows, likelihood: RowLikelihood, mean_weight: float, finds_separation: bool = True
) -> Maximum:
    size = likelihood.equations * rows.design.width + len(likelihood.extras)
    if size > MAX_COLUMNS:
        raise DataError(f"The model has {size:,} coefficients, and the limit is {MAX_COLUMNS:,}.")
    rows = rows.for_many_passes()
    constants = np.asarray(likelihood.start(rows), dtype=float)
    parameters = parameters_of(likelihood, rows, factorise_design(rows))
    start = _start(rows, likelihood, parameters, constants)
    tolerance = tolerances.NEWTON_GAIN * mean_weight
    with rows.sparing_blas(likelihood.equations):
        best = newton.minimise(
            objective(rows, likelihood, parameters), start, tolerance, _MOST_STEPS
        )
    if best is None:
        raise FitError(
            "The likelihood is zero at the start. Look for an extreme offset or response."
        )
    # The last step adds digits. Where the likelihood is flat it can be long, and lead anywhere.
    is_short = best.converged and best.step @ best.step < tolerances.STILL_MOVING * mean_weight
    point = parameters.point(best.point + best.step if is_short else best.point)
    triangle, separation = best.local.triangle, NO_SEPARATION
    is_flat = len(triangle.aliased) or np.abs(triangle.inverse).max() ** 2 * mean_weight > _FLAT
    is_suspect = finds_separation and (is_flat or best.iterations > _USUAL_STEPS)
    sides, step = likelihood.sides() if is_suspect else None, parameters.point(best.step)
    if sides and (free := free_directions(rows, parameters, sides, point, step)) is not None:
        separation = Separation.along(free, to_coefficients(likelihood, parameters))
    root, deviance = parameters.point(best.local.triangle.inverse), float(best.local.deviance)
    return Maximum(parameters, point, root, deviance, best.iterations, best.converged, separation)
