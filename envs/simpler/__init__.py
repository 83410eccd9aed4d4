"""SimplerEnv's four WidowX tasks, on the original simulator and on ManiSkill3.

The two differ in physics, rotations and success rules. Their scores must never be mixed.
"""

from __future__ import annotations

import math
import sys
from importlib.metadata import version
from typing import Any

from ..benchmark import Benchmark, Hand
from ..errors import SetupError
from ..protocol import ActionSpace, Camera, Protocol, Task
from ..simulator import Simulator
from . import vulkan
from .assets import describe_maniskill3_assets
from .conditions import CONDITIONS, check_parameters
from .tasks import CAMERA, LAYOUTS, TASKS

_POINTING_DOWN = (0.0, math.pi / 2, 0.0)
_POSE = ("x", "y", "z", "roll", "pitch", "yaw")
_OWN_INTERPRETER = (
    "Install https://github.com/simpler-env/ManiSkill2_real2sim by its instructions into a Python "
    "3.10 or 3.11 of its own, with sapien 2.2.2, numpy 1 and msgpack, and give that as "
    "benchmark.python=PATH. simpler_widowx_ms3 needs no second interpreter."
)


def _open_original(protocol: Protocol, renderer: str) -> Simulator:
    for package, major in (("numpy", "1"), ("sapien", "2")):  # Other versions crash silently.
        if version(package).partition(".")[0] != major:
            installed = f"{sys.executable} has {package} {version(package)}"
            raise SetupError(f"{installed}, on which the simulator fails. {_OWN_INTERPRETER}")
    try:
        from . import original
        from .simulator import WidowXSimulator
    except ImportError as error:
        if "libvulkan" in str(error):
            raise SetupError(f"{error}. Run: apt-get install libvulkan1") from error
        raise SetupError(
            f"The simulator is not fully installed ({error}). {_OWN_INTERPRETER}"
        ) from error

    return WidowXSimulator(protocol, original.OriginalScene, original.prepare())


def _open_maniskill3(protocol: Protocol, renderer: str) -> Simulator:
    from . import maniskill3
    from .simulator import WidowXSimulator

    return WidowXSimulator(protocol, maniskill3.ManiSkill3Scene, maniskill3.prepare())


def _find_maniskill3_assets_and_driver() -> dict[str, str]:
    describe_maniskill3_assets()
    return vulkan.find_driver()


def _protocol(name: str, rotation: str, setup: dict[str, Any]) -> Protocol:
    return Protocol(
        benchmark=name,
        name="default",
        tasks=tuple(Task(name, task.instruction, task.horizon) for name, task in TASKS.items()),
        episodes=LAYOUTS,
        cameras=(Camera(CAMERA, 480, 640),),
        proprioception=(*_POSE, "opening", *(f"commanded_{value}" for value in _POSE)),
        action_space=ActionSpace(
            name=f"widowx_{rotation}",
            labels=("dx", "dy", "dz", *(f"{rotation}_{axis}" for axis in "xyz"), "open_gripper"),
            # The controller takes any size. These bound the expert and the random policy.
            low=(-0.05,) * 3 + (-0.4,) * 3 + (-1.0,),
            high=(0.05,) * 3 + (0.4,) * 3 + (1.0,),
        ),
        control_hz=5.0,
        success_rule="last_step",
        top_score=1,
        seed=0,
        task_key="name",
        conditions=CONDITIONS.declared,
        setup=setup,
    )


_SHARED: dict[str, Any] = {
    "cameras": (CAMERA,),
    "renderers": (vulkan.RENDERER,),
    "check_parameters": check_parameters,
    "independent_condition": "random_pose",
    "worker_bytes": 2 * 2**30,
}

BENCHMARKS = (
    Benchmark(
        _protocol("simpler_widowx", "rotvec", {}),
        "SimplerEnv WidowX on the original simulator, behind the published numbers",
        open_simulator=_open_original,
        requires=dict.fromkeys(("mani_skill2_real2sim", "sapien"), ""),
        install_advice=_OWN_INTERPRETER,
        fetch_assets=vulkan.find_driver,
        hand=Hand("axis_angle", pointing=_POINTING_DOWN),
        **_SHARED,
    ),
    Benchmark(
        _protocol(
            "simpler_widowx_ms3",
            "euler",
            {"eggplant_grid": "the original's 8 positions x 3 yaws, not ManiSkill3's 8 x 8"},
        ),
        "SimplerEnv WidowX on ManiSkill3; its scores are not the original's",
        open_simulator=_open_maniskill3,
        requires={"mani_skill": "mani-skill==3.0.1"},
        fetch_assets=_find_maniskill3_assets_and_driver,
        hand=Hand("euler_intrinsic", pointing=_POINTING_DOWN),
        **_SHARED,
    ),
)
