"""How far a start's objects move while nothing acts."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Mapping, Sequence

WINDOW_SECONDS = 0.5

_LEAST_WINDOWS = 2
_STILL = 1e-4  # The metres that an object may move in a window.

_Poses = Mapping[str, Sequence[float]]


def watch_objects(poses: Callable[[], _Poses], wait: Callable[[], bool]) -> dict[str, float]:
    """The farthest that each object gets from its start, until all are still.

    `wait` lets one window pass, and tells whether the episode goes on. With no poses, it is called
    until the episode's end.
    """
    first = before = poses()
    moves = dict.fromkeys(first, 0.0)
    for windows in itertools.count(1):
        goes_on, now = wait(), poses()
        moves = {name: max(moves[name], far) for name, far in _distances(first, now).items()}
        is_still = max(_distances(before, now).values(), default=math.inf) < _STILL
        if not goes_on or (is_still and windows >= _LEAST_WINDOWS):
            break
        before = now
    return moves


def _distances(before: _Poses, after: _Poses) -> dict[str, float]:
    """Poses that are no longer finite have no distance."""
    distances = {name: math.dist(pose[:3], after[name][:3]) for name, pose in before.items()}
    return {name: far if math.isfinite(far) else 0.0 for name, far in distances.items()}
