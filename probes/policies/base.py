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
    """One observation of one episode, for which the policy must choose actions.

    `handle` identifies this attempt at the episode, and `step` counts its control steps so far.
    `seed` is fixed for the episode. Draw from it, and results will not depend on the batching.
    """

    observation: Observation
    handle: str
    seed: int
    step: int


@dataclass(frozen=True)
class Reply:
    """A (steps, action width) chunk of any length, all of which is executed, or else `give_up`.

    `usage` maps a model's name to counters such as `input_tokens`. `decisions` is how many times
    the method chose what to do for this reply: 0 if it replays a plan, more if it deliberates. For
    both, None means unknown. `note` is free text, such as a rationale, for recorded interactions.
    """

    actions: npt.ArrayLike | None = None
    give_up: bool = False
    usage: Mapping[str, Mapping[str, float | None]] | None = None
    decisions: int | None = 1
    note: str | None = None


class Policy(ABC):
    """Subclass this and write `act`; the rest is optional.

    `begin`, `instruct`, `act` and `end` are called on one thread, never at the same time. An
    exception in the first three ends the episode as a `policy_error`. But `MachineryError`, a lack
    of memory and a lost connection are faults, after which the episode starts again.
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
    """If true, a simulator crash under its actions is a `sim_error` and is not retried."""

    @abstractmethod
    def act(self, requests: Sequence[Request]) -> Sequence[Reply | Future[Reply]]:
        """Answer each request. Return a future for a slow answer, so that the others go on."""

    def describe(self) -> dict[str, Any]:
        """A `name` and everything that decides the actions, as JSON. It must match to resume."""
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
