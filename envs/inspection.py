"""What is wrong with a start: what overlaps in it, and what happens while nothing acts."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .simulator import Poses, Simulator

_WINDOW_SECONDS = 0.5
_LEAST_WINDOWS = 2
_STILL = 1e-4  # The metres that an object may move in a window.


def inspect_start(simulator: Simulator) -> dict[str, Any]:
    """Wait until the objects are still, or to the episode's end if their poses are not known.

    `overlaps` and `moves` are in metres, and None if the simulator cannot tell.
    """
    overlaps, first = simulator.start_overlaps(), simulator.object_poses()
    targets = {name: first[name][:3] for name in simulator.target_objects()}
    window = math.ceil(_WINDOW_SECONDS * simulator.protocol.control_hz)
    before, moves, windows = first, dict.fromkeys(first, 0.0), 0
    while True:
        progress, windows = simulator.wait_idle(window), windows + 1
        if progress.sim_error is not None:
            break
        now = simulator.object_poses()
        moves = {name: max(moves[name], far) for name, far in _distances(first, now).items()}
        is_still = bool(first) and max(_distances(before, now).values()) < _STILL
        if len(progress.actions) < window or (is_still and windows >= _LEAST_WINDOWS):
            break
        before = now
    return {
        "overlaps": overlaps,
        "moves": moves or None,
        "targets": targets,
        "solved_idle": progress.peak_score > 0,
        "sim_error": progress.sim_error,
    }


def _distances(before: Poses, after: Poses) -> dict[str, float]:
    return {name: math.dist(pose[:3], after[name][:3]) for name, pose in before.items()}
