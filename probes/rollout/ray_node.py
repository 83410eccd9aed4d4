"""The Ray actor on each node: a local pool, and beside it a copy of each policy."""

import asyncio
import os
from collections import defaultdict
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from probes.envs import Protocol, find_benchmark
from probes.records.outcome import Outcome
from probes.rollout.local import LocalPool
from probes.rollout.play import Recording
from probes.rollout.pool import Copy, Host, PoolOptions, Try
from probes.system.machine import default_workers, describe_machine, gpu_models


class Node:
    def __init__(self) -> None:
        self._hosts: dict[str, tuple[Host, ExitStack]] = {}
        self._playing: dict[str, set[asyncio.Task[Any]]] = defaultdict(set)

    async def start(
        self,
        protocol: Protocol,
        options: PoolOptions,
        cores: int,
        folder: str,
        assets: Mapping[str, str],
    ) -> dict[str, Any]:
        """`folder` and `assets` are the command's. The node's own variables overrule the latter."""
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
        machine = describe_machine(", ".join(gpu_models()) or None)
        return {**machine, "workers": workers, "simulator": simulator}

    async def call(self, method: str, arguments: dict[str, Any]) -> Any:
        return await self._pool.call(method, **arguments)

    async def host(self, name: str, copy: Copy) -> int:
        """How many workers the policy can keep busy."""
        stack = ExitStack()
        host = await asyncio.to_thread(
            lambda: stack.enter_context(self._pool.hosting(copy(), copy))
        )
        self._hosts[name] = host, stack
        return len(host.slots)

    async def play(self, name: str, slot: int, attempt: Try) -> tuple[Outcome, Recording]:
        task = asyncio.create_task(self._hosts[name][0].play(slot, attempt))
        self._playing[name].add(task)
        task.add_done_callback(self._playing[name].discard)
        return await task

    async def stop(self, name: str) -> None:
        """End the policy's episodes, whose workers another may then have."""
        tasks = self._playing.pop(name, set())
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def release(self, name: str) -> None:
        await self.stop(name)
        if name in self._hosts:
            await asyncio.to_thread(self._hosts.pop(name)[1].close)
