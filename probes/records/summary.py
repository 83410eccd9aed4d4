"""The scores of a run, a sweep or another tool's results, always recounted from the episodes."""

import json
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.compute as pc

from probes.records import run as run_files
from probes.records import sweep as sweep_files
from probes.records.effort import Effort, TimeSpent, summarize_effort, summarize_time
from probes.records.groups import find_groups
from probes.records.outcome import Outcome
from probes.records.readers import our_folder, read_table
from probes.records.readers.columns import ReadOptions
from probes.records.readers.run_folder import run_table
from probes.records.run import Run, Sequential, read_run
from probes.records.search import read_search
from probes.records.sweep import SweepRecord
from probes.records.table import Table
from probes.records.values import OK, PENDING
from probes.stats.intervals import score_interval
from probes.stats.search import Search
from probes.stats.selection import cross_fit
from probes.stats.wald import Integers
from probes.system.paths import expand_home
from probes.system.text import counted

FORMAT = 1

_LONGEST_VALUE = 200


@dataclass(frozen=True)
class Scored:
    """A mean score and its 95% interval. Both are None if there are no episodes."""

    episodes: int
    score: float | None
    interval: tuple[float, float] | None


@dataclass(frozen=True)
class TaskScore(Scored):
    task: str
    planned: int


@dataclass(frozen=True)
class GroupScore(Scored):
    """A `suite` or `condition` of None stands for all. `cost` is the mean safety cost."""

    suite: str | None
    condition: str | None
    cost: float | None


@dataclass(frozen=True)
class RunSummary(Scored):
    """docs/reference.md explains the fields. Those with a default are known only for our runs."""

    benchmark: str | None
    condition: str | None
    split: str | None
    method: str | None
    top_score: int
    planned: int
    attempted: int
    pending: int
    complete: bool
    errors: int
    statuses: dict[str, int]
    at_least: list[float | None]
    tasks: list[TaskScore]
    notes: list[str]
    official: bool | None = None
    overrides: dict[str, Any] = field(default_factory=dict)
    faults: int | None = None
    effort: Effort | None = None
    time: TimeSpent | None = None
    any_step_score: float | None = None
    sequential: Sequential | None = None
    groups: list[GroupScore] = field(default_factory=list)
    format: int = FORMAT


@dataclass(frozen=True, kw_only=True)
class CheckpointSummary(RunSummary):
    step: int


@dataclass(frozen=True)
class CheckpointScore:
    step: int
    score: float
    interval: tuple[float, float]


@dataclass(frozen=True)
class TaskBest:
    task: str
    step: int
    score: float


@dataclass(frozen=True)
class BestPerTask:
    score: float
    tasks: list[TaskBest]
    optimistic: bool = True  # Each task's checkpoint was picked on the episodes that score it.


@dataclass(frozen=True)
class CrossFitted:
    """`steps` has the checkpoint that was chosen for each fold."""

    score: float
    steps: list[int]
    interval: tuple[float, float]


@dataclass(frozen=True)
class SweepSummary:
    """The runs of a training's checkpoints. A score is None while pending episodes affect it."""

    complete: bool
    final: CheckpointScore | None
    best: CheckpointScore | None
    best_per_task: BestPerTask | None
    cross_fitted: CrossFitted | None
    final_step: int
    checkpoints: list[CheckpointSummary]
    unstarted_steps: list[int]
    episodes_played: int
    searched: bool  # Only the episodes that decide the best checkpoints were played.
    format: int = FORMAT

    @property
    def pending(self) -> int:
        return sum(run.pending for run in self.checkpoints)


Summary = RunSummary | SweepSummary


def summarize(path: str | os.PathLike[str], options: ReadOptions | None = None) -> Summary:
    """Summarise a run folder, a training folder or a file of results."""
    path, options = expand_home(path), options or ReadOptions()
    folder = our_folder(path, options)
    if folder is None:
        return summarize_table(read_table(path, options))
    if (folder / run_files.MANIFEST).exists():
        return summarize_run(read_run(folder))
    return read_sweep_summary(folder)


def read_sweep_summary(folder: Path) -> SweepSummary:
    record = sweep_files.read_sweep(folder)
    return summarize_sweep(folder, record, sweep_files.read_runs(folder, record))


def summarize_run(run: Run) -> RunSummary:
    table, outcomes = run_table(run), list(run.outcomes.values())
    summary = summarize_table(table)
    peaks = sum(o.peak_score for o in outcomes) / len(outcomes) if outcomes else None
    if run.record.searched and not summary.complete:  # Its hardest episodes estimate nothing.
        peaks = None
        tasks = [replace(task, score=None, interval=None) for task in summary.tasks]
        unknown = [None] * len(summary.at_least)
        summary = replace(summary, score=None, interval=None, tasks=tasks, at_least=list(unknown))
        summary = replace(summary, groups=[])
    return replace(
        summary,
        any_step_score=peaks,
        method=run.record.method.name,
        official=not (run.record.overrides or table.is_stopped),
        sequential=run.record.sequential,
        overrides=run.record.overrides,
        attempted=len(run.outcomes.keys() | run.faults.keys()),
        faults=run.faults.total(),
        notes=[*summary.notes, *_note_same_states(run), *_note_policy_faults(outcomes)],
        effort=summarize_effort(outcomes),
        time=summarize_time(outcomes),
    )


def summarize_table(table: Table) -> RunSummary:
    statuses = {row["values"]: row["counts"] for row in table.status.value_counts().to_pylist()}
    pending = statuses.pop(PENDING, 0)
    episodes, top = len(table.task) - pending, table.top_score
    planned, done, totals = (
        np.bincount(table.task, weights, len(table.tasks)).astype(int).tolist()
        for weights in (None, table.done, table.score)
    )
    overall = scored(sum(totals), episodes, top)
    by_task = [scored(total, count, top) for total, count in zip(totals, done, strict=True)]
    if notes := _note_repeats(table):
        layouts, finished = table.layout_numbers, table.done
        parts = [finished, *(finished & (table.task == i) for i in range(len(table.tasks)))]
        overall, *by_task = (scored_by_layout(table.score[p], layouts[p], top) for p in parts)
    return RunSummary(
        *overall,
        benchmark=table.benchmark,
        condition=table.condition,
        split=table.settings.get("split"),
        method=table.policy,
        top_score=top,
        planned=len(table.task),
        attempted=episodes,
        pending=pending,
        complete=table.is_complete,
        errors=episodes - statuses.get(OK, 0),
        statuses=dict(sorted(statuses.items())),
        at_least=[
            int((table.score >= least).sum()) / episodes if episodes else None
            for least in range(1, top + 1)
        ],
        tasks=[TaskScore(*by_task[i], str(task), planned[i]) for i, task in enumerate(table.tasks)],
        notes=[*table.notes, *notes],
        groups=list(_score_groups(table)),
    )


def _score_groups(table: Table) -> Iterator[GroupScore]:
    if not (groups := list(find_groups(table))):
        return
    layouts, done = table.layout_numbers, table.done
    for suite, condition, planned in groups:
        rows = planned & done
        scores = scored_by_layout(table.score[rows], layouts[rows], table.top_score)
        cost = None if table.cost is None else pc.mean(table.cost.filter(rows)).as_py()
        yield GroupScore(*scores, suite, condition, cost)


def summarize_sweep(folder: Path, record: SweepRecord, runs: dict[int, Run]) -> SweepSummary:
    checkpoints = [
        CheckpointSummary(**vars(summarize_run(run)), step=step) for step, run in runs.items()
    ]
    finished = [
        CheckpointScore(run.step, run.score, run.interval)
        for run in checkpoints
        if run.complete and run.score is not None and run.interval
    ]
    steps = sorted(sweep_files.expected_steps(folder, record))
    is_whole, search = len(finished) == len(steps), None
    if is_whole or (record.search and finished and finished[-1].step == steps[-1]):
        search = read_search(steps, runs)[0]
    complete = search is not None and search.next_turn() is None
    return SweepSummary(
        complete=complete,
        final=next((run for run in finished if run.step == record.final_step), None),
        best=max(finished, key=lambda run: (run.score, run.step)) if complete else None,
        best_per_task=_best_per_task(checkpoints) if is_whole else None,
        cross_fitted=_cross_fitted(search, steps) if search and complete else None,
        final_step=record.final_step,
        checkpoints=checkpoints,
        unstarted_steps=[step for step in steps if step not in runs],
        episodes_played=sum(run.episodes for run in checkpoints),
        searched=record.search and not is_whole,
    )


def scored(
    total: int, episodes: int, top_score: int
) -> tuple[int, float | None, tuple[float, float] | None]:
    """The fields of `Scored`."""
    if not episodes:
        return 0, None, None
    return episodes, total / episodes, score_interval(total, episodes, top_score)


def scored_by_layout(
    scores: Integers, layouts: Integers, top_score: int
) -> tuple[int, float | None, tuple[float, float] | None]:
    """The same, from (episodes,) arrays, with each layout as one unit in the interval."""
    if not len(scores):
        return 0, None, None
    return (
        len(scores),
        int(scores.sum()) / len(scores),
        interval_by_layout(scores, layouts, top_score),
    )


def interval_by_layout(scores: Integers, layouts: Integers, top_score: int) -> tuple[float, float]:
    if len(np.unique(layouts)) == len(scores):
        return score_interval(int(scores.sum()), len(scores), top_score)
    from probes.stats.drops import Sample  # scipy is slow to import, and seldom needed here.

    size = Sample.unweighted(scores, layouts).effective_size(top_score)
    return score_interval(float(scores.mean()) * size, size, top_score)


def describe_overrides(overrides: dict[str, Any]) -> str:
    """The overrides as they would be typed on the command line."""

    def typed(value: object) -> str:
        text = value if isinstance(value, str) else json.dumps(value, separators=(",", ":"))
        return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}..."

    return " ".join(f"{key}={typed(value)}" for key, value in overrides.items())


def _note_same_states(run: Run) -> list[str]:
    """Detect a bridged benchmark that ignores the episode index and always starts the same way."""
    outcomes = run.outcomes.values()
    drawn, states = (len({getattr(o, k) for o in outcomes}) for k in ("start_hash", "state_hash"))
    note = (
        f"{drawn} starts gave only {counted(states, 'distinct first state')}, so the "
        "interval is too narrow."
    )
    # On other benchmarks starts may rightly share a state, as CALVIN's chains do.
    return [note] if states < drawn and "benchmark.bridge" in run.record.overrides else []


def _note_policy_faults(outcomes: Sequence[Outcome]) -> Iterator[str]:
    errors = Counter(outcome.error for outcome in outcomes if outcome.status == "policy_error")
    for error, count in errors.most_common(1):
        yield f"The policy's most common error, in {counted(count, 'episode')}: {error!s:.300}"
    steps = sum(outcome.steps for outcome in outcomes)
    if (wild := sum(outcome.steps_out_of_range or 0 for outcome in outcomes)) > steps / 100:
        yield (
            f"{wild / steps:.0%} of the actions were far outside the action space. Check their "
            "scale, and that they have been unnormalised."
        )


def _note_repeats(table: Table) -> list[str]:
    layouts, episodes = table.count_layouts()
    note = (
        f"{episodes} episodes repeat {counted(layouts, 'layout')}, and the interval takes "
        "each as one unit."
    )
    return [note] if layouts < episodes else []


def _best_per_task(checkpoints: Sequence[CheckpointSummary]) -> BestPerTask:
    """Score each task at its own best checkpoint, as is done with one policy per task."""
    tasks = checkpoints[0].tasks
    picks = []
    for index, task in enumerate(tasks):
        score, step = max((run.tasks[index].score or 0.0, run.step) for run in checkpoints)
        picks.append(TaskBest(task.task, step, score))
    total = sum(round(pick.score * task.episodes) for pick, task in zip(picks, tasks, strict=True))
    return BestPerTask(total / checkpoints[0].episodes, picks)


def _cross_fitted(search: Search, steps: Sequence[int]) -> CrossFitted | None:
    if search.layouts.max() == 0:  # With one start, none is left to pick a checkpoint on.
        return None
    scores, picks = cross_fit(search.at_best, search.layouts)
    interval = interval_by_layout(scores, search.layouts, search.top_score)
    return CrossFitted(float(scores.mean()), [steps[pick] for pick in picks], interval)
