"""Where the hand takes each kind of object, and how it closes on it."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .motion import (
    CLOSE,
    OPEN,
    UP,
    Command,
    approach,
    hand_rotation,
    length,
    split,
    turn_between,
    yaw_across,
)
from .world import Array, World

# In metres.
_BOWL_RADIUS, _BOWL_HEIGHT = 0.044, 0.032
_DEPTH = 0.025  # Below a box's or a can's top.
_LOWEST = 0.009  # Above its underside.
_WIDE_OPEN = 0.065


class Grasp(NamedTuple):
    position: Array
    rotation: Array

    @property
    def back(self) -> Array:
        """The direction from the fingertips to the wrist."""
        return -self.rotation[:, 2]


def take(world: World, grasp: Grasp) -> Command:
    """Come in along the fingers with the hand open, and close it on arrival."""
    depth, off_axis = split(world.hand - grasp.position, grasp.back)
    turn = length(turn_between(world.hand_rotation, grasp.rotation))
    is_open = world.finger_gap > _WIDE_OPEN
    # Once the fingers are closing, it takes a larger error to open them again.
    slack = 1.0 if is_open else 1.7
    if (
        abs(depth) < 0.012 * slack
        and off_axis < 0.019 * slack
        and turn < 0.3
        and world.finger_gap > 0.002
    ):
        return Command(grasp.position - world.hand, grasp.rotation, CLOSE)
    if not is_open and world.touching(world.gripper) and world.finger_gap < 0.05:
        return let_go(world)
    standoff = 0.07 + 0.06 * length(grasp.back[:2])
    goal = grasp.position + (0 if is_open else 0.03) * grasp.back
    return Command(
        approach(world, goal, grasp.rotation, grasp.back, standoff), grasp.rotation, OPEN
    )


def let_go(world: World) -> Command:
    """Open the fingers, and draw them back once they have parted."""
    parted = np.clip((world.finger_gap - 0.02) / 0.04, 0.1, 1)
    return Command(-0.04 * parted * world.hand_rotation[:, 2], world.hand_rotation, OPEN)


def by_rim(world: World, bowl: str, side: Array, lean: Array) -> Grasp:
    """One finger goes inside the bowl, on the side of the horizontal unit vector `side`."""
    position, _ = world.pose(bowl)
    rim = position + _BOWL_RADIUS * side + _BOWL_HEIGHT * UP
    return Grasp(rim, hand_rotation(yaw_across(side), lean))


def by_neck(world: World, bottle: str) -> Grasp:
    """From the side, where an error in height or in reach does not miss the thin neck."""
    position, rotation = world.pose(bottle)
    hand = hand_rotation(np.pi / 2, (0.0, 1.0, 0.0))
    return Grasp(position + 0.128 * rotation[:, 2] + 0.008 * hand[:, 2], hand)


def at_point(world: World, name: str, point: Array, across: Array, lean: Array) -> Grasp:
    """`point`, and the direction `across` which the fingers close, are in the object's frame."""
    position, rotation = world.pose(name)
    return Grasp(position + rotation @ point, hand_rotation(yaw_across(rotation @ across), lean))


def from_above(world: World, name: str, lean: Array) -> Grasp:
    """Around a box's narrow side, or around a can or a bottle."""
    low, high = world.bounds(name)
    position = np.append((low + high)[:2] / 2, max(high[2] - _DEPTH, low[2] + _LOWEST))
    if len(world.geoms[name]) > 1:
        return Grasp(position, hand_rotation(0, lean))
    (box,) = world.geoms[name]
    axes = world.data.geom_xmat[box].reshape(3, 3).T
    narrow = np.argmin(np.where(np.abs(axes[:, 2]) < 0.7, world.model.geom_size[box], np.inf))
    return Grasp(position, hand_rotation(yaw_across(axes[narrow]), lean))
