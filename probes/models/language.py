"""`model.language`: a control whose task code is computed from the instruction's words."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any, Self

import torch
import torch.nn.functional as F
from tokenizers import Tokenizer
from torch import Tensor, nn
from transformers import BertConfig, BertModel
from transformers.utils import logging as transformers_logging

from probes.envs import InputError
from probes.models.base import Demos
from probes.models.batch import Batch
from probes.models.encoder import ImageEncoder
from probes.models.probe import Probe, make_spec
from probes.models.spec import ProbeConfig, ProbeSpec
from probes.system import hub
from probes.system.errors import one_line
from probes.system.files import read_json

# We read only these from a checkpoint. Other keys of a transformers config can name code to fetch.
_BERT_KEYS = (
    *("hidden_act", "hidden_size", "intermediate_size", "layer_norm_eps", "num_attention_heads"),
    *("max_position_embeddings", "num_hidden_layers", "type_vocab_size", "vocab_size"),
)


class SentenceCodes(nn.Module):
    """A frozen BERT's mean token, scaled to length 1 and projected to the task code's width."""

    def __init__(self, spec: ProbeSpec) -> None:
        super().__init__()
        assert spec.text_encoder is not None
        bert = BertConfig(**{key: spec.text_encoder["config"][key] for key in _BERT_KEYS})
        self.bert = BertModel(bert, add_pooling_layer=False).requires_grad_(False).train(False)
        self._tokenizer = Tokenizer.from_str(spec.text_encoder["tokenizer"])
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(bert.max_position_embeddings)
        self._embeddings: dict[str, Tensor] = {}

        # The codes start at the scale of the looked-up codes that they replace.
        width, length = spec.config.task_code_width, spec.config.task_code_length
        self.projection = nn.Linear(bert.hidden_size, width, bias=False)
        nn.init.normal_(self.projection.weight, std=length / math.sqrt(width) if length else 1)
        self.projection.requires_grad_(spec.config.train_task_code)

    def forward(self, batch: Batch) -> Tensor:
        embeddings = torch.stack([self.embed(sentence) for sentence in batch.instructions])
        codes: Tensor = self.projection(embeddings.to(self.bert.device, non_blocking=True))
        return codes

    @torch.no_grad()
    def embed(self, sentence: str) -> Tensor:
        """A vector on the CPU. Each sentence is encoded alone, so that no batch can change it."""
        if sentence not in self._embeddings:
            ids = torch.tensor([self._tokenizer.encode(sentence).ids], device=self.bert.device)
            with torch.autocast(ids.device.type, enabled=False):
                tokens = self.bert(input_ids=ids).last_hidden_state[0]
            self._embeddings[sentence] = F.normalize(tokens.mean(dim=0), dim=0).cpu()
        return self._embeddings[sentence]

    def train(self, mode: bool = True) -> Self:
        return super().train(False)  # BERT's dropout stays off.


class LanguageControl(Probe):
    """Its checkpoints hold the text encoder and its tokenizer, so they act on any sentence."""

    reads_language = True
    task_codes: SentenceCodes

    @classmethod
    def untrained(
        cls,
        config: ProbeConfig,
        encoder: ImageEncoder | None,
        cameras: Sequence[str],
        demos: Demos,
        seed: int,
    ) -> Self:
        bert, text_encoder = _load_pretrained(str(config.language))
        spec = make_spec(config, encoder, cameras, demos)
        torch.manual_seed(seed)
        model = cls(spec.model_copy(update={"text_encoder": text_encoder}), encoder)
        model.task_codes.bert.load_state_dict(bert.state_dict())
        return model

    @classmethod
    def download(cls, config: ProbeConfig) -> None:
        _load_pretrained(str(config.language))

    def make_task_codes(self) -> nn.Module:
        return SentenceCodes(self.spec)


def _load_pretrained(name: str) -> tuple[nn.Module, dict[str, Any]]:
    """The network, and the plain values from which it is rebuilt without a download."""
    transformers_logging.disable_progress_bar()  # type: ignore[no-untyped-call]
    try:
        if read_json(hub.model_file(name, "config.json")).get("model_type") != "bert":
            raise ValueError("it is not a BERT model")
        bert = hub.cached_first(partial(BertModel.from_pretrained, name, use_safetensors=True))
        tokenizer = hub.model_file(name, "tokenizer.json").read_text("utf-8")
    except (OSError, RuntimeError, ValueError) as error:
        raise InputError(
            f"The text encoder {name!r} could not be loaded ({one_line(error)}). Set "
            "model.language to a BERT model on huggingface.co or in a folder, such as "
            "sentence-transformers/all-MiniLM-L6-v2."
        ) from error
    bert.pooler = None
    config = {key: getattr(bert.config, key) for key in _BERT_KEYS}
    return bert, {"config": config, "tokenizer": tokenizer, "revision": hub.revision_of(name)}


MODEL = LanguageControl
