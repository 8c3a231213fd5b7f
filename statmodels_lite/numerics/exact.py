"""Sums and products with twice the precision of float64, for refining least squares.

A value is a pair (high, low) whose exact sum is the number meant.
"""

from fractions import Fraction
from typing import Any

import numpy as np

from .arrays import Floats


def _halves(x: Any) -> tuple[Any, Any]:
    """Veltkamp's split into two numbers of 26 bits, whose products are exact."""
    scaled = (2.0**27 + 1) * x
    high = scaled - (scaled - x)
    return high, x - high


def two_product(a: Any, b: Any) -> tuple[Any, Any]:
    product = a * b
    (a1, a2), (b1, b2) = _halves(a), _halves(b)
    return product, ((a1 * b1 - product) + a1 * b2 + a2 * b1) + a2 * b2


def two_sum(a: Any, b: Any) -> tuple[Any, Any]:
    total = a + b
    part = total - a
    return total, (a - (total - part)) + (b - part)


def residuals(y: Floats, columns: Floats, coefficients: Floats) -> tuple[Floats, Floats]:
    high, low = y, np.zeros_like(y)
    for column, coefficient in zip(columns, coefficients):
        product, product_error = two_product(column, -coefficient)
        high, sum_error = two_sum(high, product)
        low += product_error + sum_error
    return two_sum(high, low)


def dot(column: Floats, high: Floats, low: Floats) -> Fraction:
    """The inner product as a fraction, so that adding up the blocks loses nothing."""
    products, errors = two_product(column, high)
    # Rounded to a grid this coarse, the products add up without error.
    grid = np.ldexp(1.0, np.frexp(np.abs(products).max() * (len(column) + 2))[1])
    coarse = (grid + products) - grid
    rest = ((products - coarse) + errors).sum() + np.dot(column, low)
    return Fraction(coarse.sum()) + Fraction(rest)
