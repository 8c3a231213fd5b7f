"""The rows of a model, wherever they are: fold a function over their blocks, or map one."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..design.chunks import Chunk
from ..design.frozen import Design
from ..errors import DataError, FitError
from ..formula.values import Factor, Logical, Matrix, Value, take
from ..frames.in_memory import Frame
from ..numerics import parallel
from ..numerics.arrays import Floats, Ints
from .blocks import Block
from .layout import Layout
from .lazy_chunks import LazyChunks

# A block should stay in the cache, yet be long enough to hide the cost of calling numpy.
BLOCK_VALUES = 400_000
BLOCK_ROWS = (4_096, 32_768)
COSTLY_BLOCK_ROWS = 512
# Until glibc has freed one large array, it hands each block's memory back to the system. Asking
# for it again would double the time of a fit to 15,000 rows.
np.empty(2**24, np.uint8)


class Shape(NamedTuple):
    """A per-row result: a frame of `columns` or a Series. With `levels`, the first holds codes."""

    columns: Sequence[str] | None = None
    levels: Sequence[Any] | None = None

    @property
    def size(self) -> int:
        return 1 if self.columns is None else len(self.columns)

    def labelled(self, values: Floats, index: Any) -> Any:
        first = values[0] if len(values) else None
        if self.levels is not None:
            codes = np.fmax(values[0], -1).astype(np.min_scalar_type(-len(self.levels) - 1))
            first = pd.Categorical.from_codes(codes, list(self.levels), validate=False)
        if self.columns is None:
            return pd.Series(first, index, copy=False)
        frame = pd.DataFrame(values.T, index, list(self.columns), copy=False)
        return frame if self.levels is None else frame.assign(**{self.columns[0]: first})


@dataclass(frozen=True, eq=False)
class Rows:
    """A design on some data. Statistics read it by `fold`, `per_row` and `gather`.

    Coefficients that multiply a block are a "point" in the engine's own coordinates.
    `coefficients` and `point` translate.
    """

    layout: Layout
    source: Chunk | LazyChunks | None  # None once a fit has been saved and loaded
    size: int = 0
    dropped: int = 0
    keeps_incomplete: bool = False  # whether per-row results hold NaN for dropped rows
    is_costly: bool = False  # whether a row is so much work that even few are worth sharing
    only_block: Block | None = None
    is_verified: bool = True  # whether the rows cannot have changed since they were last checked

    @property
    def design(self) -> Design:
        return self.layout.design

    def using(self, design: Design, dense: bool = False) -> Rows:
        """With `dense`, for a model that reads `Block.matrix` and so gains nothing from codes."""
        if design is self.design and not (dense and self.layout.coded_terms):
            return replace(self, only_block=None)
        layout = Layout(design, self.layout.keeps_codes and not dense)
        return replace(self, layout=layout, only_block=None)

    def coefficients(self, point: Floats) -> Floats:
        """The user's coefficients, along the first axis."""
        return self.layout.to_raw(point)

    def point(self, coefficients: Floats) -> Floats:
        return self.layout.to_working(coefficients)

    def column_values(self, values: Floats) -> Floats:
        """Values of a block's columns after the constant (last axis), as the user's."""
        return self.column_differences(values + self.layout.shifts[1:])

    @property
    def column_units(self) -> Floats:
        """What 1 in each column of a block is to the user."""
        return self.layout.units

    def column_differences(self, differences: Floats) -> Floats:
        return differences * self.layout.units[1:]

    @property
    def is_in_memory(self) -> bool:
        return isinstance(self.source, Chunk)

    @property
    def is_loaded(self) -> bool:
        return self.source is None

    @property
    def data_columns(self) -> tuple[str, ...]:
        return self.available.table.names

    def has_columns(self, names: Iterable[str]) -> bool:
        return all(map(self.available.table.has, names))

    def sparing_blas(self, equations: int = 1) -> AbstractContextManager[None]:
        """For work between passes. BLAS threads spin long after use, and would slow the next."""
        least = 16 if self.size > BLOCK_ROWS[0] else 100
        is_worth_it = least < equations * self.layout.width < 2_000
        return parallel.one_blas_thread() if is_worth_it else nullcontext()

    def for_many_passes(self) -> Rows:
        """For one thread. Rows that make a single block fill it only once."""
        source, block = self.available, None
        if isinstance(source, Chunk) and 0 < source.size <= self._block_rows(None):
            block = Block(self.layout, source, slice(0, source.size))
            block.is_reused = True
        return replace(self, only_block=block, is_verified=True)

    def thinned(self, about: int) -> Rows | None:
        """Evenly spread rows, if they are in memory."""
        return self.only(self.positions[:: 1 + self.size // about]) if self.is_in_memory else None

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

    def require_memory(self, purpose: str, alternative: str) -> None:
        if isinstance(self.source, LazyChunks):
            raise DataError(
                f"{purpose} needs all rows at once, which a Dask frame cannot give. {alternative}"
            )

    @property
    def _chunk(self) -> Chunk:
        self.require_memory("This", "Use a sample, such as data.sample(frac=0.01).compute().")
        chunk = self.available
        assert isinstance(chunk, Chunk)
        return chunk

    @property
    def positions(self) -> Ints:
        """Of the rows in use, in the data."""
        chunk = self._chunk
        return np.arange(chunk.size) if chunk.positions is None else chunk.positions

    @property
    def chosen_positions(self) -> Ints:
        """Of the rows in the subset, complete or not."""
        chunk = self._chunk
        return np.arange(chunk.table.size) if chunk.chosen is None else chunk.chosen

    @property
    def data_size(self) -> int:
        return self._chunk.table.size

    @property
    def index(self) -> Any:
        chunk = self._chunk
        return chunk.index(chunk.positions)

    def only(self, positions: Ints) -> Rows:
        """The rows at some positions in the data."""
        source = replace(self._chunk, positions=positions)
        return replace(self, source=source, size=len(positions), only_block=None)

    def variables(self) -> dict[str, Value]:
        """Each variable of the design, in the rows in use: R's model frame."""
        chunk, values = self._chunk, {}
        for label in self.design.variables:
            value: Value = chunk.variables[label]
            value = (
                value.columns[0] if isinstance(value, Matrix) and len(value.names) == 1 else value
            )
            values[label] = value if chunk.positions is None else take(value, chunk.positions)
        return values

    def as_frame(self, names: Sequence[str]) -> Frame:
        """Some columns of the data, and the response as "(response)", for the rows in use."""
        chunk = self._chunk
        table, response = chunk.table.collected(names), chunk.variables.get(self.design.response)
        values: dict[str, Value] = table.read(names)
        if isinstance(response, Factor) and self.design.response_is_logical:
            values["(response)"] = Logical(response.codes == 1)
        elif response is not None:
            values["(response)"] = response
        return replace(table, ready=values).take(self.positions)

    @property
    def row_cost(self) -> int:
        """About how many values a block holds for each row."""
        return self.layout.dense_width + 4 * len(self.layout.coded_terms)

    def _block_rows(self, width: int | None) -> int:
        if self.is_costly:
            return min(max(-(-self.size // parallel.THREADS), COSTLY_BLOCK_ROWS), BLOCK_ROWS[1])
        if width is None:
            width = self.row_cost
        return min(max(BLOCK_VALUES // (width + 1), BLOCK_ROWS[0]), BLOCK_ROWS[1])

    def _over_blocks[Result](
        self, chunk: Chunk, function: Callable[[Block], Result], block_rows: int
    ) -> Result:
        if 0 < chunk.size <= block_rows:
            with np.errstate(all="ignore"):
                return function(self.only_block or Block(self.layout, chunk, slice(0, chunk.size)))

        def results(share: slice) -> Iterator[Result]:
            longest = min(block_rows, share.stop - share.start)
            buffer = np.empty((self.layout.dense_width + 1) * longest)
            for rows in parallel.slices(share.start, share.stop, block_rows):
                yield function(Block(self.layout, chunk, rows, buffer))

        shares = parallel.shares(chunk.size, block_rows) if chunk.size else []
        return parallel.merge_all(parallel.each(lambda s: parallel.merge_all(results(s)), shares))

    def fold[Result](
        self, function: Callable[[Block], Result], width: int | None = None, least_rows: int = 0
    ) -> Result:
        """Add up the function of every block. `width` is how many values a row it works on."""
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
        return self._gather(self._chunk, function, count, width)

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
        if not self.keeps_incomplete or chunk.complete is None:
            return values, chunk.positions
        padded = np.full((count, len(chunk.complete)), np.nan)
        padded[:, chunk.complete] = values
        return padded, chunk.chosen

    def model_matrix(self) -> Any:
        return self.per_row(Block.user_matrix, self.design.names, width=self.layout.width)


def _beside(data: pd.DataFrame, positions: Any, results: pd.DataFrame) -> pd.DataFrame:
    """A result whose name the data has already gets broom's leading dot."""
    data = data if positions is None else data.iloc[positions]
    return data.assign(**{"." * (k in data) + k: v.to_numpy() for k, v in results.items()})
