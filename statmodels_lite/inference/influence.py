"""What each row does to a fit, in closed form and one pass."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..data.blocks import Block
from ..data.chunks import Chunk
from ..data.survey import Flagged
from ..errors import choose, warn
from ..estimation.regression import Regression
from ..formula.evaluate import LEARNERS
from ..formula.syntax import functions_in
from ..numerics.arrays import Floats
from ..numerics.families import gaussian
from ..numerics.lazy import lazy
from .coefficients import covariance_root
from .extractors import deviance_residuals

_FULL_LEVERAGE = 1 - 1e-10


class Deletion:
    """The effect of leaving out each row of a block. Exact for `lm`, one step for `glm`."""

    def __init__(self, fit: Regression, block: Block) -> None:
        self.fit, self.block, self.working = fit, block, fit.working(block)
        self.hat = fit.decomposition.unscaled_variance(block) * self.working.root**2
        self.slack = 1 - self.hat
        if self.hat.max() > _FULL_LEVERAGE:
            is_full = self.hat > _FULL_LEVERAGE
            self.hat[is_full], self.slack[is_full] = 1, np.nan

    @lazy
    def variance(self) -> Floats | float:
        """The dispersion without the row."""
        fit = self.fit
        if fit.fixed_dispersion or fit.df < 2:
            return 1.0 if fit.fixed_dispersion else np.nan
        squares = fit.dispersion * fit.df - self.working.residual**2 / self.slack
        return np.maximum(squares, 0) / (fit.df - 1)

    def rstandard(self) -> Floats:
        return self.working.pearson / np.sqrt(self.fit.dispersion * self.slack)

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

    def changes(self, root: Floats) -> Floats:
        """The change in each coefficient, given the rows of a covariance root."""
        pull = self.working.root * self.working.residual / self.slack
        if self.fit.decomposition.is_delicate:
            return np.dot(root, self.fit.decomposition.whiten(self.block)) * pull
        return self.block.times(self.fit.triangle.inverse @ root.T) * pull

    def dfbetas(self) -> Floats:
        root = self.fit.design.layout.unshifted(self.fit.triangle.inverse)[self.fit.triangle.kept]
        return self.changes(root / np.linalg.norm(root, axis=1)[:, None]) / np.sqrt(self.variance)


def by_deletion(
    fit: Regression, measure: Callable[[Deletion], Any], columns: Sequence[str] | None = None
) -> Any:
    """A measure for each row of positive weight. Rows that the fit must pass through are named."""
    full: dict[int, Flagged] = {}

    def of_block(block: Block) -> Any:
        deletion = Deletion(fit, block)
        if flagged := Flagged.where(deletion.hat == 1, block):
            full[block.rows.start] = flagged
        return measure(deletion)

    fit.dispersion  # noqa: B018 (its own pass must come first)
    width = fit.design.layout.dense_width + len(columns or ())
    result = fit.rows.per_row(of_block, columns, weighted_only=True, width=width)
    if full and isinstance(fit.rows.source, Chunk):
        first, *others = (full[start] for start in sorted(full))
        warn(f"The leverage is 1 in {sum(others, first)}, so the measure is NaN there.")
    return result


def estimated_names(fit: Regression) -> list[str]:
    return [fit.design.names[j] for j in fit.triangle.kept]


def hatvalues(fit: Regression) -> Any:
    """The leverage of each row.

    Examples
    --------
    >>> lm("mpg ~ horsepower + weight", datasets.load("Auto")).hatvalues().nlargest(2)
    13     0.095008
    115    0.046565
    dtype: float64
    """
    return fit.rows.per_row(lambda block: Deletion(fit, block).hat, weighted_only=True)


def rstandard(fit: Regression, type: str = "pearson") -> Any:
    """Residuals divided by their standard errors.

    Parameters
    ----------
    type
        "pearson", "deviance", or "predictive" for the unscaled leave-one-out residual.

    Examples
    --------
    >>> lm("mpg ~ horsepower + weight", datasets.load("Auto")).rstandard().head(2)
    0   -0.280723
    1   -0.340980
    dtype: float64
    """
    measures: dict[str, Callable[[Deletion], Floats]] = {
        "pearson": Deletion.rstandard,
        "deviance": lambda d: (
            deviance_residuals(fit, d.block, d.working.mu) / np.sqrt(fit.dispersion * d.slack)
        ),
        "predictive": lambda d: d.working.pearson / d.slack,
    }
    choose("type", type, measures)
    return by_deletion(fit, measures[type])


def rstudent(fit: Regression) -> Any:
    """Residuals divided by a standard error that is estimated without their own row.

    Examples
    --------
    >>> lm("mpg ~ horsepower + weight", datasets.load("Auto")).rstudent().nlargest(2)
    320    3.915418
    381    3.317317
    dtype: float64
    """
    return by_deletion(fit, Deletion.rstudent)


def cooks_distance(fit: Regression) -> Any:
    """How far the coefficients move, in their own metric, when each row is left out.

    Examples
    --------
    >>> lm("mpg ~ horsepower + weight", datasets.load("Auto")).cooks_distance().nlargest(2)
    324    0.037298
    115    0.034496
    dtype: float64
    """
    return by_deletion(fit, Deletion.cooks_distance)


def dffits(fit: Regression) -> Any:
    """How far each row's fitted value moves, in standard errors, when it is left out.

    Examples
    --------
    >>> lm("mpg ~ horsepower + weight", datasets.load("Auto")).dffits().head(2)
    0   -0.017082
    1   -0.036874
    dtype: float64
    """
    return by_deletion(fit, Deletion.dffits)


def covratio(fit: Regression) -> Any:
    """The factor by which the determinant of the covariance changes without each row.

    Examples
    --------
    >>> lm("mpg ~ horsepower + weight", datasets.load("Auto")).covratio().head(2)
    0    1.010878
    1    1.018650
    dtype: float64
    """
    return by_deletion(fit, Deletion.covratio)


def dfbeta(fit: Regression) -> Any:
    """Each coefficient less its value without the row.

    Examples
    --------
    >>> lm("mpg ~ horsepower + weight", datasets.load("Auto")).dfbeta().head(2)
       (Intercept)  horsepower        weight
    0     0.003097   -0.000040 -6.584039e-07
    1     0.003336   -0.000323  8.968233e-06
    """
    root = covariance_root(fit)[fit.triangle.kept]
    return by_deletion(fit, lambda deletion: deletion.changes(root), estimated_names(fit))


def dfbetas(fit: Regression) -> Any:
    """`dfbeta` in standard errors.

    Examples
    --------
    >>> lm("mpg ~ horsepower + weight", datasets.load("Auto")).dfbetas().head(2)
       (Intercept)  horsepower    weight
    0     0.003899   -0.003604 -0.001309
    1     0.004201   -0.029110  0.017833
    """
    return by_deletion(fit, Deletion.dfbetas, estimated_names(fit))


def leave_one_out(fit: Regression) -> tuple[Floats, float] | None:
    """`Model.leave_one_out` for least squares, unless a refit would learn other columns."""
    recipe, found = fit.design.recipe, fit.decomposition
    learners = LEARNERS.intersection(set().union(*map(functions_in, recipe.expressions.values())))
    keeps_span = {"poly", "scale"} if fit.design.intercept else set()
    if fit.family != gaussian or learners - keeps_span - {"factor", "as.factor", "relevel", "C"}:
        return None

    def sums(block: Block) -> tuple[Any, Floats]:
        return found.products(block, None), block.project(block.y - fit.mean(block))

    products, projected = fit.rows.fold(sums)
    gram, pull = found.whitened(products), fit.triangle.inverse.T @ projected

    def of_block(block: Block) -> list[Floats]:
        row, whitened = Deletion(fit, block), found.whiten(block)
        residual = block.y - row.working.mu
        move = block.weighted(residual / row.slack)
        rise = move * (
            2 * pull @ whitened + move * np.einsum("ij,ij->j", gram @ whitened, whitened)
        )
        return [block.y - residual / row.slack, residual**2 + rise / fit.rows.size]

    forecasts, squares = fit.rows.gather(of_block, 2, 3 * fit.design.layout.width)
    return (
        None
        if np.isnan(forecasts.sum())
        else (np.array([forecasts, forecasts]), float(squares.mean()))
    )
