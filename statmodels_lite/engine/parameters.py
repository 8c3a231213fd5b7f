"""The parameters of a model with one or more linear predictors, and sums over rows in them.

A row's likelihood depends on a few "predictors": a linear predictor for each equation, then any
extra parameters, such as cut points, which are the same in every row. A model gives derivatives in
those, and this file applies the chain rule.

A "point" lists the engine's coefficients, equation by equation, and then the extras. Searches and
sums use "whitened" vectors instead, in which neither units nor collinearity matter.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..numerics.arrays import Floats, Ints, group_sums
from .blocks import Block
from .factor import Factorisation

# Entries (a, b, a value for each row) of a symmetric matrix over the predictors, with a <= b.
# Those that are left out are zero.
type Entries = Iterable[tuple[int, int, Floats]]


@dataclass(frozen=True, eq=False)
class Parameters:
    factor: Factorisation
    equations: int = 1
    extras: int = 0
    extra_unit: float = 1.0  # what a whitened 1 is for an extra

    @property
    def size(self) -> int:
        return self.equations * self.factor.rank + self.extras

    def _by_equation(self, matrix: Floats, vectors: Floats, unit: float) -> Floats:
        """Multiply each equation's part of some vectors (first axis), and scale their extras."""
        split, rest = len(vectors) - self.extras, vectors.shape[1:]
        parts = vectors[:split].reshape(self.equations, matrix.shape[1], *rest)
        return np.concatenate([*(matrix @ part for part in parts), vectors[split:] * unit])

    def point(self, whitened: Floats) -> Floats:
        return self._by_equation(self.factor.triangle.inverse, whitened, self.extra_unit)

    def whiten(self, point: Floats) -> Floats:
        return self._by_equation(self.factor.triangle.root, point, 1 / self.extra_unit)

    def coefficients(self, point: Floats) -> Floats:
        """The user's coefficients, equation by equation, and then the extras."""
        layout, split = self.factor.layout, len(point) - self.extras
        parts = point[:split].reshape(self.equations, layout.width, *point.shape[1:])
        return np.concatenate([*map(layout.to_raw, parts), point[split:]])

    def predictors(self, point: Floats, block: Block, with_offset: bool = True) -> Floats:
        """Predictors × rows. The offset belongs to the first equation."""
        split = len(point) - self.extras
        values = np.empty((self.equations + self.extras, block.size))
        values[: self.equations] = block.times(point[:split].reshape(self.equations, -1).T)
        values[self.equations :] = point[split:, None]
        if with_offset and block.design.offsets:
            values[0] += block.offset
        return values

    def sums(self, block: Block, slopes: Floats) -> Floats:
        """A block's share of `gradient`, from derivatives as predictors × rows."""
        own = block.project(slopes[: self.equations]).T.ravel()
        return np.concatenate([own, slopes[self.equations :].sum(axis=1)])

    def sums_by_group(
        self, block: Block, slopes: Floats, groups: Ints | None, count: int
    ) -> Floats:
        """`sums` with a column for each group of rows."""
        own = block.project_by_group(slopes[: self.equations], groups, count)
        return np.vstack(
            [*own.transpose(0, 2, 1), group_sums(slopes[self.equations :], groups, count)]
        )

    def gradient(self, sums: Floats) -> Floats:
        """In whitened coordinates."""
        return self._by_equation(self.factor.triangle.inverse.T, sums, self.extra_unit)

    def gradients(self, block: Block, slopes: Floats, rows: Any = slice(None)) -> Floats:
        """The gradient of each of some rows, as a column."""
        columns = self.factor.triangle.inverse.T @ block.matrix()[:, rows]
        own = [columns * slope for slope in slopes[: self.equations]]
        extras = slopes[self.equations :] * np.full(columns.shape[1], self.extra_unit)
        return np.concatenate([*own, extras])

    def products(self, block: Block, entries: Entries) -> dict[tuple[int, int, int], Any]:
        """A block's share of `matrix`, by the pair of predictors and the sign of the weights."""
        found: dict[tuple[int, int, int], Any] = {}
        for a, b, weights in entries:
            if a >= self.equations:
                found[a, b, 1] = weights.sum()
            elif b >= self.equations:
                found[a, b, 1] = block.project(weights)
            else:
                for sign, roots in _roots_by_sign(weights):
                    found[a, b, sign] = self.factor.products(block, roots)
        return found

    def matrix(self, products: dict[tuple[int, int, int], Any]) -> Floats:
        """Second derivatives, or outer products of gradients, in whitened coordinates."""
        matrix, inverse = np.zeros((self.size, self.size)), self.factor.triangle.inverse
        for (a, b, sign), product in products.items():
            if a >= self.equations:
                part = np.array([[product * self.extra_unit**2]])
            elif b >= self.equations:
                part = (inverse.T @ product * self.extra_unit)[:, None]
            else:
                part = sign * self.factor.whitened(product)
            matrix[self._span(a), self._span(b)] += part
            if a != b:
                matrix[self._span(b), self._span(a)] += part.T
        return matrix

    def _span(self, predictor: int) -> slice:
        rank = self.factor.rank
        if predictor < self.equations:
            return slice(predictor * rank, (predictor + 1) * rank)
        start = self.equations * (rank - 1) + predictor
        return slice(start, start + 1)

    def traces(self, block: Block, entries: Entries, covariance: Floats) -> Any:
        """For each row, the trace of its matrix times the covariance of its predictors.

        `covariance` is that of a point with its whitened self.
        """
        split, total = len(covariance) - self.extras, np.zeros(block.size)
        whitened = block.times(self.factor.triangle.inverse)
        parts = [*np.split(covariance[:split], self.equations), *covariance[split:, None]]
        for a, b, weights in entries:
            part = parts[a][:, self._span(b)]
            left = block.times(part) if a < self.equations else part.T
            right = whitened if b < self.equations else self.extra_unit
            total += (1 if a == b else 2) * weights * np.sum(left * right, axis=0)
        return total


def outer_entries(slopes: Floats) -> Entries:
    """Of each row's outer product with itself."""
    for a, first in enumerate(slopes):
        for b in range(a, len(slopes)):
            yield a, b, first * slopes[b]


def _roots_by_sign(weights: Floats) -> Iterator[tuple[int, Floats]]:
    """Cross-products are fastest as squares, so weights of each sign go apart."""
    lowest, highest = weights.min(), weights.max()
    if not lowest < 0:
        yield 1, np.sqrt(weights)
        return
    yield -1, np.sqrt(np.maximum(-weights, 0))
    if highest > 0:
        yield 1, np.sqrt(np.maximum(weights, 0))
