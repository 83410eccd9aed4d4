"""Each command's settings, typed and validated. The defaults and their meaning are in configs/."""

import os
import shutil
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    SerializeAsAny,
    StrictInt,
    field_validator,
    model_validator,
)

from probes.data.config import DataConfig
from probes.envs import InputError, Protocol, all_benchmarks, find_benchmark
from probes.models.spec import ProbeConfig
from probes.paths import expand_home
from probes.policies.config import FOREIGN, ForeignConfig, MethodConfig, PolicyConfig
from probes.records.readers.arm_poses import read_arm_poses
from probes.rollout.plan import Plan, make_plan
from probes.rollout.pool import PoolOptions
from probes.training.config import LoggerConfig, TrainerConfig
from probes.workflows.bridges import inspect_bridged
from probes.workflows.machine import default_workers

MAX_STARTS = 2000  # Of each task, whose frames `proximity` holds in memory.


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, int | str) else value


def _as_policy(value: Any) -> Any:
    is_foreign = isinstance(value, dict) and value.get("name") in FOREIGN
    return ForeignConfig.model_validate(value) if is_foreign else value


_Item = TypeVar("_Item")
_OneOrMore = Annotated[list[_Item], Field(min_length=1), BeforeValidator(_as_list)]
_Path = Annotated[Path, AfterValidator(expand_home)]
_Seed = Annotated[int, Field(ge=0, lt=2**32)]
_Device = Annotated[str, Field(pattern=r"^(auto|cpu|cuda(:\d+)?)$")]
_Policy = Annotated[SerializeAsAny[PolicyConfig], BeforeValidator(_as_policy)]
_Alpha = Annotated[float, Field(ge=0.001, le=0.25)]


class _Config(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class BenchmarkConfig(_Config):
    name: str | None
    protocol: str | None
    horizon: PositiveInt | None
    seed: _Seed | None
    cameras: _OneOrMore[str] | None
    image_size: Annotated[int, Field(ge=16, le=2048)] | None
    settings: dict[str, bool | None]
    parameters: dict[str, float | list[list[float]] | None]
    bridge: dict[str, JsonValue]
    renderer: str | None
    python: str | None

    @field_validator("parameters", mode="before")
    @classmethod
    def _read_tables(cls, parameters: Any) -> Any:
        """A run records the poses themselves, since the file may change or stay behind."""
        if isinstance(parameters, dict) and isinstance(parameters.get("arm_poses"), str):
            return {**parameters, "arm_poses": read_arm_poses(expand_home(parameters["arm_poses"]))}
        return parameters

    @field_validator("cameras")
    @classmethod
    def _each_camera_once(cls, cameras: list[str] | None) -> list[str] | None:
        if cameras and len(set(cameras)) < len(cameras):
            raise ValueError("it names a camera twice")
        return cameras

    @field_validator("python")
    @classmethod
    def _is_a_program(cls, python: str | None) -> str | None:
        found = python and shutil.which(os.path.expanduser(python))  # noqa: PTH111
        if python is not None and not found:
            raise ValueError("there is no such program. Give the path of a Python interpreter")
        return found

    def configure(self, trained_for: Mapping[str, Any] | None = None) -> Protocol:
        """The protocol to run.

        `trained_for` is the benchmark of a checkpoint's recipe, with its overrides. It supplies
        whatever the user did not give, unless they named a benchmark with another robot.
        """
        overrides = dict(trained_for or {})
        trained_name = overrides.pop("name", None)
        name = self.name or trained_name
        if not name:
            raise InputError("Give benchmark=NAME. `manipaudit list` shows the benchmarks.")
        benchmark = find_benchmark(name)
        if "bridge" in benchmark.protocol.setup:
            if name != self.name:  # It would have a worker import whatever a file names.
                raise InputError(
                    f"The checkpoint's benchmark is {name!r:.100}. Give benchmark=NAME."
                )
            benchmark = inspect_bridged(name, self.bridge, self.python, self.renderer)
        elif self.bridge:
            raise InputError(f"{name} needs no bridge. Leave out the benchmark.bridge.* keys.")
        robots = {known.name: known.protocol.action_space for known in all_benchmarks()}
        if robots.get(trained_name) != benchmark.protocol.action_space:
            overrides = {}
        for key in self.settings:
            if key not in benchmark.protocol.settings:
                raise InputError.unknown(f"setting of {name}", key, benchmark.protocol.settings)
        for key in self.parameters:
            if key not in benchmark.protocol.parameters:
                raise InputError.unknown(f"parameter of {name}", key, benchmark.protocol.parameters)
        given = self.model_dump(include={"protocol", "horizon", "seed", "cameras", "image_size"})
        given |= self.settings | self.parameters
        return benchmark.configure(overrides | {k: v for k, v in given.items() if v is not None})

    def require_adapter(self) -> None:
        if self.name and "bridge" in find_benchmark(self.name).protocol.setup:
            raise InputError("A bridged benchmark has no demos. It can only evaluate a policy.")

    def require_used(self, protocol: Protocol, conditions: Collection[str]) -> None:
        """Refuse a parameter that none of the command's conditions reads."""
        for condition in (c for c in protocol.conditions if c.name not in conditions):
            for key in condition.parameters or ():
                if self.parameters.get(key) is not None:
                    raise InputError(
                        f"benchmark.parameters.{key} applies to the condition {condition.name} "
                        "alone. Ask for that, or leave the parameter out."
                    )


class _SimulatorJob(_Config):
    benchmark: BenchmarkConfig
    condition: str
    tasks: _OneOrMore[StrictInt | str] | None
    workers: Annotated[int, Field(ge=1, le=1024)] | None
    worker_timeout: PositiveFloat

    def pool_options(self, protocol: Protocol) -> PoolOptions:
        workers = self.workers or default_workers(find_benchmark(protocol.benchmark).worker_bytes)
        benchmark = self.benchmark
        return PoolOptions(workers, self.worker_timeout, benchmark.python, benchmark.renderer)


class _PlannedJob(_SimulatorJob):
    output: _Path
    split: Literal["train", "validation", "test"]
    episodes: PositiveInt | None
    device: _Device

    def plan(self, trained_for: Mapping[str, Any] | None = None) -> Plan:
        protocol = self.benchmark.configure(trained_for)
        self.benchmark.require_used(protocol, self._conditions())
        return make_plan(protocol, self.condition, self.split, self.tasks, self.episodes)

    def _conditions(self) -> list[str]:
        return [self.condition]


class Rollouts(_PlannedJob):
    """What every command that fills a run folder takes."""

    exact: bool
    videos: NonNegativeInt
    traces: bool
    interactions: bool
    method: MethodConfig


class Evaluation(Rollouts):
    """What `eval` and the last stage of `train` have in common."""

    policy: _Policy


class _Listening(_Config):
    host: str = Field(min_length=1)
    port: Annotated[int, Field(ge=0, le=65535)]


class ServeBenchmarkConfig(Rollouts, _Listening):
    timeout: Annotated[float, Field(gt=0, le=10**6)]


class ServeCheckpointConfig(_Listening):
    benchmark: BenchmarkConfig
    checkpoint: _Path | None
    run: _Path | None
    policy: _Policy
    exact: bool
    device: _Device


class DoctorConfig(_SimulatorJob):
    output: None


class _WithDemos(_PlannedJob):
    data: DataConfig

    def demo_plan(self) -> Plan:
        """Demos keep to the official horizon, whatever the evaluation's is."""
        self.benchmark.require_adapter()
        protocol = self.benchmark.model_copy(update={"horizon": None}).configure()
        tested = [task.name for task in self.plan().tasks]
        make_plan(protocol, self.data.condition, "train", tested)  # Refuses a task with no demos.
        return make_plan(protocol, self.data.condition, "train", self.tasks, self.data.demos)

    def _conditions(self) -> list[str]:
        return [self.condition, self.data.condition]


class ProximityConfig(_WithDemos):
    """The settings of `proximity`. Make one with `load_config`."""

    run: _Path | None
    draws: Annotated[int, Field(ge=1, le=MAX_STARTS)] | None
    backbone: str
    alpha: _Alpha


class CollectConfig(_SimulatorJob):
    """The settings of `collect`. Make one with `load_config`."""

    output: _Path | None
    data: DataConfig

    def demo_plan(self) -> Plan:
        """`condition` and `data.condition` both say where the demos start."""
        named = {self.condition, self.data.condition} - {"official"} or {"official"}
        if len(named) > 1:
            raise InputError(
                f"condition is {self.condition}, but data.condition is {self.data.condition}. "
                "Give one of them."
            )
        self.benchmark.require_adapter()
        protocol = self.benchmark.configure()
        self.benchmark.require_used(protocol, named)
        return make_plan(protocol, named.pop(), "train", self.tasks, self.data.demos)


class EvalConfig(Evaluation):
    """The settings of `evaluate`. Make one with `load_config`."""

    checkpoint: _Path | None
    run: _Path | None


class OverfitConfig(EvalConfig):
    """The settings of `overfit`. Make one with `load_config`."""

    conditions: _OneOrMore[str] | None
    alpha: _Alpha

    def _conditions(self) -> list[str]:
        protocols = (benchmark.protocol for benchmark in all_benchmarks())
        return self.conditions or [c.name for p in protocols for c in p.conditions if c.overfitting]

    @model_validator(mode="after")
    def _compares_with_official(self) -> Self:
        if self.condition != "official":
            raise ValueError(f"overfit runs several conditions. Give conditions=[{self.condition}]")
        return self


class TrainConfig(Evaluation, _WithDemos):
    """The settings of `train`. Make one with `load_config`."""

    seed: _Seed
    model: ProbeConfig
    trainer: TrainerConfig
    logger: LoggerConfig

    def demo_plan(self) -> Plan:
        plan = super().demo_plan()
        space = plan.protocol.action_space
        signs = [(g.index, g.opened, g.closed) for g in space.grippers]
        last = space.width - 1
        if self.model.gripper_by_sign and signs not in ([(last, 1, -1)], [(last, -1, 1)]):
            raise InputError(
                "model.gripper_by_sign is for actions that end in one gripper, from -1 to 1. "
                f"Those of {plan.protocol.benchmark} do not, so leave it out."
            )
        return plan

    @model_validator(mode="after")
    def _evaluates_its_checkpoints(self) -> Self:
        if self.policy.name != "checkpoint":
            raise ValueError("train evaluates its own checkpoints. Leave out policy=")
        if (self.policy.chunk or 0) > self.model.chunk:
            raise ValueError(f"policy.chunk can be at most model.chunk, {self.model.chunk}")
        return self
