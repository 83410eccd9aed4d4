"""The scores of a run or of another tool's results, always recounted from the episodes."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow.compute as pc

from probes.records.effort import Effort, TimeSpent, summarize_effort, summarize_time
from probes.records.groups import find_groups
from probes.records.outcome import Outcome
from probes.records.readers.run_folder import run_table
from probes.records.run import Run, Sequential
from probes.records.statuses import OK, PENDING
from probes.records.table import Table
from probes.stats.scores import Scored, scored, scored_by_layout
from probes.system.text import counted

FORMAT = 1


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
        notes=[*summary.notes, *_note_policy_faults(outcomes)],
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
        **vars(overall),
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
        tasks=[
            TaskScore(**vars(by_task[i]), task=str(task), planned=planned[i])
            for i, task in enumerate(table.tasks)
        ],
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
        yield GroupScore(**vars(scores), suite=suite, condition=condition, cost=cost)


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
