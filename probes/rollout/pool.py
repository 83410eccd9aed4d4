"""The workers on this machine, and the one renderer that they all use."""

import logging
import os
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from probes.envs import InputError, Protocol, SetupError, find_benchmark
from probes.errors import MachineryError
from probes.rollout.worker import Worker

log = logging.getLogger(__name__)

_FIRST_WORKER_TRIES = 3


@dataclass(frozen=True)
class PoolOptions:
    """`timeout` is the seconds after which a silent worker counts as hung."""

    workers: int
    timeout: float
    python: str | None = None
    renderer: str | None = None


class LocalPool:
    """A fixed number of slots, whose workers start on first use and are replaced when lost."""

    def __init__(self, protocol: Protocol, options: PoolOptions) -> None:
        self.size = options.workers
        self._benchmark = find_benchmark(protocol.benchmark)
        self._protocol = protocol
        self._options = options
        self._python = options.python or sys.executable
        self._workers: dict[int, Worker] = {}
        self._environment: Mapping[str, str] | None = None
        self._description: dict[str, Any] | None = None
        known = (*self._benchmark.renderers, *self._benchmark.other_renderers)
        if options.renderer is not None and options.renderer not in known:
            raise InputError.unknown("renderer", options.renderer, known)

    def prepare(self) -> None:
        """Get what workers need. This may download, so it must not run on the event loop."""
        if self._environment is None:
            if self._options.python is None:
                self._benchmark.require_installed()
            self._environment = self._benchmark.fetch_assets()
            if caveat := self._benchmark.caveat:
                log.warning("%s: %s. Try `manipaudit doctor` on it.", self._benchmark.name, caveat)

    async def describe(self) -> dict[str, Any]:
        """The simulator's packages and renderer. The first call chooses the renderer for good."""
        if self._description is None:
            self._description = await self._choose_renderer()
        return self._description

    async def worker(self, slot: int) -> Worker:
        description = await self.describe()
        if slot not in self._workers or self._workers[slot].stopped:
            try:
                found = await self._open(slot, description["renderer"]["backend"])
            except SetupError as error:  # The first had all it needs, so this is a passing lack.
                raise MachineryError(f"A new worker could not start. {error}") from error
            if found != description:
                self._workers[slot].stop()
                raise MachineryError(f"A new worker has {found}, but the first had {description}.")
        return self._workers[slot]

    def close(self) -> None:
        for worker in self._workers.values():
            worker.stop()

    async def _choose_renderer(self) -> dict[str, Any]:
        offered = self._benchmark.renderers
        # A renderer that the user asked for is never swapped for another.
        asked = self._options.renderer or os.environ.get("MUJOCO_GL", "").lower()
        problems: list[str] = []
        for renderer in [asked] if self._options.renderer or asked in offered else offered:
            try:
                description = await self._open_first(renderer)
            except SetupError as error:
                problems.append(str(error))
                continue
            if problems:
                log.warning("Rendering with %s, not %s. %s", renderer, offered[0], problems[0])
            return description
        raise SetupError("\n".join(dict.fromkeys(problems)))

    async def _open_first(self, renderer: str) -> dict[str, Any]:
        """One chance death must not decide the renderer."""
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
        self._workers[slot] = Worker(self._python, self._environment, self._options.timeout)
        description: dict[str, Any] = await self._workers[slot].call(
            "open",
            benchmark=self._protocol.benchmark,
            overrides=self._protocol.overrides,
            bridge=self._protocol.setup.get("bridge"),
            renderer=renderer,
        )
        return description
