"""Observed against predicted rates."""

from typing import Any

import numpy as np
from scipy.special import betaincinv

from ..errors import check_number
from ..inference.capabilities import HasClasses
from ..inference.goodness import risk_groups
from ..plots import canvas
from .classifier import cases_of, scored_rows


def plot_calibration(fit: HasClasses, newdata: Any = None, bins: int = 10, ax: Any = None) -> Any:
    """The share of a class among rows of similar probability, with its 95% Jeffreys interval.

    A calibrated model follows the diagonal. Of two classes the second is drawn, and otherwise all.

    Parameters
    ----------
    newdata
        Other rows, which must hold the response. A fit flatters its own.
    bins
        The number of groups of equal size.

    Examples
    --------
    >>> glm("default ~ balance + student", datasets.load("Default")).plot_calibration().get_xlabel()
    'Predicted probability'
    """
    check_number("bins", bins, 1, whole=True)
    classes, rows = fit.classes, scored_rows(fit, newdata)
    rows.require_memory("A plot", "Pass a sample of the rows as newdata.")
    p = rows.gather(fit.where_estimable(rows, fit.probabilities), len(classes))
    cases = rows.gather(lambda block: cases_of(fit, block), len(classes), 0)[:, ~np.isnan(p[0])]
    p, ax, handles = p[:, ~np.isnan(p[0])], canvas.one_panel(ax), []
    shown = range(len(classes) == 2, len(classes))
    for k in shown:
        n, events, expected = risk_groups(p[k], cases[k], cases.sum(axis=0), int(bins)).to_numpy().T
        bounds = betaincinv(events + 0.5, n - events + 0.5, [[0.025], [0.975]])
        margins = np.maximum([[-1], [1]] * (bounds - events / n), 0)
        handles.append(
            ax.errorbar(expected / n, events / n, margins, fmt="o-", markersize=4, linewidth=1)
        )
    ax.plot(ends := [0, min(max(ax.get_xlim()[1], ax.get_ylim()[1]), 1)], ends, ":", color="0.5")
    if len(shown) > 1:
        canvas.legend(ax, handles, classes, fit.design.response)
    observed = "Observed share" + f' of "{classes[1]}"' * (len(shown) == 1)
    return canvas.label(ax, "Predicted probability", observed, "Calibration")
