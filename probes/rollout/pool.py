"""The interface between the scheduler and a pool of workers, local or on a cluster."""

import typing
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

from probes.policies.base import Policy
from probes.records.outcome import Outcome
from probes.rollout.play import Attempt, Recording
from probes.system.machine import Hardware

ReplicaFactory = Callable[[], Sequence[Policy]]
"""Builds a policy's replicas on a node of the cluster."""


@dataclass(frozen=True)
class PoolOptions:
    workers: int | None  # On each machine. None: as many as its cores and memory allow.
    timeout: float  # Seconds after which a silent worker counts as hung.
    python: str | None = None
    renderer: str | None = None
    gpu: int | None = None  # Render on this CUDA device only.
    revisits: bool = False  # Tasks will come up again, so keep built scenes in spare memory.
    cluster: str | None = None  # Ray's address.
    exact: bool = False  # Outcomes must not depend on the batching.


class OpenPolicy(typing.Protocol):
    """A policy that is loaded on every machine of a pool. A slot is the number of a worker."""

    @property
    def slots(self) -> Sequence[int]:
        """The workers that the policy can keep busy, without those on lost nodes."""

    async def play(self, slot: int, attempt: Attempt) -> tuple[Outcome, Recording]:
        """Raises `MachineryError` if the attempt meets a fault."""


class Pool(typing.Protocol):
    """The methods that are not async block, so do not call them on the event loop."""

    @property
    def size(self) -> int: ...

    @property
    def nodes(self) -> list[Hardware] | None:
        """The machines of a cluster, or None for the local pool."""

    def prepare(self) -> None:
        """Fetch what the workers need. Call it first; calling it again does nothing."""

    def open_policy(
        self, replicas: Sequence[Policy], factory: ReplicaFactory
    ) -> AbstractContextManager[OpenPolicy]: ...

    async def describe(self) -> dict[str, Any]:
        """The simulator's packages and renderer, which all workers share."""

    async def call(self, method: str, **arguments: Any) -> Any:
        """Call a method of the first worker's simulator."""

    def close(self) -> None: ...
