"""R's functions of a fit. Each calls the method of the same name."""

import functools
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Concatenate, ParamSpec, Unpack

import pandas as pd

from ..data.columns import read_column
from ..data.prepare import prepare
from ..errors import ModelError
from ..evaluation.classifier import Classifier
from ..evaluation.confusion import ConfusionMatrix, as_classes, confusion_of_vectors
from ..evaluation.roc import Roc, roc_of_vectors
from ..formula.contrasts import contrast_coding
from ..report.document import Printed
from .base import Fit, Shared, request_for
from .regression import LinearFit

Arguments = ParamSpec("Arguments")


def _generic(
    method: Callable[Concatenate[Any, Arguments], Any],
) -> Callable[Concatenate[Any, Arguments], Any]:
    name = method.__name__

    @functools.wraps(method, assigned=("__name__", "__doc__"))
    def function(fit: Any, /, *arguments: Any, **keywords: Any) -> Any:
        if isinstance(fit, Printed) and callable(own := getattr(fit, name, None)):
            return own(*arguments, **keywords)
        if isinstance(fit, Fit):
            raise ModelError(f"{name} is not defined for a fit by {fit.fitter}.")
        raise TypeError(f"{name}() takes a fitted model first, not {type(fit).__name__}.")

    function.__qualname__ = name
    return function


add1 = _generic(LinearFit.add1)
aic = _generic(LinearFit.aic)
anova = _generic(LinearFit.anova)
augment = _generic(LinearFit.augment)
bic = _generic(LinearFit.bic)
bptest = _generic(LinearFit.bptest)
coef = _generic(LinearFit.coef)
coeftest = _generic(LinearFit.coeftest)
confint = _generic(LinearFit.confint)
cooks_distance = _generic(LinearFit.cooks_distance)
covratio = _generic(LinearFit.covratio)
deviance = _generic(LinearFit.deviance)
df_residual = _generic(LinearFit.df_residual)
dfbeta = _generic(LinearFit.dfbeta)
dfbetas = _generic(LinearFit.dfbetas)
dffits = _generic(LinearFit.dffits)
diagnose = _generic(LinearFit.diagnose)
drop1 = _generic(LinearFit.drop1)
dwtest = _generic(LinearFit.dwtest)
fitted = _generic(LinearFit.fitted)
glance = _generic(LinearFit.glance)
hatvalues = _generic(LinearFit.hatvalues)
influence_measures = _generic(LinearFit.influence_measures)
linear_hypothesis = _generic(LinearFit.linear_hypothesis)
log_lik = _generic(LinearFit.log_lik)
ncv_test = _generic(LinearFit.ncv_test)
newey_west = _generic(LinearFit.newey_west)
nobs = _generic(LinearFit.nobs)
outlier_test = _generic(LinearFit.outlier_test)
predict = _generic(LinearFit.predict)
resettest = _generic(LinearFit.resettest)
residuals = _generic(LinearFit.residuals)
rstandard = _generic(LinearFit.rstandard)
rstudent = _generic(LinearFit.rstudent)
sigma = _generic(LinearFit.sigma)
step = _generic(LinearFit.step)
summary = _generic(LinearFit.summary)
tidy = _generic(LinearFit.tidy)
update = _generic(LinearFit.update)
vcov = _generic(LinearFit.vcov)
vcov_cl = _generic(LinearFit.vcov_cl)
vcov_hc = _generic(LinearFit.vcov_hc)
vif = _generic(LinearFit.vif)
classify = _generic(Classifier.classify)
predict_proba = _generic(Classifier.predict_proba)


def model_matrix(formula: str | Fit, data: Any = None, **shared: Unpack[Shared]) -> Any:
    """The design matrix of a fit, or of a formula on the rows that `lm` would use.

    Examples
    --------
    >>> model_matrix("~ ShelveLoc + Price", datasets.load("Carseats")).head(2)
       (Intercept)  ShelveLocGood  ShelveLocMedium  Price
    0          1.0            0.0              0.0  120.0
    1          1.0            1.0              0.0   83.0
    """
    if isinstance(formula, Fit):
        return formula.model_matrix(data)
    rows = prepare(request_for("model_matrix", formula, data, shared), needs_response=False)
    return replace(rows, pads=False).model_matrix()


def contrasts(column: Any, contrast: Any = None) -> pd.DataFrame:
    """The columns into which a factor is coded, by default or under a named contrast.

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

    Examples
    --------
    >>> confusion_matrix(["No", "No", "Yes"], ["No", "Yes", "Yes"]).table
    true       No  Yes
    predicted
    No          1    1
    Yes         0    1
    """
    if isinstance(predicted, Fit):
        return _generic(Classifier.confusion_matrix)(
            predicted, *[truth] * (truth is not None), **keywords
        )
    return confusion_of_vectors(predicted, truth, **keywords)


def roc(truth: Any, score: Any = None, **keywords: Any) -> Roc:
    """The ROC curve of a score that is higher for the second class. Given a fit, its method.

    Examples
    --------
    >>> roc(["No", "Yes", "No", "Yes"], [0.1, 0.3, 0.4, 0.8]).auc
    0.75
    """
    if isinstance(truth, Fit):
        return _generic(Classifier.roc)(truth, *[score] * (score is not None), **keywords)
    return roc_of_vectors(truth, score, **keywords)
