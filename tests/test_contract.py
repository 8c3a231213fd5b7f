"""Every model keeps the promises of each capability that it claims, as the manual lists them."""

import ast
import re
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import statmodels_lite as sl
from statmodels_lite.inference import capabilities as has

from .conftest import close, read_mixed
from .models import EXAMPLE, MODELS

ROOT = Path(__file__).parents[1]
D = read_mixed()
FITS = {name: fitter(D) for name, fitter in MODELS.items()}


def having(capability):
    names = [name for name, fit in FITS.items() if isinstance(fit, capability)]
    return pytest.mark.parametrize("fit", [FITS[name] for name in names], ids=names)


def last(table):
    return table.table.iloc[-1]


def named(fit, term):
    return [name for name in fit.vcov().index if name.rpartition(":")[2] == term]


@having(has.HasCoefficients)
def test_coefficients(fit):
    tidy, covariance = fit.tidy(), fit.vcov()
    errors, shown = np.sqrt(np.diag(covariance)), len(fit.coeftest().table)
    close(tidy.std_error, errors)
    close(tidy.estimate[:shown], np.ravel(fit.coef()))
    close(fit.summary().coefficients.iloc[:, :2], tidy[["estimate", "std_error"]])
    close(fit.coeftest(df=7).iloc[:, 3], 2 * stats.t.sf(abs(tidy.statistic[:shown]), 7))
    close(fit.coeftest(4 * covariance).iloc[:, 1], 2 * errors[:shown])
    close(fit.summary(vcov=4 * covariance).coefficients.iloc[:, 1], 2 * errors)

    df = fit.df_residual() if "t value" in fit.coeftest().table else np.inf
    bounds = tidy.estimate.to_numpy()[:, None] + np.outer(errors, stats.t.ppf([0.1, 0.9], df))
    close(fit.confint(level=0.8, vcov=covariance.iloc[::-1, ::-1]), bounds[:shown])
    close(fit.tidy(True, 0.8, vcov=covariance)[["conf_low", "conf_high"]], bounds)

    slopes = named(fit, "x")
    values = tidy.estimate.to_numpy()[covariance.index.isin(slopes)]
    wald = values @ np.linalg.solve(covariance.loc[slopes, slopes], values)
    close(last(fit.linear_hypothesis(slopes, test="Chisq"))["Chisq"], wald)
    close(last(fit.waldtest("x", test="Chisq"))["Chisq"], wald)
    close(last(fit.waldtest("x", test="F"))["F"], wald / len(slopes))
    assert last(fit.linear_hypothesis(slopes, values, test="Chisq"))["Chisq"] < 1e-20


@having(has.HasLikelihood)
def test_likelihood(fit):
    smaller = fit.update("~ . - z")
    parameters = (fit.aic() + 2 * fit.log_lik()) / 2
    close(fit.bic(), np.log(90) * parameters - 2 * fit.log_lik())
    close(fit.aicc() - fit.aic(), 2 * parameters * (parameters + 1) / (89 - parameters))
    ratio = 2 * (fit.log_lik() - smaller.log_lik())
    close(last(sl.lrtest(smaller, fit))["Chisq"], ratio)
    close(fit.anova().table["Df"].dropna()[:3], [len(named(fit, "x"))] * 3)
    best = fit.step()
    assert best.aic() <= fit.aic()
    assert best.steps["AIC"].is_monotonic_decreasing
    if fit.fitter == "glm_nb":  # One fit's tables hold theta.
        return
    p = stats.chi2.sf(ratio, len(named(fit, "z")))
    close(fit.drop1(test="Chisq").loc["z"].iloc[-1], p, 1e-6)
    close(last(smaller.add1("~ . + z", test="Chisq")).iloc[-1], p, 1e-6)
    if fit.fitter != "lm":
        close(last(sl.anova(smaller, fit)).iloc[-1], p, 1e-6)
        close(fit.anova(type=2).loc["z"].iloc[-1], p, 1e-6)
        score = fit.drop1(test="Rao").loc["z", "Rao score"]
        close(last(sl.anova(smaller, fit, test="Rao"))["Rao"], score, 1e-4)
        close(fit.anova(type=2, test="Rao").loc["z", "Rao"], score, 1e-4)


@pytest.mark.parametrize("name", ["glm", "polr", "tobit"])
def test_the_deviance_rises_by_the_critical_value_at_a_profile_bound(name):
    fit = FITS[name]
    for bound in fit.confint("x", 0.9).iloc[0]:
        held = fit.update("~ . - x", offset=f"{bound!r} * x")
        close(held.deviance() - fit.deviance(), stats.chi2.ppf(0.9, 1), 1e-5)


def test_two_classes_in_multinom_are_logistic_regression():
    ours, logistic = sl.multinom("ok ~ x + z + h", D), FITS["glm"]
    for question in (
        *(lambda m, kind=kind: m.vcov_hc(f"HC{kind}") for kind in range(5)),
        lambda m: m.vcov_cl("firm + k", "HC1"),
        lambda m: m.confint(method="profile"),
        lambda m: m.drop1(test="Rao").table,
        lambda m: m.anova().table,
        lambda m: m.cross_validate(5, 1).error,
    ):
        close(question(ours), question(logistic), 1e-4)


@having(has.HasScores)
def test_scores(fit):
    plain = fit.vcov_hc("HC0")
    close(fit.vcov_cl(np.arange(90), "HC0"), plain * 90 / 89)
    close(fit.vcov_hc("HC1"), plain * 90 / (90 - len(plain)))
    assert (np.diag(fit.vcov_hc("HC3")) > np.diag(fit.vcov_hc("HC2"))).all()
    # Each row's influence is the slope of the estimates in its weight.
    if fit.fitter not in ("glm_nb", "glm"):
        steps = (fit.update(weights=1 + 1e-4 * (D.firm == firm)) for firm in range(1, 13))
        moves = np.array([(step.tidy().estimate - fit.tidy().estimate) / 1e-4 for step in steps])
        close(np.diag(fit.vcov_cl("firm", "HC0")), np.sum(moves**2, axis=0) * 12 / 11, 2e-3)


@having(has.HasPredictor)
def test_predictor(fit):
    means = np.asarray(fit.fitted()).reshape(90, -1)
    observed = means + np.asarray(fit.residuals("response")).reshape(90, -1)
    close(
        observed.sum(axis=1),
        np.ones(90) if means.shape[1] > 1 else fit.rows.gather(lambda b: b.y)[0],
    )
    assert fit.augment().columns[-1] in ("fitted", "std_resid")
    assert fit.augment(newdata=D[:3])["fitted"].tolist() == pytest.approx(
        fit.augment(D)["fitted"][:3].tolist()
    )
    ax = fit.plot_effect("x", by="h")
    curves = [line.get_xydata() for line in ax.lines if line.get_linestyle() != "None"]
    new = {"x": curves[0][:, 0], "z": D.z.mean(), "h": "hi"}
    is_working = isinstance(fit, has.HasWorkingFit)
    kind = {"type": "response"} if is_working else {"type": "probs"} if means.shape[1] > 1 else {}
    expected = np.asarray(fit.predict(new, **kind)).reshape(200, -1)
    close(np.transpose([curve[:, 1] for curve in curves[: means.shape[1]]]), expected)
    plt.close("all")


def test_the_band_of_a_likelihood_is_the_delta_methods():
    bands = [
        fit.plot_effect("x", at={"h": "hi"}).collections[-1].get_paths()[0].vertices
        for fit in (sl.multinom("ok ~ x + z + h", D), FITS["glm"])
    ]
    close(*bands, 1e-4)
    plt.close("all")


@having(has.HasWorkingFit)
def test_working_fit(fit):
    close(fit.hatvalues().sum(), 4)
    close(fit.vcov_cl(np.arange(90), "HC3"), fit.vcov_hc("HC3"))
    close(fit.vcov_cl(np.arange(90), "HC2"), fit.vcov_hc("HC2"))
    close(fit.newey_west(0, prewhite=False), fit.vcov_hc("HC0"))
    close(fit.dfbeta().pow(2).sum(), np.diag(fit.vcov_hc("HC3")))


@having(has.HasClasses)
def test_classes(fit):
    if not fit.is_classifier:
        with pytest.raises(sl.ModelError, match=fit.fitter):
            fit.classify()
        return
    p = fit.predict_proba()
    close(p.sum(axis=1), np.ones(90))
    assert fit.classify().tolist() == p.idxmax(axis=1).tolist()
    table, event = fit.confusion_matrix().table, fit.classes[0]
    assert table.sum(axis=1).tolist() == fit.classify().value_counts(sort=False).tolist()
    close(fit.confusion_matrix(positive=event).sensitivity, table.iloc[0, 0] / table[event].sum())
    is_event = fit.rows.gather(lambda block: block.y)[0] == 0
    ranks = stats.mannwhitneyu(p[event][is_event], p[event][~is_event]).statistic
    close(fit.roc(positive=event).auc, ranks / is_event.sum() / (~is_event).sum(), 1e-3)


@having(object)
def test_any_fit(fit, tmp_path):
    assert isinstance(fit.tidy(), pd.DataFrame)
    assert fit.glance()["nobs"].tolist() == [90]
    assert fit.without_rows([3, 5]).nobs() == 88
    assert "<table" in fit.summary()._repr_html_() or fit.fitter == "knn"

    result = fit.cross_validate(3, seed=1)
    trained, held = fit.update(subset=result.folds != 0), D[result.folds == 0]
    expected = trained.classify(held) if has.classes_of(fit) else trained.predict(held)
    expected = np.exp(expected) if fit.fitter == "glm_nb" else expected
    assert result.predictions[held.index].tolist() == pytest.approx(expected.tolist())

    fit.save(tmp_path / "fit.json")
    loaded = sl.load(tmp_path / "fit.json")
    assert (str(loaded), str(loaded.summary())) == (str(fit), str(fit.summary()))
    assert str(loaded.predict(D)) == str(fit.predict(D))
    assert loaded.glance().equals(fit.glance())


def manuals_table():
    page = (ROOT / "docs" / "models.md").read_text("utf-8").partition("## Functions by model")[2]
    header, _, *lines = (
        [c.strip() for c in line.split("|")[1:-1]] for line in re.findall(r"^\|.*", page, re.M)
    )
    return {
        (function, model.strip("`")): mark == "✓"
        for functions, *marks in lines
        for function in re.findall(r"`(\w+)`", re.sub(r"\(.*?\)", "", functions))
        for model, mark in zip(header[1:], marks)
    }


TABLE = manuals_table()
ARGUMENTS = {
    "linear_hypothesis": lambda fit: [named(fit, "x")],
    "add1": lambda fit: ["~ . + k"],
    "vcov_cl": lambda fit: ["firm"],
    "emmeans": lambda fit: ["~ g | h" if fit.fitter == "multinom" else "~ h"],
    "emtrends": lambda fit: ["~ g | h" if fit.fitter == "multinom" else "~ h", "x"],
    "delta_method": lambda fit: [f"exp({named(fit, 'x')[0]})"],
    "plot_effect": lambda fit: ["x"],
    "plot_boundary": lambda fit: ["x", "z"],
    "without_rows": lambda fit: [0],
}


@pytest.mark.parametrize(("function", "model"), TABLE)
def test_the_manuals_table_of_functions_by_model(function, model, tmp_path):
    fit = FITS[model]

    def call():
        arguments = ARGUMENTS.get(function, lambda fit: [])(fit) if hasattr(fit, function) else []
        arguments = [tmp_path / "fit.json"] if function == "save" else arguments
        keywords = {"positive": fit.classes[0]} if function == "roc" and has.classes_of(fit) else {}
        if function in sl.__all__:
            return getattr(sl, function)(fit, *arguments, **keywords)
        if not hasattr(fit, function):
            raise sl.ModelError(f"{model} has no such method")
        return getattr(fit, function)(*arguments)

    if function == "tukey_hsd" and model == "lm":
        fit = fit.update("~ h")
    if function == "dispersiontest" and model == "glm":
        fit = fit.update("count ~ .", family=sl.poisson)
    if TABLE[function, model]:
        assert call() is not None or function == "save"
    else:
        with pytest.raises(sl.ModelError, match=f"{model}|binomial"):
            call()
    plt.close("all")


ATTRIBUTES = """
call formula rank family classes k steps separation converged iter coefficients fitted_values
null_deviance df_null theta se_theta zeta prior counts means covariance scaling svd tables cv_errors
"""


@having(object)
def test_completion_shows_only_public_names(fit):
    listed = {function for function, _ in TABLE}
    assert set(dir(fit)) <= listed | set(ATTRIBUTES.split())
    assert {f for f, model in TABLE if model == fit.fitter and TABLE[f, model]} <= set(dir(fit))


def test_the_example_of_a_new_model_is_short():
    assert len(EXAMPLE.splitlines()) <= 60


def test_the_engines_coordinates_and_places_stay_inside_it():
    packages = (
        ROOT / "statmodels_lite" / name
        for name in ("inference", "plots", "effects", "evaluation", "models")
    )
    used = {
        (path.name, node.attr)
        for package in packages
        for path in package.glob("*.py")
        for node in ast.walk(ast.parse(path.read_text("utf-8")))
        if isinstance(node, ast.Attribute)
        and node.attr in ("layout", "shifts", "chunk", "available")
    }
    assert used == set()
