"""LIBERO's official demos: a file TASK_demo.hdf5 for each task.

Their frames are upside down, and `obs[t]` was recorded after `actions[t]`.
"""

from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from probes.data.readers import hdf5
from probes.data.readers.base import DataSet, require_tasks
from probes.envs import InputError, Protocol, Task, find_benchmark

DEPTH = 2  # data.path may be a file, a suite's folder, or a folder up to two levels above that.

_SUFFIX = "_demo.hdf5"
_CAMERA_KEYS = {"agentview": "agentview_rgb", "robot0_eye_in_hand": "eye_in_hand_rgb"}
_PROPRIOCEPTION = ("ee_states", "gripper_states")


def hub_files(tasks: Sequence[Task]) -> list[str]:
    return [f"{folder}{task.name}{_SUFFIX}" for task in tasks for folder in ("", "*/")]


def read(
    root: Path,
    files: Sequence[Path],
    protocol: Protocol,
    tasks: Sequence[Task],
    camera_keys: Sequence[str] | None,
) -> DataSet:
    require_tasks(root, protocol, tasks, {path.name for path in files}, _file_name)
    keys = camera_keys or [_CAMERA_KEYS.get(c.name, f"{c.name}_rgb") for c in protocol.cameras]
    used, demos = [], []
    for task in tasks:
        used.append(path := hdf5.only_file([p for p in files if p.name == _file_name(task)]))
        demos += hdf5.list_robomimic_demos(path, task, "LIBERO", _PROPRIOCEPTION, keys)
    recorded = hdf5.read_text_attributes(used, "data", "bddl_file_name")
    for path, task, bddl_file in zip(used, tasks, recorded, strict=True):
        _require_right_task(path, task, PurePosixPath(bddl_file).stem)
    return DataSet("LIBERO HDF5", used, demos, flip="both", open_command=-1.0)


def _file_name(task: Task) -> str:
    return task.name + _SUFFIX


def _require_right_task(path: Path, task: Task, recorded: str) -> None:
    """Refuse a renamed file. Unknown names pass, as LIBERO renamed tasks after recording them."""
    suites = (find_benchmark(name).protocol for name in ("libero", "libero_90"))
    known = [other.name for suite in suites for other in suite.tasks]
    if recorded != task.name and recorded in known:
        raise InputError(f"{path} holds demos of {recorded}. Restore the file's original name.")
