"""What each row does to a fit, in closed form and one pass."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from ..design.inspection import Flagged
from ..engine.blocks import Block
from ..errors import choose, warn
from ..formula.evaluate import LEARNERS
from ..formula.syntax import Call, Chain, functions_in, walk
from ..numerics import parallel, tolerances
from ..numerics.arrays import Floats, row_norms
from ..numerics.families import gaussian
from .capabilities import HasWorkingFit


class Deletion:
    """The effect of leaving out each row of a block. Exact for `lm`, one step for `glm`."""

    def __init__(
        self, fit: HasWorkingFit, block: Block, dispersion: float = np.nan, by_case: bool = False
    ) -> None:
        self.fit, self.block, self.working = fit, block, fit.working(block)
        self.dispersion, self.by_case = dispersion, by_case
        self.hat = fit.factor.unscaled_variance(block) * self.working.root**2
        self.slack = 1 - self.hat
        if self.hat.max() > tolerances.FULL_LEVERAGE:
            is_full = self.hat > tolerances.FULL_LEVERAGE
            self.hat[is_full], self.slack[is_full] = 1, np.nan

    @cached_property
    def variance(self) -> Floats | float:
        """The dispersion without the row."""
        fit = self.fit
        if fit.fixed_dispersion or fit.df < 2:
            return 1.0 if fit.fixed_dispersion else np.nan
        squares = self.dispersion * fit.df - self.working.residual**2 / self.slack
        return np.maximum(squares, 0) / (fit.df - 1)

    def rstandard(self) -> Floats:
        return self.working.pearson / np.sqrt(self.dispersion * self.slack)

    def rstudent(self) -> Floats:
        return self.working.pearson / np.sqrt(self.variance * self.slack)

    def cooks_distance(self) -> Floats:
        return self.rstandard() ** 2 * self.hat / (self.slack * self.fit.rank)

    def dffits(self) -> Floats:
        return self.working.residual * np.sqrt(self.hat / self.variance) / self.slack

    def covratio(self) -> Floats:
        fit = self.fit
        studentized = self.working.residual**2 / (self.variance * self.slack)
        return (fit.df / (fit.df - 1 + studentized)) ** fit.rank / self.slack

    def deviance_rstandard(self) -> Floats:
        return self._deviance / np.sqrt(self.dispersion * self.slack)

    def deviance_rstudent(self) -> Floats:
        """Williams' (1987) likelihood residual: about the root of the fall in deviance.

        In a frequency table it is that of one case, since the whole row's grows with its count.
        """
        fit = self.fit
        if fit.family.name == "gaussian":
            return self.rstudent()
        squares = self._deviance**2
        fall = squares + self.hat * self.working.pearson**2 / self.slack
        if self.by_case:
            cases = self.block.weighted(1.0)
            hat = self.hat / np.maximum(cases, 1)
            fall = (squares + hat * self.working.pearson**2 / (1 - hat)) / cases
        if not fit.fixed_dispersion:
            rest = np.maximum(fit.residual_deviance - squares / self.slack, 0)
            fall /= rest / (fit.df - 1) if fit.df > 1 else np.nan
        return np.copysign(np.sqrt(fall), self._deviance)

    @cached_property
    def _deviance(self) -> Floats:
        return self.fit.family.deviance_residuals(
            self.block.y, self.working.eta, self.block.weighted(1.0)
        )

    def changes(self, root: Floats) -> Floats:
        """The change in each coefficient, given the rows of a covariance root."""
        pull = self.working.root * self.working.residual / self.slack
        return self.fit.factor.times_whitened(root, self.block) * pull

    def dfbetas(self) -> Floats:
        root = self.fit.estimates.root[self.fit.estimates.kept]
        return self.changes(root / row_norms(root)[:, None]) / np.sqrt(self.variance)


def deleting(fit: HasWorkingFit, measure: Callable[[Deletion], Any]) -> Callable[[Block], Any]:
    """A measure as a function of blocks. The dispersion needs its own pass, which comes first."""
    dispersion, by_case = fit.dispersion, fit.is_frequency_table and fit.fixed_dispersion
    return lambda block: measure(Deletion(fit, block, dispersion, by_case))


def by_deletion(
    fit: HasWorkingFit, measure: Callable[[Deletion], Any], columns: Sequence[str] | None = None
) -> Any:
    """A measure for each row of positive weight. Rows that the fit must pass through are named."""
    full: dict[int, Flagged] = {}

    def watched(deletion: Deletion) -> Any:
        if flagged := Flagged.where(deletion.hat == 1, deletion.block):
            full[deletion.block.rows.start] = flagged
        return measure(deletion)

    width = fit.rows.row_cost + len(columns or ())
    result = fit.rows.per_row(deleting(fit, watched), columns, weighted_only=True, width=width)
    if full and fit.rows.is_in_memory:
        first, *others = (full[start] for start in sorted(full))
        warn(f"The leverage is 1 in {sum(others, first)}, so the measure is NaN there.")
    return result


def estimated_names(fit: HasWorkingFit) -> list[str]:
    return [fit.design.names[j] for j in fit.estimates.kept]


def hatvalues(fit: HasWorkingFit) -> Any:
    """The leverage of each row.

    Returns
    -------
    Series
        A value for each row, on the data's index.

    Examples
    --------
    >>> lm("mpg ~ horsepower + weight", datasets.load("Auto")).hatvalues().nlargest(2)
    13     0.095008
    115    0.046565
    dtype: float64
    """
    return fit.rows.per_row(lambda block: Deletion(fit, block).hat, weighted_only=True)


def rstandard(fit: HasWorkingFit, type: str = "pearson") -> Any:
    """Residuals divided by their standard errors.

    Parameters
    ----------
    type
        "pearson", "deviance", or "predictive" for the unscaled leave-one-out residual.

    Returns
    -------
    Series
        A value for each row, on the data's index.

    Examples
    --------
    >>> lm("mpg ~ horsepower + weight", datasets.load("Auto")).rstandard().head(2)
    0   -0.280723
    1   -0.340980
    dtype: float64
    """
    measures: dict[str, Callable[[Deletion], Floats]] = {
        "pearson": Deletion.rstandard,
        "deviance": Deletion.deviance_rstandard,
        "predictive": lambda d: d.working.pearson / d.slack,
    }
    return by_deletion(fit, measures[choose("type", type, measures)])


def rstudent(fit: HasWorkingFit, type: str = "pearson") -> Any:
    """Residuals divided by a standard error that is estimated without their own row.

    Parameters
    ----------
    type
        "pearson", as in R 4.6, or "deviance", as in R 4.5. They differ only for a `glm`, where
        the second is much nearer to normal.

    Returns
    -------
    Series
        A value for each row, on the data's index.

    References
    ----------
    Belsley, Kuh and Welsch (1980). Regression Diagnostics. Wiley.

    Examples
    --------
    >>> lm("mpg ~ horsepower + weight", datasets.load("Auto")).rstudent().nlargest(2)
    320    3.915418
    381    3.317317
    dtype: float64
    """
    measures = {"pearson": Deletion.rstudent, "deviance": Deletion.deviance_rstudent}
    return by_deletion(fit, measures[choose("type", type, measures)])


def cooks_distance(fit: HasWorkingFit) -> Any:
    """How far the coefficients move, in their own metric, when each row is left out.

    Returns
    -------
    Series
        A value for each row, on the data's index.

    References
    ----------
    Cook (1977). Detection of influential observation in linear regression. Technometrics 19.

    Examples
    --------
    >>> lm("mpg ~ horsepower + weight", datasets.load("Auto")).cooks_distance().nlargest(2)
    324    0.037298
    115    0.034496
    dtype: float64
    """
    return by_deletion(fit, Deletion.cooks_distance)


def dffits(fit: HasWorkingFit) -> Any:
    """How far each row's fitted value moves, in standard errors, when it is left out.

    Returns
    -------
    Series
        A value for each row, on the data's index.

    References
    ----------
    Belsley, Kuh and Welsch (1980). Regression Diagnostics. Wiley.

    Examples
    --------
    >>> lm("mpg ~ horsepower + weight", datasets.load("Auto")).dffits().head(2)
    0   -0.017082
    1   -0.036874
    dtype: float64
    """
    return by_deletion(fit, Deletion.dffits)


def covratio(fit: HasWorkingFit) -> Any:
    """The factor by which the determinant of the covariance changes without each row.

    Returns
    -------
    Series
        A value for each row, on the data's index.

    References
    ----------
    Belsley, Kuh and Welsch (1980). Regression Diagnostics. Wiley.

    Examples
    --------
    >>> lm("mpg ~ horsepower + weight", datasets.load("Auto")).covratio().head(2)
    0    1.010878
    1    1.018650
    dtype: float64
    """
    return by_deletion(fit, Deletion.covratio)


def dfbeta(fit: HasWorkingFit) -> Any:
    """Each coefficient less its value without the row.

    Returns
    -------
    DataFrame
        Rows × coefficients.

    References
    ----------
    Belsley, Kuh and Welsch (1980). Regression Diagnostics. Wiley.

    Examples
    --------
    >>> lm("mpg ~ horsepower + weight", datasets.load("Auto")).dfbeta().head(2)
       (Intercept)  horsepower        weight
    0     0.003097   -0.000040 -6.584039e-07
    1     0.003336   -0.000323  8.968233e-06
    """
    root = fit.estimates.root[fit.estimates.kept]
    return by_deletion(fit, lambda deletion: deletion.changes(root), estimated_names(fit))


def dfbetas(fit: HasWorkingFit) -> Any:
    """`dfbeta` in standard errors.

    Returns
    -------
    DataFrame
        Rows × coefficients.

    References
    ----------
    Belsley, Kuh and Welsch (1980). Regression Diagnostics. Wiley.

    Examples
    --------
    >>> lm("mpg ~ horsepower + weight", datasets.load("Auto")).dfbetas().head(2)
       (Intercept)  horsepower    weight
    0     0.003899   -0.003604 -0.001309
    1     0.004201   -0.029110  0.017833
    """
    return by_deletion(fit, Deletion.dfbetas, estimated_names(fit))


def leave_one_out(fit: HasWorkingFit) -> Floats | None:
    """`Model.leave_one_out` for least squares, unless a refit would learn other columns."""
    recipe = fit.design.prediction_recipe
    learning = [recipe.expressions[label] for label, steps in recipe.learned.items() if steps]
    keeps_span = {"factor", "as.factor", "relevel", "C", *["poly", "scale"] * fit.design.intercept}
    if fit.family != gaussian or not all(
        isinstance(node, Call)
        and node.function in keeps_span
        and not any(
            isinstance(part, Chain) or functions_in(part) & LEARNERS - keeps_span
            for part in walk(node)
        )
        for node in learning
    ):
        return None

    def held_out(block: Block) -> Floats:
        row = Deletion(fit, block)
        return block.y - (block.y - row.working.mu) / row.slack

    (forecasts,) = fit.rows.gather(held_out)
    return None if np.isnan(forecasts.sum()) else np.array([forecasts, forecasts])


def cost_without_each(fit: HasWorkingFit, cost: Callable[[Floats], float] | None) -> float:
    """For least squares without one row, the cost of every row's mean, averaged over that row.

    The default, the mean squared error, has a closed form.
    """
    found, size = fit.factor, fit.rows.size

    def residuals_and_moves(block: Block) -> list[Floats]:
        row = Deletion(fit, block)
        return [residuals := block.y - row.working.mu, block.weighted(residuals / row.slack)]

    if cost:
        (means,) = fit.rows.gather(lambda block: fit.working(block).mu)
        _, moves = fit.rows.gather(residuals_and_moves, 2)
        lean, root = found.all_lean_rows(fit.rows, lambda b: np.ones(b.size)), found.lean_root
        total = 0.0
        for some in parallel.slices(0, size, 1 + 1_000_000 // size):
            changes = lean @ (root @ (lean[some] @ root).T * moves[some])
            total += sum(cost(means - change) for change in changes.T.copy())
        return total / size

    def sums(block: Block) -> tuple[Any, ...]:
        residuals, moves = residuals_and_moves(block)
        linear = block.project(np.array([residuals, moves]))
        return (
            residuals @ residuals,
            linear,
            found.products(block, None),
            found.products(block, moves),
        )

    squares, linear, plain, moved = fit.rows.fold(sums)
    first, second = fit.parameters.gradient(linear).T
    rise = 2 * first @ second + np.vdot(found.whitened(plain), found.whitened(moved))
    return float(squares + rise / size) / size
