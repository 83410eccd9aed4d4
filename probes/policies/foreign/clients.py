"""Blocking clients for openpi's and vla-eval's policy servers, with one connection each."""

import os
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from socket import SHUT_RDWR
from typing import Any

from websockets.exceptions import ConnectionClosed, InvalidStatus, InvalidURI, WebSocketException
from websockets.frames import CloseCode
from websockets.protocol import State
from websockets.sync.client import ClientConnection, connect
from websockets.uri import parse_uri

from probes.envs import InputError
from probes.policies.config import ForeignConfig
from probes.policies.foreign import messages
from probes.policies.foreign.conventions import Message
from probes.policies.foreign.listener import is_loopback
from probes.policies.replies import PolicyError
from probes.system.errors import MachineryError, is_machine_fault, one_line
from probes.system.version import VERSION

TOKEN_VARIABLE = "MANIPAUDIT_POLICY_TOKEN"

_HANDSHAKE_SECONDS = 10
_RETRY_SECONDS = 0.2
_TRACEBACK_CHARACTERS = 5000


class Address:
    """`str()` leaves out the password and the query, so that it is safe in messages and logs."""

    def __init__(self, text: str) -> None:
        self.url = text if "://" in text else f"ws://{text}"
        try:
            parsed = parse_uri(self.url)
        except (InvalidURI, ValueError):
            raise InputError(
                "policy.address must be HOST:PORT, or begin with ws:// or wss://."
            ) from None
        self.host, self._port = parsed.host, parsed.port

    def __str__(self) -> str:
        return f"{self.host}:{self._port}"


class Client(ABC):
    """`on_metadata` gets the server's metadata after each handshake, and may raise `InputError`."""

    decisions: int | None  # The count to record for a reply that gives none.

    def __init__(
        self, address: Address, config: ForeignConfig, on_metadata: Callable[[Any], None]
    ) -> None:
        self._address = address
        self._config = config
        self._on_metadata = on_metadata
        self._socket: ClientConnection | None = None
        self._reply_overdue = self._sending = False
        self._closed = threading.Event()
        self.thread = ThreadPoolExecutor(1, "client")  # For callers that must not block.

    def connect(self) -> None:
        """Get ready for an episode. If there is no open connection, wait for the server."""
        if self._reply_overdue:
            self._await_late_reply()
        if self._socket is None or self._socket.state is not State.OPEN:
            self._reconnect()

    def restart(self, task: Message) -> None:
        """An episode or a subtask begins."""

    def finish(self) -> None:
        """An episode or a subtask is over."""

    def require_silence(self, seconds: float) -> None:
        """Raises `MachineryError` if a reply that nobody asked for comes within `seconds`."""

    @abstractmethod
    def infer(self, message: Message) -> Any:
        """Raises `PolicyError`, `TimeoutError` or `MachineryError`."""

    def close(self) -> None:
        """Any thread may call this. It interrupts a call that is waiting."""
        self._closed.set()
        if self._sending:
            self._abort()
        self._disconnect()
        self.thread.shutdown(wait=False)

    @abstractmethod
    def _handshake(self, socket: ClientConnection) -> Any:
        """Returns the server's metadata."""

    def _send(self, data: bytes) -> None:
        assert self._socket is not None, "connect() was not called"
        # A server that has stopped reading would block this for ever.
        deadline = threading.Timer(self._config.timeout, self._abort)
        deadline.daemon = True
        deadline.start()
        self._sending = True
        try:
            self._socket.send(data)
        except ConnectionClosed as error:
            raise self._connection_error(error) from error
        finally:
            self._sending = False
            deadline.cancel()

    def _receive(self) -> str | bytes:
        assert self._socket is not None, "connect() was not called"
        try:
            return self._socket.recv(self._config.timeout)
        except ConnectionClosed as error:
            raise self._connection_error(error) from error
        except TimeoutError:
            # The late reply must not reach the next episode, or change the server's state in it.
            if self._config.stateful:
                self._reply_overdue = True
            else:
                self._disconnect()
            raise

    def _connection_error(self, error: ConnectionClosed) -> Exception:
        if error.sent and error.sent.code == CloseCode.MESSAGE_TOO_BIG and not error.rcvd_then_sent:
            return PolicyError(f"The reply is over {messages.MAX_MESSAGE_BYTES >> 20} MiB.")
        return MachineryError(f"The connection to {self._address} was lost ({error}).")

    def _server_error(self, text: str) -> Exception:
        message = f"The server raised: {text.strip().rpartition(chr(10))[2]:.1000}"
        if is_machine_fault(RuntimeError(text)):
            return MachineryError(message)
        return PolicyError(message, text.strip()[-_TRACEBACK_CHARACTERS:])

    def _await_late_reply(self) -> None:
        assert self._socket is not None
        try:
            with suppress(ConnectionClosed):
                self._socket.recv(self._config.reconnect)
        except TimeoutError:
            raise MachineryError(f"{self._address} is stuck on an earlier episode.") from None
        self._reply_overdue = False

    def _reconnect(self) -> None:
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
                    open_timeout=_HANDSHAKE_SECONDS,
                    ping_interval=None,  # openpi's server answers no ping while it infers.
                    close_timeout=1,
                )
                self._socket = connecting.__enter__()  # Closed by `_disconnect`.
                metadata = self._handshake(self._socket)
                break
            except (OSError, WebSocketException, PolicyError) as error:
                self._disconnect()
                if isinstance(error, InvalidStatus) and error.response.status_code in (401, 403):
                    raise InputError(
                        f"{self._address} denied access. Put its token in {TOKEN_VARIABLE}."
                    ) from error
                if time.monotonic() > deadline or self._closed.wait(_RETRY_SECONDS):
                    raise MachineryError(
                        f"No {self._config.name} server answered at {self._address} within "
                        f"{self._config.reconnect:g} s ({one_line(error)})."
                    ) from error
        if self._closed.is_set():
            self._disconnect()
            raise MachineryError("The run has ended.")
        try:
            self._on_metadata(metadata)
        except InputError:
            self._disconnect()
            raise

    def _abort(self) -> None:
        """Close without the closing handshake, which would wait behind a blocked send."""
        with suppress(OSError):
            if self._socket is not None:
                self._socket.socket.shutdown(SHUT_RDWR)

    def _disconnect(self) -> None:
        if self._socket is not None:
            self._socket.close()


class OpenpiClient(Client):
    """The server sends its metadata first, and answers with a chunk or with a traceback."""

    decisions = 1

    def require_silence(self, seconds: float) -> None:
        """Replies are not numbered, so an extra one would be taken for the next observation's."""
        assert self._socket is not None, "connect() was not called"
        with suppress(TimeoutError, ConnectionClosed):
            self._socket.recv(seconds)
            self._disconnect()
            raise MachineryError(f"{self._address} replied twice to one observation.")

    def infer(self, message: Message) -> Any:
        self.require_silence(0)
        self._send(messages.pack_openpi(message))
        if isinstance(reply := self._receive(), str):
            self._disconnect()  # The server closes the connection after an error.
            raise self._server_error(reply)
        return messages.unpack(reply)

    def _handshake(self, socket: ClientConnection) -> Any:
        return messages.unpack(socket.recv(_HANDSHAKE_SECONDS))


class VlaEvalClient(Client):
    """The server keeps a session for each connection, which buffers the rest of a chunk."""

    decisions = None  # The server does not say whether an action is new, or from its buffer.

    _seq = 0
    _in_episode = False

    def restart(self, task: Message) -> None:
        self.finish()
        self._send_message("episode_start", {"task": task})
        self._in_episode, self._episode_seq = True, self._seq

    def finish(self) -> None:
        if self._in_episode and not self._reply_overdue:
            self._in_episode = False
            self._send_message(
                "episode_end", {}
            )  # With no metrics: a policy never learns its score.

    def infer(self, message: Message) -> Any:
        self._send_message("observation", message)
        failure = None
        while True:
            kind, payload, seq = messages.unpack_vla_eval(self._receive())
            # A failed episode_start also gets an error. Skip replies meant for earlier episodes.
            if kind == "error" and seq >= self._episode_seq:
                failure = failure or self._server_error(str(payload.get("error")))
            if seq == self._seq and failure:
                raise failure
            if seq == self._seq:
                return payload

    def _send_message(self, kind: str, payload: Message) -> None:
        self._seq += 1
        self._send(messages.pack_vla_eval(kind, payload, self._seq))

    def _handshake(self, socket: ClientConnection) -> Any:
        self._in_episode = False
        hello = {
            "harness_version": f"manipaudit {VERSION}",
            "protocol_version": messages.VLA_EVAL_VERSION,
        }
        socket.send(messages.pack_vla_eval("hello", hello, 0))
        return messages.unpack_vla_eval(socket.recv(_HANDSHAKE_SECONDS))[1]


CLIENTS: dict[str, type[Client]] = {"openpi": OpenpiClient, "vla_eval": VlaEvalClient}
