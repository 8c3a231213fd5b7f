"""Fits as flat frames, with the columns of R's broom."""

from typing import Any

import numpy as np
import pandas as pd

from ..data.blocks import Block
from ..data.further import with_recipe
from ..data.rows import Rows
from ..estimation.regression import Regression
from ..numerics.distributions import f_tail
from . import extractors
from .coefficients import full_table
from .influence import Deletion
from .intervals import confint
from .prediction import rows_for


def tidy_frame(
    table: pd.DataFrame, bounds: pd.DataFrame | None, exponentiate: bool
) -> pd.DataFrame:
    frame = table.set_axis(["estimate", "std_error", "statistic", "p_value"], axis=1)
    if bounds is not None:
        frame[["conf_low", "conf_high"]] = bounds.to_numpy()
    for name in (
        frame.columns.intersection(["estimate", "conf_low", "conf_high"]) if exponentiate else ()
    ):
        with np.errstate(over="ignore"):
            frame[name] = np.exp(frame[name])
    return frame.reset_index(names=["y_level", "term"][-frame.index.nlevels :])


def tidy(
    fit: Regression, conf_int: bool = False, exponentiate: bool = False, conf_level: float = 0.95
) -> pd.DataFrame:
    """One row for each coefficient.

    Parameters
    ----------
    conf_int
        Whether to add the bounds of `confint`.
    exponentiate
        Whether to give odds or rate ratios. The errors stay on the link scale.
    conf_level
        The coverage of the bounds.

    Examples
    --------
    >>> fit = glm("default ~ balance + student", datasets.load("Default"))
    >>> fit.tidy(conf_int=True, exponentiate=True).drop(columns="p_value").round(4)
              term  estimate  std_error  statistic  conf_low  conf_high
    0  (Intercept)    0.0000     0.3692   -29.1163    0.0000     0.0000
    1      balance    1.0058     0.0002    24.7495    1.0053     1.0062
    2   studentYes    0.4893     0.1475    -4.8460    0.3650     0.6511
    """
    bounds = confint(fit, conf_level) if conf_int else None
    return tidy_frame(full_table(fit, None, fit.df_t), bounds, exponentiate)


def r_squared(fit: Regression) -> tuple[float, float]:
    """Plain and adjusted."""
    intercept, explained = fit.design.intercept, extractors.explained_squares(fit)
    if fit.rank == intercept:
        return 0.0, 0.0
    total = explained + fit.estimates.deviance
    plain = explained / total if total else np.nan
    return plain, 1 - (1 - plain) * (fit.count - intercept) / fit.df if fit.df else np.nan


@np.errstate(all="ignore")
def f_statistic(fit: Regression) -> tuple[float, int]:
    """The test of all terms of a linear model, and its first degrees of freedom."""
    df = fit.rank - fit.design.intercept
    return float(
        np.divide(extractors.explained_squares(fit), df * fit.dispersion)
    ) if df else np.nan, df


def glance(fit: Regression) -> pd.DataFrame:
    """One row of figures about the whole fit.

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
    figures: dict[str, Any]
    if fit.is_linear:
        statistic, df = f_statistic(fit)
        figures = dict(
            zip(["r_squared", "adj_r_squared"], r_squared(fit)), sigma=extractors.sigma(fit)
        )
        figures |= {
            "statistic": statistic,
            "p_value": f_tail(statistic, df, fit.df),
            "df": df or np.nan,
        }
    else:
        df_null = fit.count - fit.design.intercept
        figures = {"null_deviance": extractors.null_deviance(fit), "df_null": df_null}
    for name in ("log_lik", "aic", "bic", "deviance", "df_residual", "nobs"):
        figures[name] = getattr(extractors, name)(fit)
    return pd.DataFrame([figures])


def augment(fit: Regression, newdata: Any = None) -> Any:
    """The model's columns of the data, with each row's `fitted` value on the link scale.

    The training rows also get `resid`, `hat`, `sigma`, `cooksd` and `std_resid`. New data keeps
    all its columns, and gets `resid` if it holds the response of a linear model.

    Examples
    --------
    >>> lm("mpg ~ horsepower + weight", datasets.load("Auto")).augment().head(2).round(3)
        mpg  horsepower  weight  fitted  resid    hat  sigma  cooksd  std_resid
    0  18.0         130    3504  19.188 -1.188  0.004  4.245     0.0     -0.281
    1  15.0         165    3693  16.437 -1.437  0.012  4.245     0.0     -0.341
    """
    point, rows = fit.estimates.working, rows_for(fit, newdata)
    if newdata is not None:
        return _augment_new(fit, rows)
    fit.dispersion  # noqa: B018 (its own pass must come first)

    def measures(block: Block) -> Any:
        row = Deletion(fit, block)
        mu = row.working.mu
        residual = block.y - mu if fit.is_linear else extractors.deviance_residuals(fit, block, mu)
        sigma = np.sqrt(row.variance) + 0 * mu
        return (
            block.linear_predictor(point),
            residual,
            row.hat,
            sigma,
            row.cooks_distance(),
            row.rstandard(),
        )

    names = ["fitted", "resid", "hat", "sigma", "cooksd", "std_resid"]
    beside = [name for name in fit.design.recipe.types if name in rows.available.table.names]
    return rows.per_row(measures, names, beside=beside)


def _augment_new(fit: Regression, rows: Rows) -> Any:
    table = rows.available.table
    has_response = fit.is_linear and all(
        map(table.has, fit.design.recipe.inputs[fit.design.response])
    )
    if has_response:
        response = fit.design.recipe.only([fit.design.response])
        rows = with_recipe(rows, response)

    def measures(block: Block) -> Any:
        eta = block.linear_predictor(fit.estimates.working)
        return [eta, block.y - eta] if has_response else [eta]

    names = ["fitted", "resid"][: 1 + has_response]
    return rows.per_row(fit.guarded(rows, measures), names, beside=table.names)
