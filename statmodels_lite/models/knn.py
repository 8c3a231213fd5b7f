"""`knn`."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self, Unpack

import numpy as np
import pandas as pd

from ..data.blocks import Block
from ..data.prepare import prepare
from ..data.request import Request
from ..errors import DataError, ModelError
from ..estimation.moments import with_dense_columns
from ..estimation.outcome import check_classes, check_response_shape
from ..evaluation.classifier import Classifier
from ..inference.prediction import rows_for
from ..numerics.arrays import Floats
from ..numerics.families import gaussian
from ..numerics.neighbours import TIE, Neighbours, Tally, group_equal_rows
from ..report.document import Part
from .base import Fit, Shared, request_for

_MOST_K_TRIED = 50


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class NeighboursFit(Classifier, Fit):
    """What `knn` returns. `k` is the number of neighbours in use."""

    fitter: ClassVar[str] = "knn"
    k: int
    neighbours: Neighbours
    scales: Floats  # from working columns to the space in which distance is measured

    @classmethod
    def estimate(cls, request: Request, **options: Any) -> Self:
        rows = replace(with_dense_columns(prepare(request)), is_costly=True)
        rows.in_memory("knn", "Fit it to a sample, or use lda, qda or naive_bayes.")
        design = rows.design
        check_classes(design) if design.classes else check_response_shape(design, gaussian)
        ks, is_choice = (
            _candidates(options["k"], rows.size),
            np.ndim(options["k"]) or options["k"] == "cv",
        )
        columns = rows.gather(lambda block: block.matrix()[1:], design.layout.width - 1)
        scales = design.layout.units[1:] / design.layout.units[1:].max()
        if options["scale"]:
            for j in np.flatnonzero(np.ptp(columns, axis=1) == 0):
                raise DataError(f"{design.names[j + 1]} is constant, so it cannot be scaled.")
            scales = 1 / columns.std(axis=1, ddof=1)
        codes = group_equal_rows(columns)
        points = np.empty((codes.max() + 1, len(columns)))
        points[codes] = columns.T * scales
        targets = rows.gather(_targets, len(design.classes or "y"))
        totals = np.array([np.bincount(codes, target) for target in targets], dtype=float)
        neighbours = Neighbours(points, np.bincount(codes).astype(float), totals)
        neighbours.search  # noqa: B018 (built here, so that threads do not each build it)
        options["k"] = options["k"] if isinstance(options["k"], str) else ks if is_choice else ks[0]
        fit = cls(
            rows=rows,
            request=request,
            options=options,
            k=ks[0],
            neighbours=neighbours,
            scales=scales,
        )
        return fit._tuned(ks) if is_choice else fit

    def _tuned(self, ks: list[int]) -> Self:
        def losses(block: Block) -> Floats:
            misses = self._choices(self._tally(block, ks, held_out=True)) - block.y
            return np.sum(misses != 0 if self.is_classifier else misses**2, axis=1)

        errors = self.rows.fold(losses) / self.rows.size
        return replace(self, k=ks[errors.argmin()], memo={"cv_errors": (ks, errors)})

    @property
    def cv_errors(self) -> pd.Series | None:
        """The leave-one-out error of each k that was tried."""
        ks, errors = self.memo.get("cv_errors", (None, None))
        return None if ks is None else pd.Series(errors, pd.Index(ks, name="k"), copy=True)

    @property
    def is_classifier(self) -> bool:
        return self.design.classes is not None

    def _tally(self, block: Block, ks: list[int], held_out: bool = False) -> Tally:
        queries = block.matrix()[1:].T * self.scales
        if not np.isfinite(queries).all():
            row = block.label(int(np.isfinite(queries).all(axis=1).argmin()))
            raise DataError(f"Row {row} has an infinite predictor, so it has no neighbours.")
        return self.neighbours.tally(queries, ks, _targets(block) if held_out else None)

    def _choices(self, tally: Tally) -> Floats:
        """The mean, or the class with the most votes and then the least summed distance."""
        if not self.is_classifier:
            return tally.totals[0] / tally.counts
        distances = np.where(tally.totals == tally.totals.max(axis=0), tally.distances, np.inf)
        return (distances <= TIE * distances.min(axis=0)).argmax(axis=0).astype(float)

    def probabilities(self, block: Block) -> Floats:
        tally = self._tally(block, [self.k])
        return tally.totals[:, 0] / tally.counts

    def decisions(self, block: Block) -> Floats:
        return self._choices(self._tally(block, [self.k]))[0]

    def forecast(self, block: Block, held_out: bool = False) -> Any:
        tally = self._tally(block, [self.k], held_out)
        return self._choices(tally)[0], tally.totals[-1, 0] / tally.counts[0]

    def leave_one_out(self) -> tuple[Floats, float] | None:
        _candidates([self.k], self.rows.size)
        return self.rows.gather(lambda block: self.forecast(block, held_out=True), 2), np.nan

    def predict(self, newdata: Any = None) -> Any:
        """Each row's class, or the mean response of its neighbours."""
        return (
            self.classify(newdata)
            if self.is_classifier
            else rows_for(self, newdata).per_row(self.decisions)
        )

    def _parts(self) -> Iterable[Part]:
        task = "classification" if self.is_classifier else "regression"
        yield from ("Call:", self.call)
        yield f"\n{self.k}-nearest neighbour {task} on {self.rows.size} rows" + ", scaled" * bool(
            self.options["scale"]
        )
        if (errors := self.cv_errors) is not None:
            yield f"Its leave-one-out error, {errors.min():.4g}, is the least of {len(errors)}."


def _targets(block: Block) -> Floats:
    """What neighbours add up: the response, or an indicator of each class."""
    classes = block.design.classes
    return (block.y == np.arange(len(classes))[:, None]).astype(float) if classes else block.y[None]


def _candidates(k: Any, rows: int) -> list[int]:
    if isinstance(k, str) and k == "cv":
        k = range(1, max(min(_MOST_K_TRIED, rows - 1), 1) + 1)
    ks, most = np.unique(k), rows - bool(np.ndim(k))
    if ks.dtype.kind not in "iuf" or not ks.size or (ks % 1).any() or ks[0] < 1:
        raise ModelError(f'k must be a positive whole number, a list of them or "cv", not {k!r}.')
    if ks[-1] > most:
        raise DataError(f"k is {ks[-1]}, but there are only {most} rows to be neighbours.")
    return ks.astype(int).tolist()


def knn(
    formula: str, data: Any, k: Any = 1, *, scale: bool = False, **shared: Unpack[Shared]
) -> NeighboursFit:
    """Nearest neighbours: classify a categorical response, or regress a numeric one.

    All rows tied at the k-th distance count. A tied vote goes to the class with the smaller
    summed distance, then to the first level.

    Parameters
    ----------
    k
        The number of neighbours. A list, or "cv" for 1 to 50, picks the smallest k that has the
        lowest leave-one-out error.
    scale
        Whether to divide each column by its standard deviation.

    Examples
    --------
    >>> market = datasets.load("Smarket")
    >>> fit = knn("Direction ~ Lag1 + Lag2", market, k=5, subset="Year < 2005")
    >>> fit.confusion_matrix(market[market.Year == 2005]).table
    true       Down  Up
    predicted
    Down         40  59
    Up           71  82
    """
    return NeighboursFit.estimate(request_for("knn", formula, data, shared), k=k, scale=scale)
