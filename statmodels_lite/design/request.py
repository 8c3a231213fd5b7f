"""The arguments that all fitters share, and those with a value for each row."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from ..errors import ArgumentError, DataError, choose
from ..formula.parser import parse
from ..formula.syntax import Expression, Name
from ..formula.terms import Term, sides
from ..formula.values import Logical, Matrix, Value, length
from ..frames.columns import read_column
from ..frames.in_memory import Frame, snapshot
from ..frames.partitions import Partitions, as_frame
from ..numerics.arrays import Ints

_NA_ACTIONS = ("omit", "exclude", "fail")


@dataclass(frozen=True, eq=False)
class Request:
    """The arguments that all fitters share, safe from later edits."""

    formula: str
    table: Frame | Partitions
    subset: Any = None
    weights: Any = None
    offset: Any = None
    contrasts: Mapping[str, Any] = field(default_factory=dict)
    na_action: str = "omit"
    env: Mapping[str, Any] = field(default_factory=dict)
    # Variables of an earlier model, whose gaps keep dropping the same rows.
    complete_in: Mapping[str, Expression] = field(default_factory=dict)
    is_resample: bool = False  # If so, what kind of response it has was settled on all the rows.

    @classmethod
    def of(cls, formula: str, data: Any, **keywords: Any) -> "Request":
        sides(formula)  # A faulty formula is reported before faulty data.
        return cls(formula, as_frame(data)).changed(**keywords)

    def changed(self, **keywords: Any) -> "Request":
        for name in ("subset", "weights", "offset"):
            if keywords.get(name) is not None:
                keywords[name] = snapshot(keywords[name])
        for name in {"contrasts", "env"} & keywords.keys():
            if not isinstance(keywords[name], Mapping | None):
                raise ArgumentError(f"{name} takes a dict by name, as in {name}={{'x': ...}}.")
            keywords[name] = {key: snapshot(value) for key, value in (keywords[name] or {}).items()}
        if "na_action" in keywords:
            keywords["na_action"] = str(keywords["na_action"]).removeprefix("na.")
            keywords["na_action"] = choose("na_action", keywords["na_action"], _NA_ACTIONS)
        return replace(self, **keywords)

    def contrasts_for(self, terms: Iterable[Term]) -> dict[str, Any]:
        """Those of the contrasts that still apply to other terms."""
        used = {name for term in terms for label in term for name in (label, label.strip("`"))}
        return {name: contrast for name, contrast in self.contrasts.items() if name in used}

    def on_ready_values(self, formula: str) -> "Request":
        """For tables taken from this request's rows, where its arrays have become columns."""
        arrays: dict[str, Any] = {
            name: f"`({name})`"
            for name in ("weights", "offset")
            if not isinstance(getattr(self, name), str | None)
        }
        return replace(
            self, formula=formula, subset=None, complete_in={}, is_resample=True, **arrays
        )


def per_row_values(name: str, given: Any, table: Frame | Partitions) -> Value:
    """An argument with one value for each row of the data."""
    if isinstance(table, Partitions):
        raise DataError(f"With a Dask frame, give {name} as an expression over its columns.")
    given = pd.Series(given) if isinstance(given, Mapping) else given
    if isinstance(given, pd.Series | pd.DataFrame) and not given.index.equals(table.index):
        raise DataError(
            f"The index of {name} differs from the data's, so their rows may not match. "
            "Align it with .reindex(data.index), or pass .to_numpy() if the order is right."
        )
    value = read_column(name, given)
    if isinstance(value, Matrix):
        value = replace(value, row_labels=None)
    if length(value) != table.size:
        raise DataError(f"{name} has {length(value)} values, for {table.size} rows of data.")
    return value


def env_columns(
    env: dict[str, Any], given: Mapping[str, Any], table: Frame | Partitions
) -> dict[str, Value]:
    """Take from `env` the values that are as long as the data, and so count as its columns."""
    if isinstance(table, Partitions):
        return {}
    names = [
        name
        for name, value in env.items()
        if not callable(value) and length(value) == table.size > 1 and not table.has(name)
    ]
    for name in names:
        del env[name]
    return {name: per_row_values(name, given[name], table) for name in names}


def subset_positions(subset: Any, table: Frame | Partitions) -> Ints:
    if isinstance(table, Partitions):
        raise DataError('With a Dask frame, give subset as a condition, such as "Year < 2005".')
    if isinstance(subset, slice):
        return np.arange(table.size)[subset]
    positions = read_column("subset", subset)
    if isinstance(positions, Logical):
        per_row_values("subset", subset, table)
        return np.flatnonzero(positions.values == 1)
    if not isinstance(positions, np.ndarray) or (positions != np.round(positions)).any():
        raise DataError('subset takes a mask, whole positions, or a condition such as "x > 0".')
    if isinstance(subset, pd.Index) and not table.index.equals(pd.RangeIndex(table.size)):
        raise DataError("subset takes positions, not index labels. Use data.index.isin(labels).")
    low, high = positions.min(initial=0), positions.max(initial=-1)
    if low < 0:
        raise DataError("subset has negative positions. To leave rows out, pass a mask.")
    if high >= table.size > 0:
        raise DataError(f"subset has position {high:.0f}, but {table.size} rows count from 0.")
    if high == 1 and len(positions) == table.size > 2:
        raise DataError("subset holds only 0 and 1. If it is a mask, add .astype(bool).")
    return positions.astype(np.intp)


def argument(label: str, given: Any) -> tuple[Expression, dict[str, Any]]:
    """An argument that is an R expression or an array: its expression, and any array it reads."""
    if isinstance(given, str):
        return parse(given.strip().removeprefix("~")), {}
    return Name(label), {label: given}
