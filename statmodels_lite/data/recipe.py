"""How to compute a model's variables from any table, with all that was learned in training."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..errors import DataError, FormulaError, listing, suggestion
from ..formula.evaluate import CONSTANTS, LEARNERS, Scope, evaluate
from ..formula.learning import Memory, Unlearned
from ..formula.limits import MAX_COLUMNS
from ..formula.syntax import Expression, Name, backticked, functions_in, names_in
from ..formula.values import Factor, Matrix, Value, is_missing, length, numbers
from ..numerics import parallel
from ..numerics.lazy import lazy
from .columns import read_column
from .partitions import Partitions
from .schema import NUMBERS, ColumnType, check_text
from .tables import MANY_ROWS, Table, snapshot


@dataclass(frozen=True, eq=False)
class Recipe:
    expressions: dict[str, Expression]  # by label
    learned: dict[str, list[Any]]  # by label
    types: dict[str, ColumnType | None]  # by column; None where only its gaps matter
    env: dict[str, Any]

    @lazy
    def inputs(self) -> dict[str, list[str]]:
        """The columns that each variable reads."""
        return {
            label: [name for name in names_in(node) if name in self.types]
            for label, node in self.expressions.items()
        }

    def only(self, labels: Collection[str]) -> "Recipe":
        expressions = {label: self.expressions[label] for label in labels}
        used = set(_mentioned(expressions.values())) if self.env else ()
        return Recipe(
            expressions,
            {label: self.learned[label] for label in labels if label in self.learned},
            {name: self.types[name] for label in labels for name in self.inputs[label]},
            {name: value for name, value in self.env.items() if name in used},
        )

    def read(self, table: Table) -> dict[str, Value]:
        return self.conformed(table.read(list(self.types)))

    def conformed(self, columns: dict[str, Value]) -> dict[str, Value]:
        return {
            name: column_type.conform(name, value) if (column_type := self.types[name]) else value
            for name, value in columns.items()
        }

    def evaluate(self, columns: dict[str, Value], size: int) -> dict[str, Value]:
        """Every variable. Whatever is still to be learned is learned from these rows."""

        def variable(label: str) -> Value:
            node = self.expressions[label]
            if isinstance(node, Name) and node.name in columns:
                return columns[node.name]
            memory = Memory(self.learned.setdefault(label, []))
            value = evaluate(node, Scope(columns, self.env, memory))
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

    def _unlearned(self, table: Table) -> dict[str, Any]:
        columns, shares = self.read(table), {}
        for label, node in self.expressions.items():
            try:
                evaluate(node, Scope(columns, self.env, Memory(self.learned[label], False)))
            except Unlearned as request:
                shares[label] = request.args[0]
        return shares


def _mentioned(expressions: Iterable[Expression]) -> list[str]:
    return [name for node in expressions for name in (*names_in(node), *functions_in(node))]


@dataclass(frozen=True)
class OwnFunction:
    """A Python function from `env`. It gets arrays for columns and plain values for constants."""

    name: str
    function: Callable[..., Any]

    def __call__(self, *arguments: Value, **keywords: Value) -> Value:
        named = {key: _plain(value) for key, value in keywords.items()}
        return read_column(self.name, self.function(*map(_plain, arguments), **named))


def _plain(value: Value) -> Any:
    if isinstance(value, Factor):
        return value.look_up(np.array(value.levels, dtype=object), None)
    return np.column_stack(value.columns) if isinstance(value, Matrix) else numbers(value).copy()


def read_env(env: Mapping[str, Any], expressions: Iterable[Expression]) -> dict[str, Any]:
    return {
        name: OwnFunction(name, value) if callable(value) else read_column(name, snapshot(value))
        for name in (_mentioned(expressions) if env else ())
        if (value := env.get(name)) is not None
    }


def columns_named(
    expressions: Iterable[Expression], table: Table | Partitions, env: Collection[str]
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


def unknown_column(name: str, table: Table | Partitions) -> str:
    hint = suggestion(name, map(backticked, table.names))
    if len(table.names) == 1 and any(sign in table.names[0] for sign in ";,\t|"):
        hint = " Was the file read with the wrong separator?"
    elif name in ("True", "False"):
        hint = f" In a formula, write {name.upper()}."
    return f"{name!r} is not a column of the data.{hint} Its columns are {listing(table.names)}."


def learn(
    table: Table | Partitions,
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
    if isinstance(table, Table):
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
            check_text(backticked(name), column_type.levels, rows)
        types[name] = column_type.in_order()
    recipe = Recipe(expressions, {}, types, env)
    if isinstance(table, Partitions):
        _learn_over_partitions(recipe, table)
    return recipe, recipe.conformed(columns)


def _describe(columns: dict[str, Value], bounded: Collection[str] = ()) -> dict[str, Any]:
    """Each column's type and, for text, the number of rows that hold any."""
    found = {}
    for name, value in columns.items():
        rows = 0
        if isinstance(value, Factor) and value.is_text:
            rows = int(np.count_nonzero(~is_missing(value)))
            if name in bounded and len(value.levels) > MAX_COLUMNS:
                check_text(name, value.levels, rows)
                raise DataError(
                    f"{name} has more levels than the limit of {MAX_COLUMNS:,} columns."
                )
        found[name] = ColumnType.of(value), rows
    return found


def _learn_over_partitions(recipe: Recipe, table: Partitions) -> None:
    """Each pass learns one more statistic for every variable that still lacks one."""
    pending = [label for label, node in recipe.expressions.items() if _may_learn(node)]
    recipe.learned.update({label: [] for label in pending})
    while pending:
        part = recipe.only(pending)
        shares = table.fold(part.types, part._unlearned) or {}
        for label, share in shares.items():
            recipe.learned[label].append(share)
        pending = list(shares)


def _may_learn(node: Expression) -> bool:
    return not functions_in(node).isdisjoint(LEARNERS)
