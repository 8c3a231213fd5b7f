"""The rows of a Dask frame, made afresh in every pass and checked against those of the fit."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ..design.chunks import Chunk, make_chunk
from ..design.frozen import Design
from ..design.recipe import Recipe
from ..errors import DataError
from ..frames.in_memory import Frame
from ..frames.partitions import Partitions


@dataclass(frozen=True, eq=False)
class LazyChunks:
    table: Partitions
    recipe: Recipe
    design: Design
    extra: Recipe | None = None  # further variables, whose gaps drop no rows
    extra_design: Design | None = None  # whose levels those have
    inputs: Recipe | None = None  # columns of the data that the blocks should give
    checksums: list[int] | None = None  # of the partitions that the model was fitted to

    def _chunk(self, table: Frame) -> tuple[Chunk, int]:
        columns = self.recipe.read(table)
        chunk = self.design.conform(make_chunk(table, self.recipe.evaluate(columns, table.size)))
        if self.extra:
            chunk = chunk.with_values(self.extra.evaluate(self.extra.read(table), table.size))
        if self.inputs:
            chunk = replace(chunk, inputs=self.inputs.read(table))
        if self.extra_design:
            chunk = self.extra_design.conform(chunk)
        return chunk, self.recipe.checksum(columns, table.size) if self.checksums else 0

    @property
    def _names(self) -> list[str]:
        recipes = filter(None, (self.recipe, self.extra, self.inputs))
        return list(dict.fromkeys(name for recipe in recipes for name in recipe.types))

    def fold[Result](self, function: Callable[[Chunk], Result]) -> Result:
        def of_partition(table: Frame) -> tuple[Result, int]:
            chunk, checksum = self._chunk(table)
            return function(chunk), checksum

        result, checksum = self.table.fold(self._names, of_partition) or (None, 0)
        if self.checksums and (checksum - sum(self.checksums)) % 2**64:
            raise _changed()
        return result  # type: ignore[return-value]

    def verify(self) -> None:
        self.fold(lambda chunk: None)

    def map(self, function: Callable[[Chunk], Any], meta: Any, also: Sequence[str]) -> Any:
        """Each partition is checked when it is computed. If Dask may merge them, all are now."""
        names, known = list(dict.fromkeys([*self._names, *also])), set(self.checksums or ())
        if known and self.table.may_merge(self.recipe.types):
            self.verify()
            known = set()

        def of_partition(table: Frame) -> Any:
            chunk, checksum = self._chunk(table)
            if known and checksum not in known:
                raise _changed()
            return function(chunk)

        return self.table.map(names, of_partition, meta)


def _changed() -> DataError:
    return DataError(
        "The Dask frame gives other rows than when the model was fitted: its files have changed, "
        "or it is computed at random. Fit to data.persist(), or write it to files first."
    )
