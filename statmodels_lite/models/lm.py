"""`lm`, `aov` and `manova`, which choose the kind of fit from the formula."""

from typing import Any, Unpack

from ..design.request import Request, Shared
from ..engine.prepare import prepare
from .analysis_of_variance import AovFit
from .base import request_for
from .linear import LinearFit
from .multivariate import ManovaFit, MultivariateFit, SeveralAovFit
from .strata import StrataFit, has_strata


def linear_fit(function: str, request: Request) -> Any:
    if function == "aov" and has_strata(request.formula):
        return StrataFit.estimate(request)
    rows = prepare(request)
    if function == "manova":
        return ManovaFit._of_rows(rows, request)
    if len(rows.design.response_columns) > 1:
        return (SeveralAovFit if function == "aov" else MultivariateFit)._of_rows(rows, request)
    return (AovFit if function == "aov" else LinearFit)._of_rows(rows, request)


def lm(
    formula: str,
    data: Any = None,
    *,
    weights: Any = None,
    offset: Any = None,
    **shared: Unpack[Shared],
) -> Any:
    """Fit a linear model by least squares.

    Parameters
    ----------
    formula
        An R formula, such as "y ~ log(x) + group". "cbind(y1, y2) ~ x" has several responses.
    data
        A pandas, Polars or Dask frame, an Arrow table, or a dict of columns.
        It may be left out if `env` has every variable.
    weights, offset
        An R expression over the data, or an array with a value for each of its rows.
    **shared
        `subset` is a mask, positions from 0, or a condition such as "year < 78". `contrasts` maps
        a factor to a name such as "contr.sum". `na_action` is "omit", "exclude" or "fail".
        `env` maps further names in the formula to values and functions.

    Returns
    -------
    LinearFit
        With `summary`, `predict`, `anova`, `confint`, `plot`, and each other function of a fit as a
        method.

    Examples
    --------
    >>> lm("mpg ~ horsepower + weight", datasets.load("Auto"))
    Call:
    lm(formula = mpg ~ horsepower + weight)
    <BLANKLINE>
    Coefficients:
    (Intercept)   horsepower       weight
      45.640211    -0.047303    -0.005794
    """
    request = request_for("lm", formula, data, shared, weights=weights, offset=offset)
    return linear_fit("lm", request).with_warnings()


def aov(
    formula: str,
    data: Any = None,
    *,
    weights: Any = None,
    offset: Any = None,
    **shared: Unpack[Shared],
) -> Any:
    """An `lm` whose summary is the analysis of variance.

    A term such as `Error(subject/time)` gives a table for each stratum of a split plot, or of
    repeated measures.

    Parameters
    ----------
    formula, data, weights, offset, **shared
        As for `lm`.

    Returns
    -------
    AovFit
        An `lm` with `tukey_hsd` and `summary_lm`. With strata, a fit that has their tables.

    Examples
    --------
    >>> aov("Sales ~ ShelveLoc * US", datasets.load("Carseats")).summary()
                  Df Sum Sq Mean Sq F value   Pr(>F)
    ShelveLoc      2 1009.5   504.8  94.968  < 2e-16 ***
    US             1   66.5    66.5  12.519 0.000451 ***
    ShelveLoc:US   2   12.0     6.0   1.133 0.323156
    Residuals    394 2094.2     5.3
    ---
    Signif. codes:  0 ‘***’ 0.001 ‘**’ 0.01 ‘*’ 0.05 ‘.’ 0.1 ‘ ’ 1
    """
    request = request_for("aov", formula, data, shared, weights=weights, offset=offset)
    return linear_fit("aov", request).with_warnings()


def manova(
    formula: str, data: Any = None, *, weights: Any = None, **shared: Unpack[Shared]
) -> ManovaFit:
    """An `lm` of several responses, whose summary tests each term on all of them at once.

    Parameters
    ----------
    formula, data, weights, **shared
        As for `lm`, with a response such as cbind(y1, y2).

    Returns
    -------
    ManovaFit
        With `summary`, and `summary_aov` for each response.

    Examples
    --------
    >>> fit = manova("cbind(mpg, weight) ~ factor(origin)", datasets.load("Auto"))
    >>> fit.summary(test="Wilks").table.iloc[:, :3].round(3)
                       Df  Wilks  approx F
    factor(origin)    2.0  0.614     53.66
    Residuals       389.0    NaN       NaN
    """
    request = request_for("manova", formula, data, shared, weights=weights)
    return ManovaFit.estimate(request).with_warnings()
