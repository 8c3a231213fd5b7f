"""Pictures of a ROC curve."""

from typing import Any

import numpy as np

from . import canvas


def plot_roc(roc: Any, ax: Any = None, label: str = "") -> Any:
    """Draw the true against the false positive rate. Curves on the same `ax` share a legend.

    Examples
    --------
    >>> lda("default ~ balance + student", datasets.load("Default")).roc().plot().get_xlabel()
    'False positive rate'
    """
    ax, curve = canvas.one_panel(ax), roc.curve
    if not ax.lines:
        ax.plot([0, 1], [0, 1], ":", color="0.6")
    name = canvas.literal(f"{label or 'ROC'} (AUC {roc.auc:.3f})")
    ax.plot(1 - curve["specificity"], curve["sensitivity"], label=name)
    ax.legend(loc="lower right")
    return canvas.label(ax, "False positive rate", "True positive rate", "ROC curve")


def plot_error_rates(roc: Any, ax: Any = None) -> Any:
    """Draw the overall error rate, and that within each class, against the threshold.

    Examples
    --------
    >>> curve = lda("default ~ balance + student", datasets.load("Default")).roc()
    >>> curve.plot_error_rates().get_xlabel()
    'Threshold'
    """
    ax, curve = canvas.one_panel(ax), roc.curve
    thresholds = np.clip(curve["threshold"], *np.sort(roc.sign * roc.scores[[0, -1]]))
    rates = {
        "Overall": (curve["error_rate"], "-", "0.15"),
        f"Among {roc.classes[1]}": (1 - curve["sensitivity"], "--", "C0"),
        f"Among {roc.classes[0]}": (1 - curve["specificity"], ":", "C1"),
    }
    lines = [
        ax.plot(thresholds, rate, style, color=colour)[0] for rate, style, colour in rates.values()
    ]
    canvas.legend(ax, lines, rates)
    return canvas.label(ax, "Threshold", "Error rate")
