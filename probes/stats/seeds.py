"""Whether a gain holds over training seeds, from each side's mean and sd over its seeds."""

import math
import statistics
from collections.abc import Sequence
from typing import NamedTuple, Self

from scipy.special import stdtr


class OverSeeds(NamedTuple):
    mean: float
    sd: float
    seeds: int

    @classmethod
    def of(cls, scores: Sequence[float]) -> Self:
        sd = statistics.stdev(scores) if len(scores) > 1 else 0.0
        return cls(statistics.fmean(scores), sd, len(scores))


def seeds_test(baseline: OverSeeds, candidate: OverSeeds) -> float:
    """Welch's one-sided p. A side with one seed is taken to vary as much as the other does."""
    sides = (baseline, candidate)
    if min(side.seeds for side in sides) == 1:
        variance = max(side.sd for side in sides) ** 2 * sum(1 / side.seeds for side in sides)
        freedom = float(baseline.seeds + candidate.seeds - 2)
    else:
        parts = [side.sd**2 / side.seeds for side in sides]
        variance = sum(parts)
        spread = sum(part**2 / (side.seeds - 1) for part, side in zip(parts, sides, strict=True))
        freedom = variance**2 / spread if spread else 1.0
    gain = round(candidate.mean - baseline.mean, 12)
    if not variance:
        return 0.0 if gain > 0 else 1.0
    return float(stdtr(freedom, -gain / math.sqrt(variance)))
