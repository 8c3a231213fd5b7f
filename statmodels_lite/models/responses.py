"""Checks that the response and the weights suit the model."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..design.frozen import Categories, Design
from ..design.inspection import Flagged
from ..engine.blocks import Block
from ..engine.rows import Rows
from ..errors import DataError, quoted, warn
from ..formula.limits import MAX_CLASSES
from ..formula.values import read_number
from ..numerics.arrays import Floats, Mask, is_whole
from ..numerics.families import Family, binomial, gaussian

_FEW_CLASSES = 20
_RESPONSE_UNITS = (1e-150, 1e152)  # between which its squares are representable


class Outcome(NamedTuple):
    rows: int  # of positive weight
    weight: float
    total: float  # of the weighted response
    faults: dict[str, Flagged | None]


def with_response_for(family: Family, rows: Rows) -> Rows:
    """Refuse a response of the wrong shape, and read two columns as counts where that fits."""
    design = rows.design
    label, response = design.response, design.variables[design.response]
    if not isinstance(response, Categories):
        if len(response.names) > (2 if family.takes_trials else 1):
            raise DataError(
                f"The response {label} has {len(response.names)} columns. A binomial glm takes "
                "two, as cbind(successes, failures), and multinom more. Or fit a model to each."
            )
        if not _RESPONSE_UNITS[0] < max(response.units) < _RESPONSE_UNITS[1]:
            raise DataError(f"The squares of {label} are out of range. Change its units.")
        return with_counts(rows) if len(response.names) == 2 else rows
    if not family.takes_trials and not response.is_logical:
        raise DataError(
            f"The response {label} holds the labels {quoted(response.levels, 4)}, not numbers. "
            'For two classes use glm(..., family="binomial"), and for more, multinom.'
        )
    if len(response.levels) > 2:
        raise DataError(
            f"The response {label} has the levels {quoted(response.levels)}, and a binomial "
            f'model takes two. Use multinom, or write I({label} == "{response.levels[-1]}").'
        )
    check_classes(design)
    return rows


def with_counts(rows: Rows) -> Rows:
    return rows.using(replace(rows.design, has_counts=True))


def check_classes(design: Design) -> tuple[str, ...]:
    if design.response_columns:
        raise DataError(f"The response {design.response} must be one column of classes.")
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


def _faults(block: Block, family: Family) -> dict[str, tuple[Mask, Floats]]:
    y, weights, tests = block.y, block.weights, {}
    if block.design.is_weighted:
        tests["weights"] = (given := block.numbers("(weights)")) < 0, given
    if block.design.has_counts:
        tests["counts"] = (fewest := block.counts.min(axis=0)) < 0, fewest
    elif (is_broken := family.breaks_rule(y)) is not None:
        tests["rule"] = is_broken, y
    if family.is_count and family.has_likelihood:
        counts = y * weights if family.takes_trials and weights is not None else y
        tests["fractional"] = ~is_whole(counts), counts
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
        "counts": f"The counts in {label} must not be negative",
        "rule": family.rule.format(label),
    }
    for name, problem in problems.items():
        if fault := outcome.faults.get(name):
            raise DataError(f"{problem}: found {fault.value:g} in {fault}.")
    if not outcome.rows:
        raise DataError("All the weights are zero.")
    if family.takes_trials and outcome.total in (0, outcome.weight):
        only = (rows.design.classes or ("0", "1"))[bool(outcome.total)]
        raise DataError(
            f"The response {label} is {only} in every row used. Both outcomes are needed."
        )
    if family.is_count and not outcome.total:
        raise DataError(f"The counts in {label} are all 0, so they have no rate to model.")
    if fault := outcome.faults.get("fractional"):
        remedy = 'Give the trials as weights, or use family="quasibinomial"'
        remedy = (
            remedy if family.takes_trials else 'Use an offset for a rate, or family="quasipoisson"'
        )
        warn(
            f"The {family.name} family expects whole counts, but {label} gives {fault.value:g} "
            f"in {fault}. {remedy}."
        )
    return outcome


def check_every_class(rows: Rows, classes: Sequence[str], shares: Callable[[Block], Any]) -> Floats:
    """The cases in each class. One that has none would have infinite estimates."""
    totals = rows.fold(lambda block: block.weighted(shares(block)).sum(axis=1), len(classes))
    if empty := [label for label, total in zip(classes, totals) if not total]:
        raise DataError(
            f"The class {quoted(empty)} is empty: its weights or counts are all 0. Leave it out."
        )
    return totals


def unused_classes(design: Design) -> Iterator[str]:
    column = design.recipe.types.get(design.response.strip("`"))
    declared = column.levels if column and not column.is_text and design.classes else ()
    if unused := [level for level in declared if level not in (design.classes or ())]:
        yield f"The class {quoted(unused)} is empty in the rows used, so it is left out."
