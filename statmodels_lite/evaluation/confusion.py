"""Counts of predicted against true classes."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..data.columns import read_column
from ..data.schema import ColumnType, joined_levels
from ..errors import DataError, quoted
from ..formula.limits import MAX_CLASSES
from ..formula.values import Factor, Value, as_labels, length
from ..numerics.arrays import Floats
from ..report.document import Grid, Part
from ..report.results import Table


@dataclass(frozen=True, eq=False, repr=False)
class ConfusionMatrix(Table):
    """`table` has a row for each predicted class and a column for each true one.

    With two classes the second is the positive, and each rate is a number. With more, the rates
    other than `accuracy` and `error_rate` are Series: each class against the rest.

    Examples
    --------
    >>> result = lda("default ~ balance + student", datasets.load("Default")).confusion_matrix()
    >>> round(result.sensitivity, 3), round(result.specificity, 3)
    (0.243, 0.998)
    """

    @classmethod
    def of(cls, counts: Floats, classes: Sequence[str]) -> "ConfusionMatrix":
        counts = counts.astype(int) if (counts == np.round(counts)).all() else counts
        return cls(
            pd.DataFrame(
                counts, pd.Index(classes, name="predicted"), pd.Index(classes, name="true")
            )
        )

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
            rates = right / among
        return float(rates[1]) if len(rates) == 2 else pd.Series(rates, list(self.table.columns))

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
        if len(classes) == 2:
            yield (
                f"Sensitivity {self.sensitivity:.4f}, specificity {self.specificity:.4f} "
                f'(the positive class is "{classes[1]}")'
            )


def paired(**vectors: Any) -> list[Value]:
    """Two vectors that describe the same rows."""
    (first_name, first), (second_name, second) = vectors.items()
    both_series = isinstance(first, pd.Series) and isinstance(second, pd.Series)
    if both_series and not first.index.equals(second.index):
        raise DataError(
            f"{first_name} and {second_name} differ in their index, so their rows may not match. "
            "Align them, or pass .to_numpy() if the order is right."
        )
    values = [read_column(name, vector) for name, vector in vectors.items()]
    if len({length(value) for value in values}) > 1:
        raise DataError(
            f"{first_name} has {length(values[0])} values, and {second_name} {length(values[1])}."
        )
    return values


def as_classes(value: Value) -> Factor:
    factor = as_labels(value)
    if len(factor.levels) > MAX_CLASSES:
        raise DataError(
            f"Classes are needed, but there are {len(factor.levels):,} distinct values."
        )
    return factor.with_levels(ColumnType.of(factor).settled().levels)


def confusion_of_vectors(predicted: Any, truth: Any) -> ConfusionMatrix:
    guess, actual = map(as_classes, paired(predicted=predicted, truth=truth))
    if {guess.levels, actual.levels} == {("FALSE", "TRUE"), ("0", "1")}:
        guess = Factor(guess.codes, actual.levels)
    if len({*guess.levels, *actual.levels}) > 2 and set(guess.levels).isdisjoint(actual.levels):
        raise DataError(
            f"The predicted classes, {quoted(guess.levels, 4)}, share no label with the true "
            f"ones, {quoted(actual.levels, 4)}."
        )
    classes = joined_levels(actual.levels, guess.levels)
    rows, columns = (
        factor.with_levels(classes).codes.astype(np.intp) for factor in (guess, actual)
    )
    cells = (rows * len(classes) + columns)[(rows >= 0) & (columns >= 0)]
    if not len(cells):
        raise DataError("No row has both a predicted and a true class.")
    counts = np.bincount(cells, minlength=len(classes) ** 2).astype(float)
    return ConfusionMatrix.of(counts.reshape(len(classes), -1), classes)
