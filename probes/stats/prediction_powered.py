"""Prediction-powered inference: a success rate from many verdicts and a few true labels."""

import math

import numpy as np

from probes.stats.arrays import Integers
from probes.stats.intervals import Z_95, wilson_interval


def prediction_powered_rate(
    verdicts: Integers, labelled: Integers, successes: Integers
) -> tuple[float, float, float]:
    """The rate and its 95% interval. Each argument is (kinds,): a count for each kind of verdict.

    The labelled episodes must be a random sample. Each kind's share is weighted by how often it is
    a true success, which is the optimal rectifier for a categorical judge. The margins come from
    each kind's Wilson interval, because a normal interval fails when a judge rarely errs.
    """
    shares, seen = verdicts / verdicts.sum(), labelled > 0
    rates = np.where(seen, successes / np.maximum(labelled, 1), successes.sum() / labelled.sum())
    rate = float(shares @ rates)
    shares_term = Z_95**2 * float(shares @ (rates - rate) ** 2) / verdicts.sum()
    bounds = np.array(
        [wilson_interval(k, n) if n else (0, 1) for k, n in zip(successes, labelled, strict=True)]
    )

    def margin(side: int) -> float:
        """A kind with no labels could have any rate, so its whole width is added."""
        widths = shares * np.abs(bounds[:, side] - rates)
        return math.sqrt((widths[seen] ** 2).sum() + shares_term) + float(widths[~seen].sum())

    return rate, max(0.0, rate - margin(0)), min(1.0, rate + margin(1))
