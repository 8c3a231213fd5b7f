"""Functions of a fit's parameters, with their errors by the delta method.

An average over rows and its gradient are both sums over blocks. They travel together as "totals":
arrays of quantities × groups × (the value, then the gradient).
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..engine.blocks import Block
from ..engine.inputs import Tangent
from ..errors import check_number
from ..inference.capabilities import HasPredictor
from ..inference.coefficients import given_covariance
from ..inference.scales import Combining, Scale
from ..numerics import tolerances
from ..numerics.arrays import DIFFERENCE_STEP, Array, Floats, Ints, Mask, group_sums, row_norms


class Shares(NamedTuple):
    """How the rows of a block enter the averages of some groups."""

    weights: Floats
    groups: Ints | None  # None where there is one
    size: int  # the number of groups


def _gradients(
    fit: HasPredictor, columns: Block | Tangent, slopes: Floats, shares: Shares
) -> Floats:
    """From derivatives as quantities × predictors × rows, as quantities × groups × parameters."""
    (weights, groups, count), equations = shares, fit.parameters.equations
    own, extras = np.split(slopes * weights, [equations], axis=1)
    sums = columns.project_by_group(own.reshape(-1, len(weights)), groups, count)
    sums = sums.reshape(len(slopes), equations, count, -1).transpose(0, 2, 1, 3)
    rest = group_sums(extras.reshape(-1, len(weights)), groups, count)
    rest = rest.reshape(len(slopes), extras.shape[1], count).transpose(0, 2, 1)
    return np.concatenate([sums.reshape(len(slopes), count, -1), rest], axis=2)


def _totals(values: Floats, gradients: Floats, shares: Shares) -> Floats:
    sums = group_sums(values * shares.weights, shares.groups, shares.size)
    return np.concatenate([sums[:, :, None], gradients], axis=2)


def value_totals(fit: HasPredictor, scale: Scale, block: Block, shares: Shares) -> Floats:
    values, slopes = scale.at(fit.predictors(block))
    return _totals(values, _gradients(fit, block, slopes, shares), shares)


def slope_totals(
    fit: HasPredictor, scale: Scale, block: Block, tangent: Tangent, shares: Shares
) -> Floats:
    """Of the derivative along a tangent of the block's columns."""
    predictors, moves = fit.predictors(block), fit.predictor_slopes(block, tangent)
    slopes = scale.at(predictors)[1]
    direct = slopes * (np.arange(len(moves)) < fit.parameters.equations)[:, None]
    gradients = _gradients(fit, tangent, direct, shares)
    if not scale.is_linear:  # The parameters also move the point at which the slope is taken.
        size = np.abs(predictors[0]) if scale.has_pole else 1
        step = DIFFERENCE_STEP * size / np.fmax(np.abs(moves).max(axis=0), 1e-300)
        ahead, behind = (scale.at(predictors + sign * step * moves)[1] for sign in (1, -1))
        gradients += _gradients(fit, block, (ahead - behind) / (2 * step), shares)
    return _totals(np.einsum("qpr,pr->qr", slopes, moves), gradients, shares)


def guarded_against_separation(
    fit: HasPredictor, scale: Scale, totals_on: Callable[[Scale], Floats]
) -> Floats:
    """A probability of 0 would seem exact, so what rests on infinite predictors gets no error."""
    totals = totals_on(scale)
    if fit.estimates.separation.infinite and not scale.is_linear:
        plain = totals_on(
            Scale(Combining(np.eye(fit.parameters.equations + fit.parameters.extras)))
        )
        is_unbounded = _is_unbounded(fit, plain[..., 1:].reshape(-1, len(fit.point)))
        totals[:, is_unbounded.reshape(plain.shape[:-1]).any(axis=0), 1:] = np.nan
    return totals


def without_rounding(differences: Floats, sizes: Floats) -> Floats:
    """Or else a contrast that the model fixes at zero would be tested as noise over noise."""
    is_lost = np.abs(differences) < tolerances.CANCELLED * sizes
    is_lost[..., 0] &= (is_lost | (differences == 0))[..., 1:].all(axis=-1)
    return np.where(is_lost, 0, differences)


def _in_coefficients(fit: HasPredictor, gradients: Floats) -> Array:
    return np.linalg.solve(fit.as_coefficients(np.eye(len(fit.point))).T, gradients.T).T


def _is_unbounded(fit: HasPredictor, gradients: Floats) -> Mask:
    combinations = _in_coefficients(fit, gradients)
    sizes = np.abs(combinations).max(axis=1, keepdims=True)
    combinations[np.abs(combinations) < 1e-4 * tolerances.CANCELLED * sizes] = 0
    return fit.estimates.separation.is_unbounded(combinations)


@dataclass(frozen=True, eq=False)
class Estimands:
    fit: HasPredictor
    totals: Floats  # estimands × (the value, then the gradient)
    is_linear: bool
    supplied: Floats | None  # a covariance of the coefficients, in place of the fit's
    given_df: float | None

    @classmethod
    def of(
        cls, fit: HasPredictor, totals: Floats, is_linear: bool, vcov: Any, df: Any
    ) -> Estimands:
        if df is not None:
            check_number("df", df, 1)
        return cls(fit, totals, is_linear, given_covariance(fit, vcov), df)

    def __len__(self) -> int:
        return len(self.totals)

    def taken(self, rows: Any) -> Estimands:
        return replace(self, totals=self.totals[rows])

    def combined(self, matrix: Any) -> Estimands:
        """By a sparse matrix, so that a NaN reaches only what uses it."""
        sizes = abs(matrix) @ np.abs(self.totals)
        return replace(self, totals=without_rounding(matrix @ self.totals, sizes))

    def mapped(self, values: Floats, slopes: Floats) -> Estimands:
        gradients = self.totals[:, 1:] * np.where(np.isnan(self.errors), np.nan, slopes)[:, None]
        return replace(self, totals=np.column_stack([values, gradients]), is_linear=False)

    @cached_property
    def values(self) -> Floats:
        """NaN where the data cannot estimate them."""
        factor, values = self.fit.factor, self.totals[:, 0].copy()
        if len(factor.aliased):
            parameters = self.fit.parameters
            own = self.totals[:, 1 : self.totals.shape[1] - parameters.extras]
            is_lost = factor.not_estimable_sums(own.reshape(len(self) * parameters.equations, -1))
            values[is_lost.reshape(len(self), -1).any(axis=1)] = np.nan
        return values

    @cached_property
    def _loadings(self) -> Floats:
        return self.totals[:, 1:] @ self.fit.point_root

    def _sides(self) -> tuple[Floats, Floats]:
        """The left and the right factor of the covariance under the supplied one."""
        assert self.supplied is not None
        estimates, combinations = self.fit.estimates, _in_coefficients(self.fit, self.totals[:, 1:])
        known = estimates.has_error
        left = combinations[:, known] @ self.supplied[np.ix_(known, known)]
        if self.is_linear:  # That covariance says nothing of infinite coefficients.
            left[combinations[:, list(estimates.separation.infinite)].any(axis=1)] = np.nan
        return left, combinations[:, known]

    @cached_property
    @np.errstate(invalid="ignore")
    def errors(self) -> Floats:
        if self.supplied is None:
            errors = row_norms(self._loadings) * np.sqrt(self.fit.dispersion)
        else:
            errors = np.sqrt(np.einsum("ij,ij->i", *self._sides()))
        if self.is_linear and self.fit.estimates.separation.infinite:
            errors[_is_unbounded(self.fit, self.totals[:, 1:])] = np.nan
        return np.where(np.isnan(self.values), np.nan, errors)

    @cached_property
    def df(self) -> Floats:
        df = self.given_df or self.fit.df_of_means(self._loadings)
        return np.where(np.isnan(self.values), np.nan, df)

    def covariance(self) -> Floats:
        left, right = (
            (self._loadings * self.fit.dispersion, self._loadings)
            if self.supplied is None
            else self._sides()
        )
        return np.where(np.isnan(np.outer(self.errors, self.errors)), np.nan, left @ right.T)

    def joint_test(self, null: float) -> tuple[float, float, float]:
        """That all equal the null: their rank, their fewest degrees of freedom, and Wald's F."""
        if np.isnan(self.errors).any():
            return np.nan, np.nan, np.nan
        if not len(own := self.taken(self.errors > 0)):
            return 0, np.nan, np.nan
        root = own.correlation_root()
        scores = np.linalg.lstsq(root, (own.values - null) / own.errors)[0]
        return root.shape[1], own.df.min(), float(np.mean(scores**2))

    def correlation_root(self) -> Floats:
        """With as many columns as their rank."""
        left, right = (self._loadings,) * 2 if self.supplied is None else self._sides()
        scales = np.sqrt(np.einsum("ij,ij->i", left, right))[:, None]
        basis = np.linalg.qr(right / scales)[0]
        values, vectors = np.linalg.eigh(basis.T @ (left / scales) @ ((right / scales).T @ basis))
        kept = values > tolerances.CANCELLED * values[-1]
        return basis @ vectors[:, kept] * np.sqrt(values[kept])
