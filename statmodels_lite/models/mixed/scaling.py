"""The coordinates in which random effects are searched for, where no column's units matter."""

import itertools
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...engine.groups import Groups
from ...errors import DataError
from ...numerics import tolerances, triangular
from ...numerics.arrays import Floats
from ...numerics.blocked import Precision, Sizes
from ...numerics.covariance_search import Point


@dataclass(frozen=True, eq=False)
class Scaling:
    """The columns of all terms lie along the diagonal of one matrix, in the engine's order."""

    groups: Groups
    whitening: Floats  # which gives a typical level's columns the identity as cross-products

    @classmethod
    def of(cls, groups: Groups, products: Floats) -> Scaling:
        """From the weighted cross-products of all the columns."""
        whitening = np.zeros_like(products)
        for t, span in zip(groups.order, groups.shape.spans):
            term, own = groups.terms[t], products[span, span] / len(groups.terms[t].levels)
            triangle = triangular.from_cross_products(
                own, tolerances.GRAM * np.sqrt(own.diagonal())
            )
            if len(triangle.aliased):
                raise DataError(
                    f"The random slope {term.columns[triangle.aliased[0]]} of "
                    f"{term.written.group} is "
                    "constant, or depends on the term's other columns. Leave it out."
                )
            whitening[span, span] = triangle.inverse
        return cls(groups, whitening)

    @property
    def sizes(self) -> Sizes:
        return self.groups.sizes

    @cached_property
    def spans(self) -> list[slice]:
        """The columns of each grouping factor."""
        return [
            slice(*ends)
            for ends in itertools.pairwise([0, *itertools.accumulate(self.sizes.widths)])
        ]

    def by_factor(self, matrix: Floats) -> list[Floats]:
        return [matrix[span, span] for span in self.spans]

    def roots(self, point: Point) -> list[Floats]:
        return self.by_factor(self.whitening @ point.raised[0])

    def directions(self, point: Point) -> Floats:
        """Columns × columns × entries: what each entry adds to the spherical effects'
        covariance."""
        (i, j), inverse = point.shape.entries, point.raised[1]
        half = inverse[:, None, i] * inverse[:, j] * point.shape.shares
        return half + half.transpose(1, 0, 2)

    def summed(self, left: Floats, right: Floats) -> Floats:
        """Over levels and any last axis, the outer products of two sets of effects."""
        total = np.zeros_like(self.whitening)
        for span, a, b in zip(self.spans, self.sizes.split(left), self.sizes.split(right)):
            total[span, span] = a.transpose(1, 0, 2).reshape(a.shape[1], -1) @ b.transpose(
                0, 2, 1
            ).reshape(-1, b.shape[1])
        return total

    def resolved(self, precision: Precision) -> Floats:
        """Over levels, how much of the spherical effects' variance the rows have removed."""
        total = np.zeros_like(self.whitening)
        for span, own in zip(self.spans, precision.covariances):
            total[span, span] = (np.eye(own.shape[1]) - own).sum(axis=0)
        return total

    def pushed(self, directions: Floats, effects: Floats) -> Floats:
        """Effects × entries: each direction times one vector of effects."""
        parts = zip(self.spans, self.sizes.split(effects[:, 0]))
        count = directions.shape[2]
        return np.vstack(
            [
                (own @ directions[s, s].reshape(own.shape[1], -1)).reshape(-1, count)
                for s, own in parts
            ]
        )

    def in_users_columns(self, root: Floats) -> list[Floats]:
        """Each term's part of a root, in lme4's order."""
        own, terms = self.whitening @ root, self.groups.terms
        found = {
            t: terms[t].rows.coefficients(own[span, span])
            for t, span in zip(self.groups.order, self.groups.shape.spans)
        }
        return [found[t] for t in range(len(terms))]
