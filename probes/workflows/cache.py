"""What the cache holds and why, and deleting it."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from probes.data.store import DemoStore
from probes.envs import InputError
from probes.system.cache import CACHE_ABOUT, TEMPORARY, cache_folder, own_entries
from probes.system.files import read_json
from probes.system.locks import is_being_written, locked
from probes.system.text import counted

# MANIPAUDIT_CACHE may name a folder with other things in it. We touch only these.
_PURPOSES = {
    "demos": "Demos for train, collect, proximity and open_loop",
    "features": "A frozen backbone's features, which make training fast",
    "starts": "The starts that inspect has examined",
    TEMPORARY: "The demos and features of an audit's training that has not finished",
    "checksums": "Checksums by which an edited demo store is noticed",
    "robotwin-seeds": "The seeds that RoboTwin's expert can solve",
}
_HOLD_MANY = ("demos", "features", "starts", TEMPORARY)


@dataclass(frozen=True)
class Entry:
    name: str
    bytes: int
    modified: str
    purpose: str
    in_use: bool


@dataclass(frozen=True)
class Cache:
    path: str
    bytes: int
    entries: list[Entry]
    removed: list[Entry]


def read_cache() -> Cache:
    root = cache_folder()
    entries = [_describe(root, folder) for folder in _folders(root)]
    return Cache(str(root), sum(entry.bytes for entry in entries), entries, [])


def clear_cache(names: Sequence[str]) -> Cache:
    """Delete the entries with these names or of these kinds. With no name, delete all."""
    entries, removed = read_cache().entries, []
    known = [*_PURPOSES, *(entry.name for entry in entries)]
    for name in names:
        if name not in known:
            raise InputError.unknown("entry of the cache", name, known)
    for entry in entries:
        if not entry.in_use and (not names or {entry.name, entry.name.split("/")[0]} & {*names}):
            _remove(cache_folder() / entry.name)
            removed.append(entry)
    return replace(read_cache(), removed=removed)


@contextmanager
def temporary_entries(output: Path) -> Iterator[None]:
    """Delete what the job that writes `output` adds to the cache, unless it must resume."""
    with own_entries(output) as folder, locked(folder):
        yield
    _remove(folder)


def _folders(root: Path) -> list[Path]:
    found = (root.glob(f"{kind}/*" if kind in _HOLD_MANY else kind) for kind in _PURPOSES)
    folders = (path for paths in found for path in sorted(paths) if not path.is_symlink())
    # Whatever we write there is first locked, apart from what RoboTwin's workers write.
    return [p for p in folders if (p / ".lock").is_file() or p == root / "robotwin-seeds"]


def _remove(folder: Path) -> None:
    """Files go while we hold the lock, so that no other command finds half of a store."""
    with locked(folder):
        for path in sorted(folder.iterdir(), key=lambda path: path.suffix != ".json"):
            if path.name not in (".lock", ".lease"):
                shutil.rmtree(path) if path.is_dir() else path.unlink()
    with suppress(OSError):  # Another command may have begun to fill it.
        (folder / ".lock").unlink()
        folder.rmdir()


def _describe(root: Path, folder: Path) -> Entry:
    name, stats = folder.relative_to(root).as_posix(), [folder.stat()]
    for path in folder.rglob("*"):
        with suppress(OSError):
            stats.append(path.lstat())
    modified = datetime.fromtimestamp(max(stat.st_mtime for stat in stats), UTC)
    purpose = _PURPOSES[kind := name.split("/")[0]]
    with suppress(InputError, OSError, KeyError, TypeError):
        if kind == "demos":
            store = DemoStore(folder)
            tasks = counted(len({demo.task for demo in store.demos}), "task")
            origin = store.manifest.source["kind"]
            purpose += f": {counted(len(store.demos), 'demo')} of {tasks} ({origin})"
        elif kind == "features":
            about = read_json(folder / CACHE_ABOUT)
            purpose += f": {about['backbone']} on {about['demos']}"
    size = sum(stat.st_size for stat in stats[1:])
    return Entry(
        name, size, modified.isoformat(timespec="seconds"), purpose, is_being_written(folder)
    )
