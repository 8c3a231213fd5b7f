"""Diagnostic plots of a regression."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtri

from ..engine.blocks import Block
from ..errors import ModelError, choose, suggestion
from ..inference.capabilities import HasSquares, HasWorkingFit
from ..inference.influence import Deletion, deleting
from ..inference.simulation import has_distribution, quantile_residuals
from ..numerics.arrays import Floats, group_sums, row_norms
from . import canvas
from .training import drawn_rows

_LABELLED = 3
_MOST_PANELS = 24


@dataclass
class _Rows:
    """Each row's measures."""

    fit: HasWorkingFit

    def __post_init__(self) -> None:
        fit, self.drawn = self.fit, drawn_rows(self.fit)
        self.is_linear = isinstance(fit, HasSquares)

        def measures(row: Deletion) -> list[Floats]:
            residual = row.block.y - row.working.mu if self.is_linear else row.working.pearson
            standard, student = row.deviance_rstandard(), row.deviance_rstudent()
            return [
                row.working.eta,
                residual,
                standard,
                student,
                row.hat,
                row.cooks_distance(),
                row.working.pearson,
            ]

        values = self.drawn.gather(deleting(fit, measures), 7)
        self.eta, self.residual, self.standard, self.student, self.hat, self.cook, self.pearson = (
            values
        )
        self.fitted_name = "Fitted values" if self.is_linear else "Predicted values"
        self.standard_name = "Standardized residuals" if self.is_linear else "Std. deviance resid."

    def name_extremes(self, ax: Any, x: Floats, y: Floats, size: Floats) -> None:
        _name_extremes(ax, self.drawn.index, x, y, size)

    def scatter(self, ax: Any, x: Floats, y: Floats, size: Floats) -> None:
        canvas.points(ax, x, y)
        ax.plot(*canvas.smooth(x, y, robust=self.is_linear), color="C3", linewidth=1.3)
        self.name_extremes(ax, x, y, size)


def _name_extremes(ax: Any, labels: Any, x: Floats, y: Floats, size: Floats) -> None:
    sizes = np.where(np.isfinite(x + y), np.fmax(np.abs(size), 0), -1)
    middle = np.mean(ax.get_xlim())
    for row in np.argpartition(-sizes, min(_LABELLED, len(x)) - 1)[:_LABELLED]:
        if sizes[row] >= 0:
            offset, side = ((-4, 0), "right") if x[row] > middle else ((4, 0), "left")
            style = {"textcoords": "offset points", "ha": side, "va": "center", "fontsize": 8}
            ax.annotate(canvas.literal(labels[row]), (x[row], y[row]), offset, **style)


def _guide(ax: Any, height: float = 0) -> None:
    ax.axhline(height, linestyle=":", color="0.6", linewidth=1)


def _against_fitted(rows: _Rows, ax: Any) -> None:
    _guide(ax)
    rows.scatter(ax, rows.eta, rows.residual, rows.residual)
    name = "Residuals" if rows.is_linear else "Pearson residuals"
    canvas.label(ax, rows.fitted_name, name, "Residuals vs Fitted")


def _quantiles(rows: _Rows, ax: Any) -> None:
    """Only quantile residuals are normal under a correct glm. A quasi family, which has none,
    shows the size of its deviance residuals against the half-normal."""
    fit, values, name = rows.fit, rows.standard, rows.standard_name
    is_normal = rows.is_linear or has_distribution(fit)
    if not is_normal:
        values, name = np.abs(values), "|Std. deviance resid.|"
    elif not rows.is_linear:
        values, name = fit.rows.gather(quantile_residuals(fit, seed=1))[0], "Quantile residuals"
        values = values[fit.rows.gather(lambda block: block.weighted(1.0), width=0)[0] > 0]
    order = np.argsort(values)[: (n := int(np.sum(~np.isnan(values))))]
    margin = 3 / 8 if n <= 10 else 0.5
    shares = np.append((np.arange(1, n + 1) - margin) / (n + 1 - 2 * margin), [0.25, 0.75])
    theory, expected = (
        ndtri(shares if is_normal else (1 + shares) / 2),
        np.full(len(values), np.nan),
    )
    expected[order] = theory[:n]
    canvas.points(ax, expected, values)
    if n:
        ax.axline(
            *zip(theory[n:], np.quantile(values[order], [0.25, 0.75])), linestyle=":", color="0.5"
        )
    rows.name_extremes(ax, expected, values, values)
    canvas.label(ax, "Theoretical quantiles", name, "Q-Q Residuals")


def _scale_location(rows: _Rows, ax: Any) -> None:
    rows.scatter(ax, rows.eta, np.sqrt(np.abs(rows.standard)), rows.standard)
    ax.set_ylim(bottom=0)
    canvas.label(ax, rows.fitted_name, f"√|{rows.standard_name}|", "Scale-Location")


def _cooks_distance(rows: _Rows, ax: Any) -> None:
    positions = np.arange(len(rows.cook), dtype=float)
    shown = canvas.visible(positions, rows.cook)
    ax.vlines(positions[shown], 0, rows.cook[shown], color="0.35", linewidth=0.8)
    ax.set_ylim(bottom=0)
    rows.name_extremes(ax, positions, rows.cook, rows.cook)
    canvas.label(ax, "Position of the row", "Cook's distance", "Cook's distance")


def _against_leverage(rows: _Rows, ax: Any) -> None:
    _guide(ax)
    rows.scatter(ax, rows.hat, rows.standard, rows.cook)
    right, (bottom, top) = min(ax.get_xlim()[1], 1), ax.get_ylim()
    hat = np.linspace(right / 200, right, 200)
    contours = {}
    # A glm's Cook's distance is made of Pearson residuals, so it has no contours here.
    for distance, style in {0.5: "--", 1: "-."}.items() if rows.is_linear else ():
        height = np.sqrt(distance * rows.fit.rank * (1 - hat) / hat)
        lines = ax.plot(hat, height, hat, -height, linestyle=style, color="0.55", linewidth=1)
        if height[-1] < max(top, -bottom):
            contours[distance] = lines[0]
    if contours:
        canvas.legend(ax, list(contours.values()), contours, "Cook's distance")
    ax.set(xlim=(0, right), ylim=(bottom, top))
    canvas.label(ax, "Leverage", rows.standard_name, "Residuals vs Leverage")


def _cook_against_leverage(rows: _Rows, ax: Any) -> None:
    with np.errstate(divide="ignore"):
        rows.scatter(ax, rows.hat / (1 - rows.hat), rows.cook, rows.cook)
    canvas.label(ax, "Leverage h / (1 − h)", "Cook's distance", "Cook's distance vs Leverage")


def _studentized(rows: _Rows, ax: Any) -> None:
    for height in (-3, 0, 3):
        _guide(ax, height)
    ax.axvline(3 * rows.fit.rank / rows.fit.count, linestyle=":", color="0.6", linewidth=1)
    canvas.points(ax, rows.hat, rows.student)
    rows.name_extremes(ax, rows.hat, rows.student, rows.cook)
    canvas.label(ax, "Leverage", "Studentized residuals", "Studentized Residuals vs Leverage")


def _autocorrelations(rows: _Rows, ax: Any) -> None:
    centred = rows.pearson - rows.pearson.mean()
    n = len(centred)
    lags = np.arange(1, min(int(10 * np.log10(n)), n - 1) + 1)
    correlations = np.array([centred[lag:] @ centred[:-lag] for lag in lags]) / (centred @ centred)
    ax.axhline(0, color="0.3", linewidth=1)
    ax.vlines(lags, 0, correlations, color="0.25")
    for side in (-1, 1):
        ax.axhline(side * ndtri(0.975) / np.sqrt(n), linestyle="--", color="C0", linewidth=1)
    canvas.label(ax, "Lag", "Autocorrelation", "Residual Autocorrelation")


def _binned(rows: _Rows, ax: Any) -> None:
    """Gelman and Hill's (2007), with the bounds that the model's own variance gives."""
    fit, n = rows.fit, len(rows.eta)
    mu, y, weights = rows.drawn.gather(
        lambda b: [fit.means(b)[0], b.y, b.weighted(np.ones(b.size))], 3
    )
    count = int(np.sqrt(n)) if n >= 100 else min(10, max(n // 2, 1))
    bins = np.searchsorted(np.unique(np.quantile(mu, np.arange(1, count) / count)), mu)
    sums = group_sums(
        weights * np.array([np.ones(n), mu, y - mu, fit.family.variance(mu)]), bins, count
    )
    sizes, *totals = sums[:, sums[0] > 0]
    x, gaps, variances = np.array(totals) / sizes
    margins = ndtri(0.975) * np.sqrt(variances * fit.dispersion / sizes)
    _guide(ax)
    ax.fill_between(x, -margins, margins, color="0.88", linewidth=0)
    canvas.points(ax, x, gaps, "0.15")
    canvas.label(ax, "Mean fitted value", "Mean residual", "Binned Residuals")


_PANELS: dict[Any, Callable[[_Rows, Any], None]] = {
    1: _against_fitted,
    2: _quantiles,
    3: _scale_location,
    4: _cooks_distance,
    5: _against_leverage,
    6: _cook_against_leverage,
    "studentized": _studentized,
    "acf": _autocorrelations,
    "binned": _binned,
}


def axes_for(count: int, ax: Any) -> tuple[Any, list[Any]]:
    """What to return, and the panels to draw in."""
    if count == 1:
        return (ax := canvas.one_panel(ax)), [ax]
    if ax is not None or not 0 < count <= _MOST_PANELS:
        raise ModelError(
            f"{count} panels are asked for. ax takes one, and a figure from 2 to {_MOST_PANELS}."
        )
    return canvas.panels(count)


def plot(fit: HasWorkingFit, which: Any = (1, 2, 3, 5), ax: Any = None) -> Any:
    """R's diagnostic panels, with a smoother and the three most extreme rows named.

    Parameters
    ----------
    which
        One or several of: 1, residuals against fitted; 2, Q-Q; 3, scale-location; 4, Cook's
        distance; 5, residuals against leverage; 6, Cook's distance against leverage;
        "studentized", studentized residuals against leverage; "acf", the autocorrelation of the
        residuals in the order of the rows; and "binned", mean residuals in bins of the fitted
        value, within the band that holds 95% of them. A `glm`'s Q-Q panel has quantile residuals.
    ax
        Where to draw a single panel.

    Returns
    -------
    Axes or Figure
        The Axes of a single panel.

    Examples
    --------
    >>> len(lm("mpg ~ horsepower", datasets.load("Auto")).plot().axes)
    4
    """
    chosen = [choose("which", k, _PANELS) for k in ([which] if np.isscalar(which) else which)]
    rows = _Rows(fit)
    result, axes = axes_for(len(chosen), ax)
    for panel, axis in zip(chosen, axes):
        _PANELS[panel](rows, axis)
    return result


def plot_added_variables(
    fit: HasWorkingFit, terms: str | Sequence[str] | None = None, ax: Any = None
) -> Any:
    """The response against each column, both adjusted for all others. The slope is its coefficient.

    Parameters
    ----------
    terms
        The names of some coefficients. By default all but the intercept.

    Examples
    --------
    >>> fit = lm("mpg ~ horsepower + weight", datasets.load("Auto"))
    >>> fit.plot_added_variables("weight").get_xlabel()
    'weight | others'
    """
    drawn = drawn_rows(fit)
    known = {fit.design.names[j]: j for j in fit.estimates.kept[fit.design.intercept :]}
    names = [terms] if isinstance(terms, str) else list(known if terms is None else terms)
    if unknown := [name for name in names if name not in known]:
        raise ModelError(
            f"{unknown[0]!r} is not an estimated slope.{suggestion(unknown[0], known)}"
        )
    result, axes = axes_for(len(names), ax)
    columns = [known[name] for name in names]
    # A column of (X'WX)⁻¹ over its diagonal entry turns X into that column's own residual.
    root = fit.estimates.root[columns]
    adjusters = root / row_norms(root)[:, None] / row_norms(root)[:, None]

    def adjusted(block: Block) -> Floats:
        working = fit.working(block)
        return np.vstack(
            [working.residual, fit.factor.times_whitened(adjusters, block) * working.root]
        )

    residuals, *adjusted_columns = drawn.gather(adjusted, len(names) + 1)
    for name, x, slope, axis in zip(names, adjusted_columns, fit.estimates.values[columns], axes):
        y, ends = residuals + slope * x, np.array([x.min(), x.max()])
        canvas.points(axis, x, y)
        axis.plot(ends, slope * ends, color="C0")
        _name_extremes(axis, drawn.index, x, y, residuals * x)
        canvas.label(axis, f"{name} | others", f"{fit.design.response} | others")
    return result
