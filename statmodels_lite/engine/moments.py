"""The means and scatter of the columns within each class, for lda, qda and naive Bayes."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ..errors import DataError
from ..numerics import tolerances, triangular
from ..numerics.arrays import Floats, Ints, gram, group_sums
from ..numerics.triangular import Reduced, Triangle
from .blocks import Block
from .factor import describe_aliasing
from .rows import Rows

_FIRST_ROWS, _FEW_CLASSES = 32, 30


def with_dense_columns(rows: Rows) -> Rows:
    """The same columns after a constant, whatever the formula says about an intercept."""
    if not rows.design.terms:
        raise DataError("The formula has no predictors.")
    if rows.design.offsets:
        raise DataError("This model takes no offset.")
    design = rows.design
    return rows.using(design if design.intercept else replace(design, intercept=True), dense=True)


def _by_class(block: Block) -> list[Floats]:
    matrix, codes = block.matrix(), block.codes(block.design.response)
    classes = range(len(block.design.classes or ()))
    return [matrix.take(np.flatnonzero(codes == k), axis=1, mode="clip") for k in classes]


def _class_sums(block: Block, matrix: Floats) -> Floats:
    codes, count = block.codes(block.design.response), len(block.design.classes or ())
    if count > _FEW_CLASSES:
        return group_sums(matrix, codes.astype(np.intp), count).T
    return (1.0 * (codes == np.arange(count)[:, None])) @ matrix.T


@dataclass(frozen=True, eq=False)
class Moments:
    """In working coordinates. `scatter` is about the class means, `squares` about the origin."""

    rows: Rows
    counts: Ints
    means: Floats  # classes × columns
    scatter: Floats  # for each class, or for all together: a matrix, or only its diagonal
    squares: Floats  # likewise, a diagonal

    @classmethod
    def by_class(cls, rows: Rows) -> Moments:
        grams = rows.fold(lambda block: np.array([gram(x) for x in _by_class(block)]))
        counts, sums = grams[:, 0, 0], grams[:, 0, 1:]
        means = sums / counts[:, None]
        scatter = grams[:, 1:, 1:] - sums[:, :, None] * means[:, None, :]
        squares = grams.diagonal(axis1=1, axis2=2)[:, 1:]
        return cls(rows, counts.astype(int), means, scatter, squares)

    @classmethod
    def pooled(cls, rows: Rows) -> Moments:
        sums, products = rows.fold(lambda b: (_class_sums(b, x := b.matrix()), gram(x)))
        means = sums[:, 1:] / sums[:, :1]
        scatter = products[1:, 1:] - sums[:, 1:].T @ means
        return cls(
            rows, sums[:, 0].astype(int), means, scatter[None], products.diagonal()[None, 1:]
        )

    @classmethod
    def of_each_column(cls, rows: Rows) -> Moments:
        sums, squares = rows.fold(
            lambda b: (_class_sums(b, x := b.matrix()), _class_sums(b, x * x))
        )
        means, squares = sums[:, 1:] / sums[:, :1], squares[:, 1:]
        return cls(rows, sums[:, 0].astype(int), means, squares - sums[:, 1:] * means, squares)

    def _sizes(self, squares: Floats, count: Any) -> Floats:
        """The norms of the columns before their shift, which set their rounding noise."""
        return np.sqrt(squares) + np.abs(self.rows.layout.shifts[1:]) * np.sqrt(count)

    def _reduced(self) -> list[Floats]:
        """For each class, a triangle with its scatter, by reflections of the rows themselves."""
        centres = np.column_stack([np.zeros(len(self.means)), self.means])

        def of_block(block: Block) -> tuple[Reduced, ...]:
            return tuple(Reduced.of(x.T - centre) for x, centre in zip(_by_class(block), centres))

        return [reduced.rows[1:, 1:] for reduced in self.rows.fold(of_block)]

    def factors(self) -> list[Triangle]:
        """The factor of each scatter. A singular one is refused."""
        everyone, pooled = list(range(len(self.counts))), len(self.scatter) == 1
        groups = [everyone] if pooled else [[k] for k in everyone]
        factors, reduced = [], None
        for members, scatter, squares in zip(groups, self.scatter, self.squares):
            sizes = self._sizes(squares, self.counts[members].sum())
            factor = triangular.from_cross_products(
                scatter, triangular.negligible(0 * sizes, sizes)
            )
            inflation = squares * np.sum(factor.inverse**2, axis=1)
            if len(factor.aliased) or inflation.max() > tolerances.INFLATION:
                reduced = reduced or self._reduced()
                stacked = np.vstack([reduced[k] for k in members])
                factor = triangular.from_rows(stacked, np.linalg.norm(stacked, axis=0), sizes)[0]
            if len(factor.aliased):
                names = self.rows.design.names[1:]
                self._refuse(
                    None if pooled else members[0], describe_aliasing(factor, names, sizes, False)
                )
            factors.append(factor)
        return factors

    def standard_deviations(self) -> tuple[Floats, Floats]:
        """Classes × columns, and the `dummy_steps` if some are 0.

        Only a dummy may be constant within a class.
        """
        scatter = self.scatter
        if (self.squares >= tolerances.INFLATION * scatter).any():
            scatter = self._centred_squares()
        sizes = self._sizes(self.squares, self.counts[:, None])
        is_constant = np.sqrt(scatter) <= triangular.negligible(0 * sizes, sizes)
        steps = dummy_steps(self.rows) if is_constant.any() else np.zeros(scatter.shape[1])
        if len(refused := np.argwhere(is_constant & (steps == 0))):
            k, j = refused[0].tolist()
            self._refuse(k, f"{self.rows.design.names[j + 1]} is constant")
        variances = np.where(is_constant, 0, scatter) / np.maximum(self.counts[:, None] - 1, 1)
        return np.sqrt(variances), steps

    def _centred_squares(self) -> Floats:
        centres = np.vstack([np.zeros(len(self.means)), self.means.T])

        def of_block(block: Block) -> tuple[Floats, Floats]:
            left = block.matrix() - centres.take(block.codes(block.design.response), axis=1)
            return _class_sums(block, left)[:, 1:], _class_sums(block, left * left)[:, 1:]

        sums, squares = self.rows.fold(of_block)
        return np.maximum(squares - sums**2 / self.counts[:, None], 0)

    def _refuse(self, member: int | None, cause: str) -> None:
        classes = self.rows.design.classes or ()
        where = "the classes" if member is None else f'the class "{classes[member]}"'
        raise DataError(f"Within {where}, {cause}. Leave it out of the formula.")


@dataclass(frozen=True)
class _FewValues:
    values: list[float]  # up to three distinct ones

    def __add__(self, other: _FewValues) -> _FewValues:
        return _FewValues(list(dict.fromkeys(self.values + other.values))[:3])


def dummy_steps(rows: Rows) -> Floats:
    """For each column that takes just two values, their distance. Otherwise 0."""

    def values(block: Block) -> dict[int, _FewValues]:
        columns = block.matrix()[1:]
        # A few rows rule out most columns.
        few = np.count_nonzero(np.diff(np.sort(columns[:, :_FIRST_ROWS])), axis=1) < 2
        found = (
            pd.unique(column) if is_few else np.arange(3.0) for column, is_few in zip(columns, few)
        )
        return {j: _FewValues(own[:3].tolist()) for j, own in enumerate(found)}

    found = [few.values for few in rows.fold(values).values()]
    return np.array([max(own) - min(own) if len(own) == 2 else 0.0 for own in found])
