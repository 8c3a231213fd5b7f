"""The variables of one table, and which of its rows a model uses."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ..errors import DataError
from ..formula.values import (
    Factor,
    Logical,
    Matrix,
    Temporal,
    Value,
    as_labels,
    is_missing,
)
from ..frames.checksums import scan
from ..frames.in_memory import Frame, HoldsRows
from ..numerics import parallel
from ..numerics.arrays import Array, Ints, Mask

Variable = Factor | Matrix


@dataclass(frozen=True, eq=False)
class Chunk(HoldsRows):
    """Variables span the whole table. Rows are picked from them a block at a time."""

    table: Frame
    variables: dict[str, Variable]
    chosen: Ints | None  # positions in the subset; None for all rows
    complete: Mask | None  # which of the chosen have no gaps; None for all
    positions: Ints | None  # of the rows in use
    gaps: dict[str, Mask] = field(default_factory=dict)
    # Numeric columns that may hold infinite or extreme values, by label and position.
    unusual: frozenset[tuple[str, int]] = frozenset()
    inputs: dict[str, Value] = field(default_factory=dict)  # columns of the data, where wanted

    @property
    def size(self) -> int:
        return self.table.size if self.positions is None else len(self.positions)

    def used(self, column: Array, rows: Any = slice(None)) -> Array:
        return column[rows] if self.positions is None else column[self.positions[rows]]

    def label(self, row: int) -> Any:
        label = self.table.index[self.position(row)]
        return label.item() if isinstance(label, np.generic) else label

    def position(self, row: int) -> int:
        return row if self.positions is None else int(self.positions[row])

    def index(self, positions: Ints | None) -> Any:
        return self.table.index.view() if positions is None else self.table.index[positions]

    def with_values(self, values: dict[str, Value]) -> Chunk:
        added = {label: as_variable(value) for label, value in values.items()}
        return replace(self, variables=self.variables | added)

    def fold[Result](self, function: Callable[[Chunk], Result]) -> Result:
        return function(self)


def as_variable(value: Value) -> Variable:
    if isinstance(value, np.ndarray):
        return Matrix((value,), ("",))
    if isinstance(value, Temporal):
        return Matrix((value.values,), ("",))
    return as_labels(value) if isinstance(value, Logical) else value


def make_chunk(table: Frame, values: dict[str, Value], chosen: Ints | None = None) -> Chunk:
    """Apply the subset, be it positions or the variable "(subset)", and drop incomplete rows."""
    variables = {label: as_variable(value) for label, value in values.items()}
    if "(subset)" in variables:
        condition = values["(subset)"]
        if not isinstance(condition, Logical) or len(condition.values) != table.size:
            raise DataError(
                'A subset given as text must be a condition on each row, such as "Year < 2005". '
                "Pass positions as they are, as in subset=range(100)."
            )
        chosen = np.flatnonzero(condition.values == 1)
        del variables["(subset)"]
    unusual = _unusual_columns(variables, table)
    suspects = {label for label, _ in unusual}
    gaps = {}
    for label, variable in variables.items():
        if variable.codes.min(initial=0) < 0 if isinstance(variable, Factor) else label in suspects:
            missing = is_missing(variable) if chosen is None else is_missing(variable)[chosen]
            if missing.any():
                gaps[label] = missing
    if not gaps:
        return Chunk(table, variables, chosen, None, chosen, gaps, unusual)
    complete = ~parallel.merge_all(gaps.values())
    positions = np.flatnonzero(complete) if chosen is None else chosen[complete]
    return Chunk(table, variables, chosen, complete, positions, gaps, unusual)


def _unusual_columns(variables: dict[str, Variable], table: Frame) -> frozenset[tuple[str, int]]:
    cleared = table.watch.ordinary() if table.watch else ()
    columns = {
        (label, position): column
        for label, variable in variables.items()
        if isinstance(variable, Matrix)
        for position, column in enumerate(variable.columns)
        if column.dtype.kind == "f" and id(column) not in cleared
    }
    ordinary = scan(list(columns.values()), table.size)[1] if columns else ()
    return frozenset(key for key, is_ordinary in zip(columns, ordinary) if not is_ordinary)
