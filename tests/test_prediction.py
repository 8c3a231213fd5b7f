"""Prediction on new rows, and a fit as a value."""

import dataclasses
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from threadpoolctl import threadpool_info

import statmodels_lite as sl
from statmodels_lite import DataError, ModelWarning, glm, lm
from statmodels_lite.engine import rows

from .conftest import close


def test_one_row_for_each_row_given(d):
    fit = lm("y ~ ns(x, 3) + g", d)
    new = d.loc[[5, 2, 2, 9]].assign(
        x=lambda f: f.x.where(f.index != 9), g=lambda f: f.g.where(f.index != 5)
    )
    predicted = fit.predict(new)
    assert predicted.index.tolist() == [5, 2, 2, 9]
    close(predicted, [np.nan, fit.fitted()[2], fit.fitted()[2], np.nan])
    assert fit.predict(d[:0], interval="confidence").shape == (0, 3)
    assert fit.predict({"x": [None], "g": [None]}).isna().all()


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda d: d.assign(g="new"), '"new".*"A", "b", "c"'),
        (lambda d: d.assign(w=7), '"7"'),
        (lambda d: d.drop(columns="x"), "'x'"),
        (lambda d: d.assign(x=d.x.astype(str)), "x holds labels"),
        (lambda d: d.assign(g=1.5), "g holds numbers"),
        (lambda d: d.assign(x=d.flag), "x holds booleans"),
    ],
)
def test_new_data_that_does_not_match_is_refused(change, words, d):
    with pytest.raises(DataError, match=words):
        lm("y ~ x + g + factor(w)", d).predict(change(d))


def test_levels_match_by_label_and_numbers_by_value(d):
    frame = d.assign(big=d.w * 100_000)
    fit = lm("y ~ g + factor(big)", frame)
    close(
        fit.predict(frame.assign(g=pd.Categorical(d.g, ["c", "z", "b", "A"]), big=d.w * 1e5)),
        fit.fitted(),
    )


def test_offsets_are_evaluated_again(d):
    fit = glm("count ~ x + offset(z)", d, "poisson", offset="log(w)")
    close(fit.predict(d.assign(w=2 * d.w, z=d.z + 1), type="response"), 2 * np.e * fit.fitted())
    with pytest.raises(DataError, match="offset"):
        fit.update(offset=np.log(d.w)).predict(d)


def test_a_glm_interval_is_mapped_from_the_link_scale(d):
    fit = glm("y ~ x", d, "Gamma")
    link, response = (
        fit.predict(d[:3], type=t, interval="confidence") for t in ("link", "response")
    )
    close(response, 1 / link[["fit", "upr", "lwr"]])


@pytest.mark.parametrize(
    "fitter", [lambda f: lm("y ~ g * h", f), lambda f: sl.multinom("ok ~ g * h", f)]
)
def test_rows_that_cannot_be_estimated_are_missing(fitter, d):
    empty_cell = (d.g == "c") & (d.h == "lo")
    with pytest.warns(ModelWarning, match="aliased"):
        fit = fitter(d[~empty_cell])
    with pytest.warns(ModelWarning, match="cannot estimate"):
        assert fit.predict(d).isna().tolist() == empty_cell.tolist()


def test_editing_the_data_or_a_result_changes_no_fit(d):
    before, weights, columns = (
        d.copy(),
        d.w.to_numpy().copy(),
        {k: d[k].to_numpy().copy() for k in "xy"},
    )
    fits = lm("y ~ x + g", d, weights=weights), lm("y ~ x", columns)
    pd.testing.assert_frame_equal(d, before)
    d.loc[0, ["x", "y", "z"]] = weights[0] = columns["x"][0] = 99
    coefficients = fits[0].coef()
    coefficients.iloc[0], coefficients.index.name = 99, "renamed"
    assert fits[0].coef().index.name is None
    close(fits[0].update("~ . + z").rstudent(), lm("y ~ x + g + z", before, weights="w").rstudent())
    close(fits[0].coef(), lm("y ~ x + g", before, weights="w").coef())
    close(fits[1].rstudent(), lm("y ~ x", before).rstudent())
    with pytest.raises(dataclasses.FrozenInstanceError):
        fits[0].family = sl.poisson


def test_a_fit_pickles_with_its_rows(d):
    fit = glm("ok ~ poly(x, 2) + g", d)
    assert str(pickle.loads(pickle.dumps(fit)).summary()) == str(fit.summary())


def test_threads_fit_at_once_and_leave_blas_as_it_was(d, monkeypatch):
    monkeypatch.setattr(rows, "BLOCK_ROWS", (16, 16))
    before = threadpool_info()
    with ThreadPoolExecutor(6) as pool:
        results = list(pool.map(lambda _: glm("ok ~ x + g", d).coef().tolist(), range(24)))
    assert results == [results[0]] * 24
    assert threadpool_info() == before


def test_importing_and_fitting_load_no_extra():
    code = """
import sys, statmodels_lite as sl
str(sl.glm('default ~ .', sl.datasets.load('Default')).summary())
print({'dask', 'matplotlib', 'polars', 'scipy.stats', 'scipy.optimize'} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
