"""Infinite estimates, and fits that are hard to converge."""

import warnings

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linprog

import statmodels_lite as sl
from statmodels_lite import FitError, ModelWarning, binomial, datasets, glm, multinom, poisson

from .conftest import close


def can_escape(margins):
    """For each column, whether some direction that shrinks no margin moves its coefficient."""
    goals = np.eye(margins.shape[1])
    reach = [
        [
            -linprog(sign * goal, -margins, np.zeros(len(margins)), bounds=(-1, 1)).fun
            for sign in (1, -1)
        ]
        for goal in goals
    ]
    return np.max(reach, axis=1) > 1e-7


@pytest.mark.parametrize("family", [binomial, binomial("probit"), binomial("cloglog"), poisson])
def test_the_named_coefficients_are_those_that_a_full_linear_program_finds(family, rng):
    separated = 0
    for _ in range(30):
        n = rng.integers(10, 30)
        frame = pd.DataFrame({"x": rng.normal(size=n).round(1), "g": np.resize(list("abcd"), n)})
        frame["y"] = 1.0 * (2 * frame.x + rng.logistic(size=n) > 0.5)
        if frame.y.nunique() < 2:
            continue
        with warnings.catch_warnings(action="ignore", category=ModelWarning):
            fit = glm("y ~ x + g", frame, family)
        x = fit.model_matrix().to_numpy()
        margins = np.vstack([x[frame.y > 0], -x[(frame.y == 0) | (family == poisson)]])
        assert fit.separation == tuple(fit.coef().index[can_escape(margins)])
        separated += bool(fit.separation)
    assert 5 < separated < 30


def test_partial_separation_leaves_the_other_estimates_whole(d):
    frame = d.assign(ok=d.ok.where(d.g != "c", "yes"))
    with pytest.warns(ModelWarning, match="(?s)infinite: gc.*firth"):
        fit = glm("ok ~ x + g", frame)
    table, rest = fit.summary().coefficients, glm("ok ~ x + g", frame[frame.g != "c"])
    assert table.loc["gc"].iloc[1:].isna().all()
    close(table.drop("gc"), rest.summary().coefficients, 1e-5)
    assert "separated" in str(fit.summary())
    bounds = fit.confint()
    assert np.isfinite(bounds.loc["gc"]).tolist() == [True, False]
    close(bounds.drop("gc"), rest.confint(), 1e-4)
    at_bound = glm("ok ~ x + I(g == 'b')", frame, offset=bounds.loc["gc"].iloc[0] * (d.g == "c"))
    close(at_bound.deviance() - fit.deviance(), 3.841459, 1e-4)


def test_complete_separation_has_one_sided_intervals_and_finite_firth_estimates(d):
    with pytest.warns(ModelWarning):
        fit = glm("I(x > 4) ~ x", d, binomial)
    assert fit.separation == ("(Intercept)", "x")
    assert np.isfinite(fit.confint()).to_numpy().tolist() == [[False, True], [True, False]]
    assert np.isfinite(fit.update(method="firth").confint()).all(axis=None)


def test_firth_adds_half_to_each_cell_of_a_two_by_two_table():
    frame = {"g": list("aaaabbbbb"), "y": list("nnnnnyyyy")}
    odds_a, odds_b = 0.5 / 4.5, 4.5 / 1.5
    close(glm("y ~ g", frame, method="firth").coef(), np.log([odds_a, odds_b / odds_a]), 1e-6)


def test_one_separated_row_among_many_is_found_in_any_units(rng):
    n = 200_000
    frame = pd.DataFrame({"x": rng.normal(size=n), "rare": 0.0, "y": 1.0 * (rng.random(n) < 0.5)})
    frame.loc[1234, "rare"] = 1e6
    with pytest.warns(ModelWarning):
        assert glm("y ~ x + rare", frame, binomial).separation == ("rare",)


def test_an_extreme_probability_is_no_alarm():
    default = datasets.load("Default")
    assert not glm(
        "default ~ balance", pd.concat([default, default[:1].assign(balance=-9e4)])
    ).separation
    x = np.arange(200.0)
    assert not glm("y ~ x", {"x": x, "y": (x > 100) ^ np.isin(x, [100, 101])}, binomial).separation


def test_multinomial_separation(d):
    frame = d.assign(g=d.g.where((d.h != "lo") | (d.g != "c"), "b"))
    with pytest.warns(ModelWarning, match="c:hlo"):
        fit = multinom("g ~ x + h", frame)
    assert fit.separation == ("c:hlo",)
    assert fit.summary().std_errors.isna().to_numpy().tolist() == [
        [False] * 3,
        [False, False, True],
    ]


def test_an_unfinished_fit_says_so(d):
    with pytest.warns(ModelWarning, match="did not converge"):
        fit = glm("ok ~ x + z", d, maxit=1)
    assert not fit.converged
    assert not fit.separation
    assert "did not converge" in str(fit.summary())


@pytest.mark.parametrize(
    ("formula", "family", "start"),
    [("ok ~ x + z", binomial, [8, 8, -8]), ("I(y - 4) ~ x", "gaussian('log')", None)],
)
def test_a_path_that_goes_astray_still_ends_at_the_maximum(formula, family, start, d):
    fit = glm(formula, d, family, start=start, epsilon=1e-12)
    mu = fit.fitted()
    score = fit.model_matrix().T @ (fit.residuals("response") * (1 if family == binomial else mu))
    assert np.abs(score).max() < 1e-3


@pytest.mark.parametrize(
    ("response", "family"),
    [
        ("y", poisson("identity")),
        ("cbind(y, 6 - y)", binomial("identity")),
        ("cbind(6 - y, y)", binomial("log")),
    ],
)
def test_an_estimate_on_the_boundary_warns_and_has_no_profile(response, family):
    with pytest.warns(ModelWarning, match="edge"):
        fit = glm(
            f"{response} ~ g", {"g": list("aaabbbccc"), "y": [2, 3, 1, 0, 0, 0, 4, 2, 5]}, family
        )
    with pytest.raises(FitError, match="edge"):
        fit.confint()


def test_a_finite_contrast_of_infinite_estimates_is_tested():
    frame = {"g": np.repeat(list("abc"), 20), "y": np.repeat([0, 1, 0, 1, 0], [20, 5, 15, 14, 6])}
    woolf = np.log(5 * 6 / (15 * 14)) ** 2 / (1 / 5 + 1 / 15 + 1 / 14 + 1 / 6)
    with pytest.warns(ModelWarning, match="separated"):
        fit = glm("y ~ g", frame, binomial)
    assert fit.linear_hypothesis("gb = gc").table["Chisq"][2] == pytest.approx(woolf, rel=1e-6)
    with pytest.raises(FitError, match="infinite"):
        fit.linear_hypothesis("gb = 2 * gc")


def test_separation_in_polr_and_glm_nb_is_named(d):
    with pytest.warns(ModelWarning, match="separated"):
        ordinal = sl.polr("size ~ x + g", d.assign(size=d["size"].mask(d.g == "c", "XL")))
        counts = sl.glm_nb("I(count * k * (g != 'c')) ~ x + g", d)
    assert ordinal.separation == counts.separation == ("gc",)
    rest = d[d.g != "c"]
    close(ordinal.tidy().drop(2).std_error, sl.polr("size ~ x + g", rest).tidy().std_error, 1e-5)
    close(counts.theta, sl.glm_nb("I(count * k) ~ x + g", rest).theta, 1e-5)
    assert ordinal.confint().loc["gc"].iloc[1] == np.inf
    with pytest.warns(ModelWarning, match="separated"):
        assert len(sl.polr("cut(x, 3) ~ x", d).separation) == 3


def test_counts_without_overdispersion_give_the_poisson_fit(d, tmp_path):
    with pytest.warns(ModelWarning, match="no overdispersion"):
        fit = sl.glm_nb("trials ~ x", d)
    assert fit.theta == np.inf
    plain = glm("trials ~ x", d, poisson, epsilon=1e-12)
    close(fit.summary().coefficients, plain.summary().coefficients)
    close(fit.log_lik(), plain.log_lik())
    fit.save(tmp_path / "m.json")
    assert "Theta:  Inf" in str(sl.load(tmp_path / "m.json").summary())


@pytest.mark.parametrize("fitter", [sl.polr, multinom])
def test_an_empty_class_is_named(fitter, d):
    with pytest.raises(sl.DataError, match='"M" is empty'):
        fitter("size ~ x", d, weights="(size != 'M') * 1")
    with pytest.warns(ModelWarning, match='"M" is empty'):
        assert fitter("size ~ x", d, subset="size != 'M'").classes == ("S", "L", "XL")


def test_polr_needs_an_order(d):
    with pytest.raises(sl.DataError, match="ordered"):
        sl.polr("g ~ x", d)
    with pytest.warns(ModelWarning, match="alphabetical"):
        sl.polr("ordered(g) ~ x", d)


@pytest.mark.parametrize("method", ["logistic", "probit", "loglog", "cloglog", "cauchit"])
@pytest.mark.parametrize("end", ["S", "XL"])
def test_polr_names_separation_in_either_tail(method, end, d):
    with pytest.warns(ModelWarning, match="separated"):
        fit = sl.polr("size ~ x + rare", d.assign(rare=(d["size"] == end) & (d.k < 4)), method)
    assert fit.separation == ("rareTRUE",)


@pytest.mark.filterwarnings("ignore::statmodels_lite.ModelWarning")
@pytest.mark.parametrize("maxit", [6, 25])
def test_wide_designs_near_the_threshold_agree_with_a_linear_program(maxit, rng):
    found = []
    for _ in range(15):
        frame = pd.DataFrame(rng.standard_t(2, (50, 16))).add_prefix("x")
        frame["g"], frame["y"] = rng.choice(list("abcde"), 50), rng.random(50) < 0.3
        fit = glm("y ~ .", frame, binomial, maxit=maxit)
        margins = fit.model_matrix().to_numpy() * (2 * frame[["y"]].to_numpy() - 1)
        found.append(len(fit.separation))
        infinite = set(fit.coef().index[can_escape(margins)])
        assert set(fit.separation) == infinite if maxit == 25 else set(fit.separation) <= infinite
    assert min(found) < max(found)


@pytest.mark.filterwarnings("ignore::statmodels_lite.ModelWarning")
def test_completely_separated_classes_are_all_predicted():
    frame = {
        "x0": [0.53, 7.97, 0.93, 0.07, 0.17, 5.4, 16.69, 0.26, 41.71, 0.75],
        "x1": [0.02, 14.44, 29.21, 3.47, 0.03, 0.69, 1.48, 2.35, 0.0, 3.52],
        "x2": [1.0, 1.0, 0.0, 0.0, 0.0, 1.0, 1.0, 1.0, 0.0, 0.0],
        "y": ["b", "a", "a", "b", "c", "c", "c", "b", "a", "c"],
    }
    fit = multinom("y ~ .", frame)
    assert (fit.predict().tolist(), len(fit.separation)) == (frame["y"], 8)


@pytest.mark.filterwarnings("ignore::statmodels_lite.ModelWarning")
@pytest.mark.parametrize("family", [poisson, poisson("identity"), sl.gamma])
def test_a_row_of_no_weight_may_lie_out_of_range(family, d):
    frame = d.assign(x=d.x.where(d.k > 1, 1e4 * (-1) ** d.w), y=d["count"] + 1)
    weighted = glm("y ~ x", frame, family, weights="1 * (k > 1)")
    close(weighted.coef(), glm("y ~ x", frame[d.k > 1], family).coef(), 1e-6)
    close(weighted.vcov(), glm("y ~ x", frame[d.k > 1], family).vcov(), 1e-6)


def with_a_far_row(size, slope, far):
    rng = np.random.default_rng(0)
    x, z = rng.normal(size=(2, size))
    y = 1 * (rng.logistic(size=size) < slope * x + z / 3)
    return pd.DataFrame({"x": [*x, far], "z": [*z, 0], "y": [*y, 1]})


@pytest.mark.parametrize("family", [binomial, binomial("probit"), binomial("cloglog")])
@pytest.mark.parametrize("far", [999_999, 9_999_999])
def test_a_far_row_that_is_predicted_perfectly_changes_nothing(family, far):
    d = with_a_far_row(20_000, 0.05, far)
    whole, rest = (glm("y ~ x + z", own, family).tidy() for own in (d, d[:-1]))
    close(whole[["estimate", "std_error"]], rest[["estimate", "std_error"]], 1e-3)


@pytest.mark.parametrize("model", [multinom, lambda *given: glm(*given, binomial)])
def test_a_value_too_far_to_fit_is_named_and_not_called_separation(model):
    with pytest.raises(sl.DataError, match=r"x lies between .* but reaches 999999999"):
        model("y ~ x + z", with_a_far_row(400, 1, 999_999_999))
