"""Tail probabilities and quantiles. Infinite degrees of freedom turn t into the normal."""

from typing import Any

import numpy as np
from scipy import special


def upper_tail(statistic: Any, df: Any) -> Any:
    return special.ndtr(-statistic) if np.all(df == np.inf) else special.stdtr(df, -statistic)


def upper_quantile(tail: Any, df: Any) -> Any:
    return -(special.ndtri(tail) if np.all(df == np.inf) else special.stdtrit(df, tail))


def two_sided_p(statistic: Any, df: Any) -> Any:
    return 2 * upper_tail(np.abs(statistic), df)


def critical_value(level: float, df: float) -> float:
    return float(upper_quantile((1 - level) / 2, df))


def f_tail(statistic: Any, df: Any, df_residual: Any) -> Any:
    if np.all(df_residual == np.inf):
        return chi_squared_tail(statistic * df, df)
    return special.fdtrc(df, df_residual, statistic)


def chi_squared_tail(statistic: Any, df: Any) -> Any:
    return np.where(df > 0, special.chdtrc(df, statistic), np.nan)[()]


def quadratic_form_below_zero(eigenvalues: Any) -> float:
    """P(Σ λ z² < 0) for independent standard normal z, with small tails kept to full precision.

    Inverts the moment generating function along a vertical line near its saddle point.
    """
    if eigenvalues.min() >= 0 or eigenvalues.max() <= 0:
        return float(eigenvalues.min() < 0)

    def log_integrand(s: Any) -> Any:
        return -np.log(1 + 2 * np.outer(s, eigenvalues)).sum(axis=1) / 2 - np.log(s)

    candidates = np.linspace(0, -0.5 / eigenvalues.min(), 102)[1:-1]
    saddle = candidates[log_integrand(candidates).argmin()]
    step = 0.02
    heights = saddle * np.exp(np.arange(-30, 40, step))
    terms = np.exp(log_integrand(saddle + 1j * heights)).real * heights
    return float(np.clip(terms.sum() * step / np.pi, 0, 1))
