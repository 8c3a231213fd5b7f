"""Confidence intervals for coefficients: t, Wald and profile likelihood."""

from typing import Any

import numpy as np
import pandas as pd

from ..errors import (
    ArgumentError,
    FitError,
    ModelError,
    check_level,
    check_number,
    choose,
    listing,
    suggestion,
    warn,
)
from ..numerics import newton, tolerances
from ..numerics.arrays import Floats, row_norms
from ..numerics.distributions import critical_value
from ..numerics.progress import progress_bar
from .capabilities import HasCoefficients, HasLikelihood, HasSquares, Profile
from .coefficients import (
    coeftest_df,
    given_covariance,
    interval_frame,
    standard_errors,
    wald_bounds,
)

_MOST_TRIALS = 80


def confint(
    fit: HasCoefficients,
    parm: Any = None,
    level: float | None = None,
    method: str | None = None,
    *,
    vcov: Any = None,
) -> pd.DataFrame:
    """Confidence intervals for the coefficients.

    Parameters
    ----------
    parm
        The names or positions of the coefficients wanted, if not all. A number between 0 and 1
        in this place is the level.
    level
        The coverage, by default 0.95.
    method
        "profile", or "wald", which is the default for `multinom`. For `lm` both are the t
        intervals. A profile bound that is never reached, as under separation, is infinite.
    vcov
        Another covariance, for Wald intervals: a matrix, or a function such as `vcov_hc`.

    Returns
    -------
    DataFrame
        The lower and the upper bound of each coefficient.

    Examples
    --------
    >>> glm("default ~ balance + student", datasets.load("Default")).confint()
                     2.5 %     97.5 %
    (Intercept) -11.498124 -10.049819
    balance       0.005297   0.006206
    studentYes   -1.007772  -0.429071
    """
    if isinstance(parm, float | np.floating) and 0 < parm < 1 and level is None:
        parm, level = None, float(parm)
    check_level(level := 0.95 if level is None else level)
    positions = _positions(fit, parm)
    bounds = confidence_bounds(fit, positions, level, method, given_covariance(fit, vcov))
    return interval_frame(bounds, level, fit.estimates.index[positions])


def _positions(fit: HasCoefficients, parm: Any) -> list[int]:
    names = list(fit.estimates.names)
    if parm is None:
        return list(range(len(names)))[: fit.estimates.slopes]
    positions = []
    for wanted in parm if np.iterable(parm) and not isinstance(parm, str) else [parm]:
        if not isinstance(wanted, str):
            check_number("A position in parm", wanted, 0, len(names) - 1, whole=True)
            positions.append(int(wanted))
            continue
        # A term of `multinom` has a coefficient in each class.
        terms = fit.estimates.index.get_level_values(-1)
        found = [j for j, pair in enumerate(zip(names, terms)) if wanted in pair]
        if not found:
            raise ModelError(f"{wanted!r} is not a coefficient.{suggestion(wanted, names)}")
        positions += found
    return positions


def confidence_bounds(
    fit: HasCoefficients,
    positions: list[int],
    level: float,
    method: str | None,
    covariance: Floats | None,
) -> Floats:
    default = fit.conventions.interval if covariance is None else "wald"
    method = default if method is None else choose("method", method, ("profile", "wald"))
    if method == "profile" and covariance is not None:
        raise ArgumentError('A profile uses no covariance. Leave out vcov, or method="profile".')
    is_t = isinstance(fit, HasSquares) or covariance is not None
    df = coeftest_df(fit) if is_t else np.inf
    bounds = wald_bounds(fit.estimates.values, standard_errors(fit, covariance), level, df)
    is_wanted = method == "profile" and fit.dispersion > 0
    if is_wanted and isinstance(fit, HasLikelihood) and (profile := fit.profile()):
        reach = critical_value(level, np.inf) * np.sqrt(fit.dispersion)
        _replace_by_profile(fit, profile, positions, reach, bounds)
    return bounds[positions]


def _replace_by_profile(
    fit: HasLikelihood, profile: Profile, positions: list[int], reach: float, bounds: Floats
) -> None:
    estimates, objective = fit.estimates, profile.objective
    infinite, sizes = estimates.separation.infinite, row_norms(profile.coefficients)
    best = newton.minimise(objective, profile.start, tolerances.PROFILE**3 * reach**2)
    if best is None or not (best.converged or infinite):
        raise FitError('The fit has not converged, so it has no profile. Use method="wald".')
    estimable = np.intersect1d(positions, estimates.kept)
    with progress_bar("Profiling", len(estimable)) as bar:
        for j in estimable:
            for side, sign in enumerate((-1, 1)):
                held = sign * profile.coefficients[j] / sizes[j]
                bounds[j, side] = (
                    sign * sizes[j] * _bound(objective, best, held, reach, j in infinite)
                )
            bar.update()
    if lost := [estimates.names[j] for j in estimable if np.isnan(bounds[j]).any()]:
        warn(f"The profile of {listing(lost)} leaves the model's range, so a bound is NaN.")


@np.errstate(invalid="ignore")  # Where the likelihood is flat, the descent is NaN.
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
            trial = newton.minimise(
                objective, start, (tolerances.PROFILE * reach) ** 2, 200, held[None]
            )
            if trial is not None and trial.converged:
                break
        floor, proposal, height = held @ inner.point, np.nan, 0.0
        if trial is None or not trial.converged:
            ceiling = value
        else:
            height = np.sqrt(max(trial.local.deviance - best.local.deviance, 0))
            normal = held @ trial.local.triangle.inverse
            descent = -(normal @ trial.local.effects) / (normal @ normal)
            if descent > 0 and height > 10 * tolerances.PROFILE * reach:
                proposal = value + (reach - height) * height / descent
                if abs(reach - height) < tolerances.PROFILE * reach:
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
        elif ceiling - floor < tolerances.BOUNDARY * (ceiling - origin):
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
