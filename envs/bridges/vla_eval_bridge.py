"""Any benchmark class of vla-eval, driven as its own synchronous runner drives it."""

from __future__ import annotations

import asyncio
import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import numpy.typing as npt
from vla_eval.registry import resolve_import_string
from vla_eval.render import apply_render_mode

from ..episode import Episode
from ..errors import SetupError
from ..libero.upstream import prepare_for_other_tools
from ..progress import Floats
from ..protocol import Protocol
from . import base
from .base import Arrays, BridgedSimulator, Facts
from .conditions import VLA_EVAL

_STATE_KEYS = ("states", "state", "joint_state")
_DEFAULT_HORIZON = 300  # As in vla-eval's orchestrator.
_VIDEO_HZ = 20.0  # vla-eval's classes do not state their control rate.


class VlaEvalSimulator(BridgedSimulator):
    def __init__(
        self, protocol: Protocol, target: str, options: Mapping[str, Any], renderer: str
    ) -> None:
        super().__init__(protocol)
        self._target = target
        self._options = options
        self._renderer = renderer
        self._wait_for = asyncio.new_event_loop().run_until_complete
        self._used = False
        with base.building(target):
            self._class = resolve_import_string(target)
            apply_render_mode(self._class, renderer, target)
            if target.startswith("vla_eval.benchmarks.libero."):
                prepare_for_other_tools()
            base.seed_globals(None)
            self._upstream = self._class(**options["arguments"])
            # vla-eval's task names are sentences, and may repeat.
            self._tasks = {
                f"{index}_{re.sub(r'[^A-Za-z0-9]+', '_', str(task['name']))[:100]}": task
                for index, task in enumerate(self._upstream.get_tasks())
            }

    def inspect(self) -> Facts:
        with base.building(self._target):
            self._begin(next(iter(self._tasks)), 0, None)
            metadata, spec = self._upstream.get_metadata(), self._upstream.get_action_spec()
        actions = [
            (f"{name}_{index}", float(low), float(high))
            for name, part in spec.items()
            for low, high in [part.range or (-1, 1)]
            for index in range(part.dims)
        ]
        if not actions or not all(part.dims for part in spec.values()):
            raise SetupError(f"{self._target} does not say how many values its actions have.")
        horizon = metadata.get("max_steps") or _DEFAULT_HORIZON
        return Facts(
            tasks=[(name, str(task["name"]), horizon) for name, task in self._tasks.items()],
            cameras=[(k, a.shape[0], a.shape[1]) for k, a in self._images().items()],
            proprioception=base.labels_of(self._robot_state()),
            actions=actions,
            control_hz=_VIDEO_HZ,
            test_starts=metadata.get("max_episodes_per_task"),
        )

    def reset(self, episode: Episode) -> npt.NDArray[np.float64]:
        index = VLA_EVAL.draw(episode)
        self._begin(episode.task, index, episode)
        # The class exposes nothing else about the start, and frames differ between machines.
        return np.append(base.joined(self._robot_state()).round(4), index)

    def step(self, action: Floats) -> int:
        self._wait_for(self._upstream.apply_action({"actions": action.copy()}))
        self._done = self._wait_for(self._upstream.is_done())
        if not self._done:
            self._observe_upstream()
        if not self._done and self._steps < self._task.horizon:
            return 0
        return int(bool(self._wait_for(self._upstream.get_result())["success"]))

    def render(self, camera: str) -> npt.NDArray[np.uint8]:
        return super().render(f"images/{camera}")

    def proprioception(self) -> Floats:
        return base.joined(self._robot_state(), np.float32)

    def instruction(self) -> str:
        return self._instruction

    def describe(self) -> dict[str, Any]:
        software = True if self._renderer == "cpu" else None
        renderer = {"backend": self._renderer, "device": "unknown", "software": software}
        return {"packages": base.versions("vla_eval", self._class.__module__), "renderer": renderer}

    def _images(self) -> Arrays:
        frames = {key: a for key, a in self._arrays.items() if key.startswith("images/")}
        return {key.partition("/")[2]: a for key, a in frames.items() if base.is_image(a)}

    def _robot_state(self) -> Arrays:
        """A state may be an array, or a map of them."""
        present = {key.partition("/")[0] for key in self._arrays}
        first = next((key for key in _STATE_KEYS if key in present), None)
        return {key: a for key, a in self._arrays.items() if key.partition("/")[0] == first}

    def _begin(self, task: str, index: int, episode: Episode | None) -> None:
        """A new instance forgets earlier episodes. One that seeds itself then repeats its start."""
        if self._used and not self._options["reuse"]:
            self._upstream.cleanup()
            base.seed_globals(None)
            self._upstream = self._class(**self._options["arguments"])
            self._upstream.get_tasks()  # Some load their simulator here.
        base.seed_globals(episode)
        self._used, self._done = True, False
        self._wait_for(self._upstream.start_episode({**self._tasks[task], "episode_idx": index}))
        self._observe_upstream()

    def _observe_upstream(self) -> None:
        observation = self._wait_for(self._upstream.get_observation())
        self._arrays = base.flattened(observation)
        self._instruction = str(observation.get("task_description", ""))


open_simulator = VlaEvalSimulator
