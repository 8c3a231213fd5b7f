"""Input past a limit is refused before it takes memory, and ordinary input is not."""

import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from statmodels_lite import boot, lm

from .conftest import close

_START = """
import resource, threading, time
import numpy as np, pandas as pd
from statmodels_lite import *
rng, n = np.random.default_rng(0), 60_000
d = {name: rng.normal(size=n) for name in "xyz"} | {"i": np.arange(n)}
wide = pd.DataFrame(rng.normal(size=(30, 10_002))).add_prefix("v")
"""
TOO_LARGE = [
    "lm('y ~ ' + ' + '.join(['x'] * 60_000), d)",
    "lm('y ~ ' + 'log(' * 200 + 'x' + ')' * 200, d)",
    "lm('v0 ~ .', wide)",
    "lm('v0 ~ .^2', wide.iloc[:, :5000])",
    "lm('y ~ factor(i %% 10001)', d)",
    "lm('y ~ C(i %% 10001, contr.sum)', d)",
    "lm('y ~ C(i %% 9000, c(1:9000))', d)",
    "lm('y ~ ' + ' + '.join(f'ns(x + {j}, 1000)' for j in range(11)), d)",
    "lm('y ~ bs(x, 1000):bs(z, 1000):bs(i, 1000):bs(y, 1000)', d)",
    "lm('y ~ ns(x, 1000) * ns(z, 1000) * factor(i %% 11)', d)",
    "lm('y ~ poly(x, z, degree = 100) + poly(x, i, degree = 100)', d)",
    "lm('y ~ poly(x, 101)', d)",
    "lm('y ~ ordered(i %% 96)', d)",
    "lm('y ~ I(x %in% seq(1, 1e10))', d)",
    "lm('y ~ rep(1:1e6, 1e6)', d)",
    "lm('y ~ interaction(i, x, z)', d)",
    "lm('y ~ cut(x, 1e9)', d)",
    "lda('i ~ x', d)",
    "multinom('I(i %% 1000) ~ poly(x, 11)', d)",
    "polr('I(i %% 1001) ~ x', d)",
    "knn('y ~ x', d, range(1, 10**10))",
    "lm('I(y * 1e200) ~ x', d)",
]


def run(code, **environment):
    # Each thread reserves address space of its own, so their number must not follow the machine.
    environment = {
        "OPENBLAS_NUM_THREADS": "1",
        "STATMODELS_LITE_THREADS": "2",
        "MALLOC_ARENA_MAX": "1",
    } | environment
    result = subprocess.run(
        [sys.executable, "-c", _START + code],
        capture_output=True,
        text=True,
        env=os.environ | environment,
    )
    return result.stdout.split(), result.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux enforces the cap.")
def test_each_limit_refuses_within_two_gigabytes():
    attempts = "".join(
        f"\ntry: {call}\nexcept ModelError: print({i})" for i, call in enumerate(TOO_LARGE)
    )
    assert run("resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))" + attempts) == (
        list(map(str, range(len(TOO_LARGE)))),
        "",
    )


@pytest.mark.skipif(sys.platform != "linux", reason="It needs the resource module.")
@pytest.mark.parametrize("threads", ["0", "", "2"])
def test_a_fit_runs_in_a_thread_that_outlives_the_main_one(threads):
    code = (
        "threading.Thread(target=lambda: (time.sleep(0.3), print(lm('y ~ x', d).nobs()))).start()"
    )
    assert run(code, STATMODELS_LITE_THREADS=threads) == (["60000"], "")


def test_a_sequence_may_be_as_long_as_the_data(rng):
    steps = np.arange(1_200_000)
    frame = {"y": rng.normal(size=len(steps)), "t": steps + 1, "half": 1 + steps // 600_000}
    fit = lm("y ~ seq(length(y)) + rep(1:2, each = 6e5)", frame)
    close(fit.coef(), lm("y ~ t + half", frame).coef())


def test_nested_factors_interact_whatever_their_levels_multiply_to(rng):
    frame = pd.DataFrame({"y": rng.normal(size=4_000), "a": np.arange(4_000) % 1_100}).assign(
        b=lambda f: f.a + 7
    )
    close(lm("y ~ interaction(a, b)", frame).fitted(), frame.groupby("a").y.transform("mean"))


def test_progress_needs_no_terminal(monkeypatch):
    monkeypatch.setattr(sys, "stderr", None)
    monkeypatch.setattr("statmodels_lite.numerics.progress.DELAY_SECONDS", 0)
    assert boot([1, 2], lambda data, rows: 1, 3).t.shape == (3, 1)
