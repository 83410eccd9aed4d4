"""MetaWorld behind the simulator interface."""

from __future__ import annotations

import warnings
from importlib.metadata import version
from typing import Any

import mujoco
import numpy as np
import numpy.typing as npt

from ..episode import Episode
from ..errors import PhysicsError
from ..mujoco_gl import GLContext
from ..protocol import Protocol
from ..simulator import Floats, Image, Simulator
from .scene import Scene

_SCENES_KEPT = 10
_INSTABILITIES = [
    int(mujoco.mjtWarning.mjWARN_BADQPOS),
    int(mujoco.mjtWarning.mjWARN_BADQVEL),
    int(mujoco.mjtWarning.mjWARN_BADQACC),
]

# The first official episode of push-v3 after 20 idle steps, measured with MuJoCo 3.3.0 and Mesa.
_REFERENCE_PUCK = (-0.0125, 0.6892, 0.0194)
_REFERENCE_COLOUR = (121.1, 98.2, 91.4)


class MetaWorldSimulator(Simulator):
    def __init__(self, protocol: Protocol, context: GLContext) -> None:
        super().__init__(protocol)
        self._context = context
        self._scenes: dict[str, Scene] = {}
        # By default MuJoCo logs its warnings to a file in the user's working directory.
        mujoco.set_mju_user_warning(lambda message: None)
        # The experts warn whenever they ask for more than the environment's limits.
        warnings.filterwarnings("ignore", message=r"Constant\(s\) may be too high")

    def reset(self, episode: Episode) -> npt.NDArray[np.float64]:
        built = self._scenes.pop(episode.task, None)  # Put back last, as the most recently used.
        self._scene = self._scenes[episode.task] = built or Scene(episode.task, self.protocol)
        if len(self._scenes) > _SCENES_KEPT:
            self._scenes.pop(next(iter(self._scenes))).close()
        layout = self._scene.layout(episode)
        self._state = self._scene.reset(layout)
        return layout

    def step(self, action: Floats) -> int:
        env = self._scene.env
        try:
            self._state, _, _, _, info = env.step(action)
        # Upstream's reward terms reject states that they did not foresee.
        except (mujoco.FatalError, ValueError, AssertionError) as error:
            raise PhysicsError(f"{type(error).__name__}: {error}") from error
        # MuJoCo answers an instability by resetting the state and carrying on.
        if env.data.warning.number[_INSTABILITIES].any():
            raise PhysicsError("The simulation became unstable.")
        return int(info["success"])

    def render(self, camera: str) -> Image:
        return self._scene.render(camera)

    def proprioception(self) -> Floats:
        # The rest of the state vector holds object and goal positions.
        return self._state[:4].astype(np.float32)

    def physical_state(self) -> npt.NDArray[np.float64]:
        model, data = self._scene.env.model, self._scene.env.data
        parts = (data.qpos, data.qvel, data.mocap_pos, model.body_pos, self._state[-3:])
        return np.concatenate([part.ravel() for part in parts])

    def expert_action(self) -> Floats:
        # Some experts write into the state vector that they are given.
        action: Floats = np.clip(self._scene.expert.get_action(self._state.copy()), -1, 1)
        return action

    def describe(self) -> dict[str, Any]:
        packages = ("metaworld", "mujoco", "gymnasium", "numpy")
        return {
            "packages": {package: version(package) for package in packages},
            "renderer": self._context.description,
        }

    def check_scene(self) -> list[str]:
        self.start(Episode(self.protocol.benchmark, "official", "test", "push-v3", 0, seed=0))
        self.advance(np.zeros((20, 4), np.float32))
        puck = self._state[4:7]
        colour = self.render("corner4").mean(axis=(0, 1))
        problems = []
        if not np.allclose(puck, _REFERENCE_PUCK, rtol=0, atol=1e-3):
            problems.append(f"the puck settles at {puck.round(4)}, not at {_REFERENCE_PUCK}")
        if not np.allclose(colour, _REFERENCE_COLOUR, rtol=0, atol=3):
            problems.append(f"a frame's mean colour is {colour.round(1)}, not {_REFERENCE_COLOUR}")
        return problems
