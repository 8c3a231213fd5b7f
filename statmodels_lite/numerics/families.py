"""The error distributions of generalised linear models, each with its rules for a response."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple, Self

import numpy as np
from scipy.special import betaln, gammaln, xlog1py, xlogy

from ..errors import ArgumentError, check_number, choose
from . import tolerances
from .arrays import DIFFERENCE_STEP, Floats, Mask
from .digits import format_number
from .links import LINKS, TAILS, Link, Tail


class Observed(NamedTuple):
    y: Floats
    weights: Floats
    trials: Floats


def _y_log_ratio(y: Floats, mu: Floats) -> Floats:
    """y log(y / mu), and 0 where y is 0. Several times faster than `xlogy`."""
    ratio = y / mu
    ratio += 1e-300
    np.log(ratio, out=ratio)
    ratio *= y
    return ratio


@dataclass(frozen=True, repr=False)
class Family:
    """An error distribution and a link. Call one to choose another link.

    The families are `gaussian`, `binomial`, `poisson`, `gamma`, `inverse_gaussian`,
    `quasibinomial` and `quasipoisson`. `negative_binomial` and `quasi` make others.

    Examples
    --------
    >>> binomial("probit")
    binomial("probit")
    """

    link: str

    name: ClassVar[str]
    links: ClassVar[tuple[str, ...]]  # the default one first
    bounds: ClassVar[tuple[float, float]] = (0, np.inf)  # of the mean
    rule: ClassVar[str] = ""  # what `breaks_rule` tests, with {} for the response
    has_likelihood: ClassVar[bool] = True
    has_scale: ClassVar[bool] = False  # whether the dispersion is a parameter of the likelihood
    is_count: ClassVar[bool] = False  # whether the variance follows from counting
    takes_trials: ClassVar[bool] = False  # whether it takes two classes, or counts of two

    def __call__(self, link: str | None = None) -> Self:
        if link is None:
            return self
        return replace(self, link=choose(f"The link of the {self.name} family", link, self.links))

    def __repr__(self) -> str:
        return self.name if self.link == self.links[0] else f'{self.name}("{self.link}")'

    @property
    def family(self) -> str:
        """The name that R prints."""
        return self.name

    @property
    def functions(self) -> Link:
        return LINKS[self.link]

    @property
    def fixed_dispersion(self) -> bool:
        return self.has_likelihood and self.is_count

    @property
    def minimised(self) -> Family:
        """The family whose deviance is least at the estimates."""
        return self

    def variance(self, mu: Floats) -> Floats:
        raise NotImplementedError

    def half_deviance(self, y: Floats, mu: Floats) -> Floats:
        raise NotImplementedError

    def log_density(self, observed: Observed, mu: Floats, dispersion: float) -> Floats:
        raise NotImplementedError

    def excess_kurtosis(self, mu: Floats) -> Floats:
        """Of one count."""
        raise NotImplementedError

    def start(self, y: Floats, weights: Floats | float) -> Floats:
        """R's starting means."""
        return y

    def breaks_rule(self, y: Floats) -> Mask | None:
        return None

    def working(self, y: Floats, eta: Floats, mu: Floats) -> tuple[Floats, Floats]:
        """The root of the working weight, before prior weights, and the working residual."""
        slope = self.functions.slope(eta, mu)
        if self.link == self._link_whose_slope_is_the_variance:
            return np.sqrt(slope), (y - mu) / slope
        root, residual = np.abs(slope) / np.sqrt(self.variance(mu)), (y - mu) / slope
        for tail, strays, misses in self._strays(y, mu):
            score = (misses - np.abs(mu[strays] - tail.end)) * tail.slope(eta[strays])
            residual[strays] = score / root[strays] ** 2
        return root, residual

    def scores(self, y: Floats, eta: Floats, mu: Floats) -> Floats:
        """The slope of each row's log-likelihood in eta."""
        if self.link == self._link_whose_slope_is_the_variance:
            return y - mu
        root, residual = self.working(y, eta, mu)
        return root**2 * residual

    def curvatures(self, y: Floats, eta: Floats) -> Floats:
        """The observed information of each row about its eta."""
        step = DIFFERENCE_STEP * (1 if self.link in TAILS else np.abs(eta) + DIFFERENCE_STEP)
        behind, ahead = (
            self.scores(y, own, self.functions.mean(own)) for own in (eta - step, eta + step)
        )
        return (behind - ahead) / (2 * step)

    def _strays(self, y: Floats, mu: Floats) -> Iterator[tuple[Tail, Mask, Floats]]:
        """Rows whose mean is all but at an end where y is not, and how far y is from it."""
        for tail in TAILS.get(self.link, ()) if self.is_count and mu.size else ():
            if (1 - mu.max() if tail.end else mu.min()) < tolerances.TAIL:
                strays = (np.abs(mu - tail.end) < tolerances.TAIL) & (y != tail.end)
                yield tail, strays, np.abs(np.broadcast_to(y, mu.shape)[strays] - tail.end)

    def _made_whole(self, half: Floats, y: Floats, eta: Floats, mu: Floats) -> Floats:
        """Half deviances, plus what holding the mean off its ends has hidden of them."""
        for tail, strays, misses in self._strays(y, mu):
            half[strays] += misses * (
                np.log(np.abs(mu[strays] - tail.end)) - tail.log_gap(eta[strays])
            )
        return half

    def half_deviance_at(self, y: Floats, eta: Floats, mu: Floats) -> Floats:
        return self._made_whole(self.half_deviance(y, mu), y, eta, mu)

    def deviance_residuals(self, y: Floats, eta: Floats, weights: Floats | float) -> Floats:
        half = weights * self.half_deviance_at(y, eta, mu := self.functions.mean(eta))
        return np.copysign(np.sqrt(np.maximum(2 * half, 0)), y - mu)

    def log_likelihood_at(
        self, observed: Observed, eta: Floats, mu: Floats, dispersion: float
    ) -> float:
        hidden = self._made_whole(np.zeros(len(mu)), observed.y, eta, mu)
        densities = self.log_density(observed, mu, dispersion) - observed.weights * hidden
        return densities[observed.weights > 0].sum()

    _link_whose_slope_is_the_variance: ClassVar[str] = ""

    def admits(self, eta: Floats, mu: Floats) -> bool:
        if self.link == "logit":
            return True
        low, high = self.bounds
        inside = low < mu.min() and mu.max() < high
        return bool(inside and not (self.functions.needs_positive_eta and eta.min() <= 0))


class Gaussian(Family):
    name = "gaussian"
    links: ClassVar[tuple[str, ...]] = ("identity", "log", "inverse")
    bounds, has_scale = (-np.inf, np.inf), True

    def variance(self, mu: Floats) -> Floats:
        return np.ones_like(mu)

    def half_deviance(self, y: Floats, mu: Floats) -> Floats:
        return (y - mu) ** 2 / 2

    def log_density(self, observed: Observed, mu: Floats, dispersion: float) -> Floats:
        return -(np.log(2 * np.pi * dispersion / observed.weights) + 1) / 2


class Binomial(Family):
    name = "binomial"
    links: ClassVar[tuple[str, ...]] = ("logit", "probit", "cauchit", "log", "cloglog", "identity")
    bounds, is_count, takes_trials = (0, 1), True, True
    rule = (
        "A binomial response lies between 0 and 1. For two classes, write factor({0}), and for "
        "counts, cbind(successes, failures). {0} does not"
    )
    _link_whose_slope_is_the_variance = "logit"

    def variance(self, mu: Floats) -> Floats:
        return mu * (1 - mu)

    def excess_kurtosis(self, mu: Floats) -> Floats:
        return 1 / self.variance(mu) - 6

    def half_deviance(self, y: Floats, mu: Floats) -> Floats:
        return _y_log_ratio(y, mu) + _y_log_ratio(1 - y, 1 - mu)

    def log_density(self, observed: Observed, mu: Floats, dispersion: float) -> Floats:
        y, weights, trials = observed
        n, k = np.round(trials), np.round(trials * y)
        log_choose = gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1) if n.max() > 1 else 0
        return weights / trials * (log_choose + xlogy(k, mu) + xlog1py(n - k, -mu))

    def start(self, y: Floats, weights: Floats | float) -> Floats:
        return (weights * y + 0.5) / (weights + 1)

    def breaks_rule(self, y: Floats) -> Mask:
        return (y < 0) | (y > 1)


class Poisson(Family):
    name, is_count = "poisson", True
    links: ClassVar[tuple[str, ...]] = ("log", "identity", "sqrt")
    rule = "The counts in {} must not be negative"
    _link_whose_slope_is_the_variance = "log"

    def variance(self, mu: Floats) -> Floats:
        return mu

    def excess_kurtosis(self, mu: Floats) -> Floats:
        return 1 / mu

    def half_deviance(self, y: Floats, mu: Floats) -> Floats:
        return _y_log_ratio(y, mu) - (y - mu)

    def log_density(self, observed: Observed, mu: Floats, dispersion: float) -> Floats:
        return observed.weights * (xlogy(observed.y, mu) - mu - gammaln(observed.y + 1))

    def start(self, y: Floats, weights: Floats | float) -> Floats:
        return y + 0.1

    def breaks_rule(self, y: Floats) -> Mask:
        return y < 0


class Gamma(Family):
    name, has_scale = "Gamma", True
    links: ClassVar[tuple[str, ...]] = ("inverse", "identity", "log", "sqrt")
    rule = "The Gamma family needs {} to be positive"

    def variance(self, mu: Floats) -> Floats:
        return mu * mu

    def half_deviance(self, y: Floats, mu: Floats) -> Floats:
        return (y - mu) / mu - np.log(y / mu)

    def log_density(self, observed: Observed, mu: Floats, dispersion: float) -> Floats:
        scaled = observed.y / (mu * dispersion)
        density = np.log(scaled) / dispersion - scaled - np.log(observed.y)
        return observed.weights * (density - gammaln(1 / dispersion))

    def breaks_rule(self, y: Floats) -> Mask:
        return y <= 0


class InverseGaussian(Family):
    name, has_scale = "inverse.gaussian", True
    links: ClassVar[tuple[str, ...]] = ("1/mu^2", "inverse", "identity", "log")
    rule = "The inverse.gaussian family needs {} to be positive"

    def variance(self, mu: Floats) -> Floats:
        return mu * mu * mu

    def half_deviance(self, y: Floats, mu: Floats) -> Floats:
        return ((y - mu) / mu) ** 2 / (2 * y)

    def log_density(self, observed: Observed, mu: Floats, dispersion: float) -> Floats:
        density = -(np.log(2 * np.pi * dispersion) + 3 * np.log(observed.y) + 1) / 2
        return observed.weights * density

    def breaks_rule(self, y: Floats) -> Mask:
        return y <= 0


class QuasiBinomial(Binomial):
    name, has_likelihood = "quasibinomial", False


class QuasiPoisson(Poisson):
    name, has_likelihood = "quasipoisson", False


@dataclass(frozen=True, repr=False)
class NegativeBinomial(Poisson):
    """The variance is mu + mu² / theta. An infinite theta gives Poisson's distribution."""

    theta: float
    is_estimated: bool = False  # If theta is, it takes the place of the dispersion.

    name, _link_whose_slope_is_the_variance = "negative.binomial", ""

    def __repr__(self) -> str:
        link = "" if self.link == "log" else f', "{self.link}"'
        return f"{self.name}({repr(self.theta).removesuffix('.0').replace('inf', 'Inf')}{link})"

    @property
    def family(self) -> str:
        return f"Negative Binomial({format_number(round(self.theta, 4), 15)})"

    @property
    def fixed_dispersion(self) -> bool:
        return self.is_estimated

    def variance(self, mu: Floats) -> Floats:
        return mu + mu * mu / self.theta

    def excess_kurtosis(self, mu: Floats) -> Floats:
        return 1 / self.variance(mu) + 6 / self.theta

    def half_deviance(self, y: Floats, mu: Floats) -> Floats:
        if self.theta == np.inf:
            return super().half_deviance(y, mu)
        return _y_log_ratio(y, mu) - (y + self.theta) * np.log1p((y - mu) / (mu + self.theta))

    def log_density(self, observed: Observed, mu: Floats, dispersion: float) -> Floats:
        y, theta = observed.y, self.theta
        if theta == np.inf:
            return super().log_density(observed, mu, dispersion)
        log_choose = -betaln(theta, y + 1) - np.log(theta + y)
        density = log_choose + xlogy(y, mu / (mu + theta)) - theta * np.log1p(mu / theta)
        return observed.weights * density

    def start(self, y: Floats, weights: Floats | float) -> Floats:
        return y + (y == 0) / 6


class Quasi(Family):
    """A variance function with no distribution. Each borrows that of a family which has it."""

    name, links, has_likelihood, has_scale = "quasi", tuple(LINKS), False, False
    variance_name: ClassVar[str]

    def __repr__(self) -> str:
        return f'quasi("{self.link}", "{self.variance_name}")'


class _QuasiConstant(Quasi, Gaussian):
    variance_name = "constant"


class _QuasiProportion(Quasi, Binomial):
    variance_name = "mu(1-mu)"

    def start(self, y: Floats, weights: Floats | float) -> Floats:
        return np.clip(y, 0.001, 0.999)


class _QuasiMu(Quasi, Poisson):
    variance_name = "mu"

    def start(self, y: Floats, weights: Floats | float) -> Floats:
        return y + 0.1 * (y == 0)


class _ExactMuSquared(Quasi, Gamma):
    variance_name, rule = "mu^2", "A variance of mu^2 needs {} to be 0 or more"
    start, breaks_rule = _QuasiMu.start, Poisson.breaks_rule

    def half_deviance(self, y: Floats, mu: Floats) -> Floats:
        """That of a zero is infinite, so it is measured from 1."""
        return (y - mu) / mu - np.log(np.where(y == 0, 1, y) / mu)


class _QuasiMuSquared(_ExactMuSquared):
    """R reports no negative share of the deviance, which moves its minimum if there are zeros."""

    @property
    def minimised(self) -> Family:
        return _ExactMuSquared(self.link)

    def half_deviance(self, y: Floats, mu: Floats) -> Floats:
        return np.maximum(super().half_deviance(y, mu), 0)


class _QuasiMuCubed(Quasi, InverseGaussian):
    variance_name, rule = "mu^3", "A variance of mu^3 needs {} to be positive"


def negative_binomial(theta: float, link: str = "log") -> Family:
    """The family of counts whose variance is mu + mu² / theta, as `MASS::negative.binomial`.

    As in R, `glm` still estimates a dispersion for it. `glm_nb` estimates theta instead.

    Parameters
    ----------
    theta
        A positive number. The smaller it is, the more the counts vary.
    link
        "log", "sqrt" or "identity".

    Returns
    -------
    Family
        For `glm`.

    Examples
    --------
    >>> glm("Advertising ~ US", datasets.load("Carseats"), negative_binomial(2)).coef().round(3)
    (Intercept)   -0.679
    USYes          2.983
    dtype: float64
    """
    check_number("theta", theta)
    if not theta > 0:
        raise ArgumentError(f"theta must be positive, not {theta}.")
    return NegativeBinomial("log", float(theta))(link)


def quasi(link: str = "identity", variance: str = "constant") -> Family:
    """The family that has only a link and a variance function, and so no likelihood.

    Parameters
    ----------
    link
        That of any family.
    variance
        "constant", "mu(1-mu)", "mu", "mu^2" or "mu^3".

    Returns
    -------
    Family
        For `glm`.

    References
    ----------
    Wedderburn (1974). Quasi-likelihood functions, generalized linear models, and the Gauss-Newton
    method. Biometrika 61.

    Examples
    --------
    >>> glm("mpg ~ weight", datasets.load("Auto"), quasi("log", "mu^2")).coef().round(5)
    (Intercept)    4.16197
    weight        -0.00035
    dtype: float64
    """
    every = _QuasiConstant, _QuasiProportion, _QuasiMu, _QuasiMuSquared, _QuasiMuCubed
    kinds = {kind.variance_name: kind for kind in every}
    name = variance.replace(" ", "") if isinstance(variance, str) else variance
    return kinds[choose("variance", name, kinds)]("identity")(link)


gaussian = Gaussian("identity")
binomial = Binomial("logit")
poisson = Poisson("log")
gamma = Gamma("inverse")
inverse_gaussian = InverseGaussian("1/mu^2")
quasibinomial = QuasiBinomial("logit")
quasipoisson = QuasiPoisson("log")
