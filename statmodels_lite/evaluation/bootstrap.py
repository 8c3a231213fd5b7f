"""The ordinary bootstrap."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..errors import ModelError
from ..numerics.arrays import Ints
from ..numerics.progress import progress_bar
from ..report import formats
from ..report.document import Part, Printed
from .r_random import RRandom, as_stream


@dataclass(frozen=True, eq=False, repr=False)
class Bootstrap(Printed):
    """`t0` is the statistic of the data, and `t` has a row for each resample."""

    t0: pd.Series
    t: pd.DataFrame

    @property
    def table(self) -> pd.DataFrame:
        bias, errors = self.t.mean(skipna=False) - self.t0, self.t.std(skipna=False)
        return pd.DataFrame({"original": self.t0, "bias": bias, "std. error": errors})

    def _parts(self) -> Iterable[Part]:
        return [f"Bootstrap statistics, from {len(self.t)} resamples:", formats.matrix(self.table)]


def boot(
    data: Any, statistic: Callable[[Any, Ints], Any], r: int, seed: int | RRandom | None = None
) -> Bootstrap:
    """Resample the rows `r` times, as `boot::boot`.

    Parameters
    ----------
    statistic
        A function of the data and of row positions, which gives a number or several.
    seed
        Draws the resamples that R draws after `set.seed(seed)`, which holds all in memory at once.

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
    if not (isinstance(r, int | np.integer) and r >= 2):
        raise ModelError(f"r must be a whole number of resamples, at least 2, not {r!r}.")
    n, generator = len(data), np.random.default_rng()
    resamples: Iterable[Ints] = (generator.integers(n, size=n) for _ in range(r))
    if seed is not None:
        resamples = as_stream(seed).sample(n, n * r, replace=True).reshape(n, r).T
    original, results = pd.Series(statistic(data, np.arange(n)), dtype=float), []
    with progress_bar("Bootstrap", r) as bar:
        for rows in resamples:
            # By label, because a resample may lack a level and so a coefficient.
            results.append(pd.Series(statistic(data, rows), dtype=float).reindex(original.index))
            bar.update()
    return Bootstrap(original, pd.DataFrame(np.array(results), columns=original.index))
