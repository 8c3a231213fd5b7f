"""Tables of marginal means as emmeans prints them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..numerics.arrays import Floats
from ..numerics.digits import format_number, format_numbers
from ..numerics.distributions import chi_squared_tail, f_tail
from ..report.document import Grid, Part
from ..report.results import Table


@dataclass(frozen=True, eq=False, repr=False)
class GroupedTable(Table):
    """Printed group by group. `table` has the rows of all."""

    parts: Sequence[Part] = ()

    def _body(self) -> list[Part]:
        return list(self.parts)


class LetterDisplay(GroupedTable):
    """`table` has the means in rising order, and their letters in `.group`."""


def _digits(estimates: Floats, errors: Floats) -> int:
    """Three, or more where the estimates would otherwise look alike."""
    ends = np.array([estimates - errors, estimates + errors])
    ends = ends[np.isfinite(ends)]
    if not len(ends) or not np.ptp(ends):
        return 3
    return min(max(round(1.51 - np.log10(np.ptp(ends) / np.abs(ends).max())), 3), 15)


def _cells(name: str, values: Floats, digits: int) -> list[str]:
    if name == "p.value":
        return [
            "<0.0001" if p < 1e-4 else "NA" if np.isnan(p) else f"{p:.4f}" for p in values.tolist()
        ]
    if name == "Chisq" or (name.endswith(".ratio") and name != "odds.ratio"):
        return [
            "NA" if np.isnan(ratio) else f"{round(ratio, 3) + 0.0:.3f}" for ratio in values.tolist()
        ]
    if name == "SE":
        return format_numbers([float(f"{error:.2e}") for error in values.tolist()], 3)
    if name in ("df1", "df2"):
        return format_numbers(np.round(values, 2), 7)
    if name == "df":
        return format_numbers(np.round(values, 2), digits)
    largest = np.abs(values[np.isfinite(values)]).max(initial=0)
    return format_numbers(np.where(np.abs(values) < 1e-12 * largest, 0, values), digits)


def grids(
    table: pd.DataFrame,
    labels: dict[str, list[str]],
    by: Sequence[str],
    groups: Iterable[np.ndarray],
) -> Iterable[Part]:
    """One for each group. `labels` has the text of the columns that are no statistics."""
    statistics = [name for name in table if name not in labels]
    estimates, errors = (table[name].to_numpy(float) for name in statistics[:2])
    digits = _digits(estimates, errors)
    cells = {name: _cells(name, table[name].to_numpy(float), digits) for name in statistics}
    cells[statistics[0]] = ["nonEst" if text == "NA" else text for text in cells[statistics[0]]]
    for name, texts in labels.items():
        is_number = table[name].dtype.kind in "iuf"
        cells[name] = format_numbers(table[name], digits) if is_number else texts
        if is_number and len(set(cells[name])) < len(set(texts)):
            cells[name] = texts
    shown = [name for name in table if name not in by]
    left = {
        j for j, name in enumerate(shown) if name in labels and table[name].dtype.kind not in "iuf"
    }
    widths = [max(map(len, cells[name])) for name in shown]
    for rows in groups:
        if by:
            yield "\n" + ", ".join(f"{name} = {cells[name][rows[0]].strip()}" for name in by) + ":"
        columns = [
            [(str.ljust if j in left else str.rjust)(cells[name][i], widths[j]) for i in rows]
            for j, name in enumerate(shown)
        ]
        yield Grid(shown, columns, [""] * len(rows), left=left)


def level_note(level: float) -> str:
    return f"Confidence level used: {format_number(level)}"


def joint_table(labels: pd.DataFrame, tests: Floats, by: Sequence[str]) -> GroupedTable:
    """From rows of df1, df2 and F. Those of one group in `by` lie together."""
    top, bottom, ratio = np.reshape(tests, (-1, 3)).T
    columns = {"df1": top, "df2": bottom, "F.ratio": ratio}
    columns |= {"Chisq": top * ratio} if np.isinf(bottom).any() else {}
    p = np.where(np.isinf(bottom), chi_squared_tail(top * ratio, top), f_tail(ratio, top, bottom))
    table = labels.reset_index(drop=True).assign(**columns, **{"p.value": p})
    texts = {name: list(map(str, table[name])) for name in labels}
    groups = (
        table.groupby(list(by), sort=False, observed=True).indices.values() if by else [table.index]
    )
    note = ["\nnonEst: some of those contrasts cannot be estimated, as with an empty cell"]
    return GroupedTable(
        table, (), [*grids(table, texts, by, groups), *note * np.isnan(top).any().item()]
    )
