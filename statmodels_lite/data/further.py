"""Further rows for a frozen design, and further variables for its rows."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ..errors import DataError
from ..formula.syntax import Expression
from .chunks import make_chunk
from .design import Design
from .misread import unknown_column
from .partitions import Partitions, as_table
from .recipe import Recipe, columns_named, learn, read_env
from .request import Request, env_columns, per_row_values
from .rows import LazyChunks, Rows


def new_rows(design: Design, data: Any, with_response: bool = False) -> Rows:
    """The rows of other data under a frozen design, padded where an input is missing."""
    table = as_table(data, keep=False)
    recipe = design.recipe_with_response if with_response else design.prediction_recipe
    for name in filter(lambda name: not table.has(name), recipe.types):
        if name == "(offset)":
            raise DataError(
                "The offset was given as an array, so it is unknown for new rows. "
                'Fit with an expression, such as offset="log(exposure)".'
            )
        raise DataError(
            f"The new data lacks a variable of the model: {unknown_column(name, table)}"
        )
    if isinstance(table, Partitions):
        return Rows(design, LazyChunks(table, recipe, design), pads=True)
    table = table.collected(list(recipe.types))
    chunk = make_chunk(table, recipe.evaluate(recipe.read(table), table.size))
    return Rows(design, design.conform(chunk), chunk.size, table.size - chunk.size, pads=True)


def with_variables(
    rows: Rows, wanted: dict[str, Expression], arrays: Mapping[str, Any], request: Request | None
) -> Rows:
    """The same rows with further variables, which may read `arrays` as if they were columns."""
    source = rows.available
    env = read_env(request.env if request else {}, wanted.values())
    values = env_columns(env, request.env if request else {}, source.table)
    values |= {k: per_row_values(k.strip("()123"), a, source.table) for k, a in arrays.items()}
    if isinstance(source, LazyChunks):
        return with_recipe(rows, learn(source.table, wanted, env)[0])
    table = source.table.with_values(values)
    table = table.collected(columns_named(wanted.values(), table, env))
    recipe, columns = learn(table, wanted, env)
    return replace(rows, source=source.with_values(recipe.evaluate(columns, table.size)))


def with_recipe(rows: Rows, recipe: Recipe) -> Rows:
    """The same rows with the variables of a recipe, whose gaps drop no row."""
    source = rows.available
    if isinstance(source, LazyChunks):
        return replace(rows, source=replace(source, extra=recipe))
    table = source.table.collected(list(recipe.types))
    return replace(rows, source=source.with_values(recipe.evaluate(recipe.read(table), table.size)))
