"""Whether training starts lie nearer to the test starts than independent draws do."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from probes.stats.arrays import Floats

DRAWS = 1999

_FLOOR = 0.01  # Of the median distance to the second nearest start.


@dataclass(frozen=True)
class Distances:
    """The distances between one task's starts."""

    training: Floats  # (test starts, training starts)
    independent: Floats  # (test starts, independently drawn starts)


def nearness_test(tasks: Sequence[Distances]) -> tuple[float, list[float]]:
    """One-sided p-values for all the tasks together, and for each.

    The statistic is the mean logarithm of the distance from a test start to its nearest training
    start, so that a few copies weigh more than they would in a plain mean. If the training starts
    were drawn like the independent ones, any other split of the two sets would be as likely.
    """
    rng = np.random.default_rng(0)
    means = np.array([_permuted_means(task, rng) for task in tasks])
    return _p_value(means.mean(axis=0)), [_p_value(row) for row in means]


def _permuted_means(task: Distances, rng: np.random.Generator) -> Floats:
    """The statistic as observed, and then under each of the random splits."""
    pooled = np.hstack([task.training, task.independent])
    total, others = pooled.shape[1], task.independent.shape[1]
    # A split leaves out `others` starts, so its nearest one is among the nearest `others + 1`.
    nearest = np.argsort(pooled, axis=1)[:, : others + 1]
    distances = np.take_along_axis(pooled, nearest, axis=1)
    # The floor keeps a copy's logarithm finite, and is the same for every split.
    floor = _FLOOR * np.median(distances[:, 1]) or _FLOOR * distances.mean() or 1.0
    distances = np.log(distances + floor)
    means = [np.log(task.training.min(axis=1) + floor).mean()]
    for _ in range(DRAWS):
        in_split = np.ones(total, bool)
        in_split[rng.choice(total, others, replace=False)] = False
        means.append(distances[np.arange(len(pooled)), in_split[nearest].argmax(axis=1)].mean())
    return np.array(means)


def _p_value(statistics: Floats) -> float:
    return float(np.mean(statistics <= statistics[0] + 1e-9))
