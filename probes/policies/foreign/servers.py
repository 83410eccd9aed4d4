"""A policy behind an openpi or vla-eval server."""

from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

from probes.envs import InputError, Observation, Protocol, Task
from probes.policies.base import Reply, Request
from probes.policies.config import ForeignConfig
from probes.policies.foreign.base import ForeignPolicy
from probes.policies.foreign.dialects import LINKS
from probes.policies.foreign.handshake import Greeting
from probes.policies.foreign.links import Address, Link
from probes.system.errors import MachineryError


def connect_replicas(config: ForeignConfig) -> list["ServerPolicy"]:
    """A replica for each address."""
    if config.stateful and config.name == "openpi" and not config.observation.restart:
        raise InputError(
            "openpi has no message that resets a server, so a stateful one would carry one episode "
            "into the next. Name a key that yours takes as a reset in policy.observation.restart."
        )
    addresses, greeting = [Address(given) for given in config.address or ()], Greeting(config)
    if config.stateful and len(set(map(str, addresses))) < len(addresses):
        raise InputError("policy.address names a stateful server twice. Give each address once.")
    return [ServerPolicy(config, address, greeting) for address in addresses]


@dataclass
class _Lane:
    """A connection and the thread that waits on it. It serves one episode after another."""

    link: Link
    thread: ThreadPoolExecutor = field(default_factory=lambda: ThreadPoolExecutor(1, "server"))


class ServerPolicy(ForeignPolicy):
    """Each episode under way has a lane of its own, so a slow reply holds up no other.

    The links keep the timeout, as a wait for a restarting server must not count against a policy.
    """

    def __init__(self, config: ForeignConfig, address: Address, greeting: Greeting) -> None:
        super().__init__(config, bool(config.stateful))
        self._address = address
        self._greeting = greeting
        self._idle: list[_Lane] = []
        self._lanes: dict[str, _Lane] = {}

    def describe(self) -> dict[str, Any]:
        """With no address, which may change between two commands."""
        name = f"{self._config.name} server"
        return {"name": name, **super().describe(), "server": self._greeting.record()}

    def begin(self, handle: str) -> None:
        self._lanes[handle] = self._idle.pop() if self._idle else _Lane(self._new_link())

    def act(self, requests: Sequence[Request]) -> Sequence[Future[Reply]]:
        replies = []
        for request in requests:
            lane, restart = self._lanes[request.handle], self._is_restart(request.handle)
            replies.append(lane.thread.submit(self._answer, lane.link, request, restart))
        return replies

    def end(self, handle: str) -> None:
        super().end(handle)
        if lane := self._lanes.pop(handle, None):
            lane.thread.submit(lane.link.finish)
            self._idle.append(lane)

    def close(self) -> None:
        for lane in [*self._lanes.values(), *self._idle]:
            lane.link.close()
            lane.thread.shutdown(wait=False)
        self._idle, self._lanes = [], {}

    def _try(self, observation: Observation, protocol: Protocol, tasks: Sequence[Task]) -> Reply:
        self._suite, link = protocol.benchmark, self._new_link()
        try:
            link.prepare()
            self._greeting.check(protocol, tasks, self._conventions.sent)
            reply = self._exchange(link, observation, restart=True)
            link.finish()
            return reply
        finally:
            link.close()

    def _new_link(self) -> Link:
        return LINKS[self._config.name](self._address, self._config, self._greeting.hear)

    def _answer(self, link: Link, request: Request, restart: bool) -> Reply:
        # Never in mid-episode, where a new connection would have lost the session's state.
        if request.step == 0:
            try:
                link.prepare()
            except InputError as error:  # It came back as another server, which is no outcome.
                raise MachineryError(str(error)) from error
        return self._exchange(link, request.observation, restart)

    def _exchange(self, link: Link, observation: Observation, restart: bool) -> Reply:
        if restart:
            link.restart({"name": observation.instruction, "suite": self._suite})
        reply = link.ask(self._conventions.write_observation(observation, restart))
        return self._conventions.read_reply(reply, link.decisions)
