"""`glm`."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self, Unpack

import numpy as np

from ..design.request import Request, Shared
from ..engine.blocks import Block
from ..engine.least_squares import Solution, least_squares
from ..engine.prepare import prepare
from ..engine.rows import Rows
from ..errors import ArgumentError, FitError, ModelError, check_number, choose, listing
from ..formula.labels import aligned
from ..inference.capabilities import Profile, Submodel
from ..inference.coefficients import given_covariance
from ..inference.tidy import likelihood_figures
from ..numerics.arrays import Floats
from ..numerics.families import Family, binomial, gaussian
from ..numerics.family_names import as_family
from ..numerics.progress import progress_bar
from ..report import formats
from ..report.document import Part
from . import components, firth
from .base import request_for
from .irls import Control, irls, mean_response, quadratic
from .methods import WithClasses
from .notes import convergence_troubles, deleted_rows
from .regression import RegressionFit
from .regression_summary import GeneralizedSummary
from .responses import check_outcome, default_family, with_response_for


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class GeneralizedFit(RegressionFit, WithClasses):
    """What `glm` returns. A binomial one is also a classifier."""

    fitter = "glm"

    @classmethod
    def estimate(cls, request: Request, **options: Any) -> Self:
        method, control = choose("method", options["method"], ("mle", "firth")), control_of(options)
        family = None if options["family"] is None else as_family(options["family"])
        rows = prepare(request)
        family = family or default_family(rows)
        rows = with_response_for(family, rows)
        count = check_outcome(rows, family).rows
        start = None if options["start"] is None else _starting_point(options["start"], rows)
        options |= {"family": family, "method": method, "start": None}
        with rows.sparing_blas():
            solution = _solve(rows, family, method, control, start)
        return cls(
            rows=rows,
            request=request,
            options=options,
            count=count,
            family=family,
            solution=solution,
        )

    @property
    def _is_penalised(self) -> bool:
        return self.options.get("method") == "firth"

    @property
    def is_classifier(self) -> bool:
        return self.family.takes_trials

    def probabilities(self, block: Block) -> Floats:
        (mu,) = self.means(block)
        return np.array([1 - mu, mu])

    @property
    def whole(self) -> Submodel:
        return self.submodel(range(len(self.design.terms))) if self._is_penalised else super().whole

    def submodel(self, terms: Sequence[int]) -> Submodel:
        if self._is_penalised:
            dropped = np.setdiff1d(self.factor.kept, self.design.columns_of(terms))
            deviance = self._penalised_deviance(np.eye(self.design.width)[dropped])
            return Submodel(deviance, self.rank - len(dropped), self.rows)
        if self.family == gaussian or len(terms) == len(self.design.terms):
            return super().submodel(terms)
        return self._refitted(terms)

    def _refitted(self, terms: Sequence[int]) -> Submodel:
        rows = self.rows.using(self.design.with_terms(terms))
        control = Control(
            self.options["epsilon"], max(int(self.options["maxit"]), Control.maxit), False
        )
        found = irls(rows, self.family, control)
        if not found.converged and not self.separation:
            names = " + ".join(term.label for term in rows.design.terms) or "1"
            raise FitError(
                f"The submodel ~ {names} did not converge. Fit again with a higher maxit."
            )
        return self._as_submodel(rows, found)

    def _null_deviance(self) -> float:
        design, family = self.design, self.family
        if design.offsets and design.intercept:
            return self._refitted([]).deviance
        mean = mean_response(self.rows)

        def half(block: Block) -> float:
            base = np.zeros(block.size) + (mean if design.intercept else block.offset)
            mu = base if design.intercept else family.functions.mean(base)
            return block.total(family.half_deviance(block.y, mu))

        return 2 * self.rows.fold(half, 0)

    def profile(self) -> Profile | None:
        if self.family == gaussian:
            return None
        if self.solution.on_boundary:
            raise FitError(
                f"Some means are at the edge of what {self.family} allows, so there is no profile."
            )
        rows, aliased = self.rows.for_many_passes(), self.factor.aliased
        objective = partial(quadratic, rows, self.family.minimised, aliased)
        if self._is_penalised:
            objective = partial(firth.penalised, rows, aliased)
        return Profile(objective, self.point, rows.coefficients(np.eye(self.design.width)))

    @property
    def criterion_follows_deviance(self) -> bool:
        return self.fixed_dispersion or self.family.name == "gaussian"

    def score_statistic(self, smaller: Submodel, larger: Submodel) -> float:
        if self._is_penalised:
            raise FitError('A Firth fit is tested by its penalised likelihood. Use test="Chisq".')
        return super().score_statistic(smaller, larger)

    def check_comparable(self) -> None:
        if self._is_penalised:
            raise FitError("Firth's penalty differs between fits. Use drop1 on the larger one.")

    def _penalised_deviance(self, combinations: Floats, values: Any = 0.0) -> float:
        values = values + np.zeros(len(combinations))
        return firth.least_deviance(self.rows, self.solution, combinations, values)

    def ratio_statistic(self, combinations: Floats, values: Floats) -> float | None:
        if not self._is_penalised or self.rows.is_loaded:
            return None
        return max(self._penalised_deviance(combinations, values) - self.whole.deviance, 0)

    def signed_roots(self) -> Floats | None:
        def compute() -> Floats | None:
            if self.rows.is_loaded:
                return None
            rises, least = np.full(self.design.width, np.nan), self.whole.deviance
            with progress_bar("Likelihood ratios", self.rank) as bar:
                for j in self.factor.kept:
                    rises[j] = self._penalised_deviance(np.eye(1, len(rises), j)) - least
                    bar.update()
            return np.copysign(np.sqrt(np.maximum(rises, 0)), self.solution.coefficients)

        return self.figure("signed_roots", compute) if self._is_penalised else None

    def troubles(self) -> Iterator[str]:
        remedy = 'use logistic regression with method="firth", or ' * self.family.takes_trials
        yield from convergence_troubles(self, self.converged, self.iter, remedy, "Raise maxit.")
        if self.solution.on_boundary:
            yield (
                f"Some fitted means are at the edge of what {self.family} allows, so the errors "
                "and tests do not hold.\nUse the family's default link."
            )

    def overview(self) -> dict[str, Any]:
        return {"null_deviance": self.null_deviance, "df_null": self.df_null} | likelihood_figures(
            self
        )

    def summary(self, vcov: Any = None, *, dispersion: float | None = None) -> GeneralizedSummary:
        """R's summary.

        Parameters
        ----------
        vcov
            Another covariance for the errors: a matrix, or a function such as `vcov_hc`.
        dispersion
            A known dispersion for the errors, whose tests are then z.

        Examples
        --------
        >>> fit = glm("Advertising ~ US", datasets.load("Carseats"), poisson)
        >>> fit.summary(dispersion=4).std_errors.round(3)
        (Intercept)    0.236
        USYes          0.239
        dtype: float64
        """
        if dispersion is not None:
            check_number("dispersion", dispersion, 0)
            if vcov is not None:
                raise ArgumentError("Give vcov or dispersion, not both.")
        return GeneralizedSummary(self, given_covariance(self, vcov), dispersion)

    def _components(self) -> components.Components:
        return super()._components() | components.OF_GLM

    def _summary_end(self) -> Iterable[Part]:
        return ()

    def _call_options(self) -> list[str]:
        return [f"family = {self.family}", *['method = "firth"'] * self._is_penalised]

    def _parts(self) -> Iterable[Part]:
        null, residual, aic = map(
            formats.significant, (self.null_deviance, self.deviance(), self.aic())
        )
        yield f"Call:  {self.call}"
        yield from self._coefficient_parts()
        yield f"\nDegrees of Freedom: {self.df_null} Total (i.e. Null);  {self.df} Residual"
        yield from deleted_rows(self)
        yield f"Null Deviance:\t    {null}\nResidual Deviance: {residual} \tAIC: {aic}"
        yield from self.troubles()


def read_control(control: Any, is_given_apart: bool) -> dict[str, Any]:
    if control is None:
        return {}
    if not isinstance(control, Mapping) or is_given_apart:
        raise ArgumentError("control is a dict, and stands in place of epsilon and maxit.")
    if unknown := [
        k for k, v in control.items() if k not in ("epsilon", "maxit") and (k != "trace" or v)
    ]:
        raise ArgumentError(f"control takes epsilon and maxit, not {listing(unknown)}.")
    return {name: value for name, value in control.items() if name != "trace"}


def control_of(options: dict[str, Any]) -> Control:
    check_number("epsilon", options["epsilon"], 0)
    check_number("maxit", options["maxit"], 1, whole=True)
    if not options["epsilon"]:
        raise ArgumentError("epsilon must be positive.")
    return Control(options["epsilon"], int(options["maxit"]))


def _solve(
    rows: Rows, family: Family, method: str, control: Control, start: Floats | None
) -> Solution:
    if method == "firth":
        if family != binomial:
            raise ModelError(f'method="firth" is for logistic regression, not {family}.')
        if control.maxit < Control.maxit or control.epsilon > Control.epsilon:
            raise ArgumentError("A Firth fit always runs to the end. Leave out epsilon and maxit.")
        return firth.firth(rows, start)
    if family == gaussian:
        return replace(least_squares(rows), iterations=2)  # R needs a second to stop.
    return irls(rows, family, control, start)


def _starting_point(start: Any, rows: Rows) -> Floats:
    names = rows.design.names
    values = np.array(aligned("start", start, names), dtype=float, ndmin=1)
    if values.shape != (len(names),):
        raise ArgumentError(f"start needs a value for each of {listing(names)}.")
    return rows.point(np.nan_to_num(values))


def glm(
    formula: str,
    data: Any = None,
    family: Family | str | None = None,
    *,
    weights: Any = None,
    offset: Any = None,
    method: str = "mle",
    start: Any = None,
    epsilon: float = 1e-8,
    maxit: int = 25,
    control: Mapping[str, Any] | None = None,
    **shared: Unpack[Shared],
) -> GeneralizedFit:
    """Fit a generalised linear model.

    Parameters
    ----------
    formula, data, weights, offset, **shared
        As for `lm`.
    family
        A family or its name. By default binomial for two classes, and otherwise gaussian.
        The second class is the success.
    method
        "mle", or "firth" for bias-reduced logistic regression, which is finite under separation.
    start
        Starting values for the coefficients, in order or by name.
    epsilon, maxit
        Iteration stops when the deviance changes by less than this share, or after so many steps.
    control
        Those two in a dict, as R's `glm.control` holds them.

    Returns
    -------
    GeneralizedFit
        With the methods of an `lm`. A binomial one also has `classify`, `confusion_matrix` and
        `roc`.

    References
    ----------
    McCullagh and Nelder (1989). Generalized Linear Models. Chapman and Hall.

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
        raise ArgumentError(
            "The data comes second, and the family third: glm(formula, data, family)."
        )
    request = request_for("glm", formula, data, shared, weights=weights, offset=offset)
    options = {
        "family": family,
        "method": method,
        "start": start,
        "epsilon": epsilon,
        "maxit": maxit,
    }
    options |= read_control(control, (epsilon, maxit) != (1e-8, 25))
    return GeneralizedFit.estimate(request, **options).with_warnings()
