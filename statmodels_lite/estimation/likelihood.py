"""A generalised linear model's deviance and least-squares step, each in one pass over the rows."""

import math
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from ..data.blocks import Block
from ..data.layout import Products
from ..data.rows import Rows
from ..numerics.arrays import Floats, Ints
from ..numerics.families import Family
from ..numerics.newton import Quadratic
from ..numerics.parallel import Largest
from .decomposition import Decomposition, decompose


class Sweep(NamedTuple):
    deviance: float  # NaN outside the model's range
    products: Products | None
    movement: Largest | None = None

    @property
    def is_usable(self) -> bool:
        return math.isfinite(self.deviance + (self.products.dense.trace() if self.products else 0))


@dataclass(frozen=True, eq=False)
class Likelihood:
    """Passes over the rows at given working coefficients. None stands for the starting means."""

    rows: Rows
    family: Family

    def means(self, point: Floats | None, block: Block) -> tuple[Floats, Floats]:
        link = self.family.functions
        if point is not None:
            return (eta := block.linear_predictor(point)), link.mean(eta)
        mu = self.family.distribution.start(block.y, block.weighted(1.0))
        return link.of(mu), mu

    def weighting(
        self, point: Floats | None, block: Block, means: tuple[Floats, Floats] | None = None
    ) -> tuple[Floats, list[Floats]]:
        """Root weights, and the working response less X times the point."""
        eta, mu = means or self.means(point, block)
        root, residual = self.family.working(block.y, eta, mu)
        if block.weights is not None:
            root = root * np.sqrt(block.weights)
        return root, [residual + (eta - block.offset) if point is None else residual]

    def mean_response(self) -> float:
        total, weight = self.rows.fold(lambda b: (b.total(b.y), b.total(np.ones(b.size))), 0)
        return total / weight

    def deviance(self, block: Block, eta: Floats, mu: Floats) -> float:
        if not self.family.admits(eta, mu):
            return np.nan
        return 2 * block.total(self.family.distribution.half_deviance(block.y, mu))

    def sweep(
        self, point: Floats | None, last_step: Floats | None = None, single: bool = False
    ) -> Sweep:
        """The deviance with the next step's products, or with how far the last step moved."""

        def of_block(block: Block) -> Sweep:
            means = self.means(point, block)
            deviance = self.deviance(block, *means)
            if last_step is not None:
                return Sweep(deviance, None, Largest(np.abs(block.times(last_step)).max()))
            root, response = self.weighting(point, block, means)
            if single:
                return Sweep(deviance, block.rough_products(root, *response))
            return Sweep(deviance, block.cross_products(root, response))

        return self.rows.fold(of_block)

    def decomposed(
        self, point: Floats | None, products: Products | None, aliased: Ints | None
    ) -> Decomposition:
        return decompose(self.rows, partial(self.weighting, point), products, aliased)

    def quadratic(self, aliased: Ints, point: Floats) -> Quadratic | None:
        if not (sweep := self.sweep(point)).is_usable:
            return None
        found = self.decomposed(point, sweep.products, aliased)
        return Quadratic(sweep.deviance, found.triangle, found.effects[:, 0])
