"""Dealing rows, or the cases that they stand for, into folds."""

from typing import Any, NamedTuple

import numpy as np

from ..errors import ArgumentError, check_number, warn
from ..numerics.arrays import Floats, Ints
from ..numerics.r_random import RRandom, as_stream

# Beyond this, cases are dealt by row and not one by one, so the folds are not R's.
MOST_LISTED_CASES = 10_000_000


class Folds(NamedTuple):
    """Pieces of rows. A row is one piece, unless its several cases were dealt apart."""

    row: Ints
    fold: Ints
    # Where rows were split: the cases that a piece counts for, and those that its fold holds out.
    cases: Floats | None = None
    held: Floats | None = None
    is_leave_one_out: bool = False


def _deal(n: int, k: int, seed: int | RRandom | None) -> Ints:
    if seed is None:
        return np.random.default_rng().permutation(n) % k
    # R takes the nearest number of folds that some fold size gives, and may leave some empty.
    usable = np.round(n / np.arange(1, n // 2 + 1))
    count = int(usable[np.abs(usable - k).argmin()])
    folds = as_stream(seed).sample(count * -(-n // count), n) % count
    if (dealt := np.count_nonzero(np.bincount(folds))) != k:
        warn(f"With {n} rows, R's folds number {dealt} rather than {k}, and so do these.")
    return folds


def draw_folds(rows: int, cases: Floats | None, k: Any, seed: int | RRandom | None) -> Folds:
    """With `cases`, the folds are those of the long data that repeats each row so often."""
    n, each = rows if cases is None else int(cases.sum()), np.arange(rows)
    if isinstance(k, str) and k != "loo":
        raise ArgumentError(f'k must be "loo" or a number of folds, not {k!r}.')
    if not isinstance(k, str):
        check_number('k, the number of folds unless it is "loo",', k, 2, n, whole=True)
    if k in ("loo", n):
        return Folds(each, each, cases, None if cases is None else np.ones(rows), True)
    k = int(k)
    if cases is None:
        return Folds(each, _deal(n, k, seed))
    if n <= MOST_LISTED_CASES:
        dealt = _deal(n, k, seed)
        width = int(dealt.max()) + 1
        cells, sizes = np.unique(
            np.repeat(each, cases.astype(int)) * width + dealt, return_counts=True
        )
        return Folds(cells // width, cells % width, sizes.astype(float), sizes.astype(float))
    generator = np.random.default_rng(
        None if seed is None else as_stream(seed).sample(2**30, 2, True)
    )
    table = generator.multinomial(cases.astype(int), np.full(k, 1 / k)).astype(float)
    row, fold = np.nonzero(table)
    return Folds(row, fold, table[row, fold], table[row, fold])


def stratified_folds(by_class: Floats, splits_rows: bool, count: int) -> Folds:
    """Deal the rows of each class in turn, with no chance. `by_class` is classes × rows."""
    order = np.argsort(by_class.argmax(axis=0), kind="stable")
    if not splits_rows:
        return Folds(np.arange(len(order)), np.argsort(order) % count)
    ends = np.cumsum(by_class.sum(axis=0)[order])
    dealt = np.ceil((np.append(0, ends)[:, None] - np.arange(count)) / count)
    table = np.diff(dealt, axis=0)[np.argsort(order)]
    row, fold = np.nonzero(table)
    return Folds(row, fold, table[row, fold], table[row, fold])


def grouped_folds(groups: Ints, cases: Floats | None, k: Any, seed: int | RRandom | None) -> Folds:
    """The groups are dealt as rows would be, and each row follows its group."""
    levels, codes = np.unique(groups, return_inverse=True)
    if len(levels) < (k if isinstance(k, int) else 2):
        raise ArgumentError(f'{len(levels)} groups are too few for k={k!r}. Lower k, or use "loo".')
    dealt = draw_folds(len(levels), None, k, seed)
    return Folds(np.arange(len(codes)), dealt.fold[codes], cases, cases)
