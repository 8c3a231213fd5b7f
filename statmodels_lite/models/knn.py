"""`knn`."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self, Unpack

import numpy as np
import pandas as pd

from ..design.frozen import Categories, Design, code_terms
from ..design.request import Request, Shared
from ..engine.blocks import Block
from ..engine.moments import with_dense_columns
from ..engine.prepare import prepare
from ..engine.rows import Rows
from ..errors import ArgumentError, DataError, check_flags
from ..numerics.arrays import Floats
from ..numerics.families import gaussian
from ..numerics.neighbours import TIE, Neighbours, Tally, group_equal_rows
from ..report.document import Part
from .base import request_for
from .methods import WithClasses
from .responses import check_classes, with_response_for

_MOST_K_TRIED = 50
_MOST_NUMBERED_CLASSES = 10


def _with_every_level(design: Design, request: Request) -> tuple[Design, Floats]:
    """Give each level a dummy, scaled so that any two levels are 1 apart, whichever comes first.

    Factors of two levels, ordered ones and those with chosen contrasts keep their columns.
    """
    plain = {
        label
        for label in design.predictors
        if isinstance(known := design.variables[label], Categories)
        and not (known.ordered or known.contrast is not None or request.contrasts_for([(label,)]))
        and (
            len(known.levels) > 2
            or any(label in term and len(term) > 1 for term in design.formula.terms)
        )
    }
    if plain:
        design = replace(
            design, terms=code_terms(design.formula, design.variables, request.contrasts, plain)
        )
    weights = [
        np.full(len(t.names), 0.5 ** (len(plain.intersection(t.variables)) / 2))
        for t in design.terms
    ]
    return design, np.concatenate(weights)


def _holds_class_numbers(rows: Rows) -> bool:
    if len(rows.design.response_columns) != 1:
        return False
    y = rows.gather(lambda block: block.y, width=0)[0]
    return not (y % 1).any() and 1 < len(pd.unique(y)) <= _MOST_NUMBERED_CLASSES


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class NeighboursFit(WithClasses):
    """What `knn` and `knn_reg` return. `k` is the number of neighbours in use."""

    fitter: ClassVar[str] = "knn"
    k: int
    neighbours: Neighbours
    scales: Floats  # from a block's columns to the space in which distance is measured
    errors_by_k: Floats | None = None  # of each k that was tried
    has_guessed: bool = False  # that whole numbers are classes

    @classmethod
    def estimate(cls, request: Request, **options: Any) -> Self:
        check_flags(scale=options["scale"])
        rows = prepare(request)
        rows.require_memory("knn", "Fit it to a sample, or use lda, qda or naive_bayes.")
        may_guess = cls.fitter == "knn" and not request.is_resample
        if has_guessed := may_guess and _holds_class_numbers(rows):
            rows = prepare(request, classes=True)
        if not rows.design.classes:
            with_response_for(gaussian, rows)
        elif cls.fitter == "knn":
            check_classes(rows.design)
        else:
            response = rows.design.response
            raise DataError(f"{response} holds classes. Use knn, or write as.numeric({response}).")
        design, weights = _with_every_level(with_dense_columns(rows).design, request)
        rows = replace(rows.using(design, dense=True), is_costly=True)
        is_choice = isinstance(options["k"], str) or np.iterable(options["k"])
        ks = _candidates(options["k"], rows.size)
        options["k"] = options["k"] if isinstance(options["k"], str) else ks if is_choice else ks[0]
        columns = rows.gather(lambda block: block.matrix()[1:], design.width - 1)
        scales = weights * _scales(rows, columns, options["scale"])
        codes = group_equal_rows(columns)
        points = np.empty((codes.max() + 1, len(columns)))
        points[codes] = columns.T * scales
        targets = rows.gather(_targets, len(design.classes or "y"))
        totals = np.array([np.bincount(codes, target) for target in targets], dtype=float)
        fit = cls(
            rows=rows,
            request=request,
            options=options,
            count=rows.size,
            k=ks[0],
            neighbours=Neighbours(points, np.bincount(codes).astype(float), totals),
            scales=scales,
            has_guessed=has_guessed,
        )
        return fit._tuned(ks) if is_choice else fit

    def _tuned(self, ks: list[int]) -> Self:
        def losses(block: Block) -> Floats:
            misses = self._choices(self._tally(block, ks, held_out=True)) - block.y
            return np.sum(misses != 0 if self.is_classifier else misses**2, axis=1)

        errors = self.rows.fold(losses) / self.rows.size
        return replace(self, k=ks[errors.argmin()], errors_by_k=errors)

    @property
    def cv_errors(self) -> pd.Series | None:
        """The leave-one-out error of each k that was tried."""
        if self.errors_by_k is None:
            return None
        ks = pd.Index(_candidates(self.options["k"], self.count), name="k")
        return pd.Series(self.errors_by_k, ks, copy=True)

    def tidy(self) -> pd.DataFrame:
        """A row for each k that was tried, or for the given one, with its leave-one-out `error`."""
        errors = self.cv_errors
        if errors is None:
            found = self._tuned(_candidates([self.k], self.count)).errors_by_k
            errors = pd.Series(found, pd.Index([self.k], name="k"))
        return errors.rename("error").reset_index()

    def overview(self) -> dict[str, Any]:
        return {"k": self.k} | super().overview()

    def warnings(self) -> Iterator[str]:
        if self.has_guessed:
            response = self.design.response
            yield (
                f"{response} holds few whole numbers, so knn takes them for classes. To silence "
                f"this, write factor({response}), or use knn_reg for their mean."
            )

    def state(self) -> dict[str, Any]:
        return {
            "k": self.k,
            "points": self.neighbours.points,
            "counts": self.neighbours.counts,
            "totals": self.neighbours.totals,
            "scales": self.scales,
            "errors_by_k": self.errors_by_k,
        }

    @classmethod
    def restored(
        cls, rows: Rows, options: dict[str, Any], state: Mapping[str, Any]
    ) -> dict[str, Any]:
        return {
            "rows": replace(rows, is_costly=True),
            "neighbours": Neighbours(state["points"], state["counts"], state["totals"]),
            **{name: state[name] for name in ("k", "scales", "errors_by_k")},
        }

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

    def leave_one_out(self) -> Floats | None:
        if self.errors_by_k is not None:  # Each row helped to choose k.
            return None
        _candidates([self.k], self.rows.size)
        return self.rows.gather(lambda block: self.forecast(block, held_out=True), 2)

    def predict(self, newdata: Any = None) -> Any:
        """Each row's class, or the mean response of its neighbours."""
        return (
            self.classify(newdata)
            if self.is_classifier
            else self.rows_for(newdata).per_row(self.decisions)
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


class NeighbourMeansFit(NeighboursFit):
    fitter = "knn_reg"


def _scales(rows: Rows, columns: Floats, standardises: bool) -> Floats:
    if not standardises:
        units = rows.column_differences(np.ones(len(columns)))
        return units / units.max()
    if len(constant := np.flatnonzero(np.ptp(columns, axis=1) == 0)):
        raise DataError(
            f"{rows.design.names[constant[0] + 1]} is constant, so it cannot be scaled."
        )
    return 1 / columns.std(axis=1, ddof=1)


def _candidates(k: Any, rows: int) -> list[int]:
    if isinstance(k, str) and k == "cv":
        k = range(1, max(min(_MOST_K_TRIED, rows - 1), 1) + 1)
    most = rows - bool(np.iterable(k))
    # A range is judged by its ends before it is listed.
    ks = np.unique([k[0], k[-1]] if isinstance(k, range) and len(k) > most else k)
    if ks.dtype.kind not in "iuf" or not ks.size or (ks % 1).any() or ks[0] < 1:
        raise ArgumentError(
            f'k must be a positive whole number, a list of them or "cv", not {k!r}.'
        )
    if ks[-1] > most:
        raise DataError(f"k is {ks[-1]}, but there are only {most} rows to be neighbours.")
    return ks.astype(int).tolist()


def knn(
    formula: str, data: Any = None, k: Any = 1, *, scale: bool = False, **shared: Unpack[Shared]
) -> NeighboursFit:
    """Nearest neighbours: classify a categorical response, or regress a numeric one.

    A response of at most 10 distinct whole numbers is classified, with a warning that `factor(y)`
    or `knn_reg` silences. Any two levels of a factor are 1 apart.

    All rows tied at the k-th distance count. A tied vote goes to the class with the smaller
    summed distance, then to the first level.

    Parameters
    ----------
    formula, data, **shared
        As for `lm`.
    k
        The number of neighbours. A list, or "cv" for 1 to 50, picks the smallest k that has the
        lowest leave-one-out error.
    scale
        Whether to divide each column by its standard deviation.

    Returns
    -------
    NeighboursFit
        With `predict`, and the `k` that it uses.

    References
    ----------
    Hastie, Tibshirani and Friedman (2009). The Elements of Statistical Learning. Springer.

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
    request = request_for("knn", formula, data, shared)
    return NeighboursFit.estimate(request, k=k, scale=scale).with_warnings()


def knn_reg(
    formula: str, data: Any = None, k: Any = 3, *, scale: bool = False, **shared: Unpack[Shared]
) -> NeighboursFit:
    """The mean response of the nearest neighbours, as `FNN::knn.reg`.

    Parameters
    ----------
    formula, data, k, scale, **shared
        As for `knn`.

    Returns
    -------
    NeighboursFit
        With `predict`, and the `k` that it uses.

    Examples
    --------
    >>> knn_reg("cylinders ~ weight", datasets.load("Auto"), k=9).predict({"weight": 3000}).round(3)
    0    5.556
    dtype: float64
    """
    request = request_for("knn_reg", formula, data, shared)
    return NeighbourMeansFit.estimate(request, k=k, scale=scale)
