"""A few thousand rows of the design, and the products that every statistic is made of."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from ..design.chunks import Chunk
from ..design.frozen import TermColumns
from ..formula.values import Matrix, Value, take
from ..numerics.arrays import Array, Floats, Ints, column_squares, gram
from .layout import Layout, Products
lazy from .rows import Rows


class Block:
    """Matrices here are columns × rows, in working coordinates. `buffer` is reused by the next."""

    def __init__(self, layout: Layout, chunk: Chunk, rows: slice, buffer: Floats | None = None):
        self.design, self.layout, self.chunk, self.rows = layout.design, layout, chunk, rows
        self.size = rows.stop - rows.start
        self._buffer = np.empty((layout.dense_width + 1) * self.size) if buffer is None else buffer
        self.positions = rows if chunk.positions is None else chunk.positions[rows]
        self.is_reused = False  # If so, its columns must survive `cross_products`.

    def under(self, rows: Rows) -> Block:
        """The same rows with the columns of another design on the same variables."""
        return Block(rows.layout, self.chunk, self.rows)

    def label(self, row: int) -> Any:
        return self.chunk.label(self.rows.start + row)

    def position(self, row: int) -> int:
        """In the table, or in the partition."""
        return self.chunk.position(self.rows.start + row)

    def input(self, name: str) -> Value:
        """A column of the data, if the rows came from `with_inputs`."""
        return take(self.chunk.inputs[name], self.positions)

    def has(self, label: str) -> bool:
        return label in self.chunk.variables

    def codes(self, label: str) -> Ints:
        return self._column(label)

    def _column(self, label: str, position: int = 0) -> Array:
        variable = self.chunk.variables[label]
        column = variable.columns[position] if isinstance(variable, Matrix) else variable.codes
        return column[self.positions]

    def numbers(self, label: str, position: int = 0) -> Floats:
        return np.asarray(self._column(label, position), dtype=float)

    def points(self, label: str) -> Floats:
        """A variable's numbers or codes, with NaN for gaps."""
        values = self.numbers(label)
        return (
            values
            if isinstance(self.chunk.variables[label], Matrix)
            else np.where(values < 0, np.nan, values)
        )

    def _scaled(self, label: str, position: int) -> Array:
        if not self.layout.is_scaled:
            return self._column(label, position)
        return self.numbers(label, position) / self.layout.measures[label].units[position]

    @cached_property
    def counts(self) -> Floats:
        """Classes × rows, where the response gives them."""
        columns = range(len(self.design.response_columns))
        return np.array([self.numbers(self.design.response, j) for j in columns])

    @cached_property
    def trials(self) -> Floats | None:
        return self.counts.sum(axis=0) if self.design.has_counts else None

    @cached_property
    def y(self) -> Floats:
        """The response: a number, the code of a class, or the share of the first count."""
        y = self.numbers(self.design.response)
        return y if self.trials is None else np.where(self.trials > 0, y / self.trials, 0)

    @cached_property
    def weights(self) -> Floats | None:
        """The prior weights, times any trials."""
        if "(weights)" not in self.chunk.variables:
            return self.trials
        weights = self.numbers("(weights)")
        return weights if self.trials is None else weights * self.trials

    def weighted(self, values: Any) -> Floats:
        return values if self.weights is None else values * self.weights

    @property
    def counted(self) -> Floats | None:
        """Weight 1 for every row that counts."""
        return None if self.weights is None else (self.weights > 0).astype(float)

    @property
    def root_weights(self) -> Floats | None:
        return None if self.weights is None else np.sqrt(self.weights)

    def total(self, values: Floats) -> float:
        """The sum of a value for each row, times the prior weights."""
        return values.sum() if self.weights is None else np.dot(values, self.weights)

    @cached_property
    def offset(self) -> Floats | float:
        return sum(map(self.numbers, self.design.offsets), 0.0)

    def _columns_of(self, term: TermColumns) -> Floats:
        product = None
        for label, coding in zip(term.variables, term.codings):
            if coding:
                part = coding.columns.take(self.codes(label), axis=1, mode="clip")
            else:
                count = len(self.layout.measures[label].names)
                part = np.array([self._scaled(label, j) for j in range(count)], dtype=float)
            product = part if product is None else (part[:, None] * product).reshape(-1, self.size)
        assert product is not None
        return product

    def user_matrix(self) -> Floats:
        """The columns as the user knows them."""
        matrix = self.matrix(shifted=False)
        return matrix * self.layout.units[:, None] if self.layout.is_scaled else matrix

    def _fill(self, rows: Floats) -> Floats:
        """The dense columns before their shift."""
        rows[: int(self.layout.intercept)] = 1
        for start, term, plain in self.layout.runs:
            if plain:  # One call for many columns, because threads queue between calls.
                flat = rows[start : start + len(plain)].reshape(-1)
                np.concatenate([self._scaled(label, j) for label, j in plain], out=flat)
            else:
                rows[start : start + len(term.names)] = self._columns_of(term)
        return rows

    @cached_property
    def _dense_and_spare(self) -> Floats:
        rows = self._buffer[: (self.layout.dense_width + 1) * self.size].reshape(-1, self.size)
        self._fill(rows)
        if self.layout.is_shifted:
            rows[1:-1] -= self.layout.dense_shifts[1:]
        return rows

    def matrix(self, shifted: bool = True) -> Floats:
        """All columns, dense. Valid until the next call of `cross_products`."""
        layout = self.layout
        dense = (
            self._dense_and_spare[:-1]
            if shifted
            else self._fill(np.empty((layout.dense_width, self.size)))
        )
        if not layout.coded_terms:
            return dense
        matrix = np.empty((layout.width, self.size))
        matrix[layout.dense_columns] = dense
        for term, span in layout.coded_terms:
            matrix[span] = self._columns_of(term)
        return matrix

    @cached_property
    def _cell_groups(self) -> list[tuple[Ints, Any]]:
        """The cell of each row in each group, and the number that it holds there."""
        cell_groups: list[tuple[Ints, Any]] = []
        for group in self.layout.cell_groups:
            cells = self.codes(group.factors[-1][0]).astype(np.intp)
            for label, levels in group.factors[-2::-1]:
                cells = cells * levels + self.codes(label)
            numbers = [np.asarray(self._scaled(*column), dtype=float) for column in group.numbers]
            cell_groups.append((cells, math.prod(numbers) if numbers else None))
        return cell_groups

    def times(self, coefficients: Floats) -> Floats:
        """X b for a vector b, or one row of the result for each column of a matrix."""
        k = self.layout.dense_width
        expanded = self.layout.expand(coefficients)
        result = np.dot(expanded[:k].T, self._dense_and_spare[:-1])
        for group, (cells, numbers) in zip(self.layout.cell_groups, self._cell_groups):
            result += _product(
                expanded[k:][group.cells].T.take(cells, axis=-1, mode="clip"), numbers
            )
        return result

    def linear_predictor(self, coefficients: Floats) -> Floats:
        eta = self.times(coefficients)
        return eta + self.offset if self.design.offsets else eta

    def project(self, values: Floats) -> Floats:
        """X'v for a vector v, or one column of the result for each row of a matrix."""
        dense = np.dot(self._dense_and_spare[:-1], values.T)
        if not self.layout.coded_terms:
            return dense
        return self.layout.expansion @ np.concatenate([dense, self._cells(None) @ values.T])

    def project_by_group(self, values: Floats, groups: Ints | None, count: int) -> Floats:
        """X'v within each group of rows, for each row v of a matrix: those × groups × columns."""
        if groups is None:
            return self.project(values).T[:, None]
        starts, dense = np.arange(self.size + 1), self._dense_and_spare[:-1].T.copy()
        members = [sparse.csc_array((own, groups, starts), (count, self.size)) for own in values]
        sums = [own @ dense for own in members]
        if self.layout.coded_terms:
            cells, expansion = self._cells(None).T, self.layout.expansion.T
            sums = [
                np.hstack([s, (m @ cells).toarray()]) @ expansion for s, m in zip(sums, members)
            ]
        return np.array(sums)

    def sparse_rows(self, factors: Floats) -> Any:
        """Rows × (dense columns, then cells), each times its factor. `expansion` gives columns."""
        dense = sparse.csr_array((self._dense_and_spare[:-1] * factors).T)
        return sparse.hstack([dense, self._cells(factors).T], format="csr")

    def _cells(self, root_weights: Floats | None) -> Any:
        """The cell_groups as one sparse matrix of cells × rows."""
        count = len(self._cell_groups)
        places, entries = np.empty((self.size, count), np.int32), np.empty((self.size, count))
        for i, (group, (cells, numbers)) in enumerate(
            zip(self.layout.cell_groups, self._cell_groups)
        ):
            np.add(cells, group.cells.start, out=places[:, i], casting="unsafe")
            entries[:, i] = 1 if (entry := _product(numbers, root_weights)) is None else entry
        starts = np.arange(0, places.size + 1, count, dtype=np.int32)
        shape = (self.layout.cell_groups[-1].cells.stop, self.size)
        return sparse.csc_array((entries.ravel(), places.ravel(), starts), shape)

    def cross_products(
        self, root_weights: Floats | None, extra: Sequence[Floats] = (), last_use: bool = True
    ) -> Products:
        """[X, extra]' W [X, extra], which `Layout.assemble` completes once the blocks are added."""
        rows = self._dense_and_spare
        if len(extra) > 1:
            rows = np.vstack([rows[:-1], *extra])
        elif len(extra):
            rows[-1] = extra[0]
        else:
            rows = rows[:-1]
        if root_weights is not None:
            last_use = last_use and not self.is_reused
            rows = np.multiply(rows, root_weights, out=rows if last_use else None)
            if last_use:
                del self._dense_and_spare
        dense = gram(rows)
        if not self.layout.coded_terms:
            return Products(dense)
        weights, mixed = _product(root_weights, root_weights), self._cells(root_weights) @ rows.T
        pairs = tuple(self._pair(a, b, weights, mixed) for a, b in self.layout.group_pairs)
        return Products(dense, mixed, pairs)

    def rough_products(self, root_weights: Floats, response: Floats) -> Products:
        """`cross_products` with X'WX in single precision, which takes half the time."""
        rows = self._dense_and_spare
        rows[-1] = response
        single = np.multiply(rows, root_weights, dtype=np.float32)
        dense = np.dot(single, single.T).astype(float)
        dense[-1] = dense[:, -1] = np.dot(rows, response * root_weights**2)
        return Products(dense)

    def _pair(self, a: int, b: int, weights: Floats | None, mixed: Floats) -> Array:
        first, second = self.layout.cell_groups[a], self.layout.cell_groups[b]
        if self.layout.intercept and first.factors == second.factors and not first.numbers:
            return mixed[second.cells, 0]
        (cells, numbers), (other_cells, other_numbers) = self._cell_groups[a], self._cell_groups[b]
        entries = _product(_product(numbers, other_numbers), weights)
        height, width = (group.cells.stop - group.cells.start for group in (first, second))
        if first.factors == second.factors:
            return np.bincount(cells, entries, height)
        table = np.bincount(cells * width + other_cells, entries, height * width)
        return table.reshape(height, width)

    def quadratic(self, form: QuadraticForm) -> Floats:
        """‖A'x‖² for each row x. Leverage and the variance of a prediction are both this."""
        if form.by_cell is None:
            return column_squares(np.dot(form.root.T, self.matrix()))
        k, dense = self.layout.dense_width, self._dense_and_spare[:-1]
        mixed = np.dot(form.by_cell[:k, :k], dense)
        result = np.zeros(self.size)
        for group, (cells, numbers) in zip(self.layout.cell_groups, self._cell_groups):
            mixed += _product(2 * form.by_cell[:k, k:][:, group.cells].take(cells, axis=1), numbers)
        for a, b in self.layout.group_pairs:
            table = form.by_cell[k:, k:][
                self.layout.cell_groups[a].cells, self.layout.cell_groups[b].cells
            ]
            (cells, numbers), (other_cells, other_numbers) = (
                self._cell_groups[a],
                self._cell_groups[b],
            )
            entries = _product(table[cells, other_cells], _product(numbers, other_numbers))
            result += entries if a == b else 2 * entries
        result += np.einsum("ij,ij->j", mixed, dense)
        return result + column_squares(self.times(form.direct)) if form.direct.size else result


class QuadraticForm:
    """A A', prepared once for all blocks, and multiplied out by cell where there are cells.

    That would lose the digits of the `steep` columns, so their directions are applied directly.
    """

    def __init__(self, layout: Layout, root: Floats, steep: Ints) -> None:
        self.root, self.by_cell, self.direct = root, None, root[:, :0]
        if layout.coded_terms and len(steep) <= layout.width / 4:
            if len(steep):
                directions = np.linalg.qr(root[steep].T)[0]
                self.direct = root @ directions
                root = root - self.direct @ directions.T
            expanded = layout.expand(root)
            self.by_cell = np.dot(expanded, expanded.T)


def _product(a: Any, b: Any) -> Any:
    """A product in which None stands for 1."""
    return b if a is None else a if b is None else a * b
