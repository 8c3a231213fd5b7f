"""Later results refer to the rows that were fitted, or are refused."""

import pickle
import uuid

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import statmodels_lite as sl
from statmodels_lite import DataError, FormulaError, lm

from .conftest import close, read_dated

LATER = [
    sl.residuals,
    sl.vcov_hc,
    sl.augment,
    sl.step,
    sl.update,
    lambda fit: fit.vcov_cl("firm"),
    lambda fit: fit.cross_validate(3, 1),
    lambda fit: str(fit.summary()),
]
SHARING = {
    "pandas": lambda columns: pd.DataFrame(columns, copy=False),
    "polars": pl.DataFrame,
    "arrow": pa.table,
    "dict": dict,
}
EDITS = {
    "one value": lambda x: x.__setitem__(7, 3.25),
    "two rows swapped": lambda x: x.__setitem__([7, 8], x[[8, 7]]),
    "negated": lambda x: np.negative(x, out=x),
    "a gap": lambda x: x.__setitem__(7, np.nan),
}


@pytest.mark.parametrize("edit", EDITS)
@pytest.mark.parametrize("kind", SHARING)
@pytest.mark.parametrize("n", [90, 30_000])
def test_an_edit_of_shared_memory_is_kept_out_or_refused(kind, edit, n, rng):
    columns = {"x": rng.normal(size=n), "y": rng.normal(size=n), "firm": np.arange(n) % 9}
    columns["x"][1] = np.nan
    expected = lm("y ~ x + exp(x)", {name: column.copy() for name, column in columns.items()})
    fit = lm("y ~ x + exp(x)", SHARING[kind](columns))
    EDITS[edit](columns["x"])
    for later in LATER:
        try:
            answer = later(fit)
        except DataError as refusal:
            assert "x was edited in place" in str(refusal)
        else:
            assert str(answer) == str(later(expected))
    close(fit.predict({"x": 1}), expected.predict({"x": 1}))


def test_shared_weights_are_copied(d):
    weights = d.w.to_numpy(float, copy=True)
    fits = [
        lm("y ~ x", d, weights=w)
        for w in (weights, pl.Series(weights), pd.Series(weights, copy=False))
    ]
    weights[:] = 1
    for fit in fits:
        close(fit.update().coef(), lm("y ~ x", d, weights="w").coef())


def test_a_pickled_fit_keeps_its_rows(d):
    fit = lm("y ~ x", pl.from_pandas(d).lazy())
    close(pickle.loads(pickle.dumps(fit)).vcov_cl("firm"), fit.vcov_cl("firm"))


def test_a_lazy_query_of_no_fixed_order_lines_up(d):
    frame = pl.from_pandas(d).with_columns(pl.col("g").cast(pl.Categorical))
    fit = lm("y ~ g + gap", frame.lazy().map_batches(lambda f: f.sample(fraction=1, shuffle=True)))
    eager = lm("y ~ g + gap", frame)
    close(fit.vcov_cl("firm"), eager.vcov_cl("firm"))
    close(fit.add1("~ . + x + k").table, eager.add1("~ . + x + k").table)
    augmented = fit.augment()
    close(augmented.y, augmented.fitted + augmented.resid)


def test_a_scanned_file_that_changes_is_refused(d, tmp_path):
    d.to_parquet(path := tmp_path / "d.parquet")
    fit = lm("y ~ x", pl.scan_parquet(path))
    before = fit.vcov_cl("firm")
    d.assign(y=d.y + 1, firm=d.k).to_parquet(path)
    close(fit.vcov_cl("firm"), before)
    with pytest.raises(DataError, match=r"frame\.collect\(\)"):
        fit.vcov_cl("k")


@pytest.mark.parametrize(
    "later",
    [
        sl.vcov_hc,
        sl.update,
        sl.step,
        lambda m: m.residuals().compute(),
        lambda m: m.augment().compute(),
    ],
)
@pytest.mark.parametrize("change", [lambda f: f.assign(y=f.y[::-1].to_numpy()), lambda f: f[1:]])
def test_partitions_that_change_are_refused(later, change, d):
    changes = [uuid.uuid4()]  # Dask reuses an earlier test's graph if it looks the same.
    parts = dd.from_pandas(d, 3).map_partitions(lambda f: change(f) if changes[1:] else f)
    fit = lm("y ~ x", parts)
    changes.append(True)
    with pytest.raises(DataError, match="other rows"):
        later(fit)


def test_the_order_within_partitions_may_change(d):
    fit = lm("y ~ x", dd.from_pandas(d, 3).map_partitions(lambda f: f.sample(frac=1)))
    close(fit.vcov_cl("firm"), lm("y ~ x", d).vcov_cl("firm"))
    close(fit.residuals().compute().sort_index(), lm("y ~ x", d).residuals())


@pytest.mark.parametrize(
    "terms",
    [
        "I(k %in% (w + 2))",
        "I(toupper(g) %in% g)",
        "I(later - time) + I(time - min(time))",
        "cut(day, 3)",
        "as.numeric(interaction(w, k, drop = TRUE))",
        "clock + wait",
    ],
)
def test_what_needs_all_rows_is_learned_from_all_partitions(terms):
    frame = read_dated().sort_values(["w", "k"], ignore_index=True)
    # Only the last partition has a time of day, or a wait that is not whole days.
    late = pd.to_timedelta((frame.index > 85) * 5, "h")
    frame = frame.assign(clock=frame.day + late, wait=frame.span - late * 4)
    whole, parted = (lm(f"y ~ {terms}", data) for data in (frame, dd.from_pandas(frame, 9)))
    assert str(parted.summary()) == str(whole.summary())
    close(whole.predict(frame[5:6]), whole.fitted()[5:6])


@pytest.mark.parametrize(
    "function",
    [
        lambda v: v - v.mean(),
        lambda v: v / v.max(),
        lambda v: np.minimum(v, np.quantile(v, 0.99)),
        lambda v: np.roll(v, 1),
        lambda v: np.where(v > np.median(v), "high", "low"),
        lambda v: pd.qcut(v, 3),
        np.cumsum,
        np.mean,
    ],
)
def test_a_function_that_needs_other_rows_is_refused(function, d):
    for data in (d, dd.from_pandas(d, 2)):
        with pytest.raises(FormulaError, match="other rows"):
            lm("y ~ I(f(x))", data, env={"f": function})


def test_a_function_of_each_row_is_accepted(d):
    env = {
        "f": lambda v, cuts: np.column_stack([np.fmax(v - c, 0) for c in cuts]),
        "top": lambda v: v > v.mean(),
    }
    fit = lm("y ~ f(gap, c(4, 5))", d, env=env, subset="top(k) > 0")
    close(fit.predict(d).dropna()[fit.fitted().index], fit.fitted())


@pytest.mark.parametrize(
    "function",
    [
        lambda v: np.where(np.isnan(v), np.nanmean(v), v),
        lambda v: np.where(pd.Series(v > 0).groupby(v > 0).transform("size") < 5, 0, np.abs(v)),
    ],
)
def test_a_function_that_imputes_or_lumps_is_refused(function, rng):
    frame = pd.DataFrame(rng.normal(size=(1_000, 2)), columns=["x", "y"])
    frame.loc[[1, 3], "x"] = np.nan
    with pytest.raises(FormulaError, match="other rows"):
        lm("y ~ f(x)", frame, env={"f": function})
