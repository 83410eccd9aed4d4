"""Layouts beside the official ones, and far from them."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
import numpy.typing as npt

Layout = npt.NDArray[np.float64]  # The x, y and z of one or two places.

_JITTER = 0.0025
_FAR = 0.04
_MOST_SLIDE = 0.2


@dataclass
class Moved(ABC):
    """Stands in for a task's random stream, so that the task can still reject a layout.

    Given one that it rejects, upstream's reset never returns.
    """

    stream: np.random.RandomState
    official: Layout  # (layouts, values)
    index: int

    @abstractmethod
    def uniform(self, low: Layout, high: Layout, size: int) -> Layout:
        """A candidate, for a task that draws its own between `low` and `high`."""


class _Jittered(Moved):
    def uniform(self, low: Layout, high: Layout, size: int) -> Layout:
        jitter = self.stream.uniform(-_JITTER, _JITTER, size) * (high > low)
        return np.asarray(self.official[self.index % len(self.official)] + jitter)


class _Far(Moved):
    """Fifty layouts fill most tasks' ranges, so a far one must lie outside."""

    def uniform(self, low: Layout, high: Layout, size: int) -> Layout:
        while True:
            layout = self.stream.uniform(low, high, size)
            layout[::3] += self.stream.uniform(-_MOST_SLIDE, _MOST_SLIDE)
            mean_squares = np.square(self.official - layout).sum(axis=1) / len(layout[::3])
            if mean_squares.min() >= _FAR**2:
                return layout


MOVED: dict[str, type[Moved]] = {"jittered": _Jittered, "far": _Far}
