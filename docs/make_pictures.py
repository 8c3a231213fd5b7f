"""Redraw the manual's pictures: every example that assigns to `picture` gives one."""

import doctest
from pathlib import Path

import matplotlib

matplotlib.use("Agg")
DOCS = Path(__file__).parent

for page in (path.stem for path in DOCS.glob("*.md") if "picture = " in path.read_text("utf-8")):
    names, count = {}, 0
    for example in doctest.DocTestParser().get_examples((DOCS / f"{page}.md").read_text("utf-8")):
        exec(example.source, names)
        if picture := names.pop("picture", None):
            count += 1
            picture.figure.savefig(DOCS / "pictures" / f"{page}-{count}.png", dpi=90)
