"""One connection to a policy server, whatever its dialect. Every call blocks."""

import os
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from socket import SHUT_RDWR
from typing import Any

from websockets.exceptions import (
    ConnectionClosed,
    InvalidStatus,
    InvalidURI,
    WebSocketException,
)
from websockets.frames import CloseCode
from websockets.protocol import State
from websockets.sync.client import ClientConnection, connect
from websockets.uri import parse_uri

from probes.envs import InputError
from probes.policies.config import ForeignConfig
from probes.policies.foreign import messages
from probes.policies.foreign.conventions import Message
from probes.policies.foreign.listening import is_loopback
from probes.policies.replies import PolicyError
from probes.system.errors import MachineryError, is_out_of_memory, one_line

TOKEN_VARIABLE = "MANIPAUDIT_POLICY_TOKEN"

GREETING_SECONDS = 10
_RETRY_SECONDS = 0.2


class Address:
    """Its text has no password and no query, so that messages and logs may hold it."""

    def __init__(self, given: str) -> None:
        self.url = given if "://" in given else f"ws://{given}"
        try:
            parsed = parse_uri(self.url)
        except (InvalidURI, ValueError):
            raise InputError(
                "policy.address must be HOST:PORT, or begin with ws:// or wss://."
            ) from None
        self.host, self._port = parsed.host, parsed.port

    def __str__(self) -> str:
        return f"{self.host}:{self._port}"


class Link(ABC):
    """It connects when first used, and again if its connection was lost between two episodes.

    `on_greeting` gets the server's metadata each time, and may refuse it.
    """

    decisions: int | None  # What a reply counts for, unless it says.

    def __init__(
        self, address: Address, config: ForeignConfig, on_greeting: Callable[[Any], None]
    ) -> None:
        self._address = address
        self._config = config
        self._on_greeting = on_greeting
        self._socket: ClientConnection | None = None
        self._owed = self._sending = False
        self._closed = threading.Event()

    def prepare(self) -> None:
        """Be ready for an episode, waiting for the server if need be."""
        if self._owed:
            self._await_late_reply()
        if self._socket is None or self._socket.state is not State.OPEN:
            self._connect()

    def restart(self, task: Message) -> None:
        """An episode or a subtask begins."""

    def finish(self) -> None:
        """An episode or a subtask is over."""

    @abstractmethod
    def ask(self, message: Message) -> Any:
        """Raises `PolicyError`, `TimeoutError` or `MachineryError`."""

    def close(self) -> None:
        """Any thread may call this, to end a wait."""
        self._closed.set()
        if self._sending:
            self._cut()
        self._hang_up()

    @abstractmethod
    def _greet(self, socket: ClientConnection) -> Any:
        """The server's metadata."""

    def _send(self, data: bytes) -> None:
        assert self._socket is not None, "the link was not prepared"
        # A server that has stopped reading would block this for ever.
        deadline = threading.Timer(self._config.timeout, self._cut)
        deadline.daemon = True
        deadline.start()
        self._sending = True
        try:
            self._socket.send(data)
        except ConnectionClosed as error:
            raise self._lost(error) from error
        finally:
            self._sending = False
            deadline.cancel()

    def _receive(self) -> str | bytes:
        assert self._socket is not None, "the link was not prepared"
        try:
            return self._socket.recv(self._config.timeout)
        except ConnectionClosed as error:
            raise self._lost(error) from error
        except TimeoutError:
            # The late reply must reach no other episode, nor change a shared state under one.
            if self._config.stateful:
                self._owed = True
            else:
                self._hang_up()
            raise

    def _lost(self, error: ConnectionClosed) -> Exception:
        if error.sent and error.sent.code == CloseCode.MESSAGE_TOO_BIG and not error.rcvd_then_sent:
            return PolicyError(f"The reply is over {messages.MAX_MESSAGE_BYTES >> 20} MiB.")
        return MachineryError(f"The connection to {self._address} was lost ({error}).")

    def _raised(self, text: str) -> Exception:
        said = f"The server raised: {text.strip().rpartition(chr(10))[2]:.1000}"
        return MachineryError(said) if is_out_of_memory(RuntimeError(text)) else PolicyError(said)

    def _await_late_reply(self) -> None:
        assert self._socket is not None
        try:
            with suppress(ConnectionClosed):
                self._socket.recv(self._config.reconnect)
        except TimeoutError:
            raise MachineryError(f"{self._address} is stuck on an earlier episode.") from None
        self._owed = False

    def _connect(self) -> None:
        token = os.environ.get(TOKEN_VARIABLE)
        deadline = time.monotonic() + self._config.reconnect
        while not self._closed.is_set():
            try:
                connecting = connect(
                    self._address.url,
                    additional_headers={"Authorization": f"Api-Key {token}"} if token else None,
                    proxy=None if is_loopback(self._address.host) else True,
                    compression=None,
                    max_size=messages.MAX_MESSAGE_BYTES,
                    open_timeout=GREETING_SECONDS,
                    ping_interval=None,  # openpi's server answers no ping while it infers.
                    close_timeout=1,
                )
                self._socket = connecting.__enter__()  # It outlives this call.
                metadata = self._greet(self._socket)
                break
            except (OSError, WebSocketException, PolicyError) as error:
                self._hang_up()
                if isinstance(error, InvalidStatus) and error.response.status_code in (401, 403):
                    raise InputError(
                        f"{self._address} refused us. Put its token in {TOKEN_VARIABLE}."
                    ) from error
                if time.monotonic() > deadline or self._closed.wait(_RETRY_SECONDS):
                    raise MachineryError(
                        f"No {self._config.name} server greeted us at {self._address} within "
                        f"{self._config.reconnect:g} s ({one_line(error)})."
                    ) from error
        if self._closed.is_set():
            self._hang_up()
            raise MachineryError("The run has ended.")
        try:
            self._on_greeting(metadata)
        except InputError:
            self._hang_up()
            raise

    def _cut(self) -> None:
        """Without the closing handshake, which would wait behind a blocked send."""
        with suppress(OSError):
            if self._socket is not None:
                self._socket.socket.shutdown(SHUT_RDWR)

    def _hang_up(self) -> None:
        if self._socket is not None:
            self._socket.close()
