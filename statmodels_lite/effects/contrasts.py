"""The families of contrasts among some means, under emmeans' names."""

import itertools
import math
import re
from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from ..errors import ArgumentError, DataError, check_number, choose, quoted
from ..formula.labels import aligned

MINUS = "\0"  # in a label, where a ratio shows / and a difference -
_DEGREES = ("linear", "quadratic", "cubic", "quartic", "degree 5", "degree 6")
_ADJUSTMENTS = {
    **dict.fromkeys(["pairwise", "revpairwise", "tukey"], "tukey"),
    **dict.fromkeys(["trt.vs.ctrl", "trt.vs.ctrl1", "trt.vs.ctrlk", "dunnett"], "dunnettx"),
    **dict.fromkeys(["consec", "mean_chg"], "mvt"),
    **dict.fromkeys(["eff", "del.eff"], "fdr"),
    **dict.fromkeys(["poly", "helmert", "identity"], "none"),
}


class Family(NamedTuple):
    labels: list[str]
    weights: Any  # sparse, contrasts × means
    adjust: str = "none"  # by default


def family_of(method: Any, levels: Sequence[str], ref: Any = None, reverse: bool = False) -> Family:
    """`levels` name the means, and `ref` the control among them."""
    is_own = isinstance(method, Mapping | pd.DataFrame)
    name = "" if is_own else choose("method", method, _ADJUSTMENTS)
    adjust = _ADJUSTMENTS.get(name, "none")
    if ref is not None and adjust != "dunnettx":
        raise ArgumentError('ref names the control of method="trt.vs.ctrl".')
    if reverse and adjust not in ("tukey", "dunnettx") and name != "consec":
        raise ArgumentError("reverse is for differences of two means.")
    if is_own:
        return _given(method, levels)
    if (k := len(levels)) < 2 and name != "identity":
        raise DataError(
            "There is only one mean in a group, so nothing to contrast. Give more values in at=."
        )
    shown = [f"({level})" if re.search(f"[-+*/{MINUS}]", level) else level for level in levels]
    if adjust in ("tukey", "dunnettx") or name == "consec":
        first, second = _pairs(name, levels, ref, reverse)
        labels = [f"{shown[i]} {MINUS} {shown[j]}" for i, j in zip(first.tolist(), second.tolist())]
        entries = np.tile([1.0, -1], len(first)), np.column_stack([first, second]).ravel()
        starts = np.arange(0, 2 * len(first) + 1, 2)
        return Family(labels, sparse.csr_array((*entries, starts), (len(first), k)), adjust)
    labels, weights = _dense(name, shown)
    return Family(labels, sparse.csr_array(np.array(weights, dtype=float)), adjust)


def _pairs(name: str, levels: Sequence[str], ref: Any, reverse: bool) -> Any:
    k = len(levels)
    if _ADJUSTMENTS[name] == "tukey":
        return (
            np.tril_indices(k, -1) if (name == "revpairwise") != reverse else np.triu_indices(k, 1)
        )
    if name == "consec":
        pairs = np.arange(1, k), np.arange(k - 1)
    else:
        control = (k - 1) * (name == "trt.vs.ctrlk") if ref is None else _control(ref, levels)
        pairs = np.delete(np.arange(k), control), np.full(k - 1, control)
    return pairs[::-1] if reverse else pairs


def _control(ref: Any, levels: Sequence[str]) -> int:
    """A number is refused: R reads it as a position from 1, and it may also be a level."""
    if not isinstance(ref, str) or ref not in levels:
        raise ArgumentError(f"ref is the control's label, one of {quoted(levels)}, not {ref!r}.")
    return levels.index(ref)


def _dense(name: str, levels: list[str]) -> tuple[list[str], Any]:
    k, identity = len(levels), np.eye(len(levels))
    earlier, sizes = np.tri(k - 1, k), np.arange(1, k)[:, None]
    if name in ("eff", "del.eff"):
        effects = (identity - 1 / k) * (k / (k - 1) if name == "del.eff" else 1)
        return [f"{level} effect" for level in levels], effects
    if name == "helmert":
        return [f"{level} vs earlier" for level in levels[1:]], sizes * identity[1:] - earlier
    if name == "mean_chg":
        labels = [f"{a}|{b}" for a, b in itertools.pairwise(levels)]
        return labels, (1 - earlier) / (k - sizes) - earlier / sizes
    return (list(_DEGREES[: k - 1]), _polynomials(k)) if name == "poly" else (levels, identity)


def _polynomials(k: int) -> list[Any]:
    """Orthogonal on equal steps, in the smallest whole numbers."""
    x = np.array([Fraction(2 * i - k + 1) for i in range(k)])
    found = [x * 0 + 1, x]
    while len(found) <= min(k - 1, len(_DEGREES)):
        before, raised = found[-2], x * found[-1]
        found.append(raised - before * (raised @ before) / (before @ before))
    whole = [[int(v) for v in p * math.lcm(*(v.denominator for v in p))] for p in found[1:]]
    return [[v // math.gcd(*p) for v in p] for p in whole]


def _given(contrasts: Any, levels: Sequence[str]) -> Family:
    rows = []
    for name, weights in contrasts.items():
        rows.append(np.atleast_1d(aligned(f"The contrast {name}", weights, levels, fill=0)))
        if rows[-1].shape != (len(levels),):
            raise ArgumentError(f"The contrast {name} needs a weight for each of {quoted(levels)}.")
        for weight in rows[-1].tolist():
            check_number(f"A weight of {name}", weight)
    if not rows:
        raise ArgumentError("Give at least one contrast, as in {'low': [1, -0.5, -0.5]}.")
    return Family([str(name) for name in contrasts], sparse.csr_array(np.array(rows, dtype=float)))
