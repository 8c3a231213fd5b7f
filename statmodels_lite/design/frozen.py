"""The frozen design: everything needed to turn a row of any table into a row of X."""

import itertools
import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..errors import DataError, FormulaError, listing, quoted, suggestion
from ..formula.bars import GROUP, random_variables
from ..formula.contrasts import Coding, contrast_coding, dummies
from ..formula.limits import MAX_COLUMNS, MAX_WIDE_COLUMNS
from ..formula.syntax import backticked
from ..formula.terms import Term, Terms, uses_contrasts
from ..formula.values import Factor, Matrix
from ..numerics.arrays import Floats, Ints
from .chunks import Chunk
from .recipe import Recipe


@dataclass(frozen=True, eq=False)
class Categories:
    levels: tuple[str, ...]
    ordered: bool
    is_logical: bool
    contrast: Any = None  # that the formula asks for, until the terms are coded


@dataclass(frozen=True, eq=False)
class Numbers:
    """For each column of a numeric variable: a typical value and range, as multiples of a unit.

    The unit is 1, or a power of two for values so extreme that their squares would overflow.
    """

    names: tuple[str, ...]
    centres: tuple[float, ...]
    spans: tuple[float, ...]
    units: tuple[float, ...]
    seconds_per_unit: int | None = None  # in which the variable counts time, if it does

    def standardised(self, values: Floats) -> Floats:
        """Of the first column, so that most lie from -1 to 1."""
        return 2 * (values / self.units[0] - self.centres[0]) / (self.spans[0] or 1)


@dataclass(frozen=True, eq=False)
class TermColumns:
    """Products of one column from each variable, the first varying fastest."""

    variables: tuple[str, ...]
    codings: tuple[Coding | None, ...]  # None for a numeric variable
    names: tuple[str, ...]

    @property
    def label(self) -> str:
        return ":".join(self.variables)

    @property
    def factors(self) -> tuple[tuple[str, int], ...]:
        return tuple((v, c.levels) for v, c in zip(self.variables, self.codings) if c)


@dataclass(frozen=True, eq=False)
class Design:
    formula: Terms
    recipe: Recipe
    variables: dict[str, Categories | Numbers]
    terms: tuple[TermColumns, ...]
    intercept: bool
    offsets: tuple[str, ...]
    has_counts: bool = False  # whether the response counts the cases of each class in a row

    @cached_property
    def spans(self) -> list[slice]:
        """Each term's columns."""
        sizes = (len(term.names) for term in self.terms)
        edges = itertools.accumulate(sizes, initial=int(self.intercept))
        return [slice(*pair) for pair in itertools.pairwise(edges)]

    @property
    def width(self) -> int:
        return self.spans[-1].stop if self.terms else int(self.intercept)

    @cached_property
    def names(self) -> list[str]:
        return ["(Intercept)"] * self.intercept + [n for term in self.terms for n in term.names]

    @cached_property
    def _labels(self) -> pd.Index:
        return pd.Index(self.names, dtype=object)

    @property
    def labels(self) -> pd.Index:
        """The names as an index of its own, which the caller may rename."""
        return self._labels.view()

    @cached_property
    def prediction_recipe(self) -> Recipe:
        return self.recipe.only([*self.predictors, *self.offsets, *random_variables(self.formula)])

    @cached_property
    def recipe_with_response(self) -> Recipe:
        return self.recipe.only([self.response, *self.prediction_recipe.expressions])

    @property
    def response(self) -> str:
        assert self.formula.response is not None
        return self.formula.response

    @property
    def classes(self) -> tuple[str, ...] | None:
        """The levels of a categorical response."""
        response = self.variables[self.response]
        return response.levels if isinstance(response, Categories) else None

    @property
    def response_is_logical(self) -> bool:
        response = self.variables[self.response]
        return isinstance(response, Categories) and response.is_logical

    @property
    def response_kinds(self) -> set[str]:
        """The kinds of the columns from which the response is computed."""
        types = map(self.recipe.types.get, self.recipe.inputs[self.response])
        return {column.kind for column in types if column}

    @property
    def predictors(self) -> list[str]:
        return list(dict.fromkeys(label for term in self.formula.terms for label in term))

    @property
    def is_weighted(self) -> bool:
        return "(weights)" in self.variables

    @property
    def has_weights(self) -> bool:
        """Whether rows are weighted, if only by their counts."""
        return self.is_weighted or self.has_counts

    @property
    def response_columns(self) -> tuple[str, ...]:
        """The names of the columns of a numeric response."""
        response = self.variables[self.response]
        return response.names if isinstance(response, Numbers) else ()

    def columns_of(self, terms: Iterable[int]) -> list[int]:
        """The columns of the intercept and of some terms."""
        spans = (self.spans[term] for term in terms)
        return [0] * self.intercept + [j for span in spans for j in range(span.start, span.stop)]

    def terms_of(self, columns: Any) -> Ints:
        """R's `assign`: the term of each column from 1, and 0 for the intercept."""
        return np.searchsorted([span.start for span in self.spans], columns, "right")

    def with_terms(self, terms: Iterable[int]) -> Design:
        return replace(self, terms=tuple(self.terms[t] for t in terms))

    def conform(self, chunk: Chunk) -> Chunk:
        """Recode factors to the design's levels, refusing any other. A new group gets the code
        -1."""
        recoded = {}
        for label, variable in chunk.variables.items():
            known = self.variables.get(label)
            if isinstance(known, Categories) and isinstance(variable, Factor):
                if variable.levels != known.levels:
                    recoded[label] = _recoded(label, variable, known.levels, chunk)
            elif known is not None and (
                not isinstance(variable, Matrix)
                or not isinstance(known, Numbers)
                or len(variable.columns) != len(known.names)
            ):
                raise DataError(f"{label} has another type than when the model was fitted.")
        return replace(chunk, variables=chunk.variables | recoded) if recoded else chunk


def _recoded(label: str, factor: Factor, levels: tuple[str, ...], chunk: Chunk) -> Factor:
    result = factor.with_levels(levels)
    if not label.startswith(GROUP) and (unseen := chunk.used(result.codes) < 0).any():
        new = [factor.levels[code] for code in sorted(set(chunk.used(factor.codes)[unseen]))]
        raise DataError(
            f"{label} has the level {quoted(new)}, which the model has not seen, first in row "
            f"{chunk.label(int(unseen.argmax()))}. Its levels are {quoted(levels)}."
        )
    return result


def code_terms(
    formula: Terms,
    variables: Mapping[str, Categories | Numbers],
    contrasts: Mapping[str, Any],
    in_full: Collection[str] = (),
    limit: int = MAX_COLUMNS,
) -> tuple[TermColumns, ...]:
    """The factors named `in_full` get a dummy for every level, in every term."""
    in_model = {label: variables[label] for term in formula.terms for label in term}
    factors = {label: v for label, v in in_model.items() if isinstance(v, Categories)}
    chosen, flags = _chosen_contrasts(contrasts, factors), check_width(formula, variables, limit)

    def coding(label: str, with_contrasts: bool) -> Coding:
        factor = factors[label]
        if len(factor.levels) < 2:
            raise DataError(
                f"{label} has only the level {quoted(factor.levels)} in the rows used, so it has "
                "no effect to estimate. Leave it out of the formula."
            )
        if not with_contrasts or label in in_full:
            return dummies(factor.levels)
        contrast = chosen.get(label, factor.contrast)
        return contrast_coding(label, factor.levels, contrast, factor.ordered)

    def columns(term: Term, flag: dict[str, bool]) -> TermColumns:
        codings = tuple(coding(label, flag[label]) if label in flag else None for label in term)
        names = []
        for label, part in zip(term, codings):
            suffixes = (part or variables[label]).names  # type: ignore[union-attr]
            is_plain = part is None and len(suffixes) == 1
            names.append([label] if is_plain else [label + suffix for suffix in suffixes])
        if len(names) == 1:
            return TermColumns(term, codings, tuple(names[0]))
        combinations = itertools.product(*reversed(names))
        return TermColumns(term, codings, tuple(":".join(reversed(c)) for c in combinations))

    return tuple(map(columns, formula.terms, flags))


def _chosen_contrasts(contrasts: Mapping[str, Any], factors: Collection[str]) -> dict[str, Any]:
    chosen = {}
    for name, contrast in contrasts.items():
        label = name if name in factors else backticked(name)
        if label not in factors:
            raise FormulaError(
                f"contrasts names {name}, which is not a factor of the model."
                f"{suggestion(name, factors)} Its factors are: {listing(factors) or 'none'}."
            )
        chosen[label] = contrast
    return chosen


def check_width(
    formula: Terms, variables: Mapping[str, Categories | Numbers], limit: int = MAX_COLUMNS
) -> list[dict[str, bool]]:
    """Refuse too many columns, and tell which factors of each term use contrasts."""
    terms = formula.terms
    factors = [label for label, known in variables.items() if isinstance(known, Categories)]
    flags = uses_contrasts(terms, formula.intercept, factors)

    def width(label: str, flag: dict[str, bool]) -> int:
        known = variables[label]
        return len(known.names) if isinstance(known, Numbers) else len(known.levels) - flag[label]

    widths = [math.prod([width(label, flag) for label in term]) for term, flag in zip(terms, flags)]
    if (total := sum(widths) + formula.intercept) > limit:
        widest = ":".join(terms[widths.index(max(widths))])
        has_factors = any(flags[widths.index(max(widths))])
        remedy = (
            "Merge rare levels, or cross fewer factors."
            if has_factors
            else f"glmnet, pcr and plsr take {MAX_WIDE_COLUMNS:,}."
        )
        raise DataError(
            f"The design has {total:,} columns, and the limit is {limit:,}. "
            f"{widest} alone has {max(widths):,}. {remedy}"
        )
    return flags
