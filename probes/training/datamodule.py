"""Batches for every recipe. Batch k follows from the seed alone, so resuming changes nothing."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt
import torch
from lightning import LightningDataModule
from torch import Tensor
from torch.utils.data import DataLoader, Dataset, Sampler

from probes.data.samples import Indices, Samples
from probes.training.config import TrainerConfig


@dataclass(frozen=True)
class Share:
    """Which of `count` equal parts of every batch is this process's."""

    rank: int = 0
    count: int = 1

    def of(self, batch_size: int) -> slice:
        each = batch_size // self.count
        return slice(self.rank * each, (self.rank + 1) * each)


WHOLE = Share()


class Batch(NamedTuple):
    """`features` (batch, tokens, width) come instead of `cameras` when the encoder is frozen."""

    cameras: list[Tensor]
    features: Tensor | None
    task: Tensor
    proprioception: Tensor
    actions: Tensor


class Batches(Dataset[Batch]):
    """Indexed by a whole batch's sample indices, so that each array is read in one go."""

    def __init__(self, samples: Samples, cameras: Sequence[str], features: Path | None) -> None:
        self.samples = samples
        self._cameras = cameras if features is None else ()
        self._features_path = features
        self._features: npt.NDArray[np.float16] | None = None

    def __getitem__(self, indices: Indices) -> Batch:
        samples = self.samples
        if self._features is None and self._features_path is not None:
            self._features = np.load(self._features_path, mmap_mode="r")
        return Batch(
            cameras=[torch.from_numpy(samples.images(indices, name)) for name in self._cameras],
            features=None if self._features is None else torch.from_numpy(self._features[indices]),
            task=torch.from_numpy(samples.tasks(indices)),
            proprioception=torch.from_numpy(samples.proprioception(indices)),
            actions=torch.from_numpy(samples.actions(indices)),
        )

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_features": None}  # Each process maps the file for itself.


class StepSampler(Sampler[Indices]):
    """Full batches without end, cut from one shuffled pass over the samples after another."""

    def __init__(self, samples: int, batch_size: int, seed: int, first_step: int) -> None:
        self._samples = samples
        self._batch_size = batch_size
        self._seed = seed
        self._first_step = first_step

    def __iter__(self) -> Iterator[Indices]:
        first_epoch, skipped = divmod(self._first_step * self._batch_size, self._samples)
        epochs = (
            np.random.default_rng([self._seed, epoch]).permutation(self._samples)
            for epoch in itertools.count(first_epoch)
        )
        stream = itertools.islice(itertools.chain.from_iterable(epochs), skipped, None)
        while True:
            yield np.fromiter(stream, np.int64, count=self._batch_size)


class _SideBySide(Dataset[list[Batch]]):
    def __init__(self, parts: Sequence[Batches], rows: slice) -> None:
        self._parts = parts
        self._rows = rows

    def __getitem__(self, indices: Sequence[Indices]) -> list[Batch]:
        return [part[own[self._rows]] for part, own in zip(self._parts, indices, strict=True)]


class DemoDataModule(LightningDataModule):
    """Each step has a batch for each of the model's members, from that member's own part."""

    def __init__(
        self,
        parts: Sequence[Batches],
        config: TrainerConfig,
        seed: int,
        first_step: int,
        share: Share = WHOLE,
    ) -> None:
        super().__init__()
        self._parts = parts
        self._samplers = [
            StepSampler(len(part.samples), config.batch_size, seed, first_step) for part in parts
        ]
        self._workers = config.loader_workers
        self._rows = share.of(config.batch_size)

    def train_dataloader(self) -> DataLoader[list[Batch]]:
        return DataLoader(
            _SideBySide(self._parts, self._rows),
            batch_size=None,
            sampler=zip(*self._samplers, strict=True),
            num_workers=self._workers,
            # A forked worker would inherit our threads' locks and the output folder's.
            multiprocessing_context="spawn" if self._workers else None,
            pin_memory=self.trainer is not None
            and self.trainer.strategy.root_device.type == "cuda",
        )
