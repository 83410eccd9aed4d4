"""Small policies behind other people's real servers, each in a process of its own.

Run: python -m tests.foreign_servers DIALECT PORT OPTIONS_AS_JSON
"""

import contextlib
import json
import os
import re
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parent.parent


class Wanderer:
    """Its actions depend on the number of calls, from any client, since the last reset.

    `faults` maps a call's number, counted from 1, to an error to raise or to seconds to sleep.
    """

    def __init__(self, width=4, chunk=4, state="state", faults=None, log=None, history=True):
        self._shape, self._state, self._history = (chunk, width), state, history
        self._faults, self._log = faults or {}, log
        self._calls = self._count = 0

    def reset(self):
        self._note("reset")
        self._count = 0

    def infer(self, observation):
        self._calls += 1
        self._note(observation.get("prompt") or observation.get("task_description"))
        fault = self._faults.get(str(self._calls))
        if observation.get("reset"):
            self.reset()
        if isinstance(fault, str):
            raise RuntimeError(fault)
        time.sleep(fault or 0)
        self._count += self._history
        angle = self._count + observation[self._state][0] + np.arange(self._shape[1])
        return {"actions": np.tile(0.3 * np.sin(angle), (self._shape[0], 1))}

    def _note(self, event):
        if self._log:
            with Path(self._log).open("a") as log:
                print(event, file=log)


class ReadsBGR:
    """A trained probe that takes and returns dicts, and wants its colour channels reversed."""

    def __init__(self, checkpoint, state="state", instruction="prompt"):
        from probes import load_policy

        self._probe, self._state, self._instruction = load_policy(checkpoint), state, instruction

    def infer(self, message):
        from probes import Request
        from probes.envs import Observation

        images = {name: frame[..., ::-1] for name, frame in message["images"].items()}
        sentence = message[self._instruction]
        observation = Observation(images, message[self._state], sentence, sentence)
        return {"actions": self._probe.act([Request(observation, "", 0, 0)])[0].actions}


def serve_vla_eval(port, asks=None, gripper=None, slow_session=None, checkpoint=None, **options):
    import anyio
    from vla_eval.model_servers.predict import PredictModelServer
    from vla_eval.model_servers.serve import serve
    from vla_eval.specs import DimSpec

    policy, episodes = Wanderer(state="states", **options), []
    infer = ReadsBGR(checkpoint, "states", "task_description").infer if checkpoint else policy.infer

    class Server(PredictModelServer):
        async def on_episode_start(self, config, ctx):
            episodes.append(ctx.episode_id)
            policy.reset()
            await super().on_episode_start(config, ctx)

        async def on_observation(self, obs, ctx):
            while slow_session and ctx.episode_id in episodes[1:2] and Path(slow_session).exists():
                await anyio.sleep(0.01)
            await super().on_observation(obs, ctx)

        def predict(self, obs, ctx):
            return infer(obs)

        def get_observation_params(self):
            return {"send_state": True, **(asks or {})}

        def get_observation_spec(self):
            return {}

        def get_action_spec(self):
            return {"gripper": DimSpec("gripper", 1, gripper)} if gripper else {}

    serve(Server(chunk_size=options.get("chunk", 4)), "127.0.0.1", port)


def serve_openpi(port, **options):
    checkout = Path(os.environ["MANIPAUDIT_TEST_OPENPI"])
    sys.path[:0] = [str(checkout / "src"), str(checkout / "packages/openpi-client/src")]
    from openpi.serving.websocket_policy_server import WebsocketPolicyServer

    metadata = {"reset_pose": np.zeros(2)}
    WebsocketPolicyServer(Wanderer(**options), "127.0.0.1", port, metadata).serve_forever()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextlib.contextmanager
def foreign_server(dialect, port=None, **options):
    """The process, with its `address`. It may not listen yet, as clients wait for it."""
    port = port or free_port()
    command = [sys.executable, "-m", "tests.foreign_servers", dialect, str(port)]
    with subprocess.Popen(
        [*command, json.dumps(options)], cwd=ROOT, stderr=subprocess.DEVNULL
    ) as process:
        process.port, process.address = port, f"127.0.0.1:{port}"
        try:
            yield process
        finally:
            process.kill()


def address_of(serving):
    """The address that a running `manipaudit serve` logs."""
    lines = []
    for line in serving.stderr:
        if match := re.search(r"ws://[^\s,]+", line):
            return match.group()
        lines.append(line)
    raise AssertionError("".join(lines))


if __name__ == "__main__":
    globals()[f"serve_{sys.argv[1]}"](int(sys.argv[2]), **json.loads(sys.argv[3]))
