"""The policy interface: a batch of observations in, a batch of action chunks out."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any

import numpy.typing as npt

from probes.envs import Observation, Protocol, Task


@dataclass(frozen=True)
class Request:
    """One episode's question to the policy.

    `handle` names this try at the episode, and `step` counts its control steps so far. `seed`
    follows from the episode: draw from it, and results will not depend on how requests are batched.
    """

    observation: Observation
    handle: str
    seed: int
    step: int


@dataclass(frozen=True)
class Reply:
    """A (steps, action width) chunk of any length, all of which is executed, or else `give_up`.

    `usage` maps a model's name to counters such as `input_tokens`. `decisions` is how often the
    method chose what to do for this reply: 0 if it replays a plan, more if it deliberates. In both,
    None is unknown, not zero. `note` is free text, such as a rationale, for recorded interactions.
    """

    actions: npt.ArrayLike | None = None
    give_up: bool = False
    usage: Mapping[str, Mapping[str, float | None]] | None = None
    decisions: int | None = 1
    note: str | None = None


class Policy(ABC):
    """Subclass this and write `act`; the rest is optional.

    `begin`, `instruct`, `act` and `end` are called on one thread, never at the same time. What the
    first three raise ends the episode as a `policy_error`, but for `MachineryError`, a lack of
    memory and a lost connection: those are no outcome, and the episode starts again.
    """

    cameras: Sequence[str] | None = None
    """The cameras to render, or None for all of the protocol's."""

    max_batch: int = 1
    """The most requests in one call. If a batch raises, its episodes start again, unbatched."""

    capacity: int | None = None
    """The most episodes under way at once, or None for any number."""

    timeout: float | None = None
    """Seconds that a reply may take before its episode ends as a `timeout`."""

    one_try: bool = False
    """Whether actions that bring the simulator down make a `sim_error`, and no fault."""

    @abstractmethod
    def act(self, requests: Sequence[Request]) -> Sequence[Reply | Future[Reply]]:
        """Answer each request. Return a future for a slow answer, so that no other waits for it."""

    def describe(self) -> dict[str, Any]:
        """A `name` and, as JSON, all that decides the actions. A run resumes only on a match."""
        return {"name": type(self).__name__}

    def check(self, protocol: Protocol, tasks: Sequence[Task]) -> None:
        """Raise `InputError` if these tasks cannot be played. No simulator has started yet."""

    def open(self) -> None:
        """Load what is needed to act. Called only if there are episodes left to run."""

    def close(self) -> None:
        """Release what `open` took."""

    def begin(self, handle: str) -> None:
        """An episode begins."""

    def instruct(self, handle: str, instruction: str) -> None:
        """An episode has its first instruction, or a new one."""

    def end(self, handle: str) -> None:
        """An episode is over, however it ended."""
