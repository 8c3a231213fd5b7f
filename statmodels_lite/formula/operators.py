"""R's operators inside a variable, with its rules for missing values."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np

from ..errors import DataError, FormulaError, quoted
from ..numerics.arrays import Floats
from . import times
from .learning import Distinct, Memory
from .limits import MAX_SEQUENCE
from .values import (
    Duration,
    Factor,
    Instant,
    Logical,
    Temporal,
    Value,
    as_labels,
    english_order,
    is_date_text,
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
    if operator == "~":
        raise FormulaError("in R, ~ is not a negation. Write ! for not, as in !(x > 1).")
    if operator == "!":
        return Logical(1 - truth(value))
    if operator == "-":
        return times.like(value if isinstance(value, Duration) else None, -numbers(value))
    return value


def truth(value: Value) -> Floats:
    return np.abs(np.sign(numbers(value)))


def check_lengths(*values: Value) -> None:
    if len(lengths := {length(value) for value in values} - {1}) > 1:
        raise FormulaError(
            f"vectors of lengths {sorted(lengths)} are combined. To test for any of several "
            "values, write x %in% c(...)."
        )


def infix(operator: str, left: Value, right: Value, memory: Memory, rows: int) -> Value:
    if operator == ":":
        return times.like(left, sequence(rows, scalar(left), scalar(right)))
    if operator == "%in%":
        return is_in(left, _distinct(memory, right))
    check_lengths(left, right)
    if operator in _COMPARISONS:
        x, y = _comparable(left, right, needs_order=operator not in ("==", "!="))
        result, unknown = _COMPARISONS[operator](x, y), np.isnan(x) | np.isnan(y)
        return Logical(np.where(unknown, np.nan, result) if unknown.any() else result)
    if operator in _ARITHMETIC:
        if isinstance(left, Temporal) or isinstance(right, Temporal):
            return _on_times(operator, left, right, memory)
        return _ARITHMETIC[operator](numbers(left), numbers(right))
    if operator[0] not in "&|":
        raise FormulaError(f"the operator {operator} is not available here.")
    x, y = truth(left), truth(right)
    decisive = float(operator[0] == "|")  # settles the answer even beside a missing value
    return Logical(np.where((x == decisive) | (y == decisive), decisive, x * y))


def _on_times(operator: str, left: Value, right: Value, memory: Memory) -> Value:
    instants = isinstance(left, Instant) + isinstance(right, Instant)
    if instants == 2 and operator == "-":
        return times.difference(memory, left, right)
    (x, y), model = times.in_one_unit([left, right])
    if instants:
        keeps_unit = instants == 1 and operator in "+-" and Factor not in (type(left), type(right))
    else:
        is_ratio = operator in ("/", "%/%") and isinstance(right, Duration)
        keeps_unit = operator != "^" and not is_ratio
    return times.like(model if keeps_unit else None, _ARITHMETIC[operator](x, y))


def check_count(count: float, rows: int) -> None:
    """A constant vector may be as long as the data."""
    if not 1 <= count <= (most := max(MAX_SEQUENCE, rows)):
        raise FormulaError(f"a vector must have from 1 to {most:,} values.")


def sequence(rows: int, start: float, stop: float, step: float | None = None) -> Floats:
    step = np.copysign(1, stop - start) if step is None else step
    steps = np.floor(np.divide(stop - start, step) + 1e-10) if stop != start else 0
    check_count(steps + 1, rows)
    return start + step * np.arange(steps + 1)


_SORTS_AS_DATE = re.compile(r"\d{4}\D\d\d\D\d\d")


def _comparable(left: Value, right: Value, needs_order: bool) -> tuple[Floats, Floats]:
    """Numbers that compare as the two values do."""
    if isinstance(left, Temporal) or isinstance(right, Temporal):
        (x, y), _ = times.in_one_unit([left, right])
        return x, y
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
        if odd := [s for s in levels if is_date_text(s) and not _SORTS_AS_DATE.match(s)]:
            raise DataError(f'"{odd[0]}" is a date as text, which sorts wrongly. Convert it first.')
        levels.sort(key=english_order)
    x, y = (side.with_levels(levels).look_up(np.arange(len(levels)), np.nan) for side in sides)
    return x, y


def _distinct(memory: Memory, value: Value) -> Value:
    """The values that a column held in training, in all its rows."""
    if isinstance(value, Factor):
        held = (value.levels[code] if code >= 0 else None for code in np.unique(value.codes))
        return Factor.of_text(memory.recall(lambda: dict.fromkeys(held)))
    known = memory.recall(lambda: Distinct(np.unique(numbers(value)))).values
    return Logical(known) if isinstance(value, Logical) else times.like(value, known)


def is_in(left: Value, right: Value) -> Logical:
    x, y = _comparable(left, right, needs_order=False)
    return Logical(np.isin(x, y) | (np.isnan(x) & is_missing(right).any()))
