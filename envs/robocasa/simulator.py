"""RoboCasa behind the simulator interface."""

from __future__ import annotations

import gc
import zlib
from pathlib import Path
from typing import Any

import mujoco
import numpy as np
import numpy.typing as npt

from ..episode import Episode
from ..mujoco_gl import GLContext
from ..mujoco_physics import watching_physics
from ..progress import Floats, Image, Poses
from ..protocol import Protocol
from ..simulator import Simulator
from . import upstream
from .conditions import CONDITIONS

_PROPRIOCEPTION = ("robot0_base_to_eef_pos", "robot0_base_to_eef_quat", "robot0_gripper_qpos")
_COLLISION_GROUP = 0
_MAX_GEOMS = 10_000  # As robosuite's.


class RoboCasaSimulator(Simulator):
    """Every episode gets a new environment. Upstream's reset builds a new kitchen in any case."""

    _env: Any = None
    _renderer: Any = None

    def __init__(self, protocol: Protocol, context: GLContext) -> None:
        super().__init__(protocol)
        self._context = context
        self._versions = upstream.require_installed()
        self._view = mujoco.MjvOption()
        self._view.geomgroup[_COLLISION_GROUP] = 0

    def reset(self, episode: Episode) -> npt.NDArray[np.float64]:
        self._close()
        seed = CONDITIONS.draw(episode)
        np.random.seed(seed)  # robosuite draws the arm's noise from numpy's global generator.
        self._env = upstream.build_kitchen(episode.task, self.protocol, seed)
        self._sensed = self._env.reset()
        self._sentence: str = self._env.get_ep_meta()["lang"]
        self._model, self._data = self._env.sim.model._model, self._env.sim.data._data
        return np.concatenate([[seed], *self._draws()], dtype=np.float64)

    def step(self, action: Floats) -> int:
        with watching_physics(self._data):
            self._sensed, *_ = self._env.step(action.astype(np.float64))
            return int(self._env._check_success())

    def instruction(self) -> str:
        return self._sentence

    def render(self, camera: str) -> Image:
        if self._renderer is None:
            size, buffer = self.protocol.cameras[0], self._model.vis.global_  # All have one size.
            buffer.offheight, buffer.offwidth = size.height, size.width
            self._renderer = mujoco.Renderer(self._model, size.height, size.width, _MAX_GEOMS)
        self._renderer.update_scene(self._data, camera, self._view)
        return np.asarray(self._renderer.render())

    def proprioception(self) -> Floats:
        return np.concatenate([self._sensed[key] for key in _PROPRIOCEPTION], dtype=np.float32)

    def physical_state(self) -> npt.NDArray[np.float64]:
        parts = (self._data.qpos, self._data.qvel, self._model.body_pos, self._model.body_quat)
        return np.concatenate([part.ravel() for part in parts])

    def object_poses(self) -> Poses:
        bodies = {name: self._data.body(i) for name, i in self._env.obj_body_id.items()}
        return {name: [*body.xpos.tolist(), *body.xquat.tolist()] for name, body in bodies.items()}

    def finger_gaps(self) -> list[float]:
        first, second = self._sensed["robot0_gripper_qpos"]  # They slide from 0 in opposite ways.
        return [float(first - second)]

    def describe(self) -> dict[str, Any]:
        described = self._context.describe()
        return {**described, "packages": {**self._versions, **described["packages"]}}

    def check_scene(self) -> list[str]:
        """There is no reference frame, so this shows only that a kitchen is built and drawn."""
        protocol = self.protocol
        self.reset(Episode(protocol.benchmark, "official", "test", protocol.tasks[0].name, 0, 0))
        blank = (c.name for c in protocol.cameras if not np.ptp(self.render(c.name)))
        return [f"the frame of {name} is blank" for name in blank]

    def _draws(self) -> list[npt.ArrayLike]:
        """The placements before settling. Settled poses differ between machines."""
        env = self._env
        # Without the installation's path: the category and the instance.
        models = [Path(config["info"]["mjcf_path"]).parts[-3:-1] for config in env.object_cfgs]
        names = zlib.crc32(repr([self._sentence, models]).encode())
        placements = [*env.fxtr_placements.values(), *env.object_placements.values()]
        poses = [[*position, *quaternion] for position, quaternion, _ in placements]
        return [[env.layout_id, env.style_id, names], *poses]

    def _close(self) -> None:
        # A renderer that was freed later would delete its successor's textures.
        if self._renderer is not None:
            self._renderer.close()
        if self._env is not None:
            self._env.close()
        self._env = self._renderer = self._model = self._data = None
        gc.collect()  # The environment has reference cycles. Free it before building the next.
