"""What must not matter, for every model and for every question that it answers."""

import threading
import time

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import stats

import statmodels_lite as sl
from statmodels_lite.engine import factor, layout, prepare, rows
from statmodels_lite.inference.capabilities import classes_of
from statmodels_lite.numerics import parallel, tolerances

from .conftest import close, read_mixed
from .models import MODELS, WEIGHTED

D = read_mixed().drop(columns=["size", "gap"])

# Answers about the whole fit, which neither the order of the rows nor their home may change.
WHOLE = {
    "coef": lambda m: m.coef(),
    "vcov": lambda m: m.vcov(),
    "confint": lambda m: m.confint("x"),
    "tidy": lambda m: m.tidy().select_dtypes("number"),
    "glance": lambda m: m.glance(),
    "anova": lambda m: m.anova().table,
    "drop1": lambda m: m.drop1(test="Rao").table,
    "add1": lambda m: m.add1("~ . + w", test="Chisq").table,
    "step": lambda m: m.step().steps["AIC"],
    "lrtest": lambda m: m.lrtest("z").table,
    "waldtest": lambda m: m.waldtest("z", vcov=sl.vcov_hc).table,
    "vcov_cl": lambda m: m.vcov_cl("firm + w:h", "HC2" if hasattr(m, "dffits") else "HC1"),
    "vif": lambda m: m.vif(),
    "resettest": lambda m: [m.resettest().p_value],
    "outlier_test": lambda m: m.outlier_test().table,
    "diagnose": lambda m: m.diagnose().table.drop("correlated errors").p_value,
    "confusion_matrix": lambda m: m.confusion_matrix().table if classes_of(m) else [0],
}
PER_ROW = {
    "fitted": lambda m: m.fitted(),
    "residuals": lambda m: m.residuals(),
    "rstudent": lambda m: m.rstudent(),
    "dfbetas": lambda m: m.dfbetas(),
    "predict_proba": lambda m: m.predict_proba() if classes_of(m) else m.fitted(),
}


def answers(fit, questions=WHOLE | PER_ROW):
    found = {name: ask(fit) for name, ask in questions.items() if hasattr(fit, name)}
    return dask.compute(found)[0]


EXPECTED = {name: answers(fitter(D)) for name, fitter in MODELS.items()}


def assert_same(found, expected, rtol=1e-5):
    for name, answer in found.items():
        try:
            close(answer.sort_index() if name in PER_ROW else answer, expected[name], rtol)
        except AssertionError as error:
            raise AssertionError(f"{name}: {error}") from None


FRAMES = {
    "shuffled rows and columns": lambda: D.sample(frac=1, random_state=1).iloc[:, ::-1],
    "polars": lambda: pl.from_pandas(D),
    "lazy polars": lambda: pl.from_pandas(D).lazy(),
    "arrow": lambda: pa.table(D),
    "records": lambda: D.to_dict("records"),
    "record array": lambda: D.to_records(index=False),
    "dict of dicts": lambda: D.to_dict(),
    "dict of polars series": lambda: pl.from_pandas(D).to_dict(),
    "dask": lambda: dd.from_pandas(D, npartitions=2),
}


@pytest.mark.parametrize(
    ("model", "frame"), [(m, f) for m in MODELS for f in FRAMES if (m, f) != ("knn", "dask")]
)
def test_every_frame_gives_one_answer(model, frame):
    with dask.config.set(scheduler="sync"):
        assert_same(answers(MODELS[model](FRAMES[frame]())), EXPECTED[model])


ROUTES = {
    "small blocks on threads": [(rows, "BLOCK_ROWS", (13, 13)), (parallel, "THREADS", 3)],
    "factors as codes": [
        (prepare, "_FEWEST_ROWS_FOR_CODES", 0),
        (layout, "_FEWEST_CODED_COLUMNS", 1),
    ],
    "merged reflections": [
        (rows, "BLOCK_ROWS", (13, 13)),
        (tolerances, "INFLATION", 0),
        (tolerances, "EXACTING_INFLATION", 0),
    ],
    "single precision": [("statmodels_lite.engine.reweighting._FEWEST_SINGLE_COLUMNS", 1)],
}


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("model", MODELS)
def test_every_route_gives_one_answer(model, route, monkeypatch):
    for change in ROUTES[route]:
        monkeypatch.setattr(*change)
    assert_same(answers(MODELS[model](D)), EXPECTED[model])


@pytest.mark.parametrize("model", WEIGHTED)
def test_recomputed_weak_columns_give_the_answer_of_reflections(model, monkeypatch):
    frame, terms = D.assign(near=D.x + D.z / 1e4), "x + near + h + factor(w)"
    expected = answers(MODELS[model](frame, terms), PER_ROW | {"vcov": WHOLE["vcov"]})
    monkeypatch.setattr(factor, "_SMALL_WORK", 0)
    monkeypatch.setattr(factor.Reduced, "of", None)
    monkeypatch.setattr(prepare, "_FEWEST_ROWS_FOR_CODES", 0)
    monkeypatch.setattr(layout, "_FEWEST_CODED_COLUMNS", 1)
    assert_same(answers(MODELS[model](frame, terms), PER_ROW | {"vcov": WHOLE["vcov"]}), expected)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("order", [[2, 0, 1, 3], [3, 2, 1, 0]])
def test_the_order_and_names_of_levels_change_no_prediction(model, order):
    levels = np.array(list("pqrs"))
    frames = [D.assign(f=pd.Categorical.from_codes(D.w - 1, levels))]
    frames.append(
        D.assign(
            f=frames[0].f.cat.reorder_categories(levels[order]).cat.rename_categories(str.upper)
        )
    )
    questions = {name: PER_ROW[name] for name in ("fitted", "predict_proba")}
    first, second = (answers(MODELS[model](frame, "x + f"), questions) for frame in frames)
    assert_same(first, second)


def table_and_long(seed):
    table = D.assign(n=np.random.default_rng(seed).integers(0, 4, 90))
    return table, table.loc[table.index.repeat(table.n)].drop(columns="n")


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("model", WEIGHTED)
def test_counts_equal_repeated_rows(model, seed):
    table, long = table_and_long(seed)
    counted, repeated = MODELS[model](table, weights="n"), MODELS[model](long)
    questions = [lambda m: m.coef(), lambda m: m.deviance(), lambda m: m.vcov_cl("firm", "HC0")]
    if model != "lm":
        questions += [
            lambda m: m.vcov(),
            lambda m: m.aic(),
            lambda m: m.confint("x"),
            lambda m: m.drop1(test="Rao").table,
        ]
    if model in ("multinom", "polr", "tobit"):
        questions += [lambda m: m.bic(), lambda m: m.aicc(), sl.vcov_hc, lambda m: m.vcov_hc("HC1")]
    if classes_of(counted):
        event = counted.classes[1]
        questions += [
            lambda m: m.confusion_matrix().table,
            lambda m: m.confusion_matrix(long).table,
            lambda m: m.confusion_matrix(table, weights="n").table,
            lambda m: m.roc(positive=event).auc_ci(),
            lambda m: m.cross_validate(5, seed=1).error,
            lambda m: sl.compare({"m": m}, k=5, seed=2),
        ]
        close(counted.confusion_matrix(table).table, repeated.confusion_matrix().table)
        close(sl.compare({"m": counted}, table), sl.compare({"m": repeated}, long), 1e-5)
    for question in questions:
        close(question(counted), question(repeated), 2e-5)


def test_weights_that_are_not_whole_are_sampling_weights_in_a_sandwich():
    fits = (
        sl.multinom("ok ~ x", D, weights="w/3"),
        sl.glm("ok ~ x", D, "quasibinomial", weights="w/3"),
    )
    for kind in ("HC1", "HC3"):
        close(*(fit.vcov_hc(kind) for fit in fits), 1e-4)


def test_leaving_one_case_out_of_a_table_equals_the_long_data():
    table = D.assign(x=D.x.round()).groupby(["x", "ok"]).size().rename("n").reset_index()
    long = table.loc[table.index.repeat(table.n)]
    counted, repeated = sl.glm("ok ~ x", table, weights="n"), sl.glm("ok ~ x", long)
    for cost in (None, lambda y, p: np.mean(abs(y - p))):
        results = [fit.cross_validate("loo", cost=cost) for fit in (counted, repeated)]
        close(*([result.error, *result.delta] for result in results), 1e-6)
    close(*(sl.compare({"m": fit}, k="loo") for fit in (counted, repeated)), 1e-6)


def test_a_response_of_counts_equals_one_row_for_each_case():
    wide = pd.crosstab(D.w, D.g).reset_index()
    counted, long = sl.multinom("cbind(A, b, c) ~ w", wide), sl.multinom("g ~ w", D)
    for question in (sl.coef, sl.vcov, sl.aic, sl.bic, lambda m: m.confusion_matrix().table):
        close(question(counted), question(long), 1e-5)
    shares = sl.glm("wins/trials ~ x", D, sl.binomial, weights="trials")
    pairs = sl.glm("cbind(wins, trials - wins) ~ x", D)
    assert shares.confusion_matrix().table.equals(pairs.confusion_matrix().table)
    close(shares.roc().auc, pairs.roc().auc)


@pytest.mark.parametrize("model", WEIGHTED)
def test_rows_of_weight_zero_count_for_nothing(model):
    is_spoilt = D.index % 9 == 0
    spoilt = D.assign(x=D.x.mask(is_spoilt, 60), n=1.0 - is_spoilt)
    weighted, without = MODELS[model](spoilt, weights="n"), MODELS[model](D[~is_spoilt])
    questions = {
        k: ask for k, ask in WHOLE.items() if k not in ("anova", "diagnose", "add1", "resettest")
    }
    questions["cross_validate"] = lambda m: [m.cross_validate(4, seed=1).error]
    assert_same(answers(weighted, questions), answers(without, questions), 1e-4)


def test_weights_count_in_plain_vectors():
    table, long = table_and_long(0)
    for ask in (
        lambda f, **k: sl.roc(f.ok, f.x, **k).curve,
        lambda f, **k: sl.roc(f.ok, -f.x, direction="auto", **k).auc_ci(),
        lambda f, **k: sl.confusion_matrix(f.x > 4, f.ok == "yes", **k).table,
    ):
        close(ask(table, weights=table.n), ask(long))


def test_add1_of_glm_nb_holds_theta(d):
    fit = sl.glm_nb("I(count * k) ~ g", d)
    held = sl.glm(fit.formula, d, sl.negative_binomial(fit.theta))
    close(*(each.add1("~ . + x + k")["Deviance"] for each in (fit, held)), 1e-6)


@pytest.mark.parametrize("start", [None, 0.5, 1e9])
def test_glm_nb_finds_the_higher_of_two_peaks(start):
    y, g = (
        np.array([0, 0, 0, 0, 1, 2, 9, 15, 30, 0, 0, 1, 0, 22, 3, 1000, 1010]),
        [0] * 15 + [1] * 2,
    )
    mu, thetas = pd.Series(y).groupby(g).transform("mean").to_numpy(), np.geomspace(0.1, 1e5, 9_999)
    heights = stats.nbinom.logpmf(y[:, None], thetas, thetas / (thetas + mu[:, None])).sum(axis=0)
    fit = sl.glm_nb("y ~ g", {"y": y, "g": g}, init_theta=start)
    close([fit.theta, fit.log_lik()], [thetas[heights.argmax()], heights.max()], 1e-3)


@pytest.mark.parametrize(("variance", "other"), [("mu", "constant"), ("mu^2", "mu")])
def test_a_quasi_fit_to_one_factor_gives_the_group_means(variance, other):
    seats = sl.datasets.load("Carseats")
    fit = sl.glm("Advertising ~ US", seats, sl.quasi("log", variance))
    close(fit.fitted(), seats.groupby("US", observed=True).Advertising.transform("mean"), 1e-5)
    with pytest.raises(sl.ModelError, match="one family"):
        sl.anova(fit, sl.glm("Advertising ~ US + Age", seats, sl.quasi("log", other)))


def test_the_scale_of_sampling_weights_changes_no_robust_test(d):
    fits = (sl.polr("size ~ x", d, weights=weights) for weights in ("y", "y / sum(y)"))
    close(*(fit.coeftest(sl.vcov_hc).table for fit in fits), 1e-6)
    close(*(sl.roc(d.ok, d.x, weights=w).auc_ci() for w in (None, np.full(len(d), 0.01))))


def test_a_frequency_table_has_the_outliers_of_the_long_data(rng):
    long = pd.DataFrame({"x": rng.integers(0, 5, 1_000)})
    long["y"] = rng.random(1_000) < 1 / (1 + np.exp(1 - 0.3 * long.x))
    table = long.value_counts().reset_index(name="n")
    short = sl.glm("y ~ x", table, "binomial", weights="n")
    assert short.diagnose().flagged == []
    close(*(f.outlier_test()["rstudent"] for f in (short, sl.glm("y ~ x", long, "binomial"))), 1e-5)


@pytest.mark.parametrize(
    "statistic",
    [
        lambda m: m.vcov_cl("g + t"),
        lambda m: m.newey_west(),
        lambda m: m.newey_west(700, False),
        lambda m: [m.dwtest().statistic, m.dwtest().p_value],
        lambda m: m.cross_validate("loo").delta,
        lambda m: m.cross_validate("loo", cost=lambda y, p: np.abs(y - p).mean()).delta,
    ],
)
def test_sparse_rows_give_what_dense_ones_do(statistic, rng, monkeypatch):
    d = pd.DataFrame({"g": rng.integers(40, size=2100).astype(str), "t": np.arange(2100) // 3})
    d["x"], d["y"], d["w"] = rng.random((3, 2100))
    monkeypatch.setattr("statmodels_lite.inference.clusters._MOST_VALUES_A_PASS", 0)
    fit = sl.lm("y ~ x * factor(g)", d, weights="w")
    assert fit.factor.is_sparse
    monkeypatch.setattr("statmodels_lite.engine.prepare._FEWEST_ROWS_FOR_CODES", 10**9)
    close(statistic(fit), statistic(sl.lm("y ~ x * factor(g)", d, weights="w")), 1e-7)


def test_leaving_one_out_under_a_cost_is_as_refitting(d):
    def cost(y, predicted):
        return np.abs(y - predicted).mean()

    fit = sl.lm("y ~ x + g", d, weights="w")
    others = np.array([fit.without_rows([i]).predict(d) for i in range(len(d))])
    raw = cost(d.y, others.diagonal())
    adjusted = raw + cost(d.y, fit.fitted()) - cost(d.y.to_numpy(), others)
    close(fit.cross_validate("loo", cost=cost).delta, [raw, adjusted])


@pytest.mark.parametrize("unit", [1e3, 1e9])
@pytest.mark.parametrize("kind", ["column", "dummy", "outlier"])
def test_neighbours_are_exact_beside_huge_values(kind, unit, rng):
    x, y = rng.normal(size=(1200, 12)), rng.normal(size=1000)
    x[:, 0] += (
        unit * {"column": x[:, 0], "dummy": x[:, 1] > 0, "outlier": np.arange(1200) == 5}[kind]
    )
    frame = pd.DataFrame(x).add_prefix("x")
    nearest = np.argsort(np.sum((x[1000:, None] - x[:1000]) ** 2, axis=2), axis=1)[:, :3]
    close(
        sl.knn_reg("y ~ .", frame[:1000].assign(y=y), 3).predict(frame[1000:]),
        y[nearest].mean(axis=1),
    )


def test_workers_stop_when_their_caller_fails(monkeypatch):
    monkeypatch.setattr(parallel, "THREADS", 2)
    has_begun, has_ended, blocks = threading.Event(), threading.Event(), []

    def work(is_faulty):
        if is_faulty:
            has_begun.wait(5)
            raise KeyboardInterrupt
        try:
            has_begun.set()
            parallel.merge_all(blocks.append(time.sleep(0.01)) for _ in range(2000))
        finally:
            has_ended.set()

    with pytest.raises(KeyboardInterrupt):
        parallel.each(work, [True, False])
    assert has_ended.wait(60)
    assert len(blocks) < 2000
