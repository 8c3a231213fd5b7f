"""The kinds of value that an expression can have. A constant is a vector of length one."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ..errors import DataError, FormulaError
from ..numerics.arrays import Array, Floats, Ints, Mask
from ..numerics.digits import format_number

SECONDS_A_DAY = 86_400
TIME_UNITS = {"secs": 1, "mins": 60, "hours": 3_600, "days": SECONDS_A_DAY, "weeks": 604_800}

_CURRENCY = "[$€£¥₹]|USD|EUR|GBP|CHF"
_DRESSED_NUMBER = re.compile(
    rf"[\s(]*[-+−]?\s*(?:[A-Z]{{0,2}}{_CURRENCY})?\s*[-+−]?[.,]?\d[\d.,'’\s]*"
    rf"(?:[eE][-+]?\d+)?(?:%|{_CURRENCY})?[\s)]*"
)
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    r"(?:\d{4}([-/.])\d\d?\1\d\d?|\d\d?([-/.])\d\d?\2(?:\d{4}|\d\d)"
    rf"|\d\d?[-. ]*{_MONTH}[-, ]*\d{{2,4}}|{_MONTH} \d\d?,? \d{{4}})(?:[T, ]+\d\d?:\d\d.*)?",
    re.IGNORECASE,
)


@dataclass(frozen=True, eq=False)
class Logical:
    values: Array  # booleans, or 0, 1 and NaN


@dataclass(frozen=True, eq=False)
class Instant:
    """Dates in days, or times in seconds, since 1970 began. With a zone, it began in UTC."""

    values: Floats
    seconds_per_unit: int
    zone: str | None = None


@dataclass(frozen=True, eq=False)
class Duration:
    """R's difftime."""

    values: Floats
    seconds_per_unit: int


@dataclass(frozen=True, eq=False)
class Matrix:
    columns: tuple[Array, ...]
    names: tuple[str, ...]
    row_labels: Any = None  # of a matrix from `env`, which may hold contrasts


@dataclass(frozen=True, eq=False)
class Factor:
    """Labels as codes into `levels`, with -1 for missing. Plain text is held this way too."""

    codes: Ints
    levels: tuple[str, ...]
    ordered: bool = False
    is_text: bool = False
    contrast: Any = None
    has_numeric_levels: bool = False

    @classmethod
    def of_text(cls, labels: Iterable[str | None]) -> Factor:
        codes, levels = pd.factorize(np.array(list(labels), dtype=object))
        return cls(codes, tuple(levels), is_text=True)

    def look_up(self, per_level: Any, missing: Any) -> Array:
        return np.append(per_level, missing).take(self.codes)

    def with_levels(self, levels: Sequence[str]) -> Factor:
        """The same labels under other levels. A label that is not among them becomes missing."""
        if tuple(levels) == self.levels:
            return self
        position = {level: code for code, level in enumerate(levels)}
        codes = [position.get(level, -1) for level in self.levels]
        recoded = np.array([*codes, -1], np.min_scalar_type(-len(levels) - 1)).take(self.codes)
        return replace(self, codes=recoded, levels=tuple(levels))

    def led_by(self, levels: Sequence[str]) -> Factor:
        """The known levels first, then any others, which a design will refuse if they occur."""
        return self.with_levels(list(dict.fromkeys([*levels, *self.levels])))


# Plain numbers keep the dtype of their column, so that reading one copies nothing.
Value = Array | Logical | Instant | Duration | Matrix | Factor
Temporal = Instant | Duration


def length(value: Value) -> int:
    if isinstance(value, Factor):
        return len(value.codes)
    if isinstance(value, Matrix):
        return len(value.columns[0])
    return len(value if isinstance(value, np.ndarray) else value.values)


def take(value: Value, positions: Any) -> Value:
    if isinstance(value, Factor):
        return replace(value, codes=value.codes[positions])
    if isinstance(value, Matrix):
        return Matrix(tuple(column[positions] for column in value.columns), value.names)
    if isinstance(value, np.ndarray):
        return value[positions]
    return replace(value, values=value.values[positions])


def is_missing(value: Value) -> Mask:
    if isinstance(value, Factor):
        return value.codes < 0
    if isinstance(value, Matrix):
        return np.logical_or.reduce([np.isnan(column) for column in value.columns])
    return np.isnan(value if isinstance(value, np.ndarray) else value.values)


def numbers(value: Any) -> Floats:
    """The value as float64, for arithmetic."""
    if isinstance(value, Factor):
        odd = [level for level in value.levels if np.isnan(read_number(level))] or value.levels
        example = f', such as "{odd[0]}"' if odd else ""
        raise DataError(
            f"numbers are needed, but it holds labels{example}. If the column should be numbers "
            "or dates, convert it first."
        )
    if isinstance(value, Matrix):
        if len(value.columns) > 1:
            raise FormulaError("one column is needed, but it has several.")
        value = value.columns[0]
    plain = value.values if isinstance(value, Logical | Temporal) else value
    return np.atleast_1d(np.asarray(plain, dtype=float))


def read_number(text: str) -> float:
    is_number = re.fullmatch(r"\s*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?\s*", text)
    return float(text) if is_number else np.nan


def is_dressed_number(text: str) -> bool:
    """Whether text is a number, once separators and currency and percent signs are allowed for."""
    return bool(_DRESSED_NUMBER.fullmatch(text))


def is_date_text(text: str) -> bool:
    return bool(_DATE.fullmatch(text.strip()))


def scalar(value: Any) -> float:
    values = numbers(value)
    if len(values) != 1 or not np.isfinite(values[0]):
        raise FormulaError("an argument that must be one finite number is not.")
    return float(values[0])


def whole(value: Any, name: str, least: int, most: int) -> int:
    number = scalar(value)
    if not (number.is_integer() and least <= number <= most):
        raise FormulaError(f"{name} must be a whole number from {least} to {most:,}.")
    return int(number)


def _is_long(number: float) -> bool:
    return float(f"{number:.15g}") != number


def number_labels(values: Array) -> list[str]:
    if values.dtype.kind in "iu":
        return [str(value) for value in values.tolist()]
    short = (np.abs(values) < 1e5) & (values == np.round(values))
    for i in np.flatnonzero((np.abs(values) >= 1e15) & (np.abs(values) < 2**53)):
        short[i] = _is_long(values[i]) and values[i] % 1 == 0  # an ID, all of whose digits count
    return [str(int(x)) if s else format_number(x, 15) for x, s in zip(values.tolist(), short)]


def distinct(value: Value) -> tuple[Ints, Array]:
    """Codes into the sorted distinct numbers of a value."""
    codes, uniques = pd.factorize(value if isinstance(value, np.ndarray) else numbers(value), True)
    if uniques.dtype.kind == "f" and any(
        map(_is_long, uniques[(uniques >= 2**53) & (uniques < 2**64)])
    ):
        raise DataError(
            "these numbers are too long to be told apart as floats, which whole numbers with gaps "
            "become. Drop the rows with gaps, or convert the column to text."
        )
    return codes, uniques


def labels_like(value: Value, values: Array) -> list[str]:
    """Numbers written as the kind of value that they came from."""
    if isinstance(value, Instant):
        times = as_datetimes(wall_clock(replace(value, values=values)))
        return [str(time).removesuffix(" 00:00:00") for time in times]
    return number_labels(values)


def as_datetimes(seconds: Floats) -> pd.DatetimeIndex:
    """In microseconds, which unlike nanoseconds reach the year 9999."""
    whole = np.floor(seconds)
    fraction = np.round((seconds - whole) * 1e6).astype("m8[us]")
    return pd.DatetimeIndex(whole.astype("M8[s]") + fraction)


def seconds_of(spans: Array) -> Floats:
    """Of numpy's time spans, or of its times since 1970."""
    spans = spans if spans.dtype.kind == "m" else spans - np.datetime64(0, "s")
    second = np.timedelta64(1, "s")
    whole = spans.astype("m8[s]")  # apart from the fraction, so that every unit rounds alike
    return whole / second + (spans - whole) / second


def wall_clock(time: Instant) -> Floats:
    """Seconds since 1970 on the clocks of the time's zone."""
    seconds = time.values * time.seconds_per_unit
    if time.zone is None:
        return seconds
    local = as_datetimes(seconds).tz_localize("UTC").tz_convert(time.zone)
    return seconds_of(np.asarray(local.tz_localize(None)))


def relabelled(codes: Ints, labels: Sequence[str], ordered: bool = False) -> Factor:
    """A factor in which equal labels share a level."""
    return Factor(codes, tuple(labels), ordered).with_levels(list(dict.fromkeys(labels)))


def as_labels(value: Value) -> Factor:
    """A value as a factor of the levels that it holds here."""
    if isinstance(value, Factor):
        return value
    if isinstance(value, Logical):
        codes = value.values if value.values.dtype == bool else np.nan_to_num(value.values, nan=-1)
        return Factor(codes.astype(np.int8), ("FALSE", "TRUE"))
    codes, uniques = distinct(value)
    return relabelled(codes, labels_like(value, uniques))


def texts(value: Value) -> list[str]:
    factor = as_labels(value)
    return [factor.levels[code] if code >= 0 else "NA" for code in factor.codes]


# Unicode's default order for ASCII signs, moved below the digits.
_SIGNS = str.maketrans(
    "\t\n _-,;:!?.'\"()[]{}@*/\\&#%`^+<=>|~$", "".join(map(chr, range(1, 36)))
) | str.maketrans({"ø": "o", "æ": "ae", "œ": "oe", "ł": "l", "đ": "d"})


def english_order(label: str) -> tuple[str, str, str]:
    """The sort key of an English locale: letters, then accents, then lower case before upper."""
    letters = accented = label.casefold()
    if not label.isascii():
        accented = unicodedata.normalize("NFKD", accented)
        letters = "".join(char for char in accented if not unicodedata.combining(char))
    return letters.translate(_SIGNS), accented, label.swapcase()
