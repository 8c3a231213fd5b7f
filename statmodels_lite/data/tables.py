"""Frames in memory, behind one small interface. A column is read only when it is named."""

import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from ..errors import DataError
from ..formula.values import Factor, Instant, Logical, Matrix, Value, english_order
from ..numerics import parallel
from ..numerics.arrays import Ints
from ..numerics.lazy import lazy
from .columns import as_list, read_column

# From so many rows on, work on separate columns is worth a thread each.
MANY_ROWS = 50_000
_COPY_ON_WRITE = int(pd.__version__.partition(".")[0]) >= 3


@dataclass(frozen=True, eq=False)
class Table:
    """Columns that are arrays or lists. `ready` holds values that need no reading."""

    source: Any
    names: tuple[str, ...]
    size: int
    labels: Any = None
    ready: dict[str, Value] = field(default_factory=dict)
    plan: Any = None  # a lazy frame, from which `collected` takes the columns

    @lazy
    def index(self) -> pd.Index:
        return pd.RangeIndex(self.size) if self.labels is None else self.labels

    @lazy
    def _positions(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self.names)}

    def has(self, name: str) -> bool:
        return name in self._positions or name in self.ready

    def _read(self, name: str) -> Value:
        return read_column(name, self.source[self._positions[name]])

    def read(self, names: Sequence[str]) -> dict[str, Value]:
        if len(self._positions) < len(self.names):
            counts = Counter(self.names)
            for name in filter(lambda name: counts[name] > 1, names):
                raise DataError(f"The data has duplicate columns named {name}. Drop or rename one.")

        def one(name: str) -> Value:
            return self.ready[name] if name in self.ready else self._read(name)

        return dict(zip(names, parallel.each(one, names, self.size >= MANY_ROWS)))

    def collected(self, names: Sequence[str]) -> "Table":
        """A table in which at least these columns can be read."""
        return self

    def as_pandas(self, names: Sequence[str]) -> pd.DataFrame:
        return pd.DataFrame(
            {name: self.source[self._positions[name]] for name in names}, self.index
        )

    def with_values(self, values: dict[str, Value]) -> "Table":
        return replace(self, ready=self.ready | values) if values else self

    def take(self, positions: Ints) -> "Table":
        """Some rows of the values that are ready."""
        values = {name: _take(value, positions) for name, value in self.ready.items()}
        return Table(None, (), len(positions), self.index[positions], values)


def _take(value: Value, positions: Ints) -> Value:
    if isinstance(value, Factor):
        return replace(value, codes=value.codes[positions])
    if isinstance(value, Matrix):
        return replace(value, columns=tuple(column[positions] for column in value.columns))
    if isinstance(value, Logical | Instant):
        return replace(value, values=value.values[positions])
    return value[positions]


class _PandasTable(Table):
    def as_pandas(self, names: Sequence[str]) -> pd.DataFrame:
        return self.source.iloc[:, [self._positions[name] for name in names]]

    def _read(self, name: str) -> Value:
        # Making a Series of each column would take a third of the time of a small fit.
        return read_column(name, self.source._get_column_array(self._positions[name]))


class _PolarsTable(Table):
    def collected(self, names: Sequence[str]) -> Table:
        if self.plan is None:
            return self
        own = [self._positions[name] for name in names if name in self._positions]
        frame = self.plan.select(nw.nth(own or [0])).collect()
        return replace(self, source=frame, size=len(frame))

    def as_pandas(self, names: Sequence[str]) -> pd.DataFrame:
        frame = self.collected(names).source
        return pd.DataFrame({name: frame.get_column(name).to_numpy() for name in names})

    def _read(self, name: str) -> Value:
        column = self.source.get_column(name)
        dtype = column.dtype
        if dtype == nw.Enum:
            codes = column.to_native().to_physical().cast(int).fill_null(-1).to_numpy()
            return Factor(codes, tuple(dtype.categories))
        if dtype in (nw.String, nw.Categorical):
            levels = sorted(column.unique().drop_nulls().to_list(), key=english_order)
            coded = replace(self, source=column.cast(nw.Enum(levels)).to_frame())._read(name)
            assert isinstance(coded, Factor)
            return replace(coded, is_text=dtype == nw.String)
        if dtype == nw.Boolean and column.null_count():
            return Logical(column.cast(nw.Float64).to_numpy())
        if dtype == nw.Decimal:
            column = column.cast(nw.Float64)
        return read_column(name, column.to_native().to_numpy())


def _from_mapping(data: Mapping[Any, Any], keep: bool) -> Table:
    indexes = [column.index for column in data.values() if isinstance(column, pd.Series)]
    if not all(index.equals(indexes[0]) for index in indexes[1:]):
        raise DataError("The Series in the data differ in their index. Align them in a DataFrame.")

    def is_scalar(column: Any) -> bool:
        return isinstance(column, str) or not hasattr(column, "__len__")

    sizes = {str(name): len(column) for name, column in data.items() if not is_scalar(column)}
    size = max(sizes.values(), default=1)
    for name in filter(lambda name: sizes[name] not in (1, size), sizes):
        raise DataError(f"{name} has {sizes[name]} values, and other columns have {size}.")

    def whole(column: Any) -> Any:
        if is_scalar(column) or len(column) != size:
            return [column if is_scalar(column) else next(iter(column))] * size
        return snapshot(column) if keep else column

    columns = parallel.each(whole, list(data.values()), size >= MANY_ROWS)
    labels = indexes[0] if indexes and len(indexes[0]) == size else None
    return Table(columns, tuple(map(str, data)), size, labels)


def snapshot(data: Any) -> Any:
    """Something equal that no later edit of the original can reach."""
    if isinstance(data, pd.DataFrame | pd.Series):
        return data.copy(deep=not _COPY_ON_WRITE)
    if isinstance(data, np.ndarray):
        return data.copy(order="F")
    if hasattr(data, "clone"):
        return data.clone()
    return data.copy() if hasattr(data, "copy") else data


def in_memory(data: Any, keep: bool) -> Table:
    """A table over a frame. With `keep`, it does not change when the frame is edited."""
    if isinstance(data, pd.DataFrame):
        frame = snapshot(data) if keep else data
        names = tuple(map(str, as_list(data.columns.values)))
        return _PandasTable(frame, names, len(frame), frame.index)
    if isinstance(data, Mapping):
        return _from_mapping(data, keep)
    arrow = sys.modules.get("pyarrow")
    if arrow and isinstance(data, arrow.Table | arrow.RecordBatch):
        columns = [pd.arrays.ArrowExtensionArray(column) for column in data.columns]
        return Table(columns, tuple(data.column_names), data.num_rows)
    if nw.dependencies.is_polars_dataframe(data) or nw.dependencies.is_polars_lazyframe(data):
        frame = nw.from_native(snapshot(data))
        if isinstance(frame, nw.LazyFrame):
            return _PolarsTable(None, tuple(frame.collect_schema()), 0, plan=frame)
        return _PolarsTable(frame, tuple(frame.columns), len(frame))
    raise DataError(
        "The data must be a pandas, Polars or Dask frame, an Arrow table or a dict of columns, "
        f"not {type(data).__name__}."
        + " For one row, write data.iloc[[i]]."
        * isinstance(data, pd.Series)
    )
