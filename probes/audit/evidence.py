"""All that is known of one benchmark, and what a diagnostic makes of it."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from probes.audit.seeds import Seeds, group_seeds
from probes.records.audit import Criteria, Diagnostic
from probes.records.results import Results, Role, Training


@dataclass(frozen=True)
class Check:
    """One question that a diagnostic put. `flagged` is None where it has no answer yet."""

    text: str
    flagged: bool | None


@dataclass
class Evidence:
    """`conditions` holds, for each policy, its results under the official one and the altered ones.

    `untested` says why a diagnostic, or a part of it, was not tried. `unfinished` names what was
    tried, and must end before the diagnostic can pass. `subject` names the policy under audit.
    """

    benchmark: str | None
    criteria: Criteria = field(default_factory=Criteria)
    trainings: list[Training] = field(default_factory=list)
    results: list[Results] = field(default_factory=list)
    conditions: list[list[Results]] = field(default_factory=list)
    proximity: dict[str, dict[str, Any]] = field(default_factory=dict)
    baseline: Results | None = None
    subject: str | None = None
    untested: dict[Diagnostic, list[str]] = field(default_factory=dict)
    unfinished: dict[Diagnostic, list[str]] = field(default_factory=dict)

    @cached_property
    def seeds(self) -> list[Seeds]:
        return group_seeds(self.trainings)

    def trained_as(self, role: Role) -> list[Seeds]:
        """Those that were not tested on another condition."""
        return [
            group
            for group in self.seeds
            if group.role == role and (not group.first.checkpoints or group.first.final.is_official)
        ]

    @property
    def all_results(self) -> list[Results]:
        checkpoints = [run for training in self.trainings for run in training.checkpoints]
        return [*self.results, *checkpoints, *filter(None, [self.baseline])]
