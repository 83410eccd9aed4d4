"""MetaWorld behind the simulator interface."""

from __future__ import annotations

import copy
import warnings
from functools import partial
from typing import Any

import mujoco
import numpy as np
import numpy.typing as npt

from ..episode import Episode
from ..mujoco_gl import GLContext
from ..mujoco_physics import find_overlaps, watching_physics
from ..progress import Floats, Image, Poses, Progress
from ..protocol import Protocol
from ..references import check_colour, check_place
from ..scenes import Scenes
from ..simulator import Simulator
from .conditions import CONDITIONS
from .scene import Scene

_MIN_SCENES = 10
_SCENE_BYTES = 100 * 2**20

# The first official episode of push-v3 after 20 idle steps, measured with MuJoCo 3.3.0 and Mesa.
_REFERENCE_PUCK = (-0.0125, 0.6892, 0.0194)
_REFERENCE_COLOUR = (121.1, 98.2, 91.4)


class MetaWorldSimulator(Simulator):
    def __init__(self, protocol: Protocol, context: GLContext) -> None:
        super().__init__(protocol)
        self._context = context
        self._scenes = Scenes(partial(Scene, protocol=protocol))
        # The experts warn whenever they ask for more than the environment's limits.
        warnings.filterwarnings("ignore", message=r"Constant\(s\) may be too high")

    def reset(self, episode: Episode) -> npt.NDArray[np.float64]:
        capacity = _MIN_SCENES + self.spare_bytes // _SCENE_BYTES
        self._scene = self._scenes.get(episode.task, capacity)
        self._expert_acts = False
        self._start = start = CONDITIONS.draw(episode, self._scene)
        self._state = self._scene.reset(start.layout)
        for _ in range(start.expert_steps):
            self.step(self.expert_action())
            self._scene.env.curr_path_length = 0  # The policy still gets the whole horizon.
        return np.append(start.layout, start.expert_steps) if start.expert_steps else start.layout

    def step(self, action: Floats) -> int:
        with watching_physics(self._scene.env.data):
            self._state, success = self._scene.step(action, orientations=self._expert_acts)
        return success

    def hold(self, steps: int) -> Progress:
        self._scene.env.curr_path_length = -steps  # Upstream refuses a step past the horizon.
        return super().hold(steps)

    def render(self, camera: str) -> Image:
        return self._scene.render(camera)

    def proprioception(self) -> Floats:
        # The rest of the state vector holds object and goal positions.
        return self._state[:4].astype(np.float32)

    def physical_state(self) -> npt.NDArray[np.float64]:
        model, data = self._scene.env.model, self._scene.env.data
        parts = (data.qpos, data.qvel, data.mocap_pos, model.body_pos, self._state[-3:])
        return np.concatenate([part.ravel() for part in parts])

    def object_poses(self) -> Poses:
        # No quaternions: tasks store them in different orders, and no start varies them.
        return {"object": self._state[4:7].tolist(), "goal": self._state[-3:].tolist()}

    def start_overlaps(self) -> dict[str, float]:
        """Upstream places some objects after its last forward pass, so a copy gets another."""
        model, data = self._scene.env.model, copy.copy(self._scene.env.data)
        mujoco.mj_forward(model, data)
        return find_overlaps(model, data)

    def finger_gaps(self) -> list[float]:
        left, right = (self._scene.env.data.body(name).xpos for name in ("leftclaw", "rightclaw"))
        return [float(np.linalg.norm(left - right))]

    def expert_action(self) -> Floats:
        self._expert_acts = True
        state = self._state.copy()  # Some experts write into it.
        if self._start.off_range:  # Upstream clips the goal in the state vector to its usual range.
            state[-3:] = self._scene.env._get_pos_goal()
        action: Floats = np.clip(self._scene.expert.get_action(state), -1, 1)
        return action

    def describe(self) -> dict[str, Any]:
        return self._context.describe("metaworld", "gymnasium")

    def check_scene(self) -> list[str]:
        self.start(Episode(self.protocol.benchmark, "official", "test", "push-v3", 0, seed=0))
        self.advance(np.zeros((20, 4), np.float32))
        frame, puck = self.render("corner4"), self._state[4:7]
        return check_colour(frame, _REFERENCE_COLOUR) + check_place("puck", puck, _REFERENCE_PUCK)
