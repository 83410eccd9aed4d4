"""A vision-language model that runs in this process, through transformers."""

from typing import Any

from PIL import Image

from probes.envs import InputError
from probes.judges.base import Answer, CallError, Model, Question
from probes.judges.prices import Price
from probes.system import hub
from probes.system.errors import is_out_of_memory, one_line

# Small models ignore a request for JSON, so the start of their reply is prefilled.
_OPENING = '{"success":'
_TOKENS = 64


class LocalModel(Model):
    """Decoding is greedy. No code from the model's repository is run, and no pickle is loaded."""

    price = Price(0, 0)

    def __init__(self, name: str, device: str, max_tokens: int | None) -> None:
        self._name = name
        self._device = device
        self._model: Any = None
        self.max_tokens = max_tokens or _TOKENS

    def describe(self) -> dict[str, Any]:
        return {"model": self._name, "provider": "local", "opening": _OPENING}

    def open(self) -> None:
        if self._model is not None:
            return
        import torch
        from transformers import AutoModelForImageTextToText, AutoProcessor

        from probes.models.devices import pick_device

        device = pick_device(self._device)

        def load(local_files_only: bool) -> tuple[Any, Any]:
            options: Any = {"trust_remote_code": False, "local_files_only": local_files_only}
            dtype = torch.float32 if device.type == "cpu" else "auto"
            # The weights come last, so a cache that has them also has the processor's files.
            processor = AutoProcessor.from_pretrained(self._name, **options)  # type: ignore[no-untyped-call]
            return AutoModelForImageTextToText.from_pretrained(
                self._name, dtype=dtype, use_safetensors=True, **options
            ), processor

        try:
            model, self._processor = hub.cached_first(load)
            self.revision = hub.revision_of(self._name)
        except (OSError, ValueError, ImportError) as error:
            raise InputError(
                f"{self._name} cannot be loaded ({one_line(error):.300}). Give the name or folder "
                "of a vision-language model that transformers knows."
            ) from error
        self._model = model.to(device).eval()
        # Some processors would enlarge each small frame and cut it into 16 tiles.
        image_processor: Any = getattr(self._processor, "image_processor", None)
        if hasattr(image_processor, "do_image_splitting"):
            image_processor.do_image_splitting = False

    def answer(self, question: Question) -> Answer:
        images = [{"type": "image"} for _ in question.frames]
        chat = [{"role": "user", "content": [*images, {"type": "text", "text": question.text}]}]
        prompt = self._processor.apply_chat_template(chat, add_generation_prompt=True)
        try:
            inputs = self._processor(
                text=f"{prompt}{'' if prompt[-1].isspace() else ' '}{_OPENING}",
                images=[[Image.fromarray(frame) for frame in question.frames]],
                add_special_tokens=False,  # The template has them.
                return_tensors="pt",
            ).to(self._model.device, self._model.dtype)
            output = self._model.generate(
                **inputs,
                max_new_tokens=self.max_tokens,
                do_sample=False,
                stop_strings="}",
                tokenizer=self._processor.tokenizer,
            )
        except (RuntimeError, ValueError, MemoryError) as error:
            raise CallError(one_line(error), transient=is_out_of_memory(error)) from error
        input_tokens = inputs["input_ids"].shape[1]
        reply = output[0, input_tokens:]
        text = _OPENING + self._processor.decode(reply, skip_special_tokens=True)
        # Never marked as cut off: the verdict comes first, so only the rationale can be lost.
        return Answer(text, input_tokens, len(reply))
