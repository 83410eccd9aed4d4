"""The four ways in which LIBERO is commonly evaluated."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ..protocol import ActionSpace, Camera, Condition, Protocol, Task
from .conditions import CONDITIONS
from .tasks import SUITES, instruction
from .tasks_90 import EXPERT_TASKS, TASKS_90

_OPEN_AND_STILL = (0.0,) * 6 + (-1.0,)


@dataclass(frozen=True)
class _Variant:
    """`horizons` are those of Spatial, Object, Goal, 10 and 90."""

    horizons: tuple[int, ...] = (220, 280, 300, 520, 400)
    episodes: int = 50
    image_size: int = 256
    seed: int = 0
    seeding: str = "once"
    settling_steps: int = 10
    settling_action: tuple[float, ...] = _OPEN_AND_STILL


# The first is the official one.
_VARIANTS = {
    "openvla": _Variant(),
    "paper": _Variant(image_size=224),  # Its recipes also set the seed to the training seed.
    "lerobot": _Variant(
        (280, 280, 300, 520, 400), image_size=360, seed=1000, seeding="each_episode"
    ),
    "libero": _Variant(
        (600,) * 5,
        episodes=20,
        image_size=128,
        seed=10000,
        settling_steps=5,
        settling_action=(0.0,) * 7,
    ),
}


def protocols(benchmark: str, suites: Sequence[str]) -> list[Protocol]:
    return [_protocol(benchmark, suites, name, variant) for name, variant in _VARIANTS.items()]


def protocols_90() -> list[Protocol]:
    """Several of its tasks share a sentence, so a language-free policy is told the task's name."""
    return [
        replace(
            _protocol("libero_90", [], name, variant),
            tasks=tuple(
                Task(task, instruction(task), variant.horizons[-1], number in EXPERT_TASKS)
                for number, task in enumerate(TASKS_90)
            ),
            task_key="name",
            conditions=_conditions_90(),
        )
        for name, variant in _VARIANTS.items()
        if name != "paper"
    ]


def _conditions_90() -> tuple[Condition, ...]:
    with_expert = tuple(TASKS_90[number] for number in EXPERT_TASKS)
    return tuple(
        replace(condition, tasks=with_expert) if condition.name == "under_way" else condition
        for condition in CONDITIONS.declared
    )


def _protocol(benchmark: str, suites: Sequence[str], name: str, variant: _Variant) -> Protocol:
    horizons = dict(zip(SUITES, variant.horizons[:-1], strict=True))
    size = variant.image_size
    return Protocol(
        benchmark=benchmark,
        name=name,
        tasks=tuple(
            Task(task, instruction(task), horizons[suite])
            for suite in suites
            for task in SUITES[suite]
        ),
        episodes=variant.episodes,
        cameras=(Camera("agentview", size, size), Camera("robot0_eye_in_hand", size, size)),
        proprioception=("x", "y", "z", "rx", "ry", "rz", "finger_1", "finger_2"),
        action_space=ActionSpace(
            name="libero_panda_osc",
            labels=("dx", "dy", "dz", "drx", "dry", "drz", "close_gripper"),
            low=(-1.0,) * 7,
            high=(1.0,) * 7,
        ),
        control_hz=20.0,
        success_rule="any_step",
        top_score=1,
        seed=variant.seed,
        task_key="instruction",
        conditions=CONDITIONS.declared,
        setup={
            "seeding": variant.seeding,
            "settling_steps": variant.settling_steps,
            "settling_action": variant.settling_action,
        },
        settings={"shadows": True, "reflections": True, "multisampling": True},
    )
