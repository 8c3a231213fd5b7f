"""Predictions, slopes and comparisons, averaged over rows as in R's marginaleffects."""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..design.reference_grid import (
    Column,
    as_points,
    check_inputs,
    places,
)
from ..engine.blocks import Block
from ..engine.inputs import (
    Tangent,
    changed,
    has_slope,
    survey,
    typical_inputs,
    variable_slopes,
    with_inputs,
)
from ..engine.new_rows import with_weights
from ..engine.rows import Rows
from ..errors import (
    ArgumentError,
    DataError,
    ModelError,
    check_level,
    choose,
    is_flag,
    warn,
)
from ..frames.in_memory import Frame
from ..inference.capabilities import HasPredictor
from ..inference.scales import Scale
from ..numerics.arrays import Floats, Ints, group_sums
from ..numerics.distributions import two_sided_p, upper_quantile
from ..numerics.ranks import quantiles_of_cases
from .changes import Change, Setting, changes_of, settings_of
from .emmeans import scale_named
from .estimands import (
    Estimands,
    Shares,
    guarded_against_separation,
    slope_totals,
    value_totals,
    without_rounding,
)
from .grid import MOST_VALUES, columns_of
from .means import as_names

_SLOPES = {"dydx": "dY/dX", "eyex": "eY/eX", "eydx": "eY/dX", "dyex": "dY/eX"}


class _Comparison(NamedTuple):
    label: str  # from the higher and the lower value
    of: Callable[[Floats], tuple[Floats, Any]]  # the function of each average that is subtracted


_COMPARISONS = {
    "difference": _Comparison("", lambda p: (p, 1)),
    "ratio": _Comparison("mean({}) / mean({})", lambda p: (np.log(np.abs(p)), 1 / p)),
    "lnratio": _Comparison("ln(mean({}) / mean({}))", lambda p: (np.log(p), 1 / p)),
    "lnor": _Comparison(
        "ln(odds({}) / odds({}))", lambda p: (np.log(p / (1 - p)), 1 / (p * (1 - p)))
    ),
}


@dataclass(frozen=True, eq=False)
class _Population:
    """The rows to average over, in groups, and what the model's inputs were in training."""

    fit: HasPredictor
    scale: Scale
    rows: Rows
    weights: Callable[[Block], Floats]
    columns: dict[str, Column]
    by: list[Column]

    @classmethod
    def of(cls, fit: HasPredictor, by: Any, newdata: Any, type: str, wts: Any) -> _Population:
        scale, by = (
            scale_named(fit, "type", type),
            [] if is_flag(by) and by else list(dict.fromkeys(as_names(by))),
        )
        columns = columns_of(fit)[1]
        if isinstance(newdata, str):
            choose("newdata, unless it is a frame,", newdata, ("mean",))
            newdata = _typical_rows(fit, columns, by, wts)
        rows, weights = _weighted(fit, newdata, wts)
        rows, types = with_inputs(rows, by)
        if rows.is_in_memory and not rows.size:
            raise DataError("No row of newdata has all the predictors.")
        if rows.dropped and newdata is not None:
            warn(f"{rows.dropped} rows of newdata lack a predictor, and are left out.")
        if fit.rows.is_loaded:
            seen = survey(rows, {name: types[name] for name in columns}, (), weights)
            columns = {name: replace(own, tally=seen[name].tally) for name, own in columns.items()}
        groups = survey(rows, {name: types[name] for name in by}, by, weights) if by else {}
        return cls(fit, scale, rows, weights, columns, list(groups.values()))

    @property
    def _shape(self) -> list[int]:
        return [len(np.asarray(column.levels)) for column in self.by]

    def _shares(self, block: Block) -> Shares:
        """A row whose group is missing is in none."""
        weights = self.weights(block)
        if not self.by:
            return Shares(weights, None, 1)
        found = [places(as_points(block.input(c.name)), np.asarray(c.levels)) for c in self.by]
        groups = np.ravel_multi_index(found, self._shape, mode="clip")
        return Shares(weights * (np.min(found, axis=0) >= 0), groups, math.prod(self._shape))

    def averages(
        self, totals: Callable[[Scale, Block, Shares], list[Floats]], count: int, scale: Scale
    ) -> tuple[Floats, Ints]:
        """Quantities × estimands × groups × (value, gradient), and the cells that have rows."""
        quantities, parameters = max(len(scale.levels), 1), len(self.fit.point)
        if count * quantities * math.prod(self._shape) * parameters > MOST_VALUES:
            raise DataError(
                "Too many averages are asked for. Name fewer variables, or fewer groups."
            )

        def of_block(block: Block) -> tuple[Floats, Floats]:
            shares = self._shares(block)
            return np.stack(totals(scale, block, shares), axis=1), group_sums(
                shares.weights[None], *shares[1:]
            )[0]

        sums, sizes = self.rows.fold(of_block, self.rows.row_cost + 4 * quantities**2) or (
            0,
            np.zeros(1),
        )
        if not len(cells := np.flatnonzero(sizes)):
            raise DataError("No row that counts has all the predictors, and a group.")
        return sums[:, :, cells] / sizes[cells, None], cells

    def group_labels(self, cells: Ints) -> dict[str, Any]:
        codes = np.unravel_index(cells, self._shape or 1)
        return {c.name: c.shown(np.asarray(c.levels)[own]) for c, own in zip(self.by, codes)}

    def totals_at(self, setting: Setting, scale: Scale, block: Block, shares: Shares) -> Floats:
        inputs = setting.inputs(self.columns, block)
        return value_totals(self.fit, scale, changed(block, inputs) if inputs else block, shares)

    def quantiles(self, name: str, shares: Sequence[float]) -> Floats:
        self.rows.require_memory(
            f"A quantile of {name}", f"Give values, as in {{{name!r}: [1, 2]}}."
        )
        rows = self.rows if self.fit.rows.is_loaded else with_inputs(self.fit.rows)[0]
        weights = self.weights if self.fit.rows.is_loaded else self.fit.case_weights()
        values, cases = rows.gather(lambda b: [as_points(b.input(name)), weights(b)], 2, 0)
        return quantiles_of_cases(values, cases, shares)


def _typical_rows(fit: HasPredictor, columns: dict[str, Column], by: list[str], wts: Any) -> Frame:
    """One for each combination of the groups, with all else typical."""
    check_inputs(fit.design, by)
    levels = [columns[name].reference() for name in by]
    if wts is not None or "(offset)" in fit.design.offsets or any(len(own) < 2 for own in levels):
        raise ArgumentError(
            'newdata="mean" takes no wts, no offset argument, and only factors as by. Give a frame.'
        )
    grid = np.array(list(itertools.product(*levels))).T
    inputs = typical_inputs(fit.rows, fit.case_weights(), grid.shape[1], counts_dummies=True)
    inputs |= {name: columns[name].value(points) for name, points in zip(by, grid)}
    return Frame(None, (), grid.shape[1], ready=inputs)


def _weighted(fit: HasPredictor, newdata: Any, wts: Any) -> tuple[Rows, Callable[[Block], Floats]]:
    rows = fit.rows_for(newdata)
    if wts is None and newdata is None:
        return rows, fit.case_weights()
    if wts is None or (is_flag(wts) and not wts):
        return rows, lambda block: np.ones(block.size)
    if is_flag(wts):
        if newdata is not None or not fit.design.has_weights:
            raise ArgumentError(
                "wts=True takes the fit's own weights, of its own rows. Name a column."
            )
        return rows, lambda block: block.weighted(np.ones(block.size))
    rows = with_weights(rows, wts, fit.request)
    if rows.fold(lambda block: np.count_nonzero(~(block.numbers("(weights)") >= 0)), 0):
        raise DataError("Some of wts are negative or missing.")
    return rows, lambda block: block.numbers("(weights)")


@np.errstate(all="ignore")
def _frame(
    population: _Population,
    labels: dict[str, Any],
    totals: Floats,
    vcov: Any,
    df: float,
    conf_level: float,
) -> pd.DataFrame:
    estimands = Estimands.of(population.fit, totals, population.scale.is_linear, vcov, df)
    values, errors = estimands.values, estimands.errors
    if np.isnan(values).any():
        fit = population.fit
        cause = f" In the training rows, {fit.factor.dependencies()}." * bool(
            len(fit.factor.aliased)
        )
        warn(f"The fit cannot estimate {np.isnan(values).sum()} of these, which are NaN.{cause}")
    p, margins = two_sided_p(values / errors, df), errors * upper_quantile((1 - conf_level) / 2, df)
    statistics = {
        "estimate": values,
        "std_error": errors,
        "statistic": values / errors,
        "p_value": p,
        "s_value": -np.log2(p),
        "conf_low": values - margins,
        "conf_high": values + margins,
    }
    return pd.DataFrame(
        {name + "." * (name in statistics): own for name, own in labels.items()} | statistics
    )


def _classes(scale: Scale, codes: Ints) -> dict[str, Any]:
    return {"group": pd.Categorical.from_codes(codes, list(scale.levels))} if scale.levels else {}


def avg_predictions(
    fit: HasPredictor,
    newdata: Any = None,
    variables: Any = None,
    *,
    by: Any = None,
    type: str = "response",
    vcov: Any = None,
    conf_level: float = 0.95,
    wts: Any = None,
    df: float = np.inf,
) -> pd.DataFrame:
    """The mean prediction over rows, with its error by the delta method.

    Parameters
    ----------
    newdata
        Other rows than those of the fit, or "mean" for one typical row.
    variables
        Columns to set, in every row, to each of some values in turn: names, or a dict of values by
        name. By default a factor takes its levels, and a number Tukey's five-number summary.
    by
        Columns of the data whose groups are averaged apart. They need not be in the model. Any of
        `variables` that are not among them are averaged over.
    type
        "response", or "link". `multinom` and `polr` give the probability of each class, as `group`.
    vcov
        Another covariance: a matrix, a function such as `vcov_hc`, "HC3", or clusters as "~ firm".
    conf_level
        The coverage of the intervals.
    wts
        Weights for the rows: an R expression, an array, True for the fit's own, or False for none.
        By default the rows of a frequency table count as often as they occurred, and others once.
    df
        Degrees of freedom for t, in place of z.

    Returns
    -------
    DataFrame
        With marginaleffects' rows, and its columns in snake_case.

    References
    ----------
    Arel-Bundock, Greifer and Heiss (2024). How to interpret statistical models using
    marginaleffects. Journal of Statistical Software 111.

    Examples
    --------
    >>> fit = glm("default ~ balance + student", datasets.load("Default"))
    >>> avg_predictions(fit, variables="student")[["student", "estimate", "std_error"]].round(4)
      student  estimate  std_error
    0      No    0.0399     0.0021
    1     Yes    0.0252     0.0019
    """
    check_level(conf_level)
    population = _Population.of(fit, by, newdata, type, wts)
    check_inputs(fit.design, names := list(as_names(variables)))
    points = {
        name: settings_of(
            population.columns[name],
            variables[name] if isinstance(variables, Mapping) else None,
            population.quantiles,
        )
        for name in names
    }
    asked = [column.name for column in population.by]
    population = replace(population, by=[c for c in population.by if c.name not in points])
    codes = list(itertools.product(*(range(len(own)) for own in points.values())))
    settings = [Setting({name: points[name][k] for name, k in zip(points, own)}) for own in codes]
    cells = np.empty(0, int)

    def on(scale: Scale) -> Floats:
        nonlocal cells
        found, cells = population.averages(
            lambda *where: [population.totals_at(each, *where) for each in settings],
            len(settings),
            scale,
        )
        return found

    totals = guarded_against_separation(fit, population.scale, on)
    if asked:  # As in R, the values of a variable that is no group are averaged over.
        totals = totals.reshape(len(totals), *map(len, points.values()), *totals.shape[2:])
        totals = totals.mean(axis=tuple(k for k, name in enumerate(points, 1) if name not in asked))
        points = {name: own for name, own in points.items() if name in asked}
        codes = list(itertools.product(*(range(len(own)) for own in points.values())))
        totals = totals.reshape(len(totals), len(codes), *totals.shape[-2:])
    quantity, setting, group = (own.ravel() for own in np.indices(totals.shape[:3]))
    labels = _classes(population.scale, quantity)
    for name, own in zip(points, np.transpose(codes)):
        labels[name + "." * (name in labels)] = population.columns[name].shown(
            points[name][own[setting]]
        )
    labels |= {
        name + "." * (name in labels): own
        for name, own in population.group_labels(cells[group]).items()
    }
    frame = _frame(population, labels, totals.reshape(len(group), -1), vcov, df, conf_level)
    if len(asked) > 1 and points:
        frame = frame.sort_values(
            [*labels][: bool(population.scale.levels)] + asked, ignore_index=True
        )
    return frame.assign(df=float(df))


def _slope(
    population: _Population, name: str, kind: str, scale: Scale, block: Block, shares: Shares
) -> Floats:
    slopes = variable_slopes(block, population.columns[name])
    if kind.endswith("ex"):
        slopes = {label: own * as_points(block.input(name)) for label, own in slopes.items()}
    if kind.startswith("ey") and scale is population.scale:
        scale = _logarithm(scale)
    return slope_totals(population.fit, scale, block, Tangent.of(block, slopes), shares)


def _logarithm(scale: Scale) -> Scale:
    def at(predictors: Floats) -> tuple[Floats, Floats]:
        values, slopes = scale.at(predictors)
        return np.log(np.abs(values)), slopes / values[:, None]

    return scale._replace(at=at, has_pole=scale.has_pole or scale.is_linear)


@np.errstate(all="ignore")
def _compared(high: Floats, low: Floats, comparison: str) -> Floats:
    def mapped(totals: Floats) -> Floats:
        values, slopes = _COMPARISONS[comparison].of(totals[..., :1])
        return np.concatenate([values, totals[..., 1:] * slopes], axis=-1)

    above, below = mapped(high), mapped(low)
    found = without_rounding(above - below, np.abs(above) + np.abs(below))
    if comparison == "ratio":
        found[..., 0] = high[..., 0] / low[..., 0]
        found[..., 1:] *= found[..., :1]
    return found


def _effects(
    population: _Population, changes: list[Change], slope: str, comparison: str, *shown: Any
) -> pd.DataFrame:
    if not changes:
        raise ModelError("The model has no predictor to change.")
    settings = list({id(s): s for change in changes for s in change.ends or ()}.values())
    slopes = [change.name for change in changes if change.ends is None]
    position = {id(setting): k for k, setting in enumerate(settings)}
    cells = np.empty(0, int)

    def totals(*where: Any) -> list[Floats]:
        at_ends = [population.totals_at(setting, *where) for setting in settings]
        return at_ends + [_slope(population, name, slope, *where) for name in slopes]

    def on(scale: Scale) -> Floats:
        nonlocal cells
        found, cells = population.averages(totals, len(settings) + len(slopes), scale)
        kind = comparison if scale is population.scale else "difference"
        effects = (
            found[:, len(settings) + slopes.index(name)]
            if ends is None
            else _compared(found[:, position[id(ends[0])]], found[:, position[id(ends[1])]], kind)
            for name, _, _, ends in changes
        )
        return np.stack(list(effects), axis=1)

    found = guarded_against_separation(population.fit, population.scale, on)
    names = [change.name for change in changes]
    pattern = _COMPARISONS[comparison].label
    texts = [
        pattern.format(*change.sides) if pattern and change.sides else change.label
        for change in changes
    ]
    quantity, change, group = (own.ravel() for own in np.indices(found.shape[:3]))
    ranks = [np.unique(own, return_inverse=True)[1][change] for own in (texts, names)]
    order = np.lexsort([ranks[0], quantity, group, ranks[1]])
    labels = {"term": np.take(names, change[order]).tolist()} | _classes(
        population.scale, quantity[order]
    )
    labels["contrast"] = np.take(texts, change[order]).tolist()
    labels |= {
        name + "." * (name in labels): own
        for name, own in population.group_labels(cells[group[order]]).items()
    }
    return _frame(population, labels, found.reshape(len(order), -1)[order], *shown)


def _wanted(population: _Population, variables: Any) -> Iterator[tuple[Column, Any]]:
    columns = population.columns
    names = (
        [n for n, column in columns.items() if not column.is_matrix]
        if variables is None
        else as_names(variables)
    )
    check_inputs(population.fit.design, names)
    for name in dict.fromkeys(names):
        if columns[name].is_matrix:
            raise ArgumentError(f"{name} is a matrix. Fit its columns by their own names.")
        yield columns[name], variables[name] if isinstance(variables, Mapping) else None


def avg_slopes(
    fit: HasPredictor,
    newdata: Any = None,
    variables: Any = None,
    *,
    by: Any = None,
    type: str = "response",
    vcov: Any = None,
    conf_level: float = 0.95,
    slope: str = "dydx",
    wts: Any = None,
    df: float = np.inf,
) -> pd.DataFrame:
    """Average marginal effects: the slope of the prediction in each column, averaged over rows.

    The slope runs through every term that reads the column. A factor, a boolean or a column of 0
    and 1 is compared with its first level instead. A jump, as at I(x > 3), is no part of a slope,
    and a number that enters only by jumps is raised by 1. It takes the arguments of
    `avg_predictions`, and these.

    Parameters
    ----------
    newdata, by, type, vcov, conf_level, wts, df
        As for `avg_predictions`.
    variables
        The names of some columns. By default all that the formula reads.
    slope
        "dydx", or an elasticity: "eyex", "eydx" or "dyex".

    Returns
    -------
    DataFrame
        A row for each column, contrast and group, with `estimate`, `std_error`, `p_value` and
        bounds.

    References
    ----------
    Arel-Bundock, Greifer and Heiss (2024). How to interpret statistical models using
    marginaleffects. Journal of Statistical Software 111.

    Examples
    --------
    >>> fit = glm("default ~ balance + student", datasets.load("Default"))
    >>> avg_slopes(fit).iloc[:, :4].round(6)
          term  contrast  estimate  std_error
    0  balance     dY/dX  0.000123   0.000005
    1  student  Yes - No -0.014621   0.002857
    """
    check_level(conf_level)
    slope = choose("slope", slope, _SLOPES)
    if isinstance(variables, Mapping):
        raise ArgumentError(
            "variables takes names here. To choose the changes, use avg_comparisons."
        )
    population, changes = _Population.of(fit, by, newdata, type, wts), []
    for column, _ in _wanted(population, variables):
        if not column.is_dummy and has_slope(fit.design, population.columns, column.name):
            changes.append(Change(column.name, _SLOPES[slope], (), None))
        else:
            changes += changes_of(column, None, population.quantiles)
    return _effects(population, changes, slope, "difference", vcov, df, conf_level)


def avg_comparisons(
    fit: HasPredictor,
    newdata: Any = None,
    variables: Any = None,
    *,
    by: Any = None,
    type: str = "response",
    vcov: Any = None,
    comparison: str = "difference",
    conf_level: float = 0.95,
    wts: Any = None,
    df: float = np.inf,
) -> pd.DataFrame:
    """How the mean prediction changes when a column is changed in every row.

    Parameters
    ----------
    newdata, by, type, vcov, conf_level, wts, df
        As for `avg_predictions`.
    variables
        Names, or a dict of changes by name. For a number: an increase (by default 1), a pair of
        values, "sd", "2sd", "iqr" or "minmax". For a factor: "reference" (the default),
        "sequential", "pairwise", or a pair of levels.
    comparison
        Of the two means: "difference", "ratio", "lnratio", or "lnor" for the log odds ratio. As
        in R, the test of a ratio is against 0, so test "lnratio".

    Returns
    -------
    DataFrame
        A row for each column, contrast and group, with `estimate`, `std_error`, `p_value` and
        bounds.

    References
    ----------
    Arel-Bundock, Greifer and Heiss (2024). How to interpret statistical models using
    marginaleffects. Journal of Statistical Software 111.

    Examples
    --------
    >>> fit = glm("default ~ balance + student", datasets.load("Default"))
    >>> avg_comparisons(fit, variables={"balance": 500}).iloc[:, :4].round(4)
          term contrast  estimate  std_error
    0  balance     +500    0.1255     0.0042
    """
    check_level(conf_level)
    comparison = choose(
        "comparison",
        comparison.removesuffix("avg") if isinstance(comparison, str) else comparison,
        _COMPARISONS,
    )
    population = _Population.of(fit, by, newdata, type, wts)
    changes = [
        change
        for column, given in _wanted(population, variables)
        for change in changes_of(column, given, population.quantiles)
    ]
    return _effects(population, changes, "dydx", comparison, vcov, df, conf_level)
