"""Image backbones: DINOv2, anything in timm, and a tiny built-in one.

An *architecture* is the plain description from which a backbone is rebuilt without a download.
"""

from abc import ABC, abstractmethod
from typing import Any

import torch
from einops import rearrange
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from probes.envs import InputError
from probes.models.dinov2 import Dinov2, Dinov2Config
from probes.system import hub
from probes.system.errors import one_line
from probes.system.files import read_json

_TINY = "builtin/tiny"
_TINY_SHARPNESS = 3.0
_TIMM_PREFIX = "timm/"
_IMAGENET = {"mean": [0.485, 0.456, 0.406], "std": [0.229, 0.224, 0.225]}
_WEIGHTS = "model.safetensors"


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
    network: Dinov2

    def summary(self, pixels: Tensor) -> Tensor:
        return self.network.forward(pixels)[:, 0]

    def patches(self, pixels: Tensor) -> Tensor:
        return self.network.forward(pixels)[:, 1:]

    def offset_positions(self, offset: float) -> None:
        self.network.embeddings.offset = offset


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
    except (OSError, RuntimeError, SafetensorError, ValueError) as error:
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
    return _Dinov2(Dinov2(Dinov2Config(**architecture["config"])), architecture)


def dinov2_architecture(width: int) -> dict[str, Any]:
    """That of the released ViT-S/14 or ViT-B/14, which differ only in their width."""
    return _describe_dinov2(Dinov2Config(hidden_size=width, num_attention_heads=width // 64))


def _describe_dinov2(config: Dinov2Config) -> dict[str, Any]:
    """`library` names the format of `config`."""
    return {"library": "transformers", "config": config.model_dump(), **_IMAGENET}


def _load_dinov2(name: str, layers: int | None, image_size: int) -> Backbone:
    stored = read_json(hub.model_file(name, "config.json"))
    if not isinstance(stored, dict) or stored.get("model_type") != "dinov2":
        raise InputError(
            f"{name!r} is not a DINOv2 model. Give model.backbone=timm/NAME for other backbones."
        )
    config = Dinov2Config(**stored)
    if image_size % config.patch_size:
        raise InputError(f"model.image_size must be a multiple of {config.patch_size}.")
    if (layers or 0) > config.num_hidden_layers:
        raise InputError(f"model.layers can be at most {config.num_hidden_layers}.")
    config.num_hidden_layers = layers or config.num_hidden_layers
    network = Dinov2(config)
    network.load_released(load_file(hub.model_file(name, _WEIGHTS)))
    return _Dinov2(network, _describe_dinov2(config) | _revision(name))


def _revision(name: str) -> dict[str, str]:
    revision = hub.revision_of(name, _WEIGHTS)
    return {"revision": revision} if revision else {}


def _create_timm(name: str, image_size: int, pretrained: bool) -> Backbone:
    import timm

    # Also keeps a checkpoint from naming a hub repository or a folder to load from.
    if not timm.is_model(name):
        raise InputError(f"timm has no model {name!r}. `timm.list_pretrained()` gives the names.")
    settings = timm.get_pretrained_cfg(name)
    options: dict[str, Any] = {}
    architecture = {"library": "timm", "name": name}
    if settings and settings.fixed_input_size:
        options["img_size"] = image_size
    if pretrained and settings and settings.hf_hub_id and not settings.hf_hub_filename:
        # timm would ask the hub even for a cached file.
        weights = hub.model_file(settings.hf_hub_id, _WEIGHTS)
        options["pretrained_cfg_overlay"] = {"file": str(weights), "custom_load": False}
        architecture |= _revision(settings.hf_hub_id)
    network: Any = timm.create_model(name, pretrained=pretrained, num_classes=0, **options)
    statistics = {key: list(network.pretrained_cfg[key]) for key in ("mean", "std")}
    return _Timm(network, {**architecture, **statistics})
