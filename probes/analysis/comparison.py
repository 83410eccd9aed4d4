"""Whether one policy is better than another, from their episodes."""

import math
from dataclasses import dataclass

import numpy as np

from probes.analysis.matching import Matched, Side, differing_settings
from probes.records.table import Table
from probes.stats.permutation import is_within


@dataclass(frozen=True)
class ComparedPolicy:
    source: str
    policy: str | None
    score: float
    episodes: int
    errors: int
    missing: int


@dataclass(frozen=True)
class TaskDifference:
    task: str
    baseline: float
    candidate: float
    difference: float


@dataclass(frozen=True)
class SettingDifference:
    setting: str
    baseline: str | None
    candidate: str | None


@dataclass(frozen=True)
class Comparison:
    """`bounds` is the difference with errored and missing episodes at their worst and best."""

    paired: bool
    top_score: int
    alpha: float
    baseline: ComparedPolicy
    candidate: ComparedPolicy
    difference: float
    interval: tuple[float, float]
    z: float | None
    p_wald: float
    p_exact: float
    draws: int | None
    significant_wald: bool
    significant_exact: bool
    wins: int | None
    losses: int | None
    bounds: tuple[float, float]
    tasks: list[TaskDifference]
    differences: list[SettingDifference]
    notes: list[str]


def compare(baseline: Table, candidate: Table, paired: bool, alpha: float) -> Comparison:
    matched = Matched([baseline, candidate], paired)
    gain, (old, new) = matched.difference(0, 1), matched.sides
    (old_worst, old_best), (new_worst, new_best) = (s.bounds(matched.top_score) for s in (old, new))
    moves = np.sign(new.score - old.score)[old.used] if paired else None
    return Comparison(
        paired=paired,
        top_score=matched.top_score,
        alpha=alpha,
        baseline=_describe(baseline, old, gain.baseline),
        candidate=_describe(candidate, new, gain.candidate),
        difference=round(gain.candidate - gain.baseline, 12),
        interval=gain.interval,
        z=gain.z if math.isfinite(gain.z) else None,
        p_wald=gain.p_wald,
        p_exact=gain.p_exact.value,
        draws=gain.p_exact.draws,
        significant_wald=gain.p_wald < alpha,
        significant_exact=bool(is_within(gain.p_exact.value, alpha)),
        wins=None if moves is None else int((moves > 0).sum()),
        losses=None if moves is None else int((moves < 0).sum()),
        bounds=(round(new_worst - old_best, 12), round(new_best - old_worst, 12)),
        tasks=_by_task(matched),
        differences=[
            SettingDifference(name, *values)
            for name, values in differing_settings([baseline, candidate]).items()
        ],
        notes=matched.notes,
    )


def _describe(table: Table, side: Side, score: float) -> ComparedPolicy:
    errors = int(table.errored.sum())
    missing = int(side.unsure.sum()) - errors
    return ComparedPolicy(table.source, table.policy, score, int(side.used.sum()), errors, missing)


def _by_task(matched: Matched) -> list[TaskDifference]:
    (old_counts, old_totals), (new_counts, new_totals) = (
        [
            np.bincount(side.task[side.used], weights, len(matched.tasks)).tolist()
            for weights in (None, side.score[side.used])
        ]
        for side in matched.sides
    )
    rows = []
    for index, task in enumerate(matched.tasks):
        if old_counts[index]:
            old, new = old_totals[index] / old_counts[index], new_totals[index] / new_counts[index]
            rows.append(TaskDifference(task, old, new, round(new - old, 12)))
    return rows
