"""The migration from format version 1, which was a dump of the classes of its time.

Some functions mean something else in version 2, so each expression is rewritten to mean the same.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..formula.parser import parse
from ..formula.syntax import Call, Chain, Expression, Name, Number, Unary, deparse, names_in
from ..formula.values import SECONDS_A_DAY

type Document = dict[str, Any]

_FITTERS = {
    "LinearFit": "lm",
    "GeneralizedFit": "glm",
    "MultinomialFit": "multinom",
    "LdaFit": "lda",
    "QdaFit": "qda",
    "NaiveBayesFit": "naive_bayes",
    "NeighboursFit": "knn",
}
_FIGURES = ("call", "dispersion", "log_lik", "null_deviance", "residuals", "diagnostics")
_RENAMED = {"cut": ".cut1", "bs": ".bs1", "ns": ".ns1"}
_GAVE_TIMES = {"I", "mean", "min", "max", "range", "quantile", "median"}
_LABELLED_TIMES = {"factor", "as.factor", "ordered", "as.ordered", "droplevels", "relevel", "C"}
_LABELLED_TIMES |= {"as.character", "substr", "tolower", "toupper", "trimws"}
_ARITHMETIC = {"+", "-", "*", "/", "^", "%%", "%/%", ":"}


class _Record(dict[str, Any]):
    kind: str


def _decoded(value: Any, seen: dict[int, _Record]) -> Any:
    if isinstance(value, list):
        return [_decoded(item, seen) if isinstance(item, list | dict) else item for item in value]
    if not isinstance(value, dict):
        return value
    match value["type"]:
        case "float":
            return float(value["text"])
        case "tuple":
            return tuple(_decoded(value["items"], seen))
        case "dict":
            return dict(zip(_decoded(value["keys"], seen), _decoded(value["values"], seen)))
        case "array":
            dtype = {"b": bool, "i": np.int64, "u": np.uint64, "f": float}[value["dtype"][0]]
            array = np.array(_decoded(value["values"], seen), dtype)
            return array.reshape(value["shape"], order=value["order"])
        case "expression":
            return value["text"]
        case "same":
            return seen[value["id"]]
    record = _Record({name: _decoded(field, seen) for name, field in value["fields"].items()})
    record.kind = value["type"]
    return seen.setdefault(value["id"], record)


def migrated(model: Document) -> Document:
    fit = _decoded(model, {})
    rows, memo, options = fit["rows"], fit["memo"], dict(fit["options"])
    design = rows["design"]
    recipe, variables = design["recipe"], design["variables"]
    inputs = {name: _input(column) for name, column in recipe["types"].items()}
    constants = {name: _constant(value) for name, value in recipe["env"].items()}
    units = {k: v["seconds_per_unit"] for k, v in constants.items() if v["kind"] == "times"}
    units |= {k: {"dates": SECONDS_A_DAY, "times": 1}.get(v["kind"]) for k, v in inputs.items()}
    if family := options.get("family"):
        options["family"] = f'{family["family"]}("{family["link"]}")'
    response = variables[design["formula"]["response"]]
    return {
        "fitter": _FITTERS[fit.kind],
        "options": options,
        "rows": {
            "used": rows["size"],
            "of_positive_weight": fit.get("count", rows["size"]),
            "incomplete": rows["dropped"],
        },
        "formula": design["formula"],
        "inputs": inputs,
        "constants": constants,
        "variables": {
            label: {
                "expression": deparse(
                    _as_it_was(parse(recipe["expressions"][label]), units, inputs)[0], True
                ),
                "learned": [_step(step) for step in recipe["learned"].get(label, ())],
                **_variable(variable),
            }
            for label, variable in variables.items()
        },
        "design": {
            "intercept": design["intercept"],
            "terms": [_term(term) for term in design["terms"]],
            "offsets": design["offsets"],
            "response_is_counts": len(response.get("names", ())) == 2,
            "shifts": _shifts(design),
            "sums_by_level": design["keeps_codes"],
        },
        "estimates": _estimates(fit),
        "figures": {name: memo[name] for name in _FIGURES if name in memo} | {"notes": []},
        "steps": memo.get("steps"),
    }


def _input(column: _Record) -> Document:
    """Times were all in UTC, and durations were plain numbers of seconds."""
    return {
        "kind": column["kind"],
        "levels": column["levels"],
        "ordered": column["ordered"],
        "text": column["is_text"],
        "zone": "UTC" if column["kind"] in ("dates", "times") else None,
        "seconds_per_unit": 1 if column["kind"] == "numbers" else None,
    }


def _constant(value: Any) -> Document:
    match getattr(value, "kind", ""):
        case "Factor":
            return {"kind": "labels", **value, "text": value["is_text"]}
        case "Matrix":
            return {"kind": "matrix", **value, "row_labels": None}
        case "Instant":
            return {"kind": "times", **value, "zone": "UTC"}
        case "Logical":
            return {"kind": "booleans", **value}
    return {"kind": "numbers", "values": value}


def _step(step: Any) -> Document:
    if isinstance(step, _Record):
        return (
            {"distinct": step["values"]}
            if "values" in step
            else {"range": [step["low"], step["high"]]}
        )
    if isinstance(step, dict):
        return {"levels": list(step)}
    if isinstance(step, tuple):
        return {"sum_and_count": step}
    return {"numbers" if isinstance(step, np.ndarray) else "total": step}


def _variable(known: _Record) -> Document:
    if known.kind == "Categories":
        return {
            "levels": known["levels"],
            "ordered": known["ordered"],
            "logical": known["is_logical"],
        }
    return {
        "columns": known["names"],
        "typical": known["centres"],
        "spread": known["spans"],
        "units": known["units"],
        "seconds_per_unit": None,
    }


def _term(term: _Record) -> Document:
    codings = [
        own
        and {
            "levels": own["levels"],
            "suffixes": own["names"],
            "baseline": own["omitted"],
            "contrasts": own["given"],
        }
        for own in term["codings"]
    ]
    return {"variables": term["variables"], "codings": codings, "columns": term["names"]}


def _shifts(design: _Record) -> Any:
    """With an intercept, numeric terms were moved by their typical values if any lay far from 0."""
    shifts, is_far = [0.0] * design["intercept"], False
    for term in design["terms"]:
        numeric = [
            design["variables"][v] for v, own in zip(term["variables"], term["codings"]) if not own
        ]
        is_far |= any(
            4 * abs(c) > s for known in numeric for c, s in zip(known["centres"], known["spans"])
        )
        own = [1.0]
        for known in numeric:
            own = [a * b for b in known["centres"] for a in own]
        shifts += [0.0] * len(term["names"]) if any(term["codings"]) else own
    return np.array(shifts, dtype=float) * (is_far and design["intercept"])


def _factor(found: _Record) -> Document:
    return {
        "root": found["triangle"]["root"],
        "kept_columns": found["triangle"]["kept"],
        "effects": found["effects"],
        "ill_conditioned": found["is_delicate"],
    }


def _estimates(fit: _Record) -> Document:
    if fit.kind == "NeighboursFit":
        errors = fit["memo"].get("cv_errors", (None, None))[1]
        return {"k": fit["k"], **fit["neighbours"], "scales": fit["scales"], "errors_by_k": errors}
    if "priors" in fit:
        shared = {
            "class_sizes": fit["sizes"],
            "priors": fit["priors"],
            "class_means": fit["centres"],
        }
        if "factors" in fit:
            return shared | {"scatter_roots": [factor["root"] for factor in fit["factors"]]}
        return shared | {
            "class_deviations": fit["deviations"],
            "dummy_steps": np.zeros(fit["deviations"].shape[1]),
            "level_shares": fit["shares"],
        }
    found = fit["estimates"]
    shared = {name: found[name] for name in ("deviance", "iterations", "converged", "infinite")}
    shared |= {"factor": _factor(found["decomposition"]), "unbounded_directions": None}
    if fit.kind != "MultinomialFit":
        own = {name: found[name] for name in ("coefficients", "on_boundary")}
        return shared | own | {"point": found["working"]}
    root = found["covariance_root"]
    root = root.reshape(math.prod(root.shape[:2]), root.shape[2])
    return shared | {
        "point": found["working"].T.ravel(),
        "covariance_root": root,
        "cases": fit["weight"],
    }


def _as_it_was(
    node: Expression, units: Mapping[str, int | None], columns: Mapping[str, Any]
) -> tuple[Expression, int | None]:
    """An expression with its old meaning and, if it gives times, their seconds per unit.

    Times became plain numbers as soon as anything but a comparison or a summary touched them.
    """
    if isinstance(node, Name):
        return node, units.get(node.name)
    if isinstance(node, Unary):
        operand, unit = _as_it_was(node.operand, units, columns)
        if node.operator in "(+~":
            return Unary("(", operand), unit
        return Unary(node.operator, _number(operand, unit)), None
    if not isinstance(node, Call | Chain):
        return node, None
    parts = [_as_it_was(operand, units, columns) for operand in node.operands]
    if isinstance(node, Call):
        return _call(node, parts)
    if "%in%" not in node.operators and not any(unit for _, unit in parts):
        return Chain(node.operators, tuple(operand for operand, _ in parts)), None
    (left, left_unit), *others = parts
    for operator, (right, right_unit) in zip(node.operators, others):
        if operator in _ARITHMETIC:
            common = min(left_unit, right_unit) if left_unit and right_unit else None
            left, right = _number(left, left_unit, common), _number(right, right_unit, common)
        if operator == "%in%" and not columns.keys().isdisjoint(names_in(right)):
            left = Call(".in1", (left, right), ("", ""))
        else:
            left = Unary("(", Chain((operator,), (left, right)))
        left_unit = None
    return left, None


def _number(node: Expression, unit: int | None, wanted_unit: int | None = None) -> Expression:
    if unit is None:
        return node
    plain = Call("as.numeric", (node,), ("",))
    return (
        Unary("(", Chain(("*",), (plain, Number(unit))))
        if wanted_unit not in (None, unit)
        else plain
    )


def _call(call: Call, parts: list[tuple[Expression, int | None]]) -> tuple[Expression, int | None]:
    name, arguments = call.function.rpartition("::")[2], []
    for position, (keyword, (operand, unit)) in enumerate(zip(call.keywords, parts)):
        if name == "interaction" and keyword and "drop".startswith(keyword):
            continue  # It had no effect.
        is_first = position == 0 and name in _GAVE_TIMES | _LABELLED_TIMES
        stays = is_first or name in ("as.Date", "interaction", "cbind")
        arguments.append((keyword, operand if stays else _number(operand, unit)))
    keywords, operands = zip(*arguments) if arguments else ((), ())
    unit = SECONDS_A_DAY if name == "as.Date" else parts[0][1] if name in _GAVE_TIMES else None
    return Call(_RENAMED.get(name, call.function), operands, keywords), unit
