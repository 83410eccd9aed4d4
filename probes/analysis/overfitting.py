"""What a policy loses when the test is redrawn or varied within its training distribution."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from probes.analysis.conclusions import BoundedGain, Conclusion, combine, combine_needs, conclude
from probes.analysis.drops import Drop, correct_drops, measure_drop
from probes.analysis.matching import Matched, differing_settings
from probes.analysis.sequential import match
from probes.envs import Condition, InputError
from probes.records.groups import by_suite, declared_conditions, known_benchmark
from probes.records.overfit import FORMAT, OFFICIAL
from probes.records.table import Table, notes_of
from probes.records.tasks import match_tasks
from probes.records.values import normalised_name
from probes.stats.margins import Need
from probes.system.sections import DEFAULT_TOLERANCE
from probes.system.text import counted

ROBUSTNESS = "robustness"  # What a condition outside the training distribution tests.

# These settings list a value for each task, and a condition may have only some of the tasks.
_PER_TASK_SETTINGS = ("suite", "horizon")


@dataclass(frozen=True)
class ConditionDrop(Drop):
    """Where scores run above 1, `complete` is the drop in the rate of reaching the top score.

    `significant` and `upper_bound` allow for the `errors` and `missing` episodes at their worst.
    """

    condition: str
    tests: str | None
    paired: bool
    complete: Drop | None
    p_adjusted: float
    significant: bool
    upper_bound: float
    errors: int
    missing: int
    conclusion: Conclusion
    need: Need | None


@dataclass(frozen=True)
class Overfitting:
    benchmark: str | None
    policy: str | None
    top_score: int
    alpha: float
    tolerance: float
    flagged: bool
    conclusion: Conclusion
    episodes_to_decide: int | None
    conditions: list[ConditionDrop]
    notes: list[str]
    written: list[str] = field(default_factory=list)
    format: int = FORMAT


def find_overfitting(
    tables: Sequence[Table],
    alpha: float,
    baseline: str = OFFICIAL,
    tolerance: float = DEFAULT_TOLERANCE,
) -> Overfitting:
    """`tables` are one policy's, and each names its condition. Drops are from `baseline`."""
    benchmark = known_benchmark(next(filter(None, (t.benchmark for t in tables)), None))
    if benchmark and baseline == OFFICIAL:
        baseline = benchmark.base_condition
    official, altered = _split(tables, baseline)
    notes = notes_of(tables)
    pairs = [_match(official, table, notes) for table in altered]
    rows = _test(pairs, alpha, tolerance)
    for name, values in differing_settings([official, *altered]).items():
        first, *others = (set(value.split(", ")) for value in values if value)
        only_fewer_tasks = name in _PER_TASK_SETTINGS and all(other <= first for other in others)
        if name != "condition" and not only_fewer_tasks:
            listed = "; ".join(dict.fromkeys(filter(None, values)))
            notes.append(f"The {name} differs too ({listed}), which can move a score by itself.")
    for table in tables:
        if (pending := int((~table.done).sum())) and not table.cut_short_by:
            episodes = counted(pending, f"{table.condition} episode")
            notes.append(f"INCOMPLETE: {episodes} still pending.")
        if errors := int(table.errored.sum()):
            episodes = counted(errors, f"{table.condition} episode")
            notes.append(f"{episodes} ended in error. Errors count in the score.")
    tests = [row for row in rows if row.tests != ROBUSTNESS]
    conclusion = combine(row.conclusion for row in tests)
    need = combine_needs(row.need for row in tests if row.conclusion != "cleared")
    return Overfitting(
        benchmark=official.benchmark,
        policy=official.policy,
        top_score=official.top_score,
        alpha=alpha,
        tolerance=tolerance,
        flagged=any(row.significant for row in tests),
        conclusion=conclusion,
        episodes_to_decide=need.episodes if need and conclusion == "inconclusive" else None,
        conditions=rows,
        notes=list(dict.fromkeys(notes)),
    )


def _split(tables: Sequence[Table], baseline: str) -> tuple[Table, list[Table]]:
    for what in ("policy", "benchmark"):
        names = list(dict.fromkeys(filter(None, (getattr(table, what) for table in tables))))
        if len(names) > 1:
            raise InputError(
                f"A drop is measured for one {what}, and these results have {len(names)} "
                f"({', '.join(names):.300}). Give only one, or choose it with --where COLUMN=VALUE."
            )
    sources = {
        (t.method_id, *tables[0].identity.changes(t.identity)): t.source
        for t in tables
        if t.method_id
    }
    if len(sources) > 1:
        raise InputError(
            f"{' and '.join(sources.values())} were run with different weights or settings of the "
            "policy. A drop is measured for one policy; `manipaudit compare` is for two."
        )
    seen: dict[str, Table] = {}
    for table in tables:
        name = normalised_name(str(table.condition))
        if (earlier := seen.setdefault(name, table)) is not table:
            raise InputError(
                f"{earlier.source} and {table.source} both hold the condition {name}. "
                "Give each condition once, and spell it in one way."
            )
    by_name = {str(table.condition): table for table in tables}
    if baseline not in by_name:
        raise InputError(
            f"None of the conditions ({', '.join(by_name):.300}) is {baseline}. "
            "Add its results, or name the one to compare with by --official NAME."
        )
    official = by_name.pop(baseline)
    if not by_name:
        raise InputError("These results have no altered condition. Add those of at least one.")
    return official, list(by_name.values())


@dataclass(frozen=True)
class _Pair:
    """`matched` has the altered side first, so that its difference is the drop.

    `lacks_tasks` says that the condition was run on only some of the official side's tasks.
    """

    condition: str
    tests: str | None
    matched: Matched
    complete: Drop | None
    lacks_tasks: bool


def _test(pairs: Sequence[_Pair], alpha: float, tolerance: float) -> list[ConditionDrop]:
    rows = []
    for pair, tested in zip(pairs, correct_drops([p.matched for p in pairs], alpha), strict=True):
        drop, significant = tested.measured, tested.significant
        gain = BoundedGain.of(pair.matched, alpha, tolerance)
        is_small = gain.is_small and not (pair.lacks_tasks or gain.is_too_low(drop.official))
        is_sure = not pair.matched.errors + pair.matched.missing
        most_official = drop.official if is_sure else pair.matched.bounds(1)[1]
        can_lose = significant or not gain.is_too_low(most_official)
        conclusion = conclude(significant, is_small) if can_lose else "not_tested"
        is_open = conclusion == "inconclusive" and not pair.lacks_tasks
        rows.append(
            ConditionDrop(
                **vars(drop),
                condition=pair.condition,
                tests=pair.tests,
                paired=pair.matched.paired,
                complete=pair.complete,
                p_adjusted=tested.p_adjusted,
                significant=significant,
                upper_bound=pair.matched.top_score if pair.lacks_tasks else gain.upper_bound,
                errors=pair.matched.errors,
                missing=pair.matched.missing,
                conclusion=conclusion,
                need=gain.need(alpha / 2 / len(pairs)) if is_open else None,
            )
        )
    return rows


def _match(official: Table, altered: Table, notes: list[str]) -> _Pair:
    benchmark = official.benchmark or altered.benchmark
    declared = declared_conditions(benchmark)
    known, base = (declared.get(str(table.condition)) for table in (altered, official))
    if known and base and known.tasks and base.tasks and set(known.tasks).isdisjoint(base.tasks):
        altered, official = by_suite(altered), by_suite(official)
        notes.append("The conditions have other tasks, so each suite's tasks are its samples.")
    if base is None:  # --official gave the user's own name for the official condition.
        official = replace(official, condition=OFFICIAL)
    if known is None:
        notes.append(f"{altered.condition} is not a condition that we know, so it is not paired.")
    paired = bool(known and known.paired and (base is None or base.paired))
    advice = "Results with another name for the condition are taken as unpaired."
    matched = match([altered, official], paired, advice)
    of_altered, of_official = matched.left_out
    if of_altered or (of_official and not (known and known.tasks)):
        notes.append(
            f"{altered.condition}: {of_official} official and {of_altered} altered episodes have "
            f"no counterpart{'' if paired else ' among the tasks'}, and are left out."
        )
    if matched.mixes_differ:
        notes.append(
            f"{altered.condition} has another mix of tasks. Each task weighs the same on both "
            "sides, so its two scores are not the plain means."
        )
    complete = None
    if official.top_score > 1:
        whole = [replace(t, score=t.score // t.top_score, top_score=1) for t in (altered, official)]
        complete = measure_drop(match(whole, paired))
    tests: str | None = known.overfitting if known and official.condition == OFFICIAL else None
    if (owner := known_benchmark(benchmark)) and owner.perturbations:
        tests = ROBUSTNESS
    if lacking := known and _count_lacking_tasks(official, altered, known):
        notes.append(
            f"{altered.condition} lacks {counted(lacking, 'task')}, and so clears nothing."
        )
    return _Pair(str(altered.condition), tests, matched, complete, bool(lacking))


def _count_lacking_tasks(official: Table, altered: Table, condition: Condition) -> int:
    """The official side's tasks that have this condition, and that the altered side leaves out."""
    labels, (planned, tried) = match_tasks([official, altered])
    lacking = {labels[task] for task in np.setdiff1d(planned, tried)}
    return len(lacking if condition.tasks is None else lacking & {*condition.tasks})
