"""`multinom`."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self, Unpack

import numpy as np
import pandas as pd

from ..data.blocks import Block
from ..data.prepare import prepare
from ..data.request import Request
from ..errors import DataError, choose
from ..estimation.multinomial import MultinomialEstimates, log_odds, multinomial
from ..estimation.outcome import check_classes, check_outcome
from ..estimation.records import LikelihoodModel, Submodel
from ..evaluation.classifier import Classifier
from ..formula.limits import MAX_COLUMNS
from ..inference import anova, extractors, prediction, selection
from ..inference.coefficients import interval_frame, wald_bounds, wald_table
from ..inference.discriminant import by_class
from ..inference.tidy import tidy_frame
from ..numerics.arrays import Floats, softmax
from ..numerics.digits import format_number
from ..numerics.lazy import lazy
from ..report import formats
from ..report.document import Part, Printed
from .base import Fit, Shared, request_for
from .notes import announce, deleted_rows, troubles


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class MultinomialFit(LikelihoodModel, Classifier, Fit):
    """What `multinom` returns. Each class after the first has a row of coefficients."""

    fitter: ClassVar[str] = "multinom"
    row_arguments = ("weights",)
    estimates: MultinomialEstimates
    weight: float  # of all rows

    df_residual = extractors.df_residual
    log_lik = extractors.log_lik
    aic = extractors.aic
    bic = extractors.bic
    anova = anova.anova
    drop1 = selection.drop1
    add1 = selection.add1
    step = selection.step
    steps = property(selection.steps)
    guarded = prediction.where_estimable

    @classmethod
    def estimate(cls, request: Request, **options: Any) -> Self:
        rows = prepare(request, classes=True)
        design, classes = rows.design, check_classes(rows.design)
        if design.offsets:
            raise DataError("multinom takes no offset.")
        if not 0 < (size := (len(classes) - 1) * design.layout.width) <= MAX_COLUMNS:
            raise DataError(
                f"The model has {size:,} coefficients, and must have from 1 to {MAX_COLUMNS:,}."
            )
        count, weight = check_outcome(rows)[:2] if design.is_weighted else (rows.size, rows.size)
        with rows.sparing_blas():
            estimates = multinomial(rows, weight / count)
        return cls(
            rows=rows, request=request, options={}, count=count, weight=weight, estimates=estimates
        )

    @property
    def rank(self) -> int:
        return self.estimates.decomposition.triangle.rank * (len(self.classes) - 1)

    @property
    def df_total(self) -> int:
        return self.count * (len(self.classes) - 1)

    @property
    def description(self) -> str:
        return "multinomial, link: logit"

    @property
    def whole(self) -> Submodel:
        return Submodel(self.estimates.deviance, self.rank)

    @property
    def converged(self) -> bool:
        return self.estimates.converged

    @property
    def iter(self) -> int:
        return self.estimates.iterations

    @property
    def separation(self) -> tuple[str, ...]:
        """The infinite coefficients, as "class:term"."""
        return tuple(self._names[j] for j in self.estimates.infinite)

    @property
    def _names(self) -> list[str]:
        return [f"{label}:{name}" for label in self.classes[1:] for name in self.design.names]

    def log_likelihood(self) -> tuple[float, int]:
        return -self.estimates.deviance / 2, self.rank

    def submodel(self, terms: Sequence[int]) -> Submodel:
        if len(terms) == len(self.design.terms):
            return self.whole
        found = multinomial(
            self.rows.using(self.design.with_terms(terms)), self.weight / self.count, False
        )
        return Submodel(found.deviance, found.decomposition.triangle.rank * (len(self.classes) - 1))

    def probabilities(self, block: Block) -> Floats:
        return softmax(log_odds(block, self.estimates.working))

    def _troubles(self) -> Iterator[str]:
        remedy = 'use lda, or glm with method="firth" for two classes, or '
        return troubles(self.estimates, self._names, remedy)

    def announced(self) -> Self:
        announce(self.estimates, self._troubles())
        return self

    def deviance(self) -> float:
        return self.estimates.deviance

    def coef(self) -> pd.DataFrame:
        """Classes × terms: the log-odds against the first class."""
        values = self.design.layout.to_raw(self.estimates.working).T
        values[:, self.estimates.decomposition.triangle.aliased] = np.nan
        return pd.DataFrame(values, self.classes[1:], self.design.labels)

    @lazy
    def _covariance_root(self) -> tuple[Floats, Floats]:
        """A root of the covariance in the working units, NaN where there is none, and the units."""
        layout = self.design.layout
        root = np.vstack([layout.unshifted(part) for part in self.estimates.covariance_root])
        lacking = ~root.any(axis=1)
        root[lacking] = root[list(self.estimates.infinite)] = np.nan
        return root, np.tile(layout.units, len(self.classes) - 1)

    def _errors(self) -> Floats:
        root, units = self._covariance_root
        return np.linalg.norm(root, axis=1) / units

    def vcov(self) -> pd.DataFrame:
        """The inverse of the exact information, labelled "class:term"."""
        root = self._covariance_root[0] / self._covariance_root[1][:, None]
        with np.errstate(all="ignore"):
            return pd.DataFrame(root @ root.T, self._names, self._names)

    def confint(self, level: float = 0.95) -> pd.DataFrame:
        """Wald intervals, with rows of (class, term)."""
        bounds = wald_bounds(self.coef().to_numpy().ravel(), self._errors(), level, np.inf)
        return interval_frame(bounds, level, by_class(self.classes[1:], self.design.names))

    def fitted(self) -> Any:
        return self.predict_proba()

    def predict(self, newdata: Any = None, type: str = "class") -> Any:
        """Each row's class, or with `type="probs"` the probability of every class."""
        choose("type", type, ("class", "probs"))
        return self.classify(newdata) if type == "class" else self.predict_proba(newdata)

    def tidy(
        self, conf_int: bool = False, exponentiate: bool = False, conf_level: float = 0.95
    ) -> pd.DataFrame:
        bounds = self.confint(conf_level) if conf_int else None
        return tidy_frame(self.summary().coefficients, bounds, exponentiate)

    def glance(self) -> pd.DataFrame:
        figures = {
            "edf": self.rank,
            "deviance": self.deviance(),
            "aic": self.aic(),
            "nobs": self.count,
        }
        return pd.DataFrame([figures])

    def summary(self) -> "MultinomialSummary":
        return MultinomialSummary(self)

    def _parts(self, errors: Sequence[Part] = ()) -> Iterable[Part]:
        yield from ("Call:", self.call, "\nCoefficients:", formats.matrix(self.coef()), *errors)
        yield f"\nResidual Deviance: {format_number(self.deviance())}"
        yield f"AIC: {format_number(self.aic())}"
        yield from deleted_rows(self)
        yield from (f"\n{trouble}" for trouble in self._troubles())


@dataclass(frozen=True, eq=False, repr=False)
class MultinomialSummary(Printed):
    """`coefficients` has z and p for each (class, term). `std_errors` is shaped as `coef()`."""

    fit: MultinomialFit

    @lazy
    def std_errors(self) -> pd.DataFrame:
        like = self.fit.coef()
        return pd.DataFrame(self.fit._errors().reshape(like.shape), like.index, like.columns)

    @lazy
    def coefficients(self) -> pd.DataFrame:
        fit = self.fit
        index = by_class(fit.classes[1:], fit.design.names)
        return wald_table(fit.coef().to_numpy().ravel(), fit._errors(), np.inf, index)

    def _parts(self) -> Iterable[Part]:
        fit = self.fit
        yield from fit._parts(["\nStd. Errors:", formats.matrix(self.std_errors)])
        yield f'\nLog-odds against "{fit.classes[0]}":'
        yield from formats.coefficient_table(self.coefficients.set_axis(fit._names))


def multinom(
    formula: str, data: Any, *, weights: Any = None, **shared: Unpack[Shared]
) -> MultinomialFit:
    """Multinomial logistic regression, as `nnet::multinom`, run to convergence.

    Parameters
    ----------
    weights
        How many cases each row stands for: an R expression or an array.

    Examples
    --------
    >>> multinom("ShelveLoc ~ Sales + Price", datasets.load("Carseats")).coef().round(3)
            (Intercept)  Sales  Price
    Good        -20.432  1.346  0.084
    Medium       -6.016  0.514  0.031
    """
    return MultinomialFit.estimate(
        request_for("multinom", formula, data, shared, weights=weights)
    ).announced()
