"""Integrity: are the benchmark's own official starts sound?"""

from collections.abc import Iterator
from functools import partial

from probes.analysis.integrity import Integrity, find_integrity
from probes.audit.diagnostic import Check, Diagnostic
from probes.audit.evidence import Evidence
from probes.audit.plan import Planner, Step
from probes.report.document import Part, Plot
from probes.report.integrity import (
    describe_integrity,
    describe_score,
    integrity_headline,
    integrity_table,
)
from probes.report.intervals import Estimate, plot_estimates
from probes.stats.margins import Need
from probes.workflows.config import InspectConfig


class SoundStarts(Diagnostic[list[Integrity]]):
    title = "Integrity of the starts"
    question = "Are the official starts sound, or do objects overlap, fall or begin at their goals?"
    rule = (
        "Flagged if an official start has a fault: this is a count, with no test. Cleared if every "
        "start was checked, and none has."
    )
    shows = "A flag shows that a part of the test is not what the benchmark means it to be."
    does_not_show = (
        "It does not show that a fault changes any score. The official protocol stays as it is, "
        "so that scores remain comparable."
    )
    needs = "The starts were not inspected. `manipaudit inspect` does that."
    outputs = ("starts",)

    def plan(self, planner: Planner) -> None:
        """Every start, whatever `episodes` says. Only a bridged benchmark has no fixed set."""
        episodes = planner.config.episodes if planner.protocol.is_bridged else None
        job = planner.job(InspectConfig, "starts", planner.subject, episodes=episodes, run=None)
        planner.add(Step("starts", "Inspect the official starts", job, [], deferred=True))

    def measure(self, evidence: Evidence) -> list[Integrity]:
        runs = [(each.name, each.run) for each in evidence.audited if each.run and each.is_complete]
        return [
            find_integrity(inspection, runs)
            for inspection in evidence.inspections
            if inspection.record.condition == "official"
        ]

    def conclude(self, result: list[Integrity]) -> Iterator[Check | str]:
        for each in result:
            can_clear = each.starts < each.offered and not (each.unchecked or each.tasks_left_out)
            need = Need(each.offered, to_flag=False) if can_clear else None
            yield Check(describe_integrity(each), each.conclusion, need, integrity_headline(each))
            yield from (describe_score(score) for score in each.scores if score.faulty_episodes)
            yield from each.notes

    def present(self, result: list[Integrity]) -> Iterator[Part]:
        for each in result:
            if faulty := [task for task in each.tasks if task.faulty]:
                rows = [Estimate(task.task, task.faulty / task.starts, None) for task in faulty]
                draw = partial(plot_estimates, rows, 1, "Starts with a fault (%)", [])
                yield Plot(
                    "starts", f"The tasks of {each.benchmark} that have faulty starts.", draw
                )
            yield integrity_table(each)


DIAGNOSTIC = SoundStarts()
