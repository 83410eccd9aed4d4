"""SimplerEnv's WidowX behind the simulator interface."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from ..episode import Episode
from ..errors import PhysicsError, SetupError
from ..progress import Floats, Image, Poses
from ..protocol import Protocol
from ..references import check_colour, check_place
from ..simulator import Simulator
from .conditions import draw_layout
from .expert import expert_action
from .scene import Pose, Scene, Vector
from .tasks import CAMERA, CARROT, TASKS, WidowXTask

_FINGER_RANGE = (0.015, 0.037)
_RESTING_STEPS = 5

# The first official episode, measured with lavapipe. Both simulators agree on these.
_REFERENCE_CARROT = (0.3836, 0.103, 0.0175)
_REFERENCE_COLOUR = (148.3, 106.5, 89.0)


class WidowXSimulator(Simulator):
    _scene: Scene

    def __init__(
        self, protocol: Protocol, build: Callable[[WidowXTask], Scene], description: dict[str, Any]
    ) -> None:
        super().__init__(protocol)
        self._build = build
        self._description = description
        self._scenes: dict[str, Scene] = {}

    def reset(self, episode: Episode) -> Vector:
        if episode.task not in self._scenes:
            self._scenes[episode.task] = self._build(TASKS[episode.task])
        self._scene = self._scenes[episode.task]
        self._layout = layout = draw_layout(episode, self.protocol)
        self._scene.reset(layout)
        if layout.hand and not self._scene.place_hand(Pose.from_bridge(layout.hand)):
            raise SetupError(
                f"The arm cannot reach {list(layout.hand)}. "
                "Remove that row from benchmark.parameters.arm_poses."
            )
        self._rested = 0
        return layout.values()

    def step(self, action: Floats) -> int:
        done = self._scene.step(action.copy())
        if not np.isfinite(self._scene.state()).all():
            raise PhysicsError("The state is no longer finite.")
        self._rested = self._rested + 1 if done and np.abs(action[:6]).max() < 1e-3 else 0
        return int(done)

    def render(self, camera: str) -> Image:
        frame, (wanted,) = self._scene.render(), self.protocol.cameras
        if frame.shape[:2] == (wanted.height, wanted.width):
            return frame
        # The camera's calibration and the photograph fit only 640 x 480, so resize afterwards.
        size = (wanted.width, wanted.height)
        return np.asarray(cv2.resize(frame, size, interpolation=cv2.INTER_AREA), np.uint8)

    def instruction(self) -> str:
        return self._layout.task.instruction

    def proprioception(self) -> Floats:
        scene = self._scene
        opening = np.interp(scene.fingers().mean(), _FINGER_RANGE, (0, 1))
        parts = (scene.hand().as_bridge(), [opening], scene.commanded().as_bridge())
        return np.concatenate(parts, dtype=np.float32)

    def physical_state(self) -> Vector:
        return self._scene.state()

    def object_poses(self) -> Poses:
        poses = zip(self._layout.objects, self._scene.objects(), strict=True)
        return {name: [*pose.position.tolist(), *pose.quaternion.tolist()] for name, pose in poses}

    def target_objects(self) -> list[str]:
        return [self._layout.objects[0]]

    def start_overlaps(self) -> dict[str, float] | None:
        return self._scene.start_overlaps()

    def finger_gaps(self) -> list[float]:
        return [float(self._scene.fingers().sum())]

    def expert_action(self) -> Floats:
        return expert_action(self._scene, self._task.name)

    def action_towards(self, target: Floats) -> Floats:
        commanded = self._scene.commanded()
        turn = self._scene.as_action(Rotation.from_rotvec(target[3:6]) * commanded.rotation.inv())
        return np.concatenate([target[:3] - commanded.position, turn, target[6:]], dtype=np.float32)

    def expert_has_finished(self) -> bool:
        return self._rested >= _RESTING_STEPS

    def describe(self) -> dict[str, Any]:
        return self._description

    def check_scene(self) -> list[str]:
        self.reset(Episode(self.protocol.benchmark, "official", "test", CARROT, 0, seed=0))
        frame, carrot = self.render(CAMERA), self._scene.objects()[0].position
        problems = check_colour(frame, _REFERENCE_COLOUR)
        return problems + check_place("carrot", carrot, _REFERENCE_CARROT)
