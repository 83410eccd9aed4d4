"""Moving the hand to a pose: over whatever is in the way, and then straight along one axis."""

from __future__ import annotations

from typing import NamedTuple

import mujoco
import numpy as np
import numpy.typing as npt

from ...progress import Floats
from .world import Array, World

OPEN, CLOSE = -1.0, 1.0
UP: Array = np.array([0.0, 0.0, 1.0])

_GAIN = 18.0  # Action for each metre of error.
_TURN_GAIN = 2.0  # Action for each radian of error.
_TOP_TURN = 0.6
POINTING_DOWN = np.array([[0.0, 1.0, 0.0], [1.0, 0.0, 0.0], [0.0, 0.0, -1.0]])

# In metres.
_FUNNEL_MOUTH = 0.016  # Within this distance of the axis, the hand goes all the way in.
_FUNNEL_SLOPE = 3.0
_METRES_PER_RADIAN = 0.08  # How a wrong rotation counts as a distance from the axis.
_SIDE_MARGIN = 0.01
_TOP_MARGIN = 0.045


class Command(NamedTuple):
    """How far the hand should move, the rotation that it should have, and `OPEN` or `CLOSE`."""

    move: Array
    rotation: Array
    fingers: float

    def action(self, world: World) -> Floats:
        move = _GAIN * self.move
        move /= max(1.0, np.abs(move).max())
        turn = _TURN_GAIN * turn_between(world.hand_rotation, self.rotation)
        turn /= max(1.0, np.abs(turn).max() / _TOP_TURN)
        return np.concatenate([move, turn, [self.fingers]]).astype(np.float32)


def hand_rotation(yaw: float = 0.0, lean: npt.ArrayLike = (0.0, 0.0, 0.0)) -> Array:
    """The hand points down, with its fingers opening along y, and is then turned by `yaw`.

    `lean` is the horizontal direction in which the wrist then tilts, times the angle of the tilt.
    """
    tilt = rotation_by(np.cross(UP, np.asarray(lean)))
    return np.asarray(tilt @ rotation_by(yaw * UP) @ POINTING_DOWN)


def yaw_across(direction: Array) -> float:
    """The yaw at which the fingers open along `direction`. Its range spares the wrist's limits."""
    yaw = np.arctan2(-direction[0], direction[1])
    return float((yaw + np.pi / 3) % np.pi - np.pi / 3)


def rotation_by(vector: Array) -> Array:
    """The matrix of a rotation vector."""
    quaternion, matrix = np.array([1.0, 0.0, 0.0, 0.0]), np.empty(9)
    mujoco.mju_quatIntegrate(quaternion, vector, 1.0)
    mujoco.mju_quat2Mat(matrix, quaternion)
    return matrix.reshape(3, 3)


def turn_between(present: Array, wanted: Array) -> Array:
    """The rotation vector, in the world's axes, from one rotation to another."""
    quaternion, vector = np.empty(4), np.empty(3)
    mujoco.mju_mat2Quat(quaternion, (wanted @ present.T).ravel())
    mujoco.mju_quat2Vel(vector, quaternion, 1.0)
    return vector


def length(vector: Array) -> float:
    return float(np.linalg.norm(vector))


def split(vector: Array, axis: Array) -> tuple[float, float]:
    """A vector's signed length along a unit axis, and its distance from that axis."""
    along = float(vector @ axis)
    return along, length(vector - along * axis)


def funnel(world: World, goal: Array, rotation: Array, back: Array, standoff: float) -> Array:
    """The move towards `goal`, which the hand enters from the side of the unit vector `back`.

    The further the hand is from that axis, the further back it aims, up to `standoff`. So a hand
    that is pushed off the axis backs out and comes in again.
    """
    _, off_axis = split(world.hand - goal, back)
    error = off_axis + _METRES_PER_RADIAN * length(turn_between(world.hand_rotation, rotation))
    distance = min(standoff, _FUNNEL_SLOPE * max(0.0, error - _FUNNEL_MOUTH))
    return goal + distance * back - world.hand


def approach(
    world: World,
    goal: Array,
    rotation: Array,
    back: Array,
    standoff: float,
    held: str | None = None,
) -> Array:
    """Like `funnel`, but the hand and what it holds first rise over whatever is in the way."""
    _, off_axis = split(world.hand - goal, back)
    move = funnel(world, goal, rotation, back, standoff)
    # Near the axis, what is beside the goal is no longer in the way.
    caution = float(np.clip((min(off_axis, length(move[:2])) - 0.02) / 0.03, 0, 1))
    if caution == 0:
        return move
    rise, urgent_rise = _rise_over_obstacles(world, move[:2], held)
    pace = 1 - caution * float(np.clip(urgent_rise / _TOP_MARGIN, 0, 1))
    across = move[:2] * pace * min(1.0, 1 / (_GAIN * np.abs(move[:2]).max()))
    up = move[2] + caution * max(0.0, rise - move[2])
    return np.append(across, np.clip(up, -1 / _GAIN, 1 / _GAIN))


def _rise_over_obstacles(world: World, path: Array, held: str | None) -> tuple[float, float]:
    """How far the hand must rise to clear all that is along a horizontal path, and how far now.

    Either is negative if the hand has that much room to descend.
    """
    lows, highs = world.boxes(world.gripper)
    if held is not None:
        low, high = world.bounds(held)
        lows, highs = np.vstack([lows, low]), np.vstack([highs, high])
    others = np.concatenate([geoms for name, geoms in world.geoms.items() if name != held])
    other_lows, other_highs = (corner[:, None] for corner in world.boxes(others))
    # For each pair of boxes, the distances along the path at which they start and cease to overlap.
    direction = np.where(np.abs(path) < 1e-6, 1e-6, path) / length(path)
    first = (other_lows - highs - _SIDE_MARGIN)[..., :2] / direction
    second = (other_highs - lows + _SIDE_MARGIN)[..., :2] / direction
    enters = np.minimum(first, second).max(axis=2).clip(min=0)
    leaves = np.maximum(first, second).min(axis=2).clip(max=length(path))
    rises = np.where(enters < leaves, (other_highs - lows)[..., 2] + _TOP_MARGIN, -np.inf)
    return float(rises.max()), float((rises - 0.7 * enters).max())
