"""Pictures of confidence intervals."""

from collections.abc import Sequence
from typing import Any

import numpy as np
lazy from matplotlib import ticker

from ..errors import ArgumentError
from ..numerics.arrays import Floats
from . import canvas


def plot_differences(differences: Any, ax: Any = None) -> Any:
    """Draw the interval of each difference, in a panel for each term. `ax` suits one term.

    Examples
    --------
    >>> tukey_hsd(aov("Sales ~ ShelveLoc", datasets.load("Carseats"))).plot().get_xlabel()
    'Differences in mean levels of ShelveLoc'
    """
    if len(differences) == 1:
        axes = [picture := canvas.one_panel(ax)]
    elif ax is None:
        picture, axes = canvas.panels(len(differences))
    else:
        raise ArgumentError("ax holds one term. Choose it with which=.")
    title = f"{100 * differences.conf_level:g}% family-wise confidence level"
    for panel, (term, table) in zip(axes, differences.items()):
        places = range(len(table))
        panel.axvline(0, linestyle="--", color="0.6")
        panel.errorbar(table["diff"], places, xerr=table["upr"] - table["diff"], fmt="o", capsize=3)
        panel.set_yticks(places, [canvas.literal(label) for label in table.index])
        panel.set_ylim(len(table) - 0.5, -0.5)
        canvas.label(panel, f"Differences in mean levels of {term}", "", title)
    return picture


def plot_means(
    labels: Sequence[str],
    groups: Sequence[str],
    intervals: Floats,
    titles: Sequence[str],
    null: float | None,
    ax: Any,
) -> Any:
    """`intervals` are estimates and their two bounds. `titles` are of x, y and the legend."""
    rows, names = list(dict.fromkeys(labels)), list(dict.fromkeys(groups))
    if ax is None:
        height = min(max(2.4, 1.2 + len(rows) * (0.2 + 0.1 * len(names))), 30)
        ax = canvas.pyplot().subplots(figsize=(6, height), layout="constrained")[1]
    if null is not None:
        ax.axvline(null, linestyle="--", color="0.6", linewidth=1)
    places, handles = np.array([rows.index(label) for label in labels]), []
    for k, name in enumerate(names):
        own = np.array(groups) == name
        estimates, lower, upper = intervals[:, own]
        heights = places[own] + 0.6 * ((k + 0.5) / len(names) - 0.5)
        ax.hlines(heights, lower, upper, color=f"C{k}", linewidth=2)
        handles += ax.plot(estimates, heights, "os^D"[k % 4], color=f"C{k}")
    ax.set_yticks(range(len(rows)), [canvas.literal(label) for label in rows])
    ax.set_ylim(len(rows) - 0.5, -0.5)
    if len(names) > 1:
        canvas.legend(ax, handles, names, titles[2])
    return canvas.label(ax, *titles[:2])


def use_log_scale(ax: Any) -> Any:
    """For ratios, with ticks that read as plain numbers."""
    ax.set_xscale("log")
    low, high = ax.get_xlim()
    steps = (1, 2, 5) if high < 1e3 * low else (1,)
    ax.xaxis.set_major_locator(
        ticker.LogLocator(subs=steps) if high > 5 * low else ticker.MaxNLocator(6)
    )
    ax.xaxis.set_major_formatter(ticker.StrMethodFormatter("{x:g}"))
    ax.xaxis.set_minor_formatter(ticker.NullFormatter())
    return ax
