"""RoboTwin 2.0's demos: an HDF5 file for each, with JPEG frames, in one of two layouts.

The first is TASK/SETTING/data/episodeN.hdf5. A row holds the joint targets at the time of its
frames, so its action is the next row's targets, as in upstream's converters. The newer one is
SETTING/TASK/ROBOT/data/episode_N.hdf5, whose rows hold both their `state` and their `action`.
"""

import io
import logging
import math
import os
import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import partial
from operator import attrgetter
from pathlib import Path

import h5py
import numpy as np
from PIL import Image

from probes.data.frames import Frames
from probes.data.readers import hdf5
from probes.data.readers.base import DataSet, RecordedDemo, Trajectory, require_size, require_tasks
from probes.envs import InputError, Protocol, Task

log = logging.getLogger(__name__)

_DEPTH = 5  # A checkout's data/SETTING/TASK/ROBOT/data.
_EPISODE = re.compile(r"episode(_?)(\d+)")
_TARGETS = "joint_action/vector"
_PARTS = [f"{arm}_{part}_joint_states" for arm in ("left", "right") for part in ("arm", "ee")]
_NEWER_CAMERAS = {
    "head_camera": "cam_head",
    "left_camera": "cam_left_wrist",
    "right_camera": "cam_right_wrist",
}
_TRUE_COLOURS = b"XPL-RGB1"  # The comment in a JPEG whose red and blue are not swapped.
# Only the folder names the robot. The files do not, and most of these have 14 joint values too.
_OTHER_ROBOTS = re.compile(r"arx.x5|franka|piper|ur5", re.IGNORECASE)


def read(
    root: Path, protocol: Protocol, tasks: Sequence[Task], camera_keys: Sequence[str] | None
) -> DataSet:
    settings = _find_episodes(root)
    setting = _choose_setting(root, settings, protocol)
    by_task = settings[setting]
    require_tasks(root, protocol, tasks, by_task, attrgetter("name"))
    names = camera_keys or [camera.name for camera in protocol.cameras]
    files, demos = [], []
    for task in tasks:
        for number, copies in sorted(by_task[task.name].items()):
            files.append(path := hdf5.only_file(copies))
            demos.append(_list_demo(path, task, number, names))
    return DataSet("RoboTwin HDF5", files, demos, flip="none", open_command=1.0)


def _find_episodes(root: Path) -> dict[str, dict[str, dict[int, list[Path]]]]:
    """The files by setting, task and number."""
    settings: dict[str, dict[str, dict[int, list[Path]]]] = defaultdict(dict)
    for path in hdf5.find_files(root, _DEPTH):
        folder = Path(os.path.abspath(path)).parent  # noqa: PTH100 (resolve would follow links.)
        if folder.name == "data" and (match := _EPISODE.fullmatch(path.stem)):
            setting, task = folder.parent.name, folder.parent.parent
            if match[1]:
                setting = f"{task.parent.name}/{setting}"
            episodes = settings[setting].setdefault(task.name, {})
            episodes.setdefault(int(match[2]), []).append(path)
    return settings


def _choose_setting(root: Path, settings: Collection[str], protocol: Protocol) -> str:
    """The setting to read for all tasks: the only one, or the one named after the scenes."""
    scenes = protocol.setup["scenes"]
    if not settings:
        raise InputError(
            f"Found no demos of {protocol.benchmark} in {root}. Give data.path a folder with "
            "TASK/SETTING/data/episode0.hdf5, unzipped."
        )
    same_robot = sorted(name for name in settings if not _OTHER_ROBOTS.search(name))
    if not same_robot:
        raise InputError(
            f"{root} holds demos of another robot ({min(settings)}). "
            f"Give those of {protocol.setup['embodiment']}."
        )
    chosen = [name for name in same_robot if scenes in name] or same_robot
    if len(chosen) > 1:
        raise InputError(
            f"{root} holds demos of both {chosen[0]} and {chosen[1]}. "
            "Give data.path a folder that has only one of them."
        )
    if scenes not in chosen[0]:
        log.warning("The demos are of %s, and the benchmark's scenes are %s.", chosen[0], scenes)
    return chosen[0]


def _list_demo(path: Path, task: Task, number: int, names: Sequence[str]) -> RecordedDemo:
    with hdf5.opened(path) as file:
        if is_newer := "vision" in file:
            joints = [f"{group}/{part}" for group in ("state", "action") for part in _PARTS]
            cameras = [f"vision/{_NEWER_CAMERAS.get(name, name)}/colors" for name in names]
        else:
            joints, cameras = [_TARGETS], [f"observation/{name}/rgb" for name in names]
        hdf5.require_columns(str(path), file, (*joints, *cameras), "RoboTwin")
        rows = len(file[joints[0]])
        steps = rows if is_newer else rows - 1
        if steps < 1 or any(len(file[key]) != rows for key in (*joints, *cameras)):
            raise InputError(
                f"{path} must have a frame from each camera for each row of {joints[0]}, and at "
                "least one step. Remove it from the data set."
            )
        pixels = sum(math.prod(_open_jpeg(file[key][0]).size) for key in cameras)
        require_size(str(path), rows * pixels * 3)
    load, first = partial(_read_demo, path, cameras), partial(_read_first_frames, path, cameras)
    return RecordedDemo(task, number, steps, str(path), load, first)


def _read_first_frames(path: Path, cameras: Sequence[str]) -> list[Frames]:
    with hdf5.opened(path) as file:
        return [_decode(file[key], 1)[0] for key in cameras]


def _read_demo(path: Path, cameras: Sequence[str]) -> Trajectory:
    with hdf5.opened(path) as file:
        if "vision" in file:
            states, actions = (
                np.column_stack([file[group][part][:] for part in _PARTS]).astype(np.float32)
                for group in ("state", "action")
            )
        else:
            targets = file[_TARGETS][:].astype(np.float32)
            states, actions = targets[:-1], targets[1:]
        return Trajectory(actions, states, [_decode(file[key], len(states)) for key in cameras])


def _open_jpeg(encoded: bytes) -> Image.Image:
    """Reads only the header. Other formats are refused, as Pillow passes some to other programs."""
    return Image.open(io.BytesIO(encoded), formats=["JPEG"])


def _decode(column: h5py.Dataset, count: int) -> Frames:
    width, height = _open_jpeg(column[0]).size
    frames = np.empty((count, height, width, 3), np.uint8)
    for row in range(count):
        image = _open_jpeg(column[row])
        if (image.size, image.mode) != ((width, height), "RGB"):
            raise ValueError(f"frame {row} of {column.name} is not {width} x {height} in colour")
        # Upstream used to give RGB to OpenCV's encoder, which took it for BGR.
        is_swapped = ("COM", _TRUE_COLOURS) not in getattr(image, "applist", ())
        frames[row] = np.asarray(image)[..., :: -1 if is_swapped else 1]
    return frames
