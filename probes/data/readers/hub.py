"""Data sets on huggingface.co."""

import re
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from probes.envs import InputError
from probes.system.errors import MACHINE_ERRNOS, one_line
from probes.system.hub import snapshot

_THREADS = 8


def is_hub_name(path: Path) -> bool:
    """Whether `path` has the form `owner/name`, and there is no local folder `owner`."""
    named = re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", path.as_posix())
    return bool(named) and not path.parent.exists()


def download(name: str, patterns: Sequence[str], revision: str | None = None) -> Path:
    """Download the matching files into the hub's cache, which resumes and works offline.

    Returns the snapshot's folder, whose name is its revision.
    """
    with _explaining_errors(name):
        return snapshot(name, "dataset", patterns, revision)


def download_files(name: str, folder: Path, files: Sequence[str]) -> None:
    """Add files to a snapshot. As patterns, each would be matched against all of its files."""
    from huggingface_hub import hf_hub_download

    fetch = partial(hf_hub_download, name, repo_type="dataset", revision=folder.name)
    with _explaining_errors(name), ThreadPoolExecutor(_THREADS) as threads:
        list(threads.map(fetch, [file for file in files if not (folder / file).exists()]))


@contextmanager
def _explaining_errors(name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # The hub's errors have no common base.
        if getattr(error, "errno", None) in MACHINE_ERRNOS:
            raise
        raise InputError(
            f"There is no folder {name}, and no data set of that name could be downloaded from "
            f"huggingface.co ({one_line(error):.150}). Check the name and the connection, or "
            "give data.path a folder."
        ) from error
