"""Signs that a file was read carelessly, and what to tell its reader instead."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from ..errors import DataError, listing, quoted, suggestion, warn
from ..formula.syntax import backticked
from ..formula.values import Factor, Value, is_date_text, is_dressed_number, read_number
from .in_memory import Frame
from .partitions import Partitions

# Up to so many distinct values, text such as "10%" or a date may well be meant as labels.
_FEW_LABELS = 20
_MOST_LABELS_READ = 2_000
# What programs write for a missing value. The second set could be labels, but not among numbers.
_MISSING = {"", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NaT", "NULL", "null"}
_MISSING_NUMBER = re.compile(
    r"\.[a-z]?|[-?*_\u2013\u2014]+|#[\w/]+[!?]|n\.?[/ ]?a\.?|none|missing|\\N", re.I
)
_DECIMAL_COMMA = re.compile(r"\s*[-+]?[\d. ]*,(\d{1,2}|\d{4,})([eE][-+]?\d+)?\s*|\s*[-+]?0,\d+\s*")
_NAMELESS = re.compile(r"\s*|Unnamed: \d+(\.\d+)?|_duplicated_\d+|\.\.\.\d+")
_ROW_NUMBER_NAMES = {"X", "X.1", "index", "level_0", "rownames", "row.names", "row_nr", "V1", "C0"}


class _Remedies(NamedTuple):
    missing: str
    decimal: str
    padding: str
    numbers: str
    dates: str
    title: str


_REMEDIES = {
    "pandas": _Remedies(
        "na_values=[{}]",
        'decimal=","',
        "Read the file with skipinitialspace=True, or convert it with pd.to_numeric",
        "pd.to_numeric",
        "pd.to_datetime",
        "skiprows= or header=",
    ),
    "polars": _Remedies(
        "null_values=[{}]",
        "decimal_comma=True",
        "Convert it with .str.strip_chars().cast(pl.Float64)",
        ".cast(pl.Float64)",
        ".str.to_date() or .str.to_datetime(), or read the file with try_parse_dates=True",
        "skip_rows=, so that the header comes first",
    ),
    "arrow": _Remedies(
        "ConvertOptions(null_values=[{}], strings_can_be_null=True)",
        'ConvertOptions(decimal_point=",")',
        'Convert it with pyarrow.compute.utf8_trim_whitespace and .cast("float64")',
        '.cast("float64")',
        "pyarrow.compute.strptime",
        "ReadOptions(skip_rows=), so that the header comes first",
    ),
}


def check_text(
    name: str, levels: Sequence[str], rows: int, reader: str, handled: Collection[str] = ()
) -> None:
    """Refuse plain text that is really numbers, dates, gaps or a name for each row.

    The analyst knows of the labels in `handled`.
    """
    remedies = _REMEDIES[reader]
    meant = f"If each value is meant as a level, write factor({name}) or use a category dtype."
    gaps = [level for level in levels if _is_gap(level)]
    others = [level for level in levels if level not in gaps]
    sample = others[:: 1 + len(others) // _MOST_LABELS_READ]
    is_many = len(levels) > min(_FEW_LABELS, max(rows / 2, 4))
    dates = [level for level in sample if is_date_text(level)]
    numeric = [level for level in sample if is_dressed_number(level)]
    is_numeric = len(numeric) == len(sample) > 0 or (
        len(levels) > _FEW_LABELS and len(numeric) > len(sample) / 2
    )
    doubt = ""
    if len(dates) > len(sample) / 2:
        doubt = (
            f'{name} holds dates as text, such as "{dates[0]}". Convert it with {remedies.dates}.'
        )
    elif is_numeric:
        cause, is_certain = _why_not_numbers(levels, remedies)
        doubt = cause and f"{name} holds numbers as text, {cause}"
        if is_certain:
            raise DataError(f"{doubt} {meant}")
        if not doubt and len(levels) > _FEW_LABELS and not all(map(str.isdigit, levels)):
            doubt = (
                f'{name} holds numbers as text, such as "{numeric[0]}". Convert it with '
                f"{remedies.numbers}."
            )
    if doubt and is_many:
        raise DataError(f"{doubt} {meant}")
    if problem := _missing_as_level(name, [s for s in levels if s not in handled], remedies):
        raise DataError(f"{problem} {meant}")
    if len(levels) > max(_FEW_LABELS, 0.9 * rows):
        raise DataError(
            f'{name} has its own text in nearly every row, such as "{levels[0]}", like an ID. '
            f"Leave it out, as in y ~ . - {name}, or convert it with {remedies.numbers}. {meant}"
        )
    if doubt:
        warn(f"{doubt} {meant}")


def _is_gap(level: str) -> bool:
    return len(text := level.strip()) < 9 and bool(
        text in _MISSING or _MISSING_NUMBER.fullmatch(text)
    )


def _why_not_numbers(levels: Sequence[str], remedies: _Remedies) -> tuple[str, bool]:
    """What kept a reader from taking them for numbers, and whether that cannot have been meant."""
    words = [level for level in levels if not is_dressed_number(level)]
    dressed = [level for level in levels if np.isnan(read_number(level)) and level not in words[:9]]
    commas = next(filter(_DECIMAL_COMMA.fullmatch, dressed), None)
    if words:
        options = remedies.missing.format(quoted(words[:1])) + f", {remedies.decimal}" * bool(
            commas
        )
        return (
            f'because of values such as "{words[0]}". If they mark missing values, read the '
            f"file with {options}.",
            True,
        )
    if commas:
        return (
            f'with decimal commas, such as "{commas}". Read the file with {remedies.decimal}.',
            True,
        )
    if dressed:
        return (
            f'such as "{dressed[0]}". Remove currency signs, percent signs and thousands '
            f"separators, then convert it with {remedies.numbers}."
        ), False
    if padded := next((level for level in levels if level != level.strip()), None):
        return f'padded with spaces, such as "{padded}". {remedies.padding}.', True
    return "", False


def _missing_as_level(name: str, levels: Collection[str], remedies: _Remedies) -> str:
    gaps = [level for level in levels if level.strip() in _MISSING]
    if not gaps:
        return ""
    return (
        f"{name} holds the text {quoted(gaps)}, which would be a level. If it marks missing "
        f"values, read the file with {remedies.missing.format(quoted(gaps))}."
    )


def check_vector(name: str, value: Value, given: object) -> None:
    """Refuse text for missing values in a vector of classes."""
    reader = "polars" if type(given).__module__.startswith("polars") else "pandas"
    texts = value.levels if isinstance(value, Factor) and value.is_text else ()
    if problem := _missing_as_level(name, texts, _REMEDIES[reader]):
        raise DataError(f"{problem} If it is meant, use a category dtype.")


def warn_of_missing_as_text(name: str, levels: Collection[str], reader: str) -> None:
    """For text that a formula transforms, where it may be meant."""
    if problem := _missing_as_level(name, levels, _REMEDIES[reader]):
        warn(f"{problem} If it is meant, use a category dtype.")


def warn_of_lookalikes(name: str, levels: Sequence[str]) -> None:
    groups = defaultdict(list)
    for level in levels:
        plain = level if level.isascii() else unicodedata.normalize("NFKC", level)
        groups["".join(plain.casefold().split())].append(level)
    if len(groups) < len(levels):
        alike = "; ".join([quoted(group) for group in groups.values() if len(group) > 1][:5])
        warn(
            f"{name} has levels that differ only in case, spaces or Unicode form, and are kept "
            f'apart: {alike}. To merge them, strip and lower the text, and normalize it to "NFC".'
        )


def columns_for_dot(table: Frame | Partitions) -> list[str]:
    """What "." stands for: no stored index, and no column that lacks a name."""
    skipped = table.stored_index
    return [name for name in table.names if name not in skipped and not _NAMELESS.fullmatch(name)]


def warn_of_row_numbers(table: Frame | Partitions, used: Collection[str]) -> None:
    """For a formula with a dot."""
    if nameless := [name for name in table.names if _NAMELESS.fullmatch(name)]:
        if left_out := [name for name in nameless if name not in used]:
            warn(
                f'"." leaves out {quoted(left_out)}: a column with no name in its file is usually '
                "the row numbers. Drop it, or to use it, rename it."
            )
    elif isinstance(table, Frame) and len(used) > 2 and table.size > _FEW_LABELS:
        for name in _ROW_NUMBER_NAMES.intersection(table.names[:1], used):
            values = table.read([name])[name]
            if isinstance(values, np.ndarray) and values[0] <= 1 and (np.diff(values) == 1).all():
                warn(f'"." includes {name}, which holds the row numbers. Write . - {name}.')


def unknown_column(name: str, table: Frame | Partitions) -> str:
    if not table.names:
        return f"{name!r} is not known, and there is no data."
    hint = suggestion(name, map(backticked, table.names))
    if len(table.names) == 1 and any(sign in table.names[0] for sign in ";,\t|"):
        hint = " Was the file read with the wrong separator?"
    elif name in ("True", "False"):
        hint = f" In a formula, write {name.upper()}."
    elif name in table.index_names:
        hint = " It is the index. Make it a column with .reset_index()."
    elif 2 * sum(map(bool, map(_NAMELESS.fullmatch, table.names))) >= len(table.names) > 1 or (
        len(table.names) == 1 and " " in table.names[0].strip() and not hint
    ):
        hint = f" If the file starts with a title, read it with {_REMEDIES[table.reader].title}."
    return f"{name!r} is not a column of the data.{hint} Its columns are {listing(table.names)}."
