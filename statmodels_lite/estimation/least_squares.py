"""Weighted least squares, refined in double precision where rounding could show."""

from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

import numpy as np

from ..data.blocks import Block
from ..data.rows import Rows
from ..numerics import exact
from ..numerics.arrays import EPSILON, Floats
from .decomposition import Decomposition, decompose, prior_root, tolerated_inflation

_MOST_REFINEMENTS = 4


@dataclass(frozen=True, eq=False)
class Estimates:
    """What a regression has learned. Aliased columns have the coefficient 0 here."""

    decomposition: Decomposition
    working: Floats  # coefficients of the working columns
    coefficients: Floats
    deviance: float
    # A glm's covariance uses the weights at these coefficients, or at the starting means if None.
    weighted_at: Floats | None = None
    iterations: int = 0
    converged: bool = True
    infinite: tuple[int, ...] = ()
    on_boundary: bool = False  # of the means that the family allows


def least_squares(rows: Rows) -> Estimates:
    design, layout = rows.design, rows.design.layout
    response = layout.measures.get(design.response)
    centre = response.centres[0] * response.units[0] if response and design.intercept else 0.0

    def weighting(block: Block) -> tuple[Floats | None, list[Floats]]:
        return prior_root(block), [block.y - (centre + block.offset)]

    decomposition = decompose(rows, weighting, exacting=True)
    triangle, effects = decomposition.triangle, decomposition.effects[:, 0]
    residual_squares = max(float(decomposition.residual[0, 0]), 0)
    working = triangle.solve(effects)
    working[:1] += centre
    estimates = Estimates(decomposition, working, layout.to_raw(working), residual_squares)

    tolerated = tolerated_inflation(rows, exacting=True)
    # Rounding in the sum of squares is relative to all that the model explains.
    is_near_perfect = effects @ effects >= min(tolerated, 1e6) * residual_squares
    # An intercept far below the residual noise needs no more digits than that has.
    intercept = np.abs(estimates.coefficients[:1]).sum() + np.sqrt(residual_squares / rows.size)
    cancels = np.abs(layout.shifts) @ np.abs(working) + abs(centre) > tolerated * intercept
    # On many rows, digits beyond the ninth are not worth the time.
    is_inexact = (
        triangle.inflation > 1e12 if tolerated > 1e3 else decomposition.is_delicate or cancels
    )
    return _refined(rows, estimates) if is_near_perfect or is_inexact else estimates


def _refined(rows: Rows, estimates: Estimates) -> Estimates:
    """Correct the coefficients by residuals and their products with X that are nearly exact."""
    layout, triangle = rows.design.layout, estimates.decomposition.triangle
    coefficients = layout.unshifted(estimates.working)
    shifts = np.array([Fraction(shift) for shift in layout.shifts])

    def sums(block: Block) -> tuple[float, Any]:
        columns = block.matrix(shifted=False)
        high, low = exact.residuals(block.y - block.offset, columns, coefficients)
        squares = block.total(high * high)
        if block.weights is not None:
            high, error = exact.two_product(high, block.weights)
            low = low * block.weights + error
        return squares, exact.products(columns, high, low)

    for _ in range(_MOST_REFINEMENTS):
        squares, products = rows.fold(sums, 8 * layout.width)
        effects = triangle.rotate((products - shifts * products[:1]).astype(float))
        step = layout.unshifted(triangle.solve(effects))
        coefficients = coefficients + step
        if (np.abs(step) <= 2 * EPSILON * np.abs(coefficients)).all():
            break
        # Each step gains the digits that the factor has, so a small one leaves nothing to gain.
        if triangle.inflation < 1e6 and effects @ effects <= squares:
            break
    deviance = max(float(squares - effects @ effects), 0.0)
    return replace(estimates, coefficients=coefficients / layout.units, deviance=deviance)
