"""Where each column of X lives in a block, and the coordinates in which fits are computed.

Fits use working columns, x / unit - shift: the shift keeps the digits of a column that lies far
from zero, and the unit, a power of two, keeps extreme values from overflowing.

Most columns are dense rows of a buffer. A wide factor term is instead a group of cells: a code for
each row, perhaps times a number. Sums are gathered by cell, and the contrasts are applied to
those few sums by the sparse matrix `expansion`, never to the rows.
"""

import itertools
import math
from functools import cached_property, reduce
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from ..design.frozen import Design, Numbers, TermColumns
from ..numerics.arrays import Floats

_FEWEST_CODED_COLUMNS = 6


class Run(NamedTuple):
    """Dense rows from `start`: neighbouring columns that are copied as they are, or else a term."""

    start: int
    term: TermColumns
    plain: list[tuple[str, int]]  # label and column


class CellGroup(NamedTuple):
    factors: tuple[tuple[str, int], ...]  # label and number of levels
    numbers: tuple[tuple[str, int], ...]  # label and column
    cells: slice  # among the cells of all groups


class Products(NamedTuple):
    """Cross-products of the dense rows, of the cells with those, and of each pair of groups."""

    dense: Floats
    mixed: Floats | None = None
    pairs: tuple[Floats, ...] = ()


class Layout:
    def __init__(self, design: Design, keeps_codes: bool, given_shifts: Floats | None = None):
        """`keeps_codes` lets wide factor terms stay as codes, which pays only on many rows."""
        self.design, self.keeps_codes = design, keeps_codes
        terms, intercept = self.terms, self.intercept = design.terms, design.intercept
        measures = {k: v for k, v in design.variables.items() if isinstance(v, Numbers)}
        self.measures, self.width = measures, design.width
        self.runs: list[Run] = []
        self.coded_terms: list[tuple[TermColumns, slice]] = []
        self.dense_columns, shifts = [0] * intercept, [0.0] * intercept
        for term, span in zip(terms, design.spans):
            size = len(term.names)
            is_numeric = not any(term.codings)
            shifts += self._across(term, "centres") if is_numeric and intercept else [0.0] * size
            if keeps_codes and not is_numeric and self._cell_columns(term) >= _FEWEST_CODED_COLUMNS:
                self.coded_terms.append((term, span))
            else:
                self._add_dense(term, span)
        self.dense_width = len(self.dense_columns)
        used = (measures[v] for term in terms for v in term.variables if v in measures)
        # Columns that all lie around zero are spared the subtraction.
        self.is_shifted = intercept and any(
            4 * abs(centre) > span for m in used for centre, span in zip(m.centres, m.spans)
        )
        self.shifts = np.array(shifts, dtype=float) * self.is_shifted
        if given_shifts is not None:  # Those that a saved model's estimates refer to.
            self.shifts, self.is_shifted = given_shifts, bool(given_shifts.any())
        self.dense_shifts = (self.shifts[self.dense_columns] if self.coded_terms else self.shifts)[
            :, None
        ]
        self.is_scaled = any(unit != 1 for m in measures.values() for unit in m.units)

    def _add_dense(self, term: TermColumns, span: slice) -> None:
        start, is_plain = len(self.dense_columns), term.codings == (None,)
        self.dense_columns += range(span.start, span.stop)
        plain = [(term.variables[0], j) for j in range(len(term.names))] if is_plain else []
        if plain and self.runs and self.runs[-1].plain:
            self.runs[-1].plain.extend(plain)
        else:
            self.runs.append(Run(start, term, plain))

    @staticmethod
    def _cell_columns(term: TermColumns) -> int:
        return math.prod(len(coding.names) for coding in term.codings if coding)

    def _across(self, term: TermColumns, quantity: Any) -> list[float]:
        """For each of a term's columns, the product of a quantity over its numeric variables."""
        result = [1.0]
        for label, coding in zip(term.variables, term.codings):
            if coding:
                result = result * len(coding.names)
                continue
            measures = self.measures[label]
            values = quantity(measures) if callable(quantity) else getattr(measures, quantity)
            result = [a * b for b in values for a in result]
        return result

    def _per_column(self, quantity: Any) -> Floats:
        values = [x for term in self.terms for x in self._across(term, quantity)]
        return np.array([1.0] * self.intercept + values)

    @cached_property
    def units(self) -> Floats:
        return self._per_column("units") if self.is_scaled else np.ones(self.width)

    @cached_property
    def spreads(self) -> Floats:
        """Roughly how far each working column ranges."""
        return self._per_column(lambda m: [s or abs(c) or 1 for s, c in zip(m.spans, m.centres)])

    @cached_property
    def varying_shares(self) -> Floats:
        """The share of each raw column's size that is variation and not offset."""
        return self._per_column(
            lambda m: [s / abs(c) if 0 < s < abs(c) else 1 for s, c in zip(m.spans, m.centres)]
        )

    def unshifted(self, coefficients: Floats) -> Floats:
        """Coefficients of the working columns (first axis), for the columns without their shift."""
        result = np.array(coefficients)
        if self.intercept:
            result[0] -= np.einsum("i,i...", self.shifts, coefficients)
        return result

    def to_raw(self, coefficients: Floats) -> Floats:
        result = self.unshifted(coefficients)
        return (result.T / self.units).T if self.is_scaled else result

    def to_working(self, coefficients: Floats) -> Floats:
        result = (coefficients.T * self.units).T
        if self.intercept:
            result[0] += self.shifts @ result
        return result

    def _numeric_columns(self, term: TermColumns) -> list[tuple[tuple[str, int], ...]]:
        labels = [label for label, coding in zip(term.variables, term.codings) if not coding]
        choices = [[(v, j) for j in range(len(self.measures[v].names))] for v in reversed(labels)]
        return list(itertools.product(*choices))

    @cached_property
    def cell_groups(self) -> list[CellGroup]:
        cell_groups, start = [], 0
        for term, _ in self.coded_terms:
            cells = math.prod(levels for _, levels in term.factors)
            for numbers in self._numeric_columns(term):
                cell_groups.append(CellGroup(term.factors, numbers, slice(start, start + cells)))
                start += cells
        return cell_groups

    @cached_property
    def group_pairs(self) -> list[tuple[int, int]]:
        return list(itertools.combinations_with_replacement(range(len(self.cell_groups)), 2))

    @cached_property
    def expansion(self) -> Any:
        """Columns × (dense rows, then cells): how each column of X is made of those."""
        identity = sparse.eye_array(self.dense_width)
        parts = [identity, *(self._cell_coding(term).T for term, _ in self.coded_terms)]
        columns = np.r_[self.dense_columns, *(span for _, span in self.coded_terms)]
        return sparse.block_diag(parts, format="csr")[np.argsort(columns)]

    def _cell_coding(self, term: TermColumns) -> Any:
        parts = [
            coding.as_sparse() if coding else sparse.eye_array(len(self.measures[label].names))
            for label, coding in zip(term.variables[::-1], term.codings[::-1])
        ]
        product = reduce(lambda a, b: sparse.kron(a, b, format="csr"), parts).tocsr()
        # Reorder its rows so that the factors vary fastest, and each group is in one piece.
        axes = np.argsort([coding is not None for coding in term.codings[::-1]], kind="stable")
        order = np.arange(product.shape[0]).reshape([part.shape[0] for part in parts])
        return product[order.transpose(axes.tolist()).ravel()]

    def expand(self, coefficients: Floats) -> Floats:
        """Coefficients of the columns (first axis), as those of the dense rows and the cells."""
        return self._contraction @ coefficients if self.coded_terms else coefficients

    @cached_property
    def _contraction(self) -> Any:
        return self.expansion.T.tocsr()

    def assemble(self, products: Products) -> Floats:
        """The cross-products of the columns of X, followed by those of any extra rows."""
        if products.mixed is None:
            return products.dense
        k, cells = self.dense_width, len(products.mixed)
        own = np.zeros((k + cells, k + cells))
        own[:k, :k], own[k:, :k] = products.dense[:k, :k], products.mixed[:, :k]
        own[:k, k:] = products.mixed[:, :k].T
        for (a, b), table in zip(self.group_pairs, products.pairs):
            first, second = self.cell_groups[a].cells, self.cell_groups[b].cells
            for rows, columns, values in ((first, second, table), (second, first, table.T)):
                if table.ndim == 1:
                    np.fill_diagonal(own[k:, k:][rows, columns], values)
                else:
                    own[k:, k:][rows, columns] = values
        side = self.expansion @ np.vstack([products.dense[:k, k:], products.mixed[:, k:]])
        body = self.expansion @ (self.expansion @ own).T
        return np.block([[body, side], [side.T, products.dense[k:, k:]]])
