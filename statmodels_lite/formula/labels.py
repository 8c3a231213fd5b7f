"""Arguments that carry labels are matched by them, or refused."""

import numbers
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from ..errors import DataError, is_flag, quoted
from .values import read_number


def _position(key: Any, known: dict[str, int], by_number: dict[float, int]) -> int | None:
    if is_flag(key):
        return known.get(str(key).upper())
    if isinstance(key, numbers.Real) and str(key) not in known:
        return by_number.get(float(f"{float(key):.15g}"))
    return known.get(str(key), known.get(str(key).removesuffix(" 00:00:00")))


def label_positions(keys: Sequence[Any], labels: Sequence[str]) -> list[int | None]:
    """Where each key stands among labels, which are R's text for numbers, booleans and dates."""
    known = {label: position for position, label in enumerate(labels)}
    by_number = {read_number(label): position for label, position in known.items()}
    return [_position(key, known, by_number) for key in keys]


def is_unlabelled(index: Any) -> bool:
    """Whether an axis has the 0, 1, 2, ... that pandas gives to plain values."""
    return index.dtype.kind in "iu" and index.equals(pd.RangeIndex(len(index)))


def aligned(
    what: str, given: Any, labels: Sequence[str], fill: Any = None, allows_others: bool = False
) -> Any:
    """A mapping, a Series or the rows of a frame in the order of the labels. Others are as given.

    A label that is not named gets `fill`, if there is one.
    """
    if isinstance(given, Mapping):
        given = pd.Series(list(given.values()), pd.Index(list(given), object, tupleize_cols=False))
    if not isinstance(given, pd.Series | pd.DataFrame):
        return given
    positions = label_positions(given.index.tolist(), labels)
    found = [position for position in positions if position is not None]
    is_whole = fill is not None or len(found) == len(labels)
    is_known = allows_others or len(found) == len(positions)
    if is_whole and is_known and len(set(found)) == len(found):
        named = given.iloc[[position is not None for position in positions]]
        return named.set_axis(found).reindex(range(len(labels)), fill_value=fill)
    if is_unlabelled(given.index):
        return given
    raise DataError(f"{what} has the labels {quoted(given.index)}, but needs {quoted(labels)}.")
