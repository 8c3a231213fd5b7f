"""R's square brackets, which count from 1."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..errors import FormulaError, quoted
from ..numerics.arrays import Ints
from .values import Factor, Logical, Matrix, Value, numbers, texts


def positions(index: Value, size: int, names: Sequence[str] = ()) -> Ints:
    """From 0, for names, a mask, positions from 1, or negative positions to leave out."""
    if isinstance(index, Factor):
        if unknown := [name for name in texts(index) if name not in names]:
            raise FormulaError(f"{quoted(unknown)} is not among the names: {quoted(names)}.")
        return np.array([list(names).index(name) for name in texts(index)], np.intp)
    values = numbers(index)
    if isinstance(index, Logical):
        if len(values) != size:
            raise FormulaError(f"the mask has {len(values)} values, for {size}.")
        return np.flatnonzero(values == 1)
    if not ((values % 1 == 0) & (np.abs(values) <= size)).all() or not values.all():
        raise FormulaError(f"positions count from 1 to {size}, as in R.")
    if (values > 0).all():
        return values.astype(np.intp) - 1
    if (values > 0).any():
        raise FormulaError("positive and negative positions cannot be mixed.")
    return np.delete(np.arange(size), -values.astype(np.intp) - 1)


def columns_of(x: Value, i: Any = None, j: Any = None) -> Value:
    """`x[, j]`, which works row by row. Other brackets are looked up before the fit."""
    if not isinstance(x, Matrix):
        raise FormulaError("a comma in square brackets needs a matrix or a frame.")
    every = np.arange(len(x.names))
    chosen = (every if j is None else positions(j, len(every), x.names)).tolist()
    if len(chosen) < 2:
        return only_column([x.columns[k] for k in chosen])
    is_numbered = x.names == tuple(map(str, every + 1))
    names = [str(n) if is_numbered else x.names[k] for n, k in enumerate(chosen, 1)]
    return Matrix(tuple(x.columns[k] for k in chosen), tuple(names))


def only_column(columns: Sequence[Any]) -> Any:
    if len(columns) != 1:
        raise FormulaError(f"one column is needed, and {len(columns)} are chosen.")
    return columns[0]
