"""The blocking interface to the rollout engine. Its workers can be reused by many policies."""

import logging
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, wait
from contextlib import AbstractContextManager, contextmanager
from typing import Any, Self

from probes.envs import Episode, Observation, Progress, Protocol, find_benchmark
from probes.policies.ablation import Ablation
from probes.policies.base import Policy
from probes.policies.conversion import Conversion
from probes.rollout.local import LocalPool
from probes.rollout.plan import Plan
from probes.rollout.pool import OpenPolicy, Pool, PoolOptions, ReplicaFactory
from probes.rollout.ray_pool import RayPool
from probes.rollout.scheduler import Job, ResultWriter, Scheduler
from probes.system.event_loop import BackgroundLoop

log = logging.getLogger(__name__)


class Engine:
    """Use it in a `with` block. Workers start when needed, and none outlives the block."""

    def __init__(self, protocol: Protocol, options: PoolOptions) -> None:
        self.options = options
        self._pool: Pool = (RayPool if options.cluster else LocalPool)(protocol, options)
        self._scheduler = Scheduler()
        self._has_announced = False
        self._checked: set[tuple[str, str, int]] = set()

    def __enter__(self) -> Self:
        self._loop = BackgroundLoop("engine")
        return self

    def __exit__(self, *_: object) -> None:
        self._loop.close()
        self._pool.close()

    @property
    def pool(self) -> Pool:
        self._pool.prepare()
        return self._pool

    def describe(self) -> dict[str, Any]:
        """The `packages` and `renderer` that the simulator reports."""
        return self._loop.submit(self.pool.describe()).result()

    def announce(self, device: str | None) -> None:
        """Log the renderer and the policy's device, the first time that this is called."""
        if not self._has_announced:
            self._has_announced, renderer = True, self.describe()["renderer"]
            policy = f" The policy runs on {device}." if device else ""
            log.info("Rendering with %s on %s.%s", renderer["backend"], renderer["device"], policy)

    def check_scene(self) -> list[str]:
        """The ways in which a known scene differs from its reference."""
        return list(self.call("check_scene"))

    def require_files(self, plan: Plan) -> None:
        """Refuse a plan whose starts lack a file. Check each plan before any episode plays."""
        if plan.split == "test" and find_benchmark(plan.protocol.benchmark).perturbations:
            for start in [(plan.condition, *item) for item in plan.counts.items()]:
                if start not in self._checked:
                    self.call("require_files", condition=start[0], task=start[1], episodes=start[2])
                    self._checked.add(start)

    def first_observation(self, episode: Episode, cameras: Sequence[str]) -> Observation:
        progress: Progress = self.call("start", episode=episode, cameras=list(cameras))
        assert progress.observation is not None
        return progress.observation

    def call(self, method: str, **arguments: Any) -> Any:
        """Call a method of the first worker's simulator."""
        return self._loop.submit(self.pool.call(method, **arguments)).result()

    def run(
        self,
        episodes: Sequence[Episode],
        replicas: Sequence[Policy],
        writer: ResultWriter,
        ablation: Ablation | None = None,
    ) -> None:
        """Play `episodes` with one or more replicas of a policy, and give `writer` the results."""
        with (
            self.open_policy(replicas) as policy,
            self.playing(policy, episodes, writer, ablation=ablation) as done,
        ):
            done.result()

    def open_policy(
        self, replicas: Sequence[Policy], factory: ReplicaFactory | None = None
    ) -> AbstractContextManager[OpenPolicy]:
        """Load a policy. A cluster's nodes build it with `factory`, or else get it pickled."""
        return self.pool.open_policy(replicas, factory or (lambda: replicas))

    @contextmanager
    def playing(
        self,
        policy: OpenPolicy,
        episodes: Sequence[Episode],
        writer: ResultWriter,
        conversion: Conversion | None = None,
        ablation: Ablation | None = None,
    ) -> Iterator[Future[None]]:
        """Play in the background until the block ends. Earlier jobs get the workers first."""
        self.describe()  # A simulator that cannot start at all is a setup error, not a fault.
        job = Job(policy, episodes, writer, conversion, ablation)
        done = self._loop.submit(self._scheduler.run(job))
        try:
            yield done
        finally:
            self._loop.call_soon(job.end)
            wait([done])


def require_variants(plans: Sequence[Plan], options: PoolOptions) -> None:
    """Refuse a robustness benchmark's plans that lack a file, before any long work begins."""
    if plans and find_benchmark(plans[0].protocol.benchmark).perturbations:
        with Engine(plans[0].protocol, options) as engine:
            for plan in plans:
                engine.require_files(plan)
