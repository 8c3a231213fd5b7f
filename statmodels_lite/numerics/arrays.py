"""Names for the kinds of array. A matrix of data has one row per column of the design."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import tolerances

Array = NDArray[Any]
Floats = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]

EPSILON = float(np.finfo(float).eps)
# A central difference with this relative step leaves about ten digits.
DIFFERENCE_STEP = EPSILON ** (1 / 3)


_FEW_ROWS, _SMALL_PRODUCT = 16, 900_000


def column_squares(matrix: Floats) -> Floats:
    return np.einsum("ij,ij->j", matrix, matrix)


def gram(rows: Floats) -> Floats:
    """rows @ rows.T. For a few long rows, BLAS is several times faster at a general product."""
    count, size = rows.shape
    if not (1 < count <= _FEW_ROWS and size > 2_000):
        return np.dot(rows, rows.T)
    result, step = np.zeros((count, count)), _SMALL_PRODUCT // count**2
    for start in range(0, size, step):
        result[1:] += rows[1:, start : start + step] @ rows[:, start : start + step].T
    result[0] = result[:, 0]
    result[0, 0] = rows[0] @ rows[0]
    return result


def softmax(scores: Floats) -> Floats:
    """Probabilities from log scores (classes × rows), without overflow."""
    odds = np.exp(scores - scores.max(axis=0))
    odds /= odds.sum(axis=0)
    return odds


def row_norms(matrix: Floats) -> Floats:
    """Safe from overflow and underflow, in any units."""
    largest = np.abs(matrix).max(axis=1, initial=0)
    scaled = matrix / np.where(largest > 0, largest, 1)[:, None]
    return np.sqrt(np.einsum("ij,ij->i", scaled, scaled)) * largest


def is_whole(values: Floats) -> Mask:
    return np.abs(values - np.rint(values)) <= tolerances.WHOLE


def group_sums(values: Floats, groups: Ints | None, count: int) -> Floats:
    """Each row of a matrix, summed within the groups of its columns. None is one group."""
    if groups is None:
        return values.sum(axis=1, keepdims=True)
    return np.array([np.bincount(groups, row, count) for row in values], float).reshape(-1, count)
