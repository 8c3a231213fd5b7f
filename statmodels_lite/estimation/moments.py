"""The means and scatter of the columns within each class, for lda, qda and naive Bayes."""

from dataclasses import dataclass, replace

import numpy as np

from ..data.blocks import Block
from ..data.rows import Rows
from ..errors import DataError
from ..numerics import triangular
from ..numerics.arrays import Floats, Ints
from ..numerics.triangular import Reduced, Triangle
from .decomposition import TOLERATED_INFLATION, describe_aliasing


def with_dense_columns(rows: Rows) -> Rows:
    """The same columns after a constant, whatever the formula says about an intercept."""
    if not rows.design.terms:
        raise DataError("The formula has no predictors.")
    if rows.design.offsets:
        raise DataError("This model takes no offset.")
    return rows.using(replace(rows.design, intercept=True, keeps_codes=False))


def _by_class(block: Block) -> list[Floats]:
    matrix, codes = block.matrix(), block.codes(block.design.response)
    classes = range(len(block.design.classes or ()))
    return [matrix.take(np.flatnonzero(codes == k), axis=1, mode="clip") for k in classes]


@dataclass(frozen=True, eq=False)
class Moments:
    """In working coordinates. `scatter` is about the class means, `squares` about the origin."""

    rows: Rows
    counts: Ints
    means: Floats  # classes × columns
    scatter: Floats  # classes × columns × columns
    squares: Floats  # classes × columns

    @classmethod
    def of(cls, rows: Rows) -> "Moments":
        grams = rows.fold(lambda block: np.array([np.dot(x, x.T) for x in _by_class(block)]))
        counts, sums = grams[:, 0, 0], grams[:, 0, 1:]
        means = sums / counts[:, None]
        scatter = grams[:, 1:, 1:] - sums[:, :, None] * means[:, None, :]
        return cls(
            rows, counts.astype(int), means, scatter, grams.diagonal(axis1=1, axis2=2)[:, 1:]
        )

    def _sizes(self, members: list[int]) -> Floats:
        """The norms of the columns before their shift, which set their rounding noise."""
        shifts = np.abs(self.rows.design.layout.shifts[1:])
        return np.sqrt(self.squares[members].sum(axis=0)) + shifts * np.sqrt(
            self.counts[members].sum()
        )

    def _reduced(self) -> list[Floats]:
        """For each class, a triangle with its scatter, by reflections of the rows themselves."""
        centres = np.column_stack([np.zeros(len(self.means)), self.means])

        def of_block(block: Block) -> tuple[Reduced, ...]:
            return tuple(Reduced.of(x.T - centre) for x, centre in zip(_by_class(block), centres))

        return [reduced.rows[1:, 1:] for reduced in self.rows.fold(of_block)]

    def factors(self, pooled: bool) -> list[Triangle]:
        """The factor of each class's scatter, or of their sum. A singular one is refused."""
        everyone = list(range(len(self.counts)))
        groups = [everyone] if pooled else [[k] for k in everyone]
        factors, reduced = [], None
        for members in groups:
            squares, sizes = self.squares[members].sum(axis=0), self._sizes(members)
            floors = triangular.negligible(0 * sizes, sizes)
            factor = triangular.from_cross_products(self.scatter[members].sum(axis=0), floors)
            inflation = squares * np.sum(factor.inverse**2, axis=1)
            if len(factor.aliased) or inflation.max() > TOLERATED_INFLATION:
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

    def standard_deviations(self) -> Floats:
        """Classes × columns. A column that is constant within a class is refused."""
        scatter = self.scatter.diagonal(axis1=1, axis2=2)
        if (self.squares >= TOLERATED_INFLATION * scatter).any():
            scatter = np.array([np.sum(rows**2, axis=0) for rows in self._reduced()])
        for k, norms in enumerate(np.sqrt(scatter)):
            for j in np.flatnonzero(norms <= triangular.negligible(0 * norms, self._sizes([k]))):
                self._refuse(k, f"{self.rows.design.names[j + 1]} is constant")
        return np.sqrt(scatter / (self.counts[:, None] - 1))

    def _refuse(self, member: int | None, cause: str) -> None:
        classes = self.rows.design.classes or ()
        where = "the classes" if member is None else f'the class "{classes[member]}"'
        raise DataError(f"Within {where}, {cause}. Leave it out of the formula.")
