"""The sweep: one run folder for each checkpoint of a training, all on one plan."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field, PositiveInt

from probes.envs import InputError
from probes.records import run as run_files
from probes.records.run import PlanRecord, Run, decisive, read_run
from probes.system.files import differences, read_record
from probes.system.recorded_protocol import extended_to, under_condition
from probes.system.sections import optional

FORMAT = 1
MANIFEST = "sweep.json"
RUNS = "runs"
TRAINING_FORMAT = 1
TRAINING_MANIFEST = "training.json"
EDITION = 3  # Of the defaults. A training or an audit that records none has edition 1.


class SweptCheckpoint(BaseModel):
    step: PositiveInt
    sha256: str


class SweepRecord(BaseModel):
    """sweep.json. `final_step` is the training's planned last step, even if it stopped earlier.

    `recipe` is the one that the last checkpoint records.
    """

    format: int = FORMAT
    checkpoints: list[SweptCheckpoint] = Field(min_length=1)
    final_step: PositiveInt
    evaluation: dict[str, Any]
    search: bool = optional(False)
    recipe: dict[str, Any] | None = optional(None)


def step_name(step: int) -> str:
    return f"step_{step:07d}"


def run_folder(sweep: Path, step: int) -> Path:
    return sweep / RUNS / step_name(step)


def read_sweep(folder: Path) -> SweepRecord:
    return read_record(folder / MANIFEST, SweepRecord, FORMAT)


def expected_steps(folder: Path, record: SweepRecord) -> set[int]:
    """The steps that must be evaluated. A training's sweep may start before its last checkpoint."""
    awaited = {record.final_step} if (folder / TRAINING_MANIFEST).exists() else set()
    return {checkpoint.step for checkpoint in record.checkpoints} | awaited


def read_runs(folder: Path, record: SweepRecord) -> dict[int, Run]:
    """The runs that have started, by step. Refuses a run of another checkpoint or plan."""
    runs: dict[int, Run] = {}
    for checkpoint in sorted(record.checkpoints, key=lambda checkpoint: checkpoint.step):
        path = run_folder(folder, checkpoint.step)
        if not (path / run_files.MANIFEST).exists():
            continue
        run = runs[checkpoint.step] = _under_the_sweeps_plan(read_run(path), record)
        first = next(iter(runs.values()))
        expected = _identity(record.evaluation, checkpoint.sha256, first)
        stored = run.record.model_dump()
        actual = _identity(stored, stored["method"].get("checkpoint_sha256"), run)
        if changes := differences(expected, actual):
            raise InputError(
                f"{path} does not belong with the other runs of {folder}: {changes[0]}. "
                "Move it out, and run the sweep's command again."
            )
    return runs


def _under_the_sweeps_plan(run: Run, record: SweepRecord) -> Run:
    """A sweep that gains episodes extends its runs one by one. The others' are pending."""
    plan = extended_to({"plan": run.record.plan.model_dump()}, record.evaluation)["plan"]
    return replace(run, record=run.record.model_copy(update={"plan": PlanRecord(**plan)}))


def _identity(evaluation: dict[str, Any], sha256: str | None, run: Run) -> dict[str, Any]:
    shared = {key: evaluation.get(key) for key in ("plan", "protocol", "exact")}
    relevant = under_condition(shared, run.record.plan.condition)
    return {"checkpoint_sha256": sha256, **relevant, **decisive(run.record.environment)}


def final_run(folder: Path) -> Run:
    record = read_sweep(folder)
    runs = read_runs(folder, record)
    if record.final_step not in runs:
        raise InputError(
            f"The final checkpoint of {folder} has not been evaluated. Run its command again, "
            f"or give a folder from {folder / RUNS}."
        )
    return runs[record.final_step]
