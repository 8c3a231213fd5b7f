"""The ROC curve, its area, and DeLong's interval for that."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..errors import DataError, check_level, choose, quoted, warn
from ..formula.values import Factor, numbers
from ..numerics.arrays import EPSILON, Floats, is_whole
from ..numerics.distributions import critical_value
from ..plots.curves import plot_error_rates, plot_roc
from ..report.document import Part, Printed
from .confusion import as_classes, class_position, paired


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
    counts: Any  # of negatives, and of positives, in each row
    sign: int = 1  # -1 where low scores mark the second class, and `scores` are negated

    @classmethod
    def of(cls, classes: tuple[str, ...], scores: Floats, counts: Any, sign: int = 1) -> Roc:
        """From each row's score, and its counts of negatives and of positives."""
        for name, count in zip(classes, counts):
            if not count.any():
                raise DataError(f'A ROC curve needs both classes, and no row is "{name}".')
        order = np.argsort(sign * scores)
        if not (counts[0] + counts[1]).all():
            order = order[(counts[0] + counts[1])[order] > 0]
        ranked = sign * scores[order]
        starts = np.flatnonzero(np.concatenate([[True], ranked[1:] != ranked[:-1]]))
        ordered = (count[order].astype(float) for count in counts)
        negatives, positives = (
            ordered if len(starts) == len(order) else (np.add.reduceat(c, starts) for c in ordered)
        )
        return cls(classes, ranked[starts], negatives, positives, counts, sign)

    @staticmethod
    def _share_below(counts: Floats) -> Floats:
        """At each score, with ties counting half."""
        return (np.cumsum(counts) - counts / 2) / counts.sum()

    @cached_property
    def auc(self) -> float:
        """The chance that a positive row outscores a negative one."""
        return float(self.positives @ self._share_below(self.negatives) / self.positives.sum())

    def auc_ci(self, level: float = 0.95) -> tuple[float, float]:
        """DeLong's confidence interval for the area."""
        check_level(level)
        sides = (
            (self.negatives, 1 - self._share_below(self.positives)),
            (self.positives, self._share_below(self.negatives)),
        )
        with np.errstate(all="ignore"):
            variance = sum(
                n @ (x - self.auc) ** 2 / (n.sum() * (size - 1))
                for (n, x), size in zip(sides, _sizes(self.counts))
            )
        margin = critical_value(level, np.inf) * np.sqrt(variance)
        lower, upper = np.clip([self.auc - margin, self.auc + margin], 0, 1).tolist()
        return lower, upper

    @property
    def curve(self) -> pd.DataFrame:
        """The rates when scores beyond a threshold are called positive, between all scores."""
        passed, missed = (np.append(0, np.cumsum(c)) for c in (self.negatives, self.positives))
        columns = {
            "threshold": self.sign
            * np.concatenate([[-np.inf], self.scores[1:] / 2 + self.scores[:-1] / 2, [np.inf]]),
            "sensitivity": 1 - missed / missed[-1],
            "specificity": passed / passed[-1],
            "error_rate": (missed + passed[-1] - passed) / (missed[-1] + passed[-1]),
        }
        return pd.DataFrame(columns, copy=False)

    def coords(self, x: Any = "all", *, best_method: str = "youden") -> pd.DataFrame:
        """Some points of the curve, as `pROC::coords`.

        Parameters
        ----------
        x
            "best", "all", or some thresholds.
        best_method
            "youden" for the largest sum of sensitivity and specificity, or "closest.topleft".

        Examples
        --------
        >>> curve = lda("default ~ balance + student", datasets.load("Default")).roc()
        >>> curve.coords("best").round(3)
           threshold  specificity  sensitivity
        0      0.042        0.866        0.901
        """
        method = choose("best_method", best_method, ("youden", "closest.topleft"))
        points = self.curve[["threshold", "specificity", "sensitivity"]]
        if not isinstance(x, str):
            wanted = np.atleast_1d(np.asarray(x, dtype=float))
            points = points.iloc[np.searchsorted(self.scores, self.sign * wanted)]
            points = points.assign(threshold=wanted)
        elif choose("x", x, ("best", "all")) == "best":
            misses = 1 - points[["specificity", "sensitivity"]].to_numpy()
            loss = np.sum(misses if method == "youden" else misses**2, axis=1)
            points = points[loss <= loss.min() + 4 * EPSILON]
        return points.reset_index(drop=True)

    def _parts(self) -> Iterable[Part]:
        (first, second), (lower, upper) = self.classes, self.auc_ci()
        cases, controls = self.positives.sum(), self.negatives.sum()
        yield f'ROC curve of {cases:.10g} "{second}" against {controls:.10g} "{first}"'
        yield f"Area under the curve: {self.auc:.4f}"
        yield f"95% CI: {lower:.4f}-{upper:.4f} (DeLong)"

    plot = plot_roc
    plot_error_rates = plot_error_rates


def _sizes(counts: Any) -> tuple[float, ...]:
    """Weights that are not whole cannot count cases, and are worth Kish's effective size."""
    if all(is_whole(count).all() for count in counts):
        return tuple(count.sum() for count in counts)
    return tuple(count.sum() ** 2 / (count @ count) for count in counts)


def against_the_rest(classes: Sequence[str], event: int) -> tuple[str, str]:
    others = [label for label in classes if label != classes[event]]
    return others[0] if len(others) == 1 else f"not {classes[event]}", classes[event]


def _median(scores: Floats, counts: Floats) -> float:
    order = np.argsort(scores[counts > 0])
    ranked, below = scores[counts > 0][order], np.cumsum(counts[counts > 0][order])
    middle = [np.searchsorted(below, below[-1] / 2, side) for side in ("left", "right")]
    return float(ranked[middle].mean())


def roc_of_vectors(
    truth: Any,
    score: Any,
    *,
    weights: Any = None,
    positive: Any = None,
    direction: str | None = None,
) -> Roc:
    direction = choose("direction", direction, (None, "<", ">", "auto"))
    labels, values, counts = paired(weights, truth=truth, score=score)
    if isinstance(values, Factor):
        if not values.ordered:
            raise DataError(
                "The score must be numbers or an ordered category. The true classes come first: "
                "roc(truth, score)."
            )
        values = values.look_up(np.arange(1.0, len(values.levels) + 1), np.nan)
    actual, scores = as_classes(labels), numbers(values)
    codes, known = actual.codes, (actual.codes >= 0) & ~np.isnan(scores) & (counts > 0)
    if not known.all():
        codes, scores, counts = codes[known], scores[known], counts[known]
    used = np.flatnonzero(np.bincount(codes))
    classes = [actual.levels[code] for code in used]
    if len(classes) < 2 or (len(classes) > 2 and positive is None):
        raise DataError(
            f"A ROC curve needs two classes, and the truth has {quoted(classes) or 'none'}. "
            "For one against the rest, name it as positive=."
        )
    event = 1 if positive is None else class_position(positive, classes)
    events = counts * (codes == used[event])
    cases = [counts - events, events]
    is_falling = direction == ">"
    if direction == "auto":
        is_falling = _median(scores, cases[0]) > _median(scores, cases[1])
    curve = Roc.of(against_the_rest(classes, event), scores, cases, -1 if is_falling else 1)
    if direction is None and curve.auc < 0.5:
        warn(
            f'The area is {curve.auc:.3f}: the score is lower for "{classes[event]}". If that is '
            'meant, pass direction=">", or name the other class as positive=. direction="<" '
            "silences this."
        )
    return curve
