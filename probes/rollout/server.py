"""A policy of ours as an openpi or vla-eval server, batching whichever clients are ready."""

import asyncio
import logging
import time
from collections import deque
from importlib.metadata import version
from typing import Any

import numpy as np
from websockets.asyncio.server import ServerConnection
from websockets.frames import CloseCode

from probes.envs import Observation
from probes.policies.base import Request
from probes.policies.config import ForeignConfig
from probes.policies.foreign import messages
from probes.policies.foreign.conventions import REPORT, Chunk, Conventions
from probes.policies.replies import PolicyError
from probes.rollout.replica import BatchError, Replica
from probes.system.errors import MachineryError

log = logging.getLogger(__name__)


class PolicyServer:
    """The policy must keep no state. `state` says whether it reads the proprioception."""

    def __init__(
        self,
        replica: Replica,
        config: ForeignConfig,
        conventions: Conventions,
        state: bool,
        about: dict[str, Any],
    ) -> None:
        self._replica = replica
        self._config = config
        self._conventions = conventions
        self._cameras = list(replica.policy.cameras or ())
        self._state = state
        self._metadata = {REPORT: {**about, **config.conventions()}}
        conventions.require_carried(self._cameras, state)
        self.decisions = 0

    async def converse(self, connection: ServerConnection) -> None:
        speak = self._speak_openpi if self._config.name == "openpi" else self._speak_vla_eval
        try:
            await speak(connection)
        except MachineryError as error:
            # A client scores an error that it is sent, and tries again after a lost connection.
            log.warning("%s", error)
            await connection.close(CloseCode.TRY_AGAIN_LATER)

    async def _speak_openpi(self, connection: ServerConnection) -> None:
        await connection.send(messages.pack_openpi(self._metadata))
        async for data in connection:
            began = time.monotonic()
            try:
                chunk = await self._decide(self._read(messages.unpack(data)))
            except PolicyError as error:
                await connection.send(str(error))
                await connection.close(CloseCode.INTERNAL_ERROR)
                return
            timing = {"server_timing": {"infer_ms": 1000 * (time.monotonic() - began)}}
            reply = self._conventions.write_reply(chunk, decisions=1)
            await connection.send(messages.pack_openpi(reply | timing))

    async def _speak_vla_eval(self, connection: ServerConnection) -> None:
        """Its clients take one action at a time. A chunk ends with its instruction, as in a run."""
        rest: deque[Chunk] = deque()
        told = None
        async for data in connection:
            number = 0
            try:
                kind, payload, number = await asyncio.to_thread(messages.unpack_vla_eval, data)
                if kind == "hello":
                    reply = "hello", self._hello()
                elif kind == "observation":
                    observation = self._read(payload)
                    if decides := not rest or observation.instruction != told:
                        rest, told = deque(await self._decide(observation)), observation.instruction
                    reply = "action", self._conventions.write_reply(rest.popleft(), int(decides))
                else:
                    rest.clear()
                    continue
            except PolicyError as error:
                reply = "error", {"error": str(error)}
            await connection.send(messages.pack_vla_eval(*reply, number))

    def _hello(self) -> dict[str, Any]:
        return {
            "harness_version": f"manipaudit {version('manipaudit')}",
            "protocol_version": messages.VLA_EVAL_VERSION,
            "model_server": "manipaudit",
            "capabilities": {},
            "observation_params": self._config.parameters | self._conventions.sent,
            **self._metadata,
        }

    def _read(self, message: Any) -> Observation:
        return self._conventions.read_observation(message, self._cameras, self._state)

    async def _decide(self, observation: Observation) -> Chunk:
        request = Request(observation, handle="", seed=0, step=0)
        try:
            reply = await self._replica.act(request)
        except BatchError:  # Perhaps another client's observation was to blame.
            reply = await self._replica.act(request, alone=True)
        self.decisions += 1
        return np.asarray(reply.actions, np.float32)
