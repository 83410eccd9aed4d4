"""The actions that a run executed, in one append-only file. See docs/formats.md."""

import os
import struct
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import numpy.typing as npt

from probes.system.journal import append_bytes

FILE = "actions.bin"

Actions = npt.NDArray[np.float32]  # (steps, action width)

_HEADER = struct.Struct("<IIIH")  # The task's position in the plan, the episode, steps and width.
_VALUE = np.dtype("<f4")


class ActionWriter:
    """The caller holds the folder's lock. `tasks` are the plan's, in order."""

    def __init__(self, folder: Path, tasks: Sequence[str]) -> None:
        self._path = folder / FILE
        self._tasks = list(tasks)
        if self._path.exists():  # Drop an entry that a kill cut short.
            os.truncate(self._path, max((end for *_, end in _entries(self._path)), default=0))

    def add(self, task: str, episode: int, actions: Actions) -> None:
        header = _HEADER.pack(self._tasks.index(task), episode, *actions.shape)
        append_bytes(self._path, header + actions.astype(_VALUE).tobytes())


def read_actions(folder: Path, tasks: Sequence[str]) -> dict[tuple[str, int], Actions]:
    """An episode that was killed before its outcome was stored is played again: the last counts."""
    entries = _entries(folder / FILE) if (folder / FILE).exists() else ()
    # A damaged entry is left out, so that its episode is reported as having no actions.
    return {(tasks[task], i): actions for task, i, actions, _ in entries if task < len(tasks)}


def is_executable(actions: Actions, width: int) -> bool:
    return actions.shape[1] == width and bool(np.isfinite(actions).all())


def _entries(path: Path) -> Iterator[tuple[int, int, Actions, int]]:
    """Each whole entry's task, episode and actions, and the offset at which it ends."""
    size = path.stat().st_size
    with path.open("rb") as stream:
        while len(header := stream.read(_HEADER.size)) == _HEADER.size:
            task, episode, steps, width = _HEADER.unpack(header)
            length = steps * width * _VALUE.itemsize
            if stream.tell() + length > size:
                return
            actions = np.frombuffer(stream.read(length), _VALUE).reshape(steps, width)
            yield task, episode, actions, stream.tell()
