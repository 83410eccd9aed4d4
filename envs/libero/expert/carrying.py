"""The skill of putting an object on or in something: grasp it, carry it, and set it down."""

from __future__ import annotations

import numpy as np

from . import grasps
from .grasps import Grasp
from .motion import CLOSE, OPEN, UP, Command, approach, funnel, hand_rotation, length, split
from .world import Array, World

X: Array = np.array([1.0, 0.0, 0.0])
Y: Array = np.array([0.0, 1.0, 0.0])
UPRIGHT = np.zeros(3)
# With an upright wrist, the far side of the table would lock the elbow straight.
_TOWARDS_BASE = -0.3 * X

# Points to grasp, and the directions in which the fingers close, in each object's own frame.
_GRASP_POINTS = {
    "moka_pot": ((0.0, 0.066, 0.05), X),  # Its handle.
    "porcelain_mug": ((0.045, 0.0, 0.088), X),  # Its rim, opposite the handle.
    "white_yellow_mug": ((-0.062, 0.0, 0.083), X),
}


class Carry:
    """Sets an object down from above, on another object or on a region.

    `place` runs from -1 to 1, and spreads out the objects that share a destination.
    """

    lean = UPRIGHT
    standoff = 0.04

    def __init__(self, world: World, goal: list[str], place: float) -> None:
        self.world, self.goal, self.place = world, goal, place
        _, self.item, self.destination = goal

    def command(self) -> Command | None:
        world = self.world
        held = world.grips(self.item)
        if not held and self.is_placed():
            return self.withdraw()
        if not held:
            return grasps.take(world, self.grasp())
        rotation = self.final_rotation()
        in_hand = world.hand_rotation.T @ (self.anchor() - world.hand)
        goal = self.target() - rotation @ in_hand
        return Command(self.move_to(goal, rotation), rotation, OPEN if self.is_placed() else CLOSE)

    def move_to(self, goal: Array, rotation: Array) -> Array:
        return approach(self.world, goal, rotation, UP, self.standoff, self.item)

    def grasp(self) -> Grasp:
        category = self.world.category(self.item)
        if category.endswith("bowl"):
            return grasps.by_rim(self.world, self.item, Y, _TOWARDS_BASE)
        if category == "wine_bottle":
            return grasps.by_neck(self.world, self.item)
        if category in _GRASP_POINTS:
            point, across = _GRASP_POINTS[category]
            return grasps.at_point(self.world, self.item, np.array(point), across, self.lean)
        return grasps.from_above(self.world, self.item, self.lean)

    def anchor(self) -> Array:
        """The point of the object that is brought to the target: here, its underside."""
        position, _ = self.world.pose(self.item)
        return np.append(position[:2], self.world.bounds(self.item)[0][2])

    def target(self) -> Array:
        position, _ = self.world.pose(self.destination)
        if self.world.category(self.destination) == "table":
            position += 0.025 * Y
        return position + 0.045 * self.place * X

    def final_rotation(self) -> Array:
        if self.world.category(self.item) in _GRASP_POINTS:  # That grasp turns with the object.
            opening = self.world.hand_rotation[:, 0]
            return hand_rotation(np.pi / 2 if abs(opening[0]) > abs(opening[1]) else 0)
        return self.grasp().rotation

    def is_placed(self) -> bool:
        """The goal holds and the object rests on something, or it is about to."""
        world = self.world
        height = (self.anchor() - self.target())[2]
        rests = bool(world.touching(world.geoms[self.item]) - set(world.gripper.tolist()))
        return (rests or height < 0.01) and world.holds(self.goal)

    def withdraw(self) -> Command | None:
        """Back the fingers out. None if they are clear of the object."""
        grasp = self.grasp()
        depth, off_axis = split(self.world.hand - grasp.position, grasp.back)
        return grasps.let_go(self.world) if depth < 0.03 and off_axis < 0.03 else None


class CarryToBasket(Carry):
    def anchor(self) -> Array:
        return self.world.pose(self.item)[0]

    def target(self) -> Array:
        return self.world.pose(self.destination)[0] + 0.02 * self.place * X + 0.03 * UP

    def is_placed(self) -> bool:
        return self.world.holds(self.goal) and (self.anchor() - self.target())[2] < 0.03

    def withdraw(self) -> Command | None:
        return None


class CarryToCabinetTop(Carry):
    """Uses the corner that is nearest to the robot, as the middle is at the end of its reach."""

    lean = _TOWARDS_BASE

    def target(self) -> Array:
        return super().target() - 0.055 * X + 0.02 * Y


class CarryToCaddy(Carry):
    """Turns a book so that it fits a compartment."""

    standoff = 0.02

    def anchor(self) -> Array:
        low, high = self.world.bounds(self.item)
        return np.append((low + high)[:2] / 2, low[2])

    def target(self) -> Array:
        """The middle between the walls is not the region's."""
        return super().target() - 0.004 * Y

    def final_rotation(self) -> Array:
        return hand_rotation(np.pi / 2)

    def move_to(self, goal: Array, rotation: Array) -> Array:
        """With under a centimetre to spare at each end, it waits above until it is in line."""
        offset = self.anchor() - self.target()
        if offset[2] < 0.07 and length(offset[:2]) < 0.012:  # It is between the walls.
            return goal - 0.03 * UP - self.world.hand
        height = min(0.14, 0.03 + 8 * length(offset[:2]))
        return super().move_to(goal + height * UP, rotation)


class CarryFromDrawer(Carry):
    """The hand fits in a drawer only with its fingers opening across the drawer's width."""

    def __init__(self, world: World, goal: list[str], place: float, drawer: str) -> None:
        super().__init__(world, goal, place)
        self._drawer = drawer

    def grasp(self) -> Grasp:
        return grasps.by_rim(self.world, self.item, -_width(self.world, self._drawer), UPRIGHT)


class CarryToDrawer(Carry):
    """The wrist leans away from the cabinet, and so clears the other drawers' handles."""

    standoff = 0.09
    lean_angle = 0.45
    side = -1  # Of the bowl that is grasped: 1 is the far side, and -1 the robot's.

    def grasp(self) -> Grasp:
        across = self.side * _width(self.world, self.destination)
        return grasps.by_rim(self.world, self.item, across, self.lean_angle * self.outwards())

    def move_to(self, goal: Array, rotation: Array) -> Array:
        back = UP + 0.3 * self.outwards()
        return approach(self.world, goal, rotation, back / length(back), self.standoff, self.item)

    def target(self) -> Array:
        """Off the middle, to leave room for the hand."""
        across = self.side * _width(self.world, self.destination)
        middle, _ = self.world.pose(self.destination)
        return middle - 0.025 * across + 0.012 * self.outwards() - 0.02 * UP

    def outwards(self) -> Array:
        return np.array(-self.world.joint(self.destination).xaxis)


class CarryToTopDrawer(CarryToDrawer):
    """The bowl stands under the open drawer, so the hand reaches in and first draws it out."""

    lean_angle = 0.7
    side = 1

    def move_to(self, goal: Array, rotation: Array) -> Array:
        offset, out = self.anchor() - self.world.pose(self.destination)[0], self.outwards()
        if offset[2] < -0.04 and (overlap := 0.16 - float(offset @ out)) > 0:
            return np.asarray((overlap + 0.02) * out + max(0.01, 0.05 - overlap) * UP)
        return super().move_to(goal, rotation)


class CarryToRack(Carry):
    """Lays a bottle along the slope."""

    standoff = 0.08

    def anchor(self) -> Array:
        return self.world.pose(self.item)[0]

    def target(self) -> Array:
        position, rotation = self.world.pose(self.destination)
        return position + 0.055 * X + 0.035 * rotation[:, 2]

    def final_rotation(self) -> Array:
        return hand_rotation(np.pi / 2, 0.3 * Y)


class CarryToMicrowave(Carry):
    """Takes a mug by its handle, and slides it in from the front."""

    standoff = 0.18

    def grasp(self) -> Grasp:
        return grasps.at_point(self.world, self.item, np.array([0.06, 0, 0.068]), Y, -1.05 * Y)

    def final_rotation(self) -> Array:
        return hand_rotation(np.pi / 2, -1.05 * Y)

    def target(self) -> Array:
        return self.world.pose(self.destination)[0] - 0.035 * X - 0.02 * Y - 0.058 * UP

    def move_to(self, goal: Array, rotation: Array) -> Array:
        move = funnel(self.world, goal, rotation, -Y, self.standoff)
        return move.clip(-0.05, 0.05)

    def is_placed(self) -> bool:
        return self.world.holds(self.goal) and (self.target() - self.anchor())[1] < 0.02


def _width(world: World, drawer: str) -> Array:
    """The direction across a drawer, away from the robot."""
    across = np.cross(UP, world.joint(drawer).xaxis)
    return np.asarray(across * np.sign(across[0]))
