"""Normal classes: their scores, their discriminants, and both without each row."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from ..engine.blocks import Block
from ..inference.model import Model
from ..numerics import parallel, tolerances
from ..numerics.arrays import Floats, Ints, column_squares
from ..numerics.triangular import Triangle

_FARTHEST, _BAND = 1e100, 48
# As in MASS, a discriminant counts if it spreads the classes by this share of what the first does.
_LEAST_SPREAD = 1e-4


def squared_distances(block: Block, measure: Callable[[Floats], Floats]) -> Floats:
    """A measure of the block's columns. Rows so far out that it overflows are drawn in first."""
    distances = measure(matrix := block.matrix())
    if np.isfinite(distances.sum()):
        return distances
    return measure(matrix / np.maximum(np.abs(matrix).max(axis=0) / _FARTHEST, 1))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class NormalClasses(Model):
    is_pooled: ClassVar[bool]
    sizes: Ints
    priors: Floats
    centres: Floats  # classes × working columns
    factors: list[Triangle]  # of the scatter within each class, or of its sum alone

    @property
    def columns(self) -> list[str]:
        return self.design.names[1:]

    @property
    def raw_means(self) -> Floats:
        return self.rows.column_values(self.centres)

    @cached_property
    def dfs(self) -> Ints:
        """The degrees of freedom of each scatter."""
        return np.sum(self.sizes - 1, keepdims=True) if self.is_pooled else self.sizes - 1

    @cached_property
    def divisors(self) -> Ints:
        """What makes a covariance of each scatter."""
        if self.options["method"] == "moment":
            return self.dfs
        return self.sizes.sum(keepdims=True) if self.is_pooled else self.sizes

    @cached_property
    def _log_priors(self) -> Floats:
        with np.errstate(divide="ignore"):
            return np.log(self.priors)

    @cached_property
    def _whiteners(self) -> Floats:
        """For each class, the map from a row with its leading 1 to R⁻ᵀ(x - centre)."""
        inverses = [factor.inverse for factor in self.factors] * (
            len(self.sizes) // len(self.factors)
        )
        return np.array(
            [np.vstack([-c @ inverse, inverse]).T for c, inverse in zip(self.centres, inverses)]
        )

    def whitened(self, block: Block) -> Floats:
        """Classes × columns × rows: deviations from each centre, in the metric of the scatter."""
        return self._whiteners @ block.matrix()

    @cached_property
    def _linear_scores(self) -> Floats:
        whitened = self.centres @ self.factors[0].inverse * np.sqrt(self.divisors[0])
        slopes = self.factors[0].inverse @ whitened.T * np.sqrt(self.divisors[0])
        return np.vstack([-np.sum(whitened**2, axis=1) / 2, slopes])

    @cached_property
    def _log_determinants(self) -> Floats:
        """Of each scatter."""
        return np.array([2 * np.log(np.abs(f.upper.diagonal())).sum() for f in self.factors])

    def log_scores(self, block: Block) -> Floats:
        if self.is_pooled:
            return block.times(self._linear_scores) + self._log_priors[:, None]
        squares = squared_distances(block, self._squares)
        return self._scores(squares, self.divisors[:, None], self._log_determinants[:, None])

    def _squares(self, columns: Floats) -> Floats:
        """The whiteners are triangular, so each band of one skips the columns beyond it."""
        bands = parallel.slices(0, len(self.columns), _BAND)
        return np.array(
            [
                sum(column_squares(own[b, : b.stop + 1] @ columns[: b.stop + 1]) for b in bands)
                for own in self._whiteners
            ]
        )

    def _scores(self, squares: Floats, divisors: Ints, log_determinants: Floats) -> Floats:
        volume = log_determinants - len(self.columns) * np.log(divisors)
        return (self._log_priors[:, None] - volume / 2) - squares * (divisors / 2)

    def held_out_scores(self, block: Block) -> Floats:
        """Leaving a row out takes a multiple of its deviation's outer product from the scatter."""
        codes, each = block.codes(self.design.response), np.arange(block.size)
        deviations, is_own = self.whitened(block), codes == np.arange(len(self.sizes))[:, None]
        squares = np.einsum("kij,kij->kj", deviations, deviations)
        gain, own = (self.sizes / (self.sizes - 1))[codes], squares[codes, each]
        left = 1 - gain * own
        left[~(left > 1 - tolerances.FULL_LEVERAGE)] = np.nan
        if self.is_pooled:
            inner = np.einsum("kij,ji->kj", deviations, deviations[codes, :, each])
            squares = np.where(is_own, gain**2 * own / left, squares + gain * inner**2 / left)
            return self._scores(squares, self.divisors[:, None] - 1, np.zeros(1))
        squares = np.where(is_own, gain**2 * own / left, squares)
        volumes = self._log_determinants[:, None] + np.where(is_own, np.log(left), 0)
        return self._scores(squares, self.divisors[:, None] - is_own, volumes)

    @cached_property
    def directions(self) -> tuple[Floats, Floats]:
        """Columns × discriminants, and the ratio of between to within standard deviations."""
        sphering = self.factors[0].inverse * np.sqrt(self.divisors[0])
        spread = (self.centres - self.priors @ self.centres) @ sphering
        df = len(self.sizes) - (self.options["method"] == "moment")
        weights = np.sqrt(self.sizes.sum() * self.priors / df)
        _, values, vectors = np.linalg.svd(weights[:, None] * spread, full_matrices=False)
        vectors = vectors[: max(np.sum(values > _LEAST_SPREAD * values[0]), 1)].T
        positions = spread @ vectors
        first_off_centre = (
            np.abs(positions) > tolerances.FLAT * np.abs(positions).max(axis=0)
        ).argmax(axis=0)
        signs = np.where(positions[first_off_centre, np.arange(vectors.shape[1])] > 0, -1, 1)
        return sphering @ vectors * signs, values[: vectors.shape[1]]

    @property
    def discriminant_names(self) -> list[str]:
        return [f"LD{i + 1}" for i in range(len(self.directions[1]))]

    def discriminants(self, block: Block) -> Floats:
        scaling = self.directions[0]
        return block.times(np.vstack([-self.priors @ self.centres @ scaling, scaling]))
