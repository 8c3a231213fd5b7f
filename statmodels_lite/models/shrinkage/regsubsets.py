"""`regsubsets`: the best model of each size."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self, Unpack

import numpy as np
import pandas as pd

from ...design.frozen import Design
from ...design.request import Request, Shared
from ...engine.blocks import Block
from ...engine.factor import factorise
from ...engine.prepare import prepare
from ...engine.rows import Rows
from ...errors import (
    ArgumentError,
    DataError,
    check_flags,
    check_number,
    choose,
    one_or_many,
    suggestion,
    warn,
)
from ...numerics import subsets, tolerances, triangular
from ...numerics.arrays import Floats, Mask, column_squares
from ...numerics.families import gaussian
from ...numerics.progress import progress_bar
from ...plots.paths import plot_subsets
from ...report.document import Grid, Part, Printed
from .. import components
from ..notes import deleted_rows
from ..responses import check_outcome, with_response_for
from .common import ManyFits, check_has_predictors, request_of, response_centre, unquoted

_MOST_SEARCHED, _MOST_WORK = 50, 2e10
_CRITERIA = {"bic": "bic", "Cp": "cp", "adjr2": "adjr2", "r2": "rsq"}


def _positions(argument: str, given: Any, design: Design) -> list[int]:
    """Of the columns that some names of columns or of terms, or positions from 0, stand for."""
    first, found = int(design.intercept), []
    known = {
        term.label: range(span.start, span.stop) for term, span in zip(design.terms, design.spans)
    }
    known |= {name: range(j, j + 1) for j, name in enumerate(design.names) if j >= first}
    known |= {unquoted(name): own for name, own in known.items()}
    for wanted in [] if given is None else one_or_many(given):
        if not isinstance(wanted, str):
            check_number(
                f"A position in {argument}", wanted, 0, design.width - first - 1, whole=True
            )
            found.append(int(wanted) + first)
        elif wanted not in known:
            raise ArgumentError(
                f"{argument} names {wanted!r}, which is no column or "
                f"term.{suggestion(wanted, known)}"
            )
        else:
            found += known[wanted]
    return sorted(set(found))


def _searched(
    stand_in: Floats, forced: list[int], free: list[int], most: int, options: dict[str, Any]
) -> list[list[int]]:
    basis = np.linalg.qr(stand_in[:, forced])[0]
    rest = (own := stand_in[:, [*free, -1]]) - basis @ (basis.T @ own)
    rest[:, :-1] *= (column_squares(rest) > tolerances.RANK**2 * column_squares(own))[:-1]
    if options["method"] != "exhaustive":
        return getattr(subsets, options["method"])(rest, most)
    with progress_bar("Subsets", None) as bar:
        return subsets.exhaustive(rest, most, bar.update)


def _check_search(columns: int, most: int, rows: int) -> None:
    """With as many columns as rows, every large subset fits exactly, so no branch is cut."""
    nodes = sum(math.comb(columns, size) for size in range(min(most, columns)))
    if columns > min(_MOST_SEARCHED, rows - 2) and nodes * columns**2 > _MOST_WORK:
        raise DataError(
            f"An exhaustive search of {columns} columns, for up to {most}, may not finish. Use "
            'method="forward" or "backward", a smaller nvmax, or glmnet. really_big=True tries '
            "anyway."
        )


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SubsetsFit(ManyFits):
    """What `regsubsets` returns. As a model, and by default, it is the subset of least BIC."""

    fitter = "regsubsets"
    row_arguments = ("weights", "offset")

    _which: Mask  # models × columns
    _points: Floats  # models × columns
    _squares: Floats  # the residual ones of each model
    _scale: Floats  # the residual squares of no column, and the variance under all

    @classmethod
    def estimate(cls, request: Request, **options: Any) -> Self:
        options["method"] = choose(
            "method", options["method"], ("exhaustive", "forward", "backward")
        )
        check_flags(really_big=options["really_big"])
        rows = with_response_for(gaussian, prepare(request))
        check_has_predictors(rows)
        design, first, centre = rows.design, int(rows.design.intercept), response_centre(rows)
        count = check_outcome(rows).rows if design.is_weighted else rows.size
        inside, outside = (_positions(k, options[k], design) for k in ("force_in", "force_out"))
        forced, free = (
            [0] * first + inside,
            [j for j in range(first, design.width) if j not in (*inside, *outside)],
        )
        if set(inside) & set(outside) or not free:
            raise ArgumentError(
                "force_in and force_out must differ, and leave some column to choose."
            )
        nvmax = design.width if options["nvmax"] is None else options["nvmax"]
        check_number(
            "nvmax, which counts the columns that are forced in,",
            nvmax,
            len(inside) + 1,
            whole=True,
        )
        most = int(nvmax) - len(inside)
        if options["method"] == "exhaustive" and not options["really_big"]:
            _check_search(len(free), most, count)
        factor = factorise(
            rows, lambda b: (b.root_weights, [b.y - centre - b.offset]), exacting=True
        )
        left = np.sqrt(max(factor.residual[0, 0], 0))
        stand_in = np.block(
            [[factor.triangle.root, factor.effects], [np.zeros(design.width), left]]
        )
        norms = np.sqrt(column_squares(stand_in[:, forced]))
        if len(
            aliased := triangular.from_rows(stand_in[:, [*forced, -1]], norms, norms)[0].aliased
        ):
            raise DataError(
                f"{design.names[forced[aliased[0]]]} is forced in, but depends on the other such "
                "columns."
            )
        if not (total := float(np.sum(stand_in[first:, -1] ** 2))) > 0:
            raise DataError(
                f"{design.response} is constant in the rows used, so there is nothing to fit."
            )
        if options["method"] == "backward" and len(factor.aliased):
            if count < design.width:
                raise DataError('"backward" needs more rows than columns. Use method="forward".')
            warn(
                f"The search starts without the columns that are aliased: {factor.dependencies()}."
            )
        if not (found := _searched(stand_in, forced, free, most, options)):
            raise DataError("No column that is left to choose varies.")
        which, points, squares = (
            np.zeros((len(found), design.width), bool),
            np.zeros((len(found), design.width)),
            [],
        )
        for i, own in enumerate(found):
            columns = sorted([*forced, *(free[j] for j in own)])
            upper = triangular.upper_factor(stand_in[:, [*columns, -1]])
            which[i, columns], points[i, columns] = (
                True,
                triangular.solve_upper(upper[:-1, :-1], upper[:-1, -1]),
            )
            squares.append(upper[-1, -1] ** 2)
        points[:, 0] += centre
        scale = np.array(
            [total, left**2 / (count - factor.rank) if count > factor.rank else np.nan]
        )
        options |= {
            "force_in": [design.names[j] for j in inside],
            "force_out": [design.names[j] for j in outside],
        }
        return cls(
            rows=rows,
            request=request,
            options=options,
            count=count,
            _which=which,
            _points=points,
            _squares=np.array(squares),
            _scale=scale,
        )

    @cached_property
    @np.errstate(all="ignore")
    def _criteria(self) -> pd.DataFrame:
        (total, variance), n, rss = self._scale, self.count, self._squares
        ranks, first = self._which.sum(axis=1), int(self.design.intercept)
        return pd.DataFrame(
            {
                "rsq": 1 - rss / total,
                "rss": rss,
                "adjr2": 1 - rss / total * (n - first) / (n - ranks),
                "cp": rss / variance - n + 2 * ranks,
                "bic": n * np.log(rss / total) + ranks * np.log(n),
            },
            pd.Index(ranks - first, name="size"),
        )

    def _place(self, size: Any) -> int:
        sizes = self._criteria.index
        if size is None:
            return int(self._criteria["bic"].to_numpy().argmin())
        check_number("size", size, int(sizes[0]), int(sizes[-1]), whole=True)
        return int(size - sizes[0])

    def coef(self, size: Any = None) -> Any:
        """The coefficients of the best model of so many columns, by default that of least BIC.

        Several sizes give a list.

        Examples
        --------
        >>> regsubsets("medv ~ .", datasets.load("Boston")).coef(2).round(3)
        (Intercept)   -1.358
        rm             5.095
        lstat         -0.642
        dtype: float64
        """
        if np.ndim(size):
            return list(map(self.coef, size))
        place = self._place(size)
        return pd.Series(self.rows.coefficients(self._points[place]), self._names)[
            self._which[place]
        ]

    def predict(self, newdata: Any = None, size: int | None = None) -> Any:
        """Predict each row by the best model of so many columns, by default that of least BIC."""
        point = self._points[self._place(size)]
        return self._per_row(newdata, lambda block: block.linear_predictor(point), None)

    def forecast(self, block: Block) -> Any:
        return [block.linear_predictor(self._points[self._place(None)])] * 2

    def summary(self) -> SubsetsSummary:
        """Which columns each model has, and its criteria."""
        which = pd.DataFrame(self._which, self._criteria.index, self._names, copy=True)
        return SubsetsSummary(self, which, *(own.copy() for _, own in self._criteria.items()))

    def tidy(self) -> pd.DataFrame:
        """A row for each model: whether it has each column, and its criteria."""
        names = {"rsq": "r_squared", "adjr2": "adj_r_squared", "bic": "bic", "cp": "mallows_cp"}
        criteria = self._criteria[list(names)].rename(columns=names)
        return pd.concat([self.summary().which, criteria], axis=1).reset_index(drop=True)

    def plot(self, scale: str = "bic", ax: Any = None) -> Any:
        """Draw which columns each model has, with the best by "bic", "Cp", "adjr2" or "r2" on top.

        Examples
        --------
        >>> regsubsets("medv ~ .", datasets.load("Boston")).plot("Cp").get_ylabel()
        'Cp'
        """
        scale = choose("scale", "Cp" if scale == "cp" else scale, _CRITERIA)
        return plot_subsets(
            self._which, self._names, self._criteria[_CRITERIA[scale]].to_numpy(), scale, ax
        )

    def _parts(self) -> Iterable[Part]:
        first = int(self.design.intercept)
        names = self.design.names[first:]
        forced = [
            [str(name in self.options[k]).upper() for name in names]
            for k in ("force_in", "force_out")
        ]
        yield from ("Subset selection object", f"Call: {self.call}")
        yield f"{len(names)} Variables" + "  (and intercept)" * first
        yield Grid(["Forced in", "Forced out"], forced, list(self._names[first:]))
        yield f"1 subsets of each size up to {self._criteria.index[-1]}"
        yield from (f"Selection Algorithm: {self.options['method']}", *deleted_rows(self))

    def state(self) -> dict[str, Any]:
        total, variance = self._scale
        return {
            "which": self._which,
            "points": self._points,
            "squares": self._squares,
            "null_deviance": total,
            "dispersion": variance,
        }

    @classmethod
    def restored(
        cls, rows: Rows, options: dict[str, Any], state: Mapping[str, Any]
    ) -> dict[str, Any]:
        scale = np.array([state["null_deviance"], state["dispersion"]])
        return {
            "_which": state["which"],
            "_points": state["points"],
            "_squares": state["squares"],
            "_scale": scale,
        }


@dataclass(frozen=True, eq=False, repr=False)
class SubsetsSummary(Printed, components.HasComponents):
    """Each part is indexed by the model's size, so `bic.idxmin()` is the best size."""

    fit: SubsetsFit
    which: pd.DataFrame
    rsq: pd.Series
    rss: pd.Series
    adjr2: pd.Series
    cp: pd.Series
    bic: pd.Series

    def _components(self) -> components.Components:
        return components.attributes("which", "rsq", "rss", "adjr2", "cp", "bic", "outmat")

    @property
    def outmat(self) -> pd.DataFrame:
        return self.which.iloc[:, int(self.fit.design.intercept) :].map(
            lambda has: "*" if has else " "
        )

    def _parts(self) -> Iterable[Part]:
        table = self.outmat
        labels = [f"{size}  ( 1 )" for size in table.index]
        columns = [[f'"{mark}"' for mark in own] for _, own in table.items()]
        yield from self.fit._parts()
        yield from Grid(list(table.columns), columns, labels, left=range(len(columns))).folded()


def regsubsets(
    formula: Any = None,
    data: Any = None,
    *,
    nvmax: int | None = 8,
    method: str = "exhaustive",
    force_in: Any = None,
    force_out: Any = None,
    really_big: bool = False,
    weights: Any = None,
    offset: Any = None,
    **shared: Unpack[Shared],
) -> SubsetsFit:
    """The linear model of each size that fits best, as `leaps::regsubsets`.

    As there, each dummy of a factor is a column of its own.

    Parameters
    ----------
    formula, data
        A formula and its data, or the predictors `x` and the response `y`.
    nvmax
        The largest size, or None for all columns.
    method
        "exhaustive", "forward" or "backward".
    force_in, force_out
        Names of columns or of terms, or positions from 0, that are in every model or in none.
    really_big
        Whether to try an exhaustive search of over 50 columns that may not finish.
    weights, offset, **shared
        As for `lm`.

    Returns
    -------
    SubsetsFit
        With `coef`, `predict`, `plot`, and a `summary` of `which`, `rss`, `rsq`, `adjr2`, `cp`
        and `bic`.

    References
    ----------
    Miller (2002). Subset Selection in Regression. Chapman and Hall.

    Examples
    --------
    >>> regsubsets("medv ~ .", datasets.load("Boston"), nvmax=3).summary().bic.round(1)
    size
    1   -385.1
    2   -496.3
    3   -549.5
    Name: bic, dtype: float64
    """
    request = request_of("regsubsets", formula, data, shared, weights=weights, offset=offset)
    options = {"nvmax": nvmax, "method": method, "force_in": force_in, "force_out": force_out}
    return SubsetsFit.estimate(request, **options, really_big=really_big).with_warnings()
