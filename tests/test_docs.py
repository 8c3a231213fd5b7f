"""The examples of the README and the manual, and the scripts beside them."""

import doctest
import inspect
import re
import runpy
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd
import pytest

import statmodels_lite
from statmodels_lite.formula.functions import FUNCTIONS

ROOT = Path(__file__).parents[1]
EXAMPLES = ROOT / "docs" / "examples"
PAGES = {
    page.name: page.read_text("utf-8") for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]
}


@pytest.fixture(autouse=True)
def wide_frames():
    with pd.option_context("display.width", 100, "display.max_columns", 20):
        yield
    plt.close("all")


@pytest.mark.parametrize("page", sorted(name for name in PAGES if ">>>" in PAGES[name]))
def test_a_pages_examples_give_what_it_shows(page):
    blocks = re.findall(r"```pycon\n(.*?)```", PAGES[page], re.DOTALL)
    text = "\n".join(block.replace("\n\n", "\n<BLANKLINE>\n") for block in blocks)
    examples = doctest.DocTestParser().get_doctest(text, {}, page, page, 0)
    result = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE).run(examples)
    assert result.attempted and not result.failed


@pytest.mark.parametrize(
    ("script", "figures_from_r"),
    [
        ("lab_regression", ["34.55384", "Most leverage: 374", "135.2", "0.6817", "0.8761"]),
        ("lab_classification", ["0.5216", "0.479146", "-0.6420190", "Down: 70", "0.5992"]),
        ("lab_resampling", ["23.27", "18.72", "24.23", "19.25", "19.27", "19.35", "0.8439"]),
    ],
)
def test_a_lab_prints_rs_figures(script, figures_from_r, capsys):
    runpy.run_path(str(EXAMPLES / f"{script}.py"))
    printed = capsys.readouterr().out
    assert [figure for figure in figures_from_r if figure not in printed] == []


def test_the_simulations_rank_the_methods_as_theory_does():
    best = runpy.run_path(str(EXAMPLES / "classifier_scenarios.py"))["run"](10).idxmin(axis=1)
    assert set(best[:2]) <= {"lda", "logistic"}  # With heavy tails, ten sets cannot tell.
    assert best.tolist()[3:] == ["qda", "qda", "knn cv"]
    best = runpy.run_path(str(EXAMPLES / "lm_against_knn.py"))["run"](5).idxmin(axis=1)
    assert best.iloc[[0, 2, -1]].tolist() == ["lm", "knn cv", "lm"]


def test_the_manual_names_everything_public():
    families = {"binomial", "gamma", "gaussian", "inverse_gaussian", "poisson"}
    described = re.findall(r"\w+", PAGES["reference.md"] + PAGES["data.md"])
    assert set(statmodels_lite.__all__) - set(described) <= families | {
        "quasibinomial",
        "quasipoisson",
    }
    public = {name for name in FUNCTIONS if name[0].isalpha()}
    assert public <= set(re.findall(r"[\w.]+\w|\w", PAGES["formulas.md"]))


@pytest.mark.filterwarnings("ignore::statmodels_lite.ModelWarning")
@pytest.mark.parametrize(
    "name", ["lm", "glm", "glm_nb", "multinom", "polr", "lda", "qda", "naive_bayes"]
)
def test_every_component_can_be_read_and_is_in_the_manual(name, d):
    response = {"lm": "y", "glm": "ok", "glm_nb": "count"}.get(name, "size")
    fit = getattr(statmodels_lite, name)(f"{response} ~ gap + h", d)
    for owner in (fit, fit.summary()):
        for component in owner._components() if hasattr(owner, "_components") else ():
            assert f"`{component}`" in PAGES["from-r.md"]
            assert owner[component] is not None or component == "anova"


@pytest.mark.parametrize("name", statmodels_lite.__all__)
def test_a_function_documents_its_parameters_and_its_result_with_an_example(name):
    if inspect.isfunction(function := getattr(statmodels_lite, name)):
        _, *parts = re.split(r"\n\n(\w+)\n-+\n", inspect.getdoc(function))
        sections = dict(zip(parts[::2], parts[1::2]))
        headings = re.findall(r"^\S.*", sections.get("Parameters", ""), re.MULTILINE)
        described = {"fit", "self", *re.findall(r"\w+", " ".join(headings))}
        assert set(inspect.signature(function).parameters) <= described
        assert {"Returns", "Examples"} <= sections.keys()
