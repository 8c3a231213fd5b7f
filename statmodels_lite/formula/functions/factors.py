"""Functions that make and rearrange factors."""

import itertools
import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ...errors import DataError, FormulaError, quoted
from ...numerics.arrays import Floats, Ints
from ..contrasts import CONTRASTS, Fewer, contrast_coding
from ..learning import Distinct, Least, Memory, Ranked
from ..limits import MAX_COLUMNS, MAX_CONTRASTS, MAX_SEQUENCE
from ..operators import check_lengths
from ..times import counted_like, is_period, like, periods
from ..values import (
    Factor,
    Instant,
    Logical,
    Matrix,
    Temporal,
    Value,
    as_labels,
    distinct,
    english_order,
    labels_like,
    length,
    numbers,
    relabelled,
    scalar,
    texts,
    whole,
)


def as_factor(memory: Memory, x: Value) -> Factor:
    if isinstance(x, Factor) and not x.is_text:
        return x
    if isinstance(x, Factor | Logical):
        return _without_unused(memory, as_labels(x))
    codes, here = distinct(x)
    known = memory.recall(lambda: Distinct(here)).values
    # New data may hold the same numbers in another dtype, so they are matched as numbers.
    unseen = np.setdiff1d(here, known) if here is not known else here[:0]
    labels = labels_like(x, known) + labels_like(x, unseen)
    if isinstance(x, Instant) and len(set(labels)) < len(labels):
        raise DataError("different times read alike, as when clocks go back. Convert them to UTC.")
    if here is not known:
        positions = pd.Index(np.concatenate([known, unseen])).get_indexer(here)
        codes = np.append(positions, -1).take(codes)
    return relabelled(codes, labels)


def _without_unused(memory: Memory, x: Factor) -> Factor:
    used = np.flatnonzero(np.bincount(x.codes.astype(np.intp) + 1)[1:])
    here = [x.levels[code] for code in used]
    known = memory.recall(lambda: dict.fromkeys(here))
    levels = sorted(known, key=english_order) if x.is_text else filter(known.__contains__, x.levels)
    kept = x.with_levels(list(dict.fromkeys([*levels, *here])))
    return replace(kept, is_text=False, contrast=None)


def factor(
    memory: Memory,
    x: Value,
    levels: Any = None,
    labels: Any = None,
    exclude: Any = "NA",
    ordered: Any = None,
) -> Factor:
    if levels is None:
        result = _without_unused(memory, x) if isinstance(x, Factor) else as_factor(memory, x)
    else:
        if isinstance(x, Temporal):
            levels = like(x, counted_like(x, levels))
        elif not isinstance(x, Factor | Logical) and not isinstance(levels, Factor):
            x = numbers(x)  # so that both are written alike
        if len(set(wanted := texts(levels))) < len(wanted):
            raise FormulaError("the levels repeat.")
        result = as_labels(x).with_levels(wanted)
    if exclude is None:
        codes = np.where(result.codes < 0, np.intp(len(result.levels)), result.codes)
        result = relabelled(codes, [*result.levels, "NA"])
    elif not isinstance(exclude, str):
        result = result.with_levels([s for s in result.levels if s not in texts(exclude)])
    if labels is not None:
        result = _labelled(memory, result, texts(labels))
    is_ordered = isinstance(x, Factor) and x.ordered if ordered is None else bool(scalar(ordered))
    return Factor(result.codes, result.levels, is_ordered)


def _labelled(memory: Memory, x: Factor, labels: list[str]) -> Factor:
    count = len(memory.recall(lambda: dict.fromkeys(x.levels)))
    if len(labels) == 1 < count:
        labels = [f"{labels[0]}{i + 1}" for i in range(count)]
    if len(labels) != count:
        raise FormulaError(f"{len(labels)} labels are given for the levels {quoted(x.levels)}.")
    return relabelled(x.codes, [*labels, *(f"{level} (unlabelled)" for level in x.levels[count:])])


def ordered(memory: Memory, x: Value, levels: Any = None, labels: Any = None) -> Factor:
    return factor(memory, x, levels, labels, ordered=True)


def relevel(memory: Memory, x: Value, ref: Value) -> Factor:
    result = as_factor(memory, x)
    if result.ordered:
        raise FormulaError("an ordered factor has no baseline. Use factor(x, ordered = FALSE).")
    if isinstance(ref, Factor | Logical):
        first = texts(ref)[0]
    else:
        first = result.levels[whole(ref, "ref, unless it is in quotes,", 1, len(result.levels)) - 1]
    if first not in result.levels:
        raise DataError(f'"{first}" is not among the levels {quoted(result.levels)}.')
    return result.led_by([first])


def interaction(
    memory: Memory,
    x: Value,
    *more: Value,
    drop: Any = False,
    sep: Any = None,
    lex_order: Any = False,
) -> Factor:
    check_lengths(x, *more)
    direction = -1 if scalar(lex_order) else 1  # so that the first varies fastest, or the last
    factors = [as_factor(memory, value) for value in (x, *more)][::direction]
    joint = "." if sep is None else texts(sep)[0]
    sizes = [len(part.levels) for part in factors]
    if math.prod(sizes) >= 2**63:
        raise FormulaError("the levels have too many combinations to number.")
    cells: Ints = np.zeros(1, np.intp)
    for part in reversed(factors):
        cells = np.where((cells < 0) | (part.codes < 0), -1, cells * len(part.levels) + part.codes)

    def labels_of(wanted: Ints) -> list[str]:
        codes = np.unravel_index(wanted, sizes, order="F")
        parts = ([part.levels[i] for i in own.tolist()] for part, own in zip(factors, codes))
        labels = [joint.join(combination[::direction]) for combination in zip(*parts)]
        if len(set(labels)) < len(labels):
            raise DataError(
                f'different combinations get the same label, since levels hold "{joint}". Rename '
                'them, or in interaction() add sep = "_".'
            )
        return labels

    if not scalar(drop) and math.prod(sizes) <= MAX_SEQUENCE:
        return Factor(cells, tuple(labels_of(np.arange(math.prod(sizes)))))
    codes, here = pd.factorize(cells, sort=True)
    is_gap = int(len(here) > 0 and here[0] < 0)
    found = Factor(codes - is_gap, tuple(labels_of(here[is_gap:])))
    known = memory.recall(lambda: Ranked(dict(zip(found.levels, here[is_gap:].tolist()))))
    return found.led_by(sorted(known.ranks, key=known.ranks.__getitem__))


def _break_labels(breaks: Floats, digits: int, pads_infinity: bool) -> list[str]:
    for shown in range(digits, max(digits, 17) + 1):
        labels = [f"{edge + 0.0:.{shown}g}".replace("inf", "Inf") for edge in breaks]
        if len(set(labels)) == len(labels):
            break
    pads_infinity |= labels[0] == "-Inf"  # R writes the two infinities equally wide.
    return [" Inf" if label == "Inf" and pads_infinity else label for label in labels]


def cut(
    pads_infinity: bool,
    memory: Memory,
    x: Value,
    breaks: Value,
    labels: Any = None,
    include_lowest: Any = False,
    right: Any = None,
    dig_lab: Any = 3,
    ordered_result: Any = False,
) -> Value:
    if isinstance(x, Instant) and isinstance(breaks, Factor) and is_period(texts(breaks)[0]):
        breaks = periods(memory, x, texts(breaks)[0], right is not None and bool(scalar(right)))
    values, edges = numbers(x), np.sort(counted_like(x, breaks))
    if len(edges) == 1:
        low, high = memory.range(values)
        edges = np.linspace(low, high, whole(breaks, "breaks", 2, MAX_COLUMNS) + 1)
        edges[[0, -1]] += np.array([-1, 1]) * (high - low) / 1000
    if not (np.diff(edges) > 0).all():
        raise DataError("the breaks are not all different.")
    closed_right = not isinstance(x, Instant) if right is None else bool(scalar(right))
    count, outer = len(edges) - 1, 0 if closed_right else -1
    codes = np.searchsorted(edges, values, side="left" if closed_right else "right") - 1
    codes[codes == count] = -1
    if scalar(include_lowest):
        codes[values == edges[outer]] = outer % count
    if isinstance(labels, Logical):
        return np.where(codes < 0, np.nan, codes + 1.0)
    if labels is not None:
        if len(names := texts(labels)) != count:
            raise FormulaError(f"{len(names)} labels are given for {count} intervals.")
    elif isinstance(x, Instant):
        starts = _earliest(memory, values, codes, edges) if length(breaks) == 1 else edges[:-1]
        names = labels_like(x, starts)
    else:
        ends = _break_labels(edges, whole(dig_lab, "dig.lab", 1, 22), pads_infinity)
        pairs = itertools.pairwise(ends)
        names = [f"({a},{b}]" if closed_right else f"[{a},{b})" for a, b in pairs]
        if scalar(include_lowest):
            names[outer] = f"[{names[outer][1:-1]}]"
    return relabelled(codes, names, bool(scalar(ordered_result)))


def _earliest(memory: Memory, values: Floats, codes: Ints, edges: Floats) -> Floats:
    """The first training value of each interval, or its edge if it had none."""

    def compute() -> Least:
        least = np.full(len(edges) - 1, np.inf)
        np.minimum.at(least, codes[codes >= 0], values[codes >= 0])
        return Least(least)

    least = memory.recall(compute).values
    return np.where(least < np.inf, least, edges[:-1])


def with_contrasts(
    memory: Memory, object: Value, contr: Any = None, how_many: Any = None, *, base: Any = None
) -> Factor:
    contrast: Any = contr
    if base is not None:
        contrast = whole(base, "base", 1, MAX_COLUMNS) - 1
    elif isinstance(contr, Factor):
        contrast = texts(contr)[0]
    elif not isinstance(contr, Matrix | None):
        contrast = Matrix((numbers(contr),), ("1",))
    if how_many is not None:
        contrast = Fewer(contrast, whole(how_many, "how.many", 1, MAX_COLUMNS))
    return replace(as_factor(memory, object), contrast=contrast)


def _contrasts_of_size(name: str) -> Callable[..., Value]:
    def contrasts(n: Value, base: Any = None) -> Value:
        levels = [str(i + 1) for i in range(whole(n, "n", 2, MAX_CONTRASTS))]
        chosen = name if base is None else whole(base, "base", 1, len(levels)) - 1
        coding = contrast_coding("the factor", levels, chosen)
        return Matrix(tuple(coding.columns), coding.names)

    return contrasts


def classes(memory: Memory, x: Value) -> Value:
    """A response as a factor, unless it is several columns of counts."""
    return x if isinstance(x, Matrix) and len(x.columns) > 1 else as_factor(memory, x)


def cluster_codes(memory: Memory, x: Value, *more: Value) -> Value:
    """Number the combinations that occur from 0, without labelling them."""
    if isinstance(x, Factor):
        here = np.flatnonzero(np.bincount(x.codes.astype(np.intp) + 1)[1:])
        known = memory.recall(lambda: Distinct(here)).values
        result = x.look_up(np.searchsorted(known, np.arange(len(x.levels))), np.nan)
    else:
        codes, here = distinct(x)
        known = memory.recall(lambda: Distinct(here)).values
        result = np.append(np.searchsorted(known, here), np.nan).take(codes)
    if not more:
        return result
    return cluster_codes(memory, result + len(known) * numbers(cluster_codes(memory, *more)))


FUNCTIONS: dict[str, Callable[..., Value]] = {
    "factor": factor,
    "as.factor": as_factor,
    "droplevels": lambda memory, x: factor(memory, x),
    "ordered": ordered,
    "as.ordered": lambda memory, x: ordered(memory, x),
    "relevel": relevel,
    "interaction": interaction,
    "cut": partial(cut, False),
    "C": with_contrasts,
    **{f"contr.{name}": _contrasts_of_size(name) for name in CONTRASTS},
    ".classes": classes,
    ".cluster": cluster_codes,
}
