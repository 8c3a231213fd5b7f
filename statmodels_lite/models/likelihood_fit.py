"""The fit of a `RowLikelihood`, which supplies every capability from it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from ..design.request import Request
from ..engine.blocks import Block
from ..engine.factor import Factorisation, factorise_design
from ..engine.new_rows import borrowing
from ..engine.parameters import Parameters
from ..engine.prepare import prepare
from ..engine.rows import Rows
from ..engine.separation import Separation
from ..errors import FitError, choose
from ..inference.capabilities import Conventions, Estimates, Profile, Submodel
from ..inference.coefficients import full_table, given_covariance, without_aliased
from ..inference.scales import Scale
from ..inference.simulation import simulate_classes
from ..inference.tidy import likelihood_figures
from ..numerics.arrays import Floats, is_whole
from ..numerics.digits import format_number
from ..numerics.families import gaussian
from ..report import formats
from ..report.document import Part, Printed
from ..storage.estimates import factor_from, factor_state
from . import components
from .likelihood import (
    Maximum,
    RowLikelihood,
    maximise,
    objective,
    parameters_of,
    quadratic_at,
    to_coefficients,
)
from .methods import WithClasses, WithLikelihood, WithPredictor, WithScores
from .notes import coding_notes, convergence_troubles, deleted_rows
from .responses import check_outcome, unused_classes, with_response_for


class _Supplies:
    """What a model of this kind may set, and what follows from it. None of it is for users."""

    likelihood_type: ClassVar[type[RowLikelihood]]
    remedy_for_separation: ClassVar[str] = ""
    rows: Rows
    options: dict[str, Any]

    @classmethod
    def rows_of(cls, request: Request) -> Rows:
        return with_response_for(gaussian, prepare(request))

    @cached_property
    def likelihood(self) -> RowLikelihood:
        return self.likelihood_type(self.rows.design, **self.options)

    def observed(self, block: Block) -> Floats:
        """Outcomes × rows, to compare with the means."""
        return block.y[None]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LikelihoodFit(_Supplies, WithLikelihood, WithScores, WithPredictor):
    """Weights count cases."""

    row_arguments = ("weights", "offset")
    conventions = Conventions(waldtest="Chisq", single_terms=("Df", "AIC", "LRT"))
    maximum: Maximum
    weight: float  # of all rows

    @classmethod
    def estimate(cls, request: Request, **options: Any) -> Self:
        rows = cls.rows_of(request)
        count, weight = (
            check_outcome(rows)[:2] if rows.design.has_weights else (rows.size, rows.size)
        )
        with rows.sparing_blas():
            maximum = maximise(rows, cls.likelihood_type(rows.design, **options), weight / count)
        return cls(
            rows=rows, request=request, options=options, count=count, weight=weight, maximum=maximum
        )

    @property
    def converged(self) -> bool:
        return self.maximum.converged

    @property
    def iter(self) -> int:
        return self.maximum.iterations

    # Coefficients

    @cached_property
    def estimates(self) -> Estimates:
        maximum, likelihood, width = self.maximum, self.likelihood, self.design.width
        plain = self.parameters.coefficients(maximum.point)
        plain[np.add.outer(width * np.arange(likelihood.equations), self.factor.aliased)] = np.nan
        root = self.parameters.coefficients(maximum.root)
        root[~root.any(axis=1) & ~np.isnan(plain)] = np.nan  # The likelihood is flat in these.
        names, values, root = (
            likelihood.names,
            likelihood.reported(plain),
            likelihood.reported(root),
        )
        return Estimates(names, pd.Index(names, object), values, root, maximum.separation)

    @property
    def sample_size(self) -> float:
        return int(self.weight) if self.weight % 1 == 0 else self.weight

    @property
    def df_total(self) -> float:
        return self.sample_size

    # Likelihood

    @property
    def description(self) -> str:
        return self.fitter

    @property
    def residual_deviance(self) -> float:
        return self.maximum.deviance

    def log_likelihood(self) -> tuple[float, int]:
        return -self.maximum.deviance / 2, self.rank

    def _as_submodel(self, rows: Rows, maximum: Maximum) -> Submodel:
        parameters = maximum.parameters
        predictors = partial(parameters.predictors, maximum.point)
        row_values = predictors, parameters.equations + parameters.extras
        return Submodel(maximum.deviance, parameters.size, rows, row_values=row_values)

    @property
    def whole(self) -> Submodel:
        return self._as_submodel(self.rows, self.maximum)

    def submodel(self, terms: Sequence[int]) -> Submodel:
        if len(terms) == len(self.design.terms):
            return self.whole
        rows = self.rows.using(self.design.with_terms(terms))
        found = maximise(rows, self.likelihood, self.weight / self.count, finds_separation=False)
        if not found.converged and not self.separation:
            names = " + ".join(term.label for term in rows.design.terms) or "1"
            raise FitError(f"The submodel ~ {names} did not converge.")
        return self._as_submodel(rows, found)

    def profile(self) -> Profile:
        likelihood, parameters = self.likelihood, self.parameters
        deviance = objective(self.rows.for_many_passes(), likelihood, parameters)
        start = parameters.whiten(self.maximum.point)
        return Profile(deviance, start, to_coefficients(likelihood, parameters))

    def score_statistic(self, smaller: Submodel, larger: Submodel) -> float:
        assert smaller.row_values
        rows, predictors = borrowing(larger.rows, smaller.rows, *smaller.row_values)
        parameters = parameters_of(self.likelihood, rows, factorise_design(rows))
        local = quadratic_at(rows, self.likelihood, parameters, predictors)
        return float(local.effects @ local.effects) if local else np.nan

    # Scores

    @property
    def parameters(self) -> Parameters:
        return self.maximum.parameters

    @property
    def bread(self) -> Floats:
        return self.estimates.root @ self.parameters.whiten(self.maximum.root).T

    @cached_property
    def _has_whole_weights(self) -> bool:
        """Other weights cannot count cases, so as in R, they scale a row that is one case."""
        if not self.design.is_weighted:
            return False
        return not self.rows.fold(lambda b: np.count_nonzero(~is_whole(b.numbers("(weights)"))), 0)

    def case_count(self) -> float:
        if not self._has_whole_weights:
            return self.count
        return self.rows.fold(lambda b: b.numbers("(weights)")[b.weighted(1.0) > 0].sum(), 0)

    def _per_case(self, block: Block) -> Any:
        """The weight of one case in each row."""
        if self._has_whole_weights:
            return 1.0 if block.trials is None else block.trials
        return block.weighted(1.0)

    def scores(self, block: Block) -> Floats:
        slopes = self.likelihood.derivatives(block, self.predictors(block)).slopes
        return np.where(block.weighted(1.0) > 0, slopes * self._per_case(block), 0)

    def cases(self, block: Block) -> Floats | None:
        return block.numbers("(weights)") if self._has_whole_weights else None

    @cached_property
    def _covariance_with_whitened(self) -> Floats:
        return self.maximum.root @ self.parameters.whiten(self.maximum.root).T

    def leverage(self, block: Block) -> Floats:
        """The trace of a case's share of the information, for each equation."""
        information = self.likelihood.derivatives(block, self.predictors(block)).information
        trace = self.parameters.traces(block, information, self._covariance_with_whitened)
        own = trace * self._per_case(block) / self.parameters.equations
        return np.where(block.weighted(1.0) > 0, own, 0)

    # Predictor

    @property
    def factor(self) -> Factorisation:
        return self.parameters.factor

    def means(self, block: Block) -> Floats:
        return self.likelihood.means(self.predictors(block))

    @property
    def point(self) -> Floats:
        return self.maximum.point

    @property
    def point_root(self) -> Floats:
        return self.maximum.root

    def as_coefficients(self, point: Floats) -> Floats:
        return self.likelihood.reported(super().as_coefficients(point))

    @property
    def scales(self) -> dict[str, Scale]:
        return self.likelihood.scales()

    def forecast(self, block: Block) -> Any:
        return np.repeat(self.means(block)[:1], 2, axis=0)

    def predict(self, newdata: Any = None) -> Any:
        """The mean response of each row."""
        rows = self.rows_for(newdata)
        return rows.per_row(self.where_estimable(rows, self.means))

    def residuals(self, type: str = "response") -> Any:
        """The response less its mean. For classes, each one's indicator less its probability."""
        choose("type", type, ("response",))
        columns = self.outcomes if len(self.outcomes) > 1 else None
        return self.rows.per_row(lambda block: self.observed(block) - self.means(block), columns)

    # Printing and saving

    def _components(self) -> components.Components:
        return super()._components() | components.OF_LIKELIHOOD

    def troubles(self) -> Iterator[str]:
        return convergence_troubles(self, self.converged, self.iter, self.remedy_for_separation)

    def overview(self) -> dict[str, Any]:
        return {"edf": self.rank} | likelihood_figures(self)

    def summary(self, vcov: Any = None) -> LikelihoodSummary:
        """The fit with its errors. For others, `vcov` is a matrix or a function like `vcov_hc`."""
        return LikelihoodSummary(self, given_covariance(self, vcov))

    def _estimate_parts(self) -> Iterable[Part]:
        return [
            "\nCoefficients:",
            formats.named_vector(self.estimates.names, self.estimates.values),
        ]

    def _closing_parts(self) -> Iterable[Part]:
        yield f"\nResidual Deviance: {format_number(self.deviance())}"
        yield f"AIC: {format_number(self.aic())}"
        yield from deleted_rows(self)
        yield from (f"\n{trouble}" for trouble in self.troubles())

    def _parts(self) -> Iterable[Part]:
        return ["Call:", self.call, *self._estimate_parts(), *self._closing_parts()]

    def state(self) -> dict[str, Any]:
        maximum = self.maximum
        return {
            "factor": factor_state(self.factor),
            "point": maximum.point,
            "covariance_root": maximum.root,
            "deviance": maximum.deviance,
            "cases": self.weight,
            "iterations": maximum.iterations,
            "converged": maximum.converged,
            "infinite": list(maximum.separation.infinite),
            "unbounded_directions": maximum.separation.directions,
        }

    @classmethod
    def restored(
        cls, rows: Rows, options: dict[str, Any], state: Mapping[str, Any]
    ) -> dict[str, Any]:
        likelihood = cls.likelihood_type(rows.design, **options)
        maximum = Maximum(
            parameters_of(likelihood, rows, factor_from(rows, state["factor"])),
            state["point"],
            state["covariance_root"],
            state["deviance"],
            state["iterations"],
            state["converged"],
            Separation(tuple(state["infinite"]), state["unbounded_directions"]),
        )
        return {"maximum": maximum, "weight": state["cases"]}


class ClassLikelihoodFit(LikelihoodFit, WithClasses):
    """The means are the probabilities of the classes."""

    @property
    def outcomes(self) -> Sequence[str]:
        return self.classes

    def probabilities(self, block: Block) -> Floats:
        return self.means(block)

    def observed(self, block: Block) -> Floats:
        return self.shares(block)

    forecast = WithClasses.forecast
    simulate = simulate_classes

    def predict(self, newdata: Any = None, type: str = "class") -> Any:
        """Each row's class, or with `type="probs"` the probability of every class."""
        is_class = choose("type", type, ("class", "probs")) == "class"
        return self.classify(newdata) if is_class else self.predict_proba(newdata)

    def warnings(self) -> Iterator[str]:
        yield from unused_classes(self.design)
        yield from super().warnings()


@dataclass(frozen=True, eq=False, repr=False)
class LikelihoodSummary(Printed, components.HasComponents):
    """`coefficients` has each estimate with its error and its test."""

    fit: LikelihoodFit
    covariance: Floats | None

    def _components(self) -> components.Components:
        own = components.OF_SUMMARY | {"standard.errors": lambda summary: summary.std_errors}
        return components.of_its_fit(*self.fit._components()) | own

    @cached_property
    def _table(self) -> pd.DataFrame:
        return full_table(self.fit, self.covariance, np.inf)

    @cached_property
    def coefficients(self) -> pd.DataFrame:
        return without_aliased(self.fit, self._table.copy())

    def coef(self) -> pd.DataFrame:
        return self.coefficients

    @cached_property
    def std_errors(self) -> Any:
        return self._table["Std. Error"].rename(None)

    def _body(self) -> Iterable[Part]:
        return [
            "\nCoefficients:",
            *formats.coefficient_table(self._table),
            *self.fit._closing_parts(),
        ]

    def _parts(self) -> Iterable[Part]:
        yield from ("Call:", self.fit.call, *self._body(), *coding_notes(self.fit))
        if self.covariance is not None:
            yield "\nThe errors and tests use the covariance that was supplied."
