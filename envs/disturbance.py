"""Noise on the hand's motion, so that scripted demos also show how to recover from an error."""

from __future__ import annotations

import numpy as np
import numpy.typing as npt

from .episode import Episode
from .protocol import ActionSpace

PUSH_STEPS = 2

_TURN_SHARE = 0.25  # A push turns the hand less than it moves it.
_PERSISTENCE = 0.8  # Independent noise would average out before it had moved the hand.


class Disturbance:
    """One episode's noise. Sizes are fractions of the largest action.

    The drift n <- 0.8 n + size * z acts at every step, where z is standard normal. A push acts only
    in the last steps before a frame, so the chunk that follows each frame stays clean.
    """

    def __init__(self, episode: Episode, space: ActionSpace) -> None:
        self._stream = episode.stream("disturbance")
        self._space = space
        self._drift = np.zeros(len(space.translations))

    def for_chunk(self, steps: int, drift: float, push: float) -> npt.NDArray[np.float64]:
        """The (steps, width) noise from one frame to the next."""
        space, noise = self._space, np.zeros((steps, self._space.width))
        moves, turns = list(space.translations), list(space.rotations)
        for step in range(steps if drift else 0):
            self._drift = _PERSISTENCE * self._drift + drift * self._stream.randn(len(moves))
            noise[step, moves] = self._drift
        if push:
            noise[-PUSH_STEPS:, moves] += push * self._stream.randn(len(moves))
            noise[-PUSH_STEPS:, turns] += push * _TURN_SHARE * self._stream.randn(len(turns))
        return np.asarray(noise * np.subtract(space.high, space.low) / 2)
