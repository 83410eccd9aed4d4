"""What a policy loses when the test is redrawn or varied within its training distribution."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from probes.analysis.comparison import Matched, differing_settings
from probes.envs import Condition, InputError, all_benchmarks
from probes.records.readers import read_tables
from probes.records.readers.columns import ReadOptions
from probes.records.run import MANIFEST
from probes.records.table import Table, notes_of
from probes.records.values import loosely
from probes.stats import drops
from probes.stats.permutation import holm, is_within

OFFICIAL = "official"
RESULT = "overfit.json"

# A condition may have fewer tasks than the official one, and so fewer of these.
_OF_TASKS = ("suite", "horizon")


def find_overfitting(
    tables: Sequence[Table], alpha: float, baseline: str = OFFICIAL
) -> dict[str, Any]:
    """`tables` are one policy's, and each names its condition. Drops are from `baseline`."""
    official, altered = _split(tables, baseline)
    notes = notes_of(tables)
    rows = [_find_drop(official, table, notes) for table in altered]
    for row, p in zip(rows, holm([row["p"] for row in rows]).tolist(), strict=True):
        row.update(p_adjusted=p, significant=bool(row["drop"] > 0 and is_within(p, alpha)))
    for name, values in differing_settings([official, *altered]).items():
        first, *others = (set(value.split(", ")) for value in values if value)
        if name != "condition" and not (name in _OF_TASKS and all(own <= first for own in others)):
            held = "; ".join(dict.fromkeys(filter(None, values)))
            notes.append(f"The {name} differs too ({held}), which can move a score by itself.")
    for table in tables:
        if pending := int((~table.done).sum()):
            notes.append(f"INCOMPLETE: {pending} {table.condition} episodes are pending.")
        if errors := int(table.errored.sum()):
            notes.append(f"{errors} {table.condition} episodes ended in errors, and are counted.")
    return {
        "benchmark": official.benchmark,
        "policy": official.policy,
        "top_score": official.top_score,
        "alpha": alpha,
        "flagged": any(row["significant"] for row in rows),
        "conditions": rows,
        "notes": list(dict.fromkeys(notes)),
    }


def read_conditions(path: Path, options: ReadOptions) -> list[Table]:
    """A file's conditions, a run's one, or those in a folder that `overfit` wrote."""
    path = path.parent if path.name == RESULT else path
    runs = sorted(path.glob(f"*/{MANIFEST}")) if (path / OFFICIAL / MANIFEST).exists() else [path]
    return [table for run in runs for table in read_tables(run, options)]


def name_conditions(tables: Sequence[Table], names: Sequence[str]) -> list[Table]:
    """Give `names`, in order, to the tables that have none."""
    unnamed = [table for table in tables if table.condition is None]
    if len(unnamed) != len(names):
        lacking = ", ".join(table.source for table in unnamed) or "none of these files"
        raise InputError(
            f"--condition names the results that have no condition column ({lacking}). "
            "Give it once for each, in order, as in --condition official --condition fresh."
        )
    given = iter(names)
    return [replace(table, condition=table.condition or next(given)) for table in tables]


def _split(tables: Sequence[Table], baseline: str) -> tuple[Table, list[Table]]:
    for what in ("policy", "benchmark"):
        held = list(dict.fromkeys(filter(None, (getattr(table, what) for table in tables))))
        if len(held) > 1:
            raise InputError(
                f"A drop is within one {what}, and these results have {len(held)} "
                f"({', '.join(held):.300}). Give one's, or choose it with --where COLUMN=VALUE."
            )
    if len(sources := {t.method_id: t.source for t in tables if t.method_id}) > 1:
        raise InputError(
            f"{' and '.join(sources.values())} were run with different weights or settings of the "
            "policy. A drop is within one policy; `manipaudit compare` is for two."
        )
    seen: dict[str, Table] = {}
    for table in tables:
        name = loosely(str(table.condition))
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


def _find_drop(official: Table, altered: Table, notes: list[str]) -> dict[str, Any]:
    benchmark = official.benchmark or altered.benchmark
    known, base = (_look_up(table.condition, benchmark) for table in (altered, official))
    if base is None:  # The user has said that this is their name for it.
        official = replace(official, condition=OFFICIAL)
    if known is None:
        notes.append(f"{altered.condition} is not a condition that we know, so it is not paired.")
    paired = bool(known and known.paired and (base is None or base.paired))
    advice = "Results with another name for the condition are taken as unpaired."
    matched = Matched([altered, official], paired, advice)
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
        complete = _measure(Matched(whole, paired))
    return {
        "condition": altered.condition,
        "tests": known.overfitting if known and official.condition == OFFICIAL else None,
        "paired": paired,
        **_measure(matched),
        "complete": complete,
    }


def _measure(matched: Matched) -> dict[str, Any]:
    """`matched` has the altered side first, so that its difference is the drop."""
    altered, official = matched.samples()
    found = matched.difference(0, 1)
    interval, clustered = found.interval, None
    p = min(1.0, 2 * min(found.p_exact.value, matched.difference(1, 0).p_exact.value))
    repeats = any(sample.units < len(sample.scores) for sample in (official, altered))
    if matched.paired:
        fall = replace(official, scores=official.scores - altered.scores)
        if fall.units < 2:
            raise InputError("A paired drop needs two different starts. Give more episodes.")
        interval = drops.paired_interval(fall.scores)
        clustered = drops.clustered_paired(fall) if repeats else None  # `p` flips whole layouts.
    elif repeats:
        clustered = drops.clustered_unpaired(official, altered, matched.top_score)
        p = clustered.p
    return {
        "official": found.candidate,
        "altered": found.baseline,
        "episodes": [len(official.scores), len(altered.scores)],
        "layouts": [official.units, altered.units],
        "drop": round(found.candidate - found.baseline, 12),
        "interval": list(interval),
        "clustered_interval": clustered and list(clustered.interval),
        # The paper's paired interval has no width where no pair disagrees, and `compare`'s does.
        "largest_drop": max(found.interval[1], (clustered.interval if clustered else interval)[1]),
        "p": p,
    }


def _look_up(name: str | None, benchmark: str | None) -> Condition | None:
    """By its name alone where the benchmark is unknown, as a name means the same on all."""
    protocols = [known.protocol for known in all_benchmarks()]
    own = [protocol for protocol in protocols if protocol.benchmark == benchmark] or protocols
    return next((c for protocol in own for c in protocol.conditions if c.name == name), None)
