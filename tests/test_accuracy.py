"""Hard numerics, against exact arithmetic and invariances."""

from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, special

import statmodels_lite as sl
from statmodels_lite import ModelWarning, binomial, glm, glmer, lm
from statmodels_lite.engine import reweighting, rows
from statmodels_lite.numerics import parallel

from .conftest import close, read_mixed

seeded = settings(derandomize=True, deadline=None, max_examples=15, database=None)
MIXED = read_mixed()


def exact_least_squares(x, y):
    """Coefficients and standard errors, by elimination in rational numbers."""
    x, y = (np.vectorize(Fraction)(np.asarray(a, dtype=object)) for a in (x, y))
    n, p = x.shape
    work = np.column_stack([x.T @ x, x.T @ y, np.eye(p, dtype=int)])
    for j in range(p):
        work[j] /= work[j, j]
        work -= np.outer(work[:, j] * (np.arange(p) != j), work[j])
    residuals = y - x @ work[:, p]
    variances = work[:, p + 1 :].diagonal() * (residuals @ residuals) / (n - p)
    return work[:, p].astype(float), np.sqrt(variances.astype(float))


QUINTIC = "y ~ x + I(x^2) + I(x^3) + I(x^4) + I(x^5)"


@pytest.mark.parametrize(
    ("formula", "start", "noise", "digits"),
    [
        (QUINTIC, 0, 1e-3, 12),
        (QUINTIC, 0, 1e7, 12),
        ("y ~ x + I(x^2)", 2000, 1, 12),
        ("y ~ x", 1.7e9, 1, 12),
        ("y ~ poly(x, 10, raw = TRUE)", 10, 100, 7),
    ],
)
def test_hard_polynomials_keep_their_digits(formula, start, noise, digits, rng):
    steps = np.arange(21.0)
    frame = pd.DataFrame(
        {"x": start + steps, "y": np.polyval(np.ones(6), steps) + rng.normal(0, noise, 21)}
    )
    fit = lm(formula, frame)
    coefficients, errors = exact_least_squares(fit.model_matrix(), frame.y)
    np.testing.assert_allclose(fit.coef(), coefficients, rtol=10.0 ** -(digits + 1))
    np.testing.assert_allclose(fit.summary().std_errors, errors, rtol=10.0**-digits)


@pytest.mark.parametrize("copies", [1, 20_000])
def test_nists_wampler1_is_solved_exactly(copies):
    x = np.tile(np.arange(21.0), copies)
    fit = lm(QUINTIC, {"x": x, "y": np.polyval(np.ones(6), x)})
    np.testing.assert_allclose(fit.coef(), 1, rtol=1e-14)
    assert fit.sigma() < 1e-12


def trips(n, shops, noise):
    """Two timestamps that nearly agree, beside a factor of many levels."""
    rng = np.random.default_rng(1)
    start, seconds = rng.integers(0, 365 * 86_400, n), rng.integers(30, 180, n)
    frame = pd.DataFrame({"start": start, "end": start + seconds, "seconds": seconds})
    return frame.assign(
        shop=pd.Categorical(rng.integers(0, shops, n)),
        cost=seconds / 2 + rng.normal(0, noise, n),
        late=rng.random(n) < seconds / 210,
    )


def assert_same_fit(hard, easy, rows):
    """`end` beside `start` is `seconds` beside `start`, in a far worse parametrisation."""
    tables = (fit.tidy()[["estimate", "std_error"]].iloc[rows] for fit in (hard, easy))
    np.testing.assert_allclose(*tables, rtol=1e-6)
    np.testing.assert_allclose(hard.deviance(), easy.deviance(), rtol=1e-7)
    # A residual of the hard fit is a difference of two terms near 1e7, which doubles round.
    limit = max(1e-6 * np.std(np.ravel(easy.residuals())), 4 * np.spacing(1e7))
    np.testing.assert_allclose(hard.residuals(), easy.residuals(), atol=limit)


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize(
    ("n", "shops", "noise"),
    [(300, 5, 0.5), (31_000, 1_000, 0.5), (200_000, 400, 0.003), (300_000, 2, 1e-4)],
)
def test_least_squares_keeps_its_digits_at_every_size(n, shops, noise, threads, monkeypatch):
    monkeypatch.setattr(parallel, "THREADS", threads)
    frame = trips(n, shops, noise)
    hard, easy = (lm(f"cost ~ start + {name} + shop", frame) for name in ("end", "seconds"))
    assert_same_fit(hard, easy, [0, 2, 3, -1])
    np.testing.assert_allclose(hard.hatvalues(), easy.hatvalues(), rtol=1e-6)
    np.testing.assert_allclose(np.sum(hard.residuals() ** 2), hard.deviance(), rtol=1e-7)


@pytest.mark.parametrize(
    "fitter",
    [
        lambda terms, f: glm(f"late ~ {terms}", f, "binomial"),
        lambda terms, f: glm(f"cost ~ {terms}", f, "Gamma('log')"),
        lambda terms, f: sl.multinom(f"late ~ {terms}", f),
        lambda terms, f: sl.polr(f"cut(cost + 30 * late, 3) ~ {terms}", f),
    ],
)
def test_likelihoods_keep_their_digits_on_wide_designs(fitter):
    frame = trips(20_000, 80, 0.5)
    hard, easy = (fitter(f"start + {name} + shop", frame) for name in ("end", "seconds"))
    assert_same_fit(hard, easy, [2, 3, 40])


@pytest.mark.parametrize("correlation", [0.9, 0.98, 0.998])
@pytest.mark.parametrize("family", ["binomial", "binomial('cloglog')"])
def test_steps_in_single_precision_cost_no_digit(family, correlation, rng, monkeypatch):
    x = (
        rng.normal(size=(6_000, 1)) * correlation**0.5
        + rng.normal(size=(6_000, 70)) * (1 - correlation) ** 0.5
    )
    frame = pd.DataFrame(x).add_prefix("x").assign(y=x[:, 0] + rng.logistic(size=6_000) > 0)
    fast = glm("y ~ .", frame, family).tidy()
    monkeypatch.setattr(reweighting, "_FEWEST_SINGLE_COLUMNS", 10**6)
    careful = glm("y ~ .", frame, family).tidy()
    np.testing.assert_allclose(fast.std_error, careful.std_error, rtol=2e-7)
    np.testing.assert_allclose(fast.statistic, careful.statistic, rtol=0, atol=2e-7)


def test_merged_blocks_of_reflections_equal_exact_arithmetic(rng, monkeypatch):
    monkeypatch.setattr(rows, "BLOCK_ROWS", (7, 7))
    frame = pd.DataFrame({"x": 10 + rng.random(60), "y": rng.normal(size=60)})
    fit = lm("y ~ poly(x, 4, raw = TRUE)", frame)
    assert fit.factor.is_delicate
    coefficients, errors = exact_least_squares(fit.model_matrix(), frame.y)
    np.testing.assert_allclose(fit.coef(), coefficients, rtol=1e-11)
    np.testing.assert_allclose(fit.summary().std_errors, errors, rtol=1e-8)


def test_a_well_conditioned_design_keeps_the_fast_route(d):
    assert not lm("y ~ x + z + g", d).factor.is_delicate
    with pytest.warns(ModelWarning):
        assert not lm("y ~ x + z + I(x - z)", d).factor.is_delicate


ANSWERS = {
    "lm": lambda f, **k: lm("y ~ x * g + z", f, **k).rstudent(),
    "no intercept": lambda f, **k: lm("y ~ 0 + g + x + z", f, **k).hatvalues(),
    "poisson": lambda f, **k: glm("count ~ x + z + g", f, "poisson", **k).cooks_distance(),
    "firth": lambda f, **k: glm("ok ~ x + z", f, method="firth", **k).fitted(),
    "multinom": lambda f, **k: sl.multinom("g ~ x * h + z", f, **k).predict_proba(),
    "lda": lambda f: sl.lda("g ~ x + z + h", f).predict_proba(),
    "qda": lambda f: sl.qda("g ~ x + z", f).predict_proba(),
    "naive_bayes": lambda f: sl.naive_bayes("g ~ x + z + h", f).predict_proba(),
    "knn": lambda f: sl.knn("g ~ x + z", f, 4, scale=True).predict_proba(),
}


@pytest.mark.parametrize("model", ANSWERS)
@seeded
@given(
    st.integers(-250, 250),
    st.integers(-250, 250),
    st.randoms(use_true_random=True) | st.none(),
    st.integers(3, 100),
    st.integers(1, 4),
)
def test_units_order_blocks_and_threads_change_nothing(model, a, b, shuffle, block, threads):
    frame = MIXED.assign(x=MIXED.x * 10.0**a, z=MIXED.z * 10.0**b)
    frame = frame.sample(frac=1, random_state=block) if shuffle else frame
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(rows, "BLOCK_ROWS", (block, block))
        patch.setattr(parallel, "THREADS", threads)
        changed = ANSWERS[model](frame)
    close(changed.sort_index(), ANSWERS[model](MIXED), 1e-6)


@pytest.mark.parametrize("model", ANSWERS)
def test_a_large_offset_changes_nothing(model, d):
    whole = d.assign(x=(100 * d.x).round())
    close(ANSWERS[model](whole.assign(x=whole.x + 1.7e9)), ANSWERS[model](whole), 1e-5)


@pytest.mark.parametrize("family", ["gaussian('log')", "Gamma", "inverse.gaussian", "quasipoisson"])
@pytest.mark.parametrize("unit", [1e-12, 1e12])
def test_the_units_of_the_response_change_no_slope_test(family, unit, d):
    tests = [
        glm("y ~ x + z", d.assign(y=d.y * u), family).summary().coefficients for u in (unit, 1)
    ]
    # The stopping rule leaves each estimate within about a thousandth of its error.
    np.testing.assert_allclose(tests[0].iloc[1:, 2], tests[1].iloc[1:, 2], rtol=0, atol=2e-3)


@pytest.mark.parametrize(
    "fit",
    [
        lambda f, **k: lm("y ~ x + g", f, **k),
        lambda f, **k: glm("ok ~ x + g", f, epsilon=1e-12, **k),
        lambda f, **k: glm("ok ~ x + g", f, method="firth", **k),
        lambda f, **k: sl.multinom("g ~ x + h", f, **k),
    ],
)
@seeded
@given(st.integers(0, 1000))
def test_whole_weights_equal_repeated_rows(fit, seed):
    counts = np.random.default_rng(seed).integers(0, 4, 90)
    weighted, repeated = fit(MIXED, weights=counts), fit(MIXED.loc[MIXED.index.repeat(counts)])
    close(weighted.coef(), repeated.coef(), 1e-5)
    close(weighted.deviance(), repeated.deviance())


@pytest.mark.parametrize(
    ("columns", "words"),
    [
        (lambda d: {"v": d.x / 3 + d.z / 7}, "v depends linearly on x, z"),
        (lambda d: {"v": [0.3, 0.1 + 0.2] * 45}, "v is constant"),
        (lambda d: {"v": 0.0}, "v is constant"),
        (
            lambda d: {"x": 1.7e9 + d.x, "z": 1.7e9 + d.x + d.z / 9, "v": d.z / 9},
            "v depends linearly on x, z",
        ),
    ],
)
@pytest.mark.parametrize(
    "fitter", [lambda f: lm("y ~ x + z + v + k", f), lambda f: glm("ok ~ x + z + v + k", f)]
)
def test_an_aliased_column_is_named_and_changes_nothing_else(fitter, columns, words, d):
    with pytest.warns(ModelWarning, match=words):
        fit = fitter(d.assign(**columns(d)))
    assert np.isnan(fit.coef()["v"])
    close(fit.coef().drop("v"), fit.update("~ . - v").coef(), 1e-6)


def test_more_columns_than_rows_interpolates(rng):
    frame = pd.DataFrame(rng.random((6, 11))).add_prefix("v")
    with pytest.warns(ModelWarning, match="aliased"):
        fit = lm("v0 ~ .", frame)
    close(fit.fitted(), frame.v0)
    assert "ALL 6 residuals are 0" in str(fit.summary())


def test_coded_factors_equal_dense_least_squares(rng):
    n = 6000
    frame = pd.DataFrame({name: rng.normal(size=n) for name in "xzy"})
    frame = frame.assign(
        a=pd.Categorical(rng.integers(30, size=n)), b=pd.Categorical(rng.integers(6, size=n))
    )
    fit = lm(
        "y ~ a * b + poly(x, 2):b + z * a", frame, weights="abs(z)", contrasts={"b": "contr.sum"}
    )
    root = np.sqrt(frame.z.abs().to_numpy())
    basis, upper = np.linalg.qr(fit.model_matrix().to_numpy() * root[:, None])
    close(fit.coef(), np.linalg.solve(upper, basis.T @ (frame.y * root)), 1e-7)
    close(fit.hatvalues(), np.sum(basis**2, axis=1))


LOG_CHANCES = {
    "logit": lambda eta: (special.log_expit(eta), special.log_expit(-eta)),
    "probit": lambda eta: (special.log_ndtr(eta), special.log_ndtr(-eta)),
    "cloglog": lambda eta: (np.log(-np.expm1(-np.exp(eta))), -np.exp(eta)),
}


def with_a_stray_row(far):
    rng = np.random.default_rng(1)
    d = pd.DataFrame({"x": rng.normal(size=4000), "g": rng.integers(20, size=4000)})
    d["y"] = 1.0 * (rng.logistic(size=4000) < 2 * d.x + rng.normal(size=20)[d.g])
    d.loc[0, ["x", "y"]] = far, float(far < 0)
    return d


@pytest.mark.parametrize("far", [10, -30, 100])
@pytest.mark.parametrize("link", LOG_CHANCES)
def test_a_row_that_is_missed_beyond_rounding_counts_in_full(link, far):
    d = with_a_stray_row(far)

    def deviance(intercept, slope):
        return -2 * np.where(d.y == 1, *LOG_CHANCES[link](intercept + slope * d.x)).sum()

    def least(slope):
        return optimize.minimize_scalar(deviance, (-0.5, 0.5), args=(slope,)).fun

    fit = glm("y ~ x", d, binomial(link))
    slope, lowest = fit.coef().x, fit.deviance()
    close([deviance(*fit.coef()), -2 * fit.log_lik(), (fit.residuals() ** 2).sum()], [lowest] * 3)
    assert least(0.999 * slope) > lowest < least(1.001 * slope)
    rises = [least(bound) - lowest for bound in fit.confint().loc["x"]]
    close(rises, [special.ndtri(0.975) ** 2] * 2, 1e-3)


@pytest.mark.parametrize("link", LOG_CHANCES)
def test_a_mixed_model_of_alike_groups_counts_that_row_as_glm_does(link):
    d = with_a_stray_row(30)
    d = pd.concat([d.assign(g=g) for g in "abc"], ignore_index=True)
    with pytest.warns(ModelWarning, match="singular"):
        fit = glmer("y ~ x + (1 | g)", d, binomial(link))
    plain = glm("y ~ x", d, binomial(link), epsilon=1e-12)
    close(fit.log_lik(), plain.log_lik())
    close(fit.confint("x"), plain.confint("x"), 1e-3)


def test_a_count_whose_mean_underflows_counts_in_full():
    rng = np.random.default_rng(2)
    d = pd.DataFrame({"x": rng.normal(size=20_000)})
    d["y"] = rng.poisson(np.exp(1 - d.x))
    d.loc[0] = 999, 1
    fit = glm("y ~ x", d, "poisson")
    eta = fit.predict()
    close(fit.log_lik(), (d.y * eta - np.exp(eta) - special.gammaln(d.y + 1)).sum())
