"""MetaWorld MT10 and MT50."""

from __future__ import annotations

from collections.abc import Mapping

from ..benchmark import Benchmark
from ..mujoco_gl import RENDERERS, GLContext
from ..protocol import ActionSpace, Camera, Protocol, Task
from ..simulator import Simulator
from .conditions import CONDITIONS, LAYOUTS
from .instructions import MT10, MT50

_CAMERAS = ("corner", "corner2", "corner3", "corner4", "topview", "behindGripper", "gripperPOV")


def _open_simulator(protocol: Protocol, renderer: str) -> Simulator:
    context = GLContext(renderer)
    from .simulator import MetaWorldSimulator

    return MetaWorldSimulator(protocol, context)


def _benchmark(name: str, instructions: Mapping[str, str]) -> Benchmark:
    protocol = Protocol(
        benchmark=name,
        name="default",
        tasks=tuple(Task(task, sentence, horizon=500) for task, sentence in instructions.items()),
        episodes=LAYOUTS,
        cameras=(Camera("corner4", 112, 112),),
        proprioception=("hand_x", "hand_y", "hand_z", "finger_gap"),
        action_space=ActionSpace(
            name="metaworld_sawyer",
            labels=("dx", "dy", "dz", "close_gripper"),
            low=(-1.0,) * 4,
            high=(1.0,) * 4,
        ),
        control_hz=80.0,
        success_rule="any_step",
        top_score=1,
        seed=0,
        task_key="instruction",
        conditions=CONDITIONS.declared,
        # With all three on, a CPU takes over ten times as long to render a frame.
        settings={"shadows": False, "reflections": False, "multisampling": False},
    )
    description = f"MetaWorld: {len(instructions)} tabletop tasks for a Sawyer arm"
    return Benchmark(
        protocol,
        description,
        _CAMERAS,
        RENDERERS,
        _open_simulator,
        {"metaworld": "metaworld==3.1.2"},
        has_instructions=False,
    )


BENCHMARKS = (_benchmark("metaworld_mt10", MT10), _benchmark("metaworld_mt50", MT50))
