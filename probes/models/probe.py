"""The shortcut probe: image features, a looked-up task code and proprioception into an MLP."""

import copy
from collections.abc import Sequence
from itertools import pairwise
from typing import cast

import torch
from einops import rearrange
from torch import Tensor, nn

from probes.models.encoder import Augment, ImageEncoder
from probes.models.spec import ProbeSpec, Scaling

_PROPRIOCEPTION_WIDTH = 64


class Standardiser(nn.Module):
    mean: Tensor
    std: Tensor

    def __init__(self, scaling: Scaling) -> None:
        super().__init__()
        # Not among the weights: the spec holds them, as plain values.
        self.register_buffer("mean", torch.tensor(scaling.mean), persistent=False)
        self.register_buffer("std", torch.tensor(scaling.std), persistent=False)

    def forward(self, values: Tensor) -> Tensor:
        return (values - self.mean) / self.std

    def undo(self, values: Tensor) -> Tensor:
        return values * self.std + self.mean


class Probe(nn.Module):
    """It has no language encoder: all that it learns of an instruction is its place in a table."""

    def __init__(self, spec: ProbeSpec, encoder: ImageEncoder | None) -> None:
        super().__init__()
        config = spec.config
        self.spec = spec
        self.encoder = encoder
        self.action_scaling = Standardiser(spec.actions)
        self.token_projection: nn.Module = nn.Identity()
        self.task_codes: nn.Embedding | None = None
        self.proprioception: nn.Module | None = None

        width = 0
        if encoder is not None:
            token_width = encoder.width
            if config.feature == "patches":
                token_width = config.patch_width
                self.token_projection = nn.Linear(encoder.width, token_width)
            width += len(spec.cameras) * encoder.tokens_per_camera * token_width
        if config.task_code:
            self.task_codes = nn.Embedding(len(spec.tasks), config.task_code_width)
            if config.task_code_length is not None:
                codes = self.task_codes.weight.data
                codes *= config.task_code_length / codes.norm(dim=1, keepdim=True)
            self.task_codes.requires_grad_(config.train_task_code)
            width += config.task_code_width
        if config.proprioception:
            widths = [len(spec.proprioception.mean), _PROPRIOCEPTION_WIDTH, _PROPRIOCEPTION_WIDTH]
            self.proprioception = nn.Sequential(Standardiser(spec.proprioception), *_mlp(widths))
            width += _PROPRIOCEPTION_WIDTH
        self.head = _mlp([width, *config.hidden, config.chunk * len(spec.actions.mean)])

    def encode(self, cameras: Sequence[Tensor], augment: Augment | None = None) -> Tensor | None:
        """Each camera's (batch, height, width, 3) uint8 frames to (batch, tokens, width)."""
        return None if self.encoder is None else self.encoder(cameras, augment)

    def forward(self, features: Tensor | None, task: Tensor, proprioception: Tensor) -> Tensor:
        """Features, (batch,) indices and (batch, values) to standardised (batch, chunk, action)."""
        parts = []
        if features is not None:
            parts.append(self.token_projection(features).flatten(1))
        if self.task_codes is not None:
            parts.append(self.task_codes(task))
        if self.proprioception is not None:
            parts.append(self.proprioception(proprioception))
        flat: Tensor = self.head(torch.cat(parts, dim=1))
        return rearrange(flat, "b (c a) -> b c a", c=self.spec.config.chunk)

    def predict(self, cameras: Sequence[Tensor], task: Tensor, proprioception: Tensor) -> Tensor:
        """Observations to a (batch, chunk, action) tensor in the simulator's units."""
        config = self.spec.config
        features = self.encode(cameras)
        with torch.autocast(task.device.type, enabled=False):  # bf16 is too coarse for an action.
            scaled = self(None if features is None else features.float(), task, proprioception)
        actions = self.action_scaling.undo(scaled)
        if config.clip is not None:
            actions = actions.clamp(-config.clip, config.clip)
        if config.gripper_by_sign:
            gripper = actions[..., -1]  # A NaN stays one, so that its episode is an error.
            actions[..., -1] = gripper.masked_fill(gripper >= 0, 1).masked_fill(gripper < 0, -1)
        return actions


class ProbePerTask(nn.Module):
    """A whole probe for each task. They share nothing, and are only trained and saved together."""

    def __init__(self, spec: ProbeSpec, members: Sequence[Probe]) -> None:
        super().__init__()
        self.spec = spec
        self.members = nn.ModuleList(members)

    def predict(self, cameras: Sequence[Tensor], task: Tensor, proprioception: Tensor) -> Tensor:
        """Each probe that is needed sees the whole batch, whose shape then decides no result."""
        needed, slot = torch.unique(task, return_inverse=True)
        probes, first = members(self), torch.zeros_like(task)
        answers = [probes[index].predict(cameras, first, proprioception) for index in needed]
        return torch.stack(answers)[slot, torch.arange(len(task), device=task.device)]


Model = Probe | ProbePerTask


def assemble(spec: ProbeSpec, encoder: ImageEncoder | None, seed: int | None = None) -> Model:
    """An untrained model. A task's own probe starts as it would if it were trained alone."""
    if spec.members is None:
        if seed is not None:
            torch.manual_seed(seed)
        return Probe(spec, encoder)
    alone = (assemble(member, copy.deepcopy(encoder), seed) for member in spec.members)
    return ProbePerTask(spec, [probe for model in alone for probe in members(model)])


def members(model: Model) -> list[Probe]:
    return [model] if isinstance(model, Probe) else cast(list[Probe], list(model.members))


def compile_encoders(model: Model) -> None:
    """They are nearly all of the work. Compiling waits for the first batch."""
    for probe in members(model):
        if probe.encoder is not None:
            probe.encoder.compiled = True


def _mlp(widths: Sequence[int]) -> nn.Sequential:
    layers = [layer for pair in pairwise(widths) for layer in (nn.Linear(*pair), nn.ReLU())]
    return nn.Sequential(*layers[:-1])
