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


@dataclass(frozen=True, eq=False)
class Logical:
    values: Array  # booleans, or 0, 1 and NaN


@dataclass(frozen=True, eq=False)
class Instant:
    """Dates in days, or times in seconds, since 1970 began in UTC."""

    values: Floats
    seconds_per_unit: int


@dataclass(frozen=True, eq=False)
class Matrix:
    columns: tuple[Array, ...]
    names: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Factor:
    """Labels as codes into `levels`, with -1 for missing. Plain text is held this way too."""

    codes: Ints
    levels: tuple[str, ...]
    ordered: bool = False
    is_text: bool = False
    contrast: Any = None

    @classmethod
    def of_text(cls, labels: Iterable[str | None]) -> "Factor":
        codes, levels = pd.factorize(np.array(list(labels), dtype=object))
        return cls(codes, tuple(levels), is_text=True)

    def look_up(self, per_level: Any, missing: Any) -> Array:
        return np.append(per_level, missing).take(self.codes)

    def with_levels(self, levels: Sequence[str]) -> "Factor":
        """The same labels under other levels. A label that is not among them becomes missing."""
        if tuple(levels) == self.levels:
            return self
        position = {level: code for code, level in enumerate(levels)}
        codes = [position.get(level, -1) for level in self.levels]
        recoded = np.array([*codes, -1], np.min_scalar_type(-len(levels) - 1)).take(self.codes)
        return replace(self, codes=recoded, levels=tuple(levels))

    def led_by(self, levels: Sequence[str]) -> "Factor":
        """The known levels first, then any others, which a design will refuse if they occur."""
        return self.with_levels(list(dict.fromkeys([*levels, *self.levels])))


# Plain numbers keep the dtype of their column, so that reading one copies nothing.
Value = Array | Logical | Instant | Matrix | Factor


def length(value: Value) -> int:
    if isinstance(value, Factor):
        return len(value.codes)
    if isinstance(value, Matrix):
        return len(value.columns[0])
    return len(value if isinstance(value, np.ndarray) else value.values)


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
            f"numbers are needed, but it holds labels{example}. Convert the column with "
            "pd.to_numeric if it should be numeric."
        )
    if isinstance(value, Matrix):
        if len(value.columns) > 1:
            raise FormulaError("one column is needed, but it has several.")
        value = value.columns[0]
    plain = value.values if isinstance(value, Logical | Instant) else value
    return np.atleast_1d(np.asarray(plain, dtype=float))


def read_number(text: str) -> float:
    is_number = re.fullmatch(r"\s*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?\s*", text)
    return float(text) if is_number else np.nan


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


def number_labels(values: Array) -> list[str]:
    if values.dtype.kind in "iu":
        return [str(value) for value in values.tolist()]
    short = (np.abs(values) < 1e5) & (values == np.round(values))
    return [str(int(x)) if s else format_number(x, 15) for x, s in zip(values.tolist(), short)]


def distinct(value: Value) -> tuple[Ints, Array]:
    """Codes into the sorted distinct numbers of a value."""
    codes, uniques = pd.factorize(value if isinstance(value, np.ndarray) else numbers(value), True)
    return codes, uniques


def labels_like(value: Value, values: Array) -> list[str]:
    """Numbers written as the kind of value that they came from."""
    if isinstance(value, Instant):
        times = pd.to_datetime(values * value.seconds_per_unit, unit="s")
        return [str(time).removesuffix(" 00:00:00") for time in times]
    return number_labels(values)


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
