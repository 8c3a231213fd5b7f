"""Tests of equal variances, and of normality."""

from collections.abc import Callable
from typing import Any, Unpack

import numpy as np
import pandas as pd
from scipy import special
lazy from scipy import stats

from ..design.request import Shared
from ..errors import ArgumentError, DataError, check_level, check_number, choose
from ..formula.values import Factor
from ..inference.model import Model
from ..numerics.distributions import f_tail
from ..report.results import AnovaTable, Table
from ..report.tests import Test
from . import samples

_MOST_SHAPIRO_VALUES = 5_000
_LEVENE = pd.Index(["Df", "F value", "Pr(>F)"]), pd.Index(["group", " "])


def var_test(
    x: Any,
    y: Any = None,
    *,
    ratio: float = 1,
    alternative: str = "two.sided",
    conf_level: float = 0.95,
    data: Any = None,
    **shared: Unpack[Shared],
) -> Test:
    """The F test that the variances of two normal samples have a given `ratio`.

    Parameters
    ----------
    x, y
        Two vectors, or a formula and its data.
    ratio
        Of the first variance to the second, under the hypothesis.
    alternative, conf_level, data, **shared
        As for `t_test`.

    Returns
    -------
    Test
        With `statistic`, `p_value`, `estimate` and `conf_int`.

    Examples
    --------
    >>> round(var_test("Sales ~ US", datasets.load("Carseats")).p_value, 4)
    0.1858
    """
    check_number("ratio", ratio)
    if not 0 < ratio < np.inf:
        raise ArgumentError(f"ratio must be positive, not {ratio}.")
    check_level(conf_level)
    alternative = samples.chosen_alternative(alternative)
    given = samples.one_or_two(x, y, False, data, shared)
    if given.y is None:
        raise ArgumentError("var_test compares two samples.")
    names, variances = [f"Group {level}" for level in given.groups] or ["x", "y"], []
    for name, values in zip(names, (given.x, given.y)):
        samples.check_size(name, values, 2)
        variances.append(samples.mean_and_squares(name, values)[1] / (len(values) - 1))
        if values[0] == values[1] and values.min() == values.max():
            raise DataError(f"{name} is constant, so it has no variance to compare.")
    df, estimate = (len(given.x) - 1, len(given.y) - 1), variances[0] / variances[1]
    statistic, (low, high) = estimate / ratio, samples.tails(alternative, conf_level)
    lower = estimate * special.fdtri(df[1], df[0], low) if low else 0
    upper = estimate / special.fdtri(*df, high) if high else np.inf
    return Test(
        "F test to compare two variances",
        given.name,
        "F",
        statistic,
        samples.p_value(alternative, special.fdtr(*df, statistic), special.fdtrc(*df, statistic)),
        df,
        alternative,
        df_names=("num df", "denom df"),
        null={"ratio of variances": ratio},
        estimates={"ratio of variances": estimate},
        conf_int=(float(lower), float(upper)),
        conf_level=conf_level,
    )


def bartlett_test(x: Any, g: Any = None, *, data: Any = None, **shared: Unpack[Shared]) -> Test:
    """Bartlett's test that normal groups have one variance.

    Parameters
    ----------
    x, g
        A formula and its data, values and their groups, or a list of samples alone.
    data, **shared
        As for `t_test`.

    Returns
    -------
    Test
        With `statistic` and `p_value`.

    References
    ----------
    Bartlett (1937). Properties of sufficiency and statistical tests. Proceedings of the Royal
    Society A 160.

    Examples
    --------
    >>> bartlett_test("Sales ~ ShelveLoc", datasets.load("Carseats"))
        Bartlett test of homogeneity of variances
    <BLANKLINE>
    data:  Sales by ShelveLoc
    Bartlett's K-squared = 1.2208, df = 2, p-value = 0.5431
    """
    found = samples.several_samples(x, g, data, shared)
    dfs, squares = found.sizes - 1, found.moments()[1]
    if not dfs.all():
        raise DataError(f"Group {found.levels[dfs.argmin()]} has one row, and so no variance.")
    if not squares.all():
        raise DataError(f"Group {found.levels[squares.argmin()]} is constant.")
    df, pooled = len(dfs) - 1, squares.sum() / dfs.sum()
    correction = 1 + ((1 / dfs).sum() - 1 / dfs.sum()) / (3 * df)
    statistic = max(float(dfs @ np.log(pooled * dfs / squares) / correction), 0)
    method, p = "Bartlett test of homogeneity of variances", float(special.chdtrc(df, statistic))
    return Test(method, found.name, "Bartlett's K-squared", statistic, p, df)


def levene_test(
    x: Any,
    g: Any = None,
    *,
    center: str | Callable[[Any], float] = "median",
    data: Any = None,
    **shared: Unpack[Shared],
) -> Table:
    """Levene's test that groups have one variance, as `car::leveneTest`.

    Parameters
    ----------
    x, g
        A formula of factors and its data, values and their groups, or a fit to factors alone.
    center
        "median", "mean", or a function of a group's values.
    data, **shared
        As for `t_test`.

    Returns
    -------
    Table
        The F test. Its `table` is a DataFrame.

    References
    ----------
    Brown and Forsythe (1974). Robust tests for the equality of variances. Journal of the American
    Statistical Association 69.

    Examples
    --------
    >>> levene_test("Sales ~ ShelveLoc * US", datasets.load("Carseats"))
    Levene's Test for Homogeneity of Variance (center = median)
           Df F value Pr(>F)
    group   5  1.1091 0.3549
          394
    """
    if isinstance(x, Model):
        if g is not None or data is not None or shared or x.design.has_weights:
            raise ArgumentError("A fit stands alone here, and must have no weights.")
        found = _crossed(x.design.response, x.rows.variables())
    elif samples.uses_formula(x, data, shared):
        found = _crossed(*samples.variables_of(x, g, data, shared))
    else:
        found = samples.several_samples(x, g, data, shared)
    if not callable(center):
        center = getattr(np, choose("center", center, ("median", "mean")))
    assert callable(center)
    centres = np.array([center(values) for values in found.split()])
    distances = found._replace(values=np.abs(found.values - centres.take(found.codes)))
    (means, squares), sizes = distances.moments(), found.sizes
    df, df_residual = len(sizes) - 1, sizes.sum() - len(sizes)
    if sizes.max() < 3 or not squares.any():
        raise DataError("The distances from the centres are constant within groups.")
    between = sizes @ (means - sizes @ means / sizes.sum()) ** 2
    statistic = between / df / (squares.sum() / df_residual)
    table = [[df, statistic, f_tail(statistic, df, df_residual)], [df_residual, np.nan, np.nan]]
    name = getattr(center, "__name__", "a function")
    heading = [f"Levene's Test for Homogeneity of Variance (center = {name})"]
    return _LeveneTable(
        pd.DataFrame(np.array(table), _LEVENE[1].view(), _LEVENE[0].view()), heading
    )


class _LeveneTable(AnovaTable):
    def tidy(self) -> pd.DataFrame:
        (df, statistic, p), (df_residual, *_) = self.table.to_numpy()
        row = {"statistic": statistic, "p_value": p, "df": df, "df_residual": df_residual}
        return pd.DataFrame([row])


def _crossed(response: str | None, variables: dict[str, Any]) -> samples.Grouped:
    for label, value in variables.items():
        if label != response and not isinstance(value, Factor):
            raise DataError(f"{label} is numeric. If it names groups, write factor({label}).")
    return samples.grouped_by_formula(response, variables, crosses=True)


def shapiro_test(x: Any) -> Test:
    """Shapiro and Wilk's test of normality, for 3 to 5,000 values.

    Parameters
    ----------
    x
        The values. Missing ones are left out.

    Returns
    -------
    Test
        With `statistic` and `p_value`.

    References
    ----------
    Shapiro and Wilk (1965). An analysis of variance test for normality. Biometrika 52.

    Examples
    --------
    >>> shapiro_test(datasets.load("Carseats").Sales)
        Shapiro-Wilk normality test
    <BLANKLINE>
    data:  Sales
    W = 0.9952, p-value = 0.254
    """
    values = samples.sample("x", x)
    samples.check_size("x", values, 3)
    if len(values) > _MOST_SHAPIRO_VALUES:
        raise DataError(
            f"The test is known only up to {_MOST_SHAPIRO_VALUES:,} values, and x has "
            f"{len(values):,}. Look at a Q-Q plot instead."
        )
    samples.check_finite("x", spread := float(values.max()) - float(values.min()))
    if not spread:
        raise DataError("x is constant.")
    statistic, p = map(float, stats.shapiro((values - values[0]) / spread))
    return Test("Shapiro-Wilk normality test", samples.name_of(x, "x"), "W", statistic, p)
