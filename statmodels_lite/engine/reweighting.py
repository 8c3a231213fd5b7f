"""A run of weighted least-squares problems on one design, each as cheap as its place allows.

The next step corrects an error in this one, so only the last factor must be accurate. Those before
it skip the estimate of their condition and, on a wide design far from the end, use single
precision. A sweep that looks like the last forms no products at all.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from ..numerics import tolerances
from ..numerics.arrays import Floats, Ints
from ..numerics.parallel import Largest
from .blocks import Block
from .factor import Factorisation, factorise, factorise_roughly
from .layout import Products
from .rows import Rows

_FEWEST_SINGLE_COLUMNS = 60
# A column that varies by less than this share of its size may be aliased by rounding alone.
_LEAST_VARYING_SHARE = 1e-10


class Linearised(Protocol):
    """A block of a model at some coefficients."""

    def deviance(self) -> float:
        """NaN outside the model's range."""

    def weighting(self) -> tuple[Floats, Sequence[Floats]]:
        """The root weights and the response of the next least-squares step."""


type Problem = Callable[[Block], Linearised]


class Sweep(NamedTuple):
    """What one pass over the rows found."""

    problem: Problem
    deviance: float
    products: Products | None
    movement: Largest | None = None  # of a linear predictor, in the step that led here
    is_single: bool = False

    @property
    def is_valid(self) -> bool:
        return math.isfinite(self.deviance + (self.products.dense.trace() if self.products else 0))


def sweep(rows: Rows, problem: Problem, is_single: bool = False) -> Sweep:
    def of_block(block: Block) -> tuple[float, Products]:
        local = problem(block)
        deviance, (root, responses) = local.deviance(), local.weighting()
        if is_single:
            return deviance, block.rough_products(root, *responses)
        return deviance, block.cross_products(root, responses)

    return Sweep(problem, *rows.fold(of_block), is_single=is_single)


def accurate_factor(rows: Rows, found: Sweep, aliased: Ints | None) -> Factorisation:
    products = None if found.is_single else found.products
    return factorise(rows, lambda block: found.problem(block).weighting(), products, aliased)


class Solver:
    def __init__(self, rows: Rows) -> None:
        self.rows, layout = rows, rows.layout
        self.first: Factorisation | None = None  # which settles the rank
        self._may_use_single = (
            layout.width >= _FEWEST_SINGLE_COLUMNS
            and not layout.coded_terms
            and float(layout.varying_shares.min()) > _LEAST_VARYING_SHARE
        )
        self._latest: tuple[Sweep, Factorisation, bool] | None = None  # and whether it is rough

    def sweep(self, problem: Problem, step: Floats | None = None, negligible: float = 0) -> Sweep:
        """After a step, `negligible` is the change in deviance at which the run will end."""
        is_far = True
        if self._latest and step is not None:
            before, factor, _ = self._latest
            gain = float(np.vdot(factor.effects, factor.effects))
            if gain < negligible:
                return self._last_sweep(problem, step)
            # Each gain is about the square of the one before.
            is_far = gain * gain > negligible * before.deviance
        found = sweep(self.rows, problem, self._may_use_single and is_far)
        if found.is_single and not found.is_valid and math.isfinite(found.deviance):
            self._may_use_single = False
            return sweep(self.rows, problem)
        return found

    def _last_sweep(self, problem: Problem, step: Floats) -> Sweep:
        deviance, movement = self.rows.fold(lambda b: (problem(b).deviance(), _movement(b, step)))
        return Sweep(problem, deviance, None, movement)

    def movement(self, found: Sweep, step: Floats) -> float:
        """The most that the step which led to a sweep moved any linear predictor."""
        return (found.movement or self.rows.fold(lambda block: _movement(block, step))).size

    def factorise(self, found: Sweep) -> Factorisation:
        factor = None
        if found.products and (found.is_single or (self.first and not self.first.is_delicate)):
            factor = factorise_roughly(self.rows.layout, found.products)
        if found.is_single and not (
            factor and factor.triangle.inflation < tolerances.SINGLE_INFLATION
        ):
            self._may_use_single, factor = False, None
        is_rough, factor = factor is not None, factor or self._accurate(found)
        self.first, self._latest = self.first or factor, (found, factor, is_rough)
        return factor

    def last_factor(self) -> Factorisation:
        """The latest factor, made again if it was rough and proves inaccurate."""
        assert self._latest
        found, factor, is_rough = self._latest
        if is_rough and (found.is_single or factor.triangle.inflation > tolerances.INFLATION):
            return self._accurate(found)
        return factor

    def _accurate(self, found: Sweep) -> Factorisation:
        return accurate_factor(self.rows, found, self.first.aliased if self.first else None)


def _movement(block: Block, step: Floats) -> Largest:
    return Largest(np.abs(block.times(step)).max())
