"""Benchmarks from other packages. Each is an entry point with the benchmark's name."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING, Any

from .errors import SetupError

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

GROUP = "manipaudit.benchmarks"


@cache
def find_plugins() -> dict[str, EntryPoint]:
    from importlib.metadata import entry_points  # Slow, and most commands need no plugin.

    return {point.name: point for point in entry_points(group=GROUP)}


def load_plugin(name: str) -> Any:
    point = find_plugins()[name]
    try:
        with known_as_envs():
            return point.load()
    except Exception as error:
        raise SetupError(
            f"The benchmark {name} cannot be loaded from {point.value} "
            f"({type(error).__name__}: {error}). Fix or reinstall its package."
        ) from error


@contextmanager
def known_as_envs() -> Iterator[None]:
    """Make a plugin's `import envs` give this package, which a worker loads under another name.

    A second copy would have its own classes, and `isinstance` would fail on them.
    """
    previous = sys.modules.get("envs")
    sys.modules["envs"] = sys.modules[__name__.rpartition(".")[0]]
    try:
        yield
    finally:
        if previous is None:
            del sys.modules["envs"]
        else:
            sys.modules["envs"] = previous
