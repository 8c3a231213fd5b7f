"""What `aov` returns for one response and one stratum."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..inference.variance_tables import VarianceTable, terms_parts
from ..numerics import tolerances
from ..report.document import Part
from .linear import LinearFit
from .notes import deletion_note
from .regression_summary import LinearSummary


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class AovFit(LinearFit):
    """All that an `lm` has. `summary` and `tidy` are about terms, and `summary_lm` coefficients."""

    fitter = "aov"

    def summary(self) -> VarianceTable:  # type: ignore[override]
        return VarianceTable.of(self.anova().table, notes=deletion_note(self))

    def summary_lm(self, vcov: Any = None) -> LinearSummary:
        """The summary of the same model as an `lm`.

        Parameters
        ----------
        vcov
            Other errors: a matrix, a function such as `vcov_hc`, a name such as "HC3", or "~ firm".

        Returns
        -------
        Summary
            As of an `lm`.

        Examples
        --------
        >>> round(summary_lm(aov("Sales ~ ShelveLoc", datasets.load("Carseats"))).r_squared, 3)
        0.317
        """
        return super().summary(vcov)

    def tidy(self) -> pd.DataFrame:  # type: ignore[override]
        return self.summary().tidy()

    def _compute_figures(self) -> list[Any]:
        return [*super()._compute_figures(), repr(self.summary_lm())]

    def _parts(self) -> Iterable[Part]:
        yield f"Call:\n   {self.call}"
        yield from terms_parts({"Sum of Squares": self.anova().table})
        yield from balance_notes(self)


def balance_notes(fit: LinearFit) -> Iterator[str]:
    width = fit.design.width
    if fit.rank < width:
        yield f"{width - fit.rank} out of {width} effects not estimable"
    root = np.abs(fit.factor.triangle.root @ fit.rows.point(np.eye(width)))[:, fit.factor.kept]
    is_orthogonal = np.triu(root, 1).sum() <= tolerances.RANK * root.trace()
    yield f"Estimated effects {'are balanced' if is_orthogonal else 'may be unbalanced'}"
    yield from deletion_note(fit)
