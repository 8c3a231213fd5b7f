"""Forecasts for rows that a fit has not seen, with every choice from the data made again."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..engine.rows import Rows
from ..errors import DataError, ModelError
from ..formula.terms import updated
from ..frames.in_memory import Frame
from ..inference.capabilities import HasClasses, classes_of
from ..inference.model import Model
from ..numerics.arrays import Floats, Ints, Mask, is_whole
from ..numerics.progress import progress_bar
from .classifier import cases_of
from .folds import Folds


def check_can_fold(fit: Any) -> None:
    if not isinstance(fit, Model):
        raise TypeError(f"A fitted model is needed, not {type(fit).__name__}. It knows its data.")
    fit.rows.require_memory("Cross-validation", "Hold rows out with subset=, and predict them.")


def forecasts_of(fit: Model, rows: Rows, classes: tuple[str, ...] = ()) -> Floats:
    """Two rows: the predicted number or class code, and the mean or second class's probability."""
    values = rows.gather(fit.where_estimable(rows, fit.forecast), 2)
    if classes and classes_of(fit) != classes:  # A fold lacked a class.
        codes = [*map(classes.index, classes_of(fit)), np.nan]
        values[0] = np.array(codes)[np.nan_to_num(values[0], nan=-1).astype(int)]
    return values


@dataclass(frozen=True, eq=False)
class Truth:
    y: Floats
    weights: Floats
    cases: Floats | None  # classes × rows, for a classifier

    @classmethod
    def of(cls, fit: Model, rows: Rows) -> Truth:
        y, weights = rows.gather(lambda block: [block.y, block.weighted(np.ones(block.size))], 2, 0)
        if not (isinstance(fit, HasClasses) and fit.is_classifier):
            return cls(y, weights, None)
        return cls(y, weights, rows.gather(lambda block: cases_of(fit, block), len(fit.classes), 0))

    def at(self, rows: Ints | Mask, weights: Floats | None = None) -> Truth:
        """Of some rows, perhaps under other weights."""
        own = self.weights[rows]
        weights = own if weights is None else weights
        cases = None if self.cases is None else self.cases[:, rows] / own * weights
        return Truth(self.y[rows], weights, cases)

    def error(self, predicted: Floats) -> float:
        if self.cases is None:
            return float(np.average((self.y - predicted) ** 2, weights=self.weights))
        is_wrong = np.arange(len(self.cases))[:, None] != predicted
        return float(self.cases[is_wrong].sum() / self.cases.sum())


def _columns_read(fit: Model) -> list[str]:
    own, selection = list(fit.design.recipe.types), fit.selection
    if selection is None or selection.start is None:
        return own
    return list(dict.fromkeys([*own, *selection.columns, *_columns_read(selection.start)]))


def _retrained(fit: Model, changes: dict[str, Any]) -> Model:
    """The response is carried over as it is, so that every fold predicts the same quantity."""
    selection = fit.selection
    if selection and selection.start and selection.search:
        return selection.search(_retrained(selection.start, changes))
    formula = updated(fit.design.formula, "`(response)` ~ .").respelled()
    request = fit.arguments.on_ready_values(formula).changed(**changes)
    return fit.estimate(request, **fit.options)


@dataclass(frozen=True, eq=False)
class Resampler:
    """A fit, and those of its rows that are scored."""

    fit: Model
    frame: Frame
    truth: Truth

    @classmethod
    def of(cls, fit: Model, scored: Mask | None = None) -> Resampler:
        check_can_fold(fit)
        truth, frame = Truth.of(fit, fit.rows), fit.rows.as_frame(_columns_read(fit))
        scored = truth.weights > 0 if scored is None else scored
        if scored.all():
            return cls(fit, frame, truth)
        frame = frame.take(np.flatnonzero(scored))
        return cls(_retrained(fit, {"table": frame}), frame, truth.at(scored))

    @property
    def cases(self) -> Floats | None:
        """For a frequency table, how many cases of one class each row stands for."""
        truth = self.truth
        if not (self.fit.weights_count_cases and is_whole(truth.y).all()):
            return None
        return np.rint(truth.weights) if is_whole(truth.weights).all() else None

    def _without(self, folds: Folds, pieces: Ints) -> Model:
        frame, rows = self.frame, folds.row[pieces]
        changes: dict[str, Any] = {}
        left = np.ones(frame.size) if folds.held is None else np.rint(self.truth.weights)
        left[rows] -= 1 if folds.held is None else folds.held[pieces]
        if folds.held is not None:
            frame, changes = frame.with_values({"(weights)": left}), {"weights": "`(weights)`"}
        # A subset copies nothing, but would let a transform learn from the held-out rows.
        if self.fit.selection or any(self.fit.design.prediction_recipe.learned.values()):
            return _retrained(self.fit, changes | {"table": frame.take(np.flatnonzero(left))})
        return _retrained(self.fit, changes | {"table": frame, "subset": left > 0})

    def forecasts(
        self, folds: Folds, on_all_rows: Callable[[Floats], float] | None = None
    ) -> tuple[Floats, float]:
        """Each piece's forecast without its fold, and the mean over folds of a function of every
        row's predicted mean."""
        forecasts, overall = np.empty((2, len(folds.row))), 0.0
        sizes = np.ones(len(folds.row)) if folds.cases is None else folds.cases
        members = pd.Series(folds.fold).groupby(folds.fold).indices
        with progress_bar("Cross-validation", len(members)) as bar:
            for fold, pieces in members.items():
                rows = folds.row[pieces]
                try:
                    values = self._forecast(
                        self._without(folds, pieces), None if on_all_rows else rows
                    )
                except ModelError as error:
                    raise type(error)(f"Without fold {fold}: {error}") from None
                if on_all_rows:
                    overall += sizes[pieces].sum() / sizes.sum() * on_all_rows(values[1])
                forecasts[:, pieces] = values[:, rows] if on_all_rows else values
                bar.update()
        return forecasts, overall

    def in_closed_form(self, folds: Folds) -> Floats | None:
        is_plain = folds.is_leave_one_out and folds.cases is None and self.fit.selection is None
        return self.fit.leave_one_out() if is_plain else None

    def _forecast(self, trained: Model, rows: Ints | None) -> Floats:
        frame = self.frame if rows is None else self.frame.take(rows)
        values = forecasts_of(trained, trained.rows_for(frame), classes_of(self.fit))
        if values.shape[1] < frame.size or np.isnan(values).any():
            raise DataError(
                "some rows cannot be predicted. They lie outside what a term such as cut(x, 3) "
                "learned, or in a cell that is then empty. Give fixed breaks, or merge rare levels."
            )
        return values
