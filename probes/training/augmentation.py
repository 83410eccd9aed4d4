"""Random crops and noise patches: a draw for each image, applied to the whole batch at once."""

import math
from typing import Any

import numpy as np
import numpy.typing as npt
import torch
import torch.nn.functional as F
from torch import Tensor

from probes.training.batches import WHOLE, Shard
from probes.training.config import TrainerConfig

_CROP_RATIOS = (3 / 4, 4 / 3)  # Width over height.
_PATCH_RATIOS = (1.0, 1 / 0.3)
_TRIES = 10


class Augmentation:
    """One step's random draws. They follow from the seed and the step, so resuming changes nothing.

    Under DDP each process draws for the whole batch, and uses the rows of its `shard`.
    """

    def __init__(self, config: TrainerConfig, seed: int, step: int, shard: Shard = WHOLE) -> None:
        self._config = config
        self._shard = shard
        # The third number keeps this stream apart from the one that shuffles the samples.
        self._rng = np.random.default_rng([seed, step, 1])

    def __call__(self, pixels: Tensor) -> Tensor:
        """(batch, 3, height, width) values from 0 to 1, on any device."""
        # In bf16, the coordinates would be off by up to a pixel.
        with torch.autocast(pixels.device.type, enabled=False):
            return self._add_noise(self._crop(pixels))

    def _crop(self, pixels: Tensor) -> Tensor:
        centres, halves = self._boxes(pixels, self._config.crop_area, _CROP_RATIOS)
        transforms = torch.cat([halves.diag_embed(), centres.unsqueeze(2)], dim=2)
        grid = F.affine_grid(transforms, list(pixels.shape), align_corners=False)
        return F.grid_sample(pixels, grid, padding_mode="border", align_corners=False)

    def _add_noise(self, pixels: Tensor) -> Tensor:
        centres, halves = self._boxes(pixels, self._config.noise_area, _PATCH_RATIOS)
        batch_size = len(pixels) * self._shard.count
        chosen = self._rng.random((batch_size, 1)) < self._config.noise_probability
        halves = halves * self._local_rows(chosen, pixels)
        columns, rows = (
            (_pixel_centres(size, pixels) - centres[:, axis, None]).abs() < halves[:, axis, None]
            for axis, size in enumerate((pixels.shape[3], pixels.shape[2]))
        )
        generator = torch.Generator(pixels.device).manual_seed(int(self._rng.integers(2**63)))
        noise = torch.randn(
            (batch_size, *pixels.shape[1:]), generator=generator, device=pixels.device
        )
        inside = rows[:, None, :, None] & columns[:, None, None, :]
        return torch.where(inside, noise[self._shard.rows(batch_size)], pixels)

    def _boxes(
        self, pixels: Tensor, areas: tuple[float, float], ratios: tuple[float, float]
    ) -> tuple[Tensor, Tensor]:
        """Each image's (x, y) centre and half sides, where the image spans -1 to 1.

        As in torchvision, a box is redrawn if it does not fit.
        """
        shape = (len(pixels) * self._shard.count, _TRIES, 1)
        area = self._rng.uniform(*areas, shape)
        ratio = np.exp(self._rng.uniform(math.log(ratios[0]), math.log(ratios[1]), shape))
        ratio[:, -1] = 1  # A square always fits.
        tries: npt.NDArray[np.float64] = np.sqrt(area * np.concatenate([ratio, 1 / ratio], axis=2))
        halves = tries[np.arange(len(tries)), (tries <= 1).all(axis=2).argmax(axis=1)]
        centres = self._rng.uniform(halves - 1, 1 - halves)
        return self._local_rows(centres, pixels), self._local_rows(halves, pixels)

    def _local_rows(self, draws: npt.NDArray[Any], pixels: Tensor) -> Tensor:
        """This shard's rows of the draws, on the pixels' device."""
        rows = torch.from_numpy(draws[self._shard.rows(len(draws))]).to(pixels.dtype)
        # A blocking copy would make the host wait for all that the GPU has queued.
        return rows.to(pixels.device, non_blocking=True)


def _pixel_centres(count: int, like: Tensor) -> Tensor:
    return (2 * torch.arange(count, device=like.device) + 1) / count - 1
