"""The random terms of a design, and their columns in a block of rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..design.frozen import Categories, Design, code_terms
from ..errors import DataError, FormulaError, quoted
from ..formula.bars import RandomTerm, random_terms
from ..numerics.arrays import Floats
from ..numerics.blocked import Memberships, Sizes
from ..numerics.covariance_search import Shape
from .blocks import Block
from .inputs import Tangent
from .rows import Rows


class Term(NamedTuple):
    written: RandomTerm
    name: str  # that of its group, and for a second term of that group "group.1"
    levels: tuple[str, ...]
    rows: Rows  # under the design of its own columns

    @property
    def columns(self) -> list[str]:
        return self.rows.design.names

    def codes(self, block: Block) -> np.ndarray:
        """Of each row's group, or -1 for a new one."""
        return block.codes(self.written.label)

    def share(self, block: Block, effects: Floats) -> Floats:
        """Of the linear predictor, from levels × the user's columns. A new group has none."""
        own = np.vstack([effects, np.zeros(effects.shape[1])]).take(self.codes(block), axis=0)
        return np.einsum("kr,rk->r", block.under(self.rows).user_matrix(), own)

    def slope(self, block: Block, tangent: Tangent, effects: Floats) -> Floats:
        """The derivative of that."""
        own = np.vstack([effects, np.zeros(effects.shape[1])]).take(self.codes(block), axis=0)
        columns = Tangent.of(block.under(self.rows), tangent.slopes).times(
            np.diag(self.rows.column_units)
        )
        return np.sum(columns * own.T, axis=0)


@dataclass(frozen=True, eq=False)
class Groups:
    """`terms` are in lme4's order. The engine has its own, by grouping factor."""

    terms: list[Term]

    @classmethod
    def of(cls, rows: Rows) -> Groups:
        design, terms = rows.design, list[Term]()
        written = random_terms(design.formula)
        if not written:
            raise FormulaError(
                "The formula has no random term, such as (1 | group). Use lm or glm."
            )
        counts = [len(_levels(design, term)) for term in written]
        if (np.diff(counts) > 0).any():
            written = [written[t] for t in np.argsort(counts, kind="stable")[::-1]]
        for term in written:
            if len(levels := _levels(design, term)) < 2:
                raise DataError(
                    f"The grouping factor {term.group} has only the level {quoted(levels)}. Leave "
                    "out its term."
                )
            if any(
                getattr(design.variables[label], "contrast", None) is not None
                for label in term.slopes.variables
            ):
                raise FormulaError(
                    "A random term takes no contrasts. Write the factor without C()."
                )
            columns = code_terms(term.slopes, design.variables, {})
            own = Design(
                term.slopes, design.recipe, design.variables, columns, term.slopes.intercept, ()
            )
            earlier = sum(other.written.group == term.group for other in terms)
            light = replace(rows, source=None).using(own, dense=True)
            terms.append(Term(term, term.group + f".{earlier}" * bool(earlier), levels, light))
        return cls(terms)

    @cached_property
    def by_group(self) -> dict[str, list[int]]:
        found: dict[str, list[int]] = {}
        for t, term in enumerate(self.terms):
            found.setdefault(term.written.group, []).append(t)
        return found

    @cached_property
    def factors(self) -> list[list[int]]:
        """The terms of each grouping factor, that with the most effects first."""
        return sorted(
            self.by_group.values(),
            key=lambda own: -self._width(own) * len(self.terms[own[0]].levels),
        )

    def _width(self, terms: Sequence[int]) -> int:
        return sum(len(self.terms[t].columns) for t in terms)

    @cached_property
    def order(self) -> list[int]:
        return [t for own in self.factors for t in own]

    @cached_property
    def sizes(self) -> Sizes:
        return Sizes(
            tuple(len(self.terms[own[0]].levels) for own in self.factors),
            tuple(map(self._width, self.factors)),
        )

    @cached_property
    def shape(self) -> Shape:
        return Shape([len(self.terms[t].columns) for t in self.order])

    def columns(self, block: Block) -> tuple[list[np.ndarray], list[Floats]]:
        """For each factor, each row's code, and its columns × rows."""
        codes = [self.terms[own[0]].codes(block) for own in self.factors]
        return codes, [
            np.vstack([block.under(self.terms[t].rows).matrix() for t in own])
            for own in self.factors
        ]

    def memberships(self, block: Block) -> Memberships:
        return Memberships(self.sizes, *self.columns(block))


def _levels(design: Design, term: RandomTerm) -> tuple[str, ...]:
    known = design.variables[term.label]
    assert isinstance(known, Categories)
    return known.levels
