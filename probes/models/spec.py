"""A probe's description in plain values. With its weights, it is all that a rollout needs."""

from typing import Any, Literal, Self

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from probes.envs import InputError
from probes.system.sections import Section


class EncoderConfig(Section):
    frozen: bool
    feature: Literal["cls", "patches"]
    image_size: int = Field(ge=14, le=1024)
    antialias: bool
    statistics: Literal["backbone", "clip"]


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

    @model_validator(mode="after")
    def _has_an_input(self) -> Self:
        if not (self.image or self.task_code or self.proprioception):
            raise ValueError("the probe needs one of image, task_code and proprioception")
        return self


class Scaling(Section):
    """Each value's mean and standard deviation in the demos."""

    mean: list[float]
    std: list[PositiveFloat]


class ProbeSpec(Section):
    """A config, with what the demos and the backbone settled.

    `tasks` is the task table: a task's code is found by the position of its key. With
    `config.per_task`, so is its own probe among the `members`.
    """

    config: ProbeConfig
    architecture: dict[str, Any] | None
    cameras: list[str]
    tasks: list[str]
    proprioception: Scaling
    actions: Scaling
    members: list["ProbeSpec"] | None = None

    def task_index(self, key: str) -> int:
        if not (self.config.task_code or self.members):
            return 0
        if key not in self.tasks:
            raise InputError(
                f"The probe has no code for {key!r}: it reads no language, and knows only the "
                f"{len(self.tasks)} tasks that it was trained on. Leave that task out with "
                "tasks=[...], or train on it."
            )
        return self.tasks.index(key)
