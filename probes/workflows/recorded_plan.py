"""The plan of a run folder, built again from our own definition of its benchmark."""

from dataclasses import replace
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from probes.envs import InputError, find_benchmark
from probes.policies.ablation import Ablation
from probes.records import run as run_files
from probes.records import sweep as sweep_files
from probes.records.readers import our_folder
from probes.records.readers.columns import ReadOptions
from probes.records.run import Run, read_run
from probes.rollout.plan import Plan, make_plan
from probes.system.errors import first_problem
from probes.system.files import differences, plain
from probes.system.recorded_protocol import under_condition
from probes.workflows.benchmark_config import BenchmarkConfig


def open_run(path: Path) -> Run:
    """A training folder stands for the run of its final checkpoint."""
    folder = our_folder(path, ReadOptions())
    if folder is None:
        raise InputError(
            f"{path} holds outcomes but no actions. Give a folder that `eval` or `train` wrote."
        )
    if not (folder / run_files.MANIFEST).exists():
        return sweep_files.final_run(folder)
    return read_run(folder)


def recorded_plan(run: Run) -> Plan:
    """Only the overrides are taken from the folder. It is refused if the rest does not follow."""
    record, manifest = run.record.model_dump(), run.folder / run_files.MANIFEST
    planned, overrides = run.record.plan, record["protocol"].get("overrides")
    benchmark = find_benchmark(planned.benchmark)
    if benchmark.protocol.is_bridged:
        raise InputError(
            f"{run.folder} is of a bridged benchmark, and a replay imports no module that a file "
            "names. Give its `eval` command videos=N to film it."
        )
    try:
        config = BenchmarkConfig.of_overrides(benchmark, overrides)
        ablation = TypeAdapter(Ablation | None).validate_python(planned.ablation)
    except ValidationError as error:
        raise InputError(f"In {manifest}, {first_problem(error)}. Restore the file.") from error
    episodes: int | None = max(map(len, planned.episodes.values()), default=0)
    if benchmark.unequal_starts(planned.condition):  # The plan is checked against this below.
        given = run.record.overrides.get("episodes")
        episodes = given if isinstance(given, int) and given > 0 else None
    if episodes == 0 or planned.split not in ("train", "validation", "test"):
        raise InputError(f"The plan in {manifest} is damaged. Restore the file from a copy.")
    tasks = list(planned.episodes)
    plan = make_plan(config.configure(), planned.condition, planned.split, tasks, episodes)
    plan = replace(plan, ablation=ablation)
    ours = {"plan": plan.describe(), "protocol": plain(plan.protocol)}
    theirs = {key: record[key] for key in ours}
    stored, wanted = (under_condition(each, plan.condition) for each in (theirs, ours))
    if changes := differences(stored, wanted):
        raise InputError(
            f"{manifest} does not describe {planned.benchmark} as manipaudit defines it: "
            f"{changes[0]}. Restore the file from a copy."
        )
    return plan
