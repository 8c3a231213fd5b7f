"""Confidence intervals from a bootstrap, after Davison and Hinkley (1997, chapter 5)."""

import contextlib
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from ..design import time_units
from ..errors import (
    ArgumentError,
    DataError,
    FitError,
    check_number,
    choose,
    quoted,
    warn,
)
from ..numerics.arrays import Floats
from ..numerics.digits import format_number
from ..numerics.progress import progress_bar
from ..report.results import Table
from .bootstrap import Bootstrap

_TYPES = ("norm", "basic", "perc", "bca")
_MOST_INFLUENCES = 2_000


def boot_ci(
    result: Bootstrap, conf: float = 0.95, type: Any = "all", index: int | str = 0
) -> Table:
    """Intervals for one statistic of a bootstrap, as `boot::boot.ci`.

    Parameters
    ----------
    result
        What `boot` returned.
    conf
        The coverage.
    type
        One or several of "norm", "basic", "perc" and "bca". By default all.
    index
        The statistic's position, from 0, or its label.

    Returns
    -------
    Table
        A row for each type, with its `lower` and `upper` bound. As in R, "bca" finds each row's
        influence by regression on the resamples. With fewer resamples than rows, where R fails,
        or above 2,000 rows, it uses the jackknife.

    References
    ----------
    Davison and Hinkley (1997). Bootstrap Methods and their Application. Cambridge.

    Examples
    --------
    >>> means = boot(datasets.load("Auto"), lambda d, i: d.mpg.iloc[i].mean(), 999, seed=1)
    >>> boot_ci(means).table.round(2)
           lower  upper
    norm   22.65  24.23
    basic  22.70  24.23
    perc   22.66  24.19
    bca    22.60  24.16
    """
    if not isinstance(result, Bootstrap):
        raise ArgumentError("boot_ci takes the result of boot.")
    check_number("conf", conf, 1e-9, 1 - 1e-9)
    wanted = [choose("type", k, (*_TYPES, "all")) for k in ([type] if np.isscalar(type) else type)]
    labels = result.t0.index.tolist()
    if isinstance(index, str):
        if index not in labels:
            raise ArgumentError(f"There is no statistic {index!r}. There are {quoted(labels)}.")
        index = labels.index(index)
    check_number("index, a position from 0,", index, 0, len(labels) - 1, whole=True)
    t0, every = result.t0.iloc[index := int(index)], result.t.iloc[:, index].to_numpy()
    t, tails = np.sort(every[~np.isnan(every)]), np.array([1 - conf, 1 + conf]) / 2
    if len(t) < 2 or not t[-1] > t[0] or np.isnan(t0):
        raise DataError(
            "The statistic is undefined, or the same in every resample, so it has no interval."
        )

    def corrected() -> Floats:
        if not np.isfinite(bias := ndtri(np.mean(t < t0))):
            raise DataError(
                'The statistic lies beyond all its resamples, so "bca" is undefined. Choose '
                "other types."
            )
        influence, z = _influence(result, int(index)), bias + ndtri(tails)
        acceleration = np.sum(influence**3) / (6 * np.sum(influence**2) ** 1.5)
        return _quantiles(t, ndtr(bias + z / (1 - acceleration * z)))

    bounds = {
        "norm": lambda: 2 * t0 - t.mean() + ndtri(tails) * t.std(ddof=1),
        "basic": lambda: 2 * t0 - _quantiles(t, tails[::-1]),
        "perc": lambda: _quantiles(t, tails),
        "bca": corrected,
    }
    rows = {name: bounds[name]() for name in _TYPES if name in wanted or "all" in wanted}
    heading = (
        f"{format_number(100 * conf)}% bootstrap confidence intervals, from {len(t)} resamples"
    )
    return Table(pd.DataFrame.from_dict(rows, "index", columns=["lower", "upper"]), [heading])


def _quantiles(ranked: Floats, shares: Floats) -> Floats:
    """Between order statistics, on the normal scale."""
    scores = ndtri(np.arange(1, len(ranked) + 1) / (len(ranked) + 1))
    if ((ndtri(shares) <= scores[0]) | (ndtri(shares) >= scores[-1])).any():
        warn("A bound is the most extreme resample, and so too near. Take more resamples.")
    return np.interp(ndtri(shares), scores, ranked)


@time_units.held_alike()
def _influence(result: Bootstrap, index: int) -> Floats:
    n, t = result._size, result.t.iloc[:, index].to_numpy()
    if n < np.count_nonzero(known := ~np.isnan(t)) and n <= _MOST_INFLUENCES:
        counts = np.array([np.bincount(rows, minlength=n) for rows in result._resamples()], float)[
            known
        ]
        counts -= counts.mean(axis=0)
        # The counts add up to n, and the added ones make the influences add up to 0.
        return np.linalg.solve(
            counts.T @ counts + len(counts) / n, counts.T @ (t[known] - t[known].mean())
        )
    if not np.isclose(
        result._statistic(np.arange(n)).iloc[index], result.t0.iloc[index], rtol=1e-9, atol=0
    ):
        raise DataError(
            'The data have changed since boot, or the statistic is random, so "bca" is undefined.'
        )
    # Groups drawn at random have the skewness of their rows.
    groups = np.random.default_rng(0).permutation(n) % min(n, _MOST_INFLUENCES)
    values = np.full(groups.max() + 1, np.nan)
    with progress_bar("Jackknife", len(values)) as bar:
        for group in range(len(values)):
            with contextlib.suppress(DataError, FitError):
                found = result._statistic(np.flatnonzero(groups != group))
                values[group] = found.iloc[index] if found.index.equals(result.t0.index) else np.nan
            bar.update()
    if not np.nanstd(values) > 0:
        raise DataError(
            'No single row moves the statistic, so "bca" is undefined. Choose other types.'
        )
    return np.nanmean(values) - values[~np.isnan(values)]
