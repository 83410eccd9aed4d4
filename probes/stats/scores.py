"""A mean score with its interval."""

from dataclasses import dataclass

import numpy as np

from probes.stats.arrays import Integers
from probes.stats.intervals import score_interval


@dataclass(frozen=True)
class Scored:
    """A mean score and its 95% interval. Both are None if there are no episodes."""

    episodes: int
    score: float | None
    interval: tuple[float, float] | None


def scored(total: int, episodes: int, top_score: int) -> Scored:
    if not episodes:
        return Scored(0, None, None)
    return Scored(episodes, total / episodes, score_interval(total, episodes, top_score))


def scored_by_layout(scores: Integers, layouts: Integers, top_score: int) -> Scored:
    """From (episodes,) arrays, with each layout as one unit in the interval."""
    if not len(scores):
        return Scored(0, None, None)
    interval = interval_by_layout(scores, layouts, top_score)
    return Scored(len(scores), int(scores.sum()) / len(scores), interval)


def interval_by_layout(scores: Integers, layouts: Integers, top_score: int) -> tuple[float, float]:
    if len(np.unique(layouts)) == len(scores):
        return score_interval(int(scores.sum()), len(scores), top_score)
    from probes.stats.drops import Sample  # scipy is slow to import, and seldom needed here.

    size = Sample.unweighted(scores, layouts).effective_size(top_score)
    return score_interval(float(scores.mean()) * size, size, top_score)
