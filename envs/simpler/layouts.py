"""A WidowX start: where the two objects, their supports and the hand are."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import numpy.typing as npt

from .tasks import WidowXTask

Places = npt.NDArray[np.float64]  # (2, 3): the source's and the target's x, y and yaw.
Triple = tuple[float, float, float]

CUBE_EDGE = 0.03
SUPPORT_COLOURS = ((0.08, 0.25, 1.0), (1.0, 0.06, 0.06), (1.0, 1.0, 1.0))  # Blue, red and white.

_TABLE_HEIGHT = 0.8695


@dataclass(frozen=True)
class Layout:
    """Each pair holds the source's value and then the target's.

    `towers` are the colours of the cubes under each, from the table up. `hand` is a pose as the
    protocol's proprioception gives it, or None for the official one.
    """

    task: WidowXTask
    places: Places
    towers: tuple[tuple[int, ...], tuple[int, ...]] = ((), ())
    hand: tuple[float, ...] | None = None

    @property
    def objects(self) -> tuple[str, str]:
        return self.task.source, self.task.target

    def supports(self) -> list[tuple[Triple, Triple]]:
        """The centre and the colour of each cube in the towers."""
        return [
            ((x, y, _TABLE_HEIGHT + CUBE_EDGE * (level + 0.5)), SUPPORT_COLOURS[colour])
            for (x, y, _), tower in zip(self.places.tolist(), self.towers, strict=True)
            for level, colour in enumerate(tower)
        ]

    def values(self) -> npt.NDArray[np.float64]:
        """What the start hash covers. That includes the source, which `reverse_language` swaps."""
        towers = [value for tower in self.towers for value in (len(tower), *tower)]
        named = list(self.task.source.encode())
        return np.array([*self.places.ravel(), *towers, *(self.hand or ()), *named], np.float64)
