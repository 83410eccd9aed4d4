"""Summaries of runs and sweeps, always worked out afresh from the outcomes."""

import os
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from probes.envs import InputError
from probes.files import expand_home
from probes.records import run as run_files
from probes.records import sweep as sweep_files
from probes.records.run import Run, read_run
from probes.stats.intervals import score_interval

FORMAT = 1

Summary = dict[str, Any]


def summarize(path: str | os.PathLike[str]) -> Summary:
    """Summarise a run folder, or a folder of evaluated checkpoints. See docs/reference.md."""
    folder = expand_home(path)
    if not folder.exists():
        raise InputError(f"{folder} does not exist. Give a run folder or a training folder.")
    if folder.name in (run_files.MANIFEST, run_files.OUTCOMES, run_files.SUMMARY):
        folder = folder.parent
    if (folder / run_files.MANIFEST).exists():
        return summarize_run(read_run(folder))
    if (folder / sweep_files.MANIFEST).exists():
        return _summarize_sweep(folder)
    if (folder / "training.json").exists():
        raise InputError(
            f"No checkpoint in {folder} has been evaluated yet. Give its train command again."
        )
    raise InputError(
        f"Found no {run_files.MANIFEST} or {sweep_files.MANIFEST} in {folder}. "
        "Give a folder that `manipaudit eval` or `manipaudit train` wrote."
    )


def summarize_run(run: Run) -> Summary:
    plan, top_score = run.record.plan, run.record.protocol.top_score
    outcomes = run.outcomes.values()
    planned = sum(len(indices) for indices in plan.episodes.values())
    statuses = Counter(outcome.status for outcome in outcomes)
    scores = defaultdict(list)
    for outcome in outcomes:
        scores[outcome.task].append(outcome.score)
    return {
        "format": FORMAT,
        "benchmark": plan.benchmark,
        "condition": plan.condition,
        "split": plan.split,
        "method": run.record.method.name,
        "official": not run.record.overrides,
        "overrides": run.record.overrides,
        "top_score": top_score,
        "planned": planned,
        "attempted": len(run.outcomes.keys() | run.faults.keys()),
        "pending": planned - len(outcomes),
        "complete": planned == len(outcomes),
        "errors": len(outcomes) - statuses["ok"],
        "statuses": dict(sorted(statuses.items())),
        "faults": run.faults.total(),
        **_scored([outcome.score for outcome in outcomes], top_score),
        "tasks": [
            {"task": task, "planned": len(indices), **_scored(scores[task], top_score)}
            for task, indices in plan.episodes.items()
        ],
    }


def _scored(scores: Sequence[int], top_score: int) -> Summary:
    return {
        "episodes": len(scores),
        "score": sum(scores) / len(scores) if scores else None,
        "interval": list(score_interval(scores, top_score)) if scores else None,
    }


def _summarize_sweep(folder: Path) -> Summary:
    """Name no final or best score that outcomes still to come could change."""
    record = sweep_files.read_sweep(folder)
    runs = sweep_files.read_runs(folder, record)
    checkpoints = [{"step": step, **summarize_run(run)} for step, run in runs.items()]
    finished = [checkpoint for checkpoint in checkpoints if checkpoint["complete"]]
    complete = len(finished) == len(record.checkpoints)
    final = next((c for c in finished if c["step"] == record.final_step), None)
    best = max(finished, key=lambda c: (c["score"], c["step"])) if complete else None
    return {
        "format": FORMAT,
        "complete": complete,
        "final": _headline(final),
        "best": _headline(best),
        "final_step": record.final_step,
        "checkpoints": checkpoints,
        "unstarted_steps": sorted({c.step for c in record.checkpoints} - runs.keys()),
    }


def _headline(checkpoint: Summary | None) -> Summary | None:
    return checkpoint and {key: checkpoint[key] for key in ("step", "score", "interval")}
