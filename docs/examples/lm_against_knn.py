"""Least squares against nearest neighbours, as curvature and noise predictors grow."""

import sys

import numpy as np
import pandas as pd

from statmodels_lite import compare, knn, lm

CURVES = {
    "straight": lambda x: 2 * x,
    "bent": lambda x: 2 * x + x**2 / 2,
    "wavy": lambda x: 2 * x + np.sin(5 * x),
}


def draw(rng, curve, predictors, n):
    frame = pd.DataFrame(rng.uniform(-1, 1, (n, predictors))).add_prefix("x")
    return frame.assign(y=curve(frame.x0) + rng.normal(0, 0.3, n))


def run(training_sets=100):
    """The mean test MSE. Only the first predictor matters, and the noise has variance 0.09."""
    rng, means = np.random.default_rng(1), {}
    for name, predictors in [
        *((name, 1) for name in CURVES),
        *(("wavy", p) for p in (2, 4, 10, 20)),
    ]:
        total = 0
        for _ in range(training_sets):
            train, test = (draw(rng, CURVES[name], predictors, n) for n in (50, 500))
            fits = {"lm": lm("y ~ .", train), "knn cv": knn("y ~ .", train, k="cv")}
            total += compare(fits, newdata=test)["error"]
        means[f"{name}, {predictors} predictors"] = total / training_sets
    return pd.DataFrame(means).T


if __name__ == "__main__":
    print(run(*map(int, sys.argv[1:])).round(3))
