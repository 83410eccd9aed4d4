"""A websocket server on a background thread. It requires a token unless it is on loopback."""

import asyncio
import hmac
import ipaddress
import logging
import os
from collections.abc import Awaitable, Callable
from contextlib import suppress
from http import HTTPStatus
from urllib.parse import parse_qs, urlsplit

from websockets.asyncio.server import Server, ServerConnection, serve
from websockets.exceptions import ConnectionClosed
from websockets.http11 import Request, Response

from probes.envs import InputError
from probes.system.event_loop import BackgroundLoop

TOKEN_VARIABLE = "MANIPAUDIT_TOKEN"
MAX_CONNECTIONS = 256

_SHORTEST_TOKEN = 16
_HEALTH_PATHS = ("/health", "/healthz")  # vla-eval's and openpi's.

# The library logs a traceback for every port scan and every client that vanishes.
_QUIET = logging.Logger("websockets", logging.CRITICAL)


def is_loopback(host: str | None) -> bool:
    try:
        return ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return host == "localhost"


class Listener:
    """The constructor refuses a missing token. `handle` runs once for each connection."""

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
                f"host={host} is open to other machines, so clients must send a token. "
                f"Put a secret of {_SHORTEST_TOKEN} characters or more in {TOKEN_VARIABLE}."
            )

    def open(self) -> str:
        """Begin to listen, and return the address."""
        self.loop = BackgroundLoop("server")
        try:
            self._server = self.loop.submit(self._start()).result()
        except OSError as error:
            self.loop.close()
            raise InputError(
                f"Cannot listen on {self._host}, port {self._port} ({error.strerror}). "
                "Choose another host= or port=; port=0 takes any that is free."
            ) from error
        host, port = next(iter(self._server.sockets)).getsockname()[:2]
        return f"ws://[{host}]:{port}" if ":" in host else f"ws://{host}:{port}"

    def close(self, grace: float = 0) -> None:
        """Clients have `grace` seconds to leave by themselves."""
        self.loop.submit(self._stop(grace)).result()
        self.loop.close()

    async def _start(self) -> Server:
        return await serve(
            self._handle_logging_errors,
            self._host,
            self._port,
            process_request=self._check_request,
            compression=None,
            max_size=self._max_bytes,
            max_queue=2,
            ping_interval=None,  # A client that is busy computing may not answer pings.
            close_timeout=1,
            logger=_QUIET,
        )

    async def _handle_logging_errors(self, connection: ServerConnection) -> None:
        try:
            await self._handle(connection)
        except ConnectionClosed:
            pass
        except Exception:
            logging.getLogger(__name__).exception("A connection failed.")
            raise

    def _check_request(self, connection: ServerConnection, request: Request) -> Response | None:
        path = urlsplit(request.path)
        if path.path in _HEALTH_PATHS:
            return connection.respond(HTTPStatus.OK, "OK\n")
        if self._token:
            headers = request.headers.get_all("Authorization")
            sent = [header.partition(" ")[2] for header in headers]
            sent += parse_qs(path.query).get("token", [])
            if not any(map(self._is_token, sent)):
                return connection.respond(HTTPStatus.UNAUTHORIZED, "Wrong or missing token.\n")
        # A page from any site can make its visitor's browser connect to loopback.
        elif not all(is_loopback(urlsplit(o).hostname) for o in request.headers.get_all("Origin")):
            return connection.respond(HTTPStatus.FORBIDDEN, "Pages need a token.\n")
        if len(connection.server.connections) >= MAX_CONNECTIONS:
            return connection.respond(HTTPStatus.SERVICE_UNAVAILABLE, "Too many connections.\n")
        return None

    def _is_token(self, text: str) -> bool:
        sent, token = (word.encode(errors="surrogateescape") for word in (text, self._token))
        return hmac.compare_digest(sent, token)

    async def _stop(self, grace: float) -> None:
        self._server.close(close_connections=False)
        with suppress(TimeoutError):
            async with asyncio.timeout(grace):
                await self._server.wait_closed()
        for connection in self._server.connections:
            connection.transport.abort()
