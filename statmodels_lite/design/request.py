"""The arguments that all fitters share, and those with a value for each row."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypedDict

import numpy as np
import pandas as pd

from ..errors import ArgumentError, DataError, choose
from ..formula import indexing
from ..formula.contrasts import contrast_coding
from ..formula.evaluate import Scope, evaluate
from ..formula.learning import Memory
from ..formula.parser import parse
from ..formula.syntax import Expression, Name, names_in
from ..formula.terms import Term, sides
from ..formula.values import Logical, Matrix, Value, length
from ..frames.columns import read_column
from ..frames.in_memory import Frame, snapshot
from ..frames.partitions import Partitions, as_frame
from ..numerics.arrays import Ints

SELECTIONS = "(selections)"  # in `env`, the labels of the rows that lookups chose
_NA_ACTIONS = ("omit", "exclude", "fail")


class Shared(TypedDict, total=False):
    """The keywords that every fitter takes.

    Attributes
    ----------
    subset
        A mask, positions from 0 (repeats allowed), or a condition such as "Year < 2005".
    contrasts
        By factor: "contr.treatment", "contr.sum", "contr.helmert", "contr.poly", "contr.SAS",
        or a matrix with a row for each level. A pair of names is R's `options(contrasts=)`: the
        default for unordered factors, and for ordered ones.
    na_action
        "omit" drops incomplete rows, "exclude" also pads per-row results with NaN, and "fail"
        refuses them.
    env
        Further values, frames, fits and Python functions of arrays that the formula may name.
        With it, the data may be left out.

    Examples
    --------
    >>> auto = datasets.load("Auto")
    >>> lm("mpg ~ horsepower", auto, subset="year < limit", env={"limit": 78}).nobs()
    242
    """

    subset: Any
    contrasts: Mapping[str, Any] | Sequence[str] | None
    na_action: str
    env: Mapping[str, Any] | None


@dataclass(frozen=True, eq=False)
class Request:
    """The arguments that all fitters share, safe from later edits."""

    formula: str
    table: Frame | Partitions
    subset: Any = None
    weights: Any = None
    offset: Any = None
    contrasts: Mapping[str, Any] = field(default_factory=dict)
    default_contrasts: tuple[str, ...] = ()  # for unordered factors, and for ordered ones
    na_action: str = "omit"
    env: Mapping[str, Any] = field(default_factory=dict)
    # Variables of an earlier model, whose gaps keep dropping the same rows.
    complete_in: Mapping[str, Expression] = field(default_factory=dict)
    is_resample: bool = False  # If so, what kind of response it has was settled on all the rows.

    @classmethod
    def of(cls, formula: str, data: Any, **keywords: Any) -> Request:
        sides(formula)  # A faulty formula is reported before faulty data.
        if data is None and not keywords.get("env"):
            raise ArgumentError(
                "A formula sees only what is passed to it. Give a frame as data, or name the "
                'vectors and frames, as in env={"y": y, "x": x} or env={"d": d} for d$y.'
            )
        return cls(formula, as_frame({} if data is None else data)).changed(**keywords)

    def changed(self, **keywords: Any) -> Request:
        for name in ("subset", "weights", "offset"):
            if keywords.get(name) is not None:
                keywords[name] = snapshot(keywords[name])
        if not isinstance(keywords.get("contrasts", {}), Mapping):
            keywords |= {"contrasts": {}, "default_contrasts": _defaults(keywords["contrasts"])}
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

    def on_ready_values(self, formula: str) -> Request:
        """For tables taken from this request's rows, where its arrays have become columns."""
        arrays: dict[str, Any] = {
            name: f"`({name})`"
            for name in ("weights", "offset")
            if not isinstance(getattr(self, name), str | None)
        }
        return replace(
            self, formula=formula, subset=None, complete_in={}, is_resample=True, **arrays
        )


def _defaults(contrasts: Any) -> tuple[str, ...]:
    is_pair = isinstance(contrasts, list | tuple) and list(map(type, contrasts)) == [str, str]
    if not (is_pair or contrasts is None):
        raise ArgumentError(
            'contrasts takes a dict by name, as in {"g": "contr.sum"}, or the defaults for '
            'unordered and ordered factors, as in ("contr.sum", "contr.poly").'
        )
    for name in contrasts or ():
        contrast_coding("the default", ("1", "2"), name)
    return tuple(contrasts or ())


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


def rows_from_env(
    table: Frame | Partitions,
    expressions: Mapping[str, Expression],
    env: Mapping[str, Any],
    given: Mapping[str, Any],
) -> Frame | Partitions:
    """If no variable reads the data, the first that reads a vector of `env` sets the rows."""
    named = [names_in(node) for node in expressions.values()]
    if any(table.has(name) for names in named for name in names):
        return table
    for names in named:
        sizes = {k: length(env[k]) for k in names if k in env and not callable(env[k])}
        if (size := max(sizes.values(), default=0)) > 1:
            vectors = (given[name] for name in env)
            indexes = [v.index for v in vectors if isinstance(v, pd.Series | pd.DataFrame)]
            selected = [index for index in given.get(SELECTIONS, ()) if len(index) == size]
            if table.names and isinstance(table, Frame) and size == table.size and not selected:
                return table
            labels = next((index for index in indexes + selected if len(index) == size), None)
            return Frame(None, (), size, labels)
    return table


def is_condition(subset: Any) -> bool:
    """Text that names nothing, such as "1:100", is R's positions instead."""
    return isinstance(subset, str) and bool(names_in(parse(subset)))


def subset_positions(subset: Any, table: Frame | Partitions) -> Ints:
    if isinstance(table, Partitions):
        raise DataError('With a Dask frame, give subset as a condition, such as "Year < 2005".')
    if isinstance(subset, str):
        return indexing.positions(
            evaluate(parse(subset), Scope({}, {}, Memory([]), table.size)), table.size
        )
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
