"""One look at the rows before a design is frozen: counts, levels, magnitudes and faults."""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ..errors import DataError, listing, warn
from ..formula.syntax import Name, names_in
from ..formula.values import Factor, Logical, Matrix, Value, is_missing
from ..frames.column_types import joined_levels
from ..numerics import parallel
from ..numerics.arrays import Floats, Mask
from .chunks import Chunk
from .frozen import Categories, Numbers
from .recipe import Recipe

_SAMPLE_SIZE = 31


@dataclass(frozen=True)
class Flagged:
    """How many rows have some fault, and the first of them."""

    count: int
    row: Any
    value: Any = None

    @classmethod
    def where(cls, mask: Mask, rows: Any, values: Any = None) -> Flagged | None:
        if not mask.any():
            return None
        first = int(mask.argmax())
        return cls(int(mask.sum()), rows.label(first), None if values is None else values[first])

    def __add__(self, other: Flagged) -> Flagged:
        return replace(self, count=self.count + other.count)

    def __str__(self) -> str:
        return f"row {self.row}" + (f" and {self.count - 1} more" if self.count > 1 else "")


@dataclass(frozen=True, eq=False)
class _Levels:
    declared: Categories
    used: frozenset[str]

    def __add__(self, other: _Levels) -> _Levels:
        levels = joined_levels(self.declared.levels, other.declared.levels)
        return _Levels(replace(self.declared, levels=levels), self.used | other.used)

    def frozen(self) -> Categories:
        if self.declared.is_logical or len(self.used) == len(self.declared.levels):
            return self.declared
        return replace(
            self.declared, levels=tuple(filter(self.used.__contains__, self.declared.levels))
        )


@dataclass(frozen=True, eq=False)
class _Magnitudes:
    names: tuple[str, ...]
    samples: list[list[float]]  # sorted, for each column
    largest: list[float]  # 1 where the column is known to be ordinary
    seconds_per_unit: int | None

    def __add__(self, other: _Magnitudes) -> _Magnitudes:
        joined = [sorted(a + b) for a, b in zip(self.samples, other.samples)]
        thinned = [sample[:: 1 + len(sample) // (2 * _SAMPLE_SIZE)] for sample in joined]
        return replace(self, samples=thinned, largest=list(map(max, self.largest, other.largest)))

    def frozen(self) -> Numbers:
        if self.largest == [1.0]:  # The usual case, of one ordinary column.
            (s,) = self.samples
            return Numbers(
                self.names, (s[len(s) // 2],), (s[-1] - s[0],), (1.0,), self.seconds_per_unit
            )
        units = [1.0 if 1e-30 < x < 1e30 else 2.0 ** (math.frexp(x)[1] - 1) for x in self.largest]
        centres = [s[len(s) // 2] / unit for s, unit in zip(self.samples, units)]
        spans = [s[-1] / unit - s[0] / unit for s, unit in zip(self.samples, units)]
        return Numbers(
            self.names, tuple(centres), tuple(spans), tuple(units), self.seconds_per_unit
        )


class Inspection(NamedTuple):
    chosen: int
    used: int
    variables: dict[str, Any]
    missing: dict[str, Flagged]
    undefined: dict[str, Flagged | None]
    infinite: dict[str, Flagged | None]


def inspect_rows(
    chunk: Chunk,
    values: dict[str, Value],
    columns: dict[str, Value],
    recipe: Recipe,
    wanted: list[str],
    time_units: dict[str, int | None],
) -> Inspection:
    chosen = replace(chunk, positions=chunk.chosen) if chunk.gaps else chunk
    found = Inspection(chosen.size, chunk.size, {}, {}, {}, {})
    for label, gaps in chunk.gaps.items():
        found.missing[label] = Flagged(int(gaps.sum()), chosen.label(int(gaps.argmax())))
        node = recipe.expressions[label]
        is_computed = not isinstance(node, Name) and "NA" not in names_in(node)
        if is_computed and isinstance(chunk.variables[label], Matrix) and recipe.inputs[label]:
            given = parallel.merge_all(is_missing(columns[name]) for name in recipe.inputs[label])
            found.undefined[label] = Flagged.where(gaps & ~chosen.used(given), chosen)
    if not chunk.size:
        return found
    sample = slice(None, None, 1 + chunk.size // _SAMPLE_SIZE)
    for label in wanted:
        variable = chunk.variables[label]
        if isinstance(variable, Factor):
            found.variables[label] = _levels(chunk, variable, isinstance(values[label], Logical))
            continue
        largest = [1.0] * len(variable.columns)
        for position, column in enumerate(variable.columns):
            if (label, position) in chunk.unusual:
                sizes: Floats = np.abs(chunk.used(column))
                largest[position] = float(sizes.max())
                if largest[position] == np.inf:
                    found.infinite[label] = Flagged.where(np.isinf(sizes), chunk)
        samples = [sorted(chunk.used(column, sample).tolist()) for column in variable.columns]
        found.variables[label] = _Magnitudes(variable.names, samples, largest, time_units[label])
    return found


def _levels(chunk: Chunk, factor: Factor, is_logical: bool) -> _Levels:
    # Usually the first rows hold every level, and the rest need not be counted.
    for rows in (slice(1000 + 30 * len(factor.levels)), slice(None)):
        counts = np.bincount(chunk.used(factor.codes, rows), minlength=len(factor.levels)).tolist()
        if all(counts):
            break
    used = frozenset(level for level, count in zip(factor.levels, counts) if count)
    return _Levels(Categories(factor.levels, factor.ordered, is_logical, factor.contrast), used)


def report(found: Inspection | None, has_subset: bool, na_action: str) -> Inspection:
    """Refuse, or warn of, what the inspection found."""
    if found is None or not found.chosen:
        raise DataError("The subset holds no rows." if has_subset else "The data has no rows.")
    if found.missing and na_action == "fail":
        label, rows = next(iter(found.missing.items()))
        raise DataError(f'{label} is missing in {rows}, and na_action is "fail".')
    if not found.used:
        worst = sorted(found.missing.items(), key=lambda pair: -pair[1].count)
        counts = listing(f"{label} in {rows.count}" for label, rows in worst)
        raise DataError(
            f"None of the {found.chosen} rows is complete. Values are missing: {counts}."
        )
    if found.infinite:
        label, infinite = next(iter(found.infinite.items()))
        raise DataError(
            f"{label} is infinite in {infinite}. Leave such rows out with subset=, or choose a "
            "transformation that is finite there, such as log1p."
        )
    for label, undefined in found.undefined.items():
        if undefined:
            warn(f"{label} is not a number in {undefined}. Such rows are left out as missing.")
    return found
