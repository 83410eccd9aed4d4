"""Reads a LeRobot data set as a benchmark's demos, by matching its keys and its sentences."""

import itertools
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from probes.data.config import DataConfig
from probes.data.readers import hub
from probes.data.readers.base import DataSet, RecordedDemo, Trajectory, require_tasks
from probes.data.readers.lerobot_files import LeRobotEpisode, LeRobotFiles
from probes.envs import InputError, Protocol, Task

HUB_FILES = ("meta/*", "data/*.parquet", "videos/*.mp4")

# For each of our cameras, the last part of its key in the common conversions to LeRobot.
_CAMERA_NAMES = {
    "agentview": ("agentview_image", "agentview_rgb", "image"),
    "robot0_eye_in_hand": ("robot0_eye_in_hand_image", "eye_in_hand_rgb", "wrist_image", "image2"),
    "3rd_view_camera": ("image_0",),
}
_OPEN_COMMANDS = {"libero_panda_osc": -1.0}


def names_of(camera: str) -> tuple[str, ...]:
    """What the last part of a camera's key may be."""
    return (camera, *_CAMERA_NAMES.get(camera, ()))


def image_key(camera: str) -> str:
    """The key to export a camera under. For LIBERO's, it is that of lerobot's own evaluator."""
    name = {"agentview": "image", "robot0_eye_in_hand": "image2"}.get(camera, camera)
    return f"observation.images.{name}"


def read(
    root: Path, config: DataConfig, protocol: Protocol, tasks: Sequence[Task], hub_name: str | None
) -> DataSet:
    """With `hub_name`, `root` is a snapshot that has meta/, and the rest is downloaded here."""
    files = LeRobotFiles(root)
    if hub_name and files.has_a_file_for_each_episode:  # It may have 250,000 files.
        listed = files.sentences()
        cameras = _check(files, listed, config, protocol, tasks)
        wanted = set().union(*(_sentences_of(task, listed, config.keywords) for task in tasks))
        hub.download_files(hub_name, root, files.keep_only(wanted, cameras))
    elif hub_name:
        hub.download(hub_name, HUB_FILES, revision=root.name)
    sentences = {episode.task for episode in files.episodes}
    cameras = _check(files, sentences, config, protocol, tasks)
    demos, used = [], set()
    for task in tasks:
        matching = _sentences_of(task, sentences, config.keywords)
        for episode in (e for e in files.episodes if e.task in matching):
            load = partial(_read_demo, files, episode, cameras)
            first = partial(files.first_frames, episode, cameras)
            place = f"{root}, episode {episode.index}"
            demos.append(RecordedDemo(task, episode.index, episode.length, place, load, first))
            used.update(files.files_of(episode, cameras))
    opened = _OPEN_COMMANDS.get(protocol.action_space.name)
    # No flip: the conversions of LIBERO derive from OpenVLA's, which already rotated the frames.
    return DataSet(f"LeRobot {files.info.codebase_version}", sorted(used), demos, "none", opened)


def _check(
    files: LeRobotFiles,
    sentences: set[str],
    config: DataConfig,
    protocol: Protocol,
    tasks: Sequence[Task],
) -> Sequence[str]:
    """Refuse a data set that lacks a task or a camera. Returns the cameras' keys."""
    _require_distinct_sentences(
        [t for t in tasks if t.name not in (config.keywords or ())], protocol
    )
    if config.keywords is None:
        require_tasks(files.root, protocol, tasks, set(map(_normalised, sentences)), _instruction)
    cameras = config.cameras or [_find_camera(files, camera.name) for camera in protocol.cameras]
    for key in cameras:
        if key not in files.cameras:
            raise InputError.unknown(f"camera of {files.root}", key, files.cameras)
    return cameras


def _require_distinct_sentences(tasks: Sequence[Task], protocol: Protocol) -> None:
    """LIBERO-90 asks for the same thing in several scenes."""
    for task, other in itertools.product(tasks, protocol.tasks):
        if other.name != task.name and _instruction(other) == _instruction(task):
            raise InputError(
                f"{task.name} and {other.name} have the same sentence, so a LeRobot data set "
                "cannot tell their demos apart. Give another format, or leave these tasks out."
            )


def _sentences_of(
    task: Task, sentences: set[str], keywords: Mapping[str, Sequence[str]] | None
) -> set[str]:
    """The sentences that count as this task: its instruction, or those with all its keywords."""
    if keywords is None or task.name not in keywords:
        matching = {
            sentence for sentence in sentences if _normalised(sentence) == _instruction(task)
        }
    else:
        matching = sentences
        for choices in (_normalised(keyword).split("|") for keyword in keywords[task.name]):
            matching = {
                text for text in matching if any(word in _normalised(text) for word in choices)
            }
    if not matching:
        raise InputError(
            f"No demo's sentence fits {task.name}. Loosen data.keywords, or leave that task out."
        )
    return matching


def _normalised(sentence: str) -> str:
    return " ".join(sentence.casefold().split()).removesuffix(".")


def _instruction(task: Task) -> str:
    return _normalised(task.instruction)


def _find_key(files: LeRobotFiles, meaning: str, names: Sequence[str]) -> str:
    for name in names:
        if name in files.info.features:
            return name
    raise InputError(f"{files.root} has no {meaning}. They must be under {' or '.join(names)}.")


def _find_camera(files: LeRobotFiles, camera: str) -> str:
    matches = [key for key in files.cameras if key.rpartition(".")[2] in names_of(camera)]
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
