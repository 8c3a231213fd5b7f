"""Frames as readers make them give the clean result, or a message with that reader's remedy."""

import datetime
import io

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pytest

import statmodels_lite as sl
from statmodels_lite import DataError, FormulaError, ModelWarning, glm, lm

from .conftest import close, read_dated

READERS = {
    "pandas": lambda text: pd.read_csv(
        io.StringIO(text), sep=";", dtype={"v": str}, keep_default_na=False
    ),
    "polars": lambda text: pl.read_csv(
        text.encode(), separator=";", infer_schema_length=None, schema_overrides={"v": pl.String}
    ),
    "arrow": lambda text: pa.csv.read_csv(
        io.BytesIO(text.encode()),
        parse_options=pa.csv.ParseOptions(delimiter=";"),
        convert_options=pa.csv.ConvertOptions(column_types={"v": pa.string()}),
    ),
}
MISSING = ("na_values", "null_values", "strings_can_be_null")
SPOILT = {
    "a dot among few numbers": (["1", "2", ".", "3"], MISSING),
    "NA among few numbers": (["0.5", "NA", "1.5"], MISSING),
    "an error of a spreadsheet": (["7", "#DIV/0!", "8"], MISSING),
    "NA among words": (["north", "NA", "south"], MISSING),
    "a blank among words": (["north", " ", "south"], MISSING),
    "decimal commas": (["1,5", "2", "0,125"], ('decimal=","', "decimal_comma", "decimal_point")),
    "padding": ([" 1", " 2", "10"], ("skipinitialspace", "strip_chars", "trim_whitespace")),
    "dates": ([f"{day}/03/2024" for day in range(1, 31)], ("to_datetime", "to_date", "strptime")),
    "dates in words": (
        [f"{day} Mar 2024" for day in range(1, 31)],
        ("to_datetime", "to_date", "strptime"),
    ),
    "prices": ([f"${i},000" for i in range(1, 31)], ("to_numeric", "cast", "cast")),
}


@pytest.mark.parametrize("rows", [8, 90])
@pytest.mark.parametrize("reader", READERS)
@pytest.mark.parametrize("fault", SPOILT)
def test_misread_text_is_refused_with_the_readers_remedy(fault, reader, rows, d):
    values, remedies = SPOILT[fault]
    text = d[["y"]][:rows].assign(v=np.resize(values, rows)).to_csv(sep=";", index=False)
    with pytest.raises(DataError, match=remedies[list(READERS).index(reader)]):
        lm("y ~ v", READERS[reader](text))


@pytest.mark.parametrize("values", [["10%", "20%"], ["2024-01-01", "2024-07-01"]])
def test_a_few_labels_that_could_be_numbers_or_dates_warn(values, d):
    frame = d.assign(v=np.resize(values, 90))
    with pytest.warns(ModelWarning, match="as text"):
        assert lm("y ~ v", frame).rank == 2
    assert lm("y ~ factor(v)", frame).rank == 2


@pytest.mark.parametrize(
    "values", [["1", "2", "3+"], ["none", "some"], ["4", "6"], ["-", "+"], ["<5", "5-9"]]
)
def test_ordinary_labels_are_left_alone(values, d):
    assert lm("y ~ v", d.assign(v=np.resize(values, 90))).rank == len(values)


def test_na_as_text_is_named_wherever_it_is_used(d):
    frame = d.assign(ok=d.ok.mask(d.index % 9 == 0, "NA"))
    with pytest.raises(DataError, match="missing"):
        glm("ok ~ x", frame)
    for call in (lambda: lm('y ~ I(ok == "yes")', frame), lambda: lm("y ~ x", frame).vcov_cl("ok")):
        with pytest.warns(ModelWarning, match="missing"):
            call()
    assert lm("y ~ x", frame, subset='ok != "NA"').nobs() == 80
    assert lm("y ~ ok", frame.astype({"ok": "category"})).rank == 3


@pytest.mark.parametrize("text", ["{}%", "${}", "{},5", "{} kg", "2024-01-0{}"])
def test_as_numeric_of_dressed_numbers_is_never_a_code(text, d):
    with pytest.raises(DataError, match=r"plain number|date"):
        lm("y ~ as.numeric(v)", d.assign(v=d.k.map(text.format)))


@pytest.mark.parametrize(
    "read", [lambda t: pd.read_csv(io.StringIO(t)), lambda t: pl.read_csv(t.encode())]
)
def test_a_dot_leaves_out_a_column_with_no_name(read, d, tmp_path):
    with pytest.warns(ModelWarning, match="row numbers"):
        fit = lm("y ~ .", read(d[["y", "x"]].to_csv()))
    assert fit.coef().equals(lm("y ~ x", d).coef())
    fit.save(tmp_path / "m.json")
    with pytest.raises(FormulaError, match="title"):
        lm("y ~ x", read("Report,,\n" + d[["y", "x", "z"]].to_csv(index=False)))


def test_row_numbers_and_a_stored_index(d):
    frame = d[["y", "x"]]
    with pytest.warns(ModelWarning, match="row numbers"):
        lm("y ~ .", frame.reset_index())
    for data in (frame[d.k > 2], frame.set_index(d.k * 2)):
        assert lm("y ~ .", pa.table(data)).coef().equals(lm("y ~ x", data).coef())
    with pytest.raises(FormulaError, match="reset_index"):
        lm("y ~ k", d.set_index("k"))


@pytest.mark.parametrize("convert", [lambda f: f, pa.table, lambda f: dd.from_pandas(f, 2)])
def test_intervals_are_coded_as_rs_cut_is(convert, d):
    frame = d[["y"]].assign(band=pd.qcut(d.x, 3))
    means = frame.groupby("band", observed=True).y.mean().to_numpy()
    close(lm("y ~ band", convert(frame)).coef(), np.append(means[0], means[1:] - means[0]))


def test_the_summary_explains_an_ordered_column(d):
    assert 'contrasts={"size": "contr.treatment"}' in str(lm("y ~ size", d).summary())
    assert "ordered" not in str(lm("y ~ size", d, contrasts={"size": "contr.poly"}).summary())


@pytest.mark.parametrize(
    "convert",
    [
        lambda labels: pl.Series(labels, dtype=pl.Enum(["yes", "no"])),
        lambda labels: pa.array(pd.Categorical(labels, ["yes", "no"])),
        lambda labels: pa.chunked_array(
            [pl.Series(labels, dtype=pl.Enum(["yes", "no"])).to_arrow()]
        ),
    ],
)
def test_a_vector_keeps_the_order_of_its_levels(convert, d):
    vector, ordered = convert(d.ok.tolist()), pd.Categorical(d.ok, ["yes", "no"])
    assert sl.roc(vector, -d.x).auc == sl.roc(ordered, -d.x).auc > 0.5
    close(glm("ok ~ x", {"ok": vector, "x": d.x.to_numpy()}).coef(), -glm("ok ~ x", d).coef())


def test_unusual_columns(d):
    nulls = pa.array(d.g.mask(d.k == 1)).dictionary_encode(null_encoding="encode")
    close(lm("y ~ g", pa.table({"y": d.y, "g": nulls})).fitted(), lm("y ~ g", d[d.k > 1]).fitted())
    close(lm("y ~ k", pl.from_pandas(d).cast({"k": pl.Int128})).coef(), lm("y ~ k", d).coef())
    masked = np.ma.masked_greater(d[["x", "z"]].to_numpy(), 6)
    close(lm("y ~ m", {"y": d.y, "m": masked}).coef(), lm("y ~ x + z", d[d.x <= 6]).coef())
    assert (
        lm("y ~ g", d).predict(pl.DataFrame({"g": pl.Series([None], dtype=pl.String)})).isna().all()
    )
    with pytest.raises(DataError, match="encoding"):
        lm("y ~ g", d.assign(g=[f"{g}ü".encode("latin-1") for g in d.g]))
    with pytest.warns(ModelWarning, match="Unicode"):
        lm("y ~ g", d.assign(g=d.g.map({"A": "\u00fc", "b": "u\u0308", "c": "x"})))


@pytest.mark.parametrize("values", [["10", "10", "2", "3", "20"], [10, 10, 2, 3, 20]])
def test_dask_sorts_unknown_categories_as_pandas_does(values, d):
    frame = d[["y", "x", "h"]].assign(v=np.repeat(values, 18))
    expected = lm("y ~ v", frame.astype({"v": "category"})).coef()
    found = lm("y ~ v", dd.from_pandas(frame, 5).astype({"v": "category"})).coef()
    pd.testing.assert_series_equal(found, expected)
    assert lm("y ~ h", dd.from_pandas(frame, 5).categorize(["h"])).rank == 2


DATED = read_dated()[["y", "x", "day", "end", "span", "time", "later"]]
DATED_FRAMES = {
    "dates": DATED.assign(day=DATED.day.dt.date, end=DATED.end.dt.date),
    "objects": DATED.astype(dict.fromkeys(["day", "span", "time"], object)),
    "seconds": DATED.astype({"day": "M8[s]", "span": "m8[s]"}),
    "polars": pl.from_pandas(DATED),
    "polars dates": pl.from_pandas(DATED).cast({"day": pl.Date}),
    "arrow": pa.table(DATED),
    "arrow in pandas": pa.table(DATED).to_pandas(types_mapper=pd.ArrowDtype),
    "dask": dd.from_pandas(DATED, 4),
}


@pytest.mark.parametrize("kind", DATED_FRAMES)
def test_dates_mean_the_same_through_every_reader(kind):
    formula = (
        'y ~ day + log(span) + I(later - time) + I(time < "2024-02-01 03:00") + I(end - day > 4)'
    )
    fit, expected = lm(formula, DATED_FRAMES[kind]), lm(formula, DATED)
    assert str(fit.summary()) == str(expected.summary())
    assert "days in day, log(span)" in str(fit.summary())
    assert "hours in I(later - time)" in str(fit.summary())
    for row in range(3):  # One row alone would suggest other units.
        close(fit.predict(DATED[row : row + 1]), expected.fitted()[row : row + 1])


def test_days_and_seconds_never_mix():
    frame = DATED.assign(clock=DATED.time.dt.tz_localize(None))
    hours = np.arange(90) * 5 % 24
    for column in ("clock", "time"):
        for expression, expected in {
            f"as.numeric({column} - day, units = 'hours')": hours,
            f"as.numeric(as.Date({column}) - day)": 0 * hours,
            f"({column} < day + 0.5) + 0": hours < 12,
            f"({column} > as.Date('2024-01-15') + 7) + 0": frame.clock > "2024-01-22",
            f"(pmax({column}, day + 1) == day + 1) + 0": 1 + 0 * hours,
            f"({column} - day) / (end - day)": hours / 24 / frame.span.dt.days,
        }.items():
            close(sl.model_matrix(f"~ 0 + I({expression})", frame).iloc[:, 0], expected)
    close(
        sl.model_matrix("~ ns(clock, knots = as.Date('2024-02-01'))", frame),
        sl.model_matrix("~ ns(as.numeric(clock), knots = 19754 * 86400)", frame),
    )


def test_zones_in_labels_and_in_new_data():
    frame = DATED.assign(t=pd.date_range("2024-03-01", periods=2, tz="Europe/Berlin").repeat(45))
    fit = lm("y ~ factor(t)", frame)
    assert fit.coef().index[1] == "factor(t)2024-03-02"
    for times in (frame.t.dt.tz_convert("America/Lima"), frame.t.dt.tz_localize(None)):
        close(fit.predict({"t": times}), fit.fitted())
    with pytest.raises(DataError, match="zone"):
        lm("y ~ day", DATED).predict({"day": DATED.time})
    ends = [datetime.date(9999, 12, 31), datetime.date(2020, 1, 1)] * 45
    assert lm("y ~ factor(t)", DATED.assign(t=ends)).coef().index[1] == "factor(t)9999-12-31"


def test_text_for_a_gap_is_never_a_class_unless_it_is_left_out(d):
    frame = d.assign(g=d.g.replace("c", "NA"))
    with pytest.raises(DataError, match="null_values"):
        sl.roc(pl.from_pandas(frame)["g"], d.x.to_numpy(), positive="b")
    close(lm("y ~ g", frame, subset="g != 'NA'").coef(), lm("y ~ g", d[d.g != "c"]).coef())


def test_dates_as_text_are_not_compared_by_their_letters(d):
    with pytest.raises(DataError, match="date as text"):
        lm("y ~ x", d.assign(day=d.k.map("0{}/01/2020".format)), subset="day >= '01/01/2021'")
