"""What a policy loses without each input, and whether it uses its instruction."""

import itertools
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from probes.analysis.conclusions import BoundedGain, Conclusion, combine_needs, conclude
from probes.analysis.drops import TestedDrop, correct_drops
from probes.analysis.matching import Matched
from probes.analysis.sequential import match
from probes.records.ablation import BLANK, FORMAT, SWAPPED, AblationRuns
from probes.records.departures import protocol_notes
from probes.records.readers.run_folder import run_table
from probes.records.run import Run
from probes.records.table import Table
from probes.stats.margins import Limit, Need, episodes_to_decide
from probes.stats.permutation import is_within

# `drop`: the score falls significantly. `no_drop`: it is shown to fall by less than the tolerance.
# `nothing_to_lose`: the unchanged score is so low that a small drop would say nothing.
Effect = Literal["drop", "no_drop", "nothing_to_lose", "inconclusive"]


@dataclass(frozen=True)
class InputDrop:
    """Unchanged minus changed, on the same starts. Under a swap, the score is the usual task's.

    `effect` and `upper_bound` allow for the `errors` and `missing` episodes at their worst.
    """

    input: str
    fill: str | None
    episodes: int
    unchanged: float
    changed: float
    drop: float
    interval: tuple[float, float]
    p_adjusted: float
    upper_bound: float
    errors: int
    missing: int
    repeats_layouts: bool
    effect: Effect
    need: Need | None


@dataclass(frozen=True)
class SwapDrop(InputDrop):
    """The shares of episodes that first reached the goal asked for, the usual one, or neither.

    `prefers` names the one that is reached significantly more often.
    """

    followed: float
    usual: float
    neither: float
    prefers: Literal["asked", "usual"] | None
    need_to_prefer: Need | None


@dataclass(frozen=True)
class NotRun:
    input: str
    reason: str


@dataclass(frozen=True)
class Ablations:
    """`conclusion` is flagged if the instruction is unused, and cleared if it is followed."""

    benchmark: str
    policy: str | None
    top_score: int
    alpha: float
    tolerance: float
    conclusion: Conclusion
    need: Need | None
    ablations: list[InputDrop]
    not_run: list[NotRun]
    notes: list[str]
    written: list[str] = field(default_factory=list)
    format: int = FORMAT


def find_ablations(runs: AblationRuns, alpha: float, tolerance: float) -> Ablations:
    """The unchanged run must have begun."""
    assert runs.unchanged is not None
    unchanged = run_table(runs.unchanged)
    usable, not_run = _sort_runs(runs)
    tables = [run_table(run) for run in usable.values()]
    pairs = [match([table, unchanged], paired=True) for table in tables]
    # The blank and the swap can each flag, so they share alpha.
    flag_alpha = alpha / max(1, len({BLANK, SWAPPED} & usable.keys()))
    rows = []
    for (name, run), pair, tested in zip(
        usable.items(), pairs, correct_drops(pairs, alpha), strict=True
    ):
        gain = BoundedGain.of(pair, flag_alpha if name == BLANK else alpha, tolerance)
        row = _describe(run, pair, tested, gain, alpha / 2 / len(pairs))
        rows.append(_with_goals(row, run, alpha, flag_alpha) if name == SWAPPED else row)
    conclusion, need = _conclude(rows)
    notes = protocol_notes(runs.unchanged.record.overrides)
    early = (t.rounds and row.episodes < len(t.task) for row, t in zip(rows, tables, strict=True))
    if stopped := [row.input for row in itertools.compress(rows, early)]:
        notes.append(f"These were stopped early, which inflates a drop: {', '.join(stopped)}.")
    return Ablations(
        benchmark=runs.record.benchmark,
        policy=unchanged.policy,
        top_score=unchanged.top_score,
        alpha=alpha,
        tolerance=tolerance,
        conclusion=conclusion,
        need=need,
        ablations=rows,
        not_run=not_run,
        notes=[*runs.record.notes, *notes, *unchanged.notes],
    )


def _sort_runs(runs: AblationRuns) -> tuple[dict[str, Run], list[NotRun]]:
    """A policy that only ever raised errors has shown nothing about that input."""
    assert runs.unchanged is not None
    usable, reasons = {}, dict(runs.record.not_run)
    for name, run in runs.changed.items():
        if run is None or len(run.outcomes.keys() & runs.unchanged.outcomes.keys()) < 2:
            reasons[name] = "Its run has not finished."
        elif all(outcome.status != "ok" for outcome in run.outcomes.values()):
            first = next(iter(run.outcomes.values()))
            reasons[name] = f"Every episode ended in an error, such as: {first.error:.300}"
        else:
            usable[name] = run
    return usable, [NotRun(*each) for each in reasons.items()]


def _describe(
    run: Run, pair: Matched, tested: TestedDrop, gain: BoundedGain, level: float
) -> InputDrop:
    """`level` is the one-sided alpha that a drop needs under the strictest of Holm's steps."""
    drop, ablation = tested.measured, _ablation_of(run)
    effect: Effect = "inconclusive"
    if gain.is_too_low(pair.bounds(1)[1]) and not tested.significant:
        effect = "nothing_to_lose"
    elif gain.is_small and not gain.is_too_low(drop.official):
        effect = "no_drop"
    elif tested.significant:
        effect = "drop"
    return InputDrop(
        input=ablation["input"],
        fill=ablation["fill"],
        episodes=drop.episodes[1],
        unchanged=drop.official,
        changed=drop.altered,
        drop=drop.drop,
        interval=pair.difference(0, 1).interval,
        p_adjusted=tested.p_adjusted,
        upper_bound=gain.upper_bound,
        errors=pair.errors,
        missing=pair.missing,
        repeats_layouts=pair.samples()[0].repeats,
        effect=effect,
        need=gain.need(level) if effect == "inconclusive" else None,
    )


def _with_goals(row: InputDrop, run: Run, alpha: float, flag_alpha: float) -> SwapDrop:
    """Each episode is a pair: whether it reached the usual goal, and whether the one asked for."""
    usual = run_table(run)
    goals = Matched([usual, _scored_by_the_goal_asked(usual, run)], paired=True)
    for_usual, for_asked = goals.at_extreme(0), goals.at_extreme(1)
    prefers: Literal["asked", "usual"] | None = None
    if is_within(for_asked.difference(1, 0).p_exact.value, flag_alpha):
        prefers = "usual"
    elif is_within(for_usual.difference(0, 1).p_exact.value, alpha):
        prefers = "asked"
    above, below = Limit(for_asked.gap(1, 0), 0, flag_alpha), Limit(for_usual.gap(1, 0), 0, alpha)
    shares, can_decide = goals.difference(0, 1), not (prefers or row.repeats_layouts)
    return SwapDrop(
        **vars(row),
        followed=shares.candidate,
        usual=shares.baseline,
        neither=round(1 - shares.candidate - shares.baseline, 12),
        prefers=prefers,
        need_to_prefer=episodes_to_decide(row.episodes, above, below) if can_decide else None,
    )


def _scored_by_the_goal_asked(table: Table, run: Run) -> Table:
    planned = ((task, i) for task, indices in run.record.plan.episodes.items() for i in indices)
    followed = [key in run.outcomes and bool(run.outcomes[key].followed) for key in planned]
    return replace(table, score=table.top_score * np.array(followed, np.int64))


def _conclude(rows: list[InputDrop]) -> tuple[Conclusion, Need | None]:
    """A drop under a blank instruction clears nothing: the policy never saw one in training."""
    blank = next((r for r in rows if r.input == BLANK and r.effect != "nothing_to_lose"), None)
    swap = next((row for row in rows if isinstance(row, SwapDrop)), None)
    if blank is None and swap is None:
        return "not_tested", None
    prefers = swap and swap.prefers
    is_unused = prefers == "usual" or (blank is not None and blank.effect == "no_drop")
    conclusion = conclude(is_unused, prefers == "asked")
    needs = [swap.need_to_prefer] if swap and swap.need_to_prefer else []
    if blank and blank.need and not blank.need.to_flag:  # Here the lack of a drop flags.
        needs.append(replace(blank.need, to_flag=True))
    return conclusion, combine_needs(needs) if conclusion == "inconclusive" else None


def _ablation_of(run: Run) -> dict[str, Any]:
    assert run.record.plan.ablation is not None
    return run.record.plan.ablation
