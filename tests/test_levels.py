"""By simulation, each test holds its level and each interval its coverage, or is refused."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit

import statmodels_lite as sl
from statmodels_lite import FitError, glm, lm

pytestmark = pytest.mark.filterwarnings("ignore::statmodels_lite.ModelWarning")

DRAWS = {
    "gaussian": ("gaussian", lambda rng, eta: eta + rng.normal(size=len(eta))),
    "rare events": ("binomial", lambda rng, eta: rng.binomial(1, expit(eta - 3.5))),
    "steep logistic": ("binomial", lambda rng, eta: rng.binomial(1, expit(4 * eta))),
    "small counts": ("poisson", lambda rng, eta: rng.poisson(np.exp(eta - 2))),
    "skewed": ("Gamma('log')", lambda rng, eta: rng.exponential(np.exp(eta))),
    "overdispersed": ("quasipoisson", lambda rng, eta: rng.negative_binomial(np.exp(eta), 1 / 3)),
}
TESTS = {
    "outlier_test": lambda fit: fit.outlier_test().table["Bonferroni p"].min(),
    **{
        name: lambda fit, name=name: getattr(fit, name)().p_value
        for name in ("resettest", "dwtest", "bptest", "ncv_test")
    },
}


def assert_at_most(hits, rate):
    """A true rate within the bound fails this once in a thousand seeds."""
    assert sum(hits) <= stats.binom.ppf(0.999, len(hits), rate)


@pytest.mark.parametrize("terms", ["a + b", "a * b + g", "poly(a, 2) + ns(b, 3)"])
@pytest.mark.parametrize("kind", DRAWS)
def test_a_correct_model_is_seldom_rejected(kind, terms, rng):
    (family, draw), hits, flagged = DRAWS[kind], {name: [] for name in TESTS}, []
    for _ in range(60):
        a, b = rng.normal(size=(2, 600))
        frame = {"a": a, "b": b, "g": np.resize(list("uvw"), 600), "y": draw(rng, a / 2 - b / 3)}
        fit = glm(f"y ~ {terms}", frame, family)
        flagged.append(bool(fit.diagnose().flagged))
        for name, test in TESTS.items():
            try:
                hits[name].append(test(fit) < 0.05)
            except FitError:
                assert family != "gaussian"
    assert_at_most(flagged, 0.03)
    for found in filter(None, hits.values()):
        assert_at_most(found, 0.05)


@pytest.mark.parametrize("column", ["s", "factor(s)"])
def test_the_errors_of_lda_cover_with_a_dummy(column, rng):
    tables = []
    for _ in range(300):
        y = rng.binomial(1, 0.1, 1000)
        frame = {
            "y": y,
            "x": rng.normal(size=1000) + y,
            "s": rng.binomial(1, np.where(y, 0.3, 0.05)),
        }
        summary = sl.lda(f"y ~ x + {column}", frame).summary()
        mean = summary.fit.means.iloc[1, 1], summary.std_errors.iloc[1, 1]
        tables.append([*summary.coefficients.to_numpy()[:, :2], mean])
    for estimates, errors in np.transpose(tables, (1, 2, 0)):
        assert_at_most(abs(estimates - estimates.mean()) > 1.96 * errors, 0.05)
        assert errors.mean() < 1.15 * estimates.std()


def test_firths_tests_agree_with_its_intervals():
    trial = {"arm": ["c"] * 12 + ["t"] * 12, "event": [0] * 12 + [1] * 5 + [0] * 7}
    fit = glm("event ~ arm", trial, "binomial", method="firth")
    p = fit.tidy().p_value[1]
    assert abs(fit.confint("armt", 1 - p).iloc[0, 0]) < 1e-5
    bound = fit.confint("armt", 0.9).iloc[0, 1]
    assert fit.linear_hypothesis("armt", bound).table.iloc[1, -1] == pytest.approx(0.1, rel=1e-4)


@pytest.mark.parametrize("terms", ["poly(a, 2)", "a + I(a^2)", "ns(a, 2)", "poly(a, 2) * g"])
def test_curvature_behind_a_curve_is_found_and_mended(terms, rng):
    a, b, e = rng.normal(size=(3, 300))
    fit = lm(
        f"y ~ {terms} + b",
        {"a": a, "b": b, "g": np.resize(list("uv"), 300), "y": 10 * b + a**3 / 2 + e},
    )
    found = fit.diagnose().loc["non-linearity"]
    assert found["concerns"] == ("a",)
    mended = eval(found["remedy"], {"update": sl.update, "fit": fit})
    assert mended.coef().notna().all()
    assert "non-linearity" not in mended.diagnose().flagged


AUTO = sl.datasets.load("Auto")
TROUBLED = [
    lambda: lm(
        "mpg ~ horsepower + weight",
        AUTO.set_index(pd.date_range("2020", periods=392)),
        subset="year < 76",
    ),
    lambda: lm(
        "mpg ~ horsepower * factor(origin) + displacement + log(weight)",
        AUTO.to_dict("list"),
        weights="year",
    ),
    lambda: lm("weight ~ origin + factor(cylinders)", AUTO, subset="cylinders != 5 | mpg > 30"),
    lambda: lm("mpg ~ weight * lbs", AUTO.assign(lbs=AUTO.weight + AUTO.year)),
    lambda: glm("cbind(horsepower, weight) ~ year", AUTO, method="firth"),
    lambda: glm("horsepower ~ year", AUTO, sl.poisson("sqrt")),
    lambda: glm("I(weight > 3000) ~ weight", AUTO, "binomial"),
]


@pytest.mark.parametrize("make", TROUBLED)
def test_every_suggested_call_runs_on_the_same_rows(make):
    fit, calls = make(), 0
    for check, (_, _, _, concerns, remedy) in fit.diagnose().table.iterrows():
        start = min(
            (remedy.find(word) for word in ("update(", "fit.") if word in remedy), default=-1
        )
        if start >= 0:
            result = eval(
                remedy[start : remedy.rindex(")") + 1],
                {name: getattr(sl, name) for name in sl.__all__} | {"fit": fit},
            )
            left_out = len(concerns) * (check in ("outliers", "high leverage"))
            assert getattr(result, "fit", result).nobs() == fit.nobs() - left_out
            calls += 1
    assert calls
