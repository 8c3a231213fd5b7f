"""What every fit has: a printout, a call, `update` and `save`."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from os import PathLike
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from ..design.request import Request, Shared
from ..errors import ArgumentError, suggestion
from ..evaluation.cross_validation import cross_validate
from ..formula.terms import Terms, updated
from ..frames.partitions import as_frame
from ..inference import extractors, tidy
from ..inference.model import Model
from ..report.document import Printed
from ..storage import files
from .components import OF_ANY_FIT, Components, HasComponents, missing_attribute


def request_for(
    fitter: str, formula: str, data: Any, shared: Mapping[str, Any], **own: Any
) -> Request:
    _check_keywords(fitter, shared, list(Shared.__annotations__))
    return Request.of(formula, data, **shared, **own)


def request_for_classes(fitter: str, x: Any, second: Any, shared: Mapping[str, Any]) -> Request:
    """From a formula and its data, or from R's other form: the predictors, and their classes."""
    if isinstance(x, str) or isinstance(second, str | None):
        return request_for(fitter, x, second, shared)
    table = as_frame({"x": x} if isinstance(x, np.ndarray | pd.Series) else x)
    if table.has("grouping"):
        raise ArgumentError('The predictors have a column "grouping". Drop it, or use a formula.')
    env = {**(shared.get("env") or {}), "grouping": second}
    return request_for(fitter, "grouping ~ .", table, {**shared, "env": env})


def _check_keywords(function: str, given: Mapping[str, Any], known: list[str]) -> None:
    if unknown := [name for name in given if name not in known]:
        raise TypeError(
            f"{function}() got an unexpected keyword argument {unknown[0]!r}."
            f"{suggestion(unknown[0], known)}"
            + " Keywords are in lower case, with underscores."
            * (not unknown[0].islower())
        )


def _public_names(kind: type) -> list[str]:
    """What the fit's own classes add to the record and the capabilities beneath them."""
    internal = {field.name for field in fields(kind)}
    for base in kind.__mro__:
        if not issubclass(base, Fit):
            internal |= {*vars(base), *getattr(base, "__annotations__", ())}
    names = {*dir(kind), *(field.name for field in fields(kind))}
    shown = names - (internal - {"formula", "rank", "family", "classes", "k"})
    return sorted(name for name in shown if not name.startswith("_"))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Fit(Model, Printed, HasComponents):
    def __init_subclass__(cls) -> None:
        if "fitter" in vars(cls):
            files.register(cls)

    def __dir__(self) -> list[str]:
        return _public_names(type(self))

    def _components(self) -> Components:
        return OF_ANY_FIT

    if not TYPE_CHECKING:

        def __getattr__(self, name):
            if name.startswith("_") or hasattr(type(self), name):
                return object.__getattribute__(self, name)
            raise missing_attribute(self, name)

    nobs = extractors.nobs
    glance = tidy.glance
    cross_validate = cross_validate

    @property
    def call(self) -> str:
        """The call as R would show it, less the data and any arrays."""

        def spell() -> str:
            request = self.arguments
            given = {name: getattr(request, name) for name in ("subset", "weights", "offset")}
            texts = [f"{name} = {text}" for name, text in given.items() if isinstance(text, str)]
            arguments = [f"formula = {self.formula}", *self._call_options(), *texts]
            return f"{self.fitter}({', '.join(arguments)})"

        return self.figure("call", spell)

    def _call_options(self) -> list[str]:
        return []

    def model_matrix(self, newdata: Any = None) -> Any:
        """The design matrix of the rows used, or of new ones."""
        return replace(self.rows_for(newdata), keeps_incomplete=newdata is not None).model_matrix()

    def update(self, /, formula: str | None = None, **arguments: Any) -> Self:
        """Fit again with some changes. In the formula, "." stands for the same side as before.

        Parameters
        ----------
        formula
            The new formula, as in "~ . + z". By default the same.
        **arguments
            Any argument of the fitter, such as `data`, `subset` or `family`.

        Returns
        -------
        Fit
            A new fit. The old one is as it was.

        Examples
        --------
        >>> fit = lm("mpg ~ horsepower + weight", datasets.load("Auto"))
        >>> update(fit, "log(.) ~ . - weight + year").formula
        'log(mpg) ~ horsepower + year'
        >>> update(fit, subset="year < 78").nobs()
        242
        """
        shared = [*Shared.__annotations__, *self.row_arguments]
        _check_keywords("update", arguments, ["data", *shared, *self.options])
        changes = {name: arguments.pop(name) for name in shared if name in arguments}
        if formula is not None:
            terms = updated(self._as_written, formula)
            changes["formula"] = terms.respelled()
            changes.setdefault("contrasts", self.arguments.contrasts_for(terms.terms))
        if "data" in arguments:
            changes |= {"table": as_frame(arguments.pop("data")), "complete_in": {}}
        else:
            self.rows.verify()
        fit = self._estimated_anew(self.arguments.changed(**changes), **self.options | arguments)
        if (
            self.selection
            and self.selection.start
            and changes.keys().isdisjoint({"formula", "table"})
        ):
            # These terms were still chosen from these data, which cross-validation must know.
            start = self.selection.start
            start = start.estimate(start.arguments.changed(**changes), **start.options | arguments)
            fit = replace(fit, selection=self.selection._replace(start=start))
        return fit.with_warnings()

    @property
    def _as_written(self) -> Terms:
        return self.design.formula

    def _estimated_anew(self, request: Request, **options: Any) -> Any:
        """For `update`, whose formula may call for another kind of fit."""
        return self.estimate(request, **options)

    def without_rows(self, positions: Any) -> Self:
        """Fit again without some more rows, given by their positions in the data, from 0.

        Examples
        --------
        >>> early = lm("mpg ~ horsepower", datasets.load("Auto"), subset="year < 78")
        >>> early.without_rows([13]).nobs()
        241
        """
        self.rows.require_memory("without_rows", "Leave rows out by a condition, as subset=.")
        unwanted, used = np.atleast_1d(positions), self.rows.positions
        if unwanted.dtype.kind not in "iu" or not np.isin(unwanted, used).all():
            raise ArgumentError("Give the positions, from 0, of rows that the model uses.")
        chosen = self.rows.chosen_positions
        kept = chosen[~np.isin(chosen, unwanted)]
        is_plain = (np.diff(kept) > 0).all()
        return self.update(
            subset=np.isin(np.arange(self.rows.data_size), kept) if is_plain else kept
        )

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model to one JSON file, without its training rows (except for `knn`).

        Examples
        --------
        >>> fit = lm("mpg ~ horsepower + weight", datasets.load("Auto"))
        >>> fit.save(path := folder / "mileage.json")
        >>> load(path).predict({"horsepower": 98, "weight": 3000})
        0    23.622058
        dtype: float64
        """
        if self.request is not None:
            self._compute_figures()
        files.write(self, path)

    def _compute_figures(self) -> list[Any]:
        """All that a loaded model can show, though it needs the rows."""
        return [self.call, repr(self), repr(self.summary()), self.overview()]

    def summary(self) -> Any:
        """The fit itself, unless the model has more to say."""
        return self
