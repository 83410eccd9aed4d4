"""Camera frames to features. Training and rollouts share this one preprocessing."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Self

import torch
import torch.nn.functional as F
from einops import rearrange
from torch import Tensor, nn

from probes.models.backbones import Backbone, load_pretrained
from probes.models.spec import EncoderConfig, ProbeConfig

# Alters (batch, 3, size, size) pixels whose values run from 0 to 1.
Augment = Callable[[Tensor], Tensor]

_CLIP = {"mean": [0.48145466, 0.4578275, 0.40821073], "std": [0.26862954, 0.26130258, 0.27577711]}


class ImageEncoder(nn.Module):
    """One backbone, shared by all cameras."""

    mean: Tensor
    std: Tensor
    compiled = False

    def __init__(self, backbone: Backbone, config: EncoderConfig) -> None:
        super().__init__()
        self.backbone = backbone.requires_grad_(not config.frozen)
        self._config = config
        if config.position_offset:
            backbone.offset_positions(config.position_offset)
        statistics = _CLIP if config.statistics == "clip" else backbone.architecture
        for name in ("mean", "std"):
            statistic = torch.tensor(statistics[name]).view(3, 1, 1)
            self.register_buffer(name, statistic, persistent=False)
        self.eval()
        with torch.no_grad():
            blank = torch.zeros(1, config.image_size, config.image_size, 3, dtype=torch.uint8)
            _, self.tokens_per_camera, self.width = self([blank]).shape

    def preprocess(self, frames: Tensor, augment: Augment | None = None) -> Tensor:
        """(batch, height, width, 3) uint8 frames to (batch, 3, size, size) backbone input."""
        pixels = rearrange(frames, "b h w c -> b c h w").float() / 255
        size = (self._config.image_size,) * 2
        if pixels.shape[-2:] != size:
            pixels = F.interpolate(pixels, size, mode="bilinear", antialias=self._config.antialias)
        if augment is not None:
            pixels = augment(pixels)
        return (pixels - self.mean) / self.std

    def forward(self, cameras: Sequence[Tensor], augment: Augment | None = None) -> Tensor:
        """Each camera's (batch, height, width, 3) frames to (batch, tokens, width) features."""
        pixels = torch.cat([self.preprocess(frames, augment) for frames in cameras])
        tokens = (_compiled() if self.compiled else ImageEncoder._tokens)(self, pixels)
        return rearrange(tokens, "(v b) t w -> b (v t) w", v=len(cameras))

    def _tokens(self, pixels: Tensor) -> Tensor:
        if self._config.feature == "cls":
            return F.normalize(self.backbone.summary(pixels), dim=-1).unsqueeze(1)
        return self.backbone.patches(pixels)

    def train(self, mode: bool = True) -> Self:
        # A frozen backbone must not update its batch statistics either.
        return super().train(mode and not self._config.frozen)


def load_encoder(config: ProbeConfig) -> ImageEncoder | None:
    """The pretrained encoder, or None for a model with no image."""
    if not config.image:
        return None
    return ImageEncoder(load_pretrained(config.backbone, config.layers, config.image_size), config)


@cache
def _compiled() -> Callable[[ImageEncoder, Tensor], Tensor]:
    """Compiles once for each batch shape. The weights are inputs, so checkpoints share the code."""
    return torch.compile(ImageEncoder._tokens, dynamic=False)
