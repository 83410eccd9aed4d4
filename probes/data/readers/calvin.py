"""CALVIN's official data sets: a file for each frame, and a list of labelled segments."""

import logging
import operator
import re
import zipfile
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt

from probes.data.config import DataConfig
from probes.data.readers.base import (
    DataSet,
    RecordedDemo,
    Trajectory,
    reading,
    require_size,
)
from probes.data.readers.plain_pickle import read_plain_pickle, unpacked
from probes.envs import InputError, Protocol, Task

log = logging.getLogger(__name__)

ANNOTATIONS = "lang_annotations/auto_lang_ann.npy"

_RECORDINGS = "ep_start_end_ids.npy"


def find_folder(root: Path) -> Path | None:
    """The training split's folder, which is `root` or directly below it."""
    return next((path for path in (root / "training", root) if (path / ANNOTATIONS).exists()), None)


def read(folder: Path, config: DataConfig, protocol: Protocol, task: Task) -> DataSet:
    """Each labelled segment is a demo. `config.margin` extends it, but not past its recording."""
    _require_right_split(folder, protocol, task)
    cameras = config.cameras or [f"rgb_{camera.name}" for camera in protocol.cameras]
    with reading(folder / _RECORDINGS):
        recordings = np.load(folder / _RECORDINGS, allow_pickle=False).reshape(-1, 2)
    demos, segments = [], []
    for number, (label, first, last) in enumerate(_read_annotations(folder / ANNOTATIONS)):
        place = f"{folder / ANNOTATIONS}, segment {number}"
        if label not in (task.subtasks or ()):
            raise InputError(f"{place} is labelled {label!r:.60}, which is no subtask of CALVIN.")
        within = recordings[(recordings[:, 0] <= first) & (last <= recordings[:, 1])]
        if last < first or not len(within):
            raise InputError(f"{place} is within no recording of {_RECORDINGS}. Copy both again.")
        start, end = np.clip((first - config.margin, last + config.margin), *within[0]).tolist()
        steps = range(start, end + 1)  # CALVIN's ranges include their last frame.
        segments.append(steps)
        load = partial(_read_demo, folder, steps, cameras, place)
        first_frames = partial(_read_frame, folder, start, cameras)
        demos.append(RecordedDemo(task, number, len(steps), place, load, first_frames, label))
    if not demos:
        raise InputError(f"{folder / ANNOTATIONS} labels nothing. Download the data set again.")
    files = [folder / ANNOTATIONS, folder / _RECORDINGS]
    count = config.scaling_frames
    scaling = partial(_first_actions, folder, recordings, count) if count else None
    frame_files = partial(_frame_files, folder, segments)
    return DataSet("CALVIN", files, demos, "none", scaling_actions=scaling, frame_files=frame_files)


def _frame_files(folder: Path, segments: Sequence[range]) -> Iterator[Path]:
    """A missing frame is refused later, and only if it is needed."""
    paths = (_frame_path(folder, step) for step in sorted(set().union(*segments)))
    return filter(Path.exists, paths)


def _frame_path(folder: Path, step: int) -> Path:
    return folder / f"episode_{step:07d}.npz"


def _first_actions(
    folder: Path, recordings: npt.NDArray[np.int64], count: int
) -> npt.NDArray[np.float32]:
    steps = (step for first, last in sorted(recordings.tolist()) for step in range(first, last + 1))
    rows = [_read_frame(folder, step, ["rel_actions"])[0] for step in islice(steps, count)]
    return np.array(rows, np.float32)


def _require_right_split(folder: Path, protocol: Protocol, task: Task) -> None:
    """Refuse another split's data. Training in scene D would silently inflate an ABC score."""
    if not task.subtasks:
        raise InputError(f"{folder} holds demos of CALVIN, and none of {protocol.benchmark}.")
    paths, wanted = (folder.absolute(), folder.resolve()), protocol.setup["training_data"]
    if any(path.name.casefold() == "validation" for path in paths):
        raise InputError(f"{folder} was recorded in the test scene. Give the folder above it.")
    names = (re.search(r"task_(D|ABC|ABCD)_D", p.parent.name, re.IGNORECASE) for p in paths)
    splits = {name[1].upper() for name in names if name}
    if others := [split for split in splits if f"task_{split}_D" != wanted]:
        raise InputError(
            f"{folder} is of task_{others[0]}_D, but {protocol.benchmark} trains on {wanted}. "
            f"Give that, or choose calvin_{others[0].lower()}_d."
        )
    if not splits:
        log.warning("The name of %s does not say which split it is. Assuming %s.", folder, wanted)


def _read_annotations(path: Path) -> list[tuple[str, int, int]]:
    """Each segment's subtask, first frame and last frame."""
    with reading(path):
        content = read_plain_pickle(path)
        labels, spans = unpacked(content["language"]["task"]), unpacked(content["info"]["indx"])
        return [
            (str(label), operator.index(first), operator.index(last))
            for label, (first, last) in zip(labels, map(unpacked, spans), strict=True)
        ]


def _read_demo(folder: Path, steps: range, cameras: Sequence[str], place: str) -> Trajectory:
    keys = ["rel_actions", "robot_obs", *cameras]
    rows = [_read_frame(folder, steps[0], keys)]
    require_size(place, len(steps) * sum(array.nbytes for array in rows[0]))
    rows += [_read_frame(folder, step, keys) for step in steps[1:]]
    if len({tuple(array.shape for array in row) for row in rows}) > 1:
        raise InputError(f"The frames of {place} differ in shape. Download the data set again.")
    actions, robot, *frames = (np.stack(column) for column in zip(*rows, strict=True))
    return Trajectory(actions.astype(np.float32), robot.astype(np.float32), frames)


def _read_frame(folder: Path, step: int, keys: Sequence[str]) -> list[npt.NDArray[Any]]:
    path = _frame_path(folder, step)
    with reading(path), zipfile.ZipFile(path) as archive:
        present = [name.removesuffix(".npy") for name in archive.namelist()]
        if absent := [key for key in keys if key not in present]:
            raise InputError.unknown(f"array of {path}", absent[0], present)
        require_size(str(path), sum(archive.getinfo(f"{key}.npy").file_size for key in keys))
        return [
            np.lib.format.read_array(archive.open(f"{k}.npy"), allow_pickle=False) for k in keys
        ]
