"""The final, best and cross-fitted scores of a training's checkpoints."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from probes.records import run as run_files
from probes.records import sweep as sweep_files
from probes.records.readers import our_folder, read_table
from probes.records.readers.columns import ReadOptions
from probes.records.run import Run, read_run
from probes.records.search import read_search
from probes.records.summary import FORMAT, RunSummary, summarize_run, summarize_table
from probes.records.sweep import SweepRecord
from probes.stats.scores import interval_by_layout
from probes.stats.search import Search
from probes.stats.selection import cross_fit
from probes.system.paths import expand_home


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
