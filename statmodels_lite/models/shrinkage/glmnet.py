"""`glmnet`: the lasso, ridge regression and the elastic net."""

import copy
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self, Unpack

import numpy as np
import pandas as pd

from ...design.request import Request, Shared
from ...engine.blocks import Block
from ...engine.prepare import prepare
from ...engine.rows import Rows
from ...errors import (
    ArgumentError,
    DataError,
    FitError,
    check_flags,
    check_number,
    choose,
    listing,
    quoted,
)
from ...formula.labels import aligned
from ...inference.capabilities import most_probable
from ...numerics import parallel
from ...numerics.arrays import Array, Floats
from ...numerics.families import Family, binomial, gaussian, poisson, quasibinomial, quasipoisson
from ...numerics.family_names import as_family
from ...numerics.progress import progress_bar
from ...plots.paths import plot_path
from ...report import formats
from ...report.document import Part
from .. import components
from ..methods import WithClasses
from ..multinomial import MultinomialFit, classes_in, shares_of
from ..notes import deleted_rows
from ..responses import check_outcome, with_response_for
from .common import ManyFits, check_has_predictors, is_of_pair, request_of, unquoted
from .paths import Path, Settings, fit_path
from .samples import Sample
from .solvers import cumulants

_FAMILIES = {"gaussian": gaussian, "binomial": binomial, "poisson": poisson}
_WIDEST_INTERPOLATION = 2  # the ratio of two lambdas between which a straight line is close enough


def family_name(family: Any) -> str:
    if isinstance(family, Family) or (isinstance(family, str) and "(" in family):
        if (given := as_family(family)) not in _FAMILIES.values():
            raise ArgumentError(
                f'glmnet has {listing(_FAMILIES)} with their usual links, and "multinomial", not '
                f"{given}."
            )
        return given.name
    return choose("family", family, (*_FAMILIES, "multinomial"))


def prepared(request: Request, family: str) -> tuple[Rows, int]:
    """The rows, and how many have weight."""
    if family == "multinomial":
        rows = MultinomialFit._checked(prepare(request, classes=True, is_wide=True))
    else:
        # In the form of x and y, any two values are the classes, as in R.
        classes = family == "binomial" and is_of_pair(request)
        rows = with_response_for(_FAMILIES[family], prepare(request, classes, is_wide=True))
    check_has_predictors(rows)
    if family == "gaussian" and not rows.design.is_weighted:
        return rows, rows.size
    # A penalised fit has no errors, so it needs no whole counts.
    rules = {"binomial": quasibinomial, "poisson": quasipoisson}.get(family, gaussian)
    return rows, check_outcome(rows, rules).rows


def _sizes(argument: str, given: Any) -> Floats:
    values = np.atleast_1d(np.asarray(given))
    if (
        values.ndim > 1
        or values.dtype.kind not in ("biuf" if argument == "penalty_factor" else "iuf")
        or not (len(values) and (values >= 0).all())
    ):
        raise ArgumentError(f"{argument} must be one or more numbers that are not negative.")
    return values.astype(float)


def settings_of(rows: Rows, options: Mapping[str, Any]) -> Settings:
    design, given, ratio = rows.design, options["penalty_factor"], options["lambda_min_ratio"]
    check_number("alpha", options["alpha"], 0, 1)
    check_number("nlambda", options["nlambda"], 1, 10_000, whole=True)
    check_flags(standardize=options["standardize"])
    if ratio is not None:
        check_number("lambda_min_ratio", ratio, 1e-12, 1 - 1e-9)
    lambdas = (
        None if options["lambda_"] is None else np.sort(_sizes("lambda_", options["lambda_"]))[::-1]
    )
    if lambdas is not None and (
        ratio is not None or options["nlambda"] != 100 or np.isinf(lambdas[0])
    ):
        raise ArgumentError(
            "lambda_ gives finite values, in place of nlambda and lambda_min_ratio."
        )
    factors = np.ones(design.width - design.intercept)
    if given is not None:
        names = [unquoted(name) for name in design.names[design.intercept :]]
        if isinstance(given, Mapping):  # A term stands for all its columns.
            spans = {
                unquoted(term.label): [unquoted(n) for n in term.names] for term in design.terms
            }
            plain = {unquoted(str(key)): value for key, value in given.items()}
            given = {name: v for key, v in plain.items() for name in spans.get(key, [key])}
        factors = _sizes("penalty_factor", aligned("penalty_factor", given, names, fill=1))
        if len(factors) != len(names):
            raise ArgumentError(f"penalty_factor needs a number for each of {listing(names)}.")
        factors /= np.where(np.isinf(factors), 1, factors).mean() or 1
    equations = len(classes_in(design)) if options["family"] == "multinomial" else 1
    factors = np.append(np.zeros(int(design.intercept)), factors)
    return Settings(
        equations,
        options["alpha"],
        factors,
        options["standardize"],
        lambdas,
        int(options["nlambda"]),
        ratio,
    )


def class_counts(sample: Sample) -> dict[float, Floats]:
    """For each fold, how many cases of each class it holds. A light row is still one case."""

    def counts(piece: Any) -> dict[float, Floats]:
        shares = piece.y if len(piece.y) > 1 else np.vstack([1 - piece.y, piece.y])
        cases = np.where(shares * piece.weights > 0, np.fmax(shares * piece.weights, 1), 0)
        folds, codes = np.unique(piece.fold, return_inverse=True)
        return dict(zip(folds.tolist(), np.transpose([np.bincount(codes, own) for own in cases])))

    return sample.fold(counts)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PathFit(ManyFits, WithClasses):
    """What `glmnet` returns.

    Attributes
    ----------
    lambda_
        The penalties, falling.
    df, dev_ratio
        At each, the number of columns in use, and the share of the null deviance explained.
    """

    fitter = "glmnet"
    row_arguments = ("weights", "offset")

    _path: Path

    @classmethod
    def estimate(cls, request: Request, **options: Any) -> Self:
        options["family"] = family = family_name(options["family"])
        rows, count = prepared(request, family)
        settings = settings_of(rows, options)
        return cls._of_sample(Sample.of(rows, family), settings, request, options, count)

    @classmethod
    def _of_sample(
        cls,
        sample: Sample,
        settings: Settings,
        request: Request,
        options: dict[str, Any],
        count: int,
    ) -> Self:
        rows = sample.rows
        if sample.family in ("binomial", "multinomial"):
            totals: Any = sum(class_counts(sample).values())
            classes = (
                classes_in(rows.design)
                if sample.family == "multinomial"
                else rows.design.classes or "01"
            )
            if rare := [label for label, total in zip(classes, totals) if total < 2]:
                raise DataError(
                    f"The class {quoted(rare)} has under two cases. Merge it, or leave it out."
                )
        with progress_bar("Path", None) as bar, parallel.one_blas_thread():
            path = fit_path(sample, settings, rows.size, bar)
        return cls(rows=rows, request=request, options=options, count=count, _path=path)

    @property
    def lambda_(self) -> Floats:
        return self._path.lambdas.copy()

    @property
    def df(self) -> Array:
        counts = np.count_nonzero(
            self._path.points[:, :, self.design.intercept :].any(axis=1), axis=1
        )
        # No column of a ridge fit is ever out, though its first point is drawn at 0.
        return counts if self.options["alpha"] else np.full(len(counts), counts.max())

    @property
    def dev_ratio(self) -> Floats:
        return self._path.explained.copy()

    @property
    def null_deviance(self) -> float:
        return self._path.null_deviance

    def deviance(self) -> Floats:
        """At each lambda."""
        return (1 - self._path.explained) * self.null_deviance

    @property
    def _family(self) -> str:
        return self.options["family"]

    def _chosen(self, s: Any) -> Floats:
        if isinstance(s, str):
            raise ArgumentError(f"s={s!r} is for the result of cv_glmnet. Here, give a number.")
        return self.lambda_ if s is None else _sizes("s", s)

    def _points(self, sizes: Floats, exact: bool = False) -> Floats:
        """Between near lambdas they are interpolated, as in R, and elsewhere solved."""
        check_flags(exact=exact)
        lambdas, points = self._path.lambdas, self._path.interpolated(sizes)
        after = np.minimum(np.searchsorted(-lambdas, -sizes), len(lambdas) - 1)
        is_between = (lambdas[-1] < sizes) & (sizes < lambdas[0]) & (not exact)
        is_near = is_between & (lambdas[after - 1] <= _WIDEST_INTERPOLATION * lambdas[after])
        is_null = (sizes > lambdas[0]) & (
            self.options["lambda_"] is None and self.options["alpha"] >= 1e-3
        )
        if (unknown := ~(np.isin(sizes, lambdas) | is_near | is_null)).any():
            if self.rows.is_loaded:
                raise FitError(
                    f"s={sizes[unknown][0]:g} must be solved on the training rows, which a saved "
                    "model "
                    f"does not hold. Its path runs from {lambdas[0]:.4g} to {lambdas[-1]:.4g}."
                )
            wanted = np.unique(np.minimum(sizes[unknown], 1e100))[::-1]
            settings = replace(settings_of(self.rows, self.options), lambdas=wanted)
            with progress_bar("Path", None) as bar:
                solved = fit_path(Sample.of(self.rows, self._family), settings, self.rows.size, bar)
            points[unknown] = solved.interpolated(sizes[unknown])
        return points

    def _is_one(self, s: Any) -> bool:
        return len(self._chosen(s)) == 1 and np.ndim(s) == 0

    def coef(self, s: Any = None, *, exact: bool = False) -> Any:
        """The coefficients, in the columns' own units.

        Parameters
        ----------
        s
            One or several lambdas. By default the whole path or, after `cv_glmnet`, "lambda.1se".
            Between two lambdas of the path they are interpolated, as in R. Beyond it, or across a
            gap of more than a factor of 2, they are solved.
        exact
            Whether to solve at any `s` that is not on the path.

        Returns
        -------
        Series or DataFrame
            A Series for one `s`, and otherwise a column for each. For "multinomial" a column for
            each class, or with several `s` a dict of frames by class.

        Examples
        --------
        >>> fit = glmnet("mpg ~ horsepower + weight + acceleration", datasets.load("Auto"))
        >>> fit.coef(s=1).round(4)
        (Intercept)     42.3002
        horsepower      -0.0334
        weight          -0.0052
        acceleration     0.0000
        dtype: float64
        """
        sizes = self._chosen(s)
        values = self.rows.coefficients(self._points(sizes, exact).T) + 0.0
        if self._is_one(s):
            table = pd.DataFrame(values[:, :, 0], self._names)
            return (
                table.set_axis(self.classes, axis=1)
                if self._family == "multinomial"
                else table[0].rename(None)
            )
        tables = [
            pd.DataFrame(own, self._names, _columns(sizes)) for own in values.transpose(1, 0, 2)
        ]
        return dict(zip(self.classes, tables)) if self._family == "multinomial" else tables[0]

    def _predictors(self, points: Floats, block: Block) -> Floats:
        """Equations × lambdas × rows."""
        flat = points.transpose(2, 1, 0).reshape(self.design.width, -1)
        return block.linear_predictor(flat).reshape(points.shape[1], len(points), -1)

    def _means(self, eta: Floats) -> Floats:
        return eta if self._family == "gaussian" else cumulants(self._family, eta)[1]

    def _by_class(self, means: Floats) -> Floats:
        return means if len(means) > 1 else np.concatenate([1 - means, means])

    def predict(
        self, newdata: Any = None, s: Any = None, type: str = "link", *, exact: bool = False
    ) -> Any:
        """Predict each row of `newdata`, at the lambdas `s`, which are as for `coef`.

        Parameters
        ----------
        type
            "link", "response", "class", "coefficients", or "nonzero" for the names in use.

        Returns
        -------
        Series or DataFrame
            A Series for one `s`, and otherwise a column for each. The link and the response of
            "multinomial" take one `s`, and have a column for each class.

        Examples
        --------
        >>> fit = glmnet("mpg ~ horsepower + weight", datasets.load("Auto"))
        >>> fit.predict({"horsepower": 98, "weight": 3000}, s=1).round(2)
        0    23.55
        dtype: float64
        """
        type = choose("type", type, ("link", "response", "class", "coefficients", "nonzero"))
        if type == "coefficients":
            return self.coef(s, exact=exact)
        sizes, is_one = self._chosen(s), self._is_one(s)
        points, columns = self._points(sizes, exact), None if is_one else _columns(sizes)
        if type == "nonzero":
            first = int(self.design.intercept)
            names = [self._names[first:][own[:, first:].any(axis=0)].tolist() for own in points]
            return names[0] if is_one else dict(zip(_columns(sizes), names))
        if type == "class":
            values = self.class_values

            def codes(block: Block) -> Floats:
                return most_probable(self._by_class(self._means(self._predictors(points, block))))

            if is_one:
                return self._per_row(newdata, codes, None, levels=values)
            labels = self._per_row(newdata, codes, columns).replace(dict(enumerate(values)))
            return labels.astype(pd.CategoricalDtype(values))
        if self._family == "multinomial":
            if not is_one:
                raise ArgumentError(
                    "A multinomial prediction has a column for each class, so give one s."
                )
            columns = list(self.classes)

        def of_block(block: Block) -> Floats:
            eta = self._predictors(points, block)
            return (eta if type == "link" else self._means(eta)).reshape(-1, block.size)

        return self._per_row(newdata, of_block, columns)

    # As a model of one lambda

    @cached_property
    def _only_point(self) -> Floats:
        if not self._is_one(None):
            raise FitError(
                "A path has many lambdas. Choose one by cv_glmnet, or fit with lambda_=."
            )
        return self._points(self._chosen(None))

    @property
    def is_classifier(self) -> bool:
        return self._family in ("binomial", "multinomial")

    @property
    def classes(self) -> tuple[str, ...]:
        """The labels of the classes, in order."""
        return classes_in(self.design) if self._family == "multinomial" else super().classes

    def shares(self, block: Block) -> Array:
        return shares_of(block) if self._family == "multinomial" else super().shares(block)

    def probabilities(self, block: Block) -> Floats:
        return self._by_class(self._means(self._predictors(self._only_point, block))[:, 0])

    def forecast(self, block: Block) -> Any:
        if self.is_classifier:
            return super().forecast(block)
        return np.repeat(self._means(self._predictors(self._only_point, block))[0], 2, axis=0)

    # Reports

    def tidy(self) -> pd.DataFrame:
        """A row for each coefficient that is not zero, at each `step` of the path."""
        values = self.rows.coefficients(self._path.points.T).transpose(1, 0, 2)
        equation, column, step = np.nonzero(values)
        table = {"class": np.take(self.classes, equation)} if self._family == "multinomial" else {}
        table |= {
            "term": self._names[column],
            "step": step + 1,
            "estimate": values[equation, column, step],
        }
        return pd.DataFrame(
            table | {"lambda": self.lambda_[step], "dev_ratio": self.dev_ratio[step]}
        )

    def overview(self) -> dict[str, Any]:
        return {"nulldev": self.null_deviance, "nobs": self.count}

    def plot(self, xvar: str = "lambda", label: bool = True, ax: Any = None) -> Any:
        """Draw the path of each coefficient.

        Parameters
        ----------
        xvar
            "lambda" for minus its log, "norm" for the sum of the coefficients' sizes, or "dev"
            for the share of the deviance explained.
        label
            Whether to name the largest coefficients.

        Examples
        --------
        >>> glmnet("mpg ~ horsepower + weight", datasets.load("Auto")).plot().get_xlabel()
        '−log(λ)'
        """
        check_flags(label=label)
        first = int(self.design.intercept)
        values = self.rows.coefficients(self._path.points.T)[first:].transpose(1, 0, 2)
        with np.errstate(divide="ignore"):
            axes = {
                "lambda": ("−log(λ)", -np.log(self.lambda_)),
                "norm": ("L1 norm", np.abs(values).sum(axis=(0, 1))),
                "dev": ("Fraction of deviance explained", self.dev_ratio),
            }
        titles = self.classes if self._family == "multinomial" else [""]
        names = self._names[first:] if label else None
        return plot_path(
            *axes[choose("xvar", xvar, axes)], dict(zip(titles, values)), names, self.df, ax
        )

    def _components(self) -> components.Components:
        own = components.attributes("df", "dev.ratio", "nobs") | {
            "lambda": lambda fit: fit.lambda_,
            "nulldev": lambda fit: fit.null_deviance,
            "a0": lambda fit: fit._split(lambda table: table.iloc[0] * fit.design.intercept),
            "beta": lambda fit: fit._split(lambda table: table.iloc[int(fit.design.intercept) :]),
        }
        return super()._components() | own

    def _split(self, part: Any) -> Any:
        tables = self.coef(self.lambda_)
        return (
            {k: part(own) for k, own in tables.items()}
            if isinstance(tables, dict)
            else part(tables)
        )

    def _call_options(self) -> list[str]:
        family, alpha = self._family, self.options["alpha"]
        return [f'family = "{family}"'] * (family != "gaussian") + [f"alpha = {alpha:g}"] * (
            alpha != 1
        )

    def _parts(self) -> Iterable[Part]:
        lambdas = [float(f"{size:.3e}") for size in self.lambda_]
        table = pd.DataFrame(
            {"Df": self.df, "%Dev": np.round(100 * self.dev_ratio, 2)}, range(1, len(lambdas) + 1)
        )
        table["Lambda"] = formats.without_noise(np.array(lambdas), 5)
        return [f"Call:  {self.call}\n", formats.matrix(table), *deleted_rows(self)]

    @property
    def saved_options(self) -> dict[str, Any]:
        given = self.options["lambda_"]
        return self.options | {
            "lambda_": None if given is None else self.lambda_,
            "penalty_factor": None,
            "foldid": None,
        }

    def state(self) -> dict[str, Any]:
        lambdas, points, explained, null = self._path
        used = np.flatnonzero(points.any(axis=(0, 1)))
        return {
            "lambdas": lambdas,
            "used_columns": used,
            "points": points[:, :, used],
            "explained": explained,
            "null_deviance": null,
        }

    @classmethod
    def restored(
        cls, rows: Rows, options: dict[str, Any], state: Mapping[str, Any]
    ) -> dict[str, Any]:
        points = np.zeros((*state["points"].shape[:2], rows.design.width))
        points[:, :, state["used_columns"]] = state["points"]
        return {"_path": Path(state["lambdas"], points, state["explained"], state["null_deviance"])}


def _columns(sizes: Sequence[float] | Floats) -> list[str]:
    return [f"s{i}" for i in range(len(sizes))]


def glmnet(
    formula: Any = None,
    data: Any = None,
    family: Any = "gaussian",
    *,
    alpha: float = 1,
    lambda_: Any = None,
    nlambda: int = 100,
    lambda_min_ratio: float | None = None,
    standardize: bool = True,
    penalty_factor: Any = None,
    intercept: bool = True,
    weights: Any = None,
    offset: Any = None,
    **shared: Unpack[Shared],
) -> PathFit:
    """The lasso, ridge regression or the elastic net, along a path of penalties.

    It minimises half the mean deviance plus lambda × sum(alpha |b| + (1 - alpha) b²/2), with the
    conventions of glmnet (Friedman, Hastie and Tibshirani, 2010), to convergence.

    Parameters
    ----------
    formula, data
        A formula and its data, or the predictors `x`, as a frame or an array, and the response `y`.
    family
        "gaussian", "binomial", "poisson" or "multinomial".
    alpha
        1 for the lasso, 0 for ridge regression, or a mixture.
    lambda_
        The penalties. By default `nlambda` of them, from that which keeps every column out down to
        `lambda_min_ratio` of it: 0.0001, or 0.01 with more columns than rows. That path ends early
        once the deviance has stopped falling.
    nlambda, lambda_min_ratio
        The length of the default path, and the share of its first lambda at which it ends.
    standardize
        Whether the penalty sees each column at a standard deviation of 1.
    penalty_factor
        A multiple of the penalty for each column: a list, or a dict by column or by term in which
        the others have 1. With 0 a column is always in, and with infinity never.
    intercept
        For `x` and `y`. In a formula, write "- 1".
    weights, offset, **shared
        As for `lm`.

    Returns
    -------
    PathFit
        With `lambda_`, `df`, `dev_ratio`, `coef`, `predict` and `plot`.

    References
    ----------
    Friedman, Hastie and Tibshirani (2010). Regularization paths for generalized linear models via
    coordinate descent. Journal of Statistical Software 33.

    Examples
    --------
    >>> glmnet("mpg ~ horsepower + weight + year", datasets.load("Auto"), lambda_=[5, 1, 0.1])
    Call:  glmnet(formula = mpg ~ horsepower + weight + year)
    <BLANKLINE>
      Df  %Dev Lambda
    1  1 28.12    5.0
    2  3 78.31    1.0
    3  3 80.81    0.1
    """
    request = request_of("glmnet", formula, data, shared, intercept, weights=weights, offset=offset)
    options = {"family": family, "alpha": alpha, "lambda_": lambda_, "nlambda": nlambda}
    options |= {
        "lambda_min_ratio": lambda_min_ratio,
        "standardize": standardize,
        "penalty_factor": penalty_factor,
    }
    return PathFit.estimate(request, **copy.deepcopy(options)).with_warnings()
