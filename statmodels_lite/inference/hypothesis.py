"""Wald tests of linear restrictions on the coefficients."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..errors import ArgumentError, FitError, FormulaError, choose, listing, suggestion
from ..formula.labels import aligned
from ..formula.parser import parse
from ..formula.syntax import Chain, Expression, Name, Number, Unary, deparse
from ..numerics import tolerances
from ..numerics.arrays import Floats
from ..numerics.digits import format_number
from ..numerics.distributions import chi_squared_tail, f_tail
from ..numerics.triangular import upper_factor
from ..report.results import AnovaTable, Table
from .capabilities import HasCoefficients, HasSquares
from .coefficients import given_covariance


def _linear_form(node: Expression, names: Sequence[str]) -> Floats:
    """The multiplier of each coefficient, then the constant."""
    form: Floats = np.zeros(len(names) + 1)
    match node:
        case Number(value):
            form[-1] = value
        case Name(name) if name.isdigit():
            form[int(name)] = 1
        case Name(name):
            raise FormulaError(
                f"{name!r} is not a coefficient.{suggestion(name, names)} "
                f"They are {listing(names)}."
            )
        case Unary("(" | "+" | "-" as sign, operand):
            form = _linear_form(operand, names) * (-1 if sign == "-" else 1)
        case Chain(operators, operands) if {"+", "-", "==", "*", "/"}.issuperset(operators):
            form = _linear_form(operands[0], names)
            for operator, operand in zip(operators, operands[1:]):
                other = _linear_form(operand, names)
                if operator == "*" and not form[:-1].any():
                    form, other = other, form
                if operator in ("+", "-", "=="):
                    form = form + other if operator == "+" else form - other
                elif other[:-1].any() or (operator == "/" and not other[-1]):
                    raise FormulaError("A hypothesis must be linear in the coefficients.")
                else:
                    form = form * other[-1] if operator == "*" else form / other[-1]
        case _:
            raise FormulaError(f"{deparse(node)} is not a sum of coefficients: {listing(names)}.")
    return form


def _read(equation: str, names: Sequence[str]) -> Floats:
    """Names may hold any sign, so each is swapped for its position before parsing."""
    longest_first = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    pattern = rf"(?<![\w.])(?:(\d[\d.]*(?:e[-+]?\d+)?)\s*)?({longest_first})(?![\w.])"
    text = re.sub(pattern, lambda m: f"{m[1] + '*' if m[1] else ''}`{names.index(m[2])}`", equation)
    return _linear_form(parse(re.sub("=+", "==", text)), names)


def _written(form: Floats, names: Sequence[str]) -> str:
    def part(multiplier: float, name: str) -> str:
        size = "" if abs(multiplier) == 1 else f"{format_number(abs(multiplier))} "
        return f"{'-' if multiplier < 0 else '+'} {size}{name}"

    parts = [part(multiplier, name) for multiplier, name in zip(form, names) if multiplier]
    return f"{' '.join(parts).removeprefix('+ ')} = {format_number(-form[-1])}"


def wald_statistic(fit: HasCoefficients, forms: Floats, covariance: Floats | None) -> float:
    """Each form has a multiplier for each coefficient, then a constant. All should be zero."""
    estimates, involved = fit.estimates, forms[:, :-1].any(axis=0)
    lacking = involved & np.isnan(estimates.values)
    if covariance is not None or estimates.separation.is_unbounded(forms[:, :-1]).any():
        lacking = involved & ~estimates.has_error
    if lacking.any():
        names = listing(np.array(estimates.names)[lacking])
        raise FitError(f"The hypothesis cannot be tested: {names} is aliased or infinite.")
    matrix = forms[:, :-1][:, involved]
    gap = matrix @ estimates.values[involved] + forms[:, -1]
    if covariance is None:
        whitened = np.linalg.solve(upper_factor((matrix @ estimates.root[involved]).T).T, gap)
        return float(np.divide(whitened @ whitened, fit.dispersion))
    variance = matrix @ covariance[np.ix_(involved, involved)] @ matrix.T
    scales = np.sqrt(np.abs(variance.diagonal()))
    correlation = variance / np.outer(scales, scales)
    if (
        not np.isfinite(correlation).all()
        or np.linalg.eigvalsh(correlation)[0] < tolerances.SINGULAR
    ):
        return np.nan
    return float((gap / scales) @ np.linalg.solve(correlation, gap / scales))


def _forms(fit: HasCoefficients, hypothesis: Any, rhs: Any) -> Floats:
    names = list(fit.estimates.names)
    if isinstance(hypothesis, Mapping | pd.Series | pd.DataFrame) and not _is_text(hypothesis):
        labels = list(map(str, hypothesis.index)) if isinstance(hypothesis, pd.DataFrame) else []
        columns = hypothesis.T if isinstance(hypothesis, pd.DataFrame) else hypothesis
        hypothesis = np.transpose(aligned("The hypothesis", columns, names, fill=0))
    else:
        labels = np.atleast_1d(hypothesis).tolist() if _is_text(hypothesis) else []
    if _is_text(hypothesis):
        forms = np.array([_read(equation, names) for equation in np.atleast_1d(hypothesis)])
        if rhs is not None and any("=" in _without(names, equation) for equation in labels):
            raise ArgumentError("Give each right-hand side after = or in rhs, not in both.")
    else:
        matrix = np.atleast_2d(np.asarray(hypothesis, dtype=float))
        if matrix.shape[1] not in (len(names), fit.estimates.slopes) or matrix.ndim > 2:
            raise FormulaError(f"A hypothesis matrix needs a column for each of {listing(names)}.")
        forms = np.pad(matrix, ((0, 0), (0, len(names) + 1 - matrix.shape[1])))
    if rhs is not None:
        values = np.ravel(aligned("rhs", rhs, labels or list(map(str, range(len(forms))))))
        if values.dtype.kind not in "iuf" or len(values) not in (1, len(forms)):
            raise ArgumentError(
                f"rhs needs one number, or one for each of {len(forms)} hypotheses."
            )
        forms[:, -1] -= values
    if not np.isfinite(forms).all() or np.linalg.matrix_rank(forms[:, :-1]) < len(forms):
        raise FormulaError(
            "Each hypothesis must restrict a coefficient, and not repeat the others."
        )
    return forms


def _is_text(hypothesis: Any) -> bool:
    return all(isinstance(item, str) for item in np.ravel(np.asarray(hypothesis, dtype=object)))


def _without(names: Sequence[str], equation: str) -> str:
    for name in sorted(names, key=len, reverse=True):
        equation = equation.replace(name, "")
    return equation


def tested(statistic: Any, df: Any, df_residual: Any, test: str) -> dict[str, Any]:
    """The last two columns of a table of Wald tests."""
    if test == "F":
        return {"F": statistic / df, "Pr(>F)": f_tail(statistic / df, df, df_residual)}
    return {"Chisq": statistic, "Pr(>Chisq)": chi_squared_tail(statistic, df)}


@np.errstate(all="ignore")
def linear_hypothesis(
    fit: HasCoefficients,
    hypothesis: Any,
    rhs: Any = None,
    vcov: Any = None,
    test: str | None = None,
) -> Table:
    """Test linear restrictions on the coefficients, as `car::linearHypothesis`.

    Parameters
    ----------
    hypothesis
        An equation such as "x = 2*z", a list of them, or a matrix with a row for each. The
        labels of a frame, a Series or a dict name coefficients, and those left out get 0.
    rhs
        The right-hand sides, where the hypothesis does not state them. By default 0.
    vcov
        Another covariance: a matrix, or a function of the fit such as `vcov_hc`.
    test
        "F" (the default for `lm`) or "Chisq" (for other models).

    Returns
    -------
    Table
        A row for the restricted model, and one for the fit with the test. Its `table` is a
        DataFrame.

    References
    ----------
    Fox and Weisberg (2019). An R Companion to Applied Regression. Sage.

    Examples
    --------
    >>> fit = lm("mpg ~ horsepower + weight", datasets.load("Auto"))
    >>> linear_hypothesis(fit, "horsepower = 10 * weight")
    Linear hypothesis test:
    horsepower - 10 weight = 0
    <BLANKLINE>
    Model 1: restricted model
    Model 2: mpg ~ horsepower + weight
    <BLANKLINE>
      Res.Df    RSS Df Sum of Sq      F Pr(>F)
    1    390 7002.2
    2    389 6993.8  1    8.3264 0.4631 0.4966
    """
    test = fit.conventions.test if test is None else choose("test", test, ("F", "Chisq"))
    names, forms = fit.estimates.names, _forms(fit, hypothesis, rhs)
    q, covariance = len(forms), given_covariance(fit, vcov)
    statistic = wald_statistic(fit, forms, covariance)
    if covariance is None and (ratio := fit.ratio_statistic(forms[:, :-1], -forms[:, -1])):
        statistic = ratio
    columns: dict[str, Any] = {"Res.Df": [fit.df + q, fit.df], "Df": [np.nan, q]}
    if isinstance(fit, HasSquares) and covariance is None:
        rss, gain = fit.residual_deviance, statistic * fit.dispersion
        columns = {"Res.Df": 0, "RSS": [rss + gain, rss]} | columns | {"Sum of Sq": [np.nan, gain]}
    columns |= {k: [np.nan, float(v)] for k, v in tested(statistic, q, fit.df, test).items()}
    heading = ["Linear hypothesis test:", *(_written(form, names) for form in forms)]
    heading += ["\nModel 1: restricted model", f"Model 2: {fit.design.formula.spelled}\n"]
    heading += ["Note: Coefficient covariance matrix supplied.\n"] * (vcov is not None)
    return AnovaTable(pd.DataFrame(columns, [1, 2]), heading)
