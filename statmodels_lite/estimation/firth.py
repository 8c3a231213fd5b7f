"""Firth's logistic regression: the likelihood times Jeffreys' prior, whose maximum is finite."""

from functools import partial

import numpy as np

from ..data.blocks import Block
from ..numerics import newton
from ..numerics.arrays import Floats, Ints
from ..numerics.newton import Quadratic
from .decomposition import decompose, prior_root
from .least_squares import Estimates
from .likelihood import Likelihood

TOLERANCE = 1e-15
MOST_STEPS = 1000


def penalised(likelihood: Likelihood, aliased: Ints, point: Floats) -> Quadratic | None:
    """The deviance less the log-determinant of the information."""
    sweep = likelihood.sweep(point)
    plain = likelihood.decomposed(point, sweep.products, aliased)
    if len(plain.triangle.aliased) > len(aliased):
        return None

    def weighting(block: Block) -> tuple[Floats, list[Floats]]:
        """The penalty acts as half a success and half a failure per unit of leverage."""
        mu = likelihood.means(point, block)[1]
        variance = mu * (1 - mu)
        leverage = block.weighted(variance) * plain.unscaled_variance(block)
        weight = (block.weighted(1.0) + leverage) * variance
        score = block.weighted(block.y - mu) + leverage * (0.5 - mu)
        return np.sqrt(weight), [np.where(weight > 0, score / weight, 0)]

    found = decompose(likelihood.rows, weighting, aliased=aliased)
    penalty = 2 * np.log(np.abs(plain.triangle.upper.diagonal())).sum()
    return Quadratic(sweep.deviance - penalty, found.triangle, found.effects[:, 0])


def firth(likelihood: Likelihood, start: Floats | None) -> Estimates:
    layout = likelihood.rows.design.layout
    unweighted = decompose(likelihood.rows, lambda block: (prior_root(block), [])).triangle
    aliased = unweighted.aliased
    start = (
        np.zeros(layout.width) if start is None else start - unweighted.null_space @ start[aliased]
    )
    best = newton.minimise(partial(penalised, likelihood, aliased), start, TOLERANCE, MOST_STEPS)
    assert best is not None
    point, sweep = best.point, likelihood.sweep(best.point)
    found = likelihood.decomposed(point, sweep.products, aliased)
    raw = layout.to_raw(point)
    return Estimates(found, point, raw, sweep.deviance, point, best.iterations, best.converged)
