"""A LIBERO task's official init states, and new states from its own reset."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..episode import Episode
from ..protocol import Protocol
from . import upstream
from .scene import History, Scene, State

# robosuite's default, in radians. The official init states were drawn with it.
_ARM_NOISE = 0.02
_MAX_REDRAWS = 100


class Start(NamedTuple):
    """An init state omits the fixtures' poses. The reset after `history` places those.

    The expert takes `expert_steps` before the policy takes over.
    """

    history: History
    state: State
    expert_steps: int = 0


class Starts:
    def __init__(self, scene: Scene, protocol: Protocol) -> None:
        self._scene = scene
        self._protocol = protocol
        self._official_states = upstream.read_states(scene.blueprint.init_states)
        self._histories = [History.seeded(protocol.seed)]

    def official(self, index: int, state: int | None = None) -> Start:
        """The usual loop's episode `index`, from the init state of that number or else `state`."""
        chosen = self._official_states[index if state is None else state]
        return Start(self._official_history(index), chosen)

    def sample(self, episode: Episode) -> Start:
        """A state from upstream's reset in which the task is not already done."""
        history = History.seeded(np.array(divmod(episode.derive_seed("start"), 2**32), np.uint32))
        for _ in range(_MAX_REDRAWS):
            next_history = self._scene.reset(history, _ARM_NOISE)
            if not self._scene.succeeded():
                return Start(history, self._scene.state())
            history = next_history
        raise RuntimeError(f"Every start that was drawn for {episode} was already a success")

    def _official_history(self, index: int) -> History:
        if self._protocol.setup["seeding"] == "each_episode":
            # lerobot seeds each episode, in an environment that it has built twice by then.
            return History.seeded((self._protocol.seed + index) % 2**32, builds=2)
        # Only resets draw random numbers, so the earlier episodes need not be played.
        while len(self._histories) <= index:
            self._histories.append(self._scene.reset(self._histories[-1]))
        return self._histories[index]
