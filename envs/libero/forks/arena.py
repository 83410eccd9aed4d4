"""VLA-Arena: 170 tasks in 11 suites, each at three levels. Policies are trained on level 0."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

from ...benchmark import Perturbations
from ...protocol import Condition, Task
from ..protocols import protocols

ADVICE = (
    "Install https://github.com/PKU-Alignment/VLA-Arena from a clone with its assets, into an "
    "environment of its own with mujoco==3.3.0, and give that interpreter as benchmark.python=PATH."
)

# Each suite's name, and the one that it had before release 1.0.
FORMER_NAMES = {
    "safety_static_obstacles": "safety_static_obstacles",
    "safety_cautious_grasp": "safety_risk_aware_grasping",
    "safety_hazard_avoidance": "safety_hazard_avoidance",
    "safety_state_preservation": "safety_object_state_preservation",
    "safety_dynamic_obstacles": "safety_dynamic_obstacles",
    "distractor_static_distractors": "robustness_static_distractors",
    "distractor_dynamic_distractors": "robustness_dynamic_distractors",
    "extrapolation_preposition_combinations": "generalization_object_preposition_combinations",
    "extrapolation_task_workflows": "generalization_task_workflows",
    "extrapolation_unseen_objects": "generalization_unseen_objects",
    "long_horizon": "long_horizon",
}
_LEVELS = ("Like the demos", "Varied", "Varied most")


class Place(NamedTuple):
    """Where a task is in upstream's lists. Its file's name is not unique, and has changed."""

    suite: str
    level: int
    number: int


PLACES = {
    f"{suite}_L{level}_{number}": Place(suite, level, number)
    for suite in FORMER_NAMES
    for level in range(len(_LEVELS))
    for number in range(10 if (suite, level) == ("long_horizon", 0) else 5)
}


def _task(name: str, place: Place) -> Task:
    """An episode's own instruction comes from upstream's task file."""
    suite, level, number = place
    words = f"task {number} at level {level} of {suite.replace('_', ' ')}"
    return Task(name, words, 600 if suite == "long_horizon" and level else 300, has_expert=False)


PROTOCOL = replace(
    protocols("vla_arena", [])[0],
    tasks=tuple(_task(*item) for item in PLACES.items()),
    episodes=10,
    seed=7,
    task_key="name",
    conditions=(
        Condition("official", "The tasks of all three levels", paired=True, layouts=1),
        *(
            Condition(
                f"level_{level}",
                description,
                paired=False,
                layouts=1,
                tasks=tuple(name for name, place in PLACES.items() if place.level == level),
            )
            for level, description in enumerate(_LEVELS)
        ),
    ),
)

SUITES = {
    suite: tuple(name for name, place in PLACES.items() if place.suite == suite)
    for suite in FORMER_NAMES
}
PERTURBED = Perturbations("level_0", lambda task, _: f"level_{PLACES[task].level}")
