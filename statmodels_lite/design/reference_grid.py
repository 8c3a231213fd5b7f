"""The columns of the data that a model reads, and the values at which to read its predictions."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..errors import ArgumentError, DataError, ModelError, listing, quoted, suggestion
from ..formula.derivatives import as_columns
from ..formula.labels import label_positions
from ..formula.syntax import Call, Chain, Expression, names_in, walk
from ..formula.times import counted_like
from ..formula.values import (
    SECONDS_A_DAY,
    Duration,
    Factor,
    Instant,
    Logical,
    Matrix,
    Temporal,
    Value,
    as_datetimes,
    is_missing,
    numbers,
    read_number,
    texts,
    wall_clock,
)
from ..frames.column_types import ColumnType
from ..frames.columns import read_column
from ..numerics.arrays import Floats, Ints
from .frozen import Categories, Design

MOST_LEVELS = 10_000
_MAKE_LEVELS = {"factor", "as.factor", "ordered", "as.ordered", "relevel", "C", "interaction"}
_MAKE_LEVELS |= {"as.character", "droplevels"}


def as_points(value: Value) -> Floats:
    """A column's numbers, or the codes of its labels, with NaN for gaps."""
    if isinstance(value, Factor):
        return np.where(value.codes < 0, np.nan, value.codes)
    return numbers(value)


@dataclass(frozen=True, eq=False)
class Tally:
    """What some rows hold in one column. Tallies of different rows add."""

    weight: float
    means: Floats  # one for each column of a matrix
    squares: float  # about the mean
    low: float
    high: float
    distinct: Floats | None  # if they were asked for, or are at most two

    @classmethod
    def of(cls, value: Value, weights: Floats, is_listed: bool) -> Tally | None:
        columns = as_columns(value) if isinstance(value, Matrix) else as_points(value)[None]
        if not (known := ~np.isnan(columns.sum(axis=0)) & (weights > 0)).all():
            columns, weights = columns[:, known], weights[known]
        if not len(weights):
            return None
        x, means = columns[0], columns @ weights / weights.sum()
        low, high = x.min(), x.max()
        distinct = np.unique([low, high]) if ((x == low) | (x == high)).all() else None
        distinct = np.sort(pd.unique(x)) if is_listed else distinct
        return cls(weights.sum(), means, weights @ (x - means[0]) ** 2, low, high, distinct)

    def __add__(self, other: Tally) -> Tally:
        weight, gap = self.weight + other.weight, other.means - self.means
        between = gap[0] ** 2 * self.weight * other.weight / weight
        distinct = None
        if self.distinct is not None and other.distinct is not None:
            distinct = np.union1d(self.distinct, other.distinct)[: MOST_LEVELS + 1]
        return Tally(
            weight,
            self.means + gap * other.weight / weight,
            self.squares + other.squares + between,
            min(self.low, other.low),
            max(self.high, other.high),
            distinct,
        )


@dataclass(frozen=True, eq=False)
class Column:
    """A column of the data. Its values are "points": numbers, or the codes of labels."""

    name: str
    type: ColumnType
    levels: Floats | None  # the only points that it can take, if it is discrete
    tally: Tally | None  # None where the rows are gone

    @property
    def is_matrix(self) -> bool:
        return self.type.kind == "numbers" and len(self.type.levels) > 1

    @property
    def seen(self) -> Tally:
        if self.tally is None:
            raise DataError(
                f"This needs the values of {self.name} in the training rows, which a saved model "
                f"does not hold. Give some, as in at={{{self.name!r}: ...}}, or fit it again."
            )
        return self.tally

    @property
    def deviation(self) -> float:
        return float(np.sqrt(self.seen.squares / max(self.seen.weight - 1, 1e-300)))

    @property
    def two_values(self) -> Floats | None:
        distinct = self.tally.distinct if self.tally else None
        return distinct if distinct is not None and len(distinct) == 2 else None

    @property
    def is_dummy(self) -> bool:
        """Whether it is numbers that are all 0 or 1."""
        return self.type.kind == "numbers" and np.array_equal(np.asarray(self.two_values), [0, 1])

    def reference(self) -> Floats:
        """emmeans' rule: every level, both values of a number that has two, or else the mean."""
        if self.levels is not None:
            return self.levels
        is_pair = self.two_values is not None and not self.is_matrix
        return np.asarray(self.two_values) if is_pair else self.seen.means[:1]

    def value(self, points: Floats) -> Value:
        """As the formula reads them. A matrix stays at its means."""
        known = self.type
        if known.kind == "labels":
            return Factor(points.astype(np.intp), known.levels, known.ordered, known.is_text)
        if known.kind in ("dates", "times"):
            return Instant(points, SECONDS_A_DAY if known.kind == "dates" else 1, known.zone)
        if known.kind == "durations":
            return Duration(points, known.seconds_per_unit or 1)
        if self.is_matrix:
            return Matrix(tuple(np.outer(self.seen.means, np.ones(len(points)))), known.levels)
        return Logical(points) if known.kind == "booleans" else points

    def labels(self, points: Floats) -> list[str]:
        return texts(self.value(points))

    def shown(self, points: Floats) -> Any:
        """For a column of a table."""
        value = self.value(points)
        if isinstance(value, Factor):
            used, codes = np.unique(value.codes, return_inverse=True)
            return pd.Categorical.from_codes(codes, [value.levels[k] for k in used], value.ordered)
        if isinstance(value, Instant):
            return as_datetimes(wall_clock(value))
        if isinstance(value, Logical):
            return points == 1
        return (
            points.astype(int)
            if (points % 1 == 0).all() and np.abs(points).max() < 1e15
            else points
        )

    def points(self, given: Any) -> Floats:
        """Of values that a user names."""
        if self.is_matrix:
            raise ArgumentError(f"{self.name} is a matrix, whose columns stay at their means.")
        given = list(given) if np.iterable(given) and not isinstance(given, str) else [given]
        value = read_column(self.name, given)
        if not given or is_missing(value).any():
            raise DataError(f"The values given for {self.name} are missing.")
        if self.levels is not None:
            return self._among_levels(self.levels, given, texts(value))
        if isinstance(model := self.value(np.empty(0)), Temporal):
            return counted_like(model, value)
        return numbers(
            self.type.conform(self.name, numbers(value) if isinstance(value, Logical) else value)
        )

    def _among_levels(self, levels: Floats, given: list[Any], spelt: list[str]) -> Floats:
        labels = self.labels(levels)
        pairs = zip(label_positions(given, labels), label_positions(spelt, labels))
        positions = [second if first is None else first for first, second in pairs]
        if unknown := [text for text, position in zip(spelt, positions) if position is None]:
            raise DataError(
                f"{self.name} has no level {quoted(unknown)} in the rows that were fitted."
                f"{suggestion(unknown[0], labels)} Its levels are {quoted(labels)}."
            )
        return levels[np.array(positions, dtype=int)]


def places(points: Floats, among: Floats) -> Ints:
    """The position of each point among some distinct ones, or -1."""
    order = np.argsort(among)
    nearest = order[np.minimum(np.searchsorted(among[order], points), len(among) - 1)]
    return np.where(among[nearest] == points, nearest, -1)


def inputs_of(design: Design) -> list[str]:
    """The columns that the terms read, and any offset that is written in the formula."""
    labels = [*design.predictors, *(label for label in design.offsets if label != "(offset)")]
    in_order = sorted(labels, key=list(design.formula.variables).index)
    return list(dict.fromkeys(name for label in in_order for name in design.recipe.inputs[label]))


def check_inputs(design: Design, names: Sequence[Any], others: Sequence[str] = ()) -> None:
    known = [*inputs_of(design), *others]
    for name in names:
        if name not in known:
            inside = design.recipe.inputs.get(name) if name in design.predictors else None
            hint = f" Name its column, {inside[0]!r}." if inside else suggestion(str(name), known)
            raise ModelError(
                f"{name!r} is not a column that the predictors use.{hint} They use "
                f"{listing(known) or 'none'}."
            )


def discrete_inputs(design: Design) -> set[str]:
    """Labels, booleans, and numbers that are read as a factor, as in factor(x)."""
    recipe = design.prediction_recipe
    return {
        name
        for node in recipe.expressions.values()
        for part in walk(node)
        if isinstance(part, Call) and part.function.rpartition("::")[2] in _MAKE_LEVELS
        for operand in part.operands
        for name in _kept_apart(operand)
    } | {
        name
        for name, known in recipe.types.items()
        if known and known.kind in ("labels", "booleans")
    }


def _kept_apart(node: Expression) -> list[str]:
    """The columns of an expression, unless it compares or cuts them, and so takes any value."""
    for part in walk(node):
        if isinstance(part, Chain) and {"<", ">", "<=", ">="}.intersection(part.operators):
            return []
        if isinstance(part, Call) and part.function == "cut":
            return []
    return names_in(node)


def remembered_column(design: Design, name: str) -> Column:
    """What the design alone says of a column, for a model that has lost its rows."""
    known, levels = design.recipe.types[name], None
    assert known is not None
    factors = [
        variable.levels
        for label, variable in design.variables.items()
        if isinstance(variable, Categories) and design.recipe.inputs[label] == [name]
    ]
    if known.kind == "booleans":
        levels = np.arange(2.0)
    elif known.kind == "labels":
        used = next((own for own in factors if set(own) <= set(known.levels)), known.levels)
        levels = np.flatnonzero(np.isin(known.levels, used)).astype(float)
    elif name in discrete_inputs(design):
        spelt = (np.sort([read_number(level) for level in own]) for own in factors)
        levels = next((own for own in spelt if not np.isnan(own).any()), None)
    return Column(name, known, levels, None)
