"""Where demos and features are kept between commands."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from platformdirs import user_cache_path

from probes.system.files import fingerprint
from probes.system.paths import expand_home

CACHE_ABOUT = "about.json"  # Says what an entry of the cache is for.
TEMPORARY = "temporary"

_own_folder: ContextVar[Path | None] = ContextVar("own_folder", default=None)


def cache_folder() -> Path:
    return expand_home(os.environ.get("MANIPAUDIT_CACHE") or user_cache_path("manipaudit"))


def cache_entry(kind: str, name: str) -> Path:
    """The entry's folder, which need not exist yet."""
    shared, own_folder = cache_folder() / kind / name, _own_folder.get()
    return shared if own_folder is None or shared.exists() else own_folder / kind / name


@contextmanager
def own_entries(output: Path) -> Iterator[Path]:
    """New entries go into a folder that only the job which writes `output` uses.

    That job can then delete them without taking anything from under another command.
    """
    folder = cache_folder() / TEMPORARY / fingerprint(str(output.resolve()))
    token = _own_folder.set(folder)
    try:
        yield folder
    finally:
        _own_folder.reset(token)
