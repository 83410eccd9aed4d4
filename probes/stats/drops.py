"""The drop in mean score between two conditions: the paper's interval, and clustered ones."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtr, stdtr, stdtrit

from probes.stats.arrays import Floats, Integers, Interval
from probes.stats.intervals import Z_95, newcombe_interval
from probes.stats.margins import Rate

_MAX_Z = 37.0  # Beyond this, the normal tail probability underflows.


@dataclass(frozen=True)
class Clustered:
    """A 95% interval that takes each layout as one unit, and the two-sided p that goes with it."""

    interval: Interval
    p: float


@dataclass(frozen=True)
class Sample:
    """(episodes,) arrays of scores, weights in the mean, and layouts numbered from 0."""

    scores: Integers
    weights: Floats
    layouts: Integers

    @classmethod
    def unweighted(cls, scores: Integers, layouts: Integers) -> Self:
        """Here the layouts may have any numbers."""
        weights = np.full(len(scores), 1 / len(scores))
        return cls(scores, weights, np.unique(layouts, return_inverse=True)[1])

    @property
    def mean(self) -> float:
        return float(self.weights @ self.scores)

    @property
    def units(self) -> int:
        return int(self.layouts.max()) + 1

    @property
    def variance(self) -> float:
        """The variance of the mean, allowing any correlation among a layout's episodes."""
        residuals = np.bincount(self.layouts, self.weights * (self.scores - self.mean))
        return float(residuals @ residuals) * self.units / max(1, self.units - 1)

    @property
    def repeats(self) -> bool:
        return self.units < len(self.scores)

    def rate(self, top_score: int) -> Rate:
        return Rate(min(1.0, round(self.mean / top_score, 12)), self.effective_size(top_score))

    def effective_size(self, top_score: int = 1) -> float:
        """The effective sample size, between the numbers of layouts and of episodes."""
        least, most = (
            1 / float(w @ w) for w in (np.bincount(self.layouts, self.weights), self.weights)
        )
        spread = self.mean * (top_score - self.mean)
        if self.variance < 1e-15 or spread < 1e-12:  # Nothing shows that repeats could differ.
            return least
        # As Korn and Graubard do, allow for a variance that is estimated from few layouts.
        caution = (Z_95 / float(stdtrit(self.units - 1, 0.975))) ** 2
        return min(max(caution * spread / self.variance, least), most)


def paired_interval(drops: Integers) -> Interval:
    """The paper's interval for paired episodes: the mean ± 1.96 standard errors."""
    margin = Z_95 * float(drops.std(ddof=1)) / math.sqrt(len(drops))
    return float(drops.mean()) - margin, float(drops.mean()) + margin


def clustered_paired(drops: Sample, top_score: int) -> Clustered:
    """A t interval over the layouts, of which there must be at least two.

    One won and one lost layout are added to the variance, so that agreement alone proves little.
    """
    variance = drops.variance + 2 * (top_score / (drops.units + 2)) ** 2
    return _student(drops.mean, variance, drops.units - 1)


def clustered_unpaired(official: Sample, altered: Sample, top_score: int) -> Clustered:
    """For successes, Newcombe's interval at each side's effective size. Otherwise a t interval."""
    if top_score > 1:
        # As in `unpaired_difference`, with a unit at each extreme added to each side.
        variance = sum(s.variance + top_score**2 / 2 / s.units**2 for s in (official, altered))
        freedom = max(1, min(official.units, altered.units) - 1)
        return _student(official.mean - altered.mean, variance, freedom)
    first, second = ((min(1.0, s.mean), s.effective_size()) for s in (official, altered))

    def nearer_end(z: float) -> float:
        low, high = newcombe_interval(*first, *second, z)
        return low if first[0] > second[0] else -high

    if nearer_end(1e-9) <= 0:
        z = 0.0
    else:
        z = _MAX_Z if nearer_end(_MAX_Z) > 0 else brentq(nearer_end, 1e-9, _MAX_Z)
    return Clustered(newcombe_interval(*first, *second), 2 * float(ndtr(-z)))


def _student(mean: float, variance: float, freedom: int) -> Clustered:
    error = math.sqrt(variance)
    margin = float(stdtrit(freedom, 0.975)) * error
    t = abs(mean) / error if error else math.inf if mean else 0.0
    return Clustered((mean - margin, mean + margin), 2 * float(stdtr(freedom, -t)))
