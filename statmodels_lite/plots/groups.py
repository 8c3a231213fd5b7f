"""Pictures of a mixed model."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from ..numerics.arrays import Floats
from . import canvas
from .residuals import axes_for

_MOST_NAMED, _MOST_DRAWN = 30, 500


def plot_caterpillars(effects: pd.DataFrame, ax: Any) -> Any:
    """A panel for each column of each grouping factor."""
    panels = effects.groupby(["grpvar", "term"], sort=False)
    result, axes = axes_for(panels.ngroups, ax)
    for panel, ((group, term), table) in zip(axes, panels):
        table = table.sort_values("condval")
        places = np.unique(np.linspace(0, len(table) - 1, _MOST_DRAWN).astype(int))
        table, is_few = table.iloc[places], len(table) <= _MOST_NAMED
        panel.axvline(0, linestyle="--", color="0.6", linewidth=1)
        style = {
            "markersize": 4 if is_few else 1.5,
            "elinewidth": 1 if is_few else 0.5,
            "ecolor": "0.6",
        }
        panel.errorbar(
            table["condval"], places, xerr=ndtri(0.975) * table["condsd"], fmt="o", **style
        )
        if is_few:
            panel.set_yticks(places, [canvas.literal(level) for level in table["grp"]], fontsize=8)
        canvas.label(panel, term, group + ", in order" * (not is_few))
    return result


def against_fitted(fitted: Floats, residuals: Floats, ax: Any) -> None:
    ax.axhline(0, linestyle=":", color="0.6", linewidth=1)
    canvas.points(ax, fitted, residuals)
    ax.plot(*canvas.smooth(fitted, residuals, robust=False), color="C3", linewidth=1.3)
    canvas.label(ax, "Fitted values", "Pearson residuals", "Residuals vs Fitted")


def against_normal(values: Floats, name: str, ax: Any) -> None:
    canvas.points(ax, ndtri((np.arange(len(values)) + 0.5) / len(values)), np.sort(values))
    ax.axline(
        *zip(ndtri([0.25, 0.75]), np.quantile(values, [0.25, 0.75])), linestyle=":", color="0.5"
    )
    canvas.label(ax, "Theoretical quantiles", name, "Q-Q Residuals")
