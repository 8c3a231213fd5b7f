"""Likelihoods beside lme4's on awkward designs: `python -m benchmarks.against_lme4 [count]`."""

import io
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from statmodels_lite import ModelError, datasets, glmer, lmer

from .__main__ import RSCRIPT

RANDOM = [
    "(1 | g)",
    "(x | g)",
    "(x || g)",
    "(x + z | g)",
    "(0 + f | g)",
    "(1 | g/f)",
    "(1 | g) + (1 | h)",
    "(x | g) + (z | h)",
]
REAL = {
    "Auto": [
        "mpg ~ weight + (weight | year)",
        "mpg ~ year + (horsepower | origin) + (1 | cylinders)",
        "log(mpg) ~ horsepower + (1 | name)",
    ],
    "Boston": ["medv ~ lstat + rm + (lstat + rm | rad)", "crim ~ dis + (dis | tax)"],
    "Carseats": ["Sales ~ Price + (Price | ShelveLoc) + (1 | Education)"],
    "Smarket": ["Volume ~ Lag1 + (Lag1 | Year)", "Today ~ Lag1 + (Lag1 + Lag2 | Year)"],
}
# lme4's Laplace value is in error by its inner tolerance, so that is made tight.
IN_R = """suppressMessages(library(lme4)); folder <- commandArgs(TRUE)
cases <- read.csv(file.path(folder, "cases.csv"))
for (i in seq_len(nrow(cases))) cat(sprintf("%.10f", with(cases[i, ], tryCatch({
  d <- read.csv(file.path(folder, i - 1)); f <- as.formula(formula)
  -2 * c(logLik(suppressMessages(suppressWarnings(
    if (family == "gaussian") lmer(f, d, REML = reml == 1)
    else glmer(f, d, family, control = glmerControl(tolPwrss = 1e-12))))))
}, error = function(e) NaN))), "\\n")"""


def design(seed):
    """Unbalanced, and at times with few groups, no variance, a correlation of 1 or rare events."""
    rng = np.random.default_rng(seed)
    levels = rng.choice([3, 5, 8, 20, 60])
    size = levels * rng.choice([6, 12, 30]) + 20
    g, h, f = (
        rng.choice(levels, size, p=rng.dirichlet(np.full(levels, 1.5))),
        rng.integers(7, size=size),
        rng.integers(3, size=size),
    )
    x, z = rng.normal(size=(2, size))
    effects = rng.normal(size=(levels, 3))
    effects[:, 1] = (r := rng.choice([0, 0.5, 0.99, -1])) * effects[:, 0] + np.sqrt(
        1 - r**2
    ) * effects[:, 1]
    family = ["gaussian", "gaussian", "binomial", "poisson"][seed // len(RANDOM) % 4]
    effects *= rng.choice([0, 0.2, 1, 30] if family == "gaussian" else [0, 0.2, 0.5, 1], 3)
    eta = (
        x / 2
        + effects[g, 0]
        + effects[g, 1] * x
        + effects[g, 2] * z
        + rng.choice([0, 0.5]) * np.sin(h)
    )
    if family == "gaussian":
        y = eta + rng.normal(size=size)
    else:
        eta -= rng.choice([0, 2.5])
        y = rng.poisson(np.exp(eta)) if family == "poisson" else 1 * (eta > rng.logistic(size=size))
    x = (x + rng.choice([0, 0, 20])) * rng.choice([1, 1, 100])
    frame = pd.DataFrame({"y": y, "x": x, "z": z, "g": g, "h": h, "f": np.take(list("abc"), f)})
    return f"y ~ x + z + {RANDOM[seed % len(RANDOM)]}", family, seed % 3 > 0, frame


def ours(formula, family, reml, frame):
    try:
        fit = lmer(formula, frame, reml) if family == "gaussian" else glmer(formula, frame, family)
    except ModelError as refusal:
        return np.nan, str(refusal)
    return -2 * fit.log_lik(), "" if fit.converged else "not converged"


def main(count=400):
    warnings.simplefilter("ignore")
    cases = [design(seed) for seed in range(int(count))]
    cases += [(f, "gaussian", True, datasets.load(k)) for k, own in REAL.items() for f in own]
    table = pd.DataFrame([case[:3] for case in cases], columns=["formula", "family", "reml"])
    with tempfile.TemporaryDirectory() as folder:
        table.astype({"reml": int}).to_csv(Path(folder) / "cases.csv")
        for i, case in enumerate(cases):
            case[3].to_csv(Path(folder) / str(i))
        (script := Path(folder) / "fit.R").write_text(IN_R)
        with subprocess.Popen([RSCRIPT, script, folder], stdout=subprocess.PIPE, text=True) as r:
            table["ours"], table["trouble"] = zip(*(ours(*case) for case in cases))
            table["lme4"] = np.loadtxt(io.StringIO(r.communicate()[0]))
    gap = table.ours - table.lme4
    print(f"{len(table)} designs. lme4 fails on {table.lme4.isna().sum()}. Our deviance is lower")
    print(f"by over 0.001 in {(gap < -1e-3).sum()}, and at worst higher by {gap.max():.2g}.")
    print(table[(gap > 1e-6) | (table.trouble != "")].to_string(max_colwidth=60))
    return (gap > 1e-4).any()


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
