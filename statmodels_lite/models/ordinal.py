"""`polr`: ordered classes, with P(class <= k) = F(zeta_k - eta).

The intercept of the linear predictor stands for minus the first cut point, and the extra
parameters are the distances of the others from that one.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple, Unpack

import numpy as np
import pandas as pd
from scipy import special

from ..design.frozen import Design
from ..design.request import Request, Shared
from ..engine.blocks import Block
from ..engine.parameters import Entries
from ..engine.prepare import prepare
from ..engine.rows import Rows
from ..engine.separation import Sides
from ..errors import ArgumentError, DataError, FormulaError, choose, quoted
from ..formula.syntax import children
from ..formula.values import english_order
from ..inference.capabilities import Estimates
from ..inference.coefficients import given_covariance
from ..inference.extractors import check_no_seed
from ..inference.scales import Combining, Scale
from ..inference.simulation import randomised
from ..numerics.arrays import Floats, Mask
from ..numerics.sampling import Tails
from ..report import formats
from ..report.document import Part
from . import components
from .base import request_for
from .likelihood import Derivatives, RowLikelihood
from .likelihood_fit import ClassLikelihoodFit, LikelihoodFit, LikelihoodSummary
from .responses import check_classes, check_every_class

type Curve = Callable[[Floats], Floats]


class Latent(NamedTuple):
    """The distribution of the latent error."""

    below: Curve
    above: Curve
    quantile: Curve
    density: Curve
    tilt: Curve  # the slope of the log density


def _logistic_density(z: Floats) -> Floats:
    odds = np.exp(-np.abs(z))
    return odds / (1 + odds) ** 2


def _mirrored(latent: Latent) -> Latent:
    return Latent(
        lambda z: latent.above(-z),
        lambda z: latent.below(-z),
        lambda p: -latent.quantile(1 - p),
        lambda z: latent.density(-z),
        lambda z: -latent.tilt(-z),
    )


_CLOGLOG = Latent(
    lambda z: -np.expm1(-np.exp(z)),
    lambda z: np.exp(-np.exp(z)),
    lambda p: np.log(-np.log1p(-p)),
    lambda z: np.exp(z - np.exp(z)),
    lambda z: -np.expm1(z),
)
_METHODS = {
    "logistic": Latent(
        lambda z: 1 / (1 + np.exp(-z)),
        lambda z: 1 / (1 + np.exp(z)),
        special.logit,
        _logistic_density,
        lambda z: -np.tanh(z / 2),
    ),
    "probit": Latent(
        special.ndtr,
        lambda z: special.ndtr(-z),
        special.ndtri,
        lambda z: np.exp(-z * z / 2) / np.sqrt(2 * np.pi),
        np.negative,
    ),
    "loglog": _mirrored(_CLOGLOG),
    "cloglog": _CLOGLOG,
    "cauchit": Latent(
        lambda z: np.arctan2(1, -z) / np.pi,
        lambda z: np.arctan2(1, z) / np.pi,
        lambda p: np.tan(np.pi * (p - 0.5)),
        lambda z: 1 / (np.pi * (1 + z * z)),
        lambda z: -2 * z / (1 + z * z),
    ),
}


class Ordinal(RowLikelihood):
    def __init__(self, design: Design, method: str) -> None:
        super().__init__(design)
        self.latent, self.classes = _METHODS[method], design.classes or ()
        self.cuts = [f"{low}|{high}" for low, high in zip(self.classes, self.classes[1:])]
        self.link = method.replace("logistic", "logit")
        self.extras = tuple(self.cuts[1:])

    @property
    def names(self) -> list[str]:
        return [*self.design.names[1:], *self.cuts]

    def reported(self, coefficients: Floats) -> Floats:
        intercept, slopes, distances = np.split(coefficients, [1, self.design.width])
        return np.concatenate([slopes, -intercept, distances - intercept])

    def _between(self, lower: Floats, upper: Floats) -> Floats:
        """From the nearer tail, which keeps the digits."""
        below, above = self.latent.below, self.latent.above
        return np.where(lower > 0, above(lower) - above(upper), below(upper) - below(lower))

    def means(self, predictors: Floats) -> Floats:
        eta, ends = predictors[0], np.full(predictors.shape[1], np.inf)
        edges = np.vstack([-ends, 0 * eta, predictors[1:], ends]) - eta
        return self._between(edges[:-1], edges[1:])

    def _cuts_less_eta(self) -> Floats:
        """As combinations of the predictors."""
        gaps = np.eye(len(self.cuts))
        gaps[:, 0] = -1
        return gaps

    def _below(self, predictors: Floats) -> tuple[Floats, Floats]:
        gaps = (matrix := self._cuts_less_eta()) @ predictors
        return self.latent.below(gaps), matrix[:, :, None] * self.latent.density(gaps)[:, None]

    def means_and_slopes(self, predictors: Floats) -> tuple[Floats, Floats]:
        slopes = np.diff(self._below(predictors)[1], axis=0, prepend=0, append=0)
        return self.means(predictors), slopes

    def scales(self) -> dict[str, Scale]:
        gaps, count, p = self._cuts_less_eta(), len(self.classes), self.means_and_slopes
        above, ranks = np.triu(np.ones((count, count)))[1:], np.arange(1.0, count + 1)[None]
        return {
            "latent": Scale(Combining(-gaps.mean(axis=0, keepdims=True))),
            "linear.predictor": Scale(
                Combining(gaps), "emmean", "cut", self.cuts, self.link, "cumprob"
            ),
            "cum.prob": Scale(self._below, "cumprob", "cut", self.cuts),
            "exc.prob": Scale(Combining(above, p), "exc.prob", "cut", self.cuts),
            "response": Scale(p, "prob", self.design.response.strip("`"), self.classes),
            "mean.class": Scale(Combining(ranks, p), "mean.class"),
        }

    def derivatives(self, block: Block, predictors: Floats) -> Derivatives:
        codes, edges = (
            block.codes(self.design.response),
            np.r_[-np.inf, 0, predictors[1:, 0], np.inf],
        )
        lower, upper = edges[:-1].take(codes) - predictors[0], edges[1:].take(codes) - predictors[0]
        p = self._between(lower, upper)
        (low, low_slope), (high, high_slope) = (self._density_over(p, z) for z in (lower, upper))
        # The information in the two ends of each row's interval.
        at_low, at_high, across = low * low + low_slope, high * high - high_slope, -low * high
        is_class = codes == np.arange(len(self.classes))[:, None]
        has_above, has_below = is_class[1:-1], is_class[2:]  # each extra as a row's cut point

        def information() -> Entries:
            yield 0, 0, at_low + at_high + 2 * across
            for k, (above, below) in enumerate(zip(has_above, has_below), 1):
                yield 0, k, -(above * (at_high + across) + below * (at_low + across))
                yield k, k, above * at_high + below * at_low
                if k < len(self.extras):
                    yield k, k + 1, below * across

        slopes = np.vstack([low - high, has_above * high - has_below * low])
        return Derivatives(np.log(p), slopes, information())

    def _density_over(self, p: Floats, z: Floats) -> tuple[Floats, Floats]:
        """The density at one end and its slope, over the probability. Both vanish at infinity."""
        ratio = self.latent.density(z) / p
        return np.where(ratio > 0, ratio, 0), np.where(ratio > 0, ratio * self.latent.tilt(z), 0)

    def _is_class(self, block: Block) -> Mask:
        return block.codes(self.design.response) == np.arange(len(self.classes))[:, None]

    def start(self, rows: Rows) -> Floats:
        totals = check_every_class(rows, self.classes, self._is_class)
        cuts = self.latent.quantile(np.cumsum(totals)[:-1] / totals.sum())
        offset = rows.fold(lambda b: b.total(b.offset + 0 * b.y), 0) if self.design.offsets else 0
        return np.append(-cuts[0] - offset / totals.sum(), cuts[1:] - cuts[0])

    def sides(self) -> Sides:
        """Each row should lie below its upper cut point, and above its lower one."""
        gaps = self._cuts_less_eta()
        return Sides(
            np.vstack([gaps, -gaps]),
            lambda block: np.vstack([self._is_class(block)[:-1], self._is_class(block)[1:]]),
        )


def _is_only_alphabetical(design: Design) -> bool:
    """Whether nothing but the alphabet speaks for the order of the classes."""
    recipe, classes = design.recipe, list(design.classes or ())
    is_declared = len(children(design.formula.variables[design.response])) > 1 or any(
        column and column.ordered
        for column in map(recipe.types.get, recipe.inputs[design.response])
    )
    found = [re.search(r"-?(\d+\.?\d*|inf)", label, re.IGNORECASE) for label in classes]
    is_rising = (np.diff([float(number[0]) if number else np.nan for number in found]) >= 0).all()
    return classes == sorted(classes, key=english_order) and not (is_declared or is_rising)


class OrdinalFit(ClassLikelihoodFit):
    """What `polr` returns. `coef()` has the slopes, `zeta` the cut points, and `vcov()` both."""

    fitter = "polr"
    conventions = LikelihoodFit.conventions._replace(
        coeftest_uses_t=True, ratio_tests_of="ordinal regression models"
    )
    likelihood_type = Ordinal

    @classmethod
    def estimate(cls, request: Request, **options: Any) -> OrdinalFit:
        return super().estimate(request, method=choose("method", options["method"], _METHODS))

    @classmethod
    def rows_of(cls, request: Request) -> Rows:
        rows = prepare(request, classes=True)
        design, classes = rows.design, check_classes(rows.design)
        if not design.intercept:
            raise FormulaError("The cut points of polr are its intercepts, so it cannot drop them.")
        if len(classes) < 3:
            raise DataError(f"polr needs three classes or more, not {quoted(classes)}. Use glm.")
        column = design.recipe.types.get(design.response.strip("`"))
        if column and column.is_text:
            raise DataError(
                f"{design.response} is text, so its classes have no order but the alphabet's. "
                f"Give theirs, as in ordered({design.response}, c({quoted(classes, 3)}))."
            )
        return rows

    @cached_property
    def estimates(self) -> Estimates:
        return replace(super().estimates, slopes=self.design.width - 1)

    @property
    def zeta(self) -> pd.Series:
        """The cut points."""
        estimates, cuts = self.estimates, slice(self.design.width - 1, None)
        return pd.Series(estimates.values[cuts], estimates.index[cuts], copy=True)

    @property
    def description(self) -> str:
        return f"ordinal, method: {self.options['method']}"

    def nobs(self) -> Any:
        """The number of cases, which as in R is the sum of the weights."""
        return self.sample_size

    def residuals(self, type: str = "response", *, seed: Any = None) -> Any:
        """Each class's indicator less its probability, or with "quantile" a normal score."""
        if choose("type", type, ("response", "quantile")) == "response":
            check_no_seed(seed)
            return super().residuals()

        def tails(block: Block) -> Tails:
            p, gaps = self.means(block), np.arange(len(self.classes))[:, None] - block.y
            return Tails(
                *(np.sum(p * side, axis=0) for side in (gaps < 0, gaps > 0, gaps <= 0, gaps >= 0))
            )

        return self.rows.per_row(randomised(self, tails, seed))

    def _components(self) -> components.Components:
        return super()._components() | components.OF_POLR

    def warnings(self) -> Iterator[str]:
        classes = self.classes
        if _is_only_alphabetical(self.design):
            yield (
                f"The classes are taken in alphabetical order: {quoted(classes)}. Give the order "
                "that is meant with ordered(y, c(...)) or an ordered category."
            )
        yield from super().warnings()

    def summary(self, vcov: Any = None) -> OrdinalSummary:
        """The fit with its errors. For others, `vcov` is a matrix or a function like `vcov_hc`."""
        return OrdinalSummary(self, given_covariance(self, vcov))

    def _call_options(self) -> list[str]:
        return [f'method = "{self.options["method"]}"'] * (self.options["method"] != "logistic")

    def _estimate_parts(self) -> Iterable[Part]:
        slopes, cuts = self.coef(), self.zeta
        yield "\nCoefficients:" if len(slopes) else "\nNo coefficients"
        if len(slopes):
            yield formats.named_vector(slopes.index, slopes)
        yield from ("\nIntercepts:", formats.named_vector(cuts.index, cuts))


class OrdinalSummary(LikelihoodSummary):
    """`coefficients` is MASS's table of the slopes and the cut points. `coeftest` adds p-values."""

    fit: OrdinalFit

    @cached_property
    def coefficients(self) -> pd.DataFrame:
        return super().coefficients.iloc[:, :3].set_axis(["Value", "Std. Error", "t value"], axis=1)

    def _body(self) -> Iterable[Part]:
        table, cuts = self.coefficients, len(self.fit.zeta)
        yield "\nCoefficients:" if len(table) > cuts else "\nNo coefficients"
        if len(table) > cuts:
            yield formats.matrix(table[:-cuts], 4)
        grid = formats.matrix(table[-cuts:])
        cells = formats.fixed_decimals(table.to_numpy(), 4)[-cuts:].T.tolist()
        yield from ("\nIntercepts:", replace(grid, columns=cells), *self.fit._closing_parts())


def polr(
    formula: str,
    data: Any = None,
    method: str = "logistic",
    *,
    weights: Any = None,
    offset: Any = None,
    hess: bool = True,
    **shared: Unpack[Shared],
) -> OrdinalFit:
    """Regression for ordered classes, as `MASS::polr`, run to convergence.

    The probability of class k or a lower one is F(zeta_k - eta), so a positive slope favours the
    higher classes. The response is a factor with its levels in order, or numbers.

    Parameters
    ----------
    formula, data, **shared
        As for `lm`.
    method
        F: "logistic" for proportional odds, "probit", "loglog", "cloglog" or "cauchit".
    weights
        How many cases each row stands for: an R expression or an array.
    offset
        An R expression or an array, added to eta.
    hess
        R's `Hess`, which may only be true: the information is always computed.

    Returns
    -------
    OrdinalFit
        With the cut points `zeta`, `summary`, `predict` and the methods of a classifier.

    References
    ----------
    McCullagh (1980). Regression models for ordinal data. Journal of the Royal Statistical Society B
    42.

    Examples
    --------
    >>> shelves = 'ordered(ShelveLoc, c("Bad", "Medium", "Good")) ~ Sales + Price'
    >>> polr(shelves, datasets.load("Carseats")).summary().coefficients.round(3)
                  Value  Std. Error  t value
    Sales         0.717       0.060   11.873
    Price         0.044       0.006    7.697
    Bad|Medium    8.595       0.937    9.171
    Medium|Good  12.394       1.081   11.469
    """
    if hess is not True:
        raise ArgumentError("hess may only be True: the information is always computed.")
    request = request_for("polr", formula, data, shared, weights=weights, offset=offset)
    return OrdinalFit.estimate(request, method=method).with_warnings()
