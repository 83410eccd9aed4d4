"""robosuite's control step for one Panda, without the work whose results are never used.

The states are upstream's, bit for bit: scripts/check_libero_parity.py compares them.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import mujoco
import numpy as np
import numpy.typing as npt

if TYPE_CHECKING:
    from .torques import Goal

Vector = npt.NDArray[np.float64]

_VELOCITY_STAGE = int(mujoco.mjtStage.mjSTAGE_VEL)
# numpy and numba each have their own BLAS. The compiled torques are used only after they have
# equalled upstream's in this many physics steps.
_TRIAL_STEPS = 50


class Control:
    """Upstream's controller sets each goal. This class computes the torques and steps MuJoCo."""

    def __init__(self, env: Any, after_physics: Callable[[], None]) -> None:
        from . import torques  # It imports robosuite, which `upstream` must have set up.

        self._torques = torques
        self._after_physics = after_physics
        self._model, self._data = model, data = env.sim.model._model, env.sim.data._data
        self._robot = robot = env.robots[0]
        self._substeps = int(env.control_timestep / env.model_timestep)
        self._hand = robot.eef_site_id
        self._speeds = speeds = _as_slice(robot._ref_joint_vel_indexes)
        fingers = _as_slice([model.actuator(name).id for name in robot.gripper.actuators])
        self._motors = data.ctrl[_as_slice(robot._ref_joint_actuator_indexes)]
        self._fingers = data.ctrl[fingers]
        self._torque_limits = np.array(robot.torque_limits)
        self._finger_range = model.actuator_ctrlrange[fingers].T.copy()
        self._arm = torques.Arm(
            position=data.site_xpos[self._hand],
            orientation=data.site_xmat[self._hand].reshape(3, 3),
            angles=data.qpos[_as_slice(robot._ref_joint_pos_indexes)],
            speeds=data.qvel[speeds],
            bias=data.qfrc_bias[speeds],
            all_speeds=data.qvel,
            jacobian=np.empty((6, model.nv)),
            inertia=np.empty((model.nv, model.nv)),
            first_dof=int(speeds.start),
        )
        self._trials_left: float = _TRIAL_STEPS
        # Its only sensors measure force and torque at the wrist.
        model.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_SENSOR

    def step(self, action: Vector) -> None:
        model, data, arm = self._model, self._data, self._arm
        osc, gripper = self._robot.controller, self._robot.gripper
        linear, angular, sparse_inertia = arm.jacobian[:3], arm.jacobian[3:], data.qM
        change = np.array([-1.0, 1.0]) * gripper.speed * np.sign(action[-1])
        opening = gripper.current_action = np.zeros(2) + gripper.current_action
        controls = (self._torque_limits, self._fingers, opening, change, self._finger_range)
        for substep in range(self._substeps):
            # Upstream makes two or three whole forward passes at one state. Only the solver's part
            # of them must be repeated, because it starts from its own last answer.
            mujoco.mj_step1(model, data)
            mujoco.mj_forwardSkip(model, data, _VELOCITY_STAGE, 1)
            is_stale = not osc.new_update  # An episode's first step acts on the reset's state.
            if not is_stale:
                mujoco.mj_fwdConstraint(model, data)
                mujoco.mj_jacSite(model, data, linear, angular, self._hand)
                mujoco.mj_fullM(model, arm.inertia, sparse_inertia)
            if substep == 0:
                goal = self._set_goal(osc, action[:-1])
            if is_stale:
                torques = osc.run_controller()
            else:
                torques = self._torques.arm_torques(*arm, *goal)
                if self._trials_left:
                    torques = self._try_against_upstream(osc, torques)
            self._torques.drive(self._motors, torques, *controls)
            mujoco.mj_step2(model, data)
            self._after_physics()

    def _set_goal(self, osc: Any, action: Vector) -> Goal:
        needs_update = osc.new_update
        if needs_update:
            osc.ee_pos, osc.ee_ori_mat = self._arm.position.copy(), self._arm.orientation.copy()
        osc.new_update = False
        osc.set_goal(action)
        osc.new_update = needs_update
        return self._torques.Goal(osc.goal_pos, osc.goal_ori, osc.initial_joint, osc.kp, osc.kd)

    def _try_against_upstream(self, osc: Any, compiled: Vector) -> Vector:
        """Return upstream's torques. After one difference, the trial never ends."""
        self._update_controller(osc)
        torques: Vector = osc.run_controller()
        self._trials_left = self._trials_left - 1 if np.array_equal(torques, compiled) else np.inf
        return torques

    def _update_controller(self, osc: Any) -> None:
        """Upstream's `osc.update`. The same memory layout keeps BLAS's sums in the same order."""
        arm, speeds = self._arm, self._speeds
        linear, angular = arm.jacobian[:3], arm.jacobian[3:]
        osc.ee_pos, osc.ee_ori_mat = arm.position.copy(), arm.orientation.copy()
        osc.ee_pos_vel, osc.ee_ori_vel = linear.dot(arm.all_speeds), angular.dot(arm.all_speeds)
        osc.joint_pos, osc.joint_vel = arm.angles.copy(), arm.speeds.copy()
        osc.J_pos, osc.J_ori = linear[:, speeds].copy("F"), angular[:, speeds].copy("F")
        osc.J_full = arm.jacobian[:, speeds].copy("F")
        osc.mass_matrix = arm.inertia[speeds, speeds].copy("F")
        osc.new_update = False


def _as_slice(indices: list[int]) -> slice:
    assert list(indices) == list(range(indices[0], indices[-1] + 1))
    return slice(indices[0], indices[-1] + 1)
