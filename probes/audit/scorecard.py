"""From the diagnostics' checks to conclusions. What did not finish is never cleared."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from probes.analysis.conclusions import combine, combine_needs
from probes.audit.diagnostic import Check, Diagnostic, load_diagnostics, unfinished
from probes.audit.evidence import Evidence
from probes.audit.opening import find_caveats, summarize
from probes.records.departures import protocol_notes
from probes.records.results import Results
from probes.records.table import notes_of
from probes.report.document import Section
from probes.report.scorecard import VERDICTS, Row, Scorecard
from probes.system.text import counted


@dataclass(frozen=True)
class Assessment:
    scorecard: Scorecard
    sections: list[Section]  # One for each diagnostic.


def assess(evidence: Evidence) -> Assessment:
    notes, criteria = _general_notes(evidence.all_played), evidence.criteria
    conclusions, sections = [], []
    for name, diagnostic in load_diagnostics().items():
        if evidence.diagnostics is not None and name not in evidence.diagnostics:
            continue
        result = diagnostic.measure(evidence)
        said = [*diagnostic.conclude(result), *map(unfinished, evidence.unfinished.get(name, ()))]
        said = [line for line in dict.fromkeys(said) if line not in notes]
        conclusions.append(_conclude(evidence, name, diagnostic, said))
        sections.append(Section(diagnostic.title, list(diagnostic.present(result))))
    card = Scorecard(
        evidence.benchmark,
        criteria.pass_mark,
        criteria.alpha,
        criteria.tolerance,
        conclusions,
        notes,
        summarize(evidence, conclusions),
        find_caveats(evidence),
    )
    return Assessment(card, sections)


def _conclude(
    evidence: Evidence, name: str, diagnostic: Diagnostic[Any], said: Sequence[Check | str]
) -> Row:
    checks = [line for line in said if isinstance(line, Check)]
    remarks = [line for line in said if isinstance(line, str)]
    findings = [check.text for check in checks if check.conclusion != "not_tested"]
    untested = [check.text for check in checks if check.conclusion == "not_tested"]
    untested += [reason for reason in evidence.untested.get(name, []) if reason not in untested]
    conclusion, criteria = combine(check.conclusion for check in checks), evidence.criteria
    need = combine_needs(check.need for check in checks if check.conclusion != "cleared")
    return Row(
        diagnostic=name,
        title=diagnostic.title,
        verdict=VERDICTS[conclusion],
        conclusion=conclusion,
        episodes_to_decide=need.episodes if need and conclusion == "inconclusive" else None,
        findings=findings + remarks + _warn_of_added_episodes(evidence) if findings else [],
        untested=untested if untested or checks else [diagnostic.needs],
        rule=diagnostic.rule.format(
            share=100 * criteria.pass_mark, alpha=criteria.alpha, tolerance=criteria.tolerance
        ),
        shows=diagnostic.shows,
        does_not_show=diagnostic.does_not_show,
        question=diagnostic.question,
        headline=next(
            (c.headline for c in checks if c.conclusion == conclusion and c.headline), None
        ),
    )


def _warn_of_added_episodes(evidence: Evidence) -> list[str]:
    if not any(results.table.extended for results in evidence.all_results):
        return []
    return [
        "Episodes were added after earlier results could be seen, so the chance of a false "
        "conclusion may exceed alpha. Fix the number of episodes beforehand to avoid that."
    ]


def _general_notes(results: Sequence[Results]) -> list[str]:
    """What qualifies every figure: reduced protocols, stand-in assets and errors."""
    tables = [each.table for each in results]
    overrides = (each.overrides for each in results)
    departures = ({k: v for k, v in each.items() if k != "condition"} for each in overrides)
    notes = list(dict.fromkeys(note for each in departures for note in protocol_notes(each)))
    if errors := sum(int(table.errored.sum()) for table in tables):
        notes.append(f"{counted(errors, 'episode')} ended in error. Errors count in the scores.")
    meant_whole = [each.table for each in results if not each.was_cut_short]
    if pending := sum(int((~table.done).sum()) for table in meant_whole):
        notes.append(f"INCOMPLETE: {counted(pending, 'episode is', 'episodes are')} pending.")
    return notes + notes_of(tables)
