"""Records demos in the layout of LIBERO's HDF5 files, from upstream's environment alone.

Usage: python -m tests.libero_recorder FOLDER DEMOS STEPS TASK...

TASK is an index into all 40. The actions are random, so these demos teach nothing.
"""

import os
import sys
from collections import defaultdict
from pathlib import Path

import h5py
import numpy as np

from envs import find_benchmark
from envs.libero import upstream
from envs.libero.tasks import SUITE_OF_TASK


def record(folder, task, demos, steps):
    upstream.load_package()
    from libero.libero.envs import OffScreenRenderEnv
    from robosuite.utils.transform_utils import quat2axisangle

    bddl = str(upstream.blueprint_of(task).bddl)
    env = OffScreenRenderEnv(bddl_file_name=bddl, camera_heights=128, camera_widths=128)
    env.seed(0)
    path = folder / SUITE_OF_TASK[task] / f"{task}_demo.hdf5"
    path.parent.mkdir(parents=True, exist_ok=True)
    with h5py.File(path, "w") as file:
        file.create_group("data").attrs.update(bddl_file_name=bddl, num_demos=demos)
        for number in range(demos):
            env.reset()
            env.set_init_state(
                upstream.read_states(upstream.blueprint_of(task).init_states)[number]
            )
            actions = np.random.default_rng(number).uniform(-0.9, 0.9, (steps, 7))
            actions[:, 6] = np.where(np.arange(steps) < steps / 2, -1, 1)
            # The first observation is then that of the official episode with this number.
            actions[0, :6] = 0
            for _ in range(9):
                env.step(actions[0])
            rows = defaultdict(list, actions=actions)
            for action in actions:
                rows["states"].append(env.get_sim_state())
                seen, reward, done, _ = env.step(action)
                position, turn = seen["robot0_eef_pos"], quat2axisangle(seen["robot0_eef_quat"])
                for key, value in {
                    "rewards": reward,
                    "dones": done,
                    "robot_states": env.env.get_robot_state_vector(seen),
                    "obs/agentview_rgb": seen["agentview_image"],
                    "obs/eye_in_hand_rgb": seen["robot0_eye_in_hand_image"],
                    "obs/ee_pos": position,
                    "obs/ee_ori": turn,
                    "obs/ee_states": np.concatenate([position, turn]),
                    "obs/gripper_states": seen["robot0_gripper_qpos"],
                    "obs/joint_states": seen["robot0_joint_pos"],
                }.items():
                    rows[key].append(value)
            for key, values in rows.items():
                file[f"data/demo_{number}/{key}"] = np.array(values)
    env.close()


if __name__ == "__main__":
    os.environ["MUJOCO_GL"] = "egl"
    demos, steps, *indices = map(int, sys.argv[2:])
    for index in indices:
        record(Path(sys.argv[1]), find_benchmark("libero").protocol.tasks[index].name, demos, steps)
