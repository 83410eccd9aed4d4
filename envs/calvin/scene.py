"""Upstream's environment D, with a reset that keeps no history, rendered only on request."""

from __future__ import annotations

import hashlib
import itertools
import math
import re
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import pybullet
from calvin_env.envs import play_table_env
from calvin_env.envs.tasks import Tasks
from omegaconf import OmegaConf

from ..errors import SetupError
from ..gpus import egl_device_in
from ..progress import Floats, Image, Poses
from ..protocol import Protocol
from ..renderers import capture_output, describe_renderer
from .chains import ROBOT, Vector

_REACH = np.array([0.02] * 3 + [0.05] * 3)  # What an action of 1 moves, in metres and radians.
_CLONE = Path(play_table_env.__file__).resolve().parents[2]
_SEED = 0
_DISTANCE = 8  # Its place among the values of a contact point.
_LOADS_PER_CONNECTION = 25  # Under EGL each leaks 10 MB, until the connection is closed.
_NO_EGL = (
    "PyBullet's EGL renderer, the official one, does not work here. On Debian or Ubuntu, run: "
    "apt-get install libegl1 libgl1 libgl1-mesa-dri. Or give benchmark.renderer=tiny, whose "
    "frames differ from the data set's and can lower a score."
)


class Scene:
    def __init__(self, protocol: Protocol, renderer: str) -> None:
        self._config, self._backend = _read_config(protocol), renderer
        if renderer == "egl" and not _has_egl():
            raise SetupError(_NO_EGL)
        # Upstream asks git for its commit, only to log it, and fails outside a repository.
        play_table_env.get_git_commit_hash = lambda _: ""
        _, printed = capture_output(self._connect)
        device = re.search(r"^GL_RENDERER=(.+)$", printed, re.MULTILINE)
        if renderer == "egl" and not device:  # PyBullet silently falls back to TinyRenderer.
            raise SetupError(_NO_EGL)
        self._renderer = describe_renderer(renderer, device[1] if device else "TinyRenderer")
        self._rules = Tasks(self._config.tasks.tasks)

    def reset(self, scene: Vector) -> None:
        """Start as a newly built environment would."""
        if self._loads == _LOADS_PER_CONNECTION:
            self.close()
            self._connect()
        self._loads += 1
        # Upstream's reset keeps the last gripper command, and even PyBullet's restoreState keeps
        # something of the last episode. So all is loaded anew, from the constructor's seed.
        self.env.seed(_SEED)
        self.env.scene.np_random = self.env.np_random
        self.env.robot.gripper_action = 1
        self.env.load()
        self.env.reset(robot_obs=np.array(ROBOT), scene_obs=scene)

    def step(self, action: Floats) -> dict[str, Any]:
        """The gripper must be exactly 1 or -1, and upstream's wrapper goes by its sign."""
        gripper = np.float32(1 if action[6] > 0 else -1)
        info: dict[str, Any] = self.env.step(np.append(action[:6], gripper))[3]
        return info

    def move_to(self, position: npt.ArrayLike, angles: Vector) -> Vector:
        """The six values of an action that change the commanded pose to this one."""
        robot = self.env.robot
        turn = (angles - robot.target_orn + math.pi) % math.tau - math.pi
        return np.asarray(np.append(np.asarray(position) - robot.target_pos, turn) / _REACH)

    def has_done(self, subtask: str, before: dict[str, Any], now: dict[str, Any]) -> bool:
        return bool(self._rules.get_task_info_for_set(before, now, {subtask}))

    def render(self, camera: str) -> Image:
        return np.ascontiguousarray(self._cameras[camera].render()[0], np.uint8)

    def robot(self) -> Vector:
        return np.asarray(self.env.robot.get_observation()[0])

    def objects(self) -> Vector:
        """In the form that `reset` takes."""
        return np.asarray(self.env.scene.get_obs())

    def state(self) -> Vector:
        robot, (table,) = self.env.robot, self.env.scene.fixed_objects
        speeds = [
            pybullet.getJointState(body, joint)[1]
            for body in (robot.robot_uid, table.uid)
            for joint in range(pybullet.getNumJoints(body))
        ]
        spins = [pybullet.getBaseVelocity(block.uid) for block in self.env.scene.movable_objects]
        commanded = (robot.target_pos, robot.target_orn)
        return np.concatenate([self.robot(), self.objects(), *commanded, speeds, np.ravel(spins)])

    def poses(self) -> Poses:
        poses = {}
        for block in self.env.scene.movable_objects:
            position, (*axis, scalar) = pybullet.getBasePositionAndOrientation(block.uid)
            poses[block.name] = [*position, scalar, *axis]
        return poses

    def blocks_touch(self) -> bool:
        pairs = itertools.combinations(self.env.scene.movable_objects, 2)
        return any(pybullet.getContactPoints(a.uid, b.uid) for a, b in pairs)

    def start_overlaps(self) -> dict[str, float]:
        """Between each block and every other body."""
        scene = self.env.scene
        things = (*scene.movable_objects, *scene.fixed_objects)
        bodies = {**{thing.name: thing.uid for thing in things}, "robot": self.env.robot.robot_uid}
        overlaps = {}
        for number, block in enumerate(scene.movable_objects):
            for name, body in list(bodies.items())[number + 1 :]:
                if points := pybullet.getClosestPoints(block.uid, body, 0):
                    overlaps[f"{block.name} and {name}"] = -min(p[_DISTANCE] for p in points)
        return overlaps

    def describe(self) -> dict[str, Any]:
        packages = {name: version(name) for name in ("pybullet", "numpy")}
        return {"packages": {"calvin_env": _revision(), **packages}, "renderer": self._renderer}

    def close(self) -> None:
        self.env.close()
        self.env.ownsPhysicsClient = False  # Or its destructor would close the next one too.

    def _connect(self) -> None:
        with egl_device_in("EGL_VISIBLE_DEVICES"):
            self.env, self._loads = _build(self._config, self._backend), 0
        # Under EGL, shadows come out otherwise until both cameras have drawn once, as in
        # upstream's loop they have before a policy sees a frame.
        self.env.get_camera_obs()
        self._cameras = {camera.name: camera for camera in self.env.cameras}
        self.env.cameras = []  # Upstream would render them all at every step.
        self.env.get_obs = dict  # Its step would read the state here and again in `get_info`.
        for name, value in vars(self.env.robot).items():
            if OmegaConf.is_list(value):  # These are read many times a step, and are slow.
                setattr(self.env.robot, name, list(value))


def _has_egl() -> bool:
    """Try in a child process: PyBullet's EGL plugin exits if it finds no device."""
    trial = (
        "import importlib.util, pybullet; pybullet.connect(pybullet.DIRECT); "
        "path = importlib.util.find_spec('eglRenderer').origin; "
        "assert pybullet.loadPlugin(path, '_eglRendererPlugin') >= 0"
    )
    return subprocess.run([sys.executable, "-c", trial], capture_output=True).returncode == 0


def _read_config(protocol: Protocol) -> Any:
    """The clone's own settings for environment D, which are also those in the data sets."""
    if not (_CLONE / "conf").is_dir() or not (_CLONE / "data" / "calvin_table_D").is_dir():
        raise SetupError(
            f"calvin_env has no conf and data folders in {_CLONE}. Install it from a clone, with "
            "`pip install -e`."
        )

    def load(name: str) -> Any:
        return OmegaConf.load(_CLONE / "conf" / f"{name}.yaml")

    robot: Any = OmegaConf.merge(load("robot/panda"), load("robot/panda_longer_finger"))
    del robot["defaults"]
    cameras = {name: load(f"cameras/cameras/{name}") for name in ("static", "gripper")}
    for camera in protocol.cameras:
        cameras[camera.name].update(width=camera.width, height=camera.height)
    parts = {"scene": load("scene/calvin_scene_D"), "tasks": load("tasks/new_playtable_tasks")}
    return OmegaConf.create({"data_path": "data", "robot": robot, "cameras": cameras, **parts})


def _build(config: Any, renderer: str) -> Any:
    return play_table_env.PlayTableSimEnv(
        robot_cfg=config.robot,
        scene_cfg=config.scene,
        cameras=config.cameras,
        seed=_SEED,
        bullet_time_step=240.0,
        use_egl=renderer == "egl",
        use_scene_info=True,
        use_vr=False,
        show_gui=False,
    )


def _revision() -> str:
    """The commit if git tells it, and a hash of the code and settings, as those may be edited."""
    files = sorted([*_CLONE.glob("calvin_env/**/*.py"), *_CLONE.glob("conf/**/*.yaml")])
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()[:8]
    command = ["git", f"--git-dir={_CLONE / '.git'}", "rev-parse", "--short=7", "HEAD"]
    try:
        commit = subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL).strip()
    except (OSError, subprocess.CalledProcessError):
        commit = "unknown"
    return f"{commit} (sources {digest})"
