"""All the results on one benchmark, which is what a diagnostic measures."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import cached_property

from probes.analysis.proximity import Proximity
from probes.audit.seeds import Seeds, group_seeds
from probes.records.ablation import UNCHANGED, AblationRuns
from probes.records.audit import Criteria
from probes.records.inspection import Inspection
from probes.records.results import Results, Role, Training
from probes.records.run import Run

_BUILT_IN = ("expert", "open_loop", "random")  # These are yardsticks, and not what is audited.


@dataclass
class Evidence:
    benchmark: str | None
    criteria: Criteria = field(default_factory=Criteria)
    trainings: list[Training] = field(default_factory=list)
    results: list[Results] = field(default_factory=list)  # Evaluations outside a training.
    # For each policy, its results under the official condition and then the altered ones.
    conditions: list[list[Results]] = field(default_factory=list)
    proximity: dict[str, Proximity] = field(default_factory=dict)
    ablations: dict[str, AblationRuns] = field(default_factory=dict)
    inspections: list[Inspection] = field(default_factory=list)
    baseline: Results | None = None
    subject: str | None = None  # The name of the policy under audit.
    command: list[str] | None = None  # That of the audit.
    diagnostics: Collection[str] | None = None  # Those on its scorecard, if not all.
    # By diagnostic: why it was not run, and which steps must finish before it can pass.
    untested: dict[str, list[str]] = field(default_factory=dict)
    unfinished: dict[str, list[str]] = field(default_factory=dict)

    @cached_property
    def seeds(self) -> list[Seeds]:
        return group_seeds(self.trainings)

    def trained_as(self, role: Role) -> list[Seeds]:
        """The trainings with this role, except those evaluated under an altered condition."""
        return [
            group
            for group in self.seeds
            if group.role == role and (not group.first.checkpoints or group.first.final.is_official)
        ]

    @property
    def audited(self) -> list[Results]:
        """The subject's results. Outside an audit: policies, else probes, else experts."""
        official = [results for results in self.results if results.is_official]
        probes, untold, readers = (
            [training for seeds in self.trained_as(role) for training in seeds.finished]
            for role in ("probe", "no_task", "language")
        )
        probes = probes or untold
        if name := self.subject:
            finals = [training.final for training in probes if training.name == name]
            return [results for results in official if results.name == name] + finals
        policies = [results for results in official if results.policy_kind not in _BUILT_IN]
        return policies or [training.final for training in (*probes, *readers)] or official

    @property
    def all_results(self) -> list[Results]:
        checkpoints = [run for training in self.trainings for run in training.checkpoints]
        return [*self.results, *checkpoints, *filter(None, [self.baseline])]

    @cached_property
    def all_played(self) -> list[Results]:
        """All the results, and the ablations' runs, whose errors and protocols count too."""
        played = self.all_results
        for name, runs in self.ablations.items():
            for changed, run in {UNCHANGED: runs.unchanged, **runs.changed}.items():
                if run is None:
                    continue
                table = Results.of_run(run, f"{name}/{changed}").table
                if run is not runs.unchanged:  # The ablations' own section has its notes.
                    played.append(Results(replace(table, notes=[]), run))
                elif not any(_is_copy(run, each.run) for each in played):
                    played.append(Results(table, run))
        return played


def _is_copy(run: Run, other: Run | None) -> bool:
    """An audit copies its policy's run into the folder of the ablations."""
    return other is not None and run.outcomes == other.outcomes
