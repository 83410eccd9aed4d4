"""robosuite's control step for one Panda, without the work whose results are never used.

The states are upstream's, bit for bit: scripts/check_libero_parity.py compares them.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import mujoco
import numpy as np
import numpy.typing as npt

Vector = npt.NDArray[np.float64]


class Control:
    """Upstream's controller still computes the torques. This class feeds it and steps MuJoCo."""

    def __init__(self, env: Any, after_physics: Callable[[], None]) -> None:
        self._after_physics = after_physics
        self._model, self._data = model, _ = env.sim.model._model, env.sim.data._data
        self._robot = robot = env.robots[0]
        self._substeps = int(env.control_timestep / env.model_timestep)
        self._hand = robot.eef_site_id
        self._angles = _as_slice(robot._ref_joint_pos_indexes)
        self._speeds = _as_slice(robot._ref_joint_vel_indexes)
        self._motors = _as_slice(robot._ref_joint_actuator_indexes)
        self._fingers = _as_slice([model.actuator(name).id for name in robot.gripper.actuators])
        self._torque_limits = robot.torque_limits
        low, high = model.actuator_ctrlrange[self._fingers].T
        self._finger_middle, self._finger_reach = (high + low) / 2, (high - low) / 2
        self._jacobians = np.empty((2, 3, model.nv))
        self._inertia = np.empty((model.nv, model.nv))
        # Its only sensors measure force and torque at the wrist.
        model.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_SENSOR

    def step(self, action: Vector) -> None:
        model, data, ctrl = self._model, self._data, self._data.ctrl
        arm, gripper = self._robot.controller, self._robot.gripper
        for substep in range(self._substeps):
            # Upstream makes two or three whole forward passes at one state. Only the solver's part
            # of them must be repeated, because it starts from its own last answer.
            mujoco.mj_step1(model, data)
            mujoco.mj_forwardSkip(model, data, mujoco.mjtStage.mjSTAGE_VEL, 1)
            if arm.new_update:  # Not in an episode's first step, which acts on the reset's state.
                mujoco.mj_fwdConstraint(model, data)
                self._update_controller(arm)
            if substep == 0:
                arm.set_goal(action[:-1])
            ctrl[self._motors] = arm.run_controller().clip(*self._torque_limits)
            opening = gripper.format_action(action[-1:])
            ctrl[self._fingers] = self._finger_middle + self._finger_reach * opening
            mujoco.mj_step2(model, data)
            self._after_physics()

    def _update_controller(self, arm: Any) -> None:
        """Upstream's `arm.update`. The same memory layout keeps BLAS's sums in the same order."""
        model, data, speeds = self._model, self._data, self._speeds
        linear, angular = self._jacobians
        mujoco.mj_jacSite(model, data, linear, angular, self._hand)
        mujoco.mj_fullM(model, self._inertia, data.qM)
        arm.ee_pos = data.site_xpos[self._hand].copy()
        arm.ee_ori_mat = data.site_xmat[self._hand].reshape(3, 3).copy()
        arm.ee_pos_vel, arm.ee_ori_vel = linear.dot(data.qvel), angular.dot(data.qvel)
        arm.joint_pos, arm.joint_vel = data.qpos[self._angles].copy(), data.qvel[speeds].copy()
        arm.J_pos, arm.J_ori = linear[:, speeds].copy("F"), angular[:, speeds].copy("F")
        arm.J_full = self._jacobians.reshape(6, -1)[:, speeds].copy("F")
        arm.mass_matrix = self._inertia[speeds, speeds].copy("F")
        arm.new_update = False


def _as_slice(indices: list[int]) -> slice:
    assert list(indices) == list(range(indices[0], indices[-1] + 1))
    return slice(indices[0], indices[-1] + 1)
