"""Finding and opening HDF5 files, and reading robomimic's layout, which LIBERO and RoboCasa use."""

import json
import re
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import h5py
import numpy as np

from probes.data.frames import Frames
from probes.data.readers.base import RecordedDemo, Trajectory, reading, require_size
from probes.envs import InputError, Task

_READ_ATTRIBUTES = """
import h5py, json, signal, sys
group, name, *paths = sys.argv[1:]
for path in paths:
    signal.setitimer(signal.ITIMER_VIRTUAL, 2)
    with h5py.File(path, "r", locking=False) as file:
        print(json.dumps(str(file[group].attrs.get(name, ""))), flush=True)
"""


def find_files(root: Path, depth: int) -> list[Path]:
    """`root` itself, or the files in it and up to `depth` folders down."""
    patterns = (f"{'*/' * level}*.hdf5" for level in range(depth + 1))
    paths = [root] if root.is_file() else [path for p in patterns for path in root.glob(p)]
    # macOS leaves a `._NAME` beside each file that it copies.
    return sorted(path for path in paths if path.suffix == ".hdf5" and path.name[:2] != "._")


@contextmanager
def opened(path: Path) -> Iterator[h5py.File]:
    # A damaged value may overflow a float32. A later check refuses it, so numpy need not warn.
    with reading(path), np.errstate(all="ignore"), h5py.File(path, "r", locking=False) as file:
        yield file


def read_text_attributes(paths: Sequence[Path], group: str, name: str) -> list[str]:
    """One attribute of each file, or "". HDF5 can loop for ever on damaged text of variable length,
    so another process reads it, within a limit on its CPU time."""
    command = [sys.executable, "-P", "-c", _READ_ATTRIBUTES, group, name, *map(str, paths)]
    lines = subprocess.run(command, capture_output=True, text=True).stdout.splitlines()
    if len(lines) < len(paths):
        raise InputError(
            f"{paths[len(lines)]} is damaged: its {name} cannot be read. Download or copy it again."
        )
    return [json.loads(line) for line in lines]


def only_file(paths: Sequence[Path]) -> Path:
    if len(paths) > 1:
        raise InputError(
            f"Both {paths[0]} and {paths[1]} hold demos of one task. "
            "Give data.path a folder that has only one of them."
        )
    return paths[0]


def require_columns(place: str, demo: h5py.Group, keys: Sequence[str], benchmark: str) -> None:
    """Refuse a demo that lacks one of `keys` or is too large, before any of it is read."""
    if absent := [key for key in keys if key not in demo]:
        raise InputError(
            f"{place} has no {absent[0]}. Give files in {benchmark}'s layout, and name other "
            "cameras with data.cameras."
        )
    require_size(place, sum(demo[key].nbytes for key in keys))


def list_robomimic_demos(
    path: Path, task: Task, benchmark: str, proprioception: Sequence[str], cameras: Sequence[str]
) -> list[RecordedDemo]:
    """List a file's data/demo_N groups. `proprioception` and `cameras` are keys under `obs`."""
    state_keys, frame_keys = ([f"obs/{key}" for key in keys] for keys in (proprioception, cameras))

    def read(name: str) -> Trajectory:
        with opened(path) as file:
            demo = file["data"][name]
            state = np.hstack([demo[key][:] for key in state_keys], dtype=np.float32)
            frames = [demo[key][:] for key in frame_keys]
            return Trajectory(demo["actions"][:].astype(np.float32), state, frames)

    def first_frames(name: str) -> list[Frames]:
        with opened(path) as file:
            return [file["data"][name][key][0] for key in frame_keys]

    demos = []
    with opened(path) as file:
        matches = (re.fullmatch(r"demo_(\d+)", name) for name in file.get("data", {}))
        # HDF5 sorts names as text, with demo_10 before demo_2.
        for number, name in sorted((int(match[1]), match[0]) for match in matches if match):
            place, demo = f"{path}, {name}", file["data"][name]
            require_columns(place, demo, ("actions", *state_keys, *frame_keys), benchmark)
            load, first = partial(read, name), partial(first_frames, name)
            demos.append(RecordedDemo(task, number, len(demo["actions"]), place, load, first))
    if not demos:
        raise InputError(f"{path} has no data/demo_0. Give a file of {benchmark}'s demos.")
    return demos
