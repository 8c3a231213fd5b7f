"""The ROC curve, its area, and DeLong's interval for that."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..errors import DataError, check_level, quoted
from ..formula.values import Factor, numbers
from ..numerics.arrays import Floats
from ..numerics.distributions import critical_value
from ..numerics.lazy import lazy
from ..plots.curves import plot_error_rates, plot_roc
from ..report.document import Part, Printed
from .confusion import as_classes, paired


@dataclass(frozen=True, eq=False, repr=False)
class Roc(Printed):
    """How well a score ranks the second class above the first.

    Examples
    --------
    >>> curve = lda("default ~ balance + student", datasets.load("Default")).roc()
    >>> curve
    ROC curve of 333 "Yes" against 9667 "No"
    Area under the curve: 0.9496
    95% CI: 0.9401-0.9590 (DeLong)
    >>> curve.curve.query("threshold > 0.2").head(1).round(3)
          threshold  sensitivity  specificity  error_rate
    9073        0.2        0.586        0.976       0.037
    """

    classes: tuple[str, ...]
    scores: Floats  # distinct, rising
    negatives: Floats  # the count at each score
    positives: Floats

    @classmethod
    def of(cls, classes: tuple[str, ...], scores: Floats, counts: Any) -> "Roc":
        """From each row's score, and its counts of negatives and of positives."""
        for name, count in zip(classes, counts):
            if not count.any():
                raise DataError(f'A ROC curve needs both classes, and no row is "{name}".')
        order = np.argsort(scores)
        ranked = scores[order]
        starts = np.flatnonzero(np.concatenate([[True], ranked[1:] != ranked[:-1]]))
        ordered = (count[order].astype(float) for count in counts)
        sums = (
            ordered if len(starts) == len(order) else (np.add.reduceat(c, starts) for c in ordered)
        )
        return cls(classes, ranked[starts], *sums)

    @staticmethod
    def _share_below(counts: Floats) -> Floats:
        """At each score, with ties counting half."""
        return (np.cumsum(counts) - counts / 2) / counts.sum()

    @lazy
    def auc(self) -> float:
        """The chance that a positive row outscores a negative one."""
        return float(self.positives @ self._share_below(self.negatives) / self.positives.sum())

    def auc_ci(self, level: float = 0.95) -> tuple[float, float]:
        """DeLong's confidence interval for the area."""
        check_level(level)
        sides = (
            (self.positives, self._share_below(self.negatives)),
            (self.negatives, 1 - self._share_below(self.positives)),
        )
        with np.errstate(all="ignore"):
            variance = sum(n @ (x - self.auc) ** 2 / (n.sum() * (n.sum() - 1)) for n, x in sides)
        margin = critical_value(level, np.inf) * np.sqrt(variance)
        lower, upper = np.clip([self.auc - margin, self.auc + margin], 0, 1).tolist()
        return lower, upper

    @property
    def curve(self) -> pd.DataFrame:
        """The rates when scores above a threshold are called positive, between all scores."""
        passed, missed = (np.append(0, np.cumsum(c)) for c in (self.negatives, self.positives))
        columns = {
            "threshold": np.concatenate(
                [[-np.inf], self.scores[1:] / 2 + self.scores[:-1] / 2, [np.inf]]
            ),
            "sensitivity": 1 - missed / missed[-1],
            "specificity": passed / passed[-1],
            "error_rate": (missed + passed[-1] - passed) / (missed[-1] + passed[-1]),
        }
        return pd.DataFrame(columns, copy=False)

    def _parts(self) -> Iterable[Part]:
        (first, second), (lower, upper) = self.classes, self.auc_ci()
        cases, controls = self.positives.sum(), self.negatives.sum()
        yield f'ROC curve of {cases:.0f} "{second}" against {controls:.0f} "{first}"'
        yield f"Area under the curve: {self.auc:.4f}"
        yield f"95% CI: {lower:.4f}-{upper:.4f} (DeLong)"

    plot = plot_roc
    plot_error_rates = plot_error_rates


def roc_of_vectors(truth: Any, score: Any) -> Roc:
    labels, values = paired(truth=truth, score=score)
    if isinstance(values, Factor):
        raise DataError(
            "The score must be numbers. The true classes come first: roc(truth, score)."
        )
    actual, scores = as_classes(labels), numbers(values)
    known = (actual.codes >= 0) & ~np.isnan(scores)
    codes, scores = (actual.codes, scores) if known.all() else (actual.codes[known], scores[known])
    used = np.flatnonzero(np.bincount(codes))
    classes = tuple(actual.levels[code] for code in used)
    if len(classes) != 2:
        raise DataError(
            f"A ROC curve needs two classes, and the truth has {quoted(classes) or 'none'}."
        )
    return Roc.of(classes, scores, [codes == code for code in used])
