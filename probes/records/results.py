"""Runs and trainings as a report reads them: each has a short name, and may be unfinished."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from probes.records import sweep as sweep_files
from probes.records.groups import declared_conditions, known_benchmark
from probes.records.readers.run_folder import control_of, run_table
from probes.records.run import Run
from probes.records.sweep_summary import SweepSummary, summarize_sweep
from probes.records.table import Table
from probes.system.files import read_record

SCRIPTED = "scripted expert"
FAR = "far"

Role = Literal["probe", "blind", "no_task", "language", "near", "far"]


@dataclass(frozen=True)
class Results:
    """One policy's episodes under one condition. `run` is None if another tool ran them."""

    table: Table
    run: Run | None = None

    @classmethod
    def of_run(cls, run: Run, name: str) -> "Results":
        return cls(replace(run_table(run), source=name), run)

    @property
    def name(self) -> str:
        return self.table.source

    @property
    def method(self) -> dict[str, Any]:
        return self.run.record.method.model_dump() if self.run else {}

    @property
    def policy_kind(self) -> str | None:
        """The policy's own name, such as `expert` or `random`, whatever `method.name` calls it."""
        kind: str | None = self.method.get("runs_as", self.method.get("name"))
        return kind

    @property
    def is_expert(self) -> bool:
        return self.policy_kind == "expert"

    @property
    def demos(self) -> dict[str, Any]:
        return _part(self.method, "trained_on")

    @property
    def demo_condition(self) -> dict[str, Any]:
        """The condition under which its demos were collected, if they are scripted."""
        condition = self.recorded_condition(self.demos.get("condition"))
        known = known_benchmark(self.table.benchmark)
        if known and known.perturbations:  # Only the test split repeats an unperturbed layout.
            return condition | {"layouts": None}
        return condition

    @property
    def is_official(self) -> bool:
        """Whether its condition is the official one. Other settings may still be overridden."""
        return self.table.condition in (None, "official")

    @property
    def overrides(self) -> dict[str, Any]:
        """How it departs from the official protocol. An ablation does not count as that."""
        recorded = self.run.record.overrides if self.run else {}
        return {key: value for key, value in recorded.items() if key != "ablation"}

    @property
    def is_complete(self) -> bool:
        return self.table.is_complete

    @property
    def was_cut_short(self) -> bool:
        """Whether an early decision or a search left some of its episodes out on purpose."""
        return self.table.cut_short_by is not None

    def recorded_condition(self, name: str | None) -> dict[str, Any]:
        """A condition as the run's protocol recorded it. Empty for another tool's results."""
        conditions = self.run.record.protocol.model_dump().get("conditions", ()) if self.run else ()
        return next((condition for condition in conditions if condition["name"] == name), {})

    @property
    def task_names(self) -> list[str]:
        return [str(task) for task in self.table.tasks]


def policy_names(results: Sequence[Results]) -> list[str | None]:
    """Different policies that have one name, such as two seeds, each get a part of their hash."""
    tables = [each.table for each in results]
    hashes: dict[str | None, set[str]] = defaultdict(set)
    for table in tables:
        hashes[table.policy].add(table.method_id or "")
    return [
        f"{t.policy} ({t.method_id:.6})" if t.method_id and len(hashes[t.policy]) > 1 else t.policy
        for t in tables
    ]


class _Manifest(BaseModel):
    recipe: dict[str, Any]


@dataclass(frozen=True)
class Training:
    """`checkpoints` are the runs that have begun, in order.

    `eval run=DIR` trains nothing, and so has no `recipe`, but only its checkpoints' record of one.
    """

    name: str
    recipe: dict[str, Any] | None
    checkpoints: list[Results]
    summary: SweepSummary | None
    checkpoints_recipe: dict[str, Any] | None = None

    @property
    def is_finished(self) -> bool:
        return bool(self.summary and self.summary.complete and self.summary.final)

    @property
    def planned_checkpoints(self) -> int:
        """A search may never have begun some of them."""
        skipped = self.summary.unstarted_steps if self.summary and self.summary.searched else ()
        return len(self.checkpoints) + len(skipped)

    @property
    def final(self) -> Results:
        return self.checkpoints[-1]

    @property
    def benchmark(self) -> str | None:
        if self.checkpoints:
            return self.final.table.benchmark
        return _part(self.recipe, "benchmark").get("name")

    @property
    def model(self) -> dict[str, Any]:
        return _part(self.final.method if self.checkpoints else self.recipe, "model")

    @property
    def demos(self) -> dict[str, Any]:
        return self.final.demos if self.checkpoints else {}

    @property
    def demo_condition(self) -> dict[str, Any]:
        if self.checkpoints:
            return self.final.demo_condition
        # A recipe leaves out `data.path`, so with `official` its demos may be recorded ones.
        name = _part(self.recipe, "data").get("condition", "official")
        known = known_benchmark(self.benchmark)
        if name == "official" or not known or known.perturbations:
            return {}
        condition = declared_conditions(known.name).get(name)
        return vars(condition) if condition else {}

    @property
    def reads_language(self) -> bool:
        """Until a checkpoint has been run, and so has declared it, only the recipe can tell."""
        declared = self.checkpoints and self.final.method.get("reads_language")
        return bool(declared or self.model.get("language"))

    @property
    def role(self) -> Role:
        """Decided by the model's inputs and its demos, never by the folder's name."""
        if self.demo_condition.get("layouts"):
            return "near"
        if self.demo_condition.get("name") == FAR:
            return "far"
        if self.reads_language:
            return "language"
        return control_of(self.model) or "probe"


def read_training(folder: Path, name: str) -> Training:
    manifest = folder / sweep_files.TRAINING_MANIFEST
    recipe = None
    if manifest.exists():
        recipe = read_record(manifest, _Manifest, sweep_files.TRAINING_FORMAT).recipe
    if not (folder / sweep_files.MANIFEST).exists():
        return Training(name, recipe, [], None)
    record = sweep_files.read_sweep(folder)
    runs = sweep_files.read_runs(folder, record)
    checkpoints = [Results.of_run(run, f"{name}, step {step}") for step, run in runs.items()]
    return Training(name, recipe, checkpoints, summarize_sweep(folder, record, runs), record.recipe)


def _part(record: dict[str, Any] | None, key: str) -> dict[str, Any]:
    part = (record or {}).get(key)
    return part if isinstance(part, dict) else {}
