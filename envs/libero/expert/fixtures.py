"""The skills that move something without lifting it: drawers, a knob, a door and a plate."""

from __future__ import annotations

import numpy as np

from . import grasps
from .grasps import Grasp
from .motion import (
    CLOSE,
    OPEN,
    UP,
    Command,
    approach,
    hand_rotation,
    length,
    rotation_by,
    split,
    yaw_across,
)
from .world import Array, World

# A knob is so near the robot's base that an upright wrist would fold the elbow to its limit.
_AWAY_FROM_BASE = (0.35, 0.2, 0.0)


class OpenDrawer:
    """Takes the handle from the front, with one finger above it and one below, and pulls."""

    def __init__(self, world: World, drawer: str) -> None:
        self._world, self._drawer = world, drawer
        self._cabinet = world.env.object_sites_dict[drawer].parent_name

    def command(self) -> Command | None:
        world, joint = self._world, self._world.joint(self._drawer)
        out, opened = -joint.xaxis, -float(joint.qpos[0])
        handle = _handle(world, self._drawer)
        grasp = Grasp(handle - 0.007 * out, hand_rotation(yaw_across(out), 1.3 * out))
        depth, off_axis = split(world.hand - handle, grasp.back)
        if world.grips(self._cabinet) and max(depth, off_axis) < 0.03 and opened < 0.146:
            return Command(
                grasp.position - world.hand + min(0.05, 0.18 - opened) * out, grasp.rotation, CLOSE
            )
        if opened < 0.141:
            return grasps.take(world, grasp)
        return grasps.let_go(world) if depth < 0.035 and off_axis < 0.03 else None


class ShutDrawer:
    """Pushes the handle with the fingertips."""

    def __init__(self, world: World, drawer: str) -> None:
        self._world, self._drawer = world, drawer

    def command(self) -> Command | None:
        world = self._world
        if world.holds(["close", self._drawer]):
            return None
        joint = world.joint(self._drawer)
        out, opened = -joint.xaxis, -float(joint.qpos[0])
        # The wrist leans further as it nears the handles above.
        rotation = hand_rotation(yaw_across(np.cross(UP, out)), (0.95 - 3 * opened) * out)
        return _push(
            world, _handle(world, self._drawer) + 0.012 * UP + [0.015, 0, 0], -out, rotation
        )


class ShutDoor:
    """Pushes the outside of a door near its top edge, so that the palm passes over it."""

    def __init__(self, world: World, fixture: str) -> None:
        self._world, self._fixture = world, fixture

    def command(self) -> Command | None:
        world, hinge = self._world, self._world.joint(self._fixture)
        if world.holds(["close", self._fixture]):
            return None
        along, inwards, _ = (rotation_by(hinge.qpos[0] * UP) @ world.pose(self._fixture)[1]).T
        point = hinge.xanchor + 0.16 * along - 0.024 * inwards + 0.072 * UP
        return _push(world, point, inwards, hand_rotation())


class TurnKnob:
    def __init__(self, world: World, stove: str) -> None:
        self._world, self._stove = world, stove

    def command(self) -> Command | None:
        world, knob = self._world, self._world.joint(self._stove)
        angle = float(knob.qpos[0])
        rotation = rotation_by(angle * UP) @ hand_rotation(0, _AWAY_FROM_BASE)
        grasp = Grasp(knob.xanchor + 0.033 * UP, rotation)
        depth, off_axis = split(world.hand - grasp.position, UP)
        if 0.015 < world.finger_gap < 0.045 and max(depth, off_axis) < 0.025 and angle < 0.7:
            return Command(grasp.position - world.hand, rotation_by(0.5 * UP) @ rotation, CLOSE)
        if angle < 0.52:
            return grasps.take(world, grasp)
        return grasps.let_go(world) if depth < 0.03 and off_axis < 0.03 else None


class Slide:
    """Pushes a plate's edge with the fingertips apart, so that it cannot slip aside."""

    def __init__(self, world: World, goal: list[str]) -> None:
        self._world, self._goal = world, goal

    def command(self) -> Command | None:
        world, (_, plate, region) = self._world, self._goal
        if world.holds(self._goal):
            return None
        position = world.pose(plate)[0]
        way = (world.pose(region)[0] - position) * [1, 1, 0]
        way /= length(way)
        rotation = hand_rotation(np.arctan2(way[1], way[0]), 0.5 * way)
        point = np.append((position - 0.055 * way)[:2], world.pose(region)[0][2] + 0.011)
        return _push(world, point, way, rotation, gap=0.025)._replace(fingers=OPEN)


def _handle(world: World, drawer: str) -> Array:
    """The middle of a drawer's handle, which is the part that sticks out furthest."""
    joint = world.joint(drawer)
    geoms = np.concatenate(list(world.geoms.values()))
    parts = world.data.geom_xpos[
        geoms[world.model.geom_bodyid[geoms] == world.model.jnt_bodyid[joint.id]]
    ]
    return np.array(parts[np.argmin(parts @ joint.xaxis)])


def _push(
    world: World, point: Array, direction: Array, rotation: Array, gap: float = 0.05
) -> Command:
    """Bring the shut fingers down behind a point, and push it along a horizontal direction."""
    behind, off_axis = split(world.hand - point, -direction)
    if behind > -0.015 and off_axis < 0.03 + 0.2 * behind and abs((world.hand - point)[2]) < 0.025:
        return Command(point + 0.055 * direction - world.hand, rotation, CLOSE)
    move = approach(world, point - gap * direction, rotation, -rotation[:, 2], 0.07)
    return Command(move, rotation, CLOSE)
