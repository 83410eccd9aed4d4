"""Each command's settings, typed and validated. The defaults and their meaning are in configs/."""

from typing import Annotated, Self

from pydantic import (
    AfterValidator,
    Field,
    PositiveInt,
    model_validator,
)

from probes.data.config import DataConfig
from probes.envs import InputError, Protocol, all_benchmarks
from probes.models.spec import ProbeConfig
from probes.policies.ablation import Fill
from probes.rollout.plan import Plan, make_plan
from probes.system.sections import (
    DEFAULT_TOLERANCE,
    Alpha,
    OneOrMore,
    Section,
    Seed,
    Tolerance,
    UserPath,
    optional,
)
from probes.training.config import LoggerConfig, TrainerConfig
from probes.workflows.benchmark_config import BenchmarkConfig
from probes.workflows.job_config import (
    AnyPolicyConfig,
    Device,
    Evaluation,
    PlannedJob,
    RunKeys,
    SimulatorJob,
)

_USUAL_ALPHA = 0.05
MAX_STARTS = 2000  # For each task. `proximity` holds their frames in memory.


def _require_official(condition: str) -> str:
    if condition != "official":
        raise ValueError(f"this command runs several conditions. Give conditions=[{condition}]")
    return condition


OfficialCondition = Annotated[str, AfterValidator(_require_official)]


class _ServerKeys(Section):
    host: str = Field(min_length=1)
    port: Annotated[int, Field(ge=0, le=65535)]


class EvalConfig(Evaluation):
    """The settings of `evaluate`. Make one with `load_config`."""

    # An evaluation that is part of another job is logged by that job.
    not_shared = (*Evaluation.not_shared, "logger")

    checkpoint: UserPath | None
    run: UserPath | None
    logger: LoggerConfig | None = optional(None)
    search: bool = optional(False)
    stop_early: bool = optional(False)
    baseline: UserPath | None = optional(None)
    margin: Annotated[float, Field(gt=0, lt=100)] | None = optional(None)
    alpha: Alpha = optional(_USUAL_ALPHA)

    @model_validator(mode="after")
    def _stops_against_a_baseline(self) -> Self:
        if self.stop_early and self.baseline is None:
            raise ValueError("stop_early needs the results to compare with, as baseline=PATH")
        if not self.stop_early and (self.baseline or self.margin or self.alpha != _USUAL_ALPHA):
            raise ValueError(
                "baseline, margin and alpha are for stop_early=true. Add that, or give the "
                "finished run to `manipaudit compare`"
            )
        if self.search and (self.stop_early or self.run is None):
            raise ValueError("search is for the checkpoints of run=DIR, and without stop_early")
        return self


class OverfitConfig(Evaluation):
    """The settings of `overfit`. Make one with `load_config`."""

    checkpoint: UserPath | None
    run: UserPath | None
    condition: OfficialCondition
    conditions: OneOrMore[str] | None
    alpha: Alpha
    tolerance: Tolerance = optional(DEFAULT_TOLERANCE)
    stop_early: bool = optional(False)

    def conditions_in_use(self) -> list[str]:
        protocols = (benchmark.protocol for benchmark in all_benchmarks())
        return self.conditions or [c.name for p in protocols for c in p.conditions if c.overfitting]


class AblationKeys(Section):
    """The keys of configs/ablation.yaml."""

    inputs: OneOrMore[str] | None = None
    fill: Fill = "blank"
    paraphrases: UserPath | None = None


class AblateConfig(Evaluation, AblationKeys):
    """The settings of `ablate`. Make one with `load_config`."""

    checkpoint: UserPath | None
    run: UserPath | None
    alpha: Alpha
    tolerance: Tolerance
    stop_early: bool = optional(False)


class InspectConfig(SimulatorJob):
    output: UserPath
    episodes: PositiveInt | None
    run: UserPath | None

    def plan(self) -> Plan:
        protocol = self.benchmark.configure()
        self.benchmark.require_used(protocol, [self.condition])
        every = make_plan(protocol, self.condition, "test", self.tasks)
        if (self.episodes or 0) > every.episodes_per_task and not protocol.is_bridged:
            raise InputError(
                f"{protocol.benchmark} tests {every.episodes_per_task} {self.condition} starts of "
                f"each task, not {self.episodes}. Ask for fewer, or leave out episodes."
            )
        return make_plan(protocol, self.condition, "test", self.tasks, self.episodes)


class DiagnoseConfig(Evaluation):
    checkpoint: UserPath | None
    run: UserPath | None
    data: DataConfig

    @model_validator(mode="after")
    def _spares_the_test(self) -> Self:
        if self.split == "test":
            raise ValueError("settings must not be chosen on the test episodes. Leave out split=")
        return self

    @model_validator(mode="after")
    def _compares_with_plain_demos(self) -> Self:
        if self.data.padding is not None:
            raise ValueError("data.padding is for training. Leave it out")
        return self


class TrainConfig(Evaluation):
    """The settings of `train`. Make one with `load_config`."""

    seed: Seed
    data: DataConfig
    model: ProbeConfig
    trainer: TrainerConfig
    logger: LoggerConfig
    evaluate_early: bool
    search: bool = optional(False)

    def demo_plan(self) -> Plan:
        plan = _demo_plan(self)
        space = plan.protocol.action_space
        signs = [(g.index, g.opened, g.closed) for g in space.grippers]
        last = space.width - 1
        if self.model.gripper_by_sign and signs not in ([(last, 1, -1)], [(last, -1, 1)]):
            raise InputError(
                "model.gripper_by_sign is for actions that end in one gripper, from -1 to 1. "
                f"Those of {plan.protocol.benchmark} do not, so leave it out."
            )
        return plan

    def conditions_in_use(self) -> list[str]:
        return [self.condition, self.data.condition]

    @model_validator(mode="after")
    def _evaluates_its_checkpoints(self) -> Self:
        if self.policy.name != "checkpoint":
            raise ValueError("train evaluates its own checkpoints. Leave out policy=")
        if self.search and self.evaluate_early:
            raise ValueError("search begins with the last checkpoint. Leave out evaluate_early")
        if (self.policy.chunk or 0) > self.model.chunk:
            raise ValueError(f"policy.chunk can be at most model.chunk, {self.model.chunk}")
        return self

    @model_validator(mode="after")
    def _stores_frames_at_the_models_size(self) -> Self:
        size = self.data.image_size
        if size and (size != self.model.image_size or not self.model.antialias):
            raise ValueError(
                "data.image_size must equal model.image_size, with model.antialias=true, or the "
                "model would see other frames in rollouts than in training"
            )
        return self


class ProximityConfig(PlannedJob):
    """The settings of `proximity`. Make one with `load_config`."""

    data: DataConfig
    run: UserPath | None
    draws: Annotated[int, Field(ge=1, le=MAX_STARTS)] | None
    backbone: str
    alpha: Alpha

    def demo_plan(self) -> Plan:
        return _demo_plan(self)

    def conditions_in_use(self) -> list[str]:
        return [self.condition, self.data.condition]


class CollectConfig(SimulatorJob):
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
        return _plan_demos(protocol, named.pop(), self)


class ServeBenchmarkConfig(PlannedJob, RunKeys, _ServerKeys):
    timeout: Annotated[float, Field(gt=0, le=10**6)]


class ServeCheckpointConfig(_ServerKeys):
    benchmark: BenchmarkConfig
    checkpoint: UserPath | None
    run: UserPath | None
    policy: AnyPolicyConfig
    exact: bool
    device: Device


class DoctorConfig(SimulatorJob):
    output: None


Rollouts = Evaluation | ServeBenchmarkConfig


def _demo_plan(job: TrainConfig | ProximityConfig) -> Plan:
    """Demos are collected under the official horizon, whatever the evaluation's is."""
    job.benchmark.require_adapter()
    protocol = job.benchmark.model_copy(update={"horizon": None}).configure()
    tested = [task.name for task in job.plan().tasks]
    make_plan(protocol, job.data.condition, "train", tested)  # Refuses a task with no demos.
    return _plan_demos(protocol, job.data.condition, job)


def _plan_demos(
    protocol: Protocol, condition: str, job: TrainConfig | ProximityConfig | CollectConfig
) -> Plan:
    for key in job.data.rendering or ():
        if key not in protocol.settings:
            kind = f"setting of {protocol.benchmark}, in data.rendering,"
            raise InputError.unknown(kind, key, protocol.settings)
    return make_plan(protocol, condition, "train", job.tasks, job.data.demos)
