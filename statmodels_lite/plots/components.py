"""Each term's share of the fit, with the residuals added to it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..design.frozen import TermColumns
from ..engine.rows import Rows
from ..errors import ModelError, listing, suggestion
from ..formula.values import Factor, numbers
from ..inference.capabilities import HasSquares, HasWorkingFit
from ..numerics.arrays import Floats
from . import canvas
from .residuals import axes_for
from .training import Axis, drawn_rows


def plot_components(
    fit: HasWorkingFit, terms: str | Sequence[str] | None = None, ax: Any = None
) -> Any:
    """Component-plus-residual plots, as `car::crPlots`. They show if a term has the right shape.

    The dashed line is the term as it was fitted, and the solid one a smoother of the points.

    Parameters
    ----------
    terms
        The labels of some terms. By default all that are part of no interaction.

    Examples
    --------
    >>> fit = lm("mpg ~ horsepower + weight", datasets.load("Auto"))
    >>> fit.plot_components("weight").get_ylabel()
    'Component + Residual (mpg)'
    """
    rows, design = drawn_rows(fit), fit.design
    crossed = {
        label for term in design.terms if len(term.variables) > 1 for label in term.variables
    }
    known = {
        term.label: t for t, term in enumerate(design.terms) if crossed.isdisjoint(term.variables)
    }
    names = [terms] if isinstance(terms, str) else list(known if terms is None else terms)
    if (unknown := [name for name in names if name not in known]) or not names:
        hint = suggestion(unknown[0], known) if unknown else ""
        raise ModelError(
            "Components are of terms that are part of no interaction: "
            f"{listing(known) or 'there are none'}.{hint} "
            "For an interaction, use plot_effect."
        )
    result, axes = axes_for(len(names), ax)
    residuals = rows.gather(lambda block: fit.next_step(block)[1][0])[0]
    for name, axis in zip(names, axes):
        point, span = np.zeros(design.width), design.spans[known[name]]
        point[span] = fit.point[span]
        share = rows.gather(lambda block, point=point: block.times(point))[0]  # type: ignore[misc]
        share -= share.mean()
        _draw(fit, rows, design.terms[known[name]], share, share + residuals, axis)
    return result


def _draw(
    fit: HasWorkingFit, rows: Rows, term: TermColumns, share: Floats, y: Floats, ax: Any
) -> None:
    name, value, inputs = (
        term.label,
        rows.variables()[term.label],
        fit.design.recipe.inputs[term.label],
    )
    if isinstance(value, Factor):
        groups = [y[value.codes == k] for k in range(len(value.levels))]
        ax.boxplot(groups, medianprops={"color": "C3"}, flierprops={"markersize": 3})
        ax.set_xticks(range(1, len(groups) + 1), [canvas.literal(level) for level in value.levels])
    else:
        along = Axis.of(fit, rows, inputs[0]) if len(inputs) == 1 else None
        if (
            along
            and along.stops is None
            and not along.column.is_matrix
            and (len(term.names) > 1 or name == inputs[0])
        ):
            x, name = along.positions, inputs[0]
        else:
            x, along = numbers(value) if len(term.names) == 1 else share, None
        order = np.argsort(x)[:: 1 + len(x) // 2_000]
        canvas.points(ax, x, y)
        ax.plot(x[order], share[order], "--", color="C0")
        ax.plot(*canvas.smooth(x, y, robust=isinstance(fit, HasSquares)), color="C3", linewidth=1.3)
        if along:
            canvas.mark(ax.xaxis, along)
    canvas.label(ax, name, f"Component + Residual ({fit.design.response})")
