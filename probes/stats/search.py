"""Finds the best checkpoint exactly, without playing every episode with each.

Count each unplayed episode as a success. The leader is then the checkpoint with the highest total,
and once the leader has played everything, no other can overtake it.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import numpy.typing as npt

from probes.stats.arrays import Floats, Integers
from probes.stats.selection import FOLDS, last_best

Mask = npt.NDArray[np.bool_]

_PRIOR_PLAYS = 4  # How many plays of an episode its task's failure rate counts for.


@dataclass(frozen=True)
class Search:
    """`scores` and `played` are (checkpoints, episodes). `tasks` and `layouts` are (episodes,)."""

    scores: Integers
    played: Mask
    tasks: Integers
    layouts: Integers
    top_score: int

    @property
    def at_best(self) -> Integers:
        """Once the search is over, these give the same picks as the whole sweep would."""
        return np.where(self.played, self.scores, self.top_score)

    def next_turn(self) -> tuple[int, Integers] | None:
        """A checkpoint and the episodes that it needs, hardest first. None once all is known.

        Ask again after it has played a few of those, as it may have lost the lead.
        """
        for checkpoint, needed in self._needs():
            if len(left := np.flatnonzero(needed & ~self.played[checkpoint])):
                hardest = np.argsort(-self._difficulty()[left], kind="stable")
                return checkpoint, left[hardest]
        return None

    def _needs(self) -> Iterator[tuple[int, Mask]]:
        """The best on everything, and for each fold the best on the others, which then plays it."""
        at_best, every, folds = self.at_best, np.ones(len(self.tasks), bool), self.layouts % FOLDS
        yield last_best(at_best.sum(axis=1)), every
        for fold in np.unique(folds) if folds.any() else ():
            leader = last_best(at_best[:, folds != fold].sum(axis=1))
            yield leader, folds != fold
            yield leader, folds == fold

    def _difficulty(self) -> Floats:
        failures, plays = (1 - self.at_best / self.top_score).sum(axis=0), self.played.sum(axis=0)
        of_task = (np.bincount(self.tasks, failures) + 0.5) / (np.bincount(self.tasks, plays) + 5)
        return np.asarray((failures + _PRIOR_PLAYS * of_task[self.tasks]) / (plays + _PRIOR_PLAYS))
