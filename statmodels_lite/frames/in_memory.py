"""Frames in memory, behind one small interface. A column is read only when it is named."""

import os
import sys
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar

import narwhals as nw
import numpy as np
import pandas as pd

from ..errors import ArgumentError, DataError, listing
from ..formula.values import Value, take
from ..numerics import parallel
from ..numerics.arrays import Ints
from .checksums import Watch
from .columns import as_list, read_column
from .lazy_polars import Collected

# From so many rows on, work on separate columns is worth a thread each.
MANY_ROWS = 50_000


class HoldsRows:
    """Marks what stays behind when a function is sent to Dask's workers."""


@dataclass(frozen=True, eq=False)
class Frame(HoldsRows):
    """Columns that are arrays or lists. `ready` holds values that need no reading."""

    reader: ClassVar[str] = "pandas"  # the library whose remedies a message should name
    source: Any
    names: tuple[str, ...]
    size: int
    labels: Any = None
    ready: dict[str, Value] = field(default_factory=dict)
    plan: Collected | None = None  # a lazy frame, from which `collected` takes the columns
    watch: Watch | None = None  # where a fit shares its memory with the caller's frame
    stored_index: tuple[str, ...] = ()  # columns in which pandas stored its index

    @cached_property
    def index(self) -> pd.Index:
        return pd.RangeIndex(self.size) if self.labels is None else self.labels

    @property
    def index_names(self) -> list[Any]:
        return list(self.index.names)

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self.names)}

    def has(self, name: str) -> bool:
        return name in self._positions or name in self.ready

    def _read(self, name: str) -> Value:
        return read_column(name, self.source[self._positions[name]])

    def read(self, names: Sequence[str]) -> dict[str, Value]:
        if len(self._positions) < len(self.names):
            counts = Counter(self.names)
            if twice := listing(name for name in names if counts[name] > 1):
                raise DataError(f"The data has duplicate columns named {twice}. Keep one of each.")

        def one(name: str) -> Value:
            return self.ready[name] if name in self.ready else self._read(name)

        values = dict(zip(names, parallel.each(one, names, self.size >= MANY_ROWS)))
        if self.watch:
            self.watch.record({k: v for k, v in values.items() if k not in self.ready}, self.size)
        return values

    def verify(self) -> None:
        if self.watch:
            self.watch.verify(self.size)

    def collected(self, names: Sequence[str]) -> Frame:
        """A table in which at least these columns can be read."""
        return self

    def as_pandas(self, names: Sequence[str]) -> pd.DataFrame:
        return pd.DataFrame(
            {name: self.source[self._positions[name]] for name in names}, self.index
        )

    def with_values(self, values: dict[str, Value]) -> Frame:
        return replace(self, ready=self.ready | values) if values else self

    def take(self, positions: Ints) -> Frame:
        """Some rows of the values that are ready."""
        values = {name: take(value, positions) for name, value in self.ready.items()}
        return Frame(None, (), len(positions), self.index[positions], values)


class _PandasFrame(Frame):
    def as_pandas(self, names: Sequence[str]) -> pd.DataFrame:
        return self.source.iloc[:, [self._positions[name] for name in names]]

    def _read(self, name: str) -> Value:
        # Making a Series of each column would take a third of the time of a small fit.
        return read_column(name, self.source._get_column_array(self._positions[name]))


class _ArrowFrame(Frame):
    reader = "arrow"


class _PolarsFrame(Frame):
    reader = "polars"

    def collected(self, names: Sequence[str]) -> Frame:
        if self.plan is None:
            return self
        frame = self.plan.with_columns(names)
        return replace(self, source=frame, size=len(frame))

    def as_pandas(self, names: Sequence[str]) -> pd.DataFrame:
        frame = self.collected(names).source
        return pd.DataFrame({name: _as_pandas(frame.get_column(name)) for name in names})

    def _read(self, name: str) -> Value:
        return read_column(name, self.source.get_column(name))


def _as_pandas(column: Any) -> Any:
    """Polars' own conversion needs pyarrow."""
    if zone := getattr(column.dtype, "time_zone", None):
        return pd.DatetimeIndex(column.to_numpy(), tz="UTC").tz_convert(zone)
    return (column.cast(float) if str(column.dtype).endswith("Int128") else column).to_numpy()


def _from_mapping(data: Mapping[Any, Any], keep: bool) -> Frame:
    data = {k: pd.Series(v) if isinstance(v, Mapping) else v for k, v in data.items()}
    indexes = [v.index for v in data.values() if isinstance(v, pd.Series | pd.DataFrame)]
    if not all(index.equals(indexes[0]) for index in indexes[1:]):
        raise DataError("The Series in the data differ in their index. Align them in a DataFrame.")

    def is_scalar(column: Any) -> bool:
        return isinstance(column, str) or not hasattr(column, "__len__")

    sizes = {str(name): len(column) for name, column in data.items() if not is_scalar(column)}
    size = max(sizes.values(), default=1)
    for name, own in sizes.items():
        if own not in (1, size):
            raise DataError(f"{name} has {own} values, and other columns have {size}.")

    def whole(column: Any) -> Any:
        if is_scalar(column) or len(column) != size:
            return [column if is_scalar(column) else next(iter(column))] * size
        return snapshot(column) if keep else column

    columns = parallel.each(whole, list(data.values()), size >= MANY_ROWS)
    labels = indexes[0] if indexes and len(indexes[0]) == size else None
    return Frame(columns, tuple(map(str, data)), size, labels)


def snapshot(data: Any) -> Any:
    """Something equal that no later edit of the original can reach."""
    if isinstance(data, np.ndarray):
        return data.copy(order="F")
    if nw.dependencies.is_polars_series(data) or nw.dependencies.is_polars_dataframe(data):
        return data[np.arange(len(data))]
    if _is_arrow(data, "Array", "ChunkedArray"):
        return data.take(np.arange(len(data)))
    return data.copy() if hasattr(type(data), "copy") else data


def _is_arrow(data: Any, *classes: str) -> bool:
    arrow = sys.modules.get("pyarrow")
    return bool(arrow and isinstance(data, tuple(getattr(arrow, name) for name in classes)))


def _are_records(data: Any) -> bool:
    if isinstance(data, np.ndarray):
        return data.dtype.names is not None
    return isinstance(data, list | tuple) and all(isinstance(row, Mapping) for row in data)


def _stored_index(names: Iterable[str], arrow_schema: Any = None) -> tuple[str, ...]:
    declared = (arrow_schema and arrow_schema.pandas_metadata) or {}
    stored = declared.get("index_columns", [])
    return tuple(name for name in names if name in stored or name.startswith("__index_level_"))


def in_memory(data: Any, keep: bool) -> Frame:
    """A table over a frame. With `keep`, an edit of the frame is kept out, or else noticed."""
    watch = Watch() if keep else None
    if _are_records(data):
        data = pd.DataFrame(data)
    if isinstance(data, pd.DataFrame):
        frame = data.copy(deep=False) if keep else data
        names = tuple(map(str, as_list(data.columns.values)))
        return _PandasFrame(frame, names, len(frame), frame.index, watch=watch)
    if isinstance(data, Mapping):
        return _from_mapping(data, keep)
    if _is_arrow(data, "Table", "RecordBatch"):
        columns = [pd.arrays.ArrowExtensionArray(column) for column in data.columns]
        names = tuple(data.column_names)
        stored = _stored_index(names, data.schema)
        return _ArrowFrame(columns, names, data.num_rows, watch=watch, stored_index=stored)
    if nw.dependencies.is_polars_lazyframe(data):
        plan = Collected(nw.from_native(data))
        stored = _stored_index(plan.names)
        return _PolarsFrame(None, plan.names, 0, plan=plan, watch=watch, stored_index=stored)
    if nw.dependencies.is_polars_dataframe(data):
        names = tuple(data.columns)
        stored = _stored_index(names)
        return _PolarsFrame(data.clone(), names, len(data), watch=watch, stored_index=stored)
    raise ArgumentError(
        "The data must be a pandas, Polars or Dask frame, an Arrow table, a dict of columns or a "
        f"list of dicts, not {type(data).__name__}.{_conversion(data)}"
    )


def _conversion(data: Any) -> str:
    if isinstance(data, pd.Series):
        return " For one row, write data.iloc[[i]]."
    if isinstance(data, str | os.PathLike):
        return " The data comes second. If this names a file, read it first."
    methods = [name for name in ("df", "to_pandas", "toPandas") if hasattr(type(data), name)]
    return f" Convert it with .{methods[0]}()." if methods else ""
