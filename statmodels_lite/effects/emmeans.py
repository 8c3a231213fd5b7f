"""`emmeans` and `emtrends`: a model's predictions, averaged over a reference grid."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ..design.frozen import Numbers
from ..design.reference_grid import Column, check_inputs, places
from ..engine.blocks import Block
from ..engine.inputs import Tangent, variable_slopes
from ..errors import ArgumentError, FormulaError, ModelError, choose
from ..formula.parser import parse
from ..formula.syntax import Call, Chain, Name, Number, Unary, deparse, names_in, walk
from ..inference.capabilities import HasPredictor
from ..inference.scales import Scale
from ..inference.variance_tables import Several
from ..numerics.arrays import Floats
from ..numerics.digits import format_number
from ..report.document import Part
from .estimands import Estimands, Shares, slope_totals, value_totals
from .grid import WEIGHTS, ReferenceGrid, Totals
from .means import Labels, MarginalMeans, as_names
from .transforms import transform_of

_OF_CLASSES = ("prob", "probs")


@dataclass(frozen=True, eq=False, repr=False)
class MeansAndContrasts(Several):
    """What a formula such as "pairwise ~ g" gives: the `emmeans`, and their `contrasts`."""

    @property
    def emmeans(self) -> MarginalMeans:
        return next(iter(self.values()))

    emtrends = emmeans

    @property
    def contrasts(self) -> MarginalMeans:
        return self["contrasts"]

    def _each(self, method: str, *arguments: Any, **keywords: Any) -> MeansAndContrasts:
        results = {
            k: getattr(own, method)(*arguments, **keywords) for k, own in self.results.items()
        }
        return MeansAndContrasts(results, self.title)

    def summary(self, *arguments: Any, **keywords: Any) -> MeansAndContrasts:
        return self._each("summary", *arguments, **keywords)

    def confint(self, **keywords: Any) -> MeansAndContrasts:
        return self._each("confint", **keywords)

    def __getattr__(self, name: str) -> Any:
        """As in R, other functions take the means."""
        if name not in ("pairs", "contrast", "cld", "plot", "regrid", "table"):
            raise AttributeError(f"There is no {name!r}. Ask it of .emmeans or of .contrasts.")
        return getattr(self.emmeans, name)

    def _parts(self) -> Iterable[Part]:
        for name, result in self.results.items():
            yield f"\n${name}"
            yield from result._parts()


def scale_named(fit: HasPredictor, argument: str, name: Any) -> Scale:
    scales = fit.scales
    if scales["response"].name == "prob":
        scales |= dict.fromkeys(_OF_CLASSES, scales["response"])
    return scales[choose(argument, name, scales)]


def scale_of_mode(fit: HasPredictor, mode: str | None) -> Scale:
    """The response of a mode is the column itself, before the formula transformed it."""
    scale = scale_named(fit, "mode", next(iter(fit.scales)) if mode is None else mode)
    if mode is None or scale.is_linear or len(fit.outcomes) > 1:
        return scale
    if not (transform := transform_of(fit.design, scale, of_response=True)):
        return scale

    def at(predictors: Floats) -> tuple[Floats, Floats]:
        means, slopes = scale.at(predictors)
        values, steepness = transform.back(means)
        return values, slopes * steepness

    return scale._replace(at=at, has_pole=True)


def _read_specs(specs: Any, by: Any) -> tuple[str | None, list[str], list[str]]:
    """The method of any contrasts, the columns of the means, and those that group them."""
    if not (isinstance(specs, str) and "~" in specs):
        return None, [name for name in as_names(specs) if name != "1"], list(as_names(by))
    method: str | None
    match parse(specs):
        case Chain(("~",), (Name(method), right)):
            pass
        case Unary("~", right):
            method = None
        case _:
            raise FormulaError(f'Write the means as "~ a | b" or "pairwise ~ a", not {specs!r}.')
    sides = right.operands if isinstance(right, Chain) and right.operators == ("|",) else (right,)
    for part in walk(right):
        if isinstance(part, Call):
            raise FormulaError(
                f"Name the column itself, {(names_in(part) or ['x'])[0]}, not {deparse(part)}."
            )
        is_product = isinstance(part, Chain) and (
            part.operands == sides or {"*", ":", "+", "/"} >= set(part.operators)
        )
        if not (
            is_product
            or isinstance(part, Name)
            or part == Number(1)
            or getattr(part, "operator", "") == "("
        ):
            raise FormulaError(f"{deparse(part)} has no meaning in {specs!r}. Join columns with *.")
    if len(sides) > 1 and by is not None:
        raise ArgumentError("Give the groups after | or as by, not both.")
    return method, names_in(sides[0]), names_in(sides[1]) if len(sides) > 1 else list(as_names(by))


def _labels(grid: ReferenceGrid, name: str, points: Floats) -> Labels:
    column, distinct = grid.columns[name], grid.points[name]
    is_plain = column.type.kind == "numbers" and column.levels is None
    texts = [format_number(x, 15) for x in distinct] if is_plain else column.labels(distinct)
    values = column.shown(distinct)
    if column.type.kind == "labels":
        values = pd.Categorical(texts, texts)
    return Labels(places(points, distinct), texts, values)


def marginal_means(
    grid: ReferenceGrid,
    specs: Any,
    by: Any,
    scale: Scale,
    totals: Totals,
    trend: str | None,
    weights: str,
    vcov: Any,
    df: float | None,
    shown: dict[str, Any],
    ref: str | None = None,
) -> Any:
    fit, (method, own, by) = grid.fit, _read_specs(specs, by)
    check_inputs(fit.design, [*own, *by], [scale.factor] * bool(scale.factor))
    if absent := [name for name in (*own, *by) if name not in (*grid.points, scale.factor)]:
        raise ArgumentError(f"offset takes the place of {absent[0]}, so there are no means by it.")
    own += [parent for name in (*own, *by) for parent in grid.parents.get(name, ())]
    names = [*dict.fromkeys(name for name in own if name not in by), *dict.fromkeys(by)]
    kept = [name for name in names if name in grid.points]
    averaged = [name for name in grid.varying if name not in kept]
    found = grid.averages(kept, choose("weights", weights, WEIGHTS), scale, totals)
    cells, exists = grid.cells(kept)
    labels = {name: _labels(grid, name, points[exists]) for name, points in cells.items()}
    found = found[:, exists]
    if scale.factor in names:
        level, cell = np.divmod(np.arange(found.shape[0] * found.shape[1]), found.shape[1])
        labels = {name: each.taken(cell) for name, each in labels.items()}
        labels[scale.factor] = Labels(
            level, scale.levels, pd.Categorical(scale.levels, scale.levels)
        )
        order = np.lexsort([labels[name].codes for name in names])
        labels, found = (
            {name: labels[name].taken(order) for name in names},
            found[level, cell][order],
        )
    elif tuple(scale.levels) == tuple(fit.outcomes):
        raise ModelError(
            f"The classes of {scale.factor} would be averaged away. Name them too, as in "
            f'"~ {scale.factor} | {(kept or ["x"])[0]}".'
        )
    else:
        found, averaged = found.mean(axis=0), averaged + [scale.factor] * bool(scale.factor)
    is_tangled = grid.interact(kept, [name for name in averaged if name not in grid.parents])
    means = MarginalMeans(
        Estimands.of(fit, found, scale.is_linear, vcov, df),
        labels or {"1": Labels(np.zeros(1, int), ["overall"])},
        tuple(dict.fromkeys(by)),
        f"{trend}.trend" if trend else scale.name,
        tuple(averaged),
        None
        if trend
        else transform_of(fit.design, scale, len(fit.outcomes) == 1 and scale.is_linear),
        _remarks=("NOTE: Results may be misleading due to involvement in interactions",)
        * is_tangled
        + tuple(grid.held_levels()),
    )
    if method is None:
        if ref is not None:
            raise ArgumentError('ref names the control of specs such as "trt.vs.ctrl ~ g".')
        return means.summary(**shown)
    results = {
        "emtrends" if trend else "emmeans": means.summary(**shown | {"adjust": None}),
        "contrasts": means.contrast(method, ref=ref, **shown),
    }
    return MeansAndContrasts(results, "${}")


def emmeans(
    fit: HasPredictor,
    specs: Any,
    by: Any = None,
    *,
    at: Any = None,
    type: str = "link",
    weights: str = "equal",
    mode: str | None = None,
    offset: float | None = None,
    vcov: Any = None,
    df: float | None = None,
    level: float = 0.95,
    adjust: str | None = None,
    infer: Any = None,
    ref: str | None = None,
) -> Any:
    """Estimated marginal means (Searle, Speed and Milliken, 1980), as in R's emmeans.

    The model predicts every combination of its factors' levels, with each number at its mean, or
    at both its values if it has two. Those predictions are averaged on the scale of the link.

    Parameters
    ----------
    specs
        The columns whose means are wanted: "~ a", "~ a * b", "~ a | b" for a within each b, or a
        list of names. "pairwise ~ a" adds contrasts by that method.
    by
        The columns that form groups, if they do not follow a bar.
    at
        Other values for some columns, as in {"x": [1, 2]}.
    type
        "response" takes the means back through the link, and through a transformation of the
        response such as log(y + 1).
    weights
        Of the levels that are averaged over: "equal", "proportional" to their joint frequencies,
        "outer" for the product of each factor's, "cells" for the frequencies within each mean, or
        "flat" for equal weights on the cells that have rows.
    mode
        What is averaged. For `polr`: "latent", "prob", "cum.prob", "exc.prob", "linear.predictor"
        or "mean.class". For `multinom`: "prob" or "latent". Name the response, or "cut", in
        `specs`. For a `glm`, "response" is R's `regrid="response"`.
    offset
        A value for the offset, such as 0 for rates per unit of exposure.
    vcov
        Another covariance: a matrix, a function such as `vcov_hc`, "HC3", or clusters as "~ firm".
    df
        Other degrees of freedom.
    level, adjust, infer
        As for `MarginalMeans.summary`.
    ref
        The label of the control, with specs such as "trt.vs.ctrl ~ g".

    Returns
    -------
    MarginalMeans
        With `table`, `pairs`, `contrast`, `confint`, `test`, `cld`, `regrid` and `plot`.

    References
    ----------
    Searle, Speed and Milliken (1980). Population marginal means in the linear model. The American
    Statistician 34.

    Examples
    --------
    >>> fit = lm("Sales ~ ShelveLoc + US + Price", datasets.load("Carseats"))
    >>> emmeans(fit, "~ ShelveLoc")
     ShelveLoc emmean    SE  df lower.CL upper.CL
     Bad         5.29 0.192 395     4.91     5.66
     Good       10.11 0.206 395     9.71    10.52
     Medium      7.18 0.128 395     6.93     7.43
    <BLANKLINE>
    Results are averaged over the levels of: US
    Confidence level used: 0.95
    """
    scale = scale_of_mode(fit, mode)
    grid, shown = (
        ReferenceGrid.of(fit, at, offset),
        {"type": type, "level": level, "adjust": adjust, "infer": infer},
    )
    return marginal_means(
        grid, specs, by, scale, partial(value_totals, fit), None, weights, vcov, df, shown, ref
    )


def emtrends(
    fit: HasPredictor,
    specs: Any,
    var: str,
    *,
    by: Any = None,
    at: Any = None,
    weights: str = "equal",
    mode: str | None = None,
    vcov: Any = None,
    df: float | None = None,
    level: float = 0.95,
    adjust: str | None = None,
    infer: Any = None,
    ref: str | None = None,
) -> Any:
    """The slope in a number at each point of the reference grid, averaged as `emmeans` does.

    The slope is the derivative itself, on the scale of the
    link unless `mode` says otherwise.

    Parameters
    ----------
    specs, by, at, weights, mode, vcov, df, level, adjust, infer, ref
        As for `emmeans`.
    var
        A numeric column, or a variable of the formula such as "log(x)".

    Returns
    -------
    MarginalMeans
        The slopes, which `pairs` and `contrast` compare.

    Examples
    --------
    >>> fit = lm("Sales ~ US * Price", datasets.load("Carseats"))
    >>> emtrends(fit, "~ US", var="Price")
     US  Price.trend      SE  df lower.CL upper.CL
     No      -0.0540 0.00816 396  -0.0700  -0.0379
     Yes     -0.0548 0.00683 396  -0.0682  -0.0414
    <BLANKLINE>
    Confidence level used: 0.95
    """
    scale, grid = scale_of_mode(fit, mode), ReferenceGrid.of(fit, at)
    column, label = _trend_of(grid, var)

    def totals(scale: Scale, block: Block, shares: Shares) -> Floats:
        slopes = variable_slopes(block, column)
        slopes = {
            k: own / slopes.get(label, 1)
            for k, own in slopes.items()
            if k not in fit.design.offsets
        }
        if not slopes or (label and label not in slopes):
            raise ModelError(
                f"{var} enters the terms by levels or steps, so it has no slope. Use emmeans."
            )
        return slope_totals(fit, scale, block, Tangent.of(block, slopes), shares)

    shown = {"level": level, "adjust": adjust, "infer": infer}
    return marginal_means(grid, specs, by, scale, totals, var, weights, vcov, df, shown, ref)


def _trend_of(grid: ReferenceGrid, var: Any) -> tuple[Column, str]:
    """The column that moves and, if the slope is per unit of a function of it, that one's label."""
    design = grid.fit.design
    label = deparse(parse(var)) if isinstance(var, str) and var not in grid.columns else ""
    known = design.variables[label] if label in design.predictors else None
    if not (isinstance(known, Numbers) and len(known.names) == 1):
        check_inputs(design, [var])
        return grid.columns[var], ""
    if len(inputs := design.recipe.inputs[label]) != 1:
        raise ModelError(
            f"{var} is made of several columns. Compute it first, as a column of its own."
        )
    return grid.columns[inputs[0]], label
