"""Vectors that are passed apart, and describe the same rows."""

import itertools
from collections.abc import Callable, Mapping
from typing import Any

import pandas as pd

from ..errors import DataError, listing
from ..formula.values import Value, length
from .columns import read_column
from .misread import check_vector


def read_together(
    given: Mapping[str, Any], read: Callable[[str, Any], Value] = read_column
) -> list[Value]:
    """Refuse vectors that differ in their labels or their length."""
    indexes = {k: v.index for k, v in given.items() if isinstance(v, pd.Series | pd.DataFrame)}
    for first, second in itertools.pairwise(indexes):
        if not indexes[first].equals(indexes[second]):
            raise DataError(
                f"{first} and {second} differ in their index, so their rows may not match. "
                "Align them, or pass .to_numpy() if the order is right."
            )
    values = {name: read(name, vector) for name, vector in given.items()}
    if len({length(value) for value in values.values()}) > 1:
        sizes = (f"{name} has {length(value)} values" for name, value in values.items())
        raise DataError(f"{listing(sizes)}, and they must be as many.")
    for name, value in values.items():
        check_vector(name, value, given[name])
    return list(values.values())
