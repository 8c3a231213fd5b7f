"""The tests of Wilcoxon, and of Kruskal and Wallis."""

import math
from typing import Any, NamedTuple, Unpack

import numpy as np
from scipy import special
lazy from scipy.optimize import brentq

from ..design.request import Shared
from ..errors import ArgumentError, DataError, check_flags, check_level, check_number, warn
from ..numerics import ranks
from ..numerics.arrays import Floats
from ..report.tests import Test
from . import samples

_EXACT_BELOW = 50
_MOST_EXACT = 400


class _RankSum(NamedTuple):
    """Of the positive values of one sample by size, or of the first of two samples."""

    statistic: float
    mean: float
    variance: float
    ranks: Floats
    drawn: int | None  # the size of the first of two samples
    is_tied: bool

    @classmethod
    def of(cls, x: Floats, y: Floats | None) -> _RankSum:
        if y is None:
            kept = x[x != 0]
            (found, ties), n = ranks.ranked(np.abs(kept)), len(kept)
            variance = n * (n + 1) * (2 * n + 1) / 24 - (ties**3 - ties).sum() / 48
            is_tied = len(ties) > 0 or n < len(x)
            return cls(found @ (kept > 0), n * (n + 1) / 4, variance, found, None, is_tied)
        (found, ties), m, n = ranks.ranked(np.concatenate([x, y])), len(x), len(y)
        variance = m * n / 12 * (m + n + 1 - (ties**3 - ties).sum() / ((m + n) * (m + n - 1)))
        return cls(found[:m].sum() - m * (m + 1) / 2, m * n / 2, variance, found, m, len(ties) > 0)

    def z(self, alternative: str, correct: bool) -> float:
        gap = self.statistic - self.mean
        towards = {"two.sided": np.sign(gap), "greater": 1, "less": -1}[alternative]
        return (gap - towards * correct / 2) / math.sqrt(self.variance) if self.variance else 0.0

    def chances(self, per_rank: int) -> Floats:
        """Of each value of the statistic from 0, in steps of 1 / per_rank."""
        if len(self.ranks) > _MOST_EXACT:
            raise ArgumentError(f"An exact test takes at most {_MOST_EXACT} values.")
        scores, m = np.rint(self.ranks * per_rank).astype(np.intp), self.drawn
        if m is None:
            return ranks.sums_of_any_subset(scores)
        return ranks.sums_of_a_subset(scores, m)[per_rank * m * (m + 1) // 2 :]


def wilcox_test(
    x: Any,
    y: Any = None,
    *,
    alternative: str = "two.sided",
    mu: float = 0,
    paired: bool = False,
    exact: bool | None = None,
    correct: bool = True,
    conf_int: bool = False,
    conf_level: float = 0.95,
    data: Any = None,
    **shared: Unpack[Shared],
) -> Test:
    """Wilcoxon's signed rank test of one sample or of pairs, and his rank sum test of two.

    Parameters
    ----------
    x, y, alternative, mu, paired, conf_level, data, **shared
        As for `t_test`.
    exact
        By default, if each sample has under 50 values and there are no ties or zeros.
        With ties, the exact test is conditional on them.
    correct
        Whether the normal approximation is corrected for continuity.
    conf_int
        Whether to add the estimate of Hodges and Lehmann, with its interval.

    Returns
    -------
    Test
        With `statistic` and `p_value`.

    References
    ----------
    Hollander and Wolfe (1973). Nonparametric Statistical Methods. Wiley.

    Examples
    --------
    >>> wilcox_test("Sales ~ US", datasets.load("Carseats"))
        Wilcoxon rank sum test with continuity correction
    <BLANKLINE>
    data:  Sales by US
    W = 14322, p-value = 0.0003055
    alternative hypothesis: true location shift is not equal to 0
    """
    check_flags(paired=paired, correct=correct, conf_int=conf_int)
    check_flags(exact=False if exact is None else exact)
    check_number("mu", mu)
    check_level(conf_level)
    if conf_level != 0.95 and not conf_int:
        raise ArgumentError("conf_level applies to an interval. Add conf_int=True.")
    alternative = samples.chosen_alternative(alternative)
    x, y, name, _, paired = samples.one_or_two(x, y, paired, data, shared)
    sizes = [len(x)] if y is None else [len(x), len(y)]
    if not min(sizes) or not (found := _RankSum.of(x - mu, y)).variance:
        raise DataError(f"The values of {name} are missing or all tied, so ranks say nothing.")
    if exact is None:
        exact = max(sizes if y is not None else [len(found.ranks)]) < _EXACT_BELOW
        if exact and found.is_tied:
            exact = False
            warn("The data have ties or zeros, so the p-value is approximate. Try exact=True.")
    method = f"Wilcoxon {'signed rank' if y is None else 'rank sum'} {'exact ' * exact}test"
    if exact:
        per_rank = 2 if found.is_tied else 1
        tails = ranks.both_tails(found.chances(per_rank), round(found.statistic * per_rank))
    else:
        tails = special.ndtr(np.array([1, -1]) * found.z(alternative, correct))
        method += " with continuity correction" * correct
    estimated: dict[str, Any] = {}
    if conf_int:
        left_out = samples.tails(alternative, conf_level)
        if exact and not found.is_tied:
            estimate, *ends, conf_level = _exact_shifts(x, y, found.chances(1), left_out)
        else:
            estimate, *ends = _approximate_shifts(
                x[x != mu] if y is None else x, y, alternative, correct, left_out
            )
        estimates = {"(pseudo)median" if y is None else "difference in location": estimate}
        estimated = {"estimates": estimates, "conf_int": tuple(ends), "conf_level": conf_level}
    return Test(
        method,
        name,
        "V" if y is None else "W",
        float(found.statistic),
        samples.p_value(alternative, *tails),
        alternative=alternative,
        null={"location" if y is None and not paired else "location shift": mu},
        **estimated,
    )


def _exact_shifts(
    x: Floats, y: Floats | None, chances: Floats, left_out: tuple[float, float]
) -> list[float]:
    """Of all pairs' means or differences: the median, the two bounds, and the level they reach."""
    pairs = np.add.outer(x, x)[np.triu_indices(len(x))] / 2 if y is None else x[:, None] - y
    shifts, below = np.sort(pairs, axis=None), np.cumsum(chances)
    if chances[0] > max(left_out):
        warn("The values are too few to reach conf_level. The interval states its own.")
    low, high = (max(int(np.searchsorted(below, tail * (1 - 1e-12))), 1) for tail in left_out)
    lower, upper = shifts[low - 1] if left_out[0] else -np.inf, shifts[-high]
    level = 1 - below[low - 1] * bool(left_out[0]) - below[high - 1] * bool(left_out[1])
    found = np.median(shifts), lower, upper if left_out[1] else np.inf, round(level, 3)
    return list(map(float, found))


def _approximate_shifts(
    x: Floats, y: Floats | None, alternative: str, correct: bool, left_out: tuple[float, float]
) -> list[float]:
    """The shifts at which z passes 0 and its critical values."""
    low, high = (x.min(), x.max()) if y is None else (x.min() - y.max(), x.max() - y.min())
    samples.check_finite("The data", span := high - low)

    def crossing(target: float, is_corrected: bool) -> float:
        def excess(shift: float) -> float:
            return _RankSum.of(x - shift, y).z(alternative, is_corrected) - target

        ends = low - span / 1000, high + span / 1000
        if excess(ends[0]) * excess(ends[1]) >= 0:
            raise DataError("The values are too few, or too tied, for an interval at conf_level.")
        root = brentq(excess, *ends, xtol=span * 1e-13, maxiter=200)
        return round(root, 11 - math.ceil(math.log10(span))) + 0.0  # Roots are often round.

    lower = crossing(-special.ndtri(left_out[0]), correct) if left_out[0] else -np.inf
    upper = crossing(special.ndtri(left_out[1]), correct) if left_out[1] else np.inf
    return [crossing(0, False), lower, upper]


def kruskal_test(x: Any, g: Any = None, *, data: Any = None, **shared: Unpack[Shared]) -> Test:
    """Kruskal and Wallis's test that groups have one distribution.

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
    Kruskal and Wallis (1952). Use of ranks in one-criterion variance analysis. Journal of the
    American Statistical Association 47.

    Examples
    --------
    >>> kruskal_test("Price ~ ShelveLoc", datasets.load("Carseats"))
        Kruskal-Wallis rank sum test
    <BLANKLINE>
    data:  Price by ShelveLoc
    Kruskal-Wallis chi-squared = 1.6523, df = 2, p-value = 0.4377
    """
    found = samples.several_samples(x, g, data, shared, by_rank=True)
    n, df = len(found.values), len(found.levels) - 1
    centred = ranks.ranked(found.values)[0] - (n + 1) / 2
    if not (squares := centred @ centred):
        raise DataError(f"The values of {found.name} are all tied, so ranks say nothing.")
    statistic = float((n - 1) * (found.sums(centred) ** 2 / found.sizes).sum() / squares)
    method, p = "Kruskal-Wallis rank sum test", float(special.chdtrc(df, statistic))
    return Test(method, found.name, "Kruskal-Wallis chi-squared", statistic, p, df)
