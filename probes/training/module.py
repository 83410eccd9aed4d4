"""Behaviour cloning: the one Lightning module of every recipe."""

import math
from typing import Any

import torch
import torch.nn.functional as F
from lightning import LightningModule
from torch import Tensor

from probes.envs import InputError
from probes.models.probe import Probe
from probes.training.augmentation import Augmentation
from probes.training.config import TrainerConfig
from probes.training.datamodule import Batch


class ProbeModule(LightningModule):
    def __init__(self, probe: Probe, config: TrainerConfig, seed: int) -> None:
        super().__init__()
        self.probe = probe
        self._config = config
        self._seed = seed

    def training_step(self, batch: Batch, batch_index: int) -> Tensor:
        if batch.features is not None:
            features: Tensor | None = batch.features.float()
        elif self._config.augment:
            augmentation = Augmentation(self._config, self._seed, self.global_step)
            features = self.probe.encode(batch.cameras, augmentation)
        else:
            features = self.probe.encode(batch.cameras)
        predicted = self.probe(features, batch.task, batch.proprioception).float()
        target = self.probe.action_scaling(batch.actions)
        if self._config.loss == "mse":
            loss = F.mse_loss(predicted, target)
        else:
            loss = F.smooth_l1_loss(predicted, target, beta=self._config.smooth_l1_beta)
        self.log("train/loss", loss, batch_size=len(target))
        return loss

    def configure_optimizers(self) -> Any:
        config = self._config
        encoder: list[Tensor] = []
        head: list[Tensor] = []
        for name, parameter in self.probe.named_parameters():
            if parameter.requires_grad:
                (encoder if name.startswith("encoder.") else head).append(parameter)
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
