"""Telling which tasks of several tables are the same, when each tool names them its own way."""

import re
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from probes.envs import InputError, all_benchmarks
from probes.records.table import Table, TaskName
from probes.stats.wald import Integers


def match_tasks(tables: Sequence[Table]) -> tuple[list[str], list[Integers]]:
    """The labels of all their tasks, and for each table, its episodes' positions among those.

    Tasks are numbered in the order of their keys, so the order of a file's rows does not matter.
    """
    lone = all(len(table.tasks) == 1 for table in tables)
    if lone and any(table.tasks[0] == TaskName() for table in tables):
        return [str(tables[0].tasks[0])], [table.task for table in tables]
    schemes: list[Callable[[TaskName], Hashable]] = [
        _name,
        _words,
        lambda task: (
            (_plain(task.suite), task.index) if task.suite and task.index is not None else None
        ),
        lambda task: task.index,
        lambda task: task,
    ]
    for key_of in schemes:
        keys = [[key_of(task) for task in table.tasks] for table in tables]
        usable = all(None not in own and len(set(own)) == len(own) for own in keys)
        if usable and set.intersection(*map(set, keys)) and (labels := _agreeing(tables, keys)):
            if key_of not in (_name, _words):
                _require_one_numbering(tables)
            positions = {
                key: position for position, key in enumerate(sorted(labels, key=_in_order))
            }
            codes = [np.array([positions[key] for key in own]) for own in keys]
            pairs = zip(codes, tables, strict=True)
            return [labels[key] for key in positions], [own[table.task] for own, table in pairs]
    examples = " and ".join(f"{table.source} has {_example(table)}" for table in tables[:2])
    raise InputError(
        f"The results share no task: {examples}. Give results of one benchmark, and check "
        "--task-column."
    )


def counts_differently(one: tuple[int, int], other: tuple[int, int]) -> bool:
    """Whether, of two ranges of numbers, one counts from 0 and the other is shifted up from 1."""
    (low, lower_end), (high, higher_end) = sorted([one, other])
    return (low, high) == (0, 1) and higher_end > lower_end


def _require_one_numbering(tables: Sequence[Table]) -> None:
    indices = [[task.index or 0 for task in table.tasks] for table in tables]
    for table, own in zip(tables, indices, strict=True):
        if counts_differently((min(indices[0]), max(indices[0])), (min(own), max(own))):
            raise InputError(
                f"{tables[0].source} numbers its tasks from {min(indices[0])}, and {table.source} "
                f"from {min(own)}. Number them alike, or give them names."
            )


def _agreeing(tables: Sequence[Table], keys: list[list[Hashable]]) -> dict[Hashable, str] | None:
    """A label for each key. None if a number was matched whose words or suite differ."""
    seen: dict[Hashable, TaskName] = {}
    for table, own in zip(tables, keys, strict=True):
        for named, key in zip(table.tasks, own, strict=True):
            task = replace(named, suite=named.suite or table.benchmark)
            other = seen.setdefault(key, task)
            words = {_words(task), _words(other)} - {None}
            # `goal` and `libero` are both parts of `libero_goal`.
            short, long = sorted((_plain(one.suite or "") for one in (task, other)), key=len)
            if not isinstance(key, str) and (len(words) > 1 or short not in long):
                return None
            if _words(task) and not _words(other):
                seen[key] = task
    return {key: str(task) for key, task in seen.items()}


def _in_order(key: Hashable) -> str:
    """Task 2 before task 10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), repr(key))


def _example(table: Table) -> str:
    task = table.tasks[0]
    within = task.suite or table.benchmark
    return f"{str(task)!r:.80}" + (f" of {within}" if within and within not in str(task) else "")


def _name(task: TaskName) -> str | None:
    """`task_3` is only a number."""
    plain = task.name and _plain(task.name)
    return None if not plain or re.fullmatch(r"task ?\d+", plain) else plain


def _words(task: TaskName) -> str | None:
    """Its sentence, which for a task that we know follows from its name."""
    text = _plain(task.sentence) if task.sentence else _name(task)
    return text and _known_sentences().get(text, text)


def _plain(text: str) -> str:
    return " ".join(re.split(r"[\s_-]+", text.casefold())).strip(" .") or text


@cache
def _known_sentences() -> dict[str, str]:
    tasks = (task for benchmark in all_benchmarks() for task in benchmark.protocol.tasks)
    return {_plain(task.name): _plain(task.instruction) for task in tasks}
