"""How a function such as `mean` or `poly` remembers the training data.

It asks a `Memory` for each statistic that it needs. The first time, the statistic is computed and
kept. Later, on new data, the same requests come in the same order and get the kept answers.
A partition holds only some of the rows, so there the request is raised with this partition's
share, to be merged with the others before the expression is tried again.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..errors import DataError
from ..numerics.arrays import Array, Floats


@dataclass(frozen=True, eq=False)
class Distinct:
    values: Array  # sorted

    def __add__(self, other: Distinct) -> Distinct:
        return Distinct(np.union1d(self.values, other.values))


@dataclass(frozen=True)
class Range:
    low: float
    high: float

    def __add__(self, other: Range) -> Range:
        return Range(min(self.low, other.low), max(self.high, other.high))


@dataclass(frozen=True, eq=False)
class Least:
    values: Floats

    def __add__(self, other: Least) -> Least:
        return Least(np.minimum(self.values, other.values))


@dataclass(frozen=True)
class Ranked:
    """Labels, each with its place in their order."""

    ranks: dict[str, int]

    def __add__(self, other: Ranked) -> Ranked:
        return Ranked(self.ranks | other.ranks)


class Unlearned(Exception):
    """Carries one partition's share of a statistic."""


@dataclass
class Memory:
    learned: list[Any]
    sees_all_rows: bool = True
    asked: int = 0
    is_sketch: bool = False  # If so, a basis gives the names of its columns and computes none.
    time_unit: int | None = None  # in seconds, of the last time that was evaluated

    def recall(self, compute: Callable[[], Any]) -> Any:
        if self.asked == len(self.learned):
            if not self.sees_all_rows:
                raise Unlearned(compute())
            self.learned.append(compute())
        self.asked += 1
        return self.learned[self.asked - 1]

    def mean(self, x: Floats, ddof: int = 0) -> float:
        total, count = self.recall(lambda: ((known := _known(x)).sum(), len(known)))
        return total / (count - ddof) if count > ddof else np.nan

    def range(self, x: Floats) -> tuple[float, float]:
        found = self.recall(
            lambda: Range(
                float(np.fmin.reduce(x, initial=np.inf)), float(np.fmax.reduce(x, initial=-np.inf))
            )
        )
        return found.low, found.high

    def quantiles(self, x: Floats, probabilities: Floats) -> Floats:
        def compute() -> Floats:
            if not self.sees_all_rows:
                raise DataError(
                    "exact quantiles need all rows at once, which a Dask frame cannot give. "
                    "Write the numbers instead, as in ns(x, knots = c(10, 20))."
                )
            known = _known(x)
            return np.quantile(known, probabilities) if len(known) else probabilities * np.nan

        return self.recall(compute) if len(probabilities) else probabilities


def _known(x: Floats) -> Floats:
    return x[~np.isnan(x)] if np.isnan(x.sum()) else x
