"""Drawing a MuJoCo model in the process's one OpenGL context."""

from __future__ import annotations

import mujoco
import numpy as np

from .protocol import Protocol
from .simulator import Image

_MAX_GEOMS = 1000


class Painter:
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
        self.options = mujoco.MjvOption()
        self._scene = mujoco.MjvScene(model, _MAX_GEOMS)
        self._scene.flags[mujoco.mjtRndFlag.mjRND_SHADOW] = protocol.settings["shadows"]
        self._scene.flags[mujoco.mjtRndFlag.mjRND_REFLECTION] = protocol.settings["reflections"]
        self._context = mujoco.MjrContext(model, mujoco.mjtFontScale.mjFONTSCALE_50)

    def paint(self, data: mujoco.MjData, name: str) -> Image:
        """A camera's frame as OpenGL gives it, with the rows running upwards."""
        view = mujoco.MjvCamera()
        view.type = mujoco.mjtCamera.mjCAMERA_FIXED
        view.fixedcamid = self._model.camera(name).id
        mujoco.mjv_updateScene(
            self._model, data, self.options, None, view, mujoco.mjtCatBit.mjCAT_ALL, self._scene
        )
        camera = self._cameras[name]
        viewport = mujoco.MjrRect(0, 0, camera.width, camera.height)
        pixels = np.empty((camera.height, camera.width, 3), np.uint8)
        mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, self._context)
        mujoco.mjr_render(viewport, self._scene, self._context)
        mujoco.mjr_readPixels(pixels, None, viewport, self._context)
        return pixels

    def close(self) -> None:
        self._context.free()
