"""The `policy` and `method` keys, which configs/policy/ and configs/evaluation.yaml explain."""

from operator import attrgetter
from typing import Annotated, Any, Literal, Self

from pydantic import Field, JsonValue, StrictStr, model_validator

from probes.data.config import DataConfig
from probes.data.frames import Flip
from probes.system.sections import OneOrMore, Program, Section, UserPath, optional

FOREIGN = ("openpi", "vla_eval", "python")
DEFAULT_TIMEOUT = 300

# Euler angles turn about the fixed x, y and z axes, or about the moving ones if intrinsic. `6d` has
# the matrix's first column and then its second, and `6d_interleaved` has their values in turn.
Form = Literal[
    "axis_angle",
    "euler",
    "euler_intrinsic",
    "quaternion_xyzw",
    "quaternion_wxyz",
    "6d",
    "6d_interleaved",
]

# The keys that shape a message to a server or a class, as configs/policy/python.yaml has them.
_MESSAGE_KEYS = {
    "stateful": None,
    "observation.images": None,
    "observation.size": None,
    "observation.state_values": None,
    "observation.restart": None,
    "observation.pad": True,
    "observation.channels_first": False,
    "observation.state": ["state"],
    "observation.instruction": ["prompt"],
    "observation.task_key": ["task_key"],
    "action.key": ["actions"],
    "action.space": None,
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
    name: Literal[
        "checkpoint", "expert", "random", "open_loop", "openpi", "vla_eval", "python", "lerobot"
    ]
    chunk: Annotated[int, Field(ge=1, le=10_000)] | None
    batch_size: Annotated[int, Field(ge=1, le=1024)] | None = None
    precision: Literal["fp32", "tf32", "bf16"] = "fp32"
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
    bgr: bool = optional(False)
    crop: Annotated[float, Field(ge=0.1, lt=1)] | None = optional(None)
    swap_cameras: tuple[StrictStr, StrictStr] | None = optional(None)
    size: tuple[_Side, _Side] | None
    pad: bool
    channels_first: bool
    state: Key | None
    state_values: Annotated[list[StrictStr | float], Field(min_length=1)] | None
    instruction: Key | None
    task_key: Key | None
    restart: Key | None

    @model_validator(mode="after")
    def _swaps_two_cameras(self) -> Self:
        if self.swap_cameras and len(set(self.swap_cameras)) == 1:
            raise ValueError("swap_cameras must name two different cameras")
        return self


class ActionConventions(Section):
    space: _Texts | None
    key: Key
    scale: list[float] | None
    gripper: tuple[float, float] | None
    binary_gripper: bool
    sticky_gripper: Annotated[int, Field(ge=2, le=10_000)] | None = optional(None)
    rotation: Form | None = optional(None)
    absolute: bool = optional(False)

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
    ignored: _Texts | None = optional(None)
    formats: dict[str, _Texts]

    def message_keys(self) -> list[str]:
        """The changed keys that mean nothing to a `Policy`, which takes no messages."""
        return [key for key, default in _MESSAGE_KEYS.items() if attrgetter(key)(self) != default]

    def conventions(self) -> dict[str, Any]:
        """What the two ends of a connection must agree on."""
        return self.model_dump(mode="json", include={"observation", "action"})


class LeRobotConfig(ForeignConfig):
    path: UserPath
    python: Program | None
    batch_size: Annotated[int, Field(ge=1, le=1024)] | None  # type: ignore[assignment]

    @model_validator(mode="before")
    @classmethod
    def _names_a_checkpoint(cls, settings: Any) -> Any:
        if isinstance(settings, dict) and settings.get("path") is None:
            raise ValueError("give the checkpoint's folder or name as policy.path")
        return settings
