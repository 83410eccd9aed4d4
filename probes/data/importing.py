"""Imports a data set into a demo store, converting each demo to the benchmark's conventions."""

import hashlib
import itertools
import math
import os
import shutil
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from probes.data import store as store_files
from probes.data.checks import check_arrays, check_grippers
from probes.data.config import CONVERSIONS, DataConfig
from probes.data.frames import flipped
from probes.data.readers.base import DataSet, RecordedDemo, Trajectory, reading
from probes.data.store import Demo, DemoStore, StoreWriter
from probes.envs import Camera, InputError, Protocol, find_benchmark
from probes.system.cache import cache_entry
from probes.system.files import fingerprint, plain, replacing, stamp
from probes.system.locks import locked
from probes.system.progress import progress_bar


class Importer:
    """Writes to a store in the cache, whose name is a hash of the files and the settings."""

    def __init__(self, data_set: DataSet, protocol: Protocol, config: DataConfig) -> None:
        self._data_set = data_set
        self._protocol = protocol
        self._config = config
        self.flip = config.flip or data_set.flip
        self.demos = data_set.first_demos(config.demos)

    @cached_property
    def first(self) -> Trajectory:
        """The first demo, as it will be stored."""
        first = self._convert(self.demos[0])
        declared = self._config.gripper is not None
        check_grippers(self.demos[0], first, self._protocol, self._data_set.open_command, declared)
        return first

    @cached_property
    def folder(self) -> Path:
        key = fingerprint([self._stamps(), self._source, plain(self._recorded_protocol)])
        return cache_entry("demos", f"{self._protocol.benchmark}-{key}")

    def bytes_needed(self) -> int:
        """The disk space for the frames that are not yet in the store."""
        exists = (self.folder / store_files.MANIFEST).exists()
        remaining = self._missing_from(DemoStore(self.folder).attempts if exists else [])
        frames = sum(math.ceil(demo.steps / self._config.stride) for demo in remaining)
        return frames * sum(camera[0].nbytes for camera in self.first.cameras)

    def run(self) -> DemoStore:
        """Import the demos that the store does not have yet."""
        with locked(self.folder, wait=True):
            needed, free = self.bytes_needed(), shutil.disk_usage(self.folder).free
            if needed > free:
                raise InputError(
                    f"The demos need {needed / 1e9:.1f} GB in {self.folder}, which has "
                    f"{free / 1e9:.1f} GB free. Set MANIPAUDIT_CACHE to a larger disk."
                )
            writer = StoreWriter(self.folder, self._recorded_protocol, self._source, simulator={})
            if remaining := self._missing_from(writer.attempts):
                writer.mark(complete=False)
                total = len(self.demos)
                with progress_bar("Importing demos", total, "demo", total - len(remaining)) as bar:
                    for demo in remaining:
                        self._add(writer, demo)
                        bar.update()
            scaling = self.folder / store_files.SCALING_ACTIONS
            if self._data_set.scaling_actions and not scaling.exists():
                with replacing(scaling) as stream:
                    np.save(stream, self._data_set.scaling_actions())
            writer.mark(complete=True)
            return DemoStore(self.folder)

    @cached_property
    def _source(self) -> dict[str, Any]:
        """Identifies the data set without its path, so that a training can resume elsewhere."""
        sizes = [[path.name, _stat(path).st_size] for path in self._data_set.files]
        settings = self._config.model_dump(include={"stride", *CONVERSIONS} - {"flip"})
        origin = {"kind": self._data_set.kind, "files": fingerprint(sizes), "flip": self.flip}
        return {**origin, **plain(settings)}

    @cached_property
    def _recorded_protocol(self) -> Protocol:
        """The official protocol at the recorded frame size. Our seed and rendering play no part."""
        pairs = zip(self._protocol.cameras, self.first.cameras, strict=True)
        cameras = tuple(Camera(camera.name, *frames.shape[1:3]) for camera, frames in pairs)
        official = find_benchmark(self._protocol.benchmark).protocol
        return replace(official, cameras=cameras, settings={})

    def _stamps(self) -> list[Any]:
        """The files' stamps and the list of demos, which change if the data set is edited."""
        data_set, digest = self._data_set, hashlib.sha256()
        for path in itertools.chain(data_set.files, data_set.frame_files()):
            with reading(path):
                digest.update(repr(stamp(path)).encode())
        listed = [(demo.task.name, demo.episode, demo.steps) for demo in data_set.demos]
        return [[str(path.resolve()) for path in data_set.files], digest.hexdigest(), listed]

    def _missing_from(self, stored: Sequence[Demo]) -> list[RecordedDemo]:
        done = {(demo.task, demo.episode) for demo in stored}
        return [demo for demo in self.demos if (demo.task.name, demo.episode) not in done]

    def _add(self, writer: StoreWriter, demo: RecordedDemo) -> None:
        trajectory, stride = self._convert(demo), self._config.stride
        steps = np.arange(0, len(trajectory.actions), stride)
        arrays: dict[str, Any] = {
            store_files.ACTIONS: trajectory.actions,
            store_files.FRAME_STEPS: steps,
            store_files.PROPRIOCEPTION: trajectory.proprioception[::stride],
        }
        for camera, frames in zip(self._recorded_protocol.cameras, trajectory.cameras, strict=True):
            if frames.shape[1:3] != (camera.height, camera.width):
                raise InputError(
                    f"{demo.place} has frames of {frames.shape[2]} x {frames.shape[1]}, but the "
                    f"first demo's are {camera.width} x {camera.height}. Give demos of one size."
                )
            arrays[store_files.camera_column(camera.name)] = frames[::stride]
        row = Demo(
            task=demo.task.name,
            episode=demo.episode,
            task_key=demo.subtask or self._protocol.key_of(demo.task),
            start_hash=None,
            steps=len(trajectory.actions),
            frames=len(steps),
        )
        writer.add(row, arrays)

    def _convert(self, demo: RecordedDemo) -> Trajectory:
        recorded = demo.read()
        if (columns := self._config.proprioception) is not None:
            if max(columns) >= (width := recorded.proprioception.shape[-1]):
                raise InputError(
                    f"{demo.place} has {width} values of state. Give data.proprioception their "
                    f"positions, from 0 to {width - 1}."
                )
            recorded = replace(recorded, proprioception=recorded.proprioception[..., columns])
        check_arrays(demo, recorded, self._protocol)
        actions = recorded.actions.copy()
        if self._config.gripper is not None:
            for gripper in self._protocol.action_space.grippers:
                actions[:, gripper.index] = gripper.convert(
                    actions[:, gripper.index], *self._config.gripper
                )
        # Realigning pairs each observation with the action after the one recorded beside it.
        skipped = int(self._config.realign)
        kept = demo.steps - skipped
        cameras = [flipped(frames[:kept], self.flip) for frames in recorded.cameras]
        return Trajectory(actions[skipped:], recorded.proprioception[:kept], cameras)


def _stat(path: Path) -> os.stat_result:
    with reading(path):
        return path.stat()
