"""Python functions that a formula calls."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..errors import FormulaError
from ..formula.values import Factor, Matrix, Value, is_missing, length, numbers, take, texts
from ..frames.columns import read_column
from ..numerics.arrays import Ints

_ROWS_TESTED = 64


@dataclass(frozen=True)
class OwnFunction:
    """A function from `env`. It gets an array for each argument."""

    name: str
    function: Callable[..., Any]
    is_checked: bool = False  # whether each call tests that it works row by row

    def __call__(self, size: int, /, *arguments: Value, **keywords: Value) -> Value:
        """`size` is the number of rows, which tells columns from constants."""

        def on_rows(rows: Ints | None) -> Value:
            def plain(value: Value) -> Any:
                return _plain(value if rows is None or length(value) != size else take(value, rows))

            named = {key: plain(value) for key, value in keywords.items()}
            return read_column(self.name, self.function(*map(plain, arguments), **named))

        result = on_rows(None)
        columns = [value for value in (*arguments, *keywords.values()) if length(value) == size]
        if self.is_checked and size > 1 and not _is_row_wise(on_rows, result, columns, size):
            raise FormulaError(
                f"{self.name} gives a row another value when it sees other rows beside it, so "
                "predictions would be wrong. Write it with scale, mean, sd and their kin, which "
                "remember the training rows, or add its result to the data as a column."
            )
        return result


def _plain(value: Value) -> Any:
    if isinstance(value, Factor):
        return value.look_up(np.array(value.levels, dtype=object), None)
    return np.column_stack(value.columns) if isinstance(value, Matrix) else numbers(value).copy()


def _table(value: Value) -> Any:
    """Columns × rows."""
    if isinstance(value, Factor):
        return np.array([texts(value)])
    return np.array(value.columns if isinstance(value, Matrix) else [numbers(value)], dtype=float)


def _unusual_rows(column: Value) -> Iterator[int]:
    """A gap, and the extremes, which are what imputing, lumping and clipping treat apart."""
    yield int(is_missing(column).argmax())
    if not isinstance(column, Matrix):
        values = column.codes if isinstance(column, Factor) else np.nan_to_num(numbers(column))
        yield from (int(values.argmin()), int(values.argmax()))


def _is_row_wise(
    on_rows: Callable[[Ints], Value], result: Value, columns: list[Value], size: int
) -> bool:
    """Call it again on some rows with low results, on some with high ones, and on lone rows."""
    if length(result) != size:
        return False
    sample = np.arange(0, size, 1 + size // _ROWS_TESTED)[::-1]
    ranked = sample[np.argsort(_table(take(result, sample))[0], kind="stable")]
    lone = {row for column in columns for row in _unusual_rows(column)} | {ranked[0], ranked[-1]}
    for rows in [*np.array_split(ranked, 2), *(np.array([row, row]) for row in lone)]:
        try:
            again = _table(on_rows(rows))
        except ValueError, IndexError, RuntimeWarning:  # It needed the other rows.
            return False
        before = _table(take(result, rows))
        if again.shape != before.shape or again.dtype.kind != before.dtype.kind:
            return False
        if before.dtype.kind == "U":
            if (again != before).any():
                return False
        elif not np.allclose(again, before, 1e-9, 1e-12 * np.nanmax(abs(before), initial=0), True):
            return False
    return True
