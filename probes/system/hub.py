"""Files from huggingface.co. A node with no network never waits long for it."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal, TypeVar

from probes.envs import InputError
from probes.system.errors import MACHINE_ERRNOS, one_line

TIMEOUT_SECONDS = 10

Loaded = TypeVar("Loaded")


def is_hub_name(path: Path) -> bool:
    """Whether `path` has the form `owner/name`, and there is no local folder `owner`."""
    named = re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", path.as_posix())
    return bool(named) and not path.parent.exists()


@contextmanager
def explaining_errors(name: str, kind: str, key: str) -> Iterator[None]:
    """`kind` is what was to be downloaded, and `key` the setting that named it."""
    try:
        yield
    except Exception as error:  # The hub's errors have no common base.
        if getattr(error, "errno", None) in MACHINE_ERRNOS:
            raise
        raise InputError(
            f"There is no folder {name}, and no {kind} of that name could be downloaded from "
            f"huggingface.co ({one_line(error):.150}). Check the name and the connection, or "
            f"give {key} a folder."
        ) from error


def cached_first(load: Callable[..., Loaded]) -> Loaded:
    """Call a loader that takes `local_files_only`, and let it online only for what is missing."""
    try:
        return load(local_files_only=True)
    except OSError:
        return load(local_files_only=False)


def model_file(name: str, file: str) -> Path:
    """A file of the model with this name or folder. The hub is not asked for a cached one."""
    from huggingface_hub import hf_hub_download

    if Path(name).is_dir():
        return Path(name, file)
    return Path(cached_first(lambda **offline: hf_hub_download(name, file, **offline)))


def revision_of(name: str, file: str = "config.json") -> str | None:
    """The commit that a cached model's file is from, or None for a folder."""
    return None if Path(name).is_dir() else model_file(name, file).parent.name


def snapshot(
    name: str,
    kind: Literal["model", "dataset"],
    patterns: Sequence[str],
    revision: str | None = None,
    ignored: Sequence[str] = (),
    enough: Sequence[str] = (),
) -> Path:
    """The cache's folder with the matching files. Its name is their revision.

    The hub is not asked if the cache has a file for each of the patterns in `enough`. A run then
    also resumes after the hub has got a newer revision.
    """
    from huggingface_hub import repo_info, snapshot_download

    def download(offline: bool) -> Path:
        folder = snapshot_download(
            name,
            repo_type=kind,
            revision=revision,
            allow_patterns=[*patterns],
            ignore_patterns=[*ignored],
            local_files_only=offline,
        )
        return Path(folder)

    if enough:
        with suppress(OSError):  # The client also raises one if its download was cut short.
            cached = download(offline=True)
            if all(any(cached.rglob(pattern)) for pattern in enough):
                return cached
    try:  # `snapshot_download` begins with the same request, but with no timeout.
        repo_info(name, repo_type=kind, revision=revision, timeout=TIMEOUT_SECONDS)
    except Exception as error:  # The hub's errors have no common base.
        try:
            return download(offline=True)
        except OSError:
            raise error from None
    return download(offline=False)
