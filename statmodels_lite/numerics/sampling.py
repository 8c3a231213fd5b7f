"""Each family's distribution: drawing from it, and the chances on either side of a response."""

from typing import Any, NamedTuple

import numpy as np
from scipy import special

from .arrays import Floats
from .families import Family, NegativeBinomial


class Tails(NamedTuple):
    """The chances of a response below the observed one, and above. The first two exclude it."""

    below: Floats
    above: Floats
    at_or_below: Floats
    at_or_above: Floats

    def normal_scores(self, uniform: Floats | float) -> Floats:
        """Of a point drawn within each step, from the nearer tail, which keeps the digits."""
        lower = self.below + uniform * (self.at_or_below - self.below)
        upper = self.above + (1 - uniform) * (self.at_or_above - self.above)
        return np.where(lower < upper, special.ndtri(lower), -special.ndtri(upper))


def _theta(family: Family) -> float:
    return family.theta if isinstance(family, NegativeBinomial) else np.inf


def draws(family: Family, random: Any, mu: Floats, weights: Floats, dispersion: float) -> Floats:
    """On the scale of the mean, so that a count is divided by its trials or its exposure."""
    if family.takes_trials:
        return random.binomial(np.rint(weights).astype(np.int64), mu) / weights
    if family.is_count:
        theta = _theta(family)
        rates = mu if theta == np.inf else random.gamma(theta * weights, mu / theta / weights)
        return random.poisson(rates * weights) / weights
    if family.name == "Gamma":
        return random.gamma(weights / dispersion, mu * dispersion / weights)
    if family.name == "inverse.gaussian":
        return random.wald(mu, weights / dispersion)
    return random.normal(mu, np.sqrt(dispersion / weights))


def tails(family: Family, y: Floats, mu: Floats, weights: Floats, dispersion: float) -> Tails:
    if family.is_count:
        k = np.rint(y * weights)
        (below, at_or_above), (at_or_below, above) = (
            _split(family, own, mu, weights) for own in (k, k + 1)
        )
        return Tails(below, above, at_or_below, at_or_above)
    shape = weights / dispersion
    if family.name == "Gamma":
        below, above = (f(shape, shape * y / mu) for f in (special.gammainc, special.gammaincc))
    elif family.name == "inverse.gaussian":
        root = np.sqrt(shape / y)
        mirrored = np.exp(2 * shape / mu + special.log_ndtr(-root * (y / mu + 1)))
        below, above = (special.ndtr(s * root * (y / mu - 1)) + s * mirrored for s in (1, -1))
    else:
        below, above = (special.ndtr(s * (y - mu) * np.sqrt(shape)) for s in (1, -1))
    return Tails(below, above, below, above)


def _split(family: Family, k: Floats, mu: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The chances of a count under k, and of k or more."""
    theta, inside = _theta(family), np.maximum(k, 1)
    if family.takes_trials:
        rest = np.rint(weights) - inside + 1
        under = np.where(rest > 0, special.betainc(np.maximum(rest, 1), inside, 1 - mu), 1)
        over = np.where(rest > 0, special.betainc(inside, np.maximum(rest, 1), mu), 0)
    elif theta == np.inf:
        under, over = (
            special.gammaincc(inside, mu * weights),
            special.gammainc(inside, mu * weights),
        )
    else:
        under = special.betainc(theta * weights, inside, theta / (theta + mu))
        over = special.betainc(inside, theta * weights, mu / (theta + mu))
    return np.where(k > 0, under, 0), np.where(k > 0, over, 1)
