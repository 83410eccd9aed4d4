"""Noise on the hand's motion, so that scripted demos also show how to recover from an error."""

from __future__ import annotations

import numpy as np
import numpy.typing as npt

from .episode import Episode
from .protocol import ActionSpace

_PERSISTENCE = 0.8  # Independent noise would average out before it had moved the hand.


class Disturbance:
    """One episode's noise: n <- 0.8 n + size * z at each step, where z is standard normal."""

    def __init__(self, episode: Episode, space: ActionSpace) -> None:
        self._stream = episode.stream("disturbance")
        self._values = list(space.translations)
        self._low, self._high = (np.take(bound, self._values) for bound in (space.low, space.high))
        self._noise = np.zeros(len(self._values))

    def apply(self, action: npt.NDArray[np.float32], size: float) -> npt.NDArray[np.float32]:
        """`size` is a fraction of the largest action."""
        self._noise = _PERSISTENCE * self._noise + size * self._stream.randn(len(self._values))
        moved = action[self._values] + self._noise * (self._high - self._low) / 2
        disturbed = action.copy()
        disturbed[self._values] = moved.clip(self._low, self._high)
        return disturbed
