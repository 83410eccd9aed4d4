"""The conditions, and the layout that each gives an episode. None of this needs a simulator."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import numpy.typing as npt

from ..episode import Episode
from ..errors import InputError
from ..protocol import Condition, Protocol
from .tasks import CARROT, LAYOUTS, SPOON, STACK, TASKS, WidowXTask

Places = npt.NDArray[np.float64]  # (source and target, x y yaw).
Triple = tuple[float, float, float]

CUBE_EDGE = 0.03

_TABLE_HEIGHT = 0.8695
_SUPPORT_COLOURS = ((0.08, 0.25, 1.0), (1.0, 0.06, 0.06), (1.0, 1.0, 1.0))  # Blue, red and white.
_REVERSED = "stack the yellow block on the green block"
_TOWERS = ((1, 1), (1, 2), (2, 1), (2, 2), (3, 2))  # Cubes under the green and the yellow one.
_FAR = 0.04
_MOST_JITTER = {"jitter_mm": 20, "jitter_degrees": 180}
_HAND_CLEARANCE = 0.05  # Over the table, so that the fingers start above the cubes.

CONDITIONS = (
    Condition("official", "The 24 layouts of the grid, in turn", paired=True, layouts=LAYOUTS),
    Condition(
        "jittered",
        "The grid's layouts in turn, with each object moved and turned a little",
        paired=False,
        layouts=LAYOUTS,
        parameters={"jitter_mm": 2.5, "jitter_degrees": 15.0},
    ),
    Condition(
        "far",
        "As random_pose, with both objects at least 4 cm from every place on the grid",
        paired=False,
        tasks=(STACK, CARROT, SPOON),
    ),
    Condition(
        "reverse_language",
        "The grid's layouts; yellow on green is asked for and judged",
        paired=False,
        layouts=LAYOUTS,
        tasks=(STACK,),
        overfitting="distribution",
    ),
    Condition(
        "stacked_support",
        "The grid's layouts, with each cube on a tower of one to three others",
        paired=False,
        episodes=LAYOUTS * len(_TOWERS),
        tasks=(STACK,),
        overfitting="distribution",
    ),
    Condition(
        "random_pose",
        "Any yaw, anywhere in a square of 20 cm or on the sink's floor",
        paired=False,
        overfitting="distribution",
    ),
    Condition(
        "random_pose_arm",
        "As random_pose, with the hand starting at one of the arm_poses that you give",
        paired=False,
        tasks=(STACK,),
        overfitting="distribution",
        parameters={"arm_poses": None},
    ),
)


@dataclass(frozen=True)
class Layout:
    """A start as drawn. Each pair is of the source and then the target.

    `towers` are the colours of the cubes under each, from the table up. `hand` is a pose as the
    protocol's proprioception gives it, or None for the official one.
    """

    task: WidowXTask
    places: Places
    towers: tuple[tuple[int, ...], tuple[int, ...]] = ((), ())
    hand: tuple[float, ...] | None = None

    @property
    def objects(self) -> tuple[str, str]:
        return self.task.source, self.task.target

    def supports(self) -> list[tuple[Triple, Triple]]:
        """The middle and the colour of each cube in the towers."""
        return [
            ((x, y, _TABLE_HEIGHT + CUBE_EDGE * (level + 0.5)), _SUPPORT_COLOURS[colour])
            for (x, y, _), tower in zip(self.places.tolist(), self.towers, strict=True)
            for level, colour in enumerate(tower)
        ]

    def values(self) -> npt.NDArray[np.float64]:
        """All that was drawn. The source's name is among it, as `reverse_language` changes that."""
        towers = [value for tower in self.towers for value in (len(tower), *tower)]
        named = list(self.task.source.encode())
        return np.array([*self.places.ravel(), *towers, *(self.hand or ()), *named], np.float64)


def draw_layout(episode: Episode, protocol: Protocol) -> Layout:
    task, condition = TASKS[episode.task], episode.condition
    parameters = protocol.condition(condition).parameters or {}
    stream = episode.stream("start")
    places = np.array(task.grid[episode.index % LAYOUTS])
    if condition == "jittered":
        return Layout(task, places + _jitter(task, parameters, stream))
    if condition == "far":
        places = _scatter(task, stream, lambda drawn: _off_grid(task, drawn) >= _FAR)
    elif condition.startswith("random_pose") or episode.split != "test":
        places = _scatter(task, stream)  # The grid is the test split, and nothing else.
    if condition == "reverse_language":
        swapped = replace(task, instruction=_REVERSED, source=task.target, target=task.source)
        return Layout(swapped, places[::-1])
    if condition == "stacked_support":
        # Five and 24 share no factor, so 120 episodes meet every layout with every pair of towers.
        colours = np.random.RandomState(episode.index % (LAYOUTS * len(_TOWERS)))
        under_source, under_target = (
            tuple(colours.randint(len(_SUPPORT_COLOURS), size=height).tolist())
            for height in _TOWERS[episode.index % len(_TOWERS)]
        )
        return Layout(task, places, (under_source, under_target))
    if condition == "random_pose_arm":
        poses = parameters["arm_poses"]
        return Layout(task, places, hand=tuple(poses[stream.randint(len(poses))]))
    return Layout(task, places)


def check_parameters(condition: Condition) -> None:
    parameters = condition.parameters or {}
    for key, most in _MOST_JITTER.items():
        value = parameters.get(key, 0)
        if not isinstance(value, int | float) or not 0 <= value <= most:
            raise InputError(f"benchmark.parameters.{key} must be a number from 0 to {most}.")
    if "arm_poses" not in parameters:
        return
    poses = parameters["arm_poses"]
    if not isinstance(poses, list) or any(len(pose) != 6 for pose in poses):
        raise InputError(
            "random_pose_arm needs benchmark.parameters.arm_poses=FILE: a table with the first x, "
            "y, z, roll, pitch and yaw of BridgeData V2 episodes, in metres and radians."
        )
    for number, (x, y, z, *angles) in enumerate(poses, 1):
        if z < _HAND_CLEARANCE or math.hypot(x, y, z) > 0.65 or max(map(abs, angles)) > math.tau:
            raise InputError(
                f"Pose {number} of benchmark.parameters.arm_poses is out of reach, or under "
                f"{_HAND_CLEARANCE} m above the table. Remove it, and give metres and radians."
            )


def _jitter(
    task: WidowXTask, parameters: Mapping[str, Any], stream: np.random.RandomState
) -> Places:
    metres, radians = parameters["jitter_mm"] / 1000, math.radians(parameters["jitter_degrees"])
    jitter: Places = stream.uniform(-1, 1, (2, 3)) * (metres, metres, radians)
    if task.fixed_target:
        jitter[1] = 0
    return jitter


def _scatter(
    task: WidowXTask,
    stream: np.random.RandomState,
    accepts: Callable[[Places], bool] = lambda _: True,
) -> Places:
    low, high = task.area
    while True:
        places: Places = stream.uniform((*low, -math.pi), (*high, math.pi), (2, 3))
        if task.fixed_target:
            places[1] = task.grid[0][1]
        if math.dist(places[0, :2], places[1, :2]) >= task.gap and accepts(places):
            return places


def _off_grid(task: WidowXTask, places: Places) -> float:
    """The least distance from either object to a place that the grid gives it."""
    return float(np.linalg.norm(np.array(task.grid)[..., :2] - places[:, :2], axis=-1).min())
