"""Which steps an audit takes, and why a diagnostic cannot run. Nothing here starts a simulator."""

import math
from collections import defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

from probes.analysis import published
from probes.audit.config import AuditConfig
from probes.data.config import DataConfig
from probes.data.readers.hub import is_hub_name
from probes.envs import InputError, find_benchmark
from probes.models.devices import pick_device
from probes.policies.config import PolicyConfig
from probes.records.audit import DIAGNOSTICS, Diagnostic
from probes.records.results import FAR, SCRIPTED
from probes.rollout.plan import Plan
from probes.system.sections import Section
from probes.workflows.checkpoints import find_final
from probes.workflows.config import (
    EvalConfig,
    Evaluation,
    OverfitConfig,
    ProximityConfig,
    TrainConfig,
)
from probes.workflows.overfit import offered_conditions, plan_conditions

NEAR = "jittered"

_DEMOS_A_LAYOUT = 5  # The paper's.
_EXPERT = PolicyConfig(name="expert", chunk=50)
_DISTANCE_BACKBONE = "facebook/dinov2-small"

Job = TrainConfig | OverfitConfig | EvalConfig | ProximityConfig
Config = TypeVar("Config", bound=Section)


@dataclass(frozen=True)
class Step:
    """One command, into the folder `name`. `plans` are those of all its run folders.

    It tests the policy of the step `follows`, if any. `reuses` is a training that has its recipe.
    """

    name: str
    purpose: str
    serves: tuple[Diagnostic, ...]
    job: Job
    plans: list[Plan]
    follows: str | None = None
    reuses: Path | None = None

    @property
    def episodes(self) -> int:
        return sum(plan.size for plan in self.plans)


@dataclass
class AuditPlan:
    steps: list[Step] = field(default_factory=list)
    untested: dict[Diagnostic, list[str]] = field(default_factory=lambda: defaultdict(list))


def plan_audit(config: AuditConfig, has_policy: bool) -> AuditPlan:
    return _Planner(config, has_policy).plan


class _Planner:
    """The user's own policy and data come first, as they are likeliest to be at fault."""

    def __init__(self, config: AuditConfig, has_policy: bool) -> None:
        self.plan = AuditPlan()
        self._config = config
        self._probe = config.probe
        self._has_policy = has_policy
        checkpoint = find_final(config) if config.checkpoint or config.run else None
        self._header = checkpoint.header if checkpoint else None
        if has_policy:
            trained_for = checkpoint.header.recipe["benchmark"] if checkpoint else None
            path = checkpoint.path if checkpoint else None
            benchmark = config.benchmark.pinned(trained_for)
            self._subject: Evaluation = config.model_copy(
                update={"benchmark": benchmark, "checkpoint": path, "run": None}
            )
        else:
            self._subject = self._probe
        self._protocol = self._subject.benchmark.configure()

        for name in (name for name in DIAGNOSTICS if name not in config.diagnostics):
            self.plan.untested[name].append("It was not asked for.")
        self._add_significance()
        self._add_overfitting()
        self._add_proximity()
        self._add_shortcut()
        self._add_near_and_far()

    def _add_significance(self) -> None:
        config = self._config
        if "significance" not in config.diagnostics:
            return
        if config.baseline or (config.claim.baseline and not config.claim.score):
            self._add_subject("significance")
        elif not config.claim.baseline and self._has_policy:
            self.plan.untested["significance"].append(
                "No gain was claimed. Give baseline=PATH for episodes, or claim.baseline=SCORE."
            )
        elif not config.claim.baseline and self._add_subject("significance"):
            model = self._probe.model.model_copy(update={"image": False})
            blind = _final_only(self._as_probe()).model_copy(update={"model": model})
            self._add_training("blind", "Train the probe with no image", "significance", blind)

    def _add_overfitting(self) -> None:
        if "overfitting" not in self._config.diagnostics:
            return
        whole = self._job(EvalConfig, "whole", self._subject).plan()
        if not (self._config.conditions or offered_conditions(whole)):
            self.plan.untested["overfitting"].append("These tasks have no altered condition.")
        elif subject := self._add_subject("overfitting"):
            name = f"{subject}_conditions"
            shared = {"conditions": self._config.conditions, "alpha": self._config.alpha}
            job = self._job(OverfitConfig, name, self._subject, **shared)
            jobs, left_out = plan_conditions(job, job.plan())
            plans = [own.plan() for own in jobs]
            self.plan.untested["overfitting"] += left_out
            purpose = f"Run the {subject} under {', '.join(plan.condition for plan in plans[1:])}"
            # The subject's own run stands for the official condition.
            plans = plans[plans[0] == whole :]
            self.plan.steps.append(Step(name, purpose, ("overfitting",), job, plans, subject))

    def _add_proximity(self) -> None:
        if "data_source" not in self._config.diagnostics:
            return
        data, subject = self._config.data or self._subjects_data(), None
        if data is None:
            if self._has_policy:
                self.plan.untested["data_source"].append(
                    "How near the policy's own demos start is not known. Give them as data.path."
                )
            return
        if "bridge" in self._protocol.setup:
            raise InputError("A bridged benchmark's demos cannot be read. Leave out data.path.")
        if self._has_policy or self._config.data is None:
            subject = self._add_subject("data_source")
        settings = {"draws": None, "backbone": _DISTANCE_BACKBONE, "alpha": self._config.alpha}
        job = self._job(ProximityConfig, "proximity", self._subject, data=data, **settings)
        job.plan()
        purpose = "Measure how near the demos start to the test"
        self.plan.steps.append(Step("proximity", purpose, ("data_source",), job, [], subject))

    def _add_shortcut(self) -> None:
        if "shortcut" in self._config.diagnostics and self._add_reference("shortcut"):
            self._add_probe("shortcut")

    def _add_near_and_far(self) -> None:
        if "data_source" not in self._config.diagnostics:
            return
        offered = {condition.name: condition for condition in self._protocol.conditions}
        if NEAR not in offered:
            reason = "This benchmark has no scripted demos beside its test starts to train on."
            self.plan.untested["data_source"].append(reason)
            return
        if not self._add_reference("data_source"):
            return
        data, layouts = self._probe.data, offered[NEAR].layouts or 1
        tested = self._job(TrainConfig, "near", self._probe).plan()
        demos = _DEMOS_A_LAYOUT * layouts if data.path or not data.demos else data.demos
        demos = max(demos, min(layouts, tested.episodes_per_task))  # One beside each test start.
        for name, condition in (("near", NEAR), ("far", FAR)):
            tasks = [
                t.name
                for t in tested.tasks
                if condition in offered and offered[condition].applies_to(t)
            ]
            if tasks:
                scripted = {"data": data.scripted(condition, demos), "tasks": tasks}
                job = _final_only(self._probe).model_copy(update=scripted)
                purpose = (
                    f"Train on scripted demos {'far from' if name == 'far' else 'beside'} the test"
                )
                self._add_training(name, purpose, "data_source", job)

    def _add_subject(self, diagnostic: Diagnostic) -> str | None:
        """The step that runs the policy under audit, if it can be run."""
        if not self._has_policy:
            return self._add_probe(diagnostic)
        job = self._job(EvalConfig, "policy", self._subject)
        return self._add(Step("policy", "Run the policy", (diagnostic,), job, [job.plan()]))

    def _add_probe(self, diagnostic: Diagnostic) -> str | None:
        if reason := self._why_no_probe():
            self.plan.untested[diagnostic].append(reason)
            return None
        return self._add_training("probe", "Train the probe", diagnostic, self._as_probe())

    def _add_reference(self, diagnostic: Diagnostic) -> bool:
        """Whether a small policy can be trained, and there will be a mark for it to reach."""
        reason = self._why_no_probe(scripted=diagnostic == "data_source")
        if reason is None and self._config.reference is None:
            job = self._job(EvalConfig, "expert", self._probe, policy=_EXPERT, videos=0)
            plan = job.plan()
            is_published = plan.protocol.benchmark in published.HIGHEST
            if is_published and not published.departures(plan.overrides):
                return True
            if all(task.has_expert for task in plan.tasks):
                purpose = "Run the scripted expert, for the reference"
                self._add(Step("expert", purpose, (diagnostic,), job, [plan]))
            else:
                reason = "No published score or expert is for this test. Give reference=SCORE."
        if reason:
            self.plan.untested[diagnostic].append(reason)
        return reason is None

    def _add_training(self, name: str, purpose: str, serves: Diagnostic, like: TrainConfig) -> str:
        job = self._job(TrainConfig, name, like)
        job.demo_plan()
        checkpoints = math.ceil(job.trainer.steps / job.trainer.checkpoint_every)
        return self._add(Step(name, purpose, (serves,), job, [job.plan()] * checkpoints))

    def _add(self, step: Step) -> str:
        """A step that is planned already comes to serve one more diagnostic."""
        steps = self.plan.steps
        for position, known in enumerate(steps):
            if known.name == step.name:
                steps[position] = replace(known, serves=(*known.serves, *step.serves))
                return step.name
        steps.append(step)
        return step.name

    def _as_probe(self) -> TrainConfig:
        """Demos beside the test would have the probe measure that, and not a shortcut."""
        data, protocol = self._probe.data, self._protocol
        if data.path is None and protocol.condition(data.condition).layouts:
            independent = find_benchmark(protocol.benchmark).independent_condition
            data = data.model_copy(update={"condition": independent})
        return self._probe.model_copy(update={"data": data})

    def _why_no_probe(self, scripted: bool = False) -> str | None:
        probe = self._probe
        if "bridge" in self._protocol.setup:
            return "A bridged benchmark has no demos to train on."
        if probe.model.image and not probe.model.frozen and _lacks_its_gpu(probe):
            return (
                "The probe's recipe fine-tunes its backbone, and there is no GPU. Give "
                "probe.experiment= one that is sized for a CPU, or device=cpu to insist."
            )
        if scripted or probe.data.path is None:
            tasks = self._job(TrainConfig, "probe", probe).plan().tasks
            if not all(task.has_expert and not task.subtasks for task in tasks):
                return "These tasks have no scripted demos. Give the probe's as probe.data.path."
        elif not (probe.data.path.exists() or is_hub_name(probe.data.path)):
            return f"The probe's demos are not at {probe.data.path}. Give probe.data.path."
        return None

    def _subjects_data(self) -> DataConfig | None:
        """Not the probe's scripted demos: we draw those independently, so they would pass."""
        if not self._has_policy:
            return self._probe.data if self._probe.data.path and not self._why_no_probe() else None
        header = self._header
        if header is None or header.trained_on.source != SCRIPTED:
            return None
        if header.recipe["benchmark"]["name"] != self._protocol.benchmark:
            return None
        data = header.recipe["data"]
        if data["demos"] is None:  # They were all of a store's, which only the user can point to.
            return None
        condition = header.trained_on.condition or data["condition"]
        return DataConfig.model_validate({**data, "path": None, "condition": condition})

    def _job(self, kind: type[Config], name: str, like: Evaluation, **changes: Any) -> Config:
        """A command with the settings that it shares with `like`, and the parameters it reads."""
        settings: dict[str, Any] = {"checkpoint": None, "run": None, **dict(like), **changes}
        read = [settings["data"].condition] if "data" in kind.model_fields else []
        if kind is OverfitConfig:
            read = [c.name for c in self._protocol.conditions if c.overfitting]
        settings["benchmark"] = like.benchmark.for_conditions(self._protocol, read)
        settings["output"] = self._config.output / name
        return kind.model_validate({key: settings[key] for key in kind.model_fields})


def _final_only(config: TrainConfig) -> TrainConfig:
    trainer = config.trainer.model_copy(update={"checkpoint_every": config.trainer.steps})
    return config.model_copy(update={"trainer": trainer})


def _lacks_its_gpu(config: TrainConfig) -> bool:
    return config.device == "auto" and pick_device(config.device).type == "cpu"
