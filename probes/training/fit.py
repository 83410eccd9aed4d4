"""Training a probe, from its start or from its latest checkpoint."""

import logging
import signal
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import torch
from lightning import Callback, LightningModule, Trainer
from lightning.pytorch.loggers import WandbLogger

from probes.data.samples import Samples
from probes.envs import InputError
from probes.models.checkpoint import Checkpoint, Header, read_content
from probes.models.encoder import ImageEncoder
from probes.models.probe import Model, assemble, compile_encoders, members
from probes.models.spec import ProbeConfig, ProbeSpec, Scaling
from probes.system.progress import progress_bar
from probes.training.checkpointing import CheckpointFiles, SaveCheckpoints
from probes.training.config import TrainerConfig
from probes.training.datamodule import Batches, DemoDataModule
from probes.training.features import cached_features
from probes.training.module import ProbeModule
from probes.training.ranks import Rank, ranks
from probes.training.tracking import Tracker

_LEAST_STD = 1e-6
_NEEDLESS_WARNINGS = (
    r".*does not have many workers",  # Cached features load faster without any.
    r"The `srun` command is available",  # We start the ranks ourselves.
    r"Found \d+ module\(s\) in eval mode",  # The frozen encoder.
    r"You're resuming from a checkpoint that ended before the epoch ended",  # See StepSampler.
    r".*isinstance\(treespec, LeafSpec\)",  # Between Lightning and torch.
)


def divide(samples: Samples, config: ProbeConfig) -> list[Samples]:
    """What each of the model's members learns from."""
    return [samples.of_task(key) for key in samples.task_table] if config.per_task else [samples]


def new_probe(
    config: ProbeConfig, encoder: ImageEncoder | None, samples: Samples, seed: int
) -> Model:
    """An untrained model, with the task table and the scaling of these samples."""
    spec = _describe(config, encoder, samples)
    if config.per_task:
        own = [_describe(config, encoder, part) for part in divide(samples, config)]
        spec = spec.model_copy(update={"members": own})
    return assemble(spec, encoder, seed)


def fit(
    probe: Model,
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
    model = probe.spec.config
    fixed = model.image and model.frozen and not config.augment
    parts = [
        Batches(part, probe.spec.cameras, cached_features(member, part, device) if fixed else None)
        for member, part in zip(members(probe), divide(samples, model), strict=True)
    ]
    loop = _Loop(probe.cpu(), parts, header, config, folder, seed, resume_from)
    with (
        ranks(config.devices, device, loop.run) as rank,
        progress_bar("Training", config.steps, "step", loop.first_step) as bar,
    ):
        logger = WandbLogger(experiment=tracker.run)
        loop.run(rank, _Progress(bar, on_step), logger=logger, log_every_n_steps=log_every)


@dataclass(frozen=True)
class _Loop:
    """What every rank does. The first alone reports, and Lightning has it alone write."""

    probe: Model
    parts: Sequence[Batches]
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
            compile_encoders(self.probe)
        with _tamed_lightning():
            trainer = Trainer(
                **rank.trainer_arguments(),
                **(reporting or {"logger": False}),
                precision="bf16-mixed" if config.precision == "bf16" else "32-true",
                max_steps=config.steps,
                callbacks=[*callbacks, saving, *rank.prepare(self.probe)],
                plugins=[CheckpointFiles(), rank.environment()],
                default_root_dir=self.folder,
                enable_checkpointing=False,
                enable_model_summary=False,
                enable_progress_bar=False,
            )
            trainer.fit(
                ProbeModule(self.probe.train(), config, self.seed, rank.share),
                datamodule=DemoDataModule(
                    self.parts, config, self.seed, self.first_step, rank.share
                ),
                ckpt_path=self.resume_from.path if self.resume_from else None,
            )


class _Progress(Callback):
    """Lightning's bars count epochs and write to standard output; we count steps."""

    def __init__(self, bar: Any, on_step: Callable[[], None]) -> None:
        self._bar = bar
        self._on_step = on_step

    def on_train_batch_end(
        self, trainer: Trainer, pl_module: LightningModule, outputs: Any, *_: Any, **__: Any
    ) -> None:
        if trainer.global_step % 10 == 0:  # Reading the loss makes a GPU wait.
            self._bar.set_postfix(loss=f"{outputs['loss']:.4f}", refresh=False)
        self._bar.update()
        self._on_step()


@contextmanager
def _tamed_lightning() -> Iterator[None]:
    """Silence what does not apply, and undo Lightning's handling of signals."""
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


def _describe(config: ProbeConfig, encoder: ImageEncoder | None, samples: Samples) -> ProbeSpec:
    cameras = [camera["name"] for camera in samples.store.manifest.protocol["cameras"]]
    proprioception = samples.proprioception(np.arange(len(samples)))
    return ProbeSpec(
        config=config,
        architecture=None if encoder is None else encoder.backbone.architecture,
        cameras=[] if encoder is None else cameras,
        tasks=samples.task_table,
        proprioception=_scaling(proprioception, np.s_[:] if config.raw_proprioception else []),
        actions=_scaling(samples.all_actions(), [-1] if config.gripper_by_sign else []),
    )


def _scaling(values: npt.NDArray[np.float32], unscaled: slice | list[int]) -> Scaling:
    mean, std = values.mean(axis=0, dtype=np.float64), values.std(axis=0, dtype=np.float64)
    std[std < _LEAST_STD] = 1  # A constant is only centred.
    mean[unscaled], std[unscaled] = 0, 1
    return Scaling(mean=mean.tolist(), std=std.tolist())
