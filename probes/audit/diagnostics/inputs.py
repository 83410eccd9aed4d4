"""Inputs: does the policy use its instruction, and which of its other inputs does it need?"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from probes.analysis.ablation import Ablations, SwapDrop, find_ablations
from probes.analysis.formatting import format_score
from probes.audit.diagnostic import Check, Diagnostic, unfinished
from probes.audit.evidence import Evidence
from probes.audit.plan import Planner, Step
from probes.records.ablation import BLANK
from probes.report.ablations import (
    ablation_table,
    describe_ablation,
    describe_omissions,
    describe_use,
    whose_words,
)
from probes.report.document import Part, Plot
from probes.report.intervals import Estimate, plot_estimates
from probes.workflows.ablation_plans import AblationPlans
from probes.workflows.config import AblateConfig


@dataclass(frozen=True)
class InputUse:
    """`unfinished` names the folders whose unchanged run has not begun."""

    policies: dict[str, Ablations]
    unfinished: list[str]


class Inputs(Diagnostic[InputUse]):
    title = "Use of the instruction"
    question = "Does the policy do what it is told, and which of its other inputs does it need?"
    rule = (
        "Flagged if a policy that is asked for another task does the scene's usual one "
        "significantly more often, or if a blank instruction is shown to cost less than "
        "{tolerance:g} points; these tests share alpha = {alpha:g}. Cleared if it does the task "
        "asked for significantly more often."
    )
    shows = "A flag shows that this policy can earn its score without the right instruction."
    does_not_show = (
        "To follow sentences that were seen in training takes no understanding of language. A drop "
        "under a blank or held input shows only that the policy is sensitive to that change."
    )
    needs = "No policy was run with its inputs changed. `manipaudit ablate` does that."
    outputs = ("ablations",)

    def plan(self, planner: Planner) -> None:
        if planner.subject.policy.name == "expert":
            planner.skip("The scripted expert reads the true state, and no input.")
        elif subject := planner.add_subject():
            name = f"{subject}_inputs"
            keys = ("inputs", "fill", "paraphrases", "alpha", "tolerance")
            settings = {key: getattr(planner.config, key) for key in keys}
            job = planner.job(AblateConfig, name, planner.subject, **settings)
            planned = AblationPlans(job, job.plan())
            if planner.config.stop_early and planned.stoppable:
                job = job.model_copy(update={"stop_early": True})
            # The subject's run is copied as the unchanged one.
            plans = list(planned.plans.values())
            purpose = f"Run the {subject} with each input changed"
            planner.add(Step(name, purpose, job, plans, follows=subject))

    def measure(self, evidence: Evidence) -> InputUse:
        criteria, folders = evidence.criteria, evidence.ablations
        policies = {
            name: find_ablations(runs, criteria.alpha, criteria.tolerance)
            for name, runs in folders.items()
            if runs.unchanged
        }
        return InputUse(policies, [name for name in folders if name not in policies])

    def conclude(self, result: InputUse) -> Iterator[Check | str]:
        for name, each in result.policies.items():
            drops = [describe_ablation(row, each) for row in each.ablations]
            findings = [describe_use(each), *drops, *describe_omissions(each)]
            label = f"{name}: " * (len(result.policies) > 1)
            yield Check(label + " ".join(findings), each.conclusion, each.need, _headline(each))
            yield from each.notes
        yield from map(unfinished, result.unfinished)

    def present(self, result: InputUse) -> Iterator[Part]:
        for each in (each for each in result.policies.values() if each.ablations):
            top = each.top_score
            rows = [Estimate(row.input, row.drop, row.interval) for row in each.ablations]
            axis = "Unchanged minus changed" + " (points)" * (top == 1)
            draw = partial(
                plot_estimates, rows, top, axis, [(each.tolerance / 100 * top, "Tolerance")]
            )
            yield Plot("ablations", f"What {each.policy} loses with each input changed.", draw)
            yield ablation_table(each)


def _headline(result: Ablations) -> str | None:
    for row in result.ablations:
        if isinstance(row, SwapDrop) and (row.prefers == "usual" or result.conclusion != "flagged"):
            followed, usual = (format_score(share, 1) for share in (row.followed, row.usual))
            return (
                f"Asked for another task, the policy does it in {followed} of episodes, and the "
                f"scene's usual one in {usual}."
            )
    for row in result.ablations:
        if row.input == BLANK and result.conclusion == "flagged":
            old, new = (format_score(s, result.top_score) for s in (row.unchanged, row.changed))
            text = f"With a blank instruction the policy still scores {new}, against {old}"
            return f"{text}{whose_words(result)}."
    return None


DIAGNOSTIC = Inputs()
