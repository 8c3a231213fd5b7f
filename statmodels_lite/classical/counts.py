"""Tests of tables of counts."""

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np
import pandas as pd
from scipy import special
lazy from scipy import stats

from ..errors import ArgumentError, DataError, check_flags, check_level, check_number, warn
from ..formula.labels import aligned
from ..formula.limits import MAX_SEQUENCE
from ..formula.values import Matrix
from ..frames.columns import read_column
from ..numerics import exact_tables
from ..numerics.arrays import Floats, is_whole
from ..report.tests import Test
from . import samples

_TOTALS = {"all", "total", "totals", "sum"}
_MOST_SIMULATED_CASES = 10_000_000
_DRAWN_AT_ONCE = 1_000_000  # cells


class _Counts(NamedTuple):
    values: Floats
    labels: tuple[Any, ...]  # of each axis, or None
    name: str

    def labelled(self, values: Floats) -> Any:
        return (pd.Series if values.ndim == 1 else pd.DataFrame)(values, *self.labels)


def _crossed(x: Any, y: Any) -> _Counts:
    rows, columns = map(samples.as_groups, samples.paired(x=x, y=y))
    shape = len(rows.levels), len(columns.levels)
    if min(shape) < 2 or math.prod(shape) > MAX_SEQUENCE:
        raise DataError(
            f"x and y have {shape[0]:,} and {shape[1]:,} levels. Each needs two or more, and the "
            f"table at most {MAX_SEQUENCE:,} cells."
        )
    cells = np.bincount(
        rows.codes.astype(np.intp) * shape[1] + columns.codes, None, math.prod(shape)
    )
    name = f"{samples.name_of(x, 'x')} and {samples.name_of(y, 'y')}"
    return _Counts(cells.reshape(shape).astype(float), (rows.levels, columns.levels), name)


def _as_table(x: Any) -> Any:
    """Python's usual forms of counts, as a vector or a table."""
    if nw.dependencies.is_polars_dataframe(x) or (isinstance(x, pd.DataFrame) and "count" in x):
        raise DataError(
            "A column of this frame may hold labels, which would be taken for counts. Pass the "
            "columns of counts alone, with .to_numpy(), or the two vectors of labels."
        )
    if isinstance(x, Mapping):
        return pd.Series(x) if all(map(np.isscalar, x.values())) else pd.DataFrame(x)
    if isinstance(x, pd.Series) and x.index.nlevels > 1:
        if x.index.nlevels > 2:
            raise DataError("The counts are by three factors or more. The test takes two.")
        return x.unstack(fill_value=0)
    is_rows = isinstance(x, list | tuple) and len(x) > 0 and np.ndim(x[0]) == 1
    return pd.DataFrame(x).to_numpy() if is_rows else x


def _read(x: Any, y: Any) -> _Counts:
    if isinstance(x, str):
        raise ArgumentError("Give a table of counts or two vectors, as in R, and no formula.")
    if y is not None:
        return _crossed(x, y)
    x = _as_table(x)
    is_plain = isinstance(x, pd.DataFrame) and (cells := x.to_numpy()).dtype.kind in "iuf"
    value = read_column("x", cells if is_plain else x)
    is_table = isinstance(value, Matrix)
    values = np.column_stack(value.columns) if isinstance(value, Matrix) else value
    values = np.asarray(values, float) if is_table else samples.as_numbers("x", value)
    labels = tuple(x.axes) if isinstance(x, pd.Series | pd.DataFrame) else (None,) * values.ndim
    if not ((values >= 0).all() and 0 < values.sum() < np.inf):
        raise DataError("Counts must be known, finite and not negative, and some must be positive.")
    for axis, names in enumerate(labels):
        if (
            names is not None
            and str(names[-1]).lower() in _TOTALS
            and np.allclose(2 * values.take(-1, axis), values.sum(axis))
        ):
            raise DataError(f'"{names[-1]}" holds totals. Make the table without margins.')
    if is_table and 1 in values.shape:
        return _Counts(values.ravel(), (labels[values.shape[0] == 1],), "x")
    return _Counts(values, labels, samples.name_of(x, "x") if not is_table else "x")


def _check_simulation(simulates: bool, b: int, seed: Any) -> None:
    check_flags(simulate_p_value=simulates)
    check_number("b", b, 1, whole=True)
    check_number("seed", 0 if seed is None else seed, 0, whole=True)
    if not simulates and (b != 2000 or seed is not None):
        raise ArgumentError("b and seed apply to a simulation. Add simulate_p_value=True.")


def _simulated(
    observed: Floats, expected: Floats, measure: Callable[[Floats], Floats], b: int, seed: Any
) -> float:
    """The share of random tables with the same totals that measure at least as much."""
    if not is_whole(observed).all() or observed.sum() > _MOST_SIMULATED_CASES:
        raise DataError(f"A simulation needs whole counts, {_MOST_SIMULATED_CASES:,} at most.")
    generator, counts = np.random.default_rng(seed), np.rint(observed).astype(np.int64)
    least, found = measure(observed.reshape(1, -1))[0], 0
    least -= abs(least) * 1e-12
    for start in range(0, b, batch := max(_DRAWN_AT_ONCE // observed.size, 1)):
        size = min(batch, b - start)
        if observed.ndim == 1:
            tables = generator.multinomial(counts.sum(), expected / expected.sum(), size)
        else:
            tables = stats.random_table(counts.sum(1), counts.sum(0), seed=generator).rvs(size)
        found += int(np.sum(measure(tables.reshape(size, -1).astype(float)) >= least))
    return (1 + found) / (1 + b)


def _shares(p: Any, counts: _Counts, rescale: bool) -> Floats:
    if p is None:
        return np.full(len(counts.values), 1 / len(counts.values))
    if (labels := counts.labels[0]) is not None:
        is_sorted = not isinstance(labels, pd.Index) or labels.is_monotonic_increasing
        if counts.name == "count" and not (is_sorted or isinstance(p, Mapping | pd.Series)):
            raise DataError(
                "value_counts orders by size, and R's table by label, so p could match either. "
                "Give p as a dict, or add .sort_index()."
            )
        p = aligned(
            "p", p, [str(k).upper() if type(k) is bool else str(k) for k in counts.labels[0]]
        )
    shares = samples.sample("p", pd.Series(p) if isinstance(p, Mapping) else p)
    if shares.shape != counts.values.shape or not (shares > 0).all():
        raise DataError(f"p needs a positive number for each of the {len(counts.values)} counts.")
    if not (rescale or math.isclose(shares.sum(), 1, rel_tol=1.5e-8)):
        raise DataError(f"p adds up to {shares.sum():g}, not 1. Mend it, or pass rescale_p=True.")
    return shares / shares.sum()


def chisq_test(
    x: Any,
    y: Any = None,
    *,
    correct: bool = True,
    p: Any = None,
    rescale_p: bool = False,
    simulate_p_value: bool = False,
    b: int = 2000,
    seed: int | None = None,
) -> Test:
    """Pearson's test of independence in a table, or of the shares of some counts.

    The result also has `["observed"]`, `["expected"]`, `["residuals"]` and `["stdres"]`.

    Parameters
    ----------
    x, y
        A table, two vectors of labels to cross, or one vector of counts.
    correct
        Whether a 2 × 2 table gets Yates' correction.
    p, rescale_p
        The shares for one vector, equal by default, and whether to scale them to a sum of 1.
    simulate_p_value, b, seed
        Whether to take the p-value from `b` random tables. They are not those that R draws.

    Returns
    -------
    Test
        With `statistic` and `p_value`.

    Examples
    --------
    >>> default = datasets.load("Default")
    >>> chisq_test(default.default, default.student)
        Pearson's Chi-squared test with Yates' continuity correction
    <BLANKLINE>
    data:  default and student
    X-squared = 12.117, df = 1, p-value = 0.0004997
    """
    check_flags(correct=correct, rescale_p=rescale_p)
    _check_simulation(simulate_p_value, b, seed)
    counts = _read(x, y)
    observed, n, allowance = counts.values, counts.values.sum(), 0.0
    if observed.ndim == 1:
        if len(observed) < 2:
            raise DataError("The test needs two counts or more.")
        shares, method = _shares(p, counts, rescale_p), "Chi-squared test for given probabilities"
        expected, df, free = n * shares, len(shares) - 1, 1 - shares
    else:
        if p is not None or rescale_p:
            raise ArgumentError("p applies to one vector of counts, not to a table.")
        rows, columns = observed.sum(axis=1, keepdims=True), observed.sum(axis=0)
        if not (rows.all() and columns.all()):
            raise DataError("A row or a column of the table is all zero. Drop it.")
        expected, free = rows * columns / n, (1 - rows / n) * (1 - columns / n)
        df, method = (len(rows) - 1) * (len(columns) - 1), "Pearson's Chi-squared test"
        if correct and df == 1 and not simulate_p_value:
            allowance = min(0.5, abs(observed[0, 0] - expected[0, 0]))
            method += " with Yates' continuity correction" * bool(allowance)

    def measure(tables: Floats) -> Floats:
        return (np.abs(tables - expected.ravel()) - allowance) ** 2 @ (1 / expected.ravel())

    statistic = float(measure(observed.ravel()))
    if simulate_p_value:
        chance = _simulated(observed, expected, measure, int(b), seed)
        method += f" with simulated p-value (based on {b} replicates)"
    else:
        chance = float(special.chdtrc(df, statistic))
        if expected.min() < 5:
            warn("Some expected counts are below 5, so the p-value may be off. Try fisher_test.")
    extras = {
        "observed": lambda: counts.labelled(observed.copy()),
        "expected": lambda: counts.labelled(expected.copy()),
        "residuals": lambda: counts.labelled((observed - expected) / np.sqrt(expected)),
        "stdres": lambda: counts.labelled((observed - expected) / np.sqrt(expected * free)),
    }
    shown_df = np.nan if simulate_p_value else df
    return Test(method, counts.name, "X-squared", statistic, chance, shown_df, extras=extras)


def fisher_test(
    x: Any,
    y: Any = None,
    *,
    or_: float = 1,
    alternative: str = "two.sided",
    conf_int: bool = True,
    conf_level: float = 0.95,
    simulate_p_value: bool = False,
    b: int = 2000,
    seed: int | None = None,
) -> Test:
    """Fisher's exact test of independence, in a table or between two vectors of labels.

    Parameters
    ----------
    x, y
        A table of counts alone, or two vectors of labels.
    or_, alternative, conf_int, conf_level
        For a 2 × 2 table, whose odds ratio is estimated given its totals. `or_` is the null's.
    simulate_p_value, b, seed
        For a larger table, as in `chisq_test`.

    Returns
    -------
    Test
        With `p_value` and, for a 2 × 2 table, the odds ratio as `estimate` and its `conf_int`.

    References
    ----------
    Fisher (1935). The logic of inductive inference. Journal of the Royal Statistical Society 98.

    Examples
    --------
    >>> result = fisher_test([[3, 1], [1, 3]], alternative="greater")
    >>> round(result.p_value, 4)
    0.2429
    """
    check_flags(conf_int=conf_int)
    check_number("or_", or_)
    check_level(conf_level)
    _check_simulation(simulate_p_value, b, seed)
    alternative, counts = samples.chosen_alternative(alternative), _read(x, y)
    table, method = counts.values, "Fisher's Exact Test for Count Data"
    if table.ndim != 2 or not is_whole(table).all():
        raise DataError(
            "The test needs a table of whole counts, with two rows and columns or more."
        )
    if not 0 < or_ < np.inf:
        raise ArgumentError(f"or_ must be positive, not {or_}.")
    if table.shape != (2, 2):
        if (or_, alternative, conf_level) != (1, "two.sided", 0.95):
            raise ArgumentError("or_, alternative and conf_level apply to a 2 × 2 table.")
        table = table[table.any(axis=1)][:, table.any(axis=0)]
        if simulate_p_value:
            p = _simulated(table, table, lambda t: special.gammaln(t + 1).sum(axis=1), int(b), seed)
            method += f" with simulated p-value (based on {b} replicates)"
        else:
            p = exact_tables.chance_of_rarer(np.rint(table).astype(np.int64))
        return Test(method, counts.name, "", np.nan, p, alternative=alternative)

    if simulate_p_value:
        raise ArgumentError("A 2 × 2 table is always tested exactly. Leave out simulate_p_value.")
    corner = exact_tables.Corner(np.rint(table))
    if alternative == "two.sided":
        p = corner.chance_of_rarer(math.log(or_))
    else:
        p = corner.tail(math.log(or_), is_upper=alternative == "greater")
    interval = corner.interval(*samples.tails(alternative, conf_level)) if conf_int else None
    return Test(
        method,
        counts.name,
        "",
        np.nan,
        p,
        alternative=alternative,
        null={"odds ratio": or_},
        estimates={"odds ratio": corner.estimate()},
        conf_int=interval,
        conf_level=conf_level,
    )
