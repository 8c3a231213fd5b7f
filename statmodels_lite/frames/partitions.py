"""Dask frames: each partition is a table. This is the only file that knows Dask."""

import io
import operator
import pickle
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

lazy from cloudpickle import Pickler  # type: ignore[import-untyped]
lazy from dask import delayed
lazy from dask.base import get_scheduler
lazy from distributed import as_completed

from ..numerics import parallel
from ..numerics.progress import progress_bar
from .in_memory import Frame, HoldsRows, in_memory

_FAN_IN = 8


@dataclass(frozen=True, eq=False)
class Partitions(HoldsRows):
    reader: ClassVar[str] = "pandas"
    stored_index: ClassVar[tuple[str, ...]] = ()
    frame: Any

    @cached_property
    def _columns(self) -> dict[str, Any]:
        return {str(name): name for name in self.frame.columns}

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self._columns)

    @property
    def index_names(self) -> list[Any]:
        return list(self.frame._meta.index.names)

    def has(self, name: str) -> bool:
        return name in self._columns

    def is_numeric(self, name: str) -> bool:
        return self.frame.dtypes[self._columns[name]].kind in "iuf"

    def empty(self, names: Iterable[str]) -> Any:
        """A pandas frame with these columns and no rows."""
        return self._only(names)._meta

    def _only(self, names: Iterable[str]) -> Any:
        wanted = [self._columns[name] for name in list(names) or self.names[:1]]
        try:
            self.frame[wanted].simplify()
        except ValueError:  # Dask cannot always move a choice of columns before `categorize`.
            return self.frame.map_partitions(operator.itemgetter(wanted))
        return self.frame[wanted]

    def may_merge(self, names: Iterable[str]) -> bool:
        """Dask merges partitions by how few columns are read, in all that is computed together."""
        return self._only(names).optimize().npartitions != self.frame.npartitions

    def fold(self, names: Iterable[str], function: Callable[[Frame], Any]) -> Any:
        """Merge the function of each partition in a tree, on the active scheduler."""
        task = delayed(_Task(function), name="statmodels-lite", traverse=False, pure=False)
        level = [task(partition) for partition in self._only(names).to_delayed()]
        first_merges = level = _merged(level)
        while len(level) > 1:
            level = _merged(level)
        return _compute(level[0], first_merges)

    def map(self, names: Iterable[str], function: Callable[[Frame], Any], meta: Any) -> Any:
        return self._only(names).map_partitions(
            _Task(function, meta), meta=meta, enforce_metadata=False
        )


def _merged(results: Sequence[Any]) -> list[Any]:
    starts = range(0, len(results), _FAN_IN)
    return [delayed(parallel.merge_all)(results[start : start + _FAN_IN]) for start in starts]


def _compute(result: Any, milestones: Sequence[Any]) -> Any:
    client: Any = getattr(get_scheduler(), "__self__", None)
    with progress_bar("Pass over the partitions", len(milestones)) as bar:
        if hasattr(client, "as_current"):
            futures = client.compute([result, *milestones], optimize_graph=False)
            final, pending = futures[0], as_completed(futures[1:])
            del futures  # The cluster can free a sum only when no future refers to it.
            for _ in pending:
                bar.update()
            return final.result()
        keys = {milestone.key for milestone in milestones}
        after_task = (None, None, None, lambda key, *_: bar.update(key in keys), None)
        with parallel.one_blas_thread():
            return result.compute(callbacks=[after_task], optimize_graph=False)


class _Task:
    """A function of a table, packed once. The training data of any fit in it stays behind."""

    def __init__(self, function: Callable[[Frame], Any], if_empty: Any = None) -> None:
        class WithoutFrames(Pickler):  # type: ignore[misc]
            def reducer_override(self, value: Any) -> Any:
                if isinstance(value, HoldsRows):
                    return type(None), ()
                return super().reducer_override(value)

        WithoutFrames(stream := io.BytesIO()).dump(function)
        self.packed, self.if_empty = stream.getvalue(), if_empty

    def __call__(self, partition: Any) -> Any:
        if not len(partition):
            return self.if_empty
        with parallel.as_worker(), parallel.one_blas_thread():
            return pickle.loads(self.packed)(in_memory(partition, keep=False))


def as_frame(data: Any, keep: bool = True) -> Frame | Partitions:
    if isinstance(data, Frame | Partitions):
        return data
    dask = sys.modules.get("dask.dataframe")
    if dask and isinstance(data, dask.DataFrame):
        return Partitions(data.copy())
    return in_memory(data, keep)
