"""Polynomial and spline bases."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
lazy from scipy.interpolate import BSpline

from ...errors import DataError, FormulaError, warn
from ...numerics import parallel
from ...numerics.arrays import Floats
from ..learning import Memory
from ..limits import MAX_COLUMNS, MAX_DEGREE
from ..operators import check_lengths
from ..times import counted_like
from ..values import Matrix, Value, is_missing, length, numbers, scalar, whole

_MOST_SPLINE_COLUMNS = 1000

type SplineMaker = Callable[[Floats, Floats, int], Any]


def _numbered(columns: Any) -> Matrix:
    return Matrix(tuple(columns), tuple(str(i + 1) for i in range(len(columns))))


def _sketch(x: Value, width: int) -> Matrix:
    """One column, with the gaps of the basis, under the names of all."""
    return Matrix((np.where(is_missing(x), np.nan, 0),), tuple(str(i + 1) for i in range(width)))


def _orthogonal(memory: Memory, x: Floats, degree: int) -> list[Floats]:
    """Orthonormal polynomials of degree 1 and up, by their three-term recurrence."""
    low, high = memory.range(x)
    if not np.isfinite(high - low):
        raise DataError("the values are infinite, or all missing.")
    unit = (x - (low + high) / 2) / (high - low or 1)
    before: Any = 0.0
    current, columns = unit * 0 + 1, []

    def sums() -> Floats:
        known = ~np.isnan(unit) if np.isnan(unit.sum()) else slice(None)
        squares = current[known] ** 2
        return np.array([squares.sum(), np.dot(squares, unit[known])])

    for power in range(degree + 1):
        squares, moment = memory.recall(sums)
        if squares < 1e-20:
            raise DataError(f"the degree must be less than the {power} distinct values.")
        norm = np.sqrt(squares)
        columns.append(current / norm)
        if power < degree:
            before, current = columns[-1], (unit - moment / squares) * columns[-1] - norm * before
    return columns[1:]


def _powers(variables: int, most: int) -> Iterator[tuple[int, ...]]:
    """Exponents that add up to at most so much, the first varying fastest."""
    if not variables:
        yield ()
        return
    for last in range(most + 1):
        for others in _powers(variables - 1, most - last):
            yield (*others, last)


def poly(
    memory: Memory,
    x: Value,
    *more: Value,
    degree: Any = None,
    raw: Any = False,
    simple: Any = False,
) -> Value:
    if degree is None and len(more) == 1 and length(more[0]) == 1:
        degree, more = more[0], ()
    order = whole(1 if degree is None else degree, "degree", 1, MAX_DEGREE)
    check_lengths(x, *more)
    variables = [*x.columns, *more] if isinstance(x, Matrix) else [x, *more]
    if len(variables) > MAX_DEGREE or math.comb(order + len(variables), order) > MAX_COLUMNS:
        raise FormulaError(f"the polynomial has too many columns: the limit is {MAX_COLUMNS:,}.")
    if memory.is_sketch:
        return _sketch(x, math.comb(order + len(variables), order) - 1)
    bases = [
        [v**k for k in range(1, order + 1)] if scalar(raw) else _orthogonal(memory, v, order)
        for v in map(numbers, variables)
    ]
    if len(bases) == 1:
        return _numbered(bases[0])
    exponents = list(_powers(len(bases), order))[1:]
    columns: Any = (math.prod(b[k - 1] for b, k in zip(bases, powers) if k) for powers in exponents)
    return Matrix(tuple(columns), tuple(".".join(map(str, powers)) for powers in exponents))


def _knots(
    memory: Memory, x: Floats, count: int, knots: Any, boundary: Any, degree: int
) -> tuple[Floats, float, float]:
    """The full knot sequence, with interior knots at quantiles unless given, and its ends."""
    ends = memory.range(x) if boundary is None else np.sort(numbers(boundary))
    if len(ends) != 2 or not 0 < ends[1] - ends[0] < np.inf:
        raise DataError("a spline needs two different, finite boundary knots.")
    low, high = ends
    if knots is None:
        inside = np.where((x >= low) & (x <= high), x, np.nan)
        interior = memory.quantiles(inside, np.linspace(0, 1, count + 2)[1:-1]).copy()
        # R moves a knot that falls on the boundary an eighth of the way to the next one.
        for end, nearest in ((low, np.min), (high, np.max)):
            if (tied := interior == end).any():
                if tied.all():
                    raise DataError("all knots fall on the boundary. Give knots, or fewer df.")
                interior[tied] += (nearest(interior[~tied]) - end) / 8
    else:
        interior = numbers(knots)
        if len(interior) > _MOST_SPLINE_COLUMNS or not np.isfinite(interior).all():
            raise FormulaError(f"give at most {_MOST_SPLINE_COLUMNS:,} knots, all finite.")
    return np.sort(np.concatenate([np.repeat(ends, degree + 1), interior])), low, high


def bare_spline(knots: Floats, coefficients: Floats, degree: int) -> Any:
    return BSpline(knots, coefficients, degree)


def _spline(knots: Floats, coefficients: Floats, degree: int) -> Any:
    """A knot on the boundary leaves an end piece of no length, where scipy would give zeros."""
    while knots[-degree - 2] == knots[-degree - 1]:
        knots, coefficients = knots[:-1], coefficients[:-1]
    while knots[degree] == knots[degree + 1]:
        knots, coefficients = knots[1:], coefficients[1:]
    return bare_spline(knots, coefficients, degree)


def _in_units_of(x: Value, *arguments: Any) -> list[Any]:
    return [None if given is None else counted_like(x, given) for given in arguments]


def _tabulated(function: Callable[[Floats], Floats], x: Floats, width: int) -> Matrix:
    columns = np.empty((width, len(x)))

    def fill(rows: slice) -> None:
        columns[:, rows] = function(x[rows]).T

    parallel.each(fill, parallel.slices(0, len(x), 16_384))
    return _numbered(columns)


def bs(
    spline_of: SplineMaker,
    memory: Memory,
    x: Value,
    df: Any = None,
    knots: Any = None,
    degree: Any = 3,
    intercept: Any = False,
    boundary_knots: Any = None,
) -> Value:
    values, order = numbers(x), whole(degree, "degree", 1, MAX_DEGREE)
    skipped = 0 if scalar(intercept) else 1
    wanted = 0 if df is None else whole(df, "df", 1, _MOST_SPLINE_COLUMNS)
    knots, boundary = _in_units_of(x, knots, boundary_knots)
    count = max(wanted - order - 1 + skipped, 0) if knots is None else len(knots)
    if memory.is_sketch:
        return _sketch(x, count + order + 1 - skipped)
    sequence, low, high = _knots(memory, values, count, knots, boundary, order)
    if ((values < low) | (values > high)).any():
        warn(f"bs is extrapolated beyond its boundary knots, {low:g} and {high:g}.")
    basis = np.eye(len(sequence) - order - 1)[:, skipped:]
    return _tabulated(spline_of(sequence, basis, order), values, basis.shape[1])


def ns(
    spline_of: SplineMaker,
    memory: Memory,
    x: Value,
    df: Any = None,
    knots: Any = None,
    intercept: Any = False,
    boundary_knots: Any = None,
) -> Value:
    values, skipped = numbers(x), 0 if scalar(intercept) else 1
    wanted = 0 if df is None else whole(df, "df", 1, _MOST_SPLINE_COLUMNS)
    knots, boundary = _in_units_of(x, knots, boundary_knots)
    count = max(wanted - 2 + skipped, 0) if knots is None else len(knots)
    if memory.is_sketch:
        return _sketch(x, count + 2 - skipped)
    sequence, low, high = _knots(memory, values, count, knots, boundary, 3)
    basis = np.eye(len(sequence) - 4)[:, skipped:]
    # Keep the combinations that have no curvature at either end, and go on straight from there.
    curvature = spline_of(sequence, basis, 3)([low, high], nu=2)
    natural = basis @ np.linalg.qr(curvature.T, mode="complete")[0][:, 2:]
    spline = spline_of(sequence, natural, 3)

    def extended(points: Floats) -> Floats:
        inside = np.clip(points, low, high)
        result, beyond = spline(inside), np.flatnonzero(points != inside)
        result[beyond] += (points - inside)[beyond, None] * spline(inside[beyond], nu=1)
        return result

    return _tabulated(extended, values, natural.shape[1])


FUNCTIONS: dict[str, Callable[..., Value]] = {
    "poly": poly,
    "polym": poly,
    "bs": partial(bs, _spline),
    "ns": partial(ns, _spline),
}
