"""Folds, the forecasts for rows that a fit has not seen, and their error."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..data.chunks import Chunk
from ..data.rows import Rows
from ..errors import DataError, ModelError, warn
from ..estimation.records import Model
from ..estimation.regression import Regression
from ..formula.terms import updated
from ..formula.values import Factor, Logical, Value
from ..inference.prediction import rows_for
from ..numerics.arrays import Floats, Ints, Mask
from ..numerics.progress import progress_bar
from .classifier import Classifier
from .r_random import RRandom, as_stream

Cost = Callable[[Any, Any], float]


def classes_of(fit: Model) -> tuple[str, ...]:
    return fit.classes if isinstance(fit, Classifier) and fit.is_classifier else ()


def rows_to_fold(fit: Model) -> Chunk:
    if not isinstance(fit, Model):
        raise TypeError(f"A fitted model is needed, not {type(fit).__name__}. It knows its data.")
    return fit.rows.in_memory("Cross-validation", "Hold rows out with subset=, and predict them.")


def draw_folds(n: int, k: Any, seed: int | RRandom | None) -> Ints:
    if k == "loo" or k == n:
        return np.arange(n)
    if not isinstance(k, int | np.integer) or not 2 <= k <= n:
        raise ModelError(f'k must be "loo" or a number of folds from 2 to {n}, not {k!r}.')
    if seed is None:
        return np.random.default_rng().permutation(n) % k
    # R takes the nearest number of folds that some fold size gives.
    usable = np.round(n / np.arange(1, n // 2 + 1))
    if (count := int(usable[np.abs(usable - k).argmin()])) != k:
        warn(f"With {n} rows, R's folds number {count} rather than {k}, and so do these.")
    return as_stream(seed).sample(count * -(-n // count), n) % count


def forecasts_of(fit: Model, rows: Rows, classes: tuple[str, ...] = ()) -> Floats:
    """Two rows: the predicted number or class code, and the mean or second class's probability."""
    values = rows.gather(fit.guarded(rows, fit.forecast), 2)
    if classes and isinstance(fit, Classifier) and fit.classes != classes:  # A fold lacked a class.
        values[0] = np.array([classes.index(label) for label in fit.classes])[values[0].astype(int)]
    return values


@dataclass(frozen=True, eq=False)
class Truth:
    y: Floats
    cases: Floats | None  # classes × rows, for a classifier

    @classmethod
    def of(cls, fit: Model, rows: Rows) -> "Truth":
        y = rows.gather(lambda block: block.y, width=0)[0]
        if not (isinstance(fit, Classifier) and fit.is_classifier):
            return cls(y, None)
        if fit.design.classes or (isinstance(fit, Regression) and _has_counts(fit, y)):
            return cls(y, rows.gather(fit.truth, len(fit.classes), 0))
        return cls(y, np.array([1 - y, y]))

    def error(self, predicted: Floats, kept: Any = slice(None)) -> float:
        if self.cases is None:
            return squared_error(self.y[kept], predicted)
        cases = self.cases[:, kept]
        return float(cases[np.arange(len(cases))[:, None] != predicted].sum() / cases.sum())


def _has_counts(fit: Regression, y: Floats) -> bool:
    return len(fit.design.layout.measures[fit.design.response].names) == 2 or bool(
        np.isin(y, (0, 1)).all()
    )


def squared_error(y: Floats, predicted: Floats) -> float:
    return float(np.mean((y - predicted) ** 2))


def held_out(fit: Model, folds: Ints, y: Floats, cost: Cost | None) -> tuple[Floats, float]:
    """Each row's forecast without its fold, and the mean cost of the folds' fits on all rows."""
    chunk = rows_to_fold(fit)
    n, count = len(folds), int(folds.max()) + 1
    if (
        count == n
        and (cost is None or not isinstance(fit, Regression))
        and (shortcut := fit.leave_one_out())
    ):
        return shortcut
    design, table = fit.design, chunk.table
    # The response is carried over as it is, so that every fold predicts the same quantity.
    response: Value = chunk.variables[design.response]
    if isinstance(response, Factor) and design.response_is_logical:
        response = Logical(response.codes == 1)
    table = table.with_values(table.read(list(design.recipe.types)) | {"(response)": response})
    table = table.take(np.arange(n) if chunk.positions is None else chunk.positions)
    request = fit.arguments.on_ready_values(updated(design.formula, "`(response)` ~ .").respelled())
    template = replace(fit, request=request)

    def training_rows(held: Mask) -> dict[str, Any]:
        """A subset copies nothing, but would let a transform learn from the held-out rows."""
        if any(design.prediction_recipe.learned.values()):
            return {"table": table.take(np.flatnonzero(~held))}
        return {"table": table, "subset": ~held}

    forecasts, on_all_rows = np.empty((2, n)), 0.0
    with progress_bar("Cross-validation", count) as bar:
        for fold in np.unique(folds):
            held = folds == fold
            try:
                trained = template.refit(**training_rows(held))
                scored = table if isinstance(fit, Regression) else table.take(np.flatnonzero(held))
                values = forecasts_of(trained, rows_for(trained, scored), classes_of(fit))
                if values.shape[1] < scored.size or np.isnan(values).any():
                    raise DataError(
                        "some rows cannot be predicted. They lie outside what a term such as "
                        "cut(x, 3) learned, or in a cell that is then empty. Give fixed breaks, "
                        "or merge rare levels."
                    )
            except ModelError as error:
                raise type(error)(f"Without fold {fold}: {error}") from None
            if isinstance(fit, Regression):
                on_all_rows += held.mean() * (cost or squared_error)(y, values[1])
            forecasts[:, held] = values[:, held] if isinstance(fit, Regression) else values
            bar.update()
    return forecasts, on_all_rows
