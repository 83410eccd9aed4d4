"""Serves a benchmark's episodes to agents. To the engine it is a policy whose clients reply.

Messages are JSON. See docs/serving.md.
"""

import asyncio
import json
import logging
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field, ValidationError
from websockets.asyncio.server import ServerConnection
from websockets.exceptions import ConnectionClosed
from websockets.protocol import State

from probes.envs import Protocol, Task
from probes.policies.base import Policy, Reply, Request
from probes.policies.foreign.listener import Listener
from probes.policies.replies import PolicyError, ReplyInfo, checked_chunk
from probes.records.interaction import as_json
from probes.system.errors import first_problem
from probes.system.files import plain

log = logging.getLogger(__name__)

VERSION = 1
MAX_MESSAGE_BYTES = 2**20

_GRACE_SECONDS = 5
_STOPPED = {"type": "error", "error": "The service stopped before its plan was done."}
_HELLO_KEYS = ("benchmark", "cameras", "proprioception", "action_space", "control_hz")


class _Answer(ReplyInfo):
    model_config = ConfigDict(strict=True)

    type: Literal["act", "give_up"]
    actions: list[list[float]] | None = None
    decisions: Annotated[int, Field(ge=0, le=10**9)] | None = 1


@dataclass
class _Client:
    """A client that asked for an episode. When that ends, `released` gets the error, or None."""

    connection: ServerConnection
    released: asyncio.Future[str | None] = field(default_factory=asyncio.Future)

    def release(self, error: str | None = None) -> None:
        if not self.released.done():
            self.released.set_result(error)


class AgentService(Policy):
    """An episode waits for a client without a timeout. That client then has one attempt at it."""

    max_batch = 256
    one_try = True  # Otherwise a client could get a second attempt by crashing the simulator.

    def __init__(self, host: str, port: int, timeout: float, is_done: Callable[[], bool]) -> None:
        """`is_done` tells whether every episode has its outcome."""
        self._listener = Listener(self._handle, host, port, MAX_MESSAGE_BYTES)
        self._reply_timeout = timeout
        self._waiting: asyncio.Queue[_Client] = asyncio.Queue()
        self._playing: dict[str, _Client] = {}
        self._replies: dict[str, Future[Reply]] = {}
        self._stopping = asyncio.Event()
        self._is_done = is_done

    def describe(self) -> dict[str, Any]:
        return {"name": "agent", "timeout": self._reply_timeout}

    def check(self, protocol: Protocol, tasks: Sequence[Task]) -> None:
        self._width = protocol.action_space.width
        self._hello = {key: plain(protocol)[key] for key in _HELLO_KEYS}

    def open(self) -> None:
        log.info("Serving episodes on %s", self._listener.open())

    def close(self) -> None:
        self._last_message = {"type": "done"} if self._is_done() else _STOPPED
        self._listener.loop.call_soon(self._stopping.set)
        self._listener.close(_GRACE_SECONDS)

    def act(self, requests: Sequence[Request]) -> Sequence[Future[Reply]]:
        self._replies |= {r.handle: self._listener.loop.submit(self._ask(r)) for r in requests}
        return [self._replies[request.handle] for request in requests]

    def end(self, handle: str) -> None:
        reply = self._replies.pop(handle, None)
        interrupted = reply is not None and reply.cancel()
        self._listener.loop.call_soon(self._release, handle, interrupted)

    def _release(self, handle: str, interrupted: bool) -> None:
        if client := self._playing.pop(handle, None):
            client.release(_STOPPED["error"] if interrupted else None)

    async def _ask(self, request: Request) -> Reply:
        fields = await asyncio.to_thread(as_json, request.observation)
        while request.handle not in self._playing:
            client = await self._waiting.get()
            if client.connection.state is State.OPEN:  # A client that left never saw the episode.
                self._playing[request.handle] = client
        client = self._playing[request.handle]
        try:
            async with asyncio.timeout(self._reply_timeout):
                await _send(client.connection, "observation", step=request.step, **fields)
                return self._read(await client.connection.recv())
        except ConnectionClosed as error:  # The engine would treat it as a fault, and retry.
            raise PolicyError(f"The client's connection closed in mid-episode ({error}).") from None
        except TimeoutError:
            client.release(f"No answer came within {self._reply_timeout:g} s.")
            raise
        except PolicyError as error:
            client.release(str(error))
            raise

    def _read(self, data: str | bytes) -> Reply:
        try:
            answer = _Answer.model_validate_json(data)
        except ValidationError as error:
            raise PolicyError(f"The message is malformed: {first_problem(error):.300}.") from None
        info = answer.model_dump(include=set(ReplyInfo.model_fields))
        if answer.type == "give_up":
            return Reply(give_up=True, **info)
        return Reply(checked_chunk(answer.actions or [], self._width), **info)

    async def _handle(self, connection: ServerConnection) -> None:
        await _send(
            connection, "hello", version=VERSION, timeout=self._reply_timeout, **self._hello
        )
        stopping = asyncio.ensure_future(self._stopping.wait())
        closed = asyncio.ensure_future(connection.wait_closed())
        try:
            while _asks_for_next(await connection.recv()):
                self._waiting.put_nowait(client := _Client(connection))
                ends: list[asyncio.Future[Any]] = [client.released, stopping, closed]
                await asyncio.wait(ends, return_when=asyncio.FIRST_COMPLETED)
                if not client.released.done():
                    return await connection.send(json.dumps(self._last_message))
                if error := client.released.result():  # Close, so that no late answer is used.
                    return await _send(connection, "error", error=error)
                await _send(connection, "end")
            await _send(connection, "error", error='Between episodes, send {"type": "next"} alone.')
        finally:
            stopping.cancel()
            closed.cancel()


def _asks_for_next(data: str | bytes) -> bool:
    try:
        return bool(json.loads(data) == {"type": "next"})
    except (ValueError, RecursionError):
        return False


async def _send(connection: ServerConnection, kind: str, **fields: Any) -> None:
    await connection.send(json.dumps({"type": kind, **fields}))
