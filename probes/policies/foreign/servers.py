"""A policy behind an openpi or vla-eval server."""

from collections.abc import Sequence
from concurrent.futures import Future
from typing import Any

from probes.envs import InputError, Observation, Protocol, Task
from probes.policies.base import Reply, Request
from probes.policies.config import ForeignConfig
from probes.policies.foreign.base import ForeignPolicy
from probes.policies.foreign.clients import CLIENTS, Address, Client
from probes.policies.foreign.handshake import Handshake
from probes.system.errors import MachineryError

_SILENCE_SECONDS = 0.2


def connect_replicas(config: ForeignConfig) -> list["ServerPolicy"]:
    """A replica for each address."""
    if config.stateful and config.name == "openpi" and not config.observation.restart:
        raise InputError(
            "openpi has no message that resets a server, so a stateful one would carry one episode "
            "into the next. Name a key that yours takes as a reset in policy.observation.restart."
        )
    addresses, handshake = [Address(text) for text in config.address or ()], Handshake(config)
    if config.stateful and len(set(map(str, addresses))) < len(addresses):
        raise InputError("policy.address names a stateful server twice. Give each address once.")
    return [ServerPolicy(config, address, handshake) for address in addresses]


class ServerPolicy(ForeignPolicy):
    """Each running episode has its own connection, so a slow reply holds up no other.

    The clients enforce the timeout, so that waiting for a server to restart does not count.
    """

    def __init__(self, config: ForeignConfig, address: Address, handshake: Handshake) -> None:
        super().__init__(config, bool(config.stateful))
        self._address = address
        self._handshake = handshake
        self._idle: list[Client] = []
        self._in_use: dict[str, Client] = {}

    def describe(self) -> dict[str, Any]:
        """It leaves out the address, which may change before a run is resumed."""
        name = f"{self._config.name} server"
        return {"name": name, **super().describe(), "server": self._handshake.record()}

    def begin(self, handle: str) -> None:
        self._in_use[handle] = self._idle.pop() if self._idle else self._new_client()

    def act(self, requests: Sequence[Request]) -> Sequence[Future[Reply]]:
        replies = []
        for request in requests:
            client, restart = self._in_use[request.handle], self._is_restart(request.handle)
            replies.append(client.thread.submit(self._answer, client, request, restart))
        return replies

    def end(self, handle: str) -> None:
        super().end(handle)
        if client := self._in_use.pop(handle, None):
            client.thread.submit(client.finish)
            self._idle.append(client)

    def close(self) -> None:
        for client in [*self._in_use.values(), *self._idle]:
            client.close()
        self._idle, self._in_use = [], {}

    def _answer_trial(
        self, observation: Observation, protocol: Protocol, tasks: Sequence[Task]
    ) -> Reply:
        self._suite, client = protocol.benchmark, self._new_client()
        try:
            client.connect()
            self._handshake.check(protocol, tasks, self.conventions.sent)
            reply = self._exchange(client, observation, restart=True)
            try:
                client.require_silence(_SILENCE_SECONDS)
            except MachineryError as error:
                raise InputError(f"{error} Have it send one message for each.") from error
            client.finish()
            return reply
        finally:
            client.close()

    def _new_client(self) -> Client:
        return CLIENTS[self._config.name](self._address, self._config, self._handshake.receive)

    def _answer(self, client: Client, request: Request, restart: bool) -> Reply:
        # Reconnect only between episodes: a new connection has lost the session's state.
        if request.step == 0:
            try:
                client.connect()
            except InputError as error:  # Another server now answers there, which is a fault.
                raise MachineryError(str(error)) from error
        return self._exchange(client, request.observation, restart)

    def _exchange(self, client: Client, observation: Observation, restart: bool) -> Reply:
        if restart:
            client.restart({"name": observation.instruction, "suite": self._suite})
        reply = client.infer(self.conventions.write_observation(observation, restart))
        return self.conventions.read_reply(reply, client.decisions)
