"""What every classifier can do, given the probabilities of its classes for a block of rows."""

from typing import Any

import numpy as np

from ..design.inspection import Flagged
from ..engine.blocks import Block
from ..engine.new_rows import with_recipe, with_weights
from ..engine.rows import Rows
from ..errors import DataError, ModelError, listing
from ..inference.capabilities import HasClasses
from ..inference.model import Model
from ..inference.prediction import decision_rule
from ..numerics.arrays import Floats, is_whole
from .confusion import ConfusionMatrix, class_position
from .roc import Roc, against_the_rest


def predict_proba(fit: HasClasses, newdata: Any = None) -> Any:
    """The probability of each class, in a column of its own.

    Parameters
    ----------
    newdata
        Any frame or dict of columns. By default, the training rows.

    Returns
    -------
    DataFrame
        Rows × classes.

    Examples
    --------
    >>> fit = lda("default ~ balance + student", datasets.load("Default"))
    >>> fit.predict_proba({"balance": [1000, 2000], "student": "No"}).round(4)
           No     Yes
    0  0.9889  0.0111
    1  0.4468  0.5532
    """
    rows = fit.rows_for(newdata)
    return rows.per_row(fit.where_estimable(rows, fit.probabilities), fit.classes)


def classify(fit: HasClasses, newdata: Any = None, threshold: float | None = None) -> Any:
    """The most probable class or, with a `threshold`, the second of two where it is exceeded.

    Parameters
    ----------
    newdata
        Any frame or dict of columns. By default, the training rows.
    threshold
        With two classes, the probability above which a row gets the second.

    Returns
    -------
    Series
        A category for each row.

    Examples
    --------
    >>> fit = lda("default ~ balance + student", datasets.load("Default"))
    >>> fit.classify({"balance": [1000, 1700], "student": "No"}, threshold=0.2).tolist()
    ['No', 'Yes']
    """
    rule, rows = decision_rule(fit, threshold), fit.rows_for(newdata)
    return rows.per_row(fit.where_estimable(rows, rule), levels=fit.class_values)


def scored_rows(fit: Model, newdata: Any, weights: Any = None) -> Rows:
    """Rows with their response and with the weights by which they count."""
    rows, recipe = fit.rows_for(newdata, with_response=True), fit.design.recipe
    if weights is not None:
        rows = with_weights(rows, weights, fit.request)
    elif (
        newdata is not None
        and fit.design.is_weighted
        and rows.has_columns(recipe.inputs["(weights)"])
    ):
        rows = with_recipe(rows, recipe.only(["(weights)"]))
    else:
        return rows
    if faulty := rows.fold(lambda block: Flagged.where(~(block.weighted(1.0) >= 0), block), 0):
        raise DataError(f"The weights are negative or missing in {faulty}.")
    return rows


def cases_of(fit: HasClasses, block: Block) -> Floats:
    """Classes × rows: how many cases of each class a row holds."""
    shares = fit.shares(block)
    if block.weights is None and shares.dtype == bool:
        return shares
    cases = block.weighted(shares)
    return np.where(is_whole(cases), np.rint(cases), cases)


def confusion_matrix(
    fit: HasClasses,
    newdata: Any = None,
    threshold: float | None = None,
    *,
    weights: Any = None,
    positive: Any = None,
) -> ConfusionMatrix:
    r"""Predicted against true classes, for the training rows or for new ones.

    Parameters
    ----------
    newdata
        Other rows, which must hold the response.
    threshold
        The probability of the positive class above which it is predicted.
    weights
        How many cases each row stands for: an R expression or an array. By default the fit's
        own, where the rows hold what they are computed from. `weights=1` counts rows.
    positive
        The class that counts as the event. By default the second.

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
    event = None if positive is None else class_position(positive, fit.classes)
    rule = decision_rule(fit, threshold, 1 if event is None else event)
    rows = scored_rows(fit, newdata, weights)
    rule, codes = fit.where_estimable(rows, rule), np.arange(len(fit.classes))[:, None]
    counts = rows.fold(lambda b: np.dot((rule(b) == codes).astype(float), cases_of(fit, b).T))
    if counts is None or not counts.any():
        raise DataError("No row has both its predictors and its class.")
    return ConfusionMatrix.of(counts, fit.classes, event)


def roc(fit: HasClasses, newdata: Any = None, *, weights: Any = None, positive: Any = None) -> Roc:
    """The ROC curve of the positive class's probability, against all other classes.

    Parameters
    ----------
    newdata
        Other rows, which must hold the response.
    weights
        How many cases each row stands for: an R expression or an array. By default the fit's
        own, where the rows hold what they are computed from. `weights=1` counts rows.
    positive
        The class that counts as the event. By default the second.

    Examples
    --------
    >>> round(lda("default ~ balance + student", datasets.load("Default")).roc().auc, 2)
    0.95
    """
    classes = fit.classes
    if len(classes) > 2 and positive is None:
        raise ModelError(
            f"A ROC curve needs two classes, not {listing(classes)}. For one against the rest, "
            "name it as positive=."
        )
    event = 1 if positive is None else class_position(positive, classes)
    rows = scored_rows(fit, newdata, weights)
    rows.require_memory(
        "roc", "Use confusion_matrix at a few thresholds, or pass a sample as newdata."
    )
    score = fit.where_estimable(rows, lambda block: fit.probabilities(block)[event])

    def of_block(block: Block) -> list[Floats]:
        cases = cases_of(fit, block)
        return [score(block), np.delete(cases, event, axis=0).sum(axis=0), cases[event]]

    values = rows.gather(of_block, 3)
    values = values[:, ~np.isnan(values[0])] if np.isnan(values[0].sum()) else values
    return Roc.of(against_the_rest(classes, event), values[0], values[1:])
