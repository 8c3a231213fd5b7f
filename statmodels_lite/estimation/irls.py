"""Iteratively reweighted least squares, along R's path.

R's printed digits depend on that path: its starting means, its stopping rule, and the weights of
the last iteration in the covariance. Only where it goes astray is a safer one taken.
"""

from dataclasses import dataclass, replace

import numpy as np

from ..data.blocks import Block
from ..data.layout import Products
from ..errors import FitError
from ..numerics.arrays import Floats
from ..numerics.parallel import Largest
from .decomposition import TOLERATED_INFLATION, Decomposition, decompose, decompose_roughly
from .least_squares import Estimates
from .likelihood import Likelihood, Sweep
from .separation import STILL_MOVING, infinite_coefficients, sides_of

_MOST_HALVINGS = 50
_FEWEST_SINGLE_COLUMNS = 60
_SINGLE_INFLATION = 1e3


@dataclass(frozen=True)
class Control:
    epsilon: float = 1e-8
    maxit: int = 25
    finds_separation: bool = True


@np.errstate(all="ignore")
def irls(likelihood: Likelihood, control: Control, start: Floats | None = None) -> Estimates:
    likelihood = Likelihood(likelihood.rows.for_many_passes(), likelihood.family)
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
    if _is_on_boundary(likelihood, estimates.working):
        return replace(estimates, on_boundary=True)
    return estimates


def _is_on_boundary(likelihood: Likelihood, point: Floats) -> bool:
    """Whether a mean has reached an end of its range that the link does not keep it from."""
    kind, link = likelihood.family.kind, likelihood.family.link
    reaches_zero = kind in ("binomial", "poisson") and link in ("identity", "sqrt")
    reaches_one = kind == "binomial" and link in ("identity", "log")

    if not (reaches_zero or reaches_one):
        return False

    def ends(block: Block) -> tuple[Largest, Largest]:
        mu = likelihood.means(point, block)[1]
        return Largest(-mu.min()), Largest(mu.max())

    lowest, highest = likelihood.rows.fold(ends)
    is_at_zero, is_at_one = -lowest.size < 1e-6 * highest.size, highest.size > 1 - 1e-6
    return bool((reaches_zero and is_at_zero) or (reaches_one and is_at_one))


def _flat_start(likelihood: Likelihood) -> Floats:
    """Coefficients that give each row about the overall mean."""
    rows = likelihood.rows
    mean = likelihood.mean_response()
    eta = np.nan_to_num(likelihood.family.functions.of(np.array(mean)), posinf=1, neginf=-1)
    found = decompose(rows, lambda block: (None, [np.full(block.size, eta) - block.offset]))
    return found.triangle.solve(found.effects[:, 0])


class _Steps:
    """The least-squares steps of one path.

    The next step corrects an error in this one, so only the last factor must be accurate. Those
    before it skip the estimate of their condition and, if wide, are in single precision.
    """

    def __init__(self, likelihood: Likelihood) -> None:
        self.likelihood, layout = likelihood, likelihood.rows.design.layout
        self.is_wide = layout.width >= _FEWEST_SINGLE_COLUMNS and not layout.coded_terms
        self.first: Decomposition | None = None
        self.exact_products: Products | None = None
        self.was_single = self.is_rough = False

    def sweep(self, point: Floats | None, last_step: Floats | None, is_far: bool) -> Sweep:
        self.was_single = self.is_wide and is_far and last_step is None
        sweep = self.likelihood.sweep(point, last_step, self.was_single)
        if self.was_single and not sweep.is_usable and np.isfinite(sweep.deviance):
            self.is_wide = False
            return self.sweep(point, last_step, is_far)
        return sweep

    def factor(self, point: Floats | None, products: Products | None) -> Decomposition:
        """Of the latest sweep."""
        design, found = self.likelihood.rows.design, None
        if products and (self.was_single or (self.first and not self.first.is_delicate)):
            found = decompose_roughly(design, products)
        if self.was_single and (found is None or not self._suits_single(found)):
            self.is_wide, found = False, None
        self.exact_products = None if self.was_single else products
        self.is_rough = found is not None
        found = found or self._accurate_factor(point)
        self.first = self.first or found
        return found

    def _suits_single(self, found: Decomposition) -> bool:
        shares = self.likelihood.rows.design.layout.varying_shares
        return bool(found.triangle.inflation < _SINGLE_INFLATION and shares.min() > 1e-10)

    def last_factor(self, point: Floats | None, found: Decomposition) -> Decomposition:
        """The latest factor, made again if it is rough and proves inaccurate."""
        if not self.is_rough or (
            self.exact_products and found.triangle.inflation <= TOLERATED_INFLATION
        ):
            return found
        return self._accurate_factor(point)

    def _accurate_factor(self, point: Floats | None) -> Decomposition:
        aliased = self.first.triangle.aliased if self.first else None
        return self.likelihood.decomposed(point, self.exact_products, aliased)


def _iterate(
    likelihood: Likelihood, control: Control, point: Floats | None, descends: bool
) -> tuple[Estimates | None, bool]:
    """The estimates, and whether the path left the model's range or ended above its lowest."""
    steps = _Steps(likelihood)
    current = steps.sweep(point, None, is_far=control.maxit > 2)
    if not current.is_usable:
        return None, True
    first = found = steps.factor(point, current.products)
    if point is not None:  # Hand the share of aliased columns to those that they depend on.
        point = point - first.triangle.null_space @ point[first.triangle.aliased]
    # R adds 0.1 to the deviance in its test, which stops at once on a response in tiny units.
    noise = 1e-12 * float(np.vdot(first.effects, first.effects)) + 1e-300
    lowest, converged = np.inf, False

    def tolerance(deviance: float) -> float:
        floor = 0.1 if likelihood.family.fixed_dispersion else min(0.1, 100 * deviance + noise)
        return control.epsilon * (abs(deviance) + floor)

    for iteration in range(1, control.maxit + 1):
        if iteration > 1:
            found = steps.factor(point, current.products)
        before, effects, negligible = point, found.effects[:, 0], tolerance(current.deviance)
        step, gain = found.triangle.solve(effects), effects @ effects
        looks_last = gain < negligible or iteration == control.maxit
        # Each gain is about the square of the last, so this foretells that the next is not last.
        is_far = bool(gain**2 > negligible * current.deviance)
        for _ in range(_MOST_HALVINGS):
            point = step if before is None else before + step
            reached = steps.sweep(point, step if looks_last else None, is_far)
            rise = reached.deviance - current.deviance
            if reached.is_usable and not (descends and rise > negligible):
                break
            if before is None:
                return None, True
            step = step / 2
        else:
            return None, True
        current, lowest = reached, min(lowest, reached.deviance)
        if converged := bool(abs(rise) < tolerance(current.deviance)):
            break
    assert point is not None
    found = steps.last_factor(before, found)
    raw, deviance = likelihood.rows.design.layout.to_raw(point), max(current.deviance, 0.0)
    estimates = Estimates(found, point, raw, deviance, before, iteration, converged)
    if deviance > lowest + 1e3 * tolerance(lowest) + 1e-6:
        return estimates, True
    if control.finds_separation and (sides := sides_of(likelihood.family)):
        movement = current.movement or likelihood.sweep(point, step).movement
        if movement and movement.size > STILL_MOVING:
            at, along = point[:, None], step[:, None]
            infinite = infinite_coefficients(likelihood.rows, first, sides, at, along)
            estimates = replace(estimates, infinite=infinite)
    return estimates, False
