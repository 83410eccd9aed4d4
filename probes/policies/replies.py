"""Checks on a policy's reply, before the engine executes or records it."""

from typing import Annotated, Any

import numpy as np
import numpy.typing as npt
from pydantic import AfterValidator, Field, ValidationError

from probes.policies.base import Reply
from probes.system.errors import first_problem
from probes.system.sections import Section

MAX_NOTE_CHARACTERS = 10_000

_Name = Annotated[str, Field(max_length=200)]
_Amount = Annotated[int | float, Field(ge=0, le=1e15)]
_Note = Annotated[
    str, AfterValidator(lambda note: note[:MAX_NOTE_CHARACTERS].encode(errors="replace").decode())
]


class PolicyError(Exception):
    """The policy raised, or its reply cannot be executed."""

    def __init__(self, message: str, traceback: str | None = None) -> None:
        super().__init__(message)
        self.traceback = traceback


class ReplyInfo(Section):
    """The validated `usage`, `decisions` and `note` of a `Reply`."""

    usage: dict[_Name, dict[_Name, _Amount | None]] | None = None
    decisions: Annotated[int, Field(ge=0, le=10**9)] | None = None
    note: _Note | None = None


def checked_info(reply: Any) -> ReplyInfo:
    if not isinstance(reply, Reply):
        raise PolicyError(f"act() must give a Reply for each request, not {type(reply).__name__}.")
    try:
        return ReplyInfo.model_validate(
            {key: getattr(reply, key) for key in ReplyInfo.model_fields}
        )
    except ValidationError as error:
        raise PolicyError(
            f"In the reply, {first_problem(error)}. Usage must map each model to its counters' "
            "amounts, decisions must be a count, and a note must be text."
        ) from error


def checked_chunk(actions: Any, width: int | None) -> npt.NDArray[np.float32]:
    """A copy of `actions` as a finite (steps, width) array. A `width` of None allows any."""
    try:
        with np.errstate(over="ignore"):
            chunk = np.asarray(actions).astype(np.float32, casting="same_kind")
    except Exception as error:  # Converting a foreign array runs the policy's own code.
        raise PolicyError(f"The actions are not an array of real numbers: {error}") from error
    if chunk.ndim != 2 or len(chunk) == 0 or width not in (None, chunk.shape[1]):
        wanted = f"(steps >= 1, {width or 'values'})"
        raise PolicyError(f"The actions have shape {chunk.shape}, not {wanted}.")
    if not np.isfinite(chunk).all():
        raise PolicyError("The actions hold NaN or infinity.")
    return chunk
