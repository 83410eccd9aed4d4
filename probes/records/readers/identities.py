"""Finds the task and the episode of each row of a sheet."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from probes.records.readers.columns import Roles
from probes.records.readers.sheet import Sheet
from probes.records.table import TaskName, combine, encode
from probes.records.values import read_identifier, read_label
from probes.stats.arrays import Integers

_TASK_NUMBER = re.compile(r"(?:task[ _-]?)?(\d{1,18})", re.IGNORECASE)


def read_tasks(sheet: Sheet, columns: Mapping[str, str]) -> tuple[list[TaskName], Integers]:
    """The tasks, and each row's index among them. A number identifies a task, if there is one."""
    names = {r: columns[r] for r in ("task_index", "task", "sentence", "suite") if r in columns}
    key = next((role for role in names if role != "suite"), None)
    parts = {
        role: sheet.labels(name, read_identifier if role == key else read_label)
        for role, name in names.items()
    }
    identity = [codes for role, (codes, _) in parts.items() if role in (key, "suite")]
    task, firsts = combine([np.zeros(len(sheet), np.int64), *identity])
    task_fields: list[dict[str, Any]] = [{} for _ in firsts]
    for role, (codes, labels) in parts.items():
        varies = np.bincount(task, codes != codes[firsts][task]) > 0
        if role == "task" and varies.any():
            # Two names share a number, so the numbers are within suites that the file omits.
            return read_tasks(sheet, {r: name for r, name in columns.items() if r != key})
        for fields, code, skip in zip(task_fields, codes[firsts], varies, strict=True):
            fields[role] = None if skip else labels[code]
    return [_task_name(**fields) for fields in task_fields], task


def name_episodes(
    sheet: Sheet, roles: Roles, task: Integers, seed: Integers | None
) -> tuple[pa.Array, pa.Array | None]:
    """Each row's episode, and its number within its round or training seed, if there are several.

    A training seed's episodes are named as by `stack_seeds`.
    """
    if roles.rounds:
        return _read_episodes(sheet, roles, task), identifiers(sheet, roles.columns["episode"])
    if seed is None:
        return _read_episodes(sheet, roles, task), None
    numbers = _read_episodes(sheet, roles, combine([task, seed])[0])
    return pc.binary_join_element_wise(pa.array(seed).cast(pa.string()), numbers, "+"), numbers


def _read_episodes(sheet: Sheet, roles: Roles, task: Integers) -> pa.Array:
    """Each row's episode: from its column, else a seed that is unique in its task, else null."""
    name = roles.columns.get("episode")
    if name is None:
        seeds = read_seeds(sheet, roles, task)
        is_unique = seeds is not None and len(combine([task, encode(seeds)[0]])[1]) == len(sheet)
        return seeds if is_unique else pa.nulls(len(sheet), pa.string())
    parts = [identifiers(sheet, part) for part in (*roles.rounds, name)]
    episodes = pc.binary_join_element_wise(*parts, "+") if roles.rounds else parts[0]
    codes, firsts = combine([task, encode(episodes)[0]])
    if len(firsts) < len(sheet):
        repeat = int(np.argmax(firsts[codes] != np.arange(len(sheet))))
        seed = roles.columns.get("seed")
        hint = f" To take all seeds together, give --episode-column {seed}+{name}." if seed else ""
        sheet.refuse(
            repeat,
            f"{name} {episodes[repeat].as_py()} of this task is already in "
            f"{sheet.place(firsts[codes[repeat]])}. Remove one, or say what tells them apart with "
            f"--task-column, --policy-column or --where COLUMN=VALUE.{hint}",
        )
    return episodes


def read_seeds(sheet: Sheet, roles: Roles, task: Integers) -> pa.Array | None:
    """Each episode's seed. None if a task's episodes all share one, which is then a run's seed."""
    if "seed" not in roles.columns:
        return None
    codes, labels = sheet.labels(roles.columns["seed"])
    is_shared = len(combine([task, codes])[1]) == task.max() + 1 < len(sheet)
    if None in labels or len(labels) == 1 or is_shared:
        return None
    return pa.array(labels).take(codes)


def read_training_seeds(
    sheet: Sheet, roles: Roles, task: Integers, takes_seeds: bool
) -> Integers | None:
    """Each row's seed, numbered from 0 in their order, if the rows are of several trainings."""
    name = next((each for each in roles.rounds if "seed" in each.casefold()), None)
    if not roles.rounds:
        name = roles.columns.get("training_seed")
        if takes_seeds and name is None and {"seed", "episode"} <= roles.columns.keys():
            episodes = encode(identifiers(sheet, roles.columns["episode"]))[0]
            name = roles.columns["seed"] if len(combine([task, episodes])[1]) < len(sheet) else None
    if name is None or len(sheet.labels(name)[1]) == 1:  # A pretrained policy's may be blank.
        return None
    codes, labels = encode(identifiers(sheet, name))
    order = np.argsort([label.rjust(20) for label in labels.to_pylist()])
    return np.argsort(order)[codes] if len(labels) > 1 else None


def identifiers(sheet: Sheet, name: str) -> pa.Array:
    if pc.all(pc.match_substring_regex(sheet[name], r"^(0|[1-9]\d*)$")).as_py():
        return sheet[name]
    return sheet.converted(name, read_identifier)


def _task_name(
    task_index: str | None = None,
    task: str | None = None,
    sentence: str | None = None,
    suite: str | None = None,
) -> TaskName:
    labels = [label for label in (task, task_index) if label is not None]
    numbers = [int(match[1]) for label in labels if (match := _TASK_NUMBER.fullmatch(label))]
    words = [label for label in labels if not label.isdecimal()]
    return TaskName(words[0] if words else None, sentence, suite, numbers[-1] if numbers else None)
