"""What was run: each result's score, what went wrong, and where it came from."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from probes.records.departures import describe_overrides
from probes.records.results import Results, policy_names
from probes.records.statuses import OK
from probes.records.summary import summarize_table
from probes.report.document import Cell, Listing, Section
from probes.report.scores import SCORE_HEADINGS, group_tables, score_cells
from probes.system.files import flatten
from probes.system.text import counted

_MOST_PROBLEMS = 100
_LONGEST = 300


def score_tables(results: Sequence[Results]) -> list[Listing]:
    """A row for each, and on a robustness benchmark each one's scores by condition."""
    rows: list[Sequence[Cell]] = []
    by_condition: list[Listing] = []
    for result, policy in zip(results, policy_names(results), strict=True):
        table, summary = result.table, summarize_table(result.table)
        counts = f"{summary.episodes} of {summary.planned}", summary.errors
        scores = score_cells(summary, table.top_score)
        rows.append((result.name, *scores, *counts, policy, table.condition))
        if result.is_official:
            by_condition += group_tables(summary, result.name)
    headings = ["Results", *SCORE_HEADINGS, "Episodes", "Errors", "Policy", "Condition"]
    caption = "A training's row is its last evaluated checkpoint. Errors count in the score."
    return [Listing("scores", caption, headings, rows), *by_condition]


def problem_section(results: Sequence[Results]) -> Section:
    title, rows = (
        "Errors and pending episodes",
        [row for result in results for row in _problems(result)],
    )
    if not rows:
        episodes = sum(len(result.table.task) for result in results)
        return Section(title, [f"{counted(episodes, 'episode')} ended, and none in an error."])
    caption = (
        "An episode that ends in an error counts in the score. One that meets a fault of the "
        "machinery does not, and is tried again."
    )
    more = [f"Left out: {counted(len(rows) - _MOST_PROBLEMS, 'more row')}."] * (
        len(rows) > _MOST_PROBLEMS
    )
    headings = ["Results", "What", "Episodes", "First message"]
    return Section(title, [Listing("errors", caption, headings, rows[:_MOST_PROBLEMS], more)])


def _problems(results: Results) -> Iterator[Sequence[Cell]]:
    outcomes = results.run.outcomes.values() if results.run else ()
    for status, count in sorted(Counter(results.table.status.to_pylist()).items()):
        if status != OK:
            message = next((o.error for o in outcomes if o.status == status and o.error), None)
            yield results.name, status, count, message and message[:_LONGEST]
    if results.run and results.run.faults:
        yield results.name, "met a fault", len(results.run.faults), None


def provenance_section(results: Sequence[Results]) -> Section:
    """A row for each distinct value of each setting, with the results that have it."""
    holders: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for result in results:
        for key, value in _origin(result).items():
            holders[key][value].append(result.name)
    rows = [
        (key, value, _among(names, [result.name for result in results]))
        for key, values in holders.items()
        for value, names in values.items()
    ]
    caption = "As recorded when the episodes ran. Another tool's file may record less."
    return Section(
        "Provenance", [Listing("provenance", caption, ["Setting", "Value", "Results"], rows)]
    )


def _among(names: Sequence[str], everyone: Sequence[str]) -> str:
    others = [name for name in everyone if name not in set(names)]
    text = "; ".join(names) if len(names) <= len(others) else f"all but {'; '.join(others)}"
    return text[: 3 * _LONGEST] if others else "all"


def _origin(results: Results) -> dict[str, str]:
    known: dict[str, Any] = {"benchmark": results.table.benchmark, **results.table.settings}
    if results.run:
        record = results.run.record
        method = {key: value for key, value in results.method.items() if key != "model"}
        if isinstance(demos := method.get("trained_on"), dict):
            method["trained_on"] = {k: demos.get(k) for k in ("source", "condition", "demos")}
        if digest := method.pop("checkpoint_sha256", None):
            method["hash"] = f"{digest:.16}"
        extra = record.model_extra or {}
        known |= {
            "departures": describe_overrides(record.overrides) or "none",
            "commit of manipaudit": extra.get("commit") or "not recorded",
            "exact": extra.get("exact"),
            "begun": str(extra.get("created"))[:10],
            **{key: _listed(record.environment.get(key)) for key in ("hardware", "packages")},
            "resumed on another setup": f"{len(record.resumed_in)} times"
            if record.resumed_in
            else None,
            **{f"policy's {key}": _listed(value) for key, value in method.items()},
        }
    return {key: _listed(value) for key, value in known.items() if value not in (None, "")}


def _listed(value: Any) -> str:
    if isinstance(value, dict):
        known = {key: part for key, part in flatten(value).items() if part is not None}
        value = ", ".join(f"{key} {_listed(part)}" for key, part in known.items())
    text = "" if value is None else value if isinstance(value, str) else json.dumps(value)
    return text if len(text) <= _LONGEST else f"{text[:_LONGEST]}..."
