"""Profile intervals for every parameter of a mixed model."""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy.linalg import block_diag
lazy from scipy.optimize import minimize

from ...errors import (
    FitError,
    ModelError,
    check_flags,
    check_level,
    check_number,
    choose,
    listing,
    one_or_many,
    suggestion,
    warn,
)
from ...inference.coefficients import interval_frame, standard_errors, wald_bounds
from ...numerics import tolerances
from ...numerics.arrays import Floats
from ...numerics.covariance_search import Point
from ...numerics.distributions import critical_value
from ...numerics.families import gaussian
from ...numerics.progress import progress_bar
lazy from .fit import MixedFit


def _variance_parameters(fit: MixedFit) -> list[tuple[int, int, int]]:
    """The term and the two columns of each: its deviations, and then its correlations."""
    found = []
    for t, term in enumerate(fit.groups.terms):
        columns = range(len(term.columns))
        found += [(t, j, j) for j in columns] + [
            (t, *pair) for pair in itertools.combinations(columns, 2)
        ]
    return found


def confint(
    fit: MixedFit,
    parm: Any = None,
    level: float | None = None,
    method: str = "profile",
    *,
    old_names: bool = True,
) -> pd.DataFrame:
    """Intervals for the random effects' deviations and correlations, for sigma, and for the fixed
    effects. As in lme4, a profile is of the likelihood, also after REML.

    Parameters
    ----------
    parm
        Names or positions, "theta_" for the variance parameters, or "beta_" for the fixed effects.
    level
        The coverage, by default 0.95.
    method
        "profile", or "Wald", which is for the fixed effects only.
    old_names
        Whether the variance parameters are ".sig01" and so on, or "sd_(Intercept)|group".

    Examples
    --------
    >>> confint(lmer("mpg ~ weight + (1 | year)", datasets.load("Auto"))).round(4)
                   2.5 %   97.5 %
    .sig01        2.2202   4.9984
    .sigma        2.9394   3.3896
    (Intercept)  40.4112  44.8100
    weight       -0.0068  -0.0060
    """
    if isinstance(parm, float) and 0 < parm < 1 and level is None:
        parm, level = None, parm
    check_level(level := 0.95 if level is None else level)
    check_flags(old_names=old_names)
    method = choose(
        "method", method.lower() if isinstance(method, str) else method, ("profile", "wald")
    )
    variances, kept = _variance_parameters(fit), fit.estimates.kept
    names = [f".sig{i:02}" for i in range(1, len(variances) + 1)]
    if not old_names:
        terms = [(fit.groups.terms[t], i, j) for t, i, j in variances]
        names = [
            ("sd_" if i == j else f"cor_{own.columns[j]}.")
            + f"{own.columns[i]}|{own.written.group}"
            for own, i, j in terms
        ]
    names += [".sigma" if old_names else "sigma"] * (fit.family == gaussian)
    first, names = len(names), names + [fit.design.names[j] for j in kept]
    wanted, bounds = _positions(parm, names, first), np.full((len(names), 2), np.nan)
    if method == "wald":
        bounds[first:] = wald_bounds(
            fit.estimates.values[kept], standard_errors(fit)[kept], level, np.inf
        )
    else:
        profile = _Profile(fit._by_maximum_likelihood(), level)
        with progress_bar("Profiling", len(wanted)) as bar:
            for j in wanted:
                bounds[j] = (
                    profile.of_fixed(j - first)
                    if j >= first
                    else profile.of_variance(*variances[j])
                    if j < len(variances)
                    else profile.of_sigma()
                )
                bar.update()
        if lost := [names[j] for j in wanted if np.isnan(bounds[j]).any()]:
            warn(
                f"The profile of {listing(lost)} could not be followed to its end, so a bound is "
                "NaN."
            )
    return interval_frame(bounds[wanted], level, [names[j] for j in wanted])


def _positions(parm: Any, names: list[str], first: int) -> list[int]:
    known = {name: [j] for j, name in enumerate(names)} | {
        "theta_": list(range(first)),
        "beta_": list(range(first, len(names))),
    }
    found = []
    for wanted in range(len(names)) if parm is None else one_or_many(parm):
        if not isinstance(wanted, str):
            check_number("A position in parm", wanted, 0, len(names) - 1, whole=True)
        elif wanted not in known:
            raise ModelError(f"{wanted!r} is not a parameter.{suggestion(wanted, names)}")
        found += known[wanted] if isinstance(wanted, str) else [int(wanted)]
    return found


class _Profile:
    """A bound is the extreme of a parameter within the region where the deviance is low enough.

    That region is searched in coordinates in which it is about a ball.
    """

    def __init__(self, fit: Any, level: float) -> None:
        if fit.search is None:
            raise FitError(
                "A profile needs the training rows, which a saved model does not hold. Use "
                'method="Wald".'
            )
        (self.deviance, best), self.fit, self.reach = fit.search, fit, critical_value(level, np.inf)
        own, point = best.local.details, best.point
        self.height, self.is_linear, self.rank = (
            best.local.value + self.reach**2,
            fit.family == gaussian,
            len(own.fixed),
        )
        self.centre = Point(
            point.shape,
            point.root,
            np.append(own.fixed, [np.log(own.dispersion) / 2] * self.is_linear),
        )
        count, jacobian = (
            len(point.shape.shares),
            point.jacobian[: len(point.shape.shares), : len(point.shape.shares)],
        )
        curvatures = np.einsum(
            "ij,ik,kj->j", jacobian, best.local.information[:count, :count], jacobian
        )
        curvatures += np.abs(point.bend(best.local.gradient).diagonal()[:count])
        fixed = fit.factor.triangle.root @ fit.point_root * fit.sigma()
        errors = [
            np.diag(np.sqrt(2 / np.maximum(curvatures, 2))),
            fixed,
            *[[[np.sqrt(0.5 / fit.count)]]] * self.is_linear,
        ]
        self.errors, self.count = block_diag(*errors) * self.reach, count
        self.known: dict[bytes, Any] = {}

    def _parts(self, ball: Floats) -> tuple[Floats, Floats]:
        """The root of the covariance, and the extras."""
        centre, step = self.centre, self.errors @ ball * self.centre.scales
        root = centre.axes @ (np.diag(centre.deviations) + centre.shape.lower(step[: self.count]))
        return root, centre.extras + step[self.count :]

    def _room(self, ball: Floats) -> tuple[float, Floats]:
        """How far the deviance is below the height, and the gradient of that."""
        if (key := ball.tobytes()) not in self.known:
            (root, extras), centre = self._parts(ball), self.centre
            if (local := self.deviance(Point(centre.shape, root, extras))) is None:
                return (
                    -1e3 * float(ball @ ball),
                    -2e3 * ball,
                )  # Far outside, and Newton's step is half way.
            slopes = (2 * centre.axes.T @ centre.shape.slopes(local.gradient) @ root)[
                centre.shape.entries
            ]
            gradient = np.append(slopes, local.gradient[self.count :]) * centre.scales @ self.errors
            self.known = {
                key: ((self.height - local.value) / self.reach**2, -gradient / self.reach**2)
            }
        return self.known[key]

    @np.errstate(all="ignore")
    def _bounds(
        self, parameter: Callable[[Floats, Floats], float], limits: tuple[float, float]
    ) -> Floats:
        def value(ball: Floats) -> float:
            return parameter(*self._parts(ball))

        axes = np.eye(len(self.errors))
        # A variance of zero has no slope, so the search starts a little way from it.
        start = (
            0.2
            * (np.arange(len(axes)) < self.count)
            * (
                np.abs(
                    np.append(
                        self.centre.deviations[self.centre.shape.entries[1]],
                        np.ones(len(axes) - self.count),
                    )
                )
                < 0.05
            )
        )
        slope = (
            np.array([value(start + 0.01 * axis) - value(start - 0.01 * axis) for axis in axes])
            / 0.02
        )
        unit, bounds = np.linalg.norm(slope), np.full(2, np.nan)
        room = {
            "type": "ineq",
            "fun": lambda ball: self._room(ball)[0],
            "jac": lambda ball: self._room(ball)[1],
        }
        for side, sign in enumerate((-1, 1)):
            # One far row can put a wall close to the centre, and a search from beyond it is lost.
            ways = (sign * slope / unit / 2**i for i in range(30))
            way = next((own for own in ways if self._room(start + 0.7 * own)[0] > -1), 0 * start)
            for share in (0.7, 0.2, 0):
                found = minimize(
                    lambda ball, sign=sign: -sign * (value(ball) - value(start)) / unit,
                    start + share * way,
                    jac="3-point",
                    constraints=room,
                    method="SLSQP",
                    options={"ftol": 1e-10, "maxiter": 300},
                )
                left, bound = self._room(found.x)[0], value(found.x)
                if (
                    left > -tolerances.PROFILE
                    and abs(bound - limits[side]) < tolerances.PROFILE**1.5 * unit
                ):
                    bounds[side] = limits[side]
                elif abs(left) < tolerances.PROFILE / 10 and found.status in (0, 8):
                    bounds[side] = bound
                if not np.isnan(bounds[side]):
                    break
        return bounds

    def of_fixed(self, j: int) -> Floats:
        slopes = self.fit.rows.coefficients(self.fit.factor.triangle.inverse)[
            self.fit.estimates.kept[j]
        ]
        centre, estimate = (
            self.centre.extras[: self.rank],
            self.fit.estimates.values[self.fit.estimates.kept[j]],
        )
        return estimate + self._bounds(
            lambda _, extras: slopes @ (extras[: self.rank] - centre), (-np.inf, np.inf)
        )

    def of_sigma(self) -> Floats:
        return np.sqrt(self._bounds(lambda _, extras: np.exp(2 * extras[-1]), (0, np.inf)))

    def of_variance(self, t: int, i: int, j: int) -> Floats:
        def covariance(root: Floats, extras: Floats) -> Floats:
            own = self.deviance.scaling.in_users_columns(root)[t][[i, j]]
            return own @ own.T * (np.exp(2 * extras[-1]) if self.is_linear else 1)

        def correlation(root: Floats, extras: Floats) -> float:
            return (own := covariance(root, extras))[0, 1] / np.sqrt(own[0, 0] * own[1, 1])

        if i == j:
            return np.sqrt(self._bounds(lambda *parts: covariance(*parts)[0, 0], (0, np.inf)))
        if not all(self.of_variance(t, k, k)[0] > 0 for k in (i, j)):  # Then any correlation fits.
            return np.array([-1.0, 1.0])
        return self._bounds(correlation, (-1, 1))
