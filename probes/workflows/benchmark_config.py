"""The `benchmark.*` settings, and the protocol that they describe."""

import json
from collections.abc import Collection, Mapping
from functools import cache
from typing import Annotated, Any, Self

from pydantic import Field, JsonValue, PositiveInt, field_validator

from probes.envs import Benchmark, InputError, Protocol, all_benchmarks, find_benchmark
from probes.records.readers.arm_poses import read_arm_poses
from probes.rollout.engine import Engine
from probes.rollout.pool import PoolOptions
from probes.system.paths import expand_home
from probes.system.sections import OneOrMore, Program, Section, Seed

_OVERRIDES = ("protocol", "horizon", "seed", "cameras", "image_size")
_INSPECTION_SECONDS = 3600  # Some bridged simulators try each task before they list it.


class BenchmarkConfig(Section):
    name: str | None
    protocol: str | None
    horizon: PositiveInt | None
    seed: Seed | None
    cameras: OneOrMore[str] | None
    image_size: Annotated[int, Field(ge=16, le=2048)] | None
    settings: dict[str, bool | None]
    parameters: dict[str, float | list[list[float]] | None]
    bridge: dict[str, JsonValue]
    renderer: str | None
    python: Program | None

    @field_validator("parameters", mode="before")
    @classmethod
    def _read_arm_poses(cls, parameters: Any) -> Any:
        """A run records the poses themselves, since the file may change or be missing later."""
        if isinstance(parameters, dict) and isinstance(parameters.get("arm_poses"), str):
            return {**parameters, "arm_poses": read_arm_poses(expand_home(parameters["arm_poses"]))}
        return parameters

    @field_validator("cameras")
    @classmethod
    def _each_camera_once(cls, cameras: list[str] | None) -> list[str] | None:
        if cameras and len(set(cameras)) < len(cameras):
            raise ValueError("it names a camera twice")
        return cameras

    @classmethod
    def of_overrides(cls, benchmark: Benchmark, overrides: Any) -> Self:
        """The settings behind a protocol's recorded `overrides`, checked as a user's are."""
        given = dict(overrides) if isinstance(overrides, dict) else {}
        protocol, unset = benchmark.protocol, dict.fromkeys((*_OVERRIDES, "renderer", "python"))
        settings = {key: given[key] for key in protocol.settings if key in given}
        # A text there would be read as a path.
        parameters = {
            k: given[k] for k in protocol.parameters if not isinstance(given.get(k, ""), str)
        }
        maps = {"settings": settings, "parameters": parameters, "bridge": {}}
        fields = {key: given.get(key) for key in _OVERRIDES}
        return cls.model_validate({"name": benchmark.name, **unset, **fields, **maps})

    def configure(self, trained_for: Mapping[str, Any] | None = None) -> Protocol:
        """The protocol to run.

        `trained_for` is the name and the overrides of the benchmark that a checkpoint was trained
        on. They fill in what the user left out, unless the user chose another action space.
        """
        overrides = dict(trained_for or {})
        trained_name = overrides.pop("name", None)
        name = self.name or trained_name
        if not name:
            raise InputError("Give benchmark=NAME. `manipaudit list` shows the benchmarks.")
        benchmark = find_benchmark(name)
        if benchmark.protocol.is_bridged:
            if name != self.name:  # A worker must not import a module that a checkpoint names.
                raise InputError(
                    f"The checkpoint's benchmark is {name!r:.100}. Give benchmark=NAME."
                )
            benchmark = _inspect_bridged(name, json.dumps(self.bridge), self.python, self.renderer)
        elif self.bridge:
            raise InputError(f"{name} needs no bridge. Leave out the benchmark.bridge.* keys.")
        action_spaces = {known.name: known.protocol.action_space for known in all_benchmarks()}
        if action_spaces.get(trained_name) != benchmark.protocol.action_space:
            overrides = {}
        offered = [protocol.name for protocol in (benchmark.protocol, *benchmark.other_protocols)]
        if name != trained_name and overrides.get("protocol") not in offered:
            overrides.pop("protocol", None)  # Such as LIBERO's `paper`, which its forks lack.
        for key in self.settings:
            if key not in benchmark.protocol.settings:
                raise InputError.unknown(f"setting of {name}", key, benchmark.protocol.settings)
        for key in self.parameters:
            if key not in benchmark.protocol.parameters:
                raise InputError.unknown(f"parameter of {name}", key, benchmark.protocol.parameters)
        chosen = self.model_dump(include={*_OVERRIDES}) | self.settings | self.parameters
        return benchmark.configure(overrides | {k: v for k, v in chosen.items() if v is not None})

    def pinned(self, trained_for: Mapping[str, Any] | None) -> Self:
        """A copy in which the values that come from the checkpoint are written out."""
        protocol = self.configure(trained_for)
        fields = {key: protocol.overrides.get(key, getattr(self, key)) for key in _OVERRIDES}
        settings = {k: on for k, on in protocol.overrides.items() if k in protocol.settings}
        parameters = {k: v for k, v in protocol.overrides.items() if k in protocol.parameters}
        maps = {"settings": self.settings | settings, "parameters": self.parameters | parameters}
        return self.model_copy(update=fields | maps)

    def for_conditions(self, protocol: Protocol, conditions: Collection[str]) -> Self:
        """A copy without the parameters that none of these conditions reads."""
        read = {key for name in conditions for key in protocol.condition(name).parameters or ()}
        parameters = {key: value for key, value in self.parameters.items() if key in read}
        return self.model_copy(update={"parameters": parameters})

    def require_adapter(self) -> None:
        if self.name and find_benchmark(self.name).protocol.is_bridged:
            raise InputError("A bridged benchmark has no demos. It can only evaluate a policy.")

    def require_used(self, protocol: Protocol, conditions: Collection[str]) -> None:
        """Refuse a parameter that none of the command's conditions reads."""
        for condition in (c for c in protocol.conditions if c.name not in conditions):
            for key in condition.parameters or ():
                if self.parameters.get(key) is not None:
                    raise InputError(
                        f"benchmark.parameters.{key} applies only to the condition "
                        f"{condition.name}. Run that condition, or leave the parameter out."
                    )


@cache
def _inspect_bridged(
    name: str, options_json: str, python: str | None, renderer: str | None
) -> Benchmark:
    """Start a worker, and ask the bridged simulator for its tasks, cameras and actions."""
    bridge = {"options": json.loads(options_json)}
    blank = find_benchmark(name, bridge).protocol
    with Engine(blank, PoolOptions(1, _INSPECTION_SECONDS, python, renderer)) as engine:
        return find_benchmark(name, {**bridge, "facts": engine.call("inspect")})
