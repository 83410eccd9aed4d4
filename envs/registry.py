"""The benchmarks: each subpackage of this one lists its own in `BENCHMARKS`, and others plug in."""

from __future__ import annotations

import importlib
import importlib.util
import pkgutil
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

from .errors import InputError, SetupError
from .plugins import find_plugins, load_plugin
from .protocol import Condition, Protocol
from .simulator import Simulator


@dataclass(frozen=True)
class Benchmark:
    """An official protocol and the way to run it.

    `cameras` are all that the simulator offers. `renderers` are in order of preference, and
    `other_renderers` draw so differently that they are used only on request.
    `open_simulator` takes a protocol and a renderer, and is called only inside a worker.
    `requires` maps each module that the simulator needs to what pip installs it by, unless
    `install_advice` says how to get them. `check_parameters` refuses a condition's bad ones.
    `fetch_assets` runs once before any worker, and returns environment variables for them.
    `worker_bytes` is the memory that one needs. `independent_condition` draws starts that owe
    nothing to the official ones. `instructions` maps each sentence that is not a task's own to its
    task key. `caveat` is what users must know of the adapter before they trust its scores.
    """

    protocol: Protocol
    description: str
    cameras: tuple[str, ...]
    renderers: tuple[str, ...]
    open_simulator: Callable[[Protocol, str], Simulator]
    requires: Mapping[str, str]
    other_protocols: tuple[Protocol, ...] = ()
    fetch_assets: Callable[[], Mapping[str, str]] = dict
    worker_bytes: int = 2**30
    other_renderers: tuple[str, ...] = ()
    install_advice: str | None = None
    check_parameters: Callable[[Condition], None] = lambda _: None
    independent_condition: str = "fresh"
    instructions: Mapping[str, str] = field(default_factory=dict)
    caveat: str | None = None

    @property
    def name(self) -> str:
        return self.protocol.benchmark

    def configure(self, overrides: Mapping[str, Any]) -> Protocol:
        """The official protocol, or the one that `overrides` names, with the rest applied."""
        for camera in overrides.get("cameras", ()):
            if camera not in self.cameras:
                raise InputError.unknown(f"camera of {self.name}", camera, self.cameras)
        changes = dict(overrides)
        if "bridge" in self.protocol.overrides:
            changes.pop("bridge", None)  # Its protocol was made with those.
            for key in changes.keys() & {"cameras", "image_size"}:
                raise InputError(f"A bridge cannot set benchmark.{key}. Use its own arguments.")
        name = changes.pop("protocol", self.protocol.name)
        protocols = {self.protocol.name: self.protocol} | {
            other.name: replace(other, overrides={"protocol": other.name})
            for other in self.other_protocols
        }
        if name not in protocols:
            raise InputError.unknown(f"protocol of {self.name}", name, protocols)
        return protocols[name].override(**changes)

    def require_installed(self) -> None:
        """Refuse to go on in an interpreter that lacks the simulator."""
        for module, requirement in self.requires.items():
            if importlib.util.find_spec(module) is None:
                advice = (
                    self.install_advice or f"Run: {sys.executable} -m pip install {requirement}"
                )
                raise SetupError(
                    f"The simulator {module} is not installed for {sys.executable}. {advice}"
                )


@cache
def all_benchmarks() -> tuple[Benchmark, ...]:
    """Ours, and those of other packages that load. A bridge has none until it is given a target."""
    found = dict(_built_in())
    for name in sorted(find_plugins().keys() - found.keys()):
        try:
            found[name] = find_benchmark(name)
        except SetupError as error:  # One broken package must not stop every command.
            print(error, file=sys.stderr)
    return tuple(found.values())


def find_benchmark(name: str, bridge: Mapping[str, Any] | None = None) -> Benchmark:
    """A name such as `gymnasium:ID` is bridged, and `bridge` is then as in its protocol's setup."""
    if name in _built_in():
        return _built_in()[name]
    from .bridges import BRIDGES, bridged

    if name.partition(":")[0] in BRIDGES:
        return bridged(name, **{"options": {}, "facts": None, **(bridge or {})})
    if name not in find_plugins():
        raise InputError.unknown("benchmark", name, [*_built_in(), *find_plugins()])
    benchmark = load_plugin(name)
    if not isinstance(benchmark, Benchmark) or benchmark.name != name:
        raise SetupError(f"The entry point {name} must give an envs.Benchmark of that name.")
    return benchmark


def is_plugin(name: str) -> bool:
    return name not in _built_in() and name in find_plugins()


@cache
def _built_in() -> dict[str, Benchmark]:
    modules = pkgutil.iter_modules([str(Path(__file__).parent)])
    families = (importlib.import_module(f".{m.name}", __package__) for m in modules if m.ispkg)
    return {benchmark.name: benchmark for family in families for benchmark in family.BENCHMARKS}
