"""P-values and critical values that allow for a family of estimates."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from ..errors import DataError
from ..numerics import multiplicity
from ..numerics.arrays import Floats
from ..numerics.digits import format_number
from ..numerics.distributions import f_tail, upper_quantile, upper_tail
from .estimands import Estimands

METHODS = ("tukey", "scheffe", "sidak", "dunnettx", "mvt", *multiplicity.METHODS)
_MOST_FOR_MVT = 1_000


@dataclass(frozen=True, eq=False)
class Adjustment:
    """Of the estimates of one group that have an error."""

    method: str
    family: Estimands
    sides: int

    @property
    def _means(self) -> float:
        """How many would have so many pairs."""
        return float(1 + np.sqrt(1 + 8 * len(self.family))) / 2

    @cached_property
    def _root(self) -> Floats:
        return self.family.correlation_root()

    @cached_property
    def _tail(self) -> Callable[[Any, float], Floats]:
        """The chance that the largest ratio exceeds t."""
        k, sides = len(self.family), self.sides

        def tukey(t: Any, df: float) -> Floats:
            return multiplicity.range_tail(np.sqrt(2) * t, self._means, df)

        def sidak(t: Any, df: float) -> Floats:
            with np.errstate(divide="ignore"):
                return -np.expm1(k * np.log1p(-sides * upper_tail(t, df)))

        def scheffe(t: Any, df: float) -> Floats:
            return f_tail(t**2 / self._root.shape[1], self._root.shape[1], df)

        def dunnettx(t: Any, df: float) -> Floats:
            return ((k - 1) * tukey(t, df) + sidak(t, df)) / k

        if self.method != "mvt":
            return {f.__name__: f for f in (tukey, sidak, scheffe, dunnettx)}[self.method]
        if k > _MOST_FOR_MVT:
            raise DataError(f'"mvt" takes at most {_MOST_FOR_MVT:,} estimates. Use "sidak".')
        return multiplicity.largest_t_tail(self._root, sides)

    @property
    def _is_plain(self) -> bool:
        return self.method in multiplicity.METHODS or len(self.family) < 2

    def _by_df(self, function: Callable[[Any, float], Any]) -> Floats:
        df, results = self.family.df, np.empty(len(self.family))
        for own in np.unique(df):
            results[df == own] = function(df == own, own)
        return results

    def p_values(self, ratios: Floats) -> Floats:
        """Of ratios whose sign is such that large ones speak against the hypothesis."""
        if not self._is_plain:
            return self._by_df(lambda rows, df: self._tail(ratios[rows], df))
        p = self.sides * upper_tail(ratios, self.family.df)
        return multiplicity.adjusted(p, self.method, len(p)) if len(p) > 1 else p

    def critical_values(self, level: float) -> Floats:
        """Stepwise methods have no intervals of their own, and get Bonferroni's."""
        k, sides = len(self.family), self.sides
        if self._is_plain:
            return upper_quantile(
                (1 - level) / sides / (1 if self.method == "none" else max(k, 1)), self.family.df
            )
        if self.method == "scheffe":
            rank, df = self._root.shape[1], self.family.df
            is_normal = np.all(df == np.inf)
            return np.sqrt(
                special.chdtri(rank, 1 - level)
                if is_normal
                else rank * special.fdtri(rank, df, level)
            )
        return self._by_df(
            lambda _, df: multiplicity.critical_ratio(
                lambda t: self._tail(t, df), level, k, df, sides
            )
        )

    def description(self, counted: str) -> str:
        """For "tests" or for "estimates"."""
        k, method = len(self.family), self.method
        if method == "none" or k < 2:
            return ""
        if method == "tukey":
            return (
                f"tukey method for comparing a family of {format_number(self._means, 3)} estimates"
            )
        if method == "scheffe":
            return f"scheffe method with rank {self._root.shape[1]}"
        method = "bonferroni" if self._is_plain and counted == "estimates" else method
        return f"{method} method for {k} {counted}"
