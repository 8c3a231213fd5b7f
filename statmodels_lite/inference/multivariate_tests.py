"""Tests of a hypothesis on several responses, from the eigenvalues of E⁻¹H."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ..errors import choose
from ..numerics.arrays import Floats
from ..numerics.distributions import f_tail
from ..report import formats
from ..report.document import Part
from ..report.results import Table

TESTS = ("Pillai", "Wilks", "Hotelling-Lawley", "Roy")


def chosen(test: Any) -> str:
    return choose("test", test, TESTS)


def _approximation(test: str, roots: Floats, p: int, q: int, df: int) -> list[float]:
    """The statistic, its F and the F's degrees of freedom, for p responses and q restrictions."""
    s, larger = min(p, q), max(p, q)
    value: Any
    bottom: float
    if test == "Pillai":
        value, top, bottom = np.sum(roots / (1 + roots)), p * q, s * (df - p + s)
        odds = value / np.sum(1 / (1 + roots))
    elif test == "Wilks":  # Rao's approximation
        power = np.sqrt((p * p * q * q - 4) / (p * p + q * q - 5)) if p * p + q * q > 5 else 1
        top, bottom = p * q, (df - (p - q + 1) / 2) * power - p * q / 2 + 1
        value, odds = np.prod(1 / (1 + roots)), np.expm1(np.log1p(roots).sum() / power)
    elif test == "Hotelling-Lawley":
        value, top, bottom = roots.sum(), p * q, s * (df - p - 1) + 2
        odds = value / s
    else:  # an upper bound
        value = odds = roots.max()
        top, bottom = larger, df - larger + q
    return [value, odds * bottom / top, top, bottom]


def tested(hypotheses: Mapping[str, Floats], df: int, test: str) -> pd.DataFrame:
    """Each hypothesis has a row for each restriction, in units that make E the identity."""
    rows = {}
    for label, effects in hypotheses.items():
        if len(effects):
            (q, p), roots = effects.shape, np.linalg.svd(effects, compute_uv=False) ** 2
            value, *ratio = _approximation(test, roots, p, q, df)
            rows[label] = [q, value, *ratio, f_tail(*ratio)]
    columns = ["Df", test, "approx F", "num Df", "den Df", "Pr(>F)"]
    return pd.DataFrame(np.reshape(list(rows.values()), (-1, 6)), list(rows), columns)


class MultivariateTable(Table):
    def __getitem__(self, key: Any) -> Any:
        return self.table if isinstance(key, str) and key == "stats" else self.table[key]

    def tidy(self) -> pd.DataFrame:
        test = str(self.table.columns[1]).lower().replace("hotelling-lawley", "hl")
        names = ["term", "df", test, "statistic", "num_df", "den_df", "p_value"]
        return self.table.reset_index().set_axis(names, axis=1)

    def _body(self) -> list[Part]:
        sums = [0, 1, 2, 3, 4]
        return formats.statistics_table(self.table, 5, sums=sums, missing="")
