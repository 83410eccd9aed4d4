"""Made-up demos in RoboCasa's and RoboTwin's official layouts, as their writers lay them out."""

import io
import json

import h5py
import numpy as np
from PIL import Image

from probes import TrainConfig, load_config
from probes.workflows.demos import get_demos

ROBOCASA_CAMERAS = ("robot0_agentview_left", "robot0_agentview_right", "robot0_eye_in_hand")
ROBOTWIN_CAMERAS = ("head_camera", "left_camera", "right_camera")


def demos_in(path, experiment, task, *overrides):
    settings = [f"experiment={experiment}", f"tasks=[{task}]", f"data.path={path}", "output=x"]
    config = load_config(TrainConfig, [*settings, "data.stride=1", *overrides])
    return get_demos(config, config.demo_plan(), try_simulator=False)


def change(path, key, alter):
    with h5py.File(path, "r+") as file:
        values = alter(file[key][:])
        del file[key]
        if values is not None:
            file[key] = values


def write_robocasa(root, task, folder="2024-04-24", demos=2, steps=4):
    """Demo n's actions are n / 100, and its frames' top halves have 100 + 10 t + camera in red."""
    path = root / "kitchen_pnp" / task / folder / "demo_gentex_im128_randcams.hdf5"
    path.parent.mkdir(parents=True)
    with h5py.File(path, "w") as file:
        for number in range(1, demos + 1):
            demo = file.create_group(f"data/demo_{number}")
            demo["actions"] = np.full((steps, 12), number / 100)
            demo["obs/object"] = np.full((steps, 42), 9.0)
            demo["obs/robot0_base_to_eef_pos"] = np.outer(np.arange(steps), [0.1, 0, 0])
            demo["obs/robot0_base_to_eef_quat"] = np.tile([-1.0, 0, 0, 0], (steps, 1))
            demo["obs/robot0_gripper_qpos"] = np.tile([0.02, -0.02], (steps, 1))
            for index, camera in enumerate(ROBOCASA_CAMERAS):
                frames = np.zeros((steps, 16, 16, 3), np.uint8)
                frames[:, :8, :, 0] = 10 * np.arange(steps)[:, None, None] + index + 100
                demo.create_dataset(f"obs/{camera}_image", data=frames, compression="gzip")
        file["data"].attrs["env_args"] = json.dumps({"env_name": task, "type": 1}, indent=4)
    return path


def encode_as_opencv(frame, kind="JPEG"):
    """OpenCV takes its input for BGR."""
    stream = io.BytesIO()
    Image.fromarray(frame[..., ::-1]).save(stream, kind, quality=95)
    return stream.getvalue()


def write_robotwin(root, task, setting="demo_clean", number=0, rows=5, encode=encode_as_opencv):
    """Row t's joints are number + t / 10, and camera c's top half has 200 - 20 t in channel c."""
    path = root / task / setting / "data" / f"episode{number}.hdf5"
    path.parent.mkdir(parents=True, exist_ok=True)
    targets = np.tile(number + np.arange(rows)[:, None] / 10, 14)
    targets[:, [6, 13]] = 1
    targets[-1, [6, 13]] = 0
    with h5py.File(path, "w") as file:
        file["joint_action/vector"] = targets
        for index, camera in enumerate(ROBOTWIN_CAMERAS):
            frames = np.zeros((rows, 48, 64, 3), np.uint8)
            frames[:, :24, :, index] = 200 - 20 * (np.arange(rows)[:, None, None] % 10)
            encoded = [encode(frame) for frame in frames]
            width = max(map(len, encoded))
            file.create_dataset(f"observation/{camera}/rgb", data=encoded, dtype=f"S{width}")
    return path
