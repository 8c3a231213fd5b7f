"""lme4's printouts."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ...numerics.arrays import row_norms
from ...numerics.digits import format_number
from ...numerics.families import gaussian
from ...report import formats
from ...report.document import Grid, Part, Printed
from .. import components
from ..notes import coding_notes, deleted_rows
from .tables import coefficient_table
lazy from .fit import MixedFit

_MOST_CORRELATIONS = 12
# Of the first line, by whether it is of a summary and of REML. They break where R's do.
_ENDINGS = {
    (False, False): " ['lmerModLmerTest']",
    (False, True): " ['lmerModLmerTest']",
    (True, False): ". t-tests use Satterthwaite's\n  method [lmerModLmerTest]",
    (True, True): ". t-tests use Satterthwaite's method [\nlmerModLmerTest]",
}


def _heading(fit: MixedFit, is_summary: bool) -> Iterator[Part]:
    if fit.family != gaussian:
        nodes = fit.options["n_agq"]
        method = (
            "Laplace\n  Approximation"
            if nodes == 1
            else f"Adaptive\n  Gauss-Hermite Quadrature, nAGQ = {nodes}"
        )
        yield f"Generalized linear mixed model fit by maximum likelihood ({method}) [glmerMod]"
        yield f" Family: {fit.family.family}  ( {fit.family.link} )"
    else:
        method = "REML" if fit.options["reml"] else "maximum likelihood "
        yield f"Linear mixed model fit by {method}{_ENDINGS[is_summary, fit.options['reml']]}"
    yield f"Formula: {fit.formula}"
    decimals, deviance = 1 if is_summary else 4, fit.solution.deviance
    if fit.options.get("reml"):
        yield (
            "\n" * is_summary
            + f"REML criterion at convergence: {format_number(round(deviance, decimals))}"
        )
        return
    values = np.array([fit.aic(), fit.bic(), fit.log_lik(), deviance])
    cells = [*formats.fixed_decimals(values, decimals, 7 if is_summary else 15), str(fit.df)]
    yield from [""] * is_summary
    yield Grid(["AIC", "BIC", "logLik", "-2*log(L)", "df.resid"], [[cell] for cell in cells])


def _random_parts(fit: MixedFit, is_summary: bool) -> Iterator[Part]:
    yield "\n" * is_summary + "Random effects:"
    yield fit.var_corr().grid(4, is_summary)
    groups = (
        f"{name}, {len(fit.groups.terms[own[0]].levels)}"
        for name, own in fit.groups.by_group.items()
    )
    yield f"Number of obs: {fit.count}, groups:  {'; '.join(groups)}"


def fit_parts(fit: MixedFit) -> Iterator[Part]:
    yield from (*_heading(fit, False), *_random_parts(fit, False))
    fixed = fit.fixef()
    yield from (
        ("Fixed Effects:", formats.named_vector(fixed.index, fixed, 4, gap=2))
        if len(fixed)
        else ["No fixed effect coefficients"]
    )
    yield from (*deleted_rows(fit), *fit.troubles())


@dataclass(frozen=True, eq=False, repr=False)
class MixedSummary(Printed, components.HasComponents):
    """`coefficients` has each fixed effect with its error and its test."""

    fit: MixedFit

    @cached_property
    def coefficients(self) -> pd.DataFrame:
        return coefficient_table(self.fit)

    def coef(self) -> pd.DataFrame:
        return self.coefficients

    @property
    def std_errors(self) -> pd.Series:
        return self.coefficients["Std. Error"].rename(None)

    def _components(self) -> components.Components:
        return components.OF_SUMMARY | {
            "sigma": lambda summary: summary.fit.sigma(),
            "varcor": lambda summary: summary.fit.var_corr(),
            "vcov": lambda summary: summary.fit.vcov(),
            "logLik": lambda summary: summary.fit.log_lik(),
        }

    def _quartiles(self) -> Any:
        fit = self.fit
        if not fit.rows.is_in_memory:
            return []
        return (
            np.quantile(fit.counted_rows.gather(fit._residuals("pearson")), np.arange(5) / 4)
            / fit.sigma()
        )

    def _correlations(self) -> Iterator[Part]:
        root, names = self.fit.estimates.root[self.fit.estimates.kept], self.coefficients.index
        if len(names) > _MOST_CORRELATIONS:
            yield f"\nCorrelation matrix not shown by default, as p = {len(names)} > 12."
            yield "Use vcov(fit) if you need it."
        elif len(names) > 1:
            unit = root / row_norms(root)[:, None]
            cells = [
                [f"{round(r, 3) + 0.0:6.3f}" * (i > j) for i, r in enumerate(column)][1:]
                for j, column in enumerate(unit @ unit.T)
            ]
            labels = [formats.abbreviated(name, 11) for name in names]
            yield "\nCorrelation of Fixed Effects:"
            yield Grid(
                [formats.abbreviated(label, 6) for label in labels[:-1]],
                cells[:-1],
                labels[1:],
                left=range(len(names)),
            )

    def _parts(self) -> Iterable[Part]:
        fit, table = self.fit, self.coefficients
        yield from _heading(fit, True)
        if len(quartiles := fit.figure("scaled_residuals", self._quartiles)):
            yield "\nScaled residuals:"
            yield formats.named_vector(
                ["Min", "1Q", "Median", "3Q", "Max"], formats.without_noise(quartiles, 5), 4
            )
        yield from _random_parts(fit, True)
        if len(table):
            shared = table.shape[1] - 2
            yield from (
                "\nFixed effects:",
                *formats.statistics_table(table, 4, range(shared), [shared]),
            )
        yield from self._correlations()
        if len(fit.factor.aliased):
            yield f"Columns were dropped: {fit.factor.dependencies()}."
        yield from (*deleted_rows(fit), *fit.troubles(), *coding_notes(fit))
