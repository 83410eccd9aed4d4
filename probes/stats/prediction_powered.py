"""Prediction-powered inference: a success rate from many verdicts and a few true labels."""

import math

import numpy as np

from probes.stats.intervals import Z_95, wilson_interval
from probes.stats.wald import Integers


def powered_rate(
    verdicts: Integers, labelled: Integers, successes: Integers
) -> tuple[float, float, float]:
    """The rate and its 95% interval. Each argument has a count for each kind of verdict.

    The labelled episodes must be a random sample of all. Each kind's share is weighted by how often
    it truly is a success, which is the best-tuned rectifier for a judge that answers in kinds. The
    margins come from each kind's Wilson interval, as a normal one fails where a judge rarely errs.
    """
    shares, seen = verdicts / verdicts.sum(), labelled > 0
    rates = np.where(seen, successes / np.maximum(labelled, 1), successes.sum() / labelled.sum())
    rate = float(shares @ rates)
    of_shares = Z_95**2 * float(shares @ (rates - rate) ** 2) / verdicts.sum()
    bounds = np.array(
        [wilson_interval(k, n) if n else (0, 1) for k, n in zip(successes, labelled, strict=True)]
    )

    def margin(side: int) -> float:
        """A kind with no label could be anything, so its room adds in full."""
        room = shares * np.abs(bounds[:, side] - rates)
        return math.sqrt((room[seen] ** 2).sum() + of_shares) + float(room[~seen].sum())

    return rate, max(0.0, rate - margin(0)), min(1.0, rate + margin(1))
