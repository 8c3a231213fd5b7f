"""A printout is a list of paragraphs and grids, rendered as R's text or as HTML."""

import html
import itertools
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from . import markup

_LINE_WIDTH = 80


@dataclass(frozen=True)
class Grid:
    """Formatted cells, by column. Without row labels it is a named vector, and wraps."""

    headers: Sequence[str]
    columns: Sequence[Sequence[str]]
    labels: Sequence[str] | None = None
    corner: str = ""
    gap: int = 1
    left: Collection[int] = ()  # the columns that are aligned to the left
    is_centred: bool = False  # in HTML, LaTeX and Markdown
    rules: Collection[int] = ()  # the rows that have a line above them

    def text(self) -> str:
        if self.labels is None:
            return self._wrapped()
        stubs = [self.corner, *self.labels]
        width = max(map(len, stubs))
        lines = [stub.ljust(width) for stub in stubs]
        for j, (header, column) in enumerate(zip(self.headers, self.columns)):
            cells = [header, *column]
            width, pad = max(map(len, cells)), str.ljust if j in self.left else str.rjust
            lines = [line + " " * self.gap + pad(cell, width) for line, cell in zip(lines, cells)]
        for row in sorted(self.rules, reverse=True):
            lines.insert(row + 1, "-" * len(lines[0]))
        return "\n".join(lines)

    def folded(self) -> Iterator[Grid]:
        """In pieces that fit the line, as R prints a wide matrix."""
        room = _LINE_WIDTH - max(map(len, [self.corner, *(self.labels or ())]))
        widths = [
            self.gap + max(map(len, [h, *cells])) for h, cells in zip(self.headers, self.columns)
        ]
        start = 0
        while start < len(widths):
            stop = start + max(
                sum(end <= room for end in itertools.accumulate(widths[start : start + room])), 1
            )
            left = [j - start for j in self.left if start <= j < stop]
            yield replace(
                self, headers=self.headers[start:stop], columns=self.columns[start:stop], left=left
            )
            start = stop

    def _wrapped(self) -> str:
        rows = [self.headers, [column[0] for column in self.columns]]
        width = max((len(cell) for row in rows for cell in row), default=0)
        count = max(_LINE_WIDTH // (width + self.gap), 1)
        return "\n".join(
            (" " * self.gap).join(cell.rjust(width) for cell in row[start : start + count])
            for start in range(0, len(self.headers), count)
            for row in rows
        )

    def html(self) -> str:
        usual = "center" if self.is_centred else "right"
        sides = [
            "left" if j in self.left or not (h or self.is_centred) else usual
            for j, h in enumerate(self.headers)
        ]

        def row(tag: str, label: str, cells: Iterable[str], is_ruled: bool = False) -> str:
            stub = "" if self.labels is None else _cell("th", label, "left")
            aligned = (_cell(tag, cell, side) for side, cell in zip(sides, cells))
            rule = ' style="border-top:1px solid #888"' * is_ruled
            return f"<tr{rule}>{stub}{''.join(aligned)}</tr>"

        body = (
            row("td", label, cells, i in self.rules)
            for i, (label, *cells) in enumerate(zip(self.labels or [""], *self.columns))
        )
        return (
            '<div style="overflow-x:auto"><table style="border-collapse:collapse;margin:.4em 0;'
            'color:inherit;table-layout:auto;font-variant-numeric:tabular-nums">'
            f'<thead style="border-bottom:1px solid #888">{row("th", self.corner, self.headers)}'
            f"</thead><tbody>{''.join(body)}</tbody></table></div>"
        )


def _escaped(text: str) -> str:
    """Notebooks typeset what lies between two dollar signs, unless each stands in a span."""
    return html.escape(text).replace("$", "<span>$</span>")


def _cell(tag: str, text: str, side: str) -> str:
    style = f"text-align:{side};padding:.15em .6em;white-space:nowrap"
    return f'<{tag} style="{style}">{_escaped(text.strip())}</{tag}>'


Part = str | Grid


class Printed:
    """Anything with a printout."""

    def _parts(self) -> Iterable[Part]:
        raise NotImplementedError

    def __repr__(self) -> str:
        text = "\n".join(part if isinstance(part, str) else part.text() for part in self._parts())
        return "\n".join(line.rstrip() for line in text.strip("\n").split("\n"))

    def to_latex(self) -> str:
        """The printout for a LaTeX document that uses the package booktabs."""
        return markup.latex(self._parts())

    def to_markdown(self) -> str:
        """The printout with pipe tables."""
        return markup.markdown(self._parts())

    def _repr_html_(self) -> str:
        return self.to_html()

    def to_html(self) -> str:
        """The printout as a notebook shows it."""

        def render(part: Part) -> str:
            if isinstance(part, Grid):
                return part.html()
            text = _escaped(part.removeprefix("---").strip("\n"))
            space = ".8em" if part.startswith("\n") else ".1em"
            return f'<div style="white-space:pre-wrap;margin-top:{space}">{text}</div>'

        body = "".join(map(render, self._parts()))
        return f'<div class="statmodels-lite tex2jax_ignore mathjax_ignore">{body}</div>'
