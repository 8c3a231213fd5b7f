"""Allowing for many tests: adjusted p-values, and the studentized range."""

from functools import lru_cache
from typing import Any

import numpy as np
from scipy import special

from .arrays import Floats

METHODS = ("holm", "hochberg", "hommel", "bonferroni", "BH", "BY", "fdr", "none")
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
def _log_range_tail(means: int) -> Any:
    """The log of the chance that the range of so many standard normal values exceeds a width."""
    from scipy.interpolate import CubicSpline

    step = 0.1
    largest = np.arange(-8, 8 + _WIDEST_RANGE / 2, step)
    widths = np.append(np.arange(0, 10, 0.02), np.arange(10, _WIDEST_RANGE + 0.1, 0.2))
    below = special.ndtr(largest)
    density = means * below ** (means - 1) * np.exp(-(largest**2) / 2) / np.sqrt(2 * np.pi)
    with np.errstate(divide="ignore"):
        all_near = (means - 1) * np.log1p(-special.ndtr(largest - widths[:, None]) / below)
    return CubicSpline(widths, np.log(-np.expm1(all_near) @ density * step))


def range_tail(q: Any, means: int, df: float) -> Floats:
    """The chance that the studentized range exceeds q.

    It is averaged over the log of the estimated deviation by the trapezoid rule, which for such
    smooth densities is exact to 8 digits. scipy's takes milliseconds for each value.
    """
    spread = 1 / np.sqrt(2 * df)
    logs = np.arange(-9 * spread - 25 / df, min(9 * spread, 2.5), min(spread / 2, 0.05))
    weights = np.exp(df * (logs - np.expm1(2 * logs) / 2))
    widths = np.minimum(np.multiply.outer(q, np.exp(logs)), _WIDEST_RANGE)
    return np.minimum(np.exp(_log_range_tail(means)(widths)) @ weights / weights.sum(), 1)


def range_quantile(level: float, means: int, df: float) -> float:
    from scipy.optimize import brentq

    # It lies between that of one pair, and Bonferroni's bound for all pairs.
    tails = (1 - level) / np.array([2, means * (means - 1)])
    low, high = -np.sqrt(2) * special.stdtrit(df, tails) * [0.99, 1.01]
    return float(brentq(lambda q: range_tail(q, means, df) - (1 - level), low, high))
