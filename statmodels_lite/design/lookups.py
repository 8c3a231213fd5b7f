"""Parts of a formula that fetch whole vectors: `d$x`, `y[-1]`, `diff(y)` and `fitted(m)`.

They do not work row by row, so each is computed once, before the fit, and then stands in the
formula under its own text, as a value from `env` does.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..errors import DataError, FormulaError, ModelError
from ..formula import times
from ..formula.evaluate import Scope
from ..formula.indexing import only_column, positions
from ..formula.learning import Memory
from ..formula.parser import parse
from ..formula.syntax import (
    Call,
    Chain,
    Empty,
    Expression,
    Name,
    Text,
    Unary,
    deparse,
    functions_in,
)
from ..formula.values import (
    Duration,
    Matrix,
    Temporal,
    Value,
    is_missing,
    length,
    numbers,
    take,
    texts,
    whole,
)
from ..frames.columns import read_column
from ..frames.in_memory import Frame
from ..frames.partitions import Partitions
from ..numerics.ranks import ranked
from .recipe import columns_named, read_env
from .request import SELECTIONS

_METHODS = {
    **{name: name for name in ("fitted", "residuals", "predict", "coef", "hatvalues")},
    **{name: name for name in ("rstandard", "rstudent")},
    "resid": "residuals",
    "fitted.values": "fitted",
    "coefficients": "coef",
    "cooks.distance": "cooks_distance",
}
_OF_A_VECTOR: dict[str, Callable[[Value], Value]] = {
    "rev": lambda x: take(x, slice(None, None, -1)),
    "cumsum": lambda x: np.cumsum(numbers(x)),
    "rank": lambda x: np.where(is_missing(x), np.nan, ranked(numbers(x))[0]),
}
LOOKUPS = {"$", "[", "[[", "diff", "nrow", "seq_along", *_OF_A_VECTOR, *_METHODS}


def is_lookup_text(name: str) -> bool:
    try:
        return isinstance(node := parse(name), Call) and node.function in LOOKUPS
    except FormulaError:
        return False


class _Columns(NamedTuple):
    """A frame, a list or a matrix."""

    names: list[str]
    columns: list[Any]


def _as_columns(value: Any) -> _Columns | None:
    if isinstance(value, _Columns):
        return value
    if isinstance(value, pd.DataFrame | Mapping):
        return _Columns([str(name) for name in value], [column for _, column in value.items()])
    if hasattr(value, "get_columns"):
        return _Columns(value.columns, value.get_columns())
    return _Columns(value.column_names, value.columns) if hasattr(value, "column_names") else None


def _as_value(name: str, value: Any) -> Value:
    if not isinstance(value, _Columns):
        return read_column(name, value)
    columns = (numbers(read_column(name, column)) for column in value.columns)
    return Matrix(tuple(columns), tuple(value.names))


@dataclass
class _Resolver:
    table: Frame | Partitions
    env: dict[str, Any]

    def rewritten(self, node: Expression) -> Expression:
        if isinstance(node, Name):
            is_unknown = not (self.table.has(node.name) or node.name in self.env)
            if is_unknown and is_lookup_text(node.name):  # It names an earlier lookup.
                return self.rewritten(parse(node.name))
        elif isinstance(node, Unary):
            return replace(node, operand=self.rewritten(node.operand))
        elif isinstance(node, Call) and self._is_lookup(node):
            if not self.table.has(label := deparse(node)) and label not in self.env:
                try:
                    found = self._looked_up(node)
                    self.env[label] = _as_value(label, found) if type(found) is _Columns else found
                except ModelError as error:
                    raise type(error)(f"In {label[:200]}: {error}") from None
            return Name(label)
        elif isinstance(node, Chain | Call):
            return replace(node, operands=tuple(map(self.rewritten, node.operands)))
        return node

    def _is_lookup(self, node: Expression) -> bool:
        if not isinstance(node, Call) or node.function not in LOOKUPS:
            return False
        if node.function != "[" or len(node.operands) != 3 or node.operands[1] != Empty():
            return not callable(self.env.get(node.function))
        source = node.operands[0]
        is_given = isinstance(source, Name) and not self.table.has(source.name)
        return self._is_lookup(source) or (is_given and bool(_as_columns(self._object(source))))

    def _object(self, node: Expression) -> Any:
        """As it was given, if it is a frame, a fit or a labelled vector."""
        if isinstance(node, Name) and node.name in self.env and not self.table.has(node.name):
            return self.env[node.name]
        if isinstance(node, Call) and self._is_lookup(node):
            return self._looked_up(node)
        return self._value(node)

    def _value(self, node: Expression) -> Value:
        node = self.rewritten(node)
        env, table = read_env(self.env, [node]), self.table
        if not (names := columns_named([node], table, env)):
            return Scope({}, env, Memory([])).evaluate(node)
        if isinstance(table, Partitions):
            raise DataError("this needs all rows at once, which a Dask frame cannot give.")
        table = table.collected(names)
        return Scope(table.read(names), env, Memory([]), table.size).evaluate(node)

    def _looked_up(self, call: Call) -> Any:
        if not call.operands or call.operands[0] == Empty():
            raise FormulaError("an argument is missing.")
        function, source, rest = call.function, self._object(call.operands[0]), call.operands[1:]
        if function in _METHODS:
            return self._of_fit(source, call)
        if function in _OF_A_VECTOR:
            if rest:
                raise FormulaError(f"here {function} takes one vector and nothing else.")
            value = _as_value("x", source)
            self._note_rows(source, length(value), slice(None))
            return _OF_A_VECTOR[function](value)
        if function == "diff":
            return self._difference(source, call)
        if function in ("$", "[[") and hasattr(source, "fitter") and len(rest) == 1:
            try:
                return source[texts(self._value(rest[0]))[0]]
            except KeyError as error:
                raise FormulaError(error.args[0]) from None
        columns = _as_columns(source)
        if function in ("nrow", "seq_along") and not rest:
            size = len(columns.columns[0]) if columns else length(_as_value("x", source))
            return np.array([size]) if function == "nrow" else np.arange(1, size + 1)
        if function != "$" and len(rest) == 1 and not columns:
            return self._elements(source, rest[0])
        if function == "[" and len(rest) == 2 and not any(call.keywords):
            return self._cells(columns or _matrix_columns(source), *rest)
        if not columns or len(rest) != 1:
            raise FormulaError("this takes a frame or a dict from env, and one name or position.")
        chosen = self._chosen(columns, rest[0])
        return chosen if function == "[" else only_column(chosen.columns)

    def _chosen(self, source: _Columns, index: Expression) -> _Columns:
        if index == Empty():
            return source
        chosen = positions(self._value(index), len(source.names), source.names).tolist()
        return _Columns([source.names[j] for j in chosen], [source.columns[j] for j in chosen])

    def _cells(self, source: _Columns, rows: Expression, columns: Expression) -> Any:
        names, found = self._chosen(source, columns)
        if rows != Empty():
            found = [self._elements(column, rows) for column in found]
        return found[0] if len(found) == 1 else _Columns(names, found)

    def _elements(self, source: Any, index: Expression) -> Value:
        value, chosen = _as_value("x", source), self._value(index)
        if isinstance(value, Matrix) and len(value.names) > 1:
            raise FormulaError("a matrix takes a row and a column, as in x[, 1].")
        is_named = isinstance(source, pd.Series) and source.index.dtype.kind == "O"
        rows = positions(chosen, length(value), list(source.index) if is_named else ())
        self._note_rows(source, length(value), rows)
        return take(value, rows)

    def _note_rows(self, source: Any, size: int, rows: Any) -> None:
        """A model of selected rows takes their labels from the first selection of its size."""
        labels = source.index if isinstance(source, pd.Series) else pd.RangeIndex(size)
        if isinstance(self.table, Frame) and self.table.size == size and self.table.names:
            labels = labels if isinstance(source, pd.Series) else self.table.index
        self.env[SELECTIONS] = [*self.env.get(SELECTIONS, ()), labels[rows]]

    def _of_fit(self, fit: Any, call: Call) -> Any:
        if not hasattr(fit, "fitter") or not hasattr(fit, _METHODS[call.function]):
            raise FormulaError(f"{call.function} takes a fit from env for which it is defined.")
        arguments = dict(zip(call.keywords[1:], call.operands[1:]))
        kind = arguments.pop("type", None)
        if kind is None and call.function.startswith("resid"):
            kind = arguments.pop("", None)
        takes_type = call.function.startswith(("resid", "predict", "rst"))
        if arguments or not (kind is None or (isinstance(kind, Text) and takes_type)):
            raise FormulaError('here it takes only the fit and perhaps type = "...".')
        keywords = {"type": kind.value} if isinstance(kind, Text) else {}
        return getattr(fit, _METHODS[call.function])(**keywords)

    def _difference(self, source: Any, call: Call) -> Value:
        x = _as_value("x", source)
        counts, unused = {"lag": 1, "differences": 1}, ["lag", "differences"]
        for keyword, node in zip(call.keywords[1:], call.operands[1:]):
            if (name := next((k for k in unused if k.startswith(keyword)), None)) is None:
                raise FormulaError("diff takes x, lag and differences.")
            unused.remove(name)
            counts[name] = whole(self._value(node), name, 1, length(x) - 1)
        values, lag = numbers(x), counts["lag"]
        for _ in range(counts["differences"]):
            values = values[lag:] - values[:-lag]
        self._note_rows(source, length(x), slice(length(x) - len(values), None))
        unit = Duration(values, x.seconds_per_unit) if isinstance(x, Temporal) else None
        return times.like(unit, values)


def _matrix_columns(source: Any) -> _Columns:
    if not isinstance(matrix := _as_value("x", source), Matrix):
        raise FormulaError("a comma in square brackets needs a matrix or a frame.")
    return _Columns(list(matrix.names), list(matrix.columns))


def resolved(
    expressions: dict[str, Expression], table: Frame | Partitions, env: Mapping[str, Any]
) -> tuple[dict[str, Expression], Mapping[str, Any]]:
    """The expressions with a name for each lookup, and `env` with the values of those names."""
    computed = (node for node in expressions.values() if not isinstance(node, Name))
    if not env and all(LOOKUPS.isdisjoint(functions_in(node)) for node in computed):
        return expressions, env
    resolver = _Resolver(table, dict(env))
    return {label: resolver.rewritten(node) for label, node in expressions.items()}, resolver.env
