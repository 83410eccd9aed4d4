"""Where two runs of the same episodes first part, and what differs in how they were run."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from probes.envs import InputError
from probes.records import run as run_files
from probes.records import trace as trace_files
from probes.records.outcome import Outcome
from probes.records.run import Run, read_run
from probes.records.trace import Trace, trace_path
from probes.system.files import read_record

KINDS = ("state", "pixels", "actions", "outcome")


def find_divergence(folders: Sequence[Path]) -> dict[str, Any]:
    runs = [_read(folder) for folder in folders]
    first, second = runs
    shared = sorted(first.outcomes.keys() & second.outcomes.keys())
    traced = [key for key in shared if all(trace_path(f, *key).exists() for f in folders)]
    if not traced:
        raise InputError(
            f"{first.folder} and {second.folder} share no episode with a trace. "
            "Run the same episodes into two new folders with traces=true."
        )
    rows: list[dict[str, Any]] = []
    looks = 0
    for key in traced:
        one, other = (read_record(trace_path(f, *key), Trace, trace_files.FORMAT) for f in folders)
        outcomes = [run.outcomes[key] for run in runs]
        if outcomes[0].start_hash != outcomes[1].start_hash:
            raise InputError(
                f"{key[0]} episode {key[1]} was drawn differently in the two runs. "
                "Give runs of the same benchmark, condition, split and seed."
            )
        frames = list(_shared_frames(one, other))
        looks += len(frames)
        steps = {
            "state": _first_difference(one.states, other.states),
            "pixels": min((step for step, same in frames if not same), default=None),
            "actions": _first_difference(one.actions, other.actions),
            "outcome": _outcome_step(one, other, *outcomes),
        }
        if any(step is not None for step in steps.values()):
            scores = [outcome.score for outcome in outcomes]
            rows.append({"task": key[0], "episode": key[1], **steps, "scores": scores})
    notes = []
    if left_out := len(first.outcomes.keys() | second.outcomes.keys()) - len(traced):
        notes.append(
            f"{left_out} episodes lack an outcome or a trace in one run, and are left out."
        )
    if not looks:
        notes.append("Pixels were not compared: the two policies never read the same frame.")
    return {
        "compared": len(traced),
        "frames": looks,
        "identical": not rows,
        "first": {
            kind: min((row[kind] for row in rows if row[kind] is not None), default=None)
            for kind in KINDS
        },
        "score_changes": sum(row["scores"][0] != row["scores"][1] for row in rows),
        "episodes": rows,
        "differences": _differing_records(first, second),
        "notes": notes,
    }


def _read(folder: Path) -> Run:
    if not (folder / run_files.MANIFEST).is_file():
        raise InputError(
            f"{folder} is not a run folder. Give one from `manipaudit eval traces=true`, or from "
            "the runs folder of a training."
        )
    return read_run(folder)


def _first_difference(these: Iterable[object], those: Iterable[object]) -> int | None:
    pairs = enumerate(zip(these, those, strict=False))
    return next((step for step, (one, other) in pairs if one != other), None)


def _shared_frames(one: Trace, other: Trace) -> Iterator[tuple[int, bool]]:
    for step in one.frames.keys() & other.frames.keys():
        for camera in one.frames[step].keys() & other.frames[step].keys():
            yield step, one.frames[step][camera] == other.frames[step][camera]


def _outcome_step(one: Trace, other: Trace, first: Outcome, second: Outcome) -> int | None:
    """Where the scores part, or else where one episode ended and the other did not end alike."""
    step = _first_difference(one.scores, other.scores)
    ends = {(outcome.steps, outcome.status, outcome.score) for outcome in (first, second)}
    return min(first.steps, second.steps) if step is None and len(ends) > 1 else step


def _differing_records(first: Run, second: Run) -> list[dict[str, Any]]:
    """Hardware, versions and settings. The protocol's own differences are among the overrides."""
    parts = {"environment", "resumed_in", "method", "overrides", "exact"}
    one, other = (dict(_leaves(run.record.model_dump(include=parts))) for run in (first, second))
    return [
        {"setting": name, "first": one.get(name), "second": other.get(name)}
        for name in one | other
        if one.get(name) != other.get(name)
    ]


def _leaves(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        if key == "resumed_in":
            value = dict(enumerate(value))
        if isinstance(value, dict):
            yield from _leaves(
                value, "" if key == "environment" and not prefix else f"{prefix}{key}."
            )
        else:
            yield f"{prefix}{key}", value
