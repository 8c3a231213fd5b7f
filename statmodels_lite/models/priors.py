"""The prior probabilities of the classes, for lda, qda and naive Bayes."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..errors import DataError, listing, quoted
from ..formula.labels import aligned
from ..numerics.arrays import Floats, Ints
from .methods import WithClasses


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class WithPriors(WithClasses):
    sizes: Ints
    priors: Floats

    @property
    def prior(self) -> pd.Series:
        return pd.Series(self.priors, self.classes, copy=True)

    @property
    def counts(self) -> pd.Series:
        return pd.Series(self.sizes, self.classes, copy=True)

    def state(self) -> dict[str, Any]:
        return {"class_sizes": self.sizes, "priors": self.priors}

    @classmethod
    def restored(
        cls, rows: Any, options: dict[str, Any], state: Mapping[str, Any]
    ) -> dict[str, Any]:
        return {"sizes": state["class_sizes"], "priors": state["priors"]}


def prior_fields(options: dict[str, Any], classes: tuple[str, ...], counts: Ints) -> dict[str, Any]:
    """The fields of a fit. A given prior is kept by name, for refits."""
    if options["prior"] is None:
        return {"options": options, "sizes": counts, "priors": counts / counts.sum()}
    priors = _read(options["prior"], classes)
    named = dict(zip(classes, priors.tolist()))
    return {"options": options | {"prior": named}, "sizes": counts, "priors": priors}


def _read(prior: Any, classes: tuple[str, ...]) -> Floats:
    values = np.atleast_1d(aligned("The prior", prior, classes))
    is_shaped = values.dtype.kind in "iuf" and values.shape == (len(classes),)
    if not (is_shaped and (values >= 0).all() and abs(values.sum() - 1) < 1e-5):
        raise DataError(
            f"The prior needs a probability for each of the classes {quoted(classes)}, and a sum "
            f"of 1. Got {listing(values)}."
        )
    return values.astype(float)
