"""`pcr` and `plsr`: regression on a few linear combinations of the columns."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, Self, Unpack

import numpy as np
import pandas as pd

from ...design.request import Request, Shared
from ...engine.blocks import Block
from ...engine.by_fold import FoldOf, StandIn, stand_ins_by_fold, without_each
from ...engine.prepare import prepare
from ...engine.rows import Rows
from ...errors import ArgumentError, DataError, check_flags, check_number, choose
from ...numerics import parallel, tolerances
from ...numerics.arrays import Floats, column_squares
from ...numerics.families import gaussian
from ...numerics.progress import progress_bar
from ...numerics.r_random import RRandom
from ...plots.paths import plot_errors_by_components
from ...report import formats
from ...report.document import Part, Printed
from .. import components
from ..notes import deleted_rows
from ..responses import with_response_for
from .common import ManyFits, dealt_folds, kept_options, request_of, response_centre
from .prcomp import principal_axes, standardised, with_constant


class Projection(NamedTuple):
    """Columns × components. Past the rank of the columns, a component adds nothing."""

    directions: Floats  # which give the scores
    loadings: Floats
    squares: Floats  # of each component's scores
    slopes: Floats  # of the response on each


def _principal(x: Floats, y: Floats, count: int) -> Projection:
    values, axes = principal_axes(x)
    values, axes = values[:count], axes[:, :count]
    sizes = values
    if not values[-1] > tolerances.RAW_ROUNDING * values[0]:  # It may be small by its units alone.
        sizes = np.linalg.svd(x / np.fmax(np.abs(x).max(axis=0), 1e-300), compute_uv=False)[:count]
    squares = np.where(
        (sizes > tolerances.RAW_ROUNDING * sizes[0]) & (values > 0), values**2, np.inf
    )
    return Projection(axes, axes, values**2, y @ x @ axes / squares)


def _partial(x: Floats, y: Floats, count: int) -> Projection:
    """Wold's algorithm: each component covaries most with what the earlier ones leave."""
    x, y, floor = x.copy(), y.copy(), tolerances.RAW_ROUNDING**2 * np.sum(x * x)
    (directions, loadings), (squares, slopes) = (
        np.zeros((2, count, x.shape[1])),
        np.zeros((2, count)),
    )
    for k in range(count):
        weights = y @ x
        weights /= np.abs(weights).max() or 1  # Their squares could overflow.
        scores = x @ (weights := weights / (np.linalg.norm(weights) or 1))
        if not (own := scores @ scores) > floor:
            break
        squares[k], loadings[k], slopes[k] = own, scores @ x / own, scores @ y / own
        directions[k] = weights - (loadings[:k] @ weights) @ directions[:k]
        x -= np.outer(scores, loadings[k])
        y -= slopes[k] * scores
    return Projection(directions.T, loadings.T, squares, slopes)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ProjectionFit(ManyFits):
    """What `pcr` and `plsr` return. As a model it has all `ncomp` components or, if it was
    validated, as many as gave the least error.

    Attributes
    ----------
    explvar
        The percentage of the columns' variance in each component.
    rmsep
        The root mean squared error from 0 components up: `CV` and `adjCV`, or else `train`.
    loadings, scores
        Of each component, for the columns and for the training rows.
    """

    _title: ClassVar[str]
    _method: ClassVar[str]

    _points: Floats  # for 0, 1, ... components
    _score_points: Floats
    _loadings: Floats
    _scales: Floats
    _explained: Floats  # of the columns' variance, by each component
    _squares: Floats  # mean squared errors: in training, and if validated, plain and adjusted

    @staticmethod
    def _project(x: Floats, y: Floats, count: int) -> Projection:
        raise NotImplementedError

    @classmethod
    def _fitted(
        cls, stand_in: Floats, rows: Rows, count: int, scale: bool
    ) -> tuple[Floats, Projection, Any]:
        """The points for 0, 1, ... components, in a block's columns and the centred response."""
        x = standardised(stand_in[:, :-1], rows.column_units[1:], scale)
        mean = stand_in[:, 0] @ stand_in[:, -1] / x.size
        found = cls._project(x.rows, stand_in[:, -1] - mean * stand_in[:, 0], count)
        slopes = (
            np.cumsum(np.pad(found.directions * found.slopes, ((0, 0), (1, 0))), axis=1)
            / x.scales[:, None]
        )
        return np.vstack([mean - x.means @ slopes, slopes]), found, x

    @classmethod
    def estimate(cls, request: Request, **options: Any) -> Self:
        check_flags(scale=options["scale"])
        validation = choose("validation", options["validation"], (None, "none", "CV", "LOO"))
        options["validation"] = None if validation == "none" else validation
        rows = with_constant(with_response_for(gaussian, prepare(request, is_wide=True)))
        n, centre, (fold_of, largest) = rows.size, response_centre(rows), _segments(rows, options)
        if (most := min(n - 1, rows.design.width - 1)) < 1 or n - largest < 2:
            raise DataError("There are too few rows for a component.")
        count = most if options["ncomp"] is None else options["ncomp"]
        check_number(
            "ncomp", min(count, most) if request.is_resample else count, 1, most, whole=True
        )
        count = min(int(count), most, n - largest - 1)
        parts = stand_ins_by_fold(rows, lambda block: [block.y - centre], fold_of)
        whole = StandIn.of(*parts).rows
        points, found, x = cls._fitted(whole, rows, count, options["scale"])

        def squares(stand_in: Floats, points: Floats) -> Floats:
            return column_squares(stand_in[:, :-1] @ points - stand_in[:, -1:]) / n

        errors = [squares(whole, points)]
        if fold_of:
            held_out, overall = np.zeros((2, count + 1))
            with progress_bar("Cross-validation", len(parts)) as bar, parallel.one_blas_thread():
                for part, others in zip(parts, without_each(parts)):
                    own = cls._fitted(others, rows, count, options["scale"])[0]
                    held_out += squares(part, own)
                    overall += squares(whole, own) * (part[:, 0] @ part[:, 0]) / n
                    bar.update()
            errors += [held_out, held_out + errors[0] - overall]
            errors[1][0] = errors[2][0] = (
                errors[0][0] * (n / (n - 1)) ** 2
            )  # As in pls: one left out.
        slopes, points[0] = found.directions / x.scales[:, None], points[0] + centre
        explained = found.squares * column_squares(found.loadings) / (np.sum(x.rows**2) or np.nan)
        own_fields: dict[str, Any] = {
            "_points": points,
            "_score_points": np.vstack([-x.means @ slopes, slopes]),
            "_loadings": found.loadings,
        }
        own_fields |= {"_scales": x.scales, "_explained": explained, "_squares": np.array(errors)}
        return cls(rows=rows, request=request, options=kept_options(options), count=n, **own_fields)

    @property
    def ncomp(self) -> int:
        return len(self._explained)

    @property
    def _labels(self) -> list[str]:
        return [f"Comp {k}" for k in range(1, self.ncomp + 1)]

    @property
    def explvar(self) -> pd.Series:
        return pd.Series(100 * self._explained, self._labels)

    @property
    def rmsep(self) -> pd.DataFrame:
        errors = np.sqrt(np.maximum(self._squares, 0))
        table = dict(zip(("CV", "adjCV"), errors[1:])) or {"train": errors[0]}
        return pd.DataFrame(table, pd.RangeIndex(self.ncomp + 1, name="ncomp"))

    @property
    def loadings(self) -> pd.DataFrame:
        return pd.DataFrame(self._loadings, self._names[1:], self._labels, copy=True)

    @property
    def scores(self) -> Any:
        return self.predict(type="scores")

    def _counts(self, ncomp: Any) -> list[int]:
        counts = list(ncomp) if np.iterable(ncomp) and not isinstance(ncomp, str) else [ncomp]
        for count in counts:
            check_number("ncomp", count, 0, self.ncomp, whole=True)
        return [int(count) for count in counts]

    def coef(self, ncomp: Any = None, *, intercept: bool = False, original: bool = False) -> Any:
        """The coefficients with so many components, by default all. A list gives a frame.

        Parameters
        ----------
        intercept
            Whether to include it.
        original
            Whether they are in the columns' own units. As in R, they are otherwise those of the
            scaled columns, if the fit was scaled.

        Examples
        --------
        >>> fit = pcr("mpg ~ horsepower + weight + year", datasets.load("Auto"), scale=True)
        >>> fit.coef(ncomp=2).round(3)
        horsepower   -3.004
        weight       -2.835
        year          2.353
        dtype: float64
        """
        check_flags(intercept=intercept, original=original)
        counts = self._counts(self.ncomp if ncomp is None else ncomp)
        values = self.rows.coefficients(self._points[:, counts]) + 0.0
        if self.options["scale"] and not original:
            values[1:] = (
                self._points[1:, counts]
                * np.where(np.isinf(self._scales), 0, self._scales)[:, None]
            )
        table = pd.DataFrame(values, self._names, [f"{k} comps" for k in counts]).iloc[
            1 - intercept :
        ]
        return table if np.ndim(ncomp) else table.iloc[:, 0].rename(None)

    def predict(self, newdata: Any = None, ncomp: Any = None, *, type: str = "response") -> Any:
        """Predict each row with so many components. By default there is a column for each number.

        With `type="scores"`, the rows' scores on those components.
        """
        counts = self._counts(range(1, self.ncomp + 1) if ncomp is None else ncomp)
        if choose("type", type, ("response", "scores")) == "scores":
            if 0 in counts:
                raise ArgumentError("Scores are of the components from 1.")
            points, names = (
                self._score_points[:, np.subtract(counts, 1)],
                [f"Comp {k}" for k in counts],
            )
        else:
            points, names = self._points[:, counts], [f"{k} comps" for k in counts]
        return self._per_row(
            newdata,
            lambda block: block.times(points),
            names if ncomp is None or np.ndim(ncomp) else None,
        )

    def forecast(self, block: Block) -> Any:
        count = self._squares[1].argmin() if self.options["validation"] else self.ncomp
        return [block.times(self._points[:, count])] * 2

    def tidy(self) -> pd.DataFrame:
        """A row for each number of components: the percentages explained, and the errors."""
        shares = {
            "explained_x": 100 * np.append(0, self._explained.cumsum()),
            "explained_y": 100 * (1 - self._squares[0] / self._squares[0, 0]),
        }
        return self.rmsep.assign(**shares).reset_index()

    def summary(self) -> ProjectionSummary:
        """The errors of any validation, and the variance explained."""
        return ProjectionSummary(self)

    def plot(self, val_type: str = "RMSEP", ax: Any = None) -> Any:
        """Draw "RMSEP" or "MSEP" against the number of components, as `pls::validationplot`.

        Examples
        --------
        >>> pcr("medv ~ .", datasets.load("Boston"), validation="CV").plot().get_ylabel()
        'RMSEP'
        """
        val_type = choose("val_type", val_type, ("RMSEP", "MSEP"))
        return plot_errors_by_components(
            self.rmsep ** (1 if val_type == "RMSEP" else 2), val_type, self.design.response, ax
        )

    def _components(self) -> components.Components:
        return super()._components() | components.attributes("ncomp", "loadings", "scores")

    def _validation(self) -> list[str]:
        kinds = {"CV": f"{self.options['segments']} random", "LOO": f"{self.count} leave-one-out"}
        return [
            f"Cross-validated using {kinds[kind]} segments."
            for kind in kinds
            if kind == self.options["validation"]
        ]

    def _parts(self) -> Iterable[Part]:
        return [self._title, *self._validation(), "Call:", self.call, *deleted_rows(self)]

    def state(self) -> dict[str, Any]:
        return {key: getattr(self, f"_{key}") for key in _STATE}

    @classmethod
    def restored(
        cls, rows: Rows, options: dict[str, Any], state: Mapping[str, Any]
    ) -> dict[str, Any]:
        return {f"_{key}": state[key] for key in _STATE}


_STATE = ("points", "score_points", "loadings", "scales", "explained", "squares")


def _segments(rows: Rows, options: dict[str, Any]) -> tuple[FoldOf | None, int]:
    """The fold of each row, and the size of the largest."""
    count, seed, validation = options["segments"], options["seed"], options["validation"]
    if validation != "CV" and (count != 10 or seed is not None):
        raise ArgumentError('segments and seed are for validation="CV".')
    if validation == "LOO":
        rows.require_memory('validation="LOO"', 'Use validation="CV".')
        return lambda block: np.arange(block.rows.start, block.rows.stop), 1
    if validation is None:
        return None, 0
    check_number("segments", count, 2, rows.size, whole=True)
    return dealt_folds(rows, int(count), seed, lambda order: np.argsort(order) % int(count)), -(
        -rows.size // int(count)
    )


@dataclass(frozen=True, eq=False, repr=False)
class ProjectionSummary(Printed):
    fit: ProjectionFit

    def _parts(self) -> Iterable[Part]:
        fit, table = self.fit, self.fit.tidy()
        names = ["(Intercept)", *(f"{k} comps" for k in range(1, fit.ncomp + 1))]
        yield f"Data: \tX dimension: {fit.count} {fit.design.width - 1}"
        yield f"\tY dimension: {fit.count} 1"
        yield f"Fit method: {fit._method}\nNumber of components considered: {fit.ncomp}"
        if fit.options["validation"]:
            yield from ("\nVALIDATION: RMSEP", *fit._validation())
            yield from replace(
                formats.matrix(fit.rmsep.T.set_axis(names, axis=1), 4), gap=2
            ).folded()
        shares = pd.DataFrame(
            table[["explained_x", "explained_y"]].to_numpy().T, ["X", fit.design.response], names
        )
        yield "\n" * bool(fit.options["validation"]) + "TRAINING: % variance explained"
        yield from replace(formats.matrix(shares.iloc[:, 1:], 4), gap=2).folded()


class PcrFit(ProjectionFit):
    fitter, _method = "pcr", "svdpc"
    _title = (
        "Principal component regression, fitted with the singular value decomposition algorithm."
    )
    _project = staticmethod(_principal)


class PlsFit(ProjectionFit):
    fitter, _method = "plsr", "kernelpls"
    _title = "Partial least squares regression, fitted with the kernel algorithm."
    _project = staticmethod(_partial)


def pcr(
    formula: Any = None,
    data: Any = None,
    *,
    ncomp: int | None = None,
    scale: bool = False,
    validation: str | None = None,
    segments: int = 10,
    seed: int | RRandom | None = None,
    **shared: Unpack[Shared],
) -> ProjectionFit:
    """Regression on the first principal components, as in the package pls.

    Parameters
    ----------
    formula, data
        A formula and its data, or the predictors `x` and the response `y`.
    ncomp
        The most components. By default as many as the rows and columns allow.
    scale
        Whether to divide each column by its standard deviation, anew in each fold.
    validation
        "CV" for cross-validation in `segments` folds, or "LOO" to leave out one row at a time.
    segments
        The number of folds.
    seed
        Deals the folds that R deals after `set.seed(seed)`. A Dask frame gets others.
    **shared
        As for `lm`.

    Returns
    -------
    ProjectionFit
        With `coef`, `predict`, `explvar`, `rmsep`, `loadings`, `scores`, `summary` and `plot`.

    References
    ----------
    Hastie, Tibshirani and Friedman (2009). The Elements of Statistical Learning. Springer.

    Examples
    --------
    >>> boston = datasets.load("Boston")
    >>> pcr("medv ~ .", boston, ncomp=3, scale=True, validation="CV", seed=1).rmsep.round(3)
              CV  adjCV
    ncomp
    0      9.206  9.206
    1      7.319  7.318
    2      6.594  6.574
    3      5.577  5.570
    """
    options = {
        "ncomp": ncomp,
        "scale": scale,
        "validation": validation,
        "segments": segments,
        "seed": seed,
    }
    return PcrFit.estimate(request_of("pcr", formula, data, shared), **options).with_warnings()


def plsr(
    formula: Any = None,
    data: Any = None,
    *,
    ncomp: int | None = None,
    scale: bool = False,
    validation: str | None = None,
    segments: int = 10,
    seed: int | RRandom | None = None,
    **shared: Unpack[Shared],
) -> ProjectionFit:
    """Partial least squares regression of one response.

    The scores of each component rise with the response.

    Parameters
    ----------
    formula, data, ncomp, scale, validation, segments, seed, **shared
        As for `pcr`.

    Returns
    -------
    ProjectionFit
        As from `pcr`.

    References
    ----------
    Wold, Sjöström and Eriksson (2001). PLS-regression: a basic tool of chemometrics. Chemometrics
    and Intelligent Laboratory Systems 58.

    Examples
    --------
    >>> plsr("medv ~ .", datasets.load("Boston"), ncomp=2, scale=True).explvar.round(2)
    Comp 1    47.81
    Comp 2    11.91
    dtype: float64
    """
    options = {
        "ncomp": ncomp,
        "scale": scale,
        "validation": validation,
        "segments": segments,
        "seed": seed,
    }
    return PlsFit.estimate(request_of("plsr", formula, data, shared), **options).with_warnings()
