"""The `policy` and `method` keys, which configs/policy/ and configs/evaluation.yaml explain."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, JsonValue, StrictStr, model_validator

from probes.data.config import DataConfig
from probes.data.frames import Flip
from probes.system.files import flatten
from probes.system.sections import OneOrMore, Section

FOREIGN = ("openpi", "vla_eval", "python")
DEFAULT_TIMEOUT = 300

# The conventions of configs/policy/python.yaml that are not null.
_UNCONVERTED = {
    "observation.flip": "none",
    "observation.pad": True,
    "observation.channels_first": False,
    "observation.state": ["state"],
    "observation.instruction": ["prompt"],
    "observation.task_key": ["task_key"],
    "action.key": ["actions"],
    "action.binary_gripper": False,
}


_Texts = OneOrMore[StrictStr]
_Side = Annotated[int, Field(ge=16, le=2048)]
_Seconds = Annotated[float, Field(gt=0, le=10**6)]

# Where a value is in a message: one key, or a path of keys through nested maps.
Key = _Texts


class MethodConfig(Section):
    """The user's description of the method. It is recorded, but not checked."""

    name: Annotated[str, Field(min_length=1, max_length=200)] | None
    models: _Texts | None
    configuration: dict[str, JsonValue] | None


class PolicyConfig(Section):
    name: Literal["checkpoint", "expert", "random", "open_loop", "openpi", "vla_eval", "python"]
    chunk: Annotated[int, Field(ge=1, le=10_000)] | None
    batch_size: Annotated[int, Field(ge=1, le=1024)] | None = None
    precision: Literal["fp32", "bf16"] = "fp32"
    compile: bool = False


class OpenLoopConfig(PolicyConfig):
    chunk: None
    data: DataConfig

    @model_validator(mode="after")
    def _replays_one_demo(self) -> Self:
        if self.data.demos != 1:
            raise ValueError("open_loop replays one demo of each task. Leave out policy.data.demos")
        return self


class ObservationConventions(Section):
    images: dict[str, Key | None] | None
    flip: Flip
    size: tuple[_Side, _Side] | None
    pad: bool
    channels_first: bool
    state: Key | None
    state_values: Annotated[list[StrictStr | float], Field(min_length=1)] | None
    instruction: Key | None
    task_key: Key | None
    restart: Key | None


class ActionConventions(Section):
    space: _Texts | None
    key: Key
    scale: list[float] | None
    gripper: tuple[float, float] | None
    binary_gripper: bool

    @model_validator(mode="after")
    def _is_invertible(self) -> Self:
        if self.gripper is not None and self.gripper[0] == self.gripper[1]:
            raise ValueError("gripper must give two different values, [open, closed]")
        if 0 in (self.scale or ()):
            raise ValueError("scale must hold no zero")
        return self


class ForeignConfig(PolicyConfig):
    """An external policy: a server at each `address`, or the class that `target` names."""

    batch_size: None = None
    precision: Literal["fp32"] = "fp32"
    compile: Literal[False] = False
    address: _Texts | None
    target: str | None
    arguments: dict[str, JsonValue]
    stateful: bool | None
    timeout: _Seconds
    reconnect: _Seconds
    same_metadata: bool
    observation: ObservationConventions
    action: ActionConventions
    parameters: dict[str, JsonValue]
    formats: dict[str, _Texts]

    def conversions(self) -> list[str]:
        """The keys that change observations, actions or the order of episodes."""
        settings = flatten(self.model_dump(include={"observation", "action", "chunk", "stateful"}))
        unchanged = {key: _UNCONVERTED.get(key) for key in settings}
        return [key for key, value in settings.items() if value != unchanged[key]]

    def conventions(self) -> dict[str, Any]:
        """What the two ends of a connection must agree on."""
        return self.model_dump(mode="json", include={"observation", "action"})
