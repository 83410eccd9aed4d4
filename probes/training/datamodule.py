"""The Lightning data module of every recipe."""

import itertools
import logging
import shutil
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from lightning import LightningDataModule
from torch.utils.data import DataLoader

from probes.training.batches import (
    WHOLE,
    BatchReader,
    Examples,
    Shard,
    StepDataset,
    shuffled_batches,
)
from probes.training.config import TrainerConfig

log = logging.getLogger(__name__)

SHARED_MEMORY = Path("/dev/shm")
_BATCHES_IN_FLIGHT = 3  # Two that a worker has loaded ahead, and one that is being used.


class DemoDataModule(LightningDataModule):
    """Each optimiser step gets one batch from each reader."""

    def __init__(
        self,
        readers: Sequence[BatchReader],
        config: TrainerConfig,
        seed: int,
        first_step: int,
        shard: Shard = WHOLE,
    ) -> None:
        super().__init__()
        self._steps = StepDataset(readers, seed, shard)
        batches = [
            shuffled_batches(len(reader.samples), config.batch_size, seed, first_step)
            for reader in readers
        ]
        self._keys = zip(itertools.count(first_step), *batches, strict=False)
        self._workers = _workers_that_fit(readers, config, warns=shard.rank == 0)

    def train_dataloader(self) -> DataLoader[list[Examples]]:
        return DataLoader(
            self._steps,
            batch_size=None,
            sampler=self._keys,
            collate_fn=list,  # The default would turn the seeds and steps into tensors.
            num_workers=self._workers,
            # A forked worker would inherit our threads' locks and the output folder's.
            multiprocessing_context="spawn" if self._workers else None,
            pin_memory=self.trainer is not None
            and self.trainer.strategy.root_device.type == "cuda",
        )


def _workers_that_fit(readers: Sequence[BatchReader], config: TrainerConfig, warns: bool) -> int:
    """Workers hand batches over in shared memory. When that is full, torch waits for ever."""
    if not config.loader_workers or not SHARED_MEMORY.is_dir():
        return config.loader_workers
    first, sample_bytes = np.zeros(1, np.int64), 0
    for batch, actions in (reader.read(first, seeds=first) for reader in readers):
        tensors = [*batch.cameras, batch.proprioception, batch.features, actions]
        sample_bytes += sum(tensor.nbytes for tensor in tensors if tensor is not None)
    each = _BATCHES_IN_FLIGHT * config.batch_size * sample_bytes
    free = shutil.disk_usage(SHARED_MEMORY).free
    workers = min(config.loader_workers, free // each)
    if workers < config.loader_workers and warns:
        log.warning(
            "%s has %d MiB free, and each loader worker needs %d, so the training uses %d of them. "
            "The batches are the same. For speed, enlarge it, as with Docker's --shm-size.",
            *(SHARED_MEMORY, free >> 20, each >> 20, workers),
        )
    return workers
