"""The error distributions of generalised linear models."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln, xlog1py, xlogy

from ..errors import ModelError, choose, listing, suggestion
from .arrays import Floats
from .links import LINKS, Link


class Distribution(NamedTuple):
    links: tuple[str, ...]  # the canonical one first
    variance: Callable[[Floats], Floats]
    half_deviance: Callable[[Floats, Floats], Floats]
    start: Callable[[Floats, Floats | float], Floats]
    # Each row's log-likelihood from y, mu, the weights, the trials and the dispersion.
    log_density: Callable[[Floats, Floats, Floats, Floats, float], Floats]
    bounds: tuple[float, float] = (0, np.inf)


def _y_log_ratio(y: Floats, mu: Floats) -> Floats:
    """y log(y / mu), and 0 where y is 0. Several times faster than `xlogy`."""
    ratio = y / mu
    ratio += 1e-300
    np.log(ratio, out=ratio)
    ratio *= y
    return ratio


def _binomial_density(y: Floats, mu: Floats, w: Floats, trials: Floats, _: float) -> Floats:
    n, k = np.round(trials), np.round(trials * y)
    log_choose = gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1) if n.max() > 1 else 0
    return w / trials * (log_choose + xlogy(k, mu) + xlog1py(n - k, -mu))


def _gamma_density(y: Floats, mu: Floats, w: Floats, _: Floats, dispersion: float) -> Floats:
    scaled = y / (mu * dispersion)
    return w * (np.log(scaled) / dispersion - scaled - np.log(y) - gammaln(1 / dispersion))


_DISTRIBUTIONS = {
    "gaussian": Distribution(
        ("identity", "log", "inverse"),
        np.ones_like,
        lambda y, mu: (y - mu) ** 2 / 2,
        lambda y, w: y,
        lambda y, mu, w, _, phi: -(np.log(2 * np.pi * phi / w) + 1) / 2,
        (-np.inf, np.inf),
    ),
    "binomial": Distribution(
        ("logit", "probit", "cauchit", "log", "cloglog", "identity"),
        lambda mu: mu * (1 - mu),
        lambda y, mu: _y_log_ratio(y, mu) + _y_log_ratio(1 - y, 1 - mu),
        lambda y, w: (w * y + 0.5) / (w + 1),
        _binomial_density,
        (0, 1),
    ),
    "poisson": Distribution(
        ("log", "identity", "sqrt"),
        lambda mu: mu,
        lambda y, mu: _y_log_ratio(y, mu) - (y - mu),
        lambda y, w: y + 0.1,
        lambda y, mu, w, *_: w * (xlogy(y, mu) - mu - gammaln(y + 1)),
    ),
    "Gamma": Distribution(
        ("inverse", "identity", "log", "sqrt"),
        np.square,
        lambda y, mu: (y - mu) / mu - np.log(y / mu),
        lambda y, w: y,
        _gamma_density,
    ),
    "inverse.gaussian": Distribution(
        ("1/mu^2", "inverse", "identity", "log"),
        lambda mu: mu * mu * mu,
        lambda y, mu: ((y - mu) / mu) ** 2 / (2 * y),
        lambda y, w: y,
        lambda y, mu, w, _, phi: -w * (np.log(2 * np.pi * phi) + 3 * np.log(y) + 1) / 2,
    ),
}


@dataclass(frozen=True)
class Family:
    """An error distribution and a link. Call one to choose another link.

    The families are `gaussian`, `binomial`, `poisson`, `gamma`, `inverse_gaussian`,
    `quasibinomial` and `quasipoisson`.

    Examples
    --------
    >>> binomial("probit")
    binomial("probit")
    """

    family: str
    link: str

    def __call__(self, link: str | None = None) -> "Family":
        if link is None:
            return self
        link = choose(f"The link of the {self.family} family", link, self.distribution.links)
        return Family(self.family, link)

    def __repr__(self) -> str:
        return self.family if self.has_default_link else f'{self.family}("{self.link}")'

    @property
    def kind(self) -> str:
        """The distribution whose variance function applies."""
        return self.family.removeprefix("quasi")

    @property
    def distribution(self) -> Distribution:
        return _DISTRIBUTIONS[self.kind]

    @property
    def functions(self) -> Link:
        return LINKS[self.link]

    @property
    def has_default_link(self) -> bool:
        return self.link == self.distribution.links[0]

    @property
    def has_likelihood(self) -> bool:
        return self.kind == self.family

    @property
    def fixed_dispersion(self) -> bool:
        return self.family in ("binomial", "poisson")

    def working(self, y: Floats, eta: Floats, mu: Floats) -> tuple[Floats, Floats]:
        """The root of the working weight, before prior weights, and the working residual."""
        slope = self.functions.slope(eta, mu)
        if self.has_default_link and self.kind in ("binomial", "poisson"):
            return np.sqrt(slope), (y - mu) / slope
        return np.abs(slope) / np.sqrt(self.distribution.variance(mu)), (y - mu) / slope

    def admits(self, eta: Floats, mu: Floats) -> bool:
        if self.link == "logit":
            return True
        low, high = self.distribution.bounds
        inside = low < mu.min() and mu.max() < high
        return bool(inside and not (self.functions.needs_positive_eta and eta.min() <= 0))


gaussian = Family("gaussian", "identity")
binomial = Family("binomial", "logit")
poisson = Family("poisson", "log")
gamma = Family("Gamma", "inverse")
inverse_gaussian = Family("inverse.gaussian", "1/mu^2")
quasibinomial = Family("quasibinomial", "logit")
quasipoisson = Family("quasipoisson", "log")

_BY_NAME = {
    family.family.lower().replace(".", "_"): family
    for family in (
        gaussian,
        binomial,
        poisson,
        gamma,
        inverse_gaussian,
        quasibinomial,
        quasipoisson,
    )
}


def as_family(family: Family | str) -> Family:
    """A family from itself, its name, or R's text such as `binomial(link = "probit")`."""
    if isinstance(family, Family):
        return family
    name, _, arguments = str(family).partition("(")
    found = _BY_NAME.get(name.strip().lower().replace(".", "_"))
    if found is None:
        raise ModelError(
            f"Unknown family {family!r}.{suggestion(name, _BY_NAME)} "
            f"The families are {listing(_BY_NAME)}."
        )
    return found(arguments.rpartition("=")[2].strip("\"') ") or None)
