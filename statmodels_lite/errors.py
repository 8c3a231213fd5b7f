"""What the package raises and warns, and how its messages list things."""

import difflib
import inspect
import numbers
import warnings
from collections.abc import Collection, Iterable
from typing import Any

import numpy as np


class ModelError(ValueError):
    """A model cannot be built or used as asked. The message names the cause and the fix."""


class FormulaError(ModelError):
    """The formula is malformed, or names something unknown."""


class DataError(ModelError):
    """The data would make the result meaningless."""


class FitError(ModelError):
    """The estimates do not exist, or the fit cannot give what was asked."""


class ArgumentError(ModelError, TypeError):
    """An argument is of the wrong kind, or would have no effect."""


class ModelWarning(UserWarning):
    """The result stands, with something that the analyst should know."""


def warn(message: str) -> None:
    """Warn at the first line outside the package."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").startswith(f"{__package__}."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, ModelWarning, stacklevel=level)


def listing(items: Iterable[object], most: int = 8) -> str:
    texts = [str(item) for item in items]
    rest = f" and {len(texts) - most} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest


def quoted(items: Iterable[object], most: int = 8) -> str:
    return listing((f'"{item}"' for item in items), most)


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known names, or nothing."""
    spellings = {other.casefold(): other for other in known}
    near = difflib.get_close_matches(name.casefold(), spellings, n=3)
    return f" Did you mean {' or '.join(repr(spellings[key]) for key in near)}?" if near else ""


def choose[Choice](argument: str, value: Any, choices: Collection[Choice]) -> Choice:
    """The choice that a value names. As in R, text may be cut short while it stays unambiguous."""
    matches = []
    if isinstance(value, str | numbers.Real | None) and not is_flag(value):
        matches = [choice for choice in choices if choice == value]
    if not matches and isinstance(value, str) and value:
        matches = [c for c in choices if isinstance(c, str) and c.startswith(value)]
    if len(matches) != 1:
        raise ArgumentError(
            f"{argument} must be one of {listing(map(repr, choices), 12)}, not {_shown(value)}."
        )
    return matches[0]


def _shown(value: object) -> str:
    is_small = isinstance(value, str | numbers.Number | None) or is_flag(value)
    return repr(value) if is_small else f"a {type(value).__name__}"


def is_flag(value: object) -> bool:
    return isinstance(value, bool | np.bool_)


def check_flags(**flags: object) -> None:
    for name, value in flags.items():
        if not is_flag(value):
            raise ArgumentError(f"{name} must be True or False, not {_shown(value)}.")


def check_number(
    name: str, value: Any, least: float = -np.inf, most: float = np.inf, whole: bool = False
) -> None:
    is_number = isinstance(value, numbers.Real) and not is_flag(value)
    if not (is_number and least <= value <= most and not (whole and value % 1 != 0)):
        bounds = f" from {least:,}" * (least > -np.inf) + f" to {most:,}" * (most < np.inf)
        kind = "a whole number" if whole else "a number"
        raise ArgumentError(f"{name} must be {kind}{bounds}, not {_shown(value)}.")


def check_level(level: Any) -> None:
    if not (isinstance(level, numbers.Real) and 0 < float(level) < 1):
        raise ArgumentError(
            f"level must lie between 0 and 1, as in level=0.95, not {_shown(level)}."
        )


def one_or_many(given: Any) -> list[Any]:
    return [given] if np.isscalar(given) else list(given)
