from pathlib import Path

import numpy as np
import pandas as pd
import pytest


def read_mixed():
    """The frame that tests/r/record.R simulates: 90 rows of every kind of variable."""
    frame = pd.read_csv(Path(__file__).parent / "r" / "mixed.csv")
    return frame.assign(size=pd.Categorical(frame["size"], ["S", "M", "L", "XL"], ordered=True))


def read_grouped():
    """The mixed frame, with effects of firm and of k in its responses."""
    d = read_mixed()
    effect = np.sin(2 * d.firm) + np.cos(3 * d.firm) * (d.x - 4) / 3 + np.sin(5 * d.k) / 2
    return d.assign(
        y=d.y + 1.5 * effect,
        count=np.floor((d["count"] + 0.5) * np.exp(effect / 2)),
        wins=np.clip(np.floor(d.wins + 2 * effect + 0.5), 0, d.trials),
        ok=effect + d.z + 2 * np.sin(100 * d.x) > 0,
    )


def read_dated():
    """With the dates and times that tests/r/record.R adds."""
    d, steps = read_mixed(), np.arange(90)
    day = pd.Series(pd.Timestamp("2024-01-01") + pd.to_timedelta(steps * 37 % 80, "D"))
    time = day.dt.tz_localize("Asia/Tokyo") + pd.to_timedelta(steps * 5 % 24, "h")
    span, wait = pd.to_timedelta(d.k, "D"), pd.to_timedelta(30 * (d.k + 1), "min")
    return d.assign(day=day, end=day + span, span=span, time=time, later=time + wait)


@pytest.fixture
def d():
    return read_mixed()


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def close(actual, expected, rtol=1e-8):
    """Equal shapes and NaNs. An entry far below the largest is judged on the largest's scale."""
    actual, expected = (np.asarray(x, dtype=float) for x in (actual, expected))
    assert actual.shape == expected.shape
    scale = np.abs(expected[np.isfinite(expected)]).max(initial=0)
    np.testing.assert_allclose(actual, expected, rtol=rtol, atol=1e-3 * rtol * scale)
