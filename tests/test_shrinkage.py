"""Penalised fits, subsets and components, held to their definitions."""

import io
import itertools
import tracemalloc

import dask.dataframe as dd
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import special

import statmodels_lite as sl
from statmodels_lite import (
    FitError,
    ModelError,
    cv_glmnet,
    glmnet,
    lm,
    pcr,
    plsr,
    prcomp,
    regsubsets,
)
from statmodels_lite.engine.rows import Rows

from .conftest import close, read_mixed

D = read_mixed()
TERMS = "poly(x, 2) + z + g + h + gap"
RESPONSES = {"gaussian": "y", "binomial": "ok", "poisson": "count", "multinomial": "size"}
FITTERS = {
    **{
        name: lambda d, name=name, y=y, **k: cv_glmnet(
            f"{y} ~ {TERMS}", d, family=name, alpha=0.6, foldid="w", **k
        )
        for name, y in RESPONSES.items()
    },
    "glmnet": lambda d, **k: glmnet(f"y ~ {TERMS}", d, lambda_=0.05, **k),
    "regsubsets": lambda d, **k: regsubsets(f"y ~ {TERMS}", d, **k),
    "pcr": lambda d, **k: pcr(f"y ~ {TERMS}", d, scale=True, **k),
    "plsr": lambda d, **k: plsr(f"y ~ {TERMS}", d, ncomp=3, **k),
    "prcomp": lambda d, **k: prcomp(f"~ {TERMS}", d, scale=True, **k),
}


def numbers(fit):
    return fit.tidy().select_dtypes("number")


def awkward_problem(seed):
    rng = np.random.default_rng(seed)
    n, p = [(80, 8), (40, 60), (30, 300), (400, 170)][seed % 4]
    x = rng.normal(size=(n, p)) + rng.choice([0, 1, 5]) * rng.normal(size=(n, 1))
    eta = (x[:, 0] - x[:, 1] + x[:, 2] / 2) / x[:, 0].std()
    x[:, 3], x[:, 4], x[:, 5] = x[:, 0], 7, rng.random(n) < 0.1
    family = list(RESPONSES)[seed // 4 % 4]
    y = {
        "gaussian": eta + rng.normal(size=n),
        "binomial": 1.0 * (eta + rng.logistic(size=n) > 0),
        "poisson": rng.poisson(np.exp(eta / 2)),
        "multinomial": np.argsort(np.argsort(eta + rng.normal(size=n))) * 3 // n,
    }[family]
    factors = rng.choice([0.5, 1, 2], p)
    factors[6] = rng.choice([0, 1])
    options = {
        "alpha": rng.choice([1, 1, 0.5, 0.05, 0]),
        "weights": rng.uniform(0.5, 2, n),
        "penalty_factor": factors,
    }
    return x * 10.0 ** rng.integers(-4, 5, p) + rng.choice([0, 100], p), y, family, options


@pytest.mark.parametrize("seed", range(48))
def test_every_point_of_a_path_is_optimal(seed):
    x, y, family, options = awkward_problem(seed)
    fit = glmnet(x, y, family, nlambda=25, **options)
    w, alpha, factors = (
        options["weights"] / options["weights"].sum(),
        options["alpha"],
        options["penalty_factor"],
    )
    factors, varies = factors / factors.mean(), np.ptp(x, axis=0) > 0
    centred = x - w @ x
    spreads = np.where(varies, np.sqrt(w @ centred**2), 1)
    observed = np.eye(3)[y] if family == "multinomial" else y[:, None]
    unit = np.sqrt(w @ (y - w @ y) ** 2) if family == "gaussian" else 1
    for size in fit.lambda_[1:]:
        coefficients = fit.coef(size).to_numpy().reshape(x.shape[1] + 1, -1)
        eta = coefficients[0] + x @ coefficients[1:]
        mean = {
            "binomial": special.expit,
            "poisson": np.exp,
            "multinomial": lambda e: special.softmax(e, 1),
        }
        residuals = (observed - mean.get(family, np.asarray)(eta)) * w[:, None]
        b = coefficients[1:] * spreads[:, None]
        gradient = (centred / spreads * varies).T @ residuals - size * (1 - alpha) * factors[
            :, None
        ] * b / unit
        bound = size * alpha * factors[:, None]
        misses = np.where(b != 0, np.abs(gradient - bound * np.sign(b)), np.abs(gradient) - bound)
        assert max(misses.max(), np.abs(residuals.sum(axis=0)).max()) < 1e-6 * unit
        assert not b[~varies].any()


@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson"])
def test_an_s_beyond_the_path_is_solved(family):
    formula = f"{RESPONSES[family]} ~ {TERMS}"
    fit = glmnet(formula, D, family, alpha=0, offset="k/9")
    close(fit.coef(0), sl.glm(formula, D, family, offset="k/9", epsilon=1e-13).coef(), 1e-6)
    far = fit.lambda_[0] * 3
    close(
        fit.coef(far), glmnet(formula, D, family, alpha=0, lambda_=far, offset="k/9").coef(), 1e-6
    )
    close(fit.update(lambda_=[9, 0.001]).coef(0.3), fit.coef(0.3, exact=True), 1e-6)


@pytest.mark.parametrize("family", RESPONSES)
def test_weights_are_repeated_rows_and_units_do_not_matter(family):
    plain = f"{RESPONSES[family]} ~ x + z + g"
    weighted, long = (
        cv_glmnet(plain, d, family=family, alpha=0.5, foldid="w", **k)
        for d, k in [(D, {"weights": "k - 1"}), (D.loc[D.index.repeat(D.k - 1)], {})]
    )
    close(numbers(weighted), numbers(long), 1e-6)
    far = weighted.update(data=D.assign(x=D.x * 1e3 + 1.7e9, z=D.z * 1e-200))
    close(numbers(far), numbers(weighted), 1e-6)


@pytest.mark.parametrize("name", FITTERS)
def test_every_kind_of_frame_gives_the_same_fit(name):
    fit = FITTERS[name](D)
    for frame in (pl.from_pandas(D), dd.from_pandas(D, 3)):
        if name != "multinomial" or not isinstance(frame, pl.DataFrame):
            close(numbers(FITTERS[name](frame)), numbers(fit), 1e-6)


def test_a_gaussian_path_and_its_folds_read_the_rows_once(monkeypatch):
    passes, fold = [], Rows.fold
    monkeypatch.setattr(Rows, "fold", lambda *given, **k: passes.append(1) or fold(*given, **k))
    fit = cv_glmnet("y ~ x + z + k", dd.from_pandas(pd.concat([D] * 9), 3), seed=1)
    assert len(passes) == 1
    close(fit.cvm[-1], lm("y ~ x + z + k", D).deviance() / 90, 0.03)


@pytest.mark.parametrize("name", FITTERS)
def test_a_saved_fit_answers_as_it_did(name, tmp_path):
    fit = FITTERS[name](D)
    fit.save(tmp_path / "fit.json")
    loaded = sl.load(tmp_path / "fit.json")
    assert (str(loaded), str(loaded.summary())) == (str(fit), str(fit.summary()))
    assert loaded.predict(D).equals(fit.predict(D)) and loaded.tidy().equals(fit.tidy())
    assert loaded.glance().equals(fit.glance()) and "<div" in fit._repr_html_()
    assert fit.predict(D).isna().to_numpy().reshape(90, -1)[:, 0].tolist() == D.gap.isna().tolist()
    assert fit.update("~ . - z").nobs() == 87
    fit.plot().figure.savefig(io.BytesIO())
    plt.close("all")


@pytest.mark.parametrize(
    ("fitter", "predict"),
    [
        (lambda d: cv_glmnet("y ~ x + z + k + g", d, seed=2), lambda m, d: m.predict(d)),
        (
            lambda d: cv_glmnet("ok ~ x + z + k", d, family="binomial", seed=2),
            lambda m, d: m.predict(d, type="class"),
        ),
        (lambda d: regsubsets("y ~ x + z + k + g", d), lambda m, d: m.predict(d)),
        (
            lambda d: pcr("y ~ x + z + k", d, validation="LOO"),
            lambda m, d: m.predict(d, m.rmsep.CV.idxmin()),
        ),
    ],
)
def test_cross_validation_repeats_the_tuning_in_each_fold(fitter, predict):
    result = fitter(D).cross_validate(3, seed=1)
    expected = predict(fitter(D[result.folds != 0]), D[result.folds == 0])
    assert result.predictions[expected.index].tolist() == pytest.approx(expected.tolist())
    assert len(sl.compare({"a": fitter(D), "b": fitter(D)}, k=3, seed=1)) == 2


def test_a_tuned_path_is_a_classifier():
    fit = FITTERS["multinomial"](D)
    close(fit.predict_proba(D[:3]), fit.predict(D[:3], type="response"))
    assert fit.confusion_matrix().table.to_numpy().sum() == 87
    with pytest.raises(FitError, match="many lambdas"):
        fit.glmnet_fit.classify()


@pytest.mark.parametrize("seed", range(12))
def test_the_exhaustive_search_finds_what_listing_every_subset_finds(seed):
    rng = np.random.default_rng(seed)
    n = [50, 50, 8][seed % 3]
    x = rng.normal(size=(n, 10)) + 2 * rng.normal(size=(n, 2)) @ rng.normal(size=(2, 10))
    if seed % 3 == 1:
        x[:, 4], x[:, 7], x[:, 9] = x[:, 0], x[:, 1] - x[:, 2], 3
    y = x[:, :3] @ rng.normal(size=3) * (seed % 2) + rng.normal(size=n)
    x, y = x - x.mean(axis=0), y - y.mean()
    rss = regsubsets(x, y, nvmax=5).summary().rss
    for size in rss.index:
        fits = (
            x[:, own] @ np.linalg.lstsq(x[:, own], y)[0]
            for own in map(list, itertools.combinations(range(10), size))
        )
        close(rss[size], min(np.sum((y - own) ** 2) for own in fits))


@pytest.mark.parametrize("fitter", [pcr, plsr])
def test_all_components_give_least_squares_with_any_constant_or_duplicate(fitter):
    fit, full = (
        fitter("y ~ x + z + g + I(2 * x) + I(0 * x)", D, scale=True, validation="LOO"),
        lm("y ~ x + z + g", D),
    )
    close(fit.predict(ncomp=6), full.fitted())
    close(fit.rmsep.CV[6] ** 2, full.cross_validate("loo").error)
    close(fitter("y ~ x + z + g", D, scale=True).coef(intercept=True, original=True), full.coef())


@pytest.mark.parametrize("as_frame", [False, True])
def test_fifty_thousand_columns_need_no_square_of_them(as_frame, rng):
    x = rng.normal(size=(40, 50_000))
    y, given = 4 * x[:, 7] + rng.normal(size=40), pd.DataFrame(x).add_prefix("V") if as_frame else x
    fit = glmnet(given, y, nlambda=10)
    assert fit.predict(x, fit.lambda_[1], "nonzero") == [f"V{7 + (not as_frame)}"]
    if not as_frame:
        tracemalloc.start()
        close(glmnet(x, y, alpha=0, lambda_=1e-9).predict(x), y, 1e-6)
        close(np.sum(prcomp(x).sdev ** 2), x.var(axis=0, ddof=1).sum())
        assert tracemalloc.get_traced_memory()[1] < 40 * x.nbytes
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            lambda: cv_glmnet("I(firm == 1 & k > 6) ~ x + z", D, family="binomial"),
            "too small for these folds",
        ),
        (
            lambda: regsubsets(np.random.default_rng(1).normal(size=(90, 70)), D.y),
            'method="forward"',
        ),
        (lambda: glmnet("ok ~ x + z", D), "binomial"),
        (lambda: glmnet("I(0 * y + 0.1) ~ x + z", D), "constant"),
        (lambda: glmnet("I(x > 3) ~ x + z", D, "binomial", penalty_factor={"x": 0}), "perfectly"),
        (lambda: glmnet("y ~ x + z", D, penalty_factor={"w": 0}), "labels"),
        (lambda: glmnet("ok ~ x", D, sl.binomial("probit")), "usual links"),
        (lambda: prcomp(D[["x", "g"]]), "g is not numbers"),
        (lambda: pcr("y ~ x + z", D, ncomp=3), "ncomp"),
    ],
)
def test_what_cannot_work_is_refused_with_its_cause(call, message):
    with pytest.raises(ModelError, match=message):
        call()


@pytest.mark.parametrize("family", ["binomial", "multinomial"])
def test_rows_that_are_read_anew_in_each_pass_give_the_same_path(family, monkeypatch):
    fit = FITTERS[family](D, nlambda=6)
    monkeypatch.setattr("statmodels_lite.models.shrinkage.samples._MOST_CACHED_VALUES", 0)
    close(numbers(FITTERS[family](D, nlambda=6)), numbers(fit), 1e-6)
    streamed = fit.glmnet_fit.update(data=dd.from_pandas(D, 2), lambda_=fit.lambda_[3], nlambda=100)
    close(streamed.coef(), fit.coef(fit.lambda_[3]), 1e-6)


@pytest.mark.parametrize("alpha", [0, 0.5, 1])
def test_a_multinomial_path_with_a_separated_class_is_optimal_to_its_end(alpha):
    auto = sl.datasets.load("Auto")
    x = auto[["mpg", "cylinders", "displacement", "horsepower", "weight", "year"]]
    y = np.where(auto.cylinders == 8, 0, auto.origin)
    fit = cv_glmnet(x, y, "multinomial", alpha=alpha, seed=1)
    size = fit.lambda_[-1]
    residuals = pd.get_dummies(y).to_numpy() - fit.predict(x, size, "response").to_numpy()
    scaled = fit.coef(size).to_numpy()[1:] * x.std(ddof=0).to_numpy()[:, None]
    pull = (x / x.std(ddof=0)).T.to_numpy() @ residuals / len(y) - size * (1 - alpha) * scaled
    assert np.abs(pull - size * alpha * np.sign(scaled))[scaled != 0].max() < 1e-6
    assert np.abs(pull).max() < size * alpha + 1e-6


def test_x_and_y_stay_paired():
    x, y, late = D[["x", "z"]], D.y, D.index >= 40
    expected = glmnet("y ~ x + z", D[late], lambda_=0.1)
    fit = glmnet(x[~late], y[~late], lambda_=0.1)
    lazy = dd.from_pandas(D[late], 3)
    for same in (
        fit.update(data=(x[late], y[late])),
        glmnet(x[late].to_numpy(object), y[late], lambda_=0.1),
        glmnet(x=lazy[["x", "z"]], y=lazy.y, lambda_=0.1),
        glmnet(pl.from_pandas(x[late]).lazy(), y[late], lambda_=0.1),
    ):
        close(same.coef().to_numpy(), expected.coef().to_numpy())
    error = sl.compare({"fit": fit}, (x[late].to_numpy(), y[late])).error.item()
    close(error, np.mean((y - fit.predict(x))[late] ** 2))
    for call, message in [
        (lambda: fit.update(data=x[late]), "a pair"),
        (lambda: sl.compare({"fit": fit}, D), "a pair"),
        (lambda: glmnet(x.assign(**{".y": 1}), y), "have a column"),
        (lambda: fit.predict(np.ones((2, 3))), "3 columns"),
        (lambda: glmnet("y ~ z + .", D[["x", "z", "y"]]).predict(x.to_numpy()), "which column"),
        (lambda: glmnet(np.random.default_rng(1).normal(size=(9, 20)), y[:9]).coef(0), "no one"),
    ]:
        with pytest.raises(ModelError, match=message):
            call()


def test_any_two_values_of_y_are_classes():
    x, is_high = D[["x", "z"]], D.y > D.y.median()
    fit = glmnet(x, 2 * is_high - 1, "binomial", lambda_=0.01)
    close(fit.coef(), glmnet(x, is_high, "binomial", lambda_=0.01).coef())
    assert fit.predict(x, [0.01, 0.1], "class").s0.equals(fit.predict(x, type="class").rename("s0"))
    assert fit.confusion_matrix((x, 2 * is_high - 1)).accuracy == fit.confusion_matrix().accuracy


@pytest.mark.parametrize(("fitter", "units"), [(pcr, [1, 1e14]), (plsr, 1e-90), (plsr, 1e90)])
def test_extreme_units_lose_no_component(fitter, units):
    slopes = fitter(D[["x", "z"]] * units, D.y * np.min(units)).coef() * units / np.min(units)
    close(slopes, lm("y ~ x + z", D).coef()[1:], 1e-7)


@pytest.mark.parametrize("family", RESPONSES)
def test_solving_in_the_rows_gives_the_same_wide_path(family, rng, monkeypatch):
    x = rng.normal(size=(90, 400)) + D.z.to_numpy()[:, None]
    options = {
        "alpha": 0.01,
        "nlambda": 12,
        "penalty_factor": {"V2": 0},
        "weights": D.w[:24].to_numpy(),
    }
    by_rows = glmnet(x[:24], D[RESPONSES[family]][:24], family, **options)
    assert by_rows.df[-1] > 3 * 24
    monkeypatch.setattr("statmodels_lite.models.shrinkage.solvers._is_wide", lambda *_: False)
    close(numbers(by_rows), numbers(by_rows.update()), 1e-5)
