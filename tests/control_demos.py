"""Made-up demos in LIBERO's, RoboCasa's and RoboTwin's layouts, and a way to import any demos."""

import io
import json
from functools import cache

import h5py
import numpy as np
import yaml
from PIL import Image

from probes import TrainConfig, load_config
from probes.data.config import DataConfig
from probes.workflows.demos import get_demos

ROBOCASA_CAMERAS = ("robot0_agentview_left", "robot0_agentview_right", "robot0_eye_in_hand")
ROBOTWIN_CAMERAS = ("head_camera", "left_camera", "right_camera")


@cache
def _load(*settings):
    return load_config(TrainConfig, ["output=x", "workers=1", "data.path=unset", *settings])


def config_for(path, *settings):
    """The config of `train data.path=PATH SETTINGS`. Hydra is slow, so it sees no data.* key."""
    config = _load(*(setting for setting in settings if not setting.startswith("data.")))
    pairs = (setting[5:].split("=") for setting in settings if setting.startswith("data."))
    changes = {"path": path, **{key: yaml.safe_load(value) for key, value in pairs}}
    return config.model_copy(update={"data": DataConfig(**config.data.model_dump() | changes)})


def import_demos(path, *settings, try_simulator=False):
    config = config_for(path, *settings)
    return get_demos(config, config.demo_plan(), try_simulator)


def change(path, key, alter):
    with h5py.File(path, "r+") as file:
        values = alter(file[key][:])
        del file[key]
        if values is not None:
            file[key] = values


def write_libero(folder, task, demos=2, steps=18, size=16):
    """Random values, with a gripper that begins open."""
    path, rng = folder / f"{task}_demo.hdf5", np.random.default_rng(0)
    folder.mkdir(parents=True, exist_ok=True)
    with h5py.File(path, "w") as file:
        file.create_group("data").attrs["bddl_file_name"] = f"bddl_files/{task}.bddl"
        for number in range(demos):
            demo = file.create_group(f"data/demo_{number}")
            demo["actions"] = np.c_[rng.uniform(-1, 1, (steps, 6)), np.full(steps, -1)]
            demo["obs/ee_states"] = rng.random((steps, 6))
            demo["obs/gripper_states"] = rng.random((steps, 2))
            for camera in ("agentview_rgb", "eye_in_hand_rgb"):
                demo[f"obs/{camera}"] = rng.integers(256, size=(steps, size, size, 3), dtype="u1")
    return path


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
