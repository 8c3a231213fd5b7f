"""Every function of every model, on larger and on awkward data: `python -m benchmarks.sweep`.

Each call is timed on a usual frame, and on frames that differ from it in one way. It is listed
when it slows down by more than that difference explains, takes too much memory, or fails with
anything but a refusal. Arguments pick models or frames by name.
"""

import contextlib
import io
import signal
import sys
import tempfile
import warnings

import dask.dataframe as dd
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl

import statmodels_lite as sl

from .frames import simulated
from .timing import measure

PATIENCE, NOTICEABLE, MOST_MB = 10, 0.5, 300  # seconds, seconds, and megabytes

MODELS = {
    "lm": 'lm(f"y ~ {X} + f1", d)',
    "bases": 'lm(f"y ~ {X} + poly(x2, 5) + f1 * log(w)", d, weights="w", subset="x3 > -2")',
    "aov": 'aov("y ~ f1 + f2", d)',
    "strata": 'aov("y ~ f2 + x1 + Error(f1)", d)',
    "manova": 'manova(f"cbind(y, w) ~ {X} + f1", d)',
    "logistic": 'glm(f"b ~ {X} + f1", d, binomial)',
    "firth": 'glm(f"b ~ {X} + f1", d, binomial, method="firth")',
    "poisson": 'glm(f"count ~ {X} + f1", d, poisson)',
    "glm_nb": 'glm_nb(f"count ~ {X} + f1", d)',
    "multinom": 'multinom(f"c ~ {X} + f1", d)',
    "polr": 'polr(f"ordered(c) ~ {X} + f1", d)',
    "lda": 'lda(f"c ~ {X} + f1", d)',
    "qda": 'qda(f"c ~ {X}", d)',
    "naive_bayes": 'naive_bayes(f"c ~ {X} + f1", d)',
    "knn": 'knn(f"c ~ {X}", d, 5)',
    "lasso": 'cv_glmnet(f"y ~ {X} + f1", d)',
    "logistic net": 'glmnet(f"b ~ {X} + f1", d, "binomial", alpha=0.5)',
    "multinomial net": 'glmnet(f"c ~ {X} + f1", d, "multinomial")',
    "regsubsets": 'regsubsets(f"y ~ {X} + f1", d, method="forward")',
    "prcomp": 'prcomp(f"~ {X} + f1", d)',
    "pcr": 'pcr(f"y ~ {X} + f1", d, validation="CV")',
    "plsr": 'plsr(f"y ~ {X} + f1", d, validation="CV")',
    "lmer": 'lmer(f"y ~ {X} + f2 + (x1 | f1)", d)',
    "glmer": 'glmer(f"b ~ {X} + f2 + (1 | f1)", d, binomial)',
}
WITHOUT_A_FIT = """
t_test("y ~ b", d); wilcox_test("y ~ b", d, conf_int=True); var_test("y ~ b", d)
bartlett_test("y ~ f1", d); kruskal_test("y ~ f1", d); levene_test("y ~ f1", d)
pairwise_t_test("y ~ f1", d); cor_test("~ y + x1", d, method="kendall"); shapiro_test(d["y"][:5000])
chisq_test(d["f1"], d["c"]); fisher_test(d["b"], d["x2"] > 0); p_adjust(1 / (1 + d["w"]), "BH")
oneway_test("y ~ f1", d)
roc(d["b"], d["x1"]); confusion_matrix(d["c"], d["c"]); model_matrix(f"~ {X} + f1", d)
boot_ci(boot(np.asarray(d["y"]), lambda y, i: y[i].mean(), 200, seed=1), type="perc")
"""
# What a method needs. Any other is called with no arguments.
ARGUMENTS = {
    "add1": '"~ . + f2"',
    "augment": "d",
    "confint": '"x1"',
    "cross_validate": "3",
    "delta_method": '"x1 / x2"',
    "emmeans": "factor).pairs(",
    "emtrends": 'factor, "x1"',
    "linear_hypothesis": '"x1 = x2"',
    "plot_boundary": '"x1", "x2"',
    "plot_effect": '"x1"',
    "predict": "d",
    "save": "path",
    "vcov_cl": '"f1 + f2"',
    "without_rows": "[0]",
}


def frame(rows=4_000, columns=6, levels=12, classes=3):
    d = simulated(rows, columns, [levels, 3], seed=7)
    d["c"] = pd.qcut(d.y + np.random.default_rng(8).logistic(size=rows), classes, False)
    return d.assign(c=d.c.astype("category"), w=np.exp(d.y / 4))


def with_numbers(change):
    d = frame()
    return d.assign(**{k: change(j, d[k]) for j, k in enumerate(d.filter(regex="^[xy]"))})


def rare():
    d = frame()
    is_rare = d.y > d.y.quantile(0.99)
    return d.assign(
        b=1.0 * is_rare, count=d["count"] * is_rare, c=d.c.where(is_rare | (d.c == 0), 1)
    )


def separated():
    d = frame()
    c = pd.qcut(d.x1, 3, False).astype("category")
    return d.assign(b=1.0 * (d.x1 > 0), count=d["count"] * (d.f1.cat.codes > 2), c=c)


# Each frame, and by how many times it may slow a call down. Columns cost their square.
FRAMES = {
    "usual": (frame, np.inf),
    "rows": (lambda: frame(rows=40_000), 15),
    "columns": (lambda: frame(columns=60), 50),
    "levels": (lambda: frame(levels=120), 50),
    "classes": (lambda: frame(classes=30), 100),
    "separated": (separated, 5),
    "rare": (rare, 5),
    "tied": (lambda: with_numbers(lambda j, x: x.round()), 5),
    "heavy-tailed": (lambda: with_numbers(lambda j, x: x / np.sin(1e4 * x)), 5),
    "badly scaled": (
        lambda: with_numbers(lambda j, x: (x + 1e4 * (j % 2)) * 1e3 ** (2 - j % 5)),
        5,
    ),
    "Polars": (lambda: pl.from_pandas(frame().astype(dict.fromkeys(("c", "f1", "f2"), str))), 3),
    "Dask": (lambda: dd.from_pandas(frame(), 2), 200),
}


def finished(result):
    """Lazy results are computed, pictures drawn and tables printed."""
    if isinstance(result, dd.DataFrame | dd.Series):
        result.compute()
    elif hasattr(result, "figure") and not callable(result.figure):
        result.figure.savefig(io.BytesIO())
        plt.close("all")
    else:
        str(result)
    return result


def out_of_patience(*_):
    raise TimeoutError


def timed(call, scope):
    """The result, the seconds, the megabytes, and any fault."""
    signal.alarm(PATIENCE)
    try:
        with contextlib.redirect_stderr(io.StringIO()):
            result, milliseconds, peak = measure(lambda: finished(eval(call, scope)), 0, 1)
        return result, milliseconds / 1000, peak, ""
    except sl.ModelError:
        return None, np.nan, 0, ""
    except Exception as fault:
        return None, np.nan, 0, repr(fault)[:90]
    finally:
        signal.alarm(0)


def calls(model, scope):
    if model == "no fit":
        yield from filter(None, WITHOUT_A_FIT.replace("; ", "\n").splitlines())
        return
    yield f"(fit := {MODELS[model]})"
    if (fit := scope.pop("fit", None)) is not None:
        scope |= {"fit": fit, "factor": "f2" if "mer" in model else "f1"}
        methods = (name for name in dir(fit) if callable(getattr(type(fit), name, None)))
        yield from (f"fit.{name}({ARGUMENTS.get(name, '')})" for name in methods)
        yield "modelsummary(fit)"
        del scope["fit"]


def main(*wanted):
    warnings.simplefilter("ignore")
    signal.signal(signal.SIGALRM, out_of_patience)
    models = [k for k in (*MODELS, "no fit") if k in wanted] or [*MODELS, "no fit"]
    usual, count, path = {}, 0, tempfile.TemporaryDirectory()
    print(
        "| Frame | Model | Call | Usual, s | Here, s | MB | Fault |\n|---|---|---|--:|--:|--:|---|"
    )
    for name in dict.fromkeys(["usual", *([k for k in FRAMES if k in wanted] or FRAMES)]):
        d, allowed = FRAMES[name][0](), FRAMES[name][1]
        terms = " + ".join(column for column in d.columns if column[0] == "x")
        scope = {name: getattr(sl, name) for name in sl.__all__} | {
            "np": np,
            "d": d,
            "X": terms,
            "path": f"{path.name}/fit.json",
        }
        for model in models:
            for call in calls(model, scope):
                _, seconds, peak, fault = timed(call, scope)
                before, count = usual.setdefault((model, call), seconds), count + 1
                if fault or peak > MOST_MB or seconds > max(NOTICEABLE, allowed * before):
                    figures = f"{before:.3f} | {seconds:.2f} | {peak:.0f}"
                    print(f"| {name} | {model} | `{call}` | {figures} | {fault} |", flush=True)
    print(f"\n{count:,} calls were made.")


if __name__ == "__main__":
    main(*sys.argv[1:])
