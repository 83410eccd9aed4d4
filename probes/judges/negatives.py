"""Corrupts a successful episode into a failure, unless the result might still be a success."""

import random
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from probes.data.frames import Frames
from probes.judges.clips import evenly

KINDS = ("truncate", "mismatch", "shuffle", "reverse")

# A frame counts as the true ending if it differs by under this fraction of the largest difference.
_SAME_ENDING = 0.25
_FILLERS = {"a", "an", "the", "it", "and", "then"}


@dataclass(frozen=True)
class ClipPlan:
    """The positions of the frames to show, and the text to show them under."""

    order: Sequence[int]
    task: str


def rearrange(kind: str, length: int, rng: random.Random) -> list[int]:
    """The new order of the frames. It draws as robot-eval-bench does, to reproduce its items."""
    order = list(range(length))
    if kind == "truncate":
        return order[: max(1, int(length * rng.uniform(0.3, 0.6)))]
    if kind == "shuffle":
        rng.shuffle(order)
    return order[::-1] if kind == "reverse" else order


def corrupt(
    kind: str, frames: Sequence[Frames], task: str, tasks: Sequence[str], rng: random.Random
) -> ClipPlan | None:
    """None if the result could still be a success. `tasks` must be sorted, to be repeatable."""
    order = rearrange(kind, len(frames), rng)
    if kind == "mismatch":
        # "Open the drawer" is done by a demo of "open the top drawer and put the bowl in".
        words = _words(task)
        others = [text for text in tasks if not (_words(text) <= words or words <= _words(text))]
        return ClipPlan(order, rng.choice(others)) if others else None
    if kind == "shuffle":  # It must not end on the finished task.
        early = rng.randrange(max(1, len(order) // 3))
        order = [*(position for position in order if position != early), early]
    if len(order) < 2:
        return None
    # A demo may idle once it is done, or end where it began.
    largest = max(_distance(frames[i], frames[-1]) for i in evenly(len(frames), 16))
    ends_differently = _distance(frames[order[-1]], frames[-1]) > _SAME_ENDING * largest
    return ClipPlan(order, task) if ends_differently else None


def _words(task: str) -> set[str]:
    return set(re.findall(r"\w+", task.casefold())) - _FILLERS


def _distance(frame: Frames, other: Frames) -> float:
    return float(np.abs(frame.astype(np.int16) - other).mean())
