"""Image backbones: DINOv2 through transformers, anything in timm, and a tiny built-in one.

An *architecture* is the plain description from which a backbone is rebuilt without a download.
"""

import math
from abc import ABC, abstractmethod
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from einops import rearrange
from torch import Tensor, nn

from probes.envs import InputError
from probes.system.errors import one_line

_TINY = "builtin/tiny"
_TINY_SHARPNESS = 3.0
_TIMM_PREFIX = "timm/"
_IMAGENET = {"mean": [0.485, 0.456, 0.406], "std": [0.229, 0.224, 0.225]}

# We read only these from a checkpoint. Other keys of a transformers config can name code to fetch.
_DINOV2_KEYS = (
    "hidden_act",
    "hidden_size",
    "image_size",
    "layer_norm_eps",
    "mlp_ratio",
    "num_attention_heads",
    "num_hidden_layers",
    "patch_size",
    "qkv_bias",
    "use_swiglu_ffn",
)


class Backbone(nn.Module, ABC):
    """Both methods take (batch, 3, size, size) pixels, standardised as `architecture` says."""

    def __init__(self, network: nn.Module, architecture: dict[str, Any]) -> None:
        super().__init__()
        self.network: Any = network
        self.architecture = architecture

    @abstractmethod
    def summary(self, pixels: Tensor) -> Tensor:
        """(batch, width): the CLS token, or the network's own pooled feature."""

    @abstractmethod
    def patches(self, pixels: Tensor) -> Tensor:
        """(batch, patches, width)."""

    def offset_positions(self, offset: float) -> None:
        raise InputError("model.position_offset applies only to DINOv2. Set it to 0.")


class _Dinov2(Backbone):
    def summary(self, pixels: Tensor) -> Tensor:
        return self._tokens(pixels)[:, 0]

    def patches(self, pixels: Tensor) -> Tensor:
        return self._tokens(pixels)[:, 1:]

    def offset_positions(self, offset: float) -> None:
        embeddings = self.network.embeddings
        embeddings.interpolate_pos_encoding = partial(_offset_positions, embeddings, offset)

    def _tokens(self, pixels: Tensor) -> Tensor:
        tokens: Tensor = self.network(pixel_values=pixels).last_hidden_state
        return tokens


def _offset_positions(embeddings: Any, offset: float, tokens: Tensor, *_size: int) -> Tensor:
    """(1, tokens, width) position embeddings, resized as DINOv2's own code does it.

    That code adds `offset` to the grid's side before it takes the scale, which shifts the samples.
    """
    stored: Tensor = embeddings.position_embeddings
    old, new = (math.isqrt(each.shape[1] - 1) for each in (stored, tokens))
    if old == new:
        return stored
    grid = rearrange(stored[:, 1:], "1 (h w) c -> 1 c h w", h=old).float()
    grid = F.interpolate(grid, scale_factor=(new + offset) / old, mode="bicubic")
    return torch.cat([stored[:, :1], rearrange(grid, "1 c h w -> 1 (h w) c").to(stored)], dim=1)


class _Timm(Backbone):
    def summary(self, pixels: Tensor) -> Tensor:
        pooled: Tensor = self.network(pixels)
        return pooled

    def patches(self, pixels: Tensor) -> Tensor:
        features: Tensor = self.network.forward_features(pixels)
        if features.ndim == 3:
            return features[:, getattr(self.network, "num_prefix_tokens", 0) :]
        channels_last = getattr(self.network, "output_fmt", "NCHW") == "NHWC"
        return rearrange(features, f"b {'h w c' if channels_last else 'c h w'} -> b (h w) c")


class _Tiny(Backbone):
    """A spatial softmax that finds the reddest, the greenest and the bluest spot of an image.

    Its three patches are those keypoints, each with its x, y and brightness. It downloads nothing,
    and suits the toy benchmark.
    """

    def __init__(self) -> None:
        network = nn.Conv2d(3, 3, kernel_size=1, bias=False)
        network.weight.data = _TINY_SHARPNESS * torch.eye(3).view(3, 3, 1, 1)
        super().__init__(network, {"library": "builtin", "mean": [0.0] * 3, "std": [0.25] * 3})

    def summary(self, pixels: Tensor) -> Tensor:
        return self.patches(pixels).flatten(1)

    def patches(self, pixels: Tensor) -> Tensor:
        attention = self.network(pixels).flatten(2).softmax(dim=2).view_as(pixels)
        # Over this range, the toy's block positions have a standard deviation near 1.
        ramp = torch.linspace(-4, 4, pixels.shape[-1], device=pixels.device)
        values = (ramp, ramp.unsqueeze(1), pixels)
        return torch.stack([(attention * value).sum(dim=(2, 3)) for value in values], dim=2)


def load_pretrained(name: str, layers: int | None, image_size: int) -> Backbone:
    """Load `timm/NAME`, or a DINOv2 by hub name or folder, cut to its first `layers` blocks."""
    try:
        if name != _TINY and not name.startswith(_TIMM_PREFIX):
            return _load_dinov2(name, layers, image_size)
        if layers is not None:
            raise InputError("model.layers applies only to DINOv2. Add model.layers=null.")
        if name == _TINY:
            return _Tiny()
        return _create_timm(name.removeprefix(_TIMM_PREFIX), image_size, pretrained=True)
    except (OSError, RuntimeError, ValueError) as error:
        raise InputError(
            f"The backbone {name!r} could not be loaded ({one_line(error)}). Check the name and "
            "the connection to huggingface.co, or set model.backbone to a folder that holds it."
        ) from error


def rebuild(architecture: dict[str, Any], image_size: int) -> Backbone:
    """An untrained backbone, ready for a checkpoint's weights."""
    if architecture["library"] == "builtin":
        return _Tiny()
    if architecture["library"] == "timm":
        network = _create_timm(architecture["name"], image_size, pretrained=False).network
        return _Timm(network, architecture)
    from transformers import Dinov2Config, Dinov2Model

    config = Dinov2Config(**{key: architecture["config"][key] for key in _DINOV2_KEYS})
    return _Dinov2(Dinov2Model(config), architecture)


def dinov2_architecture(width: int) -> dict[str, Any]:
    """That of the released ViT-S/14 or ViT-B/14, which differ only in their width."""
    from transformers import Dinov2Config

    config = Dinov2Config(hidden_size=width, num_attention_heads=width // 64, image_size=518)
    settings = {key: getattr(config, key) for key in _DINOV2_KEYS}
    return {"library": "transformers", "config": settings, **_IMAGENET}


def _load_dinov2(name: str, layers: int | None, image_size: int) -> Backbone:
    from transformers import Dinov2Config, Dinov2Model
    from transformers.utils import logging as transformers_logging

    transformers_logging.disable_progress_bar()  # type: ignore[no-untyped-call]
    stored, _ = Dinov2Config.get_config_dict(name)
    if stored.get("model_type") != "dinov2":
        raise InputError(
            f"{name!r} is not a DINOv2 model. Give model.backbone=timm/NAME for other backbones."
        )
    network = Dinov2Model.from_pretrained(name, use_safetensors=True)
    config = {key: getattr(network.config, key) for key in _DINOV2_KEYS}
    if image_size % config["patch_size"]:
        raise InputError(f"model.image_size must be a multiple of {config['patch_size']}.")
    if layers is not None:
        if layers > config["num_hidden_layers"]:
            raise InputError(f"model.layers can be at most {config['num_hidden_layers']}.")
        del network.encoder.layer[layers:]
        config["num_hidden_layers"] = layers
    return _Dinov2(network, {"library": "transformers", "config": config, **_IMAGENET})


def _create_timm(name: str, image_size: int, pretrained: bool) -> Backbone:
    import timm

    # Also keeps a checkpoint from naming a hub repository or a folder to load from.
    if not timm.is_model(name):
        raise InputError(f"timm has no model {name!r}. `timm.list_pretrained()` gives the names.")
    settings = timm.get_pretrained_cfg(name)
    sized: dict[str, Any] = (
        {"img_size": image_size} if settings and settings.fixed_input_size else {}
    )
    network: Any = timm.create_model(name, pretrained=pretrained, num_classes=0, **sized)
    statistics = {key: list(network.pretrained_cfg[key]) for key in ("mean", "std")}
    return _Timm(network, {"library": "timm", "name": name, **statistics})
