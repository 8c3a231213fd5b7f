"""What a test is given: vectors, or a formula and data."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..design.request import Request, Shared
from ..engine.prepare import prepare
from ..errors import ArgumentError, DataError, FormulaError, choose, listing
from ..formula.syntax import Call, Number, deparse
from ..formula.terms import sides
from ..formula.values import (
    Factor,
    Matrix,
    Value,
    as_labels,
    is_missing,
    numbers,
    take,
)
from ..frames.column_types import ColumnType
from ..frames.columns import read_column
from ..frames.vectors import read_together
from ..numerics import tolerances
from ..numerics.arrays import Floats, Ints


def chosen_alternative(alternative: Any) -> str:
    spelt = alternative.replace("-", ".").replace("_", ".") if type(alternative) is str else None
    return choose("alternative", spelt or alternative, ("two.sided", "less", "greater"))


def p_value(alternative: str, below: float, above: float) -> float:
    """From the chances of a statistic at most, and at least, as large."""
    if alternative == "two.sided":
        return float(min(2 * min(below, above), 1))
    return float(below if alternative == "less" else above)


def tails(alternative: str, level: float) -> tuple[float, float]:
    """How much an interval leaves out below, and above."""
    if alternative == "two.sided":
        return (1 - level) / 2, (1 - level) / 2
    return (0, 1 - level) if alternative == "less" else (1 - level, 0)


def name_of(vector: Any, default: str) -> str:
    name = getattr(vector, "name", None)
    return name if isinstance(name, str) and name else default


def as_numbers(name: str, value: Value) -> Floats:
    try:
        return numbers(value)
    except (DataError, FormulaError) as error:
        raise DataError(f"In {name}: {error}") from None


def check_finite(name: str, total: float) -> None:
    """From any sum over the values."""
    if not abs(total) < np.inf:
        raise DataError(f"{name} has infinite or overflowing values.")


def sample(name: str, vector: Any) -> Floats:
    """The numbers of a vector, without its gaps."""
    values = as_numbers(name, read_vector(name, vector))
    gaps = np.isnan(values)
    return values[~gaps] if gaps.any() else values


def read_vector(name: str, vector: Any) -> Value:
    if type(vector) is pd.Series and type(values := vector.values) is np.ndarray:
        return read_column(name, values if values.dtype.kind in "fi" else vector)
    if isinstance(vector, pd.DataFrame) and vector.shape[1] > 1:
        raise ArgumentError(f"{name} must be one vector, not a frame.")
    return read_column(name, vector)


def paired(**vectors: Any) -> list[Value]:
    """Vectors that describe the same rows, without the rows that have a gap."""
    first, second = read_together(vectors, read_vector)
    gaps = is_missing(first) | is_missing(second)
    return [take(first, ~gaps), take(second, ~gaps)] if gaps.any() else [first, second]


def paired_numbers(x: Any, y: Any) -> list[Floats]:
    return [as_numbers(name, value) for name, value in zip("xy", paired(x=x, y=y))]


def as_groups(value: Value) -> Factor:
    """A factor of the levels that occur, in R's order."""
    factor = as_labels(value)
    used = {factor.levels[code] for code in np.flatnonzero(np.bincount(factor.codes)).tolist()}
    levels = ColumnType.of(factor).settled().levels if factor.is_text else factor.levels
    return factor.with_levels([level for level in levels if level in used])


def uses_formula(x: Any, data: Any, shared: Mapping[str, Any]) -> bool:
    if unknown := [name for name in shared if name not in ("subset", "na_action", "env")]:
        raise TypeError(f"This test got an unexpected keyword argument {unknown[0]!r}.")
    if not isinstance(x, str) and (data is not None or shared):
        raise ArgumentError(f"{listing(shared) or 'data'} applies only to a formula.")
    return isinstance(x, str)


def variables_of(
    formula: str, second: Any, data: Any, shared: Shared
) -> tuple[str | None, dict[str, Value]]:
    """The label of the response, and every variable in the complete rows."""
    if second is not None and data is not None:
        raise ArgumentError("Give the data once.")
    request = Request.of(formula, data if second is None else second, **shared)
    rows = prepare(request, needs_response=False, codes_terms=False)
    rows.require_memory("This test", "Pass data[columns].compute().")
    if rows.design.offsets:
        raise FormulaError("A test takes no offset.")
    return rows.design.formula.response, rows.variables()


class Grouped(NamedTuple):
    """A number and a group for each row."""

    values: Floats
    codes: Ints
    levels: tuple[str, ...]
    name: str

    @property
    def sizes(self) -> Ints:
        return np.bincount(self.codes, minlength=len(self.levels))

    def sums(self, values: Floats) -> Any:
        return np.bincount(self.codes, values, len(self.levels))

    @np.errstate(all="ignore")
    def moments(self) -> tuple[Floats, Floats]:
        """Each group's mean, and its sum of squares about that."""
        centred = self.values - self.values[0]
        means = self.sums(centred) / self.sizes
        squares = self.sums((centred - means.take(self.codes)) ** 2)
        check_finite(self.name, squares.sum())
        squares[squares <= tolerances.ONLY_ROUNDING * self.sizes * means**2] = 0
        return means + self.values[0], squares

    def split(self) -> list[Floats]:
        if len(self.levels) == 2:
            return [self.values.compress(self.codes == code) for code in (0, 1)]
        narrow = self.codes.astype(np.min_scalar_type(len(self.levels)))
        return np.split(self.values[np.argsort(narrow, kind="stable")], np.cumsum(self.sizes)[:-1])


def _outcome(name: str, value: Value, by_rank: bool) -> Floats:
    if by_rank and isinstance(value, Factor) and value.ordered:
        return value.codes.astype(float)
    return as_numbers(name, value)


def _grouped(values: Floats, groups: Factor, name: str) -> Grouped:
    if len(groups.levels) < 2:
        raise DataError(f"The test needs two groups or more, and {name} has {len(groups.levels)}.")
    return Grouped(values, groups.codes.astype(np.intp), groups.levels, name)


def grouped_by_formula(
    response: str | None, variables: dict[str, Value], crosses: bool, by_rank: bool = False
) -> Grouped:
    factors = {label: value for label, value in variables.items() if label != response}
    if response is None or not factors or (len(factors) > 1 and not crosses):
        raise FormulaError('Write "y ~ group". For several factors, "y ~ interaction(a, b)".')
    groups, *others = (as_groups(_one_column(*pair)) for pair in factors.items())
    for other in others:
        groups = as_groups(groups.codes.astype(np.intp) * len(other.levels) + other.codes)
    values = _outcome(response, variables[response], by_rank)
    return _grouped(values, groups, f"{response} by {' by '.join(factors)}")


def _one_column(label: str, value: Value) -> Value:
    if isinstance(value, Matrix):
        raise FormulaError(f"{label} has several columns, so it names no groups.")
    return value


def several_samples(x: Any, g: Any, data: Any, shared: Shared, by_rank: bool = False) -> Grouped:
    """From a formula, from values and their groups, or from a list, dict or frame of samples."""
    if uses_formula(x, data, shared):
        return grouped_by_formula(*variables_of(x, g, data, shared), crosses=False, by_rank=by_rank)
    if g is not None:
        values, groups = paired(x=x, g=g)
        name = f"{name_of(x, 'x')} and {name_of(g, 'g')}"
        return _grouped(_outcome("x", values, by_rank), as_groups(groups), name)
    named = dict(enumerate(x, 1)) if isinstance(x, list | tuple) else x
    if not isinstance(named, Mapping | pd.DataFrame) or any(np.isscalar(named[k]) for k in named):
        raise ArgumentError("Give a formula, values and their groups, or a list of samples.")
    samples = {str(key): sample(f"sample {key}", vector) for key, vector in named.items()}
    if empty := [key for key, values in samples.items() if not len(values)]:
        raise DataError(f"Sample {listing(empty)} has no values.")
    codes = np.repeat(np.arange(len(samples)), [len(values) for values in samples.values()])
    return _grouped(np.concatenate([[], *samples.values()]), Factor(codes, tuple(samples)), "x")


class Samples(NamedTuple):
    """One sample, two, or the differences within pairs."""

    x: Floats
    y: Floats | None
    name: str
    groups: tuple[str, ...] = ()  # where a formula split them
    is_paired: bool = False


@np.errstate(invalid="ignore")
def differences(first: Floats, second: Floats) -> Floats:
    return sample("The differences", first - second)


def one_or_two(x: Any, y: Any, is_paired: bool, data: Any, shared: Shared) -> Samples:
    if uses_formula(x, data, shared):
        if is_paired:
            raise ArgumentError(
                "A formula does not say which rows are pairs. Pass two vectors, or write "
                '"Pair(after, before) ~ 1".'
            )
        left, right = sides(x)
        if isinstance(left, Call) and left.function == "Pair" and right == Number(1):
            name = deparse(left)
            both = variables_of(f"cbind{name.removeprefix('Pair')} ~ 1", y, data, shared)[1]
            if not isinstance(pair := next(iter(both.values())), Matrix) or len(pair.names) != 2:
                raise FormulaError("Pair takes two vectors.")
            return Samples(differences(*map(numbers, pair.columns)), None, name, is_paired=True)
        response, variables = variables_of(x, y, data, shared)
        if response and len(variables) == 1:
            return Samples(as_numbers(response, variables[response]), None, response)
        found = grouped_by_formula(response, variables, crosses=False)
        if len(found.levels) > 2:
            raise DataError(
                f"The test compares two groups, and {found.name} has {len(found.levels)}: "
                f"{listing(found.levels)}. Choose two with subset=."
            )
        first, second = found.split()
        return Samples(first, second, found.name, found.levels)
    if y is None:
        if is_paired:
            raise ArgumentError("A paired test needs two vectors.")
        return Samples(sample("x", x), None, name_of(x, "x"))
    names = name_of(x, "x"), name_of(y, "y")
    name = "x and y" if names[0] == names[1] else " and ".join(names)
    if is_paired:
        first, second = paired_numbers(x, y)
        return Samples(differences(first, second), None, name, is_paired=True)
    return Samples(sample("x", x), sample("y", y), name)


def check_size(name: str, values: Floats, least: int) -> None:
    if len(values) < least:
        raise DataError(f"{name} has {len(values)} known values, and the test needs {least}.")


def mean_and_squares(name: str, values: Floats) -> tuple[float, float]:
    """The mean, and the sum of squares about it."""
    with np.errstate(all="ignore"):
        mean = float(values.sum()) / len(values)
        centred = values - mean
        squares = float(centred @ centred)
    check_finite(name, squares)
    return mean, squares
