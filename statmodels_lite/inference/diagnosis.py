"""One report on a regression's assumptions.

Each test is at a strict level, because there are several: all together, they flag one to
three clean data sets in a hundred.
"""

import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from ..engine.blocks import Block
from ..engine.factor import factorise
from ..engine.new_rows import with_variables_of
from ..engine.prepare import another_design
from ..engine.rows import Rows
from ..errors import FitError, listing
from ..formula.syntax import Expression, children, deparse
from ..formula.terms import updated
from ..numerics import tolerances
from ..numerics.arrays import Floats
from ..numerics.distributions import chi_squared_tail, critical_value, two_sided_p
from ..numerics.families import gaussian
from ..numerics.triangular import solve_upper, upper_factor
from ..report.document import Part
from ..report.results import Table
from . import assumptions, collinearity, remedies
from .capabilities import HasSquares, HasWorkingFit
from .influence import Deletion
from .outliers import Extreme, Extremes, most_extreme

_LEVEL = 0.004
_HIGH_INFLATION = 10
_LEAST_HIGH_LEVERAGE = 0.01
_MOST_ROWS_NAMED = 10
_MOST_CURVES = 200
# A quasi family says nothing of its tails, so they may be this much wider than a normal's.
_QUASI_ALLOWANCE = 1.5
_HIGHEST_DEGREE = 10


class Finding(NamedTuple):
    flagged: bool
    evidence: str
    p_value: float = np.nan
    concerns: tuple[Any, ...] = ()  # rows or terms
    remedy: str = ""


def _p(value: float) -> str:
    return "p < 1e-15" if value < 1e-15 else f"p = {value:.2g}"


def _plain_rows(fit: HasWorkingFit) -> Rows | None:
    """The same rows, with each numeric predictor as it is."""
    plain = remedies.plain_predictors(fit.design)
    if not plain:
        return None
    terms = " + ".join(f"I({deparse(node, exact=True)})" for node in plain.values())
    return another_design(fit.rows, fit.arguments, updated(fit.design.formula, f"~ {terms}"))


class _Curve(NamedTuple):
    label: str  # of the variable, among the plain rows
    base: Expression
    variables: list[str]  # of the model, that are made from it
    degree: int  # of the model in it: the number of their columns


def _curves(fit: HasWorkingFit, plain: Rows | None) -> Iterator[_Curve]:
    for label in plain.design.predictors if plain else ():
        assert plain
        (base,), inputs = (
            children(plain.design.recipe.expressions[label]),
            plain.design.recipe.inputs[label],
        )
        variables = remedies.made_from(fit.design, inputs)
        main_effects = [term for term in fit.design.terms if term.label in variables]
        degree = max(sum(len(term.names) for term in main_effects), 1)
        if len(plain.design.variables[label].names) == 1 and degree <= _HIGHEST_DEGREE:  # type: ignore[union-attr]
            yield _Curve(label, base, variables, degree)


def _non_linearity(fit: HasWorkingFit, plain: Rows | None) -> Finding:
    """Do the next two powers of a numeric predictor, or of the linear one, improve the fit?"""
    curves = list(itertools.islice(_curves(fit, plain), _MOST_CURVES))
    predictor = assumptions.standardised_predictor(fit)
    rows = with_variables_of(fit.rows, plain.design) if plain else fit.rows

    def added(block: Block) -> list[Floats]:
        columns = []
        for curve in curves:
            x = plain.design.variables[curve.label].standardised(block.numbers(curve.label))  # type: ignore[union-attr]
            columns += list(np.polynomial.legendre.legvander(x, curve.degree + 2).T[2:])
        eta = predictor(block)
        return [*columns, eta * eta, eta * eta * eta]

    edges = np.cumsum([0, *(curve.degree + 1 for curve in curves), 2]).tolist()
    groups = [range(*pair) for pair in itertools.pairwise(edges)]
    tests = assumptions.added_column_tests(fit, rows, added, groups)
    p_values = np.array([test.p_value for test in tests])
    if np.isnan(p_values).all():
        return Finding(False, "no numeric term could curve")
    adjusted = np.minimum(p_values * np.isfinite(p_values).sum(), 1)
    if (p := np.nanmin(adjusted)) >= _LEVEL:
        return Finding(False, f"no higher power improves the fit ({_p(p)})", p)
    curved = [i for i in np.argsort(adjusted[:-1]) if adjusted[i] < _LEVEL]
    if not curved:
        remedy = "Add interactions, or transform the response."
        return Finding(True, f"the residuals curve with the fitted values ({_p(p)})", p, (), remedy)
    worst, names = curves[curved[0]], tuple(deparse(curves[i].base) for i in curved)
    degree = worst.degree + min(tests[curved[0]].df, 2)
    remedy = remedies.curve(fit, worst.base, worst.variables, degree)
    return Finding(True, f"the residuals curve with {names[0]} ({_p(p)})", p, names, remedy)


def _correlated_errors(fit: HasWorkingFit) -> Finding:
    if not fit.rows.is_in_memory:
        return Finding(False, "not checked, because partitions are read apart")
    if fit.is_frequency_table:
        return Finding(False, "not checked, because a frequency table has no order")
    residuals = fit.rows.gather(lambda block: fit.working(block).pearson)[0]
    residuals /= np.abs(residuals).max()
    products = residuals[1:] * residuals[:-1]
    # Scaled by the products' own size, the test holds under unequal variances and heavy tails.
    # Rare events seldom follow each other, so their products are smaller than they could be.
    spread = max(np.linalg.norm(products), residuals @ residuals / np.sqrt(len(products)))
    p = float(two_sided_p(products.sum() / spread, np.inf))
    if fit.family == gaussian and fit.count < 100:
        p = assumptions.dwtest(fit, "two.sided").p_value
    correlation = products.sum() / (residuals @ residuals)
    evidence = f"consecutive residuals correlate at {correlation:.2f} ({_p(p)})"
    remedy = "fit.summary(vcov=newey_west) if the rows are in time order, or vcov_cl for groups"
    return Finding(p < _LEVEL, evidence, p, (), remedy)


def _unequal_variance(fit: HasWorkingFit) -> Finding:
    if fit.family.is_count:
        return Finding(False, "the family sets how the variance follows the mean")
    if fit.rank <= fit.design.intercept:
        return Finding(False, "the model has no predictors")
    predictor = assumptions.standardised_predictor(fit)
    designs: dict[str, Any] = {
        "the fitted values": (
            assumptions.without_terms(fit),
            lambda block: [eta := predictor(block), eta * eta],
        ),
        "the predictors": (fit.rows, None),
    }
    tests = {
        name: chi_squared_tail(*assumptions.variance_test(fit, rows, added, studentize=True))
        for name, (rows, added) in designs.items()
    }
    name = min(tests, key=tests.__getitem__)
    p = min(2 * float(tests[name]), 1)
    evidence = (
        f"the spread {'changes' if p < _LEVEL else 'does not change clearly'} with {name} ({_p(p)})"
    )
    remedy = remedies.robust_errors(fit, p < _LEVEL and bool(_passed_through(fit)))
    return Finding(p < _LEVEL, evidence, p, (), remedy)


def _passed_through(fit: HasWorkingFit) -> list[Extreme]:
    """The rows whose leverage is 1."""
    return _beyond(
        most_extreme(fit, lambda row: row.hat, _MOST_ROWS_NAMED), tolerances.FULL_LEVERAGE
    )


def _beyond(found: list[Extreme], limit: float) -> list[Extreme]:
    return [extreme for extreme in found if abs(extreme.value) > limit]


def _about_rows(
    fit: HasWorkingFit, rows: list[Extreme], evidence: str, p: float = np.nan
) -> Finding:
    labels = tuple(extreme.row for extreme in rows)
    return Finding(bool(rows), evidence, p, labels, remedies.without_rows(fit, rows))


def _outliers(fit: HasWorkingFit) -> Finding:
    """A glm's Pearson residuals are far from normal, so it is judged by deviance residuals."""
    is_quasi = not fit.family.has_likelihood
    # Overdispersion has a check of its own, and should not be reported as outliers too.
    allowance = np.sqrt(np.fmax(_pearson_ratio(fit)[0], 1)) if fit.fixed_dispersion else 1
    allowance = _QUASI_ALLOWANCE if is_quasi else allowance
    measure = Deletion.deviance_rstandard if is_quasi else Deletion.deviance_rstudent
    found, df = most_extreme(fit, measure, _MOST_ROWS_NAMED), fit.df_t - 1
    if not found:
        return Finding(False, "no row has a residual")
    value, row, _ = found[0]
    p = min(fit.count * float(two_sided_p(value / allowance, df)), 1)
    name = "standardised deviance" if is_quasi else "studentized"
    evidence = f"the largest {name} residual is {value:.2f}, in row {row} (Bonferroni {_p(p)})"
    limit = allowance * critical_value(1 - _LEVEL / fit.count, df)
    return _about_rows(fit, _beyond(found, limit), evidence, p)


def _high_leverage(fit: HasWorkingFit, plain: Rows | None) -> Finding:
    """Among the numeric predictors as they are, against the largest that normal ones would give.

    Products and powers of normal predictors have long tails, which are no fault of the data.
    """
    if alone := _passed_through(fit):
        return _about_rows(fit, alone, f"the fit must pass through row {alone[0].row}")
    if plain is None:
        return Finding(False, "there is no numeric predictor")
    factor = factorise(plain, lambda block: (block.counted, []))
    found = plain.fold(
        lambda b: Extremes.of(factor.unscaled_variance(b), b, _MOST_ROWS_NAMED)
    ).found
    n, slopes = fit.count, max(factor.rank - 1, 1)
    limit = 1 / n + (1 - 1 / n) * special.betainccinv(slopes / 2, (n - factor.rank) / 2, _LEVEL / n)
    value, row, _ = found[0]
    evidence = f"the largest is {value:.3g}, in row {row}, against a mean of {factor.rank / n:.3g}"
    return _about_rows(fit, _beyond(found, max(limit, _LEAST_HIGH_LEVERAGE)), evidence)


def _collinearity(fit: HasWorkingFit) -> Finding:
    """Among main effects, and by column of the data: x and I(x^2) are meant to overlap."""
    design = fit.design
    if len(aliased := fit.factor.aliased):
        names = tuple(design.names[j] for j in aliased)
        return Finding(True, fit.factor.dependencies(), np.nan, names, "Remove the aliased terms.")
    groups: dict[frozenset[str], list[int]] = {}
    for t, term in enumerate(design.terms):
        if len(term.variables) == 1:
            groups.setdefault(frozenset(design.recipe.inputs[term.label]), []).append(t)
    if len(groups) < 2:
        return Finding(False, "there are no two predictors to overlap")
    members = [design.columns_of(terms)[design.intercept :] for terms in groups.values()]
    root = upper_factor(fit.factor.triangle.root[design.intercept :, np.concatenate(members)])
    sizes = np.array([len(columns) for columns in members])
    spans = [slice(stop - size, stop) for stop, size in zip(np.cumsum(sizes), sizes)]
    inverse = solve_upper(root, np.eye(len(root)))
    values = collinearity.inflation(root, inverse, spans) ** (1 / sizes)
    labels = [design.terms[terms[0]].label for terms in groups.values()]
    order = np.argsort(-values, kind="stable")
    high = [i for i in order if values[i] > _HIGH_INFLATION]
    shown = listing(f"{labels[i]} {values[i]:.1f}" for i in high or order[:1])
    remedy = (
        f"{remedies.without_columns(fit, list(groups)[order[0]])}, or {remedies.shrinkage(fit)}"
    )
    return Finding(
        bool(high), f"the largest VIF: {shown}", np.nan, tuple(labels[i] for i in high), remedy
    )


def _separation(fit: HasWorkingFit) -> Finding:
    names = tuple(fit.design.names[j] for j in fit.estimates.separation.infinite)
    evidence = (
        f"the estimates of {listing(names)} are infinite" if names else "every estimate is finite"
    )
    return Finding(bool(names), evidence, np.nan, names, remedies.finite_estimates(fit))


def _pearson_ratio(fit: HasWorkingFit) -> tuple[float, float]:
    """Pearson's statistic per degree of freedom, and its variance, which small counts raise."""
    if fit.is_frequency_table:
        return np.nan, np.nan

    def sums(block: Block) -> Floats:
        working, weights = fit.working(block), block.weighted(np.ones(block.size))
        variance = fit.family.variance(working.mu)
        excess = fit.family.excess_kurtosis(working.mu) / weights
        is_informative = (weights > fit.family.takes_trials) & (
            weights * variance > tolerances.BOUNDARY
        )
        terms = np.array([working.pearson**2, 2 + excess, 1 + 0 * excess])
        return terms[:, is_informative].sum(axis=1)

    squares, variance, count = fit.rows.fold(sums)
    if count <= fit.rank:
        return np.nan, np.nan
    return squares / (count - fit.rank), variance / count / (count - fit.rank)


def _overdispersion(fit: HasWorkingFit) -> Finding:
    if not fit.fixed_dispersion:
        return Finding(False, f"the dispersion is estimated, at {fit.dispersion:.3g}")
    ratio, variance = _pearson_ratio(fit)
    if np.isnan(ratio):
        return Finding(False, "single trials cannot show it")
    p = float(chi_squared_tail(2 * ratio / variance, 2 / variance))
    remedy = remedies.estimated_dispersion(fit)
    evidence = f"the variance is {ratio:.2f} times the family's ({_p(p)})"
    return Finding(p < _LEVEL and ratio > 1.1, evidence, p, (), remedy)


class Diagnosis(Table):
    """`table` has a row for each check: `flagged`, `evidence`, `p_value`, `concerns`, `remedy`."""

    @property
    def flagged(self) -> list[str]:
        """The names of the checks that found something."""
        return list(self.table.index[self.table["flagged"]])

    def _body(self) -> list[Part]:
        def lines(check: str, finding: Any) -> Iterator[str]:
            yield f"{'!!' if finding.flagged else 'ok'} {check.capitalize()}: {finding.evidence}"
            if finding.concerns:
                yield f"     Concerns: {listing(finding.concerns, _MOST_ROWS_NAMED)}"
            if finding.remedy:
                yield f"     Remedy: {finding.remedy}"

        return [line for row in self.table.itertuples() for line in lines(row.Index, row)]


def _findings(fit: HasWorkingFit) -> Iterator[tuple[str, Finding]]:
    plain = _plain_rows(fit)
    yield "non-linearity", _non_linearity(fit, plain)
    yield "correlated errors", _correlated_errors(fit)
    yield "non-constant variance", _unequal_variance(fit)
    yield "outliers", _outliers(fit)
    yield "high leverage", _high_leverage(fit, plain)
    yield "collinearity", _collinearity(fit)
    if not isinstance(fit, HasSquares):
        yield "separation", _separation(fit)
        yield "overdispersion", _overdispersion(fit)


@np.errstate(all="ignore")
def diagnose(fit: HasWorkingFit) -> Diagnosis:
    """Check a regression for the usual faults, and say what to do about each one found.

    The checks are non-linearity, correlated errors, non-constant variance, outliers, high
    leverage, collinearity and, for a `glm`, separation and overdispersion.

    Returns
    -------
    Diagnosis
        Its `table` has a row for each check, with the evidence and the remedy.

    Examples
    --------
    >>> report = diagnose(lm("Balance ~ Age + Rating + Limit", datasets.load("Credit")))
    >>> report.loc["collinearity", "evidence"]
    'the largest VIF: Rating 160.7, Limit 160.6'
    """
    if fit.df < 3 or not fit.residual_deviance > 0:
        raise FitError("The fit is perfect or nearly saturated, so its residuals say nothing.")
    findings = dict(_findings(fit))
    rows = [
        found._replace(remedy=found.remedy * bool(found.flagged)) for found in findings.values()
    ]
    return Diagnosis(pd.DataFrame(rows, list(findings)), [f"Diagnosis of {fit.formula}\n"])
