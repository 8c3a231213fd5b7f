"""The fitted mean along one predictor."""

from typing import Any

import numpy as np

from ..design.reference_grid import Axis
from ..errors import ArgumentError, check_level
from ..inference.capabilities import HasPredictor
from ..numerics.arrays import Floats
from . import canvas
from .training import drawn_rows, reference_grid

_LINES = ("-", "--", ":", "-.")
_MARKERS = "os^D"


def plot_effect(
    fit: HasPredictor, x: str, by: str | None = None, level: float = 0.95, ax: Any = None
) -> Any:
    """The fitted mean along a column, with its confidence band, over the data.

    Other numeric columns are held at their mean, and factors at their commonest level.
    `multinom` and `polr` have a curve for the probability of each class, and no data.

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
    check_level(level)
    if x == by:
        raise ArgumentError("x and by must be different columns.")
    grid = reference_grid(fit, rows := drawn_rows(fit))
    along, groups = grid.axis(x), None if by is None else grid.axis(by, discrete=True)
    ax, span, outcomes = canvas.one_panel(ax), along.span(200), fit.outcomes
    names = groups.labels if groups else [""]
    count, handles, labels = len(names) * len(outcomes), list[Any](), list[str]()
    for k, name in enumerate(names):
        held = [(groups, np.full(len(span), k))] if groups else []
        new = fit.rows_for(grid.table((along, span), *held))
        band = fit.where_estimable(
            new, lambda block: fit.band(block, level).reshape(-1, block.size)
        )
        bands = (
            new.per_row(band, [""] * 3 * len(outcomes)).to_numpy().T.reshape(3, len(outcomes), -1)
        )
        for j, outcome in enumerate(outcomes):
            colour, style = (f"C{k}", 0) if len(outcomes) == 1 else (f"C{j}", k % len(_LINES))
            offset = 0.7 * ((len(handles) + 0.5) / count - 0.5) * (along.stops is not None)
            if len(outcomes) == 1:
                members = groups.positions == k if groups else slice(None)
                y = rows.gather(lambda block: block.y, width=0)[0][members]
                positions = along.positions[members] + offset
                if along.stops is not None:
                    positions += np.random.default_rng(0).uniform(-0.2, 0.2, len(y)) / count
                canvas.points(ax, positions, y, colour if groups else "0.5")
            handles.append(_draw_band(ax, along, span + offset, bands[:, j], colour, style))
            labels.append(", ".join([outcome] * (len(outcomes) > 1) + [name] * bool(groups)))
    canvas.mark(ax.xaxis, along)
    response, classes = fit.design.response, fit.design.classes
    if len(handles) > 1:
        titles = [response] * (len(outcomes) > 1) + ([groups.name] if groups else [])
        canvas.legend(ax, handles, labels, ", ".join(titles))
    if len(outcomes) > 1:
        return canvas.label(ax, x, "Probability")
    return canvas.label(ax, x, f"P({response} = {classes[1]})" if classes else response)


def _draw_band(ax: Any, along: Axis, x: Floats, band: Floats, colour: str, style: int) -> Any:
    mean, lower, upper = band
    if along.stops is None:
        ax.fill_between(x, lower, upper, color=colour, alpha=0.25, linewidth=0, zorder=3)
        return ax.plot(x, mean, _LINES[style], color=colour, linewidth=2, zorder=4)[0]
    look = {"color": "0.1", "markerfacecolor": colour, "capsize": 4, "zorder": 4}
    return ax.errorbar(x, mean, np.abs([mean - lower, upper - mean]), fmt=_MARKERS[style], **look)
