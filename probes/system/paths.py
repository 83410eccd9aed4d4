"""Paths as users type them."""

import os
from pathlib import Path


def expand_home(path: str | os.PathLike[str]) -> Path:
    """Expand `~` as a shell does. Unlike pathlib, it leaves `~name` if there is no such user."""
    return Path(os.path.expanduser(path))  # noqa: PTH111
