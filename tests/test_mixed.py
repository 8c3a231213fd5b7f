"""Mixed models, held to dense likelihoods and to identities."""

import dask.dataframe as dd
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import integrate, optimize, stats

import statmodels_lite as sl
from statmodels_lite import ModelError, ModelWarning, glmer, lm, lmer

from .conftest import close, read_grouped

D = read_grouped()
SLOPES = "y ~ x + z + (x | firm)"
FITTERS = {
    "slopes": lambda d: lmer(SLOPES, d, weights="w"),
    "crossed": lambda d: lmer("y ~ x + g + gap + (1 | firm) + (1 | k) + (0 + x | firm)", d),
    "nested": lambda d: lmer("y ~ x + (1 | firm/h)", d, False),
    "binomial": lambda d: glmer("cbind(wins, trials - wins) ~ x + (x | firm)", d, "binomial"),
    "poisson": lambda d: glmer("count ~ x + (1 | firm)", d, "poisson", n_agq=5),
}
pytestmark = pytest.mark.filterwarnings("ignore:boundary")


def numbers(fit):
    return np.append(fit.tidy().select_dtypes("number").fillna(0), fit.log_lik())


def dense_deviance(parameters, d=D):
    """Of SLOPES by maximum likelihood, in the order of confint."""
    first, second, correlation, sigma, *fixed = parameters
    covariance = np.outer([first, second], [first, second]) * [[1, correlation], [correlation, 1]]
    x = np.column_stack([np.ones(len(d)), d.x, d.z])
    shared = x[:, :2] @ covariance @ x[:, :2].T * np.equal.outer(*[d.firm.to_numpy()] * 2)
    variance, residuals = shared + sigma**2 * np.eye(len(d)), d.y.to_numpy() - x @ fixed
    spread = np.linalg.slogdet(2 * np.pi * variance)[1]
    return spread + residuals @ np.linalg.solve(variance, residuals)


def test_each_profile_bound_is_where_the_dense_likelihood_falls_enough():
    fit = lmer(SLOPES, D, reml=False)
    best = np.append(fit.var_corr().table.sdcor, fit.fixef())
    close(dense_deviance(best), fit.deviance())
    limits = [(0, None), (0, None), (-1, 1), (0.1, None), *[(None, None)] * 3]
    for j, bounds in enumerate(fit.confint().to_numpy()):
        for bound in bounds:
            own = [*limits[:j], (bound, bound), *limits[j + 1 :]]
            lowest = optimize.minimize(dense_deviance, best, bounds=own, options={"ftol": 1e-13})
            short = stats.chi2.ppf(0.95, 1) - (lowest.fun - fit.deviance())
            assert abs(short) < 1e-4 or (short > 0 and bound in limits[j])


def test_quadrature_gives_the_integral():
    fit = glmer("count ~ x + (1 | firm)", D, "poisson", n_agq=25)
    eta, spread = fit.predict(re_form="NA"), fit.var_corr().table.sdcor.item()

    def likelihood(u, rows):
        logs = stats.poisson.logpmf(rows["count"], np.exp(eta[rows.index] + u))
        return np.exp(logs.sum()) * stats.norm.pdf(u, 0, spread)

    parts = (
        integrate.quad(likelihood, -3, 3, (rows,), epsabs=0, points=[0])[0]
        for _, rows in D.groupby("firm")
    )
    close(np.log(list(parts)).sum(), fit.log_lik(), 1e-7)


def test_a_balanced_design_gives_the_analysis_of_variance(rng):
    d = pd.DataFrame({"id": np.repeat(np.arange(20), 3), "time": list("abc") * 20})
    d["y"] = rng.normal(size=20)[d.id] * 2 + rng.normal(size=60)
    ours = lmer("y ~ time + (1 | id)", d).anova().table.iloc[0]
    theirs = lm("y ~ factor(id) + time", d).anova().table.loc["time"]
    close(ours[["F value", "Pr(>F)", "DenDF"]], [theirs["F value"], theirs["Pr(>F)"], 38], 1e-6)


@pytest.mark.parametrize("name", ["slopes", "binomial"])
@pytest.mark.parametrize(("unit", "origin"), [(1e-8, 0), (1e9, 0), (1, 1e5), (86400, 1.7e9)])
def test_units_and_origins_do_not_matter(name, unit, origin):
    plain, moved = FITTERS[name](D), FITTERS[name](D.assign(x=D.x * unit + origin))
    close(moved.fitted(), plain.fitted(), 1e-5)
    columns = ["Estimate", "Std. Error"]
    close(
        *(f.summary().coefficients.loc["x", columns] * u for f, u in ((moved, unit), (plain, 1))),
        1e-4,
    )
    assert moved.converged
    assert moved.is_singular() == plain.is_singular()


@pytest.mark.parametrize("name", FITTERS)
def test_every_kind_of_frame_and_any_order_give_the_same_fit(name):
    expected = numbers(FITTERS[name](D))
    for same in (
        pl.from_pandas(D),
        dd.from_pandas(D, 4),
        D[::-1],
        D.assign(firm=D.firm.astype(str)),
    ):
        close(numbers(FITTERS[name](same)), expected, 1e-5)


def test_counts_are_repeated_rows():
    long = D.loc[D.index.repeat(D.trials)]
    long = long.assign(won=long.groupby(level=0).cumcount() < long.wins)
    each = glmer("won ~ x + (x | firm)", long, "binomial")
    close(numbers(each)[:-1], numbers(FITTERS["binomial"](D))[:-1], 1e-4)


def test_rows_of_no_weight_are_left_out():
    weighted, kept = lmer(SLOPES, D, weights="1 * (k > 2)"), lmer(SLOPES, D[D.k > 2])
    close(numbers(weighted), numbers(kept), 1e-5)


@pytest.mark.parametrize("name", FITTERS)
def test_a_saved_fit_answers_as_it_did(name, tmp_path):
    fit = FITTERS[name](D)
    fit.save(tmp_path / "fit.json")
    loaded = sl.load(tmp_path / "fit.json")
    assert str(loaded.summary()) == str(fit.summary())
    assert str(loaded.ranef()) == str(fit.ranef())
    assert str(loaded.anova()) == str(fit.anova())
    close(loaded.icc(), fit.icc())
    close(loaded.predict(D).dropna(), fit.predict(D).dropna())


def test_a_new_group_is_refused_or_typical():
    fit, new = FITTERS["crossed"](D), D[:3].assign(firm=99)
    with pytest.raises(ModelError, match="allow_new_levels"):
        fit.predict(new)
    close(fit.predict(new, allow_new_levels=True), fit.predict(new, re_form="~ (1 | k)"))
    close(fit.predict(new.drop(columns=["firm", "k"]), re_form="NA"), fit.predict(re_form="NA")[:3])


def test_a_singular_fit_names_its_boundary():
    flat = D.assign(y=D.y - D.groupby("firm").y.transform("mean"))
    with pytest.warns(ModelWarning, match=r"variance of \(Intercept\) between the levels of firm"):
        fit = lmer("y ~ 1 + (1 | firm)", flat)
    assert fit.is_singular()
    close(fit.summary().coefficients.iloc[0, 1:3], [flat.y.sem(), 89])
    fanned = D.assign(y=np.sin(D.firm) * (1 + D.x) + lm("z ~ factor(firm) * x", D).residuals())
    with pytest.warns(ModelWarning, match=r"correlation of \(Intercept\) and x is 1"):
        lmer("y ~ x + (x | firm)", fanned)


def test_simulated_responses_have_the_fitted_covariance():
    fit = lmer("y ~ x + (1 | firm)", D)
    between, within = fit.var_corr().table.vcov
    found = np.cov(fit.simulate(1500, seed=1))
    same = np.equal.outer(*[D.firm.to_numpy()] * 2) & ~np.eye(len(D), dtype=bool)
    close([found[same].mean(), found.diagonal().mean()], [between, between + within], 0.04)
    close(fit.simulate(1500, seed=1, re_form=None).var(axis=1).mean(), within, 0.02)
    close(fit.icc(), between / (between + within))


def test_marginal_slopes_include_each_groups_own():
    fit = lmer(SLOPES, D)
    slope = fit.coef()["firm"].x[D.firm.astype(str)].mean()
    close(fit.avg_slopes(variables="x").estimate.item(), slope)


def test_a_table_keeps_deviations_on_their_own_scale():
    fit = FITTERS["poisson"](D)
    table = sl.modelsummary({"m": fit}, exponentiate=True).table.query("statistic == 'estimate'")
    cells = table.set_index("term").m
    assert cells["x"] == f"{np.exp(fit.fixef().x):.3f}"
    assert cells["SD (Intercept firm)"] == f"{fit.var_corr().table.sdcor.item():.3f}"


@pytest.mark.parametrize(
    "fitter",
    [
        lambda d: lm("y ~ x", d),
        lambda d: lmer("y ~ x + (1 | firm)", d),
        lambda d: sl.glmnet("y ~ x + z", d, lambda_=0.1),
    ],
)
def test_whole_groups_are_held_out(fitter):
    fit, options = fitter(D), {"allow_new_levels": True} if fitter(D).fitter == "lmer" else {}
    held_out = [fitter(D[D.firm != k]).predict(own, **options) for k, own in D.groupby("firm")]
    error = np.mean((D.y - pd.concat(held_out)) ** 2)
    close(fit.cross_validate("loo", groups="firm").error, error, 1e-6)
    close(sl.compare({"fit": fit}, k="loo", groups=D.firm).error.item(), error, 1e-6)
    folds = fit.cross_validate(4, 1, groups="firm").folds
    assert (folds.groupby(D.firm).nunique().max(), folds.nunique()) == (1, 4)


def test_the_plots_show_each_row_and_each_group():
    fit = FITTERS["slopes"](D)
    close(fit.plot().lines[1].get_xdata(), fit.fitted())
    assert len(fit.ranef().plot().axes) == 2
    plt.close("all")


def test_long_ids_with_a_gap_stay_apart():
    ids = (D.firm + 4 * 10**15).astype("Int64").where(D.k > 1)
    close(
        lmer("y ~ (1 | id)", D.assign(id=ids)).log_lik(),
        lmer("y ~ (1 | firm)", D[D.k > 1]).log_lik(),
    )


AUTUMN = pd.Timestamp("2020-11-01", tz="America/New_York")
MANY = pd.DataFrame(
    {
        "a": np.arange(60_000) % 19_997,
        "b": np.arange(60_000) % 20_011,
        "y": np.sin(np.arange(60_000)),
    }
)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: lm("y ~ x + (1 | firm)", D), "lmer and glmer"),
        (lambda: lmer("y ~ x", D), "random"),
        (lambda: lmer("y ~ x + (1 | one)", D.assign(one=1)), "only the level"),
        (lambda: lmer("y ~ x + (1 | id)", D.assign(id=range(90))), "told from the residuals"),
        (lambda: lmer("y ~ g + (1 | g)", D), "fixed or as random"),
        (lambda: lmer("y ~ (1 | a) + (1 | b)", MANY), "limit"),
        (lambda: glmer("y ~ x + (1 | firm)", D), "needs a family"),
        (lambda: glmer("I(x > 3) ~ x + (1 | firm)", D, "binomial"), "perfectly"),
        (lambda: glmer("ok ~ x + (x | firm)", D, "binomial", n_agq=5), "n_agq"),
        (lambda: sl.aic(lmer(SLOPES, D), lmer("y ~ x + (x | firm)", D)), "REML"),
        (lambda: glmer("I(firm > 5) ~ x + (1 | firm)", D, "binomial"), "both outcomes"),
        (lambda: lmer("I(firm + x) ~ x + (1 | firm)", D), "exactly"),
        (lambda: lmer("y ~ (1 | id)", D.assign(id=(D.firm + 2**60).where(D.k > 1))), "too long"),
        (lambda: lmer("y ~ (1 | t)", D.assign(t=AUTUMN + pd.to_timedelta(D.firm, "h"))), "UTC"),
        (lambda: sl.diagnose(lmer(SLOPES, D)), "lmer"),
        (lambda: lmer(SLOPES, D).cross_validate(13, groups="firm"), "12 groups"),
    ],
)
def test_what_cannot_work_is_refused_with_its_cause(call, message):
    with pytest.raises((ModelError, TypeError), match=message):
        call()


@pytest.mark.parametrize("random", ["(1 | a) + (1 | b)", "(x | a) + (x | b)", "(x | c/a)"])
def test_sparse_and_dense_algebra_agree(random, rng, monkeypatch):
    a, b = rng.integers(300, size=1500), rng.integers(150, size=1500)
    d = pd.DataFrame({"a": a, "b": b, "c": a % 100, "x": rng.normal(size=1500)})
    d["y"] = (
        np.sin(a)
        + np.cos(d.c)
        + np.sin(b)
        + (np.cos(3 * a) + np.cos(b)) * d.x
        + rng.normal(size=1500)
    )

    def found():
        fit = lmer(f"y ~ x + {random}", d)
        return np.append(numbers(fit), fit.ranef().tidy().condsd)

    by_pairs = found()
    monkeypatch.setattr("statmodels_lite.numerics.blocked._MOST_PAIRS", 0)
    close(found(), by_pairs, 1e-5)
    monkeypatch.setattr("statmodels_lite.numerics.blocked._FEW_VALUES", 10**9)
    monkeypatch.setattr("statmodels_lite.numerics.blocked._FEW_EFFECTS", 10**9)
    close(found(), by_pairs, 1e-5)
