"""Two baselines that never see the frames. If one of them solves a set, the set proves nothing."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import numpy.typing as npt

from probes.judges.verdicts import Truth
from probes.stats.arrays import Floats

Flags = npt.NDArray[np.bool_]

_FOLDS = 5


def guess_majority(items: Sequence[Truth]) -> Flags:
    """Guess the more common label of each item's data set."""
    labels = defaultdict(list)
    for item in items:
        labels[item.dataset].append(item.label is True)
    answers = {dataset: 2 * sum(votes) >= len(votes) for dataset, votes in labels.items()}
    return np.array([answers[item.dataset] for item in items])


def guess_by_length(items: Sequence[Truth], lengths: Sequence[float]) -> Flags:
    """Guess by a threshold on clip length, cross-validated over groups within each data set."""
    guesses, rows = guess_majority(items), defaultdict(list)
    for row, item in enumerate(items):
        rows[item.dataset].append(row)
    for indices in map(np.array, rows.values()):
        length, label = np.array(lengths)[indices], np.array([items[row].label for row in indices])
        folds = np.unique([items[row].group for row in indices], return_inverse=True)[1] % _FOLDS
        # If length says nothing about the label, cross-validation would score below chance.
        if not _margins(length, label)[1].any():
            continue
        for test in (folds == fold for fold in np.unique(folds)):
            if len(np.unique(length[~test])) > 1:
                guesses[indices[test]] = _fit_and_predict(length[~test], label[~test], length[test])
    return guesses


def _margins(length: Floats, label: Flags) -> tuple[Floats, Floats]:
    """Each threshold, and right minus wrong guesses if all longer clips are called successes."""
    values, position = np.unique(length, return_inverse=True)
    votes = np.bincount(position, np.where(label, 1, -1))
    return (values[:-1] + values[1:]) / 2, (votes.sum() - 2.0 * votes.cumsum())[:-1]


def _fit_and_predict(length: Floats, label: Flags, test_length: Floats) -> Flags:
    thresholds, margins = _margins(length, label)
    best = np.abs(margins).argmax()
    return np.asarray((test_length > thresholds[best]) == (margins[best] > 0))
