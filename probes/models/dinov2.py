"""DINOv2's vision transformer, and reading its released weights.

transformers has it too, but renames its weights between releases. A checkpoint stores the names
of this module, in this order, so neither may change.
"""

import math
from collections.abc import Mapping
from typing import Literal

import torch
import torch.nn.functional as F
from einops import rearrange
from pydantic import BaseModel, PositiveFloat, PositiveInt
from torch import Tensor, nn

_RELEASED_NAMES = {
    "attention.attention.query": "attention.q_proj",
    "attention.attention.key": "attention.k_proj",
    "attention.attention.value": "attention.v_proj",
    "attention.output.dense": "attention.o_proj",
    "mlp.weights_out": "mlp.down_proj",
}


class Dinov2Config(BaseModel):
    """The keys of a released config.json that shape the network. The defaults are ViT-B/14's."""

    hidden_act: Literal["gelu"] = "gelu"
    hidden_size: PositiveInt = 768
    image_size: PositiveInt = 518
    layer_norm_eps: PositiveFloat = 1e-6
    mlp_ratio: PositiveInt | PositiveFloat = 4
    num_attention_heads: PositiveInt = 12
    num_hidden_layers: PositiveInt = 12
    patch_size: PositiveInt = 14
    qkv_bias: bool = True
    use_swiglu_ffn: bool = False


class Dinov2(nn.Module):
    """From (batch, 3, size, size) pixels to (batch, 1 + patches, width) tokens."""

    def __init__(self, config: Dinov2Config) -> None:
        super().__init__()
        self.embeddings = _Embeddings(config)
        blocks = nn.Sequential(*(_Block(config) for _ in range(config.num_hidden_layers)))
        self.encoder = nn.ModuleDict({"layer": blocks})
        self.layernorm = nn.LayerNorm(config.hidden_size, config.layer_norm_eps)

    def forward(self, pixels: Tensor) -> Tensor:
        tokens: Tensor = self.layernorm(self.encoder["layer"](self.embeddings(pixels)))
        return tokens

    def load_released(self, released: Mapping[str, Tensor]) -> None:
        """Take weights as the hub names them. Further blocks and a classifier are left out."""
        weights = {"embeddings.mask_token": self.embeddings.mask_token.data}  # It is optional.
        for name, tensor in released.items():
            ours = name.removeprefix("dinov2.")
            for old, new in _RELEASED_NAMES.items():
                ours = ours.replace(old, new)
            if "weights_in" in ours:
                for part, half in zip(("gate_proj", "up_proj"), tensor.chunk(2), strict=True):
                    weights[ours.replace("weights_in", part)] = half
            else:
                weights[ours] = tensor
        self.load_state_dict({name: weights[name] for name in weights.keys() & self.state_dict()})


class _Embeddings(nn.Module):
    offset = 0.0  # DINOv2's own code adds 0.1 to the grid's side when it resizes the positions.

    def __init__(self, config: Dinov2Config) -> None:
        super().__init__()
        width, patch = config.hidden_size, config.patch_size
        self.cls_token = nn.Parameter(torch.zeros(1, 1, width))
        self.mask_token = nn.Parameter(torch.zeros(1, width))  # Only pretraining uses it.
        positions = 1 + (config.image_size // patch) ** 2
        self.position_embeddings = nn.Parameter(0.02 * torch.randn(1, positions, width))
        self.patch_embeddings = nn.ModuleDict({"projection": nn.Conv2d(3, width, patch, patch)})

    def forward(self, pixels: Tensor) -> Tensor:
        grid = self.patch_embeddings["projection"](pixels)
        patches = rearrange(grid, "b c h w -> b (h w) c")
        tokens = torch.cat([self.cls_token.expand(len(pixels), -1, -1), patches], dim=1)
        return tokens + self.positions(grid.shape[-1])

    def positions(self, side: int) -> Tensor:
        """(1, 1 + side * side, width)."""
        stored = self.position_embeddings
        if (stored_side := math.isqrt(stored.shape[1] - 1)) == side:
            return stored
        grid = rearrange(stored[:, 1:], "1 (h w) c -> 1 c h w", h=stored_side)
        if self.offset:
            scale = (side + self.offset) / stored_side
            grid = F.interpolate(grid, scale_factor=scale, mode="bicubic")
        else:
            grid = F.interpolate(grid, (side, side), mode="bicubic")
        return torch.cat([stored[:, :1], rearrange(grid, "1 c h w -> 1 (h w) c")], dim=1)


class _Block(nn.Module):
    def __init__(self, config: Dinov2Config) -> None:
        super().__init__()
        width, hidden = config.hidden_size, int(config.hidden_size * config.mlp_ratio)
        self.norm1 = nn.LayerNorm(width, config.layer_norm_eps)
        self.attention = _Attention(width, config.num_attention_heads, config.qkv_bias)
        self.layer_scale1 = nn.ParameterDict({"lambda1": torch.ones(width)})
        self.norm2 = nn.LayerNorm(width, config.layer_norm_eps)
        self.mlp = (_SwiGlu if config.use_swiglu_ffn else _Mlp)(width, hidden)
        self.layer_scale2 = nn.ParameterDict({"lambda1": torch.ones(width)})

    def forward(self, tokens: Tensor) -> Tensor:
        tokens = self.attention(self.norm1(tokens)) * self.layer_scale1["lambda1"] + tokens
        mixed: Tensor = self.mlp(self.norm2(tokens)) * self.layer_scale2["lambda1"] + tokens
        return mixed


class _Attention(nn.Module):
    def __init__(self, width: int, heads: int, bias: bool) -> None:
        super().__init__()
        self._heads = heads
        self.q_proj, self.k_proj, self.v_proj = (nn.Linear(width, width, bias) for _ in range(3))
        self.o_proj = nn.Linear(width, width)

    def forward(self, tokens: Tensor) -> Tensor:
        query, key, value = (
            rearrange(project(tokens), "b t (h c) -> b h t c", h=self._heads)
            for project in (self.q_proj, self.k_proj, self.v_proj)
        )
        attended = F.scaled_dot_product_attention(query, key, value)
        output: Tensor = self.o_proj(rearrange(attended, "b h t c -> b t (h c)"))
        return output


class _Mlp(nn.Module):
    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.fc1, self.fc2 = nn.Linear(width, hidden), nn.Linear(hidden, width)

    def forward(self, tokens: Tensor) -> Tensor:
        output: Tensor = self.fc2(F.gelu(self.fc1(tokens)))
        return output


class _SwiGlu(nn.Module):
    """ViT-g's. It is two thirds as wide, rounded up to a multiple of 8."""

    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        hidden = 8 * math.ceil(hidden * 2 // 3 / 8)
        self.gate_proj, self.up_proj = nn.Linear(width, hidden), nn.Linear(width, hidden)
        self.down_proj = nn.Linear(hidden, width)

    def forward(self, tokens: Tensor) -> Tensor:
        output: Tensor = self.down_proj(F.silu(self.gate_proj(tokens)) * self.up_proj(tokens))
        return output
