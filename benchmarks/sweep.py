"""The functions at two sizes, through pandas, Polars and a dict: `python -m benchmarks.sweep`.

It shows whether ten times the rows cost about ten times the time.
"""

import io
import sys
import warnings

import matplotlib.pyplot as plt
import numpy as np
import polars as pl

import statmodels_lite

from .frames import simulated
from .timing import measure
from .works import plus

SIZES = (70_000, 700_000)
FITS = """
lm(f"y ~ {X}", d)
lm(f"y ~ {X} + gaps", d)
lm(f"y ~ {X}", d, weights="w")
lm(f"y ~ {X}", d, subset="x1 > -1")
lm(f"y ~ {X} + t + I(t^2)", d)
lm(f"y ~ {X} + near", d)
lm(f"I(x1 + x2 + y/1e5) ~ {X}", d)
lm(f"y ~ {X} + f1 * f2 + I(x1 - x2)", d)
lm("y ~ poly(x1, 5) + log(w) + scale(x2)", d)
lm("y ~ ns(x1, 5) + bs(x2, 6)", d)
lm("y ~ cut(x1, 9) + factor(count) + f1 * x2", d)
glm(f"b ~ {X} + gaps + f1", d, "binomial")
glm(f"b ~ {X}", d, binomial("probit"))
glm("b ~ x1 + x2 + f1", d, "binomial", method="firth")
glm(f"w ~ {X}", d, gamma("log"))
glm(f"I(b * (f1 != 'level0003')) ~ {X} + f1", d, "binomial")
glm("I(x1 > x2) ~ x1 + x2 + x3", d, "binomial")
multinom(f"c ~ {X} + f1", d)
lda(f"c ~ {X} + f1", d)
qda(f"c ~ {X}", d)
naive_bayes(f"c ~ {X} + f1 + f2", d)
knn("c ~ x1 + x2 + x3", d, 5)
model_matrix(f"y ~ {X} + f1", d)
"""
USES = """
str(m.refit().summary()); str(g.refit().summary()); str(a.refit().summary()); m.predict(d)
g.predict(d, "response", "confidence"); a.predict(d); a.loo(); g.confusion_matrix(d); g.roc()
m.residuals(); g.hatvalues(); g.cooks_distance(); m.dfbetas(); m.influence_measures()
m.outlier_test(); m.augment(); g.tidy(); m.anova(type=3); g.drop1(); m.add1("~ . + f2"); m.step()
g.confint(parm="x1"); m.vcov_hc(); m.vcov_cl("f1 + f2"); m.vcov_cl("t"); m.newey_west()
m.dwtest(); m.bptest(); m.ncv_test(); m.resettest(); m.diagnose(); g.diagnose()
m.cross_validate("loo"); m.cross_validate(5, seed=1); a.cross_validate(5)
drawn(m.plot()); drawn(g.plot_effect("x1", "f1")); drawn(a.plot_boundary("x1", "x2"))
drawn(g.roc().plot())
"""
SETUP = """
m, g = lm(f"y ~ {X} + f1", d), glm(f"b ~ {X} + f1", d, "binomial")
a = lda(f"c ~ {X}", d)
"""


def frame_of(rows):
    frame = simulated(rows, 12, [7, 30], as_text=True, seed=7)
    extra = {
        "gaps": frame.y.shift().where(frame.index % 17 > 0),
        "near": frame.x1 + frame.y.shift(-1) / 1e5,
    }
    return frame.assign(**extra, w=np.exp(frame.y / 4), t=1.7e9 + np.arange(rows) // 4)


def drawn(picture):
    picture.figure.savefig(io.BytesIO())
    plt.close("all")


def main(wanted=""):
    warnings.simplefilter("ignore")
    small, large = map(frame_of, SIZES)
    as_dict = {name: column.to_numpy() for name, column in large.items()}
    scopes = [
        {**vars(statmodels_lite), "X": plus(12), "drawn": drawn, "d": data}
        for data in (small, large, pl.from_pandas(large), as_dict)
    ]
    for scope in scopes:
        exec(SETUP, scope)
    print(f"| Call, ms | {SIZES[0]:,} rows | {SIZES[1]:,} | Polars | dict |\n|---{'|--:' * 4}|")
    for call in (FITS + USES).replace("; ", "\n").splitlines():
        if call and wanted in call:
            times = [measure(eval(f"lambda: {call}", scope), seconds=0.2)[1] for scope in scopes]
            print(f"| `{call}` |", " | ".join(f"{time:.1f}" for time in times), "|", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
