"""One MetaWorld task's environment: its layouts, a reset that keeps no history, and its frames."""

from __future__ import annotations

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import mujoco
import numpy as np
import numpy.typing as npt
from metaworld.env_dict import ALL_V3_ENVIRONMENTS
from metaworld.policies import ENV_POLICY_MAP

from ..mujoco_painter import Painter, left_to_right
from ..progress import Floats, Image
from ..protocol import Protocol
from .shortcuts import without_physics, without_rewards

Layout = npt.NDArray[np.float64]  # (3,) or (6,): the positions of the object, the goal or both.


class Scene:
    def __init__(self, task: str, protocol: Protocol) -> None:
        self.expert: Any = ENV_POLICY_MAP[task]()  # type: ignore[abstract]
        self.env: Any = ALL_V3_ENVIRONMENTS[task]()
        # What `set_task` does for the MT benchmarks: the experts need the goal in the state vector.
        self.env._set_task_called = True
        self.env._partially_observable = False
        del self.env.sawyer_observation_space
        self.env.seeded_rand_vec = True
        self.env.max_path_length = protocol.task(task).horizon
        self._protocol = protocol
        self._body_positions = self.env.model.body_pos.copy()
        self._site_positions = self.env.model.site_pos.copy()
        self._official: list[Layout] = []
        self._official_stream = np.random.RandomState(protocol.seed)
        self._painter: Painter | None = None
        self._without_rewards = [without_rewards(self.env, task, keep) for keep in (False, True)]

    def official_layouts(self, count: int) -> Layout:
        """The first `count` layouts of `metaworld.MT1`, as (count, values)."""
        while len(self._official) < count:
            self._official.append(self.draw_layout(self._official_stream.uniform))
        return np.array(self._official[:count])

    def draw_layout(self, propose: Callable[[Layout, Layout, int], Layout]) -> Layout:
        """Call `propose(low, high, size)` until the task accepts a layout.

        Each task's rules for rejecting one are inside its `reset`, which ignores its seed, and
        never returns if it is handed a layout that it rejects. So `propose` replaces its generator.
        """
        self.env._freeze_rand_vec = False
        self.env.np_random = SimpleNamespace(uniform=propose)
        with without_physics(self.env):
            self.env.reset()
        return np.array(self.env._last_rand_vec)

    def reset(self, layout: Layout) -> npt.NDArray[np.float64]:
        """Start from `layout` as a newly built environment would, and return the state vector."""
        # Upstream places fixtures by writing to the model, and reads some of them back next time.
        self.env.model.body_pos[:] = self._body_positions
        self.env.model.site_pos[:] = self._site_positions
        mujoco.mj_resetData(self.env.model, self.env.data)
        mujoco.mj_forward(self.env.model, self.env.data)
        self.env._freeze_rand_vec = True
        self.env._last_rand_vec = layout.copy()
        state: npt.NDArray[np.float64] = self.env.reset()[0]
        return state

    def step(self, action: Floats, orientations: bool) -> tuple[npt.NDArray[np.float64], int]:
        """The state vector and the score. Only an expert needs the objects' `orientations`."""
        with self._without_rewards[orientations]:
            state, _, _, _, info = self.env.step(action)
        return state, int(info["success"])

    def render(self, camera: str) -> Image:
        self._painter = self._painter or Painter(self.env.model, self._protocol)
        upwards = self._painter.paint(self.env.data, camera)
        # Upstream mounts its corner cameras upside down, so those are also rotated by 180°.
        return left_to_right(upwards) if camera.startswith("corner") else upwards[::-1].copy()

    def close(self) -> None:
        if self._painter:
            self._painter.close()
