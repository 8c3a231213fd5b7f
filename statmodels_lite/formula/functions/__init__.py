"""The functions that a formula may call, by their R names.

A parameter `na_rm` is R's `na.rm`, and one called `memory` is supplied by the evaluator.
"""

from collections.abc import Callable

from ..values import Value
from . import bases, factors, summaries, vectors

FUNCTIONS: dict[str, Callable[..., Value]] = {
    **vectors.FUNCTIONS,
    **summaries.FUNCTIONS,
    **factors.FUNCTIONS,
    **bases.FUNCTIONS,
}
