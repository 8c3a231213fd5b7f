"""Student's and Welch's tests of means."""

import itertools
import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np
import pandas as pd
from scipy import special

from ..design.request import Shared
from ..errors import (
    ArgumentError,
    DataError,
    check_flags,
    check_level,
    check_number,
    choose,
    listing,
)
from ..numerics.arrays import EPSILON, Floats
from ..numerics.multiplicity import METHODS, adjusted
from ..report import formats
from ..report.document import Grid, Part, Printed
from ..report.tests import Test
from . import samples
from .samples import Samples


def t_test(
    x: Any,
    y: Any = None,
    *,
    alternative: str = "two.sided",
    mu: float = 0,
    paired: bool = False,
    var_equal: bool = False,
    conf_level: float = 0.95,
    data: Any = None,
    **shared: Unpack[Shared],
) -> Test:
    """Test a mean, or the difference between two. Welch's test is the default for two.

    Parameters
    ----------
    x, y
        One vector or two, or a formula such as "y ~ group" or "y ~ 1" and its data.
    alternative
        "two.sided", "less" or "greater".
    mu
        The mean, or the difference, under the null hypothesis.
    paired, var_equal
        Whether the vectors are pairs, and whether two samples share a variance.
    conf_level
        The coverage of the interval.
    data, **shared
        The frame of a formula, and keywords such as `subset`, as for `lm`.

    Returns
    -------
    Test
        With `statistic`, `p_value`, `estimate` and `conf_int`.

    References
    ----------
    Welch (1947). The generalization of Student's problem when several different population
    variances are involved. Biometrika 34.

    Examples
    --------
    >>> t_test("Sales ~ US", datasets.load("Carseats"))
        Welch Two Sample t-test
    <BLANKLINE>
    data:  Sales by US
    t = -3.6956, df = 316.03, p-value = 0.0002585
    alternative hypothesis: true difference in means between group No and group Yes is not equal to 0
    95 percent confidence interval:
     -1.5996161 -0.4881261
    sample estimates:
     mean in group No mean in group Yes
             6.823028          7.866899
    """  # noqa: E501
    check_flags(paired=paired, var_equal=var_equal)
    check_number("mu", mu)
    check_level(conf_level)
    alternative = samples.chosen_alternative(alternative)
    given = samples.one_or_two(x, y, paired, data, shared)
    paired = given.is_paired
    if var_equal and given.y is None and not paired:
        raise ArgumentError("var_equal applies to two samples.")
    means, error, df = _estimate(given, var_equal)
    estimate = means[0] - sum(means[1:])
    statistic = (estimate - mu) / error
    p = samples.p_value(alternative, special.stdtr(df, statistic), special.stdtr(df, -statistic))
    low, high = (
        -special.stdtrit(df, tail) * error if tail else np.inf
        for tail in samples.tails(alternative, conf_level)
    )
    if given.y is None:
        method, null = ("Paired", "mean difference") if paired else ("One Sample", "mean")
        names = [null if paired else "mean of x"]
    else:
        method, null = "Two Sample" if var_equal else "Welch Two Sample", "difference in means"
        names = [f"mean in group {level}" for level in given.groups] or ["mean of x", "mean of y"]
        if given.groups:
            null += " between group {} and group {}".format(*given.groups)
    return Test(
        f"{method} t-test",
        given.name,
        "t",
        statistic,
        p,
        df,
        alternative,
        null={null: mu},
        estimates=dict(zip(names, means)),
        conf_int=(float(estimate - low), float(estimate + high)),
        conf_level=conf_level,
        extras={"stderr": error},
    )


def _estimate(given: Samples, var_equal: bool) -> tuple[list[float], float, float]:
    """The means, the error of their difference, and its degrees of freedom."""
    vectors = [given.x] if given.y is None else [given.x, given.y]
    names = [f"Group {level}" for level in given.groups] or ["x", "y"]
    for name, values in zip(names, vectors):
        samples.check_size(name, values, 1 if var_equal and given.y is not None else 2)
    sizes = [len(values) for values in vectors]
    means, squares = zip(*map(samples.mean_and_squares, names, vectors))
    df: float = sum(sizes) - len(sizes)
    if not df:
        raise DataError("Two values are too few to estimate a variance.")
    if var_equal or given.y is None:
        shares = [sum(squares) / df / n for n in sizes]
    else:
        shares = [own / (n - 1) / n for own, n in zip(squares, sizes)]
    if (error := math.sqrt(sum(shares))) <= 10 * EPSILON * max(map(abs, means)):
        raise DataError(f"The values of {given.name} are constant, so they have no t statistic.")
    if not var_equal and given.y is not None:
        df = 1 / sum((share / error**2) ** 2 / (n - 1) for share, n in zip(shares, sizes))
    return list(means), error, df


@dataclass(frozen=True, eq=False, repr=False)
class PairwiseTests(Printed):
    """`p_value` has the adjusted p-value of each pair of groups, below the diagonal."""

    method: str
    data: str
    p_value: pd.DataFrame
    p_adjust_method: str

    @property
    def table(self) -> pd.DataFrame:
        return self.p_value

    def __getitem__(self, name: str) -> Any:
        names = ("method", "data.name", "p.value", "p.adjust.method")
        if name not in names:
            raise KeyError(f"These tests have no {name}. They have {listing(names)}.")
        return (self.method, self.data, self.p_value, self.p_adjust_method)[names.index(name)]

    def tidy(self) -> pd.DataFrame:
        """A row for each pair."""
        table, (rows, columns) = self.p_value, np.tril_indices(len(self.p_value))
        pairs = {"group1": table.index[rows], "group2": table.columns[columns]}
        return pd.DataFrame(pairs | {"p_value": table.to_numpy()[rows, columns]})

    def _parts(self) -> Iterable[Part]:
        table = self.p_value
        texts = [t.replace("NA", "-") for t in formats.format_p(table.to_numpy().ravel("F"), 2)]
        columns = np.reshape(np.array(texts, dtype=object), table.shape).tolist()
        yield f"\tPairwise comparisons using {self.method}\n\ndata:  {self.data}\n"
        yield Grid(list(table.columns), columns, list(table.index), left=range(len(columns)))
        yield f"\nP value adjustment method: {self.p_adjust_method}"


def pairwise_t_test(
    x: Any,
    g: Any = None,
    p_adjust_method: str = "holm",
    *,
    pool_sd: bool | None = None,
    paired: bool = False,
    alternative: str = "two.sided",
    data: Any = None,
    **shared: Unpack[Shared],
) -> PairwiseTests:
    """Compare the means of every pair of groups.

    Parameters
    ----------
    x, g
        Values and their groups, or a formula and its data.
    p_adjust_method
        A method of `p_adjust`.
    pool_sd
        Whether all groups share one variance, as they do by default. If not, each test is Welch's.
    paired
        Whether the first rows of all groups belong together, then the second, and so on.
    alternative, data, **shared
        As for `t_test`.

    Returns
    -------
    PairwiseTests
        With a triangle of adjusted p-values.

    Examples
    --------
    >>> pairwise_t_test("Price ~ ShelveLoc", datasets.load("Carseats"))
        Pairwise comparisons using t tests with pooled SD
    <BLANKLINE>
    data:  Price by ShelveLoc
    <BLANKLINE>
           Bad  Good
    Good   0.92 -
    Medium 0.92 0.92
    <BLANKLINE>
    P value adjustment method: holm
    """
    check_flags(paired=paired, pool_sd=False if pool_sd is None else pool_sd)
    if paired and pool_sd:
        raise ArgumentError("Paired tests cannot pool the variance. Leave out pool_sd.")
    method = choose("p_adjust_method", p_adjust_method, METHODS)
    alternative, is_pooled = samples.chosen_alternative(alternative), pool_sd in (None, True)
    if paired and isinstance(x, str):
        shared = {**shared, "na_action": "fail"}
    found = samples.several_samples(x, g, data, shared)
    earlier, later = np.triu_indices(len(found.levels), 1)
    if paired:
        is_whole = isinstance(x, str) or g is None or len(found.values) == len(x)
        if len(set(found.sizes)) > 1 or not is_whole:
            raise DataError("Paired tests need groups of one size, with no missing values.")
        pairs = itertools.combinations(found.split(), 2)
        p = np.array([t_test(b, a, paired=True, alternative=alternative).p_value for a, b in pairs])
    else:
        statistics, df = _statistics(found, later, earlier, is_pooled)
        signed = {"two.sided": -np.abs(statistics), "less": statistics, "greater": -statistics}
        p = special.stdtr(df, signed[alternative]) * (2 if alternative == "two.sided" else 1)
    table = np.full((len(found.levels) - 1,) * 2, np.nan)
    table[later - 1, earlier] = adjusted(p, method, len(p))
    name = "paired t tests" if paired else f"t tests with {'non-' * (not is_pooled)}pooled SD"
    frame = pd.DataFrame(table, found.levels[1:], found.levels[:-1])
    return PairwiseTests(name, found.name, frame, method)


def _statistics(found: samples.Grouped, a: Any, b: Any, is_pooled: bool) -> tuple[Floats, Any]:
    (means, squares), sizes = found.moments(), found.sizes
    df: Any = sizes.sum() - len(sizes)
    if not df or (sizes.min() < 2 and not is_pooled):
        raise DataError(f"Group {found.levels[sizes.argmin()]} has one row, and so no variance.")
    shares = (squares.sum() / df if is_pooled else squares / (sizes - 1)) / sizes
    if not (variances := shares[a] + shares[b]).all():
        raise DataError(f"The values of {found.name} are constant within groups.")
    if not is_pooled:
        df = variances**2 / (shares[a] ** 2 / (sizes[a] - 1) + shares[b] ** 2 / (sizes[b] - 1))
    return (means[a] - means[b]) / np.sqrt(variances), df


def oneway_test(
    x: Any, g: Any = None, *, var_equal: bool = False, data: Any = None, **shared: Unpack[Shared]
) -> Test:
    """Welch's test that normal groups have one mean, whatever their variances.

    Parameters
    ----------
    x, g
        A formula and its data, values and their groups, or a list of samples alone.
    var_equal
        Whether to assume one variance, which gives the F of `aov`.
    data, **shared
        As for `t_test`.

    Returns
    -------
    Test
        With `statistic` and `p_value`.

    References
    ----------
    Welch (1951). On the comparison of several mean values: an alternative approach. Biometrika 38.

    Examples
    --------
    >>> round(oneway_test("Price ~ ShelveLoc", datasets.load("Carseats")).p_value, 2)
    0.61
    """
    check_flags(var_equal=var_equal)
    found = samples.several_samples(x, g, data, shared)
    (means, squares), dfs, k = found.moments(), found.sizes - 1, len(found.levels)
    if not (squares.any() if var_equal else squares.all()):
        raise DataError(
            f"Group {found.levels[squares.argmin()]} is constant, so it has no variance."
        )
    weights = found.sizes * (dfs.sum() / squares.sum() if var_equal else dfs / squares)
    shares, df = weights / weights.sum(), float(dfs.sum())
    statistic = weights @ (means - shares @ means) ** 2 / (k - 1)
    if not var_equal:
        df = (k * k - 1) / (3 * np.sum((1 - shares) ** 2 / dfs))
        statistic /= 1 + 2 * (k - 2) / (3 * df)
    return Test(
        "One-way analysis of means" + " (not assuming equal variances)" * (not var_equal),
        found.name.replace(" by ", " and "),
        "F",
        float(statistic),
        float(special.fdtrc(k - 1, df, statistic)),
        (k - 1, float(df)),
        df_names=("num df", "denom df"),
    )


def p_adjust(p: Any, method: str = "holm", n: int | None = None) -> Any:
    """Adjust p-values for the number of tests. A Series keeps its labels, and gaps stay.

    Parameters
    ----------
    p
        The p-values.
    method
        "holm", "hochberg", "hommel", "bonferroni", "BH" (also "fdr"), "BY" or "none".
    n
        The number of tests, if there were more than the p-values given.

    Returns
    -------
    Series or array
        In the order given.

    References
    ----------
    Holm (1979). A simple sequentially rejective multiple test procedure. Scandinavian Journal of
    Statistics 6.
    Benjamini and Hochberg (1995). Controlling the false discovery rate. Journal of the Royal
    Statistical Society B 57.

    Examples
    --------
    >>> p_adjust([0.01, 0.02, 0.03], "BH")
    array([0.03, 0.03, 0.03])
    """
    method, is_labelled = choose("method", method, METHODS), isinstance(p, pd.Series | dict)
    p = pd.Series(p) if isinstance(p, dict) else p
    values = samples.as_numbers("p", samples.read_vector("p", p))
    known = ~np.isnan(values)
    if (values < 0).any() or (values > 1).any():
        raise DataError("A p-value lies between 0 and 1.")
    count = int(np.count_nonzero(known))
    check_number("n", count if n is None else n, count, whole=True)
    result = np.full(len(values), np.nan)
    result[known] = adjusted(values[known], method, count if n is None else int(n))
    return pd.Series(result, p.index, name=p.name) if is_labelled else result
