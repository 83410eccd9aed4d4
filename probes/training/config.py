"""The `trainer` and `logger` keys, which configs/trainer/ and configs/logger/ explain."""

from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    field_validator,
    model_validator,
)

from probes.envs import InputError
from probes.models.spec import LossConfig, ProbeConfig
from probes.system.errors import first_problem
from probes.system.sections import Section, optional


def _in_order(areas: tuple[float, float]) -> tuple[float, float]:
    if not 0 < areas[0] <= areas[1] <= 1:
        raise ValueError("give [least, most], both above 0 and at most 1")
    return areas


_AreaRange = Annotated[tuple[float, float], AfterValidator(_in_order)]


class TrainerConfig(LossConfig):
    steps: PositiveInt
    checkpoint_every: PositiveInt
    batch_size: PositiveInt
    learning_rate: PositiveFloat
    encoder_learning_rate: PositiveFloat
    weight_decay: NonNegativeFloat
    schedule: Literal["constant", "cosine"]
    warmup_steps: NonNegativeInt
    precision: Literal["fp32", "tf32", "bf16"]
    augment: bool
    crop_area: _AreaRange
    noise_area: _AreaRange
    noise_probability: float = Field(ge=0, le=1)
    loader_workers: NonNegativeInt
    devices: int = Field(ge=1, le=64)
    compile: bool
    accumulate: PositiveInt = optional(1)

    def caches_features(self, model: ProbeConfig) -> bool:
        """Whether a frame's features never change in training, and so are computed only once."""
        return model.image and model.frozen and not self.augment

    @model_validator(mode="after")
    def _shards_are_equal(self) -> Self:
        if self.batch_size % (self.devices * self.accumulate):
            raise ValueError(
                "batch_size is split into equal parts, so it must divide by devices * accumulate"
            )
        return self


class LoggerConfig(Section):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    mode: Literal["auto", "online", "offline", "disabled"]
    project: str
    entity: str | None
    name: str | None
    every: PositiveInt

    @classmethod
    def for_project(cls, name: str) -> Self:
        """`name` is PROJECT or TEAM/PROJECT."""
        entity, _, project = name.rpartition("/")
        try:
            return cls(mode="auto", project=project, entity=entity or None, name="report", every=1)
        except ValidationError as error:
            raise InputError(f"wandb's {first_problem(error)}.") from error

    @field_validator("project")
    @classmethod
    def _suits_wandb(cls, project: str) -> str:
        if not 0 < len(project) <= 128 or set(project) & set("/\\#?%:"):
            raise ValueError(
                "wandb takes 1 to 128 characters, and none of / \\ # ? % :. "
                "Give a team as logger.entity"
            )
        return project
