"""Statistics of a whole column, frozen when the model is fitted."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ...errors import DataError, FormulaError
from ...numerics.arrays import Floats
from ..learning import Memory
from ..times import counted_like, in_one_unit, like
from ..values import Duration, Logical, Temporal, Value, length, numbers, scalar, take


def _checked(memory: Memory, x: Value, na_rm: Any) -> Floats:
    values = numbers(x)

    def check() -> int:
        if np.isnan(values).any():
            raise DataError("missing values make the statistic missing. Add na.rm = TRUE.")
        return 0

    if not scalar(na_rm):
        memory.recall(check)
    return values


def root_mean_square(memory: Memory, x: Floats) -> float:
    """With n - 1 for the divisor, and safe from overflow in any units."""
    unit = np.ldexp(1.0, np.frexp(memory.range(np.abs(x))[1])[1])
    return unit * np.sqrt(memory.mean((x / unit) ** 2, ddof=1))


def mean(memory: Memory, x: Value, *, na_rm: Any = False) -> Value:
    return like(x, memory.mean(_checked(memory, x, na_rm)))


def total(memory: Memory, x: Value, *, na_rm: Any = False) -> Value:
    values = _checked(memory, x, na_rm)
    return like(x if isinstance(x, Duration) else None, memory.recall(lambda: np.nansum(values)))


def _spread_of(x: Value, spread: Any) -> Value:
    """That of dates or times is a duration, so that a difference divided by it has no unit."""
    values = np.atleast_1d(spread)
    return Duration(values, x.seconds_per_unit) if isinstance(x, Temporal) else values


def sd(memory: Memory, x: Value, na_rm: Any = False) -> Value:
    values = _checked(memory, x, na_rm)
    return _spread_of(x, root_mean_square(memory, values - memory.mean(values)))


def var(memory: Memory, x: Value, *, na_rm: Any = False) -> Value:
    return numbers(sd(memory, x, na_rm)) ** 2


def range_(memory: Memory, x: Value, *more: Value, na_rm: Any = False) -> Value:
    parts, model = in_one_unit([x, *more])
    return like(model, memory.range(np.concatenate([_checked(memory, p, na_rm) for p in parts])))


def _end_of_range(end: int) -> Callable[..., Value]:
    def extreme(memory: Memory, x: Value, *more: Value, na_rm: Any = False) -> Value:
        return take(range_(memory, x, *more, na_rm=na_rm), [end])

    return extreme


def quantile(
    memory: Memory,
    x: Value,
    probs: Any = (0, 0.25, 0.5, 0.75, 1),
    na_rm: Any = False,
    names: Any = True,
) -> Value:
    probabilities = numbers(probs)
    if not ((probabilities >= 0) & (probabilities <= 1)).all():
        raise FormulaError("probs must lie between 0 and 1.")
    return like(x, memory.quantiles(_checked(memory, x, na_rm), probabilities))


def iqr(memory: Memory, x: Value, na_rm: Any = False) -> Value:
    return _spread_of(x, np.diff(numbers(quantile(memory, x, (0.25, 0.75), na_rm))))


def scale(memory: Memory, x: Value, center: Any = None, scale: Any = None) -> Value:
    def given(argument: Any, learn: Callable[[], float], neutral: float) -> float:
        if argument is None or isinstance(argument, Logical):
            return learn() if argument is None or scalar(argument) else neutral
        return scalar(counted_like(x, argument))

    values = numbers(x)
    centred = values - given(center, lambda: memory.mean(values), 0)
    spread = given(scale, lambda: root_mean_square(memory, centred), 1)
    if spread == 0:
        raise DataError("a constant cannot be scaled.")
    return centred / spread


FUNCTIONS: dict[str, Callable[..., Value]] = {
    "mean": mean,
    "sum": total,
    "length": lambda memory, x: np.array([float(memory.recall(lambda: length(x)))]),
    "sd": sd,
    "var": var,
    "min": _end_of_range(0),
    "max": _end_of_range(1),
    "range": range_,
    "quantile": quantile,
    "median": lambda memory, x, na_rm=False: quantile(memory, x, 0.5, na_rm),
    "IQR": iqr,
    "scale": scale,
}
