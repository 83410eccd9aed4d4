"""Two judges that never look. A set that they solve proves nothing."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import numpy.typing as npt

from probes.judges.verdicts import Truth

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
        for held in (folds == fold for fold in np.unique(folds)):
            if len(np.unique(length[~held])) > 1:
                guesses[own[held]] = _split(length[~held], label[~held], length[held])
    return guesses


def _split(length: npt.NDArray[np.float64], label: Flags, asked: npt.NDArray[np.float64]) -> Flags:
    values, position = np.unique(length, return_inverse=True)
    # How many more are right than wrong if all that is longer than each value is a success.
    votes = np.bincount(position, np.where(label, 1, -1))
    lead = (votes.sum() - 2 * votes.cumsum())[:-1]
    best = int(np.abs(lead).argmax())
    return np.asarray((asked > (values[best] + values[best + 1]) / 2) == (lead[best] > 0))
