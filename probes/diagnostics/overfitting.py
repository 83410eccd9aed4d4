"""What a policy loses when the test is redrawn or varied within its training distribution."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from probes.diagnostics.comparison import Matched, differing_settings
from probes.envs import Condition, InputError, all_benchmarks
from probes.records.readers import read_tables
from probes.records.readers.columns import ReadOptions
from probes.records.run import MANIFEST
from probes.records.table import Table, notes_of
from probes.stats import drops
from probes.stats.flips import holm, is_within

OFFICIAL = "official"

# A condition is run on its own tasks, for which these may differ from the whole benchmark's.
_NOT_SETTINGS = ("condition", "suite", "horizon")


def find_overfitting(tables: Sequence[Table], alpha: float) -> dict[str, Any]:
    """`tables` are one policy's, and each names its condition."""
    official, altered = _split(tables)
    notes = notes_of(tables)
    rows = [_find_drop(official, table, notes) for table in altered]
    for row, p in zip(rows, holm([row["p"] for row in rows]).tolist(), strict=True):
        row.update(p_adjusted=p, significant=bool(row["drop"] > 0 and is_within(p, alpha)))
    for name, values in differing_settings(tables).items():
        if name not in _NOT_SETTINGS:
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
    runs = sorted(path.glob(f"*/{MANIFEST}")) if (path / OFFICIAL / MANIFEST).exists() else [path]
    return [table for run in runs for table in read_tables(run, options)]


def name_conditions(tables: Sequence[Table], names: Sequence[str], official: str) -> list[Table]:
    """Give `names`, in order, to the tables that have none, and call `official` by our word."""
    unnamed = [table for table in tables if table.condition is None]
    if len(unnamed) != len(names):
        lacking = ", ".join(table.source for table in unnamed) or "none of these files"
        raise InputError(
            f"--condition names the results that have no condition column ({lacking}). "
            "Give it once for each, in order, as in --condition official --condition fresh."
        )
    given = iter(names)
    named = [replace(table, condition=table.condition or next(given)) for table in tables]
    if official not in (held := [str(table.condition) for table in named]):
        raise InputError(
            f"None of the conditions ({', '.join(dict.fromkeys(held)):.300}) is {official}. "
            "Add its results, or name the one to compare with by --official NAME."
        )
    return [replace(t, condition=OFFICIAL) if t.condition == official else t for t in named]


def _split(tables: Sequence[Table]) -> tuple[Table, list[Table]]:
    for what in ("policy", "benchmark"):
        held = list(dict.fromkeys(filter(None, (getattr(table, what) for table in tables))))
        if len(held) > 1:
            raise InputError(
                f"A drop is within one {what}, and these results have {len(held)} "
                f"({', '.join(held):.300}). Give one's, or choose it with --where COLUMN=VALUE."
            )
    by_name: dict[str | None, Table] = {}
    for table in tables:
        if (earlier := by_name.setdefault(table.condition, table)) is not table:
            raise InputError(
                f"{earlier.source} and {table.source} both hold the condition {table.condition}. "
                "Give each condition once."
            )
    official = by_name.pop(OFFICIAL)
    if not by_name:
        raise InputError("These results have no altered condition. Add those of at least one.")
    return official, list(by_name.values())


def _find_drop(official: Table, altered: Table, notes: list[str]) -> dict[str, Any]:
    known = _look_up(altered.condition, official.benchmark or altered.benchmark)
    paired = bool(known and known.paired)
    if known is None:
        notes.append(f"{altered.condition} is not a condition that we know, so it is not paired.")
    advice = "Results with another name for the condition are taken as unpaired."
    matched = Matched([altered, official], paired, advice)
    if paired:
        notes += [note for note in matched.notes if "left out" in note]
    found = _measure(matched, official.top_score)
    if not paired and matched.mixes_differ:
        notes.append(
            f"{altered.condition} has another mix of tasks. Both sides are weighted alike."
        )
    complete = None
    if official.top_score > 1:
        whole = [replace(t, score=t.score // t.top_score, top_score=1) for t in (altered, official)]
        complete = _measure(Matched(whole, paired), 1)
    return {
        "condition": altered.condition,
        "tests": known and known.overfitting,
        "paired": paired,
        **found,
        "complete": complete,
    }


def _measure(matched: Matched, top_score: int) -> dict[str, Any]:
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
        clustered = drops.clustered_unpaired(official, altered, top_score)
        p = clustered.p
    return {
        "official": found.candidate,
        "altered": found.baseline,
        "episodes": [len(official.scores), len(altered.scores)],
        "layouts": [official.units, altered.units],
        "drop": round(found.candidate - found.baseline, 12),
        "interval": list(interval),
        "clustered_interval": clustered and list(clustered.interval),
        "p": p,
    }


def _look_up(name: str | None, benchmark: str | None) -> Condition | None:
    """By its name alone where the benchmark is unknown, as a name means the same on all."""
    protocols = [known.protocol for known in all_benchmarks()]
    own = [protocol for protocol in protocols if protocol.benchmark == benchmark] or protocols
    return next((c for protocol in own for c in protocol.conditions if c.name == name), None)
