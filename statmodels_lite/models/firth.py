"""Firth's logistic regression: the likelihood times Jeffreys' prior, whose maximum is finite."""

from functools import partial

import numpy as np

from ..engine.blocks import Block
from ..engine.factor import factorise, factorise_design
from ..engine.least_squares import Solution
from ..engine.reweighting import accurate_factor, sweep
from ..engine.rows import Rows
from ..numerics import newton, tolerances
from ..numerics.arrays import Floats, Ints, row_norms
from ..numerics.families import binomial
from ..numerics.newton import Quadratic
from .irls import Means

_MOST_STEPS = 1000


def penalised(rows: Rows, aliased: Ints, point: Floats) -> Quadratic | None:
    """The deviance less the log-determinant of the information."""
    found = sweep(rows, partial(Means, binomial, point))
    plain = accurate_factor(rows, found, aliased)
    if len(plain.aliased) > len(aliased):
        return None

    def weighting(block: Block) -> tuple[Floats, list[Floats]]:
        """The penalty acts as half a success and half a failure per unit of leverage."""
        mu = Means(binomial, point, block).mu
        variance = mu * (1 - mu)
        leverage = block.weighted(variance) * plain.unscaled_variance(block)
        weight = (block.weighted(1.0) + leverage) * variance
        score = block.weighted(block.y - mu) + leverage * (0.5 - mu)
        return np.sqrt(weight), [np.where(weight > 0, score / weight, 0)]

    factor = factorise(rows, weighting, aliased=aliased)
    penalty = 2 * np.log(np.abs(plain.triangle.upper.diagonal())).sum()
    return Quadratic(found.deviance - penalty, factor.triangle, factor.effects[:, 0])


def _minimum(
    rows: Rows, aliased: Ints, start: Floats, held: Floats | None
) -> newton.Minimum | None:
    objective = partial(penalised, rows.for_many_passes(), aliased)
    return newton.minimise(objective, start, tolerances.FIRTH_GAIN, _MOST_STEPS, held)


def firth(rows: Rows, start: Floats | None) -> Solution:
    unweighted = factorise_design(rows)
    start = np.zeros(rows.design.width) if start is None else unweighted.without_aliased(start)
    best = _minimum(rows, unweighted.aliased, start, None)
    assert best is not None
    point = best.point
    found = sweep(rows, partial(Means, binomial, point))
    factor, coefficients = (
        accurate_factor(rows, found, unweighted.aliased),
        rows.coefficients(point),
    )
    return Solution(
        factor, point, coefficients, found.deviance, point, best.iterations, best.converged
    )


def least_deviance(rows: Rows, solution: Solution, combinations: Floats, values: Floats) -> float:
    """The penalised deviance with some combinations of the coefficients held, under one penalty."""
    factor, starts, held = solution.factor, [solution.point], None
    if len(combinations):
        held = combinations @ rows.coefficients(np.eye(rows.design.width))
        held, values = held / row_norms(held)[:, None], values / row_norms(held)
        inverse = factor.triangle.inverse
        nearest = inverse @ np.linalg.pinv(held @ inverse)
        starts = [
            point + nearest @ (values - held @ point)
            for point in (solution.point, 0 * solution.point)
        ]
    # The nearest point is the quicker start, but the penalty can be infinite there.
    minima = (_minimum(rows, factor.aliased, start, held) for start in starts)
    return next((best.local.deviance for best in minima if best and _has_settled(best)), np.nan)


def _has_settled(best: newton.Minimum) -> bool:
    """Rounding may stop the search a little before the tolerance."""
    rotated = best.local.triangle.root @ best.step
    return bool(rotated @ rotated < tolerances.PROFILE**2)
