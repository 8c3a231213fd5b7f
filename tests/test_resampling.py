"""Whatever was chosen from the data is chosen again without the rows that judge it."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import statmodels_lite as sl
from statmodels_lite import ModelWarning, boot, compare, glm, lm, step

from .conftest import close


def by_hand(choose, frame, folds):
    parts = [choose(frame[folds != fold]).predict(frame[folds == fold]) for fold in folds.unique()]
    return pd.concat(parts).sort_index()


@pytest.mark.parametrize(
    "choose",
    [
        lambda f: step(lm("y ~ x + z + k + w + firm + h", f)),
        lambda f: step(lm("y ~ 1", f), "~ x + z + k + poly(trials, 2) + h", k=1),
        lambda f: step(step(lm("y ~ k + w + firm", f)), "~ . + z + trials", k=0.5),
        lambda f: step(lm("y ~ x + z + k + w + firm", f)).update(na_action="exclude"),
        lambda f: sl.knn("y ~ x + z", f, range(1, 12)),
    ],
)
@pytest.mark.parametrize("k", [5, "loo"])
def test_cross_validation_repeats_the_choice(choose, k, d):
    result = choose(frame := d[:30]).cross_validate(k, seed=1)
    close(result.predictions, by_hand(choose, frame, result.folds))


def test_selection_on_noise_does_not_beat_the_null_model(rng):
    gaps = []
    for _ in range(3):
        frame = pd.DataFrame(rng.normal(size=(80, 21))).add_prefix("v")
        errors = compare(
            {"null": lm("v0 ~ 1", frame), "step": step(lm("v0 ~ .", frame))}, seed=1
        ).error
        gaps.append(errors["step"] - errors["null"])
    assert np.mean(gaps) > 0


@pytest.mark.parametrize("k", [3, 10, 45, "loo"])
def test_a_constant_model_has_an_area_of_a_half(k, d):
    assert compare({"null": glm("ok ~ 1", d)}, k=k, seed=1).auc.tolist() == [0.5]


def test_the_cross_validated_area_of_noise_is_a_half_on_average(rng):
    areas = []
    for _ in range(40):
        frame = pd.DataFrame({"x": rng.normal(size=40), "c": np.resize(["a", "b", "b"], 40)})
        areas.append(compare({"lda": sl.lda("c ~ x", frame)}, k="loo").auc.iloc[0])
    assert abs(np.mean(areas) - 0.5) < 3 * np.std(areas) / np.sqrt(40)


def test_the_error_is_weighted_as_the_fit_is(d):
    result = lm("y ~ x", d, weights="w").cross_validate("loo")
    close(result.error, np.average((d.y - result.predictions) ** 2, weights=d.w))
    plain = compare({"a": lm("y ~ x", d), "b": lm("y ~ x", d, weights="w")}, k="loo").error["b"]
    close(plain, np.mean((d.y - result.predictions) ** 2))


def test_a_table_of_very_many_cases_is_dealt_without_listing_them():
    table = pd.DataFrame({"x": [0, 0, 1, 1], "c": ["a", "b"] * 2, "n": [9e9, 1e9, 2e9, 8e9]})
    close(glm("c ~ x", table, weights="n").cross_validate(5, seed=1).error, 0.15)


def test_the_warning_counts_the_folds_that_were_dealt(d):
    with pytest.warns(ModelWarning) as caught:
        result = lm("y ~ x", d[:25]).cross_validate(10, seed=1)
    assert f"number {result.k} " in str(caught[0].message)


@pytest.mark.parametrize(
    "convert",
    [
        lambda f: f.to_dict("list"),
        lambda f: f.to_dict("records"),
        pl.from_pandas,
        lambda f: pl.from_pandas(f).lazy(),
        pa.table,
    ],
)
def test_boot_resamples_the_rows_of_every_kind_of_frame(convert, d):
    def line(data, rows):
        return lm("y ~ x", data, subset=rows).coef()

    close(boot(convert(d), line, 5, seed=1).t, boot(d, line, 5, seed=1).t)
    with pytest.raises(sl.DataError, match="Dask"):
        boot(dd.from_pandas(d, 2), line, 5)


def test_boot_leaves_out_and_counts_resamples_that_lack_a_level():
    frame = pd.DataFrame({"g": ["a"] * 2 + ["b", "c"] * 20}).assign(
        y=lambda f: 20.0 * (f.g != "a") + np.sin(f.index)
    )
    lacking = boot(frame, lambda f, i: "a" not in set(f.g.iloc[i]), 100, seed=1).t[0] == 1
    with pytest.warns(ModelWarning, match=f"{lacking.sum()} of 100"):
        result = boot(frame, lambda f, i: lm("y ~ g", f, subset=i).coef(), 100, seed=1)
    assert result.t["gc"].isna().equals(lacking.rename("gc"))
    assert result.left_out.tolist() == [lacking.sum()] * 3
    close(result.table["std. error"], result.t[~lacking].std())


def test_boot_never_mixes_units_of_time(d):
    frame = d.assign(wait=pd.to_timedelta(d.k.where(d.index > 0, 0.5), "h"))
    with pytest.raises(sl.ModelError, match="unit of time"):
        sl.boot(frame, lambda data, rows: lm("y ~ wait", data.iloc[rows]).coef(), 20, seed=1)
