"""The engine's blocking face: workers that outlive a policy, and an event loop to drive them."""

import asyncio
import threading
from collections.abc import Coroutine, Iterator, Sequence
from concurrent.futures import Future, wait
from contextlib import AbstractContextManager, contextmanager
from typing import Any, Self, TypeVar

from probes.envs import Episode, Observation, Progress, Protocol
from probes.policies.base import Policy
from probes.rollout.local import LocalPool
from probes.rollout.pool import Copy, Host, Pool, PoolOptions
from probes.rollout.ray_pool import RayPool
from probes.rollout.scheduler import Job, Ledger, Scheduler

T = TypeVar("T")


class Engine:
    """Use it in a `with` block. Workers start when needed, and none outlives the block."""

    def __init__(self, protocol: Protocol, options: PoolOptions) -> None:
        self.options = options
        self._pool: Pool = (RayPool if options.cluster else LocalPool)(protocol, options)
        self._scheduler = Scheduler()

    def __enter__(self) -> Self:
        # The loop has its own thread because a notebook's main thread already runs one.
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="engine", daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._wait_for(_cancel_other_tasks())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._pool.close()
        self._loop.close()

    @property
    def pool(self) -> Pool:
        self._pool.prepare()
        return self._pool

    def describe(self) -> dict[str, Any]:
        """The simulator's `packages` and `renderer`."""
        return self._wait_for(self.pool.describe())

    def check_scene(self) -> list[str]:
        """How a known scene differs from its reference."""
        return list(self.call("check_scene"))

    def first_observation(self, episode: Episode, cameras: Sequence[str]) -> Observation:
        progress: Progress = self.call("start", episode=episode, cameras=list(cameras))
        assert progress.observation is not None
        return progress.observation

    def call(self, method: str, **arguments: Any) -> Any:
        """Call a method of the first worker's simulator."""
        return self._wait_for(self.pool.call(method, **arguments))

    def run(self, episodes: Sequence[Episode], replicas: Sequence[Policy], ledger: Ledger) -> None:
        """Play `episodes` with one or more copies of a policy, and enter them in `ledger`."""
        with self.hosting(replicas) as host, self.playing(host, episodes, ledger) as played:
            played.result()

    def hosting(
        self, replicas: Sequence[Policy], copy: Copy | None = None
    ) -> AbstractContextManager[Host]:
        """Open a policy beside the workers. Without `copy`, a cluster's nodes get it pickled."""
        return self.pool.hosting(replicas, copy or (lambda: replicas))

    @contextmanager
    def playing(
        self, host: Host, episodes: Sequence[Episode], ledger: Ledger
    ) -> Iterator[Future[None]]:
        """Play in the background, after any earlier runs. Leaving the block stops it."""
        self.describe()
        job = Job(host, episodes, ledger)
        played = asyncio.run_coroutine_threadsafe(self._scheduler.run(job), self._loop)
        try:
            yield played
        finally:
            self._loop.call_soon_threadsafe(job.end)
            wait([played])

    def _wait_for(self, work: Coroutine[Any, Any, T]) -> T:
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()


async def _cancel_other_tasks() -> None:
    tasks = asyncio.all_tasks() - {asyncio.current_task()}
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)
