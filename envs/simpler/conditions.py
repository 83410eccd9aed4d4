"""The WidowX conditions. None of this needs a simulator. Lengths are in metres."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ..conditions import ConditionTable
from ..episode import Episode
from ..errors import InputError
from ..protocol import Condition, Protocol
from .layouts import SUPPORT_COLOURS, Layout, Places
from .tasks import CARROT, LAYOUTS, SPOON, STACK, TASKS, WidowXTask

Parameters = Mapping[str, Any]

_TOWERS = ((1, 1), (1, 2), (2, 1), (2, 2), (3, 2))  # Cubes under the green and the yellow one.
_FAR = 0.04
_MAX_JITTER = {"jitter_mm": 20, "jitter_degrees": 180}
_HAND_CLEARANCE = 0.05  # Over the table, so that the fingers start above the cubes.

CONDITIONS: ConditionTable[[Parameters], Layout] = ConditionTable()


def draw_layout(episode: Episode, protocol: Protocol) -> Layout:
    """With the condition's parameters as the user set them."""
    return CONDITIONS.draw(episode, protocol.condition(episode.condition).parameters or {})


@CONDITIONS.add(
    "official",
    "The 24 layouts of the grid, in turn",
    paired=True,
    overfitting=None,
    layouts=LAYOUTS,
)
def official(episode: Episode, parameters: Parameters) -> Layout:
    if episode.split != "test":  # The grid is kept for the test split.
        return random_pose(episode, parameters)
    task = TASKS[episode.task]
    return Layout(task, np.array(task.grid[episode.index % LAYOUTS]))


@CONDITIONS.add(
    "jittered",
    "The grid's layouts in turn, with each object moved and turned a little",
    paired=False,
    overfitting=None,
    layouts=LAYOUTS,
    parameters={"jitter_mm": 2.5, "jitter_degrees": 15.0},
)
def jittered(episode: Episode, parameters: Parameters) -> Layout:
    task = TASKS[episode.task]
    metres, radians = parameters["jitter_mm"] / 1000, math.radians(parameters["jitter_degrees"])
    jitter = episode.stream("start").uniform(-1, 1, (2, 3)) * (metres, metres, radians)
    if task.fixed_target:
        jitter[1] = 0
    return Layout(task, np.array(task.grid[episode.index % LAYOUTS]) + jitter)


@CONDITIONS.add(
    "far",
    "As random_pose, with both objects at least 4 cm from every place on the grid",
    paired=False,
    overfitting=None,
    tasks=(STACK, CARROT, SPOON),
)
def far(episode: Episode, parameters: Parameters) -> Layout:
    task = TASKS[episode.task]
    grid = np.array(task.grid)

    def is_far(places: Places) -> bool:
        return bool(np.linalg.norm(grid[..., :2] - places[:, :2], axis=-1).min() >= _FAR)

    return Layout(task, _scatter(task, episode.stream("start"), is_far))


@CONDITIONS.add(
    "reverse_language",
    "The grid's layouts; yellow on green is asked for and judged",
    paired=False,
    overfitting="distribution",
    layouts=LAYOUTS,
    tasks=(STACK,),
)
def reverse_language(episode: Episode, parameters: Parameters) -> Layout:
    task, instruction = TASKS[episode.task], "stack the yellow block on the green block"
    swapped = replace(task, instruction=instruction, source=task.target, target=task.source)
    return Layout(swapped, official(episode, parameters).places[::-1])


@CONDITIONS.add(
    "stacked_support",
    "The grid's layouts, with each cube on a tower of one to three others",
    paired=False,
    overfitting="distribution",
    episodes=LAYOUTS * len(_TOWERS),
    tasks=(STACK,),
)
def stacked_support(episode: Episode, parameters: Parameters) -> Layout:
    """Five and 24 share no factor, so 120 episodes meet every layout with every pair of towers."""
    colours = np.random.RandomState(episode.index % (LAYOUTS * len(_TOWERS)))
    under_source, under_target = (
        tuple(colours.randint(len(SUPPORT_COLOURS), size=height).tolist())
        for height in _TOWERS[episode.index % len(_TOWERS)]
    )
    return replace(official(episode, parameters), towers=(under_source, under_target))


@CONDITIONS.add(
    "random_pose",
    "Any yaw, anywhere in a square of 20 cm or on the sink's floor",
    paired=False,
    overfitting="distribution",
)
def random_pose(episode: Episode, parameters: Parameters) -> Layout:
    task = TASKS[episode.task]
    return Layout(task, _scatter(task, episode.stream("start")))


@CONDITIONS.add(
    "random_pose_arm",
    "As random_pose, with the hand starting at one of the arm_poses that you give",
    paired=False,
    overfitting="distribution",
    tasks=(STACK,),
    parameters={"arm_poses": None},
)
def random_pose_arm(episode: Episode, parameters: Parameters) -> Layout:
    task, stream, poses = TASKS[episode.task], episode.stream("start"), parameters["arm_poses"]
    places = _scatter(task, stream)
    return Layout(task, places, hand=tuple(poses[stream.randint(len(poses))]))


def check_parameters(condition: Condition) -> None:
    parameters = condition.parameters or {}
    for key, limit in _MAX_JITTER.items():
        value = parameters.get(key, 0)
        if not isinstance(value, int | float) or not 0 <= value <= limit:
            raise InputError(f"benchmark.parameters.{key} must be a number from 0 to {limit}.")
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


def _scatter(
    task: WidowXTask,
    stream: np.random.RandomState,
    accepts: Callable[[Places], bool] = lambda _: True,
) -> Places:
    """Draw both objects anywhere in the task's area, until they are apart and accepted."""
    low, high = task.area
    while True:
        places: Places = stream.uniform((*low, -math.pi), (*high, math.pi), (2, 3))
        if task.fixed_target:
            places[1] = task.grid[0][1]
        if math.dist(places[0, :2], places[1, :2]) >= task.gap and accepts(places):
            return places
