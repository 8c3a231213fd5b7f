"""Plots and HTML."""

import itertools
import sys
from xml.etree import ElementTree

import matplotlib.pyplot as plt
import nbclient
import nbformat
import numpy as np
import pytest

import statmodels_lite as sl
from statmodels_lite import glm, lm

from .conftest import close, read_dated

NAME, LEVEL = "<b>$a_$", "<script>$x^$"


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.fixture
def odd(d):
    frame = d.rename(columns={"x": NAME}).assign(
        h=d.h.replace("lo", LEVEL), ok=d.ok.replace("yes", "y" + LEVEL)
    )
    return frame.set_axis([f"<i>${i}_$" for i in d.index])


def test_every_result_is_well_formed_html_with_names_as_text(odd):
    formula = f"ok ~ `{NAME}` + h"
    linear = lm(f"y ~ `{NAME}` + h", odd)
    fits = [
        linear,
        *(f(formula, odd) for f in (glm, sl.multinom, sl.lda, sl.qda, sl.naive_bayes, sl.knn)),
    ]
    others = [
        f(linear) for f in (sl.anova, sl.drop1, sl.coeftest, sl.bptest, sl.ncv_test, sl.diagnose)
    ]
    others += [linear.outlier_test(), linear.influence_measures(), linear.cross_validate()]
    others += [fits[3].predict(), fits[3].roc(), fits[3].confusion_matrix()]
    for result in [*fits, *(fit.summary() for fit in fits), *others]:
        tree = ElementTree.fromstring(result._repr_html_())
        assert {node.tag for node in tree.iter()} <= {
            "div",
            "span",
            "table",
            "thead",
            "tbody",
            "tr",
            "th",
            "td",
        }
        for text in (NAME, LEVEL):
            assert (text in "".join(tree.itertext())) == (text in str(result))


def test_coefficient_tables_export_through_pandas(d):
    table = lm("y ~ x", d).summary().coefficients
    assert "| (Intercept)" in table.to_markdown()
    assert r"\begin{tabular}" in table.to_latex()


def test_every_plot_draws_with_names_as_text(odd):
    fits = lm(f"y ~ `{NAME}` + z + h", odd), glm(f"ok ~ `{NAME}` + z + h", odd)
    drawn = [fit.plot([1, 2, 3, 4, 5, 6, "studentized"]) for fit in fits]
    drawn += [fit.plot_added_variables() for fit in fits]
    drawn += [fit.plot_effect(*pair) for fit in fits for pair in [(NAME, "h"), ("h", NAME), ("z",)]]
    for pictures in (drawn, [fits[1].roc().plot(), fits[1].roc().plot_error_rates()]):
        for picture in pictures:
            picture.figure.canvas.draw()
        plt.close("all")
    for fitter in (glm, sl.multinom, sl.lda, sl.qda, sl.naive_bayes, sl.knn):
        ax = fitter(f"ok ~ `{NAME}` + z + h", odd).plot_boundary(NAME, "z")
        ax.figure.canvas.draw()
        assert ax.get_xlabel() == NAME.replace("$", r"\$")


def test_plots_show_the_models_numbers(d):
    fit, ax = lm("y ~ x + z", d), plt.subplots()[1]
    assert fit.plot(1, ax=ax) is ax
    close(ax.lines[1].get_xydata(), np.c_[fit.fitted(), fit.residuals()])
    assert {int(text.get_text()) for text in ax.texts} == set(
        fit.residuals().abs().nlargest(3).index
    )
    added = fit.plot_added_variables("x").lines[0].get_xydata()
    close(added, np.c_[lm("x ~ z", d).residuals(), lm("y ~ z", d).residuals()])
    x, mean = fit.plot_effect("x").lines[-1].get_xydata().T
    close(mean, fit.predict({"x": x, "z": d.z.mean()}))
    discriminant = sl.lda("g ~ x + y", d)
    assert sum(len(line.get_xdata()) for line in discriminant.plot().lines) == 90


def test_many_rows_are_thinned_but_keep_their_extremes(rng):
    x, y = rng.normal(size=(2, 300_000))
    fit = lm("y ~ x", {"x": x, "y": y})
    shown = fit.plot(1).lines[1].get_ydata()
    assert len(shown) < 100_000
    close([shown.min(), shown.max()], fit.residuals().agg(["min", "max"]), 1e-2)


def test_without_matplotlib_the_error_names_the_install_command(d, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    with pytest.raises(ImportError, match=r"statmodels-lite\[plot\]"):
        lm("y ~ x", d).plot()


@pytest.mark.parametrize("column", ["day", "time"])
def test_dates_on_an_axis_do_not_overlap(column):
    ax = lm(f"y ~ {column}", read_dated()).plot_effect(column)
    ax.figure.canvas.draw()
    boxes = [label.get_window_extent() for label in ax.get_xticklabels()]
    assert "Feb" in [label.get_text() for label in ax.get_xticklabels()]
    assert not any(a.overlaps(b) for a, b in itertools.pairwise(boxes))


def test_a_notebook_shows_each_picture_once(monkeypatch):
    monkeypatch.delenv("MPLBACKEND", raising=False)
    start = "from statmodels_lite import *; fit = lm('mpg ~ weight', datasets.load('Auto'))"
    cells = [start, "fit.plot()", "kept = fit.plot()", "kept", "fit.plot_effect('weight')"]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    outputs = (cell.outputs for cell in nbclient.execute(notebook).cells)
    pictures = [sum("image/png" in part.get("data", ()) for part in own) for own in outputs]
    assert pictures == [0, 1, 1, 1, 1]
