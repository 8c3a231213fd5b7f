"""The linear algebra of random effects: M = Λ'Z'WZΛ + I, by blocks.

The grouping factor with the most effects goes first. Its part of M is a small matrix for each
level, so all are eliminated at once. What is left falls into dense "islands" of levels that share
rows: one for crossed factors, and many small ones for nested factors.

A vector of effects lists each factor's levels in turn, and each level's columns.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import lapack
lazy from scipy.sparse.csgraph import connected_components

from ..errors import DataError
from .arrays import Floats, Ints

MOST_CROSSED = 6_000
_FEW_VALUES, _VALUES_AT_ONCE, _FEW_EFFECTS, _MOST_PAIRS = 30_000, 4_000_000, 60, 20_000_000


@dataclass(frozen=True, eq=False)
class Sizes:
    levels: tuple[int, ...]  # of each factor
    widths: tuple[int, ...]

    @cached_property
    def starts(self) -> list[int]:
        return [0, *itertools.accumulate(a * b for a, b in zip(self.levels, self.widths))]

    def split(self, vectors: Any) -> list[Any]:
        """For each factor, a view of levels × columns × any further axis."""
        spans = zip(self.starts, self.starts[1:], self.levels, self.widths)
        return [
            vectors[a:b].reshape(levels, width, *vectors.shape[1:]) for a, b, levels, width in spans
        ]

    def times(self, matrices: Sequence[Floats], vectors: Floats) -> Floats:
        """Each level's effects times its factor's matrix. `vectors` are effects × any number."""
        parts = [
            _by_level(own, part).reshape(-1, vectors.shape[1])
            for own, part in zip(matrices, self.split(vectors))
        ]
        return parts[0] if len(parts) == 1 else np.vstack(parts)


def _by_level(matrices: Floats, vectors: Floats) -> Floats:
    return matrices * vectors if matrices.shape[-1] == 1 else matrices @ vectors


class Products(NamedTuple):
    """Z'WZ: within each level of the first factor, of that with the others, and among those."""

    first: Floats
    cross: Any = None
    rest: Any = None
    pairs: Any = None  # see `Islands.paired`


class Memberships:
    """Z' for some rows, from each factor's codes, and its columns × rows."""

    def __init__(self, sizes: Sizes, codes: Sequence[Ints], columns: Sequence[Floats]) -> None:
        self.sizes, self.codes, self.columns = (
            sizes,
            [own.astype(np.intp) for own in codes],
            columns,
        )
        places = zip(sizes.starts, self.codes, sizes.widths)
        self.places = np.hstack(
            [start + own[:, None] * k + np.arange(k) for start, own, k in places]
        )
        self.values = np.vstack(columns).T.copy()
        self.matrix = self._sparse(slice(None), 0, sizes.starts[-1])

    def _sparse(self, columns: slice, start: int, stop: int, weights: Any = 1.0) -> Any:
        places = self.places[:, columns]
        entries = (self.values[:, columns] * weights).ravel(), (places - start).ravel()
        starts = np.arange(0, places.size + 1, places.shape[1])
        return sparse.csc_array((*entries, starts), (stop - start, len(places)))

    def times(self, effects: Floats) -> Floats:
        """Z b."""
        return np.einsum("ij,ij->i", self.values, effects.take(self.places))

    @cached_property
    def _first_products(self) -> list[tuple[int, int, Floats]]:
        columns = self.columns[0]
        return [(a, b, columns[a] * columns[b]) for a in range(len(columns)) for b in range(a + 1)]

    @cached_property
    def _halves(self) -> tuple[Any, Any]:
        k, (_, middle, *_, end) = self.sizes.widths[0], self.sizes.starts
        return self._sparse(slice(k), 0, middle).tocsr(), self._sparse(
            slice(k, None), middle, end
        ).tocsr()

    def products(self, weights: Floats) -> Products:
        levels, k = self.sizes.levels[0], self.sizes.widths[0]
        first = np.empty((levels, k, k))
        for a, b, own in self._first_products:
            first[:, a, b] = first[:, b, a] = np.bincount(self.codes[0], own * weights, levels)
        if len(self.codes) == 1:
            return Products(first)
        weighted = self._sparse(
            slice(k, None), self.sizes.starts[1], self.sizes.starts[-1], weights[:, None]
        ).T
        return Products(first, *(half @ weighted for half in self._halves))


class Islands(NamedTuple):
    """Where each effect after the first factor's lies among some islands of one padded size."""

    slots: Ints
    number: int
    size: int

    @classmethod
    def of(cls, sizes: Sizes, products: Products) -> Islands:
        first, count = sizes.starts[1], sizes.starts[-1] - sizes.starts[1]
        if count <= _FEW_EFFECTS:
            return cls(np.arange(count), 1, count)
        level = np.repeat(np.arange(sum(sizes.levels)), np.repeat(sizes.widths, sizes.levels))
        links = sparse.vstack([products.cross, products.rest]).tocoo()
        graph = sparse.coo_array(
            (np.ones(links.nnz), (level[links.row], level[first + links.col])), (level[-1] + 1,) * 2
        )
        labels = np.unique(
            connected_components(graph, directed=False)[1][level[first:]], return_inverse=True
        )[1]
        counts = np.bincount(labels)
        if (size := int(counts.max())) > MOST_CROSSED:
            raise DataError(
                f"Beside the largest grouping factor, {size:,} random effects are crossed with "
                "each "
                f"other, and the limit is {MOST_CROSSED:,}. Drop a random term or its slopes, or "
                "use "
                "vcov_cl."
            )
        starts, end = np.empty(len(counts), int), 0
        for label in np.argsort(-counts, kind="stable").tolist():  # Small ones share an island.
            members = int(counts[label])
            end += (-end % size) * (end % size + members > size)
            starts[label], end = end, end + members
        order, slots = np.argsort(labels, kind="stable"), np.empty(count, int)
        slots[order] = np.arange(count) + np.repeat(starts - (np.cumsum(counts) - counts), counts)
        return cls(slots, int(-(-end // size)), size)

    def arranged(self, products: Products) -> Products:
        """With the other factors' effects in their slots: a matrix as islands × size, by size."""
        if products.cross is None:
            return products
        cross, rest, padded = products.cross.tocsr(), products.rest.tocoo(), self.number * self.size
        cross = sparse.csr_array(
            (cross.data, self.slots[cross.indices], cross.indptr), (cross.shape[0], padded)
        )
        stacked = np.zeros((padded, self.size))
        stacked[self.slots[rest.row], self.slots[rest.col] % self.size] = rest.data
        is_dense = self.number == 1 and cross.shape[0] * padded < max(_FEW_VALUES, 12 * cross.nnz)
        return Products(products.first, cross.toarray() if is_dense else cross, stacked)

    def paired(self, products: Products) -> Products:
        """For products that serve many times: each level's outer products of its rows of `cross`,
        flat, so that a weighted sum of them, or a quadratic form of each, is one sparse product."""
        cross, k = products.cross, products.first.shape[1]
        if not sparse.issparse(cross) or k * np.sum(np.diff(cross.indptr) ** 2.0) > _MOST_PAIRS:
            return products
        level, a, b = np.indices(products.first.shape).reshape(3, -1)
        left = cross[level * k + a]
        right = cross[np.repeat(level * k + b, np.diff(left.indptr))]
        counts = np.diff(right.indptr)
        places = np.repeat(left.indices * np.int64(self.size), counts) + right.indices % self.size
        entries = np.repeat(left.data, counts) * right.data, places, right.indptr[left.indptr]
        return products._replace(pairs=sparse.csr_array(entries, (len(level), products.rest.size)))

    def local(self, matrix: Any) -> Floats:
        """Dense, with each row's columns counted within its island."""
        if isinstance(matrix, np.ndarray):
            return matrix
        if self.number == 1:
            return matrix.toarray()
        matrix = matrix.tocsr()
        shape = matrix.shape[0], self.size
        return sparse.csr_array(
            (matrix.data, matrix.indices % self.size, matrix.indptr), shape
        ).toarray()

    def transposed(self, stacked: Floats) -> Floats:
        return stacked.reshape(self.number, self.size, -1).transpose(0, 2, 1).reshape(-1, self.size)


def _inverses(matrices: Floats) -> tuple[Floats, float]:
    """Of positive definite matrices, with the sum of their log determinants."""
    if matrices.shape[1] == 1:
        return 1 / matrices, np.log(matrices).sum()
    if matrices.shape[1] == 2:
        determinants = matrices[:, 0, 0] * matrices[:, 1, 1] - matrices[:, 0, 1] ** 2
        adjugates = matrices[:, ::-1, ::-1] * np.array([[1, -1], [-1, 1]])
        return adjugates / determinants[:, None, None], np.log(determinants).sum()
    if len(matrices) > 1:
        signs, logs = np.linalg.slogdet(matrices)
        if not (signs > 0).all():
            return matrices, np.nan
        return np.asarray(np.linalg.inv(matrices), float), logs.sum()
    upper, failed = lapack.dpotrf(matrices[0].T, overwrite_a=True)
    log_determinant = np.nan if failed else 2 * np.log(upper.diagonal()).sum()
    half = lapack.dpotri(upper, overwrite_c=True)[0]
    whole = half + half.T
    np.fill_diagonal(whole, half.diagonal())
    return whole[None], log_determinant


def _levelwise(matrices: Floats, cross: Any) -> Any:
    """Each level's matrix times its rows of `cross`."""
    levels, k, _ = matrices.shape
    if isinstance(cross, np.ndarray):
        return _by_level(matrices, cross.reshape(levels, k, -1)).reshape(cross.shape)
    if k == 1:
        values = cross.data * np.repeat(matrices.ravel(), np.diff(cross.indptr))
        return sparse.csr_array((values, cross.indices, cross.indptr), cross.shape)
    return sparse.bsr_array((matrices, np.arange(levels), np.arange(levels + 1))).tocsr() @ cross


class Precision:
    """M at some roots Λ, one for each factor. Its inverse is the covariance of the spherical
    effects."""

    def __init__(
        self, sizes: Sizes, islands: Islands, products: Products, roots: Sequence[Floats]
    ) -> None:
        self.sizes, self.islands, self.roots = sizes, islands, roots
        root, (levels, k, _) = roots[0], products.first.shape
        pairs = (root[:, None, :, None] * root[:, None]).reshape(k * k, -1)
        own = (products.first.reshape(levels, -1) @ pairs).reshape(levels, k, k) + np.eye(k)
        self.first, self.log_determinant = _inverses(own)
        if products.cross is None:
            return
        self.slots = [
            islands.slots[own - sizes.starts[1]]
            for own in sizes.split(np.arange(sizes.starts[-1]))[1:]
        ]
        # How far the first factor's spherical effects give way to the others' effects.
        self.giving, self.pairs = self.first @ root.T, products.pairs
        self.links = _levelwise(self.giving, products.cross)
        if self.pairs is None:
            taken = islands.local(products.cross.T @ _levelwise(root @ self.giving, products.cross))
        else:
            taken = ((root @ self.giving).ravel() @ self.pairs).reshape(products.rest.shape)
        left = self._around(products.rest - taken, transposed=True)
        left = left.reshape(islands.number, islands.size, -1)
        np.einsum("ijj->ij", left)[...] += 1
        self.rest, log_determinant = _inverses(left)
        self.log_determinant += log_determinant

    def _rooted(self, stacked: Floats, transposed: bool) -> Floats:
        """Λ, or Λ', of the other factors times a matrix whose rows are slots."""
        if max(self.sizes.widths[1:]) == 1:
            scales = np.zeros((len(stacked), 1))
            for root, slots in zip(self.roots[1:], self.slots):
                scales[slots[:, 0]] = root
            return stacked * scales
        result = np.zeros(stacked.shape)
        for root, slots in zip(self.roots[1:], self.slots):
            result[slots] = _by_level(root.T if transposed else root, stacked[slots])
        return result

    def _around(self, stacked: Floats, transposed: bool) -> Floats:
        if max(self.sizes.widths[1:]) == 1:
            scales = self._rooted(np.ones((len(stacked), 1)), False).reshape(
                self.islands.number, -1, 1
            )
            result = stacked.reshape(len(scales), -1, stacked.shape[1]) * scales
            return np.multiply(result, scales.transpose(0, 2, 1), out=result).reshape(stacked.shape)
        return self._rooted(self.islands.transposed(self._rooted(stacked, transposed)), transposed)

    def solve(self, right: Floats) -> Floats:
        """M⁻¹ times effects × any number."""
        middle, count = self.sizes.starts[1], right.shape[1]
        first = _by_level(self.first, self.sizes.split(right)[0]).reshape(-1, count)
        if middle == len(right):
            return first
        number, size = self.islands.number, self.islands.size
        rest = -self._rooted(self.links.T @ right[:middle], transposed=True)
        rest[self.islands.slots] += right[middle:]
        rest = (self.rest @ rest.reshape(number, size, count)).reshape(-1, count)
        return np.vstack([first - self.links @ self._rooted(rest, False), rest[self.islands.slots]])

    @cached_property
    def _rest_covariance(self) -> Floats:
        """Of the other factors' own effects, by slot."""
        return self._around(self.rest.reshape(-1, self.islands.size), transposed=False)

    @cached_property
    def covariances(self) -> list[Floats]:
        """The diagonal blocks of M⁻¹: for each factor, levels × columns × columns."""
        if len(self.roots) == 1:
            return [self.first]
        size = self.islands.size
        stacked = self.rest.reshape(-1, size)
        others = (stacked[slots[:, :, None], slots[:, None] % size] for slots in self.slots)
        return [self.first + self._through_links(self._rest_covariance), *others]

    def _through_links(self, covariance: Floats) -> Floats:
        """What the uncertainty of the other factors adds to each level of the first."""
        (levels, k, _), size, parts = self.first.shape, self.islands.size, []
        if self.pairs is not None:
            forms = (self.pairs @ covariance.ravel()).reshape(levels, k, k)
            return self.giving @ forms @ self.giving.transpose(0, 2, 1)
        for start in range(0, levels, step := 1 + _VALUES_AT_ONCE // (k * size)):
            links = self.links if step >= levels else self.links[start * k : (start + step) * k]
            halves = links @ covariance, self.islands.local(links)
            parts.append(np.einsum("lam,lbm->lab", *(own.reshape(-1, k, size) for own in halves)))
        return np.concatenate(parts)

    def variances(self, rows: Memberships) -> Floats:
        """Of each row's Z b."""
        k, codes, own = self.sizes.widths[0], rows.codes[0], self.roots[0].T @ rows.columns[0]
        result = np.einsum("ar,rab,br->r", own, self.covariances[0].take(codes, axis=0), own)
        if len(self.roots) == 1:
            return result
        slots, values = (
            self.islands.slots[rows.places[:, k:] - self.sizes.starts[1]],
            rows.values[:, k:],
        )
        inside, covariance = slots % self.islands.size, self._rest_covariance
        result += np.einsum(
            "ra,rab,rb->r", values, covariance[slots[:, :, None], inside[:, None]], values
        )
        moved = (self.links @ covariance)[rows.places[:, :k, None], inside[:, None]]
        return result - 2 * np.einsum("ar,rab,rb->r", own, moved, values)
