"""What all pictures share: axes, safe labels, and ways to show many rows quickly."""

import datetime
import sys
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
lazy from matplotlib import dates

from ..formula.times import from_wall_clock
from ..formula.values import SECONDS_A_DAY, Instant, as_datetimes, wall_clock
from ..numerics.arrays import Floats, Ints
from .training import Axis

_MOST_POINTS = 20_000
_CELLS = 500


def pyplot() -> Any:
    try:
        import matplotlib.pyplot
    except ImportError as error:
        raise ImportError('Plots need matplotlib: pip install "statmodels-lite[plot]"') from error
    return matplotlib.pyplot


def one_panel(ax: Any) -> Any:
    return pyplot().subplots(figsize=(6, 4.2), layout="constrained")[1] if ax is None else ax


def panels(count: int) -> tuple[Any, list[Any]]:
    columns = 1 if count == 1 else 2 if count in (2, 4) else 3
    rows = -(-count // columns)
    figure = pyplot().figure(figsize=(4.4 * columns, 3.5 * rows), layout="constrained")
    figure._ipython_display_ = partial(_display_once, figure)
    return figure, [figure.add_subplot(rows, columns, i + 1) for i in range(count)]


def _display_once(figure: Any) -> None:
    """A notebook shows a cell's value, and then every figure that is still open."""
    del figure._ipython_display_
    sys.modules["IPython.display"].display(figure)
    if "inline" in pyplot().get_backend():
        pyplot().close(figure)


def mark(axis: Any, column: Axis) -> None:
    """Put ticks on an axis for a column of levels or of dates."""
    if column.stops is not None:
        axis.set_ticks(range(len(column.labels)), [literal(text) for text in column.labels])
    elif isinstance(time := column.column.value(np.empty(0)), Instant):
        ends = wall_clock(replace(time, values=np.array(axis.get_view_interval())))
        first, last = (
            end.replace(tzinfo=datetime.UTC) for end in as_datetimes(ends).to_pydatetime()
        )
        locator = dates.AutoDateLocator(minticks=3, maxticks=7)
        days = np.array(locator.tick_values(first, last))
        days = days[(days >= dates.date2num(first)) & (days <= dates.date2num(last))]
        formatter = dates.ConciseDateFormatter(locator)
        labels = formatter.format_ticks(days)
        if offset := formatter.get_offset():
            labels[-1] += f"\n{offset}"
        seconds = (days - dates.date2num(np.datetime64(0, "s"))) * SECONDS_A_DAY
        axis.set_ticks(from_wall_clock(seconds, time.zone) / time.seconds_per_unit, labels)


def literal(text: object) -> str:
    """Text that matplotlib will not read as mathematics."""
    return str(text).replace("$", r"\$")


def label(ax: Any, x: object, y: object, title: object = "") -> Any:
    ax.set(xlabel=literal(x), ylabel=literal(y), title=literal(title))
    return ax


def legend(ax: Any, handles: list[Any], names: Any, title: str = "") -> None:
    ax.legend(
        handles, [literal(name) for name in names], title=literal(title) or None, fontsize="small"
    )


def visible(x: Floats, y: Floats) -> Ints:
    """The rows to draw. Among many, one for each cell of a fine grid looks the same."""
    rows = np.flatnonzero(np.isfinite(x) & np.isfinite(y))
    if len(rows) <= _MOST_POINTS:
        return rows
    across, up = (
        ((v - v.min()) * (_CELLS / (np.ptp(v) or 1))).astype(np.intp) for v in (x[rows], y[rows])
    )
    grid = np.full((_CELLS + 1) ** 2, -1)
    grid[across * (_CELLS + 1) + up] = rows
    return np.sort(grid[grid >= 0])


def points(ax: Any, x: Floats, y: Floats, colour: Any = "0.35") -> Any:
    rows = visible(x, y)
    size, alpha = (4, 0.6) if len(x) < 2_000 else (2.5, 0.35)
    style = {"color": colour, "markersize": size, "alpha": alpha, "markeredgewidth": 0}
    return ax.plot(x[rows], y[rows], "o", rasterized=len(rows) > 5_000, **style)[0]


def smooth(x: Floats, y: Floats, robust: bool) -> tuple[Floats, Floats]:
    """A local line through the nearest two thirds of the points, as Cleveland's lowess."""
    rows = np.flatnonzero(np.isfinite(x) & np.isfinite(y))
    rows = rows[:: 1 + len(rows) // _MOST_POINTS]
    x, y = x[rows], y[rows]
    grid = np.unique(np.quantile(x, np.linspace(0, 1, 60))) if len(x) else x
    if len(grid) < 2:
        return grid[:0], grid[:0]
    gaps = (x - grid[:, None]) / np.ptp(x)
    reach = np.quantile(np.abs(gaps), 2 / 3, axis=1, keepdims=True) * 1.001 + 1e-12
    closeness, trust = np.clip(1 - np.abs(gaps / reach) ** 3, 0, 1) ** 3, np.ones(len(x))
    for _ in range(4 if robust else 1):
        weights = closeness * trust
        weights /= weights.sum(axis=1, keepdims=True)
        centre = np.sum(weights * gaps, axis=1)
        tilted = weights * (gaps - centre[:, None])
        curve = weights @ y - centre * (tilted @ y) / (np.sum(tilted * gaps, axis=1) + 1e-9)
        misses = np.abs(y - np.interp(x, grid, curve))
        trust = (
            np.clip(1 - np.minimum(misses / (6 * np.median(misses) + 1e-300), 1) ** 2, 1e-4, 1) ** 2
        )
    return grid, curve
