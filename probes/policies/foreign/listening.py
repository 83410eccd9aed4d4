"""A websocket server on a thread of its own: on loopback, or else behind a token."""

import asyncio
import hmac
import ipaddress
import logging
import os
import threading
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import Future
from contextlib import suppress
from http import HTTPStatus
from typing import Any, TypeVar
from urllib.parse import parse_qs, urlsplit

from websockets.asyncio.server import Server, ServerConnection, serve
from websockets.exceptions import ConnectionClosed
from websockets.http11 import Request, Response

from probes.envs import InputError

TOKEN_VARIABLE = "MANIPAUDIT_TOKEN"
MAX_CONNECTIONS = 256

_SHORTEST_TOKEN = 16
_HEALTH_PATHS = ("/health", "/healthz")  # vla-eval's and openpi's.

T = TypeVar("T")

# The library logs a traceback for every port scan and every client that vanishes.
_QUIET = logging.Logger("websockets", logging.CRITICAL)


def is_loopback(host: str | None) -> bool:
    try:
        return ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return host == "localhost"


class Listener:
    """Making one checks the token. `handle` runs once for each connection."""

    def __init__(
        self,
        handle: Callable[[ServerConnection], Awaitable[None]],
        host: str,
        port: int,
        max_bytes: int,
    ) -> None:
        self._handle = handle
        self._host, self._port = host, port
        self._max_bytes = max_bytes
        self._token = os.environ.get(TOKEN_VARIABLE, "")
        if not is_loopback(host) and len(self._token) < _SHORTEST_TOKEN:
            raise InputError(
                f"host={host} is open to other machines, so clients must show a token. "
                f"Put a secret of {_SHORTEST_TOKEN} characters or more in {TOKEN_VARIABLE}."
            )

    def open(self) -> str:
        """Begin to listen, and return the address."""
        self.loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self.loop.run_forever, name="server", daemon=True)
        self._thread.start()
        try:
            self._server = self.run(self._start()).result()
        except OSError as error:
            self._stop_loop()
            raise InputError(
                f"Cannot listen on {self._host}, port {self._port} ({error.strerror}). "
                "Choose another host= or port=; port=0 takes any that is free."
            ) from error
        host, port = next(iter(self._server.sockets)).getsockname()[:2]
        return f"ws://[{host}]:{port}" if ":" in host else f"ws://{host}:{port}"

    def run(self, work: Coroutine[Any, Any, T]) -> Future[T]:
        return asyncio.run_coroutine_threadsafe(work, self.loop)

    def close(self, grace: float = 0) -> None:
        """Clients have `grace` seconds to leave by themselves."""
        self.run(self._stop(grace)).result()
        self._stop_loop()

    async def _start(self) -> Server:
        return await serve(
            self._converse,
            self._host,
            self._port,
            process_request=self._admit,
            compression=None,
            max_size=self._max_bytes,
            max_queue=2,
            ping_interval=None,  # A client that is thinking may well answer no ping.
            close_timeout=1,
            logger=_QUIET,
        )

    async def _converse(self, connection: ServerConnection) -> None:
        try:
            await self._handle(connection)
        except ConnectionClosed:
            pass
        except Exception:
            logging.getLogger(__name__).exception("A connection failed.")
            raise

    def _admit(self, connection: ServerConnection, request: Request) -> Response | None:
        path = urlsplit(request.path)
        if path.path in _HEALTH_PATHS:
            return connection.respond(HTTPStatus.OK, "OK\n")
        if self._token:
            shown = [
                header.partition(" ")[2] for header in request.headers.get_all("Authorization")
            ]
            shown += parse_qs(path.query).get("token", [])
            token = self._token.encode(errors="surrogateescape")
            if not any(
                hmac.compare_digest(s.encode(errors="surrogateescape"), token) for s in shown
            ):
                return connection.respond(HTTPStatus.UNAUTHORIZED, "Show the token.\n")
        # A page from any site can make its visitor's browser connect to loopback.
        elif not all(is_loopback(urlsplit(o).hostname) for o in request.headers.get_all("Origin")):
            return connection.respond(HTTPStatus.FORBIDDEN, "Pages need a token.\n")
        if len(connection.server.connections) >= MAX_CONNECTIONS:
            return connection.respond(HTTPStatus.SERVICE_UNAVAILABLE, "Too many connections.\n")
        return None

    async def _stop(self, grace: float) -> None:
        self._server.close(close_connections=False)
        with suppress(TimeoutError):
            async with asyncio.timeout(grace):
                await self._server.wait_closed()
        for connection in self._server.connections:
            connection.transport.abort()
        tasks = asyncio.all_tasks() - {asyncio.current_task()}
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    def _stop_loop(self) -> None:
        self.loop.call_soon_threadsafe(self.loop.stop)
        self._thread.join()
        self.loop.close()
