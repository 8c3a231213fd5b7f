"""The exact distribution of a table of counts, given its totals."""

import math
from collections import defaultdict
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from scipy import special
lazy from scipy.optimize import brentq

from ..errors import DataError
from .arrays import Floats, Ints

# Tables whose log chances differ by less than this are equally likely.
_EQUALLY_LIKELY = 1e-7
# Bounds on the work and the memory, in columns listed. A move is a Python object, so it costs more.
_MOST_LISTED, _MOST_AT_ONCE, _PRICE_OF_A_MOVE, _MOST_STAGES = 40_000_000, 5_000_000, 40, 200
# A count lies further from its mean than this many deviations with a chance that underflows.
_REACH = 40


type Left = tuple[int, ...]


class Corner:
    """The first count of a 2 × 2 table, whose chances depend on the log of the odds ratio."""

    def __init__(self, table: Floats) -> None:
        (a, b), (c, d) = table.tolist()
        self.cells, self.signs = np.array([[a], [b], [c], [d]]), np.array([[1], [-1], [-1], [1]])
        self.least, self.most = -min(a, d), min(b, c)  # of the shift from the observed count
        if self.most - self.least > _MOST_LISTED / 4:
            raise DataError("The counts are too large for an exact test. Use chisq_test.")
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


def _columns(left: tuple[int, ...], total: int, most: int) -> Ints:
    """Every way to take a total from rows that have so many left, as rows × ways."""
    taken, rest = np.empty((0, 1), np.intp), np.array([total])
    for row, room in enumerate(left[:-1]):
        low = np.maximum(rest - sum(left[row + 1 :]), 0)
        ends = np.cumsum(choices := np.minimum(rest, room) - low + 1)
        if ends[-1] > most:
            raise _too_large()
        count = np.arange(ends[-1]) - np.repeat(ends - choices - low, choices)
        taken = np.vstack([np.repeat(taken, choices, axis=1), count])
        rest = np.repeat(rest, choices) - count
    return np.vstack([taken, rest])


class _Network:
    """Partial tables, known by how many columns they have and by what their rows have left."""

    def __init__(self, totals: list[int]) -> None:
        self.totals, self.budget = totals, _MOST_LISTED
        self.log_factorial = special.gammaln(np.arange(sum(totals) + 1) + 1)
        self.moves, self.endings = cache(self._moves), cache(self._endings)
        self.cost_range = cache(self._cost_range)

    def cost(self, counts: Any) -> Any:
        return self.log_factorial.take(counts).sum(axis=0)

    def _listed(self, stage: int, left: Left, price: int) -> tuple[Ints, Ints]:
        columns = _columns(left, self.totals[stage], min(self.budget // price, _MOST_AT_ONCE))
        self.budget -= price * columns.shape[1]
        return columns, np.array(left)[:, None] - columns

    def _moves(self, stage: int, left: Left) -> list[tuple[float, Left]]:
        columns, rests = self._listed(stage, left, _PRICE_OF_A_MOVE)
        return list(zip(self.cost(columns).tolist(), map(tuple, np.sort(rests, axis=0).T.tolist())))

    def _endings(self, left: Left) -> Floats:
        """The costs of the last two columns, rising."""
        return np.sort(sum(map(self.cost, self._listed(-2, left, 1))))

    def _cost_range(self, stage: int, left: Left) -> tuple[float, float]:
        if stage == len(self.totals) - 2:
            return self.endings(left)[0], self.endings(left)[-1]
        ends = [(c, *self.cost_range(stage + 1, rest)) for c, rest in self.moves(stage, left)]
        return min(c + low for c, low, _ in ends), max(c + high for c, _, high in ends)

    def log_weight(self, stage: int, left: Left) -> float:
        """Of all completions together, where each weighs exp(-cost)."""
        return self.log_factorial[sum(left)] - self.cost(left) - self.cost(self.totals[stage:])


def chance_of_rarer(table: Ints) -> float:
    """The chance of all tables that are no more likely than this one.

    A table's chance falls with its cost, the sum of its log factorials. Tables are built a column
    at a time, and a partial one is settled once all its completions fall on one side of the
    observed cost (Mehta and Patel, 1983).
    """
    table = table if table.shape[0] <= table.shape[1] else table.T
    if len(table) < 2:
        return 1.0
    if table.sum() > _MOST_AT_ONCE or table.shape[1] > _MOST_STAGES:
        raise _too_large()
    network = _Network(sorted(table.sum(axis=0).tolist()))
    start, last = tuple(sorted(table.sum(axis=1).tolist())), table.shape[1] - 2
    observed, whole = network.cost(table.ravel()) - _EQUALLY_LIKELY, network.log_weight(0, start)
    chance, made = 0.0, 0
    paths: dict[Left, list[Any]] = {start: [(np.zeros(1), np.ones(1))]}
    for stage in range(last + 1):
        onward = defaultdict(list)
        for left, arrivals in paths.items():
            costs, ways = map(np.concatenate, zip(*arrivals))
            if stage == last:
                endings = network.endings(left)
                tails = np.append(np.cumsum(np.exp(endings[0] - endings[::-1]))[::-1], 0)
                rarer = tails[np.searchsorted(endings, observed - costs)]
                chance += ways * rarer @ np.exp(-whole - costs - endings[0])
                continue
            low, high = network.cost_range(stage, left)
            is_rarer, rest = costs + low >= observed, network.log_weight(stage, left) - whole
            chance += ways[is_rarer] @ np.exp(rest - costs[is_rarer])
            if (is_open := ~is_rarer & (costs + high >= observed)).any():
                costs, alike = np.unique(costs[is_open].round(9), return_inverse=True)
                ways, moves = np.bincount(alike, ways[is_open]), network.moves(stage, left)
                if (made := made + len(costs) * len(moves)) > _MOST_LISTED:
                    raise _too_large()
                for cost, after in moves:
                    onward[after].append((costs + cost, ways))
        paths = dict(onward)
    return min(float(chance), 1)
