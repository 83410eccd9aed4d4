"""How a benchmark is evaluated. These types can be read with no simulator installed."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from .errors import InputError

_VIDEO_FPS = 20


def video_stride(control_hz: float) -> int:
    """Control steps between two frames of a video."""
    return max(1, round(control_hz / _VIDEO_FPS))


@dataclass(frozen=True)
class Task:
    """`horizon` is the most control steps that an episode may take.

    If an episode is a chain of subtasks, as in CALVIN, `subtasks` names all that can occur.
    """

    name: str
    instruction: str
    horizon: int
    has_expert: bool = True
    subtasks: tuple[str, ...] | None = None


@dataclass(frozen=True)
class Camera:
    """A source of upright RGB frames of shape (height, width, 3)."""

    name: str
    height: int
    width: int


@dataclass(frozen=True)
class Gripper:
    """Which value of an action drives a gripper, and what opens and closes it."""

    index: int
    opened: float
    closed: float

    def convert(self, commands: Any, opened: float, closed: float) -> Any:
        """Map commands from another convention, which runs from `opened` to `closed`, to ours."""
        if (opened, closed) == (self.opened, self.closed):
            return commands  # The arithmetic below could change the last bit.
        return self.opened + (self.closed - self.opened) * (commands - opened) / (closed - opened)


@dataclass(frozen=True)
class ActionSpace:
    """The meaning of an action. Two spaces of one width are interchangeable only if named alike.

    A label that ends in `open_gripper` or `close_gripper` says what its highest value does.
    """

    name: str
    labels: tuple[str, ...]
    low: tuple[float, ...]
    high: tuple[float, ...]

    @property
    def width(self) -> int:
        return len(self.labels)

    @property
    def translations(self) -> tuple[int, ...]:
        """The positions of the values that move the hand from where it is."""
        return tuple(i for i, label in enumerate(self.labels) if label in ("dx", "dy", "dz"))

    @property
    def rotations(self) -> tuple[int, ...]:
        """The positions of the values that turn the hand from how it is."""
        names = ("drx", "dry", "drz", "droll", "dpitch", "dyaw", "rotvec", "euler")
        return tuple(i for i, label in enumerate(self.labels) if label.partition("_")[0] in names)

    @property
    def grippers(self) -> tuple[Gripper, ...]:
        values = enumerate(zip(self.labels, self.low, self.high, strict=True))
        return tuple(
            Gripper(i, high, low) if label.endswith("open_gripper") else Gripper(i, low, high)
            for i, (label, low, high) in values
            if label.endswith(("open_gripper", "close_gripper"))
        )


@dataclass(frozen=True)
class Condition:
    """A named way to draw starts. `ConditionTable` ties it to the function that draws them."""

    name: str
    description: str
    # Whether its episode k varies the unaltered condition's, so that the two compare as a pair.
    paired: bool
    # Episodes for each task, in place of the protocol's number.
    episodes: int | None = None
    # How many starts a task's test split has, if they can run out.
    test_starts: int | None = None
    # If starts repeat, episode k is built on layout k modulo this number.
    layouts: int | None = None
    # The tasks that it applies to, if not all.
    tasks: tuple[str, ...] | None = None
    # What a drop in the score shows: overfitting to the official sample of starts, or to their
    # distribution. `overfit` and `audit` run the conditions that have one.
    overfitting: Literal["sample", "distribution"] | None = None
    # The defaults of what a user may set as `benchmark.parameters.NAME`.
    parameters: Mapping[str, Any] | None = None

    def applies_to(self, task: Task) -> bool:
        return self.tasks is None or task.name in self.tasks


@dataclass(frozen=True)
class Protocol:
    """Everything that two runs must share for their scores to be comparable.

    `name` tells a benchmark's protocols apart, and `episodes` is the number for each task.
    `task_key` says whether a language-free policy identifies a task by its instruction or its name.
    `setup` says how the simulator prepares an episode. `settings` are switches that a user may set,
    such as shadows. `overrides` lists what was changed from the official protocol.
    """

    benchmark: str
    name: str
    tasks: tuple[Task, ...]
    episodes: int
    cameras: tuple[Camera, ...]
    proprioception: tuple[str, ...]
    action_space: ActionSpace
    control_hz: float
    success_rule: Literal["any_step", "last_step"]
    top_score: int
    seed: int
    task_key: Literal["instruction", "name"]
    conditions: tuple[Condition, ...]
    setup: Mapping[str, Any] = field(default_factory=dict)
    settings: Mapping[str, bool] = field(default_factory=dict)
    overrides: Mapping[str, Any] = field(default_factory=dict)

    @property
    def parameters(self) -> dict[str, Any]:
        """The parameters of all the conditions."""
        return {k: v for c in self.conditions for k, v in (c.parameters or {}).items()}

    @property
    def is_bridged(self) -> bool:
        return "bridge" in self.setup

    def task(self, name: str) -> Task:
        tasks = {task.name: task for task in self.tasks}
        if name not in tasks:
            raise InputError.unknown(f"task of {self.benchmark}", name, tasks)
        return tasks[name]

    def condition(self, name: str) -> Condition:
        conditions = {condition.name: condition for condition in self.conditions}
        if name not in conditions:
            raise InputError.unknown(f"condition of {self.benchmark}", name, conditions)
        return conditions[name]

    def key_of(self, task: Task) -> str:
        """The text by which a language-free policy looks this task up."""
        return task.instruction if self.task_key == "instruction" else task.name

    def override(self, **values: Any) -> Protocol:
        """Apply `horizon`, `seed`, `cameras`, `image_size`, a setting or a parameter.

        Each value that changes the protocol is recorded in `overrides`.
        """
        protocol = self
        for key, value in values.items():
            changed = protocol._with(key, value)
            if changed != protocol:
                protocol = replace(changed, overrides={**protocol.overrides, key: value})
        return protocol

    def _with(self, key: str, value: Any) -> Protocol:
        if key == "horizon":
            return replace(self, tasks=tuple(replace(task, horizon=value) for task in self.tasks))
        if key == "seed":
            return replace(self, seed=value)
        if key == "cameras":
            sizes = {camera.name: camera for camera in self.cameras}
            cameras = (replace(sizes.get(name, self.cameras[0]), name=name) for name in value)
            return replace(self, cameras=tuple(cameras))
        if key == "image_size":
            cameras = (replace(camera, height=value, width=value) for camera in self.cameras)
            return replace(self, cameras=tuple(cameras))
        if key in self.parameters:
            conditions = (
                replace(c, parameters={**c.parameters, key: value})
                if c.parameters and key in c.parameters
                else c
                for c in self.conditions
            )
            return replace(self, conditions=tuple(conditions))
        if key not in self.settings:
            raise InputError.unknown(f"setting of {self.benchmark}", key, self.settings)
        return replace(self, settings={**self.settings, key: value})
