"""Training a model, from its start or from its latest checkpoint."""

import logging
import signal
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from lightning import Callback, LightningModule, Trainer
from lightning.pytorch.loggers import WandbLogger

from probes.data.samples import Samples
from probes.envs import InputError
from probes.models.base import Model
from probes.models.checkpoint import Checkpoint, Header, read_content
from probes.models.devices import describe_device, float32_arithmetic
from probes.system.progress import progress_bar
from probes.training.batches import BatchReader
from probes.training.checkpointing import CheckpointFiles, SaveCheckpoints
from probes.training.config import TrainerConfig
from probes.training.datamodule import DemoDataModule
from probes.training.features import cached_features
from probes.training.module import ProbeModule
from probes.training.ranks import Rank, ranks
from probes.training.tracking import Tracker

log = logging.getLogger(__name__)

_NEEDLESS_WARNINGS = (
    r".*does not have many workers",  # Cached features load faster without any.
    r"The `srun` command is available",  # We start the ranks ourselves.
    r"Found \d+ module\(s\) in eval mode",  # The frozen encoder.
    r"You're resuming from a checkpoint that ended before the epoch ended",  # We seek by step.
    r".*isinstance\(treespec, LeafSpec\)",  # Between Lightning and torch.
)


def fit(
    model: Model,
    samples: Samples,
    header: Header,
    config: TrainerConfig,
    *,
    folder: Path,
    seed: int,
    device: torch.device,
    tracker: Tracker,
    log_every: int,
    resume_from: Checkpoint | None,
    on_step: Callable[[], None] = lambda: None,
) -> None:
    """Train to `config.steps`, saving checkpoints into the training folder."""
    if resume_from and "optimizer_states" not in read_content(resume_from.path):
        raise InputError(
            f"Training cannot go on from {resume_from.path}: only the latest checkpoint keeps the "
            "optimiser's state, and that one is gone. Restore it, or choose another output folder."
        )
    log.info("Training on %s", describe_device(device))
    cached = config.caches_features(model.spec.config)
    readers = [
        BatchReader(
            part, model.spec.cameras, cached_features(model, part, device) if cached else None
        )
        for part in model.training_sets(samples)
    ]
    if model.reads_language and not all(all(reader.instructions) for reader in readers):
        raise InputError(
            f"This model reads the instruction, but the demos in {samples.store.folder} do not "
            "record theirs. Train on other demos, or train a model that reads no language."
        )
    loop = _Loop(model.cpu(), readers, header, config, folder, seed, resume_from)
    with (
        ranks(config.devices, device, loop.run) as rank,
        progress_bar("Training", config.steps, "step", loop.first_step) as bar,
    ):
        logger = WandbLogger(experiment=tracker.run) if tracker.run else False
        loop.run(
            rank, _Progress(bar, on_step, len(readers)), logger=logger, log_every_n_steps=log_every
        )


@dataclass(frozen=True)
class _Loop:
    """The training loop of every DDP rank. Only rank 0 logs and writes checkpoints."""

    model: Model
    readers: Sequence[BatchReader]
    header: Header
    config: TrainerConfig
    folder: Path
    seed: int
    resume_from: Checkpoint | None

    @property
    def first_step(self) -> int:
        return self.resume_from.header.step if self.resume_from else 0

    def run(self, rank: Rank, *callbacks: Callback, **reporting: Any) -> None:
        config = self.config
        saving = SaveCheckpoints(self.folder, config.checkpoint_every, self.header)
        if config.compile:
            self.model.compile_encoders()
        with _quiet_lightning(), float32_arithmetic(tf32=config.precision == "tf32"):
            trainer = Trainer(
                **rank.trainer_arguments(),
                **(reporting or {"logger": False}),
                precision="bf16-mixed" if config.precision == "bf16" else "32-true",
                max_steps=config.steps,
                callbacks=[*callbacks, saving, *rank.prepare(self.model)],
                plugins=[CheckpointFiles(), rank.environment()],
                default_root_dir=self.folder,
                enable_checkpointing=False,
                enable_model_summary=False,
                enable_progress_bar=False,
            )
            trainer.fit(
                ProbeModule(self.model.train(), config, self.seed, rank.shard),
                datamodule=DemoDataModule(
                    self.readers, config, self.seed, self.first_step, rank.shard
                ),
                ckpt_path=self.resume_from.path if self.resume_from else None,
            )


class _Progress(Callback):
    """Counts steps on standard error. Lightning's bars count epochs on standard output."""

    def __init__(self, bar: Any, on_step: Callable[[], None], training_sets: int) -> None:
        self._bar = bar
        self._training_sets = training_sets  # The loss is their sum.
        self._on_step = on_step

    def on_train_batch_end(
        self, trainer: Trainer, pl_module: LightningModule, outputs: Any, *_: Any, **__: Any
    ) -> None:
        if trainer.global_step % 10 == 0:  # Reading the loss makes a GPU wait.
            loss = outputs["loss"] / self._training_sets
            self._bar.set_postfix(loss=f"{loss:.4f}", refresh=False)
        self._bar.update()
        self._on_step()


@contextmanager
def _quiet_lightning() -> Iterator[None]:
    """Silence the warnings that do not apply, and raise KeyboardInterrupt on a signal."""
    for name in ("lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.WARNING)
    on_interrupt = signal.getsignal(signal.SIGINT)
    with warnings.catch_warnings():
        for message in _NEEDLESS_WARNINGS:
            warnings.filterwarnings("ignore", message)
        try:
            yield
        except SystemExit:
            # Lightning exits on Ctrl-C and leaves it ignored. On SIGTERM it exits as if successful.
            if threading.current_thread() is threading.main_thread():
                signal.signal(signal.SIGINT, on_interrupt)
            raise KeyboardInterrupt from None
