"""The report's first sentences: what the score proves, and what qualifies every figure."""

from collections import Counter
from collections.abc import Iterator, Sequence

from probes.analysis.formatting import format_score
from probes.audit.evidence import Evidence
from probes.records.departures import describe_overrides
from probes.records.groups import known_benchmark
from probes.records.results import FAR, SCRIPTED, Results
from probes.report.conclusions import CONCLUSIONS
from probes.report.scorecard import Row
from probes.system.text import counted, listed

_OPENING_ORDER = ("flagged", "inconclusive", "cleared")


def summarize(evidence: Evidence, rows: Sequence[Row]) -> list[str]:
    """At most three sentences. The last accounts for every diagnostic that the others leave."""
    sentences = list(_describe_subject(evidence))
    answered = [row for state in _OPENING_ORDER for row in rows if row.conclusion == state]
    if not answered:
        return [
            *sentences,
            "No diagnostic could be run, so this report does not say what it proves.",
        ]
    told = [row for row in answered if row.headline][: 2 - len(sentences)]
    sentences += [row.headline for row in rows if row in told and row.headline]
    clauses = []
    for state, words in CONCLUSIONS.items():
        if titles := [r.title.lower() for r in rows if r.conclusion == state and r not in told]:
            also = "also " * any(row.conclusion == state for row in told)
            clauses.append(
                f"{listed(titles)} {'is' if len(titles) == 1 else 'are'} {also}{words.lower()}"
            )
    if clauses:
        sentences.append(f"{(text := '; '.join(clauses))[0].upper()}{text[1:]}.")
    return sentences


def find_caveats(evidence: Evidence) -> list[str]:
    results, caveats = evidence.all_played, []
    official = [each for each in results if each.is_official and each.run]
    if runs_with := Counter(change for each in official for change in _departures(each)):
        changes = [text + " in some runs" * (n < len(official)) for text, n in runs_with.items()]
        caveats.append(f"This is not the official protocol: {'; '.join(changes):.400}.")
    if any(each.demos.get("source") == SCRIPTED for each in results):
        caveats.append("The small policies learned from scripted demos, and not from people's.")
    if any("stand-in assets" in each.table.settings for each in results):
        caveats.append("Some of the simulator's assets are stand-ins.")
    if errors := sum(int(each.table.errored.sum()) for each in results):
        caveats.append(f"{counted(errors, 'episode')} ended in an error.")
    if evidence.unfinished or not all(each.is_complete or each.was_cut_short for each in results):
        caveats.append("Some runs have not finished.")
    if any(each.table.extended for each in results):
        caveats.append("Episodes were added after the first results could be seen.")
    return caveats


def _departures(results: Results) -> Iterator[str]:
    """The usual reductions in words, and any other setting as it would be typed."""
    known = known_benchmark(results.table.benchmark)
    for key, value in results.overrides.items():
        if key == "episodes" and known and not known.perturbations and results.run:
            usual = results.run.record.protocol.model_dump()["episodes"]
            each = " of each task" * (len(known.protocol.tasks) > 1)
            yield f"{counted(value, 'episode')}{each} in place of {usual:,}"
        elif key == "tasks" and results.demo_condition.get("name") == FAR:
            continue  # Not every task has far starts, and the data source's section says so.
        elif key == "tasks" and known and len(value) < len(known.protocol.tasks):
            yield f"{len(value)} of the {len(known.protocol.tasks)} tasks"
        else:
            yield describe_overrides({key: value})


def _describe_subject(evidence: Evidence) -> Iterator[str]:
    """The probe needs no such sentence, as the shortcut diagnostic gives its score."""
    audited: Sequence[Results] = evidence.audited
    if len(audited) == 1 and any(audited[0] is each for each in evidence.results):
        table = audited[0].table
        if table.is_complete:
            score = format_score(float(table.score.mean()), table.top_score)
            where = f" of {evidence.benchmark}" if evidence.benchmark else ""
            name = table.policy or table.source
            episodes = counted(len(table.task), "episode")
            yield f"The policy ({name}) scores {score} on {episodes}{where}."
