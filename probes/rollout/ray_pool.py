"""Workers on every node of a Ray cluster. Outcomes and recordings travel, and frames stay."""

import asyncio
import logging
import signal
import socket
import threading
import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from probes.envs import InputError, Protocol, SetupError, find_benchmark
from probes.policies.base import Policy
from probes.records.outcome import Outcome
from probes.rollout.play import Recording
from probes.rollout.pool import Copy, PoolOptions, Try
from probes.rollout.ray_node import Node
from probes.rollout.replica import NoAnswerError
from probes.system.errors import MachineryError, one_line
from probes.system.files import differences
from probes.system.machine import describe_machine

log = logging.getLogger(__name__)

_CONNECT_SECONDS = 10
_RELEASE_SECONDS = 30


@dataclass(eq=False)
class _Member:
    """A node, and what it said of itself when it started."""

    name: str
    actor: Any
    facts: dict[str, Any] = field(default_factory=dict)
    lost: bool = False


class RayPool:
    """It joins a running cluster, and takes the nodes that are there at the start."""

    def __init__(self, protocol: Protocol, options: PoolOptions) -> None:
        self._protocol = protocol
        self._options = options
        self._members: list[_Member] = []
        self._resources = ExitStack()

    @property
    def size(self) -> int:
        return sum(member.facts["workers"] for member in self._members)

    @property
    def nodes(self) -> list[dict[str, Any]]:
        return sorted((member.facts["hardware"] for member in self._members), key=str)

    def prepare(self) -> None:
        if self._members:
            return
        self._ray = self._resources.enter_context(_connected(self._options.cluster or "auto"))
        assets = find_benchmark(self._protocol.benchmark).fetch_assets()
        starting = [
            self._start(node, assets)
            for node in self._ray.nodes()
            if node["Alive"] and node["Resources"].get("CPU", 0) >= 1
        ]
        deadline, members, problems = time.monotonic() + self._options.timeout, [], {}
        for member, started in starting:
            try:
                member.facts = self._get(started, max(1, deadline - time.monotonic()))
                _require_alike(member, describe_machine(None), "packages")
                members.append(member)
            except (InputError, MachineryError) as error:
                problems[member] = error
        for member in members:
            try:
                _require_alike(member, _most_common(members), "simulator")
                self._members.append(member)
            except SetupError as error:
                problems[member] = error
        for member, problem in problems.items():
            if not self._members:
                raise SetupError(f"No node can be used. On {member.name}: {problem}")
            self._ray.kill(member.actor)
            _lose(member, problem)
        if not self._members:
            raise SetupError("The cluster has no node with a CPU.")
        log.info("Running %d workers on %d nodes", self.size, len(self._members))

    @contextmanager
    def hosting(self, replicas: Sequence[Policy], copy: Copy) -> Iterator["_RayHost"]:
        name, live = uuid.uuid4().hex, [member for member in self._members if not member.lost]
        try:
            opening = {member: member.actor.host.remote(name, copy) for member in live}
        except Exception as error:  # Pickling runs the policy's own code.
            raise InputError(
                f"The policy cannot be sent to the nodes ({one_line(error):.200}). Load its model "
                "in open(), or name its class with policy.target."
            ) from error
        try:
            yield _RayHost(name, self._find_places(opening))
        finally:
            for released in [member.actor.release.remote(name) for member in live]:
                with suppress(MachineryError):
                    self._get(released, _RELEASE_SECONDS)

    async def describe(self) -> dict[str, Any]:
        return dict(self._members[0].facts["simulator"])

    async def call(self, method: str, **arguments: Any) -> Any:
        with _translated():
            return await self._members[0].actor.call.remote(method, arguments)

    def close(self) -> None:
        self._resources.close()

    def _start(self, node: dict[str, Any], assets: Any) -> tuple[_Member, Any]:
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

        cores = int(node["Resources"]["CPU"])
        actor = self._ray.remote(
            num_cpus=min(cores, self._options.workers or cores),
            num_gpus=node["Resources"].get("GPU", 0),
            max_concurrency=10_000,
            scheduling_strategy=NodeAffinitySchedulingStrategy(node["NodeID"], soft=False),
        )(Node).remote()
        self._resources.callback(self._ray.kill, actor)  # Its workers die with it.
        started = actor.start.remote(self._protocol, self._options, cores, str(Path.cwd()), assets)
        return _Member(f"{node['NodeManagerHostname']} ({node['NodeID'][:8]})", actor), started

    def _find_places(self, opening: dict[_Member, Any]) -> dict[int, tuple[_Member, int]]:
        """Each usable slot's node, and its number there."""
        places: dict[int, tuple[_Member, int]] = {}
        problems = {}
        for member, opened in opening.items():
            first = sum(m.facts["workers"] for m in self._members[: self._members.index(member)])
            try:
                places |= {first + slot: (member, slot) for slot in range(self._get(opened))}
            except (InputError, MachineryError) as error:
                problems[member] = error
        for member, problem in problems.items():
            if not places and isinstance(problem, InputError):
                raise InputError(f"No node can open the policy. On {member.name}: {problem}")
            _lose(member, problem)
        return places

    def _get(self, reference: Any, timeout: float | None = None) -> Any:
        with _translated():
            return self._ray.get(reference, timeout=timeout)


class _RayHost:
    def __init__(self, name: str, places: dict[int, tuple[_Member, int]]) -> None:
        self._name = name
        self._places = places

    @property
    def slots(self) -> list[int]:
        return [slot for slot, (member, _) in self._places.items() if not member.lost]

    async def play(self, slot: int, attempt: Try) -> tuple[Outcome, Recording]:
        member, own_slot = self._places[slot]
        try:
            with _translated():
                played: tuple[Outcome, Recording] = await member.actor.play.remote(
                    self._name, own_slot, attempt
                )
        except _LostError as error:
            _lose(member, error)
            raise
        except asyncio.CancelledError:
            # The slot must really be free before another policy's episode is given to it.
            with suppress(MachineryError), _translated():
                await member.actor.stop.remote(self._name)
            raise
        return played


class _LostError(NoAnswerError):
    """However many episodes were under way there, a lost node is one fault in a row."""


def _most_common(members: Sequence[_Member]) -> dict[str, Any]:
    """The facts of the kind of node that has the most workers, in whatever order Ray lists them."""

    def weight(facts: dict[str, Any]) -> tuple[int, str]:
        alike = (m.facts for m in members if m.facts["simulator"] == facts["simulator"])
        return sum(other["workers"] for other in alike), str(facts["simulator"])

    return max((member.facts for member in members), key=weight)


def _require_alike(member: _Member, wanted: dict[str, Any], key: str) -> None:
    """A score must not depend on which node played which episode."""
    if changes := differences(wanted[key], member.facts[key], key):
        raise SetupError(f"It differs from the others: {changes[0]}.")


def _lose(member: _Member, error: Exception) -> None:
    if not member.lost:
        log.warning("Going on without node %s. %s", member.name, error)
    member.lost = True


@contextmanager
def _translated() -> Iterator[None]:
    """A node's own errors as they were raised there, and Ray's as faults."""
    from ray import exceptions

    try:
        yield
    except exceptions.RayTaskError as error:
        if isinstance(error.cause, InputError | MachineryError):
            raise error.cause from None
        raise SetupError(f"A node raised {one_line(error.cause)}.") from error
    except exceptions.GetTimeoutError:
        raise MachineryError("It did not answer in time. Is another job using it?") from None
    except exceptions.RayError as error:
        raise _LostError(f"The node was lost ({one_line(error)}).") from error


@contextmanager
def _connected(address: str) -> Iterator[Any]:
    try:
        import ray
    except ImportError as error:
        raise SetupError("cluster= needs Ray. In the clone, run: pip install '.[ray]'") from error
    if ray.is_initialized():  # By the calling program, whose connection it stays.
        yield ray
        return
    on_terminate = signal.getsignal(signal.SIGTERM)
    try:
        if address != "auto":  # Ray would keep trying for many minutes.
            host, _, port = address.rpartition(":")
            socket.create_connection((host.strip("[]"), int(port)), _CONNECT_SECONDS).close()
        ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
    except (OSError, OverflowError, RuntimeError, ValueError) as error:
        raise SetupError(
            f"No Ray cluster answers at cluster={address} ({one_line(error):.200}). Start one "
            "with `ray start`, and give this command on one of its nodes."
        ) from error
    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, on_terminate)  # Ray's own exits with no word.
    try:
        yield ray
    finally:
        ray.shutdown()
