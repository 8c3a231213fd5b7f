"""Let a caller see the units of time that fits choose, since other rows may choose others."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar

from ..errors import ModelError
from .frozen import Categories, Numbers

_seen: ContextVar[dict[str, int] | None] = ContextVar("time_units", default=None)


@contextmanager
def held_alike() -> Iterator[None]:
    """Within this, a variable must count time in one unit in every fit."""
    token = _seen.set({})
    try:
        yield
    finally:
        _seen.reset(token)


def check(variables: Mapping[str, Categories | Numbers]) -> None:
    if (seen := _seen.get()) is None:
        return
    for label, variable in variables.items():
        unit = variable.seconds_per_unit if isinstance(variable, Numbers) else None
        if unit and seen.setdefault(label, unit) != unit:
            raise ModelError(
                f"{label} counts another unit of time in a resample than in the data. Fit with "
                'subset=rows, or name the unit, as in as.numeric(x, units = "hours").'
            )
