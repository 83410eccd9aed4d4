"""CALVIN behind the simulator interface: an episode is a chain, and its score the subtasks done."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from ..episode import Episode
from ..errors import PhysicsError
from ..progress import Floats, Image, Poses
from ..protocol import Protocol
from ..references import check_colour, check_place
from ..simulator import Simulator
from .chains import BLOCKS, LENGTH, Vector, official_scene
from .conditions import CONDITIONS
from .expert import Expert
from .scene import Scene
from .subtasks import SUBTASKS

_RESAMPLING_TRIES = 200
_MAX_MOVEMENT = 0.005

# The first official episode after 30 idle steps, measured at revision 797142c with Mesa's EGL.
_REFERENCE_BLOCK = (-0.2409, 0.0924, 0.461)
_REFERENCE_COLOUR = (154.2, 130.3, 106.1)


class CalvinSimulator(Simulator):
    _script: Iterator[Floats] | None

    def __init__(self, protocol: Protocol, renderer: str) -> None:
        super().__init__(protocol)
        self._scene = Scene(protocol, renderer)

    def reset(self, episode: Episode) -> Vector:
        start = CONDITIONS.draw(episode)
        self._chain = start.chain
        if start.scenes is None:
            self._scene.reset(scene := np.array(official_scene(start.state)))
        else:
            scene = self._reset_to_first_stable(start.scenes)
        self._done = 0
        self._begin_subtask()
        return np.append(scene, [list(SUBTASKS).index(name) for name in self._chain])

    def step(self, action: Floats) -> int:
        now = self._scene.step(action)
        if not np.isfinite([*now["robot_info"]["arm_joint_states"], *self._scene.objects()]).all():
            raise PhysicsError("The state is no longer finite.")
        self._steps_left -= 1
        if self._scene.has_done(self.task_key(), self._before, now):
            self._done += 1
            self._begin_subtask()
        return self._done

    def has_failed(self) -> bool:
        return self._steps_left <= 0

    def task_key(self) -> str:
        return self._chain[min(self._done, LENGTH - 1)]

    def instruction(self) -> str:
        return SUBTASKS[self.task_key()].sentence

    def render(self, camera: str) -> Image:
        return self._scene.render(camera)

    def proprioception(self) -> Floats:
        return self._scene.robot().astype(np.float32)

    def physical_state(self) -> Vector:
        return self._scene.state()

    def object_poses(self) -> Poses:
        return self._scene.poses()

    def start_overlaps(self) -> dict[str, float]:
        return self._scene.start_overlaps()

    def finger_gaps(self) -> list[float]:
        return [float(self._scene.robot()[6])]

    def expert_action(self) -> Floats:
        self._script = self._script or Expert(self._scene).do(self.task_key())
        return next(self._script)

    def action_towards(self, target: Floats) -> Floats:
        """It is not clipped, so the hand gets the target of upstream's absolute action."""
        angles = Rotation.from_rotvec(target[3:6]).as_euler("xyz")
        return np.append(self._scene.move_to(target[:3], angles), target[6]).astype(np.float32)

    def describe(self) -> dict[str, Any]:
        return self._scene.describe()

    def check_scene(self) -> list[str]:
        task = self.protocol.tasks[0].name
        self.start(Episode(self.protocol.benchmark, "official", "test", task, 0, seed=0))
        self.advance(np.array([[0] * 6 + [1]] * 30, np.float32))
        block = self._scene.objects()[BLOCKS["red"]][:3]
        problems = check_colour(self.render("static"), _REFERENCE_COLOUR)
        return problems + check_place("red block", block, _REFERENCE_BLOCK)

    def _begin_subtask(self) -> None:
        self._before = self._scene.env.get_info()
        self._steps_left: int = self.protocol.setup["subtask_horizon"]
        self._script = None

    def _reset_to_first_stable(self, scenes: Iterator[Vector]) -> Vector:
        for scene in itertools.islice(scenes, _RESAMPLING_TRIES):
            self._scene.reset(scene)
            moves = self._scene.objects() - scene
            farthest = max(np.linalg.norm(moves[block][:3]) for block in BLOCKS.values())
            if farthest <= _MAX_MOVEMENT and not self._scene.blocks_touch():
                return scene
        raise RuntimeError(f"No pose of {_RESAMPLING_TRIES} kept the blocks still and apart.")
