"""`glmer`: mixed models of binomial and Poisson responses."""

from dataclasses import dataclass
from typing import Any, Self, Unpack

import numpy as np

from ...design.request import Request, Shared
from ...engine.blocks import Block
from ...engine.groups import Groups, Term
from ...engine.prepare import prepare
from ...engine.rows import Rows
from ...errors import ArgumentError, DataError, FitError, check_number, listing
from ...numerics import covariance_search, tolerances, triangular
from ...numerics.arrays import Floats
from ...numerics.covariance_search import Minimum
from ...numerics.families import Family, binomial, poisson
from ...numerics.family_names import as_family
from ..base import request_for
from ..irls import Control, irls
from ..methods import WithClasses
from ..responses import check_outcome, with_response_for
from .fit import MixedFit
from .laplace import LaplaceDeviance
from .solution import searched, solution_of

_START = 0.7
# The variance of the latent error under each link.
_LATENT = {binomial: np.pi**2 / 3, binomial("probit"): 1.0, binomial("cloglog"): np.pi**2 / 6}


def _check_varies_within(rows: Rows, groups: Groups) -> None:
    for term in groups.terms:

        def outcomes(block: Block, term: Term = term) -> Floats:
            cases = map(block.weighted, (block.y, 1 - block.y))
            return np.array(
                [np.bincount(term.codes(block), own, len(term.levels)) for own in cases]
            )

        if "(Intercept)" in term.columns and not rows.fold(outcomes).all(axis=0).any():
            raise DataError(
                f"No level of {term.written.group} has both outcomes, so its variance has no "
                "finite estimate. Fit glm to one row of each level."
            )


def _covariance_root(deviance: LaplaceDeviance, best: Minimum) -> Floats:
    """As in lme4, from the Hessian in all parameters, so it allows for the variances' own
    errors."""
    hessian, count = (
        covariance_search.hessian(deviance, best.point, best.local) / 2,
        len(best.point.shape.shares),
    )
    if not np.isfinite(hessian).all():
        return best.local.details.root
    values, vectors = np.linalg.eigh(hessian[:count, :count])
    shared = (
        hessian[count:, :count]
        @ vectors[:, values > tolerances.SADDLE]
        / np.sqrt(values[values > tolerances.SADDLE])
    )
    own = hessian[count:, count:] - shared @ shared.T
    triangle = triangular.from_cross_products(own, np.zeros(len(own)))
    return triangle.inverse if triangle.rank == len(own) else best.local.details.root


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class GeneralizedMixedFit(MixedFit, WithClasses):
    fitter = "glmer"

    @classmethod
    def estimate(cls, request: Request, **options: Any) -> Self:
        family = None if options["family"] is None else as_family(options["family"])
        if family is None or family not in (poisson, *_LATENT):
            raise ArgumentError(
                "glmer needs a family: poisson, or binomial with the logit, probit or cloglog "
                "link. "
                "For a normal response use lmer, and for overdispersion a random effect for each "
                "row."
            )
        check_number("n_agq", nodes := options["n_agq"], 1, 100, whole=True)
        rows = with_response_for(family, prepare(request, is_mixed=True))
        count, groups = check_outcome(rows, family).rows, Groups.of(rows)
        if family.takes_trials:
            _check_varies_within(rows, groups)
        if nodes > 1 and groups.sizes.widths != (1,):
            raise ArgumentError(
                "n_agq above 1 is for a model with one random effect for each level of one factor."
            )
        with rows.sparing_blas(), np.errstate(all="ignore"):
            plain = irls(rows, family, Control(1e-6, 100))
            if infinite := [rows.design.names[j] for j in plain.separation.infinite]:
                raise FitError(
                    "Some outcomes are predicted perfectly, so the estimates of "
                    f"{listing(infinite)} are "
                    "infinite. Merge the levels concerned, or leave out those terms or rows."
                )
            deviance = LaplaceDeviance(rows, groups, plain, family, int(nodes))
            best = searched(deviance, _START)
            root = _covariance_root(deviance, best)
        weight = deviance.level_weights[0] * groups.sizes.levels[0]
        solution = solution_of(best, deviance.scaling, plain.factor, plain.point, root, weight)
        own: dict[str, Any] = {
            "family": family,
            "solution": solution,
            "groups": groups,
            "search": (deviance, best),
        }
        return cls(
            rows=rows,
            request=request,
            options={"family": family, "n_agq": int(nodes)},
            count=count,
            **own,
        )

    @property
    def is_classifier(self) -> bool:
        return self.family.takes_trials

    def probabilities(self, block: Block) -> Floats:
        (mu,) = self.means(block)
        return np.array([1 - mu, mu])

    def deviance(self) -> float:
        """As in lme4, the sum of the squared deviance residuals, given the groups' effects."""
        residuals = self._residuals("deviance")
        return self.figure(
            "conditional_deviance",
            lambda: float(self.rows.fold(lambda b: np.sum(residuals(b) ** 2))),
        )

    def _residual_variance(self, between: float) -> float:
        if self.family in _LATENT:
            return _LATENT[self.family]
        total, weight = self.figure(
            "count_and_weight", lambda: list(check_outcome(self.rows)[2:0:-1])
        )
        return float(np.log1p(weight / total))

    def _compute_figures(self) -> list[Any]:
        return [*super()._compute_figures(), self.deviance(), self.icc()]

    def _call_options(self) -> list[str]:
        return [
            f"family = {self.family}",
            *[f"nAGQ = {self.options['n_agq']}"] * (self.options["n_agq"] > 1),
        ]


def glmer(
    formula: str,
    data: Any = None,
    family: Family | str | None = None,
    *,
    n_agq: int = 1,
    weights: Any = None,
    offset: Any = None,
    **shared: Unpack[Shared],
) -> GeneralizedMixedFit:
    """A generalised linear mixed model, as in lme4.

    Parameters
    ----------
    formula, data, weights, offset, **shared
        As for `lmer`.
    family
        `poisson`, or `binomial` with the logit, probit or cloglog link.
    n_agq
        1 for Laplace's approximation, or the number of points of adaptive Gauss-Hermite quadrature,
        which is more accurate for small groups. That needs a single scalar random effect.

    Returns
    -------
    MixedFit
        As from `lmer`. A binomial one is also a classifier.

    References
    ----------
    Bates, Mächler, Bolker and Walker (2015). Fitting linear mixed-effects models using lme4.
    Journal of Statistical Software 67.

    Examples
    --------
    >>> fit = glmer("I(mpg > 25) ~ I(weight/1000) + (1 | year)", datasets.load("Auto"), binomial)
    >>> fit.summary().coefficients.round(3)
                    Estimate  Std. Error  z value  Pr(>|z|)
    (Intercept)       14.702       2.043    7.196       0.0
    I(weight/1000)    -5.755       0.769   -7.487       0.0
    """
    request = request_for("glmer", formula, data, shared, weights=weights, offset=offset)
    return GeneralizedMixedFit.estimate(request, family=family, n_agq=n_agq).with_warnings()
