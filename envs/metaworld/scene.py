"""One MetaWorld task's environment: its layouts, a reset that forgets history, and its frames."""

from __future__ import annotations

from typing import Any

import mujoco
import numpy as np
import numpy.typing as npt
from metaworld.env_dict import ALL_V3_ENVIRONMENTS
from metaworld.policies import ENV_POLICY_MAP

from ..episode import Episode
from ..protocol import Protocol
from ..simulator import Image

Layout = npt.NDArray[np.float64]

_MAX_GEOMS = 1000


class Scene:
    def __init__(self, task: str, protocol: Protocol) -> None:
        self.expert: Any = ENV_POLICY_MAP[task]()  # type: ignore[abstract]
        self.env: Any = ALL_V3_ENVIRONMENTS[task]()
        # What `set_task` does for the MT benchmarks: the experts need the goal in the state vector.
        self.env._set_task_called = True
        self.env._partially_observable = False
        del self.env.sawyer_observation_space
        self.env.seeded_rand_vec = True
        self.env.max_path_length = protocol.task(task).horizon
        self._protocol = protocol
        self._body_positions = self.env.model.body_pos.copy()
        self._site_positions = self.env.model.site_pos.copy()
        self._official: list[Layout] = []
        self._official_stream = np.random.RandomState(protocol.seed)
        self._painter: _Painter | None = None

    def layout(self, episode: Episode) -> Layout:
        """The object and goal positions of an episode. Upstream's `reset` ignores its seed."""
        if (episode.condition, episode.split) != ("official", "test"):
            # RandomState, because numpy promises never to change its stream.
            return self._draw(np.random.RandomState(np.random.PCG64(episode.derive_seed("start"))))
        while len(self._official) <= episode.index:
            self._official.append(self._draw(self._official_stream))
        return self._official[episode.index]

    def reset(self, layout: Layout) -> npt.NDArray[np.float64]:
        """Start from `layout` as a newly built environment would, and return the state vector."""
        # Upstream places fixtures by writing to the model, and reads some of them back next time.
        self.env.model.body_pos[:] = self._body_positions
        self.env.model.site_pos[:] = self._site_positions
        mujoco.mj_resetData(self.env.model, self.env.data)
        mujoco.mj_forward(self.env.model, self.env.data)
        self.env._freeze_rand_vec = True
        self.env._last_rand_vec = layout.copy()
        state: npt.NDArray[np.float64] = self.env.reset()[0]
        return state

    def render(self, camera: str) -> Image:
        self._painter = self._painter or _Painter(self.env.model, self._protocol)
        return self._painter.paint(self.env.data, camera)

    def close(self) -> None:
        if self._painter:
            self._painter.close()

    def _draw(self, stream: np.random.RandomState) -> Layout:
        """Draw through the task's own reset, which holds its rules for rejecting a layout."""
        self.env._freeze_rand_vec = False
        self.env.np_random = stream
        self.env.reset()
        return np.array(self.env._last_rand_vec)


class _Painter:
    """Draws one model. `mujoco.Renderer` would open an OpenGL context for each."""

    def __init__(self, model: mujoco.MjModel, protocol: Protocol) -> None:
        self._model = model
        self._cameras = {camera.name: camera for camera in protocol.cameras}
        model.vis.global_.offwidth = max(camera.width for camera in protocol.cameras)
        model.vis.global_.offheight = max(camera.height for camera in protocol.cameras)
        if not protocol.settings["multisampling"]:
            model.vis.quality.offsamples = 0
        if not protocol.settings["shadows"]:
            model.vis.quality.shadowsize = 0
        self._options = mujoco.MjvOption()
        self._scene = mujoco.MjvScene(model, _MAX_GEOMS)
        self._scene.flags[mujoco.mjtRndFlag.mjRND_SHADOW] = protocol.settings["shadows"]
        self._scene.flags[mujoco.mjtRndFlag.mjRND_REFLECTION] = protocol.settings["reflections"]
        self._context = mujoco.MjrContext(model, mujoco.mjtFontScale.mjFONTSCALE_50)

    def paint(self, data: mujoco.MjData, name: str) -> Image:
        view = mujoco.MjvCamera()
        view.type = mujoco.mjtCamera.mjCAMERA_FIXED
        view.fixedcamid = self._model.camera(name).id
        mujoco.mjv_updateScene(
            self._model, data, self._options, None, view, mujoco.mjtCatBit.mjCAT_ALL, self._scene
        )
        camera = self._cameras[name]
        viewport = mujoco.MjrRect(0, 0, camera.width, camera.height)
        pixels = np.empty((camera.height, camera.width, 3), np.uint8)
        mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, self._context)
        mujoco.mjr_render(viewport, self._scene, self._context)
        mujoco.mjr_readPixels(pixels, None, viewport, self._context)
        image = pixels[::-1]  # OpenGL's rows run upwards.
        # Upstream mounts its corner cameras upside down.
        return np.ascontiguousarray(image[::-1, ::-1] if name.startswith("corner") else image)

    def close(self) -> None:
        self._context.free()
