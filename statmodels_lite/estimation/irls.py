"""Iteratively reweighted least squares, along R's path.

R's printed digits depend on that path: its starting means, its stopping rule, and the weights of
the last iteration in the covariance. Only where it goes astray is a safer one taken.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from ..data.blocks import Block
from ..data.layout import Products
from ..data.rows import Rows
from ..errors import FitError
from ..numerics.arrays import Floats, Ints
from ..numerics.families import Family
from ..numerics.newton import Quadratic
from ..numerics.parallel import Largest
from .decomposition import Decomposition, decompose
from .least_squares import Estimates
from .separation import STILL_MOVING, infinite_coefficients, sides_of

_MOST_HALVINGS = 50


class Sweep(NamedTuple):
    deviance: float  # NaN outside the model's range
    products: Products | None
    movement: Largest | None = None


@dataclass(frozen=True, eq=False)
class Likelihood:
    """Passes over the rows at given working coefficients. None stands for the starting means."""

    rows: Rows
    family: Family

    def means(self, point: Floats | None, block: Block) -> tuple[Floats, Floats]:
        link = self.family.functions
        if point is not None:
            return (eta := block.linear_predictor(point)), link.mean(eta)
        mu = self.family.distribution.start(block.y, block.weighted(1.0))
        return link.of(mu), mu

    def weighting(
        self, point: Floats | None, block: Block, means: tuple[Floats, Floats] | None = None
    ) -> tuple[Floats, list[Floats]]:
        """Root weights, and the working response less X times the point."""
        eta, mu = means or self.means(point, block)
        root, residual = self.family.working(block.y, eta, mu)
        if block.weights is not None:
            root = root * np.sqrt(block.weights)
        return root, [residual + (eta - block.offset) if point is None else residual]

    def deviance(self, block: Block, eta: Floats, mu: Floats) -> float:
        if not self.family.admits(eta, mu):
            return np.nan
        return 2 * block.total(self.family.distribution.half_deviance(block.y, mu))

    def sweep(self, point: Floats | None, last_step: Floats | None = None) -> Sweep:
        """The deviance with the next step's products, or with how far the last step moved."""

        def of_block(block: Block) -> Sweep:
            means = self.means(point, block)
            deviance = self.deviance(block, *means)
            if last_step is not None:
                return Sweep(deviance, None, Largest(np.abs(block.times(last_step)).max()))
            return Sweep(deviance, block.cross_products(*self.weighting(point, block, means)))

        return self.rows.fold(of_block)

    def decomposed(self, point: Floats | None, sweep: Sweep, aliased: Ints | None) -> Decomposition:
        return decompose(self.rows, partial(self.weighting, point), sweep.products, aliased)

    def quadratic(self, aliased: Ints, point: Floats) -> Quadratic | None:
        if not _is_usable(sweep := self.sweep(point)):
            return None
        found = self.decomposed(point, sweep, aliased)
        return Quadratic(sweep.deviance, found.triangle, found.effects[:, 0])


def _is_usable(sweep: Sweep) -> bool:
    trace = sweep.products.dense.trace() if sweep.products else 0
    return bool(np.isfinite(sweep.deviance + trace))


@dataclass(frozen=True)
class Control:
    epsilon: float = 1e-8
    maxit: int = 25
    finds_separation: bool = True


def irls(likelihood: Likelihood, control: Control, start: Floats | None = None) -> Estimates:
    estimates, went_astray = _iterate(likelihood, control, start, descends=False)
    is_unfinished = estimates is not None and not (estimates.converged or estimates.infinite)
    if went_astray or (is_unfinished and control.maxit == Control.maxit):
        patient = replace(control, maxit=4 * control.maxit)
        estimates, _ = _iterate(likelihood, patient, _flat_start(likelihood), descends=True)
    if estimates is None:
        raise FitError(
            f"No coefficients were found that keep every mean in the range of {likelihood.family}. "
            "Give some as start=, or use the family's default link."
        )
    return estimates


def _flat_start(likelihood: Likelihood) -> Floats:
    """Coefficients that give each row about the overall mean."""
    rows = likelihood.rows
    total, weight = rows.fold(lambda b: (b.total(b.y), b.total(np.ones(b.size))), 0)
    with np.errstate(all="ignore"):
        eta = np.nan_to_num(
            likelihood.family.functions.of(np.array(total / weight)), posinf=1, neginf=-1
        )
    found = decompose(rows, lambda block: (None, [np.full(block.size, eta) - block.offset]))
    return found.triangle.solve(found.effects[:, 0])


def _iterate(
    likelihood: Likelihood, control: Control, point: Floats | None, descends: bool
) -> tuple[Estimates | None, bool]:
    """The estimates, and whether the path left the model's range or ended above its lowest."""
    current = likelihood.sweep(point)
    if not _is_usable(current):
        return None, True
    first = found = likelihood.decomposed(point, current, None)
    aliased = first.triangle.aliased
    if point is not None:  # Hand the share of aliased columns to those that they depend on.
        point = point - first.triangle.null_space @ point[aliased]
    # R adds 0.1 to the deviance in its test, which stops at once on a response in tiny units.
    noise = 1e-12 * float(np.sum(first.effects**2)) + 1e-300
    lowest, converged = np.inf, False

    def tolerance(deviance: float) -> float:
        floor = 0.1 if likelihood.family.fixed_dispersion else min(0.1, 100 * deviance + noise)
        return control.epsilon * (abs(deviance) + floor)

    for iteration in range(1, control.maxit + 1):
        if iteration > 1:
            found = likelihood.decomposed(point, current, aliased)
        before, effects = point, found.effects[:, 0]
        step = found.triangle.solve(effects)
        looks_last = effects @ effects < tolerance(current.deviance) or iteration == control.maxit
        for _ in range(_MOST_HALVINGS):
            point = step if before is None else before + step
            reached = likelihood.sweep(point, step if looks_last else None)
            rise = reached.deviance - current.deviance
            if _is_usable(reached) and not (descends and rise > tolerance(current.deviance)):
                break
            if before is None:
                return None, True
            step = step / 2
        else:
            return None, True
        current, lowest = reached, min(lowest, reached.deviance)
        if converged := abs(rise) < tolerance(current.deviance):
            break
    assert point is not None
    raw = likelihood.rows.design.layout.to_raw(point)
    estimates = Estimates(
        found, point, raw, max(current.deviance, 0.0), before, iteration, bool(converged)
    )
    went_astray = current.deviance > lowest + 1e3 * tolerance(lowest) + 1e-6
    if control.finds_separation and not went_astray and (sides := sides_of(likelihood.family)):
        movement = current.movement or likelihood.sweep(point, step).movement
        if movement and movement.size > STILL_MOVING:
            infinite = infinite_coefficients(
                likelihood.rows, first, sides, point[:, None], step[:, None]
            )
            estimates = replace(estimates, infinite=infinite)
    return estimates, went_astray
