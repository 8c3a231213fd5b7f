"""`aov` with an `Error()` term: an analysis of variance within each stratum.

The terms of the error model split the rows' space into strata, in order. The response and the
columns are projected into each, and regressed there.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from ..design.request import Request
from ..engine.blocks import Block
from ..engine.factor import factorise
from ..engine.new_rows import borrowing
from ..engine.prepare import prepare
from ..engine.rows import Rows
from ..errors import ArgumentError, DataError, FormulaError, ModelError
from ..formula.syntax import Call, deparse, functions_in
from ..formula.terms import Terms, expand, sides
from ..frames.misread import columns_for_dot
from ..inference.variance_tables import Several, VarianceTable, squares_table, terms_parts
from ..numerics import triangular
from ..numerics.arrays import EPSILON, Floats, column_squares
from ..numerics.digits import format_number
from ..numerics.families import gaussian
from ..report.document import Part
from .irls import mean_response
from .linear import ByFormula
from .notes import deletion_note
from .responses import with_response_for

_NO_PREDICTIONS = "An aov with an Error term makes no predictions."


def has_strata(formula: str) -> bool:
    return "Error" in formula and "Error" in functions_in(sides(formula)[1])


def _split(formula: Terms) -> tuple[str, str]:
    """The formula without its error term, and what that term holds."""
    calls = {k: node for k, node in formula.variables.items() if "Error" in functions_in(node)}
    (label, call), *others = calls.items()
    terms = [term for term in formula.terms if term != (label,)]
    is_plain = isinstance(call, Call) and call.function == "Error" and len(call.operands) == 1
    if others or not is_plain or any(label in term for term in terms):
        raise FormulaError('Add one Error term to the others, as in "y ~ a + Error(id/a)".')
    assert isinstance(call, Call)
    return formula.spell(terms), deparse(call.operands[0], exact=True)


def _projections(rows: Rows, errors: Rows, mean: float) -> dict[str, tuple[Floats, int]]:
    """For each stratum: a few rows with the cross-products of [X, y] there, and its dimension."""
    design, count = errors.design, rows.design.width + 1
    errors, columns = borrowing(
        errors, rows, lambda b: np.vstack([b.matrix(), b.y - b.offset - mean]), count
    )
    factor = factorise(errors, lambda block: (None, list(columns(block))))
    points = factor.triangle.solve(factor.effects)

    def within(block: Block) -> triangular.Reduced:
        return triangular.Reduced.of((columns(block) - block.times(points)).T)

    found = {}
    for term, span in zip(design.terms, design.spans):
        effects = factor.effects[(factor.kept >= span.start) & (factor.kept < span.stop)]
        found[term.label] = effects, len(effects)
    found["Within"] = errors.fold(within, count).rows, rows.size - factor.rank
    return {name: pair for name, pair in found.items() if pair[1]}


def _squares(rows: Rows, strata: dict[str, tuple[Floats, int]]) -> list[dict[str, Any]]:
    """The sum of squares and the degrees of freedom of each term, and of the residuals."""
    count, found = len(rows.design.terms), []
    norms = np.sqrt(column_squares(np.vstack([part[:, :-1] for part, _ in strata.values()])))
    norms[0] = np.inf  # The intercept has a stratum of its own.
    for name, (part, dimension) in strata.items():
        spreads = np.maximum(norms, np.sqrt(rows.size) * EPSILON)
        triangle, rotated = triangular.from_rows(part, spreads, np.zeros(len(norms)))
        term_of, rank = rows.design.terms_of(triangle.kept) - 1, triangle.rank
        squares = np.bincount(term_of, rotated[:rank, 0] ** 2, count)
        df = np.append(np.bincount(term_of, minlength=count), dimension - rank)
        found.append(
            {"name": name, "squares": np.append(squares, np.sum(rotated[rank:] ** 2)), "df": df}
        )
    return found


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class StrataFit(ByFormula):
    """Its summary maps each stratum to a table. As in R, it makes no predictions."""

    fitter = "aov with strata"
    row_arguments = ("offset",)
    strata: list[dict[str, Any]]
    grand_mean: float

    @classmethod
    def estimate(cls, request: Request, **options: Any) -> Self:
        if request.weights is not None:
            raise ArgumentError("An aov with an Error term takes no weights.")
        fixed, error = _split(expand(request.formula, columns_for_dot(request.table)))
        formula = expand(fixed)
        of_errors = expand(f"{fixed.partition(' ~ ')[0]} ~ {error}")
        if not (formula.intercept and of_errors.intercept):
            raise FormulaError("An aov with an Error term needs its intercept.")
        every = {**request.complete_in, **formula.variables, **of_errors.variables}
        rows = prepare(request.changed(formula=fixed, complete_in=every))
        if len(rows.design.response_columns) > 1:
            raise FormulaError("An aov with an Error term takes one response. Fit one to each.")
        rows = with_response_for(gaussian, rows)
        errors = prepare(request.changed(formula=of_errors.text, complete_in=every, contrasts=None))
        for term in errors.design.terms:
            if not term.factors:
                raise DataError(
                    f"{term.label} is numeric, so its stratum would be one slope and no group. "
                    f"Write factor({term.variables[0]})."
                )
        return cls(
            rows=rows,
            request=request,
            options={},
            count=rows.size,
            grand_mean=(mean := mean_response(rows)),
            strata=_squares(rows, _projections(rows, errors, mean)),
        )

    @property
    def formula(self) -> str:
        return self.figure("written", lambda: self._as_written.spelled)

    @property
    def _as_written(self) -> Terms:
        return expand(self.arguments.formula, columns_for_dot(self.arguments.table))

    def _tables(self) -> dict[str, pd.DataFrame]:
        labels = [term.label for term in self.design.terms]
        return {s["name"]: squares_table(labels, s["squares"], s["df"]) for s in self.strata}

    def summary(self) -> Several:
        tables = {name: VarianceTable.of(table) for name, table in self._tables().items()}
        return Several(tables, "Error: {}", notes=deletion_note(self))

    def tidy(self) -> pd.DataFrame:
        return self.summary().tidy()

    def forecast(self, block: Block) -> Any:
        raise ModelError(_NO_PREDICTIONS)

    def cross_validate(self, *arguments: Any, **keywords: Any) -> Any:
        raise ModelError(_NO_PREDICTIONS)

    def emmeans(self, *arguments: Any, **keywords: Any) -> Any:
        raise ModelError(f'{_NO_PREDICTIONS} For means, fit lmer("y ~ a + (1 | id)").')

    def _parts(self) -> Iterable[Part]:
        yield f"Call:\n{self.call}\n\nGrand Mean: {format_number(self.grand_mean)}"
        for number, (name, table) in enumerate(self._tables().items(), 1):
            yield f"\nStratum {number}: {name}"
            yield from terms_parts({"Sum of Squares": table})

    def state(self) -> dict[str, Any]:
        return {"strata": self.strata, "grand_mean": self.grand_mean}

    @classmethod
    def restored(
        cls, rows: Rows, options: dict[str, Any], state: Mapping[str, Any]
    ) -> dict[str, Any]:
        return {"strata": state["strata"], "grand_mean": state["grand_mean"]}
