"""A LeRobot data set as a benchmark's demos: which keys are which, and which task is which."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from probes.data.readers.base import DataSet, RecordedDemo, Trajectory, require_tasks
from probes.data.readers.lerobot_files import LeRobotEpisode, LeRobotFiles
from probes.envs import InputError, Protocol, Task

HUB_FILES = ("meta/*", "data/*.parquet", "videos/*.mp4")

# The last part of a key, as the usual conversions name it.
_CAMERA_NAMES = {
    "agentview": ("agentview_image", "agentview_rgb", "image"),
    "robot0_eye_in_hand": ("robot0_eye_in_hand_image", "eye_in_hand_rgb", "wrist_image", "image2"),
}
_OPENING_COMMANDS = {"libero_panda_osc": -1.0}


def read(
    root: Path, protocol: Protocol, tasks: Sequence[Task], camera_keys: Sequence[str] | None
) -> DataSet:
    files = LeRobotFiles(root)
    require_tasks(root, protocol, tasks, {_plain(e.task) for e in files.episodes}, _label)
    keys = [
        _find_key(files, "actions", ("action", "actions")),
        _find_key(files, "proprioception", ("observation.state", "state")),
        *(camera_keys or (_find_camera(files, camera.name) for camera in protocol.cameras)),
    ]
    for key in keys[2:]:
        if key not in files.cameras:
            raise InputError.unknown(f"camera of {root}", key, files.cameras)
    demos, used = [], set()
    for task in tasks:
        for episode in (e for e in files.episodes if _plain(e.task) == _label(task)):
            load = partial(_read_demo, files, episode, keys)
            place = f"{root}, episode {episode.index}"
            demos.append(RecordedDemo(task, episode.index, episode.length, place, load))
            used.update(files.files_of(episode, keys))
    opening = _OPENING_COMMANDS.get(protocol.action_space.name)
    # The conversions of LIBERO descend from OpenVLA's, which has already turned the frames.
    return DataSet(f"LeRobot {files.info.codebase_version}", sorted(used), demos, "none", opening)


def _plain(sentence: str) -> str:
    return " ".join(sentence.casefold().split()).removesuffix(".")


def _label(task: Task) -> str:
    return _plain(task.instruction)


def _find_key(files: LeRobotFiles, meaning: str, names: Sequence[str]) -> str:
    for name in names:
        if name in files.info.features:
            return name
    raise InputError(f"{files.root} has no {meaning}. They must be under {' or '.join(names)}.")


def _find_camera(files: LeRobotFiles, camera: str) -> str:
    names = (camera, *_CAMERA_NAMES.get(camera, ()))
    matches = [key for key in files.cameras if key.rpartition(".")[2] in names]
    if len(matches) != 1:
        raise InputError(
            f"It is not clear which camera of {files.root} is {camera}. Give data.cameras=[...] "
            f"in the protocol's order, from: {', '.join(files.cameras) or 'none'}."
        )
    return matches[0]


def _read_demo(files: LeRobotFiles, episode: LeRobotEpisode, keys: Sequence[str]) -> Trajectory:
    actions, proprioception, *cameras = files.read(episode, keys)
    return Trajectory(actions, proprioception, cameras)
