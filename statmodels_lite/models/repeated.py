"""Repeated measures in wide form: the responses of an `lm` are the cells of a design within units.

Each term of that design turns the responses into a few orthonormal contrasts, and every term
between units is tested on those.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from ..design.frozen import Categories
from ..engine.prepare import prepare
from ..errors import ArgumentError, DataError, FormulaError, check_flags
from ..inference import multivariate_tests
from ..inference.multivariate_tests import MultivariateTable
from ..inference.variance_tables import Several
from ..numerics import tolerances, triangular
from ..numerics.arrays import Floats
from ..numerics.distributions import chi_squared_tail, f_tail
from ..report import formats
from ..report.document import Part
from ..report.results import AnovaTable, Table
from .base import request_for
from .multivariate import MultivariateFit

_UNIVARIATE = ["Sum Sq", "num Df", "Error SS", "den Df", "F value", "Pr(>F)"]
_SPHERICITY = ["Test statistic", "p-value"]
_CORRECTIONS = ["GG eps", "Pr(>F[GG])", "HF eps", "Pr(>F[HF])"]


class _Sphericity(Table):
    def _body(self) -> list[Part]:
        return formats.statistics_table(self.table, 5, sums=(0, 1))


class _Corrections(Table):
    def _body(self) -> list[Part]:
        starred = formats.statistics_table(self.table.iloc[:, :2], 5)
        return [*starred, "", formats.matrix(self.table.iloc[:, 2:])]


class Univariate(Several):
    """The tables "univariate", "sphericity" and "corrections"."""

    def _parts(self) -> Iterable[Part]:
        for result in self.results.values():
            yield from result._parts() if len(result.table) else ()


@dataclass(frozen=True, eq=False, repr=False)
class RepeatedMeasures(MultivariateTable):
    """The multivariate tests, which do not assume sphericity."""

    _univariate: dict[str, Table] = field(default_factory=dict)

    def _body(self) -> list[Part]:
        note = "Blank rows have too few units or constant contrasts. summary() has their F tests."
        return [*super()._body(), *[note] * bool(self.table.iloc[:, 1].isna().any())]

    def summary(self, multivariate: bool = False) -> Univariate:
        """The univariate tests, Mauchly's (1940) tests of sphericity, and the corrections of
        Greenhouse and Geisser (1959) and of Huynh and Feldt (1976). `multivariate` puts this table
        before them."""
        check_flags(multivariate=multivariate)
        first: dict[str, Table] = {"multivariate": self} if multivariate else {}
        return Univariate(first | self._univariate, "{}")


def _within_terms(idata: Any, idesign: Any, responses: int) -> dict[str, Floats]:
    """For each term, responses × orthonormal contrasts."""
    if idata is None or not (isinstance(idesign, str) and idesign.strip().startswith("~")):
        raise ArgumentError('Give both idata and idesign, as in idesign="~ time".')
    shared = {"contrasts": ("contr.sum", "contr.poly")}
    rows = prepare(request_for("Anova", idesign, idata, shared), needs_response=False)
    design, matrix = rows.design, rows.model_matrix().to_numpy()
    if len(matrix) != responses or np.isnan(matrix).any():
        raise DataError(f"idata needs a whole row for each of the {responses} responses, in order.")
    for label in design.predictors:
        if not isinstance(design.variables[label], Categories):
            raise DataError(f"{label} is numeric in idata. Write factor({label}).")
    spans = {"": slice(0, 1)} | {t.label: span for t, span in zip(design.terms, design.spans)}
    bases = {label: np.linalg.qr(matrix[:, span])[0] for label, span in spans.items()}
    every = np.hstack(list(bases.values()))
    if not design.intercept or not np.allclose(every.T @ every, np.eye(every.shape[1])):
        raise FormulaError("idesign needs its intercept, and factors that are fully crossed.")
    return bases


def _mauchly(roots: Floats, df: int) -> list[float]:
    """From the eigenvalues of the error, with Box's (1949) expansion for the p-value."""
    p, logarithm = len(roots), np.log(roots / roots.mean()).sum()
    size, count = df - (2 * p * p + p + 2) / (6 * p), p * (p + 1) / 2 - 1
    weight = (
        (p + 2) * (p - 1) * (p - 2) * (2 * p**3 + 6 * p * p + 3 * p + 2) / 288 / (size * p) ** 2
    )
    first, second = chi_squared_tail(-size * logarithm, np.array([count, count + 4]))
    return [np.exp(logarithm), min(first + weight * (second - first), 1)]


def _epsilons(roots: Floats, df: int) -> tuple[float, float]:
    """Greenhouse and Geisser's, and Huynh and Feldt's as Lecoutre (1991) corrected it."""
    p, effective = len(roots), roots.sum() ** 2 / (roots @ roots)
    return effective / p, ((df + 1) * effective - 2) / (p * max(df - effective, 0))


@np.errstate(all="ignore")
def repeated_measures(
    fit: MultivariateFit, kind: int, test: Any, idata: Any, idesign: Any
) -> RepeatedMeasures:
    test, df = multivariate_tests.chosen(test or "Pillai"), fit.df_residual()
    within = _within_terms(idata, idesign, len(fit.fits))
    between = {k: v for k, v in fit._hypotheses(kind, MultivariateFit._explained).items() if len(v)}
    joint, plain, spherical, corrected = [], {}, {}, {}
    for name, basis in within.items():
        error, p = fit._residual_root @ basis, basis.shape[1]
        roots = np.pad(own := np.linalg.svd(error, compute_uv=False) ** 2, (0, p - len(own)))
        if not roots[0] > tolerances.ONLY_ROUNDING * np.sum(fit._residual_root**2):
            raise DataError(
                f"The units do not differ in {name or 'their means'}, so it has no error."
            )
        is_regular = df >= p and roots[-1] > tolerances.SINGULAR * roots[0]
        effects = {
            ":".join(part for part in (label.replace("(Intercept)", ""), name) if part)
            or label: rows @ basis
            for label, rows in between.items()
        }
        if is_regular:
            inverse = triangular.solve_upper(triangular.upper_factor(error), np.eye(p))
            whitened = {label: rows @ inverse for label, rows in effects.items()}
        joint.append(
            multivariate_tests.tested(whitened if is_regular else {}, df, test).reindex(effects)
        )
        for label, rows in effects.items():
            squares, top, bottom = np.sum(rows**2), rows.size, p * df
            ratio = squares / top / (roots.sum() / bottom)
            plain[label] = [squares, top, roots.sum(), bottom, ratio, f_tail(ratio, top, bottom)]
            if p > 1:
                spherical[label] = _mauchly(roots, df) if is_regular else [np.nan, np.nan]
                corrected[label] = [
                    value
                    for share in _epsilons(roots, df)
                    for value in (share, f_tail(ratio, top * min(share, 1), bottom * min(share, 1)))
                ]

    def frame(rows: dict[str, Any], columns: list[str]) -> pd.DataFrame:
        return pd.DataFrame(list(rows.values()), list(rows), columns, float)

    numeral = "I" * kind
    tables = {
        "univariate": AnovaTable(
            frame(plain, _UNIVARIATE),
            [f"Univariate Type {numeral} Repeated-Measures ANOVA Assuming Sphericity\n"],
        ),
        "sphericity": _Sphericity(
            frame(spherical, _SPHERICITY), ["\nMauchly Tests for Sphericity\n"]
        ),
        "corrections": _Corrections(
            frame(corrected, _CORRECTIONS),
            [
                "\nGreenhouse-Geisser and Huynh-Feldt Corrections",
                " for Departure from Sphericity\n",
            ],
        ),
    }
    heading = f"Type {numeral} Repeated Measures MANOVA Tests: {test} test statistic"
    return RepeatedMeasures(pd.concat(joint).rename(columns={test: "test stat"}), [heading], tables)
