"""The rows of a model, wherever they are: fold a function over their blocks, or map one."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd

from ..errors import DataError, FitError
from ..numerics import parallel
from ..numerics.arrays import Floats
from .blocks import Block
from .chunks import Chunk, make_chunk
from .design import Design
from .partitions import Partitions
from .recipe import Recipe
from .tables import Table

Result = TypeVar("Result")

# A block should stay in the cache, yet be long enough to hide the cost of calling numpy.
BLOCK_VALUES = 400_000
BLOCK_ROWS = (4_096, 32_768)
COSTLY_BLOCK_ROWS = 512


@dataclass(frozen=True, eq=False)
class LazyChunks:
    """A chunk for each partition, made afresh in every pass."""

    table: Partitions
    recipe: Recipe
    design: Design
    extra: Recipe | None = None  # further variables, whose gaps drop no rows
    checksums: list[int] | None = None  # of the partitions that the model was fitted to

    def _chunk(self, table: Table) -> tuple[Chunk, int]:
        columns = self.recipe.read(table)
        chunk = self.design.conform(make_chunk(table, self.recipe.evaluate(columns, table.size)))
        if self.extra:
            chunk = chunk.with_values(self.extra.evaluate(self.extra.read(table), table.size))
        return chunk, self.recipe.checksum(columns, table.size) if self.checksums else 0

    @property
    def _names(self) -> list[str]:
        return list(self.recipe.types | (self.extra.types if self.extra else {}))

    def fold(self, function: Callable[[Chunk], Result]) -> Result:
        def of_partition(table: Table) -> tuple[Result, int]:
            chunk, checksum = self._chunk(table)
            return function(chunk), checksum

        result, checksum = self.table.fold(self._names, of_partition) or (None, 0)
        if self.checksums and (checksum - sum(self.checksums)) % 2**64:
            raise _changed()
        return result  # type: ignore[return-value]

    def verify(self) -> None:
        self.fold(lambda chunk: None)

    def map(self, function: Callable[[Chunk], Any], meta: Any, also: Sequence[str]) -> Any:
        """Each partition is checked when it is computed, if it is one of those that were fitted."""
        names, known = list(dict.fromkeys([*self._names, *also])), set(self.checksums or ())
        if known and self.table.count(names) != self.table.count(self.recipe.types):
            self.verify()
            known = set()

        def of_partition(table: Table) -> Any:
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


class Shape(NamedTuple):
    """A per-row result: a frame of `columns`, a categorical Series of `levels`, or a plain one."""

    columns: Sequence[str] | None = None
    levels: Sequence[Any] | None = None

    @property
    def size(self) -> int:
        return 1 if self.columns is None else len(self.columns)

    def labelled(self, values: Floats, index: Any) -> Any:
        if self.columns is not None:
            return pd.DataFrame(values.T, index, list(self.columns), copy=False)
        if self.levels is None:
            return pd.Series(values[0], index, copy=False)
        codes = np.fmax(values[0], -1).astype(np.min_scalar_type(-len(self.levels) - 1))
        return pd.Series(pd.Categorical.from_codes(codes, list(self.levels), validate=False), index)


@dataclass(frozen=True, eq=False)
class Rows:
    design: Design
    source: Chunk | LazyChunks | None  # None once a fit has been saved and loaded
    size: int = 0
    dropped: int = 0
    pads: bool = False  # whether per-row results hold NaN for dropped rows
    is_costly: bool = False  # whether a row is so much work that even few are worth sharing
    only_block: Block | None = None
    is_verified: bool = True  # whether the rows cannot have changed since they were last checked

    def using(self, design: Design) -> "Rows":
        return replace(self, design=design, only_block=None)

    def sparing_blas(self) -> AbstractContextManager[None]:
        """For work between passes. BLAS threads spin long after use, and would slow the next."""
        is_worth_it = self.size > BLOCK_ROWS[0] and 16 < self.design.layout.width < 2_000
        return parallel.one_blas_thread() if is_worth_it else nullcontext()

    def for_many_passes(self) -> "Rows":
        """For one thread. Rows that make a single block fill it only once."""
        source, block = self.available, None
        if isinstance(source, Chunk) and 0 < source.size <= self._block_rows(None):
            block = _whole(self.design, source)
            block.is_reused = True
        return replace(self, only_block=block, is_verified=True)

    def thinned(self, about: int) -> "Rows | None":
        """Evenly spread rows, if they are in memory."""
        if not isinstance(chunk := self.source, Chunk):
            return None
        positions = chunk.used(
            np.arange(chunk.table.size), slice(None, None, 1 + self.size // about)
        )
        return replace(
            self, source=replace(chunk, positions=positions), size=len(positions), only_block=None
        )

    @property
    def available(self) -> Chunk | LazyChunks:
        if self.source is None:
            raise FitError(
                "This needs the training rows, which a saved model does not hold. "
                "Pass new data where the function takes it, or fit the model again."
            )
        if not self.is_verified and isinstance(self.source, Chunk):
            self.source.table.verify()
        return self.source

    def verify(self) -> None:
        """Before a refit, which would read the frame afresh. On Dask it takes a pass."""
        if isinstance(source := self.available, LazyChunks):
            source.verify()

    def in_memory(self, purpose: str, alternative: str) -> Chunk:
        if not isinstance(source := self.available, Chunk):
            raise DataError(
                f"{purpose} needs all rows at once, which a Dask frame cannot give. {alternative}"
            )
        return source

    def _block_rows(self, width: int | None) -> int:
        if self.is_costly:
            return min(max(-(-self.size // parallel.THREADS), COSTLY_BLOCK_ROWS), BLOCK_ROWS[1])
        if width is None:
            width = self.design.layout.dense_width + 4 * len(self.design.layout.coded_terms)
        return min(max(BLOCK_VALUES // (width + 1), BLOCK_ROWS[0]), BLOCK_ROWS[1])

    def _over_blocks(
        self, chunk: Chunk, function: Callable[[Block], Result], block_rows: int
    ) -> Result:
        design = self.design
        if 0 < chunk.size <= block_rows:
            with np.errstate(all="ignore"):
                return function(self.only_block or _whole(design, chunk))

        def results(share: slice) -> Iterator[Result]:
            longest = min(block_rows, share.stop - share.start)
            buffer = np.empty((design.layout.dense_width + 1) * longest)
            for rows in parallel.slices(share.start, share.stop, block_rows) if longest else ():
                yield function(Block(design, chunk, rows, buffer))

        shares = parallel.shares(chunk.size, block_rows)
        return parallel.merge_all(parallel.each(lambda s: parallel.merge_all(results(s)), shares))

    def fold(
        self, function: Callable[[Block], Result], width: int | None = None, least_rows: int = 0
    ) -> Result:
        """Merge the function of every block. `width` is the values a row that it works on."""
        block_rows = max(self._block_rows(width), least_rows)
        return self.available.fold(lambda chunk: self._over_blocks(chunk, function, block_rows))

    def _gather(
        self, chunk: Chunk, function: Callable[[Block], Any], count: int, width: int | None
    ) -> Floats:
        values = np.empty((count, chunk.size))

        def store(block: Block) -> None:
            values[:, block.rows] = function(block)

        self._over_blocks(chunk, store, self._block_rows(width))
        return values

    def gather(
        self, function: Callable[[Block], Any], count: int = 1, width: int | None = None
    ) -> Floats:
        """So many values for each row in use, as count × rows."""
        chunk = self.in_memory(
            "This", "Fit the model to a sample, such as data.sample(frac=0.01).compute()."
        )
        return self._gather(chunk, function, count, width)

    def per_row(
        self,
        function: Callable[[Block], Any],
        columns: Sequence[str] | None = None,
        *,
        levels: Sequence[Any] | None = None,
        weighted_only: bool = False,
        width: int | None = None,
        beside: Sequence[str] = (),
    ) -> Any:
        """A Series, or a frame of `columns`, on the data's index. Lazy if the data is.

        With `levels`, the values are codes of a categorical. `weighted_only` leaves out the
        rows of weight zero. `beside` names columns of the data to put before the results.
        """
        shape = Shape(columns, levels)

        def of_chunk(chunk: Chunk) -> Any:
            values, positions = self._placed(chunk, function, shape.size, width)
            result = shape.labelled(values, chunk.index(positions))
            if beside:
                result = _beside(chunk.table.as_pandas(beside), positions, result)
            if weighted_only and self.design.has_weights:
                shown = self._placed(chunk, lambda block: block.weighted(1.0), 1, 0)[0][0] != 0
                return result if shown.all() else result[shown]
            return result

        source = self.available
        if isinstance(source, Chunk):
            return of_chunk(source)
        empty = source.table.empty(beside)
        meta = shape.labelled(np.empty((shape.size, 0)), empty.index)
        return source.map(of_chunk, _beside(empty, None, meta) if beside else meta, beside)

    def several_per_row(
        self, function: Callable[[Block], Any], shapes: Sequence[Shape]
    ) -> list[Any]:
        """Results that are stacked in one function's values. In memory, they take one pass."""
        edges = np.cumsum([0, *(shape.size for shape in shapes)])
        pieces = [
            (slice(start, stop), shape) for start, stop, shape in zip(edges, edges[1:], shapes)
        ]
        if isinstance(chunk := self.available, Chunk):
            values, positions = self._placed(chunk, function, edges[-1], None)
            return [
                shape.labelled(values[piece], chunk.index(positions)) for piece, shape in pieces
            ]

        def lazily(piece: slice, shape: Shape) -> Any:
            return self.per_row(
                lambda block: function(block)[piece], shape.columns, levels=shape.levels
            )

        return [lazily(*piece) for piece in pieces]

    def _placed(
        self, chunk: Chunk, function: Callable[[Block], Any], count: int, width: int | None
    ) -> tuple[Floats, Any]:
        """The values, padded if need be, and the positions of their rows in the table."""
        values = self._gather(chunk, function, count, width)
        if not self.pads or chunk.complete is None:
            return values, chunk.positions
        padded = np.full((count, len(chunk.complete)), np.nan)
        padded[:, chunk.complete] = values
        return padded, chunk.chosen

    def model_matrix(self) -> Any:
        layout = self.design.layout

        def raw(block: Block) -> Floats:
            matrix = block.matrix(shifted=False)
            return matrix * layout.units[:, None] if layout.is_scaled else matrix

        return self.per_row(raw, self.design.names, width=layout.width)


def _whole(design: Design, chunk: Chunk) -> Block:
    buffer = np.empty((design.layout.dense_width + 1) * chunk.size)
    return Block(design, chunk, slice(0, chunk.size), buffer)


def _beside(data: pd.DataFrame, positions: Any, results: pd.DataFrame) -> pd.DataFrame:
    """A result whose name the data has already gets broom's leading dot."""
    data = data if positions is None else data.iloc[positions]
    return data.assign(**{"." * (k in data) + k: v.to_numpy() for k, v in results.items()})
