"""What the expert and the simulator need of a scene, on either generation of SAPIEN."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt
from scipy.spatial.transform import Rotation

from ..progress import Floats, Image
from .layouts import Layout

Vector = npt.NDArray[np.float64]

# The hand's rotation when it points straight down, which BridgeData V2 counts as no rotation.
POINTING_DOWN = Rotation.from_euler("y", np.pi / 2)


class Pose(NamedTuple):
    position: Vector
    rotation: Rotation

    @classmethod
    def of(cls, pose: Any) -> Pose:
        """From a pose of SAPIEN's, whose quaternion has the scalar first."""
        return cls(np.array(pose.p, np.float64), Rotation.from_quat(np.roll(pose.q, -1)))

    @classmethod
    def from_bridge(cls, values: tuple[float, ...]) -> Pose:
        return cls(np.array(values[:3]), Rotation.from_euler("xyz", values[3:]) * POINTING_DOWN)

    def as_bridge(self) -> Vector:
        """The hand's x, y, z, roll, pitch and yaw."""
        return np.append(self.position, (self.rotation * POINTING_DOWN.inv()).as_euler("xyz"))

    @property
    def quaternion(self) -> Vector:
        return np.asarray(np.roll(self.rotation.as_quat(), 1))


class Scene(ABC):
    """One task's environment. Poses are in the frame of the robot's base."""

    @abstractmethod
    def reset(self, layout: Layout) -> None:
        """Rebuild the scene. After a plain reset, SAPIEN's physics depends on the last episode."""

    @abstractmethod
    def place_hand(self, pose: Pose) -> bool:
        """Start the arm at a pose, if it can reach that."""

    @abstractmethod
    def step(self, action: Floats) -> bool:
        """Take a control step without rendering, and tell whether the task is now done."""

    @abstractmethod
    def render(self) -> Image:
        """The camera's frame, over the photograph of the real table."""

    @abstractmethod
    def state(self) -> Vector: ...

    @abstractmethod
    def objects(self) -> tuple[Pose, Pose]:
        """The source and the target."""

    @abstractmethod
    def hand(self) -> Pose: ...

    @abstractmethod
    def commanded(self) -> Pose:
        """Where the controller is taking the hand. An action is added to this."""

    @abstractmethod
    def fingers(self) -> Vector:
        """The two joints, in metres."""

    @abstractmethod
    def is_holding(self) -> bool:
        """Whether both fingers press on the source."""

    @abstractmethod
    def as_action(self, turn: Rotation) -> Vector:
        """The three values of an action that ask for this turn."""

    def start_overlaps(self) -> dict[str, float] | None:
        """Between each object and every other body, once upstream's reset has let them settle."""
        return None
