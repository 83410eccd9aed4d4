"""A demo store as a torch Dataset, for training a model of the user's own."""

from os import PathLike
from typing import Any

import numpy as np
import torch
from torch.utils.data import Dataset

from probes.data.samples import Samples, all_demos
from probes.data.store import DemoStore
from probes.envs import InputError
from probes.system.paths import expand_home
from probes.training.batches import BatchReader


class DemoDataset(Dataset[dict[str, Any]]):
    """An item is a stored frame, with the fields of an `Observation`, and the actions after it.

    `images` maps each camera to a (height, width, 3) uint8 tensor. `actions` is (chunk, action),
    and repeats the demo's last action where `padded` is true. `task` indexes `task_keys`.
    """

    def __init__(self, path: str | PathLike[str], chunk: int) -> None:
        if not isinstance(chunk, int) or not 1 <= chunk <= 10_000:
            raise InputError(f"chunk is {chunk!r}. Give a whole number from 1 to 10,000.")
        store = DemoStore.open_complete(expand_home(path))
        self._samples = Samples(store, all_demos(store), chunk, padding=None)
        self.cameras = [camera["name"] for camera in store.manifest.protocol["cameras"]]
        self.task_keys = self._samples.task_table
        self._reader = BatchReader(self._samples, self.cameras, features=None)

    def __len__(self) -> int:
        return len(self._samples)

    def __getitem__(self, index: int) -> dict[str, Any]:
        row = np.array([range(len(self))[index]])
        batch, actions = self._reader.read(row, seeds=row)
        return {
            "images": {name: c[0] for name, c in zip(self.cameras, batch.cameras, strict=True)},
            "proprioception": batch.proprioception[0],
            "instruction": batch.instructions[0],
            "task_key": batch.task_keys[0],
            "task": int(self._samples.tasks(row)[0]),
            "step": int(batch.steps[0]),
            "actions": actions[0],
            "padded": torch.from_numpy(self._samples.is_padding(row)[0]),
        }
