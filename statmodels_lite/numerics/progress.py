"""A progress bar that appears only when work runs long."""

import sys
from typing import Any

lazy from tqdm import tqdm

DELAY_SECONDS = 2.0


def progress_bar(description: str, total: int | None) -> Any:
    return tqdm(
        desc=description, total=total, delay=DELAY_SECONDS, leave=False, disable=sys.stderr is None
    )
