"""Planted faults are found, and clean data is rarely flagged."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from scipy.special import expit

from statmodels_lite import ModelWarning, datasets, diagnose, glm, lm, update


def predictors(rng, n):
    return pd.DataFrame(
        {"x": rng.normal(size=n), "z": rng.uniform(-2, 2, n), "g": np.resize(list("abc"), n)}
    )


CLEAN = {
    "gaussian": lambda rng, eta: eta + rng.normal(size=len(eta)),
    "binomial": lambda rng, eta: rng.binomial(1, expit(eta - 1)),
    "poisson": lambda rng, eta: rng.poisson(np.exp(eta)),
    "Gamma('log')": lambda rng, eta: rng.gamma(8, np.exp(eta) / 8),
}


@pytest.mark.filterwarnings("ignore::statmodels_lite.ModelWarning")
@pytest.mark.parametrize("family", CLEAN)
@pytest.mark.parametrize(("n", "runs"), [(50, 60), (500, 60), (20_000, 20)])
def test_clean_data_is_rarely_flagged(family, n, runs, rng):
    flagged = 0
    for _ in range(runs):
        frame = predictors(rng, n)
        frame["y"] = CLEAN[family](rng, 1 + frame.x / 2 - frame.z / 3)
        flagged += bool(diagnose(glm("y ~ x + z + g", frame, family)).flagged)
    assert flagged <= runs / 10


FAULTS = {
    "non-linearity": (lambda f, e: f.assign(y=f.x + f.z**2 / 2 + e), ("z",)),
    "correlated errors": (lambda f, e: f.assign(y=f.x + lfilter([1], [1, -0.5], e)), ()),
    "non-constant variance": (lambda f, e: f.assign(y=f.x + e * np.exp(f.z / 2)), ()),
    "outliers": (lambda f, e: f.assign(y=f.x + e + 9 * (f.index == 11)), (11,)),
    "high leverage": (lambda f, e: f.assign(x=f.x.where(f.index != 11, 9), y=f.z + e), (11,)),
    "collinearity": (lambda f, e: f.assign(z=f.x + f.z / 20, y=f.x + e), ("x", "z")),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault_is_found(fault, rng):
    plant, concerns = FAULTS[fault]
    for _ in range(10):
        found = diagnose(
            lm("y ~ x + z + g", plant(predictors(rng, 300), rng.normal(size=300)))
        ).loc[fault]
        assert found["flagged"]
        assert set(concerns) <= set(found["concerns"])
        assert found["remedy"]


def test_the_faults_of_a_glm_are_found(rng):
    frame = predictors(rng, 400)
    frame["count"] = rng.poisson(rng.gamma(2, np.exp(1 + frame.x / 2) / 2))
    frame["b"] = rng.binomial(1, expit(frame.z**2 - 1))
    assert "overdispersion" in diagnose(glm("count ~ x", frame, "poisson")).flagged
    assert "non-linearity" in diagnose(glm("b ~ x + z", frame, "binomial")).flagged
    with pytest.warns(ModelWarning):
        fit = glm("b ~ x + g", frame.assign(b=frame.b * (frame.g != "c")), "binomial")
    assert diagnose(fit).loc["separation", "concerns"] == ("gc",)


def test_the_remedy_for_a_curve_works(rng):
    fit = lm("y ~ x + z", FAULTS["non-linearity"][0](predictors(rng, 300), rng.normal(size=300)))
    mended = eval(diagnose(fit).loc["non-linearity", "remedy"], {"update": update, "fit": fit})
    assert not diagnose(mended).flagged


def test_the_textbooks_faults_are_found():
    auto = diagnose(lm("mpg ~ horsepower", datasets.load("Auto")))
    assert auto.loc["non-linearity", "concerns"] == ("horsepower",)
    credit = diagnose(lm("Balance ~ Age + Rating + Limit", datasets.load("Credit")))
    assert credit.loc["collinearity", "concerns"] == ("Rating", "Limit")


@pytest.mark.parametrize("terms", ["x:g", "x + x:g", "poly(x, z, degree = 1)", "cbind(x, z)"])
def test_the_remedy_for_a_curve_contains_the_model(terms, d):
    fit = lm(f"I(x^2 * as.numeric(g)^0.2 + z/9) ~ {terms}", d)
    remedy = fit.diagnose().loc["non-linearity", "remedy"]
    assert eval(remedy, {"fit": fit, "update": type(fit).update}).deviance() < fit.deviance()
