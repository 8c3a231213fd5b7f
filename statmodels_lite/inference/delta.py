"""The error of any function of the coefficients."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..errors import (
    ArgumentError,
    FitError,
    FormulaError,
    check_level,
    check_number,
    listing,
    suggestion,
)
from ..formula.derivatives import differentiate
from ..formula.evaluate import CONSTANTS, Scope, evaluate
from ..formula.learning import Memory
from ..formula.parser import parse
from ..formula.syntax import Expression, names_in
from ..formula.values import scalar
from ..numerics.arrays import row_norms
from ..numerics.distributions import two_sided_p
from ..report import formats
from ..report.document import Part
from ..report.results import Table
from .capabilities import HasCoefficients
from .coefficients import given_covariance, interval_frame, standard_errors, wald_bounds


class DeltaTable(Table):
    def _body(self) -> list[Part]:
        shared = 3 if self.table.shape[1] == 4 else 5  # columns that R formats together
        return formats.statistics_table(self.table, 5, range(shared), [shared])


def _expression(text: Any, positions: Mapping[str, int]) -> Expression:
    """A name may hold any sign, so each is swapped for its position before parsing."""
    if not isinstance(text, str):
        raise ArgumentError('The function must be an R expression as text, such as "a/b".')
    longest_first = "|".join(map(re.escape, sorted(positions, key=len, reverse=True)))
    pattern = rf"`({longest_first})`|(?<![\w.`])({longest_first})(?![\w.(])"

    return parse(re.sub(pattern, lambda found: f"`#{positions[found[1] or found[2]]}`", text))


@np.errstate(all="ignore")
def delta_method(
    fit: HasCoefficients,
    g: str | Sequence[str],
    vcov: Any = None,
    *,
    parameter_names: Sequence[str] | None = None,
    level: float = 0.95,
    rhs: float | None = None,
) -> Table:
    """The error of a smooth function of the coefficients, as `car::deltaMethod`.

    Parameters
    ----------
    g
        An R expression in the coefficients' names, or a list of them. `Intercept` is the intercept.
    vcov
        Another covariance: a matrix, or a function of the fit such as `vcov_hc`.
    parameter_names
        Other names for the coefficients, in order.
    level
        The coverage of the normal interval.
    rhs
        A value to test against.

    Returns
    -------
    Table
        The estimate, its error and its interval. Its `table` is a DataFrame.

    References
    ----------
    Fox and Weisberg (2019). An R Companion to Applied Regression. Sage.

    Examples
    --------
    >>> fit = glm("default ~ balance", datasets.load("Default"))
    >>> delta_method(fit, "-Intercept/balance")
                       Estimate     SE    2.5 % 97.5 %
    -Intercept/balance 1936.987 18.008 1901.691 1972.3
    """
    check_level(level)
    estimates, covariance = fit.estimates, given_covariance(fit, vcov)
    names = list(estimates.names if parameter_names is None else parameter_names)
    if len(set(names)) < len(names) or len(names) not in (len(estimates.names), estimates.slopes):
        raise ArgumentError(f"parameter_names needs a name for each of {listing(estimates.names)}.")
    positions = {n.replace("(Intercept)", "Intercept"): j for j, n in enumerate(names)}
    positions |= {name: j for j, name in enumerate(names)}
    columns = {f"#{j}": np.array([value]) for j, value in enumerate(estimates.values)}
    spreads, texts = (
        standard_errors(fit),
        [g] if not np.iterable(g) or isinstance(g, str) else list(g),
    )
    values, gradients = np.zeros(len(texts)), np.zeros((len(texts), len(columns)))
    for i, node in enumerate(_expression(text, positions) for text in texts):
        if unknown := [n for n in names_in(node) if n not in columns and n not in CONSTANTS]:
            raise FormulaError(
                f"{unknown[0]!r} is not a coefficient.{suggestion(unknown[0], names)} They are "
                f"{listing(names)}."
            )
        used = [int(name[1:]) for name in names_in(node) if name in columns]
        if lacking := [names[j] for j in used if not estimates.has_error[j]]:
            raise FitError(f"{listing(lacking)} is aliased or infinite, and so has no error.")
        values[i] = scalar(evaluate(node, Scope(columns, {}, Memory([]), 1)))
        for j in used:
            spread = max(spreads[j], abs(estimates.values[j]) / 100) or 1
            slope = differentiate(node, Scope(columns, {}, _Forgetful([]), 1), f"#{j}", spread)[1]
            gradients[i, j] = 0 if slope is None else slope.item()
        if not gradients[i].any():
            raise FormulaError(f"{texts[i]} does not change smoothly with any coefficient.")
    known = estimates.has_error
    errors = row_norms(gradients[:, known] @ estimates.root[known]) * np.sqrt(fit.dispersion)
    if covariance is not None:
        left = gradients[:, known] @ covariance[np.ix_(known, known)]
        errors = np.sqrt(np.einsum("ij,ij->i", left, gradients[:, known]))
    bounds = interval_frame(wald_bounds(values, errors, level, np.inf), level, texts)
    table = pd.DataFrame({"Estimate": values, "SE": errors, **bounds}, texts)
    if rhs is not None:
        check_number("rhs", rhs)
        z = (values - rhs) / errors
        table[["Hypothesis", "z value", "Pr(>|z|)"]] = np.transpose(
            [rhs + 0 * z, z, two_sided_p(z, np.inf)]
        )
    return DeltaTable(table)


class _Forgetful(Memory):
    """A sum or a mean of coefficients moves with them, where one of the data stays as it was."""

    def recall(self, compute: Any) -> Any:
        return compute()
