"""Converts other evaluation tools' result files to records with our usual column names."""

import re
from collections import ChainMap
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from probes.envs import InputError
from probes.records.readers.sheet import Sheet
from probes.records.readers.spreadsheets import Recognise
from probes.records.values import PENDING
from probes.system.errors import one_line

Record = dict[str, Any]

_UNFINISHED = "its run did not finish, so episodes may be missing"


def read_document(path: Path, document: Record, recognise: Recognise) -> Sheet:
    """Read a JSON object as a known tool's result, else a list of records, else one record."""
    try:
        if "samples" in document and "eval" in document:
            records, finished = _inspect_robots(document), document["status"] == "success"
        elif "per_task" in document or "per_episode" in document:
            records, finished = _lerobot(document), True
        elif "tasks" in document and "harness_version" in document:
            records, finished = _vla_eval(document), not document.get("partial")
        else:
            records, finished = iter(_likeliest_records(path, document, recognise)), True
        sheet = Sheet.of_records(path, records)
    except (AttributeError, KeyError, RecursionError, TypeError) as error:
        raise InputError(
            f"{path} is not laid out as its tool writes it ({one_line(error):.100}). "
            "Give the file unedited, or a CSV with a row for each episode."
        ) from error
    return sheet if finished else replace(sheet, notes=[_UNFINISHED])


def is_openvla_log(data: bytes) -> bool:
    return bool(re.search(rb"Starting episode \d+\.\.\.\s", data[: 2**16])) and b"Task: " in data


def read_openvla_log(path: Path, text: str) -> Sheet:
    """Use the running count of successes: after an exception, `Success:` repeats its old value."""
    records: list[Record] = []
    numbers, suite, sentence, task, successes = [], None, None, -1, 0
    for number, line in enumerate(text.splitlines(), 1):
        if match := re.search(r"Task suite: (\w+)", line):
            suite, task, successes = match[1], -1, 0
        elif match := re.search(r"\bTask: (.*)", line):
            sentence = match[1]
        elif match := re.search(r"Starting episode (\d{1,9})\.\.\.", line):
            # OpenVLA runs a suite's tasks in order, and counts each one's episodes from 1.
            task += not records or task < 0 or sentence != records[-1]["instruction"]
            fields = {"suite": suite, "task_id": task, "instruction": sentence}
            records.append(
                {**fields, "episode": int(match[1]) - 1, "success": "", "status": PENDING}
            )
            numbers.append(number)
        elif records and re.search(r"Caught exception: |Episode error: ", line):
            records[-1]["error"] = True
        elif records and (match := re.search(r"# successes: (\d{1,9}) ", line)):
            records[-1].update(success=int(match[1]) - successes, status="")
            successes = int(match[1])
    return replace(Sheet.of_records(path, records), numbers=np.array(numbers), unit="line")


def _likeliest_records(path: Path, document: Record, recognise: Recognise) -> list[Record]:
    lists = {
        k: v for k, v in document.items() if isinstance(v, list) and v and isinstance(v[0], dict)
    }
    scores = {key: recognise(list(records[0])) for key, records in lists.items()}
    best = [key for key in lists if scores[key] == max(scores.values())]
    if len(best) > 1:
        raise InputError(f"{path} has lists under {', '.join(best):.200}. Give a file with one.")
    return lists[best[0]] if best else [document]


def _vla_eval(document: Record) -> Iterator[Record]:
    """vla-eval sorts tasks by name, so only `task_id` gives a task's number."""
    config = document.get("config") or {}
    params = config.get("params") or {}
    shared = {
        "policy": (document.get("server_info") or {}).get("model_server"),
        "simulator_seed": params.get("env_seed", params.get("seed")),
        "renderer": ((document.get("render") or {}).get("applied_env") or {}).get("MUJOCO_GL"),
        "horizon": config.get("max_steps") or params.get("max_steps"),
    }
    for task in document["tasks"]:
        fields = ChainMap(*task["episodes"])  # An episode that failed early lacks some of these.
        for episode in task["episodes"]:
            if "seq_idx" in fields:  # vla-eval makes each CALVIN chain a task.
                identity = {"episode": fields["seq_idx"]}
            else:
                identity = {key: fields.get(key) for key in ("suite", "task_id")}
                number = episode.get("episode_idx", episode["episode_id"])
                identity |= {"task": task["task"], "episode": number}
            error = bool(episode.get("failure_reason"))
            yield {**identity, **(episode.get("metrics") or {}), **shared, "error": error}


def _lerobot(document: Record) -> Iterator[Record]:
    """lerobot identifies an episode only by its position in a list, and records no errors."""
    for position, episode in enumerate(document.get("per_episode") or ()):
        yield {"episode": position, "success": episode["success"]}
    for task in document.get("per_task") or ():
        fields = {"suite": task["task_group"], "task_id": task["task_id"]}
        for position, success in enumerate(task["metrics"]["successes"]):
            yield {**fields, "episode": position, "success": success}


def _inspect_robots(document: Record) -> Iterator[Record]:
    """inspect-robots writes an errored epoch as `{}`. Its own mean omits those, but we do not."""
    shared = {
        "policy": document["eval"].get("policy"),
        "horizon": document["eval"].get("max_steps"),
    }
    for scene in document["samples"]:
        fields = {**shared, "task": scene["scene_id"], "instruction": scene.get("instruction")}
        for position, epoch in enumerate(scene["epochs"] or [{}]):
            yield {**epoch, **fields, "episode": position, "error": not epoch}
