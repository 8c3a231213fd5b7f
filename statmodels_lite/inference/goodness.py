"""How well a model of classes or of counts fits."""

from typing import Any

import numpy as np
import pandas as pd

from ..engine.blocks import Block
from ..errors import DataError, FitError, check_number, choose, warn
from ..numerics.arrays import Floats
from ..numerics.distributions import chi_squared_tail, two_sided_p, upper_tail
from ..numerics.ranks import quantiles_of_cases
from ..report.tests import Test
from .capabilities import HasLikelihood, HasPredictor, HasWorkingFit


def pseudo_r2(fit: HasLikelihood) -> pd.Series:
    """Pseudo R-squared measures, as `pscl::pR2`, against the fit of only the intercept and offset.

    Returns
    -------
    Series
        The log-likelihoods `llh` and `llhNull`, their ratio statistic `G2`, and the measures of
        `McFadden`, of Cox and Snell (`r2ML`), and of Cragg and Uhler or Nagelkerke (`r2CU`).

    References
    ----------
    Long (1997). Regression Models for Categorical and Limited Dependent Variables. Sage.

    Examples
    --------
    >>> pseudo_r2(glm("default ~ balance + student", datasets.load("Default"))).round(3)
    llh         -785.841
    llhNull    -1460.325
    G2          1348.968
    McFadden       0.462
    r2ML           0.126
    r2CU           0.498
    dtype: float64
    """
    if np.isnan(own := fit.log_likelihood()[0]):
        raise FitError("A quasi family has no likelihood, and so no pseudo R-squared.")
    formula, n = fit.design.formula, fit.sample_size
    complete_in = {**fit.arguments.complete_in, **formula.variables}
    text = formula.spell([]).removesuffix(" - 1")
    null = fit.refit(formula=text, complete_in=complete_in, contrasts={}).log_likelihood()[0]
    if isinstance(fit, HasPredictor) and fit.is_frequency_table:
        n = fit.rows.fold(lambda block: block.total(np.ones(block.size)), 0)
    cox_snell = -np.expm1(2 * (null - own) / n)
    measures = {
        "McFadden": 1 - own / null,
        "r2ML": cox_snell,
        "r2CU": cox_snell / -np.expm1(2 * null / n),
    }
    return pd.Series({"llh": own, "llhNull": null, "G2": 2 * (own - null), **measures})


def risk_groups(p: Floats, events: Floats, cases: Floats, count: int) -> pd.DataFrame:
    """Sums within groups between quantiles of the probabilities. Ties stay together."""
    mantissas, exponents = np.frexp(p)
    p = np.ldexp(np.round(mantissas, 12), exponents)  # Equal rows may round differently.
    edges = np.unique(quantiles_of_cases(p, cases, np.arange(count + 1) / count))
    groups = np.searchsorted(edges[1:-1], p)
    sums = {"cases": cases, "observed": events, "expected": p * cases}
    table = pd.DataFrame(
        {name: np.bincount(groups, own, max(len(edges) - 1, 1)) for name, own in sums.items()}
    )
    table.index = [
        f"{'(' if i else '['}{edges[i]:.3g},{edges[min(i + 1, len(edges) - 1)]:.3g}]"
        for i in table.index
    ]
    return table[table["cases"] > 0]


def hosmer_lemeshow(p: Floats, events: Floats, cases: Floats, g: int, data: str) -> Test:
    check_number("g", g, 3, whole=True)
    groups = risk_groups(p, events, cases, int(g))
    if len(groups) < 3:
        raise DataError(
            "The fitted probabilities form fewer than three groups, so there is no test."
        )
    if len(groups) < g:
        warn(
            f"Tied probabilities allow only {len(groups)} groups, which set the degrees of freedom."
        )
    observed, expected = (
        pd.DataFrame({f"{name}0": groups["cases"] - own, f"{name}1": own})
        for name, own in (("y", groups["observed"]), ("yhat", groups["expected"]))
    )
    statistic = float(
        np.sum((observed.to_numpy() - expected.to_numpy()) ** 2 / expected.to_numpy())
    )
    df, extras = len(groups) - 2, {"observed": observed, "expected": expected}
    p_value = float(chi_squared_tail(statistic, df))
    return Test(
        "Hosmer and Lemeshow goodness of fit (GOF) test",
        data,
        "X-squared",
        statistic,
        p_value,
        df,
        extras=extras,
    )


def hoslem_test(fit: HasWorkingFit, g: int = 10) -> Test:
    """Hosmer and Lemeshow's (1980) test that a binomial model's probabilities are calibrated.

    Parameters
    ----------
    g
        The number of groups of similar probability. Weights and trials count as cases.

    Returns
    -------
    Test
        `["observed"]` and `["expected"]` have the counts of each group.

    Examples
    --------
    >>> hoslem_test(glm("default ~ balance + student", datasets.load("Default")))
        Hosmer and Lemeshow goodness of fit (GOF) test
    <BLANKLINE>
    data:  default ~ balance + student
    X-squared = 3.3586, df = 8, p-value = 0.9099
    """
    if not fit.family.takes_trials:
        raise FitError(f"hoslem_test is for a binomial glm, not for this {fit.fitter}.")
    fit.rows.require_memory("hoslem_test", "Test a fit to a sample of the rows.")
    p, y, cases = fit.rows.gather(lambda b: [fit.means(b)[0], b.y, b.weighted(np.ones(b.size))], 3)
    return hosmer_lemeshow(p, y * cases, cases, g, fit.formula)


def dispersiontest(
    fit: HasWorkingFit, trafo: float | None = None, alternative: str = "greater"
) -> Test:
    """Cameron and Trivedi's (1990) test that a Poisson model's variance equals its mean, as in AER.

    Parameters
    ----------
    trafo
        By default the variance is the mean times a `dispersion`. With a power k, it is
        mu + alpha mu^k, so that 2 tests against the negative binomial.
    alternative
        "greater", "less" or "two.sided".

    Returns
    -------
    Test
        With `statistic` and `p_value`.

    References
    ----------
    Cameron and Trivedi (1990). Regression-based tests for overdispersion in the Poisson model.
    Journal of Econometrics 46.

    Examples
    --------
    >>> dispersiontest(glm("Advertising ~ US", datasets.load("Carseats"), poisson)).estimate
    dispersion    4.128726
    dtype: float64
    """
    alternative = choose("alternative", alternative, ("greater", "two.sided", "less"))
    if fit.family.name != "poisson":
        raise FitError(
            f"dispersiontest is for a poisson glm, not for this {fit.fitter} ({fit.family.name})."
        )
    if fit.design.is_weighted:
        raise FitError(
            "dispersiontest takes no weights. Repeat the rows, or give exposure as an offset."
        )
    if trafo is not None:
        check_number("trafo", trafo)

    def products(block: Block) -> Floats:
        (mu,) = fit.means(block)
        pair = np.array(
            [mu ** ((1 if trafo is None else trafo) - 1), ((block.y - mu) ** 2 - block.y) / mu]
        )
        return pair @ pair.T

    (xx, xy), (_, yy) = fit.rows.fold(products)
    alpha = xy / xx
    z = float(alpha / np.sqrt((yy - alpha * xy) / (fit.count - 1) / xx))
    p = (
        two_sided_p(z, np.inf)
        if alternative == "two.sided"
        else upper_tail(z if alternative == "greater" else -z, np.inf)
    )
    name, null = ("dispersion", 1) if trafo is None else ("alpha", 0)
    title = {"greater": "Overdispersion", "two.sided": "Dispersion", "less": "Underdispersion"}[
        alternative
    ]
    shown: dict[str, Any] = {"null": {name: null}, "estimates": {name: alpha + null}}
    return Test(f"{title} test", fit.formula, "z", z, float(p), None, alternative, **shown)
