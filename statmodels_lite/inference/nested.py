"""Likelihood-ratio and Wald tests between nested fits, with lmtest's tables."""

import itertools
from typing import Any

import numpy as np
import pandas as pd

from ..errors import ArgumentError, FitError, ModelError, check_number, choose, listing
from ..formula.terms import updated
from ..numerics.distributions import chi_squared_tail
from ..report.results import AnovaTable, Table
from .anova import numbered_formulas
from .capabilities import HasCoefficients, HasLikelihood
from .coefficients import given_covariance
from .hypothesis import tested, wald_statistic
from .model import Model
from .same_rows import check_same_footing, check_same_rows
from .selection import on_same_rows

# A glm's log-likelihood stops short of its maximum by up to about this share.
_ROUNDING = 1e-7


def _sequence(fit: Any, others: tuple[Any, ...], capability: type, name: str) -> list[Any]:
    """Each of the others is a fit, or a change to the one before. Alone, a fit meets "~ 1"."""
    fits = [fit]
    for other in others or ["~ 1" if fit.design.intercept else "~ 0"]:
        if isinstance(other, Model) and not isinstance(other, capability):
            raise ModelError(f"{name} is not defined for a fit by {other.fitter}.")
        fits.append(other if isinstance(other, Model) else _changed(fits[-1], other))
    check_same_rows(fits)
    return fits


def _changed(fit: Model, change: Any) -> Model:
    if not (isinstance(change, str) and "~" in change):
        labels = [term.label for term in fit.design.terms]
        dropped = list(change) if isinstance(change, list | tuple) else [change]
        for term in dropped:
            if not isinstance(term, str):
                check_number("The position of a term", term, 0, len(labels) - 1, whole=True)
            elif term not in labels:
                raise ArgumentError(f"{term!r} is not among the terms {listing(labels)}.")
        terms = [
            term.variables
            for position, term in enumerate(fit.design.terms)
            if position not in dropped and term.label not in dropped
        ]
        change = fit.design.formula.spell(terms)
    formula = updated(fit.design.formula, change)
    if not set(fit.design.formula.offsets) <= set(formula.offsets):
        formula = updated(formula, f"~ . + {' + '.join(fit.design.formula.offsets)}")
    return on_same_rows(fit, formula, formula.terms)


def lrtest(fit: HasLikelihood, *others: Any) -> Table:
    """Compare each fit with the one before by likelihood ratio, as `lmtest::lrtest`.

    Parameters
    ----------
    *others
        Fits to the same rows, formulas that update the fit before, or terms to drop from it.
        With none, the fit is compared with the one that has no terms.

    Returns
    -------
    Table
        A row for each fit. Its `table` is a DataFrame.

    Examples
    --------
    >>> lrtest(glm("default ~ balance + student", datasets.load("Default")), "student")
    Likelihood ratio test
    <BLANKLINE>
    Model 1: default ~ balance + student
    Model 2: default ~ balance
      #Df  LogLik Df Chisq Pr(>Chisq)
    1   3 -785.84
    2   2 -798.23 -1 24.77  6.459e-07 ***
    ---
    Signif. codes:  0 ‘***’ 0.001 ‘**’ 0.01 ‘*’ 0.05 ‘.’ 0.1 ‘ ’ 1
    """
    fits = _sequence(fit, others, HasLikelihood, "lrtest")
    check_same_footing(fits)
    for each in fits:
        each.check_comparable()
    values, sizes = np.transpose([each.log_likelihood() for each in fits])
    if np.isnan(values).any():
        raise FitError('A quasi family has no likelihood. Use anova(..., test="F"), or waldtest.')
    df, ratio = (np.append(np.nan, np.diff(column)) for column in (sizes, 2 * values))
    if (is_reversed := ratio * df < -_ROUNDING * np.abs(values * df)).any():
        raise FitError(
            f"Of models {is_reversed.argmax()} and {is_reversed.argmax() + 1}, the larger has the "
            "lower likelihood, so they are not nested. Compare them by aic."
        )
    columns = {"#Df": sizes, "LogLik": values, "Df": df, "Chisq": np.abs(ratio)}
    columns["Pr(>Chisq)"] = chi_squared_tail(np.abs(ratio), np.abs(df))
    heading = ["Likelihood ratio test\n", *numbered_formulas(fits)]
    return AnovaTable(pd.DataFrame(columns, range(1, len(fits) + 1)), heading)


@np.errstate(all="ignore")
def waldtest(
    fit: HasCoefficients, *others: Any, vcov: Any = None, test: str | None = None
) -> Table:
    """Test the coefficients by which each fit differs from the one before, as `lmtest::waldtest`.

    Parameters
    ----------
    *others
        As for `lrtest`.
    vcov
        Another covariance: a function such as `vcov_hc` or, for two fits, the larger one's matrix.
    test
        "F" (the default for `lm` and `glm`) or "Chisq".

    Returns
    -------
    Table
        A row for each fit. Its `table` is a DataFrame.

    Examples
    --------
    >>> waldtest(lm("mpg ~ horsepower + weight", datasets.load("Auto")), "weight", vcov=vcov_hc)
    Wald test
    <BLANKLINE>
    Model 1: mpg ~ horsepower + weight
    Model 2: mpg ~ horsepower
      Res.Df Df     F    Pr(>F)
    1    389
    2    390 -1 142.4 < 2.2e-16 ***
    ---
    Signif. codes:  0 ‘***’ 0.001 ‘**’ 0.01 ‘*’ 0.05 ‘.’ 0.1 ‘ ’ 1
    """
    test = fit.conventions.waldtest if test is None else choose("test", test, ("F", "Chisq"))
    fits = _sequence(fit, others, HasCoefficients, "waldtest")
    if len(fits) > 2 and not (vcov is None or callable(vcov)):
        raise ArgumentError("Each comparison needs its own covariance, so vcov must be a function.")
    rows = [(np.nan, np.nan, np.nan)]
    for before, after in itertools.pairwise(fits):
        smaller, larger = sorted((before, after), key=lambda each: each.rank)
        forms = _restrictions(smaller, larger)
        statistic = wald_statistic(larger, forms, given_covariance(larger, vcov))
        rows.append((after.rank - before.rank, statistic, larger.df))
    df, statistics, df_larger = np.transpose(rows)
    columns = {"Res.Df": [each.df for each in fits], "Df": df}
    columns |= tested(statistics, np.abs(df), df_larger, test)
    heading = ["Wald test\n", *numbered_formulas(fits)]
    return AnovaTable(pd.DataFrame(columns, range(1, len(fits) + 1)), heading)


def _restrictions(smaller: HasCoefficients, larger: HasCoefficients) -> Any:
    def key(name: str) -> frozenset[str]:
        return frozenset(name.split(":"))

    held = {key(smaller.estimates.names[j]) for j in smaller.estimates.kept}
    names = {j: key(larger.estimates.names[j]) for j in larger.estimates.kept}
    is_alike = smaller.fitter == larger.fitter and smaller.design.offsets == larger.design.offsets
    if not (is_alike and held < set(names.values())):
        raise ModelError(
            "waldtest needs fits of one kind, where the larger has every coefficient of the "
            "smaller and more. For other restrictions, use linear_hypothesis."
        )
    tested_positions = [j for j, name in names.items() if name not in held]
    return np.eye(len(larger.estimates.names) + 1)[tested_positions]
