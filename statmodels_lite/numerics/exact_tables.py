"""The exact distribution of a table of counts, given its totals."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

import numpy as np
from scipy import special

from ..errors import DataError
from .arrays import Floats, Ints

# Tables whose log chances differ by less than this are equally likely.
_EQUALLY_LIKELY = 1e-7
_MOST_COLUMNS_LISTED, _MOST_PATHS = 500_000, 20_000_000
# A count lies further from its mean than this many deviations with a chance that underflows.
_REACH = 40


class Corner:
    """The first count of a 2 × 2 table, whose chances depend on the log of the odds ratio."""

    def __init__(self, table: Floats) -> None:
        (a, b), (c, d) = table.tolist()
        self.cells, self.signs = np.array([[a], [b], [c], [d]]), np.array([[1], [-1], [-1], [1]])
        self.least, self.most = -min(a, d), min(b, c)  # of the shift from the observed count
        self.rough = math.log((a + 0.5) * (d + 0.5) / ((b + 0.5) * (c + 0.5)))
        self.error = math.sqrt(sum(1 / (cell + 0.5) for cell in (a, b, c, d)))
        reach = round(_REACH / self.error) + 200
        self.near = self._weights(max(self.least, -reach), min(self.most, reach))

    def _weights(self, low: float, high: float) -> tuple[Floats, Floats]:
        """Shifts of the count, and the logs of their chances at a ratio of 1, but a factor."""
        shifts = np.arange(low, high + 1)
        return shifts, -special.gammaln(self.cells + self.signs * shifts + 1).sum(axis=0)

    def _chances(self, log_ratio: float, is_near: bool) -> tuple[Floats, Floats]:
        shifts, logs = self.near if is_near else self._weights(self.least, self.most)
        logs = logs + shifts * log_ratio
        weights = np.exp(logs - logs.max())
        return shifts, weights / weights.sum()

    def tail(self, log_ratio: float, is_upper: bool, is_near: bool = False) -> float:
        shifts, chances = self._chances(log_ratio, is_near)
        return min(float(chances @ (shifts >= 0 if is_upper else shifts <= 0)), 1)

    def chance_of_rarer(self, log_ratio: float) -> float:
        shifts, chances = self._chances(log_ratio, False)
        limit = chances[-int(shifts[0])] * (1 + _EQUALLY_LIKELY)
        return min(float(chances[chances <= limit].sum()), 1)

    def _ratio_where(self, rising: Callable[[float], float]) -> float:
        from scipy.optimize import brentq

        width = 3 * self.error
        while rising(self.rough - width) > 0 or rising(self.rough + width) < 0:
            width *= 2
        return math.exp(brentq(rising, self.rough - width, self.rough + width, xtol=1e-10))

    def estimate(self) -> float:
        """The odds ratio under which the count is at its mean."""
        if not (self.least and self.most):
            return np.inf if self.least else 0.0
        return self._ratio_where(lambda ratio: float(np.dot(*self._chances(ratio, True))))

    def interval(self, below: float, above: float) -> tuple[float, float]:
        lower, upper = 0.0, np.inf
        if below and self.least:
            lower = self._ratio_where(lambda ratio: self.tail(ratio, True, True) - below)
        if above and self.most:
            upper = self._ratio_where(lambda ratio: above - self.tail(ratio, False, True))
        return lower, upper


def _too_large() -> DataError:
    return DataError("The table is too large for an exact test. Pass simulate_p_value=True.")


def _columns(left: tuple[int, ...], total: int) -> Iterator[tuple[int, ...]]:
    """Every way to take a total from rows that have so many left."""
    if len(left) == 1:
        yield (total,)
        return
    for first in range(max(total - sum(left[1:]), 0), min(left[0], total) + 1):
        yield from ((first, *rest) for rest in _columns(left[1:], total - first))


def chance_of_rarer(table: Ints) -> float:
    """The chance of all tables that are no more likely than this one.

    A table's chance falls with its cost, the sum of its log factorials. Tables are built a column
    at a time, and a partial one is settled once all its completions fall on one side of the
    observed cost (Mehta and Patel, 1983).
    """
    table = table if table.shape[0] <= table.shape[1] else table.T
    totals = sorted(table.sum(axis=0).tolist())
    if table.sum() > _MOST_COLUMNS_LISTED:
        raise _too_large()
    log_factorial = special.gammaln(np.arange(table.sum() + 1) + 1).tolist()
    listed = 0

    def cost_of(counts: tuple[int, ...] | list[int]) -> float:
        return sum(map(log_factorial.__getitem__, counts))

    @cache
    def moves(stage: int, left: tuple[int, ...]) -> list[tuple[float, tuple[int, ...]]]:
        nonlocal listed
        found = []
        for column in _columns(left, totals[stage]):
            if (listed := listed + 1) > _MOST_COLUMNS_LISTED:
                raise _too_large()
            found.append((cost_of(column), tuple(sorted(map(int.__sub__, left, column)))))
        return found

    @cache
    def cost_range(stage: int, left: tuple[int, ...]) -> tuple[float, float]:
        if stage == len(totals) - 1:
            return cost_of(left), cost_of(left)
        ends = [(cost, *cost_range(stage + 1, rest)) for cost, rest in moves(stage, left)]
        return min(c + low for c, low, _ in ends), max(c + high for c, _, high in ends)

    def log_weight(stage: int, left: tuple[int, ...]) -> float:
        """Of all completions together, where each weighs exp(-cost)."""
        return log_factorial[sum(left)] - cost_of(left) - cost_of(totals[stage:])

    start = tuple(sorted(table.sum(axis=1).tolist()))
    observed, whole = cost_of(table.ravel().tolist()) - _EQUALLY_LIKELY, log_weight(0, start)
    chance, paths, made = 0.0, {start: [(np.zeros(1), np.ones(1))]}, 0
    for stage in range(len(totals)):
        onward: dict[tuple[int, ...], list[Any]] = defaultdict(list)
        for left, arrivals in paths.items():
            costs, ways = map(np.concatenate, zip(*arrivals))
            low, high = cost_range(stage, left)
            is_rarer = costs + low >= observed
            chance += ways[is_rarer] @ np.exp(log_weight(stage, left) - whole - costs[is_rarer])
            if (is_open := ~is_rarer & (costs + high >= observed)).any():
                costs, alike = np.unique(costs[is_open].round(9), return_inverse=True)
                ways = np.bincount(alike, ways[is_open])
                if (made := made + len(costs) * len(moves(stage, left))) > _MOST_PATHS:
                    raise _too_large()
                for cost, rest in moves(stage, left):
                    onward[rest].append((costs + cost, ways))
        paths = onward
    return min(float(chance), 1)
