"""`lm` and `glm`."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self, Unpack

import numpy as np

from ..data.blocks import Block
from ..data.prepare import prepare
from ..data.request import Request
from ..errors import ModelError, choose, listing
from ..estimation.firth import firth
from ..estimation.irls import Control, irls
from ..estimation.least_squares import Estimates, least_squares
from ..estimation.likelihood import Likelihood
from ..estimation.outcome import check_outcome, check_response_shape, default_family
from ..estimation.regression import Regression
from ..evaluation.classifier import Classifier
from ..inference import (
    anova,
    assumptions,
    coefficients,
    collinearity,
    diagnosis,
    extractors,
    hypothesis,
    influence,
    intervals,
    outliers,
    prediction,
    sandwich,
    selection,
    tidy,
)
from ..numerics.arrays import Floats
from ..numerics.families import Family, as_family, binomial, gaussian
from ..plots import effects
from ..plots import residuals as residual_plots
from ..report import formats
from ..report.document import Part
from .base import Fit, Shared, request_for
from .notes import announce, deleted_rows, regression_troubles
from .regression_summary import GeneralizedSummary, LinearSummary


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class RegressionFit(Regression, Fit):
    row_arguments = ("weights", "offset")

    coef = extractors.coef
    fitted = extractors.fitted
    residuals = extractors.residuals
    df_residual = extractors.df_residual
    deviance = extractors.deviance
    sigma = extractors.sigma
    log_lik = extractors.log_lik
    aic = extractors.aic
    bic = extractors.bic
    null_deviance = property(extractors.null_deviance)
    vcov = coefficients.vcov
    coeftest = coefficients.coeftest
    coefficients = property(extractors.coef)
    fitted_values = property(extractors.fitted)
    confint = intervals.confint
    predict = prediction.predict
    guarded = prediction.where_estimable

    anova = anova.anova
    drop1 = selection.drop1
    add1 = selection.add1
    step = selection.step
    steps = property(selection.steps)
    linear_hypothesis = hypothesis.linear_hypothesis

    hatvalues = influence.hatvalues
    rstandard = influence.rstandard
    rstudent = influence.rstudent
    cooks_distance = influence.cooks_distance
    dffits = influence.dffits
    dfbeta = influence.dfbeta
    dfbetas = influence.dfbetas
    covratio = influence.covratio
    leave_one_out = influence.leave_one_out
    influence_measures = outliers.influence_measures
    outlier_test = outliers.outlier_test

    vif = collinearity.vif
    dwtest = assumptions.dwtest
    bptest = assumptions.bptest
    ncv_test = assumptions.ncv_test
    resettest = assumptions.resettest
    diagnose = diagnosis.diagnose
    vcov_hc = sandwich.vcov_hc
    vcov_cl = sandwich.vcov_cl
    newey_west = sandwich.newey_west

    glance = tidy.glance
    augment = tidy.augment
    tidy = tidy.tidy

    plot = residual_plots.plot
    plot_added_variables = residual_plots.plot_added_variables
    plot_effect = effects.plot_effect

    @property
    def df_null(self) -> int:
        return self.count - self.design.intercept

    @property
    def iter(self) -> int:
        return self.estimates.iterations

    @property
    def converged(self) -> bool:
        return self.estimates.converged

    @property
    def separation(self) -> tuple[str, ...]:
        """The names of the coefficients whose maximum-likelihood estimate is infinite."""
        return tuple(self.design.names[j] for j in self.estimates.infinite)

    def forecast(self, block: Block) -> Any:
        mu = self.mean(block)
        return np.rint(mu) if self.family.kind == "binomial" else mu, mu

    def announced(self) -> Self:
        announce(self.estimates, regression_troubles(self))
        return self

    def _worth_keeping(self) -> list[Callable[[], Any]]:
        return [*super()._worth_keeping(), self.glance]

    def _coefficient_parts(self) -> Iterable[Part]:
        if not self.design.names:
            return ["\nNo coefficients"]
        values = extractors.estimate_values(self)
        return ["\nCoefficients:", formats.named_vector(self.design.names, values, 4, gap=2)]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LinearFit(RegressionFit):
    """What `lm` returns."""

    fitter: ClassVar[str] = "lm"
    is_linear: ClassVar[bool] = True

    @classmethod
    def estimate(cls, request: Request, **options: Any) -> Self:
        rows = prepare(request)
        check_response_shape(rows.design, gaussian)
        count = check_outcome(rows).rows if rows.design.is_weighted else rows.size
        with rows.sparing_blas():
            estimates = least_squares(rows)
        return cls(
            rows=rows,
            request=request,
            options={},
            count=count,
            family=gaussian,
            estimates=estimates,
        )

    def summary(self, vcov: Any = None) -> LinearSummary:
        """R's summary. `vcov` gives other errors: a matrix, or a function such as `vcov_hc`.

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
        return LinearSummary.of(self, self.call, vcov)

    def _parts(self) -> Iterable[Part]:
        return ["Call:", self.call, *self._coefficient_parts()]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class GeneralizedFit(RegressionFit, Classifier):
    """What `glm` returns. A binomial one is also a classifier."""

    fitter: ClassVar[str] = "glm"

    @classmethod
    def estimate(cls, request: Request, **options: Any) -> Self:
        choose("method", options["method"], ("mle", "firth"))
        if not (options["epsilon"] > 0 and options["maxit"] >= 1):
            raise ModelError("epsilon must be positive, and maxit at least 1.")
        family = None if options["family"] is None else as_family(options["family"])
        rows = prepare(request)
        family = family or default_family(rows)
        check_response_shape(rows.design, family)
        count = check_outcome(rows, family).rows
        with rows.sparing_blas():
            estimates = _maximised(Likelihood(rows, family), options)
        options |= {"family": family, "start": None}
        return cls(
            rows=rows,
            request=request,
            options=options,
            count=count,
            family=family,
            estimates=estimates,
        )

    @property
    def is_classifier(self) -> bool:
        return self.family.kind == "binomial"

    def probabilities(self, block: Block) -> Floats:
        mu = self.mean(block)
        return np.array([1 - mu, mu])

    def summary(self, vcov: Any = None) -> GeneralizedSummary:
        """R's summary. `vcov` gives other errors: a matrix, or a function such as `vcov_hc`."""
        return GeneralizedSummary.of(self, self.call, vcov)

    def _call_options(self) -> list[str]:
        return [f"family = {self.family}", *['method = "firth"'] * self.is_penalised]

    def _parts(self) -> Iterable[Part]:
        null, residual, aic = map(
            formats.significant, (self.null_deviance, self.deviance(), self.aic())
        )
        yield f"Call:  {self.call}"
        yield from self._coefficient_parts()
        yield f"\nDegrees of Freedom: {self.df_null} Total (i.e. Null);  {self.df} Residual"
        yield from deleted_rows(self)
        yield f"Null Deviance:\t    {null}\nResidual Deviance: {residual} \tAIC: {aic}"
        yield from regression_troubles(self)


def _maximised(likelihood: Likelihood, options: dict[str, Any]) -> Estimates:
    family, start = likelihood.family, options.get("start")
    start = None if start is None else _working_start(start, likelihood)
    if options["method"] == "firth":
        if family != binomial:
            raise ModelError(f'method="firth" is for logistic regression, not {family}.')
        return firth(likelihood, start)
    if family == gaussian:
        return replace(least_squares(likelihood.rows), iterations=2)  # R needs a second to stop.
    return irls(likelihood, Control(options["epsilon"], int(options["maxit"])), start)


def _working_start(start: Any, likelihood: Likelihood) -> Floats:
    design, values = likelihood.rows.design, np.array(start, dtype=float, ndmin=1)
    if values.shape != (len(design.names),):
        raise ModelError(f"start needs a value for each of {listing(design.names)}.")
    return design.layout.to_working(np.nan_to_num(values))


def lm(
    formula: str, data: Any, *, weights: Any = None, offset: Any = None, **shared: Unpack[Shared]
) -> LinearFit:
    """Fit a linear model by least squares.

    Parameters
    ----------
    formula
        An R formula, such as "y ~ log(x) + group".
    data
        A pandas, Polars or Dask frame, an Arrow table, or a dict of columns.
    weights, offset
        An R expression over the data, or an array with a value for each of its rows.
    **shared
        `subset` is a mask, positions from 0, or a condition such as "year < 78". `contrasts` maps
        a factor to a name such as "contr.sum". `na_action` is "omit", "exclude" or "fail".
        `env` maps further names in the formula to values and functions.

    Examples
    --------
    >>> lm("mpg ~ horsepower + weight", datasets.load("Auto"))
    Call:
    lm(formula = mpg ~ horsepower + weight)
    <BLANKLINE>
    Coefficients:
    (Intercept)   horsepower       weight
      45.640211    -0.047303    -0.005794
    """
    request = request_for("lm", formula, data, shared, weights=weights, offset=offset)
    return LinearFit.estimate(request).announced()


def glm(
    formula: str,
    data: Any,
    family: Family | str | None = None,
    *,
    weights: Any = None,
    offset: Any = None,
    method: str = "mle",
    start: Any = None,
    epsilon: float = 1e-8,
    maxit: int = 25,
    **shared: Unpack[Shared],
) -> GeneralizedFit:
    """Fit a generalised linear model. It takes the arguments of `lm`, and these.

    Parameters
    ----------
    family
        A family or its name. By default binomial for two classes, and otherwise gaussian.
        The second class is the success.
    method
        "mle", or "firth" for bias-reduced logistic regression, which is finite under separation.
    start
        Starting values for the coefficients.
    epsilon, maxit
        Iteration stops when the deviance changes by less than this share, or after so many steps.

    Examples
    --------
    >>> glm("default ~ balance + student", datasets.load("Default"))
    Call:  glm(formula = default ~ balance + student, family = binomial)
    <BLANKLINE>
    Coefficients:
    (Intercept)      balance   studentYes
     -10.749496     0.005738    -0.714878
    <BLANKLINE>
    Degrees of Freedom: 9999 Total (i.e. Null);  9997 Residual
    Null Deviance:      2921
    Residual Deviance: 1572     AIC: 1578
    """
    if isinstance(data, Family):
        raise ModelError("The data comes second, and the family third: glm(formula, data, family).")
    request = request_for("glm", formula, data, shared, weights=weights, offset=offset)
    options = {
        "family": family,
        "method": method,
        "start": start,
        "epsilon": epsilon,
        "maxit": maxit,
    }
    return GeneralizedFit.estimate(request, **options).announced()
