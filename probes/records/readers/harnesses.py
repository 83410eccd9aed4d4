"""Converts other evaluation tools' result files to records with our usual column names."""

import re
from collections import ChainMap
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from probes.envs import InputError
from probes.records.readers.columns import describes_a_run
from probes.records.readers.sheet import Sheet
from probes.records.readers.spreadsheets import Recognise
from probes.system.errors import one_line
from probes.system.files import flatten

Record = dict[str, Any]

_UNFINISHED = "its run did not finish, so episodes may be missing"
_USE_CLAIM = "To test that score, use `manipaudit claim`."


def read_document(path: Path, document: Record, recognise: Recognise) -> Sheet:
    """Read a JSON object as a known tool's result, else a list of records, else one record."""
    lacks = None
    try:
        _refuse_calvins_averages(path, document)
        if "samples" in document and "eval" in document:
            records = _inspect_robots(document)
            lacks = None if document["status"] == "success" else _UNFINISHED
        elif "per_task" in document or "per_episode" in document:
            records = _lerobot(document)
        elif "tasks" in document and "harness_version" in document:
            records, lacks = _vla_eval(document), _what_vla_eval_lacks(document)
        else:
            records = _likeliest_records(path, document, recognise)
        sheet = Sheet.of_records(path, records)
    except (AttributeError, KeyError, RecursionError, TypeError) as error:
        raise InputError(
            f"{path} is not laid out as its tool writes it ({one_line(error):.100}). "
            "Give the file unedited, or a CSV with a row for each episode."
        ) from error
    return replace(sheet, notes=[lacks], partial=True) if lacks else sheet


def refuse_text_without_episodes(path: Path, text: str) -> None:
    if text.startswith("version https://git-lfs"):
        raise InputError(f"{path} is a Git LFS pointer. Fetch the real file with `git lfs pull`.")
    if match := re.fullmatch(r"Timestamp: .*\s+Instruction Type: .*\s+(\S+)\s*", text[:1000]):
        raise InputError(
            f"{path} is RoboTwin's result, which holds one success rate ({match[1]}) and no "
            f"episodes. {_USE_CLAIM}"
        )


def _refuse_calvins_averages(path: Path, document: Record) -> None:
    means = [
        f"{result['avg_seq_len']}" + f" at epoch {epoch}" * bool(epoch)
        for epoch, result in [("", document), *document.items()]
        if isinstance(result, dict) and {"avg_seq_len", "chain_sr", "task_info"} <= result.keys()
    ]
    if means:
        raise InputError(
            f"{path} is CALVIN's results.json, which holds averages ({', '.join(means):.200}) and "
            f"no chains. {_USE_CLAIM}"
        )


def _likeliest_records(path: Path, document: Record, recognise: Recognise) -> Iterator[Record]:
    """Each record also gets the settings that the document states for the whole run."""
    lists = {
        k: v for k, v in document.items() if isinstance(v, list) and v and isinstance(v[0], dict)
    }
    scores = {key: recognise(list(records[0])) for key, records in lists.items()}
    best = [key for key in lists if scores[key] == max(scores.values())]
    if len(best) > 1:
        raise InputError(f"{path} has lists under {', '.join(best):.200}. Give a file with one.")
    if not best:
        return iter([document])
    settings = {key: value for key, value in flatten(document).items() if describes_a_run(key)}
    return (settings | record for record in lists[best[0]])


def _what_vla_eval_lacks(document: Record) -> str | None:
    if (shard := document.get("shard")) and shard["total"] > 1:
        return (
            f"it is shard {shard['id']} of {shard['total']}; merge the shards with `vla-eval merge`"
        )
    if missing := (document.get("merge_info") or {}).get("shards_missing"):
        return f"it was merged without the shards {', '.join(map(str, missing))}"
    return _UNFINISHED if document.get("partial") else None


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
                number = episode.get("episode_idx", episode["episode_id"])
                identity = {
                    "suite": fields.get("suite", params.get("suite")),
                    "task_id": fields.get("task_id"),
                    "task": task["task"],
                    "episode": str(number).rpartition("_ep")[2],  # Before 0.1, it is TASK_epN.
                }
            metrics = episode.get("metrics") or {"success": episode.get("success")}
            yield {**identity, **metrics, **shared, "error": bool(episode.get("failure_reason"))}


def _lerobot(document: Record) -> Iterator[Record]:
    """lerobot identifies an episode only by its position in a list, and records no errors."""
    for position, episode in enumerate(document.get("per_episode") or ()):
        yield {"episode": position, "success": episode["success"], "seed": episode.get("seed")}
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
