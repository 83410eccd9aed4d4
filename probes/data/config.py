"""The `data` keys, which configs/data/ explains."""

from typing import Annotated, Self

from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from probes.data.frames import Flip
from probes.system.sections import Section, UserPath, optional

# The keys that apply only when another project's data set is imported.
CONVERSIONS = (
    *("realign", "flip", "cameras", "gripper", "proprioception", "keywords"),
    *("margin", "scaling_frames"),
)
# The keys that apply only when the scripted expert's demos are collected.
COLLECTION = ("disturbance", "push", "image_size", "rendering")


class DataConfig(Section):
    path: UserPath | None
    condition: str
    demos: Annotated[int, Field(ge=1, le=100_000)] | None
    stride: PositiveInt
    padding: Annotated[int, Field(ge=-1)] | None
    realign: bool
    flip: Flip | None
    cameras: list[str] | None
    gripper: tuple[float, float] | None
    proprioception: Annotated[list[NonNegativeInt], Field(min_length=1)] | None
    margin: NonNegativeInt
    keywords: dict[str, list[str]] | None
    scaling_frames: PositiveInt | None = optional(None)
    disturbance: float = optional(0.0, ge=0, le=1)
    push: float = optional(0.0, ge=0, le=1)
    image_size: Annotated[int, Field(ge=14, le=2048)] | None = optional(None)
    rendering: dict[str, bool] | None = optional(None)

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.demos is None and self.path is None:
            raise ValueError("give data.path, or data.demos for that many scripted demos")
        if self.path is not None and (keys := [key for key in COLLECTION if getattr(self, key)]):
            raise ValueError(f"data.{keys[0]} applies only to demos that are yet to be collected")
        if self.gripper is not None and self.gripper[0] == self.gripper[1]:
            raise ValueError("data.gripper must give two different values, [open, closed]")
        return self

    def scripted(self, condition: str, demos: int) -> Self:
        """A copy that asks for the scripted expert's demos, with the same stride and padding."""
        unconverted = {**dict.fromkeys(CONVERSIONS), "realign": False, "margin": 0}
        changes = {**unconverted, "path": None, "condition": condition, "demos": demos}
        return self.model_copy(update=changes)
