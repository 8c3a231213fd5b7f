"""Checks that the response and the weights suit the model."""

from typing import NamedTuple

import numpy as np

from ..data.blocks import Block
from ..data.design import Categories, Design
from ..data.rows import Rows
from ..data.survey import Flagged
from ..errors import DataError, quoted, warn
from ..formula.limits import MAX_CLASSES
from ..formula.values import read_number
from ..numerics.arrays import Floats, Mask
from ..numerics.families import Family, binomial, gaussian

_FEW_CLASSES = 20


class Outcome(NamedTuple):
    rows: int  # of positive weight
    weight: float
    total: float  # of the weighted response
    faults: dict[str, Flagged | None]


def check_response_shape(design: Design, family: Family) -> None:
    label, response = design.response, design.variables[design.response]
    if not isinstance(response, Categories):
        if len(response.names) > (2 if family.kind == "binomial" else 1):
            raise DataError(
                f"The response {label} has {len(response.names)} columns. Only a binomial glm "
                "takes two, as cbind(successes, failures). Fit one model to each response."
            )
        if not 1e-150 < max(response.units) < 1e152:
            raise DataError(f"The squares of {label} are out of range. Change its units.")
    elif family.kind != "binomial" and not response.is_logical:
        raise DataError(
            f"The response {label} holds the labels {quoted(response.levels, 4)}, not numbers. "
            'For two classes use glm(..., family="binomial"), and for more, multinom.'
        )
    elif len(response.levels) > 2:
        raise DataError(
            f"The response {label} has the levels {quoted(response.levels)}, and a binomial "
            f'model takes two. Use multinom, or write I({label} == "{response.levels[-1]}").'
        )
    else:
        check_classes(design)


def check_classes(design: Design) -> tuple[str, ...]:
    classes = design.classes or ()
    is_numeric = design.response_kinds == {"numbers"}
    is_continuous = (
        is_numeric and len(classes) > _FEW_CLASSES and any(read_number(c) % 1 > 0 for c in classes)
    )
    if is_continuous or len(classes) > MAX_CLASSES:
        raise DataError(
            f"The response {design.response} has {len(classes):,} values, such as "
            f"{quoted(classes[:3])}, which are too many to be classes. Use lm, or cut it."
        )
    if len(classes) < 2:
        raise DataError(
            f"The response {design.response} has only the level {quoted(classes)} in the rows "
            "used. At least two classes are needed."
        )
    return classes


def default_family(rows: Rows) -> Family:
    """Binomial for a response of two classes, and gaussian for other numbers."""
    label, response = rows.design.response, rows.design.variables[rows.design.response]
    if isinstance(response, Categories):
        if not response.is_logical:
            return binomial
    elif len(response.names) > 1:
        return binomial
    elif response.centres[0] not in (0, 1) or rows.fold(_count_not_binary, 0):
        return gaussian
    warn(
        f"{label} has two values, so the family is binomial, where R would choose gaussian. "
        'Name one, as in family="binomial", to silence this.'
    )
    return binomial


def _count_not_binary(block: Block) -> int:
    return int(np.count_nonzero(block.y * (1 - block.y)))


def _is_fractional(values: Floats) -> Mask:
    return np.abs(values - np.rint(values)) > 1e-7


def _faults(block: Block, family: Family) -> dict[str, tuple[Mask, Floats]]:
    y, weights, tests = block.y, block.weights, {}
    if block.design.is_weighted:
        tests["weights"] = (given := block.numbers("(weights)")) < 0, given
    if block.trials is not None:
        fewer = np.minimum(*(block.numbers(block.design.response, j) for j in (0, 1)))
        tests["negative"] = fewer < 0, fewer
    elif family.kind == "binomial":
        tests["proportion"] = (y < 0) | (y > 1), y
    elif family.kind != "gaussian":
        tests["negative" if family.kind == "poisson" else "positive"] = (
            y < 0 if family.kind == "poisson" else y <= 0,
            y,
        )
    if family.fixed_dispersion:
        counts = y * weights if family.kind == "binomial" and weights is not None else y
        tests["fractional"] = _is_fractional(counts), counts
    return tests


def check_outcome(rows: Rows, family: Family = gaussian) -> Outcome:
    def look(block: Block) -> Outcome:
        tests = _faults(block, family).items()
        faults = {name: Flagged.where(mask, block, values) for name, (mask, values) in tests}
        if (weights := block.weights) is None:
            return Outcome(block.size, block.size, block.y.sum(), faults)
        return Outcome(int(np.count_nonzero(weights)), weights.sum(), block.total(block.y), faults)

    outcome, label = rows.fold(look, 0), rows.design.response
    problems = {
        "weights": "The weights must not be negative",
        "negative": f"The counts in {label} must not be negative",
        "positive": f"The {family.family} family needs {label} to be positive",
        "proportion": f"A binomial response lies between 0 and 1. For two classes, write "
        f"factor({label}), and for counts, cbind(successes, failures). {label} does not",
    }
    for name, problem in problems.items():
        if fault := outcome.faults.get(name):
            raise DataError(f"{problem}: found {fault.value:g} in {fault}.")
    if not outcome.rows:
        raise DataError("All the weights are zero.")
    if family.kind == "binomial" and outcome.total in (0, outcome.weight):
        only = (rows.design.classes or ("0", "1"))[bool(outcome.total)]
        raise DataError(
            f"The response {label} is {only} in every row used. Both outcomes are needed."
        )
    if fault := outcome.faults.get("fractional"):
        warn(
            f"The {family.family} family expects whole counts, but {label} gives {fault.value:g} "
            f'in {fault}. Give the trials as weights, or use family="quasi{family.family}".'
        )
    return outcome
