"""The marginal means along one predictor, as a picture."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy import special

from ..errors import ArgumentError, check_level, warn
from ..inference.capabilities import HasFamily, HasPredictor
from ..numerics.arrays import EPSILON, Floats
from ..numerics.distributions import upper_quantile
from ..plots import canvas
from ..plots.training import Axis, drawn_rows
from .estimands import Estimands, value_totals
from .grid import ReferenceGrid
from .transforms import transform_of

_LINES = ("-", "--", ":", "-.")
_MARKERS = "os^D"
_POINTS = 200


def plot_effect(
    fit: HasPredictor,
    x: str,
    by: str | None = None,
    level: float = 0.95,
    ax: Any = None,
    *,
    at: Any = None,
) -> Any:
    """The marginal means along a column, with their confidence band, over the data.

    As in `emmeans`, other numbers are held at their mean, and other factors are averaged over.
    `multinom` and `polr` have a curve for the probability of each class, and no data.

    Parameters
    ----------
    x
        A column of the data that the predictors use.
    by
        Another, for one curve per level. A numeric one is held at its 10%, 50% and 90% points.
    at
        Values at which to hold other columns, as in {"region": "West"}.

    Examples
    --------
    >>> fit = glm("default ~ balance + student", datasets.load("Default"))
    >>> fit.plot_effect("balance", by="student").get_ylabel()
    'P(default = Yes)'
    """
    check_level(level)
    rows, grid = drawn_rows(fit), ReferenceGrid.of(fit, at)
    if x == by or {x, by} & set(at or ()):
        raise ArgumentError("x, by and at must name different columns.")
    along, groups = (
        Axis.of(fit, rows, x),
        None if by is None else Axis.of(fit, rows, by, discrete=True),
    )
    span, outcomes = along.span(_POINTS), fit.outcomes
    points = {x: span if along.stops is None else along.stops}
    points |= {groups.column.name: np.asarray(groups.stops)} if groups else {}
    bands = _bands(replace(grid, points=grid.points | points), list(points), level)
    ax, names = canvas.one_panel(ax), groups.labels if groups else [""]
    count, handles, labels = len(names) * len(outcomes), list[Any](), list[str]()
    for k, name in enumerate(names):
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
            handles.append(_draw_band(ax, along, span + offset, bands[:, j, k], colour, style))
            labels.append(", ".join([outcome] * (len(outcomes) > 1) + [name] * bool(groups)))
    canvas.mark(ax.xaxis, along)
    response, classes = fit.design.response, fit.design.classes
    if len(handles) > 1:
        titles = [response] * (len(outcomes) > 1) + ([groups.column.name] if groups else [])
        canvas.legend(ax, handles, labels, ", ".join(titles))
    if len(outcomes) > 1:
        return canvas.label(ax, x, "Probability")
    return canvas.label(ax, x, f"P({response} = {classes[1]})" if classes else response)


def _bands(grid: ReferenceGrid, names: list[str], level: float) -> Floats:
    """The means and their bounds, as 3 × outcomes × groups × points."""
    fit, is_classes = grid.fit, len(grid.fit.outcomes) > 1
    scale = fit.scales["link" if isinstance(fit, HasFamily) else "response"]
    kept = list(dict.fromkeys([*names, *(p for name in names for p in grid.parents.get(name, ()))]))
    totals = grid.averages(kept, "equal", scale, partial(value_totals, fit))
    sizes = [len(grid.points[name]) for name in names]
    # A nested factor is shown within those of its parents in which it occurs.
    totals = totals.reshape(len(totals), -1, int(np.prod(sizes)), totals.shape[-1])
    exists = ~np.isnan(totals[..., :1])
    totals = np.where(exists, totals, 0).sum(axis=1) / np.where(
        exists.any(axis=1), exists.sum(axis=1), np.nan
    )
    estimands = Estimands.of(fit, totals.reshape(-1, totals.shape[-1]), scale.is_linear, None, None)
    means, margins = (
        estimands.values,
        estimands.errors * upper_quantile((1 - level) / 2, np.inf if is_classes else estimands.df),
    )
    if len(fit.factor.aliased) and np.isnan(means).any():
        warn(
            "The fit cannot estimate some of these means, which are left out. Hold other factors "
            f"at a level with at=. In the training rows, {fit.factor.dependencies()}."
        )
    if is_classes:  # On the logit scale, so that the band stays between 0 and 1.
        p = np.clip(means, EPSILON, 1 - EPSILON)
        means, margins = special.logit(p), margins / (p * (1 - p))
    ends = np.array([means, means - margins, means + margins])
    transform = transform_of(fit.design, scale, of_response=False)
    ends = special.expit(ends) if is_classes else transform.back(ends)[0] if transform else ends
    ends[1:] = np.sort(ends[1:], axis=0)
    return ends.reshape(3, len(totals), -1, sizes[0])


def _draw_band(ax: Any, along: Axis, x: Floats, band: Floats, colour: str, style: int) -> Any:
    mean, lower, upper = band
    if along.stops is None:
        ax.fill_between(x, lower, upper, color=colour, alpha=0.25, linewidth=0, zorder=3)
        return ax.plot(x, mean, _LINES[style], color=colour, linewidth=2, zorder=4)[0]
    look = {"color": "0.1", "markerfacecolor": colour, "capsize": 4, "zorder": 4}
    return ax.errorbar(x, mean, np.abs([mean - lower, upper - mean]), fmt=_MARKERS[style], **look)
