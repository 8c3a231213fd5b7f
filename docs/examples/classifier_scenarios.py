"""Five classifiers in six scenarios: the mean test error over 100 training sets of each."""

import sys
import warnings

import numpy as np
import pandas as pd
from scipy.special import expit

from statmodels_lite import ModelWarning, compare, glm, knn, lda, qda

TEST_ROWS = 2000


def two_clouds(correlations, df=None):
    """Equal classes whose means differ by 1 in each predictor."""

    def draw(rng, n):
        second = np.arange(n) % 2
        rho, (u, v) = np.take(correlations, second), rng.standard_normal((2, n))
        spread = 1 if df is None else np.sqrt(df / rng.chisquare(df, n))
        x = np.array([u, rho * u + np.sqrt(1 - rho**2) * v]) * spread + second
        return {"x1": x[0], "x2": x[1], "y": second == 1}

    return draw


def logistic(log_odds):
    def draw(rng, n):
        x1, x2 = rng.standard_normal((2, n))
        return {"x1": x1, "x2": x2, "y": rng.random(n) < expit(log_odds(x1, x2))}

    return draw


SCENARIOS = {
    "1 uncorrelated": (two_clouds([0, 0]), 40),
    "2 correlated": (two_clouds([-0.5, -0.5]), 40),
    "3 heavy tails": (two_clouds([0, 0], df=3), 100),
    "4 opposite correlations": (two_clouds([0.5, -0.5]), 100),
    "5 quadratic": (logistic(lambda a, b: a**2 - b**2 + 2 * a * b), 100),
    "6 wavy": (logistic(lambda a, b: 4 * np.sin(2.5 * a) + 3 * np.cos(2 * b)), 200),
}


def errors(train, test):
    formula = "y ~ x1 + x2"
    fits = {
        "knn 1": knn(formula, train),
        "knn cv": knn(formula, train, k="cv"),
        "lda": lda(formula, train),
        "logistic": glm(formula, train, "binomial"),
        "qda": qda(formula, train),
    }
    return compare(fits, newdata=test)["error"]


def run(training_sets=100):
    rng, means = np.random.default_rng(1), {}
    # A few of the small training sets are separated, which does no harm to their predictions.
    with warnings.catch_warnings(action="ignore", category=ModelWarning):
        for name, (draw, n) in SCENARIOS.items():
            runs = [errors(draw(rng, n), draw(rng, TEST_ROWS)) for _ in range(training_sets)]
            means[name] = sum(runs) / training_sets
    return pd.DataFrame(means).T


if __name__ == "__main__":
    print(run(*map(int, sys.argv[1:])).round(3))
