"""How an openpi server and a vla-eval server are spoken to."""

from importlib.metadata import version
from typing import Any

from websockets.sync.client import ClientConnection

from probes.policies.foreign import messages
from probes.policies.foreign.conventions import Message
from probes.policies.foreign.links import GREETING_SECONDS, Link


class OpenpiLink(Link):
    """The server speaks first, and answers an observation with a chunk or a traceback."""

    decisions = 1

    def ask(self, message: Message) -> Any:
        self._send(messages.pack_openpi(message))
        if isinstance(reply := self._receive(), str):
            self._hang_up()  # As the server is about to.
            raise self._raised(reply)
        return messages.unpack(reply)

    def _greet(self, socket: ClientConnection) -> Any:
        return messages.unpack(socket.recv(GREETING_SECONDS))


class VlaEvalLink(Link):
    """The server keeps a session for each connection, and in it the rest of a chunk."""

    decisions = None  # It does not say whether an action is new, or from its buffer.

    _number = 0
    _in_episode = False

    def restart(self, task: Message) -> None:
        self.finish()
        self._tell("episode_start", {"task": task})
        self._in_episode, self._started_at = True, self._number

    def finish(self) -> None:
        if self._in_episode and not self._owed:
            self._in_episode = False
            self._tell("episode_end", {})  # With no metrics: a policy never learns its score.

    def ask(self, message: Message) -> Any:
        self._tell("observation", message)
        failure = None
        while True:
            kind, payload, number = messages.unpack_vla_eval(self._receive())
            # An episode_start that failed is answered too. Earlier episodes' replies are not ours.
            if kind == "error" and number >= self._started_at:
                failure = failure or self._raised(str(payload.get("error")))
            if number == self._number and failure:
                raise failure
            if number == self._number:
                return payload

    def _tell(self, kind: str, payload: Message) -> None:
        self._number += 1
        self._send(messages.pack_vla_eval(kind, payload, self._number))

    def _greet(self, socket: ClientConnection) -> Any:
        self._in_episode = False
        hello = {
            "harness_version": f"manipaudit {version('manipaudit')}",
            "protocol_version": messages.VLA_EVAL_VERSION,
        }
        socket.send(messages.pack_vla_eval("hello", hello, 0))
        return messages.unpack_vla_eval(socket.recv(GREETING_SECONDS))[1]


LINKS: dict[str, type[Link]] = {"openpi": OpenpiLink, "vla_eval": VlaEvalLink}
