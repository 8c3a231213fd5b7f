"""Data as people have it gives the answer of the clean frame, or a message."""

import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

import statmodels_lite as sl
from statmodels_lite import DataError, ModelWarning, glm, lm

from .conftest import close

NUMBERS = [
    "int8",
    "uint8",
    "uint64",
    "float16",
    "float32",
    "Int16",
    "UInt8",
    "Float32",
    object,
    "int8[pyarrow]",
    "double[pyarrow]",
    "Sparse[int]",
    ">f8",
]


@pytest.mark.parametrize("dtype", NUMBERS)
def test_numeric_dtypes(dtype, d):
    clean = d.assign(k=d.k * 14.0)
    formula = "k ~ w + I(w^4 * w) + I(-w * x) + w:firm + factor(firm)"
    given = clean.astype(dict.fromkeys(["k", "w", "firm"], dtype))
    pd.testing.assert_series_equal(lm(formula, given).coef(), lm(formula, clean).coef(), rtol=1e-9)


@pytest.mark.parametrize(
    "convert",
    [
        lambda f: f.convert_dtypes(),
        lambda f: f.convert_dtypes(dtype_backend="pyarrow"),
        lambda f: f.astype(object),
        lambda f: f.astype(object).where(f.notna(), None),
        lambda f: f.astype(object).where(f.notna(), pd.NA),
        lambda f: f.assign(gap=[Decimal(str(v)) for v in f.gap]),
        lambda f: f.assign(g=pd.Categorical(f.g, ["unused", "A", "b", "c"])),
        lambda f: f.to_dict("list"),
    ],
)
def test_missing_values_in_any_dtype(convert, d):
    frame = d[["y", "gap", "g", "flag", "k"]].astype({"flag": object})
    frame.loc[1, "g"] = frame.loc[2, "flag"] = frame.loc[5, "k"] = np.nan
    fit = lm("y ~ .", convert(frame))
    assert fit.nobs() == 84
    pd.testing.assert_series_equal(fit.coef(), lm("y ~ .", d[frame.columns].drop([1, 2, 5])).coef())


def _times(seconds):
    return pd.to_datetime(1_700_000_000 + seconds, unit="s")


@pytest.mark.parametrize(
    "convert",
    [
        *(lambda s, unit=unit: _times(s).dt.as_unit(unit) for unit in ("s", "ms", "us", "ns")),
        lambda s: _times(s).dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo"),
        lambda s: _times(s).astype(object),
        lambda s: _times(s).astype("timestamp[ms][pyarrow]"),
        lambda s: pd.to_timedelta(s, unit="s"),
        lambda s: [datetime.time(0, 0, v) for v in s],
        lambda s: [datetime.date(2024, 3, v) for v in s],
        lambda s: pd.array([datetime.date(2024, 3, v) for v in s], "date32[pyarrow]"),
    ],
)
def test_times_count_seconds_and_dates_count_days(convert, d):
    frame = d.assign(t=convert(d.k))
    fit, clean = lm("y ~ t", frame), lm("y ~ k", d)
    close(fit.summary().coefficients.iloc[1], clean.summary().coefficients.iloc[1])
    close(fit.predict(frame[:3]), clean.fitted()[:3])


def test_a_time_compares_with_text(d):
    frame = d.assign(day=[datetime.date(2024, 3, v) for v in d.k])
    assert lm("y ~ x", frame, subset="day >= '2024-03-05'").nobs() == (d.k >= 5).sum()


@pytest.mark.parametrize("index", [["g"], ["g", "k"], ["z"]])
def test_any_index_is_carried(index, d):
    frame = d.set_index(index, drop=False)
    residuals = lm("y ~ gap", frame, weights=frame.w).rstudent()
    assert residuals.index.equals(frame.index[frame.gap.notna()])
    close(residuals, lm("y ~ gap", d, weights="w").rstudent())


def test_exclude_pads_every_per_row_result(d):
    fit = glm("ok ~ gap", d, na_action="exclude")
    for result in (
        fit.fitted(),
        fit.hatvalues(),
        fit.dfbetas()["gap"],
        fit.classify(),
        fit.predict(),
    ):
        assert result.isna().equals(d.gap.isna().rename(result.name))


@pytest.mark.parametrize("fitter", [lm, sl.lda, sl.multinom, sl.naive_bayes, sl.knn])
@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda x: x.astype(str).where(x.index != 7, "?"), r'"\?".*na_values'),
        (lambda x: x.astype(object).where(x.index != 7, "n/a"), "n/a"),
        (lambda x: x.astype(str).str.replace(".", ","), "decimal"),
        (lambda x: x.map("${:,.2f}".format), "currency"),
        (lambda x: x.map("{}%".format), "percent"),
        (lambda x: x.astype(str), "to_numeric"),
        (lambda x: [f"C{i}" for i in x.index], "ID"),
    ],
)
def test_numbers_read_as_text_and_ids_are_refused(fitter, spoil, words, d):
    with pytest.raises(DataError, match=words):
        fitter("flag ~ x", d.assign(x=spoil(d.x)))


def test_real_labels_stay_a_factor(d):
    codes = pd.Series(np.arange(90) % 30).map("{:05}".format)
    assert lm("y ~ code", d.assign(code=codes)).rank == 30
    assert lm("y ~ factor(x)", d.assign(x=d.x.astype(str))).rank == d.x.nunique()
    assert lm("y ~ . - id", d[["y", "x"]].assign(id=[f"C{i}" for i in d.index])).rank == 2


def test_lookalike_levels_are_named(d):
    with pytest.warns(ModelWarning, match='"hi", "HI "'):
        lm("y ~ h", d.assign(h=d.h.where(d.index > 5, "HI ")))


def test_subset_takes_a_mask_positions_or_a_condition(d):
    expected = lm("y ~ x", d[d.k > 3]).coef()
    for subset in (d.k > 3, (d.k > 3).tolist(), np.flatnonzero(d.k > 3), "k > 3"):
        close(lm("y ~ x", d, subset=subset).coef(), expected)
    close(lm("y ~ x", d, subset=[5, 5, 1, 9]).fitted(), lm("y ~ x", d.iloc[[5, 5, 1, 9]]).fitted())


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda d: lm("y ~ x", d, subset=[True, False]), "2 values"),
        (lambda d: lm("y ~ x", d, subset=[-1]), "negative"),
        (lambda d: lm("y ~ x", d, subset=[90]), "from 0"),
        (lambda d: lm("y ~ x", d, subset=1 * d.flag), "mask"),
        (lambda d: lm("y ~ x", d, subset="k"), "condition"),
        (lambda d: lm("y ~ x", d, subset="k > 99"), "no rows"),
        (lambda d: lm("y ~ x", d, subset="0:9"), "positions"),
        (lambda d: lm("y ~ g", d, contrasts="contr.sum"), "dict"),
        (lambda d: lm("y ~ x", d).predict(d.iloc[0]), "one row"),
        (lambda d: lm("y ~ x", d).confint(level="x"), "level"),
        (lambda d: sl.confusion_matrix(sl.lda("g ~ x", d).predict(), d.g), "class_"),
        (lambda d: lm("y ~ x", d[:0]), "no rows"),
        (lambda d: lm("y ~ x", d, weights="z"), "negative"),
        (lambda d: lm("y ~ x", d, weights="0 * w"), "zero"),
        (lambda d: lm("y ~ x", d, weights="g"), "numbers"),
        (lambda d: lm("y ~ x", d, weights=d.w[::-1]), "index"),
        (lambda d: lm("y ~ gap", d, na_action="fail"), "gap is missing in row 3"),
        (lambda d: lm("y ~ x", d.assign(x=np.inf)), "infinite"),
        (lambda d: lm("y ~ x", d.assign(x=1j)), "real"),
        (lambda d: lm("y ~ x", d.assign(x=[[1]] * 90)), "list"),
        (lambda d: lm("y ~ x", pd.concat([d, d.x], axis=1)), "duplicate"),
        (lambda d: lm("y ~ x", {"y": [1, 2, 3], "x": [1, 2]}), "2 values"),
        (lambda d: lm("y ~ x", d.to_numpy()), "ndarray"),
        (lambda d: lm("y ~ g", d[d.g == "A"]), "only the level"),
        (lambda d: lm("ok ~ x", d), "glm"),
        (lambda d: glm("cbind(y, z) ~ x", d, "gaussian"), "2 columns"),
        (lambda d: lm("y ~ g", d, contrasts={"G": "contr.sum"}), "'g'"),
        (lambda d: lm("y ~ g", d, contrasts={"g": [[1, 0]]}), "3 levels"),
        (lambda d: glm("g ~ x", d), "multinom"),
        (lambda d: glm("k ~ x", d, "binomial"), "between 0 and 1"),
        (lambda d: glm("I(x > 0) ~ z", d, "binomial"), "every row"),
        (lambda d: glm("cbind(wins, wins - trials) ~ x", d), "negative"),
        (lambda d: glm("count ~ x", d, "Gamma"), "positive"),
        (lambda d: glm("y ~ x", d, "binomal"), "'binomial'"),
        (lambda d: glm("y ~ x", d, sl.poisson("logit")), "link"),
        (lambda d: glm("count ~ x", d, "poisson", method="firth"), "logistic"),
        (lambda d: glm("count ~ x", d, "poisson", start=[1]), "start"),
    ],
)
def test_bad_input_is_refused_with_its_cause(call, words, d):
    with pytest.raises(sl.ModelError, match=words):
        call(d)


def test_an_unknown_keyword_is_a_type_error(d):
    with pytest.raises(TypeError, match="subset"):
        lm("y ~ x", d, subest="k > 1")
    with pytest.raises(TypeError, match="family"):
        lm("y ~ x", d).update(family="poisson")


def test_two_values_without_a_family_are_binomial(d):
    expected = glm("ok ~ x", d, sl.binomial).coef()
    close(glm("ok ~ x", d).coef(), expected)
    for response in ('I(ok == "yes")', 'I(1 * (ok == "yes"))'):
        with pytest.warns(ModelWarning, match="binomial"):
            close(glm(f"{response} ~ x", d).coef(), expected)
    assert glm("k ~ x", d).family == sl.gaussian
