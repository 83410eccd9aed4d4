"""A stand-in benchmark for timing the engine: two 256 px cameras, and steps that only wait.

An action is the seconds that its step takes.
"""

import time
from typing import Any

import numpy as np

from envs import ActionSpace, Benchmark, Camera, Condition, Episode, Protocol, Simulator, Task


class Waiting(Simulator):
    _frame = np.random.default_rng(0).integers(256, size=(256, 256, 3), dtype=np.uint8)

    def reset(self, episode: Episode) -> Any:
        return np.array([episode.index], np.float64)

    def step(self, action: Any) -> int:
        if action[0]:
            time.sleep(float(action[0]))
        return 0

    def render(self, camera: str) -> Any:
        return self._frame

    def proprioception(self) -> Any:
        return np.zeros(8, np.float32)

    def physical_state(self) -> Any:
        return np.zeros(1)

    def describe(self) -> dict[str, Any]:
        return {"packages": {}, "renderer": {"backend": "none", "device": "", "software": True}}


BENCHMARK = Benchmark(
    Protocol(
        benchmark="waiting",
        name="default",
        tasks=(Task("wait", "wait", horizon=15, has_expert=False),),
        episodes=1,
        cameras=(Camera("front", 256, 256), Camera("wrist", 256, 256)),
        proprioception=tuple("abcdefgh"),
        action_space=ActionSpace("waiting", ("seconds",), (0,), (1,)),
        control_hz=20,
        success_rule="any_step",
        top_score=1,
        seed=0,
        task_key="name",
        conditions=(Condition("official", "All alike", paired=True),),
    ),
    "Steps that only wait",
    cameras=("front", "wrist"),
    renderers=("none",),
    open_simulator=lambda protocol, renderer: Waiting(protocol),
    requires={},
)
