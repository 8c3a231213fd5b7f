"""Confidence intervals for coefficients: t, Wald and profile likelihood."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ..errors import FitError, ModelError, choose, listing, suggestion, warn
from ..estimation.regression import Regression
from ..numerics import newton
from ..numerics.arrays import Floats
from ..numerics.distributions import critical_value
from ..numerics.families import gaussian
from ..numerics.progress import progress_bar
from .coefficients import interval_frame, standard_errors, wald_bounds
from .extractors import estimate_values

_MOST_TRIALS = 80


def confint(
    fit: Regression,
    level: float = 0.95,
    method: str | None = None,
    parm: str | Sequence[str] | None = None,
) -> pd.DataFrame:
    """Confidence intervals for the coefficients.

    Parameters
    ----------
    level
        The coverage.
    method
        For `glm`, "profile" (the default) or "wald". `lm` always has t intervals. A profile
        bound that the likelihood never reaches, as under separation, is infinite.
    parm
        The names of the coefficients wanted, if not all.

    Examples
    --------
    >>> glm("default ~ balance + student", datasets.load("Default")).confint()
                     2.5 %     97.5 %
    (Intercept) -11.498124 -10.049819
    balance       0.005297   0.006206
    studentYes   -1.007772  -0.429071
    """
    choose("method", method, (None, "profile", "wald"))
    names = fit.design.names
    wanted = [parm] if isinstance(parm, str) else parm
    for name in set(wanted or ()).difference(names):
        raise ModelError(f"{name!r} is not a coefficient.{suggestion(str(name), names)}")
    columns = list(range(len(names)) if wanted is None else map(names.index, wanted))
    df = fit.df if fit.is_linear else np.inf
    bounds = wald_bounds(estimate_values(fit), standard_errors(fit), level, df)
    if method != "wald" and fit.family != gaussian and fit.dispersion > 0:
        _profile(fit, columns, critical_value(level, np.inf) * np.sqrt(fit.dispersion), bounds)
    return interval_frame(bounds[columns], level, fit.design.labels[columns])


def _profile(fit: Regression, columns: list[int], reach: float, bounds: Floats) -> None:
    layout, objective = fit.design.layout, fit.objective
    if fit.estimates.on_boundary:
        raise FitError(
            f"Some means are at the edge of what {fit.family} allows, so there is no profile."
        )
    best = newton.minimise(objective, fit.estimates.working, 1e-12 * reach**2)
    if best is None or not (best.converged or fit.estimates.infinite):
        raise FitError('The fit has not converged, so it has no profile. Use method="wald".')
    combinations = layout.unshifted(np.eye(layout.width))
    estimable = np.intersect1d(columns, fit.triangle.kept)
    with progress_bar("Profiling", len(estimable)) as bar:
        for j in estimable:
            is_infinite = j in fit.estimates.infinite
            for side, sign in enumerate((-1, 1)):
                bound = _bound(objective, best, sign * combinations[j], reach, is_infinite)
                bounds[j, side] = sign * bound / layout.units[j]
            bar.update()
    if lost := [fit.design.names[j] for j in estimable if np.isnan(bounds[j]).any()]:
        warn(f"The profile of {listing(lost)} leaves the model's range, so a bound is NaN.")


def _bound(
    objective: newton.Objective, best: newton.Minimum, held: Floats, reach: float, is_infinite: bool
) -> float:
    """Raise a combination until the root of the rise in the profiled deviance is `reach`.

    That root is nearly linear, so Newton's method needs few trials. A bracket keeps it safe.
    """
    inner = latest = best
    origin, ceiling = held @ best.point, np.inf
    value = origin + reach * np.linalg.norm(held @ best.local.triangle.inverse)
    if is_infinite:  # The curvature says nothing here, so start from the size of the estimate.
        value = origin + min(value - origin, max(abs(origin), 1e-3 * (value - origin) ** 0.5) / 4)
    for _ in range(_MOST_TRIALS):
        trial = None
        for start in _starts(latest, best, held, value, is_infinite):
            trial = newton.minimise(objective, start, 1e-8 * reach**2, 200, held[None])
            if trial is not None and trial.converged:
                break
        floor, proposal, height = held @ inner.point, np.nan, 0.0
        if trial is None or not trial.converged:
            ceiling = value
        else:
            height = np.sqrt(max(trial.local.deviance - best.local.deviance, 0))
            normal = held @ trial.local.triangle.inverse
            descent = -(normal @ trial.local.effects) / (normal @ normal)
            if descent > 0 and height > 1e-3 * reach:
                proposal = value + (reach - height) * height / descent
                if abs(reach - height) < 1e-4 * reach:
                    return float(proposal)
            latest = trial
            if height < reach:
                inner, floor = trial, value
            else:
                ceiling = value
        if ceiling == np.inf:
            if is_infinite and floor - origin > 4 * abs(origin) and np.isnan(proposal):
                return np.inf
            value = np.fmin(proposal, floor + 2 * (floor - origin))
        elif ceiling - floor < 1e-6 * (ceiling - origin):
            return float(floor) if trial and trial.converged and height > 0.99 * reach else np.nan
        else:
            value = proposal if floor < proposal < ceiling else (floor + ceiling) / 2
    return np.nan


def _starts(
    latest: newton.Minimum, best: newton.Minimum, held: Floats, value: float, is_infinite: bool
) -> list[Floats]:
    """Points at which the combination has the value, the most promising first."""
    inverse = latest.local.triangle.inverse
    along = inverse @ (held @ inverse)
    point = latest.point + latest.step
    tangent = point + along * (value - held @ point) / (held @ along)
    estimable = held * np.abs(inverse).any(axis=1)
    plain = estimable * value / (held @ estimable)
    if is_infinite and value * (held @ best.point) > 0:
        return [tangent, best.point * value / (held @ best.point), plain]
    return [tangent, plain]
