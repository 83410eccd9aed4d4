"""Training batches. Batch k follows from the seed alone, so resuming changes nothing.

Every loader worker imports this module, so it stays clear of Lightning, which is slow to import.
"""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import torch
from torch import Tensor
from torch.utils.data import Dataset

from probes.data.samples import Indices, Samples
from probes.data.store import FRAME_STEPS
from probes.models.batch import Batch

# Observations, and the (batch, chunk, action) actions that followed them in the demos.
Examples = tuple[Batch, Tensor]


@dataclass(frozen=True)
class Shard:
    """The part of every batch that one of `count` DDP processes trains on."""

    rank: int = 0
    count: int = 1

    def rows(self, batch_size: int) -> slice:
        size = batch_size // self.count
        return slice(self.rank * size, (self.rank + 1) * size)


WHOLE = Shard()


class BatchReader:
    """Reads a whole batch of samples from each array at once. `features` is a cache's file."""

    def __init__(self, samples: Samples, cameras: Sequence[str], features: Path | None) -> None:
        self.samples = samples
        self._cameras = cameras if features is None else ()
        self._features_path = features
        self._features: npt.NDArray[np.float16] | None = None

        frames = np.array(samples.identity["frames"])
        demos = sorted(samples.demos, key=lambda demo: demo.first_frame)
        self._demo_of = np.searchsorted([demo.first_frame for demo in demos], frames, "right") - 1
        self._steps = samples.store.column(FRAME_STEPS)[frames].astype(np.int64)
        self._task_keys = np.array([demo.task_key for demo in demos], object)
        # Imported demos have only a task key. Where that is not their sentence, we give "".
        keyed_by_sentence = samples.store.manifest.protocol["task_key"] == "instruction"
        self.instructions = np.array(
            [demo.instruction or (demo.task_key if keyed_by_sentence else "") for demo in demos],
            object,
        )

    def read(self, indices: Indices, seeds: Indices) -> Examples:
        samples, demos = self.samples, self._demo_of[indices]
        if self._features is None and self._features_path is not None:
            self._features = np.load(self._features_path, mmap_mode="r")
        batch = Batch(
            cameras=[torch.from_numpy(samples.images(indices, name)) for name in self._cameras],
            proprioception=torch.from_numpy(samples.proprioception(indices)),
            instructions=self.instructions[demos].tolist(),
            task_keys=self._task_keys[demos].tolist(),
            seeds=seeds,
            steps=self._steps[indices],
            features=None if self._features is None else torch.from_numpy(self._features[indices]),
        )
        return batch, torch.from_numpy(samples.actions(indices))

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_features": None}  # Each process maps the file for itself.


def shuffled_batches(count: int, batch_size: int, seed: int, first_step: int) -> Iterator[Indices]:
    """Endless full batches of indices below `count`, cut from one shuffled epoch after another."""
    first_epoch, skipped = divmod(first_step * batch_size, count)
    epochs = (
        np.random.default_rng([seed, epoch]).permutation(count)
        for epoch in itertools.count(first_epoch)
    )
    stream = itertools.islice(itertools.chain.from_iterable(epochs), skipped, None)
    while True:
        yield np.fromiter(stream, np.int64, count=batch_size)


@dataclass(frozen=True)
class StepDataset(Dataset[list[Examples]]):
    """Indexed by an optimiser step, followed by its sample indices for each reader."""

    readers: Sequence[BatchReader]
    seed: int
    shard: Shard

    def __getitem__(self, key: tuple[Any, ...]) -> list[Examples]:
        step, *batches = key
        size = len(batches[0])
        # The third number keeps this stream apart from the shuffling's and the augmentation's.
        seeds = np.random.default_rng([self.seed, step, 2]).integers(2**63, size=size)
        rows = self.shard.rows(size)
        pairs = zip(self.readers, batches, strict=True)
        return [reader.read(indices[rows], seeds[rows]) for reader, indices in pairs]
