"""New rows along which to read a model: some columns vary, and the rest are held typical."""

from dataclasses import dataclass, replace

import numpy as np

from ..errors import ModelError, listing, suggestion
from ..formula.syntax import Call, Chain, Expression, names_in, walk
from ..formula.values import Factor, Logical, Temporal, Value, as_labels, numbers
from ..frames.in_memory import Frame
from ..numerics.arrays import Floats
from .frozen import Design

_MAKE_LEVELS = {"factor", "as.factor", "ordered", "as.ordered", "relevel", "C", "interaction"}
_MAKE_LEVELS |= {"as.character", "droplevels"}
_MOST_DISCRETE_VALUES = 6


@dataclass(frozen=True)
class Axis:
    """A column of the data as positions: its numbers, or 0, 1, ... for its `labels`."""

    name: str
    source: Value
    positions: Floats  # of the training rows
    stops: Floats | None  # for a discrete column, the number or code at each position
    labels: list[str]

    def span(self, count: int, margin: float = 0) -> Floats:
        if self.stops is not None:
            return np.arange(len(self.stops), dtype=float)
        low, high = self.positions.min(), self.positions.max()
        return np.linspace(low - margin * (high - low), high + margin * (high - low), count)

    def typical(self, weights: Floats) -> float:
        """The commonest level, or the mean."""
        if self.stops is None:
            return float(np.average(self.positions, weights=weights))
        return float(np.bincount(self.positions.astype(np.intp), weights).argmax())

    def at(self, positions: Floats) -> Value:
        values = positions if self.stops is None else self.stops[positions.astype(np.intp)]
        if isinstance(self.source, Factor):
            return replace(self.source, codes=values.astype(np.intp))
        return (
            replace(self.source, values=values)
            if isinstance(self.source, Logical | Temporal)
            else values
        )


class ReferenceGrid:
    def __init__(self, design: Design, training: Frame, weights: Floats) -> None:
        """`weights` says how much each training row counts towards what is typical."""
        recipe = design.prediction_recipe
        self.columns, self.weights = recipe.read(training), weights
        # A number that is read as a factor, as in factor(x), cannot lie between its values.
        self.levelled = {
            name
            for node in recipe.expressions.values()
            for part in walk(node)
            if isinstance(part, Call) and part.function.rpartition("::")[2] in _MAKE_LEVELS
            for operand in part.operands
            for name in _kept_apart(operand)
        }

    def axis(self, name: str, discrete: bool = False) -> Axis:
        if name not in self.columns:
            raise ModelError(
                f"{name!r} is not a column that the predictors use."
                f"{suggestion(str(name), self.columns)} They use {listing(self.columns)}."
            )
        source = self.columns[name]
        values = source.codes.astype(float) if isinstance(source, Factor) else numbers(source)
        if not (discrete or name in self.levelled or isinstance(source, Factor | Logical)):
            return Axis(name, source, values, None, [])
        stops = np.unique(values)
        if discrete and name not in self.levelled and len(stops) > _MOST_DISCRETE_VALUES:
            stops = np.unique([float(f"{q:.4g}") for q in np.quantile(values, [0.1, 0.5, 0.9])])
        nearest = np.searchsorted(stops[1:] / 2 + stops[:-1] / 2, values).astype(float)
        axis = Axis(name, source, nearest, stops, [])
        shown = as_labels(axis.at(axis.span(0)))
        return replace(axis, labels=[shown.levels[code] for code in shown.codes])

    def table(self, *varied: tuple[Axis, Floats]) -> Frame:
        size = len(varied[0][1])
        held = (self.axis(name) for name in self.columns.keys() - {axis.name for axis, _ in varied})
        pairs = [*varied, *((axis, np.full(size, axis.typical(self.weights))) for axis in held)]
        return Frame(
            None, (), size, ready={axis.name: axis.at(positions) for axis, positions in pairs}
        )


def _kept_apart(node: Expression) -> list[str]:
    """The columns of an expression, unless it compares or cuts them, and so takes any value."""
    for part in walk(node):
        if isinstance(part, Chain) and {"<", ">", "<=", ">="}.intersection(part.operators):
            return []
        if isinstance(part, Call) and part.function == "cut":
            return []
    return names_in(node)
