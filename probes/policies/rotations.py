"""The forms in which a policy may give a rotation."""

import numpy as np
import numpy.typing as npt
from scipy.spatial.transform import Rotation

from probes.policies.config import Form

Values = npt.NDArray[np.float32]

_AXES = {"euler": "xyz", "euler_intrinsic": "XYZ"}


def width_of(form: Form) -> int:
    return 6 if form.startswith("6d") else 4 if form.startswith("quaternion") else 3


def read_rotations(values: Values, form: Form) -> Rotation:
    """From (steps, width) values, whose angles are radians. Raises `ValueError` if one is none."""
    if form == "axis_angle":
        return Rotation.from_rotvec(values)
    if form in _AXES:
        return Rotation.from_euler(_AXES[form], values)
    if form.startswith("quaternion"):
        return Rotation.from_quat(values if form.endswith("w") else np.roll(values, -1, axis=1))
    halves = (values[:, :3], values[:, 3:]) if form == "6d" else (values[:, ::2], values[:, 1::2])
    x = _unit(halves[0])
    z = _unit(np.cross(x, halves[1]))
    return Rotation.from_matrix(np.stack([x, np.cross(z, x), z], axis=2))


def write_rotations(rotations: Rotation, form: Form) -> Values:
    """As (steps, 3) radians. `form` is one of those with three values."""
    values = rotations.as_rotvec() if form == "axis_angle" else rotations.as_euler(_AXES[form])
    return np.asarray(values, np.float32)


def _unit(vectors: npt.ArrayLike) -> npt.NDArray[np.float64]:
    rows = np.asarray(vectors, np.float64)
    if not (lengths := np.linalg.norm(rows, axis=1, keepdims=True)).all():
        raise ValueError("two columns of a rotation are parallel, or one is zero")
    return np.asarray(rows / lengths)
