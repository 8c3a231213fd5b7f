"""Functions that work row by row, and those that build constants."""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np
from scipy import special

from ...errors import DataError, FormulaError
from ...numerics.arrays import Floats, Ints
from .. import times
from ..indexing import columns_of
from ..learning import Memory
from ..limits import MAX_SEQUENCE
from ..operators import check_count, check_lengths, sequence, truth
from ..values import (
    Duration,
    Factor,
    Instant,
    Logical,
    Matrix,
    Value,
    as_labels,
    english_order,
    is_date_text,
    is_dressed_number,
    is_missing,
    length,
    numbers,
    read_number,
    relabelled,
    scalar,
    take,
    whole,
)

_MATHEMATICS: dict[str, Callable[[Floats], Floats]] = {
    **{name: getattr(np, name) for name in ["log2", "log10", "log1p", "exp", "expm1", "sqrt"]},
    **{name: getattr(np, name) for name in ["abs", "sign", "floor", "trunc", "sin", "cos", "tan"]},
    **{name: getattr(np, name) for name in ["asin", "acos", "atan", "sinh", "cosh", "tanh"]},
    "asinh": np.asinh,
    "atanh": np.atanh,
    "ceiling": np.ceil,
    "qlogis": special.logit,
    "plogis": special.expit,
    "qnorm": special.ndtri,
    "pnorm": special.ndtr,
    "lgamma": special.gammaln,
    "offset": lambda x: x,
}


_MEASUREMENT = re.compile(r"\s*[-+<>]?\s*[\d.,]*\d\s*[^\d\s]{1,8}\s*|\s*[<>]=?\s*[\d.,]+")
_KEEP_UNITS = {"abs", "floor", "ceiling", "trunc"}


def _of_numbers(name: str, function: Callable[[Floats], Floats]) -> Callable[[Value], Value]:
    return lambda x: times.like(x if name in _KEEP_UNITS else None, function(numbers(x)))


def _parallel(strict: np.ufunc, lenient: np.ufunc) -> Callable[..., Value]:
    def extreme(x: Value, *more: Value, na_rm: Any = False) -> Value:
        check_lengths(x, *more)
        parts, model = times.in_one_unit([x, *more])
        return times.like(model, reduce(lenient if scalar(na_rm) else strict, parts))

    return extreme


def log(x: Value, base: Any = np.e) -> Value:
    exact = {np.e: np.log, 2: np.log2, 10: np.log10}.get(scalar(base))
    return exact(numbers(x)) if exact else np.log(numbers(x)) / np.log(scalar(base))


def round_(x: Value, digits: Any = 0) -> Value:
    """The nearer of the two candidates as floats, and the even one at a tie, as in R."""
    values, scale = numbers(x), 10.0 ** whole(digits, "digits", -300, 300)
    floor = np.floor(values * scale)
    down, up = floor / scale, np.ceil(values * scale) / scale
    excess = (values - down) - (up - values)
    return times.like(x, np.where((excess < 0) | ((excess == 0) & (floor % 2 == 0)), down, up))


def _shared_codes(values: tuple[Value, ...]) -> tuple[list[Ints], tuple[str, ...]]:
    factors = [as_labels(value) for value in values]
    levels = sorted({level for factor in factors for level in factor.levels}, key=english_order)
    return [factor.with_levels(levels).codes for factor in factors], tuple(levels)


def ifelse(test: Value, yes: Value, no: Value) -> Value:
    check_lengths(test, yes, no)
    choice = truth(test)
    if isinstance(yes, Factor) or isinstance(no, Factor):
        codes, levels = _shared_codes((yes, no))
        return Factor(
            np.where(np.isnan(choice), -1, np.where(choice, *codes)), levels, is_text=True
        )
    parts, model = times.in_one_unit([yes, no])
    result = np.where(np.isnan(choice), np.nan, np.where(choice, *parts))
    is_logical = isinstance(yes, Logical) and isinstance(no, Logical)
    return Logical(result) if is_logical else times.like(model, result)


def combine(rows: int, first: Value, *more: Value) -> Value:
    values = (first, *more)
    check_count(sum(map(length, values)), rows)
    if any(isinstance(value, Factor) for value in values) and not isinstance(first, Instant):
        codes, levels = _shared_codes(values)
        return Factor(np.concatenate(codes), levels, is_text=True)
    parts, model = times.in_one_unit(values)
    is_logical = all(isinstance(value, Logical) for value in values)
    return (
        Logical(np.concatenate(parts)) if is_logical else times.like(model, np.concatenate(parts))
    )


def seq(rows: int, from_: Any = 1, to: Any = None, by: Any = None, length_out: Any = None) -> Value:
    model = times.finest([from_, to])
    start, stop, step = (
        None if part is None else scalar(times.counted_like(model, part))
        for part in (from_, to, by)
    )
    assert start is not None
    if length_out is None:
        start, stop = (1, start) if stop is None else (start, stop)
        return times.like(model, sequence(rows, start, stop, step))
    count = whole(length_out, "length.out", 1, max(MAX_SEQUENCE, rows))
    if stop is None:
        return times.like(model, start + np.arange(count) * (1.0 if step is None else step))
    return times.like(model, np.linspace(start, stop, count))


def cbind(arguments: list[tuple[str, Value]]) -> Value:
    if len({length(value) for _, value in arguments}) != 1:
        raise FormulaError("cbind needs columns of one length.")
    columns, names = list[Any](), list[str]()
    for name, value in arguments:
        if isinstance(value, Matrix) and len(value.names) > 1:
            columns, names = [*columns, *value.columns], [*names, *value.names]
        else:
            columns, names = [*columns, numbers(value)], [*names, name]
    numbered = (str(i + 1) for i in range(len(names)))
    return Matrix(tuple(columns), tuple(names if any(names) else numbered))


def as_numeric(memory: Memory, x: Value, *, units: Any = None) -> Floats:
    if units is not None:
        if not isinstance(x, Duration):
            raise FormulaError("units applies only to a difference of dates or times.")
        x = times.in_unit(x, times.named_unit(units))
        memory.time_unit = x.seconds_per_unit
    if not isinstance(x, Factor):
        return numbers(x)
    known = memory.recall(lambda: _levels_to_count(x))
    if x.is_text and (not known or _has_number(known)):
        return x.look_up([read_number(level) for level in x.levels], np.nan)
    return _codes(x, list(known))


def _plain(x: Value) -> Value:
    return x if isinstance(x, Logical) else numbers(x)


def row_sums(x: Value) -> Floats:
    return np.sum(x.columns, axis=0, dtype=float) if isinstance(x, Matrix) else numbers(x)


def unclass(memory: Memory, x: Value) -> Value:
    """The codes of a factor, whatever its labels look like."""
    if not isinstance(x, Factor):
        return x if isinstance(x, Matrix) else _plain(x)
    return _codes(x, list(memory.recall(lambda: dict.fromkeys(x.levels))))


def _codes(x: Factor, known: list[str]) -> Floats:
    coded = x.with_levels(known)
    if (unseen := (coded.codes < 0) & (x.codes >= 0)).any():
        level = x.levels[x.codes[unseen.argmax()]]
        raise DataError(f'the level "{level}" was not in the training data.')
    return coded.look_up(np.arange(1.0, len(known) + 1), np.nan)


def _has_number(levels: Iterable[str]) -> bool:
    return not all(np.isnan(read_number(level)) for level in levels)


def _levels_to_count(x: Factor) -> dict[str, None]:
    """The levels whose codes are meant. Text that holds a number has none, and is read instead."""
    for level in filter(lambda level: np.isnan(read_number(level)), x.levels):
        if is_date_text(level):
            raise DataError(f'"{level}" is a date as text. Convert it first, as with as.Date(x).')
        if is_dressed_number(level) or (x.is_text and _MEASUREMENT.fullmatch(level)):
            raise DataError(
                f'"{level}" is not a plain number. Remove units, currency signs, percent signs '
                "and separators first, and write the decimal mark as a point."
            )
    return {} if x.is_text and _has_number(x.levels) else dict.fromkeys(x.levels)


def as_logical(x: Value) -> Value:
    if isinstance(x, Factor):
        meanings = {"true": 1.0, "t": 1.0, "false": 0.0, "f": 0.0}
        return Logical(x.look_up([meanings.get(s.lower(), np.nan) for s in x.levels], np.nan))
    return Logical(truth(x))


def _edited(x: Value, edit: Callable[[str], str]) -> Value:
    factor = as_labels(x)
    text = relabelled(factor.codes, [edit(level) for level in factor.levels])
    return replace(text, is_text=True).with_levels(sorted(text.levels, key=english_order))


def substr(x: Value, start: Value, stop: Value) -> Value:
    return _edited(x, lambda text: text[max(int(scalar(start)), 1) - 1 : int(scalar(stop))])


def rep(rows: int, x: Value, times: Any = 1, each: Any = 1) -> Value:
    counts = [whole(count, "a count", 1, max(MAX_SEQUENCE, rows)) for count in (times, each)]
    check_count(length(x) * counts[0] * counts[1], rows)
    return take(x, np.tile(np.repeat(np.arange(length(x)), counts[1]), counts[0]))


FUNCTIONS: dict[str, Callable[..., Value]] = {
    **{name: _of_numbers(name, function) for name, function in _MATHEMATICS.items()},
    "I": lambda x: x,
    "log": log,
    "round": round_,
    "pmin": _parallel(np.minimum, np.fmin),
    "pmax": _parallel(np.maximum, np.fmax),
    "ifelse": ifelse,
    "is.na": lambda x: Logical(is_missing(x)),
    "is.finite": lambda x: Logical(np.isfinite(numbers(x))),
    "c": combine,
    "seq": seq,
    "rep": rep,
    "cbind": cbind,
    "as.numeric": as_numeric,
    "as.double": as_numeric,
    "unclass": unclass,
    "as.matrix": lambda x: x,
    "as.vector": lambda x: _edited(x, str) if isinstance(x, Factor) else _plain(x),
    "rowSums": row_sums,
    "rowMeans": lambda x: row_sums(x) / (len(x.names) if isinstance(x, Matrix) else 1),
    "[": columns_of,
    "as.integer": lambda memory, x: np.trunc(as_numeric(memory, x)),
    "as.logical": as_logical,
    "as.character": lambda x: _edited(x, str),
    "as.Date": times.as_date,
    "difftime": times.difftime,
    "tolower": lambda x: _edited(x, str.lower),
    "toupper": lambda x: _edited(x, str.upper),
    "trimws": lambda x: _edited(x, str.strip),
    "substr": substr,
}
