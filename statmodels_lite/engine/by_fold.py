"""One pass that sums up the rows of each fold, for fits that need nothing else of them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ..errors import DataError
from ..numerics.arrays import Array, Floats
from ..numerics.triangular import Reduced
from .blocks import Block
from .rows import Rows

type FoldOf = Callable[[Block], Array]  # a number for each row
type Extras = Callable[[Block], Sequence[Floats]]  # further columns, after those of the design

_MOST_HELD_VALUES = 500_000_000


def _by_fold(matrix: Floats, folds: Array) -> Iterator[tuple[float, Floats]]:
    order = np.argsort(folds, kind="stable")
    ranked, matrix = folds[order], matrix.take(order, axis=1)
    starts = np.flatnonzero(np.append(True, ranked[1:] != ranked[:-1]))
    for start, stop in zip(starts, [*starts[1:], len(order)]):
        yield float(ranked[start]), matrix[:, start:stop]


def _weighted_rows(block: Block, extras: Extras) -> Floats:
    matrix = np.vstack([block.matrix(), *extras(block)])
    return matrix if block.weights is None else matrix * block.root_weights


def products_by_fold(rows: Rows, extras: Extras, fold_of: FoldOf | None) -> dict[float, Floats]:
    """The weighted cross-products of the columns and the extras."""
    if fold_of is None:
        found = rows.fold(lambda block: block.cross_products(block.root_weights, extras(block)))
        return {0: rows.layout.assemble(found)}

    def products(block: Block) -> dict[float, Floats]:
        return {
            k: own @ own.T for k, own in _by_fold(_weighted_rows(block, extras), fold_of(block))
        }

    return dict(sorted(rows.fold(products, rows.design.width).items()))


@dataclass(frozen=True, eq=False)
class StandIn:
    """Rows with the cross-products of some others: a triangle, or themselves while they are few."""

    rows: Floats

    @classmethod
    def of(cls, *parts: Floats) -> StandIn:
        rows = np.vstack(parts)
        return cls(Reduced.of(rows).rows if len(rows) > rows.shape[1] else rows)

    def __add__(self, other: StandIn) -> StandIn:
        return StandIn.of(self.rows, other.rows)


def stand_ins_by_fold(rows: Rows, extras: Extras, fold_of: FoldOf | None) -> list[Floats]:
    """Unlike cross-products, these keep the digits of the smallest components."""
    check_can_hold(rows.design.width, min(rows.size, rows.design.width))

    def reduced(block: Block) -> dict[float, StandIn]:
        matrix = _weighted_rows(block, extras)
        parts = _by_fold(matrix, fold_of(block)) if fold_of else [(0.0, matrix)]
        return {fold: StandIn.of(own.T) for fold, own in parts}

    found = rows.fold(reduced, rows.design.width)
    return [found[fold].rows for fold in sorted(found)]


def without_each(parts: Sequence[Floats], rest: Sequence[Floats] = ()) -> Iterator[Floats]:
    """For each part, a stand-in for all the others. Halving shares most of the work."""
    if len(parts) == 1:
        yield rest[0]
        return
    left, right = parts[: len(parts) // 2], parts[len(parts) // 2 :]
    for own, other in ((left, right), (right, left)):
        yield from without_each(own, [StandIn.of(*rest, *other).rows])


def check_can_hold(columns: int, rows: int) -> None:
    if columns * rows > _MOST_HELD_VALUES:
        raise DataError(
            f"This needs {columns:,} × {rows:,} values in memory, and the limit is "
            f"{_MOST_HELD_VALUES:,}. Use fewer columns."
        )
