"""Wald tests of a fit's terms, of types 1 to 3."""

from typing import Any

import numpy as np
import pandas as pd

from ..design.frozen import Design, Numbers
from ..errors import FitError
from ..numerics import tolerances, triangular
from ..numerics.arrays import Floats, row_norms
from ..numerics.distributions import chi_squared_tail, f_tail
from ..report.results import AnovaTable, Table
from .capabilities import HasPredictor
from .coefficients import given_covariance


def _marginal_contrasts(design: Design, own: dict[str, Any]) -> Floats:
    """Type 3: differences from the first level, averaged over other factors, with numbers at 0.

    `own` has the coding of each variable of the term.
    """
    numbers = {label for label, coding in own.items() if coding is None}
    sizes = [
        len(known.names if isinstance(known := design.variables[label], Numbers) else known.levels)
        for label in own
    ]
    picks = [
        np.eye(size)[1:] - np.eye(size)[0] if coding and len(coding.names) < size else np.eye(size)
        for size, coding in zip(sizes, own.values())
    ]
    others: list[tuple[dict[str, Any], slice]] = [({}, slice(0, 1))] * design.intercept
    others += [
        (dict(zip(other.variables, other.codings)), span)
        for other, span in zip(design.terms, design.spans)
    ]
    contrasts = np.zeros((*map(len, picks), design.width))
    for codings, span in others:
        if {label for label, coding in codings.items() if coding is None} != numbers:
            continue
        axes, operands = {label: k for k, label in enumerate(own)}, list[Any]((1.0, []))
        for k, (label, pick) in enumerate(zip(own, picks)):
            operands += [pick.sum(axis=1), [k]] if label not in codings else []
        for j, (label, coding) in enumerate(codings.items(), len(own)):
            columns = coding.columns.T if coding else np.eye(sizes[axes[label]])
            operands += (
                [picks[axes[label]] @ columns, [axes[label], j]]
                if label in own
                else [columns.mean(axis=0), [j]]
            )
        order = [*range(len(own)), *reversed(range(len(own), len(own) + len(codings)))]
        contrasts[..., span] = np.einsum(*operands, order).reshape(*contrasts.shape[:-1], -1)
    return contrasts.reshape(-1, design.width)


def _contrasts_after(fit: HasPredictor, root: Floats, tested: int, later: list[int]) -> Floats:
    """Of a term, adjusted for all but some later ones, in the metric of a root over kept
    columns."""
    kept = fit.estimates.kept
    term_of = fit.design.terms_of(kept) - 1
    order = np.argsort((term_of == tested) + 2 * np.isin(term_of, later), kind="stable")
    upper, contrasts = (
        triangular.upper_factor(root[:, order]),
        np.zeros((len(kept), fit.design.width)),
    )
    contrasts[:, kept[order]] = upper / upper.diagonal()[:, None]
    return contrasts[term_of[order] == tested]


def hypotheses(fit: HasPredictor, kind: int, root: Any, is_lmertests: bool = False) -> list[Floats]:
    """Of each term, adjusted for others in the metric of a root over the kept columns."""
    design = fit.design
    if kind == 3:
        if len(fit.factor.aliased):
            raise FitError(f"Type 3 is not defined: {fit.factor.dependencies()}. Use type=2.")
        return [
            _marginal_contrasts(design, dict(zip(t.variables, t.codings))) for t in design.terms
        ]

    def is_later(t: int, u: int) -> bool:
        own, other = design.terms[t], design.terms[u]
        added = [
            coding
            for label, coding in zip(other.variables, other.codings)
            if label not in own.variables
        ]
        return (
            u > t
            if kind == 1
            else set(own.variables) < set(other.variables) and (all(added) or not is_lmertests)
        )

    every = range(len(design.terms))
    # The degrees of freedom depend on the basis, and for an outermost term lmerTest's is plain.
    return [
        _contrasts_after(fit, root, t, later)
        if (later := [u for u in every if is_later(t, u)]) or kind == 1 or len(every) == 1
        else own_columns(fit, t)
        for t in every
    ]


def own_columns(fit: HasPredictor, term: int) -> Floats:
    kept = fit.estimates.kept
    return 1.0 * (kept[fit.design.terms_of(kept) - 1 == term, None] == np.arange(fit.design.width))


def _wald(fit: HasPredictor, contrasts: Floats, spread: Floats) -> tuple[int, float, float]:
    kept, count = fit.estimates.kept, len(contrasts)
    if not count:
        return 0, np.nan, np.nan
    loadings, gaps = contrasts[:, kept] @ spread, contrasts[:, kept] @ fit.estimates.values[kept]
    whitened = triangular.solve_upper(triangular.upper_factor(loadings.T), gaps, transposed=True)
    df = np.atleast_1d(fit.df_of_means(np.linalg.svd(loadings, full_matrices=False)[2]))
    if count > 1 and df.max() > df.min() + 1e-8:
        expected = np.sum(df / (df - 2))
        df = np.array([2.0 if df.min() <= 2 else 2 * expected / (expected - count)])
    return count, float(whitened @ whitened), float(df.mean())


def walds(fit: HasPredictor, tested: list[Floats], spread: Floats) -> Floats:
    """Three rows: the number of contrasts in each hypothesis, its chi-squared, and Fai and
    Cornelius's (1996) degrees of freedom for F. `spread` is a root of the covariance."""
    return np.reshape([_wald(fit, own, spread) for own in tested], (-1, 3)).T


def covariance_root(fit: HasPredictor, vcov: Any = None) -> Floats:
    """Of the kept coefficients."""
    kept = fit.estimates.kept
    own = fit.estimates.root[kept] * np.sqrt(fit.dispersion)
    if (given := given_covariance(fit, vcov)) is None:
        return own
    relative = np.linalg.solve(own, np.linalg.solve(own, given[np.ix_(kept, kept)]).T)
    values, vectors = np.linalg.eigh(np.nan_to_num(relative))
    if not values[0] > tolerances.SINGULAR * values[-1]:
        raise FitError(
            "That covariance is singular, as with few clusters. Test one term at a time with "
            "linear_hypothesis."
        )
    return own @ vectors * np.sqrt(values)


def _has_overlapping_terms(fit: HasPredictor) -> bool:
    """Whether a column repeats a term that is not its own margin, so that their order counts."""
    design, factor = fit.design, fit.factor
    variables = [set(), *(set(term.variables) for term in design.terms)]
    sizes = np.abs(factor.triangle.null_space.T) * row_norms(factor.triangle.root.T)
    return any(
        not variables[other] <= variables[own]
        for own, parts in zip(design.terms_of(factor.aliased), sizes)
        for other in design.terms_of(np.flatnonzero(parts > tolerances.GRAM * parts.max()))
    )


@np.errstate(all="ignore")
def wald_table(fit: HasPredictor, kind: int, test: str, vcov: Any = None) -> Table:
    """`car::Anova` by Wald's tests, "F" or "Chisq"."""
    if fit.estimates.separation.infinite:
        raise FitError('Some estimates are infinite, so Wald tests fail. Use test="LR".')
    if kind > 1 and _has_overlapping_terms(fit):
        raise FitError(
            f"Wald tests cannot tell these terms apart: {fit.factor.dependencies()}. Drop one of "
            "them or, if one factor is nested in another, write a / b."
        )
    design, spread = fit.design, covariance_root(fit, vcov)
    tested, labels = hypotheses(fit, kind, np.linalg.inv(spread)), [t.label for t in design.terms]
    if kind == 3 and design.intercept:
        tested, labels = [_marginal_contrasts(design, {}), *tested], ["(Intercept)", *labels]
    count, statistic, df = walds(fit, tested, spread)
    is_mixed, ratio, method = bool(design.formula.bars), statistic / count, "tests"
    columns: dict[str, Any]
    if test == "Chisq":
        columns = (
            {"Chisq": statistic, "Df": count} if is_mixed else {"Df": count, "Chisq": statistic}
        )
        columns["Pr(>Chisq)"] = chi_squared_tail(statistic, count)
        method = "Wald chisquare tests" if is_mixed else method
    elif is_mixed:
        columns = {"F": ratio, "Df": count, "Df.res": df, "Pr(>F)": f_tail(ratio, count, df)}
        method = "Wald F tests with Satterthwaite df"
    else:
        count, ratio = np.append(count, fit.df), np.append(ratio, np.nan)
        columns = {"Df": count, "F": ratio, "Pr(>F)": f_tail(ratio, count, fit.df)}
        labels = [*labels, "Residuals"]
    title = f"Analysis of Deviance Table (Type {'I' * kind} {method})"
    return AnovaTable(pd.DataFrame(columns, labels), [title, f"\nResponse: {design.response}"])
