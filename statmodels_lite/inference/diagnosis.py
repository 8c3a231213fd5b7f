"""One report on a regression's assumptions.

Each test is at a strict level, because there are several: all together, they flag one to
three clean data sets in a hundred.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from ..data.blocks import Block
from ..data.chunks import Chunk
from ..errors import FitError, listing
from ..estimation.decomposition import decompose
from ..estimation.regression import Regression
from ..numerics.arrays import Floats
from ..numerics.distributions import chi_squared_tail, critical_value, two_sided_p
from ..numerics.families import gaussian
from ..numerics.triangular import solve_upper, upper_factor
from ..report.document import Part
from ..report.results import Table
from . import assumptions, collinearity
from .extractors import deviance_residuals
from .influence import Deletion
from .outliers import Extreme, Extremes, most_extreme

_LEVEL = 0.004
_HIGH_INFLATION = 10
_LEAST_HIGH_LEVERAGE = 0.01
_MOST_ROWS_NAMED = 10
_MOST_CURVES = 200


class Finding(NamedTuple):
    flagged: bool
    evidence: str
    p_value: float = np.nan
    concerns: tuple[Any, ...] = ()  # rows or terms
    remedy: str = ""


def _p(value: float) -> str:
    return "p < 1e-15" if value < 1e-15 else f"p = {value:.2g}"


def _non_linearity(fit: Regression) -> Finding:
    """Does the square and cube of a numeric term, or of the linear predictor, improve the fit?"""
    layout, terms = fit.design.layout, fit.design.terms
    labels = [t.label for t in terms if t.codings == (None,) and len(t.names) == 1][:_MOST_CURVES]
    predictor = assumptions.standardised_predictor(fit)

    def standardised(block: Block, label: str) -> Floats:
        known = layout.measures[label]
        return (block.numbers(label) / known.units[0] - known.centres[0]) / (known.spans[0] or 1)

    def added(block: Block) -> list[Floats]:
        bases = [*(standardised(block, label) for label in labels), predictor(block)]
        return [power for x in bases for power in (x * x, x * x * x)]

    found = assumptions.with_added(fit, added)
    tests = [
        assumptions.score_test(fit, found, [2 * i, 2 * i + 1])[2] for i in range(len(labels) + 1)
    ]
    if np.isnan(tests).all():
        return Finding(False, "no numeric term could curve")
    adjusted = np.minimum(np.array(tests) * np.isfinite(tests).sum(), 1)
    curved = [labels[i] for i in np.argsort(adjusted[:-1]) if adjusted[i] < _LEVEL]
    p, worst = np.nanmin(adjusted), curved[0] if curved else "the fitted values"
    if p >= _LEVEL:
        return Finding(False, f"no square or cube improves the fit ({_p(p)})", p)
    remedy = 'Try interactions, as in update(fit, "~ .^2"), or transform the response.'
    if curved:
        remedy = f"update(fit, {f'~ . - {worst} + poly({worst}, 3)'!r})"
    return Finding(True, f"the residuals curve with {worst} ({_p(p)})", p, tuple(curved), remedy)


def _correlated_errors(fit: Regression) -> Finding:
    if not isinstance(fit.rows.source, Chunk):
        return Finding(False, "not checked, because partitions are read apart")
    residuals = fit.rows.gather(lambda block: fit.working(block).pearson)[0]
    residuals /= np.abs(residuals).max()
    products = residuals[1:] * residuals[:-1]
    # Scaled by the products' own size, the test holds under unequal variances and heavy tails.
    p = float(two_sided_p(products.sum() / np.linalg.norm(products), np.inf))
    if fit.family == gaussian and fit.count < 100:
        p = assumptions.dwtest(fit, "two.sided").p_value
    correlation = products.sum() / (residuals @ residuals)
    evidence = f"consecutive residuals correlate at {correlation:.2f} ({_p(p)})"
    remedy = "fit.summary(vcov=newey_west) if the rows are in time order, or vcov_cl for groups"
    return Finding(p < _LEVEL, evidence, p, (), remedy)


def _unequal_variance(fit: Regression) -> Finding:
    if fit.family.kind in ("binomial", "poisson"):
        return Finding(False, "the family sets how the variance follows the mean")
    if fit.rank <= fit.design.intercept:
        return Finding(False, "the model has no predictors")
    predictor = assumptions.standardised_predictor(fit)
    regressors: dict[str, Any] = {
        "the fitted values": lambda block: [eta := predictor(block), eta * eta],
        "the predictors": None,
    }
    tests = {
        name: chi_squared_tail(*assumptions.variance_test(fit, r, True))
        for name, r in regressors.items()
    }
    name = min(tests, key=tests.__getitem__)
    p = min(2 * float(tests[name]), 1)
    evidence = (
        f"the spread {'changes' if p < _LEVEL else 'does not change clearly'} with {name} ({_p(p)})"
    )
    return Finding(
        p < _LEVEL, evidence, p, (), "fit.summary(vcov=vcov_hc), or model the log of the response"
    )


def _rows_beyond(found: list[Extreme], limit: float) -> tuple[Any, ...]:
    return tuple(row for value, row in found if abs(value) > limit)


def _outliers(fit: Regression) -> Finding:
    """A glm's Pearson residuals are far from normal, so it is judged by deviance residuals."""
    is_normal = fit.family.family == "gaussian"
    scale = max(fit.dispersion, _pearson_ratio(fit)[0]) if fit.fixed_dispersion else fit.dispersion

    def measure(row: Deletion) -> Floats:
        if is_normal:
            return row.rstudent()
        return deviance_residuals(fit, row.block, row.working.mu) / np.sqrt(scale * row.slack)

    found, df = most_extreme(fit, measure, _MOST_ROWS_NAMED), fit.df - 1 if is_normal else np.inf
    p = min(fit.count * float(two_sided_p(found[0].value, df)), 1)
    rows = _rows_beyond(found, critical_value(1 - _LEVEL / fit.count, df))
    name = "studentized" if is_normal else "standardised deviance"
    value, row = found[0]
    evidence = f"the largest {name} residual is {value:.2f}, in row {row} (Bonferroni {_p(p)})"
    return Finding(bool(rows), evidence, p, rows, _without(rows))


def _without(rows: tuple[Any, ...]) -> str:
    return f"Check the rows, and compare update(fit, subset=~data.index.isin({list(rows)}))"


def _high_leverage(fit: Regression) -> Finding:
    """Unweighted, against the largest that normal predictors would give."""
    plain = fit.decomposition
    if fit.family != gaussian or fit.design.is_weighted:
        plain = decompose(fit.rows, lambda block: (assumptions.counted(block), []))
    found = fit.rows.fold(
        lambda b: Extremes.of(plain.unscaled_variance(b), b, _MOST_ROWS_NAMED)
    ).found
    n, slopes = fit.count, max(fit.rank - fit.design.intercept, 1)
    limit = 1 / n + (1 - 1 / n) * special.betainccinv(slopes / 2, fit.df / 2, _LEVEL / n)
    rows = _rows_beyond(found, min(max(limit, _LEAST_HIGH_LEVERAGE), 1 - 1e-9))
    value, row = found[0]
    evidence = f"the largest is {value:.3g}, in row {row}, against a mean of {fit.rank / n:.3g}"
    return Finding(bool(rows), evidence, np.nan, rows, _without(rows))


def _collinearity(fit: Regression) -> Finding:
    """Among main effects, and by column of the data: x and I(x^2) are meant to overlap."""
    design = fit.design
    if len(aliased := fit.triangle.aliased):
        names = tuple(design.names[j] for j in aliased)
        return Finding(
            True, fit.decomposition.dependencies(), np.nan, names, "Remove the aliased terms."
        )
    groups: dict[frozenset[str], list[int]] = {}
    for t, term in enumerate(design.terms):
        if len(term.variables) == 1:
            groups.setdefault(frozenset(design.recipe.inputs[term.label]), []).append(t)
    if len(groups) < 2:
        return Finding(False, "there are no two predictors to overlap")
    members = [design.columns_of(terms)[design.intercept :] for terms in groups.values()]
    root = upper_factor(fit.triangle.root[design.intercept :, np.concatenate(members)])
    sizes = np.array([len(columns) for columns in members])
    spans = [slice(stop - size, stop) for stop, size in zip(np.cumsum(sizes), sizes)]
    inverse = solve_upper(root, np.eye(len(root)))
    values = collinearity.inflation(root, inverse, spans) ** (1 / sizes)
    labels = [design.terms[terms[0]].label for terms in groups.values()]
    order = np.argsort(-values, kind="stable")
    high = [i for i in order if values[i] > _HIGH_INFLATION]
    shown = listing(f"{labels[i]} {values[i]:.1f}" for i in high or order[:1])
    remedy = f"update(fit, {f'~ . - {labels[order[0]]}'!r}), or combine the terms"
    return Finding(
        bool(high), f"the largest VIF: {shown}", np.nan, tuple(labels[i] for i in high), remedy
    )


def _separation(fit: Regression) -> Finding:
    names = tuple(fit.design.names[j] for j in fit.estimates.infinite)
    evidence = (
        f"the estimates of {listing(names)} are infinite" if names else "every estimate is finite"
    )
    remedy = (
        'update(fit, method="firth")'
        if fit.family.link == "logit"
        else "Merge or drop the levels concerned."
    )
    return Finding(bool(names), evidence, np.nan, names, remedy)


def _pearson_ratio(fit: Regression) -> tuple[float, float]:
    """Pearson's statistic per degree of freedom, and its variance, which small counts raise."""

    def sums(block: Block) -> Floats:
        working, weights = fit.working(block), block.weighted(np.ones(block.size))
        variance = fit.family.distribution.variance(working.mu)
        excess = (1 - 6 * variance * (fit.family.kind == "binomial")) / (weights * variance)
        is_informative = (weights > (fit.family.kind == "binomial")) & (weights * variance > 1e-6)
        return np.array([working.pearson**2, 2 + excess, 1 + 0 * excess])[:, is_informative].sum(
            axis=1
        )

    squares, variance, count = fit.rows.fold(sums)
    if count <= fit.rank:
        return np.nan, np.nan
    return squares / (count - fit.rank), variance / count / (count - fit.rank)


def _overdispersion(fit: Regression) -> Finding:
    if not fit.fixed_dispersion:
        return Finding(False, f"the dispersion is estimated, at {fit.dispersion:.3g}")
    ratio, variance = _pearson_ratio(fit)
    if np.isnan(ratio):
        return Finding(False, "single trials cannot show it")
    p = float(chi_squared_tail(2 * ratio / variance, 2 / variance))
    link = "" if fit.family.has_default_link else f'("{fit.family.link}")'
    remedy = f"update(fit, family=quasi{fit.family.family}{link})"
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


def _checks(fit: Regression) -> Iterable[tuple[str, Callable[[Regression], Finding]]]:
    yield "non-linearity", _non_linearity
    yield "correlated errors", _correlated_errors
    yield "non-constant variance", _unequal_variance
    yield "outliers", _outliers
    yield "high leverage", _high_leverage
    yield "collinearity", _collinearity
    if not fit.is_linear:
        yield "separation", _separation
        yield "overdispersion", _overdispersion


@np.errstate(all="ignore")
def diagnose(fit: Regression) -> Diagnosis:
    """Check a regression for the usual faults, and say what to do about each one found.

    The checks are non-linearity, correlated errors, non-constant variance, outliers, high
    leverage, collinearity and, for a `glm`, separation and overdispersion.

    Examples
    --------
    >>> report = diagnose(lm("Balance ~ Age + Rating + Limit", datasets.load("Credit")))
    >>> report.loc["collinearity", "evidence"]
    'the largest VIF: Rating 160.7, Limit 160.6'
    """
    if fit.df < 3 or not fit.estimates.deviance > 0:
        raise FitError("The fit is perfect or nearly saturated, so its residuals say nothing.")
    findings = {name: check(fit) for name, check in _checks(fit)}
    rows = [
        found._replace(remedy=found.remedy * bool(found.flagged)) for found in findings.values()
    ]
    return Diagnosis(pd.DataFrame(rows, list(findings)), [f"Diagnosis of {fit.formula}\n"])
