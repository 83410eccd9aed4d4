"""The paper's stratified Wald statistic, in which each task is a stratum."""

from typing import Any

import numpy as np
import numpy.typing as npt

from probes.stats.arrays import Floats, Integers


def strata_of(tasks: Integers) -> Integers:
    """Number the tasks from 0. Single-episode tasks have no variance, so they share a stratum."""
    shared = np.where(np.bincount(tasks)[tasks] == 1, -1, tasks)
    return np.unique(shared, return_inverse=True)[1]


def stratum_variances(sums: Any, squares: Any, counts: Integers) -> Floats:
    """The estimated variance of each stratum's sum. For a lone value it is that value's square."""
    unbiased = (counts * squares - np.square(sums)) / np.maximum(counts - 1, 1)
    return np.asarray(np.where(counts > 1, np.maximum(unbiased, 0), squares))


def variance_of_sum(values: npt.NDArray[Any], strata: Integers) -> float:
    sums, squares = np.bincount(strata, values), np.bincount(strata, np.square(values))
    return float(stratum_variances(sums, squares, np.bincount(strata)).sum())


def wald_statistic(total: Any, variance: Any) -> Floats:
    """Infinite for a gap with no variance, and 0 for no gap."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(total == 0, 0.0, total / np.sqrt(variance))
