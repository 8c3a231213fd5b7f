"""What these fits share: their two forms of call, their folds, and coefficients for many sizes."""

import copy
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd

from ...design.request import Request, argument, per_row_values
from ...engine.blocks import Block
from ...engine.by_fold import FoldOf
from ...engine.new_rows import with_variables
from ...engine.rows import Rows
from ...errors import ArgumentError, DataError, check_flags, listing
from ...frames.in_memory import Frame, snapshot
from ...frames.partitions import Partitions, as_frame
from ...numerics.arrays import Array, Floats, Ints
from ...numerics.r_random import RRandom, as_stream
from ..base import Fit, request_for

_RESPONSE, _MATRIX = ".y", "V"


def as_table(x: Any) -> Any:
    """The columns of an array are V1, V2 and so on, as in R."""
    if not _is_array(x):
        return as_frame(x.to_frame() if isinstance(x, pd.Series) else x)
    x = _as_numbers(x)
    return as_frame({_MATRIX: x} if x.ndim == 2 and x.shape[1] > 1 else {f"{_MATRIX}1": x.ravel()})


def _is_array(x: Any) -> bool:
    return isinstance(x, np.ndarray) and x.dtype.names is None


def _as_numbers(x: Array) -> Array:
    try:
        return x if x.dtype.kind in "biuf" else x.astype(float)
    except TypeError, ValueError:
        raise DataError("An array x must hold numbers. For factors, pass a frame.") from None


def _is_pair(data: Any) -> bool:
    return isinstance(data, tuple) and len(data) == 2 and not isinstance(data[1], Mapping)


def _paired(x: Any, y: Any, table: Frame | Partitions, name: str = _RESPONSE) -> Frame | Partitions:
    """The table of the predictors `x`, with the response as one more column."""
    if isinstance(y, np.ndarray) and y.ndim == 2 and y.shape[1] > 1:
        raise ArgumentError(
            "y must be one column. For counts, write cbind(successes, failures) ~ ..."
        )
    if table.has(name):
        raise ArgumentError(f'The predictors have a column "{name}". Drop it, or use a formula.')
    if isinstance(table, Partitions):
        if not hasattr(y, "dask"):
            raise DataError("With a Dask frame as x, y must be a column of the same frame.")
        return Partitions(table.frame.assign(**{name: y}))
    table = table.collected(table.names)
    if isinstance(y, pd.Series | pd.DataFrame) and not isinstance(x, pd.Series | pd.DataFrame):
        y = y.reset_index(drop=True)
    return table.with_values({name: per_row_values("y", snapshot(y), table)})


def request_of(
    fitter: str, x: Any, second: Any, shared: Mapping[str, Any], intercept: bool = True, **own: Any
) -> Request:
    """From a formula and its data, or from the predictors and their response."""
    check_flags(intercept=intercept)
    shared = dict(shared)
    x, second = (
        shared.pop("x") if x is None and "x" in shared else x,
        shared.pop("y") if second is None and "y" in shared else second,
    )
    if isinstance(x, str):
        if not intercept:
            raise ArgumentError('With a formula, leave out the intercept by "- 1".')
        return request_for(fitter, x, second, shared, **own)
    if x is None or second is None or isinstance(second, str):
        raise ArgumentError(
            f"{fitter} takes a formula and its data, or the predictors and the response."
        )
    formula = f"{_RESPONSE} ~ ." + " - 1" * (not intercept)
    return request_for(fitter, formula, _paired(x, second, as_table(x)), shared, **own)


def is_of_pair(request: Request) -> bool:
    return request.formula.startswith(f"{_RESPONSE} ~")


class ManyFits(Fit):
    """A fit with coefficients for each of many penalties, sizes or components."""

    def rows_for(self, newdata: Any, with_response: bool = False) -> Rows:
        """It may be an array, or a pair of the predictors and the response."""
        if _is_pair(newdata):
            newdata = self._of_pair(*newdata)
        elif (
            with_response
            and newdata is not None
            and self.design.response == _RESPONSE
            and not isinstance(newdata, Frame)
        ):
            raise ArgumentError("The model was fitted to x and y, so give a pair: newdata=(x, y).")
        return super().rows_for(self._named(newdata), with_response)

    def _of_pair(self, x: Any, y: Any) -> Frame | Partitions:
        return _paired(x, y, as_table(self._named(x)), self.design.response)

    def _named(self, x: Any) -> Any:
        """An array serves for the columns of the model's frame, in their order."""
        if not _is_array(x):
            return x
        names, count = (
            list(self.design.prediction_recipe.types),
            self.design.width - self.design.intercept,
        )
        if len(names) > 1 and not re.fullmatch(r".*~ *\.( *- *1)? *", self.formula):
            raise DataError(
                f"An array does not tell which column is which. Pass a frame of {listing(names)}."
            )
        count = count if names == [_MATRIX] else len(names)
        x = x[None] if x.ndim == 1 and count > 1 else x
        if count > 1 and x.shape[1:] != (count,):
            raise DataError(f"The new array has {x.shape[-1]} columns, and the model {count}.")
        return {names[0]: _as_numbers(x)} if len(names) == 1 else pd.DataFrame(x, columns=names)

    def update(self, /, formula: str | None = None, **arguments: Any) -> Self:
        """Fit again with some changes. A fit of `x` and `y` takes new rows as `data=(x, y)`."""
        if _is_pair(arguments.get("data")):
            arguments["data"] = self._of_pair(*arguments["data"])
        elif "data" in arguments and self.design.response == _RESPONSE:
            raise ArgumentError("The model was fitted to x and y, so give a pair: data=(x, y).")
        if arguments.get("foldid") is not None and "foldid" in self.options:
            arguments = {"seed": None, "nfolds": 10} | arguments
        if arguments.get("validation", "CV") != "CV" and "validation" in self.options:
            arguments = {"seed": None, "segments": 10} | arguments
        return super().update(formula, **arguments)

    @property
    def _names(self) -> pd.Index:
        """The columns of x keep their own names, with no backticks."""
        if self.design.formula.response not in (_RESPONSE, None):
            return self.design.labels
        return pd.Index(list(map(unquoted, self.design.names)), object)

    def _per_row(
        self,
        newdata: Any,
        function: Callable[[Block], Floats],
        columns: Sequence[Any] | None,
        **shape: Any,
    ) -> Any:
        rows = self.rows_for(newdata)
        return rows.per_row(function, columns, width=rows.row_cost + len(columns or ()), **shape)


def check_has_predictors(rows: Rows) -> None:
    if not rows.design.terms:
        raise DataError("The formula has no predictors.")


def response_centre(rows: Rows) -> float:
    """A typical response, whose subtraction keeps the digits of the squares."""
    known = rows.design.variables[rows.design.response]
    has_centre = rows.design.intercept and hasattr(known, "centres")
    return known.centres[0] * known.units[0] if has_centre else 0.0  # type: ignore[union-attr]


def dealt_folds(rows: Rows, count: int, seed: Any, deal: Callable[[Ints], Array]) -> FoldOf:
    """`deal` gives the folds from a random order of the rows, which with a seed is R's.

    A Dask frame has no order of rows, so there each row's place in its partition is hashed.
    """
    if rows.is_in_memory:
        order = (
            np.random.default_rng().permutation(rows.size)
            if seed is None
            else as_stream(seed).sample(rows.size)
        )
        folds = deal(order).astype(np.min_scalar_type(count))
        return lambda block: folds[block.rows]
    key = (
        np.random.default_rng().integers(2**30)
        if seed is None
        else as_stream(seed).sample(2**30, 1, True)[0]
    )

    def hashed(block: Block) -> Array:
        places = np.arange(block.rows.start, block.rows.stop) + (int(key) << 32)
        return (pd.util.hash_array(places) % np.uint64(count)).astype(np.min_scalar_type(count))

    return hashed


def given_folds(rows: Rows, foldid: Any, request: Request) -> tuple[Rows, FoldOf]:
    """From an expression, or from a label for each row of the data or for each row in use."""
    if rows.is_in_memory and not isinstance(foldid, str | pd.Series) and len(foldid) == rows.size:
        codes = pd.factorize(np.asarray(foldid), sort=True)[0]
        if (codes >= 0).all():
            return rows, lambda block: codes[block.rows]
    expression, arrays = argument("(foldid)", foldid)
    rows = with_variables(rows, {"(foldid)": expression}, arrays, request)

    def labels(block: Block) -> Array:
        if np.isnan(found := block.points("(foldid)")).any():
            raise DataError("foldid has missing values.")
        return found

    return rows, labels


def kept_options(options: dict[str, Any]) -> dict[str, Any]:
    """A stream is replaced by a seed from it, so that a refit deals the same way each time."""
    seed = options.get("seed")
    return (
        options | {"seed": int(copy.deepcopy(seed).sample(2**30, 1, True)[0])}
        if isinstance(seed, RRandom)
        else options
    )


def unquoted(name: str) -> str:
    return re.sub(r"\\(.)|`", r"\1", name) if "`" in name else name
