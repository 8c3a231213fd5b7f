"""The exact minimum of a quadratic under the elastic-net penalty.

It is b'Gb/2 - c'b + sum(l1 |b| + l2 b²/2). Once the signs of b are known it is one linear solve,
so the search is over signs, as in the feature-sign method of Lee, Battle, Raina and Ng (2007).
"""

from collections.abc import Iterator

import numpy as np
from scipy.linalg import lapack

from ..errors import FitError
from . import tolerances
from .arrays import Floats

_MOST_FOR_STRETCHES = 150


def _solved(matrix: Floats, right: Floats) -> Floats:
    """Where rounding has made a singular matrix indefinite, it is damped some more."""
    if not len(matrix):
        return right
    for damping in tolerances.DAMPING * 100.0 ** np.arange(1, 7):
        _, solution, failed = lapack.dposv(matrix.T, right)
        if not failed:
            return solution
        matrix = matrix + np.diag(damping * matrix.diagonal() + 1e-300)
    raise FitError("The cross-products are not finite. Express the largest values in larger units.")


def _slack(gram: Floats, linear: Floats) -> Floats:
    """The rounding in each gradient."""
    norms = np.sqrt(gram.diagonal()) + 1e-150
    return tolerances.GRADIENT_ROUNDING * norms * np.abs(linear / norms).max(initial=0)


def minimise(gram: Floats, linear: Floats, l1: Floats, l2: Floats, start: Floats) -> Floats:
    """Each step is held back a little, so dependent columns are shed and never divide by zero."""
    damping = tolerances.DAMPING * gram.diagonal()
    ridge, linear, bounds = l2 + damping, linear + damping * start, l1 + _slack(gram, linear)
    point, is_free, tried = start.copy(), l1 == 0, set[bytes]()
    signs, gradient = np.sign(point), linear - gram @ point
    while True:
        entering = (signs == 0) & (np.abs(gradient) > bounds)
        if tried and (not entering.any() or signs.tobytes() in tried):
            return point
        tried.add(signs.tobytes() if tried else b"")
        signs = np.where(is_free, 1, np.where(entering, np.sign(gradient), signs))
        active = np.flatnonzero(signs)
        block = gram.take(active, axis=0).take(active, axis=1)
        block.flat[:: len(active) + 1] += ridge[active]
        right = (linear - l1 * signs)[active]
        point[active] = _within_signs(block, right, (signs * ~is_free)[active], point[active])
        signs, gradient = np.where(is_free, 1, np.sign(point)), linear - gram @ point


def _within_signs(block: Floats, right: Floats, signs: Floats, point: Floats) -> Floats:
    """Descend to a minimum at which each coefficient has its sign or is zero. 0 allows any sign."""
    result, kept = np.zeros(len(point)), np.arange(len(point))
    while True:
        target = _solved(block, right)
        if not (is_wrong := target * signs < 0).any():
            result[kept] = target
            return result
        leaving = is_wrong & (point == 0)
        if not leaving.any():
            shares = np.where(is_wrong, point, 1) / np.where(is_wrong, point - target, 1)
            leaving = shares == shares.min()
            point, clipped = point + shares.min() * (target - point), target * ~is_wrong
            if clipped @ (block @ clipped / 2 - right) < point @ (block @ point / 2 - right):
                point, leaving = clipped, is_wrong
        stay = np.flatnonzero(~leaving)
        block = block.take(stay, axis=0).take(stay, axis=1)
        right, signs, point, kept = right[stay], signs[stay], point[stay], kept[stay]


def extrapolated(latest: Floats, before: Floats, share: float = 1) -> Floats:
    """A guess at the next point of a path. No coefficient enters, or changes its sign."""
    guess = latest + share * (latest - before)
    return np.where(guess * latest > 0, guess, 0)


def path(
    gram: Floats, linear: Floats, l1: Floats, l2: Floats, lambdas: Floats, start: Floats
) -> Floats:
    """Lambdas × coefficients: the minimum under each multiple of the penalty."""
    if not l2.any() and len(gram) <= _MOST_FOR_STRETCHES:
        return np.vstack(list(_stretches(gram, linear, l1, lambdas, start)))
    points = [start, start]
    for i, size in enumerate(lambdas):
        gaps = np.diff(lambdas[i - 2 : i + 1]) if i > 1 else [1, 0]
        guess = extrapolated(points[-1], points[-2], min(gaps[1] / (gaps[0] or 1), 1))
        points.append(minimise(gram, linear, size * l1, size * l2, guess))
    return np.array(points[2:])


def _stretches(
    gram: Floats, linear: Floats, l1: Floats, lambdas: Floats, point: Floats
) -> Iterator[Floats]:
    """While its signs hold, the lasso is linear in lambda, so one solve serves many lambdas."""
    damped, is_free = gram + np.diag(tolerances.DAMPING * gram.diagonal()), l1 == 0
    bounds, sides = np.outer(lambdas, l1) + _slack(gram, linear), np.array([linear, l1])
    factors, signs, done, misses = np.column_stack([lambdas**0, -lambdas]), np.sign(point), 0, 0
    while done < len(lambdas):
        signs[is_free] = 0
        (active,) = np.logical_or(signs, is_free).nonzero()
        sides[1] = l1 * signs
        rows, line = damped.take(active, 0), np.zeros_like(sides)
        line[:, active] = _solved(rows.take(active, 1), sides.take(active, 1).T).T
        points = factors[done:] @ line
        gradients = linear - points @ damped
        leaving, entering = points * signs < 0, np.abs(gradients) > bounds[done:]
        changes = (leaving | entering).ravel()
        count = int(changes.argmax()) // len(gram) if changes.any() else len(points)
        if count:
            yield points[:count]
            point, done, misses = points[count - 1], done + count, 0
        if count < len(points) and (misses := misses + 1) < 4:
            signs = np.where(entering[count], np.sign(gradients[count]), signs * ~leaving[count])
        elif count < len(points):  # Guessing the next signs has failed, so search for them.
            point = minimise(gram, linear, lambdas[done] * l1, 0 * l1, point)
            yield point[None]
            signs, done, misses = np.sign(point), done + 1, 0
