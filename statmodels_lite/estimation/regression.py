"""The record of `lm` and `glm`, with its working rows, likelihood and submodels."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from ..data.blocks import Block
from ..errors import FitError
from ..numerics import newton, triangular
from ..numerics.arrays import Floats, Mask
from ..numerics.families import Family, gaussian
from ..numerics.lazy import lazy
from ..numerics.triangular import Triangle
from . import firth
from .decomposition import Decomposition, prior_root
from .irls import Control, irls
from .least_squares import Estimates
from .likelihood import Likelihood
from .records import LikelihoodModel, Submodel


class Working(NamedTuple):
    """A block of rows as the last least-squares step saw them."""

    mu: Floats
    root: Floats | float  # of the weights
    residual: Floats  # the working residual times `root`
    pearson: Floats


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Regression(LikelihoodModel):
    family: Family
    estimates: Estimates

    @property
    def fixed_dispersion(self) -> bool:  # type: ignore[override]
        return self.family.fixed_dispersion

    @property
    def is_penalised(self) -> bool:
        return self.options.get("method") == "firth"

    @property
    def description(self) -> str:
        return f"{self.family.family}, link: {self.family.link}"

    @property
    def decomposition(self) -> Decomposition:
        return self.estimates.decomposition

    @property
    def triangle(self) -> Triangle:
        return self.decomposition.triangle

    @property
    def rank(self) -> int:
        return self.triangle.rank

    @property
    def df_t(self) -> float:
        """The degrees of freedom of t statistics, infinite where they are z."""
        return np.inf if self.fixed_dispersion else self.df

    @property
    def likelihood(self) -> Likelihood:
        return Likelihood(self.rows, self.family)

    @lazy
    def has_error(self) -> Mask:
        """Which coefficients are neither aliased nor infinite."""
        mask = np.ones(len(self.estimates.working), dtype=bool)
        mask[[*self.triangle.aliased, *self.estimates.infinite]] = False
        return mask

    def mean(self, block: Block) -> Floats:
        return self.likelihood.means(self.estimates.working, block)[1]

    def working(self, block: Block) -> Working:
        return _working(self.likelihood, self.estimates, block)

    @property
    def dispersion(self) -> float:
        return self.remembered(
            "dispersion", lambda: self._dispersion(self.likelihood, self.estimates)
        )

    def _dispersion(self, likelihood: Likelihood, estimates: Estimates) -> float:
        df = self.count - estimates.decomposition.triangle.rank
        if self.fixed_dispersion or not df:
            return 1.0 if self.fixed_dispersion else np.nan
        return pearson_squares(likelihood, estimates) / df

    def log_likelihood(self) -> tuple[float, int]:
        parameters = self.rank + (not self.fixed_dispersion)
        return self.remembered("log_lik", self._log_likelihood), parameters

    def _log_likelihood(self) -> float:
        family, deviance = self.family, self.estimates.deviance
        if not family.has_likelihood:
            return np.nan
        if not family.fixed_dispersion and deviance == 0:
            return np.inf
        if family == gaussian and not self.design.is_weighted:
            return float(-self.count * (np.log(2 * np.pi * deviance / self.count) + 1) / 2)
        weight, density = float(self.count), family.distribution.log_density
        if family.kind in ("Gamma", "inverse.gaussian") and self.design.is_weighted:
            weight = self.rows.fold(lambda block: block.weighted(np.ones(block.size)).sum(), 0)

        def of_block(block: Block) -> float:
            weights = block.weighted(np.ones(block.size))
            trials = weights if block.trials is None else block.trials
            terms = density(block.y, self.mean(block), weights, trials, deviance / weight)
            return terms[weights > 0].sum()

        return float(self.rows.fold(of_block))

    @property
    def whole(self) -> Submodel:
        if self.is_penalised:
            return self.submodel(range(len(self.design.terms)))
        return Submodel(self.estimates.deviance, self.rank, lambda: self.dispersion)

    @property
    def objective(self) -> newton.Objective:
        quadratic = firth.penalised if self.is_penalised else Likelihood.quadratic
        return partial(
            quadratic, Likelihood(self.rows.for_many_passes(), self.family), self.triangle.aliased
        )

    def submodel(self, terms: Sequence[int]) -> Submodel:
        columns = self.design.columns_of(terms)
        if self.is_penalised:
            return self._penalised_submodel(columns)
        if len(columns) == self.design.layout.width:
            return self.whole
        if self.family != gaussian:
            return self.unpenalised_submodel(terms)
        # The factor has the cross-products of the rows, so it can stand in for them.
        rows = np.column_stack([self.triangle.root[:, columns], self.decomposition.effects])
        rank, unexplained = triangular.regress_last(rows, not len(self.triangle.aliased))
        deviance, df = self.estimates.deviance + unexplained, self.count - rank
        return Submodel(deviance, rank, lambda: deviance / df if df else np.nan)

    def unpenalised_submodel(self, terms: Sequence[int]) -> Submodel:
        likelihood = Likelihood(self.rows.using(self.design.with_terms(terms)), self.family)
        control = Control(
            self.options["epsilon"], max(self.options["maxit"], 25), finds_separation=False
        )
        found = irls(likelihood, control)
        if not found.converged and not self.estimates.infinite:
            names = " + ".join(self.design.terms[t].label for t in terms) or "1"
            raise FitError(
                f"The submodel ~ {names} did not converge. Fit again with a higher maxit."
            )
        rank = found.decomposition.triangle.rank
        return Submodel(found.deviance, rank, lambda: self._dispersion(likelihood, found))

    def _penalised_submodel(self, columns: list[int]) -> Submodel:
        """Hold the other coefficients at zero under the same penalty, so that deviances compare."""
        dropped = np.setdiff1d(self.triangle.kept, columns)
        start = self.estimates.working * (not len(dropped))
        held = np.eye(len(start))[dropped]
        best = newton.minimise(self.objective, start, firth.TOLERANCE, firth.MOST_STEPS, held)
        assert best is not None
        return Submodel(best.local.deviance, self.rank - len(dropped))


def _working(likelihood: Likelihood, estimates: Estimates, block: Block) -> Working:
    family, prior = likelihood.family, prior_root(block)
    eta, mu = likelihood.means(estimates.working, block)
    if family == gaussian:
        residual = block.y - mu if prior is None else (block.y - mu) * prior
        return Working(mu, 1.0 if prior is None else prior, residual, residual)
    root = likelihood.weighting(estimates.weighted_at, block)[0]
    pearson = (block.y - mu) / np.sqrt(family.distribution.variance(mu))
    residual = root * family.working(block.y, eta, mu)[1]
    return Working(mu, root, residual, pearson if prior is None else pearson * prior)


def pearson_squares(likelihood: Likelihood, estimates: Estimates) -> float:
    if likelihood.family == gaussian:
        return estimates.deviance
    return float(
        likelihood.rows.fold(lambda b: np.sum(_working(likelihood, estimates, b).residual ** 2))
    )
