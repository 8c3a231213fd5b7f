"""What a model can supply. Every statistic is written against these, and knows no model.

Coefficients are the user's throughout. A "point" is the engine's form of them, which is only ever
handed back to the engine.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd

from ..design.inspection import Flagged
from ..engine.blocks import Block
from ..engine.factor import Factorisation
from ..engine.inputs import Tangent
from ..engine.parameters import Parameters
from ..engine.rows import Rows
from ..engine.separation import NO_SEPARATION, Separation
from ..errors import ModelError, warn
from ..numerics import newton
from ..numerics.arrays import Array, Floats, Ints, Mask
from ..numerics.families import Family
from .model import Model
from .scales import Scale, scales_of


class Conventions(NamedTuple):
    """R's defaults and headings for a kind of model. These are those of `glm`."""

    test: str = "Chisq"  # of `linear_hypothesis`, and of `anova` types 2 and 3
    waldtest: str = "F"
    coeftest_uses_t: bool = False
    interval: str = "profile"
    cluster_type: str = "HC0"
    residual_type: str = "deviance"
    analysis: str = "Analysis of Deviance Table"
    marginal_analysis: str = "Analysis of Deviance Table"
    comparison: tuple[str, ...] = ("Resid. Df", "Resid. Dev", "Df", "Deviance")
    single_terms: tuple[str, ...] = ("Df", "Deviance", "AIC", "LRT")
    # If given, `anova` compares fits by their log-likelihoods, in MASS's layout.
    ratio_tests_of: str = ""


@dataclass(frozen=True, eq=False)
class Estimates:
    names: Sequence[str]
    index: pd.Index  # for the rows of a table
    values: Floats  # NaN where aliased
    root: Floats  # The covariance is root root', times the dispersion.
    separation: Separation = NO_SEPARATION
    slopes: int | None = None  # how many of the first `coef` and its kin show, if not all

    @cached_property
    def kept(self) -> Ints:
        return np.flatnonzero(~np.isnan(self.values))

    @cached_property
    def has_error(self) -> Mask:
        """Which are neither aliased nor infinite."""
        mask = ~np.isnan(self.values)
        mask[list(self.separation.infinite)] = False
        return mask


class HasCoefficients(Model):
    """Gains tables, Wald tests and intervals, hypotheses and `tidy`."""

    conventions: ClassVar[Conventions] = Conventions()

    @property
    def estimates(self) -> Estimates:
        raise NotImplementedError

    @property
    def rank(self) -> int:
        """The number of coefficients that are not aliased."""
        return len(self.estimates.kept)

    @property
    def df_total(self) -> float:
        return self.count

    @property
    def df(self) -> Any:
        """The residual degrees of freedom."""
        return self.df_total - self.rank

    @property
    def fixed_dispersion(self) -> bool:
        return True

    @property
    def dispersion(self) -> float:
        return 1.0

    @property
    def df_t(self) -> float:
        """The degrees of freedom of the summary's t statistics, infinite where they are z."""
        return np.inf if self.fixed_dispersion else self.df

    def ratio_statistic(self, combinations: Floats, values: Floats) -> float | None:
        """Where Wald's test is not to be trusted: the likelihood ratio of some restrictions."""
        return None

    def signed_roots(self) -> Floats | None:
        """Likewise, what replaces each estimate over its error."""
        return None


class Submodel(NamedTuple):
    deviance: float
    rank: int
    rows: Rows  # under its own design
    dispersion: Callable[[], float] = lambda: 1.0
    # What `score_statistic` needs of each row at these estimates, and how many values that is.
    row_values: tuple[Callable[[Block], Any], int] | None = None


class Profile(NamedTuple):
    objective: newton.Objective
    start: Floats
    coefficients: Floats  # the matrix that gives them from an argument of the objective


class HasLikelihood(HasCoefficients):
    """Gains `aic`, `anova`, `drop1`, `add1`, `step`, `lrtest` and profile intervals."""

    @property
    def description(self) -> str:
        """Of the distribution and the link."""
        raise NotImplementedError

    @property
    def kind(self) -> str:
        """Fits of one kind can be nested in each other."""
        return self.description

    @property
    def residual_deviance(self) -> float:
        raise NotImplementedError

    def log_likelihood(self) -> tuple[float, int]:
        """Its value and its number of parameters."""
        raise NotImplementedError

    @property
    def whole(self) -> Submodel:
        raise NotImplementedError

    def submodel(self, terms: Sequence[int]) -> Submodel:
        """The fit of some of the terms, coded as they are here, to the same rows."""
        raise NotImplementedError

    def profile(self) -> Profile | None:
        """None where the deviance is quadratic, so that Wald's intervals are the profile's."""
        raise NotImplementedError

    def score_statistic(self, smaller: Submodel, larger: Submodel) -> float:
        """Rao's, before it is divided by the dispersion."""
        raise NotImplementedError

    def misfit(self, models: Sequence[Submodel]) -> Floats:
        """Minus twice each log-likelihood, up to a constant, at the first one's dispersion."""
        return np.array([model.deviance for model in models]) / models[0].dispersion()

    def criterion(self, k: float) -> float:
        """R's `extractAIC`."""
        value, parameters = self.log_likelihood()
        return 2 * (parameters - value) + (k - 2) * self.rank

    @property
    def criterion_follows_deviance(self) -> bool:
        """If not, `step` must refit to learn the criterion of each model that it moves to."""
        return True

    def check_comparable(self) -> None:
        """Refuse if the likelihood of another fit of this kind is on another footing."""

    @property
    def footing(self) -> Any:
        """Log-likelihoods compare only where this is equal."""
        return None

    def nuisance(self) -> dict[str, float]:
        """Further parameters to show when fits are compared."""
        return {}

    def with_nuisance_of(self, other: Self) -> Self:
        """A fit whose submodels hold those parameters at the values of another."""
        return self


class HasSquares(HasLikelihood):
    """The deviance is a sum of squares, which the tables of R's `lm` split by term."""

    def squares_by_term(self) -> tuple[Floats, Ints]:
        """What each term adds to those before it, and its degrees of freedom."""
        raise NotImplementedError


class HasScores(HasCoefficients):
    """Gains `vcov_hc` and `vcov_cl`."""

    @property
    def parameters(self) -> Parameters:
        raise NotImplementedError

    @property
    def bread(self) -> Floats:
        """Coefficients × whitened parameters: how far a change in the score moves them."""
        raise NotImplementedError

    def scores(self, block: Block) -> Floats:
        """Predictors × rows: the slope of one case's log-likelihood, times the dispersion."""
        raise NotImplementedError

    def cases(self, block: Block) -> Floats | None:
        """How many independent cases each row stands for. None is one."""
        return None

    def case_count(self) -> float:
        """Of all rows. Ask this first, since `cases` may need what it finds."""
        return self.count

    def leverage(self, block: Block) -> Floats:
        """Of one case."""
        raise NotImplementedError


class HasPredictor(HasCoefficients):
    """Gains marginal means and effects, effect plots, and a check that new rows are estimable."""

    df_method: ClassVar[str] = ""  # that emmeans names

    @property
    def factor(self) -> Factorisation:
        raise NotImplementedError

    @property
    def parameters(self) -> Parameters:
        raise NotImplementedError

    @property
    def point(self) -> Floats:
        raise NotImplementedError

    @property
    def point_root(self) -> Floats:
        """What `estimates.root` is for the coefficients."""
        raise NotImplementedError

    def as_coefficients(self, point: Floats) -> Floats:
        """Along the first axis."""
        return self.parameters.coefficients(point)

    @property
    def scales(self) -> dict[str, Scale]:
        """By name. The first is the default of `emmeans`, and "response" has the `means`."""
        raise NotImplementedError

    def df_of_means(self, loadings: Floats) -> Any:
        """The degrees of freedom that emmeans gives estimates, from gradient × `point_root`."""
        return np.inf

    @property
    def outcomes(self) -> Sequence[str]:
        """What each of `means` is the mean of."""
        return [self.design.response]

    def means(self, block: Block) -> Floats:
        """Outcomes × rows."""
        raise NotImplementedError

    def predictors(self, block: Block) -> Floats:
        """Predictors × rows."""
        return self.parameters.predictors(self.point, block)

    def predictor_slopes(self, block: Block, tangent: Tangent) -> Floats:
        """Their derivatives along a tangent of the block's columns."""
        parameters, moves = (
            self.parameters,
            np.zeros((self.parameters.equations + self.parameters.extras, block.size)),
        )
        by_equation = self.point[: len(self.point) - parameters.extras].reshape(
            parameters.equations, -1
        )
        moves[: parameters.equations] = tangent.times(by_equation.T)
        moves[0] += tangent.offset
        return moves

    def case_weights(self) -> Callable[[Block], Floats]:
        """How much each row counts in an average: by its weight in a table of frequencies."""
        is_table = self.is_frequency_table

        def weights(block: Block) -> Floats:
            counted = block.weights if is_table else block.counted
            return np.ones(block.size) if counted is None else counted

        return weights

    @property
    def is_frequency_table(self) -> bool:
        """Whether each row is one outcome that its weight repeats."""
        return self.weights_count_cases

    def where_estimable(
        self, rows: Rows, function: Callable[[Block], Any]
    ) -> Callable[[Block], Any]:
        factor = self.factor
        if rows is self.rows or not len(factor.aliased):
            return function
        if rows.is_in_memory and (
            flagged := rows.fold(lambda block: Flagged.where(factor.not_estimable(block), block))
        ):
            warn(
                f"The fit is rank-deficient and cannot estimate {flagged}, so the result there is "
                f"NaN. In the training rows, {factor.dependencies()}."
            )
        return lambda block: np.where(factor.not_estimable(block), np.nan, function(block))

    def warnings(self) -> Any:
        if len(self.factor.aliased):
            causes = self.factor.dependencies()
            yield f"Some columns are aliased, and their coefficients are NaN: {causes}."
        yield from super().warnings()


class Working(NamedTuple):
    """A block of rows as the last least-squares step saw them."""

    eta: Floats
    mu: Floats
    root: Floats | float  # of the weights
    residual: Floats  # the working residual times `root`
    pearson: Floats


class HasFamily(HasPredictor):
    """One mean, under a family's link. Gains `simulate` and quantile residuals."""

    family: Family

    @cached_property
    def is_frequency_table(self) -> bool:
        """Not where the response is a share of the trials."""
        if not (self.family.takes_trials and self.weights_count_cases):
            return False
        return not self.rows.fold(lambda block: np.count_nonzero(block.y % 1), 0)

    @property
    def scales(self) -> dict[str, Scale]:
        return scales_of(self.family)


class HasWorkingFit(HasLikelihood, HasScores, HasFamily):
    """The fit ends in weighted least squares. Gains influence, `diagnose` and residual plots."""

    @property
    def point_root(self) -> Floats:
        return self.factor.triangle.inverse

    def df_of_means(self, loadings: Floats) -> Any:
        return self.df if self.family.name in ("gaussian", "Gamma") else np.inf

    def working(self, block: Block) -> Working:
        raise NotImplementedError

    def next_step(self, block: Block) -> tuple[Floats, Sequence[Floats]]:
        """The root weights and the working residual at the estimates themselves."""
        raise NotImplementedError

    def pearson_squares(self) -> float:
        raise NotImplementedError

    @cached_property
    def parameters(self) -> Parameters:
        return Parameters(self.factor)

    @property
    def bread(self) -> Floats:
        return self.estimates.root

    def scores(self, block: Block) -> Floats:
        working = self.working(block)
        return (working.root * working.residual)[None]

    def leverage(self, block: Block) -> Floats:
        return self.factor.unscaled_variance(block) * self.working(block).root ** 2


class HasClasses(Model):
    """Gains `classify`, `predict_proba`, `confusion_matrix`, `roc` and `plot_boundary`."""

    @property
    def is_classifier(self) -> bool:
        return True

    @property
    def classes(self) -> tuple[str, ...]:
        """The labels of the classes, in order."""
        if not self.is_classifier:
            raise ModelError(f"This {self.fitter} predicts numbers, not classes. Use predict.")
        return self.design.classes or ("0", "1")

    def probabilities(self, block: Block) -> Floats:
        """Classes × rows."""
        raise NotImplementedError

    def decisions(self, block: Block) -> Floats:
        """The code of each row's class."""
        return most_probable(self.probabilities(block))

    def forecast(self, block: Block) -> Any:
        probabilities = self.probabilities(block)
        return most_probable(probabilities), probabilities[1]

    def shares(self, block: Block) -> Array:
        """Classes × rows: the share of a row's cases that are in each class."""
        if self.design.classes:
            return block.codes(self.design.response) == np.arange(len(self.classes))[:, None]
        return np.array([1 - block.y, block.y])

    @property
    def weights_count_cases(self) -> bool:
        return self.is_classifier and self.design.is_weighted and not self.design.has_counts

    @property
    def class_values(self) -> list[Any]:
        """The classes in the response's own type, so that they compare equal to it."""
        classes, kinds = self.classes, self.design.response_kinds
        is_logical = self.design.response_is_logical or kinds != {"labels"}
        if classes == ("FALSE", "TRUE") and is_logical:
            return [False, True]
        if kinds == {"numbers"} and all(label.removeprefix("-").isdecimal() for label in classes):
            return [int(label) for label in classes]
        return list(classes)


def classes_of(fit: Model) -> tuple[str, ...]:
    """Empty for a model that predicts numbers."""
    return fit.classes if isinstance(fit, HasClasses) and fit.is_classifier else ()


def most_probable(probabilities: Iterable[Floats]) -> Floats:
    """The first of the largest, or NaN. Row by row, this beats `argmax` across a few classes."""
    best, *others = probabilities
    codes = best * 0
    for code, candidate in enumerate(others, 1):
        codes = np.where(candidate > best, code, codes)
        best = np.maximum(best, candidate)
    return codes
