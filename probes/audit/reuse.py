"""Finished work that an audit takes over instead of repeating it."""

import contextlib
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from probes.audit.plan import Step
from probes.envs import InputError
from probes.models.checkpoint import Header
from probes.records import sweep as sweep_files
from probes.system.files import differences, plain
from probes.workflows.checkpoints import checkpoints_in, final_checkpoint
from probes.workflows.config import EvalConfig, TrainConfig
from probes.workflows.sweep import require_same_evaluation
from probes.workflows.train import describe_recipe


def with_reuse(steps: Sequence[Step], trainings: Sequence[Path]) -> list[Step]:
    """Give each training to the step that has its recipe, and refuse one that fits none."""
    planned = {step.name: step for step in steps}
    for folder in trainings:
        header = final_checkpoint(folder).header
        misfits = {
            step.name: _misfit(header, step.job)
            for step in planned.values()
            if isinstance(step.job, TrainConfig) and not step.reuses
        }
        nearest = min(misfits, key=lambda name: len(misfits[name]), default=None)
        if nearest is None:
            raise InputError(
                f"This audit has no training left for {folder}. Leave it out of reuse."
            )
        if misfits[nearest]:
            raise InputError(
                f"{folder} has the recipe of none of this audit's trainings. Against `{nearest}`, "
                f"{misfits[nearest][0]}. Give its settings as probe.KEY=VALUE, or leave it out."
            )
        step = planned[nearest]
        plans = step.plans[:1] * len(checkpoints_in(folder))
        planned[nearest] = replace(step, reuses=folder, plans=plans)
    return list(planned.values())


def as_evaluation(job: TrainConfig, training: Path) -> EvalConfig:
    """The sweep that `job` would end with, of another folder's checkpoints."""
    shared = {key: value for key, value in job if key in EvalConfig.model_fields}
    return EvalConfig.model_validate({**shared, "run": training, "checkpoint": None})


def has_same_evaluation(job: TrainConfig, training: Path) -> bool:
    with contextlib.suppress(InputError):
        require_same_evaluation(job.model_copy(update={"output": training}), job.plan())
        return (training / sweep_files.MANIFEST).exists()
    return False


def copy_once(source: Path, target: Path, leaving_out: Sequence[str]) -> None:
    """Copy a folder whole or not at all, unless the target is there."""
    if not target.exists():
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".", dir=target.parent) as scratch:
            ignore = shutil.ignore_patterns(".*", *leaving_out)
            shutil.copytree(source, copy := Path(scratch, "copy"), ignore=ignore)
            copy.rename(target)


def _misfit(header: Header, job: TrainConfig) -> list[str]:
    def decisive(recipe: dict[str, Any], condition: str | None) -> dict[str, Any]:
        """How often checkpoints are saved changes no weight."""
        trainer = {**recipe["trainer"], "checkpoint_every": None}
        return {**recipe, "trainer": trainer, "scripted demos' condition": condition}

    wanted = plain(describe_recipe(job, job.demo_plan()))
    condition = header.trained_on.condition if job.data.path else job.data.condition
    return differences(
        decisive(header.recipe, header.trained_on.condition), decisive(wanted, condition)
    )
