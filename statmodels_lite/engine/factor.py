"""The triangular factor of a weighted design, by the fastest route that keeps its digits.

Cross-products are fast but square the condition number, so their factor is used only where it
shows that enough digits survive. If a few columns are to blame, a second pass replaces each by
what the columns before it leave unexplained. Otherwise Householder reflections reduce the blocks.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from ..errors import DataError, listing
from ..numerics import tolerances, triangular
from ..numerics.arrays import Floats, Ints, Mask, column_squares
from ..numerics.triangular import Reduced, Triangle
from .blocks import Block, QuadraticForm
from .layout import Layout, Products
from .rows import Rows

# Gives a block's root weights, and the responses to regress on the design.
type Weighting = Callable[[Block], tuple[Floats | None, Sequence[Floats]]]

_SMALL_WORK = 5e6  # rows × columns²


@dataclass(frozen=True, eq=False)
class Factorisation:
    layout: Layout
    triangle: Triangle
    effects: Floats  # rank × responses: Q'y
    residual: Floats  # responses × responses: the cross-products of their residuals
    is_delicate: bool  # whether cross-products of this design lose too many digits

    @property
    def rank(self) -> int:
        return self.triangle.rank

    @property
    def kept(self) -> Ints:
        return self.triangle.kept

    @property
    def aliased(self) -> Ints:
        return self.triangle.aliased

    @property
    def solution(self) -> Floats:
        """The least-squares point of the first response."""
        return self.triangle.solve(self.effects[:, 0])

    @cached_property
    def covariance_root(self) -> Floats:
        """A with (X'WX)⁻¹ = A A', for the columns as the user knows them."""
        return self.layout.to_raw(self.triangle.inverse)

    def without_aliased(self, point: Floats) -> Floats:
        """Hand the share of aliased columns to those that they depend on."""
        return point - self.triangle.null_space @ point[self.aliased]

    @cached_property
    def _form(self) -> QuadraticForm:
        steep = self.kept[:0]
        if self.is_delicate:
            steep = np.flatnonzero(self.triangle.inflations > tolerances.INFLATION)
        return QuadraticForm(self.layout, self.triangle.inverse, steep)

    def unscaled_variance(self, block: Block) -> Floats:
        """x'(X'WX)⁻¹x for each row. Times the row's weight, it is the leverage."""
        return block.quadratic(self._form)

    def whiten(self, block: Block) -> Floats:
        """The block in coordinates that make X'WX the identity."""
        return np.dot(self.triangle.inverse.T, block.matrix())

    def times_whitened(self, matrix: Floats, block: Block) -> Floats:
        """A matrix times the whitened block."""
        if self.is_delicate:
            return np.dot(matrix, self.whiten(block))
        return block.times(self.triangle.inverse @ matrix.T)

    def products(self, block: Block, root_weights: Floats | None) -> Products:
        """A block's share of `whitened`."""
        if not self.is_delicate:
            return block.cross_products(root_weights, last_use=False)
        rows = self.whiten(block) * (1 if root_weights is None else root_weights)
        return Products(np.dot(rows, rows.T))

    def whitened(self, products: Products) -> Floats:
        """X'VX for other weights V, in the coordinates of `whiten`."""
        if self.is_delicate:
            return products.dense
        return self.triangle.inverse.T @ self.layout.assemble(products) @ self.triangle.inverse

    @property
    def is_sparse(self) -> bool:
        return bool(self.layout.coded_terms) and not self.is_delicate

    def lean_rows(self, block: Block, factors: Floats) -> Any:
        """A row for each of the block's, times its factor, in few values: sparse where factors
        have many levels, and otherwise whitened."""
        return block.sparse_rows(factors) if self.is_sparse else (self.whiten(block) * factors).T

    def all_lean_rows(self, rows: Rows, factors: Callable[[Block], Floats]) -> Any:
        if self.is_sparse:
            return sparse.vstack(rows.fold(lambda b: [self.lean_rows(b, factors(b))]), format="csr")
        return rows.gather(
            lambda b: self.lean_rows(b, factors(b)).T, self.rank, self.layout.width
        ).T

    @cached_property
    def lean_root(self) -> Floats:
        """Lean rows times this are whitened."""
        return self.layout.expand(self.triangle.inverse) if self.is_sparse else np.eye(self.rank)

    def lean_products(self, left: Any, right: Any) -> Floats:
        """The cross-products of two matrices of lean rows, whitened."""
        products = left.T @ right
        return self.lean_root.T @ (products @ self.lean_root) if self.is_sparse else products

    def not_estimable(self, block: Block) -> Mask:
        """Rows that break a dependency which held among the training columns."""
        return np.any(np.abs(block.times(self.triangle.null_space)) > self._slack[:, None], 0)

    def not_estimable_sums(self, sums: Floats) -> Any:
        """The same of weighted sums of rows, such as a difference of two. Each is a row here."""
        sizes = np.abs(sums / self.layout.spreads).max(axis=1, keepdims=True)
        return (np.abs(sums @ self.triangle.null_space) > sizes * self._slack).any(axis=1)

    @cached_property
    def _slack(self) -> Floats:
        layout = self.layout
        slack = tolerances.ESTIMABLE * layout.spreads + tolerances.RAW_ROUNDING * abs(layout.shifts)
        return slack @ np.abs(self.triangle.null_space)

    def dependencies(self) -> str:
        """A clause for each aliased column, naming the columns that it depends on."""
        design = self.layout.design
        offsets = np.abs(self.layout.shifts) * np.linalg.norm(self.triangle.root[:, 0])
        return describe_aliasing(self.triangle, design.names, offsets, design.intercept)


def describe_aliasing(
    triangle: Triangle, names: Sequence[str], sizes: Floats, intercept: bool
) -> str:
    """`sizes` are raw norms of the columns, beside which rounding noise explains nothing."""
    norms, clauses = np.sqrt(column_squares(triangle.root)), []
    for column, vector in zip(triangle.aliased, triangle.null_space.T):
        least = max(tolerances.GRAM * norms[column], tolerances.RAW_ROUNDING / 10 * sizes[column])
        involved = np.flatnonzero(np.abs(vector) * norms > least)
        others = [names[j] for j in involved.tolist() if j != column and j >= intercept]
        cause = f"depends linearly on {listing(others)}" if others else "is constant"
        clauses.append(f"{names[column]} {cause}")
    return "; ".join(clauses[:6]) + (f"; and {len(clauses) - 6} more" if len(clauses) > 6 else "")


def tolerated_inflation(rows: Rows, exacting: bool = False) -> float:
    is_small = rows.size * rows.layout.width**2 < _SMALL_WORK
    return tolerances.EXACTING_INFLATION if exacting and is_small else tolerances.INFLATION


def factorise(
    rows: Rows,
    weighting: Weighting,
    products: Products | None = None,
    aliased: Ints | None = None,
    exacting: bool = False,
) -> Factorisation:
    """Factor the design. `products` saves the first pass, and `aliased` settles the rank."""
    design, layout = rows.design, rows.layout
    width = layout.width
    gram = layout.assemble(products or rows.fold(lambda b: b.cross_products(*weighting(b))))
    squares = gram.diagonal()[:width]
    if not np.isfinite(gram.trace()):
        raise DataError("The sums of squares overflow. Express the largest values in larger units.")
    norms = np.sqrt(squares)
    sizes = norms + np.abs(layout.shifts) * norms[:1]
    floors = np.maximum(tolerances.GRAM * norms, triangular.negligible(0 * norms, sizes))
    if aliased is not None:
        floors[aliased] = np.inf
    triangle = triangular.from_cross_products(gram[:width, :width], floors)

    def limits() -> tuple[Floats, Floats]:
        if aliased is not None:
            return np.where(np.isinf(floors), np.inf, 0), np.zeros(width)
        centred = (
            np.sqrt(np.abs(squares - gram[0, :width] ** 2 / squares[0]))
            if design.intercept
            else norms
        )
        return np.minimum(centred, sizes * layout.varying_shares), sizes

    if triangle.inflation <= tolerated_inflation(rows, exacting) and (
        triangle.rank == width - (0 if aliased is None else len(aliased))
        or (aliased is None and _are_aliased(rows, weighting, triangle, *limits()))
    ):
        return _from_gram(layout, triangle, gram)

    if rows.size * width**2 >= _SMALL_WORK and (
        found := _with_weak_columns_replaced(rows, weighting, triangle, norms, *limits())
    ):
        return found

    def reduced(block: Block) -> Reduced:
        root, responses = weighting(block)
        return Reduced.of(
            (np.vstack([block.matrix(), *responses]) * (1 if root is None else root)).T
        )

    triangle, rotated = triangular.from_rows(rows.fold(reduced, width).rows, *limits())
    effects, rest = rotated[: triangle.rank], rotated[triangle.rank :]
    return Factorisation(layout, triangle, effects, rest.T @ rest, True)


def _with_weak_columns_replaced(
    rows: Rows, weighting: Weighting, rough: Triangle, norms: Floats, spreads: Floats, sizes: Floats
) -> Factorisation | None:
    """Factor X T, where T is triangular and so simple that the factor of X follows from it.

    The new columns are computed from the rows, so they are as accurate as reflections would be.
    """
    layout, width = rows.layout, len(norms)
    pivots = np.zeros(width)
    pivots[rough.kept] = np.abs(rough.upper.diagonal())
    weak = np.flatnonzero(pivots < tolerances.WEAK_SHARE * norms)
    if not 0 < len(weak) <= width / 4:
        return None
    explained = rough.root[:, weak] * (rough.kept[:, None] < weak)
    combinations = -rough.solve(explained)
    combinations[weak, np.arange(len(weak))] = 1

    def products(block: Block) -> Products:
        root, responses = weighting(block)
        return block.cross_products(root, [*block.times(combinations), *responses])

    gram = layout.assemble(rows.fold(products, layout.dense_width + len(weak)))
    order = np.delete(np.arange(len(gram)), width + np.arange(len(weak)))
    order[weak] = width + np.arange(len(weak))
    gram = gram[np.ix_(order, order)]
    new_norms, floors = np.sqrt(gram.diagonal()[:width]), np.zeros(width)
    floors[weak] = triangular.negligible(spreads[weak], sizes @ np.abs(combinations))
    unresolved = tolerances.GRAM * new_norms
    triangle = triangular.from_cross_products(gram[:width, :width], np.maximum(floors, unresolved))
    is_settled = (unresolved <= floors)[triangle.aliased].all()
    if not is_settled or triangle.inflation > tolerances.INFLATION:
        return None
    found = _from_gram(layout, triangle, gram)
    root = triangle.root.copy()
    for position, column in enumerate(weak):  # Undo T, from the left.
        root[:, column] -= root[:, :column] @ combinations[:column, position]
    return replace(found, triangle=Triangle(root, triangle.kept), is_delicate=True)


def _from_gram(layout: Layout, triangle: Triangle, gram: Floats) -> Factorisation:
    width = layout.width
    effects = triangle.rotate(gram[:width, width:])
    residual = gram[width:, width:] - effects.T @ effects
    return Factorisation(layout, triangle, effects, residual, is_delicate=False)


def factorise_roughly(layout: Layout, products: Products) -> Factorisation | None:
    """Cholesky's factor with no estimate of its accuracy, if no column is nearly dependent."""
    gram, width = layout.assemble(products), layout.width
    floors = tolerances.ROUGH_SHARE * np.sqrt(gram.diagonal()[:width])
    floors += tolerances.RAW_ROUNDING
    triangle = triangular.from_cross_products(gram[:width, :width], floors)
    if triangle.rank < width:
        return None
    return _from_gram(layout, triangle, gram)


def _are_aliased(
    rows: Rows, weighting: Weighting, triangle: Triangle, spreads: Floats, sizes: Floats
) -> bool:
    """Check on the rows what cross-products can only suggest: that the combinations vanish."""
    doubtful = sizes[triangle.aliased] > 0
    if not doubtful.any():
        return True
    vectors = triangle.null_space[:, doubtful]

    def squares(block: Block) -> Floats:
        root = weighting(block)[0]
        return column_squares((block.times(vectors) * (1 if root is None else root)).T)

    allowed = triangular.negligible(spreads[triangle.aliased[doubtful]], sizes @ np.abs(vectors))
    width = rows.layout.dense_width + vectors.shape[1]
    return bool((np.sqrt(rows.fold(squares, width)) <= allowed).all())


def factorise_design(rows: Rows) -> Factorisation:
    """Under the prior weights, with no response."""
    return factorise(rows, lambda block: (block.root_weights, []))
