"""What every classifier can do, given the probabilities of its classes for a block of rows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..data.blocks import Block
from ..errors import DataError, ModelError, listing
from ..estimation.records import Model
from ..inference.prediction import rows_for
from ..numerics.arrays import Array, Floats
from ..plots.regions import plot_boundary
from .confusion import ConfusionMatrix
from .roc import Roc


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Classifier(Model):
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

    def decision_rule(self, threshold: float | None) -> Callable[[Block], Floats]:
        if len(self.classes) > 2 and threshold is not None:
            raise ModelError(f"A threshold needs two classes, not {listing(self.classes)}.")
        if threshold is None:
            return self.decisions
        if not 0 <= threshold <= 1:
            raise ModelError(f"threshold is a probability, from 0 to 1, not {threshold!r}.")
        return lambda block: np.where(
            np.isnan(p := self.probabilities(block)[1]), np.nan, p > threshold
        )

    def predict_proba(self, newdata: Any = None) -> Any:
        """The probability of each class, in a column of its own.

        Examples
        --------
        >>> fit = lda("default ~ balance + student", datasets.load("Default"))
        >>> fit.predict_proba({"balance": [1000, 2000], "student": "No"}).round(4)
               No     Yes
        0  0.9889  0.0111
        1  0.4468  0.5532
        """
        rows = rows_for(self, newdata)
        return rows.per_row(self.guarded(rows, self.probabilities), self.classes)

    def classify(self, newdata: Any = None, threshold: float | None = None) -> Any:
        """The most probable class or, with a `threshold`, the second of two where it is exceeded.

        Examples
        --------
        >>> fit = lda("default ~ balance + student", datasets.load("Default"))
        >>> fit.classify({"balance": [1000, 1700], "student": "No"}, threshold=0.2).tolist()
        ['No', 'Yes']
        """
        rows = rows_for(self, newdata)
        return rows.per_row(
            self.guarded(rows, self.decision_rule(threshold)), levels=self.class_values
        )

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

    def truth(self, block: Block) -> Array:
        """Classes × rows: how many cases of each class a row holds."""
        if self.design.classes:
            return block.codes(self.design.response) == np.arange(len(self.classes))[:, None]
        trials = block.trials
        if trials is None and ((block.y != 0) & (block.y != 1)).any():
            raise DataError(
                f"{self.design.response} is not 0 or 1, so its cases cannot be counted. "
                "Fit cbind(successes, failures) instead."
            )
        return np.round(np.array([1 - block.y, block.y]) * (1 if trials is None else trials), 6)

    def confusion_matrix(
        self, newdata: Any = None, threshold: float | None = None
    ) -> ConfusionMatrix:
        r"""Predicted against true classes, for the training rows or for new ones.

        Examples
        --------
        >>> fit = lda("default ~ balance + student", datasets.load("Default"))
        >>> fit.confusion_matrix(threshold=0.2)
        predicted \ true   No Yes
        No               9432 138
        Yes               235 195
        <BLANKLINE>
        Accuracy 0.9627, error rate 0.0373
        Sensitivity 0.5856, specificity 0.9757 (the positive class is "Yes")
        """
        rows = rows_for(self, newdata, with_response=True)
        rule, codes = (
            self.guarded(rows, self.decision_rule(threshold)),
            np.arange(len(self.classes))[:, None],
        )
        counts = rows.fold(lambda b: np.dot((rule(b) == codes).astype(float), self.truth(b).T))
        if counts is None or not counts.any():
            raise DataError("No row has both its predictors and its class.")
        return ConfusionMatrix.of(counts, self.classes)

    def roc(self, newdata: Any = None) -> Roc:
        """The ROC curve of the second class's probability.

        Examples
        --------
        >>> round(lda("default ~ balance + student", datasets.load("Default")).roc().auc, 2)
        0.95
        """
        if len(self.classes) > 2:
            raise ModelError(
                f"A ROC curve needs two classes, not {listing(self.classes)}. For one against "
                "the rest, use roc(truth == label, fit.predict_proba()[label])."
            )
        rows = rows_for(self, newdata, with_response=True)
        rows.in_memory(
            "roc", "Use confusion_matrix at a few thresholds, or pass a sample as newdata."
        )
        score = self.guarded(rows, lambda block: self.probabilities(block)[1])
        values = rows.gather(lambda block: np.vstack([score(block), self.truth(block)]), 3)
        values = values[:, ~np.isnan(values[0])] if np.isnan(values[0].sum()) else values
        return Roc.of(self.classes, values[0], values[1:])

    plot_boundary = plot_boundary


def most_probable(probabilities: Floats) -> Floats:
    """The first of the largest, or NaN. Row by row, this beats `argmax` across a few classes."""
    best, codes = probabilities[0], probabilities[0] * 0
    for code, candidate in enumerate(probabilities[1:], 1):
        codes = np.where(candidate > best, code, codes)
        best = np.maximum(best, candidate)
    return codes
