"""Analysis of variance and of deviance."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..design.frozen import Categories
from ..errors import ArgumentError, FitError, ModelError, choose, listing
from ..numerics.arrays import Floats
from ..numerics.distributions import chi_squared_tail, f_tail
from ..report.results import AnovaTable, PlainTable, Table
from .capabilities import HasLikelihood, HasSquares, HasWorkingFit, Submodel
from .coefficients import standard_errors
from .model import Model
from .same_rows import check_same_rows
from .variance_tables import squares_table

_TESTS = {"F": "F", "Chisq": "Chisq", "LRT": "Chisq", "LR": "Chisq", "Rao": "Rao", "none": None}


def chosen_type(type: Any) -> int:
    kind = choose("type", type, (1, 2, 3, "1", "2", "3", "I", "II", "III"))
    return len(kind) if isinstance(kind, str) and kind.isalpha() else int(kind)


def chosen_test(test: Any, default: str | None) -> str | None:
    if test is None or test is False:
        return default if test is None else None
    spellings = {name.lower(): name for name in _TESTS}
    return _TESTS[choose("test", spellings.get(str(test).lower(), test), _TESTS)]


@np.errstate(all="ignore")
def anova(fit: HasLikelihood, *others: HasLikelihood, type: Any = 1, test: Any = None) -> Table:
    """Test the terms of one fit, or compare nested fits.

    Parameters
    ----------
    *others
        Nested fits to the same rows, each of which is compared with the one before.
    type
        1 adds the terms in order. 2 tests each after all that do not contain it, as
        `car::Anova`. 3 tests each after all others, always under sum-to-zero contrasts.
    test
        "F", "Chisq" (also "LRT"), "Rao" for the score test, or "none".
        By default F where the dispersion is estimated,
        except that types 2 and 3 of a `glm` use the likelihood ratio.

    Returns
    -------
    Table
        A row for each term, or for each fit. Its `table` is a DataFrame.

    Examples
    --------
    >>> auto = datasets.load("Auto")
    >>> anova(lm("mpg ~ horsepower", auto), lm("mpg ~ horsepower + weight", auto))
    Analysis of Variance Table
    <BLANKLINE>
    Model 1: mpg ~ horsepower
    Model 2: mpg ~ horsepower + weight
      Res.Df    RSS Df Sum of Sq      F    Pr(>F)
    1    390 9385.9
    2    389 6993.8  1    2392.1 133.05 < 2.2e-16 ***
    ---
    Signif. codes:  0 ‘***’ 0.001 ‘**’ 0.01 ‘*’ 0.05 ‘.’ 0.1 ‘ ’ 1
    """
    kind = chosen_type(type)
    if others and kind != 1:
        raise ArgumentError("type applies to the terms of one fit. Leave it out to compare fits.")
    if kind != 1:
        return _marginal(fit, kind, chosen_test(test, fit.conventions.test))
    test = chosen_test(test, "Chisq" if fit.fixed_dispersion else "F")
    if others:
        return _between([fit, *others], test)
    return _sequential_squares(fit, test) if isinstance(fit, HasSquares) else _sequential(fit, test)


def _falls(values: Any) -> Floats:
    return np.concatenate([[np.nan], -np.diff(values)])


def _tested(
    models: Sequence[Submodel], gain: Floats, reference: HasLikelihood, test: str | None
) -> dict[str, Any]:
    """Test columns for falls in deviance. A step towards a smaller model has negative df."""
    df, columns = -_falls([model.rank for model in models]), {}
    if test == "Rao":
        pairs = (sorted(pair, key=lambda model: model.rank) for pair in itertools.pairwise(models))
        scores = [reference.score_statistic(*pair) for pair in pairs]
        gain = columns["Rao"] = np.array([np.nan, *scores]) * np.sign(df)
    scaled = gain * np.sign(df) / reference.dispersion
    scaled = np.where((df == 0) | (scaled < 0), np.nan, scaled)
    if test == "F":
        ratio = scaled / np.abs(df)
        return {"F": ratio, "Pr(>F)": f_tail(ratio, np.abs(df), reference.df_t)}
    return columns | {"Pr(>Chi)": chi_squared_tail(scaled, np.abs(df))} if test else {}


def _sequential_squares(fit: HasSquares, test: str | None) -> Table:
    if test not in ("F", None):
        raise ArgumentError("The terms of one linear model are tested by F. Leave out test.")
    design, (squares, ranks) = fit.design, fit.squares_by_term()
    sums, df = np.append(squares, fit.residual_deviance), np.append(ranks, fit.df)
    table = squares_table([term.label for term in design.terms], sums, df)
    heading = [fit.conventions.analysis, f"\nResponse: {design.response}"]
    return AnovaTable(table if test else table.iloc[:, :3], heading)


def _sequential(fit: HasLikelihood, test: str | None) -> Table:
    terms = fit.design.terms
    models = [fit.submodel(range(count)) for count in range(len(terms) + 1)]
    deviances, dfs = [m.deviance for m in models], [fit.df_total - m.rank for m in models]
    gain = np.maximum(_falls(deviances), 0)
    columns = {"Df": _falls(dfs), "Deviance": gain, "Resid. Df": dfs, "Resid. Dev": deviances}
    labels = ["NULL", *(term.label for term in terms)]
    heading = [
        fit.conventions.analysis,
        f"\nModel: {fit.description}",
        f"\nResponse: {fit.design.response}",
        "\nTerms added sequentially (first to last)\n\n",
    ]
    return AnovaTable(pd.DataFrame(columns | _tested(models, gain, fit, test), labels), heading)


def _between(fits: list[HasLikelihood], test: str | None) -> Table:
    first = fits[0]
    for other in fits:
        if not isinstance(other, HasLikelihood):
            raise ArgumentError("anova compares fits that have a likelihood. Name test= and type=.")
        if other.kind != first.kind:
            raise ModelError(
                "anova compares fits of one family and link. For others, use lrtest or compare."
            )
        other.check_comparable()
        if other.design.formula.bars:
            raise ModelError("To compare a mixed model with a plain one, put the mixed one first.")
    check_same_rows(fits)
    if first.conventions.ratio_tests_of and test == "Chisq":
        return _likelihood_ratios(sorted(fits, key=lambda fit: fit.rank))
    if first.nuisance():
        raise ArgumentError(f"Fits by {first.fitter} are compared by likelihood ratio only.")
    models, dfs = [fit.whole for fit in fits], [fit.df for fit in fits]
    deviances = [model.deviance for model in models]
    gain = _falls(deviances)
    columns = dict(zip(first.conventions.comparison, [dfs, deviances, _falls(dfs), gain]))
    columns |= _tested(models, gain, fits[int(np.argmin(dfs))], test)
    heading = [f"{first.conventions.analysis}\n", *numbered_formulas(fits)]
    return AnovaTable(pd.DataFrame(columns, range(1, len(fits) + 1)), heading)


def numbered_formulas(fits: Sequence[Model]) -> list[str]:
    return [f"Model {i}: {fit.design.formula.spelled}" for i, fit in enumerate(fits, 1)]


def _likelihood_ratios(fits: list[HasLikelihood]) -> Table:
    """MASS's table, which has a deviance only where that is minus twice the log-likelihood."""
    first, nuisance = fits[0], pd.DataFrame([fit.nuisance() for fit in fits]).to_dict("list")
    doubled = np.array([2 * fit.log_likelihood()[0] for fit in fits])
    dfs = [fit.df for fit in fits]
    df, ratio = _falls(dfs), -_falls(doubled)
    columns = {
        "Model": [fit.design.formula.spelled.partition(" ~ ")[2] for fit in fits],
        **nuisance,
        "Resid. df": dfs,
        **({"2 x log-lik.": doubled} if nuisance else {"Resid. Dev": -doubled}),
        "Test": ["", *(f"{i} vs {i + 1}" for i in range(1, len(fits)))],
        "df" if nuisance else "Df": df,
        "LR stat.": ratio,
        "Pr(Chi)": chi_squared_tail(np.maximum(ratio, 0), df),
    }
    title = f"Likelihood ratio tests of {first.conventions.ratio_tests_of}"
    table = pd.DataFrame(columns, range(1, len(fits) + 1))
    return PlainTable(table, [title, f"\nResponse: {first.design.response}"])


def _marginal(fit: HasLikelihood, kind: int, test: str | None) -> Table:
    if kind == 3:
        fit = summing_to_zero(fit)
        if len(aliased := np.array(fit.estimates.names)[np.isnan(fit.estimates.values)]):
            raise FitError(f"Type 3 is not defined: {listing(aliased)} is aliased. Use type=2.")
    terms = [set(term.variables) for term in fit.design.terms]
    pairs: list[tuple[Submodel, Submodel]] = []
    for tested, term in enumerate(terms):
        others = [t for t, other in enumerate(terms) if not (other > term and kind == 2)]
        pairs.append((fit.submodel([t for t in others if t != tested]), fit.submodel(others)))
    labels = [term.label for term in fit.design.terms]
    gain = [max(small.deviance - large.deviance, 0) for small, large in pairs]
    df = [large.rank - small.rank for small, large in pairs]
    title = f"{fit.conventions.marginal_analysis} (Type {'I' * kind} tests)"
    heading = [title, f"\nResponse: {fit.design.response}"]
    if test != "F":
        gain = [fit.score_statistic(*pair) for pair in pairs] if test == "Rao" else gain
        ratio = np.array(gain) / fit.dispersion
        columns = {"Rao" if test == "Rao" else "LR Chisq": ratio, "Df": df}
        columns |= {"Pr(>Chisq)": chi_squared_tail(ratio, np.array(df))} if test else {}
        return AnovaTable(pd.DataFrame(columns, labels), heading)
    if not isinstance(fit, HasWorkingFit):
        raise ModelError('This model has no dispersion to estimate. Use test="Chisq".')
    if kind == 3 and isinstance(fit, HasSquares) and fit.design.intercept:
        t_value = fit.estimates.values[0] / standard_errors(fit)[0]
        labels, gain, df = ["(Intercept)", *labels], [t_value**2 * fit.dispersion, *gain], [1, *df]
    squares = fit.pearson_squares()
    heading += ["Error estimate based on Pearson residuals\n"] * (not isinstance(fit, HasSquares))
    ratio = np.append(np.divide(gain, df) / np.divide(squares, fit.df), np.nan)
    columns = {"Sum Sq": [*gain, squares], "Df": [*df, fit.df], "F value": ratio}
    columns["Pr(>F)"] = f_tail(ratio, np.array(columns["Df"]), fit.df)
    return AnovaTable(pd.DataFrame(columns, [*labels, "Residuals"]), heading)


def summing_to_zero[AnyFit: Model](fit: AnyFit) -> AnyFit:
    design = fit.design
    factors = [v for v in design.predictors if isinstance(design.variables[v], Categories)]
    return fit.refit(contrasts=dict.fromkeys(factors, "contr.sum")) if factors else fit
