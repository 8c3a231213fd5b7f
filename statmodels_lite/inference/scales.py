"""The scales on which a model's predictions are read: the link, the response, and others."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..numerics.arrays import Floats
from ..numerics.families import Family


class Scale(NamedTuple):
    """Quantities that follow from a row's predictors, such as its mean."""

    # Gives quantities × rows, and their derivatives as quantities × predictors × rows.
    at: Callable[[Floats], tuple[Floats, Floats]]
    name: str = "emmean"  # of the estimate, in emmeans' tables
    factor: str = ""  # what tells several quantities apart, and its levels
    levels: Sequence[str] = ()
    link: str = "identity"  # whose inverse takes them to the response, and their name there
    response_name: str = "response"
    has_pole: bool = False  # at a predictor of 0, near which a difference must take small steps

    @property
    def is_linear(self) -> bool:
        return isinstance(self.at, Combining) and self.at.inner is None


@dataclass(frozen=True, eq=False)
class Combining:
    """For a `Scale`: linear combinations of the predictors, or of the quantities of another."""

    matrix: Floats
    inner: Callable[[Floats], tuple[Floats, Floats]] | None = None

    def __call__(self, predictors: Floats) -> tuple[Floats, Floats]:
        if self.inner is None:
            return self.matrix @ predictors, self.matrix[:, :, None] * np.ones(predictors.shape[1])
        values, slopes = self.inner(predictors)
        return self.matrix @ values, np.tensordot(self.matrix, slopes, 1)


def scales_of(family: Family) -> dict[str, Scale]:
    link = family.functions
    name = "rate" if "poisson" in family.name else "prob" if family.takes_trials else "response"

    def mean(predictors: Floats) -> tuple[Floats, Floats]:
        mu = link.mean(predictors)
        return mu, link.slope(predictors, mu)[None]

    return {
        "link": Scale(Combining(np.eye(1)), link=family.link, response_name=name),
        "response": Scale(mean, name, has_pole=family.link in ("inverse", "1/mu^2")),
    }
