"""The fitted mean along one predictor."""

from typing import Any

import numpy as np

from ..errors import ModelError
from ..estimation.regression import Regression
from ..inference.prediction import predict
from . import canvas
from .grids import Grid


def plot_effect(
    fit: Regression, x: str, by: str | None = None, level: float = 0.95, ax: Any = None
) -> Any:
    """The fitted mean along a column, with its confidence band, over the data.

    Other numeric columns are held at their mean, and factors at their commonest level.

    Parameters
    ----------
    x
        A column of the data that the predictors use.
    by
        Another, for one curve per level. A numeric one is held at its 10%, 50% and 90% points.

    Examples
    --------
    >>> fit = glm("default ~ balance + student", datasets.load("Default"))
    >>> fit.plot_effect("balance", by="student").get_ylabel()
    'P(default = Yes)'
    """
    if x == by:
        raise ModelError("x and by must be different columns.")
    grid = Grid(fit)
    along, groups = grid.axis(x), None if by is None else grid.axis(by, discrete=True)
    ax, y = canvas.one_panel(ax), fit.rows.gather(lambda block: block.y, width=0)[0]
    span, count, handles = along.span(200), len(groups.labels) if groups else 1, []
    for k in range(count):
        table = grid.table((along, span), *([(groups, np.full(len(span), k))] if groups else []))
        band = predict(fit, table, type="response", interval="confidence", level=level)
        mean, lower, upper = band.to_numpy().T
        members, colour = groups.positions == k if groups else slice(None), f"C{k}"
        positions = along.positions[members]
        if along.stops is None:
            canvas.points(ax, positions, y[members], colour if groups else "0.45")
            ax.fill_between(span, lower, upper, color=colour, alpha=0.25, linewidth=0, zorder=3)
            handles += ax.plot(span, mean, color=colour, linewidth=2, zorder=4)
            continue
        offset, jitter = (
            0.7 * ((k + 0.5) / count - 0.5),
            np.random.default_rng(0).uniform(-1, 1, len(positions)),
        )
        canvas.points(
            ax, positions + offset + jitter * 0.2 / count, y[members], colour if groups else "0.6"
        )
        style = {"fmt": "o", "color": "0.1", "markerfacecolor": colour, "capsize": 4, "zorder": 4}
        handles.append(
            ax.errorbar(span + offset, mean, np.abs([mean - lower, upper - mean]), **style)
        )
    along.mark(ax.xaxis, canvas.literal)
    if groups:
        canvas.legend(ax, handles, groups.labels, groups.name)
    response, classes = fit.design.response, fit.design.classes
    return canvas.label(ax, x, f"P({response} = {classes[1]})" if classes else response)
