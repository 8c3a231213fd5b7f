"""The deviance of a linear mixed model, from cross-products alone.

The fixed columns are whitened, and the response is the residual of least squares, so that neither
collinearity nor a close fit costs digits.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ...engine.blocks import Block
from ...engine.groups import Groups
from ...engine.least_squares import Solution
from ...engine.rows import Rows
from ...numerics import covariance_search, tolerances, triangular
from ...numerics.arrays import EPSILON, Floats
from ...numerics.blocked import Islands, Precision, Products
from ...numerics.covariance_search import Local, Minimum, Point
from .scaling import Scaling


class Conditional(NamedTuple):
    """What follows once the covariances are given."""

    precision: Precision
    effects: Floats  # the spherical ones, as a column
    fixed: Floats  # whitened
    root: Floats  # of the covariance of those, over the dispersion
    dispersion: float
    shrunk: Floats  # the spherical effects of each fixed column


@dataclass(frozen=True, eq=False)
class NormalDeviance:
    """A point has no extras, or else the fixed effects and then the log of the residual
    deviation."""

    scaling: Scaling
    islands: Islands
    products: Products
    sums: Floats  # Z'W[X y]
    squares: float  # of y
    count: int
    log_weights: float
    log_volume: float  # of X'WX, in the user's columns
    reml: bool

    @classmethod
    def of(
        cls, rows: Rows, groups: Groups, ordinary: Solution, count: int, reml: bool
    ) -> NormalDeviance:
        def of_block(block: Block) -> tuple[Any, ...]:
            z, weights = groups.memberships(block), block.weighted(np.ones(block.size))
            residuals = block.y - block.linear_predictor(ordinary.point)
            columns = np.empty((block.size, block.design.width + 1))
            columns[:, :-1], columns[:, -1] = block.matrix().T, residuals
            logs = 0.0 if block.weights is None else np.log(weights[weights > 0]).sum()
            sums = z.matrix @ (columns if block.weights is None else columns * weights[:, None])
            return z.products(weights), sums, (z.values.T * weights) @ z.values, logs

        least = min(2 * groups.sizes.starts[-1], 20_000_000 // (rows.design.width + 8))
        products, sums, own, logs = rows.fold(of_block, rows.design.width + 8, least)
        triangle, islands = ordinary.factor.triangle, Islands.of(groups.sizes, products)
        sums = np.column_stack([sums[:, :-1] @ triangle.inverse, sums[:, -1]])
        volume = (
            2 * np.log(np.abs(triangle.upper.diagonal()) * rows.column_units[triangle.kept]).sum()
        )
        return cls(
            Scaling.of(groups, own),
            islands,
            islands.paired(islands.arranged(products)),
            sums,
            ordinary.deviance,
            count,
            logs,
            volume,
            reml,
        )

    @property
    def rank(self) -> int:
        return self.sums.shape[1] - 1

    @property
    def df(self) -> int:
        return self.count - self.rank * self.reml

    def __call__(self, point: Point) -> Local | None:
        scaling, p, df = self.scaling, self.rank, self.df
        precision = Precision(
            scaling.sizes, self.islands, self.products, roots := scaling.roots(point)
        )
        right = scaling.sizes.times([root.T for root in roots], self.sums)
        solved = precision.solve(right)
        left = np.diag(np.append(np.ones(p), self.squares)) - right.T @ solved  # [X y]'V⁻¹[X y]
        triangle = triangular.from_cross_products(left, np.zeros(p + 1))
        if triangle.rank <= p or not np.isfinite(precision.log_determinant):
            return None
        root, pivots = triangle.inverse[:p, :p], triangle.root.diagonal()
        fixed = best = root @ triangle.root[:p, p]
        squares = pivots[p] ** 2
        dispersion, extra_slopes = squares / df, np.empty(0)
        if len(point.extras):
            fixed, dispersion = point.extras[:p], np.exp(2 * point.extras[p])
            pull = left[:p, :p] @ (fixed - best)
            squares += (fixed - best) @ pull
            extra_slopes = 2 * np.append(pull / dispersion, df - squares / dispersion)
        value = (
            precision.log_determinant
            + df * np.log(2 * np.pi * dispersion)
            + squares / dispersion
            - self.log_weights
        )
        shrunk, effects = solved[:, :p], solved[:, p:] - solved[:, :p] @ fixed[:, None]
        observed, expected, spent = (
            scaling.summed(effects, effects) / dispersion,
            scaling.resolved(precision),
            shrunk @ root,
        )
        if self.reml:
            value += 2 * np.log(pivots[:p]).sum() + self.log_volume
            expected -= scaling.summed(spent, spent)
        directions = scaling.directions(point)
        gradient = (expected - observed).ravel() @ directions.reshape(expected.size, -1)
        # The average information of Gilmour, Thompson and Cullis (1995).
        pushed = scaling.pushed(directions, effects)
        by_fixed, by_scale = spent.T @ pushed, effects.T @ pushed
        information = (
            pushed.T @ (pushed - precision.solve(pushed))
            - by_fixed.T @ by_fixed
            - by_scale.T @ by_scale / squares
        )
        rounding = (
            tolerances.DEVIANCE_ROUNDING * (abs(value) + df)
            + 4 * EPSILON * df * self.squares / squares
        )
        details = Conditional(precision, effects, fixed, root, dispersion, shrunk)
        return Local(
            value,
            rounding,
            np.append(gradient, extra_slopes),
            information / dispersion,
            observed,
            expected,
            details,
        )

    def start(self, deviation: float) -> Point:
        return Point(
            self.scaling.groups.shape, deviation * np.eye(len(self.scaling.whitening)), np.empty(0)
        )

    def tilts(self, best: Minimum) -> Floats:
        """For Satterthwaite's method: how the fixed effects' covariance, taken as the identity,
        changes along each of some independent errors of the variance parameters."""
        point, own, scaling = best.point, best.local.details, self.scaling
        directions, spent = scaling.directions(point), own.shrunk @ own.root
        changes = np.zeros((directions.shape[2], self.rank, self.rank))
        for span, part in zip(scaling.spans, scaling.sizes.split(spent)):
            flat, k = part.reshape(len(part), -1), part.shape[1]
            changes += np.einsum(
                "xye,xayb->eab",
                directions[span, span],
                (flat.T @ flat).reshape(k, self.rank, k, self.rank),
            )
        of_scale = -best.local.observed.ravel() @ directions.reshape(-1, len(changes)) / self.df
        changes += of_scale[:, None, None] * np.eye(self.rank)
        values, vectors = np.linalg.eigh(
            covariance_search.hessian(self, point, best.local, (1, -1))
        )
        is_curved = values > tolerances.SADDLE
        errors = point.jacobian @ vectors[:, is_curved] * np.sqrt(2 / values[is_curved])
        return np.concatenate(
            [np.tensordot(errors.T, changes, 1), np.sqrt(2 / self.df) * np.eye(self.rank)[None]]
        )
