"""The Ray actor on each node. It holds a local pool, and its own replicas of each open policy."""

import asyncio
import os
from collections import defaultdict
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from probes.envs import Protocol, find_benchmark
from probes.records.outcome import Outcome
from probes.rollout.local import LocalPool
from probes.rollout.play import Attempt, Recording
from probes.rollout.pool import OpenPolicy, PoolOptions, ReplicaFactory
from probes.system.gpus import gpu_models
from probes.system.machine import Machine, default_workers, describe_machine


@dataclass(frozen=True)
class NodeInfo:
    machine: Machine
    workers: int
    simulator: dict[str, Any]  # As `Pool.describe` gives it.


class NodeActor:
    def __init__(self) -> None:
        self._policies: dict[str, tuple[OpenPolicy, ExitStack]] = {}
        self._playing: dict[str, set[asyncio.Task[Any]]] = defaultdict(set)

    async def start(
        self,
        protocol: Protocol,
        options: PoolOptions,
        cores: int,
        folder: str,
        assets: Mapping[str, str],
    ) -> NodeInfo:
        """`folder` is the command's working directory. `assets` are its environment variables
        that point to simulator assets; a variable that is already set on the node wins.
        """
        with suppress(OSError):
            os.chdir(folder)
        for variable, path in assets.items():
            if Path(path).exists():
                os.environ.setdefault(variable, path)
        allowed = default_workers(find_benchmark(protocol.benchmark).worker_bytes)
        workers = options.workers or min(cores, allowed)
        self._pool = LocalPool(protocol, replace(options, workers=workers))
        await asyncio.to_thread(self._pool.prepare)
        simulator = await self._pool.describe()
        return NodeInfo(describe_machine(", ".join(gpu_models()) or None), workers, simulator)

    async def call(self, method: str, arguments: dict[str, Any]) -> Any:
        return await self._pool.call(method, **arguments)

    async def open_policy(self, policy_id: str, factory: ReplicaFactory) -> int:
        """Returns how many workers the policy can keep busy."""
        stack = ExitStack()
        policy = await asyncio.to_thread(
            lambda: stack.enter_context(self._pool.open_policy(factory(), factory))
        )
        self._policies[policy_id] = policy, stack
        return len(policy.slots)

    async def play(self, policy_id: str, slot: int, attempt: Attempt) -> tuple[Outcome, Recording]:
        policy, _ = self._policies[policy_id]
        task = asyncio.create_task(policy.play(slot, attempt))
        self._playing[policy_id].add(task)
        task.add_done_callback(self._playing[policy_id].discard)
        return await task

    async def cancel_episodes(self, policy_id: str) -> None:
        tasks = self._playing.pop(policy_id, set())
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def close_policy(self, policy_id: str) -> None:
        await self.cancel_episodes(policy_id)
        if policy_id in self._policies:
            _, stack = self._policies.pop(policy_id)
            await asyncio.to_thread(stack.close)
