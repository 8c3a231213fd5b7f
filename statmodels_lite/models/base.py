"""What every fit has: a printout, a call, `update` and `save`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from os import PathLike
from typing import Any, Self, TypedDict

from ..data.partitions import as_table
from ..data.request import Request
from ..errors import suggestion
from ..estimation.records import Model
from ..evaluation.cross_validation import cross_validate
from ..formula.terms import updated
from ..inference import extractors
from ..inference.prediction import rows_for
from ..report.document import Printed
from . import storage


class Shared(TypedDict, total=False):
    """The keywords that every fitter takes.

    Attributes
    ----------
    subset
        A mask, positions from 0 (repeats allowed), or a condition such as "Year < 2005".
    contrasts
        By factor: "contr.treatment", "contr.sum", "contr.helmert", "contr.poly", "contr.SAS",
        or a matrix with a row for each level.
    na_action
        "omit" drops incomplete rows, "exclude" also pads per-row results with NaN, and "fail"
        refuses them.
    env
        Further values, and Python functions of arrays, that the formula may name.

    Examples
    --------
    >>> auto = datasets.load("Auto")
    >>> lm("mpg ~ horsepower", auto, subset="year < limit", env={"limit": 78}).nobs()
    242
    """

    subset: Any
    contrasts: Mapping[str, Any] | None
    na_action: str
    env: Mapping[str, Any] | None


def request_for(
    fitter: str, formula: str, data: Any, shared: Mapping[str, Any], **own: Any
) -> Request:
    _check_keywords(fitter, shared, list(Shared.__annotations__))
    return Request.of(formula, data, **shared, **own)


def _check_keywords(function: str, given: Mapping[str, Any], known: list[str]) -> None:
    for name in filter(lambda name: name not in known, given):
        raise TypeError(
            f"{function}() got an unexpected keyword argument {name!r}.{suggestion(name, known)}"
        )


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Fit(Model, Printed):
    def __init_subclass__(cls) -> None:
        storage.register(cls)

    nobs = extractors.nobs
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

        return self.remembered("call", spell)

    def _call_options(self) -> list[str]:
        return []

    def model_matrix(self, newdata: Any = None) -> Any:
        """The design matrix of the rows used, or of new ones."""
        return replace(rows_for(self, newdata), pads=newdata is not None).model_matrix()

    def update(self, /, formula: str | None = None, **arguments: Any) -> Self:
        """Fit again with some changes. In the formula, "." stands for the same side as before.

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
        options = dict(self.options)
        if formula is not None:
            terms = updated(self.design.formula, formula)
            changes["formula"] = terms.respelled()
            changes.setdefault("contrasts", self.arguments.contrasts_for(terms.terms))
            options |= {"start": None} if "start" in options else {}
        if "data" in arguments:
            changes |= {"table": as_table(arguments.pop("data")), "complete_in": {}}
        return self.estimate(self.arguments.changed(**changes), **options | arguments).announced()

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
            for keep in self._worth_keeping():
                keep()
        storage.write(replace(self, request=None), path)

    def _worth_keeping(self) -> list[Callable[[], Any]]:
        """Calls that fill the memo with what a loaded model should still know."""
        return [self.__repr__, lambda: repr(self.summary())]

    def summary(self) -> Any:
        """The fit itself, unless the model has more to say."""
        return self
