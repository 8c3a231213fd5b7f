"""What these fits share: their two forms of call, their folds, and coefficients for many sizes."""

import copy
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ...design.request import Request, argument
from ...engine.blocks import Block
from ...engine.by_fold import FoldOf
from ...engine.new_rows import with_variables
from ...engine.rows import Rows
from ...errors import ArgumentError, DataError, check_flags
from ...frames.partitions import as_frame
from ...numerics.arrays import Array, Floats, Ints
from ...numerics.r_random import RRandom, as_stream
from ..base import Fit, request_for

_RESPONSE, _MATRIX = ".y", "V"


def as_table(x: Any) -> Any:
    """The columns of an array are V1, V2 and so on, as in R."""
    is_array = isinstance(x, np.ndarray) and x.dtype.names is None
    if is_array and x.ndim == 2 and x.shape[1] > 1:
        return as_frame({_MATRIX: x})
    return as_frame(
        {f"{_MATRIX}1": x.ravel()} if is_array else x.to_frame() if isinstance(x, pd.Series) else x
    )


def request_of(
    fitter: str, x: Any, second: Any, shared: Mapping[str, Any], intercept: bool = True, **own: Any
) -> Request:
    """From a formula and its data, or from the predictors and their response."""
    check_flags(intercept=intercept)
    if isinstance(x, str):
        if not intercept:
            raise ArgumentError('With a formula, leave out the intercept by "- 1".')
        return request_for(fitter, x, second, shared, **own)
    if second is None or isinstance(second, str):
        raise ArgumentError(
            f"{fitter} takes a formula and its data, or the predictors and the response."
        )
    if isinstance(second, np.ndarray) and second.ndim == 2 and second.shape[1] > 1:
        raise ArgumentError(
            "y must be one column. For counts, write cbind(successes, failures) ~ ..."
        )
    env = {**(shared.get("env") or {}), _RESPONSE: second}
    formula = f"{_RESPONSE} ~ ." + " - 1" * (not intercept)
    return request_for(fitter, formula, as_table(x), {**shared, "env": env}, **own)


class ManyFits(Fit):
    """A fit with coefficients for each of many penalties, sizes or components."""

    def rows_for(self, newdata: Any, with_response: bool = False) -> Rows:
        """An array serves for the columns of a frame, in their order."""
        names = list(self.design.prediction_recipe.types)
        if isinstance(newdata, np.ndarray) and newdata.dtype.names is None:
            newdata = newdata[None] if newdata.ndim == 1 and self.design.width > 2 else newdata
            if len(names) == 1:
                newdata = {names[0]: newdata}
            elif newdata.shape[1:] == (len(names),) and self.design.formula.has_dot:
                newdata = pd.DataFrame(newdata, columns=names)
        return super().rows_for(newdata, with_response)

    @property
    def _names(self) -> pd.Index:
        """The columns of x keep their own names, with no backticks."""
        if self.design.formula.response not in (_RESPONSE, None):
            return self.design.labels
        return pd.Index([name.replace("`", "") for name in self.design.names], object)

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
