"""RoboTwin 2.0 behind the simulator interface."""

from __future__ import annotations

import importlib
import os
import zlib
from collections import Counter
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt

from ..episode import Episode
from ..errors import PhysicsError, SetupError
from ..progress import Floats, Image, Poses, Progress
from ..protocol import Protocol
from ..renderers import describe_renderer
from ..simulator import Simulator
from . import checkout
from .expert import solve
from .protocols import ARMS, CAMERAS
from .seeds import SolvedSeeds
from .stage import Stage

_PACKAGES = ("sapien", "curobo", "mplib", "numpy")
_STEADY_TASK = "click_bell"  # Its one object is fixed, so that it settles from any seed.
_BACKDROP = ("ground", "wall")
_SIZE = (CAMERAS[0].height, CAMERAS[0].width)


class RoboTwinSimulator(Simulator):
    _env: Any

    def __init__(self, protocol: Protocol, renderer: str) -> None:
        super().__init__(protocol)
        if any((camera.height, camera.width) != _SIZE for camera in protocol.cameras):
            raise SetupError("RoboTwin's cameras have one size. Leave out benchmark.image_size.")
        self._code = checkout.enter()
        self._renderer = describe_renderer(renderer, _find_gpu())
        self._stage = Stage(protocol)
        # Seeds that were solved while the clutter still drifted are in a folder without the suffix.
        suffix = "-2" if protocol.setup["randomization"]["cluttered_table"] else ""
        name = f"{protocol.benchmark}-{self._code}{suffix}"
        folder = Path(os.environ[checkout.SEEDS_VARIABLE]) / name
        self._seeds = SolvedSeeds(folder, partial(solve, self._stage))

    def reset(self, episode: Episode) -> npt.NDArray[np.float64]:
        solution = self._seeds.find(episode)
        self._env = env = self._stage.set_up(episode.task, solution.seed)
        vars(env).update(solution.attributes)
        env.step_lim = None  # Upstream would ignore actions past its own horizon.
        env._update_render()  # Moves the wrist cameras, as each action does from here on.
        self._sentence = self._stage.instruction(episode.task, solution)
        # Upstream has let the objects settle by now, so their poses differ between machines.
        names = repr([sorted(self.object_poses()), sorted(solution.placeholders.items())])
        return np.array([solution.seed, env.table_z_bias, zlib.crc32(names.encode())], np.float64)

    def step(self, action: Floats) -> int:
        self._env.take_action(action.astype(np.float64), action_type="qpos")
        if not np.isfinite(self.physical_state()).all():
            raise PhysicsError("The state is no longer finite.")
        return int(self._env.eval_success)

    def instruction(self) -> str:
        return self._sentence

    def render(self, camera: str) -> Image:
        # Not `get_obs`, which traces every camera, and redraws the lights of a flickering scene.
        rig = self._env.cameras
        lens = (
            rig.static_camera_list[rig.head_camera_id]
            if camera == "head_camera"
            else getattr(rig, camera)
        )
        lens.take_picture()
        colour = lens.get_picture("Color")[..., :3]
        if colour.shape[:2] != _SIZE:
            raise SetupError("RoboTwin's task_config/_camera_config.yml was edited. Restore it.")
        frame: Image = (colour * 255).clip(0, 255).astype(np.uint8)
        return frame

    def proprioception(self) -> Floats:
        """The drives' targets, which upstream's observations and demos call the joints' state."""
        robot = self._env.robot
        return np.array(
            [*robot.get_left_arm_jointState(), *robot.get_right_arm_jointState()], np.float32
        )

    def hold(self, steps: int) -> Progress:
        raise SetupError("RoboTwin takes no action after a success. Leave out --hold.")

    def idle_action(self) -> Floats:
        return self.proprioception()

    def finger_gaps(self) -> list[float]:
        return [self._opening(arm) for arm in ARMS]

    def physical_state(self) -> npt.NDArray[np.float64]:
        bodies = self._env.scene.get_all_articulations()
        joints = [values for body in bodies for values in (body.get_qpos(), body.get_qvel())]
        parts = [self.proprioception(), *joints, *self.object_poses().values()]
        return np.concatenate(parts, dtype=np.float64)

    def object_poses(self) -> Poses:
        scene, robot = self._env.scene, self._env.robot
        things = [(actor.get_name(), actor.get_pose()) for actor in scene.get_all_actors()]
        things += [
            (body.get_name(), body.get_root_pose())
            for body in scene.get_all_articulations()
            if body not in (robot.left_entity, robot.right_entity)
        ]
        poses: Poses = {}
        copies: Counter[str] = Counter()
        for name, pose in things:
            copies[name] += 1
            if name not in _BACKDROP:
                key = name if copies[name] == 1 else f"{name}#{copies[name]}"
                poses[key] = [*pose.p.tolist(), *pose.q.tolist()]
        return poses

    def describe(self) -> dict[str, Any]:
        versions = {
            name: str(getattr(importlib.import_module(name), "__version__", "unknown"))
            for name in _PACKAGES
        }
        if self._stage.sentences != self.protocol.setup["instructions"]:
            versions["instructions"] = self._stage.sentences
        return {"packages": {"RoboTwin": self._code, **versions}, "renderer": self._renderer}

    def check_scene(self) -> list[str]:
        """There is no reference frame, so this shows only that a scene is built and drawn."""
        self._env = self._stage.set_up(_STEADY_TASK, seed=0)
        self._env._update_render()
        blank = (c.name for c in self.protocol.cameras if not np.ptp(self.render(c.name)))
        return [f"the frame of {name} is blank" for name in blank]

    def _opening(self, arm: str) -> float:
        """From 0 to 1. Upstream's `get_normal_real_gripper_val` reads the command instead."""
        robot = self._env.robot
        body = getattr(robot, f"{arm}_entity")
        (finger, _, _), *_ = getattr(robot, f"{arm}_gripper")
        closed, opened = getattr(robot, f"{arm}_gripper_scale")
        position = body.get_qpos()[body.get_active_joints().index(finger)]
        return float((position - closed) / (opened - closed))


def _find_gpu() -> str:
    import sapien

    try:
        return str(sapien.Device("cuda").name)
    except RuntimeError as error:
        raise SetupError(f"RoboTwin needs an NVIDIA GPU, and SAPIEN found none: {error}") from error
