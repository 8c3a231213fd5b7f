"""How to compute a model's variables from any table, with all that was learned in training."""

import datetime
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..errors import DataError, FormulaError
from ..formula.evaluate import CONSTANTS, LEARNERS, Scope, evaluate
from ..formula.functions.bases import FUNCTIONS as BASES
from ..formula.labels import is_unlabelled
from ..formula.learning import Memory, Unlearned
from ..formula.limits import MAX_COLUMNS
from ..formula.syntax import (
    Call,
    Chain,
    Expression,
    Name,
    Text,
    backticked,
    functions_in,
    names_in,
    walk,
)
from ..formula.values import Duration, Factor, Matrix, Value, is_missing, length, numbers
from ..frames.checksums import checksum_in_any_order
from ..frames.column_types import NUMBERS, ColumnType
from ..frames.columns import read_column
from ..frames.in_memory import MANY_ROWS, Frame
from ..frames.misread import check_text, unknown_column, warn_of_missing_as_text
from ..frames.partitions import Partitions
from ..numerics import parallel
from .own_functions import OwnFunction


@dataclass(frozen=True, eq=False)
class Recipe:
    expressions: dict[str, Expression]  # by label
    learned: dict[str, list[Any]]  # by label
    types: dict[str, ColumnType | None]  # by column; None where only its gaps matter
    env: dict[str, Any]

    @cached_property
    def inputs(self) -> dict[str, list[str]]:
        """The columns that each variable reads."""
        return {
            label: [name for name in names_in(node) if name in self.types]
            for label, node in self.expressions.items()
        }

    def only(self, labels: Collection[str]) -> Recipe:
        expressions = {label: self.expressions[label] for label in labels}
        used = set(_mentioned(expressions.values())) if self.env else ()
        return Recipe(
            expressions,
            {label: self.learned[label] for label in labels if label in self.learned},
            {name: self.types[name] for label in labels for name in self.inputs[label]},
            {name: value for name, value in self.env.items() if name in used},
        )

    def read(self, table: Frame) -> dict[str, Value]:
        return self.conformed(table.read(list(self.types)))

    def conformed(self, columns: dict[str, Value]) -> dict[str, Value]:
        return {
            name: column_type.conform(name, value) if (column_type := self.types[name]) else value
            for name, value in columns.items()
        }

    def checksum(self, columns: dict[str, Value], size: int) -> int:
        values = [v if self.types[name] else is_missing(v) for name, v in columns.items()]
        return checksum_in_any_order(values, size)

    def checking_functions(self, labels: Collection[str]) -> Recipe:
        """The same recipe, in which the functions of `env` that some variables call are tested."""
        called = set(_mentioned(self.expressions[label] for label in labels)) if self.env else ()
        checked = {
            name: replace(value, is_checked=True)
            for name, value in self.env.items()
            if name in called and isinstance(value, OwnFunction)
        }
        return replace(self, env=self.env | checked) if checked else self

    def evaluate(
        self,
        columns: dict[str, Value],
        size: int,
        time_units: dict[str, int | None] | None = None,
        is_sketch: bool = False,
    ) -> dict[str, Value]:
        """Every variable. Whatever is still to be learned is learned from these rows.

        `time_units` is filled with the seconds per unit in which each variable counts time.
        """
        units = {} if time_units is None else time_units

        def variable(label: str) -> Value:
            node = self.expressions[label]
            if isinstance(node, Name) and node.name in columns:
                units[label] = getattr(columns[node.name], "seconds_per_unit", None)
                return columns[node.name]
            learned = self.learned.setdefault(label, [])
            # Only an outermost basis can be sketched: anything around it needs its values.
            sketches = is_sketch and isinstance(node, Call) and _is_outermost_basis(node)
            memory = Memory(list(learned) if is_sketch else learned, is_sketch=sketches)
            value = evaluate(node, Scope(columns, self.env, memory, size))
            units[label] = memory.time_unit
            if length(value) == 1 != size and label in ("(weights)", "(offset)"):
                value = np.repeat(numbers(value), size)
            if length(value) != size and label != "(subset)":
                raise FormulaError(f"{label} has {length(value)} values, for {size} rows of data.")
            return value

        labels = list(self.expressions)
        computed = sum(not isinstance(node, Name) for node in self.expressions.values())
        return dict(
            zip(labels, parallel.each(variable, labels, computed > 1 and size >= MANY_ROWS))
        )

    def _unlearned(self, table: Frame) -> dict[str, Any]:
        columns, shares = self.read(table), {}
        for label, node in self.expressions.items():
            try:
                evaluate(
                    node, Scope(columns, self.env, Memory(self.learned[label], False), table.size)
                )
            except Unlearned as request:
                shares[label] = request.args[0]
        return shares


def _is_outermost_basis(call: Call) -> bool:
    return all(BASES.keys().isdisjoint(functions_in(operand)) for operand in call.operands)


def _mentioned(expressions: Iterable[Expression]) -> list[str]:
    return [name for node in expressions for name in (*names_in(node), *functions_in(node))]


def read_env(env: Mapping[str, Any], expressions: Iterable[Expression]) -> dict[str, Any]:
    return {
        name: OwnFunction(name, value) if callable(value) else _read_value(name, value)
        for name in (_mentioned(expressions) if env else ())
        if (value := env.get(name)) is not None
    }


def _read_value(name: str, given: Any) -> Value:
    if isinstance(given, datetime.date | datetime.timedelta):
        given = np.array([given], dtype=object)
    value = read_column(name, given)
    is_named = isinstance(given, pd.Series) and not is_unlabelled(given.index)
    if isinstance(value, np.ndarray) and (is_named or isinstance(given, Mapping)):
        return Matrix((value,), ("1",), pd.Series(given).index)  # so that C() can match its labels
    if isinstance(value, Duration):
        return ColumnType.of(value).settled().conform(name, value)
    return value


def columns_named(
    expressions: Iterable[Expression], table: Frame | Partitions, env: Collection[str]
) -> list[str]:
    """The columns that expressions read. A name that is found nowhere is refused."""
    columns: dict[str, None] = {}
    for node in expressions:
        for name in names_in(node):
            if table.has(name):
                columns[name] = None
            elif name not in env and (name not in CONSTANTS or isinstance(node, Name)):
                advice = f"Pass a value of your own as env={{{name!r}: ...}}."
                raise FormulaError(f"{unknown_column(name, table)} {advice}")
    return list(columns)


def learn(
    table: Frame | Partitions,
    expressions: dict[str, Expression],
    env: dict[str, Any],
    modelled: Collection[str] = (),
    gaps_only: Collection[str] = (),
) -> tuple[Recipe, dict[str, Value]]:
    """A recipe and, for a table in memory, its columns.

    `modelled` names the columns that enter the model as they are, where text must be labels.
    Those in `gaps_only` serve only to drop incomplete rows.
    """
    names = columns_named(expressions.values(), table, env)
    typed = [name for name in names if name not in gaps_only]
    columns: dict[str, Value] = {}
    if isinstance(table, Frame):
        columns = table.read(names)
        found = _describe({name: columns[name] for name in typed})
    else:
        unknown = [name for name in typed if not table.is_numeric(name)]
        found = (
            table.fold(unknown, lambda part: _describe(part.read(unknown), modelled))
            if unknown
            else {}
        )
    types: dict[str, ColumnType | None] = dict.fromkeys(names)
    for name in typed:
        column_type, rows = (found or {}).get(name, (NUMBERS, 0))
        if column_type.is_text and name in modelled:
            in_subset = _texts_beside(name, [n for k, n in expressions.items() if k == "(subset)"])
            check_text(backticked(name), column_type.levels, rows, table.reader, in_subset)
        elif column_type.is_text:
            handled = _texts_beside(name, expressions.values())
            warn_of_missing_as_text(name, set(column_type.levels) - handled, table.reader)
        types[name] = column_type.settled()
    recipe = Recipe(expressions, {}, types, env)
    if isinstance(table, Partitions):
        _learn_over_partitions(recipe, table)
    return recipe, recipe.conformed(columns)


def _texts_beside(name: str, expressions: Iterable[Expression]) -> set[str]:
    """The quoted labels of the expressions that read a column."""
    readers = [node for node in expressions if name in names_in(node)]
    return {part.value for node in readers for part in walk(node) if isinstance(part, Text)}


def _describe(columns: dict[str, Value], bounded: Collection[str] = ()) -> dict[str, Any]:
    """Each column's type and, for text, the number of rows that hold any."""
    found = {}
    for name, value in columns.items():
        rows = 0
        if isinstance(value, Factor) and value.is_text:
            rows = int(np.count_nonzero(~is_missing(value)))
            if name in bounded and len(value.levels) > MAX_COLUMNS:
                check_text(name, value.levels, rows, Partitions.reader)
                raise DataError(
                    f"{name} has more levels than the limit of {MAX_COLUMNS:,} columns."
                )
        found[name] = ColumnType.of(value), rows
    return found


def _learn_over_partitions(recipe: Recipe, table: Partitions) -> None:
    """Each pass learns one more statistic for every variable that still lacks one."""
    pending = [label for label, node in recipe.expressions.items() if _may_learn(node, recipe)]
    recipe.learned.update({label: [] for label in pending})
    while pending:
        part = recipe.only(pending)
        shares = table.fold(part.types, part._unlearned) or {}
        for label, share in shares.items():
            recipe.learned[label].append(share)
        pending = list(shares)


def _may_learn(node: Expression, recipe: Recipe) -> bool:
    kinds = {column.kind for name in names_in(node) if (column := recipe.types.get(name))}
    for part in walk(node):
        if isinstance(part, Chain):
            for symbol, operand in zip(part.operators, part.operands[1:]):
                if symbol == "%in%" and not recipe.types.keys().isdisjoint(names_in(operand)):
                    return True
                if symbol == "-" and kinds & {"dates", "times"}:
                    return True
    return not functions_in(node).isdisjoint(LEARNERS)
