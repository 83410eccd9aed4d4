"""`model.language`: a control whose task code is computed from the instruction's words."""

import math
from collections.abc import Sequence
from typing import Any, Self

import torch
import torch.nn.functional as F
from safetensors import SafetensorError
from safetensors.torch import load_file
from tokenizers import Tokenizer
from torch import Tensor, nn

from probes.envs import InputError
from probes.models.base import Demos
from probes.models.batch import Batch
from probes.models.bert import Bert, BertConfig
from probes.models.encoder import ImageEncoder
from probes.models.probe import Probe, make_spec
from probes.models.spec import ProbeConfig, ProbeSpec
from probes.system import hub
from probes.system.errors import one_line
from probes.system.files import read_json


class SentenceCodes(nn.Module):
    """A frozen BERT's mean token, scaled to length 1 and projected to the task code's width."""

    def __init__(self, spec: ProbeSpec) -> None:
        super().__init__()
        assert spec.text_encoder is not None
        bert = BertConfig(**spec.text_encoder["config"])
        self.bert = Bert(bert).requires_grad_(False)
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
        codes: Tensor = self.projection(embeddings.to(self._device, non_blocking=True))
        return codes

    @torch.no_grad()
    def embed(self, sentence: str) -> Tensor:
        """A vector on the CPU. Each sentence is encoded alone, so that no batch can change it."""
        if sentence not in self._embeddings:
            ids = torch.tensor(self._tokenizer.encode(sentence).ids, device=self._device)
            with torch.autocast(ids.device.type, enabled=False):
                tokens = self.bert(ids)
            self._embeddings[sentence] = F.normalize(tokens.mean(dim=0), dim=0).cpu()
        return self._embeddings[sentence]

    @property
    def _device(self) -> torch.device:
        return self.projection.weight.device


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
    try:
        stored = read_json(hub.model_file(name, "config.json"))
        if not isinstance(stored, dict) or stored.get("model_type") != "bert":
            raise ValueError("it is not a BERT model")
        config = BertConfig(**stored)
        bert = Bert(config)
        bert.load_released(load_file(hub.model_file(name, "model.safetensors")))
        tokenizer = hub.model_file(name, "tokenizer.json").read_text("utf-8")
    except (OSError, RuntimeError, SafetensorError, ValueError) as error:
        raise InputError(
            f"The text encoder {name!r} could not be loaded ({one_line(error)}). Set "
            "model.language to a BERT model on huggingface.co or in a folder, such as "
            "sentence-transformers/all-MiniLM-L6-v2."
        ) from error
    revision = hub.revision_of(name)
    return bert, {"config": config.model_dump(), "tokenizer": tokenizer, "revision": revision}


MODEL = LanguageControl
