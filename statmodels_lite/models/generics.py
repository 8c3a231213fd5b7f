"""R's functions of a fit. Each calls the method of the same name."""

import functools
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Concatenate, Unpack

import numpy as np
import pandas as pd

from ..design.request import Shared
from ..effects.means import MarginalMeans
from ..engine.prepare import prepare
from ..errors import ArgumentError, DataError, ModelError, listing
from ..evaluation.confusion import ConfusionMatrix, as_classes, confusion_of_vectors, paired
from ..evaluation.roc import Roc, roc_of_vectors
from ..formula.contrasts import contrast_coding
from ..formula.values import numbers
from ..frames.columns import read_column
from ..inference.goodness import hosmer_lemeshow
from ..report.document import Printed
from ..report.tests import Test
from .analysis_of_variance import AovFit
from .base import Fit, request_for
from .linear import LinearFit
from .methods import WithClasses, WithWorkingFit
from .mixed.fit import MixedFit
from .multivariate import MultivariateFit


def _generic[**Arguments](
    method: Callable[Concatenate[Any, Arguments], Any], takes: str = "a fitted model"
) -> Callable[Concatenate[Any, Arguments], Any]:
    name = method.__name__.lstrip("_")

    @functools.wraps(method, assigned=("__doc__",))
    def function(fit: Any, /, *arguments: Any, **keywords: Any) -> Any:
        if isinstance(fit, Printed) and callable(own := getattr(fit, name, None)):
            return own(*arguments, **keywords)
        if isinstance(fit, Fit) and takes == "a fitted model":
            raise ModelError(f"{name} is not defined for a fit by {fit.fitter}.")
        raise TypeError(f"{name}() takes {takes} first, not {type(fit).__name__}.")

    function.__name__ = function.__qualname__ = name
    return function


def _predict(fit: Any, newdata: Any = None, *options: Any, **keywords: Any) -> Any:
    """Predict each row of `newdata`, in order, with NaN where an input is missing.

    Parameters
    ----------
    newdata
        Any frame or dict of columns. By default, the training rows.
    *options, **keywords
        Those of the model's own method, which `help(fit.predict)` explains:

        - `lm`, `aov`, `glm`, `glm_nb`: `type` ("link", "response" or "terms"), `interval`
          ("confidence" or "prediction"), `level`, `se_fit` and `weights`.
        - `multinom`, `polr`: `type` ("class" or "probs").
        - `naive_bayes`: `type` ("class" or "raw").
        - `lmer`, `glmer`: `re_form`, `type` ("link" or "response"), `allow_new_levels` and
          `se_fit`.
        - `glmnet`, `cv_glmnet`: `s`, `type` ("link", "response", "class", "coefficients" or
          "nonzero") and `exact`.
        - `regsubsets`: `size`.
        - `pcr`, `plsr`: `ncomp` and `type` ("response" or "scores").
        - `lda`, `qda`, `knn`, `prcomp`: none.

    Returns
    -------
    Series or DataFrame
        On the index of the rows. As in R, a `glm` gives the link by default, and not the mean.
        Intervals, errors, probabilities of classes and scores of components make a frame. `lda`
        and `qda` give an object with `class_` and `posterior`.

    Examples
    --------
    >>> default, new = datasets.load("Default"), {"balance": [1000, 2000]}
    >>> predict(glm("default ~ balance", default), new, type="response").round(3).tolist()
    [0.006, 0.586]
    >>> predict(lda("default ~ balance", default), new).class_.tolist()
    ['No', 'No']
    """


add1 = _generic(WithWorkingFit.add1)
aic = _generic(WithWorkingFit.aic)
aicc = _generic(WithWorkingFit.aicc)
anova = _generic(WithWorkingFit.anova)
augment = _generic(WithWorkingFit.augment)
bic = _generic(WithWorkingFit.bic)
bptest = _generic(WithWorkingFit.bptest)
coef = _generic(WithWorkingFit.coef)
coeftest = _generic(WithWorkingFit.coeftest)
confint = _generic(WithWorkingFit.confint)
cooks_distance = _generic(WithWorkingFit.cooks_distance)
covratio = _generic(WithWorkingFit.covratio)
deviance = _generic(WithWorkingFit.deviance)
df_residual = _generic(WithWorkingFit.df_residual)
dfbeta = _generic(WithWorkingFit.dfbeta)
dfbetas = _generic(WithWorkingFit.dfbetas)
dffits = _generic(WithWorkingFit.dffits)
diagnose = _generic(WithWorkingFit.diagnose)
cross_validate = _generic(Fit.cross_validate)
drop1 = _generic(WithWorkingFit.drop1)
dwtest = _generic(WithWorkingFit.dwtest)
fitted = _generic(WithWorkingFit.fitted)
glance = _generic(WithWorkingFit.glance)
hatvalues = _generic(WithWorkingFit.hatvalues)
influence_measures = _generic(WithWorkingFit.influence_measures)
linear_hypothesis = _generic(WithWorkingFit.linear_hypothesis)
log_lik = _generic(WithWorkingFit.log_lik)
lrtest = _generic(WithWorkingFit.lrtest)
ncv_test = _generic(WithWorkingFit.ncv_test)
newey_west = _generic(WithWorkingFit.newey_west)
nobs = _generic(WithWorkingFit.nobs)
outlier_test = _generic(WithWorkingFit.outlier_test)
predict = _generic(_predict)
resettest = _generic(WithWorkingFit.resettest)
residuals = _generic(WithWorkingFit.residuals)
rstandard = _generic(WithWorkingFit.rstandard)
rstudent = _generic(WithWorkingFit.rstudent)
sigma = _generic(WithWorkingFit.sigma)
step = _generic(WithWorkingFit.step)
summary = _generic(LinearFit.summary)
tidy = _generic(WithWorkingFit.tidy)
update = _generic(WithWorkingFit.update)
vcov = _generic(WithWorkingFit.vcov)
vcov_cl = _generic(WithWorkingFit.vcov_cl)
vcov_hc = _generic(WithWorkingFit.vcov_hc)
vif = _generic(WithWorkingFit.vif)
waldtest = _generic(WithWorkingFit.waldtest)
delta_method = _generic(WithWorkingFit.delta_method)
pseudo_r2 = _generic(WithWorkingFit.pseudo_r2)
bgtest = _generic(WithWorkingFit.bgtest)
dispersiontest = _generic(WithWorkingFit.dispersiontest)
boxcox = _generic(WithWorkingFit.boxcox)
simulate = _generic(WithWorkingFit.simulate)
emmeans = _generic(WithWorkingFit.emmeans)
emtrends = _generic(WithWorkingFit.emtrends)
joint_tests = _generic(WithWorkingFit.joint_tests)
avg_predictions = _generic(WithWorkingFit.avg_predictions)
avg_slopes = _generic(WithWorkingFit.avg_slopes)
avg_comparisons = _generic(WithWorkingFit.avg_comparisons)
pairs = _generic(MarginalMeans.pairs, "the result of emmeans")
contrast = _generic(MarginalMeans.contrast, "the result of emmeans")
cld = _generic(MarginalMeans.cld, "the result of emmeans")
regrid = _generic(MarginalMeans.regrid, "the result of emmeans")
fixef = _generic(MixedFit.fixef)
ranef = _generic(MixedFit.ranef)
var_corr = _generic(MixedFit.var_corr)
icc = _generic(MixedFit.icc)
is_singular = _generic(MixedFit.is_singular)
tukey_hsd = _generic(LinearFit.tukey_hsd)
summary_lm = _generic(AovFit.summary_lm)
summary_aov = _generic(MultivariateFit.summary_aov)
resid = residuals
classify = _generic(WithClasses.classify)
predict_proba = _generic(WithClasses.predict_proba)


def model_matrix(formula: str | Fit, data: Any = None, **shared: Unpack[Shared]) -> Any:
    """The design matrix of a fit, or of a formula on the rows that `lm` would use.

    Parameters
    ----------
    formula, data
        A formula and its data, or a fit and any new rows.
    **shared
        As for `lm`.

    Returns
    -------
    DataFrame
        Rows × columns, with R's names.

    Examples
    --------
    >>> model_matrix("~ ShelveLoc + Price", datasets.load("Carseats")).head(2)
       (Intercept)  ShelveLocGood  ShelveLocMedium  Price
    0          1.0            0.0              0.0  120.0
    1          1.0            1.0              0.0   83.0
    """
    if isinstance(formula, Fit):
        if shared:
            raise ArgumentError(f"A fit has its own {listing(shared)}. Pass them to update first.")
        return formula.model_matrix(data)
    rows = prepare(request_for("model_matrix", formula, data, shared), needs_response=False)
    return replace(rows, keeps_incomplete=False).model_matrix()


def contrasts(column: Any, contrast: Any = None) -> pd.DataFrame:
    """The columns into which a factor is coded, by default or under a named contrast.

    Parameters
    ----------
    column
        A factor: text or categories.
    contrast
        A name such as "contr.sum", or a matrix with a row for each level.

    Returns
    -------
    DataFrame
        Levels × columns.

    Examples
    --------
    >>> contrasts(datasets.load("Carseats").ShelveLoc)
            Good  Medium
    Bad      0.0     0.0
    Good     1.0     0.0
    Medium   0.0     1.0
    """
    factor = as_classes(read_column("The factor", column))
    coding = contrast_coding("the factor", factor.levels, contrast, factor.ordered)
    return pd.DataFrame(coding.columns.T, factor.levels, coding.names)


def confusion_matrix(predicted: Any, truth: Any = None, **keywords: Any) -> ConfusionMatrix:
    """Count predicted against true classes. Given a fit, this is its method.

    Parameters
    ----------
    predicted, truth
        The class of each row, in this order, as in R's `table(predicted, truth)`. scikit-learn's
        function of this name takes the truth first. Or a fit, and then any new rows.
    **keywords
        `weights` says how many cases each row stands for, and `positive` names the event.

    Returns
    -------
    ConfusionMatrix
        Predicted × true classes, with `accuracy`, `sensitivity` and the other rates.

    Examples
    --------
    >>> confusion_matrix(["No", "No", "Yes"], ["No", "Yes", "Yes"]).table
    true       No  Yes
    predicted
    No          1    1
    Yes         0    1
    """
    if isinstance(predicted, Fit):
        return _generic(WithClasses.confusion_matrix)(
            predicted, *[truth] * (truth is not None), **keywords
        )
    return confusion_of_vectors(predicted, truth, **keywords)


def roc(truth: Any, score: Any = None, **keywords: Any) -> Roc:
    """The ROC curve of a score that is higher for the second class. Given a fit, its method.

    Parameters
    ----------
    truth, score
        Each row's class, of two, and its score. Or a fit, and then any new rows.
    **keywords
        `weights` says how many cases each row stands for, and `positive` names the event.
        `direction` is "<" if the event has the higher scores, ">" if the lower, or "auto" to
        choose by the medians, as pROC does. Without it, an area under 0.5 gives a warning.

    Returns
    -------
    Roc
        With `auc`, `auc_ci`, `coords` and `plot`.

    References
    ----------
    DeLong, DeLong and Clarke-Pearson (1988). Comparing the areas under two or more correlated
    receiver operating characteristic curves. Biometrics 44.

    Examples
    --------
    >>> roc(["No", "Yes", "No", "Yes"], [0.1, 0.3, 0.4, 0.8]).auc
    0.75
    """
    if isinstance(truth, Fit):
        return _generic(WithClasses.roc)(truth, *[score] * (score is not None), **keywords)
    return roc_of_vectors(truth, score, **keywords)


def hoslem_test(x: Any, y: Any = None, g: int = 10) -> Test:
    """Hosmer and Lemeshow's test of a binomial fit or, as in R, of outcomes and probabilities.

    Parameters
    ----------
    x, y
        A binomial fit alone, or outcomes of 0 and 1 and then their probabilities.
    g
        The number of groups, which are cut at quantiles of the probabilities.

    Returns
    -------
    Test
        With `statistic` and `p_value`.

    References
    ----------
    Hosmer and Lemeshow (1980). Goodness of fit tests for the multiple logistic regression model.
    Communications in Statistics A 9.

    Examples
    --------
    >>> fit = glm("default ~ balance + student", datasets.load("Default"))
    >>> hoslem_test(fit["y"], fitted(fit)).p_value == hoslem_test(fit).p_value
    True
    """
    if isinstance(x, Fit):
        if y is not None and (g != 10 or not np.isscalar(y)):
            raise ArgumentError("A fit has its own probabilities. Give only g.")
        groups: Any = g if y is None else y
        return _generic(WithWorkingFit.hoslem_test)(x, groups)
    outcomes, p = map(numbers, paired(None, x=x, y=y)[:2])
    known = ~np.isnan(outcomes + p)
    if not (np.isin(outcomes[known], (0, 1)).all() and ((p[known] >= 0) & (p[known] <= 1)).all()):
        raise DataError("x must be outcomes of 0 or 1, and y their probabilities.")
    return hosmer_lemeshow(p[known], outcomes[known], np.ones(known.sum()), g, "x, y")
