"""Every kind of frame gives the same answers."""

import cloudpickle
import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from distributed import Client, LocalCluster

import statmodels_lite as sl
from statmodels_lite import DataError, glm, lm

from .conftest import close, read_mixed

# Sorted, so that most partitions lack most levels.
FRAME = read_mixed().sort_values(["g", "w"], ignore_index=True)
FRAME = FRAME.assign(size=FRAME["size"].cat.as_unordered(), h=FRAME.h.where(FRAME.index > 3))


def partitioned(frame):
    pieces = [frame[start:stop] for start, stop in [(0, 4), (4, 4), (4, 30), (30, 31), (31, 90)]]
    return dd.from_delayed([dask.delayed(piece) for piece in pieces], meta=frame[:0])


def polars(frame):
    sizes = pl.col("size").cast(pl.String).cast(pl.Enum(["S", "M", "L", "XL"]))
    return pl.from_pandas(frame).with_columns(sizes, pl.col("g").cast(pl.Categorical))


SOURCES = {
    "dict": lambda frame: {name: column.array for name, column in frame.items()},
    "polars": polars,
    "lazy polars": lambda frame: polars(frame).lazy(),
    "arrow": lambda frame: pa.concat_tables(map(pa.Table.from_pandas, (frame[:40], frame[40:]))),
    "dask": partitioned,
}


def regression(fit, data):
    return [
        fit.summary().coefficients,
        fit.anova().table,
        fit.vif(),
        fit.vcov_hc(),
        fit.vcov_cl("firm + g"),
        fit.confint(),
        fit.residuals(),
        fit.hatvalues(),
        fit.rstudent(),
        fit.predict(data, interval="confidence"),
        fit.augment()[["x", "cooksd"]],
    ]


def classifier(fit, data):
    return [fit.predict_proba(data), fit.confusion_matrix().table, fit.confusion_matrix(data).table]


def discriminant(fit, data):
    return [*classifier(fit, data), fit.loo().posterior, fit.hatvalues(), fit.rstudent(), fit.vif()]


MODELS = {
    "lm": (
        lambda f: lm("y ~ poly(x, 3) + g + h + size + scale(gap) + factor(w)", f, weights="k"),
        regression,
    ),
    "glm": (lambda f: glm("ok ~ x + cut(z, 2) + flag", f, subset="x > mean(x) - 2"), regression),
    "multinom": (lambda f: sl.multinom("g ~ x + h", f), classifier),
    "lda": (lambda f: sl.lda("w ~ x + g + gap", f), discriminant),
    "qda": (lambda f: sl.qda("g ~ x + z", f), discriminant),
    "naive_bayes": (lambda f: sl.naive_bayes("g ~ x + size + h", f), classifier),
    "knn": (lambda f: sl.knn("g ~ x + gap + h", f, 3), classifier),
}


def assert_same_answers(model, data):
    fitter, questions = MODELS[model]
    fit, expected = fitter(data), fitter(FRAME)
    assert str(fit.summary()) == str(expected.summary())
    for ours, truth in zip(dask.compute(*questions(fit, data)), questions(expected, FRAME)):
        assert ours.index.tolist() == truth.index.tolist()
        close(ours, truth, 1e-6)


@pytest.mark.parametrize(
    ("model", "source"), [(m, s) for m in MODELS for s in SOURCES if (m, s) != ("knn", "dask")]
)
def test_every_source_gives_the_same_answers(model, source):
    assert_same_answers(model, SOURCES[source](FRAME))


def test_a_cluster_of_two_processes_gives_them_too(tmp_path):
    FRAME.astype({"size": str}).pipe(dd.from_pandas, npartitions=11).to_parquet(tmp_path)
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=2, processes=True, **options) as cluster, Client(cluster) as client:
        for model in ("glm", "lda"):
            assert_same_answers(model, dd.read_parquet(tmp_path))
        assert all(client.run(lambda dask_worker: dask_worker.state.executed_count).values())


def test_per_row_results_on_dask_are_lazy():
    fit = sl.lda("g ~ x", data := partitioned(FRAME))
    assert isinstance(fit.classify(), dd.Series)
    assert isinstance(lm("y ~ x", FRAME).predict(data, se_fit=True), dd.DataFrame)
    assert fit.predict().class_.compute().tolist() == sl.lda("g ~ x", FRAME).classify().tolist()


def test_separation_is_found_across_partitions():
    with pytest.warns(sl.ModelWarning, match="gc"):
        glm(
            "count ~ x + g",
            partitioned(FRAME.assign(count=FRAME["count"] * (FRAME.g != "c"))),
            "poisson",
        )


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda f: sl.knn("g ~ x", f), "lda"),
        (lambda f: lm("y ~ ns(x, 3)", f), "knots"),
        (lambda f: lm("y ~ x", f, weights=FRAME.w), "expression"),
        (lambda f: lm("y ~ x", f, subset=[1, 2]), "condition"),
        (lambda f: lm("y ~ x", f).newey_west(), "vcov_cl"),
        (lambda f: glm("ok ~ x", f).roc(), "confusion_matrix"),
        (lambda f: lm("y ~ x", f).cross_validate(), "subset"),
        (lambda f: lm("y ~ x", f.astype({"x": str})), "numbers as text"),
    ],
)
def test_what_dask_cannot_do_names_the_alternative(call, words):
    with pytest.raises(DataError, match=words):
        call(partitioned(FRAME))


def test_approximate_quartiles_are_marked(rng):
    frame = pd.DataFrame(rng.normal(size=(250_000, 2)), columns=["x", "y"])
    assert "(quartiles approximate)" in str(
        lm("y ~ x", dd.from_pandas(frame, npartitions=3)).summary()
    )


def test_only_the_named_columns_are_read():
    lazy = polars(FRAME).lazy().with_columns(broken=pl.col("h").cast(pl.Int64))
    close(lm("y ~ x", lazy).coef(), lm("y ~ x", FRAME).coef())


def test_polars_and_arrow_types():
    days = np.datetime64("2024-01-01") + FRAME.k.to_numpy().astype("timedelta64[D]")
    frame = pl.DataFrame({"y": FRAME.y.to_numpy(), "day": days, "flag": [None, *FRAME.flag[1:]]})
    frame = frame.with_columns(pl.col("y").cast(pl.Decimal(12, 4)))
    for data in (frame, frame.to_arrow()):
        close(lm("y ~ day + flag", data).coef()[1:], lm("y ~ k + flag", FRAME[1:]).coef()[1:], 1e-4)


def test_workers_get_a_fit_without_its_training_rows(rng):
    frame = pd.DataFrame(rng.normal(size=(100_000, 2)), columns=["x", "y"])
    fit = lm("y ~ x", frame)
    lazy = fit.predict(dd.from_pandas(frame[:10], npartitions=2))
    assert len(cloudpickle.dumps(lazy)) < 50_000
    close(lazy.compute(), fit.fitted()[:10])
