"""What the scheduler asks of a pool of workers, on this machine or on a cluster."""

import typing
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

from probes.envs import Episode
from probes.policies.base import Policy
from probes.records.outcome import Outcome
from probes.rollout.play import Recording

Copy = Callable[[], Sequence[Policy]]
"""Makes a policy's replicas anew, on another machine."""


@dataclass(frozen=True)
class PoolOptions:
    """`timeout` is the seconds after which a silent worker counts as hung.

    `workers` are for each machine, and None is what it allows. `gpu` keeps their rendering to one
    CUDA device. With `revisits` they spend spare memory on scenes. `cluster` is Ray's address.
    """

    workers: int | None
    timeout: float
    python: str | None = None
    renderer: str | None = None
    gpu: int | None = None
    revisits: bool = False
    cluster: str | None = None


@dataclass(frozen=True)
class Try:
    """One try at an episode. With `alone`, it shares no batch."""

    episode: Episode
    recording: Recording
    alone: bool
    is_retry: bool


class Host(typing.Protocol):
    """A policy that is open beside a pool's workers."""

    @property
    def slots(self) -> Sequence[int]:
        """The workers that it can keep busy, and that have not been lost."""

    async def play(self, slot: int, attempt: Try) -> tuple[Outcome, Recording]:
        """After a `MachineryError` this try has no outcome."""


class Pool(typing.Protocol):
    """Its plain methods block, and must not be called on the event loop."""

    @property
    def size(self) -> int: ...

    @property
    def nodes(self) -> list[dict[str, Any]] | None:
        """The hardware of a cluster's machines."""

    def prepare(self) -> None:
        """Get what workers need. It comes before all else, and may be called again."""

    def hosting(self, replicas: Sequence[Policy], copy: Copy) -> AbstractContextManager[Host]: ...

    async def describe(self) -> dict[str, Any]:
        """The simulator's packages and renderer, which all workers share."""

    async def call(self, method: str, **arguments: Any) -> Any:
        """Call a method of the first worker's simulator."""

    def close(self) -> None: ...
