"""Labels beat positions, and every argument is used or refused."""

import functools
import inspect

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import statmodels_lite as sl
from statmodels_lite import ArgumentError, DataError, ModelError, glm, lm

from .conftest import close, read_grouped, read_mixed

D = read_mixed()
LM, LOGIT, LDA = lm("y ~ x + z + g", D), glm("ok ~ x + z", D), sl.lda("ok ~ x + y", D)
WEIGHING = {"weights": "w", "offset": "z/9"}
SIDED, DRAWN = (
    {"alternative": "less", "conf_level": 0.5},
    {"simulate_p_value": True, "b": 9, "seed": 2},
)

ON_GRID = {
    "by": "h",
    "at": {"x": 2},
    "weights": "cells",
    "mode": "response",
    "vcov": "HC0",
    "df": 9,
    "level": 0.5,
    "adjust": "sidak",
    "infer": True,
    "ref": "b",
}
ON_ROWS = {
    "newdata": D[:9],
    "variables": "x",
    "by": "h",
    "type": "link",
    "vcov": "HC0",
    "conf_level": 0.5,
    "wts": "w",
    "df": 9,
}
PENALTY = WEIGHING | {
    "family": "poisson",
    "alpha": 0.5,
    "lambda_": 0.1,
    "nlambda": 9,
    "lambda_min_ratio": 0.1,
    "standardize": False,
    "penalty_factor": [1, 2],
    "intercept": False,
}
PROJECTING = {"ncomp": 1, "scale": True, "validation": "CV", "segments": 3, "seed": 2}
CROSSED = glm("ok ~ g * x + h * x + offset(z/9)", D)
GROUPED = read_grouped()
LMER = sl.lmer("y ~ x + z + (1 | firm)", GROUPED, weights="w")
GLMER = functools.update_wrapper(functools.partial(sl.glmer, family="poisson"), sl.glmer)
MEANS = CROSSED.emmeans("~ g * h")

# For each function: its required arguments, and a value other than the default for each other.
OPTIONS = {
    sl.lm: (["y ~ x + g", D], WEIGHING),
    sl.glm: (
        ["ok ~ x + g", D],
        WEIGHING
        | {
            "family": "binomial('probit')",
            "method": "firth",
            "start": [2, 0, 0, 0],
            "epsilon": 0.1,
            "maxit": 2,
            "control": {"maxit": 2},
        },
    ),
    sl.glm_nb: (
        ["I(count * k) ~ x + g", D],
        WEIGHING
        | {"link": "sqrt", "init_theta": 90, "epsilon": 0.1, "maxit": 1, "control": {"maxit": 1}},
    ),
    sl.polr: (["size ~ x + g", D], WEIGHING | {"method": "probit", "hess": False}),
    sl.multinom: (["h ~ x + g", D], {"weights": "w"}),
    sl.lda: (["h ~ x + g", D], {"prior": [0.3, 0.7], "method": "mle"}),
    sl.qda: (["h ~ x + g", D], {"prior": [0.3, 0.7], "method": "mle"}),
    sl.naive_bayes: (["h ~ x + g", D], {"prior": [0.3, 0.7], "laplace": 2}),
    sl.knn: (["h ~ x + g", D], {"k": 4, "scale": True}),
    sl.knn_reg: (["y ~ x + g", D], {"k": 4, "scale": True}),
    sl.aov: (["y ~ x + g", D], WEIGHING),
    sl.manova: (["cbind(y, z) ~ x", D], {"weights": "w"}),
    sl.Anova: (
        [LOGIT],
        {
            "type": 3,
            "test_statistic": "F",
            "test": "F",
            "vcov": "HC0",
            "white_adjust": True,
            "idata": D,
            "idesign": "~ g",
        },
    ),
    sl.oneway_test: ([D.y, D.g], {"var_equal": True}),
    CROSSED.joint_tests: ([], {k: ON_GRID[k] for k in ("by", "at", "weights", "vcov")}),
    sl.aov("y ~ g", D).tukey_hsd: ([], {"which": "x", "ordered": True, "conf_level": 0.5}),
    sl.aov("y ~ g", D).summary_lm: ([], {"vcov": sl.vcov_hc}),
    sl.t_test: ([D.x, D.y], SIDED | {"mu": 1, "paired": True, "var_equal": True}),
    sl.var_test: ([D.x, D.y], SIDED | {"ratio": 2}),
    sl.wilcox_test: (
        [D.x, D.y],
        SIDED | {"mu": 1, "paired": True, "exact": True, "correct": False, "conf_int": True},
    ),
    sl.cor_test: ([D.x, D.y], SIDED | {"method": "kendall", "exact": True, "continuity": True}),
    sl.levene_test: ([D.y, D.g], {"center": "mean"}),
    sl.p_adjust: ([[0.01, 0.02, 0.025]], {"method": "BH", "n": 9}),
    sl.pairwise_t_test: (
        [D.y, D.g],
        {"p_adjust_method": "none", "pool_sd": False, "paired": True, "alternative": "less"},
    ),
    sl.chisq_test: ([D.h, D.ok], DRAWN | {"correct": False, "p": [0.5, 0.5], "rescale_p": True}),
    sl.fisher_test: ([D.h, D.ok], SIDED | DRAWN | {"or_": 2, "conf_int": False}),
    sl.quasi: ([], {"link": "log", "variance": "mu"}),
    sl.negative_binomial: ([2], {"link": "sqrt"}),
    sl.contrasts: ([D.g], {"contrast": "contr.sum"}),
    sl.boot: ([D, lambda d, i: d.x.iloc[i].mean(), 5], {"seed": 2}),
    sl.compare: ([{"a": LM}], {"newdata": D[:30], "k": 3, "seed": 2, "groups": "firm"}),
    CROSSED.emmeans: (["~ g"], ON_GRID | {"type": "response", "offset": 1}),
    glm("ok ~ (g + h) * poly(x, 2)", D).emtrends: (["~ g", "x"], ON_GRID),
    LOGIT.avg_predictions: ([], ON_ROWS),
    LOGIT.avg_slopes: ([], ON_ROWS | {"slope": "eyex"}),
    LOGIT.avg_comparisons: ([], ON_ROWS | {"comparison": "ratio"}),
    MEANS.summary: (
        [],
        {
            "infer": True,
            "level": 0.5,
            "adjust": "sidak",
            "by": "h",
            "type": "response",
            "null": 1,
            "side": "<",
        },
    ),
    MEANS.contrast: (
        [],
        {
            "method": "poly",
            "interaction": "pairwise",
            "by": "h",
            "simple": "g",
            "ref": "A hi",
            "reverse": True,
            "exclude": "A hi",
            "max_degree": 1,
        },
    ),
    MEANS.pairs: ([], {"reverse": True}),
    MEANS.cld: ([], {"alpha": 0.9, "letters": "abcdef", "reversed": True, "sort": False}),
    LM.delta_method: (
        ["x/gb"],
        {"vcov": sl.vcov_hc, "parameter_names": ["a", "gb", "z", "x", "b"], "level": 0.5, "rhs": 1},
    ),
    sl.modelsummary: (
        [LM],
        {
            "vcov": "HC1",
            "exponentiate": True,
            "statistic": None,
            "conf_level": 0.5,
            "stars": True,
            "coef_map": ["x"],
            "coef_omit": "g",
            "gof": False,
            "fmt": 1,
            "title": "T",
            "notes": "N",
        },
    ),
    sl.glmnet: (["k ~ x + z", D], PENALTY),
    sl.cv_glmnet: (
        ["k ~ x + z", D],
        PENALTY | {"nfolds": 3, "foldid": "w", "seed": 2, "type_measure": "mae"},
    ),
    sl.regsubsets: (
        ["y ~ x + z + g", D],
        WEIGHING
        | {"nvmax": 2, "method": "forward", "force_in": "z", "force_out": "x", "really_big": True},
    ),
    sl.prcomp: (["~ x + z", D], {"center": False, "scale": True, "rank": 1}),
    sl.pcr: (["y ~ x + z", D], PROJECTING),
    sl.plsr: (["y ~ x + z", D], PROJECTING),
    sl.lmer: (["y ~ x + (1 | firm)", D], WEIGHING | {"reml": False}),
    GLMER: (["count ~ x + (1 | firm)", GROUPED], WEIGHING | {"family": "binomial", "n_agq": 5}),
    LMER.icc: ([], {"by_group": True}),
    LMER.predict: (
        [],
        {
            "newdata": D[:5].assign(firm=0),
            "re_form": "NA",
            "type": "terms",
            "allow_new_levels": True,
            "se_fit": True,
        },
    ),
    LMER.confint: ([], {"parm": "x", "level": 0.5, "method": "Wald", "old_names": False}),
    LMER.anova: ([], {"type": 1, "test": "Chisq", "refit": False}),
    LMER.simulate: ([], {"nsim": 2, "seed": 2, "re_form": None}),
    LMER.residuals: ([], {"type": "pearson", "scaled": True}),
    sl.hoslem_test: ([LOGIT], {"g": 5}),
    glm("count ~ x", D, sl.poisson).dispersiontest: ([], {"trafo": 2, "alternative": "less"}),
    LM.bgtest: ([], {"order": 2, "type": "F"}),
    LM.boxcox: ([], {"lambda_": "wide", "level": 0.5}),
    LM.simulate: ([], {"nsim": 2, "seed": 2}),
    sl.boot_ci: (
        [sl.boot(D, lambda d, i: d[["x", "z"]].iloc[i].mean(), 200, 1)],
        {"conf": 0.5, "type": "perc", "index": "z"},
    ),
    LM.add1: (["~ . + k"], {"test": "F", "k": 3}),
    LM.aic: ([], {"k": 3}),
    LM.augment: ([], {"data": D, "newdata": D[:5]}),
    LM.bptest: ([], {"varformula": "~ k", "studentize": False}),
    LM.coeftest: ([], {"vcov": sl.vcov_hc, "df": 5}),
    LM.cross_validate: (
        [],
        {"k": 3, "seed": 2, "cost": lambda y, p: np.mean(abs(y - p)), "groups": "firm"},
    ),
    LM.drop1: ([], {"scope": ["x"], "test": "F", "k": 3}),
    LM.dwtest: ([], {"alternative": "less"}),
    LM.linear_hypothesis: (["x"], {"rhs": 1, "vcov": sl.vcov_hc, "test": "Chisq"}),
    LM.model_matrix: ([], {"newdata": D[:5]}),
    LM.ncv_test: ([], {"var_formula": "~ k"}),
    LM.newey_west: ([], {"lag": 9, "prewhite": False, "adjust": True}),
    LM.outlier_test: ([], {"cutoff": 90, "n_max": 0}),
    LM.resettest: ([], {"power": 4}),
    LM.summary: ([], {"vcov": sl.vcov_hc}),
    LM.update: ([], {"formula": "~ x"}),
    LM.vcov_cl: (["firm"], {"type": "HC3"}),
    LM.vcov_hc: ([], {"type": "HC1"}),
    LM.waldtest: ([], {"vcov": sl.vcov_hc, "test": "Chisq"}),
    LM.step: ([], {"scope": "~ . + I(z^2)", "direction": "forward", "k": 90, "trace": 1}),
    LOGIT.anova: ([], {"type": 2, "test": "Rao"}),
    LOGIT.classify: ([], {"newdata": D[:5], "threshold": 0.2}),
    LOGIT.confint: ([], {"parm": "x", "level": 0.5, "method": "wald", "vcov": sl.vcov_hc}),
    LOGIT.confusion_matrix: (
        [],
        {"newdata": D[:30], "threshold": 0.2, "weights": "w", "positive": "no"},
    ),
    LOGIT.predict: (
        [],
        {
            "newdata": D[:5],
            "type": "response",
            "interval": "conf",
            "level": 0.5,
            "se_fit": True,
            "weights": "w",
        },
    ),
    LOGIT.predict_proba: ([], {"newdata": D[:5]}),
    LOGIT.residuals: ([], {"type": "working", "seed": 2}),
    LOGIT.roc: ([], {"newdata": D[:30], "weights": "w", "positive": "no"}),
    LOGIT.rstandard: ([], {"type": "deviance"}),
    LOGIT.rstudent: ([], {"type": "deviance"}),
    LOGIT.summary: ([], {"vcov": sl.vcov_hc, "dispersion": 2}),
    LOGIT.tidy: (
        [],
        {"conf_int": True, "conf_level": 0.5, "exponentiate": True, "vcov": sl.vcov_hc},
    ),
}


SAMPLES = ("data", "y", "g")
XY = (sl.glmnet, sl.cv_glmnet, sl.regsubsets, sl.pcr, sl.plsr)  # whose formula may be left for x=


def optional(function):
    parameters = inspect.signature(function).parameters.values()
    required = (*SAMPLES, *["formula"] * (function in XY))
    return {p.name: p for p in parameters if p.default is not p.empty and p.name not in required}


def outcome(function, capsys, **keywords):
    """Everything that a call shows, with every digit, or its refusal."""
    is_random = "seed" in optional(function) and "b" not in optional(function)
    is_random = is_random and function not in (LOGIT.residuals, sl.pcr, sl.plsr)
    seeded = {"seed": 1} if is_random and "newdata" not in keywords else {}
    try:
        result = function(*OPTIONS[function][0], **seeded | keywords)
    except (ArgumentError, DataError) as refusal:
        return str(refusal)
    numbers = result.tidy() if hasattr(result, "tidy") else result
    numbers = numbers.to_csv() if hasattr(numbers, "to_csv") else ""
    return str(result) + numbers + capsys.readouterr().out


def test_the_list_of_options_is_whole():
    for function, (_, values) in OPTIONS.items():
        assert set(optional(function)) == set(values) - set(SAMPLES), function.__name__
    public = (getattr(sl, name) for name in sl.__all__)
    with_options = {f.__name__ for f in public if inspect.isfunction(f) and optional(f)}
    assert with_options - {f.__name__ for f in OPTIONS} == {"load"}


@pytest.mark.filterwarnings("ignore::statmodels_lite.ModelWarning")
@pytest.mark.parametrize(
    ("function", "name"),
    [
        pytest.param(f, name, id=f"{f.__name__}-{name}")
        for f, (_, values) in OPTIONS.items()
        for name in values
    ],
)
def test_every_optional_argument_has_an_effect_or_is_refused(function, name, capsys):
    if function == LM.step and name == "direction":
        assert (
            LM.step("~ . + I(z^2)", "backward").formula
            != LM.step("~ . + I(z^2)", "forward").formula
        )
    elif (function, name) == (sl.modelsummary, "conf_level"):
        assert len({str(function(LM, statistic="conf.int", conf_level=k)) for k in (0.5, 0.9)}) == 2
    elif name == "allow_new_levels":
        new = D.assign(firm=0)
        close(function(new, allow_new_levels=True), function(new, re_form="NA"))
    elif name == "really_big":
        assert (
            len(
                function(
                    np.eye(90, 60), 1e3 * D.x[:60].reindex(D.index).fillna(0) ** 9, really_big=True
                )
                .summary()
                .rss
            )
            == 8
        )
    elif (function, name) == (MEANS.summary, "null"):
        assert str(MEANS.test(null=1)) != str(MEANS.test())
    else:
        assert outcome(function, capsys, **{name: OPTIONS[function][1][name]}) != outcome(
            function, capsys
        )


@pytest.mark.parametrize("value", [0.9, 1, "yes", None])
def test_a_flag_takes_only_a_boolean(value):
    for function, (required, _) in OPTIONS.items():
        for name, parameter in optional(function).items():
            if isinstance(parameter.default, bool):
                with pytest.raises(TypeError, match=name):
                    function(*required, **{name: value})


@pytest.mark.parametrize(
    "pasted",
    [
        lambda: sl.predict(LM, D, True),
        lambda: sl.predict(LOGIT, D, "response", True),
        lambda: sl.dwtest(LM, "~ x"),
        lambda: sl.drop1(LM, "~ x", 0),
        lambda: sl.step(LM, "~ .^2", 0),
        lambda: sl.newey_west(LM, 4, None, False),
        lambda: sl.summary(LOGIT, 4),
        lambda: sl.summary(LM, True),
        lambda: sl.linear_hypothesis(LM, "x", 0, "F"),
        lambda: sl.linear_hypothesis(LM, "x = 1", rhs=2),
        lambda: sl.anova(LM, "F"),
        lambda: sl.anova(LM, test="Chisq"),
        lambda: sl.aic(LM, 3),
        lambda: sl.boot(D, lambda d, i: 1, 5, "ordinary"),
        lambda: sl.cross_validate(LM, D),
        lambda: sl.glm("ok ~ x", sl.binomial, D),
        lambda: sl.coeftest(LM, type="HC1"),
        lambda: sl.model_matrix(LM, subset="k > 2"),
        lambda: sl.compare({"a": LM}, D, k=5),
        lambda: sl.vcov_cl(LM, "firm - k"),
        lambda: LDA.predict() == D.ok,
        lambda: D.ok.astype("category") == LDA.predict(),
    ],
)
def test_an_argument_that_would_mean_something_else_is_a_type_error(pasted):
    with pytest.raises(TypeError):
        pasted()


def test_a_tilde_is_no_negation():
    for subset in ("~flag", "k > 2 & ~(x > 3)"):
        with pytest.raises(ModelError, match="Write !"):
            lm("y ~ x", D, subset=subset)


@pytest.mark.parametrize(
    ("response", "prior"),
    [
        ("I(flag * 1)", pd.Series({1: 0.8, 0: 0.2})),
        ("I(flag * 1)", {1.0: 0.8, 0.0: 0.2}),
        ("flag", pd.Series({True: 0.8, False: 0.2})),
        ("I(flag + 1)", pd.Series({2: 0.8, 1: 0.2})),
        ("I(flag + 1)", pd.Series([0.2, 0.8])),
        ("I(flag * 1e5)", {100_000: 0.8, 0: 0.2}),
    ],
)
def test_a_prior_is_matched_by_its_labels(response, prior):
    assert sl.lda(f"{response} ~ x", D, prior=prior).prior.tolist() == [0.2, 0.8]


def test_contrasts_are_matched_by_their_labels():
    matrix = pd.DataFrame(
        {"one": [1, -1, 0, 0], "two": [1, 1, -2, 0], "three": [1, 1, 1, -3]}, [1, 2, 3, 4]
    )
    expected = lm("y ~ factor(w)", D, contrasts={"factor(w)": matrix.to_numpy()}).coef()
    close(lm("y ~ factor(w)", D, contrasts={"factor(w)": matrix[::-1]}).coef(), expected)
    close(lm("y ~ C(w, m)", D, env={"m": matrix[::-1]}).coef(), expected)
    gap = D.groupby("h").y.mean().diff().iloc[1]
    for halves in (pd.Series({"lo": 0.5, "hi": -0.5}), {"lo": 0.5, "hi": -0.5}):
        close(lm("y ~ h", D, contrasts={"h": halves}).coef().iloc[1], gap)
        close(lm("y ~ C(h, v)", D, env={"v": halves}).coef().iloc[1], gap)
    with pytest.raises(DataError, match="labels"):
        lm("y ~ h", D, contrasts={"h": pd.Series({"low": 0.5, "hi": -0.5})})


def test_hypotheses_and_starts_are_matched_by_their_labels():
    expected = LM.linear_hypothesis(["z - x = 1", "gb = 2"]).table
    frame = pd.DataFrame({"gb": [0, 1], "z": [1, 0], "x": [-1, 0]}, ["first", "second"])
    close(LM.linear_hypothesis(frame, pd.Series({"second": 2, "first": 1})).table, expected)
    close(LM.linear_hypothesis({"z": 1, "x": -1}).table, LM.linear_hypothesis("z = x").table)
    with pytest.raises(DataError, match="labels"):
        LM.linear_hypothesis(pd.Series({"X": 1}))
    assert glm("ok ~ x + z", D, start=LOGIT.coef()[::-1]).iter == 1


def test_a_matrix_is_matched_by_its_rows_and_columns():
    fit = lm("y ~ m", D, env={"m": D[["x", "z"]]})
    assert fit.coef().index.tolist() == ["(Intercept)", "mx", "mz"]
    close(fit.predict({"m": D[["z", "x"]]}), fit.fitted())
    with pytest.raises(DataError, match="columns"):
        fit.predict({"m": D[["x", "k"]]})
    with pytest.raises(DataError, match="index"):
        lm("y ~ m", D, env={"m": D[["x", "z"]][::-1]})


def test_a_roc_curve_that_points_the_wrong_way_says_so():
    with pytest.warns(sl.ModelWarning, match="direction.*positive"):
        close(sl.roc(D.ok, -D.x).auc, 1 - sl.roc(D.ok, D.x).auc)


def test_booleans_meet_zeros_and_ones_of_one_class():
    assert sl.confusion_matrix([False, True, False, False], [0, 0, 0, 0]).specificity == 0.75
    assert sl.confusion_matrix([1, 1], [True, False]).sensitivity == 1


def test_knn_classifies_few_whole_numbers():
    with pytest.warns(sl.ModelWarning, match="knn_reg"):
        fit = sl.knn("w ~ x + y", D, 3)
    assert fit.predict().equals(sl.knn("factor(w) ~ x + y", D, 3).predict())
    close(sl.knn_reg("w ~ x + y", D).predict(), sl.knn("I(w + 0.5) ~ x + y", D, 3).predict() - 0.5)
    # Without its rare value, the response of a fold has only ten.
    eleven = D.assign(v=np.append(99, np.arange(89) % 10))
    close(*(f("v ~ x + y", eleven, 3).cross_validate(5, 1).error for f in (sl.knn, sl.knn_reg)))


@pytest.mark.parametrize("scale", [False, True])
@pytest.mark.parametrize("terms", ["{} + x", "{} * x"])
def test_knn_does_not_depend_on_the_baseline(terms, scale):
    fits = (sl.knn(f"y ~ {terms.format(g)}", D, 5, scale=scale) for g in ("g", "relevel(g, 'c')"))
    close(*(fit.predict() for fit in fits))


def test_an_effect_holds_a_thresholded_number_at_its_mean():
    fit = lm("y ~ x + z * (z > 0.5) + factor(w)", D)
    x, y = fit.plot_effect("x").lines[-1].get_xydata()[0]
    close(fit.predict({"x": x, "z": D.z.mean(), "w": [1, 2, 3, 4]}).mean(), y)
    plt.close("all")
