"""Creeping overfitting: does the score fall when the test is redrawn or slightly varied?"""

from collections.abc import Iterator
from dataclasses import dataclass, field

from probes.analysis.formatting import format_score
from probes.analysis.overfitting import ROBUSTNESS, ConditionDrop, Overfitting, find_overfitting
from probes.audit.diagnostic import Check, Diagnostic, unfinished
from probes.audit.evidence import Evidence
from probes.audit.plan import Planner, Step
from probes.envs import InputError, find_benchmark
from probes.records.results import Results, policy_names
from probes.report.document import Part
from probes.report.drops import describe_drop, drop_parts
from probes.workflows.config import EvalConfig, OverfitConfig
from probes.workflows.overfit import condition_can_stop, offered_conditions, plan_conditions

_OUTSIDE = (
    "This benchmark's conditions lie outside the training distribution, so they test robustness. "
    "`manipaudit overfit` gives their drops."
)


@dataclass(frozen=True)
class PolicyDrops:
    name: str
    runs: list[Results]  # The official one is first.
    drops: Overfitting


@dataclass(frozen=True)
class Drops:
    policies: list[PolicyDrops] = field(default_factory=list)
    unanswered: list[Check] = field(default_factory=list)


class CreepingOverfitting(Diagnostic[Drops]):
    title = "Creeping overfitting"
    question = "Does the score fall when the test's starts are drawn again, or slightly varied?"
    rule = (
        "Flagged if a drop is significant after Holm's correction, two-sided at alpha = {alpha:g}. "
        "Cleared if every drop is shown to be below {tolerance:g} points, from a score of at least "
        "twice that."
    )
    shows = "A flag shows that the official score overstates what this policy can do."
    does_not_show = (
        "It says nothing of other policies, or of changes that were not tried. For a policy "
        "trained on narrower data than the benchmark's, a drop shows that narrowness."
    )
    needs = "No policy was run under both the official condition and an altered one."
    outputs = ("drops",)

    def plan(self, planner: Planner) -> None:
        config = planner.config
        official = planner.job(EvalConfig, "official", planner.subject).plan()
        if find_benchmark(official.protocol.benchmark).perturbations:
            if config.conditions:
                raise InputError(f"{_OUTSIDE} Leave out conditions=.")
            planner.skip(_OUTSIDE)
            if planner.has_policy:  # The report gives its official score by condition.
                planner.add_subject()
        elif not (config.conditions or offered_conditions(official)):
            planner.skip("These tasks have no altered condition.")
        elif subject := planner.add_subject():
            name = f"{subject}_conditions"
            job = planner.job(
                OverfitConfig,
                name,
                planner.subject,
                conditions=config.conditions,
                alpha=config.alpha,
                tolerance=config.tolerance,
            )
            runs, left_out = plan_conditions(job, job.plan())
            for reason in left_out:
                planner.skip(reason)
            first, *altered = (run.plan() for run in runs)
            if config.stop_early and any(map(condition_can_stop, altered)):
                job = job.model_copy(update={"stop_early": True})
            purpose = f"Run the {subject} under {', '.join(plan.condition for plan in altered)}"
            # The subject's own run is copied if it has the same episodes.
            plans = altered if first == official else [first, *altered]
            planner.add(Step(name, purpose, job, plans, follows=subject))

    def measure(self, evidence: Evidence) -> Drops:
        result, criteria = Drops(), evidence.criteria
        names = policy_names([runs[0] for runs in evidence.conditions])
        for name, runs in zip(names, evidence.conditions, strict=True):
            if pending := [unfinished(run.name) for run in runs if not run.table.done.any()]:
                result.unanswered.extend(pending)
                continue
            try:
                tables = [run.table for run in runs]
                drops = find_overfitting(tables, criteria.alpha, tolerance=criteria.tolerance)
                result.policies.append(PolicyDrops(name or runs[0].name, runs, drops))
            except InputError as error:
                result.unanswered.append(Check(str(error), "not_tested"))
        # A condition that could not be run might have shown a drop.
        left_out = evidence.untested.get("overfitting", [])
        result.unanswered.extend(Check(reason, "not_tested") for reason in left_out)
        return result

    def conclude(self, result: Drops) -> Iterator[Check | str]:
        for policy in result.policies:
            for row in policy.drops.conditions:
                meaning = policy.runs[0].recorded_condition(row.condition).get("description")
                text = describe_drop(row, policy.drops, policy.name, meaning)
                if row.tests == ROBUSTNESS:
                    yield Check(f"{text} It is no test of overfitting.", "not_tested")
                else:
                    yield Check(text, row.conclusion, row.need, _headline(row, policy))
            yield from policy.drops.notes
        yield from result.unanswered

    def present(self, result: Drops) -> Iterator[Part]:
        for policy in result.policies:
            yield from drop_parts(policy.drops, policy.name, [run.name for run in policy.runs])


def _headline(row: ConditionDrop, policy: PolicyDrops) -> str:
    old, new = (format_score(each, policy.drops.top_score) for each in (row.official, row.altered))
    meanings = {
        "flagged": "so its official score overstates what it can do",
        "cleared": "and any drop is small",
    }
    meaning = meanings.get(row.conclusion, "which neither shows a drop nor rules one out")
    return f"On {row.condition} starts, {policy.name} goes from {old} to {new}, {meaning}."


DIAGNOSTIC = CreepingOverfitting()
