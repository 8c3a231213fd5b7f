"""What `lm` returns for one response."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ..design.request import Request
from ..engine.least_squares import least_squares
from ..engine.prepare import prepare
from ..engine.rows import Rows
from ..inference.capabilities import Conventions, HasSquares
from ..inference.coefficients import given_covariance
from ..inference.tidy import likelihood_figures
from ..numerics.arrays import Floats, Ints
from ..numerics.distributions import f_tail
from ..numerics.families import gaussian
from ..report.document import Part
from . import components
from .base import Fit
from .regression import RegressionFit
from .regression_summary import LinearSummary, explained_squares, f_statistic, r_squared
from .responses import check_outcome, with_response_for
from .tukey import tukey_hsd
lazy from .lm import linear_fit  # which knows every kind, and so imports this file


class ByFormula(Fit):
    """A fit by `lm`, `aov` or `manova`, whose kind follows from its formula."""

    @property
    def _function(self) -> str:
        return self.fitter.partition(" ")[0]

    @property
    def call(self) -> str:
        return self._function + super().call.removeprefix(self.fitter)

    def _estimated_anew(self, request: Request, **options: Any) -> Any:
        return linear_fit(self._function, request)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LinearFit(ByFormula, RegressionFit, HasSquares):
    """What `lm` returns."""

    fitter = "lm"
    conventions = Conventions(
        test="F",
        coeftest_uses_t=True,
        cluster_type="HC1",
        residual_type="response",
        analysis="Analysis of Variance Table",
        marginal_analysis="Anova Table",
        comparison=("Res.Df", "RSS", "Df", "Sum of Sq"),
        single_terms=("Df", "Sum of Sq", "RSS", "AIC"),
    )

    @classmethod
    def estimate(cls, request: Request, **options: Any) -> Self:
        return cls._of_rows(prepare(request), request)

    @classmethod
    def _of_rows(cls, rows: Rows, request: Request) -> Self:
        rows = with_response_for(gaussian, rows)
        count = check_outcome(rows).rows if rows.design.is_weighted else rows.size
        with rows.sparing_blas():
            solution = least_squares(rows)
        return cls(
            rows=rows, request=request, options={}, count=count, family=gaussian, solution=solution
        )

    tukey_hsd = tukey_hsd

    def _components(self) -> components.Components:
        return super()._components() | components.OF_LM

    def squares_by_term(self) -> tuple[Floats, Ints]:
        term_of, size = self.design.terms_of(self.factor.kept), len(self.design.terms) + 1
        squares = np.bincount(term_of, self.factor.effects[:, 0] ** 2, size)
        return squares[1:].astype(float), np.bincount(term_of, minlength=size)[1:]

    def criterion(self, k: float) -> float:
        return float(self.misfit([self.whole])[0] + k * self.rank)

    def _null_deviance(self) -> float:
        return self.residual_deviance + explained_squares(self)

    def overview(self) -> dict[str, Any]:
        (plain, adjusted), (statistic, df) = r_squared(self), f_statistic(self)
        return {
            "r_squared": plain,
            "adj_r_squared": adjusted,
            "sigma": self.sigma(),
            "statistic": statistic,
            "p_value": f_tail(statistic, df, self.df),
            "df": df or np.nan,
        } | likelihood_figures(self)

    def summary(self, vcov: Any = None) -> LinearSummary:
        """R's summary.

        Parameters
        ----------
        vcov
            Other errors: a matrix, a function such as `vcov_hc`, a name such as "HC3", or "~ firm".

        Returns
        -------
        Summary
            It prints as in R. That of a regression has the table `coefficients`.

        Examples
        --------
        >>> lm("mpg ~ horsepower + weight", datasets.load("Auto")).summary()
        Call:
        lm(formula = mpg ~ horsepower + weight)
        <BLANKLINE>
        Residuals:
             Min       1Q   Median       3Q      Max
        -11.0762  -2.7340  -0.3312   2.1752  16.2601
        <BLANKLINE>
        Coefficients:
                      Estimate Std. Error t value Pr(>|t|)
        (Intercept) 45.6402108  0.7931958  57.540  < 2e-16 ***
        horsepower  -0.0473029  0.0110851  -4.267 2.49e-05 ***
        weight      -0.0057942  0.0005023 -11.535  < 2e-16 ***
        ---
        Signif. codes:  0 ‘***’ 0.001 ‘**’ 0.01 ‘*’ 0.05 ‘.’ 0.1 ‘ ’ 1
        <BLANKLINE>
        Residual standard error: 4.24 on 389 degrees of freedom
        Multiple R-squared:  0.7064,    Adjusted R-squared:  0.7049
        F-statistic: 467.9 on 2 and 389 DF,  p-value: < 2.2e-16
        <BLANKLINE>
        Largest VIF: 3.959 (horsepower)
        Largest hat value: 0.09501 (row 13)
        Largest studentized residual: 3.915 (row 320)
        """
        return LinearSummary(self, given_covariance(self, vcov))

    def _parts(self) -> Iterable[Part]:
        return ["Call:", self.call, *self._coefficient_parts()]
