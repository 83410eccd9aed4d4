"""The policies that need no training: a ceiling, a floor, and one that does not play."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from probes.envs import ActionSpace, InputError, Protocol, Task
from probes.policies.base import Policy, Reply, Request


class ExpertPolicy(Policy):
    """A placeholder for the scripted expert, which runs in the worker as it reads the true state.

    The expert reacts at every step. `chunk` only sets the steps between two observations.
    `disturbance` and `push` are for collecting demos: see `Simulator.advance_disturbed_expert`.
    """

    def __init__(
        self,
        chunk: int,
        cameras: Sequence[str] | None = (),
        disturbance: float = 0.0,
        push: float = 0.0,
    ) -> None:
        self.disturbance = disturbance
        self.push = push
        self.chunk = chunk
        self.cameras = cameras

    def act(self, requests: Sequence[Request]) -> Sequence[Reply]:
        raise TypeError("A scripted expert cannot act on observations. Give it to the engine.")

    def check(self, protocol: Protocol, tasks: Sequence[Task]) -> None:
        if without_expert := [task.name for task in tasks if not task.has_expert]:
            raise InputError(
                f"{protocol.benchmark} has no scripted expert for {without_expert[0]}. "
                "Choose other tasks, or train on recorded demos with data.path."
            )
        if (self.disturbance or self.push) and not protocol.action_space.translations:
            raise InputError(
                f"The actions of {protocol.benchmark} have no dx, dy or dz for data.disturbance or "
                "data.push to act on. Leave those out."
            )

    def describe(self) -> dict[str, Any]:
        return {"name": "expert", "chunk": self.chunk}


class RandomPolicy(Policy):
    """Uniform actions. It asks for every camera, so its runs cost what a real policy's would."""

    max_batch = 256

    def __init__(self, action_space: ActionSpace, chunk: int) -> None:
        self._space = action_space
        self._chunk = chunk

    def act(self, requests: Sequence[Request]) -> Sequence[Reply]:
        shape = (self._chunk, self._space.width)
        streams = (np.random.default_rng([request.seed, request.step]) for request in requests)
        return [Reply(rng.uniform(self._space.low, self._space.high, shape)) for rng in streams]

    def describe(self) -> dict[str, Any]:
        return {"name": "random", "chunk": self._chunk}


class GiveUpPolicy(Policy):
    """For a job that needs only the starts."""

    def __init__(self, cameras: Sequence[str] | None) -> None:
        self.cameras = cameras

    def act(self, requests: Sequence[Request]) -> Sequence[Reply]:
        return [Reply(give_up=True) for _ in requests]
