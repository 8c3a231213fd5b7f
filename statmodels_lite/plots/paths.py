"""Pictures of many models at once: paths, subsets and components."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..numerics.arrays import Array, Floats, Mask
from . import canvas
from .residuals import axes_for

_MOST_NAMES, _MOST_ARROWS, _MOST_NAMED_ROWS = 10, 20, 60


def _counts_on_top(ax: Any, x: Floats, counts: Array) -> None:
    finite = np.flatnonzero(np.isfinite(x))
    marks = np.linspace(x[finite].min(), x[finite].max(), 8)
    places = np.unique(finite[np.abs(x[finite] - marks[:, None]).argmin(axis=1)])
    top = ax.secondary_xaxis("top")
    top.set_ticks(x[places], [str(count) for count in counts[places]])
    top.set_xlabel("Columns in use", fontsize="small")


def plot_path(
    name: str,
    x: Floats,
    paths: Mapping[str, Floats],
    names: Sequence[str] | None,
    counts: Array,
    ax: Any,
) -> Any:
    """A panel for each title, of columns × lambdas."""
    result, axes = axes_for(len(paths), ax)
    for panel, (title, values) in zip(axes, paths.items()):
        order = np.argsort(-np.abs(values).max(axis=1), kind="stable")[
            : np.count_nonzero(values.any(axis=1))
        ]
        panel.axhline(0, color="0.6", linewidth=0.8)
        if len(rest := order[_MOST_NAMES:][:500]):
            panel.plot(x, values[rest].T, color="0.75", linewidth=0.7)
        lines = [
            panel.plot(x, values[j], color=f"C{k}")[0] for k, j in enumerate(order[:_MOST_NAMES])
        ]
        if names is not None and lines:
            canvas.legend(panel, lines, [names[j] for j in order[:_MOST_NAMES]])
        _counts_on_top(panel, x, counts)
        canvas.label(panel, name, "Coefficients" + f": {title}" * bool(title))
    return result


@np.errstate(divide="ignore")
def plot_validation(
    lambdas: Floats, losses: Floats, places: Mapping[str, int], counts: Array, measure: str, ax: Any
) -> Any:
    ax, x = canvas.one_panel(ax), -np.log(lambdas)
    ax.errorbar(x, *losses, fmt="o", markersize=3, color="C3", ecolor="0.7", elinewidth=1)
    lines = [
        ax.axvline(x[j], linestyle=style, color="0.3", linewidth=1)
        for j, style in zip(places.values(), ("--", ":"))
    ]
    canvas.legend(ax, lines, [f"lambda.{name}" for name in places])
    _counts_on_top(ax, x, counts)
    return canvas.label(ax, "−log(λ)", measure)


def plot_subsets(which: Mask, names: Sequence[str], values: Floats, scale: str, ax: Any) -> Any:
    order = np.argsort(values if scale in ("bic", "Cp") else -values, kind="stable")
    ax, used = canvas.one_panel(ax), np.flatnonzero(which.any(axis=0) | (which.shape[1] <= 40))
    shades = np.linspace(1, 0.3, len(order))[:, None] * which[np.ix_(order, used)]
    ax.imshow(shades, cmap="Greys", vmin=0, vmax=1, aspect="auto")
    ax.set_xticks(range(len(used)), [canvas.literal(names[int(j)]) for j in used], rotation=90)
    ax.set_yticks(range(len(order)), [f"{value:.4g}" for value in values[order]])
    return canvas.label(ax, "", scale)


def plot_scree(variances: Floats, names: Sequence[str], ax: Any) -> Any:
    (ax := canvas.one_panel(ax)).bar(names, variances, color="0.6")
    return canvas.label(ax, "", "Variance")


def plot_biplot(
    scores: pd.DataFrame, loadings: pd.DataFrame, titles: Sequence[str], ax: Any
) -> Any:
    """The arrows are stretched to fill the picture. The far axes give their own scale."""
    ax, (x, y) = canvas.one_panel(ax), scores.to_numpy().T
    canvas.points(ax, x, y, "0.55")
    for label, *place in zip(scores.index, x, y) if len(x) <= _MOST_NAMED_ROWS else ():
        ax.annotate(
            canvas.literal(label),
            place,
            (3, 0),
            textcoords="offset points",
            fontsize=7,
            color="0.35",
        )
    heaviest = loadings.loc[loadings.pow(2).sum(axis=1).nlargest(_MOST_ARROWS).index]
    stretch = 0.8 * np.quantile(np.hypot(x, y), 0.98) / np.hypot(*heaviest.to_numpy().T).max() or 1
    for name, tip in zip(heaviest.index, stretch * heaviest.to_numpy()):
        ax.annotate("", tip, (0, 0), arrowprops={"arrowstyle": "->", "color": "C3"})
        ax.text(*1.1 * tip, canvas.literal(name), color="C3", ha="center", va="center", fontsize=9)
        ax.update_datalim([1.25 * tip])
    ax.set_aspect("equal", "datalim")
    ax.autoscale_view()
    functions = (lambda v: v / stretch, lambda v: v * stretch)
    for far in (
        ax.secondary_xaxis("top", functions=functions),
        ax.secondary_yaxis("right", functions=functions),
    ):
        far.tick_params(colors="C3")
    return canvas.label(ax, *titles)


def plot_errors_by_components(errors: pd.DataFrame, measure: str, response: str, ax: Any) -> Any:
    ax = canvas.one_panel(ax)
    lines = [
        ax.plot(errors.index, own, style, markersize=4)[0]
        for (_, own), style in zip(errors.items(), ("o-", "--"))
    ]
    ax.xaxis.get_major_locator().set_params(integer=True)
    canvas.legend(ax, lines, errors.columns)
    return canvas.label(ax, "Number of components", measure, response)
