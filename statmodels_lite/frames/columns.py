"""Read one column, of any dtype, as a formula value."""

import datetime
import numbers
import sys
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from ..errors import DataError
from ..formula.labels import is_unlabelled
from ..formula.values import (
    SECONDS_A_DAY,
    Duration,
    Factor,
    Instant,
    Logical,
    Matrix,
    Value,
    english_order,
    number_labels,
    relabelled,
    seconds_of,
)
from ..formula.values import numbers as as_numbers
from ..numerics.arrays import Array

_PLAIN = (np.dtype(float), np.dtype(int))
_NUMERIC_OBJECTS = {"integer", "floating", "mixed-integer-float", "decimal", "empty"}


def read_column(name: str, column: Any) -> Value:
    if type(column) is np.ndarray and column.ndim == 1 and column.dtype in _PLAIN:
        return column
    if isinstance(column, pd.Series | pd.Index):
        column = column.array
    elif isinstance(column, Factor | Matrix | Logical | Instant | Duration):
        return column
    elif isinstance(column, pd.DataFrame) or nw.dependencies.is_polars_dataframe(column):
        return _read_frame(name, column)
    elif nw.dependencies.is_polars_series(column):
        return _read_polars(name, nw.from_native(column, series_only=True))
    elif (arrow := sys.modules.get("pyarrow")) and isinstance(
        column, arrow.Array | arrow.ChunkedArray
    ):
        column = pd.arrays.ArrowExtensionArray(column)
    if isinstance(column, pd.arrays.NumpyExtensionArray) and column.dtype.kind != "O":
        column = column.to_numpy()
    if isinstance(column, pd.api.extensions.ExtensionArray):
        return _read_extension(name, column)
    if isinstance(column, np.ma.MaskedArray):
        column = pd.Series(column.ravel()).to_numpy().reshape(column.shape)
    if not isinstance(column, np.ndarray):
        return read_column(name, _as_array(name, column))
    column = np.asarray(column)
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


def _read_frame(name: str, frame: Any) -> Matrix:
    """A matrix that keeps its column names."""
    is_pandas = isinstance(frame, pd.DataFrame)
    parts = [part for _, part in frame.items()] if is_pandas else frame.get_columns()
    values = [read_column(name, part) for part in parts]
    if not values or not all(isinstance(value, np.ndarray | Logical) for value in values):
        raise DataError(f"{name} is a frame, so all its columns must be numbers.")
    is_unnamed = is_pandas and is_unlabelled(frame.columns)
    names = range(1, len(values) + 1) if is_unnamed else frame.columns
    columns = tuple(map(as_numbers, values))
    return Matrix(columns, tuple(map(str, names)), frame.index if is_pandas else None)


def _read_polars(name: str, column: Any) -> Value:
    dtype = column.dtype
    if dtype == nw.Enum:
        codes = column.to_native().to_physical().cast(int).fill_null(-1).to_numpy()
        return Factor(codes, tuple(dtype.categories))
    if dtype in (nw.String, nw.Categorical):
        levels = sorted(column.unique().drop_nulls().to_list(), key=english_order)
        if not levels:
            return Factor(np.full(len(column), -1), (), is_text=dtype == nw.String)
        coded = _read_polars(name, column.cast(nw.Enum(levels)))
        assert isinstance(coded, Factor)
        return replace(coded, is_text=dtype == nw.String)
    if dtype == nw.Boolean and column.null_count():
        return Logical(column.cast(nw.Float64).to_numpy())
    if dtype in (nw.Decimal, nw.Int128, nw.UInt128):
        column = column.cast(nw.Float64)
    if dtype == nw.Datetime:
        return _read_times(column.to_native().to_numpy(), dtype.time_zone)
    return read_column(name, column.to_native().to_numpy())


def _as_array(name: str, column: Any) -> Any:
    if isinstance(column, Mapping):
        return pd.Series(column)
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


def _read_times(column: Array, zone: Any = None) -> Value:
    """Times with no zone that are all midnights are dates, and whole days count as days."""
    seconds = seconds_of(column)
    if zone is not None:
        return Instant(seconds, 1, _zone_name(zone))
    days = seconds / SECONDS_A_DAY
    is_whole_days = not (days - np.floor(days) > 0).any()
    if column.dtype.kind == "M":
        return Instant(days, SECONDS_A_DAY) if is_whole_days else Instant(seconds, 1)
    return Duration(days, SECONDS_A_DAY) if is_whole_days else Duration(seconds, 1)


def _zone_name(zone: Any) -> str:
    """Text that pandas reads back as the same zone."""
    if isinstance(zone, str) or (offset := zone.utcoffset(None)) is None:
        return str(zone).replace("tzfile('", "dateutil/").removesuffix("')")
    return str(datetime.timezone(offset))


def _read_extension(name: str, column: Any) -> Value:
    dtype = column.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        return _read_categories(column)
    if isinstance(dtype, pd.StringDtype) or dtype.kind == "U":
        return _read_text(column)
    if isinstance(dtype, pd.ArrowDtype):
        plain = column.__arrow_array__()
        if str(plain.type).startswith("date"):
            return _read_times(plain.to_numpy().astype("M8[D]"))
        if str(plain.type).startswith("dictionary"):
            return _read_dictionary(plain)
        is_plain = dtype.kind in "iuf"
        return read_column(name, plain.to_numpy() if is_plain else plain.to_pandas())
    if dtype.kind in "Mm":
        zone = getattr(column, "tz", None)
        return _read_times(np.asarray(column if zone is None else column.tz_convert(None)), zone)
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


def _read_categories(column: Any) -> Factor:
    """The intervals of `pd.cut` and `pd.qcut` are unordered, as those of R's `cut` are."""
    categories = column.categories
    is_ordered = bool(column.ordered) and not isinstance(categories.dtype, pd.IntervalDtype)
    factor = relabelled(column.codes, _labels(categories), is_ordered)
    return replace(factor, has_numeric_levels=True) if categories.dtype.kind in "iuf" else factor


def _read_dictionary(chunks: Any) -> Value:
    array = chunks.unify_dictionaries().combine_chunks()
    entries = pd.Index(array.dictionary.to_pandas())
    is_interval = "pandas.interval" in str(array.type)
    places = array.indices.cast("int64").fill_null(-1).to_numpy()
    codes, categories = pd.factorize(entries)  # An entry may be null, or repeat.
    codes = np.append(codes, -1).take(places)
    is_ordered = array.type.ordered and not is_interval
    return _read_categories(pd.Categorical.from_codes(codes, categories, is_ordered))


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
        return _read_datetimes(name, column, present)
    if kind in ("timedelta", "timedelta64"):
        return read_column(name, pd.to_timedelta(column))
    if kind == "time":
        return filled(
            [3600 * t.hour + 60 * t.minute + t.second + t.microsecond / 1e6 for t in present]
        )
    if kind in ("string", "interval", "period", "bytes"):
        labels = np.full(len(column), None)
        labels[~missing] = [_decoded(name, x) if kind == "bytes" else str(x) for x in present]
        return _read_text(labels)
    examples = {type(x).__name__: x for x in present[::-1]}
    held = " and ".join(f"{type_name} ({str(x)[:30]!r})" for type_name, x in examples.items())
    raise DataError(
        f"{name} holds {held}. Make it numbers with pd.to_numeric(..., errors='coerce'), "
        "or labels with .astype(str)."
    )


def _read_datetimes(name: str, column: Array, present: Array) -> Value:
    zones = {getattr(time, "tzinfo", None) for time in present}
    if None in zones and len(zones) > 1:
        raise DataError(f"{name} holds times with a zone and times without. Give all the same.")
    names = {None if zone is None else _zone_name(zone) for zone in zones}
    times = np.asarray(pd.to_datetime(column, utc=True).tz_convert(None))
    return _read_times(times, names.pop() if len(names) == 1 else "UTC")


def _decoded(name: str, text: bytes) -> str:
    try:
        return text.decode()
    except UnicodeDecodeError:
        raise DataError(
            f"{name} holds bytes that are not UTF-8, such as {text[:30]!r}. Read the file with "
            'its encoding, as in encoding="latin-1".'
        ) from None
