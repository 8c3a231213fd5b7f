from pathlib import Path

import numpy as np
import pandas as pd
import pytest


def read_mixed():
    """The frame that tests/r/record.R simulates: 90 rows of every kind of variable."""
    frame = pd.read_csv(Path(__file__).parent / "r" / "mixed.csv")
    return frame.assign(size=pd.Categorical(frame["size"], ["S", "M", "L", "XL"], ordered=True))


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
