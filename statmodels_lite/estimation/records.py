"""The plain records behind fits. Functions of a fit read these, and `models` adds the methods."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, NamedTuple, Self, TypeVar

from ..data.blocks import Block
from ..data.design import Design
from ..data.request import Request
from ..data.rows import Rows
from ..numerics.arrays import Floats

Kept = TypeVar("Kept")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Model:
    fitter: ClassVar[str]
    row_arguments: ClassVar[tuple[str, ...]] = ()  # which of weights and offset the fitter takes
    rows: Rows
    request: Request | None  # None once saved and loaded
    options: dict[str, Any]  # the fitter's own arguments
    # Small results of passes over the rows, which a saved model keeps.
    memo: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.rows.is_verified:  # From here on, the caller may edit the frame.
            object.__setattr__(self, "rows", replace(self.rows, is_verified=False))

    @classmethod
    def estimate(cls, request: Request, **options: Any) -> Self:
        raise NotImplementedError

    def announced(self) -> Self:
        """Warn of whatever the analyst should know about the estimates."""
        return self

    @property
    def design(self) -> Design:
        return self.rows.design

    @property
    def formula(self) -> str:
        return self.design.formula.text

    @property
    def arguments(self) -> Request:
        assert self.request or self.rows.available
        assert self.request
        return self.request

    def refit(self, **changes: Any) -> Self:
        """The same kind of model for a changed request. Starting values may no longer fit it."""
        self.rows.verify()
        options = {name: value for name, value in self.options.items() if name != "start"}
        return self.estimate(self.arguments.changed(**changes), **options)

    def forecast(self, block: Block) -> Any:
        """Each row's predicted number or class code, and its mean or second class's probability."""
        raise NotImplementedError

    def guarded(self, rows: Rows, function: Callable[[Block], Any]) -> Callable[[Block], Any]:
        """A function of blocks, with NaN for new rows that the model cannot estimate."""
        return function

    def leave_one_out(self) -> tuple[Floats, float] | None:
        """In closed form, if there is one: each row's `forecast` by the fit to the others and,
        for a regression, the mean squared error of those fits on all rows."""
        return None

    def remembered(self, key: str, compute: Callable[[], Kept]) -> Kept:
        if key not in self.memo:
            self.memo[key] = compute()
        return self.memo[key]


class Submodel(NamedTuple):
    deviance: float
    rank: int
    dispersion: Callable[[], float] = lambda: 1.0


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LikelihoodModel(Model):
    """A model with coefficients, a deviance and submodels."""

    count: int  # rows of positive weight

    is_linear: ClassVar[bool] = False
    fixed_dispersion = True

    @property
    def whole(self) -> Submodel:
        raise NotImplementedError

    @property
    def df_total(self) -> int:
        return self.count

    @property
    def df(self) -> int:
        """The residual degrees of freedom."""
        return self.df_total - self.rank

    @property
    def rank(self) -> int:
        raise NotImplementedError

    @property
    def description(self) -> str:
        raise NotImplementedError

    def log_likelihood(self) -> tuple[float, int]:
        """Its value and its number of parameters."""
        raise NotImplementedError

    def submodel(self, terms: Sequence[int]) -> Submodel:
        """The fit of some of the terms, coded as they are here, to the same rows."""
        raise NotImplementedError
