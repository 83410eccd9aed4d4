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


class DataConfig(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    path: Annotated[Path, AfterValidator(expand_home)] | None
    demos: Annotated[int, Field(ge=1, le=100_000)] | None
    stride: PositiveInt
    padding: NonNegativeInt | None
    realign: bool
    flip: Flip | None
    cameras: list[str] | None
    gripper: tuple[float, float] | None

    @property
    def converts(self) -> bool:
        """Whether any key is set that applies only to other people's data sets."""
        return bool(self.realign or self.flip or self.cameras or self.gripper)

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.demos is None and self.path is None:
            raise ValueError("data.demos can be null only with a data.path")
        if self.gripper is not None and self.gripper[0] == self.gripper[1]:
            raise ValueError("data.gripper must give two different values, [open, closed]")
        return self
