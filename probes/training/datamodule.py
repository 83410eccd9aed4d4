"""The Lightning data module of every recipe."""

import itertools
from collections.abc import Sequence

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
        self._workers = config.loader_workers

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
