"""Data sets on huggingface.co."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from probes.system.hub import explaining_errors, snapshot

_THREADS = 8


def download(name: str, patterns: Sequence[str], revision: str | None = None) -> Path:
    """Download the matching files into the hub's cache, which resumes and works offline.

    Returns the snapshot's folder, whose name is its revision.
    """
    with explaining_errors(name, "data set", "data.path"):
        return snapshot(name, "dataset", patterns, revision)


def download_files(name: str, folder: Path, files: Sequence[str]) -> None:
    """Add files to a snapshot. As patterns, each would be matched against all of its files."""
    from huggingface_hub import hf_hub_download

    fetch = partial(hf_hub_download, name, repo_type="dataset", revision=folder.name)
    with explaining_errors(name, "data set", "data.path"), ThreadPoolExecutor(_THREADS) as threads:
        list(threads.map(fetch, [file for file in files if not (folder / file).exists()]))
