"""Counts of predicted against true classes."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..errors import ArgumentError, DataError, quoted
from ..formula.labels import label_positions
from ..formula.limits import MAX_CLASSES
from ..formula.values import Factor, Value, as_labels, length, numbers
from ..frames.column_types import ColumnType, joined_levels
from ..frames.vectors import read_together
from ..numerics.arrays import Array, Floats
from ..report.document import Grid, Part
from ..report.results import Table

_BOOLEANS = ("FALSE", "TRUE")


@dataclass(frozen=True, eq=False, repr=False)
class ConfusionMatrix(Table):
    """`table` has a row for each predicted class and a column for each true one.

    Each rate is that of the positive class, by default the second of two. With no such class, the
    rates other than `accuracy` and `error_rate` are Series: each class against the rest.

    Examples
    --------
    >>> result = lda("default ~ balance + student", datasets.load("Default")).confusion_matrix()
    >>> round(result.sensitivity, 3), round(result.specificity, 3)
    (0.243, 0.998)
    """

    positive: str | None = None

    @classmethod
    def of(cls, counts: Array, classes: Sequence[str], event: int | None) -> ConfusionMatrix:
        counts = counts.astype(int) if (counts == np.round(counts)).all() else counts
        axes = pd.Index(classes, name="predicted"), pd.Index(classes, name="true")
        event = 1 if event is None and len(classes) == 2 else event
        return cls(pd.DataFrame(counts, *axes), positive=None if event is None else classes[event])

    @property
    def accuracy(self) -> float:
        counts = self.table.to_numpy()
        return float(counts.trace() / counts.sum())

    @property
    def error_rate(self) -> float:
        counts = self.table.to_numpy()
        return float((counts.sum() - counts.trace()) / counts.sum())

    def _rate(self, axis: int, positive: bool) -> Any:
        """The share that is right among the rows that are true (axis 0) or predicted (axis 1)."""
        counts = self.table.to_numpy()
        right, among = counts.diagonal(), counts.sum(axis=axis)
        if not positive:
            among = counts.sum() - among
            right = among - (counts.sum(axis=1 - axis) - right)
        with np.errstate(invalid="ignore"):
            rates = pd.Series(right / among, list(self.table.columns))
        return rates if self.positive is None else float(rates[self.positive])

    @property
    def sensitivity(self) -> Any:
        return self._rate(0, positive=True)

    @property
    def specificity(self) -> Any:
        return self._rate(0, positive=False)

    @property
    def ppv(self) -> Any:
        return self._rate(1, positive=True)

    @property
    def npv(self) -> Any:
        return self._rate(1, positive=False)

    @property
    def fpr(self) -> Any:
        return 1 - self.specificity

    def _parts(self) -> Iterable[Part]:
        classes = list(self.table.columns)
        cells = [[f"{count:.12g}" for count in column] for column in self.table.to_numpy().T]
        yield Grid(classes, cells, classes, corner="predicted \\ true")
        yield f"\nAccuracy {self.accuracy:.4f}, error rate {self.error_rate:.4f}"
        if self.positive is not None:
            yield (
                f"Sensitivity {self.sensitivity:.4f}, specificity {self.specificity:.4f} "
                f'(the positive class is "{self.positive}")'
            )


def class_position(label: Any, classes: Sequence[str]) -> int:
    (position,) = label_positions([label], classes)
    if position is None:
        raise ArgumentError(
            f"positive must be one of the classes {quoted(classes)}, not {label!r}."
        )
    return position


def paired(weights: Any, **vectors: Any) -> tuple[Value, Value, Floats]:
    """Two vectors that describe the same rows, and the weight of each row."""
    given = vectors if weights is None else vectors | {"weights": weights}
    one, other, *rest = read_together(given)
    counts = numbers(rest[0]) if rest else np.ones(length(one))
    if not ((counts >= 0) & (counts < np.inf)).all():
        raise DataError("The weights must not be negative, infinite or missing.")
    return one, other, counts


def as_classes(value: Value) -> Factor:
    factor = as_labels(value)
    if len(factor.levels) > MAX_CLASSES:
        raise DataError(
            f"Classes are needed, but there are {len(factor.levels):,} distinct values."
        )
    return factor.with_levels(ColumnType.of(factor).settled().levels)


def confusion_of_vectors(
    predicted: Any, truth: Any, *, weights: Any = None, positive: Any = None
) -> ConfusionMatrix:
    *vectors, counts = paired(weights, predicted=predicted, truth=truth)
    guess, actual = map(as_classes, vectors)
    if guess.levels == _BOOLEANS and set(actual.levels) <= {"0", "1"}:
        guess = Factor(guess.codes, ("0", "1"))
    elif actual.levels == _BOOLEANS and set(guess.levels) <= {"0", "1"}:
        guess = Factor(guess.with_levels(("0", "1")).codes, _BOOLEANS)
    if len({*guess.levels, *actual.levels}) > 2 and set(guess.levels).isdisjoint(actual.levels):
        raise DataError(
            f"The predicted classes, {quoted(guess.levels, 4)}, share no label with the true "
            f"ones, {quoted(actual.levels, 4)}."
        )
    classes = joined_levels(actual.levels, guess.levels)
    rows, columns = (
        factor.with_levels(classes).codes.astype(np.intp) for factor in (guess, actual)
    )
    known = (rows >= 0) & (columns >= 0)
    if not counts[known].any():
        raise DataError("No row has both a predicted and a true class.")
    cells = np.bincount((rows * len(classes) + columns)[known], counts[known], len(classes) ** 2)
    event = None if positive is None else class_position(positive, classes)
    return ConfusionMatrix.of(cells.reshape(len(classes), -1), classes, event)
