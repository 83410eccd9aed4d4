"""A model's description in plain values. With the weights, it is all that a rollout needs."""

from typing import Any, Literal, Self

from pydantic import (
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    ValidationInfo,
    field_validator,
    model_validator,
)

from probes.envs import InputError
from probes.models.heads import find_head
from probes.system.sections import Section, optional
from probes.system.text import counted

_DEFAULT_HEAD = "mlp"


class LossConfig(Section):
    """The `trainer` keys that a head may read."""

    loss: Literal["mse", "smooth_l1"]
    smooth_l1_beta: NonNegativeFloat


class EncoderConfig(Section):
    """The `model` keys that decide the image features, and so key their cache."""

    frozen: bool
    feature: Literal["cls", "patches"]
    image_size: int = Field(ge=14, le=1024)
    antialias: bool
    statistics: Literal["backbone", "clip"]
    position_offset: float = optional(0.0, ge=0, lt=1)


class ProbeConfig(EncoderConfig):
    """The `model` keys, which configs/model/ explains."""

    image: bool
    task_code: bool
    proprioception: bool
    raw_proprioception: bool
    backbone: str
    layers: PositiveInt | None
    patch_width: PositiveInt
    task_code_width: PositiveInt
    task_code_length: PositiveFloat | None
    train_task_code: bool
    hidden: list[PositiveInt]
    chunk: int = Field(ge=1, le=1000)
    gripper_by_sign: bool
    clip: PositiveFloat | None
    per_task: bool
    bottleneck: PositiveInt | None = optional(None)
    image_dropout: float = optional(0.0, ge=0, lt=1)
    proprioception_width: PositiveInt = optional(64)
    layer_norm: bool = optional(False)
    language: str | None = optional(None)
    head: str = optional(_DEFAULT_HEAD)
    head_settings: dict[str, Any] | None = optional(None)

    @property
    def kind(self) -> str:
        """The module of `probes.models` whose `MODEL` these settings describe."""
        if self.language is not None:
            return "language"
        return "per_task" if self.per_task else "probe"

    @field_validator("head")
    @classmethod
    def _is_installed(cls, head: str) -> str:
        if head != _DEFAULT_HEAD:  # Finding a head imports torch, which takes seconds.
            find_head(head)
        return head

    @field_validator("head_settings")
    @classmethod
    def _suit_the_head(cls, settings: Any, info: ValidationInfo) -> dict[str, Any] | None:
        """Fill in the head's defaults, so that a checkpoint keeps them if they later change."""
        head = info.data.get("head", _DEFAULT_HEAD)
        if head == _DEFAULT_HEAD and not settings:
            return None
        return find_head(head).Settings(**settings or {}).model_dump(mode="json") or None

    @model_validator(mode="after")
    def _has_an_input(self) -> Self:
        if not (self.image or self.task_code or self.proprioception):
            raise ValueError("the probe needs one of image, task_code and proprioception")
        return self

    @model_validator(mode="after")
    def _can_use_language(self) -> Self:
        if self.language is not None and (self.per_task or not self.task_code):
            raise ValueError(
                "language computes the task code of one model for all tasks, so it needs "
                "model.task_code=true and model.per_task=false"
            )
        return self


class Scaling(Section):
    """Each value's mean and standard deviation in the demos."""

    mean: list[float]
    std: list[PositiveFloat]


class ProbeSpec(Section):
    """A config, with the backbone's architecture and what was read from the demos.

    `tasks` is the task table: the position of a task's key there picks its code. With
    `config.per_task`, it also picks the spec of its probe among the `members`.
    """

    config: ProbeConfig
    architecture: dict[str, Any] | None
    cameras: list[str]
    tasks: list[str]
    proprioception: Scaling
    actions: Scaling
    members: list["ProbeSpec"] | None = None
    text_encoder: dict[str, Any] | None = optional(None)  # Its architecture and tokenizer.

    @property
    def accepted_tasks(self) -> list[str] | None:
        """The only task keys that the model can act on, or None if it takes any."""
        looks_up_code = self.config.task_code and self.config.language is None
        return self.tasks if looks_up_code or self.members else None

    def task_index(self, key: str) -> int:
        if key not in self.tasks:
            raise InputError(
                f"The probe has no code for {key!r}: it reads no language, and knows only the "
                f"{counted(len(self.tasks), 'task')} that it was trained on. Leave that task "
                "out with tasks=[...], or train on it."
            )
        return self.tasks.index(key)
