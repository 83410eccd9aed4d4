"""Drawing a MuJoCo model in the process's one OpenGL context."""

from __future__ import annotations

from collections.abc import Sequence

import mujoco
import numpy as np

from .mujoco_culling import Culler
from .mujoco_physics import WARNINGS
from .progress import Image
from .protocol import Protocol

_MAX_GEOMS = 1000
_HIDDEN_GROUP = 5


class Painter:
    """Draws one model. `mujoco.Renderer` would open an OpenGL context for each.

    `cull` changes no pixel. It saves time where most large meshes are out of view.
    """

    def __init__(
        self,
        model: mujoco.MjModel,
        protocol: Protocol,
        hidden_groups: Sequence[int] = (),
        cull: bool = False,
    ) -> None:
        self._model = model
        self._cameras = {camera.name: camera for camera in protocol.cameras}
        model.vis.global_.offwidth = max(camera.width for camera in protocol.cameras)
        model.vis.global_.offheight = max(camera.height for camera in protocol.cameras)
        if not protocol.settings["multisampling"]:
            model.vis.quality.offsamples = 0
        if not protocol.settings["shadows"]:
            model.vis.quality.shadowsize = 0
        self._options = mujoco.MjvOption()
        self._options.geomgroup[[_HIDDEN_GROUP, *hidden_groups]] = 0
        self._scene = mujoco.MjvScene(model, _MAX_GEOMS)
        self._scene.flags[mujoco.mjtRndFlag.mjRND_SHADOW] = protocol.settings["shadows"]
        WARNINGS.clear()
        self._context = mujoco.MjrContext(model, mujoco.mjtFontScale.mjFONTSCALE_50)
        if any("OpenGL error 0x505" in warning for warning in WARNINGS):  # MuJoCo only warns.
            raise MemoryError("The renderer ran out of memory for the scene. Use fewer workers.")
        shadows = protocol.settings["shadows"] and model.light_castshadow.any()
        self._reflections = protocol.settings["reflections"]
        self.culler = (
            Culler(model, self._options, self._reflections) if cull and not shadows else None
        )

    def paint(self, data: mujoco.MjData, name: str) -> Image:
        """A camera's frame as OpenGL gives it, with the rows running upwards."""
        model, camera, view = self._model, self._cameras[name], mujoco.MjvCamera()
        view.type = mujoco.mjtCamera.mjCAMERA_FIXED
        view.fixedcamid = model.camera(name).id
        groups, mirrored = model.geom_group.copy(), self._reflections
        if self.culler:
            unseen, mirrored = self.culler.cull(data, view.fixedcamid, camera.width / camera.height)
            model.geom_group[unseen] = _HIDDEN_GROUP
        self._scene.flags[mujoco.mjtRndFlag.mjRND_REFLECTION] = mirrored
        mujoco.mjv_updateScene(
            model, data, self._options, None, view, mujoco.mjtCatBit.mjCAT_ALL, self._scene
        )
        model.geom_group[:] = groups
        viewport = mujoco.MjrRect(0, 0, camera.width, camera.height)
        pixels = np.empty((camera.height, camera.width, 3), np.uint8)
        mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, self._context)
        mujoco.mjr_render(viewport, self._scene, self._context)
        mujoco.mjr_readPixels(pixels, None, viewport, self._context)
        return pixels

    def close(self) -> None:
        self._context.free()


def left_to_right(frame: Image) -> Image:
    """A contiguous mirror image. Copying `frame[:, ::-1]` takes three times as long."""
    return frame.take(np.arange(frame.shape[1])[::-1], axis=1)
