"""Frustum culling: finding the meshes that cannot affect a frame's pixels.

MuJoCo draws every mesh, and draws it again if the scene has a reflective surface. With a software
renderer, each of those triangles costs time.
"""

from __future__ import annotations

import itertools

import mujoco
import numpy as np
import numpy.typing as npt

Array = npt.NDArray[np.float64]

_MARGIN = 0.005  # Metres, for rounding.
_CUBE = np.array(list(itertools.product((-1, 1), repeat=3)))
_SQUARE = np.array([(-1, -1, 1), (1, -1, 1), (1, 1, 1), (-1, 1, 1)])  # In order around its edge.
_TYPE = mujoco.mjtGeom


class Culler:
    """For perspective cameras and scenes without shadows: a mesh out of view could cast one."""

    def __init__(self, model: mujoco.MjModel, options: mujoco.MjvOption, reflections: bool) -> None:
        self._model = model
        shown = options.geomgroup[model.geom_group] > 0
        self._meshes = np.flatnonzero(shown & (model.geom_type == _TYPE.mjGEOM_MESH))
        self._corners = np.reshape([self._box(int(geom)) for geom in self._meshes], (-1, 8, 3))
        flat = np.isin(model.geom_type, [int(_TYPE.mjGEOM_BOX), int(_TYPE.mjGEOM_PLANE)])
        shiny = np.append(model.mat_reflectance, 0)[model.geom_matid] > 0  # No material is -1.
        self._mirrors = np.flatnonzero(shown & flat & shiny & reflections)

    def cull(
        self, data: mujoco.MjData, camera: int, aspect: float
    ) -> tuple[npt.NDArray[np.intp], bool]:
        """The geoms that need not be drawn, and whether any mirror may be in view."""
        eye, rotation = data.cam_xpos[camera], data.cam_xmat[camera].reshape(3, 3)
        half = np.tan(np.radians(self._model.cam_fovy[camera]) / 2)
        view = _walls((_SQUARE * (half * aspect, half, -1)) @ rotation.T)
        rotations = data.geom_xmat[self._meshes].reshape(-1, 3, 3)
        boxes = self._corners @ rotations.swapaxes(1, 2) + (
            data.geom_xpos[self._meshes, None] - eye
        )
        unseen, mirrored = _outside(boxes, view), False
        for mirror in self._mirrors:
            rotation, size = data.geom_xmat[mirror].reshape(3, 3), self._model.geom_size[mirror]
            is_box = self._model.geom_type[mirror] == _TYPE.mjGEOM_BOX
            # A box mirrors with its top face. A plane may have no edges.
            face = (_SQUARE * size * (1, 1, is_box)) @ rotation.T + (data.geom_xpos[mirror] - eye)
            if is_box and _outside(face, view):
                continue
            mirrored, up = True, rotation[:, 2]
            images = boxes - 2 * ((boxes - face[0]) @ up)[..., None] * up
            unseen &= _outside(images, np.vstack([view, _walls(face)]) if is_box else view)
        return self._meshes[unseen], mirrored

    def _box(self, geom: int) -> Array:
        """(8, 3) corners around a mesh, in its geom's frame."""
        mesh = self._model.mesh(int(self._model.geom_dataid[geom]))
        vertices = self._model.mesh_vert[mesh.vertadr[0] :][: mesh.vertnum[0]]
        return np.asarray(np.where(_CUBE < 0, vertices.min(0), vertices.max(0)), np.float64)


def _walls(window: Array) -> Array:
    """(4, 3) inward unit normals of the pyramid from the origin through a window's corners."""
    normals = np.cross(window, window[[1, 2, 3, 0]])
    normals *= np.sign(normals[0] @ window[2])
    lengths = np.linalg.norm(normals, axis=1, keepdims=True)
    return np.asarray(normals / np.maximum(lengths, 1e-12))  # Seen edge on, it culls nothing.


def _outside(corners: Array, walls: Array) -> npt.NDArray[np.bool_]:
    """Whether all of (..., corners, 3) lie beyond one of the walls."""
    return np.asarray(((corners @ walls.T).max(axis=-2) < -_MARGIN).any(axis=-1))
