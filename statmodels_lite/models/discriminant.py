"""`lda` and `qda`: normal classes with a shared covariance, or each with its own."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self, Unpack

import numpy as np
import pandas as pd

from ..design.request import Request, Shared
from ..engine.blocks import Block
from ..engine.moments import Moments, with_dense_columns
from ..engine.prepare import prepare
from ..engine.rows import Rows, Shape
from ..errors import ArgumentError, DataError, choose
from ..inference.capabilities import most_probable
from ..inference.coefficients import by_class
from ..inference.collinearity import comparable_inflation, largest_inflation
from ..inference.outliers import Extremes
from ..numerics.arrays import Floats, softmax
from ..numerics.triangular import Triangle
from ..plots.regions import plot_discriminants
from ..report import formats
from ..report.document import Part, Printed
from . import components
from . import discriminant_inference as discriminant
from .base import request_for_classes
from .normal_classes import NormalClasses
from .notes import coding_notes, footer
from .priors import WithPriors, prior_fields
from .responses import check_classes


@dataclass(frozen=True, eq=False, repr=False)
class DiscriminantPrediction(Printed):
    """What `predict` and `loo` return: `class_`, `posterior` and, for `lda`, the scores `x`."""

    class_: Any
    posterior: Any
    x: Any = None

    __pandas_priority__ = 5_000  # so that a Series on the left leaves == to this class
    __array_ufunc__ = None

    def __eq__(self, other: object) -> bool:
        raise ArgumentError("A prediction has several parts. To compare classes, use its .class_.")

    __hash__ = object.__hash__

    def _parts(self) -> Iterable[Part]:
        if not isinstance(self.posterior, pd.DataFrame):
            return ["Lazy predictions. Compute class_, posterior or x."]
        head = self.posterior.head(10).assign(**{"(class_)": self.class_.array[:10]})
        return [
            f"Posterior probabilities and classes: {len(head)} of {len(self.posterior)} rows",
            formats.matrix(head, 4),
        ]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class DiscriminantFit(NormalClasses, WithPriors):
    hatvalues = discriminant.hatvalues
    rstudent = discriminant.rstudent
    vif = discriminant.vif

    @classmethod
    def estimate(cls, request: Request, **options: Any) -> Self:
        options["method"] = choose("method", options["method"], ("moment", "mle"))
        rows = with_dense_columns(prepare(request, classes=True))
        classes, width = check_classes(rows.design), rows.design.width - 1
        # Each class of qda has a matrix of its own, so a hopeless fit could exhaust the memory.
        is_hopeless = not cls.is_pooled and len(classes) * width > 10 * rows.size
        if is_hopeless or (cls.is_pooled and rows.size - len(classes) < width):
            raise DataError(
                f"{rows.size} rows in {len(classes)} classes are too few for {width} columns."
            )
        moments = Moments.pooled(rows) if cls.is_pooled else Moments.by_class(rows)
        for label, count in zip(classes, moments.counts):
            if count <= width and not cls.is_pooled:
                raise DataError(
                    f'The class "{label}" has {count} rows, and qda needs {width + 1} for {width} '
                    "columns. Use fewer predictors, or lda."
                )
        return cls(
            rows=rows,
            request=request,
            count=rows.size,
            **prior_fields(options, classes, moments.counts),
            centres=moments.means,
            factors=moments.factors(),
        )

    @property
    def means(self) -> pd.DataFrame:
        return pd.DataFrame(self.raw_means, self.classes, self.columns)

    def _covariance(self, group: int) -> pd.DataFrame:
        root = self.rows.column_differences(self.factors[group].root)
        return pd.DataFrame(root.T @ root / self.divisors[group], self.columns, self.columns)

    def probabilities(self, block: Block) -> Floats:
        return softmax(self.log_scores(block))

    def _prediction(
        self, rows: Rows, posterior: Callable[[Block], Floats], scores: Sequence[str] = ()
    ) -> DiscriminantPrediction:
        """One pass gives the class, the posterior and any scores."""

        def of_block(block: Block) -> Floats:
            p = posterior(block)
            return np.vstack(
                [most_probable(p), p, *([self.discriminants(block)] if scores else [])]
            )

        parts = [
            Shape(levels=self.class_values),
            Shape(self.classes),
            *[Shape(scores)] * bool(scores),
        ]
        return DiscriminantPrediction(*rows.several_per_row(of_block, parts))

    def loo(self) -> DiscriminantPrediction:
        """Predict each row from the others, in closed form and with the prior held: R's CV=TRUE.

        Examples
        --------
        >>> fit = lda("default ~ balance + student", datasets.load("Default"))
        >>> fit.loo().posterior.head(2)
                 No       Yes
        0  0.996867  0.003133
        1  0.997191  0.002809
        """
        return self._prediction(self.rows, lambda block: softmax(self.held_out_scores(block)))

    def leave_one_out(self) -> Floats | None:
        def forecast(block: Block) -> Any:
            return most_probable(p := softmax(self.held_out_scores(block))), p[1]

        forecasts = self.rows.gather(forecast, 2)
        return None if np.isnan(forecasts.sum()) else forecasts

    def tidy(self) -> pd.DataFrame:
        """A row for the mean of each column in each class, with its standard error."""
        index = by_class(self.classes, self.columns)
        columns = {
            "estimate": self.raw_means.ravel(),
            "std_error": discriminant.mean_errors(self).ravel(),
        }
        return pd.DataFrame(columns, index).reset_index(names=["y_level", "term"])

    def _components(self) -> components.Components:
        return super()._components() | components.OF_DISCRIMINANT

    def state(self) -> dict[str, Any]:
        roots = [factor.root for factor in self.factors]
        return super().state() | {"class_means": self.centres, "scatter_roots": roots}

    @classmethod
    def restored(
        cls, rows: Rows, options: dict[str, Any], state: Mapping[str, Any]
    ) -> dict[str, Any]:
        factors = [Triangle(root, np.arange(len(root))) for root in state["scatter_roots"]]
        return super().restored(rows, options, state) | {
            "centres": state["class_means"],
            "factors": factors,
        }

    def summary(self) -> DiscriminantSummary:
        """The fit with standard errors and diagnostics, which MASS does not give."""
        return DiscriminantSummary(self)

    def _parts(self) -> Iterable[Part]:
        yield from ("Call:", self.call, "\nPrior probabilities of groups:")
        yield formats.named_vector(self.classes, self.priors)
        yield from ("\nGroup means:", formats.matrix(self.means))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LdaFit(DiscriminantFit):
    """What `lda` returns, with `prior`, `counts`, `means`, `covariance`, `scaling` and `svd`."""

    fitter: ClassVar[str] = "lda"
    is_pooled: ClassVar[bool] = True

    plot = plot_discriminants

    @property
    def covariance(self) -> pd.DataFrame:
        return self._covariance(0)

    @property
    def scaling(self) -> pd.DataFrame:
        """The discriminants. Each is signed so that the first class lies on its negative side."""
        raw = self.directions[0] / self.rows.column_differences(np.ones(len(self.columns)))[:, None]
        return pd.DataFrame(raw, self.columns, self.discriminant_names)

    @property
    def svd(self) -> pd.Series:
        return pd.Series(self.directions[1], self.discriminant_names, copy=True)

    def _components(self) -> components.Components:
        return super()._components() | components.attributes("scaling", "svd")

    def coef(self) -> pd.DataFrame:
        return self.scaling

    def predict(self, newdata: Any = None) -> DiscriminantPrediction:
        """The `class_`, the `posterior` and the discriminant scores `x` of each row."""
        return self._prediction(self.rows_for(newdata), self.probabilities, self.discriminant_names)

    def _parts(self) -> Iterable[Part]:
        yield from super()._parts()
        yield from ("\nCoefficients of linear discriminants:", formats.matrix(self.scaling))
        if len(squares := self.directions[1] ** 2) > 1:
            yield "\nProportion of trace:"
            yield formats.named_vector(
                self.discriminant_names, np.round(squares / squares.sum(), 4)
            )


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class QdaFit(DiscriminantFit):
    """What `qda` returns, with `prior`, `counts`, `means` and `covariance`."""

    fitter: ClassVar[str] = "qda"
    is_pooled: ClassVar[bool] = False

    @property
    def covariance(self) -> pd.DataFrame:
        """Each class's matrix, stacked: `covariance.loc[label]` is one."""
        return pd.concat({label: self._covariance(k) for k, label in enumerate(self.classes)})

    def predict(self, newdata: Any = None) -> DiscriminantPrediction:
        """The `class_` and the `posterior` of each row."""
        return self._prediction(self.rows_for(newdata), self.probabilities)


@dataclass(frozen=True, eq=False, repr=False)
class DiscriminantSummary(Printed):
    """The summary of `lda` or `qda`.

    Attributes
    ----------
    std_errors
        Of the class means, from the normal model. With dummies, from each class's own variance.
    coefficients
        For `lda`, the log-odds of each class against the first, with delta-method errors. If the
        design has dummies, those do not assume normality.
    hatvalues, rstudent, vif
        Within the classes.

    Examples
    --------
    >>> lda("default ~ balance + student", datasets.load("Default")).summary().coefficients.round(4)
                       Estimate  Std. Error  z value  Pr(>|z|)
    class term
    Yes   (Intercept)   -9.1949      0.1849 -49.7422    0.0000
          balance        0.0047      0.0001  41.6831    0.0000
          studentYes    -0.5220      0.1407  -3.7099    0.0002
    """

    fit: DiscriminantFit

    @cached_property
    def std_errors(self) -> pd.DataFrame:
        return pd.DataFrame(discriminant.mean_errors(self.fit), self.fit.classes, self.fit.columns)

    @cached_property
    def coefficients(self) -> pd.DataFrame:
        if not self.fit.is_pooled:
            raise AttributeError("The log-odds of qda are quadratic, so it has no coefficients.")
        return discriminant.log_odds_table(self.fit)

    @cached_property
    def hatvalues(self) -> Any:
        return self.fit.hatvalues()

    @cached_property
    def rstudent(self) -> Any:
        return self.fit.rstudent()

    @cached_property
    def vif(self) -> Any:
        return self.fit.vif()

    def _diagnostics(self) -> str:
        fit = self.fit

        def extremes(block: Block) -> tuple[Extremes, Extremes]:
            residuals = discriminant.studentized(fit, block)
            highest, lowest = np.fmax.reduce(residuals), np.fmin.reduce(residuals)
            worst = np.copysign(np.fmax(highest, -lowest), highest + lowest)
            return Extremes.of(discriminant.leverage(fit, block), block), Extremes.of(worst, block)

        tables = discriminant.inflation_tables(fit)
        worst = max(tables, key=lambda t: round(comparable_inflation(t).max(), 8))
        return footer(largest_inflation(worst), fit.rows.fold(extremes))

    def _parts(self) -> Iterable[Part]:
        fit = self.fit
        yield from fit._parts()
        yield from ("\nStandard errors of the group means:", formats.matrix(self.std_errors, 4))
        for label in fit.classes[1:] if fit.is_pooled else ():
            yield f'\nLog-odds of "{label}" against "{fit.classes[0]}":'
            yield from formats.coefficient_table(self.coefficients.loc[label])
        yield from coding_notes(fit)
        yield fit.figure("diagnostics", self._diagnostics)


def lda(
    formula: Any,
    data: Any = None,
    *,
    prior: Any = None,
    method: str = "moment",
    **shared: Unpack[Shared],
) -> LdaFit:
    """Linear discriminant analysis, as `MASS::lda`.

    In place of a formula and data, it takes a frame or matrix of predictors and their classes.

    Parameters
    ----------
    formula, data, **shared
        As for `lm`.
    prior
        The probability of each class, in order or by name. By default their shares of the rows.
    method
        "moment" for the unbiased covariance, or "mle".

    Returns
    -------
    LdaFit
        With `means`, `scaling`, `predict`, `loo`, `confusion_matrix` and `roc`.

    References
    ----------
    Venables and Ripley (2002). Modern Applied Statistics with S. Springer.

    Examples
    --------
    >>> lda("default ~ balance + student", datasets.load("Default"))
    Call:
    lda(formula = default ~ balance + student)
    <BLANKLINE>
    Prior probabilities of groups:
        No    Yes
    0.9667 0.0333
    <BLANKLINE>
    Group means:
          balance studentYes
    No   803.9438  0.2914037
    Yes 1747.8217  0.3813814
    <BLANKLINE>
    Coefficients of linear discriminants:
                        LD1
    balance     0.002244397
    studentYes -0.249059498
    """
    return LdaFit.estimate(
        request_for_classes("lda", formula, data, shared), prior=prior, method=method
    )


def qda(
    formula: Any,
    data: Any = None,
    *,
    prior: Any = None,
    method: str = "moment",
    **shared: Unpack[Shared],
) -> QdaFit:
    """Quadratic discriminant analysis, as `MASS::qda`.

    Parameters
    ----------
    formula, data, prior, method, **shared
        As for `lda`.

    Returns
    -------
    QdaFit
        With `means`, `predict`, `loo`, `confusion_matrix` and `roc`.

    References
    ----------
    Venables and Ripley (2002). Modern Applied Statistics with S. Springer.

    Examples
    --------
    >>> qda("Direction ~ Lag1 + Lag2", datasets.load("Smarket"), subset="Year < 2005")
    Call:
    qda(formula = Direction ~ Lag1 + Lag2, subset = Year < 2005)
    <BLANKLINE>
    Prior probabilities of groups:
        Down       Up
    0.491984 0.508016
    <BLANKLINE>
    Group means:
                Lag1        Lag2
    Down  0.04279022  0.03389409
    Up   -0.03954635 -0.03132544
    """
    return QdaFit.estimate(
        request_for_classes("qda", formula, data, shared), prior=prior, method=method
    )
