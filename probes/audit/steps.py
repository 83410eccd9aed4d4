"""Running one step of an audit, with what it takes over from an earlier step."""

from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path

from probes.audit.plan import Step
from probes.audit.reuse import copy_once, copy_run, has_same_evaluation
from probes.models import checkpoint as checkpoint_files
from probes.policies.base import Policy
from probes.records import interaction, trace
from probes.records import sweep as sweep_files
from probes.records.ablation import UNCHANGED
from probes.records.overfit import OFFICIAL
from probes.workflows.ablate import ablate
from probes.workflows.cache import temporary_entries
from probes.workflows.checkpoints import final_checkpoint
from probes.workflows.config import (
    AblateConfig,
    EvalConfig,
    InspectConfig,
    OverfitConfig,
    ProximityConfig,
    TrainConfig,
)
from probes.workflows.evaluate import evaluate
from probes.workflows.inspect import inspect
from probes.workflows.overfit import overfit
from probes.workflows.proximity import proximity
from probes.workflows.train import require_same_demos, train

# What a copy of a run leaves out. It keeps the videos, which would otherwise be filmed again.
_RECORDINGS = (interaction.FOLDER, trace.FOLDER)


def run_step(step: Step, steps: Sequence[Step], policy: Policy | None) -> None:
    job, leader = step.job, next((other for other in steps if other.name == step.follows), None)
    if isinstance(job, ProximityConfig):
        proximity(job.model_copy(update={"run": leader and leader.job.output}))
    elif isinstance(job, InspectConfig):
        inspect(job)
    elif isinstance(job, OverfitConfig):
        assert leader is not None
        if all(plan.condition != OFFICIAL for plan in step.plans):
            copy_run(_official_run(leader), job.output / OFFICIAL, _RECORDINGS)
        conditions = [plan.condition for plan in step.plans]  # A reused run may know fewer.
        tasks = [task.name for task in leader.plans[0].tasks]
        changes = {**_policy_of(leader), "conditions": conditions, "tasks": tasks}
        overfit(job.model_copy(update=changes), policy)
    elif isinstance(job, AblateConfig):
        assert leader is not None
        copy_run(_official_run(leader), job.output / UNCHANGED, _RECORDINGS)
        tasks = [task.name for task in leader.plans[0].tasks]
        ablate(job.model_copy(update={**_policy_of(leader), "tasks": tasks}), policy)
    elif not isinstance(job, TrainConfig):
        tasks = [task.name for task in step.plans[0].tasks]  # Or a checkpoint could narrow them.
        evaluate(job.model_copy(update={"tasks": tasks}), policy if step.name == "policy" else None)
    elif step.reuses is None:
        with temporary_entries(job.output) if step.own_demos else nullcontext():
            train(job)
    else:
        reused = job.model_copy(update={"output": step.reuses})
        require_same_demos(reused, final_checkpoint(step.reuses))
        if has_same_evaluation(job, step.reuses):
            unneeded = (checkpoint_files.FOLDER, sweep_files.TRAINING_MANIFEST, "wandb")
            copy_once(step.reuses, job.output, unneeded)
        evaluate(job.as_kind(EvalConfig, run=step.reuses))


def _policy_of(step: Step) -> dict[str, Path]:
    """The settings by which a later step finds the policy that this one trained, if it did."""
    return {"run": step.reuses or step.job.output} if isinstance(step.job, TrainConfig) else {}


def _official_run(step: Step) -> Path:
    job = step.job
    if isinstance(job, TrainConfig):
        return sweep_files.run_folder(job.output, job.trainer.steps)
    return job.output
