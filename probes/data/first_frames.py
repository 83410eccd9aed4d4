"""The first frames of each demo in a store or a data set, for the proximity diagnostic."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

from probes.data.config import DataConfig
from probes.data.frames import Flip, Frames, flipped
from probes.data.readers import open_data_set
from probes.data.readers.base import OtherTasksError, RecordedDemo
from probes.data.store import DemoStore, PlacedDemo, camera_column
from probes.envs import InputError, Protocol, Task


@dataclass(frozen=True)
class FirstStep:
    """A demo's first step. `frames()` reads one (height, width, 3) frame for each camera."""

    task: str
    episode: int
    frames: Callable[[], Sequence[Frames]]
    poses: Mapping[str, Sequence[float]] = field(default_factory=dict)


def in_store(store: DemoStore, protocol: Protocol, demos: Sequence[PlacedDemo]) -> list[FirstStep]:
    columns = [camera_column(camera.name) for camera in protocol.cameras]
    if not set(columns) <= store.manifest.columns.keys():
        recorded = ",".join(camera["name"] for camera in store.manifest.protocol["cameras"])
        raise InputError(f"{store.folder} has other cameras. Give benchmark.cameras=[{recorded}].")

    def frames(demo: PlacedDemo) -> list[Frames]:
        return [store.column(column)[demo.first_frame] for column in columns]

    return [FirstStep(d.task, d.episode, partial(frames, d), d.poses or {}) for d in demos]


def in_data_set(
    config: DataConfig, protocol: Protocol, tasks: Sequence[Task]
) -> tuple[list[FirstStep], list[str]]:
    """The first step of each demo, and notes for the user."""
    notes = []
    try:
        data_set = open_data_set(config, protocol, tasks)
    except OtherTasksError:
        if config.keywords is not None:
            raise
        match_all = config.model_copy(update={"keywords": {task.name: [] for task in tasks}})
        data_set = open_data_set(match_all, protocol, tasks)
        notes.append("No demo has one of these tasks' sentences, so every demo counts for each.")
    flip = config.flip or data_set.flip
    demos = data_set.first_demos(config.demos)
    return [FirstStep(d.task.name, d.episode, partial(_read, d, flip)) for d in demos], notes


def _read(demo: RecordedDemo, flip: Flip) -> list[Frames]:
    frames = demo.first_frames()
    if any(frame.dtype != "uint8" or frame.shape[2:] != (3,) for frame in frames):
        raise InputError(f"{demo.place} does not have uint8 frames of shape (height, width, 3).")
    return [flipped(frame, flip) for frame in frames]
