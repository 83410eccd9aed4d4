"""The steps of an audit, which its diagnostics add one by one. Nothing here starts a simulator."""

import logging
import math
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

from probes.analysis import published
from probes.audit.config import AuditConfig
from probes.envs import InputError, find_benchmark
from probes.policies.config import PolicyConfig
from probes.rollout.plan import Plan
from probes.system.hub import is_hub_name
from probes.workflows.config import (
    AblateConfig,
    EvalConfig,
    InspectConfig,
    OverfitConfig,
    ProximityConfig,
    TrainConfig,
)
from probes.workflows.early_stopping import plan_against_baseline
from probes.workflows.job_config import Evaluation

log = logging.getLogger(__name__)

Job = TrainConfig | OverfitConfig | EvalConfig | ProximityConfig | AblateConfig | InspectConfig
Config = TypeVar("Config", bound=Job)

_EXPERT = PolicyConfig(name="expert", chunk=50)


@dataclass(frozen=True)
class Step:
    """One command, which writes to the folder `name`. `plans` has a plan for each of its runs."""

    name: str
    purpose: str
    job: Job
    plans: list[Plan]
    follows: str | None = None  # The step whose policy this one tests.
    deferred: bool = False  # It waits for the steps that test the audited policy.
    serves: tuple[str, ...] = ()  # The diagnostics that asked for it.
    reuses: Path | None = None  # A finished training with the same recipe.
    own_demos: bool = False  # No other step trains on them, so they do not stay in the cache.

    @property
    def episodes(self) -> int:
        return sum(plan.size for plan in self.plans)


class Planner:
    """What a diagnostic's `plan` method works with. A step that two diagnostics add runs once.

    The `subject` is the policy under audit: the user's if `has_policy`, and else the probe.
    """

    def __init__(self, config: AuditConfig, has_policy: bool) -> None:
        from probes.workflows.checkpoints import find_final  # `report` must not import torch.

        self.config = config
        self.has_policy = has_policy
        self.diagnostic = ""  # The one that is planning now.
        self.untested: dict[str, list[str]] = defaultdict(list)
        self._steps: dict[str, Step] = {}
        has_checkpoint = config.checkpoint or config.run
        self.checkpoint = find_final(config.as_kind(EvalConfig)) if has_checkpoint else None
        self.subject: Evaluation = config.probe
        if has_policy:
            trained_for = self.checkpoint.header.recipe["benchmark"] if self.checkpoint else None
            self.subject = config.as_kind(
                EvalConfig,
                benchmark=config.benchmark.pinned(trained_for),
                checkpoint=self.checkpoint.path if self.checkpoint else None,
                run=None,
            )
        self.protocol = self.subject.benchmark.configure()

    @property
    def steps(self) -> list[Step]:
        """The user's own policy and data come first, as they are the likeliest to be refused."""
        return sorted(self._steps.values(), key=lambda step: step.deferred)

    def skip(self, reason: str) -> None:
        """Say why the diagnostic, or a part of it, cannot run."""
        if reason not in self.untested[self.diagnostic]:
            self.untested[self.diagnostic].append(reason)

    def add(self, step: Step) -> str:
        """Returns the step's name, for other steps to follow."""
        planned = self._steps.get(step.name, step)
        serves = tuple(dict.fromkeys([*planned.serves, self.diagnostic]))
        deferred = planned.deferred and step.deferred
        self._steps[step.name] = replace(planned, serves=serves, deferred=deferred)
        return step.name

    def add_subject(self) -> str | None:
        """Evaluate the policy under audit. Returns None, and says why, if that is not possible."""
        if not self.has_policy:
            return self.add_probe()
        job = self.job(EvalConfig, "policy", self.subject)
        return self.add(Step("policy", "Run the policy", job, [job.plan()]))

    def stop_the_policy_early(self) -> None:
        """Only if its gain is all that its run is for, and the baseline pairs with it."""
        step, config = self._steps.get("policy"), self.config
        if step is None or step.serves != ("significance",) or config.claim.baseline:
            return
        (plan,) = step.plans
        rule = {"stop_early": True, "baseline": config.baseline, "alpha": config.alpha}
        whole = {"tasks": [task.name for task in plan.tasks], "episodes": plan.episodes_per_task}
        job = self.job(EvalConfig, step.name, self.subject, **rule, **whole)
        try:
            plan_against_baseline(job, plan)
        except InputError as error:
            log.warning("The policy's run cannot stop early. %s", str(error).partition(". ")[0])
        else:
            self._steps[step.name] = replace(step, job=job)

    def add_baseline(self, name: str, purpose: str, policy: PolicyConfig) -> str:
        """Evaluate a built-in policy on the same episodes as the policy under audit."""
        job = self.job(EvalConfig, name, self.subject, policy=policy, checkpoint=None, videos=0)
        job = job.model_copy(update={"method": self.config.probe.method})  # Not the user's name.
        return self.add(Step(name, purpose, job, [job.plan()], deferred=True))

    def add_probe(self, deferred: bool = False) -> str | None:
        if not self.can_train():
            return None
        return self.add_training("probe", "Train the probe", self.probe_recipe(), deferred)

    def add_training(
        self, name: str, purpose: str, recipe: TrainConfig, deferred: bool, own_demos: bool = False
    ) -> str:
        job = self.job(TrainConfig, name, recipe)
        job.demo_plan()
        checkpoints = math.ceil(job.trainer.steps / job.trainer.checkpoint_every)
        plans = [job.plan()] * checkpoints
        return self.add(Step(name, purpose, job, plans, deferred=deferred, own_demos=own_demos))

    def add_reference(self, scripted: bool = False) -> bool:
        """Whether a small policy can be trained, and its score will be of use.

        The scripted expert is run if its score is to be the reference.
        """
        if not self.can_train(scripted):
            return False
        if self.config.reference is not None:
            return True
        if find_benchmark(self.protocol.benchmark).perturbations:
            # The expert reads the perturbed scene and goal, so its score is no mark for a policy's.
            self.skip("Without a reference, the ladder gets scores but no verdict.")
            return True
        job = self.job(EvalConfig, "expert", self.config.probe, policy=_EXPERT, videos=0)
        plan = job.plan()
        benchmark = plan.protocol.benchmark
        if benchmark in published.HIGHEST and not published.incomparable_settings(
            benchmark, plan.overrides
        ):
            return True
        if not all(task.has_expert for task in plan.tasks):
            self.skip("This test has no published score and no expert. Give reference=SCORE.")
            return False
        purpose = "Run the scripted expert, for the reference"
        self.add(Step("expert", purpose, job, [plan], deferred=True))
        return True

    def job(self, kind: type[Config], name: str, like: Evaluation, **changes: Any) -> Config:
        """A command for the folder `name`, with the settings of `like` and then `changes`."""
        conditions = []  # It keeps only the benchmark parameters that these conditions read.
        if kind is OverfitConfig:
            conditions = [c.name for c in self.protocol.conditions if c.overfitting]
        elif "data" in kind.model_fields:
            conditions = [(dict(like) | changes)["data"].condition]
        benchmark = like.benchmark.for_conditions(self.protocol, conditions)
        return like.as_kind(kind, **changes, benchmark=benchmark, output=self.config.output / name)

    def probe_recipe(self) -> TrainConfig:
        """The probe never trains beside the test starts: that would not measure a shortcut."""
        probe = self.config.probe
        if probe.data.path is not None or not self.protocol.condition(probe.data.condition).layouts:
            return probe
        independent = find_benchmark(self.protocol.benchmark).independent_condition
        data = probe.data.model_copy(update={"condition": independent})
        return probe.model_copy(update={"data": data})

    def can_train(self, scripted: bool = False) -> bool:
        """If not, the diagnostic says why."""
        if reason := self.why_no_probe(scripted):
            self.skip(reason)
        return not reason

    def why_no_probe(self, scripted: bool = False) -> str | None:
        """With `scripted`, it must train on scripted demos whatever its recipe says."""
        from probes.models.devices import pick_device

        probe = self.config.probe
        if self.protocol.is_bridged:
            return "A bridged benchmark has no demos to train on."
        fine_tunes = probe.model.image and not probe.model.frozen
        if fine_tunes and probe.device == "auto" and pick_device("auto").type == "cpu":
            return (
                "The probe's recipe fine-tunes its backbone, and there is no GPU. Give "
                "probe.experiment= one that is sized for a CPU, or name this one and give "
                "device=cpu to insist."
            )
        if scripted or probe.data.path is None:
            tasks = self.job(TrainConfig, "probe", probe).plan().tasks
            covered = [task for task in tasks if task.has_expert and not task.subtasks]
            if not covered:
                return "These tasks have no scripted demos. Give the probe's as probe.data.path."
            if len(covered) < len(tasks):
                names = [task.name for task in self.protocol.tasks]
                numbers = ",".join(str(names.index(task.name)) for task in covered)
                return (
                    f"Only {len(covered)} of these {len(tasks)} tasks have scripted demos. Give "
                    f"tasks=[{numbers}], or the probe's demos as probe.data.path."
                )
        elif not (probe.data.path.exists() or is_hub_name(probe.data.path)):
            return f"The probe's demos are not at {probe.data.path}. Give probe.data.path."
        return None


def final_checkpoint_only(recipe: TrainConfig) -> TrainConfig:
    trainer = recipe.trainer.model_copy(update={"checkpoint_every": recipe.trainer.steps})
    return recipe.model_copy(update={"trainer": trainer})
