"""The formula language: mistakes, limits, and what is learned."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from statmodels_lite import DataError, FormulaError, ModelError, ModelWarning, lm, model_matrix
from statmodels_lite.formula.functions import FUNCTIONS
from statmodels_lite.formula.parser import parse
from statmodels_lite.formula.syntax import deparse

from .conftest import close, read_mixed

seeded = settings(derandomize=True, deadline=None, max_examples=200, database=None)
MIXED = read_mixed()


@pytest.mark.parametrize(
    ("formula", "words"),
    [
        ("y ~ x + (z", "never closed"),
        ("y ~ x +", "ends too soon"),
        ("y ~ x z", "backticks"),
        ("y = x", "=="),
        ("y + x", "one ~"),
        ("y ~ x ~ z", "one ~"),
        ("~ x", "response"),
        ("y ~ I(x > 1 and z > 1)", "&"),
        ("y ~ bs(x, knots = [1, 2])", r"c\(1, 2\)"),
        ("y ~ poly(x, i)", "env="),
        ("y ~ d$x", "env="),
        ("y ~ 'x", "quote"),
        ("y ~ x^2", r"I\(x\^2\)"),
        ("y ~ log(x)**3", r"I\(log\(x\)\^3\)"),
        ("y ~ x * x", r"I\(x\^2\)"),
        ("y ~ x/2", r"I\(\)"),
        ("y ~ (x + z)^k", "whole number"),
        ("y ~ x + (1 | g)", "random effects"),
        ("y ~ trails", "'trials'"),
        ("y ~ X", "'x'"),
        ("y ~ pi", "not a column"),
        ("y ~ I(flag == True)", "TRUE"),
        ("y ~ np.log(x)", r"log\(\.\.\.\)"),
        ("y ~ lgo(x)", "unknown function lgo"),
        ("y ~ I(eval('1'))", "unknown function eval"),
        ("y ~ poly(x, 2, rew = TRUE)", "no argument rew"),
        ("y ~ log()", "wrong arguments"),
        ("y ~ I(k == c(1, 2))", "%in%"),
        ("y ~ I(1 < x < 2)", "&"),
        ("y ~ mean(x)", "1 values"),
    ],
)
def test_a_mistake_names_its_fix(formula, words, d):
    with pytest.raises(FormulaError, match=words):
        lm(formula, d)


@pytest.mark.parametrize(
    ("formula", "words"),
    [
        ("y ~ log(g)", 'labels, such as "A"'),
        ("y ~ I(g > 1)", "numbers are needed"),
        ("y ~ log(k - 1)", r"log\(k - 1\) is infinite in row"),
        ("y ~ I(x - mean(gap))", "na.rm"),
        ("y ~ poly(w, 4)", "4 distinct"),
        ("y ~ relevel(g, 'a')", "not among"),
        ("y ~ cut(x, c(1, 1, 9))", "breaks"),
        ("y ~ scale(x * 0)", "constant"),
    ],
)
def test_values_that_a_function_cannot_take_are_refused(formula, words, d):
    with pytest.raises(DataError, match=words):
        lm(formula, d)


def test_the_caret_points_at_the_fault(d):
    with pytest.raises(FormulaError) as caught:
        lm("y ~ x + * z", d)
    *_, formula, caret = str(caught.value).splitlines()
    assert formula[caret.index("^")] == "*"


def test_undefined_values_are_dropped_with_a_warning_at_the_callers_line(d):
    with pytest.warns(ModelWarning, match=r"sqrt\(z\) is not a number") as caught:
        assert lm("y ~ sqrt(z)", d).nobs() == (d.z >= 0).sum()
    assert caught[0].filename == __file__


@pytest.mark.parametrize(
    "name", ["class", "lambda", "a.b", "größe (cm)", "a`b", "2019", "$x", "T", "c"]
)
def test_any_column_name_works(name, d):
    frame = d[["y", "x"]].rename(columns={"x": name})
    fit = lm("y ~ .", frame)
    close(fit.coef(), lm("y ~ x", d).coef())
    close(fit.update("~ .").coef(), fit.coef())


@pytest.mark.parametrize(
    ("formula", "words"),
    [
        ("v0 ~ " + "v1 + " * 50_000 + "v1", "characters"),
        ("v0 ~ " + "(" * 5000 + "v1" + ")" * 5000, "nested"),
        ("v0 ~ I(" + "-" * 5000 + "v1)", "nested"),
        ("v0 ~ I(" + "(" * 45 + "v1" + "^1*1+1>0&1|1)" * 45 + ")", "nested"),
        ("v0 ~ .^40", "terms"),
        ("v0 ~ " + "*".join(f"v{j}" for j in range(1, 40)), "terms"),
        ("v0 ~ factor(v1):factor(v2):factor(v3)", "limit is 10,000"),
        ("v0 ~ poly(v1, 1e9)", "degree"),
        ("v0 ~ poly(v1, v2, v3, v4, degree = 40)", "columns"),
        ("v0 ~ I(v1 %in% 1:1e12)", "1,000,000 values"),
        ("v0 ~ bs(v1, df = 1e8)", "df"),
        ("v0 ~ cut(v1, 1e9)", "breaks"),
        (f"v0 ~ interaction({', '.join(f'v{j}' for j in range(1, 13))})", "combinations"),
    ],
    ids=lambda text: text[:30],
)
def test_beyond_a_limit_is_refused(formula, words, rng):
    with pytest.raises(ModelError, match=words):
        lm(formula, pd.DataFrame(rng.random((50, 41))).add_prefix("v"))


def test_two_thousand_terms_work(rng):
    frame = pd.DataFrame(rng.random((5, 2000))).add_prefix("v")
    total = " + ".join(frame)
    close(model_matrix(f"~ 0 + {total}", frame), frame)
    close(model_matrix(f"~ 0 + I({total})", frame).iloc[:, 0], frame.sum(axis=1))


@pytest.mark.parametrize(
    "term",
    [
        "I(x - mean(x))",
        "I(x/sd(x))",
        "cut(x, 3)",
        "I(x > median(x))",
        "factor(w)",
        "as.numeric(g)",
        "factor(w, labels = 1:4)",
        "interaction(g, h)",
        "scale(log(x - min(x) + 1))",
        "factor(x > 4)",
    ],
)
def test_what_was_learned_is_reused_for_one_new_row(term, d):
    fit = lm(f"y ~ {term}", d)
    for row in (3, 7):
        close(fit.predict(d[row : row + 1]), fit.fitted()[row : row + 1])


def test_env_supplies_values_and_functions(d):
    env = {"n": 2, "edges": [2, 4], "half": lambda v, by=2: v / by, "other": d.k.to_numpy()}
    fit = lm("y ~ poly(z, n) + bs(x, knots = edges) + half(w, by = 4) + other", d, env=env)
    close(fit.coef(), lm("y ~ poly(z, 2) + bs(x, knots = c(2, 4)) + I(w/4) + k", d).coef())
    with pytest.raises(DataError, match="other"):
        fit.predict(d)


PIECES = [
    *"xyzg~+-*/:^()(),=!<&|`'\" .019",
    "%in%",
    "I(",
    "log(",
    "poly(",
    "TRUE",
    "1e5",
    "é",
    "\\",
]
ATOMS = st.sampled_from(
    ["x", "g", "gap", "flag", "size", "2", "0", "-1", "1e-7", "3L", "'b'", "NA", "NULL"]
)
OPERATORS = st.sampled_from(["+", "-", "*", "/", "^", ":", "%%", "%in%", "&", "|"])
EXPRESSIONS = st.recursive(
    ATOMS,
    lambda inner: st.one_of(
        st.builds("{} {} {}".format, inner, OPERATORS, inner),
        st.builds("({} >= {})".format, inner, inner),
        st.builds("{}({})".format, st.sampled_from(["", "!", "-"]), inner),
        st.builds(
            lambda name, arguments: f"{name}({', '.join(arguments)})",
            st.sampled_from(sorted(FUNCTIONS)),
            st.lists(inner, min_size=1, max_size=3),
        ),
    ),
    max_leaves=6,
)


@seeded
@given(
    st.lists(st.sampled_from(PIECES), max_size=12).map("".join) | st.text(max_size=12) | EXPRESSIONS
)
def test_text_is_refused_or_survives_deparsing(text):
    try:
        tree = parse(text)
    except FormulaError:
        return
    assert parse(deparse(tree, exact=True)) == tree


@seeded
@given(EXPRESSIONS)
@pytest.mark.filterwarnings("ignore::statmodels_lite.ModelWarning")
def test_any_expression_gives_finite_columns_or_a_model_error(expression):
    try:
        matrix = model_matrix(f"y ~ I({expression})", MIXED)
    except ModelError:
        return
    assert np.isfinite(matrix.to_numpy()).all()
