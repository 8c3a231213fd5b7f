"""From a call's formula, data and keywords to a design and its rows."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from ..errors import DataError, FormulaError, ModelError, check_choice
from ..formula.parser import parse
from ..formula.syntax import Call, Expression, Name, names_in
from ..formula.terms import Term, Terms, expand, sides
from ..formula.values import Logical, Value, length
from ..numerics.arrays import Ints
from .chunks import Chunk, make_chunk
from .columns import read_column
from .design import Categories, Design, code_terms
from .partitions import Partitions, as_table
from .recipe import Recipe, columns_named, learn, read_env, unknown_column
from .rows import LazyChunks, Rows
from .schema import warn_of_lookalikes
from .survey import Survey, report, survey
from .tables import Table, snapshot

_FEWEST_ROWS_FOR_CODES = 2_000


@dataclass(frozen=True, eq=False)
class Request:
    """The arguments that all fitters share, safe from later edits."""

    formula: str
    table: Table | Partitions
    subset: Any = None
    weights: Any = None
    offset: Any = None
    contrasts: Mapping[str, Any] = field(default_factory=dict)
    na_action: str = "omit"
    env: Mapping[str, Any] = field(default_factory=dict)
    # Variables of an earlier model, whose gaps keep dropping the same rows.
    complete_in: Mapping[str, Expression] = field(default_factory=dict)

    @classmethod
    def of(cls, formula: str, data: Any, **keywords: Any) -> "Request":
        sides(formula)  # A faulty formula is reported before faulty data.
        return cls(formula, as_table(data)).changed(**keywords)

    def changed(self, **keywords: Any) -> "Request":
        for name in ("subset", "weights", "offset"):
            if keywords.get(name) is not None:
                keywords[name] = snapshot(keywords[name])
        for name in {"contrasts", "env"} & keywords.keys():
            if not isinstance(keywords[name] or {}, Mapping):
                raise ModelError(f"{name} takes a dict by name, as in {name}={{'x': ...}}.")
            keywords[name] = {key: snapshot(value) for key, value in (keywords[name] or {}).items()}
        if "na_action" in keywords:
            keywords["na_action"] = str(keywords["na_action"]).removeprefix("na.")
            check_choice("na_action", keywords["na_action"], ("omit", "exclude", "fail"))
        return replace(self, **keywords)

    def contrasts_for(self, terms: Iterable[Term]) -> dict[str, Any]:
        """Those of the contrasts that still apply to other terms."""
        used = {name for term in terms for label in term for name in (label, label.strip("`"))}
        return {name: contrast for name, contrast in self.contrasts.items() if name in used}

    def on_ready_values(self, formula: str) -> "Request":
        """For tables taken from this request's rows, where its arrays have become columns."""
        arrays = {
            name: f"`({name})`"
            for name in ("weights", "offset")
            if not isinstance(getattr(self, name), str | None)
        }
        return replace(self, formula=formula, subset=None, complete_in={}, **arrays)  # type: ignore[arg-type]


def per_row_values(name: str, given: Any, table: Table | Partitions) -> Value:
    """An argument with one value for each row of the data."""
    if isinstance(table, Partitions):
        raise DataError(f"With a Dask frame, give {name} as an expression over its columns.")
    if isinstance(given, pd.Series) and not given.index.equals(table.index):
        raise DataError(
            f"The index of {name} differs from the data's, so their rows may not match. "
            "Align it with .reindex(data.index), or pass .to_numpy() if the order is right."
        )
    value = read_column(name, given)
    if length(value) != table.size:
        raise DataError(f"{name} has {length(value)} values, for {table.size} rows of data.")
    return value


def _positions(subset: Any, table: Table | Partitions) -> Ints:
    if isinstance(table, Partitions):
        raise DataError('With a Dask frame, give subset as a condition, such as "Year < 2005".')
    if isinstance(subset, slice):
        return np.arange(table.size)[subset]
    positions = read_column("subset", subset)
    if isinstance(positions, Logical):
        per_row_values("subset", subset, table)
        return np.flatnonzero(positions.values == 1)
    if not isinstance(positions, np.ndarray) or (positions != np.round(positions)).any():
        raise DataError('subset takes a mask, whole positions, or a condition such as "x > 0".')
    if isinstance(subset, pd.Index) and not table.index.equals(pd.RangeIndex(table.size)):
        raise DataError("subset takes positions, not index labels. Use data.index.isin(labels).")
    low, high = positions.min(initial=0), positions.max(initial=-1)
    if low < 0:
        raise DataError("subset has negative positions. To leave rows out, pass a mask.")
    if high >= table.size > 0:
        raise DataError(f"subset has position {high:.0f}, but {table.size} rows count from 0.")
    if high == 1 and len(positions) == table.size > 2:
        raise DataError("subset holds only 0 and 1. If it is a mask, add .astype(bool).")
    return positions.astype(np.intp)


def _with_arguments(
    request: Request, expressions: dict[str, Expression], env: dict[str, Any]
) -> Table | Partitions:
    """The table, plus the arrays given as weights, offset or `env`, as columns of their own."""
    table = request.table
    if isinstance(table, Table) and table.plan is not None:
        given = [*env, "(weights)", "(offset)"]
        table = table.collected(columns_named(expressions.values(), table, given))
    arrays = {
        f"({name})": per_row_values(name, given, table)
        for name, given in (("weights", request.weights), ("offset", request.offset))
        if not isinstance(given, str | None)
    }
    if isinstance(table, Partitions):
        return table
    for name in [name for name, value in env.items() if not callable(value)]:
        if length(env[name]) == table.size > 1 and not table.has(name):
            arrays[name] = per_row_values(name, request.env[name], table)
            del env[name]
    return table.with_values(arrays)


def _expressions(request: Request, formula: Terms, classes: bool) -> dict[str, Expression]:
    expressions = {**request.complete_in, **formula.variables}
    if classes and formula.response:
        expressions[formula.response] = Call("as.factor", (expressions[formula.response],), ("",))
    for name, given in (("(weights)", request.weights), ("(offset)", request.offset)):
        if given is not None:
            expressions[name] = argument(name, given)[0]
    if isinstance(request.subset, str):
        expressions["(subset)"] = parse(request.subset)
    return expressions


def prepare(request: Request, classes: bool = False, needs_response: bool = True) -> Rows:
    """Learn, survey and freeze. With `classes`, the response is read as a factor."""
    formula = expand(request.formula, request.table.names)
    if needs_response and not formula.response:
        raise FormulaError(f'The formula needs a response, as in "y {request.formula.strip()}".')
    expressions = _expressions(request, formula, classes)
    env = read_env(request.env, expressions.values())
    table = _with_arguments(request, expressions, env)
    chosen = None if isinstance(request.subset, str | None) else _positions(request.subset, table)

    predictors = list(dict.fromkeys(label for term in formula.terms for label in term))
    offsets = (*formula.offsets, *["(offset)"] * ("(offset)" in expressions))
    numeric = [*offsets, *["(weights)"] * ("(weights)" in expressions)]
    response = [formula.response] if formula.response else []
    wanted = [*response, *predictors, *numeric]
    bare = [formula.variables[label] for label in (*response, *predictors)]
    modelled = {node.name for node in bare if isinstance(node, Name)}
    recipe, columns = learn(table, expressions, env, modelled, _gaps_only(expressions, wanted))

    def look(part: Table, columns: dict[str, Value]) -> tuple[Chunk, Survey]:
        values = recipe.evaluate(columns, part.size)
        chunk = make_chunk(part, values, chosen)
        return chunk, survey(chunk, values, columns, recipe, wanted)

    chunk, found = None, None
    if isinstance(table, Partitions):
        found = table.fold(recipe.types, lambda part: look(part, recipe.read(part))[1])
    elif table.size:
        chunk, found = look(table, columns)
    found = report(found, request.subset is not None, request.na_action)

    variables = {label: found.variables[label].frozen() for label in wanted}
    for label, variable in variables.items():
        if label in numeric and not _is_one_number(variable):
            raise DataError(f"The {label.strip('()')} must be one column of numbers.")
        if isinstance(variable, Categories):
            warn_of_lookalikes(label, variable.levels)
    terms = code_terms(formula.terms, formula.intercept, variables, request.contrasts)
    keeps_codes = found.used >= _FEWEST_ROWS_FOR_CODES
    design = Design(formula, recipe, variables, terms, formula.intercept, offsets, keeps_codes)
    source: Chunk | LazyChunks | None = design.conform(chunk) if chunk else None
    if isinstance(table, Partitions):
        source = LazyChunks(table, recipe, design)
    return Rows(
        design, source, found.used, found.chosen - found.used, request.na_action == "exclude"
    )


def _is_one_number(variable: Any) -> bool:
    return variable.is_logical if isinstance(variable, Categories) else len(variable.names) == 1


def _gaps_only(expressions: dict[str, Expression], wanted: list[str]) -> set[str]:
    """Columns that the formula names only to remove them, as in ". - id"."""
    if len(expressions) == len(wanted):
        return set()
    kept = {*wanted, "(subset)"}
    removed = {k: n.name for k, n in expressions.items() if isinstance(n, Name) and k not in kept}
    others = (
        name for k, node in expressions.items() if k not in removed for name in names_in(node)
    )
    return set(removed.values()).difference(others)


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


def argument(label: str, given: Any) -> tuple[Expression, dict[str, Any]]:
    """An argument that is an R expression or an array: its expression, and any array it reads."""
    if isinstance(given, str):
        return parse(given.strip().removeprefix("~")), {}
    return Name(label), {label: given}


def with_variables(
    rows: Rows, wanted: dict[str, Expression], arrays: Mapping[str, Any], request: Request | None
) -> Rows:
    """The same rows with further variables, which may read `arrays` as if they were columns."""
    source = rows.available
    env = read_env(request.env if request else {}, wanted.values())
    values = {k: per_row_values(k.strip("()123"), a, source.table) for k, a in arrays.items()}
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
