"""Benchmarks from other packages: an entry point each, under the benchmark's name."""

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
            f"({type(error).__name__}: {error}). Mend or reinstall its package."
        ) from error


@contextmanager
def known_as_envs() -> Iterator[None]:
    """Have `import envs` give this very package, and not a second copy with other classes."""
    theirs = sys.modules.get("envs")
    sys.modules["envs"] = sys.modules[__name__.rpartition(".")[0]]
    try:
        yield
    finally:
        if theirs is None:
            del sys.modules["envs"]
        else:
            sys.modules["envs"] = theirs
