"""Allowing for many tests: adjusted p-values, and the studentized range."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
from scipy import special
lazy from scipy.interpolate import CubicSpline
lazy from scipy.optimize import brentq
lazy from scipy.stats import qmc

from .arrays import Floats
from .distributions import f_tail, upper_quantile, upper_tail

METHODS = ("holm", "hochberg", "hommel", "bonferroni", "BH", "BY", "fdr", "none")
_DIRECTIONS, _COSINES = 2**16, 4_000
_WIDEST_RANGE = 30  # Normal values spread wider than this with a chance below 1e-90.


def adjusted(p: Floats, method: str, n: int) -> Floats:
    """Of p-values with no gaps, among n tests."""
    if method in ("none", "bonferroni") or not len(p):
        return p if method == "none" else np.minimum(p * n, 1)
    order, ranks = np.argsort(p), np.arange(1, len(p) + 1)
    rising = p[order]
    if method == "holm":
        rising = np.maximum.accumulate(rising * (n + 1 - ranks))
    elif method == "hommel":
        rising = _hommel(np.append(rising, np.ones(n - len(p))))[: len(p)]
    else:
        factors = n + 1 - ranks if method == "hochberg" else n / ranks
        dependence = special.digamma(n + 1) + np.euler_gamma if method == "BY" else 1
        rising = np.minimum.accumulate((rising * factors * dependence)[::-1])[::-1]
    result = np.empty(len(p))
    result[order] = np.minimum(rising, 1)
    return result


def _hommel(rising: Floats) -> Floats:
    """The largest Simes p-value of any set that holds a test.

    Among sets of one size, the worst holds that test and the largest other p-values.
    """
    worst = rising.copy()
    for size in range(2, len(rising) + 1):
        of_largest = (rising[-size:] / np.arange(1, size + 1)).min()
        np.maximum(worst, size * np.minimum(rising, of_largest), out=worst)
    return worst


@lru_cache(maxsize=32)
def _log_range_tail(means: float) -> Any:
    """The log of the chance that the range of so many standard normal values exceeds a width."""
    step = 0.1
    largest = np.arange(-8, 8 + _WIDEST_RANGE / 2, step)
    widths = np.append(np.arange(0, 10, 0.02), np.arange(10, _WIDEST_RANGE + 0.1, 0.2))
    below = special.ndtr(largest)
    density = means * below ** (means - 1) * np.exp(-(largest**2) / 2) / np.sqrt(2 * np.pi)
    with np.errstate(divide="ignore"):
        all_near = (means - 1) * np.log1p(-special.ndtr(largest - widths[:, None]) / below)
    return CubicSpline(widths, np.log(-np.expm1(all_near) @ density * step))


def range_tail(q: Any, means: float, df: float) -> Floats:
    """The chance that the studentized range exceeds q.

    It is averaged over the log of the estimated deviation by the trapezoid rule, which for such
    smooth densities is exact to 8 digits. scipy's takes milliseconds for each value.
    """
    if df == np.inf:
        return np.minimum(np.exp(_log_range_tail(means)(np.minimum(q, _WIDEST_RANGE))), 1)
    spread = 1 / np.sqrt(2 * df)
    logs = np.arange(-9 * spread - 25 / df, min(9 * spread, 2.5), min(spread / 2, 0.05))
    weights = np.exp(df * (logs - np.expm1(2 * logs) / 2))
    widths = np.minimum(np.multiply.outer(q, np.exp(logs)), _WIDEST_RANGE)
    return np.minimum(np.exp(_log_range_tail(means)(widths)) @ weights / weights.sum(), 1)


def range_quantile(level: float, means: float, df: float) -> float:
    def tail(t: Any) -> Floats:
        return range_tail(np.sqrt(2) * t, means, df)

    return float(np.sqrt(2) * critical_ratio(tail, level, means * (means - 1) / 2, df))


def critical_ratio(
    tail: Callable[[Any], Any], level: float, tests: float, df: float, sides: int = 2
) -> float:
    """Where the tail of the largest of some t ratios falls to 1 - level."""
    # It lies between that of one test, and Bonferroni's bound for all.
    low, high = upper_quantile((1 - level) / sides / np.array([1, tests]), df)
    low = 0.99 * low if sides == 2 else low - 0.01
    return float(brentq(lambda t: tail(t) - (1 - level), low, 1.01 * abs(high) + 0.01))


def largest_t_tail(root: Floats, sides: int) -> Callable[[Any, float], Floats]:
    """The chance that the largest of some t ratios, whose correlation is root root', exceeds t.

    A normal vector is a direction times a length, and the length's distribution is known. So one
    fixed set of directions serves every t. Their error is cancelled by comparing with what they
    give for a single ratio, which leaves about four digits.
    """
    rank, edges = root.shape[1], np.linspace(-1, 1, _COSINES + 1)
    directions = special.ndtri(qmc.Sobol(rank, seed=1).random(_DIRECTIONS))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    largest, single = np.zeros((2, _COSINES))
    for part in np.array_split(directions, 1 + len(root) // 20):
        for cosines in (part @ root.T, -part @ root.T)[: 3 - sides]:
            cosines = np.abs(cosines) if sides == 2 else cosines
            largest += (
                np.histogram(cosines.max(axis=1), _COSINES, (-1.0001, 1.0001))[0] / _DIRECTIONS
            )
            single += (
                np.histogram(cosines, _COSINES, (-1.0001, 1.0001))[0] / _DIRECTIONS / len(root)
            )
    used = single > 0
    middles, largest, single = (
        1.0001 * (edges[1:] + edges[:-1])[used] / 2,
        largest[used],
        single[used],
    )

    def tail(t: Any, df: float) -> Floats:
        one = sides * upper_tail(t, df)
        lengths = np.divide.outer(t, middles)
        longer = np.where(lengths > 0, f_tail(lengths**2 / rank, rank, df), 1)
        chances = np.where(middles > 0, longer, 1 - longer)
        with np.errstate(all="ignore"):
            ratio = np.where(
                chances @ single > 0, chances @ largest / (chances @ single), len(root)
            )
        return np.minimum(one * (1 if len(root) == 1 else np.clip(ratio, 1, len(root))), 1)

    return tail
