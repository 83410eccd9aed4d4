"""Scores a choice of checkpoint on other episodes than those that were used to choose it."""

import numpy as np

from probes.stats.arrays import Integers

FOLDS = 5


def last_best(totals: Integers) -> int:
    """The index of the highest total. A tie goes to the later."""
    return len(totals) - 1 - int(np.argmax(totals[::-1]))


def cross_fit(
    scores: Integers, layouts: Integers, folds: int = FOLDS
) -> tuple[Integers, list[int]]:
    """Each episode's score when each fold uses the checkpoint that is best on the other folds.

    Also returns each fold's checkpoint. `scores` is (checkpoints, episodes), and `layouts` numbers
    the episodes' starts from 0, task by task. Layouts are assigned to the folds in turn, so each
    task is split evenly and the repeats of a layout stay together.
    """
    by_fold = np.stack([np.bincount(layouts % folds, row) for row in scores]).astype(np.int64)
    picks = [last_best(by_fold.sum(axis=1) - held_out) for held_out in by_fold.T]
    return scores[np.array(picks)[layouts % folds], np.arange(len(layouts))], picks
