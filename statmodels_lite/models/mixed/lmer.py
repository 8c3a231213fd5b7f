"""`lmer`: linear mixed models."""

from dataclasses import dataclass
from typing import Any, Self, Unpack

import numpy as np

from ...design.request import Request, Shared
from ...engine.groups import Groups
from ...engine.least_squares import least_squares
from ...engine.prepare import prepare
from ...errors import DataError, FitError, check_flags
from ...numerics import tolerances
from ...numerics.arrays import Floats, row_norms
from ...numerics.families import gaussian
from ..base import request_for
from ..responses import check_outcome, with_response_for
from .fit import MixedFit
from .normal import NormalDeviance
from .solution import searched, solution_of
from .tables import unweighted_root

_START = 2.0


def _check_sizes(groups: Groups, count: int) -> None:
    for term in groups.terms:
        if (effects := len(term.levels) * len(term.columns)) >= count:
            raise DataError(
                f"{term.written.group} has {len(term.levels):,} levels with {effects:,} effects, "
                "for "
                f"{count:,} rows, so they cannot be told from the residuals. Leave out the term, "
                "or its slopes."
            )


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LinearMixedFit(MixedFit):
    fitter = "lmer"
    df_method = "satterthwaite"

    @classmethod
    def estimate(cls, request: Request, **options: Any) -> Self:
        check_flags(reml=options["reml"])
        rows = with_response_for(gaussian, prepare(request, is_mixed=True))
        count, weight = (
            check_outcome(rows)[:2] if rows.design.is_weighted else (rows.size, rows.size)
        )
        _check_sizes(groups := Groups.of(rows), count)
        with rows.sparing_blas():
            ordinary = least_squares(rows)
        if (
            not ordinary.deviance > tolerances.ONLY_ROUNDING * np.sum(ordinary.factor.effects**2)
            or count <= ordinary.factor.rank
        ):
            raise DataError("The fixed effects fit the response exactly, so no variance is left.")
        deviance = NormalDeviance.of(rows, groups, ordinary, count, options["reml"])
        best = searched(deviance, _START)
        if best.local.details.dispersion * count < tolerances.LEAST_RESIDUAL * ordinary.deviance:
            raise DataError(
                "The groups and the columns fit the response exactly, or nearly so. If it is the "
                "same throughout each group, fit lm to one row of each."
            )
        solution = solution_of(
            best, deviance.scaling, ordinary.factor, ordinary.point, best.local.details.root, weight
        )
        own: dict[str, Any] = {
            "family": gaussian,
            "solution": solution,
            "groups": groups,
            "search": (deviance, best),
        }
        return cls(rows=rows, request=request, options=options, count=count, **own)

    def deviance(self) -> float:
        """Minus twice the log-likelihood, of a fit by maximum likelihood."""
        if self.options["reml"]:
            raise FitError(
                "A REML fit has no deviance. Its criterion is -2 * log_lik(fit), or fit with "
                "reml=False."
            )
        return self.solution.deviance

    @property
    def footing(self) -> Any:
        """The criterion changes with the units and the coding of the fixed columns too."""
        return (
            frozenset(self.design.names[j] for j in self.factor.kept)
            if self.options["reml"]
            else None
        )

    def df_of_means(self, loadings: Floats) -> Any:
        """Satterthwaite's (1946), from how much the variance of each estimate itself varies."""
        tilts = self.figure("tilts", self._tilts)
        with np.errstate(all="ignore"):
            unit = loadings / row_norms(loadings)[:, None]
            return 2 / np.sum(np.einsum("eia,ia->ei", unit @ tilts, unit) ** 2, axis=0)

    def _tilts(self) -> Floats:
        assert self.search
        return self.search[0].tilts(self.search[1])

    def _compute_figures(self) -> list[Any]:
        return [*super()._compute_figures(), unweighted_root(self)]

    def _call_options(self) -> list[str]:
        return ["REML = FALSE"] * (not self.options["reml"])


def lmer(
    formula: str,
    data: Any = None,
    reml: bool = True,
    *,
    weights: Any = None,
    offset: Any = None,
    **shared: Unpack[Shared],
) -> LinearMixedFit:
    """A linear mixed model, as in lme4 (Bates, Mächler, Bolker and Walker, 2015) with lmerTest.

    Parameters
    ----------
    formula
        With random terms: (1 | g) for intercepts, (x | g) for slopes too, (x || g) for slopes that
        are not correlated with them, and (1 | a/b) for b nested in a.
    data
        As for `lm`. A Dask frame is read twice, and may be larger than memory.
    reml
        Whether to use restricted maximum likelihood, or else maximum likelihood.
    weights, offset, **shared
        As for `lm`.

    Returns
    -------
    MixedFit
        With `fixef`, `ranef`, `var_corr`, `icc`, `predict`, `anova`, `drop1` and `confint`.

    References
    ----------
    Bates, Mächler, Bolker and Walker (2015). Fitting linear mixed-effects models using lme4.
    Journal of Statistical Software 67.
    Kuznetsova, Brockhoff and Christensen (2017). lmerTest package. Journal of Statistical Software
    82.

    Examples
    --------
    >>> lmer("mpg ~ weight + (1 | year)", datasets.load("Auto"))
    Linear mixed model fit by REML ['lmerModLmerTest']
    Formula: mpg ~ weight + (1 | year)
    REML criterion at convergence: 2070.675
    Random effects:
     Groups   Name        Std.Dev.
     year     (Intercept) 3.318
     Residual             3.155
    Number of obs: 392, groups:  year, 13
    Fixed Effects:
    (Intercept)       weight
      42.627562    -0.006399
    """
    request = request_for("lmer", formula, data, shared, weights=weights, offset=offset)
    return LinearMixedFit.estimate(request, reml=reml).with_warnings()
