"""Each benchmark's tasks, trials and top score, which is all that a cutoff needs."""

from typing import TYPE_CHECKING

import numpy as np

from probes.envs import InputError, find_benchmark
from probes.stats.cutoffs import Shape

if TYPE_CHECKING:  # It imports pyarrow, and `claim` should start quickly.
    from probes.records.table import Table

MAX_TASKS = 10_000
MAX_EPISODES = 1_000_000


def find_shape(
    benchmark: str | None, tasks: int | None, trials: int | None, top_score: int | None
) -> Shape:
    """The benchmark's shape, in which any number that is given replaces the protocol's."""
    if benchmark is not None:
        protocol = (known := find_benchmark(benchmark)).protocol
        if (starts := known.unequal_starts("official")) and not (tasks or trials):
            tasks, trials = 1, sum(starts.values())  # The cutoffs need tasks of one size.
        if not protocol.tasks:
            raise InputError("A bridged benchmark has no known shape. Give --tasks and --trials.")
        tasks, trials = tasks or len(protocol.tasks), trials or protocol.episodes
        top_score = top_score or protocol.top_score
    if tasks is None or trials is None:
        raise InputError("Give --benchmark NAME, or both --tasks and --trials.")
    shape = Shape(tasks, trials, top_score or 1)
    if trials < 2:
        raise InputError(
            f"The Wald test needs two trials of each task. Give --tasks 1 --trials {max(2, tasks)}."
        )
    if tasks > MAX_TASKS or shape.episodes > MAX_EPISODES:
        raise InputError(
            f"{tasks:,} tasks of {trials:,} trials are over the limit of {MAX_TASKS:,} tasks and "
            f"{MAX_EPISODES:,} episodes. Give a smaller shape."
        )
    return shape


def shape_of(table: "Table") -> Shape | None:
    """None unless every task has the same number of trials, which is two or more."""
    trials = np.bincount(table.task)
    if trials.min() < 2 or trials.min() < trials.max():
        return None
    return Shape(len(trials), int(trials[0]), table.top_score)
