"""From a call's formula, data and keywords to a design and its rows."""

import itertools
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ..design import time_units
from ..design.chunks import Chunk, make_chunk
from ..design.frozen import Categories, Design, check_width, code_terms
from ..design.inspection import Inspection, inspect_rows, report
from ..design.lookups import resolved
from ..design.recipe import Recipe, columns_named, learn, read_env
from ..design.request import (
    Request,
    argument,
    env_columns,
    is_condition,
    per_row_values,
    rows_from_env,
    subset_positions,
)
from ..errors import DataError, FormulaError
from ..formula.bars import random_variables
from ..formula.functions.bases import FUNCTIONS as BASES
from ..formula.limits import MAX_COLUMNS, MAX_WIDE_COLUMNS
from ..formula.parser import parse
from ..formula.syntax import Call, Expression, Name, children, deparse, functions_in, names_in
from ..formula.terms import Terms, expand
from ..formula.values import Matrix, Value
from ..frames.in_memory import Frame
from ..frames.misread import columns_for_dot, warn_of_lookalikes, warn_of_row_numbers
from ..frames.partitions import Partitions
from .layout import Layout
from .lazy_chunks import LazyChunks
from .new_rows import with_variables_of
from .rows import Rows

_FEWEST_ROWS_FOR_CODES = 2_000
_MOST_UNCHECKED_VALUES = 10**7


def _with_arguments(
    request: Request,
    expressions: dict[str, Expression],
    env: dict[str, Any],
    as_given: Mapping[str, Any],
) -> Frame | Partitions:
    """The table, plus the arrays given as weights, offset or `env`, as columns of their own."""
    table = request.table
    if env or not table.names:
        table = rows_from_env(table, expressions, env, as_given)
    if isinstance(table, Frame) and table.plan is not None:
        given = [*env, "(weights)", "(offset)"]
        table = table.collected(columns_named(expressions.values(), table, given))
    arrays = {
        f"({name})": per_row_values(name, given, table)
        for name, given in (("weights", request.weights), ("offset", request.offset))
        if not isinstance(given, str | None)
    }
    if isinstance(table, Partitions):
        return table
    return table.with_values(arrays | env_columns(env, as_given, table))


def _expressions(request: Request, formula: Terms, classes: bool) -> dict[str, Expression]:
    expressions = {**request.complete_in, **formula.variables}
    if classes and formula.response:
        expressions[formula.response] = Call(".classes", (expressions[formula.response],), ("",))
    for name, given in (("(weights)", request.weights), ("(offset)", request.offset)):
        if given is not None:
            expressions[name] = argument(name, given)[0]
    if is_condition(request.subset):
        expressions["(subset)"] = parse(request.subset)
    return expressions


def prepare(
    request: Request,
    classes: bool = False,
    needs_response: bool = True,
    codes_terms: bool = True,
    is_wide: bool = False,
    is_mixed: bool = False,
) -> Rows:
    """Learn, inspect and freeze.

    With `classes`, the response is read as a factor. Without `codes_terms`, there are variables
    but no columns. `is_wide` is for a fit that can take more columns, and `is_mixed` for one
    that has random terms.
    """
    formula = expand(
        request.formula, columns_for_dot(request.table) if "." in request.formula else ()
    )
    limit = MAX_WIDE_COLUMNS if is_wide else MAX_COLUMNS
    if len(formula.terms) > limit:
        raise FormulaError(
            f"The formula has too many terms: the limit is {limit:,}. For more columns, use glmnet."
        )
    if needs_response and not formula.response:
        raise FormulaError(f'The formula needs a response, as in "y {request.formula.strip()}".')
    if formula.has_dot and not request.table.names and not formula.terms:
        raise FormulaError('"." stands for the columns of the data, so it needs data.')
    if formula.bars and not is_mixed:
        raise FormulaError(
            f"({deparse(formula.bars[0])}): random effects are for lmer and glmer. For a logical "
            "or, write I(a | b)."
        )
    random = random_variables(formula)
    expressions = _expressions(request, formula, classes) | random
    expressions, as_given = resolved(expressions, request.table, request.env)
    env = read_env(as_given, expressions.values())
    table = _with_arguments(request, expressions, env, as_given)
    has_positions = request.subset is not None and "(subset)" not in expressions
    chosen = subset_positions(request.subset, table) if has_positions else None

    predictors = list(dict.fromkeys(label for term in formula.terms for label in term))
    offsets = (*formula.offsets, *["(offset)"] * ("(offset)" in expressions))
    numeric = [*offsets, *["(weights)"] * ("(weights)" in expressions)]
    response = [formula.response] if formula.response else []
    wanted = list(dict.fromkeys([*response, *predictors, *random, *numeric]))
    bare = [expressions[label] for label in (*response, *predictors, *random)]
    if classes and response:
        bare[0] = children(bare[0])[0]
    modelled = {node.name for node in bare if isinstance(node, Name)}
    recipe, columns = learn(table, expressions, env, modelled, _gaps_only(expressions, wanted))

    if formula.has_dot:
        warn_of_row_numbers(table, modelled)
    # In memory, nothing evaluates the subset or the weights again on other rows.
    is_lazy = isinstance(table, Partitions)
    checking = recipe.checking_functions(
        expressions if is_lazy else response + predictors + [*offsets]
    )

    def look(part: Frame, columns: dict[str, Value], is_sketch: bool) -> tuple[Chunk, Inspection]:
        units: dict[str, int | None] = {}
        values = checking.evaluate(columns, part.size, units, is_sketch)
        chunk = make_chunk(part, values, chosen)
        return chunk, inspect_rows(chunk, values, columns, recipe, wanted, units)

    def look_at_partition(part: Frame) -> tuple[Inspection, list[int]]:
        columns = recipe.read(part)
        return look(part, columns, False)[1], [recipe.checksum(columns, part.size)]

    chunk, found, checksums = None, None, None
    if isinstance(table, Partitions):
        found, checksums = table.fold(recipe.types, look_at_partition) or (None, None)
    elif table.size:
        has_bases = _has_wide_bases(recipe, columns, table.size)
        if has_bases and (sketch := look(table, columns, True)[1]).used:
            check_width(
                formula, {label: sketch.variables[label].frozen() for label in wanted}, limit
            )
        chunk, found = look(table, columns, False)
    found = report(found, request.subset is not None, request.na_action)

    variables = {label: found.variables[label].frozen() for label in wanted}
    for label, variable in variables.items():
        if label in numeric and not _is_one_number(variable):
            raise DataError(f"The {label.strip('()')} must be one column of numbers.")
    time_units.check(variables)
    terms = (
        code_terms(formula, variables, _contrasts(request, formula, variables), limit=limit)
        if codes_terms
        else ()
    )
    for label, variable in variables.items():
        if isinstance(variable, Categories) and len(variable.levels) <= MAX_COLUMNS:
            warn_of_lookalikes(label, variable.levels)
    keeps_codes = found.used >= _FEWEST_ROWS_FOR_CODES
    design = Design(formula, recipe, variables, terms, formula.intercept, offsets)
    source: Chunk | LazyChunks | None = design.conform(chunk) if chunk else None
    if isinstance(table, Partitions):
        source = LazyChunks(table, recipe, design, checksums=checksums)
    layout, dropped = Layout(design, keeps_codes), found.chosen - found.used
    return Rows(layout, source, found.used, dropped, request.na_action == "exclude")


def _contrasts(request: Request, formula: Terms, variables: dict[str, Any]) -> Mapping[str, Any]:
    """Those that were named, and the defaults for other factors that the formula does not code."""
    if not request.default_contrasts:
        return request.contrasts
    return {
        label: request.default_contrasts[known.ordered]
        for label in itertools.chain(*formula.terms)
        if isinstance(known := variables[label], Categories) and known.contrast is None
    } | dict(request.contrasts)


def _has_wide_bases(recipe: Recipe, columns: dict[str, Value], size: int) -> bool:
    """Whether the bases would take so much memory that the design's width must be known first."""
    if size < _FEWEST_ROWS_FOR_CODES:
        return False
    labels = [
        k
        for k, node in recipe.expressions.items()
        if isinstance(node, Call) and functions_in(node) & BASES.keys()
    ]
    sketches = recipe.only(labels).evaluate(columns, size, is_sketch=True) if labels else {}
    width = sum(len(value.names) for value in sketches.values() if isinstance(value, Matrix))
    return width > MAX_COLUMNS or (width > 20 and size * width > _MOST_UNCHECKED_VALUES)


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


def another_design(rows: Rows, request: Request, formula: Terms) -> Rows:
    """The same rows under other terms. Their blocks can be read `under` the first design too."""
    complete_in = {**request.complete_in, **rows.design.formula.variables}
    changes = {"formula": formula.respelled(), "complete_in": complete_in, "contrasts": {}}
    rows.verify()
    other = prepare(request.changed(**changes))
    if other.size != rows.size:
        raise DataError(
            f"The fit has {rows.size} rows, but {formula.text} is complete in {other.size}. Fit "
            "the model to those rows first, as with data.dropna()."
        )
    other = other.using(replace(other.design, has_counts=rows.design.has_counts))
    return with_variables_of(other, rows.design)
