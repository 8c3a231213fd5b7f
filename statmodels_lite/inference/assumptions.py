"""Tests of a regression's assumptions. A weighted fit is tested on its Pearson residuals."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..engine.blocks import Block
from ..engine.factor import Factorisation, Weighting, factorise
from ..engine.prepare import another_design
from ..engine.rows import Rows
from ..errors import ArgumentError, FitError, check_flags, check_number, choose
from ..formula.limits import MAX_DEGREE
from ..formula.syntax import deparse
from ..formula.terms import sides, updated
from ..numerics import tolerances, triangular
from ..numerics.arrays import Floats
from ..numerics.digits import format_number
from ..numerics.distributions import (
    chi_squared_tail,
    f_tail,
    quadratic_form_below_zero,
    two_sided_p,
)
from ..numerics.triangular import Triangle
from ..report.formats import format_p
from ..report.tests import Test
from .capabilities import (
    HasWorkingFit,
)

_FEWEST_ROWS_FOR_NORMAL = 100
_ALTERNATIVES = {"greater": "greater than 0", "less": "less than 0", "two.sided": "not 0"}


def _check_residuals(fit: HasWorkingFit) -> None:
    if fit.df < 2 or not fit.residual_deviance > 0:
        raise FitError("The fit is perfect or nearly saturated, so its residuals cannot be tested.")


def _check_normal(fit: HasWorkingFit, name: str) -> None:
    if fit.family.name != "gaussian":
        raise FitError(
            f"{name} is for normal errors, and would reject too many correct {fit.family} models. "
            "Use diagnose, which allows for the family."
        )


def dwtest(fit: HasWorkingFit, alternative: str = "greater") -> Test:
    """Durbin and Watson's test for autocorrelation between consecutive rows.

    The p-value is exact below 100 rows, and from the exact mean and variance beyond.

    Parameters
    ----------
    alternative
        "greater" for positive autocorrelation, "less" or "two.sided".

    Returns
    -------
    Test
        With `statistic` and `p_value`.

    References
    ----------
    Durbin and Watson (1950). Testing for serial correlation in least squares regression, I.
    Biometrika 37.

    Examples
    --------
    >>> dwtest(lm("mpg ~ horsepower + weight", datasets.load("Auto")))
        Durbin-Watson test
    <BLANKLINE>
    data:  mpg ~ horsepower + weight
    DW = 0.85774, p-value < 2.2e-16
    alternative hypothesis: true autocorrelation is greater than 0
    """
    alternative = choose("alternative", alternative, _ALTERNATIVES)
    _check_normal(fit, "dwtest")
    fit.rows.require_memory("dwtest", "Test a stretch of rows that fits in memory.")
    _check_residuals(fit)
    n, rank, rows, factor = fit.count, fit.rank, fit.counted_rows, fit.factor
    (residuals,) = rows.gather(lambda block: fit.working(block).pearson)
    lean = factor.all_lean_rows(rows, lambda block: fit.working(block).root + np.zeros(block.size))
    statistic = float(np.sum(np.diff(residuals) ** 2) / (residuals @ residuals))
    if n < _FEWEST_ROWS_FOR_NORMAL:
        others = np.linalg.qr(lean @ factor.lean_root, mode="complete")[0][:, rank:]
        changes = np.diff(others, axis=0)
        gaps = np.linalg.eigvalsh(changes.T @ changes) - statistic
        below, above = quadratic_form_below_zero(gaps), quadratic_form_below_zero(-gaps)
    else:
        changes = lean[1:] - lean[:-1]
        inner = factor.lean_products(changes, changes)
        second = 2 * inner.trace() - 2 * factor.lean_products(changes[1:], changes[:-1]).trace()
        trace = 2 * (n - 1) - inner.trace()
        trace_of_square = 2 * (3 * n - 4) - 2 * second + np.sum(inner**2)
        variance = 2 * (trace_of_square - trace**2 / fit.df) / (fit.df * (fit.df + 2))
        z = (statistic - trace / fit.df) / np.sqrt(variance)
        tail = two_sided_p(z, np.inf) / 2
        below, above = (tail, 1 - tail) if z < 0 else (1 - tail, tail)
    p = {"greater": below, "less": above, "two.sided": 2 * min(below, above)}[alternative]
    text = f"true autocorrelation is {_ALTERNATIVES[alternative]}"
    return Test("Durbin-Watson test", fit.formula, "DW", statistic, float(p), alternative=text)


def bgtest(fit: HasWorkingFit, order: int = 1, *, type: str = "Chisq") -> Test:
    """Breusch (1978) and Godfrey's (1978) test for autocorrelation, with the rows in time order.

    Unlike `dwtest`, it holds when a predictor is a lag of the response.

    Parameters
    ----------
    order
        How many earlier residuals may matter. As in lmtest, those before the first row are 0.
    type
        "Chisq" or "F".

    Returns
    -------
    Test
        With `statistic` and `p_value`.

    References
    ----------
    Godfrey (1978). Testing against general autoregressive and moving average error models when the
    regressors include lagged dependent variables. Econometrica 46.

    Examples
    --------
    >>> bgtest(lm("mpg ~ horsepower + weight", datasets.load("Auto")), order=2)
        Breusch-Godfrey test for serial correlation of order up to 2
    <BLANKLINE>
    data:  mpg ~ horsepower + weight
    LM test = 149.75, df = 2, p-value < 2.2e-16
    """
    type = choose("type", type, ("Chisq", "F"))
    _check_normal(fit, "bgtest")
    fit.rows.require_memory("bgtest", "Test a stretch of rows that fits in memory.")
    _check_residuals(fit)
    check_number("order", order, 1, fit.df - 1, whole=True)
    rows, order = fit.counted_rows, int(order)
    padded = np.append(np.zeros(order), rows.gather(lambda block: fit.working(block).pearson))

    def weighting(block: Block) -> tuple[Floats, list[Floats]]:
        root = fit.working(block).root * np.ones(block.size)
        return root, [padded[start:][block.rows] / root for start in range(order + 1)]

    found = factorise(rows, weighting, aliased=fit.factor.aliased)
    gain, total = explained(found, range(order))[0], found.residual[-1, -1]
    statistic, df = fit.count * gain / total, order
    method = f"Breusch-Godfrey test for serial correlation of order up to {order}"
    if type == "Chisq":
        return Test(
            method, fit.formula, "LM test", statistic, float(chi_squared_tail(statistic, df)), df
        )
    f = gain / order / ((total - gain) / (fit.df - order))
    return Test(
        method, fit.formula, "LM test", f, float(f_tail(f, df, fit.df - df)), (df, fit.df - df)
    )


def _independent(found: Factorisation, added: Sequence[int]) -> Triangle:
    """The factor of what the design leaves of some responses."""
    whole = found.residual.diagonal() + np.sum(found.effects**2, axis=0)
    floors = tolerances.GRAM * np.sqrt(whole[list(added)])
    return triangular.from_cross_products(found.residual[np.ix_(added, added)], floors)


def explained(found: Factorisation, added: Sequence[int]) -> tuple[float, int]:
    """What some of the responses explain of the last one, beyond the design, and their rank."""
    triangle = _independent(found, added)
    return float(np.sum(triangle.rotate(found.residual[list(added), -1]) ** 2)), triangle.rank


def variance_test(
    fit: HasWorkingFit,
    rows: Rows,
    regressors: Callable[[Block], list[Floats]] | None,
    studentize: bool,
) -> tuple[float, int]:
    """Regress the squared residuals on a constant, the design of `rows` and other regressors."""
    _check_residuals(fit)
    scale = fit.residual_deviance / fit.count

    def weighting(block: Block) -> tuple[Floats | None, list[Floats]]:
        own = block if rows is fit.rows else block.under(fit.rows)
        squares = fit.working(own).pearson ** 2 / scale
        return block.counted, [
            np.ones(block.size),
            *(regressors(own) if regressors else ()),
            squares,
        ]

    found = factorise(rows, weighting)
    products = found.residual + found.effects.T @ found.effects
    mean = products[0, -1] / fit.count
    total = products[-1, -1] - fit.count * mean**2
    gain, rank = explained(found, range(len(products) - 1))
    gain = total - (found.residual[-1, -1] - gain)
    df = found.triangle.rank + rank - 1
    if not df:
        raise FitError("The model has no predictor on which the variance could depend.")
    return float(fit.count * gain / total if studentize else gain / (2 * mean**2)), df


def _variance_design(fit: HasWorkingFit, formula: Any) -> Rows:
    if not isinstance(formula, str) or "~" not in formula:
        raise ArgumentError('The variance formula must be text such as "~ x + z".')
    return another_design(fit.rows, fit.arguments, updated(fit.design.formula, formula))


def bptest(fit: HasWorkingFit, varformula: str | None = None, studentize: bool = True) -> Test:
    """Breusch and Pagan's test of whether the error variance depends on the predictors.

    Parameters
    ----------
    varformula
        What the variance may depend on, if not the model's own terms, as in "~ x + I(x^2)".
    studentize
        Whether to use Koenker's form, which does not rely on normal errors.

    Returns
    -------
    Test
        With `statistic` and `p_value`.

    References
    ----------
    Breusch and Pagan (1979). A simple test for heteroscedasticity and random coefficient variation.
    Econometrica 47.

    Examples
    --------
    >>> bptest(lm("mpg ~ horsepower + weight", datasets.load("Auto")))
        studentized Breusch-Pagan test
    <BLANKLINE>
    data:  mpg ~ horsepower + weight
    BP = 25.235, df = 2, p-value = 3.314e-06
    """
    check_flags(studentize=studentize)
    _check_normal(fit, "bptest")
    rows = fit.rows if varformula is None else _variance_design(fit, varformula)
    statistic, df = variance_test(fit, rows, None, studentize)
    method = "studentized " * studentize + "Breusch-Pagan test"
    return Test(method, fit.formula, "BP", statistic, float(chi_squared_tail(statistic, df)), df)


def standardised_predictor(fit: HasWorkingFit) -> Callable[[Block], Floats]:
    """The linear predictor, moved near zero and scaled, so that its powers keep their digits."""
    point = fit.point

    def sums(block: Block) -> Floats:
        eta = block.linear_predictor(point) - centre
        return np.array([eta.sum(), eta @ eta])

    centre = point[0] if fit.design.intercept else 0.0
    mean, square = fit.rows.fold(sums) / fit.rows.size
    centre += mean * fit.design.intercept
    spread = np.sqrt(abs(square - mean**2 * fit.design.intercept)) or 1.0
    return lambda block: (block.linear_predictor(point) - centre) / spread


def ncv_test(fit: HasWorkingFit, var_formula: str | None = None) -> Test:
    """Cook and Weisberg's score test of whether the error variance changes with the fitted value.

    Parameters
    ----------
    var_formula
        What else the variance may change with, as in "~ x + z".

    Returns
    -------
    Test
        With `statistic` and `p_value`.

    References
    ----------
    Cook and Weisberg (1983). Diagnostics for heteroscedasticity in regression. Biometrika 70.

    Examples
    --------
    >>> ncv_test(lm("mpg ~ horsepower + weight", datasets.load("Auto")))
    Non-constant Variance Score Test
    Variance formula: ~ fitted.values
    Chisquare = 35.8953, Df = 1, p = 2.0821e-09
    """
    _check_normal(fit, "ncv_test")
    if var_formula is None:
        predictor, terms = standardised_predictor(fit), "fitted.values"
        statistic, df = variance_test(fit, without_terms(fit), lambda b: [predictor(b)], False)
    else:
        rows = _variance_design(fit, var_formula)
        statistic, df = variance_test(fit, rows, None, False)
        terms = deparse(sides(var_formula)[1])
    p = float(chi_squared_tail(statistic, df))
    return _VarianceTest("Non-constant Variance Score Test", terms, "Chisquare", statistic, p, df)


def without_terms(fit: HasWorkingFit) -> Rows:
    return fit.rows.using(fit.design.with_terms([]))


class _VarianceTest(Test):
    def _parts(self) -> list[Any]:
        (p,) = format_p([self.p_value], 5)
        figures = f"Chisquare = {format_number(self.statistic)}, Df = {self.df}, p = {p}"
        return [self.method, f"Variance formula: ~ {self.data}", figures]


class AddedColumns(NamedTuple):
    f: float
    df: int
    p_value: float


def added_column_tests(
    fit: HasWorkingFit, rows: Rows, added: Callable[[Block], list[Floats]], groups: Sequence[range]
) -> list[AddedColumns]:
    """The score test for adding each group of some columns, as F. `rows` are the fit's."""

    def weighting(block: Block) -> tuple[Floats, list[Floats]]:
        root, residual = fit.next_step(block)
        return root, [*added(block), *residual]

    found = factorise(rows, weighting, aliased=fit.factor.aliased)

    gains, dfs = zip(*(explained(found, group) for group in groups))
    ceilings = np.full(len(groups), np.inf)
    if fit.family.name != "gaussian":
        ceilings = _robust_scores(rows, weighting, found, groups)

    def test(gain: float, df: int, ceiling: float) -> AddedColumns:
        if not 0 < df < fit.df:
            return AddedColumns(np.nan, df, np.nan)
        rest = max(found.residual[-1, -1] - gain, 1e-300) / (fit.df - df)
        f = min(gain / (1 if fit.fixed_dispersion else rest), ceiling) / df
        return AddedColumns(f, df, float(f_tail(f, df, fit.df_t - df)))

    return list(map(test, gains, dfs, ceilings))


def _robust_scores(
    rows: Rows, weighting: Weighting, found: Factorisation, groups: Sequence[range]
) -> Floats:
    """Each group's statistic under the variance that its scores show.

    Powers are largest in the tails, where one rare event can outweigh all that the family expects.
    """
    explaining = found.triangle.solve(found.effects)

    def products(block: Block) -> tuple[Floats, ...]:
        root, columns = weighting(block)
        assert root is not None
        left = (np.array(columns) - block.times(explaining)) * root
        return tuple(
            np.dot(scores := left[group] * left[-1], scores.T) for group in map(list, groups)
        )

    def statistic(group: range, variance: Floats) -> float:
        kept = _independent(found, group).kept
        meat = variance[np.ix_(kept, kept)]
        triangle = triangular.from_cross_products(meat, tolerances.GRAM * np.sqrt(meat.diagonal()))
        return float(np.sum(triangle.rotate(found.residual[group, -1][kept]) ** 2))

    return np.array(list(map(statistic, groups, rows.fold(products))))


def resettest(fit: HasWorkingFit, power: int | Sequence[int] = (2, 3)) -> Test:
    """Ramsey's test of whether powers of the fitted values improve the fit.

    For a `glm` it is the score test for powers of the linear predictor, under the family's
    variance or the empirical one, whichever gives the smaller statistic.

    Parameters
    ----------
    power
        The powers that are tried.

    Returns
    -------
    Test
        With `statistic` and `p_value`.

    References
    ----------
    Ramsey (1969). Tests for specification errors in classical linear least-squares regression
    analysis. Journal of the Royal Statistical Society B 31.

    Examples
    --------
    >>> resettest(lm("mpg ~ horsepower + weight", datasets.load("Auto")))
        RESET test
    <BLANKLINE>
    data:  mpg ~ horsepower + weight
    RESET = 29.842, df1 = 2, df2 = 387, p-value = 8.853e-13
    """
    _check_residuals(fit)
    powers = np.atleast_1d(power).tolist()
    for k in powers:
        check_number("power", k, 2, MAX_DEGREE, whole=True)
    predictor = standardised_predictor(fit)

    def added(block: Block) -> list[Floats]:
        eta = predictor(block)
        return [eta * eta * eta if k == 3 else eta**k for k in powers]

    ((statistic, df, p),) = added_column_tests(fit, fit.rows, added, [range(len(powers))])
    if np.isnan(p):
        raise FitError("Powers of the fitted values add nothing that the model does not have.")
    return Test("RESET test", fit.formula, "RESET", statistic, p, (df, fit.df - df))
