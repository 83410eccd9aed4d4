"""Two judges that never look. A set that they solve proves nothing."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import numpy.typing as npt

from probes.judges.verdicts import Truth
from probes.stats.wald import Floats

Flags = npt.NDArray[np.bool_]

_FOLDS = 5


def guess_majority(items: Sequence[Truth]) -> Flags:
    """Each data set's commoner label."""
    labels = defaultdict(list)
    for item in items:
        labels[item.dataset].append(item.label is True)
    answers = {dataset: 2 * sum(own) >= len(own) for dataset, own in labels.items()}
    return np.array([answers[item.dataset] for item in items])


def guess_by_length(items: Sequence[Truth], lengths: Sequence[float]) -> Flags:
    """A threshold for each data set, either way round, never fitted on an item's own group."""
    guesses, rows = guess_majority(items), defaultdict(list)
    for row, item in enumerate(items):
        rows[item.dataset].append(row)
    for own in map(np.array, rows.values()):
        length, label = np.array(lengths)[own], np.array([items[row].label for row in own])
        folds = np.unique([items[row].group for row in own], return_inverse=True)[1] % _FOLDS
        # Folds of a set in which length says nothing would do worse than chance.
        if not _leads(length, label)[1].any():
            continue
        for held in (folds == fold for fold in np.unique(folds)):
            if len(np.unique(length[~held])) > 1:
                guesses[own[held]] = _split(length[~held], label[~held], length[held])
    return guesses


def _leads(length: Floats, label: Flags) -> tuple[Floats, Floats]:
    """Each threshold, and how many more are right than wrong if all above it are successes."""
    values, position = np.unique(length, return_inverse=True)
    votes = np.bincount(position, np.where(label, 1, -1))
    return (values[:-1] + values[1:]) / 2, (votes.sum() - 2.0 * votes.cumsum())[:-1]


def _split(length: Floats, label: Flags, asked: Floats) -> Flags:
    thresholds, leads = _leads(length, label)
    best = np.abs(leads).argmax()
    return np.asarray((asked > thresholds[best]) == (leads[best] > 0))
