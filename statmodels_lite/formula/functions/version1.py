"""What some functions meant when format version 1 was written. Its migration calls these."""

from collections.abc import Callable
from functools import partial

from ..operators import is_in
from ..values import Value
from .bases import bare_spline, bs, ns
from .factors import cut

FUNCTIONS: dict[str, Callable[..., Value]] = {
    ".in1": is_in,  # looks in the rows at hand
    ".cut1": partial(cut, True),  # always writes a space before Inf
    ".bs1": partial(bs, bare_spline),  # zero where a knot lies on the boundary
    ".ns1": partial(ns, bare_spline),
}
