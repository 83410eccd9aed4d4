"""The `trainer` and `logger` keys, which configs/trainer/ and configs/logger/ explain."""

from typing import Literal

from pydantic import (
    BaseModel,
    ConfigDict,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
)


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
    loader_workers: NonNegativeInt


class LoggerConfig(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    mode: Literal["auto", "online", "offline", "disabled"]
    project: str
    entity: str | None
    name: str | None
    every: PositiveInt
