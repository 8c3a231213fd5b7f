"""New rows along which to draw a model: some columns vary, and the rest are held typical."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..data.design import Categories
from ..data.tables import Table
from ..errors import ModelError, listing, suggestion
from ..estimation.records import Model
from ..formula.values import Factor, Instant, Logical, Value, as_labels, numbers
from ..numerics.arrays import Floats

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

    def typical(self) -> float:
        """The commonest level, or the mean."""
        if self.stops is None:
            return float(self.positions.mean())
        return float(np.bincount(self.positions.astype(np.intp)).argmax())

    def at(self, positions: Floats) -> Value:
        values = positions if self.stops is None else self.stops[positions.astype(np.intp)]
        if isinstance(self.source, Factor):
            return replace(self.source, codes=values.astype(np.intp))
        return (
            replace(self.source, values=values)
            if isinstance(self.source, Logical | Instant)
            else values
        )

    def mark(self, axis: Any, literal: Any) -> None:
        if self.stops is not None:
            axis.set_ticks(range(len(self.labels)), [literal(text) for text in self.labels])
        elif isinstance(self.source, Instant):
            unit = self.source.seconds_per_unit
            axis.set_major_formatter(lambda x, _: str(np.datetime64(int(x * unit), "s"))[:10])


class Grid:
    def __init__(self, fit: Model) -> None:
        design, recipe = fit.design, fit.design.prediction_recipe
        self.chunk = fit.rows.in_memory("A plot", "Plot a fit to a sample of the rows.")
        self.columns = recipe.read(self.chunk.table)
        factors = [v for v in design.predictors if isinstance(design.variables[v], Categories)]
        # A number that is read as a factor, as in factor(x), cannot lie between its values.
        self.levelled = {
            name
            for label in factors
            if not label.startswith(("cut(", "I("))
            for name in recipe.inputs[label]
        }

    def axis(self, name: str, discrete: bool = False) -> Axis:
        if name not in self.columns:
            raise ModelError(
                f"{name!r} is not a column that the predictors use."
                f"{suggestion(str(name), self.columns)} They use {listing(self.columns)}."
            )
        source = self.columns[name]
        values = self.chunk.used(source.codes if isinstance(source, Factor) else numbers(source))
        if not (discrete or name in self.levelled or isinstance(source, Factor | Logical)):
            return Axis(name, source, values, None, [])
        stops = np.unique(values)
        if discrete and name not in self.levelled and len(stops) > _MOST_DISCRETE_VALUES:
            stops = np.unique([float(f"{q:.4g}") for q in np.quantile(values, [0.1, 0.5, 0.9])])
        nearest = np.searchsorted(stops[1:] / 2 + stops[:-1] / 2, values).astype(float)
        axis = Axis(name, source, nearest, stops, [])
        shown = as_labels(axis.at(axis.span(0)))
        return replace(axis, labels=[shown.levels[code] for code in shown.codes])

    def table(self, *varied: tuple[Axis, Floats]) -> Table:
        size = len(varied[0][1])
        held = (self.axis(name) for name in self.columns.keys() - {axis.name for axis, _ in varied})
        pairs = [*varied, *((axis, np.full(size, axis.typical())) for axis in held)]
        return Table(
            None, (), size, ready={axis.name: axis.at(positions) for axis, positions in pairs}
        )
