"""The `data` keys, which configs/data/ explains."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeInt,
    PositiveInt,
    model_validator,
)

from probes.paths import expand_home

Flip = Literal["none", "vertical", "horizontal", "both"]

# The keys that apply only to other people's data sets.
CONVERSIONS = ("realign", "flip", "cameras", "gripper", "proprioception", "keywords", "margin")


class DataConfig(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    path: Annotated[Path, AfterValidator(expand_home)] | None
    condition: str
    demos: Annotated[int, Field(ge=1, le=100_000)] | None
    stride: PositiveInt
    padding: NonNegativeInt | None
    realign: bool
    flip: Flip | None
    cameras: list[str] | None
    gripper: tuple[float, float] | None
    proprioception: Annotated[list[NonNegativeInt], Field(min_length=1)] | None
    margin: NonNegativeInt
    keywords: dict[str, list[str]] | None

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.demos is None and self.path is None:
            raise ValueError("give data.path, or data.demos for that many scripted demos")
        if self.gripper is not None and self.gripper[0] == self.gripper[1]:
            raise ValueError("data.gripper must give two different values, [open, closed]")
        return self
