"""Behaviour cloning: the one Lightning module of every recipe."""

import math
from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from lightning import LightningModule
from torch import Tensor

from probes.envs import InputError
from probes.models.probe import Model, Probe, members
from probes.training.augmentation import Augmentation
from probes.training.config import TrainerConfig
from probes.training.datamodule import WHOLE, Batch, Share


class ProbeModule(LightningModule):
    def __init__(
        self, probe: Model, config: TrainerConfig, seed: int, share: Share = WHOLE
    ) -> None:
        super().__init__()
        self.probe = probe
        self._config = config
        self._seed = seed
        self._share = share

    def training_step(self, batches: Sequence[Batch], batch_index: int) -> Tensor:
        """Each member has its own batch and weights, so the sum trains each as if alone."""
        pairs = zip(members(self.probe), batches, strict=True)
        losses = torch.stack([self._loss(probe, batch) for probe, batch in pairs])
        self.log("train/loss", losses.mean(), batch_size=self._config.batch_size)
        return losses.sum()

    def _loss(self, probe: Probe, batch: Batch) -> Tensor:
        if batch.features is not None:
            features: Tensor | None = batch.features.float()
        elif self._config.augment:
            augmentation = Augmentation(self._config, self._seed, self.global_step, self._share)
            features = probe.encode(batch.cameras, augmentation)
        else:
            features = probe.encode(batch.cameras)
        predicted = probe(features, batch.task, batch.proprioception).float()
        target = probe.action_scaling(batch.actions)
        if self._config.loss == "mse":
            return F.mse_loss(predicted, target)
        return F.smooth_l1_loss(predicted, target, beta=self._config.smooth_l1_beta)

    def configure_optimizers(self) -> Any:
        config = self._config
        encoder: list[Tensor] = []
        head: list[Tensor] = []
        for name, parameter in self.probe.named_parameters():
            if parameter.requires_grad:
                (encoder if "encoder" in name.split(".") else head).append(parameter)
        groups: list[dict[str, Any]] = [{"params": head, "lr": config.learning_rate}]
        if encoder:
            groups.append({"params": encoder, "lr": config.encoder_learning_rate})
        optimizer = torch.optim.AdamW(groups, weight_decay=config.weight_decay, fused=True)
        schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: self._rate(step))
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        if not all(parameter.isfinite().all() for parameter in self.probe.parameters()):
            raise InputError(
                f"Training diverged before step {self.global_step}: the weights are not finite. "
                "Lower trainer.learning_rate, and train into another folder."
            )

    def _rate(self, step: int) -> float:
        """The share of the full learning rate at a step."""
        warmup = min(1.0, (step + 1) / (self._config.warmup_steps + 1))
        if self._config.schedule == "constant":
            return warmup
        return warmup * (1 + math.cos(math.pi * step / self._config.steps)) / 2
