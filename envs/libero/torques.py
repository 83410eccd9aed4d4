"""The arithmetic of robosuite's OSC controller and Panda gripper for one physics step, compiled.

Each operation, its order and each matrix's memory layout are upstream's, as they decide the last
bits of a sum.
"""

from __future__ import annotations

from typing import NamedTuple

import numba
import numpy as np
import numpy.typing as npt
from robosuite.utils.control_utils import nullspace_torques, opspace_matrices, orientation_error

from ..boot import PRIVATE_NAME

Array = npt.NDArray[np.float64]

# numba's cache names this module as it was imported, and would fail under the package's other name.
_CACHES = __name__.startswith(PRIVATE_NAME)


class Arm(NamedTuple):
    """Views of what MuJoCo has just computed. `dofs` counts those of the whole scene."""

    position: Array  # (3,) of the hand.
    orientation: Array  # (3, 3)
    angles: Array  # (7,)
    speeds: Array  # (7,)
    bias: Array  # (7,) torques of gravity and of the Coriolis forces.
    all_speeds: Array  # (dofs,)
    jacobian: Array  # (6, dofs)
    inertia: Array  # (dofs, dofs)
    first_dof: int


class Goal(NamedTuple):
    """What the controller aims at during one control step, and its gains."""

    position: Array
    orientation: Array
    rest_angles: Array
    kp: Array
    kd: Array


@numba.njit(cache=_CACHES)
def arm_torques(
    position: Array,
    orientation: Array,
    angles: Array,
    speeds: Array,
    bias: Array,
    all_speeds: Array,
    jacobian: Array,
    inertia: Array,
    first_dof: int,
    goal_position: Array,
    goal_orientation: Array,
    rest_angles: Array,
    kp: Array,
    kd: Array,
) -> Array:
    """Upstream's `run_controller`. It takes an `Arm` and a `Goal` unpacked, which is faster."""
    dofs = slice(first_dof, first_dof + len(speeds))
    full = np.asfortranarray(jacobian[:, dofs])
    mass = np.asfortranarray(inertia[dofs, dofs])
    _, linear_mass, angular_mass, nullspace = opspace_matrices(
        mass, full, np.asfortranarray(full[:3]), np.asfortranarray(full[3:])
    )
    turn = orientation_error(goal_orientation, orientation)
    force = (goal_position - position) * kp[:3] + -np.dot(jacobian[:3], all_speeds) * kd[:3]
    torque = turn * kp[3:] + -np.dot(jacobian[3:], all_speeds) * kd[3:]
    wrench = np.concatenate((np.dot(linear_mass, force), np.dot(angular_mass, torque)))
    torques: Array = np.dot(full.T, wrench) + bias
    torques += nullspace_torques(mass, nullspace, rest_angles, angles, speeds)
    return torques


@numba.njit(cache=_CACHES)
def drive(
    motors: Array,
    torques: Array,
    torque_limits: Array,
    fingers: Array,
    opening: Array,
    change: Array,
    finger_range: Array,
) -> None:
    """Set the `motors` and `fingers` of MuJoCo's controls, and add `change` to the `opening`."""
    motors[:] = np.minimum(np.maximum(torques, torque_limits[0]), torque_limits[1])
    opening[:] = np.minimum(np.maximum(opening + change, -1.0), 1.0)
    low, high = finger_range[0], finger_range[1]
    fingers[:] = (high + low) / 2 + (high - low) / 2 * opening
