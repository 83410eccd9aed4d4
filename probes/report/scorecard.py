"""The scorecard: each diagnostic's verdict on one benchmark, with the sentences behind it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from probes.analysis.conclusions import Conclusion
from probes.report.conclusions import CONCLUSIONS
from probes.report.document import Listing, as_notes

Verdict = Literal["flagged", "not_flagged", "not_tested"]

VERDICTS: dict[Conclusion, Verdict] = {
    "flagged": "flagged",
    "cleared": "not_flagged",
    "inconclusive": "not_tested",
    "not_tested": "not_tested",
}
CAVEAT = (
    "Each diagnostic is a necessary condition. A flag shows what the score does not prove, and "
    "passing does not make a benchmark valid."
)


@dataclass(frozen=True)
class Row:
    """`untested` says which parts of the diagnostic have no answer, and why.

    `headline` is its answer to the `question` in one sentence, if it has a short one.
    """

    diagnostic: str
    title: str
    verdict: Verdict
    conclusion: Conclusion
    episodes_to_decide: int | None
    findings: list[str]
    untested: list[str]
    rule: str
    shows: str
    does_not_show: str
    question: str
    headline: str | None

    @property
    def sentences(self) -> list[str]:
        label = "Not tested: " if self.findings else ""
        return [*self.findings, *(f"{label}{sentence}" for sentence in self.untested)]


@dataclass(frozen=True)
class Scorecard:
    """`summary` is the conclusion in a few sentences, and `caveats` qualify all of it."""

    benchmark: str | None
    pass_mark: float
    alpha: float
    tolerance: float
    diagnostics: list[Row]
    notes: list[str]
    summary: list[str]
    caveats: list[str]


def scorecard_lines(card: Scorecard) -> Iterator[str]:
    yield card.benchmark or "Results that name no benchmark"
    for row in card.diagnostics:
        yield f"\n{row.title}: {CONCLUSIONS[row.conclusion].upper()}"
        yield from (f"  {sentence}" for sentence in row.sentences)
        if row.conclusion != "not_tested":
            yield f"  {row.rule}"
    yield f"\n{' '.join([*card.summary, *card.caveats])}"
    yield CAVEAT
    yield from as_notes(card.notes)


def scorecard_table(cards: Sequence[Scorecard]) -> Listing:
    rows = [
        (card.benchmark, row.title, CONCLUSIONS[row.conclusion], " ".join(row.sentences))
        for card in cards
        for row in card.diagnostics
    ]
    rules = (f"{row.title}: {row.rule}" for card in cards for row in card.diagnostics)
    notes = [*rules, *(note for card in cards for note in card.notes)]
    headings = ["Benchmark", "Diagnostic", "Verdict", "Findings"]
    return Listing("scorecard", CAVEAT, headings, rows, list(dict.fromkeys(notes)))
