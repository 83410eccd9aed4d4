"""The parts by which a benchmark's scores are reported: its suites, and its perturbations."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa

from probes.envs import Benchmark, Condition, all_benchmarks
from probes.records.table import Mask, Table, TaskName


def known_benchmark(name: str | None) -> Benchmark | None:
    """Results from a file may name any benchmark, or none."""
    return next((benchmark for benchmark in all_benchmarks() if benchmark.name == name), None)


def declared_conditions(benchmark: str | None) -> dict[str, Condition]:
    """If the benchmark is unknown, the conditions whose names mean the same wherever they occur."""
    known = known_benchmark(benchmark)
    owners = [known] if known else [b for b in all_benchmarks() if not b.perturbations][::-1]
    return {c.name: c for owner in owners for c in owner.protocol.conditions}


def robustness_notes(benchmark: str | None, protocol: str | None) -> list[str]:
    """Which sentences a robustness benchmark gave under this protocol, and any other caveat."""
    known = known_benchmark(benchmark)
    if not (known and known.perturbations):
        return []
    notes = [
        f"The protocol is {protocol}: {each.setup['instructions']}"
        for each in (known.protocol, *known.other_protocols)
        if each.name == protocol and "instructions" in each.setup
    ]
    return [*notes, *filter(None, [known.perturbations.note])]


def has_untold_goal(benchmark: str, protocol: str, condition: str, task: str, episode: int) -> bool:
    """Whether an episode is scored on another goal than its sentence asks for."""
    known = known_benchmark(benchmark)
    if not (known and known.perturbations) or protocol != "upstream":
        return False
    if condition == "official":
        condition = known.perturbations.condition_of(task, episode)
    return condition in known.perturbations.new_goals


def find_groups(table: Table) -> Iterator[tuple[str | None, str | None, Mask]]:
    """A robustness benchmark's episodes of each suite and condition. None stands for all."""
    benchmark = known_benchmark(table.benchmark)
    if not (benchmark and benchmark.perturbations and _is_numbered_as_ours(table, benchmark)):
        return
    tasks = [table.tasks[task] for task in table.task]
    suites = np.array([task.suite for task in tasks])
    conditions = np.full(len(tasks), table.condition)
    if table.condition == "official":
        episodes = zip(tasks, table.episode.to_pylist(), strict=True)
        condition_of = benchmark.perturbations.condition_of
        conditions = np.array([condition_of(str(task.name), int(k)) for task, k in episodes])
    for suite in (*benchmark.suites, None):
        for condition in (*(c.name for c in benchmark.protocol.conditions), None):
            rows = (suites == suite if suite else True) & (
                conditions == condition if condition else np.ones(len(tasks), bool)
            )
            if rows.any():
                yield suite, condition, rows


def by_suite(table: Table) -> Table:
    """For conditions with other tasks of the same suites. A task is then one unit of its suite."""
    suites = list(dict.fromkeys(task.suite for task in table.tasks))
    numbers = np.array([suites.index(task.suite) for task in table.tasks])
    return replace(
        table,
        tasks=[TaskName(suite) for suite in suites],
        task=numbers[table.task],
        starts={"layout": pa.array(table.task).cast(pa.string())},
    )


def _is_numbered_as_ours(table: Table, benchmark: Benchmark) -> bool:
    """Only our own runs and their exports say which variant an episode is."""
    names = {task.name for task in benchmark.protocol.tasks}
    if "start_hash" not in table.starts or any(task.name not in names for task in table.tasks):
        return False
    most = benchmark.unequal_starts("official")
    pairs = zip(table.task, table.episode.to_pylist(), strict=True)
    return all(
        k and k.isdecimal() and int(k) < most.get(str(table.tasks[task].name), np.inf)
        for task, k in pairs
    )
