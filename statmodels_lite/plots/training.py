"""The training rows as pictures need them."""

from dataclasses import dataclass

import numpy as np

from ..design.reference_grid import Column, as_points, check_inputs, discrete_inputs
from ..engine.blocks import Block
from ..engine.inputs import survey, with_inputs
from ..engine.rows import Rows
from ..inference.model import Model
from ..numerics.arrays import Floats

_MOST_DISCRETE_VALUES = 6


def drawn_rows(fit: Model) -> Rows:
    """Those of positive weight."""
    fit.rows.require_memory("A plot", "Plot a fit to a sample of the rows.")
    return fit.counted_rows


@dataclass(frozen=True)
class Axis:
    """A column of the data as positions: its numbers, or 0, 1, ... for its `stops`."""

    column: Column
    positions: Floats  # of the training rows
    stops: Floats | None  # for a discrete column, the point at each position

    @classmethod
    def of(cls, fit: Model, rows: Rows, name: str, discrete: bool = False) -> Axis:
        check_inputs(fit.design, [name])
        rows, types = with_inputs(rows)

        def each_once(block: Block) -> Floats:
            return np.ones(block.size)

        column = survey(rows, {name: types[name]}, discrete_inputs(fit.design), each_once)[name]
        values, stops = (
            rows.gather(lambda block: as_points(block.input(name)), width=0)[0],
            column.levels,
        )
        if stops is None and discrete:
            stops = np.unique(values[~np.isnan(values)])
            if len(stops) > _MOST_DISCRETE_VALUES:
                stops = np.unique(
                    [float(f"{q:.4g}") for q in np.nanquantile(values, [0.1, 0.5, 0.9])]
                )
        if stops is None:
            return cls(column, values, None)
        return cls(
            column, np.searchsorted(stops[1:] / 2 + stops[:-1] / 2, values).astype(float), stops
        )

    @property
    def labels(self) -> list[str]:
        return [] if self.stops is None else self.column.labels(self.stops)

    def span(self, count: int) -> Floats:
        """Positions from end to end."""
        if self.stops is not None:
            return np.arange(len(self.stops), dtype=float)
        return np.linspace(self.column.seen.low, self.column.seen.high, count)
