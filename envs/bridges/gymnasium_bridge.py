"""Any Gymnasium environment with a box of actions, as a benchmark of one task."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import gymnasium
import numpy as np
import numpy.typing as npt

from ..episode import Episode
from ..errors import InputError, SetupError
from ..progress import Floats, Image
from ..protocol import Protocol
from . import base
from .base import Arrays, BridgedSimulator, Facts
from .conditions import GYMNASIUM

_RENDERED = "render"
_SUCCESS_KEYS = ("is_success", "success")


class GymnasiumSimulator(BridgedSimulator):
    def __init__(self, protocol: Protocol, target: str, options: Mapping[str, Any]) -> None:
        super().__init__(protocol)
        self._target = target
        self._options = options
        self._arguments = dict(options["arguments"])
        if protocol.tasks:
            self._arguments["max_episode_steps"] = protocol.tasks[0].horizon
        self._env: Any = None
        with base.building(target):
            self._begin(None, seed=0)
            if not any(map(base.is_image, self._arrays.values())):
                self._arguments["render_mode"] = "rgb_array"
                self._build()
                self._begin(None, seed=0)

    def inspect(self) -> Facts:
        space, spec = self._env.action_space, self._env.spec
        if not isinstance(space, gymnasium.spaces.Box):
            raise SetupError(f"{self._target} takes {space}. The bridge needs a Box of actions.")
        if not spec.max_episode_steps:
            raise SetupError(
                f"{self._target} has no step limit. "
                "Give benchmark.bridge.arguments.max_episode_steps=N."
            )
        with base.building(self._target):
            frames = {key: a for key, a in self._arrays.items() if base.is_image(a)}
            frames = frames or {_RENDERED: self.render(_RENDERED)}
        if not all(map(base.is_image, frames.values())):
            raise SetupError(f"{self._target} gives no uint8 frames of shape (height, width, 3).")
        # An infinite bound becomes 1 or -1. Only the random policy keeps to the bounds.
        lows = np.nan_to_num(space.low.ravel().astype(float), neginf=-1).tolist()
        highs = np.nan_to_num(space.high.ravel().astype(float), posinf=1).tolist()
        return Facts(
            tasks=[(spec.id, self._options["instruction"] or spec.name, spec.max_episode_steps)],
            cameras=[(key, frame.shape[0], frame.shape[1]) for key, frame in frames.items()],
            proprioception=base.labels_of(self._robot_state()),
            actions=[(f"action_{i}", lows[i], highs[i]) for i in range(len(lows))],
            control_hz=float(self._env.metadata.get("render_fps") or 10),
            test_starts=None,
        )

    def reset(self, episode: Episode) -> npt.NDArray[np.float64]:
        seed = GYMNASIUM.draw(episode)
        self._begin(episode, seed)
        numbers = {key: a for key, a in self._arrays.items() if not base.is_image(a)}
        return np.append(base.joined(numbers), seed)

    def step(self, action: Floats) -> int:
        space = self._env.action_space
        observation, _, terminated, truncated, info = self._env.step(
            action.astype(space.dtype).reshape(space.shape)
        )
        self._arrays, self._done = base.flattened(observation), bool(terminated or truncated)
        success_key = self._options["success"]
        reported = {**info, "terminated": terminated}
        keys = [key for key in ([success_key] if success_key else _SUCCESS_KEYS) if key in reported]
        self._has_reported_success |= bool(keys)
        if self._done and not self._has_reported_success:  # Every episode would silently score 0.
            raise SetupError(
                f"{self._target} never reported {success_key or ' or '.join(_SUCCESS_KEYS)}. "
                f"Give benchmark.bridge.success one of: {', '.join(map(str, reported))}."
            )
        counts = self._done or not self._options["success_at_end"]
        return int(counts and bool(keys) and bool(reported[keys[0]]))

    def render(self, camera: str) -> Image:
        if camera in self._arrays:
            return super().render(camera)
        return np.array(self._env.render(), order="C")

    def proprioception(self) -> Floats:
        return base.joined(self._robot_state(), np.float32)

    def describe(self) -> dict[str, Any]:
        packages = base.versions("gymnasium", type(self._env.unwrapped).__module__)
        renderer = {"backend": "own", "device": "unknown", "software": None}
        return {"packages": packages, "renderer": renderer}

    def _robot_state(self) -> Arrays:
        """Only the user can tell which values a real robot would know."""
        for key in (keys := self._options["proprioception"]):
            if not isinstance(key, str) or key not in self._arrays:
                raise SetupError(InputError.unknown("observation key", str(key), self._arrays))
        return {key: self._arrays[key] for key in keys}

    def _begin(self, episode: Episode | None, seed: int) -> None:
        base.seed_globals(episode)
        if self._env is None or (episode and not self._options["reuse"]):
            self._build()
        self._arrays = base.flattened(self._env.reset(seed=seed)[0])
        self._done = self._has_reported_success = False

    def _build(self) -> None:
        if self._env is not None:
            self._env.close()
        self._env = gymnasium.make(self._target, **self._arguments)


def open_simulator(
    protocol: Protocol, target: str, options: Mapping[str, Any], renderer: str
) -> GymnasiumSimulator:
    return GymnasiumSimulator(protocol, target, options)
