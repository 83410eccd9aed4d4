"""BERT's encoder, and reading its released weights.

transformers has it too, but may rename its weights between releases. A checkpoint stores the names
of this module, in this order, so neither may change.
"""

from collections.abc import Mapping
from typing import Literal

import torch.nn.functional as F
from einops import rearrange
from pydantic import BaseModel, PositiveFloat, PositiveInt
from torch import Tensor, nn


class BertConfig(BaseModel):
    """The keys of a released config.json that shape the network. The defaults are BERT-base's."""

    hidden_act: Literal["gelu"] = "gelu"
    hidden_size: PositiveInt = 768
    intermediate_size: PositiveInt = 3072
    is_decoder: Literal[False] = False
    layer_norm_eps: PositiveFloat = 1e-12
    max_position_embeddings: PositiveInt = 512
    num_attention_heads: PositiveInt = 12
    num_hidden_layers: PositiveInt = 12
    position_embedding_type: Literal["absolute"] = "absolute"
    type_vocab_size: PositiveInt = 2
    vocab_size: PositiveInt = 30522


class Bert(nn.Module):
    """From one sentence's (tokens,) ids to (tokens, width). It has no dropout or padding."""

    def __init__(self, config: BertConfig) -> None:
        super().__init__()
        self.embeddings = _Embeddings(config)
        blocks = nn.Sequential(*(_Block(config) for _ in range(config.num_hidden_layers)))
        self.encoder = nn.ModuleDict({"layer": blocks})

    def forward(self, ids: Tensor) -> Tensor:
        tokens: Tensor = self.encoder["layer"](self.embeddings(ids))
        return tokens

    def load_released(self, released: Mapping[str, Tensor]) -> None:
        """Take weights as the hub names them. A pooler and any heads are left out."""
        weights = {
            name.removeprefix("bert.").replace(".gamma", ".weight").replace(".beta", ".bias"): value
            for name, value in released.items()
        }
        self.load_state_dict({name: weights[name] for name in weights.keys() & self.state_dict()})


class _Embeddings(nn.Module):
    def __init__(self, config: BertConfig) -> None:
        super().__init__()
        width = config.hidden_size
        self.word_embeddings = nn.Embedding(config.vocab_size, width)
        self.position_embeddings = nn.Embedding(config.max_position_embeddings, width)
        self.token_type_embeddings = nn.Embedding(config.type_vocab_size, width)
        self.LayerNorm = nn.LayerNorm(width, config.layer_norm_eps)

    def forward(self, ids: Tensor) -> Tensor:
        words = self.word_embeddings(ids) + self.token_type_embeddings.weight[0]
        tokens: Tensor = self.LayerNorm(words + self.position_embeddings.weight[: len(ids)])
        return tokens


class _Block(nn.Module):
    def __init__(self, config: BertConfig) -> None:
        super().__init__()
        width, hidden = config.hidden_size, config.intermediate_size
        attention = {"self": _Attention(config), "output": _AddAndNormalize(width, config)}
        self.attention = nn.ModuleDict(attention)
        self.intermediate = nn.ModuleDict({"dense": nn.Linear(width, hidden)})
        self.output = _AddAndNormalize(hidden, config)

    def forward(self, tokens: Tensor) -> Tensor:
        tokens = self.attention["output"](self.attention["self"](tokens), tokens)
        mixed: Tensor = self.output(F.gelu(self.intermediate["dense"](tokens)), tokens)
        return mixed


class _Attention(nn.Module):
    def __init__(self, config: BertConfig) -> None:
        super().__init__()
        width, self._heads = config.hidden_size, config.num_attention_heads
        self.query, self.key, self.value = (nn.Linear(width, width) for _ in range(3))

    def forward(self, tokens: Tensor) -> Tensor:
        query, key, value = (
            rearrange(project(tokens), "t (h c) -> 1 h t c", h=self._heads)
            for project in (self.query, self.key, self.value)
        )
        return rearrange(F.scaled_dot_product_attention(query, key, value), "1 h t c -> t (h c)")


class _AddAndNormalize(nn.Module):
    def __init__(self, input_width: int, config: BertConfig) -> None:
        super().__init__()
        self.dense = nn.Linear(input_width, config.hidden_size)
        self.LayerNorm = nn.LayerNorm(config.hidden_size, config.layer_norm_eps)

    def forward(self, values: Tensor, residual: Tensor) -> Tensor:
        tokens: Tensor = self.LayerNorm(self.dense(values) + residual)
        return tokens
