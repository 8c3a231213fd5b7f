"""Iteratively reweighted least squares, along R's path.

R's printed digits depend on that path: its starting means, its stopping rule, and the weights of
the last iteration in the covariance. Only where it goes astray is a safer one taken.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ..engine.blocks import Block
from ..engine.factor import Factorisation, factorise
from ..engine.least_squares import Solution
from ..engine.parameters import Parameters
from ..engine.reweighting import Solver, Sweep, accurate_factor, sweep
from ..engine.rows import Rows
from ..engine.separation import NO_SEPARATION, Separation, Sides, free_directions
from ..errors import FitError
from ..numerics import tolerances
from ..numerics.arrays import Floats, Ints, row_norms
from ..numerics.families import Family, Observed
from ..numerics.newton import Quadratic
from ..numerics.parallel import Largest

_MOST_HALVINGS = 50


@dataclass(frozen=True)
class Control:
    epsilon: float = 1e-8
    maxit: int = 25
    finds_separation: bool = True


class Means:
    """A block's means at a point or, without one, the family's starting means."""

    def __init__(self, family: Family, point: Floats | None, block: Block) -> None:
        self.family, self.is_start, self.block = family, point is None, block
        if point is None:
            self.mu = family.start(
                block.y, block.weighted(1.0) if block.trials is None else block.trials
            )
            self.eta = family.functions.of(self.mu)
        else:
            self.eta = block.linear_predictor(point)
            self.mu = family.functions.mean(self.eta)

    def deviance(self) -> float:
        if not self.family.admits(self.eta, self.mu):
            return np.nan
        return 2 * self.block.total(self.family.half_deviance_at(self.block.y, self.eta, self.mu))

    def log_likelihood(self, dispersion: float = 1) -> float:
        block = self.block
        weights = block.weighted(np.ones(block.size))
        observed = Observed(block.y, weights, weights if block.trials is None else block.trials)
        return self.family.log_likelihood_at(observed, self.eta, self.mu, dispersion)

    def weighting(self) -> tuple[Floats, list[Floats]]:
        """The root weights, and the working response less what the point explains."""
        block = self.block
        root, residual = self.family.working(block.y, self.eta, self.mu)
        if block.weights is not None:
            root = root * np.sqrt(block.weights)
        return root, [residual + (self.eta - block.offset) if self.is_start else residual]


class _Counted(Means):
    """A row of no weight may lie anywhere, even out of range, so it is put at its start."""

    def __init__(self, family: Family, point: Floats | None, block: Block) -> None:
        super().__init__(family, point, block)
        if point is not None and block.weights is not None and not block.weights.all():
            start, counts = Means(family, None, block), block.weights > 0
            self.eta, self.mu = (
                np.where(counts, self.eta, start.eta),
                np.where(counts, self.mu, start.mu),
            )


class _Stiffened(_Counted):
    """A row that is badly missed bends the deviance by more than its expected weight."""

    def weighting(self) -> tuple[Floats, list[Floats]]:
        root, (residual,) = super().weighting()
        curvatures = self.block.weighted(self.family.curvatures(self.block.y, self.eta))
        stiff = np.maximum(root, np.sqrt(np.fmax(curvatures, 0)))
        return stiff, [residual * np.where(stiff > root, root / stiff, 1) ** 2]


def _iterate(
    rows: Rows,
    family: Family,
    control: Control,
    point: Floats | None,
    descends: bool,
    means: type[Means] = _Counted,
) -> Solution | None:
    """Regress the working response on the design until the deviance settles.

    Gives None if the path leaves the model's range, or ends above its lowest point.
    """
    solver = Solver(rows)
    current = solver.sweep(partial(means, family, point))
    if not current.is_valid:
        return None
    first = factor = solver.factorise(current)
    point = None if point is None else first.without_aliased(point)
    tolerance, lowest = partial(_tolerance, family, control, first.effects), np.inf

    for iteration in range(1, control.maxit + 1):
        before, step, negligible = point, factor.solution, tolerance(current.deviance)
        for _ in range(_MOST_HALVINGS):
            point = step if before is None else before + step
            reached = solver.sweep(partial(means, family, point), step, negligible)
            rise = reached.deviance - current.deviance
            if reached.is_valid and not (descends and rise > negligible):
                break
            if before is None:
                return None
            step = step / 2
        else:
            return None
        current, lowest = reached, min(lowest, reached.deviance)
        converged = bool(abs(rise) < tolerance(current.deviance))
        if converged or iteration == control.maxit:
            break
        factor = solver.factorise(current)

    assert point is not None
    if current.deviance > lowest + 1e3 * tolerance(lowest) + tolerances.BOUNDARY:
        return None
    separation = NO_SEPARATION
    sides = _sides(family) if control.finds_separation else None
    if sides and solver.movement(current, step) > tolerances.STILL_MOVING:
        parameters = Parameters(first)
        if (free := free_directions(rows, parameters, sides, point, step)) is not None:
            separation = Separation.along(free, first.covariance_root)
        elif converged:
            converged = not _has_stalled(rows, current, factor)
    coefficients, deviance = rows.coefficients(point), max(current.deviance, 0.0)
    return Solution(
        solver.last_factor(),
        point,
        coefficients,
        deviance,
        before,
        iteration,
        converged,
        separation,
    )


def _has_stalled(rows: Rows, reached: Sweep, last: Factorisation) -> bool:
    """A far row can hold most of a coefficient's information, and let it go too slowly for the
    deviance to show. R stops there, with a slope near zero."""
    errors = row_norms(accurate_factor(rows, reached, last.aliased).covariance_root)
    return bool((errors > tolerances.STALLED * row_norms(last.covariance_root)).any())


def _tolerance(family: Family, control: Control, first_effects: Floats, deviance: float) -> float:
    """R adds 0.1 to the deviance in its test, which stops at once on a response in tiny units."""
    rounding = 10 * tolerances.DEVIANCE_ROUNDING * np.vdot(first_effects, first_effects) + 1e-300
    floor = 0.1 if family.fixed_dispersion else min(0.1, 100 * abs(deviance) + rounding)
    return control.epsilon * (abs(deviance) + floor)


@np.errstate(all="ignore")
def irls(rows: Rows, family: Family, control: Control, start: Floats | None = None) -> Solution:
    rows = rows.for_many_passes()
    if family.minimised is not family:
        return _under_another_deviance(rows, family, control, start)
    found = _iterate(rows, family, control, start, descends=False)
    if found is None or (_is_unfinished(found) and control.maxit == Control.maxit):
        found = _safely(rows, family, replace(control, maxit=4 * control.maxit))
    if found is None:
        raise FitError(
            f"No coefficients were found that keep every mean in the range of {family}. "
            "Give some as start=, or use the family's default link."
        )
    return replace(found, on_boundary=True) if _is_on_boundary(rows, family, found.point) else found


def _is_unfinished(found: Solution) -> bool:
    return not (found.converged or found.separation.infinite)


def _safely(rows: Rows, family: Family, control: Control) -> Solution | None:
    """Descend from the mean, and then take one plain step, for R's weights in the covariance."""
    strict = replace(control, epsilon=control.epsilon / 1000)
    found = _iterate(rows, family, strict, _flat_start(rows, family), True, _Stiffened)
    if found is None or not (last := _iterate(rows, family, control, found.point, True)):
        return found
    return replace(last, iterations=found.iterations + last.iterations)


def _under_another_deviance(
    rows: Rows, family: Family, control: Control, start: Floats | None
) -> Solution:
    """Minimise the exact deviance, and go on until the reported one settles, which is R's rule."""

    def reported(point: Floats) -> float:
        return rows.fold(lambda block: Means(family, point, block).deviance())

    found = irls(rows, family.minimised, control, start)
    change, one_step = (
        found.deviance - (deviance := reported(found.point)),
        replace(control, maxit=1),
    )
    for _ in range(control.maxit - found.iterations):
        if abs(change) <= control.epsilon * deviance:
            break
        stepped = irls(rows, family.minimised, one_step, found.point)
        found = replace(stepped, iterations=found.iterations + 1, converged=found.converged)
        change = deviance - (deviance := reported(found.point))
    return replace(found, deviance=deviance)


def mean_response(rows: Rows) -> float:
    total, weight = rows.fold(lambda b: (b.total(b.y), b.total(np.ones(b.size))), 0)
    return total / weight


def _flat_start(rows: Rows, family: Family) -> Floats:
    """A point that gives each row about the overall mean."""
    eta = np.nan_to_num(family.functions.of(np.array(mean_response(rows))), posinf=1, neginf=-1)
    return factorise(rows, lambda block: (None, [np.full(block.size, eta) - block.offset])).solution


def _sides(family: Family) -> Sides | None:
    both = np.array([[1.0], [-1.0]])
    if family.link == "log" and family.is_count:
        # Only a zero can be approached for ever, so every other row pins its mean.
        return Sides(both, lambda block: np.array([block.y > 0, block.y >= 0]))
    if family.takes_trials and family.link in ("logit", "probit", "cauchit", "cloglog"):
        return Sides(both, lambda block: np.array([block.y > 0, block.y < 1]))
    return None


def _is_on_boundary(rows: Rows, family: Family, point: Floats) -> bool:
    """Whether a mean has reached an end of its range that the link does not keep it from."""
    reaches_zero = family.is_count and family.link in ("identity", "sqrt")
    reaches_one = family.takes_trials and family.link in ("identity", "log")
    if not (reaches_zero or reaches_one):
        return False

    def ends(block: Block) -> tuple[Largest, Largest]:
        mu = Means(family, point, block).mu
        return Largest(-mu.min()), Largest(mu.max())

    lowest, highest = rows.fold(ends)
    is_at_zero = -lowest.size < tolerances.BOUNDARY * highest.size
    is_at_one = highest.size > 1 - tolerances.BOUNDARY
    return bool((reaches_zero and is_at_zero) or (reaches_one and is_at_one))


def quadratic(rows: Rows, family: Family, aliased: Ints, point: Floats) -> Quadratic | None:
    """The deviance near a point, for profiles."""
    means = _Stiffened if family.link in ("probit", "cloglog") else _Counted
    if not (found := sweep(rows, partial(means, family, point))).is_valid:
        return None
    factor = accurate_factor(rows, found, aliased)
    return Quadratic(found.deviance, factor.triangle, factor.effects[:, 0])
