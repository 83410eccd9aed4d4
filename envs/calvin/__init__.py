"""CALVIN's long-horizon evaluation. Its three benchmarks differ only in what may be trained on."""

from __future__ import annotations

from ..benchmark import Benchmark, Hand
from ..errors import SetupError
from ..protocol import ActionSpace, Camera, Protocol, Task
from ..simulator import Simulator
from .chains import CHAINS, LENGTH
from .conditions import CONDITIONS
from .subtasks import SUBTASKS

_SUBTASK_HORIZON = 360
_OWN_INTERPRETER = (
    "Install https://github.com/mees/calvin_env from a clone by its instructions, into this Python "
    "or into another with msgpack, which you then give as benchmark.python=PATH."
)


def _open_simulator(protocol: Protocol, renderer: str) -> Simulator:
    try:
        from .simulator import CalvinSimulator
    except ImportError as error:
        raise SetupError(
            f"The simulator is not fully installed ({error}). {_OWN_INTERPRETER}"
        ) from error

    return CalvinSimulator(protocol, renderer)


def _benchmark(scenes: str) -> Benchmark:
    chain = Task(
        "chain",
        "five subtasks in a row, each with its own sentence",
        horizon=LENGTH * _SUBTASK_HORIZON,
        subtasks=tuple(sorted(SUBTASKS)),
    )
    protocol = Protocol(
        benchmark=f"calvin_{scenes.lower()}_d",
        name="default",
        tasks=(chain,),
        episodes=CHAINS,
        cameras=(Camera("static", 200, 200), Camera("gripper", 84, 84)),
        proprioception=(
            *("x", "y", "z", "roll", "pitch", "yaw", "finger_gap"),
            *(f"joint_{number}" for number in range(1, 8)),
            "gripper_command",
        ),
        action_space=ActionSpace(
            name="calvin_panda_relative",
            labels=("dx", "dy", "dz", "droll", "dpitch", "dyaw", "open_gripper"),
            low=(-1.0,) * 7,
            high=(1.0,) * 7,
        ),
        control_hz=30.0,
        success_rule="any_step",
        top_score=LENGTH,
        seed=0,
        task_key="name",
        conditions=CONDITIONS.declared,
        setup={"subtask_horizon": _SUBTASK_HORIZON, "training_data": f"task_{scenes}_D"},
    )
    return Benchmark(
        protocol,
        f"CALVIN: chains of five subtasks in scene D, after training in {', '.join(scenes)}",
        cameras=("static", "gripper"),
        renderers=("egl",),
        open_simulator=_open_simulator,
        requires={"calvin_env": ""},
        install_advice=_OWN_INTERPRETER,
        other_renderers=("tiny",),
        hand=Hand("euler", radians=0.05),
        independent_condition="resampled_pose",
        instructions={subtask.sentence: name for name, subtask in SUBTASKS.items()},
    )


BENCHMARKS = (_benchmark("D"), _benchmark("ABC"), _benchmark("ABCD"))
