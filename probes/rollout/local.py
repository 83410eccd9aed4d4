"""The pool of workers on this machine. All of them use the same renderer."""

import logging
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import cache
from typing import Any

from probes.envs import InputError, Protocol, SetupError, find_benchmark
from probes.policies.base import Policy
from probes.policies.users_code import is_users, opened
from probes.records.outcome import Outcome
from probes.rollout.extra_workers import ExtraWorkers
from probes.rollout.play import Attempt, Recording, play
from probes.rollout.pool import PoolOptions, ReplicaFactory
from probes.rollout.replica import Replica
from probes.rollout.replica_assignment import ReplicaAssigner
from probes.rollout.worker import Worker
from probes.system.errors import MachineryError
from probes.system.gpus import has_visible_gpu, visible_gpus
from probes.system.machine import default_workers, room_on_gpus, usable_cores, usable_memory

log = logging.getLogger(__name__)

_FIRST_WORKER_TRIES = 3
# If the user has set one of these, we do not assign GPUs to the workers.
_EGL_VARIABLES = {"MUJOCO_EGL_DEVICE_ID", "EGL_VISIBLE_DEVICES"}
_GPU_BACKENDS = ("egl", "osmesa", "vulkan")  # OSMesa is tried only where EGL has failed.


class LocalPool:
    """Numbered slots, whose workers start on first use and are replaced when lost."""

    nodes = None

    def __init__(self, protocol: Protocol, options: PoolOptions) -> None:
        self._benchmark = find_benchmark(protocol.benchmark)
        gpus = visible_gpus() if options.gpu is None else visible_gpus()[options.gpu :][:1]
        self._gpus = [] if _EGL_VARIABLES & os.environ.keys() else gpus
        self._filled_gpus = self._gpus or gpus[:1]  # The user's own choice is one GPU.
        self.size = options.workers or default_workers(
            self._benchmark.worker_bytes, self._filled_gpus
        )
        # Scenes may take half of the spare memory. The policy and other programs need the rest.
        spare = (usable_memory() // self.size - self._benchmark.worker_bytes) // 2
        self._spare_bytes = max(0, spare) if options.revisits else 0
        self.protocol = protocol
        self._options = options
        self._python = options.python or sys.executable
        self._workers: dict[int, Worker] = {}
        self._environment: Mapping[str, str] | None = None
        self._description: dict[str, Any] | None = None
        known = (*self._benchmark.renderers, *self._benchmark.other_renderers)
        if options.renderer is not None and options.renderer not in known:
            raise InputError.unknown("renderer", options.renderer, known)

    def prepare(self) -> None:
        if self._environment is None:
            if self._options.python is None:
                self._benchmark.require_installed()
            self._environment = self._benchmark.fetch_assets()
            if caveat := self._benchmark.caveat:
                log.warning("%s: %s. Try `manipaudit doctor` on it.", self._benchmark.name, caveat)

    @contextmanager
    def open_policy(
        self, replicas: Sequence[Policy], factory: ReplicaFactory
    ) -> Iterator["_LocalPolicy"]:
        with ExitStack() as stack:
            running, extra = [], None
            for policy in replicas:
                stack.enter_context(opened(policy))
                # Our own policies pad their batches to be exact. A user's cannot be asked to.
                batches = not (self._options.exact and is_users(policy))
                running.append(stack.enter_context(closing(Replica(policy, batches))))
            if self._options.workers is None and batches:
                extra = ExtraWorkers(self.size, usable_cores(), replicas[0], self._room)
            yield _LocalPolicy(self, ReplicaAssigner(running), extra)

    async def call(self, method: str, **arguments: Any) -> Any:
        return await (await self.worker(0)).call(method, **arguments)

    async def describe(self) -> dict[str, Any]:
        """The first call chooses the renderer, which then never changes."""
        if self._description is None:
            self._description = await self._choose_renderer()
        return self._description

    async def worker(self, slot: int) -> Worker:
        description = await self.describe()
        while slot not in self._workers or self._workers[slot].stopped:
            gpu = self._gpu_of(slot)
            try:
                reported = await self._open(slot, description["renderer"]["backend"])
            except SetupError as error:  # The first worker started, so this may be temporary.
                raise MachineryError(f"A new worker could not start. {error}") from error
            if reported != description:
                self._workers[slot].stop()
                problem = f"A new worker reports {reported}, but the first reported {description}."
                if gpu == self._gpu_of(0):
                    raise MachineryError(problem)
                if gpu in self._gpus:
                    log.warning("GPU %s will not be used for rendering. %s", gpu, problem)
                    self._gpus.remove(gpu)
        return self._workers[slot]

    def close(self) -> None:
        for worker in self._workers.values():
            worker.stop()

    def _room(self) -> int:
        """How many more workers fit in half of the free memory, once each has cached its scenes."""
        each = self._benchmark.worker_bytes
        on_host = usable_memory() // 2 // (each + self._spare_bytes)
        return min(on_host, room_on_gpus(each, self._filled_gpus))

    def _gpu_of(self, slot: int) -> str | None:
        return self._gpus[slot % len(self._gpus)] if self._gpus else None

    async def _choose_renderer(self) -> dict[str, Any]:
        offered = self._benchmark.renderers
        # A renderer that the user asked for is never swapped for another.
        requested = self._options.renderer or os.environ.get("MUJOCO_GL", "").lower()
        problems: list[str] = []
        is_fixed = self._options.renderer or requested in offered
        for renderer in [requested] if is_fixed else offered:
            try:
                description = await self._open_first(renderer)
            except SetupError as error:
                problems.append(str(error))
                continue
            if problems:
                log.warning("Rendering with %s, not %s. %s", renderer, offered[0], problems[0])
            used = description["renderer"]
            if used.get("software") and used["backend"] in _GPU_BACKENDS and requested != "osmesa":
                _warn_if_a_gpu_is_unused(used["device"])
            return description
        raise SetupError("\n".join(dict.fromkeys(problems)))

    async def _open_first(self, renderer: str) -> dict[str, Any]:
        """Try several times, so that one random crash does not rule out a renderer."""
        for _ in range(_FIRST_WORKER_TRIES):
            try:
                return await self._open(0, renderer)
            except MachineryError as error:
                problem = str(error)
        raise SetupError(
            f"{self._python} cannot run the simulator. It needs Python 3.10 or later, numpy, "
            f"msgpack and the simulator. {problem}"
        )

    async def _open(self, slot: int, renderer: str) -> dict[str, Any]:
        assert self._environment is not None, "the pool was not prepared"
        environment = dict(self._environment)
        if gpu := self._gpu_of(slot):
            environment["CUDA_VISIBLE_DEVICES"] = gpu
        self._workers[slot] = Worker(self._python, environment, self._options.timeout)
        description: dict[str, Any] = await self._workers[slot].call(
            "open",
            benchmark=self.protocol.benchmark,
            overrides=self.protocol.overrides,
            bridge=self.protocol.setup.get("bridge"),
            renderer=renderer,
            spare_bytes=self._spare_bytes,
            frames=self._workers[slot].frames,
        )
        return description


@cache
def _warn_if_a_gpu_is_unused(device: str) -> None:
    if has_visible_gpu():
        log.warning(
            "This machine has a GPU, but frames are drawn in software, by %s. That is slow. The "
            "GPU may lack its graphics driver, or be split by MIG. Run `manipaudit doctor`.",
            device,
        )


class _LocalPolicy:
    def __init__(
        self, pool: LocalPool, replicas: ReplicaAssigner, extra: ExtraWorkers | None
    ) -> None:
        self._pool = pool
        self._replicas = replicas
        self._extra = extra

    @property
    def slots(self) -> range:
        return range(
            self._replicas.usable_workers(self._extra.count if self._extra else self._pool.size)
        )

    async def play(self, slot: int, attempt: Attempt) -> tuple[Outcome, Recording]:
        worker = await self._pool.worker(slot)
        async with self._replicas.assign(attempt.is_retry) as replica:
            outcome = await play(attempt, self._pool.protocol, worker, replica)
        if self._extra:
            self._extra.add(outcome)
        return outcome, attempt.recording
