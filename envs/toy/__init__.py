"""A toy benchmark that is drawn with numpy, for trying out ideas and for the tests.

Three blocks lie anywhere on a table, so a policy needs the image. All six tasks share that scene,
so it also needs to know its task.
"""

from __future__ import annotations

from ..benchmark import Benchmark, Hand
from ..protocol import ActionSpace, Camera, Protocol, Task
from .conditions import CONDITIONS, LAYOUTS
from .simulator import CAMERAS, COLOURS, ToySimulator

_VERBS = ("touch", "lift")

_PROTOCOL = Protocol(
    benchmark="toy",
    name="default",
    tasks=tuple(
        Task(f"{verb}_{colour}", f"{verb} the {colour} block", horizon=40)
        for verb in _VERBS
        for colour in COLOURS
    ),
    episodes=LAYOUTS,
    cameras=(Camera("top", 32, 32),),
    proprioception=("hand_x", "hand_y", "hand_z", "finger_gap"),
    action_space=ActionSpace(
        name="toy_hand",
        labels=("dx", "dy", "dz", "close_gripper"),
        low=(-1.0,) * 4,
        high=(1.0,) * 4,
    ),
    control_hz=10.0,
    success_rule="any_step",
    top_score=1,
    seed=0,
    task_key="instruction",
    conditions=CONDITIONS.declared,
)

BENCHMARKS = (
    Benchmark(
        _PROTOCOL,
        "A toy for tests and experiments: touch or lift one of three blocks",
        CAMERAS,
        renderers=("numpy",),
        open_simulator=lambda protocol, renderer: ToySimulator(protocol),
        requires={},
        worker_bytes=2**27,
        hand=Hand(rotation=None),
        # The verb stays, because lifting a block also touches it.
        other_goals={
            f"{verb}_{colour}": tuple(f"{verb}_{other}" for other in COLOURS if other != colour)
            for verb in _VERBS
            for colour in COLOURS
        },
    ),
)
