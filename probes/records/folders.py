"""Finding the runs, trainings and audits under a folder, and how far each has got."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from probes.envs import InputError
from probes.records import audit as audit_files
from probes.records import run as run_files
from probes.records import sweep as sweep_files
from probes.records.readers.run_folder import read_run_table
from probes.records.results import read_training
from probes.records.summary import RunSummary, summarize_run
from probes.system.locks import is_being_written

MAX_DEPTH = 4
MAX_FOLDERS = 100_000

Kind = Literal["audit", "training", "sweep", "run"]
State = Literal["finished", "stopped_early", "running", "unfinished", "unreadable"]

_KINDS: dict[str, Kind] = {
    audit_files.MANIFEST: "audit",
    sweep_files.TRAINING_MANIFEST: "training",
    sweep_files.MANIFEST: "sweep",
    run_files.MANIFEST: "run",
}


@dataclass(frozen=True)
class ListedRun:
    """A training's episodes are its final checkpoint's. Only a finished one has a `score`."""

    path: str
    kind: Kind
    state: State
    benchmark: str | None = None
    condition: str | None = None
    split: str | None = None
    policy: str | None = None
    episodes: int | None = None
    planned: int | None = None
    score: float | None = None
    interval: tuple[float, float] | None = None
    top_score: int = 1
    official: bool | None = None
    problem: str | None = None


def list_runs(root: Path) -> list[ListedRun]:
    if not root.is_dir():
        raise InputError(f"{root} is not a folder. Give the one that holds your runs.")
    return [_describe(folder, kind) for folder, kind in _find(root)]


def _find(root: Path) -> Iterator[tuple[Path, Kind]]:
    """Runs, sweeps and trainings are listed once each. An audit's subfolders are listed too."""
    waiting = [(root, 0)]
    for _ in range(MAX_FOLDERS):
        if not waiting:
            return
        folder, depth = waiting.pop()
        try:
            kind = next((kind for name, kind in _KINDS.items() if (folder / name).exists()), None)
            if kind in (None, "audit") and depth < MAX_DEPTH:
                children = (path for path in folder.iterdir() if not path.name.startswith("."))
                waiting += [(p, depth + 1) for p in sorted(children, reverse=True) if p.is_dir()]
        except PermissionError:
            continue
        if kind:
            yield folder, kind
    raise InputError(f"{root} is over the limit of {MAX_FOLDERS:,} folders. Give one within it.")


def _describe(folder: Path, kind: Kind) -> ListedRun:
    listed = ListedRun(str(folder), kind, "running" if is_being_written(folder) else "unfinished")
    try:
        if kind == "audit":
            record = audit_files.read_audit(folder)
            state = "finished" if all(step.done for step in record.steps) else listed.state
            return replace(listed, state=state, benchmark=record.benchmark)
        if kind == "run":
            summary = summarize_run(run_files.read_run(folder))
            listed = _with_scores(listed, summary, read_run_table(folder).policy)
            if summary.sequential and not summary.complete:
                return replace(listed, state="stopped_early")
            return replace(listed, state="finished") if summary.complete else listed
        training = read_training(folder, folder.name)
        listed = replace(listed, benchmark=training.benchmark)
        if (sweep := training.summary) and sweep.checkpoints:
            if (last := sweep.checkpoints[-1]).step == sweep.final_step or kind == "sweep":
                listed = _with_scores(listed, last, training.final.table.policy)
            if sweep.complete:
                return replace(listed, state="finished")
        return listed
    except (InputError, OSError) as error:
        return replace(listed, state="unreadable", problem=str(error))


def _with_scores(listed: ListedRun, summary: RunSummary, policy: str | None) -> ListedRun:
    keys = ["benchmark", "condition", "split", "episodes", "planned", "top_score", "official"]
    keys += ["score", "interval"] * summary.complete  # The first episodes are no fair sample.
    return replace(listed, policy=policy, **{key: getattr(summary, key) for key in keys})
