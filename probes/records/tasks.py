"""Matches tasks across outcome tables, as each tool names them differently."""

import re
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from probes.envs import InputError, all_benchmarks
from probes.records.table import Table, TaskName
from probes.stats.arrays import Integers


def match_tasks(tables: Sequence[Table]) -> tuple[list[str], list[Integers]]:
    """The labels of all the tasks, and for each table an (episodes,) array of indices into them.

    Tasks are sorted by their keys, so the order of a file's rows does not matter.
    """
    single_task = all(len(table.tasks) == 1 for table in tables)
    if single_task and any(table.tasks[0] == TaskName() for table in tables):
        return [str(tables[0].tasks[0])], [table.task for table in tables]
    schemes: list[Callable[[TaskName], Hashable]] = [
        _name,
        _sentence,
        lambda task: (
            (normalised(task.suite), task.index) if task.suite and task.index is not None else None
        ),
        lambda task: task.index,
        lambda task: task,
    ]
    for key_of in schemes:
        keys = [[key_of(task) for task in table.tasks] for table in tables]
        usable = all(None not in names and len(set(names)) == len(names) for names in keys)
        if usable and set.intersection(*map(set, keys)) and (labels := _labels(tables, keys)):
            if key_of not in (_name, _sentence):
                _require_one_numbering(tables)
            positions = {
                key: position for position, key in enumerate(sorted(labels, key=_natural_order))
            }
            codes = [np.array([positions[key] for key in names]) for names in keys]
            pairs = zip(codes, tables, strict=True)
            return [labels[key] for key in positions], [code[table.task] for code, table in pairs]
    examples = " and ".join(f"{table.source} has {_example(table)}" for table in tables[:2])
    raise InputError(
        f"The results share no task: {examples}. Give results of one benchmark, and check "
        "--task-column."
    )


def suite_sentences(suite: str | None) -> list[str]:
    """The normalised instructions of a built-in benchmark, in its order."""
    protocols = (benchmark.protocol for benchmark in all_benchmarks() if benchmark.name == suite)
    return [normalised(task.instruction) for protocol in protocols for task in protocol.tasks]


def counts_differently(first: tuple[int, int], second: tuple[int, int]) -> bool:
    """Whether one (min, max) range counts from 0 while the other is shifted up to count from 1."""
    (low, lower_end), (high, higher_end) = sorted([first, second])
    return (low, high) == (0, 1) and higher_end > lower_end


def _require_one_numbering(tables: Sequence[Table]) -> None:
    first = [task.index or 0 for task in tables[0].tasks]
    for table in tables:
        indices = [task.index or 0 for task in table.tasks]
        if counts_differently((min(first), max(first)), (min(indices), max(indices))):
            raise InputError(
                f"{tables[0].source} numbers its tasks from {min(first)}, and {table.source} "
                f"from {min(indices)}. Number them in the same way, or give them names."
            )


def _labels(tables: Sequence[Table], keys: list[list[Hashable]]) -> dict[Hashable, str] | None:
    """A label for each key, or None if tasks with one number have different sentences or suites."""
    seen: dict[Hashable, TaskName] = {}
    for table, table_keys in zip(tables, keys, strict=True):
        for named, key in zip(table.tasks, table_keys, strict=True):
            task = replace(named, suite=named.suite or table.benchmark)
            other = seen.setdefault(key, task)
            words = {_sentence(task), _sentence(other)} - {None}
            # `goal` and `libero` are both parts of `libero_goal`.
            short, long = sorted((normalised(side.suite or "") for side in (task, other)), key=len)
            if not isinstance(key, str) and (len(words) > 1 or short not in long):
                return None
            if _sentence(task) and not _sentence(other):
                seen[key] = task
    return {key: str(task) for key, task in seen.items()}


def _natural_order(key: Hashable) -> str:
    """A sort key that puts task 2 before task 10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), repr(key))


def _example(table: Table) -> str:
    task = table.tasks[0]
    within = task.suite or table.benchmark
    return f"{str(task)!r:.120}" + (f" of {within}" if within and within not in str(task) else "")


def _name(task: TaskName) -> str | None:
    """The normalised name, or None if it is only a number, such as `task_3`."""
    plain = task.name and normalised(task.name)
    return None if not plain or re.fullmatch(r"task ?\d+", plain) else plain


def _sentence(task: TaskName) -> str | None:
    """The normalised sentence. For a task of a built-in benchmark, its name is enough."""
    text = normalised(task.sentence) if task.sentence else _name(task)
    return text and _known_sentences().get(text, text)


def normalised(text: str) -> str:
    return " ".join(re.split(r"[\s_-]+", text.casefold())).strip(" .") or text


@cache
def _known_sentences() -> dict[str, str]:
    tasks = (task for benchmark in all_benchmarks() for task in benchmark.protocol.tasks)
    return {normalised(task.name): normalised(task.instruction) for task in tasks}
