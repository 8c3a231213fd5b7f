"""`prcomp`: principal components."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self, Unpack

import numpy as np
import pandas as pd

from ...design.frozen import Categories
from ...design.request import Request, Shared
from ...engine.blocks import Block
from ...engine.by_fold import stand_ins_by_fold
from ...engine.prepare import prepare
from ...engine.rows import Rows
from ...errors import (
    ArgumentError,
    DataError,
    FitError,
    FormulaError,
    check_flags,
    check_number,
    listing,
    warn,
)
from ...numerics import tolerances
from ...numerics.arrays import Floats, column_squares
from ...plots.paths import plot_biplot, plot_scree
from ...report import formats
from ...report.document import Part
from ...report.results import Table
from .. import components
from ..base import request_for
from ..notes import deleted_rows
from .common import ManyFits, as_table, check_has_predictors


class Standardised(NamedTuple):
    rows: Floats  # a stand-in for the columns, as they are analysed
    means: Floats  # of a block's columns
    scales: Floats  # by which those are divided, or infinity for a constant
    size: float


def standardised(stand_in: Floats, units: Floats, scale: bool) -> Standardised:
    """From a stand-in for a constant and some columns, whose `units` take them to the user's."""
    constant, count = stand_in[:, 0], float(stand_in[:, 0] @ stand_in[:, 0])
    means = constant @ stand_in[:, 1:] / count
    centred = stand_in[:, 1:] - np.outer(constant, means)
    squares = column_squares(centred)
    varies = squares > tolerances.RAW_ROUNDING**2 * count * means**2
    scales = np.where(varies, np.sqrt(squares / max(count - 1, 1)) if scale else 1 / units, np.inf)
    return Standardised(centred / scales, means, scales, count)


def principal_axes(rows: Floats) -> tuple[Floats, Floats]:
    """The singular values, and columns × components. Each one's largest loading is positive."""
    if rows.shape[1] > len(rows):
        axes, values, _ = np.linalg.svd(rows.T, full_matrices=False)
    else:
        _, values, axes = np.linalg.svd(rows, full_matrices=False)
        axes = axes.T
    return values, axes * leading_signs(axes)


def leading_signs(axes: Floats) -> Floats:
    """Of the largest loading of each component. Among equals, the first decides."""
    sizes = np.abs(axes)
    leaders = (sizes >= (1 - tolerances.TIE) * sizes.max(axis=0)).argmax(axis=0)
    return np.where(axes[leaders, np.arange(axes.shape[1])] < 0, -1.0, 1.0)


def with_constant(rows: Rows) -> Rows:
    """The same columns after a constant. So "- 1" gives a factor a dummy for every level."""
    check_has_predictors(rows)
    if rows.design.offsets:
        raise DataError("This model takes no offset.")
    return rows.using(
        rows.design if rows.design.intercept else replace(rows.design, intercept=True), dense=True
    )


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PrincipalComponents(ManyFits):
    """What `prcomp` returns.

    Attributes
    ----------
    sdev
        The standard deviation of each component.
    rotation
        Columns × components: the loadings. The largest of each component is positive.
    x
        The scores of the training rows.
    center, scale
        What was subtracted from each column, and what it was divided by, or False.
    """

    fitter = "prcomp"

    _deviations: Floats
    _axes: Floats
    _means: Floats
    _scales: Floats

    @classmethod
    def estimate(cls, request: Request, **options: Any) -> Self:
        check_flags(center=options["center"], scale=options["scale"])
        rows = with_constant(prepare(request, needs_response=False, is_wide=True))
        if rows.design.formula.response:
            raise FormulaError('prcomp has no response. Write the formula as "~ a + b".')
        if rows.size < 2:
            raise DataError("Principal components need at least two rows.")
        (stand_in,) = stand_ins_by_fold(rows, lambda block: [], None)
        units = rows.column_units[1:]
        found, means, scales, _ = standardised(stand_in, units, options["scale"])
        if not options["center"]:
            means = -rows.column_values(0 * units) / units
            found = stand_in[:, 1:] - np.outer(stand_in[:, 0], means)
            scales = (
                np.sqrt(column_squares(found) / (rows.size - 1)) if options["scale"] else 1 / units
            )
            found = found / (scales := np.where(scales > 0, scales, np.inf))
        if options["scale"] and np.isinf(scales).any():
            constant = [rows.design.names[j + 1] for j in np.flatnonzero(np.isinf(scales))]
            warn(
                f"{listing(constant)} is constant, so it cannot be scaled, and has no part in the "
                "components."
            )
        values, axes = principal_axes(found)
        count = rank = min(rows.size, len(means))
        if options["rank"] is not None:
            check_number("rank", options["rank"], 1, whole=True)
            rank = min(int(options["rank"]), count)
        deviations = values[:count] / np.sqrt(rows.size - 1)
        return cls(
            rows=rows,
            request=request,
            options=options,
            count=rows.size,
            _deviations=deviations,
            _axes=axes[:, :rank],
            _means=means,
            _scales=scales,
        )

    @property
    def _labels(self) -> list[str]:
        return [f"PC{k}" for k in range(1, len(self._deviations) + 1)]

    @property
    def sdev(self) -> Floats:
        return self._deviations.copy()

    @property
    def rotation(self) -> pd.DataFrame:
        return pd.DataFrame(
            self._axes, self._names[1:], self._labels[: self._axes.shape[1]], copy=True
        )

    @property
    def center(self) -> Any:
        return self.options["center"] and pd.Series(
            self.rows.column_values(self._means), self._names[1:]
        )

    @property
    def scale(self) -> Any:
        scales = self.rows.column_differences(np.where(np.isinf(self._scales), 0, self._scales))
        return self.options["scale"] and pd.Series(scales, self._names[1:])

    @property
    def x(self) -> Any:
        return self.predict()

    def predict(self, newdata: Any = None) -> Any:
        """The scores of each row."""
        slopes = self._axes / self._scales[:, None]
        points = np.vstack([-self._means @ slopes, slopes])
        return self._per_row(
            newdata, lambda block: block.times(points), self._labels[: slopes.shape[1]]
        )

    def forecast(self, block: Block) -> Any:
        raise FitError("prcomp has no response to predict. For regression on components, use pcr.")

    def cross_validate(self, *arguments: Any, **keywords: Any) -> Any:
        """Not defined, since there is no response."""
        return self.forecast(None)  # type: ignore[arg-type]

    def tidy(self) -> pd.DataFrame:
        """A row for each component, with its share of the variance."""
        shares = self.sdev**2 / (np.sum(self.sdev**2) or np.nan)
        table = {"PC": np.arange(1, len(shares) + 1), "std_dev": self.sdev, "percent": shares}
        return pd.DataFrame(table | {"cumulative": shares.cumsum()})

    def summary(self) -> Importance:
        """The standard deviation of each component, and its share of the variance."""
        table = self.tidy().iloc[:, 1:].round({"percent": 5, "cumulative": 5}).T
        table.index = ["Standard deviation", "Proportion of Variance", "Cumulative Proportion"]
        return Importance(table.set_axis(self._labels, axis=1), ["Importance of components:"])

    def plot(self, ax: Any = None) -> Any:
        """Draw the variances of the first ten components.

        Examples
        --------
        >>> prcomp(datasets.load("Boston"), scale=True).plot().get_ylabel()
        'Variance'
        """
        return plot_scree(self.sdev[:10] ** 2, self._labels[:10], ax)

    def biplot(
        self, choices: Sequence[str | int] = (1, 2), scale: float = 1, ax: Any = None
    ) -> Any:
        """Draw the rows on two components, with an arrow for each of the 20 heaviest columns.

        Parameters
        ----------
        choices
            The components, by name or by number.
        scale
            From 0 to 1: the power of the singular values by which the scores are divided and the
            loadings multiplied. 0 draws both as they are.

        Examples
        --------
        >>> prcomp(datasets.load("Boston"), scale=True).biplot().get_xlabel()
        'PC1 (48.6%)'
        """
        self.rows.require_memory("A plot", "Plot the scores of a sample of the rows.")
        check_number("scale", scale, 0, 1)
        rotation, names = self.rotation, [k if isinstance(k, str) else f"PC{k}" for k in choices]
        if len(names) != 2 or not set(names) <= set(rotation):
            raise ArgumentError(f"choices names two of {listing(rotation)}.")
        chosen = self.tidy().set_axis(self._labels).loc[names]
        titles = [f"{name} ({share:.1%})" for name, share in chosen["percent"].items()]
        sizes = (chosen["std_dev"].to_numpy() * np.sqrt(self.count)) ** scale
        return plot_biplot(self.x[names].dropna() / sizes, rotation[names] * sizes, titles, ax)

    def _components(self) -> components.Components:
        return super()._components() | components.attributes(
            "sdev", "rotation", "center", "scale", "x"
        )

    def _parts(self) -> Iterable[Part]:
        yield f"Standard deviations (1, .., p={len(self.sdev)}):"
        yield from formats.vector(self.sdev)
        yield "\nRotation (n x k) = ({} x {}):".format(*self._axes.shape)
        if self._axes.size > 99_999:
            yield "It is too large to print. See fit.rotation."
        else:
            yield from formats.matrix(self.rotation).folded()
        yield from deleted_rows(self)

    def state(self) -> dict[str, Any]:
        return {
            "deviations": self._deviations,
            "axes": self._axes,
            "means": self._means,
            "scales": self._scales,
        }

    @classmethod
    def restored(
        cls, rows: Rows, options: dict[str, Any], state: Mapping[str, Any]
    ) -> dict[str, Any]:
        return {f"_{key}": state[key] for key in ("deviations", "axes", "means", "scales")}


class Importance(Table):
    """The summary of `prcomp`. R's `importance` is its `table`."""

    @property
    def importance(self) -> pd.DataFrame:
        return self.table

    def __getitem__(self, key: Any) -> Any:
        return self.table if isinstance(key, str) and key == "importance" else self.table[key]

    def _body(self) -> list[Part]:
        return list(formats.matrix(self.table, 4).folded())


def prcomp(
    formula: Any,
    data: Any = None,
    *,
    center: bool = True,
    scale: bool = False,
    rank: int | None = None,
    **shared: Unpack[Shared],
) -> PrincipalComponents:
    """Principal components, by the singular value decomposition.

    Parameters
    ----------
    formula, data
        A formula with no response and its data, or only a frame or an array. A factor in a formula
        gives its dummies, and with "- 1" one for every level.
    center, scale
        Whether to subtract each column's mean, and whether to divide by its standard deviation.
    rank
        How many components to keep the loadings of. By default all.
    **shared
        As for `lm`.

    Returns
    -------
    PrincipalComponents
        With `sdev`, `rotation`, `x`, `center`, `scale`, `predict`, `summary`, `plot` and `biplot`.

    References
    ----------
    Hastie, Tibshirani and Friedman (2009). The Elements of Statistical Learning. Springer.

    Examples
    --------
    >>> prcomp("~ horsepower + weight + year", datasets.load("Auto"), scale=True).summary()
    Importance of components:
                              PC1    PC2    PC3
    Standard deviation     1.4504 0.8769 0.3571
    Proportion of Variance 0.7012 0.2563 0.0425
    Cumulative Proportion  0.7012 0.9575 1.0000
    """
    is_plain = not isinstance(formula, str)
    if is_plain and data is not None:
        raise ArgumentError("Give the data alone, or a formula and then the data.")
    if is_plain:
        formula, data = "~ .", as_table(formula)
    request = request_for("prcomp", formula, data, shared)
    fit = PrincipalComponents.estimate(request, center=center, scale=scale, rank=rank)
    variables = fit.design.variables.items() if is_plain else ()
    if labels := [k for k, own in variables if isinstance(own, Categories) and not own.is_logical]:
        raise DataError(
            f'{listing(labels)} is not numbers. Leave it out, or for its dummies write prcomp("~ '
            '.", data).'
        )
    return fit.with_warnings()
