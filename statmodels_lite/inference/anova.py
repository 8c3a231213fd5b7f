"""Analysis of variance and of deviance."""

from typing import Any

import numpy as np
import pandas as pd

from ..data.design import Categories
from ..errors import FitError, ModelError, choose
from ..estimation.records import LikelihoodModel, Model, Submodel
from ..estimation.regression import Regression, pearson_squares
from ..numerics.arrays import Floats
from ..numerics.distributions import chi_squared_tail, f_tail
from ..report.results import AnovaTable, Table
from .coefficients import standard_errors
from .same_rows import check_same_rows

_SEQUENTIAL = pd.Index(["Df", "Sum Sq", "Mean Sq", "F value", "Pr(>F)"])
_TESTS = {"f": "F", "chisq": "Chisq", "lrt": "Chisq", "lr": "Chisq", "none": None, "false": None}


def chosen_test(test: Any, default: str | None) -> str | None:
    if test is None:
        return default
    if str(test).lower() not in _TESTS:
        choose("test", test, ("F", "Chisq", "LRT", "none"))
    return _TESTS[str(test).lower()]


@np.errstate(all="ignore")
def anova(fit: LikelihoodModel, *others: LikelihoodModel, type: Any = 1, test: Any = None) -> Table:
    """Test the terms of one fit, or compare nested fits.

    Parameters
    ----------
    type
        1 adds the terms in order. 2 tests each after all that do not contain it, as
        `car::Anova`. 3 tests each after all others, always under sum-to-zero contrasts.
    test
        "F", "Chisq" (also "LRT") or "none". By default F where the dispersion is estimated,
        except that types 2 and 3 of a `glm` use the likelihood ratio.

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
    kind = {"I": 1, "II": 2, "III": 3}.get(type, type)
    choose("type", kind, (1, 2, 3))
    if others and kind != 1:
        raise ModelError("type applies to the terms of one fit. Leave it out to compare fits.")
    if kind != 1:
        return _marginal(fit, kind, chosen_test(test, "F" if fit.is_linear else "Chisq"))
    test = chosen_test(test, "Chisq" if fit.fixed_dispersion else "F")
    if others:
        return _between([fit, *others], test)
    return (
        _sequential_squares(fit)
        if isinstance(fit, Regression) and fit.is_linear
        else _sequential(fit, test)
    )


def _tested(
    gain: Floats, df: Floats, reference: LikelihoodModel, test: str | None
) -> dict[str, Any]:
    """Test columns for falls in deviance. A step towards a smaller model has negative df."""
    scaled = gain * np.sign(df) / reference.whole.dispersion()
    scaled = np.where((df == 0) | (scaled < 0), np.nan, scaled)
    if test == "F":
        ratio = scaled / np.abs(df)
        df_scale = np.inf if reference.fixed_dispersion else reference.df
        return {"F": ratio, "Pr(>F)": f_tail(ratio, np.abs(df), df_scale)}
    return {"Pr(>Chi)": chi_squared_tail(scaled, np.abs(df))} if test else {}


def _sequential_squares(fit: Regression) -> Table:
    design, spans = fit.design, fit.design.layout.spans
    term_of = np.searchsorted([span.start for span in spans], fit.triangle.kept, side="right")
    df = np.append(np.bincount(term_of, minlength=len(spans) + 1)[1:], fit.df)
    squares = np.bincount(term_of, fit.decomposition.effects[:, 0] ** 2, len(spans) + 1)[1:]
    sums = np.append(squares, fit.estimates.deviance)
    ratio = np.append((sums / df)[:-1] / fit.dispersion, np.nan)
    values = np.array([df, sums, sums / df, ratio, f_tail(ratio, df, fit.df)]).T
    shown = np.append(df[:-1] > 0, True)
    labels = np.array([*(term.label for term in design.terms), "Residuals"], dtype=object)
    table = pd.DataFrame(values[shown], pd.Index(labels[shown], object), _SEQUENTIAL.view())
    return AnovaTable(table, ["Analysis of Variance Table", f"\nResponse: {design.response}"])


def _falls(values: Any) -> Floats:
    return np.concatenate([[np.nan], -np.diff(values)])


def _sequential(fit: LikelihoodModel, test: str | None) -> Table:
    terms = fit.design.terms
    models = [fit.submodel(range(count)) for count in range(len(terms) + 1)]
    deviances, dfs = [m.deviance for m in models], [fit.df_total - m.rank for m in models]
    df, gain = _falls(dfs), np.maximum(_falls(deviances), 0)
    columns = {"Df": df, "Deviance": gain, "Resid. Df": dfs, "Resid. Dev": deviances}
    table = pd.DataFrame(
        columns | _tested(gain, df, fit, test), ["NULL", *(t.label for t in terms)]
    )
    heading = [
        "Analysis of Deviance Table",
        f"\nModel: {fit.description}",
        f"\nResponse: {fit.design.response}",
        "\nTerms added sequentially (first to last)\n\n",
    ]
    return AnovaTable(table, heading)


def _between(fits: list[LikelihoodModel], test: str | None) -> Table:
    first = fits[0]
    for other in fits:
        if not isinstance(other, LikelihoodModel) or other.description != first.description:
            raise ModelError("anova compares fits of one family and link. Use compare for others.")
        if isinstance(other, Regression) and other.is_penalised:
            raise FitError("Firth's penalty differs between fits. Use drop1 on the larger one.")
    check_same_rows(fits)
    dfs, deviances = [fit.df for fit in fits], [fit.whole.deviance for fit in fits]
    df, gain = _falls(dfs), _falls(deviances)
    names = ["Resid. Df", "Resid. Dev", "Df", "Deviance"]
    title = "Analysis of Deviance Table\n"
    if first.is_linear:
        names, title = ["Res.Df", "RSS", "Df", "Sum of Sq"], "Analysis of Variance Table\n"
    columns = dict(zip(names, [dfs, deviances, df, gain]))
    columns |= _tested(gain, df, fits[int(np.argmin(dfs))], test)
    models = [f"Model {i}: {spelled(fit)}" for i, fit in enumerate(fits, 1)]
    return AnovaTable(pd.DataFrame(columns, range(1, len(fits) + 1)), [title, *models])


def spelled(fit: Model) -> str:
    """The formula, with "." written out."""
    formula = fit.design.formula
    return formula.respelled() if formula.has_dot else formula.text


def _marginal(fit: LikelihoodModel, kind: int, test: str | None) -> Table:
    if kind == 3:
        fit = _summing_to_zero(fit)
    terms = [set(term.variables) for term in fit.design.terms]
    pairs: list[tuple[Submodel, Submodel]] = []
    for tested, term in enumerate(terms):
        others = [t for t, other in enumerate(terms) if not (other > term and kind == 2)]
        pairs.append((fit.submodel([t for t in others if t != tested]), fit.submodel(others)))
    labels = [term.label for term in fit.design.terms]
    gain = [max(small.deviance - large.deviance, 0) for small, large in pairs]
    df = [large.rank - small.rank for small, large in pairs]
    numeral, response = "I" * kind, f"\nResponse: {fit.design.response}"
    title = f"{'Anova' if fit.is_linear else 'Analysis of Deviance'} Table (Type {numeral} tests)"
    if test != "F":
        ratio = np.array(gain) / fit.whole.dispersion()
        columns = {"LR Chisq": ratio, "Df": df, "Pr(>Chisq)": chi_squared_tail(ratio, np.array(df))}
        return AnovaTable(pd.DataFrame(columns, labels), [title, response])
    if not isinstance(fit, Regression):
        raise ModelError('This model has no dispersion to estimate. Use test="Chisq".')
    if kind == 3 and fit.is_linear and fit.design.intercept:
        t_value = fit.estimates.coefficients[0] / standard_errors(fit)[0]
        labels, gain, df = ["(Intercept)", *labels], [t_value**2 * fit.dispersion, *gain], [1, *df]
    squares = pearson_squares(fit.likelihood, fit.estimates)
    ratio = np.append(np.divide(gain, df) / np.divide(squares, fit.df), np.nan)
    columns = {"Sum Sq": [*gain, squares], "Df": [*df, fit.df], "F value": ratio}
    columns["Pr(>F)"] = f_tail(ratio, np.array(columns["Df"]), fit.df)
    return AnovaTable(pd.DataFrame(columns, [*labels, "Residuals"]), [title, response])


def _summing_to_zero(fit: LikelihoodModel) -> LikelihoodModel:
    design = fit.design
    factors = [v for v in design.predictors if isinstance(design.variables[v], Categories)]
    if factors:
        fit = fit.refit(contrasts=dict.fromkeys(factors, "contr.sum"))
    if isinstance(fit, Regression) and len(fit.triangle.aliased):
        raise FitError(
            f"Type 3 tests are not defined here: {fit.decomposition.dependencies()}. Use type=2."
        )
    return fit
