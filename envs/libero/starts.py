"""Where each LIBERO episode starts."""

from __future__ import annotations

import numpy as np

from ..episode import Episode
from ..protocol import Protocol
from . import upstream
from .scene import History, Scene, State

# robosuite's default, in radians. The official init states were drawn with it.
_ARM_NOISE = 0.02
_MOST_REDRAWS = 100


class Starts:
    """A start is a state, and the history of the reset before it, which places the fixtures."""

    def __init__(self, scene: Scene, protocol: Protocol) -> None:
        self._scene = scene
        self._protocol = protocol
        self._official_states = upstream.official_states(scene.task)
        self._histories = [History.seeded(protocol.seed)]

    def find(self, episode: Episode) -> tuple[History, State]:
        if (episode.condition, episode.split) != ("official", "test"):
            return self._draw(episode)
        return self._official_history(episode.index), self._official_states[episode.index]

    def _official_history(self, index: int) -> History:
        if self._protocol.setup["seeding"] == "each_episode":
            # As on a new lerobot environment, which has been built twice by then.
            return History.seeded((self._protocol.seed + index) % 2**32, builds=2)
        # Only resets draw random numbers, so the earlier episodes need not be played.
        while len(self._histories) <= index:
            self._histories.append(self._scene.reset(self._histories[-1]))
        return self._histories[index]

    def _draw(self, episode: Episode) -> tuple[History, State]:
        history = History.seeded(np.array(divmod(episode.derive_seed("start"), 2**32), np.uint32))
        for _ in range(_MOST_REDRAWS):
            following = self._scene.reset(history, _ARM_NOISE)
            if not self._scene.succeeded():
                return history, self._scene.state()
            history = following
        raise RuntimeError(f"Every start that was drawn for {episode} was already a success")
