"""The benchmarks: each subpackage of this one lists its own in `BENCHMARKS`."""

from __future__ import annotations

import importlib
import pkgutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from .errors import InputError
from .protocol import Protocol
from .simulator import Simulator


@dataclass(frozen=True)
class Benchmark:
    """An official protocol and the way to run it.

    `cameras` are all that the simulator offers. `renderers` are in order of preference.
    `open_simulator` takes a protocol and a renderer, and is called only inside a worker.
    """

    protocol: Protocol
    description: str
    cameras: tuple[str, ...]
    renderers: tuple[str, ...]
    open_simulator: Callable[[Protocol, str], Simulator]

    @property
    def name(self) -> str:
        return self.protocol.benchmark

    def configure(self, overrides: Mapping[str, Any]) -> Protocol:
        """The official protocol with `overrides` applied."""
        for camera in overrides.get("cameras", ()):
            if camera not in self.cameras:
                raise InputError.unknown(f"camera of {self.name}", camera, self.cameras)
        return self.protocol.override(**overrides)


@cache
def all_benchmarks() -> tuple[Benchmark, ...]:
    modules = pkgutil.iter_modules([str(Path(__file__).parent)])
    families = (importlib.import_module(f".{m.name}", __package__) for m in modules if m.ispkg)
    return tuple(benchmark for family in families for benchmark in family.BENCHMARKS)


def find_benchmark(name: str) -> Benchmark:
    benchmarks = {benchmark.name: benchmark for benchmark in all_benchmarks()}
    if name not in benchmarks:
        raise InputError.unknown("benchmark", name, benchmarks)
    return benchmarks[name]
