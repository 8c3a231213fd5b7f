"""The thread pool, and the rule by which the results of two blocks merge into one."""

import itertools
import os
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from ..errors import ModelError

_CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
_ASKED = os.environ.get("STATMODELS_LITE_THREADS", "").strip() or "0"
if not _ASKED.isdecimal():
    raise ModelError(f"STATMODELS_LITE_THREADS must be a whole number, not {_ASKED!r}.")
THREADS = int(_ASKED) or min(_CORES, 16)

_local = threading.local()
_blas_lock = threading.Lock()
_blas_holds: list[Any] = []


def merge(left: Any, right: Any) -> Any:
    """Add two results. Tuples and dicts add member by member, and None adds nothing."""
    if left is None or right is None:
        return right if left is None else left
    if isinstance(left, tuple):
        return getattr(left, "_make", tuple)(map(merge, left, right))
    if isinstance(left, dict):
        return {key: merge(left.get(key), right.get(key)) for key in left | right}
    return left + right


def merge_all(results: Iterable[Any]) -> Any:
    total = None
    for result in results:
        stop_if_abandoned()
        total = merge(total, result)
    return total


def stop_if_abandoned() -> None:
    """In a worker whose caller has failed or was interrupted, give the thread back."""
    if (abandoned := getattr(_local, "abandoned", None)) and abandoned.is_set():
        raise CancelledError


@dataclass(frozen=True)
class Largest:
    """A maximum and where it lies. A tie goes to the earlier block."""

    size: float
    where: Any = None

    def __add__(self, other: Largest) -> Largest:
        return other if other.size > self.size else self


@cache
def _pool(threads: int, process: int) -> ThreadPoolExecutor:
    """One pool per process, because a forked child inherits no threads."""
    return ThreadPoolExecutor(threads, "statmodels_lite")


@cache
def _blas() -> Any:
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Hold BLAS to one thread until the last of any overlapping callers has left."""
    with _blas_lock:
        _blas_holds.append(_blas_holds[0] if _blas_holds else _blas().limit(limits=1))
    try:
        yield
    finally:
        with _blas_lock:
            limit = _blas_holds.pop()
            if not _blas_holds:
                limit.restore_original_limits()


@contextmanager
def as_worker() -> Iterator[None]:
    """Mark this thread as one of many, so that its work is not spread again."""
    before, _local.busy = getattr(_local, "busy", False), True
    try:
        with np.errstate(all="ignore"):
            yield
    finally:
        _local.busy = before


def each[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item], spread: bool = True
) -> list[Result]:
    """The function of each item, in order. Numpy stays silent: callers judge their own NaNs."""
    if not spread or len(items) < 2 or THREADS < 2 or getattr(_local, "busy", False):
        with np.errstate(all="ignore"):
            return [function(item) for item in items]

    abandoned, batches = (
        threading.Event(),
        slices(0, len(items), max(len(items) // (4 * THREADS), 1)),
    )

    def work(some: slice) -> list[Result]:
        _local.abandoned = abandoned
        try:
            with as_worker():
                return [function(item) for item in items[some]]
        finally:
            _local.abandoned = None

    with one_blas_thread():
        try:
            results: Iterable[list[Result]] = _pool(THREADS, os.getpid()).map(work, batches)
        except RuntimeError:  # A pool takes no work once the main thread has ended.
            results = map(work, batches)
        try:
            return list(itertools.chain.from_iterable(results))
        finally:
            abandoned.set()


def slices(start: int, stop: int, most: int) -> list[slice]:
    """Nearly equal slices of at most so many rows. An empty range gives one empty slice."""
    count = max(-((start - stop) // most), 1)
    edges = [start + (stop - start) * i // count for i in range(count + 1)]
    return [slice(*pair) for pair in itertools.pairwise(edges)]


def shares(rows: int, least: int) -> list[slice]:
    """The rows split evenly among the threads, none with fewer than about `least`."""
    return slices(0, rows, max(-(-rows // THREADS), least))
