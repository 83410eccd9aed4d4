"""A stand-in for RoboTwin's envs/_base_task.py: no physics, behind the same calls.

It has the upstream behaviours that the adapter corrects. A seed that ends in 1 does not settle,
in 2 has no grasp, and in 5 fails the task. The planner raises `STAND_IN_PLANNER`, if that is set.
"""

import os
from pathlib import Path
from types import SimpleNamespace

import numpy as np


class UnStableError(Exception):
    pass


class Thing:
    def __init__(self, name, place):
        self.get_name = lambda: name
        self.get_pose = self.get_root_pose = lambda: SimpleNamespace(p=place, q=np.eye(4)[0])


class Planner:
    def plan_batch(self):
        if problem := os.environ.get("STAND_IN_PLANNER"):
            raise RuntimeError(problem)


class Robot:
    left_gripper, right_gripper = [(6, 1.0, 0.0)], [(13, 1.0, 0.0)]
    left_gripper_scale = right_gripper_scale = (-0.01, 0.04)

    def __init__(self):
        self.left_entity = self.right_entity = self
        self.left_planner = SimpleNamespace(motion_gen_batch=Planner())
        self.right_planner = SimpleNamespace(motion_gen_batch=Planner())
        with Path("planners.log").open("a") as log:
            log.write("started\n")

    def reset(self):
        self.targets = np.array([0.0] * 6 + [1.0] + [0.0] * 6 + [1.0])

    def get_left_arm_jointState(self):
        return list(self.targets[:7])

    def get_right_arm_jointState(self):
        return list(self.targets[7:])

    def get_active_joints(self):
        return list(range(14))

    def get_qpos(self):
        """The left fingers close on something."""
        positions = self.targets.copy()
        positions[[6, 13]] = -0.01 + 0.05 * np.maximum(positions[[6, 13]], [0.4, 0])
        return positions

    def get_qvel(self):
        return np.zeros(14)


class Lens:
    def __init__(self, channel):
        self._channel = channel

    def take_picture(self):
        self._picture = np.zeros((240, 320, 4), np.float32)
        self._picture[:120, :, self._channel] = 1.5

    def get_picture(self, name):
        return {"Color": self._picture}[name]


class Base_Task:
    def setup_demo(self, seed, eval_mode, domain_randomization, left_embodiment_config, **_):
        assert eval_mode
        assert left_embodiment_config == {"urdf_path": "aloha.urdf"}
        np.random.seed(seed)
        self._seed, self._steps, self.step_lim, self.eval_success = seed, 0, 3, False
        self.table_z_bias = np.random.uniform(-domain_randomization["random_table_height"], 0)
        if not hasattr(self, "robot"):
            self.robot = Robot()
        self.robot.reset()
        self.get_cluttered_table()
        actors = [
            Thing(name, np.random.rand(3) + self.clutter_from) for name in ("wall", "box", "box")
        ]
        self.scene = SimpleNamespace(
            get_all_actors=lambda: actors, get_all_articulations=lambda: [self.robot]
        )
        self.cameras = SimpleNamespace(
            static_camera_list=[None, Lens(0)],
            head_camera_id=1,
            left_camera=Lens(1),
            right_camera=Lens(2),
        )
        if seed % 10 == 1:
            raise UnStableError("the box falls")

    def get_cluttered_table(self, cluttered_numbers=10, xlim=[-0.59, 0.59]):  # noqa: B006
        xlim[0] += 0.3
        self.clutter_from = xlim[0]

    def play_once(self):
        self.arm_tag, self.origin_z, self.plan_success = "right", np.float32(0.75), True
        try:
            self.robot.left_planner.motion_gen_batch.plan_batch()
        except Exception:
            self.plan_success = False
        assert self._seed % 10 != 2, "target_pose cannot be None"
        self.robot.targets[7] = float(self._seed % 10 != 5)
        return {"info": {"{A}": f"seed {self._seed}"}}

    def check_success(self):
        return self.robot.targets[7] > self.origin_z and self.arm_tag == "right"

    def take_action(self, action, action_type):
        assert action_type == "qpos"
        if self._steps != self.step_lim:
            self._steps += 1
            self.robot.targets = action
            self.eval_success = self.check_success()

    def _update_render(self):
        pass

    def close_env(self, clear_cache):
        pass
