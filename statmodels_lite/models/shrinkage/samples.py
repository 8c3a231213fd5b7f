"""The rows as a penalised fit reads them: in pieces, held in memory where that pays."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ...engine.blocks import Block
from ...engine.by_fold import FoldOf, check_can_hold, products_by_fold
from ...engine.rows import Rows
from ...numerics import parallel
from ...numerics.arrays import Array, Floats
from ..multinomial import shares_of
from .common import response_centre

_MOST_CACHED_VALUES, _MOST_COLUMNS_FOR_PRODUCTS, _MOST_FOLDS_FOR_PRODUCTS = 25_000_000, 500, 50


class Piece(NamedTuple):
    x: Floats  # columns × rows
    y: Floats  # equations × rows
    weights: Floats
    offset: Floats
    fold: Array

    def predictors(self, point: Floats) -> Floats:
        """Of a point with the coefficients of each equation in turn."""
        coefficients = point.reshape(len(self.y), -1)
        used = np.flatnonzero(coefficients.any(axis=0))
        if 4 * len(used) < len(self.x):
            return coefficients[:, used] @ self.x[used] + self.offset
        return coefficients @ self.x + self.offset


class Moments(NamedTuple):
    """Weighted means of the columns and of their squares."""

    weight: float
    means: Floats
    squares: Floats


@dataclass(frozen=True, eq=False)
class Sample:
    rows: Rows
    family: str
    fold_of: FoldOf | None = None
    left_out: float | None = None  # a fold
    held: list[Piece] | None = None
    by_fold: dict[float, Floats] | None = None  # the cross-products of the columns, of 1 and of y

    @classmethod
    def of(cls, rows: Rows, family: str, fold_of: FoldOf | None = None, folds: int = 1) -> Sample:
        sample, width = cls(rows, family, fold_of), rows.design.width
        is_large = width > _MOST_COLUMNS_FOR_PRODUCTS or folds > _MOST_FOLDS_FOR_PRODUCTS
        if width > rows.size or (is_large and rows.is_in_memory and rows.size < 20 * width * folds):
            check_can_hold(width, rows.size)
            pieces = rows.fold(lambda block: [sample._piece(block, copy=True)], width)
            whole = (
                pieces[0]
                if len(pieces) == 1
                else Piece(*(np.concatenate(own, -1) for own in zip(*pieces)))
            )
            return replace(sample, held=[whole])
        check_can_hold(width, width * folds)
        if family == "gaussian":
            return replace(
                sample, by_fold=products_by_fold(rows, sample._constant_and_response, fold_of)
            )
        if width * rows.size <= _MOST_CACHED_VALUES:  # A path takes hundreds of passes.
            return replace(
                sample, held=rows.fold(lambda block: [sample._piece(block, copy=True)], 2 * width)
            )
        return sample

    @cached_property
    def centre(self) -> float:
        """What is taken from a gaussian response."""
        return response_centre(self.rows) if self.family == "gaussian" else 0.0

    def _constant_and_response(self, block: Block) -> list[Floats]:
        return [np.ones(block.size)] * (not block.design.intercept) + [
            block.y - self.centre - block.offset
        ]

    def _piece(self, block: Block, copy: bool = False) -> Piece:
        y = shares_of(block) * 1.0 if self.family == "multinomial" else block.y[None] - self.centre
        x, ones = block.matrix(), np.ones(block.size)
        folds = self.fold_of(block) if self.fold_of else 0 * ones
        return Piece(x.copy() if copy else x, y, block.weighted(ones), block.offset * ones, folds)

    def without(self, fold: float) -> Sample:
        held = self.held and [self._weighted_without(piece, fold) for piece in self.held]
        return replace(self, left_out=fold, held=held)

    @staticmethod
    def _weighted_without(piece: Piece, fold: float | None) -> Piece:
        return (
            piece if fold is None else piece._replace(weights=piece.weights * (piece.fold != fold))
        )

    def fold[Result](self, function: Callable[[Piece], Result]) -> Result:
        """Add up a function of the pieces. The rows that are left out have no weight."""
        if self.held:
            shares = parallel.shares(len(self.held), 1)
            held: Any = self.held
            return parallel.merge_all(
                parallel.each(lambda own: parallel.merge_all(map(function, held[own])), shares)
            )
        light = replace(self, by_fold=None)
        return self.rows.fold(
            lambda block: function(light._weighted_without(light._piece(block), light.left_out)),
            self.rows.design.width,
        )

    @cached_property
    def products(self) -> Floats:
        """Over the sum of the weights."""
        total: Any = sum(own for fold, own in (self.by_fold or {}).items() if fold != self.left_out)
        return total / total[self.constant, self.constant]

    @property
    def constant(self) -> int:
        """Where 1 stands among the cross-products."""
        return 0 if self.rows.design.intercept else -2

    @cached_property
    def moments(self) -> Moments:
        if self.by_fold:
            width, j = self.rows.design.width, self.constant
            weight = sum(own[j, j] for fold, own in self.by_fold.items() if fold != self.left_out)
            return Moments(weight, self.products[j, :width], self.products.diagonal()[:width])

        def sums(piece: Piece) -> tuple[float, Floats, Floats]:
            squares = np.einsum("ij,ij,j->i", piece.x, piece.x, piece.weights)
            return piece.weights.sum(), piece.x @ piece.weights, squares

        weight, totals, squares = self.fold(sums)
        return Moments(weight, totals / weight, squares / weight)
