"""The scenes that a worker has built, as many as its memory allows."""

from __future__ import annotations

import gc
import typing
from collections.abc import Callable


class _Closable(typing.Protocol):
    def close(self) -> None: ...


Scene = typing.TypeVar("Scene", bound=_Closable)


class Scenes(typing.Generic[Scene]):
    """The one that was used longest ago makes room."""

    def __init__(self, build: Callable[[str], Scene]) -> None:
        self._build = build
        self._by_task: dict[str, Scene] = {}

    def get(self, task: str, most: int) -> Scene:
        """The caller lets go of its last scene first, or that could not be freed."""
        scene = self._by_task.pop(task, None)
        if scene is None and len(self._by_task) >= most:
            self._by_task.pop(next(iter(self._by_task))).close()
            gc.collect()  # Environments are full of cycles, and would outlast the next build.
        self._by_task[task] = scene or self._build(task)
        return self._by_task[task]
