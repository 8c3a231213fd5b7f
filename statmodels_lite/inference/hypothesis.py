"""Wald tests of linear restrictions on the coefficients."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..errors import FitError, FormulaError, listing, suggestion
from ..estimation.regression import Regression
from ..formula.parser import parse
from ..formula.syntax import Chain, Expression, Name, Number, Unary, deparse
from ..numerics.arrays import Floats
from ..numerics.digits import format_number
from ..numerics.distributions import chi_squared_tail, f_tail
from ..numerics.triangular import upper_factor
from ..report.results import AnovaTable, Table
from .anova import chosen_test, spelled
from .coefficients import covariance_root, given_covariance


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


def wald_statistic(fit: Regression, forms: Floats, covariance: Floats | None) -> float:
    involved = forms[:, :-1].any(axis=0)
    if (lacking := involved & ~fit.has_error).any():
        names = listing(np.array(fit.design.names)[lacking])
        raise FitError(f"The hypothesis cannot be tested: {names} is aliased or infinite.")
    matrix = forms[:, :-1][:, involved]
    gap = matrix @ fit.estimates.coefficients[involved] + forms[:, -1]
    if covariance is None:
        root = matrix @ covariance_root(fit)[involved]
        whitened = np.linalg.solve(upper_factor(root.T).T, gap)
        return float(np.divide(whitened @ whitened, fit.dispersion))
    variance = matrix @ covariance[np.ix_(involved, involved)] @ matrix.T
    scales = np.sqrt(np.abs(variance.diagonal()))
    correlation = variance / np.outer(scales, scales)
    if not np.isfinite(correlation).all() or np.linalg.eigvalsh(correlation)[0] < 1e-13:
        return np.nan
    return float((gap / scales) @ np.linalg.solve(correlation, gap / scales))


@np.errstate(all="ignore")
def linear_hypothesis(
    fit: Regression, hypothesis: Any, rhs: Any = 0, vcov: Any = None, test: str | None = None
) -> Table:
    """Test linear restrictions on the coefficients, as `car::linearHypothesis`.

    Parameters
    ----------
    hypothesis
        An equation such as "x = 2*z", a list of them, or a matrix with a row for each.
    rhs
        The right-hand sides, for a matrix.
    vcov
        Another covariance: a matrix, or a function of the fit such as `vcov_hc`.
    test
        "F" (the default for `lm`) or "Chisq" (for `glm`).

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
    names = fit.design.names
    given = np.atleast_1d(hypothesis)
    if given.dtype.kind in "UO":
        forms = np.array([_read(equation, names) for equation in given])
    elif (matrix := np.atleast_2d(given)).shape[1] == len(names) and np.size(rhs) in (
        1,
        len(matrix),
    ):
        forms = np.column_stack([matrix, np.zeros(len(matrix)) - rhs])
    else:
        raise FormulaError(
            f"A hypothesis matrix needs {len(names)} columns, and a rhs for each row."
        )
    q = len(forms)
    if np.linalg.matrix_rank(forms[:, :-1]) < q:
        raise FormulaError(
            "Each hypothesis must restrict a coefficient, and not repeat the others."
        )
    statistic = wald_statistic(fit, forms, None if vcov is None else given_covariance(fit, vcov))
    columns: dict[str, Any] = {"Res.Df": [fit.df + q, fit.df], "Df": [np.nan, q]}
    if fit.is_linear and vcov is None:
        rss, gain = fit.estimates.deviance, statistic * fit.dispersion
        columns = {"Res.Df": 0, "RSS": [rss + gain, rss]} | columns | {"Sum of Sq": [np.nan, gain]}
    if chosen_test(test, "F" if fit.is_linear else "Chisq") == "F":
        tested = {"F": statistic / q, "Pr(>F)": f_tail(statistic / q, q, fit.df)}
    else:
        tested = {"Chisq": statistic, "Pr(>Chisq)": chi_squared_tail(statistic, q)}
    columns |= {name: [np.nan, float(value)] for name, value in tested.items()}
    heading = ["Linear hypothesis test:", *(_written(form, names) for form in forms)]
    heading += ["\nModel 1: restricted model", f"Model 2: {spelled(fit)}\n"]
    heading += ["Note: Coefficient covariance matrix supplied.\n"] * (vcov is not None)
    return AnovaTable(pd.DataFrame(columns, [1, 2]), heading)
