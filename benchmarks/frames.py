"""Seeded frames to time on. Each has the responses y, b (0/1), count, and c (three classes)."""

import numpy as np
import pandas as pd


def bundled(name):
    from statmodels_lite import datasets  # Here, because an older Python reads this file too.

    return datasets.load(name)


def simulated(rows, columns, levels=(), as_text=False, seed=1):
    rng = np.random.default_rng(seed)
    shared = rng.standard_normal(rows)
    frame = {f"x{j + 1}": rng.standard_normal(rows) + 0.4 * shared for j in range(columns)}
    slopes = np.append(1, rng.uniform(-1, 1, columns - 1)) / np.sqrt(columns)
    eta = sum(slope * column for slope, column in zip(slopes, frame.values()))
    for number, count in enumerate(levels, 1):
        codes = rng.integers(count, size=rows)
        eta += rng.normal(0, 0.3, count)[codes]
        factor = pd.Categorical.from_codes(codes, [f"level{i:04}" for i in range(count)])
        frame[f"f{number}"] = pd.Series(factor).astype(str) if as_text else factor
    scores = np.array([0 * eta, eta, frame["x2"] / 2 - eta / 2]) + rng.gumbel(size=(3, rows))
    return pd.DataFrame(
        {
            **frame,
            "y": eta + rng.standard_normal(rows),
            "b": (eta + rng.logistic(size=rows) > 0).astype(float),
            "count": rng.poisson(np.exp(eta / 2)).astype(float),
            "c": pd.Categorical.from_codes(scores.argmax(axis=0), ["a", "b", "c"]),
        }
    )


def with_other_responses(frame):
    """Overdispersed counts, and five ordered classes."""
    rng, eta = np.random.default_rng(2), frame.x1 / 2 - frame.x2 / 3
    return frame.assign(
        visits=rng.negative_binomial(2, 2 / (2 + np.exp(1 + eta))).astype(float),
        grade=pd.qcut(eta + rng.logistic(size=len(frame)), 5, list("abcde")),
    )


def grouped(rows, levels, spread=1):
    """The level of y, and its slope in x1, vary with f1."""
    frame = simulated(rows, 3, levels)
    slopes, own = np.random.default_rng(3).normal(size=(2, levels[0]))[:, frame.f1.cat.codes]
    return frame.assign(y=frame.y + spread * (own + 0.6 * slopes * frame.x1))


def predictors(frame):
    return [name for name in frame if name[0] in "xf"]


FRAMES = {
    "Carseats": lambda: bundled("Carseats"),
    "Default": lambda: bundled("Default"),
    "Boston": lambda: bundled("Boston"),
    "10,000 rows": lambda: simulated(10_000, 3),
    "1M x 20": lambda: simulated(1_000_000, 20),
    "100k x 20": lambda: simulated(100_000, 20, [200]),
    "200k x 12": lambda: with_other_responses(simulated(200_000, 12)),
    "600 rows": lambda: simulated(600, 2, [4, 6]),
    "100k x 9": lambda: simulated(100_000, 7, [2, 3]),
    "300 x 18": lambda: simulated(300, 18),
    "200k x 60": lambda: simulated(200_000, 60),
    "100k x 40": lambda: simulated(100_000, 40),
    "50k x 40": lambda: simulated(50_000, 40),
    "250 x 4,000": lambda: simulated(250, 4_000),
    "1,000 x 32": lambda: simulated(1_000, 32),
    "240 rows": lambda: grouped(240, [24]),
    "singular": lambda: grouped(240, [24], 0),
    "400 rows": lambda: grouped(400, [20]),
    "8,000 groups": lambda: grouped(300_000, [8_000]),
    "crossed": lambda: grouped(80_000, [3_000, 900]),
    "1,500 groups": lambda: grouped(40_000, [1_500]),
    "100 rows": lambda: simulated(100, 2, [2, 4]),
    "1M rows": lambda: simulated(1_000_000, 2, [2, 4]),
    "factors": lambda: simulated(1_000_000, 10, [5, 12, 50]),
    "text": lambda: simulated(1_000_000, 10, [5, 12, 50], as_text=True),
    "1,000 levels": lambda: simulated(500_000, 5, [1000, 8]),
    "60k x 240": lambda: simulated(60_000, 240),
    "700k x 26": lambda: simulated(700_000, 26),
    "15,000 x 8": lambda: simulated(15_000, 8),
    "50k x 300": lambda: simulated(50_000, 300),
    "4 dimensions": lambda: simulated(250_000, 4),
    "50 dimensions": lambda: simulated(55_000, 50),
}
