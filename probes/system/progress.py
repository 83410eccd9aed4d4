"""Progress on standard error: a bar on a terminal, an occasional line in a log file."""

import sys
from typing import Any

from tqdm import tqdm


def progress_bar(description: str, total: int, unit: str, done: int = 0) -> "tqdm[Any]":
    interval = 0.2 if sys.stderr.isatty() else 30
    return tqdm(
        desc=description,
        total=total,
        initial=done,
        unit=unit,
        file=sys.stderr,
        mininterval=interval,
        maxinterval=60,
        dynamic_ncols=True,
    )
