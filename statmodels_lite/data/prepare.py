"""From a call's formula, data and keywords to a design and its rows."""

from typing import Any

from ..errors import DataError, FormulaError
from ..formula.parser import parse
from ..formula.syntax import Call, Expression, Name, names_in
from ..formula.terms import Terms, expand
from ..formula.values import Value, length
from .chunks import Chunk, make_chunk
from .design import Categories, Design, code_terms
from .partitions import Partitions
from .recipe import columns_named, learn, read_env
from .request import Request, argument, per_row_values, subset_positions
from .rows import LazyChunks, Rows
from .schema import warn_of_lookalikes
from .survey import Survey, report, survey
from .tables import Table

_FEWEST_ROWS_FOR_CODES = 2_000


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
    chosen = (
        None if isinstance(request.subset, str | None) else subset_positions(request.subset, table)
    )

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
