"""The functions that a formula may call, by their R names.

A parameter `na_rm` is R's `na.rm`, and the evaluator supplies `memory` and the number of `rows`.
A name that starts with a dot is for the package's own use.
"""

from collections.abc import Callable

from ..values import Value
from . import bases, factors, summaries, vectors, version1

FUNCTIONS: dict[str, Callable[..., Value]] = {
    **vectors.FUNCTIONS,
    **summaries.FUNCTIONS,
    **factors.FUNCTIONS,
    **bases.FUNCTIONS,
    **version1.FUNCTIONS,
}
