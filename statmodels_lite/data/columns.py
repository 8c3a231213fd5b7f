"""Read one column, of any dtype, as a formula value."""

import datetime
import numbers
from typing import Any

import numpy as np
import pandas as pd

from ..errors import DataError
from ..formula.values import (
    SECONDS_A_DAY,
    Factor,
    Instant,
    Logical,
    Matrix,
    Value,
    number_labels,
    relabelled,
)
from ..numerics.arrays import Array

_PLAIN = (np.dtype(float), np.dtype(int))
_NUMERIC_OBJECTS = {"integer", "floating", "mixed-integer-float", "decimal", "empty"}


def read_column(name: str, column: Any) -> Value:
    if type(column) is np.ndarray and column.ndim == 1 and column.dtype in _PLAIN:
        return column
    if isinstance(column, pd.Series | pd.Index):
        column = column.array
    if isinstance(column, pd.arrays.NumpyExtensionArray) and column.dtype.kind != "O":
        column = column.to_numpy()
    if isinstance(column, pd.api.extensions.ExtensionArray):
        return _read_extension(name, column)
    if isinstance(column, np.ma.MaskedArray):
        column = pd.Series(column).to_numpy()
    if not isinstance(column, np.ndarray):
        return read_column(name, _as_array(name, column))
    if column.ndim == 2 and column.dtype.kind in "biuf" and column.shape[1]:
        return Matrix(tuple(column.T), tuple(str(i + 1) for i in range(column.shape[1])))
    kind = column.dtype.kind
    if column.ndim != 1 or kind in "cV":
        raise DataError(f"{name} must hold one real number or label in each row.")
    if kind in "iuf":
        is_plain = column.dtype.isnative and (kind != "f" or column.itemsize in (4, 8))
        return column if is_plain else column.astype(float)
    if kind == "b":
        return Logical(column)
    if kind in "Mm":
        return _read_times(column)
    return _read_objects(name, column.astype(object, copy=False))


def _as_array(name: str, column: Any) -> Any:
    if isinstance(column, list | tuple | range):
        # A Series keeps [1, "a"] as objects, where numpy would make text of both.
        return np.array(column) if _all_floats(column) else pd.Series(column)
    array = np.atleast_1d(column)
    if (
        array.dtype == object
        and array.size == 1
        and array.item() is column
        and not pd.api.types.is_scalar(column)
    ):
        advice = " Use its .class_." if hasattr(column, "class_") else ""
        raise DataError(f"{name} must be a column of values, not {type(column).__name__}.{advice}")
    return array


def _all_floats(column: Any) -> bool:
    return set(map(type, column)) <= {float, int} and max(map(abs, column), default=0) < 2**63


def _read_times(column: Array) -> Value:
    if column.dtype == "M8[D]":
        return Instant((column - np.datetime64(0, "D")) / np.timedelta64(1, "D"), SECONDS_A_DAY)
    is_span, second = column.dtype.kind == "m", np.timedelta64(1, "s")
    span = column if is_span else column - np.datetime64(0, "s")
    whole = span.astype("m8[s]")  # apart from the fraction, so that every unit rounds alike
    seconds = whole / second + (span - whole) / second
    return seconds if is_span else Instant(seconds, 1)


def _read_extension(name: str, column: Any) -> Value:
    dtype = column.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        return relabelled(column.codes, _labels(dtype.categories), bool(dtype.ordered))
    if isinstance(dtype, pd.StringDtype) or dtype.kind == "U":
        return _read_text(column)
    if isinstance(dtype, pd.ArrowDtype):
        plain = column.__arrow_array__()
        if str(plain.type).startswith("date"):
            return _read_times(plain.to_numpy().astype("M8[D]"))
        is_plain = dtype.kind in "iuf"
        return read_column(name, plain.to_numpy() if is_plain else plain.to_pandas())
    if dtype.kind in "Mm":
        return _read_times(np.asarray(column.tz_convert(None) if _has_zone(column) else column))
    if isinstance(dtype, pd.PeriodDtype):
        return _read_times(np.asarray(column.to_timestamp()))
    if dtype.kind in "biuf" and column.isna().any():
        values = column.to_numpy(dtype=float, na_value=np.nan)
        return Logical(values) if dtype.kind == "b" else values
    return read_column(name, np.asarray(column, dtype=getattr(dtype, "numpy_dtype", None)))


def as_list(array: Any) -> list[Any]:
    """Arrow lists a few strings ten times faster than pandas does for it."""
    is_arrow = isinstance(array, pd.arrays.ArrowExtensionArray)
    return array.__arrow_array__().to_pylist() if is_arrow else array.tolist()


def _has_zone(column: Any) -> bool:
    return getattr(column, "tz", None) is not None


def _read_text(column: Any) -> Factor:
    codes, levels = pd.factorize(column)
    return Factor(codes, tuple(map(str, as_list(levels))), is_text=True)


def _labels(categories: Any) -> list[str]:
    if categories.dtype.kind in "iuf":
        return number_labels(np.asarray(categories))
    return [str(c).upper() if isinstance(c, bool) else str(c) for c in as_list(categories.array)]


def _read_objects(name: str, column: Array) -> Value:
    kind = pd.api.types.infer_dtype(column, skipna=True)
    if kind == "string":
        return _read_text(column)
    missing = pd.isna(column)
    present = column[~missing]
    kind = pd.api.types.infer_dtype(present)

    def filled(values: Any) -> Array:
        result = np.full(len(column), np.nan)
        result[~missing] = values
        return result

    if kind == "boolean":
        return Logical(filled(present))
    if kind in _NUMERIC_OBJECTS or all(isinstance(x, numbers.Number) for x in present):
        return filled(present)
    if kind == "date" and not any(isinstance(x, datetime.datetime) for x in present):
        return Instant(filled(present.astype("M8[D]").astype(float)), SECONDS_A_DAY)
    if kind in ("date", "datetime", "datetime64"):
        return read_column(name, pd.to_datetime(column, utc=True))
    if kind in ("timedelta", "timedelta64"):
        return read_column(name, pd.to_timedelta(column))
    if kind == "time":
        return filled(
            [3600 * t.hour + 60 * t.minute + t.second + t.microsecond / 1e6 for t in present]
        )
    if kind in ("string", "interval", "period", "bytes"):
        texts = np.full(len(column), None)
        texts[~missing] = [x.decode() if kind == "bytes" else str(x) for x in present]
        return _read_text(texts)
    examples = {type(x).__name__: x for x in present[::-1]}
    held = " and ".join(f"{type_name} ({str(x)[:30]!r})" for type_name, x in examples.items())
    raise DataError(
        f"{name} holds {held}. Make it numbers with pd.to_numeric(..., errors='coerce'), "
        "or labels with .astype(str)."
    )
