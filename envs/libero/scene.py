"""One LIBERO task's environment, built once and made to behave as if built for every episode.

The usual loop seeds numpy once, rebuilds the scene for each episode, and renders every step. This
gives the same states and pixels without the rebuilding, and renders only when asked.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from typing import Any

import mujoco
import numpy as np
import numpy.typing as npt
from scipy.spatial.transform import Rotation

from ..errors import SetupError
from ..mujoco_memory import release_compiler_memory
from ..mujoco_painter import Painter, left_to_right
from ..progress import Floats, Image
from ..protocol import Protocol
from . import assets
from .control import Control
from .upstream import Blueprint

State = npt.NDArray[np.float64]

_COLLISION_GROUP = 0
# What upstream writes into the model during a reset or an episode.
_MUTABLE = ("body_pos", "body_quat", "site_rgba")
# The fields of MjData that rendering reads.
_POSES = (
    *("xpos", "xquat", "xmat", "geom_xpos", "geom_xmat", "site_xpos", "site_xmat"),
    *("cam_xpos", "cam_xmat", "light_xpos", "light_xdir"),
)


@dataclass(frozen=True)
class History:
    """What a hard reset inherits from earlier episodes: numpy's global state and a build count.

    Each build appends the task's joint samplers to a list that is never emptied. Every entry draws
    a random number, so the count of `builds` shifts all later draws.
    """

    random_state: Any
    builds: int

    @classmethod
    def seeded(cls, seed: Any, builds: int = 1) -> History:
        return cls(np.random.RandomState(seed).get_state(), builds)


class Scene:
    def __init__(self, blueprint: Blueprint, protocol: Protocol) -> None:
        self.blueprint = blueprint
        try:
            self.env = build_environment(blueprint, self.controller())
        except (OSError, ValueError) as error:
            problem = f"Cannot build {blueprint.task}: {' '.join(str(error).split())}."
            raise SetupError(f"{problem} {assets.advice_for(blueprint.bddl)}") from error
        release_compiler_memory()
        self.model: mujoco.MjModel = self.env.sim.model._model
        self.data: mujoco.MjData = self.env.sim.data._data
        self._protocol = protocol
        self._samplers = list(self.env.object_property_initializers)
        self._painter: Painter | None = None
        self._sampled = mujoco.MjData(self.model)
        self._sampled_sites = self.model.site_rgba.copy()
        self._sample()
        self._sample_on_upstreams_clock()
        robot = self.env.robots[0]
        self.hand_site = of_the_arm(robot.eef_site_id)
        self._hand_body = of_the_arm(robot.robot_model.eef_name)
        self.finger_positions = of_the_arm(robot._ref_gripper_joint_pos_indexes)

    @staticmethod
    def controller() -> Any:
        from robosuite import load_controller_config

        return load_controller_config(default_controller="OSC_POSE")

    @cached_property
    def _control(self) -> Control:
        return Control(self.env, self.env._update_observables)

    def reset(self, history: History, arm_noise: float = 0.0) -> History:
        """Do what a hard reset would after `history`, and return the history that it leaves."""
        from robosuite.utils.errors import RandomizationError

        robot = self.env.robots[0]
        robot.initialization_noise["magnitude"] = arm_noise
        np.random.set_state(history.random_state)
        # Upstream retries for ever, whatever the error.
        for builds in range(history.builds + 1, history.builds + 101):
            for name, values in self.env.as_built.items():
                getattr(self.model, name)[:] = values
            self.env.object_property_initializers = self._samplers * builds
            # A soft reset keeps the fingers' last command.
            gripper = of_the_arm(robot.gripper)
            gripper.current_action = np.zeros(gripper.dof)
            try:
                self.env.reset()
            except RandomizationError:
                continue
            return History(np.random.get_state(), builds)
        raise RuntimeError(f"LIBERO found no room for the objects of {self.blueprint.task}")

    def state(self) -> State:
        """Time, joint positions and velocities, as in the files of init states."""
        return np.concatenate([[self.data.time], self.data.qpos, self.data.qvel])

    def fixtures(self) -> State:
        """The poses of what a reset places by moving it within the model."""
        bodies = [self.env.obj_body_id[name] for name in self.env.fixtures_dict]
        return np.hstack([self.model.body_pos[bodies], self.model.body_quat[bodies]]).ravel()

    def set_state(self, state: State) -> None:
        """Upstream's `set_init_state`."""
        self.env.sim.set_state_from_flattened(state)
        self.env.sim.forward()
        self._check_and_update()
        self.env._update_observables(force=True)

    def step(self, action: npt.ArrayLike) -> bool:
        self._control.step(np.asarray(action, np.float64))
        return self._check_and_update()

    def move_to(self, position: Floats, rotation_vector: Floats) -> State:
        """The six values of an action that aim the controller at a pose, as far as they reach."""
        hand = self.data.site(self.hand_site)
        # robosuite observes the position of the gripper's site, but the rotation of the hand's
        # body, which is a quarter turn from it.
        now = Rotation.from_matrix(self.data.body(self._hand_body).xmat.reshape(3, 3))
        turn = (Rotation.from_rotvec(rotation_vector) * now.inv()).as_rotvec()
        action: State = np.append(position - hand.xpos, turn) / self._largest_move()
        return action.clip(-1, 1)

    def succeeded(self) -> bool:
        return bool(self.env._check_success())

    def proprioception(self) -> Floats:
        """The hand's position, its rotation vector, and the two fingers' positions."""
        from robosuite.utils.transform_utils import quat2axisangle

        w, x, y, z = self._sampled.body(self._hand_body).xquat
        convert = _rotation_as_lerobot if self._protocol.name == "lerobot" else quat2axisangle
        parts = (
            self._sampled.site_xpos[self.hand_site],
            convert(np.array([x, y, z, w])),
            self._sampled.qpos[self.finger_positions],
        )
        return np.concatenate(parts).astype(np.float32)

    def render(self, camera: str) -> Image:
        """The last step's frame, rotated by 180° from upstream's, as most evaluations do."""
        if self._painter is None:
            self._painter = Painter(self.model, self._protocol, [_COLLISION_GROUP], cull=True)
        sites = self.model.site_rgba.copy()
        self.model.site_rgba[:] = self._sampled_sites
        frame = self._painter.paint(self._sampled, camera)
        self.model.site_rgba[:] = sites
        return left_to_right(frame[::-1])

    def close(self) -> None:
        if self._painter:
            self._painter.close()
        self.env.close()

    def _largest_move(self) -> Any:
        return self.env.robots[0].controller.output_max

    def _check_and_update(self) -> bool:
        success = self.succeeded()  # Checking also lights or puts out a stove.
        self.env._post_process()
        return success

    def _sample_on_upstreams_clock(self) -> None:
        """robosuite reads its sensors one physics step before a control step ends.

        A later frame would differ. So one sensor replaces them all and saves the poses.
        """
        from robosuite.utils.observables import Observable, sensor

        @sensor(modality="poses")  # type: ignore[untyped-decorator]
        def save_poses(_: object) -> float:
            self._sample()
            return 0.0

        rate = self.env.control_freq
        self.env._observables = {
            "poses": Observable("poses", save_poses, sampling_rate=rate, active=False)
        }

    def _sample(self) -> None:
        for name in ("qpos", *_POSES):
            getattr(self._sampled, name)[:] = getattr(self.data, name)
        self._sampled_sites[:] = self.model.site_rgba


def build_environment(blueprint: Blueprint, controller: Any, **methods: Any) -> Any:
    """Upstream's environment with no renderer. `methods` replace those of its class."""
    envs = import_module(f"{blueprint.package}.envs")
    path = str(blueprint.bddl)
    problem = envs.TASK_MAPPING[envs.bddl_utils.get_problem_info(path)["problem_name"]]

    def initialize_sim(env: Any) -> None:
        # The constructor goes on to place the fixtures, so copy the untouched model now.
        problem._initialize_sim(env)
        env.as_built = {name: getattr(env.sim.model, name).copy() for name in _MUTABLE}

    def reset_internal(env: Any) -> None:
        # A hard reset's new simulation and new render context each make a forward pass. The solver
        # starts from its last answer, so leaving one out changes the last bits of later states.
        env.sim.forward()
        env.sim.forward()
        problem._reset_internal(env)

    # Upstream insists that the class be named after the problem.
    methods = {"_initialize_sim": initialize_sim, "_reset_internal": reset_internal, **methods}
    return type(problem.__name__, (problem,), methods)(
        path,
        robots=[blueprint.robot],
        controller_configs=controller,
        initialization_noise=None,
        use_camera_obs=False,
        has_offscreen_renderer=False,
        hard_reset=False,
        ignore_done=True,
        **dict(blueprint.options),
    )


def of_the_arm(part: Any) -> Any:
    """robosuite 1.5 keeps a robot's parts by arm."""
    return part["right"] if isinstance(part, dict) else part


def _rotation_as_lerobot(quaternion: State) -> Floats:
    """lerobot finds the rotation vector in float32, and a closed loop magnifies that last bit."""
    axis, cosine = np.split(quaternion.astype(np.float32), [3])
    sine = np.sqrt(np.maximum(1 - cosine * cosine, 0))
    vector: Floats = axis * (2 * np.arccos(cosine) / sine) if sine[0] else np.zeros_like(axis)
    return vector
