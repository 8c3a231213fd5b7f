"""What every fitted model holds, whatever else it can do."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, NamedTuple, Self

from ..design.frozen import Design
from ..design.request import Request
from ..engine.blocks import Block
from ..engine.new_rows import new_rows
from ..engine.rows import Rows
from ..errors import FitError, warn
from ..numerics.arrays import Floats


class Move(NamedTuple):
    """One line of the path that `step` took."""

    change: str
    df_residual: float
    deviance: float
    aic: float


class Selection(NamedTuple):
    """How a formula was chosen from the data. A saved model keeps only the path."""

    path: list[Move]
    start: Model | None = None
    search: Callable[[Any], Model] | None = None  # from a fit like `start` to its choice
    columns: tuple[str, ...] = ()  # of the data, which the search reads


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Model:
    fitter: ClassVar[str]
    row_arguments: ClassVar[tuple[str, ...]] = ()  # which of weights and offset the fitter takes
    rows: Rows
    request: Request | None  # None once saved and loaded
    options: dict[str, Any]  # the fitter's own arguments
    count: int  # rows of positive weight
    selection: Selection | None = None
    # Small results that need the rows, computed on first use. A saved model keeps them.
    figures: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.rows.is_verified:  # From here on, the caller may edit the frame.
            object.__setattr__(self, "rows", replace(self.rows, is_verified=False))

    @classmethod
    def estimate(cls, request: Request, **options: Any) -> Self:
        raise NotImplementedError

    def state(self) -> dict[str, Any]:
        """What a saved file holds of the estimates: numbers, text, arrays, lists and dicts."""
        raise NotImplementedError

    @property
    def saved_options(self) -> dict[str, Any]:
        """Those that a loaded model reads. None may have a value for each row."""
        return self.options

    @classmethod
    def restored(
        cls, rows: Rows, options: dict[str, Any], state: Mapping[str, Any]
    ) -> dict[str, Any]:
        """The model's own fields, from its `state`."""
        raise NotImplementedError

    def overview(self) -> dict[str, Any]:
        """The row of `glance`."""
        return {"nobs": self.count}

    def troubles(self) -> Iterator[str]:
        """Whatever makes the estimates or their errors less than they seem."""
        return iter(())

    def warnings(self) -> Iterator[str]:
        return self.troubles()

    def with_warnings(self) -> Self:
        for message in self.warnings():
            warn(message)
        return self

    @property
    def design(self) -> Design:
        return self.rows.design

    @property
    def formula(self) -> str:
        return self.design.formula.text

    @property
    def arguments(self) -> Request:
        if self.request is None:
            raise FitError("This needs the training rows, which a saved model does not hold.")
        return self.request

    @property
    def sample_size(self) -> float:
        """The n of the BIC and of small-sample corrections."""
        return self.count

    @property
    def weights_count_cases(self) -> bool:
        """Whether a row of weight 3 is three rows, which cross-validation may deal apart."""
        return False

    @property
    def counted_rows(self) -> Rows:
        """Those of positive weight, which must be in memory."""
        rows = self.rows
        if self.count == rows.size:
            return rows
        return rows.only(rows.positions[rows.gather(lambda block: block.weights, width=0)[0] > 0])

    def refit(self, **changes: Any) -> Self:
        """The same kind of model for a changed request."""
        self.rows.verify()
        return self.estimate(self.arguments.changed(**changes), **self.options)

    def rows_for(self, newdata: Any, with_response: bool = False) -> Rows:
        return self.rows if newdata is None else new_rows(self.rows, newdata, with_response)

    def forecast(self, block: Block) -> Any:
        """Each row's predicted number or class code, and its mean or second class's probability."""
        raise NotImplementedError

    def where_estimable(
        self, rows: Rows, function: Callable[[Block], Any]
    ) -> Callable[[Block], Any]:
        """A function of blocks, with NaN for new rows that the model cannot estimate."""
        return function

    def leave_one_out(self) -> Floats | None:
        """Each row's `forecast` by the fit to the others, if that has a closed form."""
        return None

    def figure[Figure](self, name: str, compute: Callable[[], Figure]) -> Figure:
        if name not in self.figures:
            self.figures[name] = compute()
        return self.figures[name]
