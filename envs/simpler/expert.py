"""One scripted expert for all four tasks: take the source from above, and set it on the target.

It is stateless: each action follows from the present state, so that a policy can learn it.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from ..progress import Floats
from .scene import POINTING_DOWN, Pose, Scene, Vector
from .tasks import CARROT, EGGPLANT, SPOON, STACK

_OPEN, _CLOSE = 1.0, -1.0
_TOP_SPEED = 0.035  # Metres a step.
_TOP_TURN = 0.35  # Radians a step.
_PINCHED, _CLEAR = 0.022, 0.032  # Finger joint positions, in metres.


@dataclass(frozen=True)
class _Grip:
    """How to handle a task's source. Lengths are in metres.

    The hand takes it `along` its long axis from its centre and `above` that, and may turn by any
    multiple of `symmetry`. It is carried `cruise` above the target, and let go `drop` above it and
    within `slack` of its middle.
    """

    along: float
    above: float
    symmetry: float
    cruise: float
    drop: float
    slack: float


_GRIPS = {
    STACK: _Grip(0.0, 0.002, math.pi / 2, cruise=0.06, drop=0.033, slack=0.005),
    CARROT: _Grip(0.005, 0.0, math.pi, cruise=0.06, drop=0.03, slack=0.012),
    SPOON: _Grip(0.015, 0.003, math.pi, cruise=0.05, drop=0.022, slack=0.012),
    EGGPLANT: _Grip(0.004, 0.002, math.pi, cruise=0.09, drop=0.045, slack=0.015),
}


def expert_action(scene: Scene, task: str) -> Floats:
    grip, hand, commanded = _GRIPS[task], scene.hand(), scene.commanded()
    source, target = scene.objects()
    rotation = commanded.rotation
    across = target.position - source.position
    # Upstream's test of a grasp goes by the angle of contact, and misses some of the thin spoon.
    pinched = (
        scene.fingers().mean() < _PINCHED and math.dist(hand.position, source.position) < 0.025
    )
    if pinched or scene.is_holding():
        goal, fingers = _carry(grip, hand.position, across)
    elif np.linalg.norm(across[:2]) < 3 * grip.slack and across[2] < 0:
        goal, fingers = _withdraw(grip, commanded.position, target, scene.fingers()), _OPEN
    else:
        rotation = _facing(grip, source)
        goal, fingers = _fetch(grip, hand, source, (rotation * hand.rotation.inv()).magnitude())
    move = _at_most(goal - commanded.position, _TOP_SPEED)
    turn = _at_most((rotation * commanded.rotation.inv()).as_rotvec(), _TOP_TURN)
    action = np.concatenate([move, scene.as_action(Rotation.from_rotvec(turn)), [fingers]])
    return action.round(6).astype(np.float32)


def _fetch(grip: _Grip, hand: Pose, source: Pose, angle_error: float) -> tuple[Vector, float]:
    """Descend as the hand nears the grasp in position and yaw."""
    grasp = source.position + source.rotation.apply([grip.along, 0, 0]) + [0, 0, grip.above]
    offset = float(np.linalg.norm((hand.position - grasp)[:2])) + 0.03 * angle_error
    height = min(1.5 * max(0.0, offset - 0.008), grip.cruise)
    arrived = offset < 0.01 and hand.position[2] - grasp[2] < 0.006
    if hand.position[2] - grasp[2] < 0.035 < offset:  # Rise first, or the fingers would sweep it.
        grasp[:2] = hand.position[:2]
    return grasp + np.array([0, 0, height]), _CLOSE if arrived else _OPEN


def _carry(grip: _Grip, hand: Vector, across: Vector) -> tuple[Vector, float]:
    """Lift, cross over once the source is higher than the target, and lower it."""
    distance, height = float(np.linalg.norm(across[:2])), -across[2]
    wanted = min(grip.drop + 1.5 * max(0.0, distance - grip.slack), grip.cruise)
    pace = np.clip((height - wanted) / 0.02 + 2, 0, 1) if distance > 3 * grip.slack else 1
    arrived = distance < grip.slack and height < grip.drop + 0.004
    return hand + np.append(pace * across[:2], wanted - height), _OPEN if arrived else _CLOSE


def _withdraw(grip: _Grip, commanded: Vector, target: Pose, fingers: Vector) -> Vector:
    clear = fingers.min() > _CLEAR
    return np.append(commanded[:2], target.position[2] + grip.cruise + 0.02) if clear else commanded


def _facing(grip: _Grip, source: Pose) -> Rotation:
    """Straight down, with the fingers across the source's long axis."""
    x, y, _ = source.rotation.apply([1, 0, 0])
    # The choice of grasp flips at this yaw, so keep it away from the yaws that the grids use.
    lowest = -math.pi / 4 if grip.symmetry < math.pi else -3 * math.pi / 8
    yaw = (math.atan2(y, x) - lowest) % grip.symmetry + lowest
    return Rotation.from_euler("z", yaw) * POINTING_DOWN


def _at_most(vector: Vector, length: float) -> Vector:
    return vector / max(1.0, float(np.linalg.norm(vector)) / length)
