"""Compact letter displays, after Piepho (2004): means share a letter unless they differ."""

import numpy as np

from ..errors import ArgumentError
from ..numerics.arrays import Mask


def letter_groups(differ: Mask, letters: str) -> list[str]:
    """For each mean, its letters, with spaces where it lacks one."""
    count, groups = len(differ), [frozenset(range(len(differ)))]
    for mean in range(count):
        others = frozenset(np.flatnonzero(differ[mean]).tolist())
        split = {
            part
            for group in groups
            for part in (
                (group - {mean}, group - others) if mean in group and group & others else (group,)
            )
        }
        groups = [group for group in split if not any(group < other for other in split)]
        if len(groups) > 20 * len(letters):
            raise _too_few(letters)
    groups.sort(key=sorted)
    for group in groups[::-1]:  # A group whose pairs all share another letter says nothing.
        rest = [other for other in groups if other is not group]
        if all(any({i, j} <= other for other in rest) for i in group for j in group):
            groups = rest
    if len(groups) > len(letters):
        raise _too_few(letters)
    return [
        "".join(k if mean in group else " " for k, group in zip(letters, groups))
        for mean in range(count)
    ]


def _too_few(letters: str) -> ArgumentError:
    return ArgumentError(f"The display needs more than these {len(letters)} letters. Use pairs.")
