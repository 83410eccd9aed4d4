"""Worker processes on this machine, each holding one simulator."""

import asyncio
import contextlib
import os
import signal
import socket
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from typing import Any

from probes.envs import BOOT_SCRIPT, InputError, Protocol, SetupError, find_benchmark, wire
from probes.errors import MachineryError

# Workers share out the cores between them, so threads inside one would only fight.
_ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "LP_NUM_THREADS": "0"}
_LOG_TAIL_BYTES = 2000


@dataclass(frozen=True)
class PoolOptions:
    """`timeout` is the seconds after which a silent worker counts as hung."""

    workers: int
    timeout: float
    python: str | None = None
    renderer: str | None = None


class Worker:
    """One worker process. Any call that does not end well leaves it stopped."""

    def __init__(self, options: PoolOptions) -> None:
        self._timeout = options.timeout
        self._socket, theirs = socket.socketpair()
        self._socket.setblocking(False)
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self.stopped = False
        with theirs:
            try:
                self._process = subprocess.Popen(
                    [options.python or sys.executable, BOOT_SCRIPT, str(theirs.fileno())],
                    pass_fds=[theirs.fileno()],
                    stdin=subprocess.DEVNULL,
                    stdout=self._log,
                    stderr=self._log,
                    env={**os.environ, **_ONE_THREAD},
                    start_new_session=True,  # Ctrl-C goes to the engine alone, which cleans up.
                )
            except OSError as error:
                self._socket.close()
                self._log.close()
                raise MachineryError(f"A worker could not start: {error}") from error

    async def call(self, method: str, **arguments: Any) -> Any:
        """Call a method of the worker's simulator."""
        try:
            kind, value = await self._exchange([method, arguments])
            if kind == "setup":
                raise SetupError(value)
            if kind == "fault":
                raise MachineryError(f"The worker raised an error:\n{value}")
        except BaseException:
            self.stop()
            raise
        return value

    def stop(self) -> None:
        """A worker holds nothing worth saving, so this need not be polite."""
        if not self.stopped:
            self._kill()
            self._socket.close()
            self._log.close()
            self.stopped = True

    async def _exchange(self, message: Any) -> Any:
        try:
            async with asyncio.timeout(self._timeout):
                await asyncio.get_running_loop().sock_sendall(self._socket, wire.encode(message))
                (length,) = wire.HEADER.unpack(await self._read(wire.HEADER.size))
                return wire.decode(await self._read(length))
        except TimeoutError:
            raise MachineryError(f"The worker was silent for {self._timeout:g} s.") from None
        except ConnectionError:
            raise MachineryError(self._describe_death()) from None

    async def _read(self, length: int) -> bytearray:
        data = bytearray(length)
        rest = memoryview(data)
        while rest:
            received = await asyncio.get_running_loop().sock_recv_into(self._socket, rest)
            if not received:
                raise ConnectionResetError
            rest = rest[received:]
        return data

    def _describe_death(self) -> str:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(1)  # Its socket closes a moment before it has an exit status.
        status = self._kill()
        cause = signal.strsignal(-status) if status < 0 else f"exit status {status}"
        self._log.seek(max(0, os.fstat(self._log.fileno()).st_size - _LOG_TAIL_BYTES))
        output = self._log.read().decode(errors="replace").strip()
        return f"The worker died ({cause})." + (f" Its last output:\n{output}" if output else "")

    def _kill(self) -> int:
        # The whole group, as `benchmark.python` may be a script that starts the interpreter.
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)
        return self._process.wait()


class LocalPool:
    """A fixed number of slots, whose workers start on first use and are replaced when lost."""

    def __init__(self, protocol: Protocol, options: PoolOptions) -> None:
        self.size = options.workers
        self._protocol = protocol
        self._options = options
        self._workers: dict[int, Worker] = {}
        self._description: dict[str, Any] | None = None

    async def describe(self) -> dict[str, Any]:
        """The simulator's packages and renderer. The first call chooses the renderer for good."""
        if self._description is None:
            self._description = await self._open_first()
        return self._description

    async def worker(self, slot: int) -> Worker:
        description = await self.describe()
        if slot not in self._workers or self._workers[slot].stopped:
            found = await self._open(slot, description["renderer"]["backend"])
            if found != description:
                self._workers[slot].stop()
                raise MachineryError(f"A new worker has {found}, but the first had {description}.")
        return self._workers[slot]

    def close(self) -> None:
        for worker in self._workers.values():
            worker.stop()

    async def _open_first(self) -> dict[str, Any]:
        offered = find_benchmark(self._protocol.benchmark).renderers
        wanted = self._options.renderer
        if wanted is not None and wanted not in offered:
            raise InputError.unknown("renderer", wanted, offered)
        # A renderer that the user asked for is never swapped for another.
        asked = wanted or os.environ.get("MUJOCO_GL", "").lower()
        problems = []
        for renderer in [asked] if asked in offered else offered:
            try:
                return await self._open(0, renderer)
            except SetupError as error:
                problems.append(str(error))
            except MachineryError as error:
                problems.append(
                    f"{self._options.python or sys.executable} cannot run the simulator. It needs "
                    f"Python 3.10 or later, numpy, msgpack and the simulator. {error}"
                )
        raise SetupError("\n".join(dict.fromkeys(problems)))

    async def _open(self, slot: int, renderer: str) -> dict[str, Any]:
        self._workers[slot] = Worker(self._options)
        description: dict[str, Any] = await self._workers[slot].call(
            "open",
            benchmark=self._protocol.benchmark,
            overrides=self._protocol.overrides,
            renderer=renderer,
        )
        return description
