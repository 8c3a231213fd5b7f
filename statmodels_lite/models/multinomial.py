"""`multinom`: a linear predictor for the log-odds of each class against the first."""

import itertools
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from typing import Any, Unpack

import numpy as np
import pandas as pd

from ..design.frozen import Design
from ..design.request import Request, Shared
from ..engine.blocks import Block
from ..engine.parameters import Entries
from ..engine.prepare import prepare
from ..engine.rows import Rows
from ..engine.separation import Sides
from ..errors import DataError
from ..inference.capabilities import Conventions, Estimates
from ..inference.coefficients import by_class, given_covariance
from ..inference.scales import Combining, Scale
from ..numerics.arrays import Array, Floats, softmax
from ..report import formats
from ..report.document import Part
from . import components
from .base import request_for
from .likelihood import Derivatives, RowLikelihood
from .likelihood_fit import ClassLikelihoodFit, LikelihoodSummary
from .responses import check_classes, check_every_class, with_counts


def classes_in(design: Design) -> tuple[str, ...]:
    return design.classes or tuple(
        name or str(position) for position, name in enumerate(design.response_columns, 1)
    )


def shares_of(block: Block) -> Array:
    if block.trials is None:
        return (
            block.codes(block.design.response) == np.arange(len(classes_in(block.design)))[:, None]
        )
    return block.counts / np.where(block.trials > 0, block.trials, 1)


class Multinomial(RowLikelihood):
    def __init__(self, design: Design) -> None:
        super().__init__(design)
        self.classes = classes_in(design)
        self.equations = len(self.classes) - 1

    @property
    def names(self) -> list[str]:
        return [f"{label}:{name}" for label in self.classes[1:] for name in self.design.names]

    def means(self, predictors: Floats) -> Floats:
        return softmax(np.vstack([np.zeros(predictors.shape[1]), predictors]))

    def means_and_slopes(self, predictors: Floats) -> tuple[Floats, Floats]:
        p = self.means(predictors)
        return p, p[:, None] * (np.eye(len(p))[:, 1:, None] - p[1:])

    def scales(self) -> dict[str, Scale]:
        response, count = self.design.response.strip("`"), len(self.classes)
        centred = Combining(np.eye(count)[:, 1:] - 1 / count)
        return {
            "response": Scale(self.means_and_slopes, "prob", response, self.classes),
            "latent": Scale(centred, "emmean", response, self.classes),
        }

    def derivatives(self, block: Block, predictors: Floats) -> Derivatives:
        p, shares = self.means(predictors), shares_of(block)
        if block.trials is None:
            value = np.log(np.einsum("ij,ij->j", p, shares) + 1e-300)
        else:
            value = np.einsum("ij,ij->j", np.log(p + 1e-300), shares)

        def information() -> Entries:
            for a, b in itertools.combinations_with_replacement(range(1, len(p)), 2):
                # Near 1, the other probabilities have digits that 1 - p has lost.
                other = p[:a].sum(axis=0) + p[a + 1 :].sum(axis=0) if a == b else -p[b]
                yield a - 1, b - 1, p[a] * other

        return Derivatives(value, shares[1:] - p[1:], information())

    def start(self, rows: Rows) -> Floats:
        if rows.design.has_weights:
            check_every_class(rows, self.classes, shares_of)
        return super().start(rows)

    def sides(self) -> Sides:
        """Each row's own class should lead every other."""
        own, other = np.transpose(list(itertools.permutations(range(len(self.classes)), 2)))
        identity = np.eye(len(self.classes))[:, 1:]
        return Sides(identity[own] - identity[other], lambda block: (shares_of(block) > 0)[own])


class MultinomialFit(ClassLikelihoodFit):
    """What `multinom` returns. Each class after the first has a row of coefficients."""

    fitter = "multinom"
    row_arguments = ("weights",)  # type: ignore[assignment]
    conventions = Conventions(waldtest="Chisq", interval="wald")
    likelihood_type = Multinomial
    remedy_for_separation = 'use lda, or glm with method="firth" for two classes, or '

    @classmethod
    def rows_of(cls, request: Request) -> Rows:
        return cls._checked(prepare(request, classes=True))

    @staticmethod
    def _checked(rows: Rows) -> Rows:
        design = rows.design
        if design.offsets:
            raise DataError("A multinomial model takes no offset.")
        if not design.width:
            raise DataError("The model has no coefficients.")
        if design.classes is not None:
            check_classes(design)
            return rows
        if len(set(classes_in(design))) < len(design.response_columns):
            raise DataError(f"The columns of {design.response} need different names.")
        return with_counts(rows)

    @property
    def classes(self) -> tuple[str, ...]:
        """The labels of the classes, in order."""
        return classes_in(self.design)

    def shares(self, block: Block) -> Array:
        return shares_of(block)

    @cached_property
    def estimates(self) -> Estimates:
        return replace(super().estimates, index=by_class(self.classes[1:], self.design.names))

    @property
    def df_total(self) -> int:
        return self.count * (len(self.classes) - 1)

    @property
    def description(self) -> str:
        return "multinomial, link: logit"

    def df_of_means(self, loadings: Floats) -> Any:
        return self.rank

    def _by_class(self, values: Any) -> pd.DataFrame:
        table = np.reshape(values, (len(self.classes) - 1, -1))
        return pd.DataFrame(table, self.classes[1:], self.design.labels, copy=True)

    def coef(self) -> pd.DataFrame:
        """Classes × terms: the log-odds against the first class."""
        return self._by_class(self.estimates.values)

    def overview(self) -> dict[str, Any]:
        return {
            "edf": self.rank,
            "deviance": self.deviance(),
            "aic": self.aic(),
            "nobs": self.count,
        }

    def summary(self, vcov: Any = None) -> MultinomialSummary:
        """The fit with its errors. For others, `vcov` is a matrix or a function like `vcov_hc`."""
        return MultinomialSummary(self, given_covariance(self, vcov))

    def _estimate_parts(self) -> Iterable[Part]:
        return ["\nCoefficients:", formats.matrix(self.coef())]


class MultinomialSummary(LikelihoodSummary):
    """`coefficients` has z and p for each (class, term). `std_errors` is shaped as `coef()`."""

    fit: MultinomialFit

    @cached_property
    def coefficients(self) -> pd.DataFrame:
        return self._table.copy()

    @cached_property
    def std_errors(self) -> pd.DataFrame:
        return self.fit._by_class(self._table["Std. Error"].to_numpy())

    def _components(self) -> components.Components:
        return super()._components() | components.of_its_fit("coefficients")

    def _body(self) -> Iterable[Part]:
        fit = self.fit
        yield from fit._estimate_parts()
        yield from ("\nStd. Errors:", formats.matrix(self.std_errors), *fit._closing_parts())
        yield f'\nLog-odds against "{fit.classes[0]}":'
        yield from formats.coefficient_table(self._table.set_axis(fit.estimates.names))


def multinom(
    formula: str, data: Any = None, *, weights: Any = None, **shared: Unpack[Shared]
) -> MultinomialFit:
    """Multinomial logistic regression, as `nnet::multinom`, run to convergence.

    The response is a class for each row, or counts of each class, as in cbind(a, b, c).

    Parameters
    ----------
    formula, data, **shared
        As for `lm`.
    weights
        How many cases each row stands for: an R expression or an array.

    Returns
    -------
    MultinomialFit
        With `summary`, `predict`, `anova` and the methods of a classifier.

    References
    ----------
    Venables and Ripley (2002). Modern Applied Statistics with S. Springer.

    Examples
    --------
    >>> multinom("ShelveLoc ~ Sales + Price", datasets.load("Carseats")).coef().round(3)
            (Intercept)  Sales  Price
    Good        -20.432  1.346  0.084
    Medium       -6.016  0.514  0.031
    """
    return MultinomialFit.estimate(
        request_for("multinom", formula, data, shared, weights=weights)
    ).with_warnings()
