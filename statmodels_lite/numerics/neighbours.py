"""Exact nearest neighbours, where every point tied at the k-th distance counts.

Equal training rows are merged into one point with a count, so that discrete data stays fast.
A search returns some nearest points and a horizon within which it has missed none. Queries whose
k-th distance reaches the horizon are searched again, more widely.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
lazy from scipy.spatial import cKDTree

from . import tolerances
from .arrays import Floats, Ints
from .parallel import stop_if_abandoned

TIE = 1 + tolerances.TIE
_MOST_TREE_DIMENSIONS = 8
_FEWEST_POINTS_FOR_PRODUCTS = 500
_GROUP, _TILE, _QUERIES = 8, 1024, 128
_MOST_VALUES = 1_500_000

type Found = tuple[Floats, Ints, Floats]  # sorted distances, their points, and the horizon


def group_equal_rows(columns: Floats) -> Ints:
    """Codes that are equal where rows are, numbered in order of first appearance."""
    codes = np.zeros(columns.shape[1], dtype=np.intp)
    for column in columns:
        if (np.diff(np.sort(column)) != 0).all():  # several times faster than finding codes
            return np.arange(len(codes))
        own, values = pd.factorize(column + 0.0)
        codes, groups = pd.factorize(codes * len(values) + own)
        if len(groups) == len(codes):
            break
    return codes


class Tally(NamedTuple):
    """For each k and query: the number of neighbours, and sums over them for each target."""

    counts: Floats  # ks × queries
    totals: Floats  # targets × ks × queries
    distances: Floats  # the same weighted by distance, where several targets could tie


@dataclass(frozen=True, eq=False)
class Neighbours:
    points: Floats  # distinct rows × dimensions
    counts: Floats
    totals: Floats  # targets × points: the sums over each point's rows
    search: Callable[[Floats, int], Found] = field(init=False)

    def __post_init__(self) -> None:
        size, dimensions = self.points.shape
        is_wide = dimensions > _MOST_TREE_DIMENSIONS and size >= _FEWEST_POINTS_FOR_PRODUCTS
        object.__setattr__(self, "search", (_Products if is_wide else _Tree)(self.points))

    @cached_property
    def _are_all_single(self) -> bool:
        return bool(self.counts.max() == 1)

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
        if self._are_all_single:
            last = ends[:, np.add(ks, (own is not None) - 1)].T
        else:
            last = np.array([ends[each, (running[:, :-1] < k).sum(axis=1)] for k in ks])
        result = Tally(
            running[each, last],
            np.cumsum(totals, axis=2)[:, each, last],
            np.cumsum((totals if len(totals) > 1 else totals[:0]) * distances, axis=2)[
                :, each, last
            ],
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
        self.tree = cKDTree(points, leafsize=32, balanced_tree=False, compact_nodes=False)

    def _by_cell(self, queries: Floats) -> Ints:
        """An order in which consecutive queries are close, and so find the tree in the cache."""
        low, high = self.tree.mins[:8], self.tree.maxes[:8]
        side = int(2 ** (16 / len(low)) + 1e-9)
        shares = (queries[:, :8] - low) / np.where(high > low, high - low, 1)
        cells = np.clip(side * shares, 0, side - 1).astype(int) @ side ** np.arange(len(low))
        return np.argsort(cells.astype(np.uint16), kind="stable")

    def __call__(self, queries: Floats, width: int) -> Found:
        order = self._by_cell(queries)
        distances, points = np.empty((len(order), width)), np.empty((len(order), width), np.intp)
        for some in np.split(order, range(2_000, len(order), 2_000)):
            stop_if_abandoned()
            distances[some], points[some] = self.tree.query(queries[some], range(1, width + 1))
        return distances, np.minimum(points, self.tree.n - 1), distances[:, -1]


def _lowest(values: Floats, count: int) -> Ints:
    """The positions of each row's lowest values, with the highest of them last.

    They lie in the groups with the lowest minima, which leaves few to partition.
    """
    rows, groups = np.arange(len(values))[:, None], values.shape[1] // _GROUP
    if groups < 8 * count:
        return np.argpartition(values, count - 1, axis=1)[:, :count]
    best = np.argpartition(values.reshape(-1, _GROUP, groups).min(axis=1), count - 1, axis=1)
    members = (best[:, :count, None] + groups * np.arange(_GROUP)).reshape(len(values), -1)
    return members[rows, np.argpartition(values[rows, members], count - 1, axis=1)[:, :count]]


class _Products:
    """Screen groups of points by matrix products, then measure the best exactly.

    Single precision is enough unless some columns dwarf the distances between neighbours. Queries
    for which it is not go on to double precision, and from there to a tree.
    """

    def __init__(self, points: Floats, precision: Any = np.float32) -> None:
        self.points, self.precision = points, precision
        self.centre = np.median(points[:: 1 + len(points) // 200], axis=0)
        self.groups = -(-len(points) // _GROUP**2) * _GROUP
        centred = points - self.centre
        self.radius = np.sqrt(np.einsum("ij,ij->i", centred, centred).max())
        centred /= self.radius
        # A query q, with a 1 appended, times a row of this is |x - q|² - |q|².
        screen = np.zeros((_GROUP * self.groups, points.shape[1] + 1), precision)
        np.multiply(centred, -2, out=screen[: len(points), :-1])
        screen[:, -1] = 1e30
        screen[: len(points), -1] = np.einsum("ij,ij->i", centred, centred)
        self.screen = screen.reshape(_GROUP, self.groups, -1)

    @cached_property
    def _finer(self) -> Callable[[Floats, int], Found]:
        return _Products(self.points, float) if self.precision is np.float32 else _Tree(self.points)

    def __call__(self, queries: Floats, width: int) -> Found:
        step = max(min(_QUERIES, 4 * _MOST_VALUES // (width * _GROUP * queries.shape[1])), 1)
        parts = list[Found]()
        for start in range(0, len(queries), step):
            stop_if_abandoned()
            parts.append(found := self._some(some := queries[start : start + step], width))
            if (blurred := np.isnan(found[2])).any():
                for array, better in zip(found, self._finer(some[blurred], width)):
                    array[blurred] = better
            if blurred.mean() > 0.5 and start + step < len(queries):
                parts.append(self._finer(queries[start + step :], width))
                break
        distances, points, horizon = map(np.concatenate, zip(*parts))
        return distances, points, horizon

    def _lowest_by_group(self, scaled: Floats) -> Floats:
        padded = np.column_stack([scaled, np.ones(len(scaled))]).astype(self.precision)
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
        """The horizon is NaN where rounding hides it."""
        each, horizon = np.arange(len(queries))[:, None], np.full(len(queries), np.inf)
        groups: Any = np.broadcast_to(np.arange(self.groups), (len(queries), self.groups))
        if width < self.groups:
            scaled = (queries - self.centre) / self.radius
            lowest, squares = self._lowest_by_group(scaled), np.sum(scaled**2, axis=1)
            ranked = _lowest(lowest, width + 1)
            beyond, limits = (
                lowest[each[:, 0], ranked[:, width]] + squares,
                np.finfo(self.precision),
            )
            # Only a point within this reach of the centre could lie inside the horizon.
            reach = np.sqrt(squares) + np.sqrt(np.abs(beyond))
            rounding = (queries.shape[1] + 4) * (3 * limits.eps * reach**2 + limits.tiny)
            clear = np.where(rounding < beyond / 50, beyond - rounding, np.nan)
            groups, horizon = ranked[:, :width], self.radius * np.sqrt(clear)
        members = (groups[:, :, None] + self.groups * np.arange(_GROUP)).reshape(len(queries), -1)
        differences = self.points.take(members, axis=0, mode="clip")
        differences -= queries[:, None]
        squares = np.einsum("ijk,ijk->ij", differences, differences)
        squares[members >= len(self.points)] = np.nan  # padding, which sorts last
        best = np.argsort(squares, axis=1)[:, :width]
        distances = np.sqrt(squares[each, best])
        return distances, members[each, best], np.minimum(horizon, distances[:, -1])
