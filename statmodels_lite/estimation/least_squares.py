"""Weighted least squares, refined where rounding could show."""

from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

import numpy as np

from ..data.blocks import Block
from ..data.rows import Rows
from ..numerics import exact
from ..numerics.arrays import EPSILON, Floats, column_squares
from .decomposition import (
    TOLERATED_INFLATION,
    Decomposition,
    decompose,
    prior_root,
    tolerated_inflation,
)

_MOST_REFINEMENTS = 4
# Residuals this small in their squares, beside the fitted values, have under 8 digits in float64.
_PERFECT = 1e16
# From here on, even reflections may leave under 9 digits.
_EXTREME_INFLATION = 1e14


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

    # Rounding is relative to the terms that add up to the fitted values, which may cancel.
    terms = np.sqrt(column_squares(triangle.root)) * triangle.solve(effects)
    magnitude, tolerated = terms @ terms + effects @ effects, tolerated_inflation(rows, True)
    if tolerated < TOLERATED_INFLATION:
        # An intercept far below the residual noise needs no more digits than that has.
        intercept = np.abs(estimates.coefficients[:1]).sum() + np.sqrt(residual_squares / rows.size)
        cancels = np.abs(layout.shifts) @ np.abs(working) + abs(centre) > tolerated * intercept
        if decomposition.is_delicate or cancels or magnitude >= tolerated * residual_squares:
            return _refined_exactly(rows, estimates)
    elif magnitude >= _PERFECT * residual_squares or triangle.inflation > _EXTREME_INFLATION:
        return _refined_exactly(rows, estimates)
    elif magnitude >= tolerated * residual_squares:
        return _refined(rows, estimates, centre)
    return estimates


def _refined(rows: Rows, estimates: Estimates, centre: float) -> Estimates:
    """Regress the residuals on the design once more, which gives the accuracy of reflections."""
    triangle, centred = estimates.decomposition.triangle, estimates.working.copy()
    centred[:1] -= centre

    def sums(block: Block) -> tuple[float, Floats]:
        residuals = block.y - (centre + block.offset) - block.times(centred)
        return block.total(residuals**2), block.project(block.weighted(residuals))

    squares, products = rows.fold(sums)
    effects = triangle.rotate(products)
    working = estimates.working + triangle.solve(effects)
    return _corrected(estimates, working, rows.design.layout.to_raw(working), squares, effects)


def _refined_exactly(rows: Rows, estimates: Estimates) -> Estimates:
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
        step, working = triangle.solve(effects), coefficients.copy()
        if layout.is_shifted:
            working[0] = Fraction(working[0]) + shifts @ [Fraction(b) for b in coefficients]
        before, coefficients = coefficients, coefficients + layout.unshifted(step)
        # Each step gains the digits that the factor has, so a small one leaves nothing to gain.
        is_small = triangle.inflation < TOLERATED_INFLATION and effects @ effects <= squares / 2
        is_lost = (np.abs(coefficients - before) <= 2 * EPSILON * np.abs(before)).all()
        if is_small or (is_lost and effects @ effects <= squares / 2):
            break
    return _corrected(estimates, working + step, coefficients / layout.units, squares, effects)


def _corrected(
    estimates: Estimates, working: Floats, coefficients: Floats, squares: float, gain: Floats
) -> Estimates:
    """`squares` is the deviance before the last correction, whose effects are `gain`."""
    deviance = max(float(squares - gain @ gain), 0.0)
    return replace(estimates, working=working, coefficients=coefficients, deviance=deviance)
