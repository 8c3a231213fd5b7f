"""The exact minimum of a quadratic under the elastic-net penalty.

It is b'Gb/2 - c'b + sum(l1 |b| + l2 b²/2). Once the signs of b are known it is one linear solve,
so the search is over signs, as in the feature-sign method of Lee, Battle, Raina and Ng (2007).
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import lapack

from ..errors import FitError
from . import tolerances
from .arrays import Floats, Ints, column_squares

_MOST_FOR_STRETCHES = 150


@dataclass(frozen=True, eq=False)
class Wide:
    """The matrix root root' + diag(ridge), for far more coefficients than the root has columns."""

    root: Floats
    ridge: Floats

    def __len__(self) -> int:
        return len(self.root)

    def __matmul__(self, vector: Floats) -> Floats:
        return self.root @ (vector @ self.root) + self.ridge * vector

    def diagonal(self) -> Floats:
        return column_squares(self.root.T) + self.ridge

    def solve(self, right: Floats) -> Floats:
        """By Woodbury's identity, which divides by the ridge. Where that is tiny, directly."""
        is_weak = self.ridge < tolerances.WEAK_RIDGE * self.diagonal()
        shares, weak = np.where(is_weak, 0, 1 / self.ridge), self.root[is_weak]
        inner = np.eye(self.root.shape[1]) + (own := self.root.T * np.sqrt(shares)) @ own.T
        solved = _solved(inner, np.column_stack([weak.T, (shares * right) @ self.root]))
        left = weak @ solved[:, :-1] + np.diag(self.ridge[is_weak])
        direct = _solved(left, right[is_weak] - weak @ solved[:, -1])
        result = shares * (right - self.root @ (solved @ np.append(direct, 1)))
        result[is_weak] = direct
        return result


Gram = Floats | Wide


def _part(gram: Gram, positions: Ints, ridge: Any = 0.0) -> Gram:
    if isinstance(gram, Wide):
        return Wide(gram.root[positions], gram.ridge[positions] + ridge)
    block = gram.take(positions, axis=0).take(positions, axis=1)
    block.flat[:: len(positions) + 1] += ridge
    return block


def _solved(matrix: Gram, right: Floats) -> Floats:
    """Where rounding has made a singular matrix indefinite, it is damped some more."""
    if isinstance(matrix, Wide):
        return matrix.solve(right)
    if not len(matrix):
        return right
    for damping in tolerances.DAMPING * 100.0 ** np.arange(1, 7):
        _, solution, failed = lapack.dposv(matrix.T, right, lower=True)
        if not failed:
            return solution
        matrix = matrix + np.diag(damping * matrix.diagonal() + 1e-300)
    raise FitError("The cross-products are not finite. Express the largest values in larger units.")


def _slack(gram: Gram, linear: Floats) -> Floats:
    """The rounding in each gradient."""
    norms = np.sqrt(gram.diagonal()) + 1e-150
    return tolerances.GRADIENT_ROUNDING * norms * np.abs(linear / norms).max(initial=0)


def minimise(gram: Gram, linear: Floats, l1: Floats, l2: Floats, start: Floats) -> Floats:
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
        block = _part(gram, active, ridge[active])
        right = (linear - l1 * signs)[active]
        point[active] = _within_signs(block, right, (signs * ~is_free)[active], point[active])
        signs, gradient = np.where(is_free, 1, np.sign(point)), linear - gram @ point


def _within_signs(block: Gram, right: Floats, signs: Floats, point: Floats) -> Floats:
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
        block = _part(block, stay)
        right, signs, point, kept = right[stay], signs[stay], point[stay], kept[stay]


def extrapolated(latest: Floats, before: Floats, share: float = 1) -> Floats:
    """A guess at the next point of a path. No coefficient enters, or changes its sign."""
    guess = latest + share * (latest - before)
    return np.where(guess * latest > 0, guess, 0)


def path(
    gram: Gram, linear: Floats, l1: Floats, l2: Floats, lambdas: Floats, start: Floats
) -> Floats:
    """Lambdas × coefficients: the minimum under each multiple of the penalty."""
    if not (l2.any() or isinstance(gram, Wide)) and len(gram) <= _MOST_FOR_STRETCHES:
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
