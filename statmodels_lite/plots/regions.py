"""Pictures of a classifier's classes."""

from typing import Any

import numpy as np

from ..engine.inputs import typical_inputs
from ..engine.rows import Rows
from ..errors import ModelError
from ..frames.in_memory import Frame
from ..inference.capabilities import most_probable
from ..inference.prediction import decision_rule
from ..numerics.arrays import Floats
from . import canvas
from .training import Axis, drawn_rows

_RESOLUTION = 300


def _scatter_classes(ax: Any, fit: Any, rows: Rows, x: Floats, y: Floats) -> None:
    codes = rows.gather(lambda block: most_probable(fit.shares(block) * 1.0), width=0)[0]
    members = [codes == k for k in range(len(fit.classes))]
    for k in np.argsort([-member.sum() for member in members]):  # the rare ones on top
        canvas.points(ax, x[members[k]], y[members[k]], f"C{k}")
    handles = [ax.plot([], [], "o", color=f"C{k}")[0] for k in range(len(members))]
    canvas.legend(ax, handles, fit.classes, fit.design.response)


def plot_boundary(fit: Any, x: str, y: str, threshold: float | None = None, ax: Any = None) -> Any:
    """The predicted class over two numeric columns, with the others held typical, and the data.

    Examples
    --------
    >>> fit = qda("default ~ balance + income", datasets.load("Default"))
    >>> fit.plot_boundary("balance", "income").get_xlabel()
    'balance'
    """
    drawn, rule = drawn_rows(fit), decision_rule(fit, threshold)
    across, up = Axis.of(fit, drawn, x), Axis.of(fit, drawn, y)
    if x == y or across.stops is not None or up.stops is not None:
        raise ModelError("A boundary is drawn over two different numeric columns.")
    mesh = np.meshgrid(across.span(_RESOLUTION), up.span(_RESOLUTION))
    counts_cases = fit.weights_count_cases or fit.design.has_counts
    inputs = typical_inputs(
        drawn,
        lambda block: np.ones(block.size) * (block.weighted(1.0) if counts_cases else 1),
        mesh[0].size,
    )
    inputs |= {x: across.column.value(mesh[0].ravel()), y: up.column.value(mesh[1].ravel())}
    rows = fit.rows_for(Frame(None, (), mesh[0].size, ready=inputs))
    chosen = rows.per_row(fit.where_estimable(rows, rule)).to_numpy().reshape(mesh[0].shape)
    ax = canvas.one_panel(ax)
    for k in range(len(fit.classes)):
        if (region := chosen == k).any():
            ax.contourf(*mesh, region, [0.5, 1.5], colors=[f"C{k}"], alpha=0.12)
            if not region.all():
                ax.contour(*mesh, region, [0.5], colors="0.15", linewidths=0.9, zorder=3)
    _scatter_classes(ax, fit, drawn, across.positions, up.positions)
    canvas.mark(ax.xaxis, across)
    canvas.mark(ax.yaxis, up)
    return canvas.label(ax, x, y)


def plot_discriminants(fit: Any, ax: Any = None) -> Any:
    """The rows on the first two discriminants or, if there is one, a histogram for each class.

    Examples
    --------
    >>> lda("default ~ balance + student", datasets.load("Default")).plot().get_xlabel()
    'LD1'
    """
    drawn = drawn_rows(fit)
    ax, scores = (
        canvas.one_panel(ax),
        fit.rows.gather(fit.discriminants, len(fit.discriminant_names)),
    )
    if len(scores) > 1:
        _scatter_classes(ax, fit, drawn, scores[0], scores[1])
        return canvas.label(ax, "LD1", "LD2")
    codes, edges = (
        fit.rows.gather(lambda block: block.y, width=0)[0],
        np.histogram_bin_edges(scores[0], 40),
    )
    densities = [
        np.histogram(scores[0][codes == k], edges, density=True)[0] for k in range(len(fit.classes))
    ]
    handles = [
        ax.stairs(d, edges, fill=True, alpha=0.5, color=f"C{k}") for k, d in enumerate(densities)
    ]
    canvas.legend(ax, handles, fit.classes, fit.design.response)
    return canvas.label(ax, "LD1", "Density")
