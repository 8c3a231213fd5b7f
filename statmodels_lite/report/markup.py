"""Printouts as LaTeX and as Markdown, in which users' text stays text."""

import re
from collections.abc import Iterable, Sequence

lazy from tabulate import LATEX_ESCAPE_RULES, tabulate

lazy from .document import Grid, Part

# What tabulate's escapes leave: signs that a text font lacks, and those that a row's end would
# read.
_IN_LATEX = {"|": r"\textbar{}", "[": "{[}", "]": "{]}", "*": "{*}", "‘": "`", "’": "'"}


def _table(grid: Grid, style: str, escape: re.Pattern[str] | None = None) -> str:
    def cells(texts: Iterable[str]) -> list[str]:
        flat = (" ".join(text.split()) for text in texts)
        return [escape.sub(r"\\\g<0>", text) if escape else text for text in flat]

    has_labels = any(grid.labels or ())
    columns = [*[grid.labels or ()] * has_labels, *grid.columns]
    side = "center" if grid.is_centred else "right"
    sides = ["left"] * has_labels + [
        "left" if j in grid.left else side for j in range(len(grid.columns))
    ]
    rows, headers = (
        [cells(row) for row in zip(*columns)],
        cells([*[grid.corner] * has_labels, *grid.headers]),
    )
    return tabulate(rows, headers, style, disable_numparse=True, colalign=sides if rows else None)


def _paragraphs(part: str) -> Sequence[str]:
    return [line.strip() for line in part.removeprefix("---").splitlines() if line.strip()]


def latex(parts: Iterable[Part]) -> str:
    own, every = str.maketrans(_IN_LATEX), str.maketrans(LATEX_ESCAPE_RULES | _IN_LATEX)
    pieces: list[str] = []
    for part in parts:
        if isinstance(part, str):
            pieces += [line.translate(every) for line in _paragraphs(part)]
            continue
        lines = _table(part, "latex_booktabs").translate(own).splitlines()
        for row in sorted(part.rules, reverse=True):
            lines.insert(lines.index(r"\midrule") + 1 + row, r"\midrule")
        pieces.append("\n".join(lines))
    return "\n\n".join(pieces) + "\n"


_IN_MARKDOWN = re.compile(r"[\\`*_\[\]<>|$^~&#]")


def markdown(parts: Iterable[Part]) -> str:
    pieces: list[str] = []
    for part in parts:
        if isinstance(part, str):
            lines = (_IN_MARKDOWN.sub(r"\\\g<0>", line) for line in _paragraphs(part))
            pieces += [re.sub(r"^[-+](?= )", r"\\\g<0>", line) for line in lines]
        else:
            pieces.append(_table(part, "pipe", _IN_MARKDOWN))
    return "\n\n".join(pieces) + "\n"
