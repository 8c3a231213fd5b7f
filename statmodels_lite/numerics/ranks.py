"""Ranks, and the exact distributions of statistics that are made of them."""

import itertools
import math
from functools import lru_cache
from typing import Any

import numpy as np
from scipy import special

from .arrays import Floats, Ints, is_whole

_MOST_PERMUTED = 9


def ranked(values: Floats) -> tuple[Floats, Floats]:
    """The ranks from 1, with ties at their mean, and the size of each set of ties."""
    order = values.argsort()
    rising, ranks = values[order], np.empty(len(values))
    is_new = rising[1:] != rising[:-1]
    if is_new.all():
        ranks[order] = np.arange(1.0, len(values) + 1)
        return ranks, np.empty(0)
    ends = np.append(np.flatnonzero(is_new) + 1, len(values))
    sizes = np.diff(ends, prepend=0)
    ranks[order] = np.repeat(ends - (sizes - 1) / 2, sizes)
    return ranks, sizes[sizes > 1].astype(float)


def sums_of_any_subset(scores: Ints) -> Floats:
    """The chance of each total from 0, when every score counts or not by the toss of a coin."""
    chances = np.zeros(scores.sum() + 1)
    chances[0] = 1
    for score in scores.tolist():
        chances[score:] += chances[: len(chances) - score].copy()
    return chances / chances.sum()


def sums_of_a_subset(scores: Ints, size: int) -> Floats:
    """The chance of each total from 0, when so many of the scores are drawn."""
    if 2 * size > len(scores):
        rest = sums_of_a_subset(scores, len(scores) - size)
        return np.pad(rest, (0, int(scores.sum()) + 1 - len(rest)))[::-1]
    rising = np.sort(scores)
    ways = np.zeros((size + 1, rising[len(scores) - size :].sum() + 1))
    ways[0, 0] = 1
    for seen, score in enumerate(rising.tolist(), 1):
        # Only subsets that can still reach the size matter, and none totals more than `most`.
        low, high = max(size - (len(scores) - seen), 1), min(seen, size) + 1
        most = min(score * (high - 1) + 1, ways.shape[1])
        ways[low:high, score:most] += ways[low - 1 : high - 1, : most - score].copy()
    return ways[size] / ways[size].sum()


def both_tails(chances: Floats, total: int) -> tuple[float, float]:
    return float(chances[: total + 1].sum()), float(chances[total:].sum())


def inversions(n: int) -> Floats:
    """The chance of each number of pairs that a random order of n things reverses."""
    chances = np.ones(1)
    for size in range(2, n + 1):
        chances = np.convolve(chances, np.full(size, 1 / size))
    return chances


@lru_cache(maxsize=_MOST_PERMUTED)
def _squared_rank_gaps(n: int) -> Floats:
    orders = np.array(list(itertools.permutations(range(n))), np.int16)
    return np.bincount(((orders - np.arange(n, dtype=np.int16)) ** 2).sum(axis=1)) / len(orders)


def spearman_tails(s: int, n: int) -> tuple[float, float]:
    """Of the sum of squared differences between two rankings without ties."""
    if n <= _MOST_PERMUTED:
        return both_tails(_squared_rank_gaps(n), s)
    most = n * (n * n - 1) // 3
    return _spearman_above(most - s, n), _spearman_above(s, n)


def _spearman_above(s: int, n: int) -> float:
    """The Edgeworth series of David, Kendall and Stuart (1951), as Best and Roberts give it."""
    if s <= 0:
        return 1.0
    x = (6 * (s - 1) / (n * (n * n - 1)) - 1) * math.sqrt(n - 1)
    by_order = [  # Each row holds the factors of x, x³, x⁵ and so on.
        (0.2274, -0.0758),
        (0.2531, 0.1033, -0.0879, 0.0072),
        (0.1745, 0.3932, -0.0151, -0.0831, 0.0131, -0.00046),
    ]
    series = sum(
        factor * x ** (2 * j + 1) / n**order
        for order, factors in enumerate(by_order, 1)
        for j, factor in enumerate(factors)
    )
    return min(max(float(special.ndtr(-x)) + series * math.exp(-x * x / 2), 0), 1)


def quantiles_of_cases(values: Floats, cases: Floats, shares: Any) -> Floats:
    """R's default quantiles of values that each stand for so many cases."""
    known = ~np.isnan(values) & (cases > 0)
    values, cases = values[known], cases[known]
    if not is_whole(cases).all():  # These cannot count cases, so they keep only their proportions.
        cases = cases / cases.mean()
    order = np.argsort(values)
    ranked, ends = values[order], np.cumsum(cases[order])
    places = np.asarray(shares) * (ends[-1] - 1)
    low, high = (
        ranked[np.minimum(np.searchsorted(ends, np.floor(places) + step, "right"), len(ends) - 1)]
        for step in (0, 1)
    )
    return low + (high - low) * (places % 1)
