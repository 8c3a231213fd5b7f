"""`glm_nb`: a negative binomial `glm` whose theta is estimated too.

The coefficients and theta are orthogonal in the information, so fitting each in turn, with the
other held, converges in a few rounds.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Self, Unpack

import numpy as np
import pandas as pd
from scipy import special

from ..design.request import Request, Shared
from ..engine.blocks import Block
from ..engine.least_squares import Solution
from ..engine.prepare import prepare
from ..engine.rows import Rows
from ..errors import ArgumentError, check_number
from ..inference.capabilities import Conventions
from ..numerics import tolerances
from ..numerics.arrays import Floats
from ..numerics.digits import format_number
from ..numerics.families import Family, NegativeBinomial, poisson
from ..report.document import Part
from . import components
from .base import request_for
from .glm import GeneralizedFit, control_of, read_control
from .irls import Control, Means, irls
from .responses import check_outcome, with_response_for

_MOST_ROUNDS = 100
_LONGEST_STEP = 2  # in log theta
# Beyond this multiple of the mean, theta adds less to the variance than its score can resolve.
_POISSON_LIMIT = 1e6
_HIGH_THETA = 10


def _family(link: str, theta: float) -> NegativeBinomial:
    return NegativeBinomial("log", theta, is_estimated=True)(link)


def _moment_estimate(rows: Rows, family: Family, point: Floats) -> float:
    """From Poisson means. It is infinite when Poisson's is a peak of the likelihood."""

    def sums(block: Block) -> tuple[float, float]:
        mu = Means(family, point, block).mu
        return block.total(mu * mu), block.total((block.y - mu) ** 2 - block.y)

    squares, excess = rows.fold(sums)
    return squares / excess if excess > 0 else np.inf


def _derivatives(rows: Rows, family: NegativeBinomial, point: Floats) -> tuple[float, float]:
    """The score and the information of theta."""
    theta = family.theta

    def sums(block: Block) -> tuple[float, float]:
        y, mu = block.y, Means(family, point, block).mu
        codes, values = pd.factorize(y)  # Counts repeat, and these functions are slow.
        weights = np.bincount(codes, block.weights)
        score = weights @ (special.digamma(theta + values) - special.digamma(theta))
        curvature = weights @ (special.zeta(2, theta) - special.zeta(2, theta + values))
        gap = (mu - y) / (mu + theta)
        score += block.total(gap - np.log1p(mu / theta))
        return score, curvature - block.total((mu / theta - gap) / (mu + theta))

    return rows.fold(sums)


class _Peak(NamedTuple):
    family: NegativeBinomial
    solution: Solution
    theta_error: float


def _climb(rows: Rows, limit: _Peak, control: Control, theta: float, most: float) -> _Peak | None:
    """The peak of the likelihood that is reached from a theta, unless it lies beyond `most`."""
    solution, separation = limit.solution, limit.solution.separation
    control = replace(control, finds_separation=False)
    for _ in range(_MOST_ROUNDS):
        if theta > most:
            return None
        family = _family(limit.family.link, theta)
        # Under separation, run after run would move the infinite estimates ever further out.
        start = limit.solution if separation.infinite else solution
        solution = irls(rows, family, control, start.point)
        score, information = _derivatives(rows, family, solution.point)
        if converged := information > 0 and score**2 / information < tolerances.NEWTON_GAIN / 100:
            break
        curvature = theta * information - score  # in log theta, divided by theta
        step = score / curvature if curvature > 0 else np.sign(score)
        theta *= np.exp(np.clip(step, -_LONGEST_STEP, _LONGEST_STEP))
    converged = bool(converged and (solution.converged or separation.infinite))
    solution = replace(solution, separation=separation, converged=converged)
    return _Peak(family, solution, float(information**-0.5) if information > 0 else np.nan)


def _height(rows: Rows, peak: _Peak) -> float:
    return rows.fold(lambda block: Means(peak.family, peak.solution.point, block).log_likelihood())


def _maximum(rows: Rows, link: str, control: Control, theta: float | None, mean: float) -> _Peak:
    """A few large counts that fit well make a peak at a high theta, which may hide a better one."""
    rows, poisson_limit = rows.for_many_passes(), _family(link, np.inf)
    limit = _Peak(poisson_limit, irls(rows, poisson_limit, control), np.nan)
    most = _POISSON_LIMIT * max(mean, 1)
    start = theta or _moment_estimate(rows, poisson_limit, limit.solution.point)
    first = _climb(rows, limit, control, start, most) or limit
    if first.family.theta < _HIGH_THETA:
        return first
    second = _climb(rows, limit, control, 1.0, min(first.family.theta / 2, most))
    return max(first, second, key=partial(_height, rows)) if second else first


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class NegativeBinomialFit(GeneralizedFit):
    """What `glm_nb` returns: all that a `glm` has, and `theta` with its error `se_theta`."""

    fitter = "glm_nb"
    conventions = Conventions(ratio_tests_of="Negative Binomial Models")
    family: NegativeBinomial
    theta_error: float

    @classmethod
    def estimate(cls, request: Request, **options: Any) -> Self:
        control, link = control_of(options), _family(options["link"], np.inf).link
        rows = with_response_for(poisson, prepare(request))
        outcome = check_outcome(rows, _family(link, np.inf))
        with rows.sparing_blas(), np.errstate(all="ignore"):
            mean = outcome.total / outcome.weight
            family, solution, error = _maximum(rows, link, control, options["init_theta"], mean)
        return cls(
            rows=rows,
            request=request,
            options=options | {"link": link},
            count=outcome.rows,
            family=family,
            solution=solution,
            theta_error=error,
        )

    @property
    def theta(self) -> float:
        return float(self.family.theta)

    @property
    def se_theta(self) -> float:
        return self.theta_error

    @property
    def kind(self) -> str:
        return f"negative binomial, link: {self.family.link}"

    def log_likelihood(self) -> tuple[float, int]:
        return super().log_likelihood()[0], self.rank + 1

    def criterion(self, k: float) -> float:
        return k * self.rank - 2 * self.log_likelihood()[0]

    @property
    def criterion_follows_deviance(self) -> bool:
        return False

    def nuisance(self) -> dict[str, float]:
        return {"theta": self.theta}

    def with_nuisance_of(self, other: Self) -> Self:
        solution = irls(self.rows, other.family, control_of(self.options))
        return replace(self, family=other.family, solution=solution, figures={})

    def troubles(self) -> Iterator[str]:
        yield from super().troubles()
        if self.theta == np.inf:
            yield (
                "The counts show no overdispersion, so theta is infinite, and this is the Poisson "
                'fit.\nUse glm with family="poisson".'
            )

    def _components(self) -> components.Components:
        return super()._components() | components.OF_GLM_NB

    def _summary_end(self) -> Iterable[Part]:
        error = self.se_theta
        decimals = 3 if np.isnan(error) else max(2 - int(np.floor(np.log10(error))), 0)
        theta, error_text = (f"{value:.{decimals}f}" for value in (self.theta, error))
        yield f"\n\n              Theta:  {theta.replace('inf', 'Inf')}"
        yield f"          Std. Err.:  {error_text.replace('nan', 'NaN')}"
        yield f"\n 2 x log-likelihood:  {2 * self.log_lik():.{max(decimals, 3)}f}"

    def _call_options(self) -> list[str]:
        return [f"init.theta = {format_number(self.theta, 10)}", f"link = {self.family.link}"]

    def state(self) -> dict[str, Any]:
        return super().state() | {"theta": self.theta, "theta_error": self.theta_error}

    @classmethod
    def restored(
        cls, rows: Rows, options: dict[str, Any], state: Mapping[str, Any]
    ) -> dict[str, Any]:
        own = {
            "family": _family(options["link"], state["theta"]),
            "theta_error": state["theta_error"],
        }
        return super().restored(rows, options, state) | own


def glm_nb(
    formula: str,
    data: Any = None,
    link: str = "log",
    *,
    weights: Any = None,
    offset: Any = None,
    init_theta: float | None = None,
    epsilon: float = 1e-12,
    maxit: int = 100,
    control: Mapping[str, Any] | None = None,
    **shared: Unpack[Shared],
) -> NegativeBinomialFit:
    """Negative binomial regression, as `MASS::glm.nb`, for counts that vary more than Poisson's.

    The variance is mu + mu² / theta. Counts with no overdispersion give a warning and the Poisson
    fit, with an infinite theta. As in R, `anova` and `drop1` of one fit hold theta at its estimate.

    Parameters
    ----------
    formula, data, **shared
        As for `lm`.
    link
        "log", "sqrt" or "identity".
    weights, offset, epsilon, maxit, control
        As for `glm`.
    init_theta
        Where the search for theta starts.

    Returns
    -------
    NegativeBinomialFit
        A `glm` with `theta` and `se_theta`.

    References
    ----------
    Venables and Ripley (2002). Modern Applied Statistics with S. Springer.

    Examples
    --------
    >>> fit = glm_nb("Advertising ~ US + Population", datasets.load("Carseats"))
    >>> round(fit.theta, 3), round(fit.se_theta, 3)
    (2.187, 0.291)
    """
    if init_theta is not None:
        check_number("init_theta", init_theta)
        if not 0 < init_theta < np.inf:
            raise ArgumentError(f"init_theta must be positive and finite, not {init_theta}.")
    request = request_for("glm_nb", formula, data, shared, weights=weights, offset=offset)
    options = {"link": link, "init_theta": init_theta, "epsilon": epsilon, "maxit": maxit}
    options |= read_control(control, (epsilon, maxit) != (1e-12, 100))
    return NegativeBinomialFit.estimate(request, **options).with_warnings()
