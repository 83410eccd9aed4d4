"""An episode's trace: hashes of every state, action and frame, to find where two runs diverge."""

import hashlib
import re
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
from pydantic import BaseModel, NonNegativeInt

from probes.envs import Progress

FORMAT = 1
FOLDER = "traces"


class Trace(BaseModel):
    """Step 0 is the start. `actions[k]` leads from `states[k]` to the next.

    `frames` maps each step at which the policy got images to a hash for each camera.
    """

    format: int = FORMAT
    states: list[str] = []
    scores: list[int] = []
    actions: list[str] = []
    frames: dict[NonNegativeInt, dict[str, str]] = {}

    def add(self, progress: Progress) -> None:
        for state, score in progress.trace if self.states else [(progress.state_hash, 0)]:
            self.states.append(state)
            self.scores.append(score)
        self.actions += map(hash_array, progress.actions)
        if progress.observation and (images := progress.observation.images):
            self.frames[progress.steps] = {
                name: hash_array(frame) for name, frame in images.items()
            }


def episode_file_stem(task: str, episode: int) -> str:
    """The file name, without its suffix, of an episode's trace, video or interaction."""
    return re.sub(r"[^\w-]", "_", f"{task}_{episode}")


def trace_path(run: Path, task: str, episode: int) -> Path:
    return run / FOLDER / f"{episode_file_stem(task, episode)}.json"


def hash_array(values: npt.NDArray[Any]) -> str:
    return hashlib.sha256(np.ascontiguousarray(values).data).hexdigest()[:16]
