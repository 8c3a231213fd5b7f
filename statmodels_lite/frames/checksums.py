"""Notice when the rows behind a fit have changed, without keeping a copy of them."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from typing import Any

import numpy as np

from ..errors import DataError
from ..formula.values import Factor, Matrix, Value
from ..numerics import parallel
from ..numerics.arrays import Array, Floats, Mask

# Beyond the least, BLAS would wake threads of its own. The most still fits the cache.
_SCAN_ROWS = (10_000, 65_536)
_WEIGHTS = np.random.default_rng(0).uniform(1, 2, _SCAN_ROWS[1])
_ODD = np.uint64(0x9E3779B97F4A7C15)


def _arrays(value: Value) -> Sequence[Array]:
    if isinstance(value, np.ndarray):
        return (value,)
    if isinstance(value, Matrix):
        return value.columns
    return (value.codes if isinstance(value, Factor) else value.values,)


def scan(columns: Sequence[Array], size: int) -> tuple[Floats, Mask]:
    """Sums under random weights, as stretches of rows × columns, and which columns are ordinary.

    Any edit changes such a sum, and one of moderate size rules out NaN, infinity and extreme units.
    """

    def of_stretch(rows: slice) -> Floats:
        weights = _WEIGHTS[: rows.stop - rows.start]
        plain = np.array([weights.dot(column[rows]) for column in columns], float)
        finite = plain.copy()
        for j in np.flatnonzero(~np.isfinite(plain)).tolist():
            finite[j] = weights.dot(np.nan_to_num(columns[j][rows], nan=np.e, posinf=3, neginf=-3))
        return np.array([plain, finite])

    stretches = parallel.slices(0, size, max(_SCAN_ROWS[0], min(size // 2 + 1, _SCAN_ROWS[1])))
    # The number of BLAS threads would change the rounding.
    with parallel.one_blas_thread() if len(stretches) > 1 else nullcontext():
        sums = np.array(parallel.each(of_stretch, stretches))
    sizes = np.abs(sums[:, 0]).max(axis=0)
    return sums[:, 1], (sizes > 1e-30) & (sizes < 1e30)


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
        sums, ordinary = scan(list(arrays.values()), size)
        for (key, array), own, is_ordinary in zip(arrays.items(), sums.T, ordinary.tolist()):
            checksum = own.tobytes()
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
