"""LIBERO's official demos: a file TASK_demo.hdf5 for each task.

Their frames are upside down, and `obs[t]` was recorded after `actions[t]`.
"""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path, PurePosixPath

import h5py
import numpy as np

from probes.data.readers.base import (
    DataSet,
    Frames,
    RecordedDemo,
    Trajectory,
    reading,
    require_size,
    require_tasks,
)
from probes.envs import InputError, Protocol, Task, find_benchmark

_SUFFIX = "_demo.hdf5"
_CAMERA_KEYS = {"agentview": "agentview_rgb", "robot0_eye_in_hand": "eye_in_hand_rgb"}
_PROPRIOCEPTION = ("obs/ee_states", "obs/gripper_states")


def hub_files(tasks: Sequence[Task]) -> list[str]:
    return [f"{folder}{task.name}{_SUFFIX}" for task in tasks for folder in ("", "*/")]


def find_files(root: Path) -> list[Path]:
    """One file, a suite's folder, or a folder up to two levels above that."""
    patterns = (f"{'*/' * depth}*.hdf5" for depth in range(3))
    found = [root] if root.is_file() else [path for p in patterns for path in root.glob(p)]
    # macOS leaves a `._NAME` beside each file that it copies.
    return sorted(path for path in found if path.suffix == ".hdf5" and path.name[:2] != "._")


def read(
    root: Path,
    files: Sequence[Path],
    protocol: Protocol,
    tasks: Sequence[Task],
    camera_keys: Sequence[str] | None,
) -> DataSet:
    require_tasks(root, protocol, tasks, {path.name for path in files}, _file_name)
    keys = camera_keys or [_CAMERA_KEYS.get(c.name, f"{c.name}_rgb") for c in protocol.cameras]
    cameras = [f"obs/{key}" for key in keys]
    used, demos = [], []
    for task in tasks:
        path, *copies = (path for path in files if path.name == _file_name(task))
        if copies:
            raise InputError(
                f"Both {path} and {copies[0]} hold demos of one task. "
                "Give data.path a folder that has only one of them."
            )
        used.append(path)
        demos += _list_demos(path, task, cameras)
    return DataSet("LIBERO HDF5", used, demos, flip="both", opening=-1.0)


def _file_name(task: Task) -> str:
    return task.name + _SUFFIX


def _list_demos(path: Path, task: Task, cameras: Sequence[str]) -> list[RecordedDemo]:
    demos = []
    with reading(path), h5py.File(path, "r", locking=False) as file:
        group = file.get("data", {})
        names = [name for name in group if re.fullmatch(r"demo_\d+", name)]
        if not names:
            raise InputError(f"{path} has no data/demo_0. Give a file of LIBERO's demos.")
        _require_own_task(path, task, str(group.attrs.get("bddl_file_name", "")))
        # The file lists them as text, with demo_10 before demo_2.
        for number, name in sorted((int(name.removeprefix("demo_")), name) for name in names):
            place, demo, columns = f"{path}, {name}", group[name], (*_PROPRIOCEPTION, *cameras)
            if absent := [key for key in ("actions", *columns) if key not in demo]:
                raise InputError(
                    f"{place} has no {absent[0]}. Give files in LIBERO's layout, and name other "
                    "cameras with data.cameras."
                )
            require_size(place, sum(demo[key].nbytes for key in ("actions", *columns)))
            load = partial(_read_demo, path, name, cameras)
            first = partial(_read_first_frames, path, name, cameras)
            demos.append(RecordedDemo(task, number, len(demo["actions"]), place, load, first))
    return demos


def _require_own_task(path: Path, task: Task, bddl_file: str) -> None:
    """A name that we do not know is let pass: LIBERO renamed tasks after recording them."""
    recorded = PurePosixPath(bddl_file).stem
    known = [other.name for other in find_benchmark("libero").protocol.tasks]
    if recorded != task.name and recorded in known:
        raise InputError(f"{path} holds demos of {recorded}. Give it back its own name.")


def _read_first_frames(path: Path, name: str, cameras: Sequence[str]) -> list[Frames]:
    with reading(path), h5py.File(path, "r", locking=False) as file:
        return [file["data"][name][key][0] for key in cameras]


def _read_demo(path: Path, name: str, cameras: Sequence[str]) -> Trajectory:
    with reading(path), h5py.File(path, "r", locking=False) as file:
        demo = file["data"][name]
        return Trajectory(
            actions=demo["actions"][:].astype(np.float32),
            proprioception=np.hstack([demo[key][:] for key in _PROPRIOCEPTION], dtype=np.float32),
            cameras=[demo[key][:] for key in cameras],
        )
