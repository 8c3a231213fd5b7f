"""Exact nearest neighbours, where every point tied at the k-th distance counts.

Equal training rows are merged into one point with a count, so that discrete data stays fast.
A search returns some nearest points and a horizon within which it has missed none. Queries whose
k-th distance reaches the horizon are searched again, more widely.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .arrays import Floats, Ints
from .lazy import lazy

# Distances that agree this closely are tied, so that rounding decides nothing.
TIE = 1 + 1e-9
_MOST_TREE_DIMENSIONS = 8
_FEWEST_POINTS_FOR_PRODUCTS = 500
_GROUP, _TILE, _QUERIES = 8, 1024, 128
_MOST_VALUES = 2_000_000

Found = tuple[Floats, Ints, Floats]  # sorted distances, their points, and the horizon


def group_equal_rows(columns: Floats) -> Ints:
    """Codes that are equal where rows are, numbered in order of first appearance."""
    codes = np.zeros(columns.shape[1], dtype=np.intp)
    for column in columns:
        own, values = pd.factorize(column + 0.0)
        codes, groups = pd.factorize(codes * len(values) + own)
        if len(groups) == len(codes):
            break
    return codes


class Tally(NamedTuple):
    """For each k and query: the number of neighbours, and sums over them for each target."""

    counts: Floats  # ks × queries
    totals: Floats  # targets × ks × queries
    distances: Floats  # the same, weighted by distance


@dataclass(frozen=True, eq=False)
class Neighbours:
    points: Floats  # distinct rows × dimensions
    counts: Floats
    totals: Floats  # targets × points: the sums over each point's rows

    @lazy
    def search(self) -> Callable[[Floats, int], Found]:
        size, dimensions = self.points.shape
        if dimensions > _MOST_TREE_DIMENSIONS and size >= _FEWEST_POINTS_FOR_PRODUCTS:
            return _Products(self.points)
        return _Tree(self.points)

    def tally(
        self, queries: Floats, ks: Sequence[int], own: Floats | None = None, width: int = 0
    ) -> Tally:
        """With `own`, the targets of queries that are training rows, each leaves itself out."""
        width = min(width or max(ks) + 1 + (own is not None), len(self.points))
        step = max(_MOST_VALUES // (width * (len(self.totals) + 2)), 1)
        if len(queries) > step:
            pieces = [slice(start, start + step) for start in range(0, len(queries), step)]
            parts = [
                self.tally(queries[s], ks, None if own is None else own[:, s], width)
                for s in pieces
            ]
            return Tally(*(np.concatenate(arrays, axis=-1) for arrays in zip(*parts)))
        distances, points, horizon = self.search(queries, width)
        counts, totals = self.counts[points], self.totals[:, points]
        if own is not None:
            counts[:, 0] -= 1
            totals[:, :, 0] -= own
        running, each = np.cumsum(counts, axis=1), np.arange(len(queries))
        is_last_of_tie = np.ones(distances.shape, dtype=bool)
        is_last_of_tie[:, :-1] = distances[:, 1:] > TIE * distances[:, :-1]
        ends = np.where(is_last_of_tie, np.arange(width), width)
        ends = np.minimum.accumulate(ends[:, ::-1], axis=1)[:, ::-1]
        last = np.array([ends[each, (running[:, :-1] < k).sum(axis=1)] for k in ks])
        result = Tally(
            running[each, last],
            np.cumsum(totals, axis=2)[:, each, last],
            np.cumsum(totals * distances, axis=2)[:, each, last],
        )
        unsure = TIE * distances[each, last.max(axis=0)] >= horizon
        if width < len(self.points) and unsure.any():
            wider = self.tally(
                queries[unsure], ks, None if own is None else own[:, unsure], 3 * width
            )
            for array, better in zip(result, wider):
                array[..., unsure] = better
        return result


class _Tree:
    def __init__(self, points: Floats) -> None:
        from scipy.spatial import cKDTree  # Slow to import, and needed only here.

        self.tree = cKDTree(points, balanced_tree=False, compact_nodes=False)

    def __call__(self, queries: Floats, width: int) -> Found:
        distances, points = (a.reshape(-1, width) for a in self.tree.query(queries, width))
        return distances, np.minimum(points, self.tree.n - 1), distances[:, -1]


class _Products:
    """Screen groups of points by single-precision products, then measure the best exactly."""

    def __init__(self, points: Floats) -> None:
        self.points, self.centre = points, points.mean(axis=0)
        self.groups = -(-len(points) // _GROUP)
        centred = points - self.centre
        self.radius = np.sqrt(np.einsum("ij,ij->i", centred, centred).max())
        centred /= self.radius
        # A query q, with a 1 appended, times a row of this is |x - q|² - |q|².
        screen = np.zeros((_GROUP * self.groups, points.shape[1] + 1), np.float32)
        screen[: len(points), :-1] = -2 * centred
        screen[:, -1] = 1e30
        screen[: len(points), -1] = np.einsum("ij,ij->i", centred, centred)
        self.screen = screen.reshape(_GROUP, self.groups, -1)

    def __call__(self, queries: Floats, width: int) -> Found:
        step = max(min(_QUERIES, 4 * _MOST_VALUES // (width * _GROUP * queries.shape[1])), 1)
        parts = [self._some(queries[i : i + step], width) for i in range(0, len(queries), step)]
        distances, points, horizon = map(np.concatenate, zip(*parts))
        return distances, points, horizon

    def _lowest_by_group(self, scaled: Floats) -> Floats:
        padded = np.column_stack([scaled, np.ones(len(scaled))]).astype(np.float32)
        tiles = []
        for start in range(0, self.groups, _TILE):
            first, *others = self.screen[:, start : start + _TILE]
            lowest = np.dot(padded, first.T)
            scratch = np.empty_like(lowest)
            for members in others:
                np.minimum(lowest, np.dot(padded, members.T, out=scratch), out=lowest)
            tiles.append(lowest)
        return np.hstack(tiles)

    def _some(self, queries: Floats, width: int) -> Found:
        each, horizon = np.arange(len(queries))[:, None], np.full(len(queries), np.inf)
        groups: Any = np.broadcast_to(np.arange(self.groups), (len(queries), self.groups))
        if width < self.groups:
            scaled = (queries - self.centre) / self.radius
            lowest, squares = self._lowest_by_group(scaled), np.sum(scaled**2, axis=1)
            ranked = np.argpartition(lowest, width, axis=1)
            rounding = (queries.shape[1] + 4) * 2.0**-23 * (1 + 2 * np.sqrt(squares))
            beyond = lowest[each[:, 0], ranked[:, width]] + squares * (1 - 1e-14) - rounding
            groups, horizon = ranked[:, :width], self.radius * np.sqrt(np.fmax(beyond, 0))
        members = (groups[:, :, None] + self.groups * np.arange(_GROUP)).reshape(len(queries), -1)
        differences = self.points.take(members, axis=0, mode="clip")
        differences -= queries[:, None]
        squares = np.einsum("ijk,ijk->ij", differences, differences)
        squares[members >= len(self.points)] = np.nan  # padding, which sorts last
        best = np.argsort(squares, axis=1)[:, :width]
        distances = np.sqrt(squares[each, best])
        return distances, members[each, best], np.minimum(horizon, distances[:, -1])
