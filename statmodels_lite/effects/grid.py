"""The reference grid: every combination of the factors' levels, with numbers at their means."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..design.frozen import Categories
from ..design.reference_grid import (
    Column,
    as_points,
    check_inputs,
    discrete_inputs,
    inputs_of,
    places,
    remembered_column,
)
from ..engine.blocks import Block
from ..engine.inputs import grid_rows, survey, with_inputs
from ..engine.rows import Rows
from ..errors import ArgumentError, DataError, FitError, check_number, listing
from ..inference.capabilities import HasPredictor
from ..inference.scales import Scale
from ..numerics import parallel
from ..numerics.arrays import Floats
from ..numerics.digits import format_number
from .estimands import Shares, guarded_against_separation

WEIGHTS = ("equal", "proportional", "outer", "cells", "flat")
_MOST_ROWS, _ROWS_AT_ONCE, _FEW_ROWS = 5_000_000, 100_000, 5_000
MOST_VALUES = 30_000_000  # estimates × parameters

type Totals = Callable[[Scale, Block, Shares], Floats]


def columns_of(fit: HasPredictor) -> tuple[Rows, dict[str, Column]]:
    """The training rows with their inputs, and a summary of each input."""
    design = fit.design
    if fit.rows.is_loaded:
        return fit.rows, {name: remembered_column(design, name) for name in inputs_of(design)}
    rows, types = with_inputs(fit.rows)
    own = {name: types[name] for name in inputs_of(design)}
    return rows, survey(rows, own, discrete_inputs(design), fit.case_weights())


@dataclass(frozen=True, eq=False)
class ReferenceGrid:
    fit: HasPredictor
    rows: Rows
    columns: dict[str, Column]
    points: dict[str, Floats]
    offsets: dict[str, float]  # those that are held at a value

    @classmethod
    def of(cls, fit: HasPredictor, at: Any = None, offset: float | None = None) -> ReferenceGrid:
        if not isinstance(at := {} if at is None else at, Mapping):
            raise ArgumentError("at takes a dict of values by column, as in at={'x': [1, 2]}.")
        design = fit.design
        if "(offset)" in design.offsets and (
            others := [k for k in at if k not in inputs_of(design)]
        ):
            raise ArgumentError(
                f"The terms do not use {listing(others)}. To hold the offset at a value, give "
                "offset=, as in offset=np.log(1000)."
            )
        check_inputs(design, list(at))
        rows, columns = columns_of(fit)
        if offset is not None:
            check_number("offset", offset)
            if not design.offsets:
                raise ArgumentError("The model has no offset to replace.")
            in_terms = design.recipe.only(design.predictors).types
            if unused := [name for name in at if name not in in_terms]:
                raise ArgumentError(f"offset takes the place of {listing(unused)}. Give only one.")
            columns = {name: own for name, own in columns.items() if name in in_terms}
        points = {
            name: np.array(list(dict.fromkeys(own.points(at[name]))))
            if name in at
            else own.reference()
            for name, own in columns.items()
        }
        return cls(fit, rows, columns, points, _held_offsets(fit, offset))

    @property
    def varying(self) -> list[str]:
        return [name for name, points in self.points.items() if len(points) > 1]

    def _is_counted(self, name: str) -> bool:
        """Whether rows lie at its points, as they do not at those of a covariate."""
        column = self.columns[name]
        pair = column.two_values
        return column.levels is not None or (
            pair is not None and bool(np.isin(self.points[name], pair).all())
        )

    def _counts(self, names: Sequence[str], among: Sequence[str]) -> Floats:
        """The weight of the rows in each cell of some columns, with an axis for each of `among`."""
        if self.rows.is_loaded:
            raise FitError(
                "These weights count the training rows, which a saved model does not hold. Use "
                'weights="equal", or fit the model again.'
            )
        names = [name for name in among if name in names and self._is_counted(name)]
        shape = [len(self.points[name]) if name in names else 1 for name in among]
        # Rows at a level that `at` leaves out are in no cell.
        points = {name: own for name, own in self.points.items() if self._is_counted(name)}

        def counts(block: Block) -> Any:
            cells, weights = np.zeros(block.size, np.intp), block.weighted(np.ones(block.size))
            found = {
                name: places(as_points(block.input(name)), own) for name, own in points.items()
            }
            for name in names:
                cells = cells * len(points[name]) + np.maximum(found[name], 0)
            is_inside = np.all([own >= 0 for own in found.values()], axis=0)
            return np.bincount(cells, weights * is_inside, math.prod(shape))

        return self.rows.fold(counts, 0).reshape(shape)

    @cached_property
    def _terms(self) -> list[set[str]]:
        """The columns that each term, or offset, reads."""
        design = self.fit.design
        terms = [*design.formula.terms, *((label,) for label in design.offsets)]
        return [{name for label in term for name in design.recipe.inputs[label]} for term in terms]

    def interact(self, names: Iterable[str], others: Iterable[str]) -> bool:
        first, second = set(names), set(others)
        return any(term & first and term & second for term in self._terms)

    @cached_property
    def parents(self) -> dict[str, list[str]]:
        """The factors within which each one is nested, by the formula or by the data."""
        factors = [name for name in self.varying if self.columns[name].levels is not None]

        def is_written_within(child: str, parent: str) -> bool:
            return all(parent in term for term in self._terms if child in term)

        def is_nested(child: str, parent: str) -> bool:
            if is_written_within(child, parent):
                return not is_written_within(parent, child)
            is_finer = len(self.points[child]) > len(self.points[parent])
            if not (is_finer and len(self.fit.factor.aliased)):
                return False
            pair = [child, parent]
            return bool(np.count_nonzero(self._counts(pair, pair), axis=1).max() == 1)

        found: dict[str, list[str]] = {}
        for child, parent in itertools.permutations([] if self.rows.is_loaded else factors, 2):
            if is_nested(child, parent):
                found.setdefault(child, []).append(parent)
        return found

    def _weights(self, kind: str, kept: Sequence[str], averaged: Sequence[str]) -> Floats:
        """Of the combinations of all those columns. Nested factors are averaged within first."""
        names = [*kept, *averaged]
        weights = np.ones([len(self.points[name]) for name in names])
        crossed = [name for name in averaged if name not in self.parents]
        if kind in ("cells", "flat"):
            counts = self._counts(names, names)
            return weights * (counts if kind == "cells" else counts > 0)
        margins = {"equal": [], "proportional": [crossed], "outer": [[name] for name in crossed]}
        for margin in margins[kind]:
            weights = weights * self._counts(margin, names)
        for axis, name in enumerate(names):
            if name in self.parents:
                counts = self._counts([name, *self.parents[name]], names)
                shares = counts > 0 if kind == "equal" else counts
                weights = weights * shares / np.fmax(shares.sum(axis=axis, keepdims=True), 1e-300)
        return weights

    def held_levels(self) -> Iterator[str]:
        """A note on each factor, such as cut(x, 3), that stays at the level of its number's
        mean."""
        design = self.fit.design
        for label in design.predictors:
            names = design.recipe.inputs[label]
            is_held = all(
                self.columns[n].levels is None and len(self.points[n]) == 1 for n in names
            )
            if names and is_held and isinstance(design.variables[label], Categories):
                at = ", ".join(f"{n} = {format_number(self.points[n][0], 4)}" for n in names)
                yield f"NOTE: {label} is held where {at}. To average it, give more values in at="

    def cells(self, kept: Sequence[str]) -> tuple[dict[str, Floats], Any]:
        """The combinations of some columns, the first varying fastest, and which of them exist."""
        shape = [len(self.points[name]) for name in kept]
        if math.prod(shape) * len(self.fit.point) > MOST_VALUES:
            raise DataError(
                f"{math.prod(shape):,} means are too many. Choose some levels with at=."
            )
        codes = np.indices(shape).reshape(len(shape), -1, order="F") if shape else ()
        exists = self._weights("equal", kept, []).ravel("F") > 0
        return {name: self.points[name][own] for name, own in zip(kept, codes)}, exists

    def averages(self, kept: Sequence[str], kind: str, scale: Scale, totals: Totals) -> Floats:
        """The totals of each of the `cells`, averaged over all other columns."""
        averaged = [name for name in self.varying if name not in kept]
        size = math.prod(len(self.points[name]) for name in (*kept, *averaged))

        def on(scale: Scale) -> Floats:
            if size <= _FEW_ROWS or kind == "flat" or not scale.is_linear:
                return self._averages(kept, averaged, kind, scale, totals)
            # Columns that share no term add their effects, so they need not be crossed.
            base = self._averages(kept, [], "equal", scale, totals)
            parts = (
                self._averages(kept, own, kind, scale, totals) for own in self._linked(averaged)
            )
            return base + sum(part - base for part in parts)

        return guarded_against_separation(self.fit, scale, on)

    def _linked(self, names: Sequence[str]) -> list[list[str]]:
        groups = [{name} for name in names]
        for link in [*self._terms, *({child, *own} for child, own in self.parents.items())]:
            joined = set().union(*(group for group in groups if group & link))
            groups = [group for group in groups if not group & link] + [joined] * bool(joined)
        return [[name for name in names if name in group] for group in groups]

    def _averages(
        self, kept: Sequence[str], averaged: Sequence[str], kind: str, scale: Scale, totals: Totals
    ) -> Floats:
        names = [*kept, *averaged]
        shape = [len(self.points[name]) for name in names]
        if (size := math.prod(shape)) > _MOST_ROWS:
            raise DataError(
                f"The reference grid has {size:,} rows, and the limit is {_MOST_ROWS:,}. Hold some "
                f"of {listing(names)} at fewer values with at=, or use avg_predictions."
            )
        count = math.prod(shape[: len(kept)])
        weights: Floats = self._weights(kind, kept, averaged).reshape(count, -1, order="F")
        sums = weights.sum(axis=1)
        weights = (weights / np.where(sums > 0, sums, 1)[:, None]).ravel("F")
        used = np.flatnonzero(weights)

        def of_rows(positions: Any) -> Floats:
            codes = dict(zip(names, np.unravel_index(positions, shape or 1, order="F")))
            inputs = {
                name: self.columns[name].value(points[codes.get(name, 0 * positions)])
                for name, points in self.points.items()
            }

            def of_block(block: Block) -> Floats:
                own = positions[block.rows]
                return totals(scale, block, Shares(weights[own], own % count, count))

            return grid_rows(self.rows, inputs, len(positions), self.offsets).fold(of_block)

        if not len(used):
            raise DataError("No row of the data lies at the levels asked for.")
        pieces = parallel.slices(0, len(used), _ROWS_AT_ONCE)
        found = parallel.merge_all(of_rows(used[piece]) for piece in pieces)
        found[:, sums == 0] = np.nan
        return found


def _held_offsets(fit: HasPredictor, given: float | None) -> dict[str, float]:
    """As in emmeans, an offset that was an argument is held at its own mean."""
    labels = fit.design.offsets
    if given is not None:
        return dict.fromkeys(labels, 0.0) | {labels[0]: float(given)}
    if "(offset)" not in labels:
        return {}
    if fit.rows.is_loaded:
        raise FitError("A saved model does not hold the mean of its offset. Give one as offset=.")

    weights = fit.case_weights()

    def sums(block: Block) -> Floats:
        cases = weights(block)
        return np.array([cases @ block.numbers("(offset)"), cases.sum()])

    return {"(offset)": float(np.divide(*fit.rows.fold(sums, 0)))}
