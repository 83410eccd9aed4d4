"""The interface that every diagnostic implements."""

import importlib
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from probes.analysis.conclusions import Conclusion
from probes.audit.diagnostics import DIAGNOSTICS
from probes.audit.evidence import Evidence
from probes.audit.plan import Planner
from probes.envs import InputError
from probes.report.document import Part
from probes.stats.margins import Need

Result = TypeVar("Result")


@dataclass(frozen=True)
class Check:
    """The answer to one of a diagnostic's questions. An inconclusive one may say what it needs.

    `headline` is the answer in one plain sentence with its numbers, for the top of the report.
    """

    text: str
    conclusion: Conclusion
    need: Need | None = None
    headline: str | None = None


class Diagnostic(ABC, Generic[Result]):
    """`plan` runs only in an audit. The other methods also run on any folders given to `report`."""

    title: str
    question: str  # What it asks, for a reader who knows none of our terms.
    rule: str  # When it flags and clears: a format string of {share}, {alpha} and {tolerance}.
    shows: str  # What a flag proves.
    does_not_show: str  # What a reader might wrongly take it to prove.
    needs: str  # Why it is not tested, when `conclude` gives no check.
    outputs: tuple[str, ...] = ()  # The names of its tables and figures.

    @abstractmethod
    def plan(self, planner: Planner) -> None:
        """Add the steps that it needs, or say with `planner.skip` why it cannot run."""

    @abstractmethod
    def measure(self, evidence: Evidence) -> Result:
        """Compute its result from the folders that exist. They may be missing or unfinished."""

    @abstractmethod
    def conclude(self, result: Result) -> Iterable[Check | str]:
        """One flagged check flags the diagnostic. It is cleared only if every check is.

        A plain string is a remark, which is shown after the findings and decides nothing.
        """

    def present(self, result: Result) -> Iterable[Part]:
        """The sentences, tables and figures of its section in the report."""
        return ()


def load_diagnostics() -> dict[str, Diagnostic[Any]]:
    modules = {n: importlib.import_module(f"probes.audit.diagnostics.{n}") for n in DIAGNOSTICS}
    for module in modules.values():
        if not isinstance(getattr(module, "DIAGNOSTIC", None), Diagnostic):
            raise InputError(f"{module.__file__} must end with `DIAGNOSTIC = YourClass()`.")
    return {name: module.DIAGNOSTIC for name, module in modules.items()}


def unfinished(name: str) -> Check:
    return Check(f"{name} has not finished.", "not_tested")
