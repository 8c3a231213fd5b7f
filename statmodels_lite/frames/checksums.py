"""Notice when the rows behind a fit have changed, without copying large columns."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..errors import DataError
from ..formula.values import Factor, Matrix, Value
from ..numerics import parallel
from ..numerics.arrays import Array

# Beyond the least, BLAS would wake threads of its own. The most still fits the cache.
_SCAN_ROWS = (10_000, 65_536)
_ORDINARY = (1e-30, 1e30)
_WEIGHTS = np.random.default_rng(0).uniform(1, 2, _SCAN_ROWS[1])
_ODD = np.uint64(0x9E3779B97F4A7C15)


def _arrays(value: Value) -> Sequence[Array]:
    if isinstance(value, np.ndarray):
        return (value,)
    if isinstance(value, Matrix):
        return value.columns
    return (value.codes if isinstance(value, Factor) else value.values,)


def scan(columns: Sequence[Array], size: int) -> tuple[Any, list[bool]]:
    """Sums under random weights, as stretches of rows × columns, and which columns are ordinary.

    Any edit changes such a sum, and one of moderate size rules out NaN, infinity and extreme units.
    """

    def of_stretch(rows: slice) -> list[list[float]]:
        weights = _WEIGHTS[: rows.stop - rows.start]
        plain = [float(weights.dot(column[rows])) for column in columns]
        finite = [
            total if math.isfinite(total) else weights.dot(_made_finite(column[rows]))
            for total, column in zip(plain, columns)
        ]
        return [plain, finite]

    if size <= _SCAN_ROWS[0]:
        with np.errstate(all="ignore"):
            plain, finite = of_stretch(slice(0, size))
        return [finite], [_ORDINARY[0] < abs(total) < _ORDINARY[1] for total in plain]
    stretches = parallel.slices(0, size, max(_SCAN_ROWS[0], min(size // 2 + 1, _SCAN_ROWS[1])))
    with parallel.one_blas_thread():  # The number of BLAS threads would change the rounding.
        sums = np.array(parallel.each(of_stretch, stretches))
    sizes = np.abs(sums[:, 0]).max(axis=0)
    return sums[:, 1], ((sizes > _ORDINARY[0]) & (sizes < _ORDINARY[1])).tolist()


def _made_finite(values: Array) -> Array:
    return np.nan_to_num(values, nan=np.e, posinf=3, neginf=-3)


class Watch:
    """The columns that were read from a frame whose memory the caller may still write to."""

    def __init__(self) -> None:
        self._known: dict[tuple[str, int], tuple[Array, bytes, bool]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Watch, ()  # A pickled frame owns its memory.

    def record(self, values: Mapping[str, Value], size: int) -> None:
        """Remember columns, and refuse any that were read before with other values."""
        arrays = {(name, j): a for name, v in values.items() for j, a in enumerate(_arrays(v))}
        self._compare(arrays, size)

    def verify(self, size: int) -> None:
        self._compare({key: known[0] for key, known in list(self._known.items())}, size)

    def ordinary(self) -> set[int]:
        """The ids of the arrays that are known to need no second look."""
        return {id(array) for array, _, is_ordinary in list(self._known.values()) if is_ordinary}

    def _compare(self, arrays: dict[tuple[str, int], Array], size: int) -> None:
        if size <= _SCAN_ROWS[0]:  # A copy of so few is quicker than their sums.
            found = [(array.tobytes(), False) for array in arrays.values()]
        else:
            sums, ordinary = scan(list(arrays.values()), size)
            found = [(own.tobytes(), flag) for own, flag in zip(sums.T, ordinary)]
        for (key, array), (checksum, is_ordinary) in zip(arrays.items(), found):
            if key in self._known and self._known[key][1] != checksum:
                raise DataError(
                    f"The column {key[0]} was edited in place after the model was fitted, through "
                    "an array that shares the frame's memory. Fit again, or fit to a copy."
                )
            self._known[key] = array, checksum, is_ordinary


def checksum_in_any_order(values: Sequence[Value], size: int) -> int:
    """Of the rows of a partition. Modulo 2⁶⁴, these add up alike however the rows are dealt."""
    total, columns = 0, [array for value in values for array in _arrays(value)]
    for rows in parallel.slices(0, size, _SCAN_ROWS[1]):
        hashes = np.ones(rows.stop - rows.start, np.uint64)
        for column in columns:
            hashes += np.asarray(column[rows], dtype=float).view(np.uint64)
            hashes *= _ODD
        for _ in range(2):
            hashes ^= hashes >> np.uint64(32)
            hashes *= _ODD
        total += int(hashes.sum())
    return total % 2**64
