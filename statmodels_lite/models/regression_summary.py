"""The summaries of `lm` and `glm`: R's text, then a few lines of diagnostics."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..engine.blocks import Block
from ..inference import collinearity, influence
from ..inference.coefficients import full_table, without_aliased
from ..inference.hypothesis import wald_statistic
from ..inference.outliers import Extremes
from ..numerics import tolerances
from ..numerics.arrays import Floats
from ..numerics.digits import format_number, format_numbers
from ..numerics.distributions import f_tail
from ..report import formats
from ..report.document import Part, Printed
from . import components
from .notes import coding_notes, deleted_rows, footer
from .regression import RegressionFit
lazy from .glm import GeneralizedFit

_SAMPLED_RESIDUALS = 100_000


def explained_squares(fit: RegressionFit) -> float:
    """The sum of squares that a linear model's terms explain."""
    return float(np.sum(fit.factor.effects[int(fit.design.intercept) :] ** 2))


def r_squared(fit: RegressionFit) -> tuple[float, float]:
    """Plain and adjusted."""
    intercept, explained = fit.design.intercept, explained_squares(fit)
    if fit.rank == intercept:
        return 0.0, 0.0
    total = explained + fit.residual_deviance
    plain = explained / total if total else np.nan
    return plain, 1 - (1 - plain) * (fit.count - intercept) / fit.df if fit.df else np.nan


@np.errstate(all="ignore")
def f_statistic(fit: RegressionFit) -> tuple[float, int]:
    """The test of all terms of a linear model, and its first degrees of freedom."""
    df = fit.rank - fit.design.intercept
    return float(np.divide(explained_squares(fit), df * fit.dispersion)) if df else np.nan, df


@dataclass(frozen=True, eq=False, repr=False)
class RegressionSummary(Printed, components.HasComponents):
    fit: RegressionFit
    covariance: Floats | None  # that was supplied
    known_dispersion: float | None = None

    @cached_property
    def _table(self) -> pd.DataFrame:
        if self.known_dispersion is None:
            return full_table(self.fit, self.covariance, self.fit.df_t)
        root = self.fit.estimates.root
        return full_table(self.fit, root @ root.T * self.known_dispersion, np.inf)

    @cached_property
    def coefficients(self) -> pd.DataFrame:
        """R's table, without aliased columns."""
        return without_aliased(self.fit, self._table.copy())

    def coef(self) -> pd.DataFrame:
        return self.coefficients

    @cached_property
    def std_errors(self) -> pd.Series:
        return self._table["Std. Error"].rename(None)

    @cached_property
    def hatvalues(self) -> Any:
        return influence.hatvalues(self.fit)

    @cached_property
    def rstudent(self) -> Any:
        return influence.rstudent(self.fit)

    @cached_property
    def vif(self) -> Any:
        return collinearity.vif(self.fit)

    @property
    def dispersion(self) -> float:
        return self.fit.dispersion if self.known_dispersion is None else self.known_dispersion

    @property
    def sigma(self) -> float:
        return float(np.sqrt(self.dispersion))

    def _coefficient_parts(self) -> list[Part]:
        fit, aliased = self.fit, len(self.fit.factor.aliased)
        if not fit.design.names:
            return ["\nNo Coefficients"]
        note = f" ({aliased} not defined because of singularities)" if aliased else ""
        table = formats.coefficient_table(self._table)
        return [f"\nCoefficients:{note}", *table]

    def _diagnostics(self) -> str:
        fit, inflation = self.fit, None
        if len(fit.factor.aliased):
            inflation = f"infinite ({fit.factor.dependencies()})"
        elif fit.design.terms and fit.design.intercept:
            inflation = collinearity.largest_inflation(self.vif)

        def extremes(row: influence.Deletion) -> tuple[Extremes, Extremes]:
            return Extremes.of(row.hat, row.block), Extremes.of(row.deviance_rstudent(), row.block)

        return footer(inflation, fit.rows.fold(influence.deleting(fit, extremes)))

    def _notes(self) -> Iterator[str]:
        yield from coding_notes(self.fit)
        yield self.fit.figure("diagnostics", self._diagnostics)
        if self.covariance is not None:
            yield "The errors and tests use the covariance that was supplied."
        yield from (f"\n{trouble}" for trouble in self.fit.troubles())


class LinearSummary(RegressionSummary):
    """The summary of `lm`.

    It has `coefficients`, `sigma`, `r_squared`, `adj_r_squared` and `fstatistic`, and computes
    `std_errors`, `hatvalues`, `rstudent` and `vif` on first use.

    Examples
    --------
    >>> result = lm("mpg ~ horsepower + weight", datasets.load("Auto")).summary()
    >>> round(result.r_squared, 4)
    0.7064
    """

    @property
    def r_squared(self) -> float:
        return r_squared(self.fit)[0]

    @property
    def adj_r_squared(self) -> float:
        return r_squared(self.fit)[1]

    @property
    def fstatistic(self) -> pd.Series | None:
        fit = self.fit
        value, df = f_statistic(fit)
        if df and self.covariance is not None:
            slopes = np.eye(len(self.covariance) + 1)[fit.factor.kept[-df:]]
            value = wald_statistic(fit, slopes, self.covariance) / df
        return pd.Series([value, df, fit.df], ["value", "numdf", "dendf"]) if df else None

    def _components(self) -> components.Components:
        return components.OF_SUMMARY | components.OF_REGRESSION_SUMMARY | components.OF_LM_SUMMARY

    def _residuals(self) -> tuple[str, list[str], list[float]]:
        """The title, names and values of the residuals' line."""
        fit = self.fit
        stride = 1 if fit.rows.is_in_memory else 1 + fit.rows.size // _SAMPLED_RESIDUALS

        def of_block(block: Block) -> tuple[list[Any], ...]:
            values, weights = fit.working(block).residual, block.weighted(np.ones(1))
            labels = [str(block.label(i)) for i in range(block.size)] if fit.df <= 5 else []
            sample = values if stride == 1 else np.sort(values)[stride // 2 :: stride].copy()
            return [sample], [values.min(), values.max()], [weights.min(), weights.max()], labels

        samples, ends, weights, labels = fit.rows.fold(of_block)
        title = "Weighted " * bool(min(weights) < max(weights)) + "Residuals"
        if fit.df <= 5:
            return f"{title}:", labels, np.concatenate(samples).tolist()
        quartiles = np.quantile(np.concatenate(samples), [0.25, 0.5, 0.75], overwrite_input=True)
        values = formats.without_noise(np.array([min(ends), *quartiles, max(ends)]), 5)
        title += ":" if stride == 1 else " (quartiles approximate):"
        return title, ["Min", "1Q", "Median", "3Q", "Max"], values.tolist()

    def _parts(self) -> Iterable[Part]:
        fit = self.fit
        title, names, values = fit.figure("residuals", self._residuals)
        yield from ("Call:", fit.call, f"\n{title}")
        if fit.df:
            yield formats.named_vector(names, values, 4)
        else:
            yield f"ALL {fit.rank} residuals are 0: no residual degrees of freedom!"
        yield from self._coefficient_parts()
        sigma = formats.significant(self.sigma).replace("NA", "NaN")
        yield f"\nResidual standard error: {sigma} on {fit.df} degrees of freedom"
        yield from deleted_rows(fit)
        if (test := self.fstatistic) is not None:
            plain, adjusted, value = (
                f"{x:5.4g}".replace("nan", "NaN") for x in (*r_squared(fit), test.iloc[0])
            )
            (p,) = formats.format_p([f_tail(*test)], 4)
            yield f"Multiple R-squared:  {plain},\tAdjusted R-squared:  {adjusted}"
            yield f"F-statistic: {value} on {test.iloc[1]:.0f} and {fit.df} DF,  p-value: {p}"
        yield from self._notes()
        if fit.df and fit.residual_deviance <= tolerances.ONLY_ROUNDING * fit.null_deviance:
            yield "The fit is essentially perfect, so its errors and tests reflect only rounding."


class GeneralizedSummary(RegressionSummary):
    """The summary of `glm`.

    It has `coefficients` and `dispersion`, and computes `std_errors`, `hatvalues`, `rstudent`
    and `vif` on first use.

    Examples
    --------
    >>> glm("default ~ balance + student", datasets.load("Default")).summary().std_errors
    (Intercept)    0.369191
    balance        0.000232
    studentYes     0.147519
    dtype: float64
    """

    fit: GeneralizedFit

    def _components(self) -> components.Components:
        theta = components.of_its_fit(*self.fit._components().keys() & components.OF_GLM_NB)
        return (
            components.OF_SUMMARY
            | components.OF_REGRESSION_SUMMARY
            | components.OF_GLM_SUMMARY
            | theta
        )

    def _parts(self) -> Iterable[Part]:
        fit, design = self.fit, self.fit.design
        yield from ("Call:", fit.call, *self._coefficient_parts())
        dispersion = format_number(self.dispersion).replace("NA", "NaN")
        yield f"\n(Dispersion parameter for {fit.family.family} family taken to be {dispersion})"
        deviances = format_numbers([fit.null_deviance, fit.residual_deviance], 5)
        dfs = [str(fit.count - design.intercept), str(fit.df)]
        for name, deviance, df in zip(
            ("\n    Null", "Residual"), _aligned(deviances), _aligned(dfs)
        ):
            yield f"{name} deviance: {deviance}  on {df}  degrees of freedom"
        yield from deleted_rows(fit)
        yield f"AIC: {format_number(fit.aic(), 5)}"
        yield f"\nNumber of Fisher Scoring iterations: {fit.iter}"
        yield from fit._summary_end()
        if design.classes and fit.family.takes_trials:
            success = design.classes[1]
            yield f'\nThe model is for the probability that {design.response} is "{success}".'
        if (
            self.covariance is None
            and self.known_dispersion is None
            and fit.signed_roots() is not None
        ):
            yield "\nEach z is the signed root of a penalised likelihood ratio, as in confint."
        yield from self._notes()


def _aligned(texts: list[str]) -> list[str]:
    return [text.rjust(max(map(len, texts))) for text in texts]
