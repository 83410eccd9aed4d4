"""What the sections of a command's settings are made of."""

from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, int | str) else value


_Item = TypeVar("_Item")
OneOrMore = Annotated[list[_Item], Field(min_length=1), BeforeValidator(_as_list)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)
