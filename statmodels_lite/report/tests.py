"""The result of a hypothesis test."""

import textwrap
from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from ..errors import listing
from ..numerics.digits import format_number, format_numbers
from . import formats
from .document import Part, Printed

_RELATIONS = {"two.sided": "not equal to", "less": "less than", "greater": "greater than"}


@dataclass(frozen=True, eq=False, repr=False)
class Test(Printed):
    """A test, with `statistic`, `p_value` and, where R has them, `df`, `estimate` and `conf_int`.

    `result["p.value"]` reads a component by R's name.

    Examples
    --------
    >>> test = bptest(lm("mpg ~ horsepower + weight", datasets.load("Auto")))
    >>> round(test.statistic, 3), test.df
    (25.235, 2)
    """

    __test__ = False
    method: str
    data: str
    symbol: str  # of the statistic, if there is one
    statistic: float
    p_value: float
    df: float | tuple[float, float] | None = None
    alternative: str = ""
    _: KW_ONLY
    df_names: tuple[str, str] = ("df1", "df2")
    null: Mapping[str, float] = field(default_factory=dict)
    estimates: Mapping[str, float] = field(default_factory=dict)
    conf_int: tuple[float, float] | None = None
    conf_level: float = 0.95
    extras: Mapping[str, Any] = field(default_factory=dict)  # values, or functions that give them

    @property
    def estimate(self) -> pd.Series | None:
        return pd.Series(self.estimates, dtype=float) if self.estimates else None

    @property
    def _parameters(self) -> dict[str, float]:
        if isinstance(self.df, tuple):
            return dict(zip(self.df_names, self.df))
        return {} if self.df is None else {"df": self.df}

    def __getitem__(self, name: str) -> Any:
        known = {
            "statistic": self.statistic if self.symbol else None,
            "parameter": pd.Series(self._parameters) if isinstance(self.df, tuple) else self.df,
            "p.value": self.p_value,
            "conf.int": self.conf_int,
            "estimate": self.estimate,
            "null.value": next(iter(self.null.values()), None),
            "alternative": self.alternative or None,
            "method": self.method,
            "data.name": self.data,
            **self.extras,
        }
        if (value := known.get(name)) is None:
            present = [key for key in known if known[key] is not None]
            raise KeyError(f"This test has no {name}. It has {listing(present, 20)}.")
        return value() if callable(value) else value

    def tidy(self) -> pd.DataFrame:
        """One row, with broom's columns."""
        row: dict[str, Any] = {}
        if values := list(self.estimates.values()):
            row["estimate"] = values[0] - sum(values[1:])
        if len(values) > 1:
            row |= {"estimate1": values[0], "estimate2": values[1]}
        if isinstance(self.df, tuple):
            row |= {"num_df": self.df[0], "den_df": self.df[1]}
        row |= {"statistic": self.statistic} if self.symbol else {}
        row["p_value"] = self.p_value
        row |= {} if isinstance(self.df, tuple | None) else {"parameter": self.df}
        row |= dict(zip(("conf_low", "conf_high"), self.conf_int or ()))
        row["method"] = self.method
        return pd.DataFrame([row | ({"alternative": self.alternative} if self.alternative else {})])

    glance = tidy

    def _parts(self) -> Iterable[Part]:
        named = {self.symbol: format_number(self.statistic, 5)} if self.symbol else {}
        named |= zip(self._parameters, format_numbers(list(self._parameters.values()), 5))
        figures = [f"{name} = {text.strip()}" for name, text in named.items()]
        (p,) = formats.format_p([self.p_value], 4)
        figures.append(f"p-value {p if p.startswith('<') else f'= {p}'}")
        yield "\n".join(f"\t{line}" for line in textwrap.wrap(self.method, 71))
        yield from (f"\ndata:  {self.data}", ", ".join(figures))
        for name, value in self.null.items():
            relation = _RELATIONS[self.alternative]
            yield f"alternative hypothesis: true {name} is {relation} {format_number(value)}"
        if self.alternative and not self.null:
            yield f"alternative hypothesis: {self.alternative}"
        if self.conf_int:
            yield f"{format_number(100 * self.conf_level)} percent confidence interval:"
            yield " " + " ".join(format_numbers(np.array(self.conf_int)))
        if self.estimates:
            yield "sample estimates:"
            yield formats.named_vector(self.estimates, self.estimates.values())
