"""What `lm`, `glm` and `glm_nb` share: a family, and a fit that ends in weighted least squares."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from ..engine.blocks import Block
from ..engine.factor import Factorisation, factorise
from ..engine.least_squares import Solution
from ..engine.new_rows import borrowing
from ..engine.rows import Rows
from ..engine.separation import Separation
from ..inference import extractors, influence
from ..inference.capabilities import Estimates, Profile, Submodel, Working
from ..numerics import triangular
from ..numerics.arrays import Floats
from ..numerics.families import Family, gaussian
from ..report import formats
from ..report.document import Part
from ..storage.estimates import factor_from, factor_state
from . import components
from .irls import Means
from .methods import WithWorkingFit


def working_rows(family: Family, solution: Solution, block: Block) -> Working:
    means, prior = Means(family, solution.point, block), block.root_weights
    eta, mu = means.eta, means.mu
    if family == gaussian:
        residual = block.y - mu if prior is None else (block.y - mu) * prior
        return Working(eta, mu, 1.0 if prior is None else prior, residual, residual)
    root = Means(family, solution.weighted_at, block).weighting()[0]
    pearson = (block.y - mu) / np.sqrt(family.variance(mu))
    residual = root * family.working(block.y, eta, mu)[1]
    return Working(eta, mu, root, residual, pearson if prior is None else pearson * prior)


def pearson_squares(rows: Rows, family: Family, solution: Solution) -> float:
    if family == gaussian:
        return solution.deviance
    return float(rows.fold(lambda b: np.sum(working_rows(family, solution, b).residual ** 2)))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class RegressionFit(WithWorkingFit):
    row_arguments = ("weights", "offset")
    family: Family
    solution: Solution

    coefficients = property(extractors.coef)
    fitted_values = property(extractors.fitted)
    leave_one_out = influence.leave_one_out

    @property
    def df_null(self) -> int:
        return self.count - self.design.intercept

    @property
    def iter(self) -> int:
        return self.solution.iterations

    @property
    def converged(self) -> bool:
        return self.solution.converged

    @property
    def null_deviance(self) -> float:
        """The deviance with only the intercept and the offset."""
        return self.figure("null_deviance", lambda: float(self._null_deviance()))

    def _null_deviance(self) -> float:
        raise NotImplementedError

    # Coefficients

    @cached_property
    def estimates(self) -> Estimates:
        design, solution = self.design, self.solution
        values = solution.coefficients.copy()
        values[self.factor.aliased] = np.nan
        root = self.factor.covariance_root
        return Estimates(design.names, design.labels, values, root, solution.separation)

    @property
    def rank(self) -> int:
        return self.factor.rank

    @property
    def fixed_dispersion(self) -> bool:
        return self.family.fixed_dispersion

    @property
    def dispersion(self) -> float:
        return self.figure("dispersion", partial(self._dispersion, self.rows, self.solution))

    def _dispersion(self, rows: Rows, solution: Solution) -> float:
        if self.fixed_dispersion:
            return 1.0
        df = self.count - solution.factor.rank
        return pearson_squares(rows, self.family, solution) / df if df else np.nan

    # Likelihood

    @property
    def description(self) -> str:
        return f"{self.family.family}, link: {self.family.link}"

    @property
    def kind(self) -> str:
        return repr(self.family)

    @property
    def residual_deviance(self) -> float:
        return self.solution.deviance

    def log_likelihood(self) -> tuple[float, int]:
        return self.figure("log_lik", self._log_likelihood), self.rank + self.family.has_scale

    def _log_likelihood(self) -> float:
        family, deviance = self.family, self.solution.deviance
        if not family.has_likelihood:
            return np.nan
        if family.has_scale and deviance == 0:
            return np.inf
        if family == gaussian and not self.design.is_weighted:
            return float(-self.count * (np.log(2 * np.pi * deviance / self.count) + 1) / 2)
        # R's estimate of the scale counts the rows of a gaussian fit, and the weights of others.
        size = float(self.count)
        if family.has_scale and family.name != "gaussian" and self.design.is_weighted:
            size = self.rows.fold(lambda block: block.total(np.ones(block.size)), 0)

        point, dispersion = self.point, deviance / size
        return float(self.rows.fold(lambda b: Means(family, point, b).log_likelihood(dispersion)))

    def _as_submodel(self, rows: Rows, solution: Solution) -> Submodel:
        def row_values(block: Block) -> list[Any]:
            working = working_rows(self.family, solution, block)
            residual = self.family.working(block.y, working.eta, working.mu)[1]
            return [working.root + 0 * residual, residual]

        dispersion = partial(self._dispersion, rows, solution)
        return Submodel(solution.deviance, solution.factor.rank, rows, dispersion, (row_values, 2))

    @property
    def whole(self) -> Submodel:
        return self._as_submodel(self.rows, self.solution)._replace(
            dispersion=lambda: self.dispersion
        )

    def submodel(self, terms: Sequence[int]) -> Submodel:
        """Of a linear model. Its factor has the rows' cross-products, and stands in for them."""
        columns = self.design.columns_of(terms)
        if len(columns) == self.design.width:
            return self.whole
        stand_in = np.column_stack([self.factor.triangle.root[:, columns], self.factor.effects])
        rank, unexplained = triangular.regress_last(stand_in, not len(self.factor.aliased))
        deviance, df = self.solution.deviance + unexplained, self.count - rank
        return Submodel(deviance, rank, self.rows, lambda: deviance / df if df else np.nan)

    def profile(self) -> Profile | None:
        return None

    def score_statistic(self, smaller: Submodel, larger: Submodel) -> float:
        """What the larger design explains of the smaller fit's working residuals."""
        if self.family == gaussian:
            return smaller.deviance - larger.deviance
        assert smaller.row_values
        rows, values = borrowing(larger.rows, smaller.rows, *smaller.row_values)

        def weighting(block: Block) -> tuple[Floats, list[Floats]]:
            root, residual = values(block)
            return root, [residual]

        return float(np.sum(factorise(rows, weighting).effects[int(rows.design.intercept) :] ** 2))

    def misfit(self, models: Sequence[Submodel]) -> Floats:
        if self.family.name != "gaussian":
            return super().misfit(models)
        return self.count * np.log(np.array([model.deviance for model in models]) / self.count)

    # Predictor and working fit

    @property
    def factor(self) -> Factorisation:
        return self.solution.factor

    @property
    def point(self) -> Floats:
        return self.solution.point

    def means(self, block: Block) -> Floats:
        return Means(self.family, self.point, block).mu[None]

    def forecast(self, block: Block) -> Any:
        (mu,) = self.means(block)
        return np.rint(mu) if self.family.takes_trials else mu, mu

    def working(self, block: Block) -> Working:
        return working_rows(self.family, self.solution, block)

    def next_step(self, block: Block) -> tuple[Floats, Sequence[Floats]]:
        return Means(self.family, self.point, block).weighting()

    def pearson_squares(self) -> float:
        return pearson_squares(self.rows, self.family, self.solution)

    # Printing and saving

    def _components(self) -> components.Components:
        return super()._components() | components.OF_REGRESSION

    def _coefficient_parts(self) -> Iterable[Part]:
        if not self.design.names:
            return ["\nNo coefficients"]
        table = formats.named_vector(self.design.names, self.estimates.values, 4, gap=2)
        return ["\nCoefficients:", table]

    def state(self) -> dict[str, Any]:
        solution = self.solution
        return {
            "factor": factor_state(solution.factor),
            "point": solution.point,
            "coefficients": solution.coefficients,
            "deviance": solution.deviance,
            "iterations": solution.iterations,
            "converged": solution.converged,
            "infinite": list(solution.separation.infinite),
            "unbounded_directions": solution.separation.directions,
            "on_boundary": solution.on_boundary,
        }

    @classmethod
    def restored(
        cls, rows: Rows, options: dict[str, Any], state: Mapping[str, Any]
    ) -> dict[str, Any]:
        solution = Solution(
            factor_from(rows, state["factor"]),
            state["point"],
            state["coefficients"],
            state["deviance"],
            iterations=state["iterations"],
            converged=state["converged"],
            separation=Separation(tuple(state["infinite"]), state["unbounded_directions"]),
            on_boundary=state["on_boundary"],
        )
        return {"family": options.get("family", gaussian), "solution": solution}
