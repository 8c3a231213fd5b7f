"""Link functions: eta from the mean, and the mean with its slope from eta."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import special

from .arrays import EPSILON, Floats


class Tail(NamedTuple):
    """A mean is held off 0 and 1. These give, from eta, what it has lost near that end."""

    end: int
    log_gap: Callable[[Floats], Floats]  # between the true mean and the end
    slope: Callable[[Floats], Floats]  # of that log


def _normal_hazard(eta: Floats) -> Floats:
    return np.sqrt(2 / np.pi) / special.erfcx(eta / np.sqrt(2))


_EXPONENTIAL_TAIL = Tail(0, lambda eta: eta, np.ones_like)
# Each holds to 1e-9 where the gap is below that.
TAILS = {
    "log": [_EXPONENTIAL_TAIL],
    "logit": [_EXPONENTIAL_TAIL, Tail(1, np.negative, lambda eta: -np.ones_like(eta))],
    "probit": [
        Tail(0, special.log_ndtr, lambda eta: _normal_hazard(-eta)),
        Tail(1, lambda eta: special.log_ndtr(-eta), lambda eta: -_normal_hazard(eta)),
    ],
    "cloglog": [_EXPONENTIAL_TAIL, Tail(1, lambda eta: -np.exp(eta), lambda eta: -np.exp(eta))],
}


class Link(NamedTuple):
    of: Callable[[Floats], Floats]
    mean: Callable[[Floats], Floats]
    slope: Callable[[Floats, Floats], Floats]  # d mu / d eta, from eta and mu
    needs_positive_eta: bool = False


def _inside_unit(mu: Floats) -> Floats:
    return np.clip(mu, EPSILON, 1 - EPSILON)


def _logistic(eta: Floats) -> Floats:
    odds = np.exp(eta)
    # R holds the odds at eps and 1/eps beyond 30, which fixes its last iterate under separation.
    if not np.abs(eta).max(initial=0) <= 30:
        odds = np.where(eta > 30, 1 / EPSILON, np.where(eta < -30, EPSILON, odds))
    odds /= 1 + odds
    return odds


LINKS = {
    "identity": Link(lambda mu: mu, lambda eta: eta, lambda eta, mu: np.ones_like(eta)),
    "log": Link(np.log, lambda eta: np.maximum(np.exp(eta), 1e-150), lambda eta, mu: mu),
    "sqrt": Link(np.sqrt, np.square, lambda eta, mu: 2 * eta, needs_positive_eta=True),
    "inverse": Link(lambda mu: 1 / mu, lambda eta: 1 / eta, lambda eta, mu: -mu * mu),
    "1/mu^2": Link(
        lambda mu: 1 / mu**2,
        lambda eta: 1 / np.sqrt(eta),
        lambda eta, mu: -mu * mu * mu / 2,
        needs_positive_eta=True,
    ),
    "logit": Link(lambda mu: np.log(mu / (1 - mu)), _logistic, lambda eta, mu: mu * (1 - mu)),
    "probit": Link(
        special.ndtri,
        lambda eta: _inside_unit(special.ndtr(eta)),
        lambda eta, mu: np.maximum(np.exp(-eta * eta / 2) / np.sqrt(2 * np.pi), EPSILON),
    ),
    "cauchit": Link(
        lambda mu: np.tan(np.pi * (mu - 0.5)),
        lambda eta: _inside_unit(np.arctan2(1, -eta) / np.pi),
        lambda eta, mu: np.maximum(1 / (np.pi * (1 + eta * eta)), EPSILON),
    ),
    "loglog": Link(
        lambda mu: -np.log(-np.log(mu)),
        lambda eta: _inside_unit(np.exp(-np.exp(-eta))),
        lambda eta, mu: np.maximum(np.exp(-eta - np.exp(-eta)), EPSILON),
    ),
    "cloglog": Link(
        lambda mu: np.log(-np.log1p(-mu)),
        lambda eta: _inside_unit(-np.expm1(-np.exp(eta))),
        lambda eta, mu: np.maximum(np.exp(eta - np.exp(eta)), EPSILON),
    ),
}
