"""The schema of format version 2, which docs/saved-format.md describes.

Every key is spelled out here or in a model's `state`, so renaming in the code changes no file.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ..design.frozen import Categories, Design, Numbers, TermColumns
from ..design.own_functions import OwnFunction
from ..design.recipe import Recipe
from ..engine.layout import Layout
from ..engine.rows import Rows
from ..formula.contrasts import Coding
from ..formula.learning import Distinct, Least, Range, Ranked
from ..formula.parser import parse
from ..formula.syntax import Chain, deparse
from ..formula.terms import Terms
from ..formula.values import Duration, Factor, Instant, Logical, Matrix, Value
from ..frames.column_types import ColumnType
from ..inference.model import Model, Move, Selection
from ..numerics.families import Family
from ..numerics.family_names import as_family
from .trimming import trimmed_recipe

type Document = dict[str, Any]


def describe(fit: Model) -> Document:
    rows, design, recipe = fit.rows, fit.design, trimmed_recipe(fit.design)
    formula = design.formula
    return {
        "fitter": fit.fitter,
        "options": {
            k: repr(v) if isinstance(v, Family) else v for k, v in fit.saved_options.items()
        },
        "rows": {"used": rows.size, "of_positive_weight": fit.count, "incomplete": rows.dropped},
        "formula": {
            "text": formula.text,
            "response": formula.response,
            "intercept": formula.intercept,
            "terms": formula.terms,
            "offsets": formula.offsets,
            "variables": {k: deparse(node, exact=True) for k, node in formula.variables.items()},
            "has_dot": formula.has_dot,
            "bars": [deparse(bar, exact=True) for bar in formula.bars],
        },
        "inputs": {
            name: _describe_input(column) for name, column in recipe.types.items() if column
        },
        "constants": {k: _describe_value(v) for k, v in recipe.env.items() if not callable(v)},
        "variables": {
            label: {
                "expression": deparse(recipe.expressions[label], exact=True),
                "learned": [_describe_step(step) for step in recipe.learned.get(label, ())],
                **_describe_variable(variable),
            }
            for label, variable in design.variables.items()
        },
        "design": {
            "intercept": design.intercept,
            "terms": [_describe_term(term) for term in design.terms],
            "offsets": design.offsets,
            "response_is_counts": design.has_counts,
            "shifts": rows.layout.shifts,
            "sums_by_level": rows.layout.keeps_codes,
        },
        "estimates": fit.state(),
        "figures": fit.figures,
        "steps": None if fit.selection is None else [list(move) for move in fit.selection.path],
    }


def build(document: Document, model: type[Model], env: Mapping[str, Any]) -> Model:
    variables, shape, counts = document["variables"], document["design"], document["rows"]
    constants = {name: _build_value(value) for name, value in document["constants"].items()}
    recipe = Recipe(
        {label: parse(known["expression"]) for label, known in variables.items()},
        {label: list(map(_build_step, known["learned"])) for label, known in variables.items()},
        {name: _build_input(column) for name, column in document["inputs"].items()},
        constants | {name: OwnFunction(name, f) for name, f in env.items() if callable(f)},
    )
    design = Design(
        _build_formula(document["formula"]),
        recipe,
        {label: _build_variable(known) for label, known in variables.items()},
        tuple(map(_build_term, shape["terms"])),
        shape["intercept"],
        tuple(shape["offsets"]),
        shape["response_is_counts"],
    )
    layout = Layout(design, shape["sums_by_level"], shape["shifts"])
    rows, options = Rows(layout, None, counts["used"], counts["incomplete"]), document["options"]
    if "family" in options and "alpha" not in options:  # A path keeps its family as text.
        options = options | {"family": as_family(options["family"])}
    steps = document["steps"]
    common = {
        "rows": rows,
        "request": None,
        "options": options,
        "count": counts["of_positive_weight"],
        "selection": None if steps is None else Selection([Move(*move) for move in steps]),
        "figures": document["figures"],
    }
    return model(**common | model.restored(rows, options, document["estimates"]))


def _build_formula(formula: Document) -> Terms:
    return Terms(
        formula["text"],
        formula["response"],
        formula["intercept"],
        tuple(map(tuple, formula["terms"])),
        tuple(formula["offsets"]),
        {label: parse(text) for label, text in formula["variables"].items()},
        formula["has_dot"],
        tuple(bar for bar in map(parse, formula.get("bars", ())) if isinstance(bar, Chain)),
    )


def _describe_input(column: ColumnType) -> Document:
    return {
        "kind": column.kind,
        "levels": column.levels,
        "ordered": column.ordered,
        "text": column.is_text,
        "zone": column.zone,
        "seconds_per_unit": column.seconds_per_unit,
    }


def _build_input(column: Document) -> ColumnType:
    return ColumnType(
        column["kind"],
        tuple(column["levels"]),
        column["ordered"],
        column["text"],
        column["zone"],
        column["seconds_per_unit"],
    )


def _describe_value(value: Value) -> Document:
    match value:
        case Factor(codes, levels, ordered, is_text):
            return {
                "kind": "labels",
                "codes": codes,
                "levels": levels,
                "ordered": ordered,
                "text": is_text,
            }
        case Matrix(columns, names, row_labels):
            labels = None if row_labels is None else list(map(str, row_labels))
            return {"kind": "matrix", "columns": columns, "names": names, "row_labels": labels}
        case Instant(values, unit, zone):
            return {"kind": "times", "values": values, "seconds_per_unit": unit, "zone": zone}
        case Duration(values, unit):
            return {"kind": "durations", "values": values, "seconds_per_unit": unit}
        case Logical(values):
            return {"kind": "booleans", "values": values}
    return {"kind": "numbers", "values": value}


def _build_value(value: Document) -> Value:
    match value["kind"]:
        case "labels":
            return Factor(value["codes"], tuple(value["levels"]), value["ordered"], value["text"])
        case "matrix":
            labels = value["row_labels"] and pd.Index(value["row_labels"])
            return Matrix(tuple(value["columns"]), tuple(value["names"]), labels)
        case "times":
            return Instant(value["values"], value["seconds_per_unit"], value["zone"])
        case "durations":
            return Duration(value["values"], value["seconds_per_unit"])
        case "booleans":
            return Logical(value["values"])
    return value["values"]


def _describe_step(step: Any) -> Document:
    """One statistic that a function learned from the training rows."""
    match step:
        case Range(low, high):
            return {"range": [low, high]}
        case Distinct(values):
            return {"distinct": values}
        case Least(values):
            return {"earliest": values}
        case Ranked(ranks):
            return {"combinations": ranks}
        case dict():
            return {"levels": list(step)}
        case tuple():
            return {"sum_and_count": step}
        case np.ndarray():
            return {"numbers": step}
    return {"total": step}


_STEPS: dict[str, Any] = {
    "range": lambda ends: Range(*ends),
    "distinct": Distinct,
    "earliest": Least,
    "combinations": Ranked,
    "levels": dict.fromkeys,
    "sum_and_count": tuple,
    "numbers": np.asarray,
    "total": lambda total: total,
}


def _build_step(step: Document) -> Any:
    ((name, value),) = step.items()
    return _STEPS[name](value)


def _describe_variable(variable: Categories | Numbers) -> Document:
    if isinstance(variable, Categories):
        return {
            "levels": variable.levels,
            "ordered": variable.ordered,
            "logical": variable.is_logical,
        }
    return {
        "columns": variable.names,
        "typical": variable.centres,
        "spread": variable.spans,
        "units": variable.units,
        "seconds_per_unit": variable.seconds_per_unit,
    }


def _build_variable(known: Document) -> Categories | Numbers:
    if "levels" in known:
        return Categories(tuple(known["levels"]), known["ordered"], known["logical"])
    names, centres, spans, units = (
        tuple(known[k]) for k in ("columns", "typical", "spread", "units")
    )
    return Numbers(names, centres, spans, units, known["seconds_per_unit"])


def _describe_term(term: TermColumns) -> Document:
    codings = [
        coding
        and {
            "levels": coding.levels,
            "suffixes": coding.names,
            "baseline": coding.omitted,
            "contrasts": coding.given,
        }
        for coding in term.codings
    ]
    return {"variables": term.variables, "codings": codings, "columns": term.names}


def _build_term(term: Document) -> TermColumns:
    codings = (
        own and Coding(own["levels"], tuple(own["suffixes"]), own["baseline"], own["contrasts"])
        for own in term["codings"]
    )
    return TermColumns(tuple(term["variables"]), tuple(codings), tuple(term["columns"]))
