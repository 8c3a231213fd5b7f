"""The methods that each capability brings. A model gains them by deriving from these classes."""

from ..effects import averages, box_cox, curves, emmeans, joint_tests
from ..evaluation import calibration, classifier
from ..inference import (
    anova,
    assumptions,
    coefficients,
    collinearity,
    delta,
    diagnosis,
    extractors,
    goodness,
    hypothesis,
    influence,
    intervals,
    nested,
    outliers,
    prediction,
    sandwich,
    selection,
    simulation,
    stepwise,
    tidy,
)
from ..inference.capabilities import (
    HasClasses,
    HasCoefficients,
    HasLikelihood,
    HasPredictor,
    HasScores,
    HasWorkingFit,
)
from ..plots import regions
from ..plots import residuals as residual_plots
from ..plots.components import plot_components
from . import components
from .base import Fit


class WithCoefficients(HasCoefficients, Fit):
    coef = extractors.coef
    df_residual = extractors.df_residual
    vcov = coefficients.vcov
    coeftest = coefficients.coeftest
    confint = intervals.confint
    linear_hypothesis = hypothesis.linear_hypothesis
    waldtest = nested.waldtest
    delta_method = delta.delta_method
    tidy = tidy.tidy

    @property
    def separation(self) -> tuple[str, ...]:
        """The names of the coefficients whose maximum-likelihood estimate is infinite."""
        return tuple(self.estimates.names[j] for j in self.estimates.separation.infinite)


class WithLikelihood(HasLikelihood, WithCoefficients):
    deviance = extractors.deviance
    log_lik = extractors.log_lik
    aic = extractors.aic
    aicc = extractors.aicc
    bic = extractors.bic
    anova = anova.anova
    lrtest = nested.lrtest
    pseudo_r2 = goodness.pseudo_r2
    drop1 = selection.drop1
    add1 = selection.add1
    step = stepwise.step
    steps = property(stepwise.steps)


class WithScores(HasScores, WithCoefficients):
    vcov_hc = sandwich.vcov_hc
    vcov_cl = sandwich.vcov_cl


class WithPredictor(HasPredictor, WithCoefficients):
    fitted = extractors.fitted
    augment = tidy.augment
    plot_effect = curves.plot_effect
    joint_tests = joint_tests.joint_tests
    emtrends = emmeans.emtrends
    emmeans = emmeans.emmeans
    avg_predictions = averages.avg_predictions
    avg_slopes = averages.avg_slopes
    avg_comparisons = averages.avg_comparisons


class WithWorkingFit(HasWorkingFit, WithLikelihood, WithScores, WithPredictor):
    predict = prediction.predict
    residuals = extractors.residuals
    sigma = extractors.sigma

    hatvalues = influence.hatvalues
    rstandard = influence.rstandard
    rstudent = influence.rstudent
    cooks_distance = influence.cooks_distance
    dffits = influence.dffits
    dfbeta = influence.dfbeta
    dfbetas = influence.dfbetas
    covratio = influence.covratio
    influence_measures = outliers.influence_measures
    outlier_test = outliers.outlier_test

    vif = collinearity.vif
    dwtest = assumptions.dwtest
    bptest = assumptions.bptest
    ncv_test = assumptions.ncv_test
    resettest = assumptions.resettest
    bgtest = assumptions.bgtest
    hoslem_test = goodness.hoslem_test
    dispersiontest = goodness.dispersiontest
    boxcox = box_cox.boxcox
    simulate = simulation.simulate
    diagnose = diagnosis.diagnose
    newey_west = sandwich.newey_west

    plot = residual_plots.plot
    plot_components = plot_components
    plot_added_variables = residual_plots.plot_added_variables


class WithClasses(HasClasses, Fit):
    predict_proba = classifier.predict_proba
    classify = classifier.classify
    confusion_matrix = classifier.confusion_matrix
    roc = classifier.roc
    plot_calibration = calibration.plot_calibration
    plot_boundary = regions.plot_boundary

    def _components(self) -> components.Components:
        return super()._components() | (components.OF_CLASSIFIER if self.is_classifier else {})
