"""The engine's blocking face: workers that outlive a policy, and an event loop to drive them."""

import asyncio
import threading
from collections.abc import Callable, Coroutine, Sequence
from contextlib import ExitStack
from typing import Any, Self, TypeVar

from probes.envs import Episode, Observation, Progress, Protocol
from probes.policies.base import Policy
from probes.rollout.pool import LocalPool, PoolOptions
from probes.rollout.replica import Replica
from probes.rollout.scheduler import Ledger, Scheduler

T = TypeVar("T")


class Engine:
    """Use it in a `with` block. Workers start when needed, and none outlives the block."""

    def __init__(self, protocol: Protocol, options: PoolOptions) -> None:
        self.options = options
        self._protocol = protocol
        self._pool = LocalPool(protocol, options)

    def __enter__(self) -> Self:
        # The loop has its own thread because a notebook's main thread already runs one.
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="engine", daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._pool.close()
        self._loop.close()

    def describe(self) -> dict[str, Any]:
        """The simulator's `packages` and `renderer`."""
        return self._wait_for(self._pool.describe)

    def check_scene(self) -> list[str]:
        """How a known scene differs from its reference."""
        return list(self.call("check_scene"))

    def first_observation(self, episode: Episode, cameras: Sequence[str]) -> Observation:
        progress: Progress = self.call("start", episode=episode, cameras=list(cameras))
        assert progress.observation is not None
        return progress.observation

    def run(self, episodes: Sequence[Episode], replicas: Sequence[Policy], ledger: Ledger) -> None:
        """Play `episodes` with one or more open copies of a policy, and enter them in `ledger`."""
        with ExitStack() as stack:
            threads = [Replica(policy) for policy in replicas]
            for replica in threads:
                stack.callback(replica.close)
            scheduler = Scheduler(self._protocol, self._pool, threads, ledger)
            self._wait_for(lambda: scheduler.run(episodes))

    def call(self, method: str, **arguments: Any) -> Any:
        """Call a method of the first worker's simulator."""

        async def call() -> Any:
            return await (await self._pool.worker(0)).call(method, **arguments)

        return self._wait_for(call)

    def _wait_for(self, work: Callable[[], Coroutine[Any, Any, T]]) -> T:
        self._pool.prepare()
        try:
            return asyncio.run_coroutine_threadsafe(work(), self._loop).result()
        except KeyboardInterrupt:
            # Nothing may still write to the ledger once the caller lets go of its lock.
            asyncio.run_coroutine_threadsafe(_cancel_other_tasks(), self._loop).result()
            raise


async def _cancel_other_tasks() -> None:
    tasks = asyncio.all_tasks() - {asyncio.current_task()}
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)
