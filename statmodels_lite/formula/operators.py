"""R's operators inside a variable, with its rules for missing values."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from ..errors import DataError, FormulaError, quoted
from ..numerics.arrays import Floats
from .limits import MAX_SEQUENCE
from .values import (
    Factor,
    Instant,
    Logical,
    Value,
    as_labels,
    english_order,
    is_missing,
    length,
    numbers,
    scalar,
)

_ARITHMETIC: dict[str, Callable[[Floats, Floats], Floats]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "^": lambda x, y: x ** (y.item() if len(y) == 1 else y),
    "%%": np.mod,
    "%/%": lambda x, y: np.where(y == 0, x / y, np.floor_divide(x, y)),
}
_COMPARISONS: dict[str, Callable[[Floats, Floats], Any]] = {
    "==": np.equal,
    "!=": np.not_equal,
    "<": np.less,
    ">": np.greater,
    "<=": np.less_equal,
    ">=": np.greater_equal,
}


def prefix(operator: str, value: Value) -> Value:
    if operator == "!":
        return Logical(1 - truth(value))
    return -numbers(value) if operator == "-" else value


def truth(value: Value) -> Floats:
    return np.abs(np.sign(numbers(value)))


def check_lengths(*values: Value) -> None:
    if len(lengths := {length(value) for value in values} - {1}) > 1:
        raise FormulaError(
            f"vectors of lengths {sorted(lengths)} are combined. To test for any of several "
            "values, write x %in% c(...)."
        )


def infix(operator: str, left: Value, right: Value) -> Value:
    if operator == ":":
        return sequence(scalar(left), scalar(right))
    if operator == "%in%":
        return _is_in(left, right)
    check_lengths(left, right)
    if operator in _COMPARISONS:
        x, y = _comparable(left, right, needs_order=operator not in ("==", "!="))
        result, unknown = _COMPARISONS[operator](x, y), np.isnan(x) | np.isnan(y)
        return Logical(np.where(unknown, np.nan, result) if unknown.any() else result)
    if operator in _ARITHMETIC:
        if isinstance(left, Instant) and isinstance(right, Instant):
            left, right = _comparable(left, right, needs_order=True)
        return _ARITHMETIC[operator](numbers(left), numbers(right))
    if operator[0] not in "&|":
        raise FormulaError(f"the operator {operator} is not available here.")
    x, y = truth(left), truth(right)
    decisive = float(operator[0] == "|")  # settles the answer even beside a missing value
    return Logical(np.where((x == decisive) | (y == decisive), decisive, x * y))


def sequence(start: float, stop: float, step: float | None = None) -> Floats:
    step = np.copysign(1, stop - start) if step is None else step
    steps = np.floor(np.divide(stop - start, step) + 1e-10) if stop != start else 0
    if not 0 <= steps < MAX_SEQUENCE:
        raise FormulaError(f"a sequence must have from 1 to {MAX_SEQUENCE:,} values.")
    return start + step * np.arange(steps + 1)


def in_units(value: Any, seconds_per_unit: int) -> Floats:
    """A date, a time or its ISO text, counted in days or seconds."""
    if isinstance(value, Factor):
        times = pd.to_datetime(list(value.levels), format="ISO8601", utc=True, errors="coerce")
        if times.hasnans:
            raise DataError(f'"{value.levels[times.isna().argmax()]}" is not a date: YYYY-MM-DD.')
        seconds = (times - pd.Timestamp(0, tz="UTC")).total_seconds()
        return value.look_up(seconds, np.nan) / seconds_per_unit
    if isinstance(value, Instant) and value.seconds_per_unit != seconds_per_unit:
        return value.values * value.seconds_per_unit / seconds_per_unit
    return numbers(value)


def _comparable(left: Value, right: Value, needs_order: bool) -> tuple[Floats, Floats]:
    """Numbers that compare as the two values do."""
    if units := [side.seconds_per_unit for side in (left, right) if isinstance(side, Instant)]:
        return in_units(left, min(units)), in_units(right, min(units))
    factors = [side for side in (left, right) if isinstance(side, Factor)]
    ordered = [factor for factor in factors if factor.ordered]
    if not factors or (needs_order and not ordered and len(factors) == 1):
        return numbers(left), numbers(right)
    sides = as_labels(left), as_labels(right)
    levels = list(dict.fromkeys(sides[0].levels + sides[1].levels))
    if needs_order and ordered:
        if unknown := [level for level in levels if level not in ordered[0].levels]:
            raise DataError(f"{quoted(unknown)} is not among {quoted(ordered[0].levels)}.")
        levels = list(ordered[0].levels)
    elif needs_order:
        if not all(factor.is_text for factor in factors):
            raise DataError("the levels have no order. Give them one with ordered(x, levels).")
        levels.sort(key=english_order)
    x, y = (side.with_levels(levels).look_up(np.arange(len(levels)), np.nan) for side in sides)
    return x, y


def _is_in(left: Value, right: Value) -> Logical:
    x, y = _comparable(left, right, needs_order=False)
    return Logical(np.isin(x, y) | (np.isnan(x) & is_missing(right).any()))
