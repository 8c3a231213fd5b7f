"""Weighted least squares, refined where rounding could show."""

from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

import numpy as np

from ..numerics import exact, tolerances
from ..numerics.arrays import EPSILON, Floats, column_squares
from .blocks import Block
from .factor import (
    Factorisation,
    factorise,
    tolerated_inflation,
)
from .rows import Rows
from .separation import NO_SEPARATION, Separation

_MOST_REFINEMENTS = 4


@dataclass(frozen=True, eq=False)
class Solution:
    """What a regression has learned. Aliased columns have the coefficient 0 here."""

    factor: Factorisation
    point: Floats
    coefficients: Floats  # the user's, which may have more digits than the point gives
    deviance: float
    # A glm's covariance uses the weights at this point, or at the starting means if None.
    weighted_at: Floats | None = None
    iterations: int = 0
    converged: bool = True
    separation: Separation = NO_SEPARATION
    on_boundary: bool = False  # of the means that the family allows


def least_squares(rows: Rows) -> Solution:
    design, layout = rows.design, rows.layout
    response = layout.measures.get(design.response)
    centre = response.centres[0] * response.units[0] if response and design.intercept else 0.0

    def weighting(block: Block) -> tuple[Floats | None, list[Floats]]:
        return block.root_weights, [block.y - (centre + block.offset)]

    factor = factorise(rows, weighting, exacting=True)
    triangle, effects = factor.triangle, factor.effects[:, 0]
    residual_squares = max(float(factor.residual[0, 0]), 0)
    working = triangle.solve(effects)
    working[:1] += centre
    solution = Solution(factor, working, layout.to_raw(working), residual_squares)

    # Rounding is relative to the terms that add up to the fitted values, which may cancel.
    terms = np.sqrt(column_squares(triangle.root)) * triangle.solve(effects)
    magnitude, tolerated = terms @ terms + effects @ effects, tolerated_inflation(rows, True)
    if tolerated < tolerances.INFLATION:
        # An intercept far below the residual noise needs no more digits than that has.
        intercept = np.abs(solution.coefficients[:1]).sum() + np.sqrt(residual_squares / rows.size)
        cancels = np.abs(layout.shifts) @ np.abs(working) + abs(centre) > tolerated * intercept
        if factor.is_delicate or cancels or magnitude >= tolerated * residual_squares:
            return _refined_exactly(rows, solution)
        return solution
    if triangle.inflation > tolerances.EXTREME_INFLATION:
        return _refined_exactly(rows, solution)
    if magnitude >= tolerated * residual_squares:
        # Until it is refined, the deviance of a perfect fit is rounding, of any size.
        solution = _refined(rows, solution, centre)
        if magnitude >= tolerances.PERFECT_FIT * solution.deviance:
            return _refined_exactly(rows, solution)
    return solution


def _refined(rows: Rows, solution: Solution, centre: float) -> Solution:
    """Regress the residuals on the design once more, which gives the accuracy of reflections."""
    triangle, centred = solution.factor.triangle, solution.point.copy()
    centred[:1] -= centre

    def sums(block: Block) -> tuple[float, Floats]:
        residuals = block.y - (centre + block.offset) - block.times(centred)
        return block.total(residuals**2), block.project(block.weighted(residuals))

    squares, products = rows.fold(sums)
    effects = triangle.rotate(products)
    working = solution.point + triangle.solve(effects)
    return _corrected(solution, working, rows.layout.to_raw(working), squares, effects)


def _refined_exactly(rows: Rows, solution: Solution) -> Solution:
    """Correct the coefficients by residuals and their products with X that are nearly exact."""
    layout, triangle = rows.layout, solution.factor.triangle
    coefficients = layout.unshifted(solution.point)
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
        is_small = triangle.inflation < tolerances.INFLATION and effects @ effects <= squares / 2
        is_lost = (np.abs(coefficients - before) <= 2 * EPSILON * np.abs(before)).all()
        if is_small or (is_lost and effects @ effects <= squares / 2):
            break
    return _corrected(solution, working + step, coefficients / layout.units, squares, effects)


def _corrected(
    solution: Solution, working: Floats, coefficients: Floats, squares: float, gain: Floats
) -> Solution:
    """`squares` is the deviance before the last correction, whose effects are `gain`."""
    deviance = max(float(squares - gain @ gain), 0.0)
    return replace(solution, point=working, coefficients=coefficients, deviance=deviance)
