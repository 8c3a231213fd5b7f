"""Doctests see the package's public names, and `folder`, a place to write files."""

import matplotlib.pyplot
import pandas as pd
import pytest

import statmodels_lite

matplotlib.use("Agg")

collect_ignore = ["benchmarks", "docs"]


@pytest.fixture(autouse=True)
def _doctest_names(request, doctest_namespace):
    if not isinstance(request.node, pytest.DoctestItem):
        yield
        return
    doctest_namespace.update({n: getattr(statmodels_lite, n) for n in statmodels_lite.__all__})
    doctest_namespace["folder"] = request.getfixturevalue("tmp_path")
    with pd.option_context("display.width", 100, "display.max_columns", 20):
        yield
    matplotlib.pyplot.close("all")
