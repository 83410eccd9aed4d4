"""Finding a benchmark by name: built in, behind a bridge, or from another package."""

from __future__ import annotations

import importlib
import pkgutil
import sys
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from .benchmark import Benchmark
from .bridges import BRIDGES, bridged
from .errors import InputError, SetupError
from .plugins import find_plugins, load_plugin

# A built-in benchmark wins over a plugin of the same name, except for these. The guide of release
# 0.1.0 has users call their plugin `toy`.
_NAMES_LEFT_TO_PLUGINS = ("toy",)


@cache
def all_benchmarks() -> tuple[Benchmark, ...]:
    """The built-in benchmarks and the plugins that load. Bridges are not listed."""
    benchmarks = [benchmark for name, benchmark in _built_in().items() if not is_plugin(name)]
    for name in sorted(filter(is_plugin, find_plugins())):
        try:
            benchmarks.append(find_benchmark(name))
        except SetupError as error:  # One broken package must not stop every command.
            print(error, file=sys.stderr)
    return tuple(benchmarks)


def find_benchmark(name: str, bridge: Mapping[str, Any] | None = None) -> Benchmark:
    """For a bridged name such as `gymnasium:ID`, `bridge` is the protocol's `setup["bridge"]`."""
    if name.partition(":")[0] in BRIDGES:
        return bridged(name, **{"options": {}, "facts": None, **(bridge or {})})
    if is_plugin(name):
        benchmark = load_plugin(name)
        if not isinstance(benchmark, Benchmark) or benchmark.name != name:
            raise SetupError(f"The entry point {name} must give an envs.Benchmark of that name.")
        return benchmark
    if name not in _built_in():
        raise InputError.unknown("benchmark", name, {**_built_in(), **find_plugins()})
    return _built_in()[name]


def is_plugin(name: str) -> bool:
    is_free = name not in _built_in() or name in _NAMES_LEFT_TO_PLUGINS
    return is_free and name in find_plugins()


@cache
def _built_in() -> dict[str, Benchmark]:
    """Each subpackage lists its benchmarks in `BENCHMARKS`."""
    modules = pkgutil.iter_modules([str(Path(__file__).parent)])
    families = (importlib.import_module(f".{m.name}", __package__) for m in modules if m.ispkg)
    return {benchmark.name: benchmark for family in families for benchmark in family.BENCHMARKS}
