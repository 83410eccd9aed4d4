"""The `trainer` and `logger` keys, which configs/trainer/ and configs/logger/ explain."""

from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    field_validator,
    model_validator,
)


def _in_order(shares: tuple[float, float]) -> tuple[float, float]:
    if not 0 < shares[0] <= shares[1] <= 1:
        raise ValueError("give [least, most], both above 0 and at most 1")
    return shares


_Shares = Annotated[tuple[float, float], AfterValidator(_in_order)]


class TrainerConfig(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    steps: PositiveInt
    checkpoint_every: PositiveInt
    batch_size: PositiveInt
    learning_rate: PositiveFloat
    encoder_learning_rate: PositiveFloat
    weight_decay: NonNegativeFloat
    schedule: Literal["constant", "cosine"]
    warmup_steps: NonNegativeInt
    loss: Literal["mse", "smooth_l1"]
    smooth_l1_beta: NonNegativeFloat
    precision: Literal["fp32", "bf16"]
    augment: bool
    crop_area: _Shares
    noise_area: _Shares
    noise_probability: float = Field(ge=0, le=1)
    loader_workers: NonNegativeInt
    devices: int = Field(ge=1, le=64)
    compile: bool

    @model_validator(mode="after")
    def _shares_are_equal(self) -> Self:
        if self.batch_size % self.devices:
            raise ValueError("batch_size is that of all devices together, and must divide by them")
        return self


class LoggerConfig(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    mode: Literal["auto", "online", "offline", "disabled"]
    project: str
    entity: str | None
    name: str | None
    every: PositiveInt

    @field_validator("project")
    @classmethod
    def _suits_wandb(cls, project: str) -> str:
        if len(project) > 128 or set(project) & set("/\\#?%:"):
            raise ValueError(
                "wandb takes up to 128 characters, and none of / \\ # ? % :. "
                "Give a team as logger.entity"
            )
        return project
