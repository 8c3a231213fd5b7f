"""The values to which a column is set, and the changes that are compared."""

import itertools
import numbers
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ..design.reference_grid import Column, as_points
from ..engine.blocks import Block
from ..errors import ArgumentError, check_number, choose, is_flag
from ..formula.values import Value
from ..numerics.arrays import Floats
from ..numerics.digits import format_number

type Quantiles = Callable[[str, Sequence[float]], Floats]


@dataclass(frozen=True, eq=False)
class Setting:
    """What is done to every row: some columns are set to a point, and some are raised."""

    points: Mapping[str, float] = field(default_factory=dict)
    increases: Mapping[str, float] = field(default_factory=dict)

    def inputs(self, columns: Mapping[str, Column], block: Block) -> dict[str, Value]:
        found = {name: np.full(block.size, point) for name, point in self.points.items()}
        found |= {name: as_points(block.input(name)) + by for name, by in self.increases.items()}
        return {name: columns[name].value(points) for name, points in found.items()}


_AS_OBSERVED = Setting()


class Change(NamedTuple):
    name: str
    label: str
    sides: tuple[str, ...]  # the labels of its ends
    ends: tuple[Setting, Setting] | None  # to and from, or None for a slope


def _levels(column: Column) -> Floats | None:
    return column.two_values if column.is_dummy else column.levels


def _named_points(column: Column, name: Any, quantiles: Quantiles) -> tuple[Floats, list[str]]:
    seen = column.seen
    if (
        name := choose(f"The change in {column.name}", name, ("sd", "2sd", "iqr", "minmax"))
    ) == "iqr":
        return quantiles(column.name, [0.25, 0.75]), ["Q1", "Q3"]
    if name == "minmax":
        return np.array([seen.low, seen.high]), ["Min", "Max"]
    share, text = (0.5, "sd/2") if name == "sd" else (1, "sd")
    return seen.means[0] + share * column.deviation * np.array([-1, 1]), [
        f"(x - {text})",
        f"(x + {text})",
    ]


def settings_of(column: Column, given: Any, quantiles: Quantiles) -> Floats:
    """The points at which to predict, in rising order."""
    if given is not None:
        return np.unique(column.points(given))
    if (levels := _levels(column)) is not None:
        return levels
    n = column.seen.weight
    hinge = (np.floor((n + 3) / 2) / 2 - 1) / max(n - 1, 1)
    return np.unique(quantiles(column.name, [0, hinge, 0.5, 1 - hinge, 1]))


def changes_of(column: Column, given: Any, quantiles: Quantiles) -> list[Change]:
    name = column.name
    points: Any = _levels(column)
    is_number = isinstance(given, numbers.Real) and not is_flag(given)
    if column.levels is None and (is_number or (given is None and points is None)):
        check_number(f"The increase in {name}", increase := 1 if given is None else given)
        label = "+" * (increase >= 0) + format_number(increase)
        return [
            Change(name, label, (label, "+0"), (Setting(increases={name: increase}), _AS_OBSERVED))
        ]
    pairs: Any = [(0, 1)]
    if not isinstance(given, str | None):
        if is_number or len(points := column.points(given)) != 2:
            raise ArgumentError(f"The change in {name} needs two values: from, and to.")
        labels = column.labels(points)
    elif points is None:
        points, labels = _named_points(column, given, quantiles)
    else:
        every, labels = range(len(points)), column.labels(points)
        choices: dict[str, Callable[[], Any]] = {
            "reference": lambda: ((0, k) for k in every[1:]),
            "sequential": lambda: itertools.pairwise(every),
            "pairwise": lambda: itertools.combinations(every, 2),
        }
        pairs = choices[choose(f"The change in {name}", given or "reference", choices)]()
    ends = [Setting({name: point}) for point in points]
    return [
        Change(name, f"{labels[j]} - {labels[i]}", (labels[j], labels[i]), (ends[j], ends[i]))
        for i, j in pairs
    ]
