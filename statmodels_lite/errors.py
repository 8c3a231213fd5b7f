"""What the package raises and warns, and how its messages list things."""

import difflib
import inspect
import numbers
import warnings
from collections.abc import Collection, Iterable


class ModelError(ValueError):
    """A model cannot be built or used as asked. The message names the cause and the fix."""


class FormulaError(ModelError):
    """The formula is malformed, or names something unknown."""


class DataError(ModelError):
    """The data would make the result meaningless."""


class FitError(ModelError):
    """The estimates do not exist, or the fit cannot give what was asked."""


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


def check_choice(argument: str, value: object, choices: Collection[object]) -> None:
    if value not in tuple(choices):
        raise ModelError(f"{argument} must be one of {listing(map(repr, choices))}, not {value!r}.")


def check_level(level: float) -> None:
    if not (isinstance(level, numbers.Real) and 0 < float(level) < 1):
        raise ModelError(f"level must lie between 0 and 1, as in level=0.95, not {level!r}.")
