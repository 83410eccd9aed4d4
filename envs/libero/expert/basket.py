"""A scripted expert for LIBERO Object: take the item from above, and drop it in the basket.

Do not change its actions. An unfinished training collects its demos again if the cache is gone, and
resumes only if they are the same.
"""

from __future__ import annotations

import itertools

import numpy as np
import numpy.typing as npt

from ...progress import Floats
from ..scene import Scene
from .motion import CLOSE, OPEN, POINTING_DOWN

Vector = npt.NDArray[np.float64]

_GAIN = 12.0  # Action for each metre of error.
_TOP_SPEED = 0.8
_TURN_GAIN = 1.0  # Action for each radian of error.

# In metres.
_GRASP_DEPTH = 0.025  # Below the item's top.
_LOWEST_GRASP = 0.009
_CLEARANCE = 0.19  # Of the hand or the item's underside, over the basket's rim and other items.
_DROP_HEIGHT = 0.06

_CORNERS = np.array(list(itertools.product((-1, 1), repeat=3)))


class BasketExpert:
    def __init__(self, scene: Scene) -> None:
        self._scene = scene
        self._robot = scene.env.robots[0]
        ((_, item, self._basket),) = scene.env.parsed_problem["goal_state"]
        self._item = scene.env.objects_dict[item]
        self._geoms = [scene.model.geom(name).id for name in self._item.contact_geoms]

    def action(self) -> Floats:
        data = self._scene.data
        hand = data.site_xpos[self._robot.eef_site_id]
        low, high = self._bounds()
        grasp = np.append((low + high)[:2] / 2, max(high[2] - _GRASP_DEPTH, _LOWEST_GRASP))
        basket = data.site(self._basket).xpos
        if self._scene.env._check_grasp(self._robot.gripper, self._item):
            target, fingers = self._carry(hand, np.append(grasp[:2], low[2]), basket)
        elif np.linalg.norm((grasp - basket)[:2]) < 0.06:  # It is in the basket already.
            target, fingers = hand, OPEN
        else:
            target, fingers = self._fetch(hand, grasp)
        move = _GAIN * (target - hand)
        move /= max(1.0, np.abs(move).max() / _TOP_SPEED)
        turn = np.clip(_TURN_GAIN * self._turn_needed(), -0.5, 0.5)
        return np.concatenate([move, turn, [fingers]]).astype(np.float32)

    def _fetch(self, hand: Vector, grasp: Vector) -> tuple[Vector, float]:
        """Descend as the horizontal distance to the grasp shrinks."""
        offset = float(np.linalg.norm((hand - grasp)[:2]))
        height = min(grasp[2] + 6 * max(0.0, offset - 0.006), max(_CLEARANCE, grasp[2] + 0.08))
        arrived = offset < 0.015 and abs(hand[2] - grasp[2]) < 0.012
        return np.append(grasp[:2], height), CLOSE if arrived else OPEN

    def _carry(self, hand: Vector, underside: Vector, basket: Vector) -> tuple[Vector, float]:
        """Lift, cross over as the item clears the others, and lower it in."""
        across = (basket - underside)[:2]
        if np.linalg.norm(across) < 0.03:
            drop = _DROP_HEIGHT - underside[2]
            return hand + np.append(across, drop), OPEN if drop > -0.04 else CLOSE
        pace = np.clip((underside[2] - 0.08) / 0.08, 0, 1)
        across *= pace * min(1.0, 0.08 / float(np.linalg.norm(across)))
        return hand + np.append(across, _CLEARANCE - underside[2]), CLOSE

    def _turn_needed(self) -> Vector:
        """The rotation vector that points the hand straight down."""
        from robosuite.utils.control_utils import orientation_error

        present = self._scene.data.site_xmat[self._robot.eef_site_id].reshape(3, 3)
        return np.asarray(orientation_error(POINTING_DOWN, present))

    def _bounds(self) -> tuple[Vector, Vector]:
        """The corners of the box, along the world's axes, that holds the item."""
        model, data = self._scene.model, self._scene.data
        centres, halves = np.split(model.geom_aabb[self._geoms], 2, axis=1)
        local = centres[:, None] + halves[:, None] * _CORNERS
        rotations = data.geom_xmat[self._geoms].reshape(-1, 3, 3)
        corners = np.einsum("gij,gcj->gci", rotations, local) + data.geom_xpos[self._geoms, None]
        return corners.min(axis=(0, 1)), corners.max(axis=(0, 1))
