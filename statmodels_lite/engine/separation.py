"""Which coefficients are infinite because some outcomes can be predicted perfectly.

Each row asks that a margin be positive: for a success, its linear predictor; for a failure, the
negative of that; with several classes, the lead of its own class over each other. A direction
that shrinks no margin and widens some raises the likelihood for ever. The coefficients that move
along such directions are the infinite ones.

The fit has already pinned most rows, and points the way for the rest. From there, Newton's method
makes the squares by which their margins fall short of 1 as small as it can. If none falls short,
all can be widened. Otherwise the shortfalls weigh the gradients of some margins to a sum of zero,
which proves that none of those can be widened. They are pinned too, and the search goes on.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from ..errors import DataError
from ..numerics import tolerances
from ..numerics.arrays import Floats, Mask, row_norms
from ..numerics.parallel import Largest
from .blocks import Block
from .parameters import Entries, Parameters
from .rows import Rows

_MOST_STEPS, _SHARES = 200, 0.5 ** np.arange(24)
# Only a margin that the last step widened by this much, or that is this wide, is a suspect.
_SUSPECT_STEP, _SUSPECT_MARGIN = 1e-3, 2


class Separation(NamedTuple):
    infinite: tuple[int, ...]  # positions among the coefficients
    directions: Floats | None  # coefficients × those in which the data set no bound, if known

    @classmethod
    def along(cls, free: Floats, to_coefficients: Floats) -> Separation:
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


type Chosen = Callable[[Block], Mask]  # sides × rows


@dataclass(frozen=True, eq=False)
class _Margins:
    """Directions are whitened vectors, and a basis has one in each column."""

    rows: Rows
    parameters: Parameters
    sides: Sides

    def members(self, block: Block) -> Mask:
        members = self.sides.members(block)
        return members if block.weights is None else members & (block.weights > 0)

    def at(self, block: Block, point: Floats) -> Floats:
        return self.sides.contrasts @ self.parameters.predictors(point, block, with_offset=False)

    @cached_property
    def _negligible(self) -> float:
        """A sum of the squares of margins, along a direction of length 1."""
        factor = self.parameters.factor
        total = self.rows.fold(lambda block: factor.unscaled_variance(block).sum())
        return tolerances.NO_CURVATURE * total / max(factor.rank, 1)

    def _curvatures(self, chosen: Chosen, basis: Floats | None) -> tuple[Floats, Floats, Mask]:
        """Of the squares of some margins: the eigenvalues, their directions, and which are 0."""
        contrasts = self.sides.contrasts
        pairs = np.argwhere(np.triu(np.abs(contrasts.T) @ np.abs(contrasts))).tolist()

        def entries(block: Block) -> Entries:
            counts = self.members(block) & chosen(block)
            for a, b in pairs:
                sides = np.flatnonzero(products := contrasts[:, a] * contrasts[:, b])
                yield a, b, products[sides] @ counts[sides]

        products = self.rows.fold(lambda block: self.parameters.products(block, entries(block)))
        matrix = self.parameters.matrix(products)
        values, vectors = np.linalg.eigh(matrix if basis is None else basis.T @ matrix @ basis)
        return values, vectors if basis is None else basis @ vectors, values <= self._negligible

    def left_free(self, pinned: Chosen, basis: Floats | None = None) -> Floats:
        """The directions, within a basis, that change none of some margins."""
        _, directions, is_flat = self._curvatures(pinned, basis)
        return directions[:, is_flat]

    def shortfalls(self, chosen: Chosen, point: Floats, block: Block) -> Floats:
        return np.where(self.members(block) & chosen(block), 1 - self.at(block, point), -np.inf)

    def widest(self, chosen: Chosen, basis: Floats, direction: Floats) -> tuple[Floats, bool]:
        """The direction of least shortfall in some margins, and whether it widens them all."""
        for _ in range(_MOST_STEPS):
            short = partial(self.shortfalls, chosen, self.parameters.point(direction))

            def sums(block: Block, short: Any = short) -> tuple[Largest, Floats]:
                slopes = self.sides.contrasts.T @ (own := np.maximum(short(block), 0))
                return Largest(own.max()), self.parameters.sums(block, slopes)

            worst, pull = self.rows.fold(sums)
            if worst.size < 0.5:
                return direction, True
            if not (step := self._step(short, self.parameters.gradient(pull), basis)).any():
                break
            direction = direction + step
        return direction, False

    def _step(self, short: Callable[[Block], Floats], pull: Floats, basis: Floats) -> Floats:
        values, directions, is_flat = self._curvatures(lambda block: short(block) > 0, basis)
        step = directions @ (pull @ directions / np.where(is_flat, np.inf, values))
        point = self.parameters.point(step)

        def gains(block: Block) -> Floats:
            before, moves = short(block), self.at(block, point)
            matter = (before > 0) | (before > moves)
            after = np.maximum(before[matter] - np.outer(_SHARES, moves[matter]), 0)
            return np.sum(np.maximum(before[matter], 0) ** 2 - after**2, axis=1)

        found = self.rows.fold(gains)
        return step * _SHARES[found.argmax()] * (found.max() > tolerances.SHORTFALL**4)

    def refuse_far_values(self, widened: Chosen) -> None:
        """Beside a value that is far enough, the rest of its column looks constant, and so free."""
        design, measures = self.rows.design, self.rows.layout.measures
        labels = [label for label in design.predictors if label in measures]
        columns = [(label, j) for label in labels for j in range(len(measures[label].names))]

        def ranges(block: Block) -> tuple[int, list[Floats]]:
            """Columns × (pinned rows, all rows) × (the highest, minus the lowest)."""
            members = self.members(block)
            masks = np.array([(members & ~widened(block)).any(axis=0), members.any(axis=0)])
            signed = (np.outer([1, -1], block.numbers(*column)) for column in columns)
            ends = [np.where(masks[:, None], own, -np.inf).max(axis=2) for own in signed]
            return masks[0].sum(), [np.reshape(ends, (-1, 2, 2))]

        pinned, ends = self.rows.fold(ranges)
        if 2 * pinned < self.rows.size:
            return
        for (label, _), (most, every) in zip(columns, np.max(ends, axis=0)):
            if tolerances.RAW_ROUNDING * abs(most[0]) < most.sum() < tolerances.FAR * every.sum():
                raise DataError(
                    f"{label} lies between {-most[1]:.3g} and {most[0]:.3g} in most rows, but "
                    f"reaches {max(every[0], -every[1], key=abs):.10g}, which is too far to fit. "
                    "If that stands for a missing value, make it NaN. Otherwise transform the "
                    "column, as by a log."
                )


def free_directions(
    rows: Rows, parameters: Parameters, sides: Sides, point: Floats, step: Floats
) -> Floats | None:
    """The whitened directions that the data do not bound, given the last point and step.

    The factor of `parameters` must be well weighted, as it is at the start.
    """
    margins, direction = _Margins(rows, parameters, sides), parameters.whiten(point)

    def is_open(tried: tuple[Floats, ...], block: Block) -> Mask:
        is_moving = margins.at(block, step) > _SUSPECT_STEP
        result = is_moving | (margins.at(block, point) > _SUSPECT_MARGIN)
        for best in tried:
            result &= margins.at(block, best) > 1 - tolerances.SHORTFALL
        return result

    tried, basis = tuple[Floats, ...](), None
    while True:
        chosen = partial(is_open, tried)
        basis = margins.left_free(partial(_others, chosen), basis)
        if not basis.size:
            return None
        direction, is_wide = margins.widest(chosen, basis, basis @ (direction @ basis))
        if is_wide:
            margins.refuse_far_values(chosen)
            return basis
        tried += (parameters.point(direction),)


def _others(chosen: Chosen, block: Block) -> Mask:
    return ~chosen(block)
