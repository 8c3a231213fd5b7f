"""What kind of thing each column held in training, and holding new data to it."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..errors import DataError, quoted, warn
from ..formula.operators import in_units
from ..formula.values import (
    SECONDS_A_DAY,
    Factor,
    Instant,
    Logical,
    Value,
    as_labels,
    english_order,
    is_missing,
    length,
    read_number,
)

_SECONDS = {"dates": SECONDS_A_DAY, "times": 1}
_FEW_LABELS = 20
_DRESSED_NUMBER = re.compile(
    r"[\s(]*[-+−]?\s*(?:[A-Z]{0,2}[$€£¥₹]|USD|EUR|GBP|CHF)?\s*[-+−]?[.,]?\d[\d.,'’\s]*"
    r"(?:[eE][-+]?\d+)?(?:[$€£¥₹%]|USD|EUR|GBP|CHF)?[\s)]*"
)


def kind_of(value: Value) -> str:
    if isinstance(value, Instant):
        return "times" if value.seconds_per_unit == 1 else "dates"
    if isinstance(value, Factor):
        return "labels"
    return "booleans" if isinstance(value, Logical) else "numbers"


@dataclass(frozen=True)
class ColumnType:
    kind: str = "numbers"
    levels: tuple[str, ...] = ()
    ordered: bool = False
    is_text: bool = False

    @classmethod
    def of(cls, value: Value) -> "ColumnType":
        if isinstance(value, Factor):
            return cls("labels", value.levels, value.ordered, value.is_text)
        return NUMBERS if isinstance(value, np.ndarray) else cls(kind_of(value))

    def __add__(self, other: "ColumnType") -> "ColumnType":
        # A partition that holds nothing but missing values reads as numbers.
        if self.kind != other.kind or self.levels == other.levels:
            return other if self.kind == "numbers" else self
        return replace(self, levels=joined_levels(self.levels, other.levels))

    def in_order(self) -> "ColumnType":
        if not self.is_text:
            return self
        return replace(self, levels=tuple(sorted(self.levels, key=english_order)))

    def conform(self, name: str, value: Value) -> Value:
        kind = kind_of(value)
        if kind != self.kind:
            value = self._converted(name, value, kind)
        if not isinstance(value, Factor):
            return value
        led = value if value.levels == self.levels else value.led_by(self.levels)
        return Factor(led.codes, led.levels, self.ordered, self.is_text)

    def _converted(self, name: str, value: Value, kind: str) -> Value:
        if is_missing(value).all():
            value = np.full(length(value), np.nan)
            if self.kind in ("numbers", "booleans"):
                return value if self.kind == "numbers" else Logical(value)
        elif not (kind in _SECONDS and self.kind in _SECONDS) and not (
            self.kind == "labels" and set(as_labels(value).levels) <= set(self.levels)
        ):
            raise DataError(
                f"{name} holds {kind} here, but held {self.kind} when the model was fitted. "
                "Give it the same type."
            )
        if self.kind == "labels":
            return as_labels(value)
        return Instant(in_units(value, _SECONDS[self.kind]), _SECONDS[self.kind])


NUMBERS = ColumnType()


def joined_levels(left: Sequence[str], right: Sequence[str]) -> tuple[str, ...]:
    """The levels of two partitions: the longer list if it holds the other, else sorted."""
    union = {*left, *right}
    for levels in filter(lambda levels: len(levels) == len(union), (left, right)):
        return tuple(levels)
    if np.isnan([read_number(level) for level in union]).any():
        return tuple(sorted(union, key=english_order))
    return tuple(sorted(union, key=lambda level: (read_number(level), level)))


def check_text(name: str, levels: Sequence[str], rows: int) -> None:
    """Refuse plain text that is really numbers, or a name for each row."""
    if len(levels) <= _FEW_LABELS:
        return
    meant = f"If each value is meant as a level, write factor({name}) or use a category dtype."
    sample = levels[:: -(-len(levels) // 2000)]
    numeric = [level for level in sample if _DRESSED_NUMBER.fullmatch(level)]
    if len(numeric) > len(sample) / 2 and not all(level.strip().isdigit() for level in levels):
        raise DataError(f"{name} holds numbers as text, {_cause(levels, numeric)} {meant}")
    if len(levels) > 0.9 * rows:
        raise DataError(
            f'{name} has its own text in nearly every row, such as "{levels[0]}", like an ID. '
            f"Leave it out, as in y ~ . - {name}, or convert it with pd.to_numeric or "
            f"pd.to_datetime. {meant}"
        )


def _cause(levels: Sequence[str], numeric: Sequence[str]) -> str:
    for level in filter(lambda level: not _DRESSED_NUMBER.fullmatch(level), levels):
        return (
            f'because of values such as "{level}". Read the file with na_values=["{level}"], '
            "or convert it with pd.to_numeric(..., errors='coerce')."
        )
    dressed = [level for level in numeric if np.isnan(read_number(level))]
    for level in filter(re.compile(r"[-+\d. ]*,(\d{1,2}|\d{4,})\s*").fullmatch, dressed):
        return f'with decimal commas, such as "{level}". Read the file with decimal=",".'
    if dressed:
        return (
            f'such as "{dressed[0]}". Remove currency signs, percent signs and thousands '
            "separators, then convert it with pd.to_numeric."
        )
    return f'such as "{numeric[0]}". Convert it with pd.to_numeric.'


def warn_of_lookalikes(name: str, levels: Sequence[str]) -> None:
    groups = defaultdict(list)
    for level in levels:
        groups["".join(level.casefold().split())].append(level)
    if len(groups) < len(levels):
        alike = "; ".join([quoted(group) for group in groups.values() if len(group) > 1][:5])
        warn(
            f"{name} has levels that differ only in case or spaces, and are kept apart: {alike}. "
            "To merge them, clean the column with .str.strip().str.lower()."
        )
