"""RoboCasa's demos with images: a file for each task, somewhere in a folder named for it.

Their frames are upright, and `obs[t]` was rendered from the state before `actions[t]`.
"""

import os
from collections import defaultdict
from collections.abc import Sequence
from operator import attrgetter
from pathlib import Path

from probes.data.readers import hdf5
from probes.data.readers.base import DataSet, require_tasks
from probes.envs import InputError, Protocol, Task

_DEPTH = 7  # A clone's datasets/v0.1/single_stage/GROUP/TASK/mg/DATE.
_STATES_ONLY = "demo.hdf5"
_GENERATED = "mg"  # The folder of MimicGen's demos, beside the human ones.
_PROPRIOCEPTION = ("robot0_base_to_eef_pos", "robot0_base_to_eef_quat", "robot0_gripper_qpos")


def read(
    root: Path, protocol: Protocol, tasks: Sequence[Task], camera_keys: Sequence[str] | None
) -> DataSet:
    by_task = defaultdict(list)
    for path in _choose_files(root):
        by_task[_task_of(path, protocol)].append(path)
    if by_task.keys() == {""}:
        raise InputError(
            f"No file of {root} is in a folder named for one of robocasa's tasks. "
            f"Keep upstream's layout, as in {tasks[0].name}/DATE/FILE.hdf5."
        )
    require_tasks(root, protocol, tasks, by_task, attrgetter("name"))
    keys = camera_keys or [f"{camera.name}_image" for camera in protocol.cameras]
    files = [hdf5.only_file(by_task[task.name]) for task in tasks]
    demos = []
    for task, path in zip(tasks, files, strict=True):
        demos += hdf5.list_robomimic_demos(path, task, "RoboCasa", _PROPRIOCEPTION, keys)
    return DataSet("RoboCasa HDF5", files, demos, flip="none")


def _choose_files(root: Path) -> list[Path]:
    """The human demos with images, or else the generated ones. Upstream puts both in one tree."""
    paths = hdf5.find_files(root, _DEPTH)
    with_images = [path for path in paths if path.name != _STATES_ONLY or path == root]
    if not with_images:
        raise InputError(
            f"Found no demos of robocasa with images in {root}. Give data.path the folder of "
            "upstream's human_im or mg_im data sets."
        )
    human = [path for path in with_images if _GENERATED not in path.relative_to(root).parts]
    return human or with_images


def _task_of(path: Path, protocol: Protocol) -> str:
    """Taken from the folder, not `env_args`: HDF5 can loop forever on a damaged text attribute."""
    names = {task.name for task in protocol.tasks}
    folders = Path(os.path.abspath(path)).parents  # noqa: PTH100 (resolve would follow links.)
    return next((folder.name for folder in folders if folder.name in names), "")
