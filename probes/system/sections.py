"""Field types and the base class for settings."""

import os
import shutil
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from probes.system.paths import expand_home


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, int | str) else value


def _as_program(name: str) -> str:
    if not (program := shutil.which(os.path.expanduser(name))):  # noqa: PTH111
        raise ValueError("there is no such program. Give the path of a Python interpreter")
    return program


_Item = TypeVar("_Item")
OneOrMore = Annotated[list[_Item], Field(min_length=1), BeforeValidator(_as_list)]
UserPath = Annotated[Path, AfterValidator(expand_home)]
Program = Annotated[str, AfterValidator(_as_program)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]
Alpha = Annotated[float, Field(ge=0.001, le=0.25)]
Tolerance = Annotated[float, Field(gt=0, le=100)]  # In points: hundredths of the top score.
PassMark = Annotated[float, Field(ge=0.01, le=1)]


def optional(default: Any, **limits: Any) -> Any:
    """A key that is not dumped while it has its default, so that adding it changes no record."""
    return Field(
        default, validate_default=True, exclude_if=lambda value: value == default, **limits
    )


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


DEFAULT_TOLERANCE = 5.0  # In points.
