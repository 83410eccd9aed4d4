"""Other evaluation tools' result files, each as records under our usual column names."""

import re
from collections import ChainMap
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from probes.envs import InputError
from probes.records.readers.grids import Recognise
from probes.records.readers.sheet import Sheet
from probes.records.values import PENDING
from probes.system.errors import one_line

Record = dict[str, Any]

_UNFINISHED = "its run did not finish, so episodes may be missing"


def read_document(path: Path, document: Record, recognise: Recognise) -> Sheet:
    """A JSON object: a tool's whole result, its likeliest list of records, or else one record."""
    try:
        if "samples" in document and "eval" in document:
            records, finished = _inspect_robots(document), document["status"] == "success"
        elif "per_task" in document or "per_episode" in document:
            records, finished = _lerobot(document), True
        elif "tasks" in document and "harness_version" in document:
            records, finished = _vla_eval(document), not document.get("partial")
        else:
            records, finished = iter(_likeliest(path, document, recognise)), True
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
    """After an early exception, `Success:` repeats the last value. So go by the running count."""
    records: list[Record] = []
    numbers, suite, sentence, task, successes = [], None, None, -1, 0
    for number, line in enumerate(text.splitlines(), 1):
        if found := re.search(r"Task suite: (\w+)", line):
            suite, task, successes = found[1], -1, 0
        elif found := re.search(r"\bTask: (.*)", line):
            sentence = found[1]
        elif found := re.search(r"Starting episode (\d{1,9})\.\.\.", line):
            # It runs a suite's tasks in order, and counts each one's episodes from 1.
            task += not records or task < 0 or sentence != records[-1]["instruction"]
            about = {"suite": suite, "task_id": task, "instruction": sentence}
            records.append(
                {**about, "episode": int(found[1]) - 1, "success": "", "status": PENDING}
            )
            numbers.append(number)
        elif records and re.search(r"Caught exception: |Episode error: ", line):
            records[-1]["error"] = True
        elif records and (found := re.search(r"# successes: (\d{1,9}) ", line)):
            records[-1].update(success=int(found[1]) - successes, status="")
            successes = int(found[1])
    return replace(Sheet.of_records(path, records), numbers=np.array(numbers), unit="line")


def _likeliest(path: Path, document: Record, recognise: Recognise) -> list[Record]:
    lists = {
        k: v for k, v in document.items() if isinstance(v, list) and v and isinstance(v[0], dict)
    }
    merits = {key: recognise(list(records[0])) for key, records in lists.items()}
    best = [key for key in lists if merits[key] == max(merits.values())]
    if len(best) > 1:
        raise InputError(f"{path} has lists under {', '.join(best):.200}. Give a file with one.")
    return lists[best[0]] if best else [document]


def _vla_eval(document: Record) -> Iterator[Record]:
    """Its tasks are sorted by name, so only `task_id` tells which is which."""
    config = document.get("config") or {}
    params = config.get("params") or {}
    shared = {
        "policy": (document.get("server_info") or {}).get("model_server"),
        "simulator_seed": params.get("env_seed", params.get("seed")),
        "renderer": ((document.get("render") or {}).get("applied_env") or {}).get("MUJOCO_GL"),
        "horizon": config.get("max_steps") or params.get("max_steps"),
    }
    for task in document["tasks"]:
        about = ChainMap(*task["episodes"])  # One that failed early may not say all of this.
        for episode in task["episodes"]:
            if "seq_idx" in about:  # It makes each of CALVIN's chains a task.
                identity = {"episode": about["seq_idx"]}
            else:
                identity = {key: about.get(key) for key in ("suite", "task_id")}
                number = episode.get("episode_idx", episode["episode_id"])
                identity |= {"task": task["task"], "episode": number}
            error = bool(episode.get("failure_reason"))
            yield {**identity, **(episode.get("metrics") or {}), **shared, "error": error}


def _lerobot(document: Record) -> Iterator[Record]:
    """A list position is its only name for an episode, and it records no errors."""
    for position, episode in enumerate(document.get("per_episode") or ()):
        yield {"episode": position, "success": episode["success"]}
    for task in document.get("per_task") or ():
        about = {"suite": task["task_group"], "task_id": task["task_id"]}
        for position, success in enumerate(task["metrics"]["successes"]):
            yield {**about, "episode": position, "success": success}


def _inspect_robots(document: Record) -> Iterator[Record]:
    """An errored epoch is `{}`, and its own mean leaves those out."""
    shared = {
        "policy": document["eval"].get("policy"),
        "horizon": document["eval"].get("max_steps"),
    }
    for scene in document["samples"]:
        about = {**shared, "task": scene["scene_id"], "instruction": scene.get("instruction")}
        for position, epoch in enumerate(scene["epochs"] or [{}]):
            yield {**epoch, **about, "episode": position, "error": not epoch}
