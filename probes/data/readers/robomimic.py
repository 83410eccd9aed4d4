"""A file in robomimic's layout, which LIBERO and RoboCasa use: data/demo_N/{actions,obs/*}."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import h5py
import numpy as np

from probes.data.readers.base import Frames, RecordedDemo, Trajectory
from probes.data.readers.hdf5 import opened, require_columns
from probes.envs import InputError, Task


@dataclass(frozen=True)
class Layout:
    """A benchmark's name for messages, and its keys within a demo."""

    benchmark: str
    proprioception: Sequence[str]
    cameras: Sequence[str]


def list_demos(path: Path, task: Task, layout: Layout) -> list[RecordedDemo]:
    demos, keys = [], ("actions", *layout.proprioception, *layout.cameras)
    with opened(path) as file:
        for number, name in _numbered_demos(file):
            place, demo = f"{path}, {name}", file["data"][name]
            require_columns(place, demo, keys, layout.benchmark)
            load = partial(_read_demo, path, name, layout)
            first = partial(_read_first_frames, path, name, layout)
            demos.append(RecordedDemo(task, number, len(demo["actions"]), place, load, first))
    if not demos:
        raise InputError(f"{path} has no data/demo_0. Give a file of {layout.benchmark}'s demos.")
    return demos


def _numbered_demos(file: h5py.File) -> list[tuple[int, str]]:
    """The file lists them as text, with demo_10 before demo_2."""
    matches = (re.fullmatch(r"demo_(\d+)", name) for name in file.get("data", {}))
    return sorted((int(match[1]), match[0]) for match in matches if match)


def _read_first_frames(path: Path, name: str, layout: Layout) -> list[Frames]:
    with opened(path) as file:
        return [file["data"][name][key][0] for key in layout.cameras]


def _read_demo(path: Path, name: str, layout: Layout) -> Trajectory:
    with opened(path) as file:
        demo = file["data"][name]
        state = [demo[key][:] for key in layout.proprioception]
        return Trajectory(
            actions=demo["actions"][:].astype(np.float32),
            proprioception=np.hstack(state, dtype=np.float32),
            cameras=[demo[key][:] for key in layout.cameras],
        )
