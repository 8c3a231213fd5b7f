"""New rows for a frozen design, and further variables for the rows that it has."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..design.chunks import Chunk, make_chunk
from ..design.frozen import Design
from ..design.lookups import is_lookup_text, resolved
from ..design.recipe import Recipe, columns_named, learn, read_env
from ..design.request import Request, argument, env_columns, per_row_values
from ..errors import DataError
from ..formula.syntax import Expression
from ..frames.misread import unknown_column
from ..frames.partitions import Partitions, as_frame
from ..numerics.arrays import Floats
from .blocks import Block
from .lazy_chunks import LazyChunks
from .rows import Rows


def new_rows(
    training: Rows, data: Any, with_response: bool = False, also: Sequence[str] | None = None
) -> Rows:
    """The rows of other data under the same design, with NaN results where an input is missing.

    `also` names the variables of random terms that are wanted, if not all.
    """
    design = training.design
    recipe = design.recipe_with_response if with_response else design.prediction_recipe
    if also is not None:
        recipe = recipe.only([*design.predictors, *design.offsets, *also])
    if isinstance(data, np.ndarray) and data.ndim == 2 and len(recipe.types) == 1:
        data = dict.fromkeys(recipe.types, data)
    table = as_frame(data, keep=False)
    absent = [name for name in recipe.types if not table.has(name)]
    if absent[:1] == ["(offset)"]:
        raise DataError(
            "The offset was given as an array, so it is unknown for new rows. "
            'Fit with an expression, such as offset="log(exposure)".'
        )
    if absent and is_lookup_text(absent[0]):
        raise DataError(
            f"{absent[0]} was looked up when the model was fitted, so new rows cannot give it. "
            'Fit with plain names and data, as in lm("y ~ x", data).'
        )
    if absent:
        raise DataError(
            f"The new data lacks a variable of the model: {unknown_column(absent[0], table)}"
        )
    rows = Rows(training.layout, None, keeps_incomplete=True, is_costly=training.is_costly)
    if isinstance(table, Partitions):
        return replace(rows, source=LazyChunks(table, recipe, design))
    table = table.collected(list(recipe.types))
    chunk = make_chunk(table, recipe.evaluate(recipe.read(table), table.size))
    source, dropped = design.conform(chunk), table.size - chunk.size
    return replace(rows, source=source, size=chunk.size, dropped=dropped)


def with_frame(rows: Rows, data: Any) -> Rows | None:
    """The same rows as part of a frame in memory, if it holds just those rows."""
    source, table, recipe = rows.source, as_frame(data, keep=False), rows.design.recipe
    if not isinstance(source, Chunk) or isinstance(table, Partitions):
        return None
    own = [name for name in recipe.types if name in source.table.names]
    table = table.collected(table.names)
    if not table.size == source.table.size == rows.size or not all(map(table.has, own)):
        return None
    if not source.table.as_pandas(own).equals(table.as_pandas(own)):
        return None
    source.table.verify()
    return replace(rows, source=replace(source, table=table))


def with_variables(
    rows: Rows, wanted: dict[str, Expression], arrays: Mapping[str, Any], request: Request | None
) -> Rows:
    """The same rows with further variables, which may read `arrays` as if they were columns."""
    source = rows.available
    wanted, given = resolved(wanted, source.table, request.env if request else {})
    env = read_env(given, wanted.values())
    values = env_columns(env, given, source.table)
    values |= {k: per_row_values(k.strip("()123"), a, source.table) for k, a in arrays.items()}
    if isinstance(source, LazyChunks):
        return with_recipe(rows, learn(source.table, wanted, env)[0])
    table = source.table.with_values(values)
    table = table.collected(columns_named(wanted.values(), table, env))
    recipe, columns = learn(table, wanted, env)
    source = source.with_values(recipe.evaluate(columns, table.size))
    return replace(rows, source=source, is_verified=True)


def with_weights(rows: Rows, weights: Any, request: Request | None) -> Rows:
    """The same rows under other weights: an R expression, an array or one number."""
    is_number = isinstance(weights, int | float)
    expression, arrays = argument("(weights)", repr(weights) if is_number else weights)
    return with_variables(rows, {"(weights)": expression}, arrays, request)


def with_recipe(rows: Rows, recipe: Recipe) -> Rows:
    """The same rows with the variables of a recipe, whose gaps drop no row."""
    source = rows.available
    if isinstance(source, LazyChunks):
        return replace(rows, source=replace(source, extra=recipe))
    table = source.table.collected(list(recipe.types))
    source = source.with_values(recipe.evaluate(recipe.read(table), table.size))
    return replace(rows, source=source, is_verified=True)


def with_variables_of(rows: Rows, design: Design) -> Rows:
    """The same rows with the variables of another design that was frozen on them."""
    rows = with_recipe(rows, design.recipe.only(design.variables))
    if isinstance(source := rows.available, LazyChunks):
        return replace(rows, source=replace(source, extra_design=design))
    return replace(rows, source=design.conform(source))


def borrowing(
    rows: Rows, other: Rows, function: Callable[[Block], Any], count: int
) -> tuple[Rows, Callable[[Block], Floats]]:
    """Let the blocks of one design see so many values of another design for the same rows."""
    if not rows.is_in_memory:
        return with_variables_of(rows, other.design), lambda block: function(block.under(other))
    values = other.gather(function, count)
    return rows, lambda block: values[:, block.rows]
