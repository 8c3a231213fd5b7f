"""Standard errors and diagnostics for normal classes."""

from typing import Any

import numpy as np
import pandas as pd

from ..engine.blocks import Block
from ..engine.moments import dummy_steps
from ..inference import collinearity
from ..inference.coefficients import by_class, wald_table
from ..numerics.arrays import Floats, Ints, column_squares
from .normal_classes import NormalClasses


def _scatters(fit: NormalClasses) -> Floats:
    """Classes × columns: the sum of squares from which each class's variance comes."""
    squares = np.array([column_squares(factor.root) for factor in fit.factors])
    return np.broadcast_to(squares, fit.centres.shape)


def _has_dummies(fit: NormalClasses) -> bool:
    """A dummy is far from normal, and its variance differs between the classes."""

    def look() -> bool:
        if fit.rows.is_loaded:
            return False
        return any(term.factors for term in fit.design.terms) or bool(dummy_steps(fit.rows).any())

    return fit.figure("has_dummies", look)


def _deviations(fit: NormalClasses, block: Block) -> tuple[Ints, Floats]:
    """Each row's class, and its columns less their means in that class."""
    codes = block.codes(fit.design.response)
    return codes, block.matrix()[1:] - fit.centres.T.take(codes, axis=1)


def mean_errors(fit: NormalClasses) -> Floats:
    def own_variances() -> Floats:
        def squares(block: Block) -> Floats:
            codes, deviations = _deviations(fit, block)
            return (codes == np.arange(len(fit.sizes))[:, None]) @ (deviations**2).T

        with np.errstate(invalid="ignore"):
            return fit.rows.fold(squares) / (fit.sizes - 1)[:, None]

    variances = _scatters(fit) / fit.divisors[:, None]
    if fit.is_pooled and _has_dummies(fit):
        variances = fit.figure("class_variances", own_variances)
    return fit.rows.column_differences(np.sqrt(variances / fit.sizes[:, None]))


class _LogOdds:
    """Of each class against the first, in coordinates that make the covariance the identity."""

    def __init__(self, fit: NormalClasses) -> None:
        self.fit, self.df = fit, fit.divisors[0]
        self.sphering = fit.factors[0].inverse * np.sqrt(self.df)
        self.units = fit.rows.column_differences(np.ones(len(fit.columns)))
        self.means = fit.raw_means / self.units @ self.sphering
        self.gaps = (fit.centres[1:] - fit.centres[0]) @ self.sphering
        self.middles = (self.means[1:] + self.means[0]) / 2
        self.estimates_prior = fit.options["prior"] is None

    def estimates(self) -> Floats:
        with np.errstate(all="ignore"):
            prior_odds = np.log(self.fit.priors[1:] / self.fit.priors[0])
        constants = prior_odds - np.sum(self.gaps * self.middles, axis=1)
        return np.column_stack([constants, self.gaps @ self.sphering.T])

    def normal_variances(self) -> Floats:
        """The delta method, with the means, the covariance and the prior independent.

        A mean has covariance Σ/n, and the variance of a'Sb is (a'Σa b'Σb + (a'Σb)²) / df.
        """
        precision, shares, variances = np.sum(self.sphering**2, axis=1), 1 / self.fit.sizes, []
        of_means = shares * np.sum(self.means**2, axis=1)
        for k, (gap, middle) in enumerate(zip(self.gaps, self.middles), 1):
            distance, both = gap @ gap, shares[0] + shares[k]
            of_covariance = (middle @ middle * distance + (gap @ middle) ** 2) / self.df
            of_constant = of_means[0] + of_means[k] + of_covariance + both * self.estimates_prior
            of_slopes = (
                both * precision + (distance * precision + (self.sphering @ gap) ** 2) / self.df
            )
            variances.append([of_constant, *of_slopes])
        return np.array(variances)

    def empirical_variances(self) -> Floats:
        """The sum of squares of each row's influence, which assumes no distribution."""
        fit = self.fit

        def squares(block: Block) -> Floats:
            codes, deviations = _deviations(fit, block)
            sphered, shares, sums = self.sphering.T @ deviations, 1 / fit.sizes[codes], []
            for k, (gap, middle) in enumerate(zip(self.gaps, self.middles), 1):
                signed, along = shares * ((codes == k) * 1.0 - (codes == 0)), gap @ sphered
                on_gap = sphered * (signed - along / self.df) + gap[:, None] / fit.count
                on_constant = (
                    signed * self.estimates_prior - middle @ on_gap - np.abs(signed) * along / 2
                )
                influence = np.vstack([on_constant, self.sphering @ on_gap])
                sums.append(np.einsum("ij,ij->i", influence, influence))
            return np.array(sums)

        return fit.rows.fold(squares)


def log_odds_table(fit: NormalClasses) -> pd.DataFrame:
    log_odds = _LogOdds(fit)
    if _has_dummies(fit):
        variances = fit.figure("log_odds_variances", log_odds.empirical_variances)
    else:
        variances = log_odds.normal_variances()
    units, index = (
        np.append(1, log_odds.units),
        by_class((fit.design.classes or ())[1:], fit.design.names),
    )
    estimates, errors = log_odds.estimates() / units, np.sqrt(variances) / units
    return wald_table(estimates.ravel(), errors.ravel(), np.inf, index)


def leverage(fit: NormalClasses, block: Block) -> Floats:
    codes, deviations = _deviations(fit, block)
    if fit.is_pooled:
        own = np.dot(fit.factors[0].inverse.T, deviations)
    else:
        own = fit.whitened(block)[codes, :, np.arange(block.size)].T
    return 1 / fit.sizes[codes] + column_squares(own)


def studentized(fit: NormalClasses, block: Block) -> Floats:
    codes, residuals = _deviations(fit, block)
    slack, df = (1 - 1 / fit.sizes)[codes], np.broadcast_to(fit.dfs, fit.sizes.shape)[codes]
    without_own = np.maximum(_scatters(fit).T.take(codes, axis=1) - residuals**2 / slack, 0)
    return residuals / np.sqrt(without_own * (slack / (df - 1)))


def hatvalues(fit: NormalClasses) -> Any:
    """The leverage of each row within its class: 1/n plus its scaled Mahalanobis distance."""
    return fit.rows.per_row(lambda block: leverage(fit, block))


def rstudent(fit: NormalClasses) -> Any:
    """Each column's studentized deviation from the mean of the row's class."""
    return fit.rows.per_row(lambda block: studentized(fit, block), fit.columns)


def inflation_tables(fit: NormalClasses) -> list[Any]:
    return [collinearity.by_term(fit.design, factor.root, factor.inverse) for factor in fit.factors]


def vif(fit: NormalClasses) -> Any:
    """The variance inflation of each term within the classes. `qda` has a column for each."""
    tables = inflation_tables(fit)
    if fit.is_pooled:
        return tables[0]
    columns = [table if table.ndim == 1 else table["GVIF"] for table in tables]
    return pd.DataFrame(dict(zip(fit.design.classes or (), columns)))
