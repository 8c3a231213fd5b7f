"""Leave out of a file the labels that predictions do not need.

Training saw every value of a column, in excluded rows too. Labels are matched by their text, so
those that are no level of the model can go, unless something counts the positions of the levels.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from ..design.frozen import Categories, Design
from ..design.recipe import Recipe
from ..formula.learning import Distinct, Ranked
from ..formula.syntax import (
    Call,
    Chain,
    Expression,
    Name,
    Text,
    children,
    functions_in,
    names_in,
    walk,
)
from ..formula.values import Factor, number_labels

_COUNT_LEVELS = {"as.numeric", "as.double", "as.integer", "unclass"}
_MAKE_TEXT = {
    "substr",
    "tolower",
    "toupper",
    "trimws",
    "as.character",
    "as.Date",
    "ifelse",
    "is.na",
}


def _counts_levels(node: Expression) -> bool:
    if isinstance(node, Chain):
        return not {"<", ">", "<=", ">="}.isdisjoint(node.operators)
    if not isinstance(node, Call):
        return False
    name = node.function.rpartition("::")[2]
    if name in ("factor", "ordered"):
        return len(node.operands) > 1 and any("labels".startswith(k) for k in node.keywords[1:])
    return name in _COUNT_LEVELS or (name == "relevel" and not isinstance(node.operands[-1], Text))


def _keeps_levels(node: Expression) -> bool:
    return not (isinstance(node, Chain) or (isinstance(node, Call) and node.function in _MAKE_TEXT))


def _looks_up_rows(node: Expression, recipe: Recipe) -> bool:
    return isinstance(node, Chain) and any(
        symbol == "%in%" and not recipe.types.keys().isdisjoint(names_in(operand))
        for symbol, operand in zip(node.operators, node.operands[1:])
    )


def _counted_columns(node: Expression, is_counted: bool = False) -> Iterator[str]:
    if isinstance(node, Name) and is_counted:
        yield node.name
    keeps_levels = _keeps_levels(node)
    for child in children(node):
        yield from _counted_columns(child, _counts_levels(node) or (is_counted and keeps_levels))


def _test_of_need(design: Design, label: str, recipe: Recipe) -> Callable[[str], bool]:
    """A label is needed if it is a level of the variable, or part of one, or is named."""
    node, known = recipe.expressions[label], design.variables[label]
    needed = {part.value for part in walk(node) if isinstance(part, Text)}
    needed.update(known.levels if isinstance(known, Categories) else ())
    for value in recipe.env.values():
        needed.update(value.levels if isinstance(value, Factor) else ())
    if "interaction" in functions_in(node):
        return "\0".join(needed).__contains__
    return needed.__contains__


def _trimmed_step(step: Any, is_needed: Callable[[str], bool]) -> Any:
    if isinstance(step, dict):
        return dict.fromkeys(filter(is_needed, step))
    if isinstance(step, Ranked):
        return Ranked({label: rank for label, rank in step.ranks.items() if is_needed(label)})
    if isinstance(step, Distinct):
        kept = [is_needed(label) for label in number_labels(step.values)]
        return Distinct(step.values[np.array(kept, dtype=bool)])
    return step


def trimmed_recipe(design: Design) -> Recipe:
    recipe = design.recipe.only(design.variables)
    learned, needs, counted = dict(recipe.learned), dict[str, list[Any]](), set[str]()
    for label, node in recipe.expressions.items():
        is_needed = _test_of_need(design, label, recipe)
        counted.update(_counted_columns(node))
        for name in recipe.inputs[label]:
            needs.setdefault(name, []).append(is_needed)
        looks_up = any(_looks_up_rows(part, recipe) for part in walk(node))
        if not looks_up and not any(map(_counts_levels, walk(node))):
            learned[label] = [_trimmed_step(s, is_needed) for s in learned.get(label, ())]
    types = dict(recipe.types)
    for name, column in recipe.types.items():
        if column and column.kind == "labels" and (column.is_text or name not in counted):
            levels = (level for level in column.levels if any(need(level) for need in needs[name]))
            types[name] = replace(column, levels=tuple(levels))
    return replace(recipe, learned=learned, types=types)
