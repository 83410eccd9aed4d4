"""A LeRobot data set as a benchmark's demos: which keys are which, and which task is which."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from probes.data.config import DataConfig
from probes.data.readers.base import DataSet, RecordedDemo, Trajectory, require_tasks
from probes.data.readers.lerobot_files import LeRobotEpisode, LeRobotFiles
from probes.envs import InputError, Protocol, Task

HUB_FILES = ("meta/*", "data/*.parquet", "videos/*.mp4")

# The last part of a key, as the usual conversions name it.
_CAMERA_NAMES = {
    "agentview": ("agentview_image", "agentview_rgb", "image"),
    "robot0_eye_in_hand": ("robot0_eye_in_hand_image", "eye_in_hand_rgb", "wrist_image", "image2"),
    "3rd_view_camera": ("image_0",),
}
_OPENING_COMMANDS = {"libero_panda_osc": -1.0}


def read(root: Path, config: DataConfig, protocol: Protocol, tasks: Sequence[Task]) -> DataSet:
    files = LeRobotFiles(root)
    sentences = {episode.task for episode in files.episodes}
    if config.keywords is None:
        require_tasks(root, protocol, tasks, set(map(_plain, sentences)), _label)
    cameras = config.cameras or [_find_camera(files, camera.name) for camera in protocol.cameras]
    for key in cameras:
        if key not in files.cameras:
            raise InputError.unknown(f"camera of {root}", key, files.cameras)
    demos, used = [], set()
    for task in tasks:
        own = _sentences_of(task, sentences, config.keywords)
        for episode in (e for e in files.episodes if e.task in own):
            load = partial(_read_demo, files, episode, cameras)
            first = partial(files.first_frames, episode, cameras)
            place = f"{root}, episode {episode.index}"
            demos.append(RecordedDemo(task, episode.index, episode.length, place, load, first))
            used.update(files.files_of(episode, cameras))
    opening = _OPENING_COMMANDS.get(protocol.action_space.name)
    # The conversions of LIBERO descend from OpenVLA's, which has already turned the frames.
    return DataSet(f"LeRobot {files.info.codebase_version}", sorted(used), demos, "none", opening)


def _sentences_of(
    task: Task, sentences: set[str], keywords: Mapping[str, Sequence[str]] | None
) -> set[str]:
    if keywords is None or task.name not in keywords:
        own = {sentence for sentence in sentences if _plain(sentence) == _label(task)}
    else:
        wanted = [_plain(word).split("|") for word in keywords[task.name]]
        own = {s for s in sentences if all(any(w in _plain(s) for w in ws) for ws in wanted)}
    if not own:
        raise InputError(
            f"No demo's sentence fits {task.name}. Loosen data.keywords, or leave that task out."
        )
    return own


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


def _read_demo(files: LeRobotFiles, episode: LeRobotEpisode, cameras: Sequence[str]) -> Trajectory:
    keys = [
        _find_key(files, "actions", ("action", "actions")),
        _find_key(files, "proprioception", ("observation.state", "state")),
    ]
    actions, proprioception, *frames = files.read(episode, [*keys, *cameras])
    return Trajectory(actions, proprioception, frames)
