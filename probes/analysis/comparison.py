"""Whether one policy is better than another, from their episodes."""

import math
from dataclasses import dataclass

import numpy as np

from probes.analysis.matching import UNPAIR, Matched, Side, count_once, differing_settings
from probes.analysis.sequential import InRounds, match
from probes.envs import InputError
from probes.records.seeds import repeat_seeds
from probes.records.table import LAYOUT_KINDS, Table
from probes.stats.difference import Difference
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
class SeedsTest:
    """Each side's score for each of its training seeds, and Welch's one-sided p."""

    baseline: list[float]
    candidate: list[float]
    p: float


@dataclass(frozen=True)
class Comparison:
    """`bounds` is the difference with errored and missing episodes at their worst and best.

    A gain is significant only if it stays so with those episodes at their worst, and `significant`
    also needs the test over `seeds`. It is `undecided` if they could make it either.
    """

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
    significant: bool
    undecided: bool
    unfinished: bool
    errors: int
    missing: int
    seeds: SeedsTest | None
    in_rounds: bool = False  # `p_exact` is that of the test for stopping early.


def compare(
    baseline: Table, candidate: Table, paired: bool, alpha: float, in_rounds: bool = False
) -> Comparison:
    """With `in_rounds`, a run under `stop_early` gets the test that it was stopped by."""
    tables = line_up_seeds(baseline, candidate) if paired else [baseline, candidate]
    matched = match(tables, paired) if in_rounds else Matched(tables, paired)
    worst, best = matched.at_extreme(0), matched.at_extreme(1)
    gain, (old, new) = matched.difference(0, 1), matched.sides
    (old_worst, old_best), (new_worst, new_best) = matched.bounds(0), matched.bounds(1)
    is_one_to_one = paired and baseline.seeds == candidate.seeds
    moves = np.sign(new.score - old.score)[old.used] if is_one_to_one else None
    least, most = (gain if each is matched else each.difference(0, 1) for each in (worst, best))
    bounds = new_worst - old_best, new_best - old_worst
    if not (paired or matched.is_partial):  # The same tasks and weights as in the tests.
        bounds = least.candidate - least.baseline, most.candidate - most.baseline
    wald, least_wald, notes = gain, least, matched.notes
    if paired and not is_one_to_one:  # The Wald test would take the copies for more episodes.
        unpaired = Matched([baseline, candidate], paired=False)
        wald, least_wald = (each.difference(0, 1) for each in (unpaired, unpaired.at_extreme(0)))
        if matched.left_out != unpaired.left_out:
            notes = [*notes, "The Wald test is the unpaired one, and does use those episodes."]

    def is_significant(case: Matched, difference: Difference) -> bool:
        return bool(is_within(case.joint_p(0, 1, difference), alpha))

    is_whole = not matched.is_partial
    significant = is_whole and is_significant(matched, gain) and is_significant(worst, least)
    is_open = matched.is_partial
    if isinstance(matched, InRounds) and not matched.ended:  # It was stopped for another question.
        is_open = not is_within(best.difference(1, 0).p_exact.value, alpha)
    return Comparison(
        paired=paired,
        top_score=matched.top_score,
        alpha=alpha,
        baseline=_describe(baseline, tables[0], old, gain.baseline),
        candidate=_describe(candidate, tables[1], new, gain.candidate),
        difference=round(gain.candidate - gain.baseline, 12),
        interval=gain.by_layout or gain.interval,
        z=wald.z if math.isfinite(wald.z) else None,
        p_wald=wald.p_wald,
        p_exact=gain.p_exact.value,
        draws=gain.p_exact.draws,
        significant_wald=is_whole and max(wald.p_wald, least_wald.p_wald) < alpha,
        significant_exact=is_whole
        and bool(is_within(max(gain.p_exact.value, least.p_exact.value), alpha)),
        wins=None if moves is None else int((moves > 0).sum()),
        losses=None if moves is None else int((moves < 0).sum()),
        bounds=(round(bounds[0], 12), round(bounds[1], 12)),
        tasks=_by_task(matched),
        differences=[
            SettingDifference(name, *values)
            for name, values in differing_settings([baseline, candidate]).items()
        ],
        notes=notes,
        significant=significant,
        undecided=not significant and (is_open or is_significant(best, most)),
        unfinished=not (isinstance(matched, InRounds) or all(t.is_complete for t in tables)),
        errors=int(baseline.errored.sum() + candidate.errored.sum()),
        missing=matched.missing,
        seeds=_test_seeds(matched),
        in_rounds=isinstance(matched, InRounds),
    )


def line_up_seeds(baseline: Table, candidate: Table, advice: str = UNPAIR) -> list[Table]:
    """Tables that pair even if they hold different numbers of training seeds."""
    if baseline.seeds == candidate.seeds:
        return [baseline, candidate]
    for table in (baseline, candidate):
        if table.seeds > 1 and not table.starts.keys() & LAYOUT_KINDS:
            raise InputError(
                f"The seeds of {table.source} do not share their starts, so they cannot be paired "
                f"with another number of seeds. {advice}"
            )
    count = math.lcm(baseline.seeds, candidate.seeds)
    return [repeat_seeds(table, count) for table in (baseline, candidate)]


def _test_seeds(matched: Matched) -> SeedsTest | None:
    p = matched.seeds_test(0, 1)
    old, new = (side.seed_means() for side in matched.sides)
    return None if p is None else SeedsTest(old, new, p)


def _describe(table: Table, repeated: Table, side: Side, score: float) -> ComparedPolicy:
    """`side` was made from `repeated`, which may hold several copies of `table`."""
    errors = int(table.errored.sum())
    used, unsure = (count_once(repeated, int(mask.sum())) for mask in (side.used, side.unsure))
    return ComparedPolicy(table.source, table.policy, score, used, errors, unsure - errors)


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
