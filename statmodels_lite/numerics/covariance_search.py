"""Newton's method over covariance matrices, which may end on their boundary.

Each step is taken in a triangular root, in the matrix's own eigenvectors. There a variance of zero
is an ordinary minimum, and no order of the columns is worse than another.
"""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from . import tolerances
from .arrays import Floats, Ints

_MOST_STEPS, _STEPS_BEFORE_DIFFERENCES, _MOST_RESCALINGS = 200, 20, 8


@dataclass(frozen=True, eq=False)
class Shape:
    """Some covariance matrices along the diagonal of one. Their lower triangles are its entries."""

    widths: Sequence[int]

    @cached_property
    def spans(self) -> list[slice]:
        return [
            slice(*ends) for ends in itertools.pairwise([0, *itertools.accumulate(self.widths)])
        ]

    @cached_property
    def entries(self) -> tuple[Ints, Ints]:
        pairs = [
            (i, j)
            for span in self.spans
            for j in range(span.start, span.stop)
            for i in range(j, span.stop)
        ]
        rows, columns = np.array(pairs).T
        return rows, columns

    @cached_property
    def shares(self) -> Floats:
        """1 for an entry that stands twice in its matrix, and a half on the diagonal."""
        return np.where(self.entries[0] == self.entries[1], 0.5, 1)

    def lower(self, values: Floats) -> Floats:
        matrix = np.zeros((sum(self.widths),) * 2)
        matrix[self.entries] = values
        return matrix

    def slopes(self, gradient: Floats) -> Floats:
        """The symmetric G for which a change D in the covariance adds trace(G D)."""
        half = self.lower(gradient[: len(self.shares)] / 2)
        return half + half.T


class Point:
    """The covariance root root', as axes and deviations along them, and any other parameters."""

    def __init__(self, shape: Shape, root: Floats, extras: Floats) -> None:
        self.shape, self.extras = shape, extras
        self.axes, self.deviations = np.eye(len(root)), np.abs(root.diagonal())
        for span in shape.spans:
            if span.stop - span.start > 1:
                self.axes[span, span], self.deviations[span], _ = np.linalg.svd(root[span, span])

    @property
    def root(self) -> Floats:
        return self.axes * self.deviations

    @cached_property
    def raised(self) -> tuple[Floats, Floats]:
        """A symmetric root, with each variance a trifle higher, and its inverse."""
        deviations = np.hypot(self.deviations, tolerances.LEAST_DEVIATION)
        return self.axes * deviations @ self.axes.T, self.axes / deviations @ self.axes.T

    @cached_property
    def vector(self) -> Floats:
        root = self.root
        return np.append((root @ root.T)[self.shape.entries], self.extras)

    @cached_property
    def scales(self) -> Floats:
        """Of each coordinate of a step."""
        return np.append(
            np.maximum(self.deviations[self.shape.entries[0]], 1), np.ones(len(self.extras))
        )

    def moved(self, step: Floats) -> Point:
        step, count = step * self.scales, len(self.shape.shares)
        root = self.axes @ (np.diag(self.deviations) + self.shape.lower(step[:count]))
        return Point(self.shape, root, self.extras + step[count:])

    @cached_property
    def jacobian(self) -> Floats:
        """Of `vector` in a step."""
        i, j = self.shape.entries
        first, second, matrix = self.axes[i], self.axes[j], np.eye(len(self.scales))
        matrix[: len(i), : len(i)] = (
            first[:, i] * second[:, j] + first[:, j] * second[:, i]
        ) * self.deviations[j]
        return matrix * self.scales

    def bend(self, gradient: Floats) -> Floats:
        """The curvature that comes only from squaring the root."""
        (i, j), matrix = self.shape.entries, np.zeros((len(self.scales),) * 2)
        slopes = self.axes.T @ self.shape.slopes(gradient) @ self.axes
        matrix[: len(i), : len(i)] = 2 * slopes[i[:, None], i] * (j[:, None] == j)
        return matrix * np.outer(self.scales, self.scales)


class Local(NamedTuple):
    """A deviance near a point, with derivatives in its `vector`."""

    value: float
    rounding: float
    gradient: Floats
    information: Floats  # a guess at the Hessian
    # The spherical effects' sums of squares, and what the covariance would have them be.
    observed: Floats
    expected: Floats
    details: Any


type Objective = Callable[[Point], Local | None]


class Minimum(NamedTuple):
    point: Point
    local: Local
    iterations: int
    converged: bool


def hessian(
    objective: Objective, point: Point, local: Local, sides: Sequence[int] = (1,)
) -> Floats:
    """In the coordinates of a step, from differences of the gradient."""
    jacobian, changes = point.jacobian, np.zeros((len(local.gradient),) * 2)
    guesses = np.einsum("ij,ik,kj->j", jacobian, local.information, jacobian)
    for j in np.flatnonzero(np.abs(jacobian).max(axis=0) > tolerances.LEAST_DEVIATION):
        size = tolerances.HESSIAN_STEP / np.sqrt(max(guesses[j], 1))
        for side in sides:
            trial = objective(point.moved(side * size * np.eye(1, len(changes), int(j))[0]))
            changes[:, j] += ((trial.gradient if trial else np.nan) - local.gradient) / (
                side * size * len(sides)
            )
    matrix = jacobian.T @ changes
    return (matrix + matrix.T) / 2 + point.bend(local.gradient)


def _power(matrix: Floats, power: float) -> Floats:
    if len(matrix) == 1:
        return np.maximum(matrix, 1e-12) ** power
    values, vectors = np.linalg.eigh(matrix)
    return vectors * np.maximum(values, 1e-12) ** power @ vectors.T


def _rescaled(point: Point, local: Local) -> Point:
    """MacKay's rule, which finds the size of a variance in a step or two, from however far."""
    root, count = point.raised[0].copy(), len(point.shape.shares)
    for span in point.shape.spans:
        observed, expected = local.observed[span, span], local.expected[span, span]
        root[span, span] = (
            root[span, span] @ _power(expected, -0.5) @ _power(observed + expected / 25, 0.5)
        )
    own = local.information[count:, count:]
    return Point(
        point.shape,
        root,
        point.extras - (np.linalg.solve(own, local.gradient[count:]) if len(own) else 0),
    )


def _step(gradient: Floats, curvature: Floats, count: int) -> tuple[Floats, float, bool]:
    """A step, what it should gain, and whether it leaves a saddle."""
    values, vectors = np.linalg.eigh(curvature)
    along = gradient @ vectors
    moves = -along / np.maximum(np.abs(values), tolerances.FLAT / 100)
    gain, is_saddle = -along @ moves / 2, bool(values[0] < -tolerances.SADDLE)
    if is_saddle:
        moves[0] = -np.copysign(max(abs(moves[0]), 0.3), along[0])
    step = vectors @ moves
    return step / max(np.abs(step[:count]).max(), 1), gain, is_saddle


@np.errstate(all="ignore")
def minimise(objective: Objective, point: Point, rescales: bool = True) -> Minimum | None:
    if (local := objective(point)) is None:
        return None
    for _ in range(_MOST_RESCALINGS * rescales):
        trial = objective(candidate := _rescaled(point, local))
        if not (trial and trial.value < local.value):
            break
        is_far = np.abs(np.log(candidate.deviations / point.deviations)).max() > 0.7
        point, local, gain = candidate, trial, local.value - trial.value
        if gain < 2 or not is_far:
            break
    correction, is_exact = 0.0 * local.information, False
    for iteration in range(_MOST_STEPS):
        jacobian = point.jacobian
        if is_exact := is_exact or iteration >= _STEPS_BEFORE_DIFFERENCES:
            curvature = hessian(objective, point, local)
        else:
            curvature = jacobian.T @ (local.information + correction) @ jacobian + point.bend(
                local.gradient
            )
        if not np.isfinite(curvature).all():
            break
        step, gain, is_saddle = _step(local.gradient @ jacobian, curvature, len(point.shape.shares))
        is_level = gain < max(tolerances.COVARIANCE_GAIN, local.rounding / 1000)
        if is_level and not is_saddle:
            return Minimum(point, local, iteration, True)
        if (found := _descended(objective, point, local, step, gain, is_saddle)) is None:
            if is_level or is_exact:
                return Minimum(
                    point, local, iteration, bool(is_level or gain < 10 * local.rounding)
                )
            is_exact = True
            continue
        # Near the minimum, BFGS learns what the guess at the Hessian lacks.
        change, moved = found[1].gradient - local.gradient, found[0].vector - point.vector
        point, local = found
        pushed = (local.information + correction) @ moved
        if gain < 1 and moved @ change > 0 and moved @ pushed > 0:
            correction = (
                correction
                + np.outer(change, change) / (moved @ change)
                - np.outer(pushed, pushed) / (moved @ pushed)
            )
        else:
            correction = 0 * correction
    return Minimum(point, local, iteration, False)


def _descended(
    objective: Objective, point: Point, local: Local, step: Floats, gain: float, is_saddle: bool
) -> tuple[Point, Local] | None:
    for share in 0.3 ** np.arange(10):
        trial = objective(candidate := point.moved(share * step))
        is_lost = share == 1 and gain < local.rounding and not is_saddle
        if trial and trial.value < local.value + (
            local.rounding if is_lost else -local.rounding / 10
        ):
            return candidate, trial
    return None
