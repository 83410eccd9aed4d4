"""The shortcut probe: image features, a looked-up task code and proprioception, into a head."""

from collections.abc import Sequence
from typing import Self

import numpy as np
import numpy.typing as npt
import torch
from torch import Tensor, nn

from probes.models.base import Demos, Model
from probes.models.batch import Batch, Noise
from probes.models.encoder import Augment, ImageEncoder
from probes.models.head import Head, mlp
from probes.models.heads import find_head
from probes.models.spec import LossConfig, ProbeConfig, ProbeSpec, Scaling

_LEAST_STD = 1e-6


class Standardiser(nn.Module):
    mean: Tensor
    std: Tensor

    def __init__(self, scaling: Scaling) -> None:
        super().__init__()
        # A checkpoint keeps these in the spec, as plain values, and not among the weights.
        self.register_buffer("mean", torch.tensor(scaling.mean), persistent=False)
        self.register_buffer("std", torch.tensor(scaling.std), persistent=False)

    def forward(self, values: Tensor) -> Tensor:
        return (values - self.mean) / self.std

    def undo(self, values: Tensor) -> Tensor:
        return values * self.std + self.mean


class TaskTable(nn.Embedding):
    """A code for each task that was trained on, looked up by the task's key."""

    def __init__(self, spec: ProbeSpec) -> None:
        super().__init__(len(spec.tasks), spec.config.task_code_width)
        self._spec = spec
        if (length := spec.config.task_code_length) is not None:
            self.weight.data *= length / self.weight.data.norm(dim=1, keepdim=True)
        self.requires_grad_(spec.config.train_task_code)

    def forward(self, batch: Batch) -> Tensor:  # type: ignore[override]
        rows = torch.tensor([self._spec.task_index(key) for key in batch.task_keys])
        return super().forward(rows.to(self.weight.device, non_blocking=True))


class Probe(Model):
    reads_language = False

    def __init__(self, spec: ProbeSpec, encoder: ImageEncoder | None) -> None:
        super().__init__()
        config = spec.config
        self.spec = spec
        self.encoder = encoder
        self.action_scaling = Standardiser(spec.actions)
        self.token_projection: nn.Module = nn.Identity()
        self.bottleneck: nn.Module = nn.Identity()
        self.task_codes: nn.Module | None = None
        self.proprioception: nn.Module | None = None

        # A seed's initial weights depend on the order in which these layers are made.
        width = 0
        if encoder is not None:
            token_width = encoder.width
            if config.feature == "patches":
                token_width = config.patch_width
                self.token_projection = nn.Linear(encoder.width, token_width)
            width = len(spec.cameras) * encoder.tokens_per_camera * token_width
            if config.bottleneck is not None:
                narrowing = nn.Linear(width, config.bottleneck)
                self.bottleneck = nn.Sequential(narrowing, nn.LayerNorm(config.bottleneck))
                width = config.bottleneck
        if config.task_code:
            self.task_codes = self.make_task_codes()
            width += config.task_code_width
        if config.proprioception:
            widths = [len(spec.proprioception.mean), *[config.proprioception_width] * 2]
            self.proprioception = nn.Sequential(Standardiser(spec.proprioception), *mlp(widths))
            width += config.proprioception_width
        self.head: Head = find_head(config.head)(config, width, len(spec.actions.mean))

    @classmethod
    def untrained(
        cls,
        config: ProbeConfig,
        encoder: ImageEncoder | None,
        cameras: Sequence[str],
        demos: Demos,
        seed: int,
    ) -> Self:
        torch.manual_seed(seed)
        return cls(make_spec(config, encoder, cameras, demos), encoder)

    @classmethod
    def from_spec(cls, spec: ProbeSpec, encoder: ImageEncoder | None) -> Self:
        return cls(spec, encoder)

    def make_task_codes(self) -> nn.Module:
        """A module from a `Batch` to (batch, task_code_width) codes."""
        return TaskTable(self.spec)

    def compute_loss(
        self, batch: Batch, actions: Tensor, config: LossConfig, augment: Augment | None = None
    ) -> Tensor:
        noise = Noise(batch)
        context = self._context(batch, self._image_features(batch, augment), noise)
        return self.head.compute_loss(context, self.action_scaling(actions), noise, config)

    def sample_actions(self, batch: Batch) -> Tensor:
        config = self.spec.config
        features = self._image_features(batch)
        # Only the encoder may run in bf16, which is too coarse for an action.
        with torch.autocast(batch.proprioception.device.type, enabled=False):
            context = self._context(batch, None if features is None else features.float())
            actions = self.action_scaling.undo(self.head.sample_actions(context, Noise(batch)))
        if config.clip is not None:
            actions = actions.clamp(-config.clip, config.clip)
        if config.gripper_by_sign:
            gripper = actions[..., -1]  # A NaN is kept, so that its episode ends as an error.
            actions[..., -1] = gripper.masked_fill(gripper >= 0, 1).masked_fill(gripper < 0, -1)
        return actions

    def _image_features(self, batch: Batch, augment: Augment | None = None) -> Tensor | None:
        """(batch, tokens, width), or None for a probe with no image."""
        if batch.features is not None:
            return batch.features.float()
        return None if self.encoder is None else self.encoder(batch.cameras, augment)

    def _context(self, batch: Batch, features: Tensor | None, noise: Noise | None = None) -> Tensor:
        """All the inputs side by side, as (batch, context_width). Only a training gives `noise`."""
        parts = []
        if features is not None:
            values = self.token_projection(features).flatten(1)
            if noise is not None and (rate := self.spec.config.image_dropout):
                values = values * (noise.uniform(values.shape[1]) >= rate) / (1 - rate)
            parts.append(self.bottleneck(values))
        if self.task_codes is not None:
            parts.append(self.task_codes(batch))
        if self.proprioception is not None:
            parts.append(self.proprioception(batch.proprioception))
        return torch.cat(parts, dim=1)


def make_spec(
    config: ProbeConfig, encoder: ImageEncoder | None, cameras: Sequence[str], demos: Demos
) -> ProbeSpec:
    """A spec with the task table and the scaling of these demos."""
    proprioception = demos.proprioception(np.arange(len(demos)))
    return ProbeSpec(
        config=config,
        architecture=None if encoder is None else encoder.backbone.architecture,
        cameras=[] if encoder is None else list(cameras),
        tasks=demos.task_table,
        proprioception=_scaling(proprioception, np.s_[:] if config.raw_proprioception else []),
        actions=_scaling(demos.all_actions(), [-1] if config.gripper_by_sign else []),
    )


def _scaling(values: npt.NDArray[np.float32], unscaled: slice | list[int]) -> Scaling:
    mean, std = values.mean(axis=0, dtype=np.float64), values.std(axis=0, dtype=np.float64)
    std[std < _LEAST_STD] = 1  # A constant is only centred.
    mean[unscaled], std[unscaled] = 0, 1
    return Scaling(mean=mean.tolist(), std=std.tolist())


MODEL = Probe
