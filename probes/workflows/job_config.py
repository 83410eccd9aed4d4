"""The settings that several commands share."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Any, ClassVar, Literal, Self, TypeVar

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

from probes.policies.config import (
    FOREIGN,
    ForeignConfig,
    LeRobotConfig,
    MethodConfig,
    OpenLoopConfig,
    PolicyConfig,
)
from probes.rollout.plan import Plan, make_plan
from probes.rollout.pool import PoolOptions
from probes.system.sections import OneOrMore, Section, UserPath
from probes.workflows.benchmark_config import BenchmarkConfig


def _as_policy(value: Any) -> Any:
    name = value.get("name") if isinstance(value, dict) else None
    if name == "open_loop":
        return OpenLoopConfig.model_validate(value)
    if name == "lerobot":
        return LeRobotConfig.model_validate(value)
    return ForeignConfig.model_validate(value) if name in FOREIGN else value


Device = Annotated[str, Field(pattern=r"^(auto|cpu|cuda(:\d+)?)$")]
AnyPolicyConfig = Annotated[SerializeAsAny[PolicyConfig], BeforeValidator(_as_policy)]
Job = TypeVar("Job", bound="SimulatorJob")


class SimulatorJob(Section):
    """The keys of configs/simulation.yaml, which every command that runs a simulator takes."""

    # Commands mean different things by these keys, so one never takes them from another unasked.
    not_shared: ClassVar[tuple[str, ...]] = ("baseline", "stop_early", "margin", "alpha", "search")

    benchmark: BenchmarkConfig
    condition: str
    tasks: OneOrMore[StrictInt | str] | None
    workers: Annotated[int, Field(ge=1, le=1024)] | None
    worker_timeout: PositiveFloat

    def pool_options(self) -> PoolOptions:
        """A job that is given one GPU renders there too, and leaves the others to other jobs."""
        benchmark, gpu = self.benchmark, getattr(self, "device", "").partition(":")[2]
        return PoolOptions(
            self.workers,
            self.worker_timeout,
            benchmark.python,
            benchmark.renderer,
            gpu=int(gpu) if gpu else None,
        )

    def as_kind(self, kind: type[Job], **changes: Any) -> Job:
        """Another command's config, with the settings that it shares with this one."""
        shared = {key: value for key, value in self if key not in kind.not_shared}
        settings = {"checkpoint": None, "run": None, **shared, **changes}
        return kind.model_validate(
            {key: settings[key] for key in settings.keys() & kind.model_fields}
        )


class PlannedJob(SimulatorJob):
    """Adds the keys of configs/planning.yaml, for the commands that plan test episodes."""

    output: UserPath
    split: Literal["train", "validation", "test"]
    episodes: PositiveInt | None
    device: Device

    def plan(self, trained_for: Mapping[str, Any] | None = None) -> Plan:
        protocol = self.benchmark.configure(trained_for)
        self.benchmark.require_used(protocol, self.conditions_in_use())
        return make_plan(protocol, self.condition, self.split, self.tasks, self.episodes)

    def conditions_in_use(self) -> list[str]:
        """A parameter that none of these conditions reads is refused."""
        return [self.condition]


class RunKeys(Section):
    """The keys of configs/evaluation.yaml, for the commands that fill a run folder."""

    exact: bool
    videos: NonNegativeInt
    traces: bool
    interactions: bool
    method: MethodConfig


class Evaluation(PlannedJob, RunKeys):
    """The settings of every command that evaluates a policy."""

    policy: AnyPolicyConfig
    cluster: Annotated[str, Field(pattern=r"^(auto|[^\s/]+:\d+)$")] | None

    def pool_options(self) -> PoolOptions:
        return replace(super().pool_options(), cluster=self.cluster, exact=self.exact)

    @model_validator(mode="after")
    def _is_exact_or_fast(self) -> Self:
        if self.exact and (self.policy.compile or self.policy.precision != "fp32"):
            raise ValueError(
                "exact=true fixes the precision and the kernels. Leave out policy.precision and "
                "policy.compile, or else exact"
            )
        return self
