"""The Lightning module of every recipe. It holds the optimiser, and the model holds the loss."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import torch
from lightning import LightningModule
from torch import Tensor
from torch.nn import Parameter

from probes.envs import InputError
from probes.models.base import Model
from probes.training.augmentation import Augmentation
from probes.training.batches import WHOLE, Examples, Shard
from probes.training.config import TrainerConfig


class ProbeModule(LightningModule):
    def __init__(
        self, model: Model, config: TrainerConfig, seed: int, shard: Shard = WHOLE
    ) -> None:
        super().__init__()
        self.probe = model  # Checkpoints name their weights after this attribute.
        self._config = config
        self._seed = seed
        self._shard = shard
        self._gradients: dict[Tensor, Tensor] = {}

    @cached_property
    def _trained(self) -> list[Parameter]:
        return [parameter for parameter in self.probe.parameters() if parameter.requires_grad]

    def training_step(self, batches: Sequence[Examples], batch_index: int) -> Tensor:
        """`batches` has one for each of the model's training sets.

        Lightning's own accumulation counts passes as steps, so a training could not resume with
        another number of them. We take the gradients of all passes but the last here.
        """
        passes, earlier_loss = self._config.accumulate, torch.zeros((), device=self.device)
        for part in range(passes - 1):
            loss = self._loss(batches, part)
            with torch.autocast(self.device.type, enabled=False):
                gradients = torch.autograd.grad(loss, self._trained, allow_unused=True)
            for parameter, gradient in zip(self._trained, gradients, strict=True):
                if gradient is not None:
                    self._gradients[parameter] = gradient + self._gradients.get(parameter, 0)
            earlier_loss += loss.detach()
        total = self._loss(batches, passes - 1) + earlier_loss
        self._log_loss(total.detach() / len(batches))
        return total

    def _log_loss(self, loss: Tensor) -> None:
        """`self.log` would take a tenth of a small head's step, even where it writes nothing."""
        if self.logger:
            every = self.trainer.log_every_n_steps  # type: ignore[attr-defined]
            if (self.global_step + 1) % every == 0:
                self.logger.log_metrics({"train/loss": loss.item()}, self.global_step)

    def on_before_backward(self, loss: Tensor) -> None:
        """Lightning has just cleared the gradients. The last pass adds to these."""
        while self._gradients:
            parameter, gradient = self._gradients.popitem()
            parameter.grad = torch.empty_like(parameter).copy_(gradient)

    def _loss(self, batches: Sequence[Examples], part: int) -> Tensor:
        """One pass's share of this device's loss."""
        config, passes, losses = self._config, self._config.accumulate, []
        shard = Shard(self._shard.rank * passes + part, self._shard.count * passes)
        for batch, actions in batches:
            rows, augment = Shard(part, passes).rows(len(actions)), None
            if config.augment:
                augment = Augmentation(config, self._seed, self.global_step, shard)
            losses.append(self.probe.compute_loss(batch.take(rows), actions[rows], config, augment))
        return torch.stack(losses).sum() / passes

    def configure_optimizers(self) -> Any:
        config = self._config
        in_encoders = {p for encoder in self.probe.image_encoders() for p in encoder.parameters()}
        others = [parameter for parameter in self._trained if parameter not in in_encoders]
        groups: list[dict[str, Any]] = [{"params": others, "lr": config.learning_rate}]
        if fine_tuned := [parameter for parameter in self._trained if parameter in in_encoders]:
            groups.append({"params": fine_tuned, "lr": config.encoder_learning_rate})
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
        """The fraction of the full learning rate at a step."""
        warmup = min(1.0, (step + 1) / (self._config.warmup_steps + 1))
        if self._config.schedule == "constant":
            return warmup
        return warmup * (1 + math.cos(math.pi * step / self._config.steps)) / 2
