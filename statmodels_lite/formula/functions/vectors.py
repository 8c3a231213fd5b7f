"""Functions that work row by row, and those that build constants."""

from collections.abc import Callable
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np
from scipy import special

from ...errors import DataError, FormulaError
from ...numerics.arrays import Floats, Ints
from ..learning import Memory
from ..limits import MAX_SEQUENCE
from ..operators import check_lengths, in_units, sequence, truth
from ..values import (
    SECONDS_A_DAY,
    Factor,
    Instant,
    Logical,
    Matrix,
    Value,
    as_labels,
    english_order,
    is_missing,
    length,
    numbers,
    read_number,
    relabelled,
    scalar,
    texts,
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


def _of_numbers(function: Callable[[Floats], Floats]) -> Callable[[Value], Value]:
    return lambda x: function(numbers(x))


def _parallel(strict: np.ufunc, lenient: np.ufunc) -> Callable[..., Value]:
    def extreme(x: Value, *more: Value, na_rm: Any = False) -> Value:
        check_lengths(x, *more)
        return reduce(lenient if scalar(na_rm) else strict, map(numbers, (x, *more)))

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
    return np.where((excess < 0) | ((excess == 0) & (floor % 2 == 0)), down, up)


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
    result = np.where(np.isnan(choice), np.nan, np.where(choice, numbers(yes), numbers(no)))
    return Logical(result) if isinstance(yes, Logical) and isinstance(no, Logical) else result


def combine(first: Value, *more: Value) -> Value:
    values = (first, *more)
    if sum(map(length, values)) > MAX_SEQUENCE:
        raise FormulaError(f"c() may hold at most {MAX_SEQUENCE:,} values.")
    if any(isinstance(value, Factor) for value in values):
        codes, levels = _shared_codes(values)
        return Factor(np.concatenate(codes), levels, is_text=True)
    joined = np.concatenate([numbers(value) for value in values])
    return Logical(joined) if all(isinstance(value, Logical) for value in values) else joined


def seq(from_: Any = 1, to: Any = None, by: Any = None, length_out: Any = None) -> Value:
    step = None if by is None else scalar(by)
    if length_out is None:
        return (
            sequence(1, scalar(from_)) if to is None else sequence(scalar(from_), scalar(to), step)
        )
    count = whole(length_out, "length.out", 1, MAX_SEQUENCE)
    if to is None:
        return scalar(from_) + np.arange(count) * (1.0 if step is None else step)
    return np.linspace(scalar(from_), scalar(to), count)


def cbind(arguments: list[tuple[str, Value]]) -> Value:
    if len({length(value) for _, value in arguments}) != 1:
        raise FormulaError("cbind needs columns of one length.")
    columns = tuple(numbers(value) for _, value in arguments)
    names = tuple(name for name, _ in arguments)
    return Matrix(columns, names if any(names) else tuple(str(i + 1) for i in range(len(names))))


def as_numeric(memory: Memory, x: Value) -> Floats:
    if not isinstance(x, Factor):
        return numbers(x)
    known = memory.recall(lambda: dict.fromkeys(x.levels))
    # Text is read as numbers if any of it is one. Otherwise it is a factor, and gives its codes.
    if x.is_text and not all(np.isnan(read_number(level)) for level in known):
        return x.look_up([read_number(level) for level in x.levels], np.nan)
    if x.codes.max(initial=-1) >= len(known):
        raise DataError(f'the level "{x.levels[x.codes.max()]}" was not in the training data.')
    return x.look_up(np.arange(1.0, len(x.levels) + 1), np.nan)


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


def as_date(x: Value) -> Value:
    return Instant(np.floor(in_units(x, SECONDS_A_DAY)), SECONDS_A_DAY)


def rep(x: Value, times: Any = 1, each: Any = 1) -> Value:
    counts = [whole(count, "a count", 1, MAX_SEQUENCE) for count in (times, each)]
    if length(x) * counts[0] * counts[1] > MAX_SEQUENCE:
        raise FormulaError(f"rep() may give at most {MAX_SEQUENCE:,} values.")
    repeated = np.tile(
        np.repeat(texts(x) if isinstance(x, Factor) else numbers(x), counts[1]), counts[0]
    )
    return Factor.of_text(repeated.tolist()) if isinstance(x, Factor) else repeated


FUNCTIONS: dict[str, Callable[..., Value]] = {
    **{name: _of_numbers(function) for name, function in _MATHEMATICS.items()},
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
    "as.integer": lambda memory, x: np.trunc(as_numeric(memory, x)),
    "as.logical": as_logical,
    "as.character": lambda x: _edited(x, str),
    "as.Date": as_date,
    "tolower": lambda x: _edited(x, str.lower),
    "toupper": lambda x: _edited(x, str.upper),
    "trimws": lambda x: _edited(x, str.strip),
    "substr": substr,
}
