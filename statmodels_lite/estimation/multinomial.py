"""Multinomial logistic regression by Newton's method, with the exact information.

The information is a sum over pairs of classes of the cross-products weighted by both their
probabilities. That has no cancellation, and lets factors stay codes. The search runs in the
whitened coordinates of the design, so neither units nor collinearity slow it.
"""

import itertools
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ..data.blocks import Block
from ..data.rows import Rows
from ..numerics import newton, triangular
from ..numerics.arrays import Floats, softmax
from ..numerics.newton import Quadratic
from .decomposition import Decomposition, decompose, prior_root
from .separation import Sides, infinite_coefficients

# The fall in deviance still to come is the squared error, in standard errors.
_TOLERANCE = 1e-10
_USUAL_STEPS = 10
_PILOT_ROWS = 40_000


@dataclass(frozen=True, eq=False)
class MultinomialEstimates:
    decomposition: Decomposition  # of the design under its prior weights
    working: Floats  # columns × classes after the first
    covariance_root: Floats  # classes after the first × columns × rank
    deviance: float
    iterations: int
    converged: bool
    infinite: tuple[int, ...]


def log_odds(block: Block, working: Floats) -> Floats:
    """Classes × rows, against the first class."""
    scores = np.zeros((working.shape[1] + 1, block.size))
    scores[1:] = block.times(working)
    return scores


def _contrasts(count: int, pairs: Any) -> Floats:
    identity = np.eye(count)[:, 1:]
    return np.array([identity[a] - identity[b] for a, b in pairs])


def _working(base: Decomposition, point: Floats, equations: int) -> Floats:
    return base.triangle.inverse @ point.reshape(equations, -1).T


def _quadratic(rows: Rows, base: Decomposition, point: Floats) -> Quadratic:
    count = len(rows.design.classes or ())
    pairs = list(itertools.combinations(range(count), 2))
    working = _working(base, point, count - 1)

    def of_block(block: Block) -> tuple[float, Floats, tuple[Any, ...]]:
        p = softmax(log_odds(block, working))
        is_own = block.codes(block.design.response) == np.arange(count)[:, None]
        deviance = -2 * block.total(np.log(np.einsum("ij,ij->j", p, is_own) + 1e-300))
        score = block.project(block.weighted(is_own[1:] - p[1:]))
        roots = (np.sqrt(block.weighted(p[a] * p[b])) for a, b in pairs)
        return deviance, score, tuple(base.products(block, root) for root in roots)

    deviance, score, products = rows.fold(of_block, 2 * rows.design.layout.dense_width + count)
    rank = base.triangle.rank
    information = np.zeros((count, rank, count, rank))
    for (a, b), gram in zip(pairs, map(base.whitened, products)):
        information[a, :, a] += gram
        information[b, :, b] += gram
        information[a, :, b] = information[b, :, a] = -gram
    square = information[1:, :, 1:].reshape(len(point), len(point))
    factor = triangular.from_cross_products(square, 1e-8 * np.sqrt(square.diagonal()))
    return Quadratic(deviance, factor, factor.rotate((base.triangle.inverse.T @ score).T.ravel()))


def _start(rows: Rows, base: Decomposition, size: int) -> Floats:
    """On many rows, the fit to a sample of them saves about half of the full passes."""
    sample = rows.thinned(_PILOT_ROWS) if rows.size > 5 * _PILOT_ROWS > 500 * size else None
    if sample is not None:
        pilot = newton.minimise(
            partial(_quadratic, sample, base), np.zeros(size), 1e-3, _USUAL_STEPS
        )
        if pilot and pilot.converged and not len(pilot.local.triangle.aliased):
            return pilot.point
    return np.zeros(size)


def multinomial(
    rows: Rows, mean_weight: float, finds_separation: bool = True
) -> MultinomialEstimates:
    count = len(rows.design.classes or ())
    rows = rows.for_many_passes()
    base = decompose(rows, lambda block: (prior_root(block), []))
    start = _start(rows, base, (count - 1) * base.triangle.rank)
    best = newton.minimise(partial(_quadratic, rows, base), start, _TOLERANCE * mean_weight, 200)
    assert best is not None
    working, infinite = _working(base, best.point + best.step, count - 1), tuple[int, ...]()
    if finds_separation and best.iterations > _USUAL_STEPS:
        pairs = list(itertools.permutations(range(count), 2))
        own = np.array(pairs)[:, :1]
        sides = Sides(_contrasts(count, pairs), lambda b: b.codes(b.design.response) == own)
        infinite = infinite_coefficients(
            rows, base, sides, working, _working(base, best.step, count - 1)
        )
    inverse = best.local.triangle.inverse
    root = base.triangle.inverse @ inverse.reshape(count - 1, base.triangle.rank, inverse.shape[1])
    deviance = float(best.local.deviance)
    return MultinomialEstimates(
        base, working, root, deviance, best.iterations, best.converged, infinite
    )
