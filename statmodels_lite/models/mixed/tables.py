"""Tests of a mixed model's fixed effects, and comparisons of fits."""

from typing import Any

import numpy as np
import pandas as pd

from ...engine.factor import factorise
from ...errors import (
    ArgumentError,
    FitError,
    ModelError,
    check_flags,
    check_level,
    check_number,
    choose,
    listing,
)
from ...inference.anova import chosen_test, chosen_type
from ...inference.capabilities import HasLikelihood
from ...inference.coefficients import given_covariance, standard_errors
from ...inference.same_rows import check_same_footing, check_same_rows
from ...inference.selection import Candidates, on_same_rows, read_scope
from ...inference.term_tests import covariance_root, hypotheses, own_columns, wald_table, walds
from ...numerics.arrays import Floats
from ...numerics.distributions import chi_squared_tail, f_tail, two_sided_p, upper_quantile
from ...numerics.families import gaussian
from ...report.results import AnovaTable, Table
lazy from .fit import MixedFit


def coefficient_table(fit: MixedFit, covariance: Floats | None = None) -> pd.DataFrame:
    estimates, kept = fit.estimates, fit.estimates.kept
    values, errors = estimates.values[kept], standard_errors(fit, covariance)[kept]
    df, symbol = fit.df_of_means(estimates.root[kept]), "t" if fit.family == gaussian else "z"
    columns = {"Estimate": values, "Std. Error": errors} | ({"df": df} if symbol == "t" else {})
    columns |= {
        f"{symbol} value": values / errors,
        f"Pr(>|{symbol}|)": two_sided_p(values / errors, df),
    }
    return pd.DataFrame(columns, estimates.index[kept])


def tidy(
    fit: MixedFit,
    conf_int: bool = False,
    conf_level: float = 0.95,
    exponentiate: bool = False,
    *,
    vcov: Any = None,
    effects: str | None = None,
) -> pd.DataFrame:
    """A row for each fixed effect, and then for each deviation and correlation, as in broom.mixed.

    It takes the arguments of `tidy`. The intervals are Wald's, of the fixed effects. The error
    of an exponentiated one is by the delta method. `effects` keeps only "fixed" or "ran_pars".
    """
    check_flags(conf_int=conf_int, exponentiate=exponentiate)
    check_level(conf_level)
    if conf_level != 0.95 and not conf_int:
        raise ArgumentError("conf_level applies to the bounds. Add conf_int=True.")
    table = coefficient_table(fit, given_covariance(fit, vcov))
    names = (
        {"estimate": 0, "std_error": 1, "statistic": -2}
        | ({"df": 2} if "df" in table else {})
        | {"p_value": -1}
    )
    fixed = pd.DataFrame(
        {"effect": "fixed", "group": None, "term": table.index}
        | {k: table.iloc[:, j].to_numpy() for k, j in names.items()}
    )
    if conf_int:
        margins = fixed["std_error"] * upper_quantile((1 - conf_level) / 2, fixed.get("df", np.inf))
        fixed["conf_low"], fixed["conf_high"] = (
            fixed["estimate"] - margins,
            fixed["estimate"] + margins,
        )
    if exponentiate:
        scaled = fixed.columns.intersection(["estimate", "conf_low", "conf_high"])
        fixed[scaled] = np.exp(fixed[scaled])
        fixed["std_error"] *= fixed["estimate"]
    random = fit.var_corr().table
    pairs = zip(random["var1"].fillna("Observation"), random["var2"])
    terms = [f"sd__{a}" if pd.isna(b) else f"cor__{a}.{b}" for a, b in pairs]
    rest = pd.DataFrame(
        {"effect": "ran_pars", "group": random["grp"], "term": terms, "estimate": random["sdcor"]}
    )
    parts = {"fixed": fixed.astype({"group": rest["group"].dtype}), "ran_pars": rest}
    return (
        parts[choose("effects", effects, parts)]
        if effects
        else pd.concat(parts.values(), ignore_index=True)
    )


def unweighted_root(fit: MixedFit) -> Floats:
    """Of the fixed columns. lmerTest's hypotheses do not depend on the weights."""
    if not fit.design.is_weighted:
        return fit.factor.triangle.root
    return fit.figure(
        "unweighted_root",
        lambda: (
            factorise(fit.rows, lambda b: (b.counted, []), aliased=fit.factor.aliased).triangle.root
        ),
    )


def _f_table(fit: MixedFit, tested: list[Floats], labels: list[str]) -> pd.DataFrame:
    count, statistic, df = walds(fit, tested, covariance_root(fit))
    squares, ratio = statistic * fit.dispersion, statistic / count
    columns = {
        "Sum Sq": squares,
        "Mean Sq": squares / count,
        "NumDF": count,
        "DenDF": df,
        "F value": ratio,
    }
    return pd.DataFrame(columns | {"Pr(>F)": f_tail(ratio, count, df) if len(df) else df}, labels)


@np.errstate(all="ignore")
def anova(
    fit: MixedFit, *others: Any, type: Any = None, test: Any = None, refit: bool = True
) -> Table:
    """Test each fixed term, or compare fits by their likelihoods.

    Parameters
    ----------
    *others
        Other fits to the same rows, mixed or plain.
    type
        1, 2 or 3. By default 3 for `lmer`, with F tests by Satterthwaite's method as in lmerTest,
        and 1 for `glmer`, which as in lme4 has no p-values.
    test
        "Chisq" for car's Wald tests, which are the default for types 2 and 3 of `glmer`.
    refit
        Whether REML fits are compared by maximum likelihood. False needs the same fixed effects.

    Examples
    --------
    >>> anova(lmer("mpg ~ weight + factor(origin) + (1 | year)", datasets.load("Auto")))
    Type III Analysis of Variance Table with Satterthwaite's method
                   Sum Sq Mean Sq NumDF  DenDF F value    Pr(>F)
    weight         5210.5  5210.5     1 378.41 550.936 < 2.2e-16 ***
    factor(origin)  206.1   103.0     2 376.99  10.894 2.514e-05 ***
    ---
    Signif. codes:  0 ‘***’ 0.001 ‘**’ 0.01 ‘*’ 0.05 ‘.’ 0.1 ‘ ’ 1
    """
    check_flags(refit=refit)
    test, is_linear = chosen_test(test, None), fit.family == gaussian
    if others:
        if type is not None or test not in (None, "Chisq"):
            raise ArgumentError("Mixed models are compared by likelihood ratio, with no type.")
        return _compared([fit, *others], refit)
    if test not in (None, "Chisq", *["F"] * is_linear) or not refit:
        raise ArgumentError(
            'The terms of one fit take test="Chisq", or for lmer "F", and no refit.'
        )
    kind, labels = (
        chosen_type((3 if is_linear else 1) if type is None else type),
        [term.label for term in fit.design.terms],
    )
    if is_linear and test != "Chisq":
        # lmerTest adjusts as least squares would, and car and lme4 by the estimates' covariance.
        root = unweighted_root(fit) @ fit.rows.point(np.eye(fit.design.width))
        table = _f_table(fit, hypotheses(fit, kind, root[:, fit.estimates.kept], True), labels)
        return AnovaTable(
            table, [f"Type {'I' * kind} Analysis of Variance Table with Satterthwaite's method"]
        )
    if kind != 1 or test:
        return wald_table(fit, kind, "Chisq")
    spread = covariance_root(fit)
    count, statistic, _ = walds(fit, hypotheses(fit, 1, np.linalg.inv(spread)), spread)
    ratio = statistic / count
    columns = {"npar": count, "Sum Sq": statistic, "Mean Sq": ratio, "F value": ratio}
    return AnovaTable(pd.DataFrame(columns, labels), ["Analysis of Variance Table"])


def _by_likelihood(fit: Any) -> Any:
    return fit._by_maximum_likelihood() if fit.options.get("reml") else fit


def _compared(fits: list[Any], refit: bool) -> Table:
    if not all(isinstance(fit, HasLikelihood) and fit.kind == fits[0].kind for fit in fits):
        raise ModelError("anova compares fits of one family and link.")
    check_same_rows(fits)
    notes = ["refitting model(s) with ML (instead of REML)"] * (
        refit and any(fit.options.get("reml") for fit in fits)
    )
    fits = sorted(
        map(_by_likelihood, fits) if refit else fits, key=lambda fit: fit.log_likelihood()[1]
    )
    check_same_footing(fits)
    if len({fit.options.get("n_agq", 1) for fit in fits if fit.design.formula.bars}) > 1:
        raise FitError(
            "The fits approximate their likelihoods differently. Give all the same n_agq."
        )
    values, sizes = np.transpose([fit.log_likelihood() for fit in fits])
    ratio, df = (
        np.append(np.nan, np.maximum(2 * np.diff(values), 0)),
        np.append(np.nan, np.diff(sizes)),
    )
    columns = {
        "npar": sizes,
        "AIC": [fit.aic() for fit in fits],
        "BIC": [fit.bic() for fit in fits],
        "logLik": values,
        "-2*log(L)": -2 * values,
    }
    columns |= {"Chisq": ratio, "Df": df, "Pr(>Chisq)": chi_squared_tail(ratio, df)}
    formulas = (f"{i}: {fit.formula}" for i, fit in enumerate(fits, 1))
    return AnovaTable(
        pd.DataFrame(columns, range(1, len(fits) + 1)), [*notes, "Models:", *formulas]
    )


@np.errstate(all="ignore")
def drop1(fit: MixedFit, scope: Any = None, test: str | None = None, k: float = 2) -> Table:
    """Test each fixed term that no other contains.

    By default `lmer` has lmerTest's F tests. With `test="Chisq"`, and for `glmer`, each term is
    dropped from a fit by maximum likelihood, as in lme4. `scope` and `k` are as for other models.
    """
    check_number("k", k)
    test, candidates, every = chosen_test(test, None), Candidates(fit), range(len(fit.design.terms))
    tried = (
        candidates.droppable(every)
        if scope is None
        else candidates.positions(read_scope(fit, scope).terms)
    )
    labels, formula = [candidates.label(t) for t in tried], fit.design.formula
    if fit.family == gaussian and test in (None, "F") and k == 2:
        own = [own_columns(fit, t) for t in tried]
        heading = [
            "Single term deletions using Satterthwaite's method:",
            "\nModel:",
            formula.spelled,
        ]
        return AnovaTable(_f_table(fit, own, labels), heading)
    if test not in (None, "Chisq"):
        raise ArgumentError(f'This takes test="Chisq", not {test!r}.')
    whole = _by_likelihood(fit)
    fits = [
        whole,
        *(
            on_same_rows(whole, formula, [u for u in formula.terms if u != formula.terms[t]])
            for t in tried
        ),
    ]
    if unfinished := [label for label, own in zip(labels, fits[1:]) if not own.converged]:
        raise FitError(f"The fit without {listing(unfinished)} did not converge.")
    values, sizes = np.transpose([own.log_likelihood() for own in fits])
    df, ratio = (np.append(np.nan, own[0] - own[1:]) for own in (sizes, 2 * values))
    columns = {"npar": df, "AIC": k * sizes - 2 * values}
    columns |= {"LRT": ratio, "Pr(Chi)": chi_squared_tail(np.maximum(ratio, 0), df)} if test else {}
    return AnovaTable(
        pd.DataFrame(columns, ["<none>", *labels]),
        ["Single term deletions", "\nModel:", formula.spelled],
    )
