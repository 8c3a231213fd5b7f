"""`Anova`: tests of types 2 and 3, under car's name and defaults."""

from typing import Any

from ..errors import ArgumentError, ModelError, choose
from ..inference.anova import chosen_type
from ..inference.term_tests import wald_table
from ..numerics.families import gaussian
from .base import Fit
from .generics import anova
from .mixed.fit import MixedFit
from .multivariate import MultivariateFit
from .regression import RegressionFit
from .repeated import repeated_measures

_WHITE = [f"hc{k}" for k in range(5)]


def Anova(
    fit: Fit,
    *,
    type: Any = 2,
    test_statistic: str | None = None,
    test: str | None = None,
    vcov: Any = None,
    white_adjust: bool | str = False,
    idata: Any = None,
    idesign: str | None = None,
) -> Any:
    """Test each term after the others, as `car::Anova`.

    Parameters
    ----------
    type
        2 tests each term after all that do not contain it, and 3 after all others, under
        sum-to-zero contrasts and with numbers at 0.
    test_statistic, test
        The `test` of `anova`, such as "F" or "LR", or "Wald". As in R, either name serves.
        A mixed model has Wald's tests: "Chisq" or, for `lmer`, "F" with Satterthwaite's degrees
        of freedom.
    vcov
        Another covariance for Wald's tests of `lm` or `glm`: a matrix, a function such as
        `vcov_hc`, "HC3", or clusters as "~ firm".
    white_adjust
        car's way to ask for one: True for "hc3", or "hc0" to "hc4".
    idata, idesign
        For repeated measures that are the responses of an `lm`: a frame with a row for each
        response, and a formula of its factors, such as "~ time".

    Returns
    -------
    Table
        A row for each term. Its `table` is a DataFrame. Of repeated measures, its `summary()` has
        the univariate tests, Mauchly's test, and the corrections for a lack of sphericity.

    References
    ----------
    Fox and Weisberg (2019). An R Companion to Applied Regression. Sage.

    Examples
    --------
    >>> Anova(lm("mpg ~ horsepower + weight", datasets.load("Auto")))["F value"].round(1).tolist()
    [18.2, 133.0, nan]
    """
    if (kind := chosen_type(type)) == 1:
        raise ArgumentError("Anova has the types 2 and 3. For the terms in order, use anova.")
    if test and test_statistic:
        raise ArgumentError("Give test or test_statistic, not both.")
    test = test or test_statistic
    if white_adjust is not False:
        if vcov is not None:
            raise ArgumentError("Give vcov or white_adjust, not both.")
        vcov = choose(
            "white_adjust", "hc3" if white_adjust is True else white_adjust, _WHITE
        ).upper()
    if idata is not None or idesign is not None:
        if vcov is not None or not isinstance(fit, MultivariateFit):
            raise ArgumentError('idata is for an lm such as "cbind(y1, y2) ~ g", with no vcov.')
        return repeated_measures(fit, kind, test, idata, idesign)
    if vcov is not None or test == "Wald" or isinstance(fit, MixedFit):
        return _by_wald(fit, kind, test, vcov)
    return anova(fit, type=type, test=test)


def _by_wald(fit: Fit, kind: int, test: str | None, vcov: Any) -> Any:
    if not isinstance(fit, RegressionFit | MixedFit):
        raise ModelError("Wald's tests of terms are for lm, glm and mixed models.")
    is_mixed = isinstance(fit, MixedFit)
    if is_mixed and vcov is not None:
        raise ArgumentError("A mixed model is tested by its own covariance. Leave out vcov.")
    known = ("Wald", "Chisq", *["F"] * (fit.family == gaussian or not is_mixed))
    default = "Chisq" if is_mixed else fit.conventions.test
    test = default if test is None else choose("test", test, known)
    return wald_table(fit, kind, "F" if test == "F" else "Chisq", vcov)
