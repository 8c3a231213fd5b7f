"""`cv_glmnet`: a path, and the lambda that predicts held-out rows best."""

import copy
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from typing import Any, Self, Unpack

import numpy as np
import pandas as pd
from scipy.special import xlogy

from ...design.request import Request, Shared
from ...engine.by_fold import FoldOf
from ...engine.rows import Rows
from ...errors import ArgumentError, DataError, ModelError, check_number, choose, quoted
from ...evaluation.roc import Roc
from ...numerics import parallel, tolerances
from ...numerics.arrays import Array, Floats
from ...numerics.families import poisson
from ...numerics.progress import progress_bar
from ...numerics.r_random import RRandom
from ...plots.paths import plot_validation
from ...report import formats
from ...report.document import Part
from .. import components
from ..multinomial import classes_in
from ..notes import deleted_rows
from .common import dealt_folds, given_folds, kept_options, request_of
from .glmnet import PathFit, class_counts, family_name, prepared, settings_of
from .paths import fit_path
from .samples import Piece, Sample
from .solvers import cumulants

_ERRORS = {"mse": "Mean-Squared Error", "mae": "Mean Absolute Error"}
_OF_CLASSES = {"class": "Misclassification Error"}
_MEASURES = {
    "gaussian": {"mse": _ERRORS["mse"], "deviance": "Mean-squared Error", "mae": _ERRORS["mae"]},
    "poisson": {"deviance": "Poisson Deviance", **_ERRORS},
    "binomial": {"deviance": "Binomial Deviance", **_OF_CLASSES, "auc": "AUC", **_ERRORS},
    "multinomial": {"deviance": "Multinomial Deviance", **_OF_CLASSES, **_ERRORS},
}
_LEAST_PROBABILITY = 1e-5  # glmnet's, so that one row cannot decide the deviance
_FEWEST_IN_A_FOLD, _FEWEST_FOR_AREA = 3, 10


def _losses(family: str, measure: str, y: Floats, eta: Floats) -> Floats:
    """Lambdas × rows, from equations × lambdas × rows."""
    mu, y = eta if family == "gaussian" else cumulants(family, eta)[1], y[:, None]
    if family == "binomial":
        mu, y = np.concatenate([1 - mu, mu]), np.concatenate([1 - y, y])
    if measure == "class":
        return np.sum(y * (np.arange(len(mu))[:, None, None] != mu.argmax(axis=0)), axis=0)
    if measure != "deviance" or family == "gaussian":
        return np.sum(np.abs(y - mu) ** (1 if measure == "mae" else 2), axis=0)
    if family == "poisson":
        return 2 * poisson.half_deviance(y, mu)[0]
    return 2 * np.sum(
        xlogy(y, y) - y * np.log(np.clip(mu, _LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)), axis=0
    )


def _scores(
    sample: Sample, points: dict[float, Floats], measure: str, is_grouped: bool
) -> tuple[Floats, Floats]:
    """The mean loss at each lambda, and the weight, of each fold or else of each row."""
    family, centre = sample.family, sample.centre
    if sample.by_fold and measure != "mae" and is_grouped:
        totals, weights = (
            [],
            np.array([sample.by_fold[k][sample.constant, sample.constant] for k in points]),
        )
        for fold, own in points.items():
            residual = np.zeros((len(own), len(products := sample.by_fold[fold])))
            residual[:, : own.shape[2]], residual[:, -1] = own[:, 0], -1
            residual[:, 0] -= centre
            totals.append(np.einsum("ij,ij->i", residual @ products, residual))
        return np.array(totals) / weights[:, None], weights

    def held_out(piece: Piece) -> dict[float, Any]:
        found: dict[float, Any] = {}
        for fold in np.unique(piece.fold[piece.weights > 0]).tolist():
            own = np.flatnonzero((piece.fold == fold) & (piece.weights > 0))
            eta = points[fold].transpose(1, 0, 2) @ piece.x[:, own] + (piece.offset[own] - centre)
            y, weights = piece.y[:, own], piece.weights[own]
            if measure == "auc":
                found[fold] = [np.vstack([weights, y, eta[0]])]
            elif is_grouped:
                found[fold] = np.append(weights.sum(), _losses(family, measure, y, eta) @ weights)
            else:
                found[fold] = [np.vstack([weights, _losses(family, measure, y, eta)])]
        return found

    parts = list(sample.fold(held_out).values())
    if measure == "auc":
        parts = [_areas(np.hstack(own)) for own in parts]
    elif not is_grouped:
        rows = np.hstack([part for own in parts for part in own])
        return rows[1:].T, rows[0]
    return np.array(parts)[:, 1:] / np.array(parts)[:, :1], np.array(parts)[:, 0]


def _areas(rows: Floats) -> Floats:
    """A fold's weight, and that times its area at each lambda."""
    weights, y, *scores = rows
    counts = [weights * (1 - y), weights * y]
    return weights.sum() * np.array([1, *(Roc.of(("0", "1"), own, counts).auc for own in scores)])


def _check_classes(sample: Sample, classes: tuple[str, ...], measure: str) -> None:
    counts = np.array(list(class_counts(sample).values()))
    if rare := [
        label for label, left in zip(classes, (counts.sum(axis=0) - counts).T) if left.min() < 2
    ]:
        raise DataError(
            f"The class {quoted(rare)} is too small for these folds: without one of them, under "
            "two "
            "cases are left. Merge it with another, or spread it over the folds with foldid."
        )
    if measure == "auc" and (counts.sum() < _FEWEST_FOR_AREA * len(counts) or not counts.all()):
        raise DataError(
            '"auc" needs ten rows and both classes in each fold. Use fewer folds, or "deviance".'
        )


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class TunedPathFit(PathFit):
    """What `cv_glmnet` returns. As a model, and by default, it is the fit at `lambda_1se`.

    Attributes
    ----------
    cvm, cvsd
        The mean held-out loss at each of `lambda_`, and its standard error.
    lambda_min, lambda_1se
        The lambda with the best loss, and the largest within one standard error of that.
    glmnet_fit
        The path on all rows.
    """

    fitter = "cv_glmnet"

    _losses: Floats  # the means, and their errors

    @classmethod
    def estimate(cls, request: Request, **options: Any) -> Self:
        options["family"] = family = family_name(options["family"])
        names, given = _MEASURES[family], options["type_measure"]
        measure = (
            next(iter(names))
            if given in (None, "default")
            else choose("type_measure", given, names)
        )
        rows, count = prepared(request, family)
        settings, (folded, fold_of, folds) = (
            settings_of(rows, options),
            _folds(rows, request, options),
        )
        sample = Sample.of(folded, family, fold_of, folds)
        sizes = (
            dict.fromkeys(sample.by_fold, 0)
            if sample.by_fold and rows.size > 20 * rows.design.width
            else _fold_sizes(sample)
        )
        if sample.by_fold:
            sizes = {
                k: n
                for k, n in sizes.items()
                if sample.by_fold[k][sample.constant, sample.constant] > 0
            }
        if len(sizes) < 3:
            raise DataError("Cross-validation needs at least three folds that have rows.")
        if family in ("binomial", "multinomial"):
            _check_classes(
                sample,
                classes_in(rows.design)
                if family == "multinomial"
                else rows.design.classes or ("0", "1"),
                measure,
            )
        whole = PathFit._of_sample(sample, settings, request, options, count)._path
        points = {}
        with (
            progress_bar("Cross-validation", len(sizes) * settings.count) as bar,
            parallel.one_blas_thread(),
        ):
            for fold, size in sizes.items():
                try:  # As in glmnet, each fold has a path of its own, which is interpolated.
                    path = fit_path(sample.without(fold), settings, rows.size - size, bar)
                except ModelError as error:
                    raise type(error)(f"Without one fold: {error}") from None
                points[fold] = path.interpolated(whole.lambdas)
        losses, weights = _scores(sample, points, measure, count >= _FEWEST_IN_A_FOLD * len(sizes))
        means = weights @ losses / weights.sum()
        errors = np.sqrt(weights @ (losses - means) ** 2 / weights.sum() / (len(losses) - 1))
        options = kept_options(options | {"type_measure": measure})
        return cls(
            rows=rows,
            request=request,
            options=options,
            count=count,
            _path=whole,
            _losses=np.array([means, errors]),
        )

    def _estimated_anew(self, request: Request, **options: Any) -> Any:
        """A default measure follows the family."""
        if options["type_measure"] == next(iter(_MEASURES[self._family])):
            options["type_measure"] = None
        return self.estimate(request, **options)

    @property
    def cvm(self) -> Floats:
        return self._losses[0].copy()

    @property
    def cvsd(self) -> Floats:
        return self._losses[1].copy()

    @property
    def _places(self) -> dict[str, int]:
        losses = self._losses[0] * (-1 if self.options["type_measure"] == "auc" else 1)
        rounding = tolerances.TIE / 1000 * abs(np.nanmin(losses))
        best = int((losses <= np.nanmin(losses) + rounding).argmax())
        return {
            "min": best,
            "1se": int((losses <= losses[best] + self._losses[1, best] + rounding).argmax()),
        }

    @property
    def lambda_min(self) -> float:
        return float(self.lambda_[self._places["min"]])

    @property
    def lambda_1se(self) -> float:
        return float(self.lambda_[self._places["1se"]])

    @property
    def glmnet_fit(self) -> PathFit:
        own: dict[str, Any] = {field.name: getattr(self, field.name) for field in fields(PathFit)}
        options = {
            k: v
            for k, v in self.options.items()
            if k not in ("nfolds", "foldid", "seed", "type_measure")
        }
        call = self.call.removeprefix("cv_")
        own |= {"options": options, "figures": {"call": call}}
        return PathFit(**own)

    def _chosen(self, s: Any) -> Floats:
        if not isinstance(s, str | None):
            return super()._chosen(s)
        name = choose("s", (s or "lambda.1se").replace("_", "."), ("lambda.1se", "lambda.min"))
        return self.lambda_[[self._places[name.removeprefix("lambda.")]]]

    def tidy(self) -> pd.DataFrame:
        """A row for each lambda, with its loss."""
        means, errors = self._losses
        table = {"lambda": self.lambda_, "estimate": means, "std_error": errors}
        return pd.DataFrame(
            table
            | {"conf_low": means - errors, "conf_high": means + errors, "nzero": self._nonzero}
        )

    @property
    def _nonzero(self) -> Array:
        """For "multinomial", glmnet reports the median over the classes."""
        if self._family != "multinomial" or not self.options["alpha"]:
            return self.df
        counts = np.count_nonzero(self._path.points[:, :, self.design.intercept :], axis=2)
        return np.ceil(np.median(counts, axis=1)).astype(int)

    def overview(self) -> dict[str, Any]:
        return {"lambda_min": self.lambda_min, "lambda_1se": self.lambda_1se, "nobs": self.count}

    @property
    def _measure(self) -> str:
        return _MEASURES[self._family][self.options["type_measure"]]

    def plot(self, ax: Any = None) -> Any:  # type: ignore[override]
        """Draw the held-out loss against lambda, with lines at `lambda_min` and `lambda_1se`.

        Examples
        --------
        >>> cv_glmnet("mpg ~ horsepower + weight", datasets.load("Auto")).plot().get_ylabel()
        'Mean-Squared Error'
        """
        return plot_validation(
            self.lambda_, self._losses, self._places, self._nonzero, self._measure, ax
        )

    def _components(self) -> components.Components:
        own = components.attributes("cvm", "cvsd", "lambda.min", "lambda.1se", "glmnet.fit") | {
            "cvup": lambda fit: fit.cvm + fit.cvsd,
            "cvlo": lambda fit: fit.cvm - fit.cvsd,
            "nzero": lambda fit: fit._nonzero,
            "name": lambda fit: fit._measure,
        }
        return super()._components() | own

    def _parts(self) -> Iterable[Part]:
        places = list(self._places.values())
        columns = self.lambda_, np.arange(1, len(self.cvm) + 1), self.cvm, self.cvsd, self._nonzero
        table = pd.DataFrame(
            dict(zip(("Lambda", "Index", "Measure", "SE", "Nonzero"), columns))
        ).iloc[places]
        table = table.apply(lambda own: formats.without_noise(own.to_numpy(float), 4))
        yield from (f"Call:  {self.call}", f"\nMeasure: {self._measure}\n")
        yield formats.matrix(table.set_axis(list(self._places)), 4)
        yield from deleted_rows(self)

    def state(self) -> dict[str, Any]:
        return super().state() | {"held_out_losses": self._losses}

    @classmethod
    def restored(
        cls, rows: Rows, options: dict[str, Any], state: Mapping[str, Any]
    ) -> dict[str, Any]:
        return super().restored(rows, options, state) | {"_losses": state["held_out_losses"]}


def _fold_sizes(sample: Sample) -> dict[float, int]:
    def sizes(piece: Piece) -> dict[float, int]:
        return dict(
            zip(
                *(
                    own.tolist()
                    for own in np.unique(piece.fold[piece.weights > 0], return_counts=True)
                )
            )
        )

    return dict(sorted(sample.fold(sizes).items()))


def _folds(rows: Rows, request: Request, options: dict[str, Any]) -> tuple[Rows, FoldOf, int]:
    """Within a fold of `cross_validate`, labels of all the rows are no guide, so they are dealt."""
    foldid, count, seed = options["foldid"], options["nfolds"], options["seed"]
    if foldid is not None and (count != 10 or seed is not None):
        raise ArgumentError("foldid gives the folds, in place of nfolds and seed.")
    if foldid is not None and not request.is_resample:
        rows, fold_of = given_folds(rows, foldid, request)
        return (
            rows,
            fold_of,
            len(np.unique(rows.gather(fold_of, width=0))) if rows.is_in_memory else count,
        )
    if foldid is not None or request.is_resample:
        count, seed = min(count, rows.size), seed if foldid is None else 1
    check_number("nfolds", count, 3, rows.size, whole=True)
    return rows, dealt_folds(rows, int(count), seed, lambda order: order % int(count)), int(count)


def cv_glmnet(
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
    nfolds: int = 10,
    foldid: Any = None,
    seed: int | RRandom | None = None,
    type_measure: str | None = None,
    **shared: Unpack[Shared],
) -> TunedPathFit:
    """Choose the penalty of `glmnet` by cross-validation.

    Parameters
    ----------
    formula, data, family, alpha, lambda_, nlambda, lambda_min_ratio, standardize
        As for `glmnet`.
    penalty_factor, intercept, weights, offset, **shared
        Likewise.
    nfolds
        The number of folds.
    foldid
        The fold of each row instead: an array or an R expression.
    seed
        Deals the folds that R deals after `set.seed(seed)`. A Dask frame gets others.
    type_measure
        "deviance", "mse", "mae", "class", or for two classes "auc".

    Returns
    -------
    TunedPathFit
        With `cvm`, `cvsd`, `lambda_min`, `lambda_1se` and `glmnet_fit`. In its `coef` and
        `predict`, `s` also takes "lambda.min" and "lambda.1se", which is the default.

    References
    ----------
    Friedman, Hastie and Tibshirani (2010). Regularization paths for generalized linear models via
    coordinate descent. Journal of Statistical Software 33.

    Examples
    --------
    >>> cv_glmnet("medv ~ .", datasets.load("Boston"), seed=1)
    Call:  cv_glmnet(formula = medv ~ .)
    <BLANKLINE>
    Measure: Mean-Squared Error
    <BLANKLINE>
        Lambda Index Measure    SE Nonzero
    min 0.0255    61   23.86 3.474      10
    1se 0.4564    30   27.21 4.461       8
    """
    request = request_of(
        "cv_glmnet", formula, data, shared, intercept, weights=weights, offset=offset
    )
    options = {"family": family, "alpha": alpha, "lambda_": lambda_, "nlambda": nlambda}
    options |= {
        "lambda_min_ratio": lambda_min_ratio,
        "standardize": standardize,
        "penalty_factor": penalty_factor,
    }
    options |= {"nfolds": nfolds, "foldid": foldid, "type_measure": type_measure}
    return TunedPathFit.estimate(request, seed=seed, **copy.deepcopy(options)).with_warnings()
