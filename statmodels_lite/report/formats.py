"""R's conventions for the digits of vectors, matrices, p-values and coefficient tables."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any

import numpy as np

from ..numerics.arrays import EPSILON, Floats
from ..numerics.digits import format_number, format_numbers
from .document import Grid, Part

_STARS = ((0.001, "***"), (0.01, "**"), (0.05, "*"), (0.1, "."))
_LEGEND = "---\nSignif. codes:  0 ‘***’ 0.001 ‘**’ 0.01 ‘*’ 0.05 ‘.’ 0.1 ‘ ’ 1"


def significant(value: float, digits: int = 4) -> str:
    return format_number(float(f"{value:.{digits - 1}e}"))


def _rounded(values: Floats, decimals: int) -> Floats:
    return np.array([round(value, decimals) for value in values.tolist()])


def _magnitudes(values: Floats) -> Floats:
    return np.abs(values[np.isfinite(values) & (values != 0)])


def without_noise(values: Floats, digits: int) -> Floats:
    """Rounded so that the largest keeps about so many digits."""
    sizes = _magnitudes(values)
    return (
        _rounded(values, max(0, int(digits - np.log10(sizes.max()) + 0.5)))
        if len(sizes)
        else values
    )


def format_p(values: Iterable[float], digits: int) -> list[str]:
    p = np.array(list(values), dtype=float)
    texts = np.full(len(p), "NA", dtype=object)
    smallest_fixed = 1e-4 if digits > 1 else 1e-3
    for group in (p >= smallest_fixed, (p >= EPSILON) & (p < smallest_fixed)):
        texts[group] = format_numbers(p[group], digits)
    widest = max(map(len, texts[p >= EPSILON]), default=0)
    digits = max(1, digits - 2)
    if widest and digits + 6 > widest:
        digits = max(1, min(digits, widest - 7))
    space = "" if digits == 1 and widest <= 6 else " "
    texts[p < EPSILON] = f"<{space}{format_number(EPSILON, digits)}"
    return texts.tolist()


def named_vector(
    names: Iterable[Any], values: Iterable[float], digits: int = 7, gap: int = 1
) -> Grid:
    cells = [[text] for text in format_numbers(values, digits)]
    return Grid([str(name) for name in names], cells, gap=gap)


def vector(values: Floats) -> list[str]:
    """Without names: lines that begin with the position of their first value."""
    texts, margin = format_numbers(values), len(str(len(values))) + 2
    width = max(map(len, texts))
    count = (80 - margin) // (width + 1)
    return [
        f"[{start + 1}]".rjust(margin)
        + "".join(text.rjust(width + 1) for text in texts[start : start + count])
        for start in range(0, len(texts), count)
    ]


def matrix(frame: Any, digits: int = 7, missing: str = "NA") -> Grid:
    def cells(column: Any) -> list[str]:
        if column.dtype.kind not in "iuf":
            return [str(cell) for cell in column]
        return [missing if text == "NA" else text for text in format_numbers(column, digits)]

    columns = [cells(column) for _, column in frame.items()]
    return Grid(list(map(str, frame.columns)), columns, list(map(str, frame.index)))


def fixed_decimals(values: Floats, decimals: int, digits: int = 7) -> Any:
    """Rounded, in one format for all, with the shape that they have."""
    texts = format_numbers(_rounded(values.ravel(), decimals), digits)
    return np.array(texts, dtype=object).reshape(values.shape)


def statistics_table(
    frame: Any,
    digits: int,
    estimates: Sequence[int] = (),
    statistics: Collection[int] = (),
    sums: Collection[int] = (),
    missing: str = "NA",
) -> list[Part]:
    """A table in which each kind of column has its own digits. A last "Pr(" column earns stars.

    Estimates and their errors share one format, test statistics get a digit fewer, and sums
    lose what is negligible beside the largest.
    """
    values, headers = frame.to_numpy(dtype=float).T, list(frame.columns)
    has_p, fewer = headers[-1].startswith("Pr("), max(1, min(5, digits - 1))
    shown = values.copy()
    for j in sums:
        shown[j] = without_noise(values[j], digits)
    for j in statistics:
        shown[j] = _rounded(values[j], fewer)
    cells = np.array([format_numbers(column, digits) for column in shown], dtype=object)
    if estimates:
        joint = values[list(estimates)].ravel()
        smallest = _magnitudes(joint).min(initial=np.inf)
        leading = 1 + int(np.floor(np.log10(smallest))) if smallest < np.inf else 1
        texts = format_numbers(_rounded(joint, max(1, digits - leading)), digits)
        cells[list(estimates)] = np.reshape(np.array(texts, dtype=object), (len(estimates), -1))
    if has_p:
        cells[-1] = format_p(values[-1], fewer)
    cells[np.isnan(values)] = missing
    if estimates:  # NA is for an aliased row, and NaN for an estimate that has no error.
        cells[np.isnan(values) & ~np.isnan(values[0])] = "NaN"
    columns, labels = cells.tolist(), [str(label) for label in frame.index]
    if not (has_p and (values[-1] < 0.1).any()):
        return [Grid(headers, columns, labels)]
    stars = [next((s for bound, s in _STARS if p <= bound), "").ljust(3) for p in values[-1]]
    return [Grid([*headers, ""], [*columns, stars], labels), _LEGEND]


def coefficient_table(frame: Any, digits: int = 4) -> list[Part]:
    return statistics_table(frame, digits, estimates=(0, 1), statistics=(2,))


def abbreviated(name: str, length: int) -> str:
    """From the right, vowels go first, then lower-case letters, then any that starts no word."""
    letters, spare = list(name), len(name.replace(" ", "")) - length
    for is_spare in ("aeiou".__contains__, str.islower, str.strip):
        for i in range(len(letters) - 1, 0, -1):
            if spare > 0 and letters[i - 1] != " " and is_spare(letters[i]):
                del letters[i]
                spare -= 1
    return "".join(letters).replace(" ", "") if len(letters) > length else "".join(letters)
