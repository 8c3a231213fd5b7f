"""The triangular factor R of a design, with R'R = X'WX, from cross-products or from the rows.

Columns are taken left to right, and one that depends on those before it is aliased. It adds no
row to R but keeps its column there, so that R can stand in for X in any submodel.
"""

from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from . import tolerances
from .arrays import EPSILON, Floats, Ints, column_squares
from .parallel import one_blas_thread


def upper_factor(rows: Floats) -> Floats:
    """The R of a QR decomposition."""
    # On a narrow matrix, the threads of numpy's BLAS and of scipy's only wait for each other.
    is_narrow = rows.shape[-1] < 100 and rows.size > 4_000
    with one_blas_thread() if is_narrow else nullcontext():
        return np.asarray(np.linalg.qr(rows, mode="r"))


def solve_upper(upper: Floats, right: Floats, transposed: bool = False) -> Floats:
    return lapack.dtrtrs(upper, right, trans=transposed)[0] if right.size else right


@dataclass(frozen=True, eq=False)
class Triangle:
    root: Floats  # rank × columns
    kept: Ints

    @property
    def rank(self) -> int:
        return len(self.kept)

    @cached_property
    def aliased(self) -> Ints:
        if self.rank == self.root.shape[1]:
            return self.kept[:0]
        return np.delete(np.arange(self.root.shape[1]), self.kept)

    @cached_property
    def upper(self) -> Floats:
        return self.root if self.rank == self.root.shape[1] else self.root[:, self.kept]

    @cached_property
    def inverse(self) -> Floats:
        """Columns × rank, zero in the aliased rows. Times its transpose, it is (X'WX)⁻¹."""
        return self._padded(lapack.dtrtri(self.upper)[0] if self.rank else self.upper)

    @cached_property
    def inflations(self) -> Floats:
        """Each column's uncentred variance inflation: what cross-products multiply rounding by."""
        return column_squares(self.root) * column_squares(self.inverse.T)

    @property
    def inflation(self) -> float:
        return float(self.inflations.max(initial=1))

    @cached_property
    def null_space(self) -> Floats:
        """Columns × aliased: for each aliased column, the combination that vanishes."""
        vectors = -self.solve(self.root[:, self.aliased])
        vectors[self.aliased, np.arange(len(self.aliased))] = 1
        return vectors

    def rotate(self, products: Floats) -> Floats:
        """Q'y from X'Wy."""
        return solve_upper(self.upper, products[self.kept], transposed=True)

    def solve(self, effects: Floats) -> Floats:
        """Coefficients from Q'y, with zero for aliased columns."""
        return self._padded(solve_upper(self.upper, effects))

    def _padded(self, values: Floats) -> Floats:
        if self.rank == self.root.shape[1]:
            return values
        padded = np.zeros((self.root.shape[1], *values.shape[1:]))
        padded[self.kept] = values
        return padded


def from_cross_products(gram: Floats, floors: Floats) -> Triangle:
    """Cholesky's factor, passing over each column whose pivot is under its floor."""
    size = len(gram)
    upper, failed = lapack.dpotrf(gram.T) if size else (gram, 0)
    if not failed and (upper.diagonal() > floors).all():
        return Triangle(upper, np.arange(size))
    if size == 1:
        return Triangle(np.empty((0, 1)), np.arange(0))
    half = size // 2
    left = from_cross_products(gram[:half, :half], floors[:half])
    shared = left.rotate(gram[:half, half:])
    right = from_cross_products(gram[half:, half:] - shared.T @ shared, floors[half:])
    root = np.block([[left.root, shared], [np.zeros((right.rank, half)), right.root]])
    return Triangle(root, np.concatenate([left.kept, half + right.kept]))


@dataclass(frozen=True, eq=False)
class Reduced:
    """Rows reduced by Householder reflections to a triangle with the same cross-products."""

    rows: Floats

    @classmethod
    def of(cls, rows: Floats) -> Reduced:
        width = rows.shape[1]
        height = max(512, 8 * width)
        pieces = len(rows) // height
        if pieces > 1:  # Pieces that fit the cache are several times faster.
            tops = upper_factor(rows[: pieces * height].reshape(pieces, height, width))
            rows = np.vstack([tops.reshape(-1, width), rows[pieces * height :]])
        return cls(upper_factor(rows) if rows.size else rows[:0])

    def __add__(self, other: Reduced) -> Reduced:
        return Reduced.of(np.vstack([self.rows, other.rows]))


def negligible(spreads: Floats, sizes: Floats) -> Floats:
    """How much of a column may be new while it still counts as aliased.

    That is a small share of its spread, or the rounding error of the columns that explain it,
    whose raw norms add up to `sizes`.
    """
    return np.maximum(tolerances.RANK * spreads, 8 * EPSILON * sizes)


def from_rows(rows: Floats, spreads: Floats, sizes: Floats) -> tuple[Triangle, Floats]:
    """The factor of the first `len(spreads)` columns, and the other columns, rotated alike."""
    width = len(spreads)
    work = np.array(Reduced.of(rows).rows)
    kept: list[int] = []
    for j in range(width):
        rank = len(kept)
        new = work[rank : j + 1, j]
        pivot = np.linalg.norm(new)
        noise = sizes[j]
        if pivot < tolerances.WEAK_SHARE * spreads[j]:
            noise += np.abs(solve_upper(work[:rank, kept], work[:rank, j])) @ sizes[kept]
        if pivot > negligible(spreads[j], noise):
            if len(new) > 1:
                mirror = new.copy()
                mirror[0] += np.copysign(pivot, new[0])
                rest = work[rank : j + 1, j:]
                rest -= np.outer(mirror, 2 * (mirror @ rest) / (mirror @ mirror))
            kept.append(j)
        work[len(kept) :, j] = 0
    return Triangle(work[: len(kept), :width], np.array(kept, dtype=int)), work[:, width:]


def regress_last(rows: Floats, is_full_rank: bool) -> tuple[int, float]:
    """The rank of all columns but the last, and the sum of squares of it that they leave."""
    width = rows.shape[1] - 1
    if is_full_rank:
        return width, float(np.sum(Reduced.of(rows).rows[width:, width] ** 2))
    norms = np.sqrt(column_squares(rows[:, :width]))
    triangle, rest = from_rows(rows, norms, norms)
    return triangle.rank, float(np.sum(rest[triangle.rank :] ** 2))
