"""Closed forms against really refitting, and the rules for comparing models."""

import numpy as np
import pytest

import statmodels_lite as sl
from statmodels_lite import DataError, FitError, ModelWarning, anova, glm, lm
from statmodels_lite.engine.rows import Rows

from .conftest import close


@pytest.mark.parametrize("row", [0, 17, 89])
def test_influence_equals_leaving_the_row_out(row, d):
    fit = lm("y ~ x * g", d, weights="w", offset="z")
    without = fit.update(subset=d.index != row)
    held, change = without.predict(d.loc[[row]], se_fit=True).iloc[0], fit.coef() - without.coef()
    miss, noise = d.y[row] - held["fit"], without.sigma() ** 2 / d.w[row]
    close(fit.dfbeta().loc[row], change)
    close(fit.dfbetas().loc[row], change / fit.summary().std_errors * fit.sigma() / without.sigma())
    close(fit.rstudent()[row], miss / np.sqrt(noise + held["se_fit"] ** 2))
    close(fit.hatvalues()[row], 1 - fit.residuals()[row] / miss)
    close(
        fit.dffits()[row], (fit.fitted()[row] - held["fit"]) / np.sqrt(noise * fit.hatvalues()[row])
    )
    close(fit.cooks_distance()[row], change @ np.linalg.solve(fit.vcov(), change) / fit.rank)
    close(fit.covratio()[row], np.linalg.det(without.vcov()) / np.linalg.det(fit.vcov()))
    close(fit.cross_validate("loo").predictions[row], held["fit"])


def test_a_glms_dfbeta_is_one_scoring_step_without_the_row(d):
    fit = glm("count ~ x + g", d, "poisson", epsilon=1e-14)
    with pytest.warns(ModelWarning, match="converge"):
        stepped = fit.update(subset=d.index != 4, start=fit.coef(), maxit=1)
    close(fit.dfbeta().loc[4], fit.coef() - stepped.coef(), 1e-5)


def test_a_row_of_leverage_one_is_named(d):
    fit = lm("y ~ x + I(z == max(z))", d)
    row = d.z.idxmax()
    assert fit.hatvalues()[row] == 1
    with pytest.warns(ModelWarning, match=f"leverage is 1 in row {row}"):
        assert fit.rstudent().isna().tolist() == (d.index == row).tolist()
    with pytest.raises(FitError, match=f"row {row}"):
        fit.vcov_hc()


def test_rows_of_weight_zero_count_for_nothing(d):
    kept = d.w > 1
    fits = lm("y ~ x + g", d, weights="w - 1"), lm("y ~ x + g", d[kept], weights="w - 1")
    assert len(fits[0].fitted()) == 90
    assert fits[0].rstudent().index.equals(d.index[kept])
    for result in (
        lambda m: m.vcov_hc("HC1"),
        lambda m: m.vcov_hc("HC4"),
        lambda m: m.vcov_cl("firm"),
        lambda m: m.drop1().table,
        lambda m: [
            m.bptest().statistic,
            m.dwtest().p_value,
            m.ncv_test().statistic,
            m.resettest().p_value,
        ],
    ):
        close(*map(result, fits), 1e-6)


def test_vif_of_one_term_and_of_aliased_ones(d):
    close(lm("y ~ x", d).vif(), [1])
    with pytest.warns(ModelWarning):
        fit = lm("y ~ x + z + I(x + z)", d)
    with pytest.raises(FitError, match=r"I\(x \+ z\) depends linearly on x, z"):
        fit.vif()


def test_submodels_of_an_lm_read_no_rows(d, monkeypatch):
    fit = lm("y ~ x * g + z", d)
    monkeypatch.setattr(Rows, "fold", None)
    tables = fit.anova(), fit.anova(type=2), fit.drop1()
    close(
        [tables[0]["Sum Sq"]["x:g"]] * 2,
        [tables[1]["Sum Sq"]["x:g"], tables[2]["Sum of Sq"]["x:g"]],
    )
    assert len(fit.vif()) == 4


def test_fits_that_cannot_be_compared_are_refused(d):
    fit = lm("y ~ x", d)
    for other, words in [
        (lm("y ~ x + gap", d), "90 and 87"),
        (lm("log(y) ~ x + z", d), "responses differ"),
        (lm("y ~ x + z", d, weights="w"), "weights"),
        (glm("y ~ x + z", d, "Gamma"), "family"),
    ]:
        with pytest.raises(sl.ModelError, match=words):
            anova(fit, other)
    with pytest.raises(DataError, match="different rows"):
        anova(lm("y ~ x", d, subset=range(80)), lm("y ~ x + z", d, subset=range(10, 90)))
    with pytest.raises(DataError, match="complete in 87"):
        fit.add1("~ . + gap")


def test_step_keeps_the_rows_when_it_drops_a_term_with_gaps(d):
    best = lm("y ~ x + gap + g", d).step(k=8)
    assert (best.formula, best.nobs()) == ("y ~ x + g", 87)


def test_step_recodes_factors_as_the_smaller_formula_would(d):
    assert lm("y ~ 0 + h + g + x", d).step(k=8).formula == "y ~ g + x - 1"


def test_a_summary_under_another_covariance(d):
    fit = lm("y ~ x + z", d)
    robust = fit.summary(vcov=sl.vcov_hc)
    close(robust.std_errors**2, np.diag(fit.vcov_hc()))
    close(robust.fstatistic["value"], fit.linear_hypothesis(["x", "z"], vcov=sl.vcov_hc)["F"][2])
    with pytest.raises(sl.ModelError, match="vcov"):
        fit.summary(vcov=lm("y ~ x + k", d).vcov())


def test_hypotheses_may_name_any_coefficient(d):
    fit = lm("y ~ poly(x, 2) + I(z^2) * g", d)
    for name, t in fit.summary().coefficients["t value"].items():
        close(fit.linear_hypothesis(f"{name} = 0")["F"][2], t**2)
    with pytest.raises(sl.FormulaError, match="linear"):
        fit.linear_hypothesis("gb * gc = 1")


def test_clusters_may_be_text_arrays_or_several(d):
    fit = lm("y ~ gap", d)
    close(fit.vcov_cl(d.g.to_numpy()), lm("y ~ gap", d.dropna()).vcov_cl("g"))
    for both in (["g", "firm"], d[["g", "firm"]], "~ g + firm"):
        close(
            fit.vcov_cl(both),
            fit.vcov_cl("g") + fit.vcov_cl("firm") - fit.vcov_cl("interaction(g, firm)"),
        )
    with pytest.raises(DataError, match="missing in row 3"):
        lm("y ~ x", d).vcov_cl("gap")


def test_tidy_frames(d):
    fit = glm("ok ~ x", d)
    ratios = fit.tidy(conf_int=True, exponentiate=True)
    close(ratios[["estimate", "conf_low", "conf_high"]], np.exp(np.c_[fit.coef(), fit.confint()]))
    assert fit.glance().columns[:2].tolist() == ["null_deviance", "df_null"]
    linear = lm("y ~ gap", d)
    augmented = linear.augment(d)
    assert augmented.columns.tolist() == [*d.columns, "fitted", "resid"]
    close(augmented["resid"].dropna(), linear.residuals())


def test_equal_sums_do_not_pass_for_the_same_response(d):
    with pytest.raises(DataError, match="responses differ"):
        anova(lm("y ~ x", d), lm("I(-y) ~ x + z", d))
    with pytest.raises(DataError, match="orders"):
        sl.compare({"a": lm("y ~ x", d), "b": lm("y ~ x", d.sort_values("x"))})
    with pytest.raises(DataError, match="responses differ"):
        sl.compare({"a": lm("y ~ x", d), "b": lm("log(y) ~ x", d)}, newdata=d)


def test_a_response_may_be_spelt_in_two_ways(d):
    frame = d.assign(b=1 * d.flag)
    fits = {"glm": glm("b ~ x", frame, "binomial"), "lda": sl.lda("factor(b) ~ x", frame)}
    assert (
        sl.compare(fits, seed=1)["n"].tolist() == sl.compare(fits, frame)["n"].tolist() == [90, 90]
    )


def test_every_fold_predicts_the_same_response(d):
    errors = [lm(f"{y} ~ x", d).cross_validate(5, seed=1).error for y in ("y", "I(y - max(y))")]
    close(*errors)
    split = d.assign(high=d.y > d.y.median())
    close(*(lm(f"{y} ~ x", split).cross_validate(5, 1).delta for y in ("high", "I(y > median(y))")))


def test_cross_validation_carries_arrays_into_the_folds(d):
    given = lm(
        "y ~ other", d, weights=d.w, offset=d.z.to_numpy(), env={"other": d.x}, subset=d.k > 1
    )
    named = lm("y ~ x", d[d.k > 1], weights="w", offset="z")
    close(given.cross_validate(4, seed=1).delta, named.cross_validate(4, seed=1).delta)
