"""Summaries of runs, sweeps and other tools' results, always worked out afresh."""

import json
import os
from pathlib import Path
from typing import Any

import numpy as np

from probes.paths import expand_home
from probes.records import run as run_files
from probes.records import sweep as sweep_files
from probes.records.effort import summarize_effort, summarize_time
from probes.records.pairing import line_up
from probes.records.readers import our_folder, read_table
from probes.records.readers.columns import ReadOptions
from probes.records.readers.run_folder import run_table
from probes.records.run import Run, read_run
from probes.records.sweep import SweepRecord
from probes.records.table import Table
from probes.records.values import OK, PENDING
from probes.stats.intervals import score_interval
from probes.stats.selection import cross_fit

FORMAT = 1

_LONGEST_VALUE = 200

Summary = dict[str, Any]


def summarize(path: str | os.PathLike[str]) -> Summary:
    """Summarise a run folder, a training folder or a file of results. See docs/reference.md."""
    return summarize_path(expand_home(path), ReadOptions())


def summarize_path(path: Path, options: ReadOptions) -> Summary:
    folder = our_folder(path, options)
    if folder is None:
        return summarize_table(read_table(path, options))
    if (folder / run_files.MANIFEST).exists():
        return summarize_run(read_run(folder))
    record = sweep_files.read_sweep(folder)
    return summarize_sweep(folder, record, sweep_files.read_runs(folder, record))


def summarize_run(run: Run) -> Summary:
    summary, peaks = summarize_table(run_table(run)), [o.peak_score for o in run.outcomes.values()]
    return {
        **summary,
        "any_step_score": sum(peaks) / len(peaks) if peaks else None,
        "method": run.record.method.name,
        "official": not run.record.overrides,
        "overrides": run.record.overrides,
        "attempted": len(run.outcomes.keys() | run.faults.keys()),
        "faults": run.faults.total(),
        "notes": summary["notes"] + _note_same_states(run),
        "effort": summarize_effort(list(run.outcomes.values())),
        "time": summarize_time(list(run.outcomes.values())),
    }


def summarize_table(table: Table) -> Summary:
    """What only a run folder of ours records is null."""
    statuses = {row["values"]: row["counts"] for row in table.status.value_counts().to_pylist()}
    pending = statuses.pop(PENDING, 0)
    episodes = len(table.task) - pending
    planned, done, totals = (
        np.bincount(table.task, weights, len(table.tasks)).astype(int).tolist()
        for weights in (None, table.done, table.score)
    )
    return {
        "format": FORMAT,
        "benchmark": table.benchmark,
        "condition": table.condition,
        "split": table.settings.get("split"),
        "method": table.policy,
        "official": None,
        "overrides": {},
        "top_score": table.top_score,
        "planned": len(table.task),
        "attempted": episodes,
        "pending": pending,
        "complete": not pending,
        "errors": episodes - statuses.get(OK, 0),
        "statuses": dict(sorted(statuses.items())),
        "faults": None,
        "effort": None,
        "time": None,
        "any_step_score": None,
        **scored(sum(totals), episodes, table.top_score),
        "at_least": [
            int((table.score >= least).sum()) / episodes if episodes else None
            for least in range(1, table.top_score + 1)
        ],
        "tasks": [
            {
                "task": str(task),
                "planned": planned[i],
                **scored(totals[i], done[i], table.top_score),
            }
            for i, task in enumerate(table.tasks)
        ],
        "notes": [*table.notes, *_note_repeats(table)],
    }


def scored(total: int, episodes: int, top_score: int) -> Summary:
    return {
        "episodes": episodes,
        "score": total / episodes if episodes else None,
        "interval": list(score_interval(total, episodes, top_score)) if episodes else None,
    }


def describe_overrides(overrides: dict[str, Any]) -> str:
    """As they would be typed."""

    def typed(value: object) -> str:
        text = value if isinstance(value, str) else json.dumps(value, separators=(",", ":"))
        return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}..."

    return " ".join(f"{key}={typed(value)}" for key, value in overrides.items())


def _note_same_states(run: Run) -> list[str]:
    """Starts that were drawn apart and yet are one, as where a bridged class ignores the index."""
    outcomes = run.outcomes.values()
    drawn, states = (len({getattr(o, k) for o in outcomes}) for k in ("start_hash", "state_hash"))
    note = (
        f"{drawn} starts gave only {states} different first states, so the interval is too narrow."
    )
    # Elsewhere a start may be more than a state: CALVIN's chains share theirs.
    return [note] if states < drawn and "benchmark.bridge" in run.record.overrides else []


def _note_repeats(table: Table) -> list[str]:
    layouts, episodes = table.count_layouts()
    note = (
        f"{episodes} episodes repeat {layouts} layouts, and the interval takes them as independent."
    )
    return [note] if layouts < episodes else []


def summarize_sweep(folder: Path, record: SweepRecord, runs: dict[int, Run]) -> Summary:
    """Name no final or best score that outcomes still to come could change."""
    checkpoints = [{"step": step, **summarize_run(run)} for step, run in runs.items()]
    finished = [checkpoint for checkpoint in checkpoints if checkpoint["complete"]]
    steps = sweep_files.expected_steps(folder, record)
    complete = len(finished) == len(steps)
    final = next((c for c in finished if c["step"] == record.final_step), None)
    best = max(finished, key=lambda c: (c["score"], c["step"])) if complete else None
    return {
        "format": FORMAT,
        "complete": complete,
        "final": _headline(final),
        "best": _headline(best),
        "best_per_task": _best_per_task(finished) if complete else None,
        "cross_fitted": _cross_fitted(runs) if complete else None,
        "final_step": record.final_step,
        "checkpoints": checkpoints,
        "unstarted_steps": sorted(steps - runs.keys()),
    }


def _best_per_task(checkpoints: list[Summary]) -> Summary:
    """Each task at its own best checkpoint, as where every task has a policy of its own."""
    by_task = zip(
        *([{**t, "step": c["step"]} for t in c["tasks"]] for c in checkpoints), strict=True
    )
    picks = [max(tries, key=lambda task: (task["score"], task["step"])) for tries in by_task]
    total = sum(round(task["score"] * task["episodes"]) for task in picks)
    return {
        "score": total / sum(task["episodes"] for task in picks),
        "tasks": [{key: task[key] for key in ("task", "step", "score")} for task in picks],
    }


def _cross_fitted(runs: dict[int, Run]) -> Summary | None:
    lined_up = line_up([run_table(run) for run in runs.values()])
    if lined_up.layout.max() == 0:  # Nothing is left to pick a checkpoint on.
        return None
    score, picks = cross_fit(lined_up.scores, lined_up.layout)
    return {"score": score, "steps": [list(runs)[pick] for pick in picks]}


def _headline(checkpoint: Summary | None) -> Summary | None:
    return checkpoint and {key: checkpoint[key] for key in ("step", "score", "interval")}
