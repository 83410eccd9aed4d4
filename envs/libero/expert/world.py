"""The true state of a LIBERO scene, as the expert reads it. Lengths are in metres."""

from __future__ import annotations

from typing import Any

import numpy as np
import numpy.typing as npt

from ..scene import Scene, of_the_arm

Array = npt.NDArray[np.float64]
Geoms = npt.NDArray[np.intp]

_CLOSING_SPEED = 0.04  # Metres a second. Free fingers close three times as fast.


class World:
    def __init__(self, scene: Scene) -> None:
        self.env, self.model, self.data = scene.env, scene.model, scene.data
        robot = scene.env.robots[0]
        self._hand_site, self._finger_positions = scene.hand_site, scene.finger_positions
        self._finger_speeds = of_the_arm(robot._ref_gripper_joint_vel_indexes)
        gripper = of_the_arm(robot.gripper)
        important = gripper.important_geoms
        self._fingers = [self._ids(important[side]) for side in ("left_finger", "right_finger")]
        self.gripper = self._ids(gripper.contact_geoms)
        things = {**self.env.objects_dict, **self.env.fixtures_dict}
        self.geoms = {name: self._ids(thing.contact_geoms) for name, thing in things.items()}

    @property
    def hand(self) -> Array:
        """The point between the fingertips."""
        return np.array(self.data.site_xpos[self._hand_site])

    @property
    def hand_rotation(self) -> Array:
        """The fingers open along its first column, and point along its last."""
        return np.array(self.data.site_xmat[self._hand_site]).reshape(3, 3)

    @property
    def finger_gap(self) -> float:
        left, right = self.data.qpos[self._finger_positions]
        return float(left - right)

    def pose(self, name: str) -> tuple[Array, Array]:
        """The position and rotation of an object, a fixture or a region."""
        is_region = name in self.env.object_sites_dict
        frame = self.data.site(name) if is_region else self.data.body(self.env.obj_body_id[name])
        return np.array(frame.xpos), np.array(frame.xmat).reshape(3, 3)

    def category(self, name: str) -> str:
        """The kind of an object or a fixture, or of the one that a region belongs to."""
        if region := self.env.object_sites_dict.get(name):
            return (
                "table"
                if region.parent_name not in self.geoms
                else self.category(region.parent_name)
            )
        return str(self.env.get_object(name).category_name)

    def joint(self, name: str) -> Any:
        """The state of the one joint of a fixture or of a drawer's region."""
        (joint,) = (self.env.object_sites_dict.get(name) or self.env.get_object(name)).joints
        return self.data.joint(joint)

    def holds(self, goal: list[str]) -> bool:
        return bool(self.env._eval_predicate(goal))

    def boxes(self, geoms: Geoms) -> tuple[Array, Array]:
        """The lowest and highest corners, each (geoms, 3), of boxes along the world's axes."""
        centres, halves = np.split(self.model.geom_aabb[geoms], 2, axis=1)
        rotations = self.data.geom_xmat[geoms].reshape(-1, 3, 3)
        centres = self.data.geom_xpos[geoms] + np.einsum("gij,gj->gi", rotations, centres)
        halves = np.einsum("gij,gj->gi", np.abs(rotations), halves)
        return centres - halves, centres + halves

    def bounds(self, name: str) -> tuple[Array, Array]:
        """The lowest and highest corner of one box around an object."""
        lows, highs = self.boxes(self.geoms[name])
        return lows.min(axis=0), highs.max(axis=0)

    def touching(self, geoms: Geoms) -> set[int]:
        """The other geoms that are in contact with these."""
        given = set(geoms.tolist())
        pairs = self.data.contact.geom.tolist()
        return {geom for pair in pairs if not given.isdisjoint(pair) for geom in pair} - given

    def grips(self, name: str) -> bool:
        """Whether both fingers touch an object or a fixture, and have stopped closing."""
        left, right = self.data.qvel[self._finger_speeds]
        if right - left > _CLOSING_SPEED:
            return False
        geoms = self.geoms[name].tolist()
        return all(not self.touching(finger).isdisjoint(geoms) for finger in self._fingers)

    def _ids(self, names: list[str]) -> Geoms:
        return np.array([self.model.geom(name).id for name in names])
