"""The drop from a policy's usual score to its score after a change, and the tests of several."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from probes.analysis.matching import Matched
from probes.analysis.sequential import InRounds
from probes.envs import InputError
from probes.stats import drops
from probes.stats.permutation import holm, is_within

ONE_START = (
    "A paired drop needs two different starts. Give more episodes, or more tasks if a task's "
    "episodes all start alike."
)


@dataclass(frozen=True)
class Drop:
    """Official minus altered. `episodes` and `layouts` count those two sides, in that order."""

    official: float
    altered: float
    episodes: tuple[int, int]
    layouts: tuple[int, int]
    drop: float
    interval: tuple[float, float]
    clustered_interval: tuple[float, float] | None
    largest_drop: float
    p: float


@dataclass(frozen=True)
class TestedDrop:
    """`significant` allows for the errored and missing episodes at their worst."""

    measured: Drop
    p_adjusted: float
    significant: bool


def correct_drops(pairs: Sequence[Matched], alpha: float) -> list[TestedDrop]:
    """Two-sided tests with Holm's correction. Each pair has its altered side first."""
    measured = [measure_drop(pair) for pair in pairs]
    least = [
        measure_drop(pair.at_extreme(0)) if pair.errors + pair.missing else drop
        for pair, drop in zip(pairs, measured, strict=True)
    ]
    adjusted, at_worst = (holm([drop.p for drop in each]).tolist() for each in (measured, least))
    tested = []
    for i, pair in enumerate(pairs):
        is_drop = least[i].drop > 0 and not pair.is_partial
        significant = bool(is_drop and is_within(max(adjusted[i], at_worst[i]), alpha))
        tested.append(TestedDrop(measured[i], adjusted[i], significant))
    return tested


def measure_drop(matched: Matched) -> Drop:
    altered, official = matched.samples()
    gap = matched.difference(0, 1)
    interval, clustered = gap.interval, None
    p = min(1.0, 2 * min(gap.p_exact.value, matched.difference(1, 0).p_exact.value))
    repeats = official.repeats or altered.repeats
    if matched.paired and not isinstance(matched, InRounds):
        fall = replace(official, scores=official.scores - altered.scores)
        if fall.units < 2:
            raise InputError(ONE_START)
        interval = drops.paired_interval(fall.scores)
        if repeats:  # `p` is by layout already.
            clustered = drops.clustered_paired(fall, matched.top_score)
    elif repeats and not matched.paired:
        clustered = drops.clustered_unpaired(official, altered, matched.top_score)
        p = clustered.p
    return Drop(
        official=gap.candidate,
        altered=gap.baseline,
        episodes=(len(official.scores), len(altered.scores)),
        layouts=(official.units, altered.units),
        drop=round(gap.candidate - gap.baseline, 12),
        interval=interval,
        clustered_interval=clustered.interval if clustered else None,
        # The paper's paired interval has zero width if no pair disagrees, unlike `compare`'s.
        largest_drop=max(gap.interval[1], (clustered.interval if clustered else interval)[1]),
        p=p,
    )
