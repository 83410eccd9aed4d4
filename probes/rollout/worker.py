"""The engine's handle on one worker process."""

import asyncio
import contextlib
import fcntl
import os
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from typing import Any

from probes.envs import BOOT_SCRIPT, SetupError, wire
from probes.system.errors import MachineryError
from probes.system.forks import withheld_from_forks

# There is a worker for each core, so more threads in a worker would only compete.
_ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "LP_NUM_THREADS": "0"}
_LOG_TAIL_BYTES = 2000


class Worker:
    """One worker process. It is stopped by any call that fails or is cancelled."""

    def __init__(self, python: str, environment: Mapping[str, str], timeout: float) -> None:
        self._timeout = timeout
        self.stopped = False
        try:
            with contextlib.ExitStack() as ours, contextlib.ExitStack() as theirs:
                self._log = ours.enter_context(tempfile.TemporaryFile())
                self.frames = _open_shared_memory()
                ours.callback(os.close, self.frames)
                self._socket, their_socket = socket.socketpair()
                ours.enter_context(self._socket).setblocking(False)
                theirs.enter_context(their_socket)
                lifeline, our_end = os.pipe()
                ours.callback(os.close, our_end)
                ours.enter_context(withheld_from_forks(our_end))
                theirs.callback(os.close, lifeline)
                self._process = subprocess.Popen(
                    [python, BOOT_SCRIPT, str(their_socket.fileno())],
                    pass_fds=[their_socket.fileno(), lifeline, self.frames],
                    stdin=subprocess.DEVNULL,
                    stdout=self._log,
                    stderr=self._log,
                    env={**os.environ, **_ONE_THREAD, **environment},
                    start_new_session=True,  # Ctrl-C goes to the engine alone, which cleans up.
                )
                _kill_on_hang_up(lifeline, self._process.pid)
                self._resources = ours.pop_all()
        except OSError as error:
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
        """Kill the process. It has no state worth saving."""
        if not self.stopped:
            self._kill()
            self._resources.close()
            self.stopped = True

    async def _exchange(self, message: Any) -> Any:
        try:
            async with asyncio.timeout(self._timeout):
                await asyncio.get_running_loop().sock_sendall(self._socket, wire.encode(message))
                (length,) = wire.HEADER.unpack(await self._read(wire.HEADER.size))
                return wire.decode(await self._read(length), self.frames)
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


def _open_shared_memory() -> int:
    """Anonymous memory for frames: a kill leaves nothing behind, and /dev/shm sets no limit."""
    if hasattr(os, "memfd_create"):  # conda-forge builds Python for an older C library.
        return os.memfd_create("frames")
    with tempfile.TemporaryFile() as file:
        return os.dup(file.fileno())


def _kill_on_hang_up(pipe: int, group: int) -> None:
    """Have the kernel kill a process group when the writing end of `pipe` closes.

    That happens however the engine dies. A worker that hangs in native code would never notice its
    socket closing.
    """
    if sys.platform == "linux":
        fcntl.fcntl(pipe, fcntl.F_SETOWN, -group)
        fcntl.fcntl(pipe, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(pipe, fcntl.F_SETFL, os.O_ASYNC)
