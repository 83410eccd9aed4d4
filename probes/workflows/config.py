"""Each command's settings, typed and validated. The defaults and their meaning are in configs/."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    SerializeAsAny,
    StrictInt,
    model_validator,
)

from probes.data.config import DataConfig
from probes.envs import InputError, all_benchmarks
from probes.models.spec import ProbeConfig
from probes.policies.config import FOREIGN, ForeignConfig, MethodConfig, PolicyConfig
from probes.rollout.plan import Plan, make_plan
from probes.rollout.pool import PoolOptions
from probes.system.sections import Alpha, OneOrMore, Section, Seed, UserPath
from probes.training.config import LoggerConfig, TrainerConfig
from probes.workflows.benchmark_config import BenchmarkConfig

MAX_STARTS = 2000  # Of each task, whose frames `proximity` holds in memory.


def _as_policy(value: Any) -> Any:
    is_foreign = isinstance(value, dict) and value.get("name") in FOREIGN
    return ForeignConfig.model_validate(value) if is_foreign else value


_Device = Annotated[str, Field(pattern=r"^(auto|cpu|cuda(:\d+)?)$")]
_Policy = Annotated[SerializeAsAny[PolicyConfig], BeforeValidator(_as_policy)]


class _SimulatorJob(Section):
    benchmark: BenchmarkConfig
    condition: str
    tasks: OneOrMore[StrictInt | str] | None
    workers: Annotated[int, Field(ge=1, le=1024)] | None
    worker_timeout: PositiveFloat

    def pool_options(self) -> PoolOptions:
        benchmark = self.benchmark
        return PoolOptions(self.workers, self.worker_timeout, benchmark.python, benchmark.renderer)


class _PlannedJob(_SimulatorJob):
    output: UserPath
    split: Literal["train", "validation", "test"]
    episodes: PositiveInt | None
    device: _Device

    def plan(self, trained_for: Mapping[str, Any] | None = None) -> Plan:
        protocol = self.benchmark.configure(trained_for)
        self.benchmark.require_used(protocol, self._conditions())
        return make_plan(protocol, self.condition, self.split, self.tasks, self.episodes)

    def pool_options(self) -> PoolOptions:
        """A job that is given one GPU renders there too, and leaves the others to other jobs."""
        gpu = self.device.partition(":")[2]
        return replace(super().pool_options(), gpu=int(gpu) if gpu else None)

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
    cluster: Annotated[str, Field(pattern=r"^(auto|[^\s/]+:\d+)$")] | None

    def pool_options(self) -> PoolOptions:
        return replace(super().pool_options(), cluster=self.cluster)

    @model_validator(mode="after")
    def _is_exact_or_fast(self) -> Self:
        if self.exact and (self.policy.compile or self.policy.precision != "fp32"):
            raise ValueError(
                "exact=true fixes the precision and the kernels. Leave out policy.precision and "
                "policy.compile, or else exact"
            )
        return self


class _Listening(Section):
    host: str = Field(min_length=1)
    port: Annotated[int, Field(ge=0, le=65535)]


class ServeBenchmarkConfig(Rollouts, _Listening):
    timeout: Annotated[float, Field(gt=0, le=10**6)]


class ServeCheckpointConfig(_Listening):
    benchmark: BenchmarkConfig
    checkpoint: UserPath | None
    run: UserPath | None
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

    run: UserPath | None
    draws: Annotated[int, Field(ge=1, le=MAX_STARTS)] | None
    backbone: str
    alpha: Alpha


class CollectConfig(_SimulatorJob):
    """The settings of `collect`. Make one with `load_config`."""

    output: UserPath | None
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

    checkpoint: UserPath | None
    run: UserPath | None


class OverfitConfig(EvalConfig):
    """The settings of `overfit`. Make one with `load_config`."""

    conditions: OneOrMore[str] | None
    alpha: Alpha

    def _conditions(self) -> list[str]:
        protocols = (benchmark.protocol for benchmark in all_benchmarks())
        return self.conditions or [c.name for p in protocols for c in p.conditions if c.overfitting]

    @model_validator(mode="after")
    def _compares_with_official(self) -> Self:
        if self.condition != "official":
            raise ValueError(f"several conditions are run. Give conditions=[{self.condition}]")
        return self


class TrainConfig(Evaluation, _WithDemos):
    """The settings of `train`. Make one with `load_config`."""

    seed: Seed
    model: ProbeConfig
    trainer: TrainerConfig
    logger: LoggerConfig
    evaluate_early: bool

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
