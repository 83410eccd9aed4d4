"""Corrupting a success so that it fails, and declining to where it might not."""

import random
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from probes.data.readers.base import Frames
from probes.judges.clips import evenly

KINDS = ("truncate", "mismatch", "shuffle", "reverse")

# An ending is like the true one if it differs by under this share of the most that any frame does.
_ALIKE = 0.25
_FILLERS = {"a", "an", "the", "it", "and", "then"}


@dataclass(frozen=True)
class Cut:
    """The positions of the frames to show, and the text to show them under."""

    order: Sequence[int]
    task: str


def rearrange(kind: str, length: int, rng: random.Random) -> list[int]:
    """Draws as robot-eval-bench does, so that one stream gives its items."""
    order = list(range(length))
    if kind == "truncate":
        return order[: max(1, int(length * rng.uniform(0.3, 0.6)))]
    if kind == "shuffle":
        rng.shuffle(order)
    return order[::-1] if kind == "reverse" else order


def corrupt(
    kind: str, frames: Sequence[Frames], task: str, tasks: Sequence[str], rng: random.Random
) -> Cut | None:
    """None where the result could still be a success. `tasks` must be in a fixed order."""
    order = rearrange(kind, len(frames), rng)
    if kind == "mismatch":
        # "Open the drawer" is done by a demo of "open the top drawer and put the bowl in".
        own = _words(task)
        others = [other for other in tasks if not (_words(other) <= own or own <= _words(other))]
        return Cut(order, rng.choice(others)) if others else None
    if kind == "shuffle":  # It must not end on the finished task.
        early = rng.randrange(max(1, len(order) // 3))
        order = [*(position for position in order if position != early), early]
    if len(order) < 2:
        return None
    # A demo may idle once it is done, or end where it began.
    most = max(_distance(frames[i], frames[-1]) for i in evenly(len(frames), 16))
    return Cut(order, task) if _distance(frames[order[-1]], frames[-1]) > _ALIKE * most else None


def _words(task: str) -> set[str]:
    return set(re.findall(r"\w+", task.casefold())) - _FILLERS


def _distance(one: Frames, other: Frames) -> float:
    return float(np.abs(one.astype(np.int16) - other).mean())
