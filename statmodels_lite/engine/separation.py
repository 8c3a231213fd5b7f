"""Which coefficients are infinite because some outcomes can be predicted perfectly.

Each row asks that a margin be positive: for a success, its linear predictor; for a failure, the
negative of that; with several classes, the lead of its own class over each other. A direction
that shrinks no margin and widens some raises the likelihood for ever. A linear program finds all
the rows that such directions widen, and the coefficients that the other rows leave undetermined
are the infinite ones. Constraints join the program only as rows violate them, so it stays small.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..numerics import tolerances
from ..numerics.arrays import Floats, Mask, row_norms
from .blocks import Block
from .parameters import Entries, Parameters
from .rows import Rows

_NEW_CONSTRAINTS = 200
# Only a margin that the last step widened by this much, or that is this wide, is a suspect.
_SUSPECT_STEP, _SUSPECT_MARGIN = 1e-3, 2


class Separation(NamedTuple):
    infinite: tuple[int, ...]  # positions among the coefficients
    directions: Floats | None  # coefficients × those in which the data set no bound, if known

    @classmethod
    def along(cls, free: Floats, to_coefficients: Floats) -> "Separation":
        """From whitened directions, and the map from whitened vectors to the coefficients."""
        directions = to_coefficients @ free
        moves = row_norms(directions) > tolerances.UNBOUNDED * row_norms(to_coefficients)
        return cls(tuple(np.flatnonzero(moves).tolist()), directions * moves[:, None])

    def is_unbounded(self, combinations: Floats) -> Mask:
        """Which combinations of the coefficients, one in each row, are infinite."""
        if self.directions is None:
            return np.count_nonzero(combinations[:, list(self.infinite)], axis=1) > 0
        sizes = np.abs(combinations) @ row_norms(self.directions)
        return row_norms(combinations @ self.directions) > tolerances.UNBOUNDED * sizes


NO_SEPARATION = Separation((), None)


@dataclass(frozen=True, eq=False)
class Sides:
    contrasts: Floats  # sides × predictors: a margin is a contrast of the predictors
    members: Callable[[Block], Mask]  # sides × rows: which rows have that margin


@dataclass(frozen=True, eq=False)
class _Margins:
    """Directions are whitened vectors."""

    rows: Rows
    parameters: Parameters
    sides: Sides

    def members(self, block: Block) -> Mask:
        members = self.sides.members(block)
        return members if block.weights is None else members & (block.weights > 0)

    def at(self, block: Block, point: Floats) -> Floats:
        return self.sides.contrasts @ self.parameters.predictors(point, block, with_offset=False)

    def widened(self, direction: Floats) -> Callable[[Block], Mask]:
        point = self.parameters.point(direction)
        return lambda block: self.at(block, point) > tolerances.MARGIN_WIDENS

    def left_free(self, excused: Callable[[Block], Mask]) -> Floats:
        """A basis of the directions that change no margin but the excused ones."""
        contrasts = self.sides.contrasts
        pairs = np.argwhere(np.triu(np.abs(contrasts.T) @ np.abs(contrasts))).tolist()

        def entries(block: Block) -> Entries:
            pinned = self.members(block) & ~excused(block)
            for a, b in pairs:
                sides = np.flatnonzero(products := contrasts[:, a] * contrasts[:, b])
                yield a, b, products[sides] @ pinned[sides]

        products = self.rows.fold(lambda block: self.parameters.products(block, entries(block)))
        values, vectors = np.linalg.eigh(self.parameters.matrix(products))
        return vectors[:, values <= tolerances.NO_CURVATURE * values[-1]]

    def pull(self, excused: Callable[[Block], Mask]) -> Floats:
        """The gradient of the sum of the margins that are not excused."""

        def of_block(block: Block) -> Floats:
            slopes = self.sides.contrasts.T @ (self.members(block) & ~excused(block))
            return self.parameters.sums(block, slopes)

        return self.parameters.gradient(self.rows.fold(of_block))

    def violations(self, direction: Floats, basis: Floats) -> Floats:
        """The gradients, in a basis, of the margins that a direction shrinks most."""
        point = self.parameters.point(direction)

        def worst(block: Block) -> Iterator[Floats]:
            margins = np.where(self.members(block), self.at(block, point), 0)
            for contrast, margin in zip(self.sides.contrasts, margins):
                if len(bad := np.flatnonzero(margin < tolerances.MARGIN_SHRINKS)):
                    firsts = np.unique(margin[bad], return_index=True)[1]
                    picked = bad[firsts[:: 1 + len(firsts) // _NEW_CONSTRAINTS]]
                    yield self.parameters.gradients(block, contrast[:, None], picked).T @ basis

        found = self.rows.fold(lambda block: list(worst(block)), self.rows.design.width)
        if not found:
            return np.empty((0, basis.shape[1]))
        gradients = np.unique(np.vstack(found), axis=0)
        order = np.argsort(gradients @ (direction @ basis))
        return gradients[order[:: 1 + len(order) // (5 * _NEW_CONSTRAINTS)]]


def free_directions(
    rows: Rows, parameters: Parameters, sides: Sides, point: Floats, step: Floats
) -> Floats | None:
    """The whitened directions that the data do not bound, given the last point and step.

    The factor of `parameters` must be well weighted, as it is at the start.
    """
    margins = _Margins(rows, parameters, sides)

    def is_suspect(block: Block) -> Mask:
        return (margins.at(block, step) > _SUSPECT_STEP) | (
            margins.at(block, point) > _SUSPECT_MARGIN
        )

    basis = margins.left_free(is_suspect)
    if not basis.size:
        return None
    # This is the length of a whitened direction that moves a typical row by about 1.
    unit = np.sqrt(rows.size / rows.fold(lambda b: parameters.factor.unscaled_variance(b).sum()))
    escape = _widest_escape(margins, basis * unit)
    return None if escape is None else margins.left_free(margins.widened(escape))


def _widest_escape(margins: _Margins, basis: Floats) -> Floats | None:
    """A direction that widens every margin that can be widened, or None if none can."""
    from scipy.optimize import linprog  # Slow to import, and needed only here.

    constraints = np.empty((0, basis.shape[1]))
    escape, target = np.zeros(len(basis)), None
    while True:
        previous, target = target, margins.pull(margins.widened(escape)) @ basis
        if previous is not None and np.array_equal(previous, target):
            break
        while True:
            options = {"primal_feasibility_tolerance": -tolerances.MARGIN_SHRINKS / 10}
            best = linprog(
                -target, -constraints, np.zeros(len(constraints)), bounds=(-1, 1), options=options
            )
            if not best.success or -best.fun < tolerances.MARGIN_WIDENS:
                return escape if escape.any() else None
            violated = margins.violations(basis @ best.x, basis)
            grown = np.unique(np.vstack([constraints, violated]), axis=0)
            if len(grown) == len(constraints):
                break
            constraints = grown
        escape += basis @ best.x
    return escape
