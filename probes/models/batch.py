"""A model's input, which is the same in training and in rollouts."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import numpy.typing as npt
import torch
from torch import Tensor


class Batch(NamedTuple):
    """All that a policy may see, for each of `batch` observations."""

    cameras: list[Tensor]  # For each camera, (batch, height, width, 3) uint8 frames.
    proprioception: Tensor  # (batch, values)
    instructions: Sequence[str]
    task_keys: Sequence[str]  # The instruction or the task's name, as the protocol says.
    seeds: npt.NDArray[np.int64]  # (batch,) policy seeds.
    steps: npt.NDArray[np.int64]  # (batch,) control steps since the episode began.
    # In training, a frozen encoder's cached (batch, tokens, width) output replaces `cameras`.
    features: Tensor | None = None

    def take(self, rows: slice) -> Self:
        parts = {k: v[rows] for k, v in self._asdict().items() if k != "cameras" and v is not None}
        return self._replace(cameras=[frames[rows] for frames in self.cameras], **parts)

    def to(self, device: torch.device, non_blocking: bool = False) -> Self:
        def move(tensor: Tensor) -> Tensor:
            return tensor.to(device, non_blocking=non_blocking)

        return self._replace(
            cameras=[move(frames) for frames in self.cameras],
            proprioception=move(self.proprioception),
            features=None if self.features is None else move(self.features),
        )


class Noise:
    """Random numbers for a batch, as (batch, *shape) tensors on its device.

    Each row has its own stream, seeded by its policy seed and step, so a row's draws do not depend
    on the rest of the batch.
    """

    def __init__(self, batch: Batch) -> None:
        self._batch = batch

    def normal(self, *shape: int) -> Tensor:
        return self._stack([stream.standard_normal(shape) for stream in self._streams])

    def uniform(self, *shape: int) -> Tensor:
        """From 0 to 1."""
        return self._stack([stream.random(shape) for stream in self._streams])

    @cached_property
    def _streams(self) -> list[np.random.Generator]:
        rows = zip(self._batch.seeds, self._batch.steps, strict=True)
        return [np.random.default_rng([seed, step]) for seed, step in rows]

    def _stack(self, rows: list[Any]) -> Tensor:
        draws = torch.from_numpy(np.stack(rows, dtype=np.float32))
        return draws.to(self._batch.proprioception.device, non_blocking=True)
