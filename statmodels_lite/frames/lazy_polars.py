"""A lazy Polars frame, whose columns are collected as they are needed and always line up."""

import threading
from collections.abc import Sequence
from typing import Any

import narwhals as nw

from ..errors import DataError

_lock = threading.Lock()


class Collected:
    """A query may give its rows in another order each time, so later columns are matched."""

    def __init__(self, plan: Any) -> None:
        self.plan, self.names = plan, tuple(plan.collect_schema())
        self._frame: Any = None

    def with_columns(self, names: Sequence[str]) -> Any:
        """A native frame that holds at least these columns, in the order first collected."""
        with _lock:
            known = [] if self._frame is None else self._frame.columns
            new = [
                name for name in dict.fromkeys(names) if name in self.names and name not in known
            ]
            if new or not known:
                positions = [self.names.index(name) for name in [*known, *new]] or [0]
                plan = self.plan.select(nw.nth(positions))
                self._frame = (
                    self._joined(plan, known, new) if known else plan.collect().to_native()
                )
            return self._frame

    def _joined(self, plan: Any, known: list[str], new: list[str]) -> Any:
        try:
            fresh = plan.collect().to_native()
        except (nw.exceptions.NarwhalsError, OSError) as error:
            raise DataError(
                f"The lazy frame can no longer be collected ({error}). If its source changes "
                "after the fit, fit to frame.collect()."
            ) from error
        before, after = _comparable(self._frame), _comparable(fresh[known])
        if not before.equals(after):
            old_order, new_order = _sorted_positions(before), _sorted_positions(after)
            if not before[old_order].equals(after[new_order]):
                raise DataError(
                    "The lazy frame now gives other rows than when the model was fitted: its "
                    "source has changed, or its query is random. Fit to frame.collect()."
                )
            fresh = fresh[new_order][old_order.arg_sort()]
        return self._frame.hstack(fresh[new])


def _comparable(frame: Any) -> Any:
    """Two collections may code the same categories differently."""
    schema = nw.from_native(frame).schema
    coded = [frame[name].cast(str) for name, dtype in schema.items() if dtype == nw.Categorical]
    return frame.with_columns(coded)


def _sorted_positions(frame: Any) -> Any:
    return frame.hash_rows().arg_sort()
