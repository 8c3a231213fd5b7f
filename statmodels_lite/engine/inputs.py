"""Rows seen through the columns of the data: what they hold, and what if they held other values."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..design.chunks import Chunk, as_variable, make_chunk
from ..design.frozen import Design
from ..design.recipe import Recipe, learn
from ..design.reference_grid import MOST_LEVELS, Column, Tally, as_points, discrete_inputs, places
from ..errors import DataError, listing
from ..formula.bars import random_variables
from ..formula.derivatives import differentiate
from ..formula.evaluate import Scope
from ..formula.learning import Memory
from ..formula.syntax import Name
from ..formula.values import Matrix, Value, is_missing, length, take
from ..frames.column_types import ColumnType
from ..frames.in_memory import Frame
from ..frames.misread import unknown_column
from ..numerics.arrays import Floats, Ints
from .blocks import Block
from .layout import Layout
from .lazy_chunks import LazyChunks
from .rows import Rows


def with_inputs(rows: Rows, groups: Sequence[str] = ()) -> tuple[Rows, dict[str, ColumnType]]:
    """Rows whose blocks give each `input` of the predictors, and some further columns."""
    source, known = rows.available, rows.design.prediction_recipe.types
    table = source.table
    if absent := [name for name in groups if not table.has(name)]:
        raise DataError(unknown_column(absent[0], table))
    if isinstance(table, Frame):
        table = table.collected([*known, *groups])
    types = {name: own for name, own in known.items() if own}
    for name, found in learn(table, {name: Name(name) for name in groups}, {})[0].types.items():
        assert found is not None
        own = types.setdefault(name, found)
        if own.kind == found.kind == "labels":
            types[name] = replace(own, levels=tuple(dict.fromkeys(own.levels + found.levels)))
    recipe = Recipe({}, {}, dict(types), {})
    if isinstance(source, LazyChunks):
        return replace(rows, source=replace(source, inputs=recipe)), types
    assert isinstance(table, Frame)
    return replace(rows, source=replace(source, inputs=recipe.read(table)), is_verified=True), types


def survey(
    rows: Rows,
    types: Mapping[str, ColumnType],
    listed: Collection[str],
    weights: Callable[[Block], Floats],
) -> dict[str, Column]:
    """Sum up some inputs in one pass. The `listed` ones get their distinct values as levels."""

    def tallies(block: Block) -> dict[str, Tally | None]:
        own = weights(block)
        return {name: Tally.of(block.input(name), own, name in listed) for name in types}

    found, columns = rows.fold(tallies, 0) or {}, {}
    for name, known in types.items():
        if (tally := found.get(name)) is None:
            raise DataError(f"No row that counts has a value of {name}.")
        levels = tally.distinct if name in listed else None
        if levels is not None and len(levels) > MOST_LEVELS:
            raise DataError(f"{name} has more than {MOST_LEVELS:,} values, too many for groups.")
        columns[name] = Column(name, known, levels, tally)
    return columns


def typical_inputs(
    rows: Rows, weights: Callable[[Block], Floats], size: int, counts_dummies: bool = False
) -> dict[str, Value]:
    """Rows with each number at its mean, and each factor at its commonest level."""
    rows, types = with_inputs(rows)
    columns = survey(rows, types, discrete_inputs(rows.design), weights)
    levels = {name: column.levels for name, column in columns.items() if column.levels is not None}

    def counts(block: Block) -> dict[str, Any]:
        codes = {name: places(as_points(block.input(name)), own) for name, own in levels.items()}
        return {
            k: np.bincount(codes[k] + 1, weights(block), len(levels[k]) + 1)[1:] for k in levels
        }

    points = {name: column.seen.means[0] for name, column in columns.items()}
    points |= {k: round(points[k]) for k, own in columns.items() if counts_dummies and own.is_dummy}
    points |= {name: levels[name][own.argmax()] for name, own in rows.fold(counts, 0).items()}
    return {
        name: columns[name].value(np.full(size, float(point))) for name, point in points.items()
    }


def _variables(design: Design, labels: Sequence[str], inputs: dict[str, Value], size: int) -> Chunk:
    table = Frame(None, (), size)
    chunk = make_chunk(table, design.recipe.only(labels).evaluate(inputs, size))
    if chunk.gaps or any(np.isinf(chunk.variables[k].columns[j]).any() for k, j in chunk.unusual):  # type: ignore[union-attr]
        faulty = dict.fromkeys([*chunk.gaps, *(label for label, _ in chunk.unusual)])
        raise DataError(f"{listing(faulty)} is missing or infinite at the values asked for.")
    return design.conform(chunk)


def grid_rows(
    training: Rows, inputs: dict[str, Value], size: int, offsets: dict[str, float]
) -> Rows:
    """Rows with the given inputs, in which some offsets are held at given values."""
    design = training.design
    labels = [label for label in (*design.predictors, *design.offsets) if label not in offsets]
    chunk = replace(_variables(design, labels, inputs, size), inputs=inputs)
    chunk = chunk.with_values({label: np.full(size, value) for label, value in offsets.items()})
    return Rows(training.layout, chunk, size)


def _readers(design: Design, names: Collection[str]) -> list[str]:
    recipe = design.prediction_recipe
    return [label for label, own in recipe.inputs.items() if any(name in names for name in own)]


def _inputs(block: Block, labels: Sequence[str]) -> dict[str, Value]:
    inputs = block.design.recipe.inputs
    return {name: block.input(name) for label in labels for name in inputs[label]}


def _block_with(block: Block, layout: Layout, variables: Mapping[str, Value]) -> Block:
    design, known = layout.design, block.chunk.variables
    labels = [*(label for term in design.terms for label in term.variables), *design.offsets]
    labels += [label for label in random_variables(design.formula) if label in known]
    kept = {k: take(known[k], block.positions) for k in labels if k not in variables}
    values = {label: as_variable(value) for label, value in (kept | dict(variables)).items()}
    chunk = Chunk(Frame(None, (), block.size), values, None, None, None)
    return Block(layout, chunk, slice(0, block.size))


def changed(block: Block, inputs: dict[str, Value]) -> Block:
    """The same rows, had some of their inputs been otherwise."""
    labels = [label for label in _readers(block.design, inputs) if block.has(label)]
    chunk = _variables(block.design, labels, _inputs(block, labels) | inputs, block.size)
    return _block_with(block, block.layout, chunk.variables)


def _differentiated(
    design: Design, label: str, inputs: dict[str, Value], name: str, spread: float
) -> Any:
    recipe = design.recipe
    memory, size = Memory(list(recipe.learned.get(label, ()))), length(inputs[name])
    return differentiate(
        recipe.expressions[label], Scope(inputs, recipe.env, memory, size), name, spread
    )


@np.errstate(all="ignore")
def has_slope(design: Design, columns: Mapping[str, Column], name: str) -> bool:
    """Whether any variable changes with an input otherwise than by steps. Any two rows tell."""
    if columns[name].levels is not None:
        return False
    points = {k: own.seen.means if own.levels is None else own.levels for k, own in columns.items()}
    inputs = {k: columns[k].value(own[[0, 0]]) for k, own in points.items()}
    labels = [
        label
        for label in _readers(design, [name])
        if inputs.keys() >= set(design.recipe.inputs[label])
    ]
    return any(_differentiated(design, label, inputs, name, 1)[1] is not None for label in labels)


def variable_slopes(block: Block, column: Column) -> dict[str, Floats]:
    """The derivative in an input of each variable that changes smoothly with it."""
    design, name, slopes = block.design, column.name, dict[str, Floats]()
    if column.levels is not None or column.is_matrix:
        return slopes
    spread = (column.tally and column.deviation) or np.abs(as_points(block.input(name))).max() or 1
    for label in _readers(design, [name]):
        if not block.chunk.inputs.keys() >= set(design.recipe.inputs[label]):
            continue  # An offset that a grid holds at a value.
        value, slope = _differentiated(design, label, _inputs(block, [label]), name, spread)
        if slope is not None:
            if not np.isfinite(slope[:, ~is_missing(value)]).all():
                raise DataError(
                    f"The slope of {label} is infinite at some values of {name}. Compare two "
                    "values instead, as avg_comparisons does."
                )
            slopes[label] = slope
    return slopes


@dataclass(frozen=True, eq=False)
class Tangent:
    """The derivative of a block's columns, and of its offset, from those of some variables.

    A term is linear in each of its variables, so its derivative is a sum of terms in which one
    variable is replaced by its own.
    """

    parts: list[tuple[Block, list[int]]]  # such terms, and the columns that they belong to
    offset: Floats | float
    width: int
    slopes: Mapping[str, Floats]

    @classmethod
    def of(cls, block: Block, slopes: Mapping[str, Floats]) -> Tangent:
        design, parts = block.design, []
        for label, slope in slopes.items():
            if terms := [t for t, term in enumerate(design.terms) if label in term.variables]:
                own = replace(design.with_terms(terms), intercept=False, offsets=())
                names = block.layout.measures[label].names
                layout = Layout(own, block.layout.keeps_codes)
                part = _block_with(block, layout, {label: Matrix(tuple(slope), names)})
                parts.append((part, design.columns_of(terms)[design.intercept :]))
        offset = sum((slopes[label][0] for label in design.offsets if label in slopes), 0.0)
        return cls(parts, offset, design.width, slopes)

    def times(self, coefficients: Floats) -> Floats | float:
        return sum((part.times(coefficients[columns]) for part, columns in self.parts), 0.0)

    def project_by_group(self, values: Floats, groups: Ints | None, count: int) -> Floats:
        sums = np.zeros((len(values), count, self.width))
        for part, columns in self.parts:
            sums[:, :, columns] += part.project_by_group(values, groups, count)
        return sums
