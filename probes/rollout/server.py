"""Serves one of our policies over openpi's or vla-eval's protocol, and batches its clients."""

import asyncio
import itertools
import logging
import time
from collections import deque
from typing import Any

import numpy as np
from websockets.asyncio.server import ServerConnection
from websockets.frames import CloseCode

from probes.envs import Observation
from probes.policies.base import Request
from probes.policies.config import ForeignConfig
from probes.policies.conversion import Chunk
from probes.policies.foreign import messages
from probes.policies.foreign.conventions import EXTRAS_KEY, Conventions
from probes.policies.replies import PolicyError
from probes.rollout.replica import BatchError, Replica
from probes.system.errors import MachineryError
from probes.system.version import VERSION

log = logging.getLogger(__name__)


class PolicyServer:
    """The policy must be stateless. `metadata` is sent to each client in the handshake."""

    def __init__(
        self,
        replica: Replica,
        config: ForeignConfig,
        conventions: Conventions,
        reads_state: bool,
        metadata: dict[str, Any],
    ) -> None:
        self._replica = replica
        self._config = config
        self._conventions = conventions
        self._cameras = list(replica.policy.cameras or ())
        self._reads_state = reads_state
        self._metadata = {EXTRAS_KEY: {**metadata, **config.conventions()}}
        conventions.require_carried(self._cameras, reads_state)
        self.decisions = 0

    async def handle(self, connection: ServerConnection) -> None:
        serve = self._serve_openpi if self._config.name == "openpi" else self._serve_vla_eval
        try:
            await serve(connection)
        except MachineryError as error:
            # Clients score an error message as a failure, but retry after a lost connection.
            log.warning("%s", error)
            await connection.close(CloseCode.TRY_AGAIN_LATER)

    async def _serve_openpi(self, connection: ServerConnection) -> None:
        await connection.send(messages.pack_openpi(self._metadata))
        calls = itertools.count()
        async for data in connection:
            began = time.monotonic()
            try:
                chunk = await self._infer(self._read(messages.unpack(data)), next(calls))
            except PolicyError as error:
                await connection.send(str(error))
                await connection.close(CloseCode.INTERNAL_ERROR)
                return
            timing = {"server_timing": {"infer_ms": 1000 * (time.monotonic() - began)}}
            reply = self._conventions.write_reply(chunk, decisions=1)
            await connection.send(messages.pack_openpi(reply | timing))

    async def _serve_vla_eval(self, connection: ServerConnection) -> None:
        """vla-eval's clients take one action at a time. A new instruction starts a new chunk."""
        buffered: deque[Chunk] = deque()
        instruction, calls = None, itertools.count()
        async for data in connection:
            seq = 0
            try:
                kind, payload, seq = await asyncio.to_thread(messages.unpack_vla_eval, data)
                if kind == "hello":
                    reply = "hello", self._hello()
                elif kind == "observation":
                    observation = self._read(payload)
                    if needs_chunk := not buffered or observation.instruction != instruction:
                        buffered = deque(await self._infer(observation, next(calls)))
                        instruction = observation.instruction
                    action, decisions = buffered.popleft(), int(needs_chunk)
                    reply = "action", self._conventions.write_reply(action, decisions)
                else:
                    buffered.clear()
                    continue
            except PolicyError as error:
                reply = "error", {"error": str(error)}
            await connection.send(messages.pack_vla_eval(*reply, seq))

    def _hello(self) -> dict[str, Any]:
        return {
            "harness_version": f"manipaudit {VERSION}",
            "protocol_version": messages.VLA_EVAL_VERSION,
            "model_server": "manipaudit",
            "capabilities": {},
            "observation_params": self._config.parameters | self._conventions.sent,
            **self._metadata,
        }

    def _read(self, message: Any) -> Observation:
        return self._conventions.read_observation(message, self._cameras, self._reads_state)

    async def _infer(self, observation: Observation, call: int) -> Chunk:
        """Clients send no seed or step, so a sampling head's noise follows the `call` number."""
        request = Request(observation, handle="", seed=0, step=call)
        try:
            reply = await self._replica.act(request)
        except BatchError:  # Another client's observation may have caused it.
            reply = await self._replica.act(request, unbatched=True)
        self.decisions += 1
        return np.asarray(reply.actions, np.float32)
