"""Whether training starts lie nearer to the test starts than independent draws do."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from probes.stats.wald import Floats

DRAWS = 1999


@dataclass(frozen=True)
class Distances:
    """The distances between one task's starts."""

    training: Floats  # (test starts, training starts)
    independent: Floats  # (test starts, independently drawn starts)


def nearness_test(tasks: Sequence[Distances]) -> tuple[float, list[float]]:
    """One-sided p-values for all the tasks together, and for each.

    The statistic is the mean distance from a test start to its nearest training start. If those
    were drawn like the independent ones, any other split of the two sets would be as likely.
    """
    rng = np.random.default_rng(0)
    means = np.array([_permuted_means(task, rng) for task in tasks])
    # Give the tasks equal weight, with a scale that does not depend on the split.
    scales = means.mean(axis=1, keepdims=True)
    together = np.divide(means, scales, out=np.ones_like(means), where=scales > 0).sum(axis=0)
    return _p_value(together), [_p_value(row) for row in means]


def _permuted_means(task: Distances, rng: np.random.Generator) -> Floats:
    """The statistic as observed, and then under each of the random splits."""
    pooled = np.hstack([task.training, task.independent])
    total, others = pooled.shape[1], task.independent.shape[1]
    # A split leaves out `others` starts, so its nearest one is among the nearest `others + 1`.
    nearest = np.argsort(pooled, axis=1)[:, : others + 1]
    distances = np.take_along_axis(pooled, nearest, axis=1)
    means = [task.training.min(axis=1).mean()]
    for _ in range(DRAWS):
        in_split = np.ones(total, bool)
        in_split[rng.choice(total, others, replace=False)] = False
        means.append(distances[np.arange(len(pooled)), in_split[nearest].argmax(axis=1)].mean())
    return np.array(means)


def _p_value(statistics: Floats) -> float:
    return float(np.mean(statistics <= statistics[0] * (1 + 1e-9)))
