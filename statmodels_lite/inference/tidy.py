"""Fits as flat frames, with the columns of R's broom."""

from typing import Any

import numpy as np
import pandas as pd

from ..engine.blocks import Block
from ..engine.new_rows import with_frame, with_recipe
from ..engine.rows import Rows
from ..errors import ArgumentError, check_flags, check_level
from .capabilities import (
    HasClasses,
    HasCoefficients,
    HasLikelihood,
    HasPredictor,
    HasSquares,
    HasWorkingFit,
)
from .coefficients import coeftest_df, full_table, given_covariance
from .influence import Deletion, deleting
from .intervals import confidence_bounds
from .model import Model


def tidy(
    fit: HasCoefficients,
    conf_int: bool = False,
    conf_level: float = 0.95,
    exponentiate: bool = False,
    *,
    vcov: Any = None,
) -> pd.DataFrame:
    """One row for each coefficient.

    Parameters
    ----------
    conf_int
        Whether to add the bounds of `confint`.
    conf_level
        The coverage of the bounds.
    exponentiate
        Whether to give odds or rate ratios. The errors stay on the link scale.
    vcov
        Another covariance, for the errors and for Wald bounds: a matrix, or a function such as
        `vcov_hc`.

    Returns
    -------
    DataFrame
        With broom's columns, in snake_case: `term`, `estimate`, `std_error`, `statistic` and
        `p_value`.

    Examples
    --------
    >>> fit = glm("default ~ balance + student", datasets.load("Default"))
    >>> fit.tidy(conf_int=True, exponentiate=True).drop(columns="p_value").round(4)
              term  estimate  std_error  statistic  conf_low  conf_high
    0  (Intercept)    0.0000     0.3692   -29.1163    0.0000     0.0000
    1      balance    1.0058     0.0002    24.7495    1.0053     1.0062
    2   studentYes    0.4893     0.1475    -4.8460    0.3650     0.6511
    """
    check_flags(conf_int=conf_int, exponentiate=exponentiate)
    check_level(conf_level)
    if conf_level != 0.95 and not conf_int:
        raise ArgumentError("conf_level applies to the bounds. Add conf_int=True.")
    estimates, covariance = fit.estimates, given_covariance(fit, vcov)
    table = full_table(fit, covariance, fit.df_t if covariance is None else coeftest_df(fit))
    frame = table.set_axis(["estimate", "std_error", "statistic", "p_value"], axis=1)
    if conf_int:
        every = list(range(len(frame)))
        frame[["conf_low", "conf_high"]] = confidence_bounds(
            fit, every, conf_level, None, covariance
        )
    if exponentiate:
        scaled = frame.columns.intersection(["estimate", "conf_low", "conf_high"])
        with np.errstate(over="ignore"):
            frame[scaled] = np.exp(frame[scaled])
    if estimates.slopes is not None:
        is_slope = np.arange(len(frame)) < estimates.slopes
        frame["coef_type"] = np.where(is_slope, "coefficient", "scale")
    return frame.reset_index(names=["y_level", "term"][-frame.index.nlevels :])


def glance(fit: Model) -> pd.DataFrame:
    """One row of figures about the whole fit.

    Returns
    -------
    DataFrame
        With broom's columns, in snake_case.

    Examples
    --------
    >>> lm("mpg ~ horsepower + weight", datasets.load("Auto")).glance().iloc[0].round(3)
    r_squared           0.706
    adj_r_squared       0.705
    sigma               4.240
    statistic         467.910
    p_value             0.000
    df                  2.000
    log_lik         -1121.003
    aic              2250.005
    bic              2265.890
    deviance         6993.845
    df_residual       389.000
    nobs              392.000
    Name: 0, dtype: float64
    """
    return pd.DataFrame([fit.overview()])


def likelihood_figures(fit: HasLikelihood) -> dict[str, Any]:
    """The last columns of `glance`."""
    names = ("log_lik", "aic", "bic", "deviance", "df_residual", "nobs")
    return {name: getattr(fit, name)() for name in names}


def augment(fit: HasPredictor, data: Any = None, *, newdata: Any = None) -> Any:
    """The model's columns of the data, with each row's `fitted` value on the link scale, or class.

    The training rows of `lm` and `glm` also get `resid`, `hat`, `sigma`, `cooksd` and `std_resid`.

    Parameters
    ----------
    data
        The frame whose every row was fitted, to keep all its columns.
        Any other frame counts as `newdata`.
    newdata
        Other rows, which keep all their columns, and get `resid` if they hold the response of a
        linear model.

    Returns
    -------
    DataFrame
        A row for each row of the data.

    Examples
    --------
    >>> lm("mpg ~ horsepower + weight", datasets.load("Auto")).augment().head(2).round(3)
        mpg  horsepower  weight  fitted  resid    hat  sigma  cooksd  std_resid
    0  18.0         130    3504  19.188 -1.188  0.004  4.245     0.0     -0.281
    1  15.0         165    3693  16.437 -1.437  0.012  4.245     0.0     -0.341
    """
    rows, is_training, beside = rows_to_augment(fit, data, newdata)
    if not isinstance(fit, HasWorkingFit):
        values = fit.class_values if isinstance(fit, HasClasses) else None
        forecast = fit.where_estimable(rows, lambda block: fit.forecast(block)[0])
        return rows.per_row(forecast, ["fitted"], levels=values, beside=beside)
    if not is_training:
        return _augment_new(fit, rows)

    def measures(row: Deletion) -> Any:
        eta, mu = row.working.eta, row.working.mu
        if isinstance(fit, HasSquares):
            residual = row.block.y - mu
        else:
            residual = fit.family.deviance_residuals(row.block.y, eta, row.block.weighted(1.0))
        sigma = np.sqrt(row.variance) + 0 * mu
        return eta, residual, row.hat, sigma, row.cooks_distance(), row.deviance_rstandard()

    names = ["fitted", "resid", "hat", "sigma", "cooksd", "std_resid"]
    return rows.per_row(deleting(fit, measures), names, beside=beside)


def rows_to_augment(fit: Model, data: Any, newdata: Any) -> tuple[Rows, bool, list[str]]:
    """Also whether they are the training rows, and which columns of the data to show."""
    if data is not None and newdata is not None:
        raise ArgumentError("Give data or newdata, not both.")
    rows = None if newdata is not None else fit.rows if data is None else with_frame(fit.rows, data)
    is_training = rows is not None
    if rows is None:
        rows = fit.rows_for(data if newdata is None else newdata)
    beside = list(rows.data_columns)
    if data is None and newdata is None:
        beside = [name for name in fit.design.recipe.types if name in beside]
    return rows, is_training, beside


def _augment_new(fit: HasWorkingFit, rows: Rows) -> Any:
    recipe, response = fit.design.recipe, fit.design.response
    has_response = isinstance(fit, HasSquares) and rows.has_columns(recipe.inputs[response])
    if has_response:
        rows = with_recipe(rows, recipe.only([response]))

    def measures(block: Block) -> Any:
        eta = block.linear_predictor(fit.point)
        return [eta, block.y - eta] if has_response else [eta]

    names = ["fitted", "resid"][: 1 + has_response]
    return rows.per_row(fit.where_estimable(rows, measures), names, beside=rows.data_columns)
