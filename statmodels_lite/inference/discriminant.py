"""Standard errors and diagnostics for normal classes."""

from typing import Any

import numpy as np
import pandas as pd

from ..data.blocks import Block
from ..estimation.discriminant import NormalClasses
from ..numerics.arrays import Floats, column_squares
from . import collinearity
from .coefficients import wald_table


def _scatters(fit: NormalClasses) -> Floats:
    """Classes × columns: the sum of squares from which each class's variance comes."""
    squares = np.array([column_squares(factor.root) for factor in fit.factors])
    return np.broadcast_to(squares, fit.centres.shape)


def mean_errors(fit: NormalClasses) -> Floats:
    return (
        np.sqrt(_scatters(fit) / (fit.divisors * fit.sizes)[:, None]) * fit.design.layout.units[1:]
    )


def log_odds_table(fit: NormalClasses) -> pd.DataFrame:
    """The delta method, with the means, the covariance and the prior independent.

    A mean has covariance Σ/n, and the variance of a'Sb is (a'Σa b'Σb + (a'Σb)²) / df.
    """
    layout, df = fit.design.layout, fit.divisors[0]
    sphering = fit.factors[0].inverse * np.sqrt(df)
    precision = np.sum(sphering**2, axis=1)
    means, shares = (fit.centres + layout.shifts[1:]) @ sphering, 1 / fit.sizes
    estimates, variances = [], []
    for k in range(1, len(means)):
        gap, middle = (fit.centres[k] - fit.centres[0]) @ sphering, (means[k] + means[0]) / 2
        slopes, distance, both = sphering @ gap, gap @ gap, shares[0] + shares[k]
        with np.errstate(all="ignore"):
            estimates.append([np.log(fit.priors[k] / fit.priors[0]) - gap @ middle, *slopes])
        of_constant = (
            shares[k] * means[k] @ means[k]
            + shares[0] * means[0] @ means[0]
            + (middle @ middle * distance + (gap @ middle) ** 2) / df
            + both * (fit.options["prior"] is None)
        )
        variances.append(
            [of_constant, *(both * precision + (distance * precision + slopes**2) / df)]
        )
    index = by_class((fit.design.classes or ())[1:], fit.design.names)
    errors = np.sqrt(variances) / layout.units
    return wald_table((np.array(estimates) / layout.units).ravel(), errors.ravel(), np.inf, index)


def by_class(classes: Any, terms: Any) -> pd.MultiIndex:
    """Rows of (class, term). The levels keep their order, so that pandas finds them sorted."""
    codes = np.divmod(np.arange(len(classes) * len(terms)), len(terms))
    return pd.MultiIndex(
        [list(classes), list(terms)], codes, names=["class", "term"], verify_integrity=False
    )


def leverage(fit: NormalClasses, block: Block) -> Floats:
    codes = block.codes(fit.design.response)
    if fit.is_pooled:
        own = np.dot(
            fit.factors[0].inverse.T, block.matrix()[1:] - fit.centres.T.take(codes, axis=1)
        )
    else:
        own = fit.whitened(block)[codes, :, np.arange(block.size)].T
    return 1 / fit.sizes[codes] + column_squares(own)


def studentized(fit: NormalClasses, block: Block) -> Floats:
    codes = block.codes(fit.design.response)
    residuals = block.matrix()[1:] - fit.centres.T.take(codes, axis=1)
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
