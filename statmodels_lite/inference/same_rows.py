"""The check that fits describe the same rows, without which they do not compare."""

from collections.abc import Sequence

import numpy as np

from ..engine.blocks import Block
from ..errors import DataError, FitError
from ..numerics import tolerances
from ..numerics.arrays import Floats
from .capabilities import HasLikelihood
from .model import Model


def _agree(first: Model, other: Model, weighted: bool) -> bool:
    """Row by row in memory. Partitions are compared by their sums and the response's name."""

    def outcome(block: Block) -> Floats:
        return np.array([block.y, (block.weighted(1.0) if weighted else 1) + 0 * block.y])

    def sums(block: Block) -> Floats:
        sizes = np.abs(outcome(block))
        return sizes @ sizes.T

    a, b = first.rows, other.rows
    if not (a.is_in_memory and b.is_in_memory):
        is_close = np.allclose(a.fold(sums, 0), b.fold(sums, 0), tolerances.TIE, 0)
        return is_close and first.design.response == other.design.response
    if a.data_size == b.data_size and not np.array_equal(a.positions, b.positions):
        return False
    ours, theirs = a.gather(outcome, 2, 0), b.gather(outcome, 2, 0)
    return np.array_equal(ours, theirs) or np.allclose(ours, theirs, tolerances.TIE, 0)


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


def check_same_footing(fits: Sequence[HasLikelihood]) -> None:
    if len({fit.footing for fit in fits}) > 1:
        raise FitError(
            "A REML criterion compares only with that of the same fixed effects. Fit with "
            "reml=False, "
            "or use anova, which refits."
        )
