"""Which coefficients are infinite because some outcomes can be predicted perfectly.

Each row asks that a margin be positive: for a success, its linear predictor; for a failure, the
negative of that; with several classes, the lead of its own class over each other. A direction
that shrinks no margin and widens some raises the likelihood for ever. A linear program finds all
the rows that such directions widen, and the coefficients that the other rows leave undetermined
are the infinite ones. Constraints join the program only as rows violate them, so it stays small.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..data.blocks import Block
from ..data.rows import Rows
from ..numerics.arrays import Floats, Mask
from ..numerics.families import Family
from .decomposition import Decomposition

# A last step that moves a linear predictor by more than this is worth a closer look.
STILL_MOVING = 0.02
_VIOLATED, _WIDENED = -1e-9, 1e-7
_NEW_CONSTRAINTS = 200


@dataclass(frozen=True, eq=False)
class Sides:
    contrasts: Floats  # sides × equations: a margin is a contrast of the linear predictors
    members: Callable[[Block], Mask]  # sides × rows: which rows have that margin


def sides_of(family: Family) -> Sides | None:
    both = np.array([[1.0], [-1.0]])
    if family.link == "log" and family.kind in ("binomial", "poisson"):
        # Only a zero can be approached for ever, so every other row pins its mean.
        return Sides(both, lambda block: np.array([block.y > 0, block.y >= 0]))
    if family.kind == "binomial" and family.link != "identity":
        return Sides(both, lambda block: np.array([block.y > 0, block.y < 1]))
    return None


@dataclass(frozen=True, eq=False)
class _Margins:
    """Directions are vectors of equations × rank, in the whitened coordinates of `base`."""

    rows: Rows
    base: Decomposition
    sides: Sides

    def members(self, block: Block) -> Mask:
        members = self.sides.members(block)
        return members if block.weights is None else members & (block.weights > 0)

    def at(self, block: Block, coefficients: Floats) -> Floats:
        return self.sides.contrasts @ block.times(coefficients)

    def widened(self, coefficients: Floats) -> Callable[[Block], Mask]:
        return lambda block: self.at(block, coefficients) > _WIDENED

    def coefficients(self, direction: Floats) -> Floats:
        inverse = self.base.triangle.inverse
        return inverse @ direction.reshape(-1, inverse.shape[1]).T

    def left_free(self, excused: Callable[[Block], Mask]) -> Floats:
        """A basis of the directions that change no margin but the excused ones."""

        def products(block: Block) -> tuple[Any, ...]:
            pinned = self.members(block) & ~excused(block)
            return tuple(self.base.products(block, side.astype(float)) for side in pinned)

        grams = map(self.base.whitened, self.rows.fold(products))
        total = sum(np.kron(np.outer(c, c), gram) for c, gram in zip(self.sides.contrasts, grams))
        values, vectors = np.linalg.eigh(total)
        return vectors[:, values <= 1e-10 * values[-1]]

    def pull(self, excused: Callable[[Block], Mask]) -> Floats:
        """The gradient of the sum of the margins that are not excused."""

        def of_block(block: Block) -> Floats:
            return block.project(self.sides.contrasts.T @ (self.members(block) & ~excused(block)))

        return (self.base.triangle.inverse.T @ self.rows.fold(of_block)).T.ravel()

    def violations(self, direction: Floats, basis: Floats) -> Floats:
        """The gradients, in a basis, of the margins that a direction shrinks most."""
        coefficients = self.coefficients(direction)

        def worst(block: Block) -> Iterator[Floats]:
            margins = np.where(self.members(block), self.at(block, coefficients), 0)
            for contrast, margin in zip(self.sides.contrasts, margins):
                if len(bad := np.flatnonzero(margin < _VIOLATED)):
                    firsts = np.unique(margin[bad], return_index=True)[1]
                    picked = bad[firsts[:: 1 + len(firsts) // _NEW_CONSTRAINTS]]
                    rows = block.matrix()[:, picked].T @ self.base.triangle.inverse
                    yield np.kron(contrast, rows) @ basis

        width = self.rows.design.layout.width
        found = self.rows.fold(lambda block: list(worst(block)), width)
        if not found:
            return np.empty((0, basis.shape[1]))
        gradients = np.unique(np.vstack(found), axis=0)
        order = np.argsort(gradients @ (direction @ basis))
        return gradients[order[:: 1 + len(order) // (5 * _NEW_CONSTRAINTS)]]


def infinite_coefficients(
    rows: Rows, base: Decomposition, sides: Sides, point: Floats, step: Floats
) -> tuple[int, ...]:
    """Positions among equations × columns. `base` must be well weighted, as at the start."""
    margins = _Margins(rows, base, sides)
    basis = margins.left_free(lambda b: (margins.at(b, step) > 1e-3) | (margins.at(b, point) > 2))
    if not basis.size:
        return ()
    escape = _widest_escape(margins, basis * _unit(rows, base))
    if escape is None:
        return ()
    free = margins.left_free(margins.widened(escape))
    to_raw = rows.design.layout.unshifted(base.triangle.inverse)
    moved = np.linalg.norm(to_raw @ free.reshape(point.shape[1], to_raw.shape[1], -1), axis=2)
    return tuple(np.flatnonzero(moved > 1e-7 * np.linalg.norm(to_raw, axis=1)).tolist())


def _unit(rows: Rows, base: Decomposition) -> float:
    """The length of a whitened direction that moves a typical row by about 1."""
    return float(np.sqrt(rows.size / rows.fold(lambda block: base.unscaled_variance(block).sum())))


def _widest_escape(margins: _Margins, basis: Floats) -> Floats | None:
    """Coefficients that widen every margin that can be widened, or None if none can."""
    from scipy.optimize import linprog  # Slow to import, and needed only here.

    constraints = np.empty((0, basis.shape[1]))
    escape, target = margins.coefficients(0 * basis[:, 0]), None
    while True:
        previous, target = target, margins.pull(margins.widened(escape)) @ basis
        if previous is not None and np.array_equal(previous, target):
            break
        while True:
            options = {"primal_feasibility_tolerance": 1e-10}
            best = linprog(
                -target, -constraints, np.zeros(len(constraints)), bounds=(-1, 1), options=options
            )
            if not best.success or -best.fun < _WIDENED:
                return escape if escape.any() else None
            violated = margins.violations(basis @ best.x, basis)
            grown = np.unique(np.vstack([constraints, violated]), axis=0)
            if len(grown) == len(constraints):
                break
            constraints = grown
        escape += margins.coefficients(basis @ best.x)
    return escape
