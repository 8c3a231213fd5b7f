"""R code as it is typed: what R cannot check of lookups, `aov` and the classical tests."""

import itertools
import pickle
import subprocess
import sys

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats

import statmodels_lite as sl
from statmodels_lite import ModelError, ModelWarning, aov, lm, manova
from statmodels_lite.numerics.multiplicity import range_quantile, range_tail

from .conftest import close


@pytest.mark.parametrize("frame", [lambda d: d, pl.from_pandas, lambda d: dict(d.items())])
def test_a_fit_by_lookups_does_all_that_a_plain_one_does(frame, d, tmp_path):
    typed, plain = lm("d$y ~ d$gap + d$g", env={"d": frame(d)}), lm("y ~ gap + g", d)
    close(typed.vcov_cl("d$firm"), plain.vcov_cl("firm"))
    close(typed.cross_validate(5, 1).error, plain.cross_validate(5, 1).error)
    close(typed.add1("~ . + d$x").table, plain.add1("~ . + x").table)
    close(typed.diagnose()["p_value"], plain.diagnose()["p_value"])
    typed.save(path := tmp_path / "m.json")
    assert str(sl.load(path).summary()) == str(typed.summary())


def test_a_column_of_a_matrix_predicts_from_a_new_matrix(d):
    matrix = d[["x", "z"]].to_numpy()
    fit = lm("y ~ X[, 2]", env={"y": d.y, "X": matrix, "np": np})
    close(fit.predict({"X": matrix[:3]}), lm("y ~ z", d).fitted()[:3])


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda d: lm("y ~ x"), "env="),
        (lambda d: lm("d$y ~ d$x", d), "env="),
        (lambda d: lm("d$y ~ d$xx", env={"d": d}), "not among"),
        (lambda d: lm("d$y ~ d[, 0]", env={"d": d}), "from 1"),
        (lambda d: lm("d$y ~ .", env={"d": d}), "needs data"),
        (lambda d: lm("d$y ~ e$x", env={"d": d, "e": d[::-1]}), "index"),
        (lambda d: lm("y[-1] ~ x", d), "89 values"),
        (lambda d: lm("y ~ fitted(x)", d), "takes a fit"),
        (lambda d: lm("y ~ m$save", d, env={"m": lm("y ~ x", d)}), "no component"),
        (lambda d: lm("y ~ d$to_csv", d, env={"d": d}), "not among"),
        (lambda d: lm("y ~ log(, 2)", d), "missing"),
        (lambda d: lm("d$y ~ d$x", env={"d": d}).predict(d), "plain names"),
        (lambda d: lm("diff(y) ~ diff(x)", dd.from_pandas(d, 2)), "all rows"),
        (lambda d: sl.lda(d[["x", "z"]], d.g[::-1]), "index"),
        (lambda d: aov("y ~ g + Error(firm)", d), r"factor\(firm\)"),
        (lambda d: aov("y ~ g * Error(h)", d), "one Error"),
        (lambda d: aov("y ~ k", d).tukey_hsd(), "factor"),
        (lambda d: sl.cross_validate(aov("y ~ g + Error(h)", d)), "no predictions"),
        (lambda d: manova("cbind(y, x, y + x) ~ g", d).summary(), "collinear"),
        (lambda d: manova("y ~ g", d), "Several"),
        (lambda d: sl.t_test("y ~ g", d), "two groups"),
        (lambda d: sl.t_test("y ~ h", d, paired=True), "pairs"),
        (lambda d: sl.t_test(d.y, d.x[::-1], paired=True), "index"),
        (lambda d: sl.t_test(d.y.values, d.x.values[1:], paired=True), "as many"),
        (lambda d: sl.t_test(d.y.astype(str)), "labels"),
        (lambda d: sl.t_test([0.1] * 9), "constant"),
        (lambda d: sl.t_test([1], [2, 3]), "needs 2"),
        (lambda d: sl.t_test([1, 2, np.inf]), "infinite"),
        (lambda d: sl.t_test(d.y, subset="k > 2"), "formula"),
        (lambda d: sl.var_test([0.1] * 9, d.y), "constant"),
        (lambda d: sl.cor_test(d.y, 0 * d.y), "constant"),
        (lambda d: sl.cor_test("y ~ x", d), "no response"),
        (lambda d: sl.wilcox_test([1, 1], [1, 1]), "tied"),
        (lambda d: sl.kruskal_test([[1, 1], [1]]), "tied"),
        (lambda d: sl.bartlett_test([[1, 2], [1]]), "one row"),
        (lambda d: sl.bartlett_test([[1, 2], [0.1] * 3]), "constant"),
        (lambda d: sl.levene_test("y ~ k", d), "factor"),
        (lambda d: sl.shapiro_test(np.arange(5_001)), "5,000"),
        (lambda d: sl.chisq_test(pd.crosstab(d.g, d.h, margins=True)), "totals"),
        (lambda d: sl.chisq_test([[1, 0], [2, 0]]), "all zero"),
        (lambda d: sl.chisq_test([3, 4], p=[0.5, 0.6]), "rescale_p"),
        (lambda d: sl.fisher_test([[1.5, 2], [3, 4]]), "whole"),
        (lambda d: sl.fisher_test(np.arange(36).reshape(6, 6) * 99), "simulate"),
        (lambda d: sl.p_adjust([0.1, 2]), "between"),
        (lambda d: sl.chisq_test(pl.from_pandas(d)["k"].value_counts()), "labels"),
        (lambda d: sl.chisq_test(d.g.value_counts(ascending=True), p=[0.2, 0.3, 0.5]), "dict"),
        (lambda d: sl.fisher_test([[5e9, 4e9], [4e9, 3e9]]), "too large"),
        (lambda d: sl.chisq_test([[5e9, 4e9], [4e9, 3e9]], simulate_p_value=True), "at most"),
    ],
)
def test_a_message_names_the_cause(call, words, d):
    with pytest.raises(ModelError, match=words):
        call(d)


@pytest.mark.parametrize(
    ("name", "advice"),
    [("fit", "leave out"), ("params", "coef"), ("linear_predictors", "linear.predictors")],
)
def test_a_name_from_elsewhere_says_what_to_write(name, advice, d):
    with pytest.raises(AttributeError, match=advice):
        getattr(sl.glm("ok ~ x", d), name)


@pytest.mark.parametrize(
    "call",
    [
        lambda d: aov("y ~ g * h + gap", d),
        lambda d: aov("y ~ g * h + gap + Error(factor(firm))", d),
        lambda d: aov("cbind(y, x) ~ g", d),
        lambda d: manova("cbind(y, x) ~ g + poly(z, 2)", d),
        lambda d: lm("cbind(y, gap) ~ g + offset(z)", d, weights="w"),
    ],
)
def test_an_analysis_of_variance_is_one_on_every_frame_and_once_saved(call, d, tmp_path):
    fit = call(d)
    fit.save(path := tmp_path / "m.json")
    frames = dd.from_pandas(d, 3), pl.from_pandas(d).lazy()
    for other in (sl.load(path), pickle.loads(pickle.dumps(fit)), fit.update(), *map(call, frames)):
        assert (str(other), str(other.summary())) == (str(fit), str(fit.summary()))
        pd.testing.assert_frame_equal(other.tidy(), fit.tidy())


def test_strata_and_manova_keep_their_digits(d):
    far = d.assign(y=d.y + 1e7 + 1e4 * d.firm, x=d.x + 1e9)
    within = (aov("y ~ g + x + Error(factor(firm))", f).summary()["Within"].table for f in (far, d))
    close(*within, 1e-6)
    close(*(manova("cbind(z, x) ~ g", f).summary().table for f in (far, d)), 1e-5)


def test_repeated_measures_of_two_levels_are_a_paired_test(d):
    long = d[["x", "y"]].melt(ignore_index=False).reset_index(names="id")
    table = aov("value ~ variable + Error(factor(id))", long).summary()["Error: Within"]
    close(table["Pr(>F)"].iloc[:1], [sl.t_test(d.x, d.y, paired=True).p_value])


def test_tukey_warns_of_imbalance_and_draws(d):
    with pytest.warns(ModelWarning, match="not balanced"):
        result = aov("y ~ g + h", d).tukey_hsd()
    assert [len(ax.get_yticks()) for ax in result.plot().axes] == [3, 1]
    assert result.tidy().term.tolist() == ["g", "g", "g", "h"]


@pytest.mark.parametrize("df", [1, 3, 40, 1e6])
def test_the_range_of_two_means_is_students_t(df):
    q = np.array([0.1, 2, 5, 9])
    close(range_tail(q, 2, df) / stats.t.sf(q / 2**0.5, df), np.full(4, 2), 1e-6)
    close(
        [range_quantile(0.9, 50, min(df, 99))],
        [stats.studentized_range.ppf(0.9, 50, min(df, 99))],
        1e-6,
    )


@pytest.mark.parametrize("seed", range(4))
def test_fishers_test_of_a_wide_table_counts_every_rarer_one(seed):
    table = np.random.default_rng(seed).integers(1, 5, (2, 4))
    totals, top = table.sum(axis=0), table[0].sum()
    rows = [row for row in itertools.product(*map(range, totals + 1)) if sum(row) == top]
    chances = stats.multivariate_hypergeom.pmf(rows, totals, top)
    limit = stats.multivariate_hypergeom.pmf(table[0], totals, top) * (1 + 1e-9)
    exact = chances[chances <= limit].sum()
    close([sl.fisher_test(table).p_value, sl.fisher_test(table.T).p_value], [exact, exact])
    simulated = sl.fisher_test(table, simulate_p_value=True, b=20_000, seed=seed).p_value
    assert abs(simulated - exact) < 4 * 0.5 / 20_000**0.5


def test_shares_are_matched_by_label(d):
    counts, shares = d.g.value_counts(), {"c": 0.5, "b": 0.3, "A": 0.2}
    close(sl.chisq_test(counts, p=shares)["expected"], 90 * pd.Series(shares)[counts.index])


def test_counts_by_two_factors_are_a_table(d):
    close([sl.chisq_test(d[["g", "h"]].value_counts()).p_value], [sl.chisq_test(d.g, d.h).p_value])


def test_a_correlation_has_no_units(d):
    close(sl.cor_test(d.x * 1e-200, d.y * 1e200).estimate, sl.cor_test(d.x, d.y).estimate)


def test_a_test_is_one_from_a_formula_or_vectors_of_any_kind(d):
    expected = sl.t_test("gap ~ h", d).tidy().iloc[:, :8]
    for kind in (lambda v: v, list, pl.from_pandas, lambda v: v.astype("Float64")):
        found = sl.t_test(kind(d.gap[d.h == "hi"]), kind(d.gap[d.h == "lo"]))
        pd.testing.assert_frame_equal(found.tidy().iloc[:, :8], expected)


def test_importing_loads_no_slow_part_of_scipy():
    code = "import sys, statmodels_lite; sys.exit('scipy.stats' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.parametrize(
    ("formula", "rows"),
    [
        ("y[k == 4] ~ x[k == 4]", lambda d: d[d.k == 4]),
        ("y[90:1] ~ x[90:1]", lambda d: d[::-1]),
        ("d$y[-1] ~ d$x[-1]", lambda d: d[1:]),
        ("diff(y) ~ diff(x)", lambda d: d[["x", "y"]].diff()[1:]),
    ],
)
def test_selected_rows_keep_their_labels(formula, rows, d):
    named = d.rename(index="row {}".format)
    found = lm(formula, named, env={"d": named}).residuals()
    pd.testing.assert_series_equal(found, lm("y ~ x", rows(named)).residuals())


@pytest.mark.parametrize(
    ("one", "other"),
    list(itertools.permutations(["y ~ g", "y ~ g + Error(h)", "cbind(y, x) ~ g"], 2)),
)
def test_update_gives_the_kind_of_fit_that_its_formula_asks_for(one, other, d):
    fit = aov(one, d).update(other)
    assert (str(fit), str(fit.summary())) == (str(aov(other, d)), str(aov(other, d).summary()))


def test_several_responses_are_cross_validated_on_the_same_folds(d):
    found = sl.cross_validate(lm("cbind(y, x) ~ g", d), 5, seed=1)
    close(
        [r.error for r in found.values()],
        [lm(f"{v} ~ g", d).cross_validate(5, 1).error for v in "yx"],
    )


def test_part_of_a_basis_is_computed_on_many_rows(d):
    many = pd.concat([d] * 30, ignore_index=True)
    fit = lm("y ~ poly(x, 2)[, 1] + rowSums(poly(x, 2))", many)
    close(fit.fitted(), lm("y ~ poly(x, 2)", many).fitted())
