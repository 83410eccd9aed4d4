"""An episode's identity, and the seeds and hashes that follow from it."""

from __future__ import annotations

import hashlib
import json
from dataclasses import astuple, dataclass, replace

import numpy as np
import numpy.typing as npt


@dataclass(frozen=True)
class Episode:
    """One trial. Its start state is a pure function of these fields."""

    benchmark: str
    condition: str
    split: str
    task: str
    index: int
    seed: int

    def derive_seed(self, purpose: str) -> int:
        """A 63-bit seed, independent of those for other episodes and other purposes."""
        digest = hashlib.sha256(json.dumps([purpose, *astuple(self)]).encode()).digest()
        return int.from_bytes(digest[:8], "big") >> 1

    def stream(self, purpose: str) -> np.random.RandomState:
        """This episode's random numbers. numpy promises never to change a RandomState's."""
        return np.random.RandomState(np.random.PCG64(self.derive_seed(purpose)))

    def under(self, condition: str) -> Episode:
        """The episode with the same task, split and index under another condition."""
        return replace(self, condition=condition)

    def __str__(self) -> str:
        return f"{self.task} episode {self.index}"


def hash_state(task: str, values: npt.ArrayLike) -> str:
    """Hash a task's physical state bit for bit."""
    payload = np.ascontiguousarray(values, dtype="<f8").tobytes()
    return hashlib.sha256(task.encode() + b"\0" + payload).hexdigest()[:16]


def hash_start(task: str, values: npt.ArrayLike) -> str:
    """Hash the values drawn for a start. They are rounded, as CPUs differ in the last bit."""
    # Adding zero turns -0.0 into 0.0.
    return hash_state(task, np.asarray(values, np.float64).round(9) + 0.0)
