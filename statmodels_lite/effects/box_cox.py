"""The power of the response that suits a linear model best (Box and Cox, 1964)."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.polynomial import Chebyshev

from ..engine.blocks import Block
from ..errors import ArgumentError, DataError, FitError, check_level
from ..inference.capabilities import HasWorkingFit
from ..numerics import tolerances
from ..numerics.arrays import Floats
from ..numerics.digits import format_number
from ..numerics.distributions import chi_squared_tail, critical_value
from ..numerics.families import gaussian
from ..plots import canvas
from ..report.document import Part, Printed
from ..report.formats import format_p

_DEGREE, _MOST_WINDOWS = 14, 40


@dataclass(frozen=True, eq=False, repr=False)
class BoxCox(Printed):
    """`lambda_` is the best power, and `conf_int` its profile interval.

    As in MASS, `x` is a grid of powers, and `y` the log-likelihood at each, up to a constant.
    """

    lambda_: float
    conf_int: tuple[float, float]
    level: float
    x: Floats
    _log_likelihood: Callable[[Floats], Floats]

    @cached_property
    def y(self) -> Floats:
        return self._log_likelihood(self.x)

    def __getitem__(self, name: str) -> Any:
        return getattr(self, {"x": "x", "y": "y", "lambda": "lambda_"}[name])

    def _parts(self) -> Iterable[Part]:
        lower, upper = (format_number(bound, 4) for bound in self.conf_int)
        yield f"Box-Cox power of the response: {format_number(self.lambda_, 4)}"
        yield f"{format_number(100 * self.level)}% profile interval: {lower} to {upper}"
        best, *others = self._log_likelihood(np.array([self.lambda_, 0, 1]))
        for name, value in zip(("0, the log", "1, no change"), others):
            (p,) = format_p([chi_squared_tail(ratio := max(2 * (best - value), 0), 1)], 4)
            figures = f"LRT = {format_number(ratio, 5)}, p-value {p if '<' in p else f'= {p}'}"
            yield f"Against a power of {name}: {figures}"

    def plot(self, ax: Any = None) -> Any:
        """Draw the log-likelihood against the power, with the interval.

        Examples
        --------
        >>> boxcox(lm("mpg ~ weight", datasets.load("Auto"))).plot().get_ylabel()
        'log-Likelihood'
        """
        ax, (peak,) = canvas.one_panel(ax), self._log_likelihood(np.array([self.lambda_]))
        ax.plot(self.x, self.y, color="C0")
        ax.axhline(peak - critical_value(self.level, np.inf) ** 2 / 2, linestyle=":", color="0.4")
        for power in filter(np.isfinite, (self.lambda_, *self.conf_int)):
            ax.axvline(
                power, linestyle="--" if power == self.lambda_ else ":", color="0.4", linewidth=1
            )
        return canvas.label(
            ax,
            "λ",
            "log-Likelihood",
            f"λ = {self.lambda_:.3g}, with its {100 * self.level:g}% interval",
        )


def _residual_squares(fit: HasWorkingFit) -> tuple[Callable[[Floats], Floats], float]:
    """Of each power of the response over its geometric mean, and the spread of its log."""

    def logs(block: Block) -> Floats:
        return np.log(np.where(block.weighted(1.0) > 0, block.y, 1))

    total, squares = fit.rows.fold(lambda b: np.array([np.sum(u := logs(b)), u @ u]), 0)
    if not np.isfinite(total):
        raise DataError(
            f"A power needs {fit.design.response} to be positive. Add a constant, or use glm."
        )
    centre, triangle = total / fit.count, fit.factor.triangle

    def of_powers(powers: Floats) -> Floats:
        powers = np.where(powers == 0, 1e-100, powers)[:, None]

        def sums(block: Block) -> tuple[Floats, Floats]:
            z = np.expm1(powers * (logs(block) - centre)) / powers
            return np.einsum("ij,ij->i", weighted := block.weighted(z), z), block.project(weighted)

        whole, products = fit.rows.fold(sums, fit.rows.row_cost + 2 * len(powers))
        return np.maximum(whole - np.sum(triangle.rotate(products) ** 2, axis=0), 1e-15 * whole)

    return of_powers, float(np.sqrt(max(squares / fit.count - centre**2, 1e-12)))


@np.errstate(all="ignore")
def boxcox(fit: HasWorkingFit, lambda_: Any = None, *, level: float = 0.95) -> BoxCox:
    """The power of a positive response under which the errors are most nearly normal and even.

    Parameters
    ----------
    lambda_
        The powers at which to give and plot the likelihood. By default from -2 to 2, or wider to
        hold the interval. The estimate does not depend on them.
    level
        The coverage of the interval.

    Returns
    -------
    BoxCox
        With the best power `lambda_`, its `conf_int`, and `plot`.

    References
    ----------
    Box and Cox (1964). An analysis of transformations. Journal of the Royal Statistical Society B
    26.

    Examples
    --------
    >>> found = boxcox(lm("mpg ~ horsepower + weight", datasets.load("Auto")))
    >>> round(found.lambda_, 3), [round(bound, 3) for bound in found.conf_int]
    (-0.469, [-0.657, -0.275])
    """
    check_level(level)
    if fit.family != gaussian or fit.design.offsets:
        raise FitError(f"boxcox is for a linear model with no offset, not for this {fit.fitter}.")
    if fit.df < 2:
        raise FitError("The fit is nearly saturated, so its residuals cannot choose a power.")
    squares, spread = _residual_squares(fit)
    rise = np.exp(critical_value(level, np.inf) ** 2 / fit.count)
    best = _lowest(squares, 0.0, 1 / spread)
    floor = squares(np.array([best]))[0]
    lower, upper = (_crossing(squares, best, side / spread, floor * rise) for side in (-1, 1))
    bounds = lower, upper
    if lambda_ is None:
        ends = [-2, 2, *(best + 1.5 * (bound - best) for bound in bounds if np.isfinite(bound))]
        lambda_ = np.linspace(min(ends), max(ends), 100)
    if (grid := np.asarray(lambda_)).ndim != 1 or grid.dtype.kind not in "iuf":
        raise ArgumentError("lambda_ is a list of powers, such as np.linspace(-1, 1, 21).")
    return BoxCox(
        best, bounds, level, grid.astype(float), lambda x: -fit.count / 2 * np.log(squares(x))
    )


def _is_accurate(series: Chebyshev) -> bool:
    return bool(np.abs(series.coef[-2:]).max() < tolerances.NEGLIGIBLE_TERM * series.coef[0])


def _real_roots(series: Chebyshev) -> Floats:
    roots, (low, high) = series.roots(), series.domain
    real = roots.real[np.abs(roots.imag) < tolerances.GRAM * (high - low)]
    return real[(low <= real) & (real <= high)]


def _lowest(squares: Callable[[Floats], Floats], centre: float, reach: float) -> float:
    """The squares are so smooth that one pass, at a few powers, gives them over a whole window."""
    for _ in range(_MOST_WINDOWS):
        series = Chebyshev.interpolate(squares, _DEGREE, [centre - reach, centre + reach])
        if not _is_accurate(series):
            reach /= 2
            continue
        candidates = np.append(series.domain, _real_roots(series.deriv()))
        centre = float(candidates[best := series(candidates).argmin()])
        if best > 1:
            return centre
    raise FitError("The likelihood keeps rising with the size of the power, so none is best.")


def _crossing(
    squares: Callable[[Floats], Floats], start: float, step: float, height: float
) -> float:
    for _ in range(_MOST_WINDOWS):
        series = Chebyshev.interpolate(squares, _DEGREE, sorted([start, start + step]))
        if not _is_accurate(series):
            step /= 2
        elif len(roots := _real_roots(series - height)):
            return float(roots[np.abs(roots - start).argmin()])
        else:
            start += step
    return float(np.copysign(np.inf, step))
