"""Shortcut solvability: can a probe that reads no language come near the best score?"""

from collections.abc import Iterator

from probes.audit.diagnostic import Check, Diagnostic
from probes.audit.evidence import Evidence
from probes.audit.marks import AgainstMark, against_marks, check_mark
from probes.audit.plan import Planner


class Shortcut(Diagnostic[list[AgainstMark]]):
    title = "Shortcut solvability"
    rule = "Flagged if the probe's final or best checkpoint reaches {share:g}% of the reference."
    shows = "A flag shows that the score does not prove language understanding."
    does_not_show = (
        "It does not show that high-scoring policies lack it. A probe that falls short may only "
        "be a weak one."
    )
    needs = "No language-free probe was trained on the benchmark's usual demos."

    def plan(self, planner: Planner) -> None:
        if planner.add_reference():
            planner.add_probe(deferred=True)

    def measure(self, evidence: Evidence) -> list[AgainstMark]:
        return against_marks(evidence, "probe")

    def conclude(self, result: list[AgainstMark]) -> Iterator[Check]:
        for probe in result:
            yield from check_mark(probe, "A probe that reads no language", with_best=True)


DIAGNOSTIC = Shortcut()
