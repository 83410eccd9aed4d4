"""What a simulator reports: an observation, and where its episode stands."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import numpy.typing as npt

Image = npt.NDArray[np.uint8]
Floats = npt.NDArray[np.float32]
# Each object's x, y and z in metres, and then its quaternion, scalar first, if it can turn.
Poses = dict[str, list[float]]

HASH_STRIDE, HASH_DIGITS = 10, 4


@dataclass(frozen=True)
class Observation:
    """All that a policy may see.

    `images` maps each camera that was asked for to a (height, width, 3) frame. `task_key` is the
    instruction or the task's name, as the protocol says.
    """

    images: Mapping[str, Image]
    proprioception: Floats
    instruction: str
    task_key: str


@dataclass(frozen=True)
class Progress:
    """Where an episode stands after a start or a chunk. Policies get `observation` alone.

    `observation` is None once the episode is over. `actions` (steps, width) are those executed
    since the last report, `video` the frames filmed meanwhile, and `trace` the state's hash and the
    score after each of those steps. `score` is what the episode is worth if it ends here, and
    `peak_score` the most that it has been. `state_hash` and `poses` are the start's, and
    `last_hash` is of the present state. `step_hashes` has the first `HASH_DIGITS` of the state's
    hash after every `HASH_STRIDE`. `seconds` are those spent so far on the `reset`, on `physics`
    and on `rendering`. `followed` says whether the `other_goal` has been reached, if there is one.
    `cost` is the safety cost so far, if the benchmark has one.
    """

    observation: Observation | None
    actions: Floats
    video: Sequence[Image]
    trace: Sequence[tuple[str, int]]
    steps: int
    score: int
    peak_score: int
    start_hash: str
    state_hash: str
    poses: Poses
    sim_error: str | None
    seconds: Mapping[str, float]
    last_hash: str = ""
    step_hashes: str = ""
    followed: bool | None = None
    cost: float | None = None
