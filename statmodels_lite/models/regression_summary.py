"""The summaries of `lm` and `glm`: R's text, then a few lines of diagnostics."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from ..data.blocks import Block
from ..data.chunks import Chunk
from ..estimation.regression import Regression
from ..inference import collinearity, extractors, influence, tidy
from ..inference.coefficients import full_table, given_covariance, standard_errors, without_aliased
from ..inference.hypothesis import wald_statistic
from ..inference.outliers import Extremes
from ..numerics.arrays import Floats
from ..numerics.digits import format_number, format_numbers
from ..numerics.distributions import f_tail
from ..numerics.lazy import lazy
from ..report import formats
from ..report.document import Part, Printed
from .notes import deleted_rows, footer, regression_troubles

_SAMPLED_RESIDUALS = 100_000


@dataclass(frozen=True, eq=False, repr=False)
class RegressionSummary(Printed):
    fit: Regression
    call: str
    covariance: Floats | None

    @classmethod
    def of(cls, fit: Regression, call: str, vcov: Any) -> Self:
        return cls(fit, call, None if vcov is None else given_covariance(fit, vcov))

    @lazy
    def coefficients(self) -> pd.DataFrame:
        """R's table, without aliased columns."""
        return without_aliased(self.fit, full_table(self.fit, self.covariance, self.fit.df_t))

    def coef(self) -> pd.DataFrame:
        return self.coefficients

    @lazy
    def std_errors(self) -> pd.Series:
        return pd.Series(standard_errors(self.fit, self.covariance), self.fit.design.labels)

    @lazy
    def hatvalues(self) -> Any:
        return influence.hatvalues(self.fit)

    @lazy
    def rstudent(self) -> Any:
        return influence.rstudent(self.fit)

    @lazy
    def vif(self) -> Any:
        return collinearity.vif(self.fit)

    @property
    def dispersion(self) -> float:
        return self.fit.dispersion

    @property
    def sigma(self) -> float:
        return extractors.sigma(self.fit)

    def _coefficient_parts(self) -> list[Part]:
        fit, aliased = self.fit, len(self.fit.triangle.aliased)
        if not fit.design.names:
            return ["\nNo Coefficients"]
        note = f" ({aliased} not defined because of singularities)" if aliased else ""
        table = formats.coefficient_table(full_table(fit, self.covariance, fit.df_t))
        return [f"\nCoefficients:{note}", *table]

    def _diagnostics(self) -> str:
        fit, inflation = self.fit, None
        if len(fit.triangle.aliased):
            inflation = f"infinite ({fit.decomposition.dependencies()})"
        elif fit.design.terms and fit.design.intercept:
            inflation = collinearity.largest_inflation(self.vif)

        def extremes(block: Block) -> tuple[Extremes, Extremes]:
            row = influence.Deletion(fit, block)
            return Extremes.of(row.hat, block), Extremes.of(row.rstudent(), block)

        return footer(inflation, fit.rows.fold(extremes))

    def _notes(self) -> Iterator[str]:
        yield self.fit.remembered("diagnostics", self._diagnostics)
        if self.covariance is not None:
            yield "The errors and tests use the covariance that was supplied."
        yield from (f"\n{trouble}" for trouble in regression_troubles(self.fit))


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
        return tidy.r_squared(self.fit)[0]

    @property
    def adj_r_squared(self) -> float:
        return tidy.r_squared(self.fit)[1]

    @property
    def fstatistic(self) -> pd.Series | None:
        fit = self.fit
        value, df = tidy.f_statistic(fit)
        if df and self.covariance is not None:
            slopes = np.eye(len(self.covariance) + 1)[fit.triangle.kept[-df:]]
            value = wald_statistic(fit, slopes, self.covariance) / df
        return pd.Series([value, df, fit.df], ["value", "numdf", "dendf"]) if df else None

    def _residuals(self) -> tuple[str, list[str], list[float]]:
        """The title, names and values of the residuals' line."""
        fit = self.fit
        stride = (
            1 if isinstance(fit.rows.source, Chunk) else 1 + fit.rows.size // _SAMPLED_RESIDUALS
        )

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
        title, names, values = fit.remembered("residuals", self._residuals)
        yield from ("Call:", self.call, f"\n{title}")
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
                f"{x:5.4g}".replace("nan", "NaN") for x in (*tidy.r_squared(fit), test.iloc[0])
            )
            (p,) = formats.format_p([f_tail(*test)], 4)
            yield f"Multiple R-squared:  {plain},\tAdjusted R-squared:  {adjusted}"
            yield f"F-statistic: {value} on {test.iloc[1]:.0f} and {fit.df} DF,  p-value: {p}"
        yield from self._notes()
        if fit.df and fit.estimates.deviance <= 1e-26 * extractors.null_deviance(fit):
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

    def _parts(self) -> Iterable[Part]:
        fit, design = self.fit, self.fit.design
        yield from ("Call:", self.call, *self._coefficient_parts())
        dispersion = format_number(self.dispersion).replace("NA", "NaN")
        yield f"\n(Dispersion parameter for {fit.family.family} family taken to be {dispersion})"
        deviances = format_numbers([extractors.null_deviance(fit), fit.estimates.deviance], 5)
        dfs = [str(fit.count - design.intercept), str(fit.df)]
        for name, deviance, df in zip(
            ("\n    Null", "Residual"), _aligned(deviances), _aligned(dfs)
        ):
            yield f"{name} deviance: {deviance}  on {df}  degrees of freedom"
        yield from deleted_rows(fit)
        yield f"AIC: {format_number(extractors.aic(fit), 5)}"
        yield f"\nNumber of Fisher Scoring iterations: {fit.estimates.iterations}"
        if design.classes and fit.family.kind == "binomial":
            success = design.classes[1]
            yield f'\nThe model is for the probability that {design.response} is "{success}".'
        yield from self._notes()


def _aligned(texts: list[str]) -> list[str]:
    return [text.rjust(max(map(len, texts))) for text in texts]
