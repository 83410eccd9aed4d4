"""A benchmark: its official protocol, and how to start its simulator."""

from __future__ import annotations

import importlib.util
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from .errors import InputError, SetupError
from .protocol import Condition, Protocol
from .simulator import Simulator


@dataclass(frozen=True)
class Hand:
    """How an action moves the hand: a translation, a rotation if it can turn, and the gripper.

    `rotation` names the form of those three values, and `radians` is what a value of 1 turns.
    `pointing` is the rotation vector of the hand where its roll, pitch and yaw are all 0.
    """

    rotation: Literal["axis_angle", "euler", "euler_intrinsic"] | None
    radians: float = 1.0
    pointing: tuple[float, float, float] = (0.0, 0.0, 0.0)


@dataclass(frozen=True)
class Perturbations:
    """The conditions of a robustness benchmark, which lie outside the training distribution.

    `base` is the condition with nothing perturbed, and a drop from it is no overfitting. The
    official episodes mix the conditions: `condition_of` gives that of a task's episode k. If tasks
    have unequal numbers of starts, `starts` has them by condition and task. `new_goals` are the
    conditions that change the goal, and `note` qualifies every result.
    """

    base: str
    condition_of: Callable[[str, int], str]
    starts: Mapping[str, Mapping[str, int]] = field(default_factory=dict)
    new_goals: tuple[str, ...] = ()
    note: str | None = None


@dataclass(frozen=True)
class Benchmark:
    """An official protocol and the way to run it."""

    protocol: Protocol
    description: str
    # All that the simulator offers. The protocol may use fewer.
    cameras: tuple[str, ...]
    # In order of preference.
    renderers: tuple[str, ...]
    # Takes a protocol and a renderer. It is called only inside a worker.
    open_simulator: Callable[[Protocol, str], Simulator]
    # Each module that the simulator imports, and the pip requirement that installs it.
    requires: Mapping[str, str]
    other_protocols: tuple[Protocol, ...] = ()
    # Runs once before any worker starts, and returns environment variables for the workers.
    fetch_assets: Callable[[], Mapping[str, str]] = dict
    # The memory that one worker needs.
    worker_bytes: int = 2**30
    # Renderers whose frames differ so much that they are used only on request.
    other_renderers: tuple[str, ...] = ()
    # How to install a simulator that pip cannot.
    install_advice: str | None = None
    # Raises `InputError` if the user gave a condition a bad parameter.
    check_parameters: Callable[[Condition], None] = lambda _: None
    # The condition whose starts are independent of the official ones.
    independent_condition: str = "fresh"
    # The task key of each sentence that is not a task's instruction, such as a subtask's.
    instructions: Mapping[str, str] = field(default_factory=dict)
    # What users must know about the adapter before they trust its scores.
    caveat: str | None = None
    # False if we wrote the tasks' sentences, so that a score never claimed to need language.
    has_instructions: bool = True
    # Declared if its simulator has `action_towards`. Other forms of action can then be converted.
    hand: Hand | None = None
    # For a task, the others that can be done in its scene. `Simulator.has_reached` judges them.
    other_goals: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    # The tasks of each suite, if it joins several.
    suites: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    perturbations: Perturbations | None = None

    @property
    def name(self) -> str:
        return self.protocol.benchmark

    @property
    def base_condition(self) -> str:
        """The condition that demos come from, and that drops are measured from."""
        return self.perturbations.base if self.perturbations else "official"

    def unequal_starts(self, condition: str) -> Mapping[str, int]:
        """Each task's number of test starts. It is empty if they all have as many."""
        return self.perturbations.starts.get(condition, {}) if self.perturbations else {}

    def configure(self, overrides: Mapping[str, Any]) -> Protocol:
        """The official protocol, or the one that `overrides` names, with the rest applied."""
        for camera in overrides.get("cameras", ()):
            if camera not in self.cameras:
                raise InputError.unknown(f"camera of {self.name}", camera, self.cameras)
        changes = dict(overrides)
        if "bridge" in self.protocol.overrides:
            changes.pop("bridge", None)  # The protocol was built from these options already.
            for key in changes.keys() & {"cameras", "image_size"}:
                raise InputError(f"A bridge cannot set benchmark.{key}. Use its own arguments.")
        name = changes.pop("protocol", self.protocol.name)
        protocols = {self.protocol.name: self.protocol} | {
            other.name: replace(other, overrides={"protocol": other.name})
            for other in self.other_protocols
        }
        if name not in protocols:
            raise InputError.unknown(f"protocol of {self.name}", name, protocols)
        return protocols[name].override(**changes)

    def require_installed(self) -> None:
        """Refuse to go on in an interpreter that lacks the simulator."""
        for module, requirement in self.requires.items():
            if importlib.util.find_spec(module) is None:
                advice = (
                    self.install_advice or f"Run: {sys.executable} -m pip install {requirement}"
                )
                raise SetupError(
                    f"The simulator {module} is not installed for {sys.executable}. {advice}"
                )
