"""The check that fits describe the same rows, without which they do not compare."""

from collections.abc import Sequence

import numpy as np

from ..data.blocks import Block
from ..data.chunks import Chunk
from ..errors import DataError
from ..estimation.records import Model
from ..numerics.arrays import Floats


def _agree(first: Model, other: Model, weighted: bool) -> bool:
    """Row by row in memory. Partitions are compared by their sums and the response's name."""

    def outcome(block: Block) -> Floats:
        return np.array([block.y, (block.weighted(1.0) if weighted else 1) + 0 * block.y])

    def sums(block: Block) -> Floats:
        sizes = np.abs(outcome(block))
        return sizes @ sizes.T

    a, b = first.rows.available, other.rows.available
    if not (isinstance(a, Chunk) and isinstance(b, Chunk)):
        is_close = np.allclose(first.rows.fold(sums, 0), other.rows.fold(sums, 0), 1e-9, 0)
        return is_close and first.design.response == other.design.response
    everyone = np.arange(a.table.size)
    if a.table.size == b.table.size and not np.array_equal(a.used(everyone), b.used(everyone)):
        return False
    ours, theirs = (fit.rows.gather(outcome, 2, 0) for fit in (first, other))
    return np.array_equal(ours, theirs) or np.allclose(ours, theirs, rtol=1e-10, atol=0)


def different_responses(first: Model, other: Model) -> DataError:
    return DataError(f"The responses differ: {first.design.response} and {other.design.response}.")


def check_same_rows(fits: Sequence[Model], weighted: bool = True) -> None:
    first, remedy = fits[0], "Fit all to the same complete rows, as with data.dropna()."
    for other in fits[1:]:
        if other.rows.size != first.rows.size:
            raise DataError(f"The fits use {first.rows.size} and {other.rows.size} rows. {remedy}")
        if _agree(first, other, weighted):
            continue
        if first.design.response != other.design.response:
            raise different_responses(first, other)
        raise DataError(f"The fits use different rows, row orders, responses or weights. {remedy}")
