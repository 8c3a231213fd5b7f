"""The ordinary bootstrap."""

import contextlib
import copy
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from ..design import time_units
from ..errors import ArgumentError, DataError, FitError, check_number, warn
from ..frames.in_memory import in_memory
from ..numerics import parallel
from ..numerics.arrays import Ints
from ..numerics.progress import progress_bar
from ..numerics.r_random import RRandom, as_stream
from ..report import formats
from ..report.document import Part, Printed

_DRAWS_AT_ONCE = 1_000_000


@dataclass(frozen=True, eq=False, repr=False)
class Bootstrap(Printed):
    """`t0` is the statistic of the data, and `t` has a row for each resample.

    Where a resample gave no value, `t` is NaN. `left_out` counts those for each statistic.
    """

    t0: pd.Series
    t: pd.DataFrame
    _size: int
    _statistic: Callable[[Ints], pd.Series]
    _resamples: Callable[[], Iterable[Ints]]  # the same ones at every call

    @property
    def left_out(self) -> pd.Series:
        return self.t.isna().sum()

    @property
    def table(self) -> pd.DataFrame:
        bias, errors = self.t.mean() - self.t0, self.t.std()
        return pd.DataFrame({"original": self.t0, "bias": bias, "std. error": errors})

    def _parts(self) -> Iterable[Part]:
        yield f"Bootstrap statistics, from {len(self.t)} resamples:"
        yield formats.matrix(self.table)
        if most := self.left_out.max():
            yield f"Left out: up to {most} resamples that were undefined or had other labels."


def _flattened(value: Any) -> pd.Series:
    """As in R, a matrix is read down its columns."""
    if isinstance(value, pd.DataFrame):
        if texts := [name for name, kind in value.dtypes.items() if kind.kind not in "biuf"]:
            raise ArgumentError(f"The statistic must be numbers, and its {texts[0]} is not.")
        labels = [f"{row}:{column}" for column in value.columns for row in value.index]
        return pd.Series(value.to_numpy(dtype=float).ravel("F"), labels)
    if isinstance(value, pd.Series | Mapping):
        return pd.Series(value, dtype=float)
    return pd.Series(np.asarray(value, dtype=float).ravel("F"))


def _with_size(data: Any) -> tuple[Any, int]:
    if nw.dependencies.is_polars_lazyframe(data):
        data = data.collect()
    if nw.dependencies.is_dask_dataframe(data):
        raise DataError("boot needs all rows at once, which a Dask frame cannot give. Use vcov_hc.")
    return data, in_memory(data, keep=False).size if isinstance(data, Mapping) else len(data)


def _resamples(source: Any, n: int, r: int) -> Iterator[Ints]:
    if not isinstance(source, RRandom):
        return (source.integers(n, size=n) for _ in range(r))
    # R draws the first row of every resample, then the second, so all are held, as small integers.
    drawn = np.empty((n, r), np.min_scalar_type(n))
    for rows in parallel.slices(0, n, 1 + _DRAWS_AT_ONCE // r):
        drawn[rows] = source.sample(n, drawn[rows].size, replace=True).reshape(-1, r)
    return (rows.astype(np.intp) for rows in drawn.T)


@time_units.held_alike()
def boot(
    data: Any, statistic: Callable[[Any, Ints], Any], r: int, seed: int | RRandom | None = None
) -> Bootstrap:
    """Resample the rows `r` times, as `boot::boot`.

    Parameters
    ----------
    data
        A frame of any kind but Dask, a dict of columns, or a vector.
    statistic
        A function of the data and of row positions, which gives a number, a vector or a matrix.
        A resample is left out where that is undefined, is refused, or has other labels than for
        the data, as when a level is missing.
    r
        The number of resamples.
    seed
        Draws the resamples that R draws after `set.seed(seed)`, which holds all in memory at once.

    Returns
    -------
    Bootstrap
        With `t0`, the statistic of the data, and `t`, a row for each resample.

    References
    ----------
    Davison and Hinkley (1997). Bootstrap Methods and their Application. Cambridge.

    Examples
    --------
    >>> def line(data, rows):
    ...     return lm("mpg ~ horsepower", data, subset=rows).coef()
    >>> boot(datasets.load("Auto"), line, 1000, seed=1)
    Bootstrap statistics, from 1000 resamples:
                  original          bias  std. error
    (Intercept) 39.9358610  0.0553942585 0.843931305
    horsepower  -0.1578447 -0.0006285291 0.007367396
    """
    check_number("r", r, 2, whole=True)
    (data, n), r = _with_size(data), int(r)
    source = np.random.default_rng() if seed is None else as_stream(seed)
    start = copy.deepcopy(source)
    resamples = _resamples(source, n, r)
    original = _flattened(statistic(data, np.arange(n)))
    results, labels = np.full((r, len(original)), np.nan), original.index
    with progress_bar("Bootstrap", r) as bar:
        for result, rows in zip(results, resamples):
            with contextlib.suppress(DataError, FitError):
                found = _flattened(statistic(data, rows))
                if found.index.equals(labels):
                    result[:] = found
                elif labels.is_unique and set(found.index) == set(labels):
                    result[:] = found[labels]
            bar.update()
    results[np.isinf(results)] = np.nan
    if lost := np.isnan(results[:, original.notna()]).any(axis=1).sum():
        warn(
            f"{lost} of {r} resamples gave an undefined statistic, or one with other labels, as "
            "when a rare level is missing. They are left out."
        )
    return Bootstrap(
        original,
        pd.DataFrame(results, columns=labels),
        n,
        lambda rows: _flattened(statistic(data, rows)),
        lambda: _resamples(copy.deepcopy(start), n, r),
    )
