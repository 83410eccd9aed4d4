"""Workers on every node of a Ray cluster. Only outcomes and recordings cross the network."""

import asyncio
import logging
import signal
import socket
import threading
import time
import uuid
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from probes.envs import InputError, Protocol, SetupError, find_benchmark
from probes.policies.base import Policy
from probes.records.outcome import Outcome
from probes.rollout.play import Attempt, Recording
from probes.rollout.pool import PoolOptions, ReplicaFactory
from probes.rollout.ray_node import NodeActor, NodeInfo
from probes.rollout.replica import NoAnswerError
from probes.system.errors import MachineryError, one_line
from probes.system.files import differences
from probes.system.machine import Hardware, describe_machine

log = logging.getLogger(__name__)

_CONNECT_SECONDS = 10
_CLOSE_SECONDS = 30


@dataclass(eq=False)
class _Node:
    name: str
    actor: Any
    info: NodeInfo = field(init=False)  # Set once the actor has started.
    lost: bool = False

    def drop(self, reason: Exception) -> None:
        if not self.lost:
            log.warning("Going on without node %s. %s", self.name, reason)
        self.lost = True


class _NodeLostError(NoAnswerError):
    """A lost node counts as one fault in a row, however many episodes were running on it."""


class RayPool:
    """Joins a running cluster, and uses the nodes that are alive at that moment."""

    def __init__(self, protocol: Protocol, options: PoolOptions) -> None:
        self._protocol = protocol
        self._options = options
        self._nodes: list[_Node] = []
        self._resources = ExitStack()

    @property
    def size(self) -> int:
        return sum(node.info.workers for node in self._nodes)

    @property
    def nodes(self) -> list[Hardware]:
        return sorted((node.info.machine.hardware for node in self._nodes), key=str)

    def prepare(self) -> None:
        if self._nodes:
            return
        self._ray = self._resources.enter_context(_connected(self._options.cluster or "auto"))
        assets = find_benchmark(self._protocol.benchmark).fetch_assets()
        starting = dict(
            self._start(entry, assets)
            for entry in self._ray.nodes()
            if entry["Alive"] and entry["Resources"].get("CPU", 0) >= 1
        )
        if not starting:
            raise SetupError("The cluster has no node with a CPU.")
        problems = self._find_unusable(starting)
        self._nodes = [node for node in starting if node not in problems]
        for node, problem in problems.items():
            if not self._nodes:
                raise SetupError(f"No node can be used. On {node.name}: {problem}")
            self._ray.kill(node.actor)
            node.drop(problem)
        log.info("Running %d workers on %d nodes", self.size, len(self._nodes))

    @contextmanager
    def open_policy(
        self, replicas: Sequence[Policy], factory: ReplicaFactory
    ) -> Iterator["_RayPolicy"]:
        policy_id, live = uuid.uuid4().hex, [node for node in self._nodes if not node.lost]
        try:
            opening = {node: node.actor.open_policy.remote(policy_id, factory) for node in live}
        except Exception as error:  # Pickling runs the policy's own code.
            raise InputError(
                f"The policy cannot be sent to the nodes ({one_line(error):.200}). Load its model "
                "in open(), or name its class with policy.target."
            ) from error
        try:
            yield _RayPolicy(policy_id, self._number_slots(opening))
        finally:
            for closed in [node.actor.close_policy.remote(policy_id) for node in live]:
                with suppress(MachineryError):
                    self._get(closed, _CLOSE_SECONDS)

    async def describe(self) -> dict[str, Any]:
        return self._nodes[0].info.simulator

    async def call(self, method: str, **arguments: Any) -> Any:
        with _translating_errors():
            return await self._nodes[0].actor.call.remote(method, arguments)

    def close(self) -> None:
        self._resources.close()

    def _start(self, entry: dict[str, Any], assets: Mapping[str, str]) -> tuple[_Node, Any]:
        """Start an actor on an entry of `ray.nodes()`. Also returns a reference to its info."""
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

        cores = int(entry["Resources"]["CPU"])
        actor = self._ray.remote(
            num_cpus=min(cores, self._options.workers or cores),
            num_gpus=entry["Resources"].get("GPU", 0),
            max_concurrency=10_000,
            scheduling_strategy=NodeAffinitySchedulingStrategy(entry["NodeID"], soft=False),
        )(NodeActor).remote()
        self._resources.callback(self._ray.kill, actor)  # Its workers die with it.
        info = actor.start.remote(self._protocol, self._options, cores, str(Path.cwd()), assets)
        return _Node(f"{entry['NodeManagerHostname']} ({entry['NodeID'][:8]})", actor), info

    def _find_unusable(self, starting: dict[_Node, Any]) -> dict[_Node, Exception]:
        """Wait for the nodes, and find those that failed to start or differ from the rest.

        A score must not depend on which node played which episode.
        """
        deadline = time.monotonic() + self._options.timeout
        problems: dict[_Node, Exception] = {}
        for node, info in starting.items():
            try:
                node.info = self._get(info, max(1, deadline - time.monotonic()))
            except (InputError, MachineryError) as error:
                problems[node] = error
                continue
            ours, theirs = describe_machine(None).packages, node.info.machine.packages
            if changes := differences(ours, theirs, "packages"):
                problems[node] = SetupError(f"It differs from this machine: {changes[0]}.")
        started = [node for node in starting if node not in problems]
        for node in started:
            if changes := differences(_usual_simulator(started), node.info.simulator, "simulator"):
                problems[node] = SetupError(f"It differs from most other nodes: {changes[0]}.")
        return problems

    def _number_slots(self, opening: dict[_Node, Any]) -> dict[int, tuple[_Node, int]]:
        """Map each usable slot of the cluster to its node and to its slot on that node."""
        slots: dict[int, tuple[_Node, int]] = {}
        problems = {}
        for node, usable in opening.items():
            first = sum(other.info.workers for other in self._nodes[: self._nodes.index(node)])
            try:
                slots |= {first + slot: (node, slot) for slot in range(self._get(usable))}
            except (InputError, MachineryError) as error:
                problems[node] = error
        for node, problem in problems.items():
            if not slots and isinstance(problem, InputError):
                raise InputError(f"No node can open the policy. On {node.name}: {problem}")
            node.drop(problem)
        return slots

    def _get(self, reference: Any, timeout: float | None = None) -> Any:
        with _translating_errors():
            return self._ray.get(reference, timeout=timeout)


class _RayPolicy:
    def __init__(self, policy_id: str, slots: dict[int, tuple[_Node, int]]) -> None:
        self._id = policy_id
        self._slots = slots

    @property
    def slots(self) -> list[int]:
        return [slot for slot, (node, _) in self._slots.items() if not node.lost]

    async def play(self, slot: int, attempt: Attempt) -> tuple[Outcome, Recording]:
        node, node_slot = self._slots[slot]
        try:
            with _translating_errors():
                outcome, recording = await node.actor.play.remote(self._id, node_slot, attempt)
        except _NodeLostError as error:
            node.drop(error)
            raise
        except asyncio.CancelledError:
            # The worker must really be free before it gets another policy's episode.
            with suppress(MachineryError), _translating_errors():
                await node.actor.cancel_episodes.remote(self._id)
            raise
        return outcome, recording


def _usual_simulator(nodes: Sequence[_Node]) -> dict[str, Any]:
    """The simulator that most workers have. Ties do not depend on the order of Ray's nodes."""
    workers = Counter(str(node.info.simulator) for node in nodes for _ in range(node.info.workers))
    return max((node.info.simulator for node in nodes), key=lambda s: (workers[str(s)], str(s)))


@contextmanager
def _translating_errors() -> Iterator[None]:
    """Raise our own errors as the node raised them, and Ray's errors as faults."""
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
        raise _NodeLostError(f"The node was lost ({one_line(error)}).") from error


@contextmanager
def _connected(address: str) -> Iterator[Any]:
    try:
        import ray
    except ImportError as error:
        raise SetupError("cluster= needs Ray. In the clone, run: pip install '.[ray]'") from error
    if ray.is_initialized():  # The calling program owns this connection, so leave it open.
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
            "with `ray start`, and run this command on one of its nodes."
        ) from error
    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, on_terminate)  # Ray's handler exits without a message.
    try:
        yield ray
    finally:
        ray.shutdown()
