"""Tests of correlation."""

import math
from typing import Any, Unpack

import numpy as np
from scipy import special
lazy from scipy import stats

from ..design.request import Shared
from ..errors import ArgumentError, DataError, FormulaError, check_flags, check_level, choose, warn
from ..numerics import ranks
from ..numerics.arrays import Floats
from ..report.tests import Test
from . import samples

_EXACT_BELOW = {"kendall": 50, "spearman": 1_290}


def cor_test(
    x: Any,
    y: Any = None,
    *,
    alternative: str = "two.sided",
    method: str = "pearson",
    exact: bool | None = None,
    conf_level: float = 0.95,
    continuity: bool = False,
    data: Any = None,
    **shared: Unpack[Shared],
) -> Test:
    """Test that two vectors, or the variables of a formula such as "~ a + b", are uncorrelated.

    Parameters
    ----------
    x, y
        Two vectors, or a formula such as "~ a + b" and its data.
    alternative, conf_level, data, **shared
        As for `t_test`.
    method
        "pearson", which has an interval, "spearman" or "kendall".
    exact
        For ranks without ties. By default under 50 pairs for Kendall's, and 1,290 for Spearman's.
    continuity
        Whether an approximate test of ranks is corrected for continuity.

    Returns
    -------
    Test
        With `statistic`, `p_value`, `estimate` and `conf_int`.

    Examples
    --------
    >>> cor_test("~ mpg + weight", datasets.load("Auto")).estimate
    cor   -0.832244
    dtype: float64
    """
    method = choose("method", method, ("pearson", "kendall", "spearman"))
    check_flags(continuity=continuity, exact=False if exact is None else exact)
    check_level(conf_level)
    alternative = samples.chosen_alternative(alternative)
    (a, b), name = _pairs(x, y, data, shared)
    samples.check_size(name, a, 3 if method == "pearson" else 2)
    if any(v[0] == v[1] and v.min() == v.max() for v in (a, b)):
        raise DataError(f"One of {name} is constant, so they have no correlation.")
    if method == "pearson":
        if exact or continuity:
            raise ArgumentError("exact and continuity apply to the methods of ranks.")
        return _pearson(a, b, name, alternative, conf_level)
    if conf_level != 0.95:
        raise ArgumentError("Only Pearson's correlation has an interval. Leave out conf_level.")
    (a, ties_of_a), (b, ties_of_b) = ranks.ranked(a), ranks.ranked(b)
    if exact is None or (exact and method == "spearman"):
        exact = len(a) < _EXACT_BELOW[method]
    if exact and len(ties_of_a) + len(ties_of_b):
        exact = False
        warn("The data have ties, so the p-value is approximate. exact=False silences this.")
    if method == "kendall":
        symbol, statistic, estimate, tails = _kendall(a, b, ties_of_a, ties_of_b, exact, continuity)
    else:
        symbol, statistic, estimate, tails = _spearman(a, b, exact, continuity)
    measure = "tau" if method == "kendall" else "rho"
    return Test(
        f"{method.capitalize()}'s rank correlation {measure}",
        name,
        symbol,
        statistic,
        samples.p_value(alternative, *tails),
        alternative=alternative,
        null={measure: 0},
        estimates={measure: estimate},
    )


def _pairs(x: Any, y: Any, data: Any, shared: Shared) -> tuple[list[Floats], str]:
    if samples.uses_formula(x, data, shared):
        response, variables = samples.variables_of(x, y, data, shared)
        if response or len(variables) != 2:
            raise FormulaError('Name two variables and no response, as in "~ a + b".')
        return [samples.as_numbers(*pair) for pair in variables.items()], " and ".join(variables)
    if y is None:
        raise ArgumentError("cor_test needs two vectors.")
    name = f"{samples.name_of(x, 'x')} and {samples.name_of(y, 'y')}"
    return samples.paired_numbers(x, y), name


@np.errstate(all="ignore")
def _correlation(a: Floats, b: Floats) -> float:
    a, b = a - a.sum() / len(a), b - b.sum() / len(b)
    squares = a @ a, b @ b
    if not all(1e-200 < own < 1e200 for own in squares):  # They have lost digits, or overflowed.
        a, b = a / np.abs(a).max(), b / np.abs(b).max()
        squares = a @ a, b @ b
    samples.check_finite("The data", scale := math.sqrt(squares[0]) * math.sqrt(squares[1]))
    return min(max(float(a @ b / scale), -1), 1)


def _t(r: float, n: int) -> float:
    return r * math.sqrt((n - 2) / (1 - r * r)) if abs(r) < 1 else r * np.inf


def _pearson(a: Floats, b: Floats, name: str, alternative: str, level: float) -> Test:
    r, n, interval = _correlation(a, b), len(a), None
    t = _t(r, n)
    if n > 3:  # By Fisher's transformation, as a sum of hyperbolic tangents.
        tails = samples.tails(alternative, level)
        low, high = (math.tanh(special.ndtri(tail) / math.sqrt(n - 3)) for tail in tails)
        lower = (r + low) / (1 + r * low) if tails[0] else -1.0
        interval = lower, (r - high) / (1 - r * high) if tails[1] else 1.0
    return Test(
        "Pearson's product-moment correlation",
        name,
        "t",
        t,
        samples.p_value(alternative, special.stdtr(n - 2, t), special.stdtr(n - 2, -t)),
        n - 2,
        alternative,
        null={"correlation": 0},
        estimates={"cor": r},
        conf_int=interval,
        conf_level=level,
    )


def _spearman(a: Floats, b: Floats, exact: bool, continuity: bool) -> tuple[str, float, float, Any]:
    rho, n = _correlation(a, b), len(a)
    expected = (n**3 - n) / 6
    s = expected * (1 - rho)
    if exact:
        return "S", round(s), rho, ranks.spearman_tails(round(s), n)[::-1]
    t = _t(1 - s / (expected + 1) if continuity else rho, n)
    return "S", s, rho, special.stdtr(n - 2, [t, -t])


def _kendall(
    a: Floats, b: Floats, t: Floats, u: Floats, exact: bool, continuity: bool
) -> tuple[str, float, float, Any]:
    """`t` and `u` are the sizes of the sets of ties."""
    n, pairs = len(a), len(a) * (len(a) - 1) / 2
    tau = float(stats.kendalltau(a, b, method="asymptotic" if n > 2 else "exact").statistic)
    if exact:
        concordant = round((tau + 1) * pairs / 2)
        return "T", concordant, tau, ranks.both_tails(ranks.inversions(n), concordant)
    (t2, t3), (u2, u3) = ((v @ (v - 1), (v * (v - 1)) @ (v - 2)) for v in (t, u))
    score = tau * math.sqrt((pairs - t2 / 2) * (pairs - u2 / 2))
    variance = (2 * pairs * (2 * n + 5) - 2 * (t3 + u3) - 9 * (t2 + u2)) / 18
    variance += t2 * u2 / (4 * pairs) + t3 * u3 / (18 * pairs * max(n - 2, 1))
    z = float((score - np.sign(score) * continuity) / math.sqrt(variance))
    return "z", z, tau, special.ndtr([z, -z])
