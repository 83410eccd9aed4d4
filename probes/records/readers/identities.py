"""Which task and which episode each row of a sheet is."""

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
from probes.stats.wald import Integers

_TASK_NUMBER = re.compile(r"(?:task[ _-]?)?(\d{1,18})", re.IGNORECASE)


def read_tasks(sheet: Sheet, found: Mapping[str, str]) -> tuple[list[TaskName], Integers]:
    """A task is known by its number if it has one, as names and sentences may repeat or vary."""
    names = {r: found[r] for r in ("task_index", "task", "sentence", "suite") if r in found}
    key = next((role for role in names if role != "suite"), None)
    parts = {
        role: sheet.labels(name, read_identifier if role == key else read_label)
        for role, name in names.items()
    }
    identity = [codes for role, (codes, _) in parts.items() if role in (key, "suite")]
    task, firsts = combine([np.zeros(len(sheet), np.int64), *identity])
    said: list[dict[str, Any]] = [{} for _ in firsts]
    for role, (codes, labels) in parts.items():
        varies = np.bincount(task, codes != codes[firsts][task]) > 0
        if role == "task" and varies.any():
            # One number for two names: the numbers count within something that the file lacks.
            return read_tasks(sheet, {r: name for r, name in found.items() if r != key})
        for about, code, skip in zip(said, codes[firsts], varies, strict=True):
            about[role] = None if skip else labels[code]
    return [_task_name(**about) for about in said], task


def read_episodes(sheet: Sheet, roles: Roles, task: Integers) -> pa.Array:
    """With no episode column, seeds that never repeat within a task will do. Else all are null."""
    name = roles.found.get("episode")
    if name is None:
        seeds = read_seeds(sheet, roles, task)
        return pa.nulls(len(sheet), pa.string()) if seeds is None else seeds
    parts = [identifiers(sheet, part) for part in (*roles.rounds, name)]
    episodes = pc.binary_join_element_wise(*parts, "+") if roles.rounds else parts[0]
    codes, firsts = combine([task, encode(episodes)[0]])
    if len(firsts) < len(sheet):
        again = int(np.argmax(firsts[codes] != np.arange(len(sheet))))
        seed = roles.found.get("seed")
        joined = (
            f" To take all seeds together, give --episode-column {seed}+{name}." if seed else ""
        )
        sheet.refuse(
            again,
            f"{name} {episodes[again].as_py()} of this task is already in "
            f"{sheet.place(firsts[codes[again]])}. Remove one, or say what tells them apart with "
            f"--task-column, --policy-column or --where COLUMN=VALUE.{joined}",
        )
    return episodes


def read_seeds(sheet: Sheet, roles: Roles, task: Integers) -> pa.Array | None:
    """Each episode's own seed. One that episodes share is a run's, and says nothing of a start."""
    if "seed" not in roles.found:
        return None
    codes, labels = sheet.labels(roles.found["seed"])
    if None in labels or len(labels) == 1 or len(combine([task, codes])[1]) < len(sheet):
        return None
    return pa.array(labels).take(codes)


def identifiers(sheet: Sheet, name: str) -> pa.Array:
    if pc.all(pc.match_substring_regex(sheet[name], r"^(0|[1-9]\d*)$")).as_py():
        return sheet[name]
    codes, labels = sheet.parse(name, read_identifier)
    return pa.array(labels, pa.string()).take(codes)


def _task_name(
    task_index: str | None = None,
    task: str | None = None,
    sentence: str | None = None,
    suite: str | None = None,
) -> TaskName:
    labels = [label for label in (task, task_index) if label is not None]
    numbers = [int(found[1]) for label in labels if (found := _TASK_NUMBER.fullmatch(label))]
    words = [label for label in labels if not label.isdecimal()]
    return TaskName(words[0] if words else None, sentence, suite, numbers[-1] if numbers else None)
