"""Sums and products with twice the precision of float64, for refining least squares.

A value is a pair (high, low) whose exact sum is the number meant.
"""

from fractions import Fraction
from typing import Any

import numpy as np

from .arrays import Array, Floats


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


def _total(high: Floats, low: Floats, axis: int) -> tuple[Floats, Floats]:
    # Rounded to a grid this coarse, the high parts add up without error.
    largest = np.abs(high).max(axis=axis, keepdims=True, initial=0)
    grid = np.ldexp(1.0, np.frexp(largest * (high.shape[axis] + 2))[1])
    coarse = (grid + high) - grid
    return coarse.sum(axis=axis), ((high - coarse) + low).sum(axis=axis)


def residuals(y: Floats, columns: Floats, coefficients: Floats) -> tuple[Floats, Floats]:
    coarse, rest = _total(*two_product(columns, -coefficients[:, None]), axis=0)
    high, error = two_sum(y, coarse)
    return two_sum(high, rest + error)


def products(columns: Floats, high: Floats, low: Floats) -> Array:
    """Each column's inner product as a fraction, so that adding up the blocks loses nothing."""
    coarse, rest = _total(*two_product(columns, high), axis=1)
    pairs = zip(coarse.tolist(), (rest + np.dot(columns, low)).tolist())
    return np.array([Fraction(a) + Fraction(b) for a, b in pairs])
