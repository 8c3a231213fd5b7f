"""Dates, times and their differences, brought to one unit before they meet."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..errors import DataError, FormulaError, listing
from ..numerics.arrays import Floats
from .learning import Memory
from .limits import MAX_SEQUENCE
from .values import (
    SECONDS_A_DAY,
    TIME_UNITS,
    Duration,
    Factor,
    Instant,
    Temporal,
    Value,
    as_datetimes,
    numbers,
    seconds_of,
    texts,
    wall_clock,
)

_PERIODS = {  # numpy's unit, and how many of it
    "min": ("m", 1),
    "hour": ("h", 1),
    "day": ("D", 1),
    "week": ("D", 7),
    "month": ("M", 1),
    "quarter": ("M", 3),
    "year": ("Y", 1),
}
_PERIOD = re.compile(rf"(?:([1-9]\d{{0,5}}) )?({'|'.join(_PERIODS)})s?")


def automatic_unit(shortest_seconds: float) -> int:
    """R's unit for differences of times: the largest, up to days, that the shortest reaches."""
    units = [unit for unit in TIME_UNITS.values() if unit <= SECONDS_A_DAY]
    return max((unit for unit in units if unit <= shortest_seconds), default=1)


def named_unit(units: Value) -> int:
    matches = [unit for name, unit in TIME_UNITS.items() if name.startswith(texts(units)[0])]
    if len(matches) != 1:
        raise FormulaError(f"units must be one of {listing(TIME_UNITS)}.")
    return matches[0]


def from_wall_clock(seconds: Floats, zone: str | None) -> Floats:
    """A reading that a change of the clocks repeats is the first; one that it skips, the next."""
    if zone is None:
        return seconds
    first = np.ones(len(seconds), dtype=bool)
    local = as_datetimes(seconds).tz_localize(zone, ambiguous=first, nonexistent="shift_forward")
    return seconds_of(np.asarray(local.tz_convert(None)))


def _read_text(text: Factor, zone: str | None) -> Floats:
    """Seconds from ISO text, which is in the zone unless it states an offset."""
    times = pd.to_datetime(list(text.levels), format="ISO8601", utc=True, errors="coerce")
    if times.hasnans:
        raise DataError(f'"{text.levels[times.isna().argmax()]}" is not a date: YYYY-MM-DD.')
    seconds = seconds_of(np.asarray(times.tz_convert(None)))
    if zone is not None:
        has_offset = pd.Index(text.levels).str.contains(r":\d\d(?:\.\d+)?\s*(?:Z|[-+][\d:]+)$")
        seconds = np.where(has_offset, seconds, from_wall_clock(seconds, zone))
    return text.look_up(seconds, np.nan)


def counted_like(model: Any, value: Any) -> Floats:
    """A value in the unit and zone of another, if that is a time. A number is in them already."""
    if isinstance(model, Instant) and isinstance(value, Factor):
        return _read_text(value, model.zone) / model.seconds_per_unit
    if not (isinstance(model, Temporal) and isinstance(value, Temporal)):
        return numbers(value)
    if isinstance(model, Instant) and isinstance(value, Instant):
        if value.zone is None and model.zone is not None:
            return from_wall_clock(wall_clock(value), model.zone) / model.seconds_per_unit
        if model.zone is None and value.zone is not None:
            return wall_clock(value) / model.seconds_per_unit
    if value.seconds_per_unit == model.seconds_per_unit:
        return value.values
    return value.values * value.seconds_per_unit / model.seconds_per_unit


def finest(values: Sequence[Any]) -> Temporal | None:
    """The value whose unit and zone can hold all the others."""
    instants = [value for value in values if isinstance(value, Instant)]
    if instants:
        return min(instants, key=lambda time: (time.seconds_per_unit, time.zone is None))
    spans = [value for value in values if isinstance(value, Duration)]
    return min(spans, key=lambda span: span.seconds_per_unit, default=None)


def in_one_unit(values: Sequence[Any]) -> tuple[list[Floats], Temporal | None]:
    model = finest(values)
    return [counted_like(model, value) for value in values], model


def like(model: Any, values: Any) -> Value:
    """Numbers as the kind of time that `model` is, if it is one."""
    values = np.atleast_1d(np.asarray(values, dtype=float))
    return replace(model, values=values) if isinstance(model, Temporal) else values


def difference(memory: Memory, end: Value, start: Value, unit: int | None = None) -> Duration:
    """Days between dates. Between times, R's automatic unit for the training rows."""
    (later, earlier), model = in_one_unit([end, start])
    if not isinstance(model, Instant):
        raise DataError("dates or times are needed. For text, write as.Date(x).")
    span = Duration(later - earlier, model.seconds_per_unit)
    if unit is None and model.seconds_per_unit == 1:
        unit = automatic_unit(memory.range(np.abs(span.values))[0])
    return span if unit is None else in_unit(span, unit)


def in_unit(span: Duration, unit: int) -> Duration:
    return Duration(counted_like(replace(span, seconds_per_unit=unit), span), unit)


def difftime(memory: Memory, time1: Value, time2: Value, *, units: Any = None) -> Value:
    is_named = units is not None and texts(units) != ["auto"]
    return difference(memory, time1, time2, named_unit(units) if is_named else None)


def as_date(x: Value) -> Value:
    """The day on the calendar of the time's own zone."""
    days = Instant(np.empty(0), SECONDS_A_DAY)
    return like(days, np.floor(counted_like(days, x)))


def is_period(text: str) -> bool:
    return bool(_PERIOD.fullmatch(text))


def periods(memory: Memory, x: Instant, period: str, closed_right: bool) -> Instant:
    """The starts of the periods, such as "month" or "2 weeks", that cover the training times."""
    if closed_right:
        raise FormulaError("periods are closed on the left. Leave out right.")
    count, name = _PERIOD.findall(period)[0]
    code, size = _PERIODS[name]
    ends = wall_clock(replace(x, values=np.array(memory.range(x.values))))
    if not np.isfinite(ends).all():
        raise DataError("there are no dates to cut.")
    first, last = np.floor(ends).astype("M8[s]").astype(f"M8[{code}]").astype(np.int64).tolist()
    first -= (first + 3 * (name == "week")) % size  # 1970 began on a Thursday.
    step = size * int(count or 1)
    if (last - first) / step > MAX_SEQUENCE:
        raise FormulaError(f"there are over {MAX_SEQUENCE:,} periods. Choose longer ones.")
    starts = np.arange(first, last + step + 1, step).astype(f"M8[{code}]").astype("M8[s]")
    seconds = np.unique(from_wall_clock(seconds_of(starts), x.zone))
    return replace(x, values=seconds / x.seconds_per_unit)
