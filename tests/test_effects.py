"""Marginal means and effects, held to identities where R is no oracle."""

import io
import re
import tracemalloc

import dask.dataframe as dd
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats

import statmodels_lite as sl
from statmodels_lite import (
    DataError,
    FitError,
    ModelError,
    ModelWarning,
    avg_slopes,
    emmeans,
    glm,
    lm,
)
from statmodels_lite.effects import grid
from statmodels_lite.effects.letters import letter_groups
from statmodels_lite.numerics.multiplicity import largest_t_tail, range_tail

from .conftest import close, read_dated, read_mixed
from .models import MODELS

D = read_mixed()
NUMBERS = ["estimate", "std_error"]
PREDICTING = ["lm", "glm", "glm_nb", "multinom", "polr", "tobit"]


def answers(fit):
    specs = {"multinom": "~ g | h"}.get(fit.fitter, "~ h")
    means = emmeans(fit, specs, weights="proportional")
    frames = [
        avg_slopes(fit, by="flag"),
        fit.avg_comparisons(variables={"x": "sd"}),
        fit.avg_predictions(variables="h"),
        means.pairs().tidy(),
        fit.emtrends(specs, "x").tidy(),
        means.tidy(),
    ]
    return pd.concat(frames)[NUMBERS]


@pytest.mark.parametrize("name", PREDICTING)
def test_every_kind_of_frame_gives_the_same_effects(name):
    terms, data = "poly(x, 2) * h + log(k)", D.drop(columns="size")
    expected = answers(MODELS[name](data, terms))
    for frame in (
        pl.from_pandas(data).lazy(),
        dd.from_pandas(data.sort_values("h"), 3, sort=False),
    ):
        close(answers(MODELS[name](frame, terms)), expected, 1e-5)


@pytest.mark.parametrize("name", ["glm", "multinom", "polr"])
def test_a_frequency_table_has_the_effects_of_its_cases(name):
    table, long = MODELS[name](D, weights="w"), MODELS[name](D.loc[D.index.repeat(D.w)])
    close(answers(table), answers(long), 1e-5)
    close(table.pseudo_r2(), long.pseudo_r2(), 1e-6)
    close(*(f.avg_comparisons(variables={"x": "iqr"}).estimate for f in (table, long)), 1e-6)
    if name == "glm":
        close(table.hoslem_test().statistic, long.hoslem_test().statistic, 1e-6)


@pytest.mark.parametrize(
    "terms",
    [
        "poly(x, 3) * h",
        "bs(x, 5) + ns(log(x), 2):z",
        "x:log(x, 3) + I(z/x^2) + sqrt(x + k) + offset(x/9)",
        "scale(x) * I(exp(-x/mean(x)))",
        "poly(x, z, degree = 2)",
        "ifelse(z > 0, x, 2^x) + pmax(x - 3.333, 0) + half(x^2)",
        "factor(firm) * x + I(sin(x) - x %% 0.777)",
    ],
)
def test_a_slope_is_the_limit_of_a_difference(terms):
    data = pd.concat([D] * 25) if "firm" in terms else D
    fit = glm(f"count ~ {terms}", data, sl.poisson, env={"half": lambda v: v / 2})
    new = D[D.x.between(1.4, 6.8)]
    step = fit.avg_comparisons(new.assign(x=new.x - 5e-6), {"x": 1e-5})[NUMBERS] / 1e-5
    close(avg_slopes(fit, new, "x")[NUMBERS], step, 1e-6)
    up, down = (fit.predict(new.assign(x=new.x + h), "response") for h in (1e-5, -1e-5))
    close(avg_slopes(fit, new, "x").estimate, [(up - down).mean() / 2e-5], 1e-6)


def test_effects_do_not_depend_on_the_parametrisation():
    expected = answers(glm("ok ~ (x + I(x^2)) * h", D))
    close(answers(glm("ok ~ poly(x, 2) * h", D, contrasts={"h": "contr.sum"})), expected, 1e-6)
    far = glm("ok ~ poly(x, 2) * h", D.assign(x=D.x * 1e4 + 1.7e9))
    close(
        avg_slopes(far, variables="x")[NUMBERS] * 1e4,
        avg_slopes(glm("ok ~ poly(x, 2) * h", D), variables="x")[NUMBERS],
        1e-7,
    )


def test_the_slope_of_a_log_is_exact_over_many_magnitudes(rng):
    x = np.exp(rng.uniform(-12, 12, 200))
    fit = lm("y ~ log(x)", {"x": x, "y": np.log(x) + rng.normal(size=200)})
    close(avg_slopes(fit).estimate, [fit.coef().iloc[1] * np.mean(1 / x)], 1e-12)


def test_a_jump_is_no_part_of_a_slope():
    fit = lm("y ~ k + I(k > 4) + floor(w) + I((firm >= 6) * 1)", D)
    found = avg_slopes(fit).set_index("term")
    assert found.contrast.to_dict() == {"firm": "+1", "k": "dY/dX", "w": "+1"}
    close(found.estimate[["k", "w"]], fit.coef()[["k", "floor(w)"]])
    with pytest.raises(DataError, match="infinite"):
        avg_slopes(lm("y ~ sqrt(k - 1)", D))


def test_dates_have_slopes_in_their_own_unit():
    data = read_dated()
    fit = lm("y ~ poly(day, 2) + span + h", data)
    plain = lm("y ~ poly(day, 2) + k + h", data.assign(day=(data.day - data.day[0]).dt.days))
    close(avg_slopes(fit)[NUMBERS], avg_slopes(plain)[NUMBERS], 1e-7)
    close(
        emmeans(fit, "h", at={"day": "2024-01-11"})["emmean"],
        emmeans(plain, "h", at={"day": 10})["emmean"],
    )


@pytest.mark.parametrize("weights", ["equal", "proportional", "outer", "cells"])
def test_a_grid_in_parts_is_the_whole_grid(weights, monkeypatch):
    fit = lm("y ~ g * h + size * flag + factor(w) + x", D)
    whole = emmeans(fit, "~ g", weights=weights).table.iloc[:, 1:]
    monkeypatch.setattr(grid, "_FEW_ROWS", 0)
    close(emmeans(fit, "~ g", weights=weights).table.iloc[:, 1:], whole)


def test_many_factors_need_not_be_crossed(rng):
    data = (
        pd.DataFrame(rng.choice(list("abcdef"), (900, 14)))
        .add_prefix("f")
        .assign(y=rng.normal(size=900))
    )
    fit = lm("y ~ .", data, contrasts=("contr.sum", "contr.poly"))
    close(emmeans(fit, "~ 1")["emmean"], fit.coef()[:1])


@pytest.mark.parametrize(
    "response",
    [
        "I(1/y)",
        "I((y^0.5 - 1)/0.5)",
        "log(y/100)",
        "I(-2 * log(y, 3))",
        "asin(sqrt(y/20))",
        "qlogis(y/20)",
    ],
)
def test_any_invertible_response_is_taken_back(response):
    fit = lm(f"{response} ~ g", D)
    table = emmeans(fit, "~ g", type="response").table
    bounds = fit.predict({"g": ["A", "b", "c"]}, interval="confidence")
    for column, ends in ((["response"], ["fit"]), (["lower.CL", "upper.CL"], ["lwr", "upr"])):
        again = sl.model_matrix(f"~ 0 + {response}", {"y": table[column].to_numpy().ravel()})
        close(np.sort(again.to_numpy().reshape(3, -1)), bounds[ends])
    assert (table["lower.CL"] < table["response"]).all()


def test_what_the_data_cannot_estimate_is_no_number():
    with pytest.warns(ModelWarning, match="aliased"):
        fit = lm("y ~ g * h + x + z + I(x + z)", D[(D.g != "A") | (D.h != "hi")])
    assert "nonEst" in str(means := emmeans(fit, "~ g"))
    assert means["emmean"].isna().tolist() == [True, False, False]
    assert means.cld()[".group"].tolist()[-1] == ""
    with pytest.warns(ModelWarning, match="cannot estimate 3"):
        assert avg_slopes(fit).estimate.notna().tolist() == [False, False, False, True, True]


def test_a_contrast_that_the_model_fixes_at_zero_has_no_test():
    table = lm("y ~ g + ns(x, 3)", D).emtrends("~ g", "x").pairs().table
    assert (table.estimate == 0).all() and table["p.value"].isna().all()


def test_only_what_rests_on_a_separated_level_loses_its_error():
    with pytest.warns(ModelWarning):
        fit = glm("I(ok == 'yes' & g != 'c') ~ g + x", D, sl.binomial)
    assert emmeans(fit, "~ g")["SE"].isna().tolist() == [False, False, True]
    assert emmeans(fit, "~ g", vcov="HC0")["SE"].isna().tolist() == [False, False, True]
    assert avg_slopes(fit).std_error.isna().tolist() == [False, True, False]


def test_a_saved_fit_gives_what_it_can_and_names_what_it_lacks(tmp_path):
    fit = glm("ok ~ g + factor(w) + x", D)
    fit.save(tmp_path / "fit.json")
    loaded = sl.load(tmp_path / "fit.json")
    assert str(emmeans(loaded, "~ w", at={"x": 3})) == str(emmeans(fit, "~ w", at={"x": 3}))
    close(avg_slopes(loaded, D)[NUMBERS], avg_slopes(fit)[NUMBERS])
    assert "AIC" in str(sl.modelsummary(loaded))
    for call in (
        lambda: emmeans(loaded, "~ g"),
        lambda: emmeans(loaded, "~ g", at={"x": 3}, weights="cells"),
        *(getattr(loaded, name) for name in ("avg_slopes", "pseudo_r2", "simulate", "hoslem_test")),
    ):
        with pytest.raises(ModelError, match="saved model"):
            call()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: emmeans(m, "~ G"), "Did you mean 'g'"),
        (lambda m: emmeans(m, "~ factor(w)"), "column itself, w"),
        (lambda m: emmeans(m, "~ g", at={"g": "d"}), 'no level "d"'),
        (lambda m: emmeans(m, "~ g", at={"w": 7}), 'no level "7"'),
        (lambda m: emmeans(m, "~ g", at={"z": 1}), "'z' is not a column"),
        (lambda m: emmeans(m, "~ g", at={"x": -1}), r"log\(x\) is missing"),
        (lambda m: emmeans(m, "~ x").pairs(), "only one mean"),
        (lambda m: emmeans(m, "~ g").contrast("trt.vs.ctrl", ref=2), "label"),
        (lambda m: emmeans(m, "~ g").contrast({"u": [1, -1]}), "a weight for each"),
        (lambda m: m.emtrends("~ g", "w"), "no slope"),
        (lambda m: avg_slopes(m, variables="z"), "'z' is not a column"),
        (lambda m: avg_slopes(m, by="nothing"), "nothing"),
        (lambda m: m.delta_method("x/gb"), "'x' is not a coefficient"),
        (lambda m: emmeans(sl.multinom("g ~ h", D), "~ h"), "averaged away"),
    ],
)
def test_a_mistake_is_named(call, message):
    with pytest.raises(ModelError, match=message):
        call(lm("y ~ g + factor(w) + log(x)", D))


@pytest.mark.parametrize(("means", "df"), [(3, 5), (6, 30), (12, np.inf)])
def test_the_multivariate_t_of_all_pairs_is_the_studentized_range(means, df):
    first, second = np.triu_indices(means, 1)
    basis = np.linalg.svd(np.eye(means) - 1 / means)[0][:, :-1]
    t = np.array([0.5, 2, 3, 4])
    found = largest_t_tail((basis[first] - basis[second]) / np.sqrt(2), 2)(t, df)
    np.testing.assert_allclose(found, range_tail(np.sqrt(2) * t, means, df), atol=5e-4, rtol=1e-3)


def test_the_one_sided_multivariate_t_of_independent_ratios_is_sidaks():
    t = np.array([-1, 0.3, 2, 3])
    np.testing.assert_allclose(
        largest_t_tail(np.eye(4), 1)(t, np.inf), 1 - stats.norm.cdf(t) ** 4, atol=5e-4
    )


def test_means_share_a_letter_just_when_they_do_not_differ(rng):
    for _ in range(50):
        differ = np.triu(rng.random((7, 7)) < 0.4, 1)
        marks = [set(own) - {" "} for own in letter_groups(differ | differ.T, "abcdefghijklmnop")]
        assert [[not a & b for b in marks] for a in marks] == (differ | differ.T).tolist()


def test_an_effect_plot_draws_the_marginal_means():
    fit = glm("ok ~ x * h + g + z", D)
    x, y = fit.plot_effect("x").lines[-1].get_xydata()[[0, -1]].T
    close(emmeans(fit, "~ x", at={"x": x}, type="response")["prob"], y)
    y = fit.plot_effect("x", at={"h": "lo", "g": "b", "z": 1}).lines[-1].get_ydata()[[0, -1]]
    close(fit.predict({"x": x, "h": "lo", "g": "b", "z": 1}, "response"), y)
    plt.close("all")


def test_the_intervals_of_average_slopes_cover(rng):
    x, z = rng.normal(size=(2, 400))
    p = stats.logistic.cdf(x - x**2 / 3 + z / 2)
    truth, covered = np.mean(p * (1 - p) * (1 - 2 * x / 3)), 0
    for _ in range(200):
        fit = glm("y ~ poly(x, 2) + z", {"x": x, "z": z, "y": rng.random(400) < p}, sl.binomial)
        found = avg_slopes(fit, variables="x")
        covered += found.conf_low[0] < truth < found.conf_high[0]
    assert 180 <= covered <= 198


def test_memory_does_not_grow_as_rows_times_coefficients(rng):
    n = 200_000
    data = {
        "x": rng.normal(size=n),
        "f": pd.Categorical(rng.integers(300, size=n)),
        "y": rng.random(n) < 0.5,
    }
    fit = glm("y ~ x * f", data, sl.binomial)
    tracemalloc.start()
    avg_slopes(fit, variables="x", by="f")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < n * 600 * 8 / 10


# The checks of a fit


@pytest.mark.parametrize(
    ("formula", "family", "weights"),
    [
        ("y ~ x", sl.gaussian, "w"),
        ("y ~ x", sl.gamma("log"), "w"),
        ("y ~ x", sl.inverse_gaussian("log"), None),
        ("ok ~ x", sl.binomial, None),
        ("I(wins/trials) ~ x", sl.binomial, "trials"),
        ("I(count * 5) ~ x", sl.poisson, None),
        ("I(count/w) ~ x", sl.poisson, "w"),
        ("I(count * k) ~ x", None, None),
    ],
)
@pytest.mark.filterwarnings("ignore::statmodels_lite.ModelWarning")
def test_quantile_residuals_of_simulated_responses_are_normal(formula, family, weights):
    data = pd.concat([D] * 40, ignore_index=True)
    fit = glm(formula, data, family, weights=weights) if family else sl.glm_nb(formula, data)
    again = fit.update("new ~ .", data=data.assign(new=fit.simulate(seed=1).sim_1))
    assert stats.kstest(again.residuals("quantile", seed=2), "norm").pvalue > 0.01
    assert (abs(again.coef() - fit.coef()) < 4 * fit.summary().std_errors).all()


def test_simulated_classes_follow_their_probabilities():
    fit = sl.polr("size ~ x", D)
    close(
        fit.simulate(400, 1).stack().value_counts(normalize=True, sort=False)[list(fit.classes)],
        fit.fitted().mean(),
        0.05,
    )
    data = pd.concat([D] * 20, ignore_index=True)
    again = fit.update(data=data)
    again = again.update(data=data.assign(size=again.simulate(seed=1).sim_1.cat.as_ordered()))
    assert stats.kstest(again.residuals("quantile", seed=2), "norm").pvalue > 0.01
    counts = sl.multinom("g ~ x", D, weights="w").simulate(seed=1)
    assert counts.sum(axis=1).tolist() == D.w.tolist()


def test_a_quasi_family_has_no_distribution():
    fit = glm("count ~ x", D, sl.quasipoisson)
    for call in (fit.simulate, fit.pseudo_r2, lambda: fit.residuals("quantile")):
        with pytest.raises(FitError, match="quasi"):
            call()


def test_box_cox_follows_a_power_and_a_unit_of_the_response():
    found = sl.boxcox(lm("y ~ x + g", D, weights="w"))
    other = sl.boxcox(lm("I(1e9 * y^(1/40)) ~ x + g", dd.from_pandas(D, 2), weights="w"))
    close([other.lambda_, *other.conf_int], 40 * np.array([found.lambda_, *found.conf_int]), 1e-6)
    close(sl.boxcox(lm("y ~ 0 + g + x", D, weights="w")).lambda_, found.lambda_, 1e-6)


def test_bgtest_of_a_weighted_fit_is_that_of_the_scaled_rows():
    data = D.assign(r=np.sqrt(D.w - 1))
    scaled = lm("I(y * r) ~ 0 + r + I(x * r)", data[data.w > 1])
    close(lm("y ~ x", data, weights="w - 1").bgtest(2).statistic, scaled.bgtest(2).statistic)


def test_the_jackknife_gives_the_acceleration_where_regression_cannot(rng):
    x = rng.exponential(size=1500)
    result = sl.boot(x, lambda x, i: x[i].mean(), 1000, 1)
    t, gaps = result.t[0], x - x.mean()
    bias, a = stats.norm.ppf((t < x.mean()).mean()), np.sum(gaps**3) / 6 / np.sum(gaps**2) ** 1.5
    z = bias + stats.norm.ppf([0.025, 0.975])
    scores = stats.norm.ppf(np.arange(1, 1001) / 1001)
    close(sl.boot_ci(result).loc["bca"], np.interp(bias + z / (1 - a * z), scores, np.sort(t)))


# Tables of models

AWKWARD = r"a_b^2 & 5% <i>|*x*| $1 \ ~#{}"


def test_a_table_of_models_holds_their_figures():
    fits = {"Odds": glm("ok ~ x + g", D), "Line": lm("y ~ x + I(z * 1e5)", D)}
    shown = sl.modelsummary(
        fits,
        vcov=[None, "~ firm"],
        exponentiate=[True, False],
        stars=True,
        statistic=["std.error", "conf.int"],
    )
    table = shown.table.set_index(["term", "statistic"])
    odds = fits["Odds"].tidy(True, exponentiate=True).set_index("term").loc["x"]
    assert table.loc["x", "Odds"].tolist() == [
        f"{odds.estimate:.3f}**",
        f"({odds.estimate * odds.std_error:.3f})",
        f"[{odds.conf_low:.3f}, {odds.conf_high:.3f}]",
    ]
    errors = np.sqrt(np.diag(fits["Line"].vcov_cl("firm")))
    assert table.loc["x", "Line"]["std.error"] == f"({errors[1]:.3f})"
    close(float(table.loc["I(z * 1e+05)", "Line"]["std.error"].strip("()")), errors[2], 0.05)
    assert table.loc["gb", "Line"].tolist() == [""] * 3
    assert table.loc["Std.Errors"].iloc[0, 1:].tolist() == ["IID", "by: firm"]


def test_a_users_text_stays_text_in_every_format():
    fit = lm("y ~ g", D.assign(g=D.g.replace("b", AWKWARD)), contrasts={"g": "contr.SAS"})
    for shown in (
        sl.modelsummary({AWKWARD: fit}, title=AWKWARD, notes=AWKWARD),
        fit.summary(),
        emmeans(fit, "g"),
    ):
        assert "<i>" not in shown.to_html()
        assert r"a\_b\^{}2 \& 5\% " in (latex := shown.to_latex())
        assert not re.search(r"(?<!\\)[_^%$#~|]", latex)
        assert r"a\_b\^2 \& 5% \<i\>\|\*x\*\| \$1 \\ \~\#{}" in shown.to_markdown()
        shown.plot().figure.savefig(io.BytesIO()) if hasattr(shown, "plot") else None
    plt.close("all")


def test_a_table_of_an_aov_has_its_coefficients(d):
    assert str(sl.modelsummary(sl.aov("y ~ g", d))) == str(sl.modelsummary(sl.lm("y ~ g", d)))


@pytest.mark.parametrize("unit", [1e-9, 1e12])
def test_joint_tests_do_not_depend_on_units(unit):
    d = read_mixed()
    plain, scaled = (sl.lm("y ~ g * x", own).joint_tests() for own in (d, d.assign(x=d.x * unit)))
    close(scaled["F.ratio"], plain["F.ratio"], 1e-6)


def test_a_joint_test_across_an_empty_cell_is_no_number():
    d = read_mixed().query("g != 'A' or h != 'lo'")
    with pytest.warns(sl.ModelWarning):
        fit = sl.lm("y ~ g * h", d)
    assert fit.joint_tests("h")["F.ratio"].isna().tolist() == [False, True]


def test_joint_tests_of_many_numbers_are_their_t_tests(rng):
    d = pd.DataFrame(rng.normal(size=(200, 41)), columns=["y", *(f"x{j}" for j in range(40))])
    fit = sl.lm("y ~ .", d)
    close(fit.joint_tests()["p.value"], fit.tidy()["p_value"][1:])


def test_a_joint_test_does_not_count_the_offset():
    fit = sl.glm("count ~ w + offset(log(w))", read_mixed(), sl.poisson)
    close(fit.joint_tests()["p.value"], fit.tidy()["p_value"][1:], 1e-6)


def nested_by_the_data():
    d = read_mixed()
    with pytest.warns(sl.ModelWarning):
        return d, sl.lm("y ~ h + s", d.assign(s=d.h.astype(str) + d.g.astype(str)))


def test_a_joint_test_finds_a_factor_that_only_the_data_nest():
    d, fit = nested_by_the_data()
    close(fit.joint_tests()["F.ratio"], sl.lm("y ~ h / g", d).joint_tests()["F.ratio"])


def test_wald_tests_of_terms_that_overlap_are_refused():
    for kind in (2, 3):
        with pytest.raises(sl.FitError, match="cannot tell these terms apart"):
            sl.Anova(nested_by_the_data()[1], type=kind, white_adjust=True)


def test_wald_tests_allow_an_empty_cell():
    with pytest.warns(sl.ModelWarning):
        fit = sl.lm("y ~ g * h + x", read_mixed().query("g != 'A' or h != 'lo'"))
    close(sl.Anova(fit, vcov=fit.vcov())["F"][:-1], sl.Anova(fit)["F value"][:-1])


def test_a_blank_multivariate_test_points_to_the_univariate_one():
    fit = sl.lm("cbind(x, y, z, w) ~ 1", read_mixed().head(3))
    assert "summary()" in str(sl.Anova(fit, idata={"t": list("abcd")}, idesign="~ t"))


def test_two_repeated_measures_give_the_paired_t_test():
    d = read_mixed()
    found = sl.Anova(sl.lm("cbind(x, y) ~ 1", d), idata={"t": ["a", "b"]}, idesign="~ t")
    p = sl.t_test(d.x, d.y, paired=True).p_value
    close([found.loc["t", "Pr(>F)"], found.summary()["univariate"].loc["t", "Pr(>F)"]], [p, p])


def test_mauchlys_test_holds_its_level(rng):
    def p_value():
        fit = sl.lm("cbind(a, b, c, d) ~ 1", dict(zip("abcd", rng.normal(size=(4, 12)))))
        found = sl.Anova(fit, idata={"t": list("abcd")}, idesign="~ t")
        return found.summary()["sphericity"].loc["t", "p-value"]

    assert stats.kstest([p_value() for _ in range(200)], "uniform").pvalue > 0.01
