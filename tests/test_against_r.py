"""Every case of tests/r/cases.py, against what R gave."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import statmodels_lite as sl
from statmodels_lite.engine import prepare, rows

from .conftest import close, read_dated, read_grouped, read_mixed
from .models import tobit
from .r import CASES, RECORDINGS

RECORDED = {
    code: value
    for name in RECORDINGS
    for code, value in json.loads(
        (Path(__file__).parent / "r" / f"{name}.json").read_bytes()
    ).items()
}
MIXED = read_mixed()
NAMES = {
    **{name: getattr(sl, name) for name in sl.__all__},
    **{name: sl.datasets.load(name) for name in sl.datasets.NAMES},
    "tobit": tobit,
    "np": np,
    "pd": pd,
    "d": MIXED,
    "dated": read_dated(),
    "grouped": read_grouped(),
    "new": MIXED.iloc[[1, 8, 19, 49]].assign(x=[0.5, 3, 4.4, 8]),
    "test": lambda result: [result.statistic, result.p_value],
}


def words(lines):
    return [line.split() for line in lines if line.strip()]


@pytest.fixture(params=["as_it_comes", "coded_in_small_blocks"])
def engine(request, monkeypatch):
    """The second setting takes small frames down the paths of large ones."""
    if request.param != "as_it_comes":
        monkeypatch.setattr(rows, "BLOCK_ROWS", (37, 37))
        monkeypatch.setattr(prepare, "_FEWEST_ROWS_FOR_CODES", 0)
        monkeypatch.setattr("statmodels_lite.engine.layout._FEWEST_CODED_COLUMNS", 1)


@pytest.mark.filterwarnings("ignore::statmodels_lite.ModelWarning")
@pytest.mark.parametrize("case", CASES, ids=lambda case: case.r)
def test_agrees_with_r(case, engine):
    ours, expected = eval(case.python, dict(NAMES)), RECORDED[case.r]
    if "lines" in expected:
        wanted, lines = words(expected["lines"]), words(str(ours).splitlines())
        start = lines.index(wanted[0]) if wanted[0] in lines else 0
        assert lines[start : start + len(wanted)] == wanted
        return
    if "labels" in expected:
        assert [str(label) for label in ours] == expected["labels"]
        return
    if "r" in case.labels:
        assert [str(ours.index[i]) for i in expected["kept"]] == expected["rows"]
    if "c" in case.labels:
        assert list(ours.columns) == expected["columns"]
    values = np.asarray(ours, dtype=float).reshape(len(ours), -1)
    assert list(values.shape) == expected["shape"]
    truth = [[float("nan" if v == "NA" else v) for v in row] for row in expected["values"]]
    for column, true_column in zip(values[expected["kept"]].T, np.transpose(truth)):
        close(column, true_column, case.tolerance)
