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
from probes.records import run as run_files
from probes.records import sweep as sweep_files
from probes.system.files import differences, plain
from probes.workflows.checkpoints import checkpoints_in, final_checkpoint
from probes.workflows.config import TrainConfig
from probes.workflows.sweep import require_same_evaluation
from probes.workflows.train import describe_recipe


def with_reuse(steps: Sequence[Step], trainings: Sequence[Path]) -> list[Step]:
    """Give each training to the step that has its recipe, and refuse one that fits none."""
    planned = {step.name: step for step in steps}
    for folder in trainings:
        header = final_checkpoint(folder).header
        mismatches = {
            step.name: _mismatches(header, step.job)
            for step in planned.values()
            if isinstance(step.job, TrainConfig) and not step.reuses
        }
        nearest = min(mismatches, key=lambda name: len(mismatches[name]), default=None)
        if nearest is None:
            raise InputError(
                f"This audit has no training left for {folder}. Leave it out of reuse."
            )
        if mismatches[nearest]:
            raise InputError(
                f"{folder} has the recipe of none of this audit's trainings. Against `{nearest}`, "
                f"{mismatches[nearest][0]}. Give its settings as probe.KEY=VALUE, or leave it out."
            )
        step = planned[nearest]
        plans = step.plans[:1] * len(checkpoints_in(folder))
        planned[nearest] = replace(step, reuses=folder, plans=plans)
    return list(planned.values())


def has_same_evaluation(job: TrainConfig, training: Path) -> bool:
    with contextlib.suppress(InputError):
        require_same_evaluation(job.model_copy(update={"output": training}), job.plan())
        return (training / sweep_files.MANIFEST).exists()
    return False


def copy_once(source: Path, target: Path, leaving_out: Sequence[str]) -> None:
    """Copy a folder atomically, unless the target exists."""
    if not target.exists():
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".", dir=target.parent) as scratch:
            ignore = shutil.ignore_patterns(".*", *leaving_out)
            shutil.copytree(source, copy := Path(scratch, "copy"), ignore=ignore)
            copy.rename(target)


def copy_run(source: Path, target: Path, leaving_out: Sequence[str]) -> None:
    """Copy a run, and again once it has been extended."""
    if (target / run_files.MANIFEST).exists():
        copied, present = (run_files.read_run(folder).outcomes for folder in (target, source))
        if len(copied) < len(present) and all(present.get(k) == v for k, v in copied.items()):
            shutil.rmtree(target)
    copy_once(source, target, leaving_out)


def _mismatches(header: Header, job: TrainConfig) -> list[str]:
    def comparable(recipe: dict[str, Any], condition: str | None) -> dict[str, Any]:
        """How often checkpoints are saved does not affect the weights."""
        trainer = {**recipe["trainer"], "checkpoint_every": None}
        return {**recipe, "trainer": trainer, "scripted demos' condition": condition}

    wanted = plain(describe_recipe(job, job.demo_plan()))
    condition = header.trained_on.condition if job.data.path else job.data.condition
    return differences(
        comparable(header.recipe, header.trained_on.condition), comparable(wanted, condition)
    )
