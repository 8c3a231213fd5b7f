"""What kind of thing each column held in training, and holding new data to it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..errors import DataError, listing
from ..formula.times import automatic_unit, counted_like, like
from ..formula.values import (
    SECONDS_A_DAY,
    Duration,
    Factor,
    Instant,
    Logical,
    Matrix,
    Value,
    as_labels,
    english_order,
    is_missing,
    length,
    read_number,
)


def kind_of(value: Value) -> str:
    if isinstance(value, Instant):
        return "times" if value.seconds_per_unit == 1 else "dates"
    if isinstance(value, Duration):
        return "durations"
    if isinstance(value, Factor):
        return "labels"
    return "booleans" if isinstance(value, Logical) else "numbers"


@dataclass(frozen=True)
class ColumnType:
    kind: str = "numbers"
    levels: tuple[str, ...] = ()  # or the names of a matrix's columns
    ordered: bool = False
    is_text: bool = False
    zone: str | None = None
    seconds_per_unit: int | None = None  # in which durations are counted, if they are accepted
    has_numeric_levels: bool = False
    shortest: float = np.inf  # of the durations, in seconds, until their unit is settled

    @classmethod
    def of(cls, value: Value) -> ColumnType:
        if isinstance(value, np.ndarray):
            return NUMBERS
        if isinstance(value, Factor):
            is_numeric = value.has_numeric_levels
            return cls("labels", value.levels, value.ordered, value.is_text, None, None, is_numeric)
        if isinstance(value, Duration):
            unit = value.seconds_per_unit
            shortest = float(np.fmin.reduce(np.abs(value.values), initial=np.inf)) * unit
            return cls("durations", seconds_per_unit=unit, shortest=shortest)
        if isinstance(value, Matrix):
            return cls("numbers", value.names)
        return cls(kind_of(value), zone=value.zone if isinstance(value, Instant) else None)

    def __add__(self, other: ColumnType) -> ColumnType:
        """A partition of only gaps reads as numbers, and one of only midnights as dates."""
        if self.kind != other.kind:
            return other if self.kind == "numbers" or other.kind == "times" else self
        if self.seconds_per_unit and other.seconds_per_unit:
            unit = min(self.seconds_per_unit, other.seconds_per_unit)
            return replace(self, seconds_per_unit=unit, shortest=min(self.shortest, other.shortest))
        if self.levels == other.levels:
            return self
        is_numeric = self.has_numeric_levels or other.has_numeric_levels
        # Each partition sorts the categories that it holds, as pandas would sort them all.
        levels = joined_levels(self.levels, other.levels, read_number if is_numeric else str)
        return replace(self, levels=levels, has_numeric_levels=is_numeric)

    def settled(self) -> ColumnType:
        """Once all rows have been seen."""
        if self.seconds_per_unit == 1:
            return replace(self, seconds_per_unit=automatic_unit(self.shortest), shortest=np.inf)
        if self.is_text:
            return replace(self, levels=tuple(sorted(self.levels, key=english_order)))
        return self

    def conform(self, name: str, value: Value) -> Value:
        if self is NUMBERS and isinstance(value, np.ndarray):
            return value
        if (kind := kind_of(value)) != self.kind:
            value = self._converted(name, value, kind)
        if isinstance(value, Factor):
            led = value if value.levels == self.levels else value.led_by(self.levels)
            return Factor(led.codes, led.levels, self.ordered, self.is_text)
        if self.kind in ("dates", "times"):
            return self._as_instant(name, value)
        if self.seconds_per_unit and (self.kind == "durations" or kind == "durations"):
            unit = Duration(np.empty(0), self.seconds_per_unit)
            counts = counted_like(unit, value)
            return like(unit, counts) if self.kind == "durations" else counts
        return self._by_name(name, value) if isinstance(value, Matrix) and self.levels else value

    def _converted(self, name: str, value: Value, kind: str) -> Value:
        if is_missing(value).all():
            value = np.full(length(value), np.nan)
            if self.kind == "booleans":
                return Logical(value)
        elif not self._accepts(value, kind):
            raise DataError(
                f"{name} holds {kind} here, but held {self.kind} when the model was fitted. "
                "Give it the same type."
            )
        return as_labels(value) if self.kind == "labels" else value

    def _accepts(self, value: Value, kind: str) -> bool:
        if self.kind == "labels":
            return set(as_labels(value).levels) <= set(self.levels)
        if kind == "durations":
            return self.seconds_per_unit is not None
        return {kind, self.kind} == {"dates", "times"}

    def _as_instant(self, name: str, value: Value) -> Value:
        if isinstance(value, Instant) and value.zone and not self.zone:
            raise DataError(
                f"{name} has the zone {value.zone} here, but had none when the model was fitted. "
                "Convert it to the zone that was meant, and then drop the zone."
            )
        model = Instant(np.empty(0), SECONDS_A_DAY if self.kind == "dates" else 1, self.zone)
        return like(model, counted_like(model, value))

    def _by_name(self, name: str, matrix: Matrix) -> Matrix:
        """A matrix without names is taken by position."""
        numbered = tuple(str(j + 1) for j in range(len(matrix.names)))
        if matrix.names == self.levels or numbered in (matrix.names, self.levels):
            return matrix
        if sorted(matrix.names) != sorted(self.levels):
            raise DataError(
                f"{name} has the columns {listing(matrix.names)} here, but had "
                f"{listing(self.levels)} when the model was fitted."
            )
        columns = dict(zip(matrix.names, matrix.columns))
        return Matrix(tuple(columns[column] for column in self.levels), self.levels)


NUMBERS = ColumnType()


def joined_levels(
    left: Sequence[str], right: Sequence[str], key: Callable[[str], Any] | None = None
) -> tuple[str, ...]:
    """The levels of two sets of rows: the longer list if it holds the other, else sorted."""
    union = {*left, *right}
    for levels in (left, right):
        if len(levels) == len(union):
            return tuple(levels)
    if key is None and not np.isnan([read_number(level) for level in union]).any():
        key = read_number
    return tuple(sorted(sorted(union), key=key or english_order))
