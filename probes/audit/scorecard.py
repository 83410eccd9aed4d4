"""The four diagnostics' verdicts, in sentences. What did not run, or did not end, never passes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from probes.analysis.overfitting import find_overfitting
from probes.analysis.printed import format_gap, format_score
from probes.analysis.proximity import MEASURES, corrected_p
from probes.audit.evidence import Check, Evidence
from probes.audit.gains import Gain, find_gains
from probes.audit.solvability import check_near, check_shortcut, describe_controls
from probes.envs import InputError
from probes.records.audit import DIAGNOSTICS, Diagnostic
from probes.records.results import Results
from probes.records.summary import describe_overrides
from probes.records.table import notes_of


@dataclass(frozen=True)
class _Wording:
    title: str
    rule: str
    shows: str
    does_not_show: str
    needs: str


_WORDING: dict[Diagnostic, _Wording] = {
    "shortcut": _Wording(
        "Shortcut solvability",
        "Flagged if the probe's final or best checkpoint reaches {share:g}% of the reference.",
        "A flag shows that the score does not prove language understanding.",
        "It does not show that high-scoring policies lack it. A probe that falls short may only "
        "be a weak one.",
        "No probe was trained on the benchmark's usual demos.",
    ),
    "significance": _Wording(
        "Statistical significance",
        "Flagged if the gain is not shown to be significant, one-sided at alpha = {alpha:g}.",
        "A flag shows that the episodes do not establish the gain.",
        "It does not show that there is none. No test here covers the variance between training "
        "seeds.",
        "There is no claim to test: that takes a baseline's score or its episodes.",
    ),
    "overfitting": _Wording(
        "Creeping overfitting",
        "Flagged if a drop is significant after Holm's correction, two-sided at alpha = {alpha:g}.",
        "A flag shows that the official score overstates what this policy can do.",
        "It says nothing of other policies, or of changes that were not tried. For a policy "
        "trained on narrower data than the benchmark's, a drop shows that narrowness.",
        "No policy was run under both the official condition and an altered one.",
    ),
    "data_source": _Wording(
        "Data-source dependence",
        "Flagged if a small policy trained beside the test reaches {share:g}% of the reference, "
        "or if demos start nearer to the test than independent draws do.",
        "A flag shows that a score, by itself, does not prove generalisation to other starts.",
        "It does not show that any policy lacks it. Nearness is measured on first frames alone.",
        "No policy was trained beside the test, and no training data were measured.",
    ),
}


@dataclass(frozen=True)
class Assessment:
    """`drops` are what `overfit` finds, by the name of each policy's official results."""

    evidence: Evidence
    gains: list[Gain]
    drops: dict[str, dict[str, Any]]
    scorecard: dict[str, Any]


def assess(evidence: Evidence) -> Assessment:
    gains = find_gains(evidence)
    drops: dict[str, dict[str, Any]] = {}
    checks: dict[Diagnostic, list[Check]] = {
        "shortcut": check_shortcut(evidence),
        "significance": [gain.check for gain in gains],
        "overfitting": [
            check
            for results in evidence.conditions
            for check in _check_drops(results, evidence.criteria.alpha, drops)
        ],
        "data_source": [
            *check_near(evidence),
            *(_check_nearness(name, found) for name, found in evidence.proximity.items()),
        ],
    }
    notes = _notes(evidence.all_results)
    confounds = (note for found in drops.values() for note in found["notes"] if note not in notes)
    remarks = {
        "overfitting": [*dict.fromkeys(confounds)],
        "data_source": describe_controls(evidence),
    }
    scorecard = {
        "benchmark": evidence.benchmark,
        "pass_mark": evidence.criteria.pass_mark,
        "alpha": evidence.criteria.alpha,
        "diagnostics": [
            _conclude(evidence, name, checks[name], remarks.get(name, [])) for name in DIAGNOSTICS
        ],
        "notes": notes,
    }
    return Assessment(evidence, gains, drops, scorecard)


def _conclude(
    evidence: Evidence, name: Diagnostic, checks: list[Check], remarks: list[str]
) -> dict[str, Any]:
    wording, criteria = _WORDING[name], evidence.criteria
    unfinished = [
        Check(f"{step} has not finished.", None) for step in evidence.unfinished.get(name, ())
    ]
    checks = list(dict.fromkeys([*checks, *unfinished]))
    flags = {check.flagged for check in checks}
    verdict = "flagged" if True in flags else "not_flagged" if flags == {False} else "not_tested"
    untested = [c.text for c in checks if c.flagged is None] + evidence.untested.get(name, [])
    findings = [check.text for check in checks if check.flagged is not None]
    return {
        "diagnostic": name,
        "title": wording.title,
        "verdict": verdict,
        "findings": findings and findings + remarks,
        "untested": untested or ([] if checks else [wording.needs]),
        "rule": wording.rule.format(share=100 * criteria.pass_mark, alpha=criteria.alpha),
        "shows": wording.shows,
        "does_not_show": wording.does_not_show,
    }


def _check_drops(
    results: Sequence[Results], alpha: float, drops: dict[str, dict[str, Any]]
) -> list[Check]:
    if unfinished := [own.name for own in results if not own.is_complete]:
        return [Check(f"{name} has not finished.", None) for name in unfinished]
    try:
        found = find_overfitting([own.table for own in results], alpha)
    except InputError as error:
        return [Check(str(error), None)]
    drops[results[0].name] = found
    top, policy, checks = found["top_score"], found["policy"] or results[0].name, []
    for row in found["conditions"]:
        meaning = results[0].recorded_condition(row["condition"]).get("description")
        starts = f"{row['condition']} starts" + (
            f" ({meaning[0].lower()}{meaning[1:]})" if meaning else ""
        )
        if not row["official"]:
            text = f"On {starts}, {policy} has nothing to lose: it scores 0 anyway."
            checks.append(Check(text, None))
            continue
        official, altered = (format_score(row[side], top) for side in ("official", "altered"))
        text = f"On {row['episodes'][1]:,} {starts}, {policy} goes from {official} to {altered}."
        if row["significant"]:
            text += f" The drop of {format_gap(row['drop'], top)} is significant."
            if row["tests"] is None:
                text += (
                    " That is overfitting only if the change is within the training distribution."
                )
        else:
            most = format_gap(round(max(0, row["largest_drop"]), 3), top)
            text += f" There is no significant drop, and the results allow one of {most}."
        checks.append(Check(text, row["significant"]))
    return checks


def _check_nearness(name: str, found: dict[str, Any]) -> Check:
    measures = "; ".join(
        f"by {measure} {own['distance']:.3g} against {own['independent']:.3g} ({own['unit']}, "
        f"corrected p = {corrected_p(own['p']):.2g})"
        for measure in MEASURES
        if (own := found[measure])
    )
    verb = "start" if found["nearer"] else "are not shown to start"
    demos = sum(task["demos"] for task in found["tasks"])
    text = (
        f"The {demos:,} demos of {name} {verb} nearer to the test starts than independent draws "
        f"do, at alpha = {found['alpha']:g}: {measures}."
    )
    return Check(" ".join([text, *found["notes"]]), found["nearer"])


def _notes(results: Sequence[Results]) -> list[str]:
    """What qualifies every figure: reduced protocols, stand-in assets and errors."""
    departures = (
        describe_overrides({k: v for k, v in own.run.record.overrides.items() if k != "condition"})
        for own in results
        if own.run
    )
    notes = [f"Not the official protocol: {text}" for text in dict.fromkeys(departures) if text]
    if errors := sum(int(own.table.errored.sum()) for own in results):
        notes.append(
            f"{errors:,} episodes ended in errors, and count with the score that they had."
        )
    if pending := sum(int((~own.table.done).sum()) for own in results):
        notes.append(f"INCOMPLETE: {pending:,} episodes are pending.")
    return notes + notes_of([own.table for own in results])
