"""LIBERO's official demos: a file TASK_demo.hdf5 for each task.

Their frames are upside down, and `obs[t]` was recorded after `actions[t]`.
"""

from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from probes.data.readers import hdf5, robomimic
from probes.data.readers.base import DataSet, require_tasks
from probes.envs import InputError, Protocol, Task, find_benchmark

_SUFFIX = "_demo.hdf5"
_CAMERA_KEYS = {"agentview": "agentview_rgb", "robot0_eye_in_hand": "eye_in_hand_rgb"}
_PROPRIOCEPTION = ("obs/ee_states", "obs/gripper_states")


def hub_files(tasks: Sequence[Task]) -> list[str]:
    return [f"{folder}{task.name}{_SUFFIX}" for task in tasks for folder in ("", "*/")]


def find_files(root: Path) -> list[Path]:
    """One file, a suite's folder, or a folder up to two levels above that."""
    return hdf5.find_files(root, depth=2)


def read(
    root: Path,
    files: Sequence[Path],
    protocol: Protocol,
    tasks: Sequence[Task],
    camera_keys: Sequence[str] | None,
) -> DataSet:
    require_tasks(root, protocol, tasks, {path.name for path in files}, _file_name)
    keys = camera_keys or [_CAMERA_KEYS.get(c.name, f"{c.name}_rgb") for c in protocol.cameras]
    layout = robomimic.Layout("LIBERO", _PROPRIOCEPTION, [f"obs/{key}" for key in keys])
    used, demos = [], []
    for task in tasks:
        used.append(path := hdf5.only_file([p for p in files if p.name == _file_name(task)]))
        demos += robomimic.list_demos(path, task, layout)
        _require_own_task(path, task)
    return DataSet("LIBERO HDF5", used, demos, flip="both", opening=-1.0)


def _file_name(task: Task) -> str:
    return task.name + _SUFFIX


def _require_own_task(path: Path, task: Task) -> None:
    """A name that we do not know is let pass: LIBERO renamed tasks after recording them."""
    with hdf5.opened(path) as file:
        recorded = PurePosixPath(str(file["data"].attrs.get("bddl_file_name", ""))).stem
    known = [other.name for other in find_benchmark("libero").protocol.tasks]
    if recorded != task.name and recorded in known:
        raise InputError(f"{path} holds demos of {recorded}. Give it back its own name.")
