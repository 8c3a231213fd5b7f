"""Variance inflation, from the triangular factor alone."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..design.frozen import Design
from ..errors import FitError, warn
from ..numerics.arrays import Floats
from ..numerics.triangular import upper_factor
from .capabilities import HasWorkingFit


def inflation(root: Floats, inverse: Floats, groups: Sequence[Any]) -> Floats:
    """Fox and Monette's generalised VIF of each group of columns, from a factor and its inverse.

    It is the determinant of the group's covariance times that of its cross-products.
    """

    def log_volume(vectors: Floats) -> float:
        if vectors.shape[1] == 1:
            return np.log(np.linalg.norm(vectors))
        return np.log(np.abs(upper_factor(vectors).diagonal())).sum()

    logs = [log_volume(root[:, group]) + log_volume(inverse[group].T) for group in groups]
    with np.errstate(over="ignore"):
        return np.exp(2 * np.array(logs))


def by_term(design: Design, root: Floats, inverse: Floats) -> Any:
    """As car gives it. The factor is that of the columns after the intercept."""
    skipped = design.intercept
    groups = [slice(span.start - skipped, span.stop - skipped) for span in design.spans]
    values, labels = inflation(root, inverse, groups), [term.label for term in design.terms]
    df = np.array([len(term.names) for term in design.terms], dtype=int)
    if (df == 1).all():
        return pd.Series(values, labels, dtype=float)
    return pd.DataFrame({"GVIF": values, "Df": df, "GVIF^(1/(2*Df))": values ** (0.5 / df)}, labels)


def term_inflation(fit: HasWorkingFit) -> Any:
    if len(fit.factor.aliased):
        raise FitError(
            f"The variance inflation is infinite: {fit.factor.dependencies()}. "
            "Remove the aliased terms first."
        )
    slopes = (slice(int(fit.design.intercept), None),) * 2
    return by_term(
        fit.design, fit.factor.triangle.root[slopes], fit.factor.triangle.inverse[slopes]
    )


def vif(fit: HasWorkingFit) -> Any:
    """The variance inflation factor of each term, as `car::vif`.

    Returns
    -------
    Series or DataFrame
        If a term has several columns, a frame of `GVIF`, `Df` and `GVIF^(1/(2*Df))`.

    References
    ----------
    Fox and Monette (1992). Generalized collinearity diagnostics. Journal of the American
    Statistical Association 87.

    Examples
    --------
    >>> vif(lm("Balance ~ Age + Rating + Limit", datasets.load("Credit"))).round(2)
    Age         1.01
    Rating    160.67
    Limit     160.59
    dtype: float64
    """
    if not fit.design.intercept:
        warn("The model has no intercept, so its variance inflation is measured about zero.")
    return term_inflation(fit)


def largest_inflation(table: Any) -> str:
    """The footer's phrase for the most inflated term."""
    comparable = comparable_inflation(table)
    label = comparable.round(8).idxmax()  # Two terms always tie, and rounding must not choose.
    is_generalised = table.ndim == 2 and table["Df"][label] > 1
    return f"{comparable[label]:.4g} ({label}{', as GVIF^(1/Df)' if is_generalised else ''})"


def comparable_inflation(table: Any) -> pd.Series:
    return table if table.ndim == 1 else table.iloc[:, 2] ** 2
