"""A worker's cache of built scenes. Building one is slow, and keeping one takes memory."""

from __future__ import annotations

import gc
import typing
from collections.abc import Callable, Hashable


class _Closable(typing.Protocol):
    def close(self) -> None: ...


Scene = typing.TypeVar("Scene", bound=_Closable)


class Scenes(typing.Generic[Scene]):
    """When the cache is full, the least recently used scene is closed."""

    def __init__(self, build: Callable[[typing.Any], Scene]) -> None:
        self._build = build
        self._by_task: dict[Hashable, Scene] = {}

    def get(self, task: Hashable, capacity: int) -> Scene:
        """The caller must drop its reference to the previous scene first, so it can be freed."""
        scene = self._by_task.pop(task, None)
        if scene is None and len(self._by_task) >= capacity:
            self._by_task.pop(next(iter(self._by_task))).close()
            gc.collect()  # Environments have reference cycles. Free this one before the next.
        self._by_task[task] = scene or self._build(task)
        return self._by_task[task]
