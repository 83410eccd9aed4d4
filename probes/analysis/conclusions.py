"""The four conclusions, and a gain that must be either shown or shown to be small."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from probes.analysis.matching import Matched
from probes.stats.margins import Limit, Need, episodes_to_decide

Conclusion = Literal["flagged", "cleared", "inconclusive", "not_tested"]


def conclude(flagged: bool, cleared: bool) -> Conclusion:
    """Where both hold, the flag wins."""
    return "flagged" if flagged else "cleared" if cleared else "inconclusive"


def combine(conclusions: Iterable[Conclusion]) -> Conclusion:
    """One flag is enough. Only if every part is cleared is the whole."""
    kinds = set(conclusions)
    if kinds <= {"not_tested"}:
        return "not_tested"
    return conclude("flagged" in kinds, kinds == {"cleared"})


def combine_needs(needs: Iterable[Need | None]) -> Need | None:
    """What it takes to flag one of several undecided parts, or else to clear them all."""
    listed = list(needs)
    known = [need for need in listed if need]
    if flags := [need for need in known if need.to_flag]:
        return min(flags, key=lambda need: need.episodes)
    is_possible = known and len(known) == len(listed)
    return max(known, key=lambda need: need.episodes) if is_possible else None


@dataclass(frozen=True)
class BoundedGain:
    """The second side's gain over the first, with every errored or missing episode against it
    (`least`) and in its favour (`most`). `tolerance` is in points."""

    least: Matched
    most: Matched
    alpha: float
    tolerance: float

    @classmethod
    def of(cls, matched: Matched, alpha: float, tolerance: float) -> "BoundedGain":
        return cls(matched.at_extreme(0), matched.at_extreme(1), alpha, tolerance)

    @property
    def upper_bound(self) -> float:
        """One-sided, as a mean score, at the most favourable extreme."""
        share = 1.0 if self.most.is_partial else min(1.0, self.most.upper_bound(0, 1, self.alpha))
        return share * self.most.top_score

    @property
    def limit(self) -> float:
        """The tolerance as a mean score."""
        return self.tolerance / 100 * self.most.top_score

    @property
    def is_small(self) -> bool:
        """Whether it is shown to be below the tolerance, by the episodes and over any seeds."""
        over_seeds = self.most.seeds_test(1, 0, margin=-self.limit) or 0
        return self.upper_bound < self.limit and over_seeds <= self.alpha

    def is_too_low(self, score: float) -> bool:
        """Whether a score is so low that a gap within the tolerance could be most of it."""
        return score < 2 * self.limit

    def need(self, flag_alpha: float) -> Need | None:
        """In episodes of the smaller side. Repeating the same layouts would not decide."""
        samples = self.least.samples()
        if self.least.is_partial or any(sample.repeats for sample in samples):
            return None
        above = Limit(self.least.gap(0, 1), 0, flag_alpha)
        below = Limit(self.most.gap(0, 1), self.tolerance / 100, self.alpha)
        return episodes_to_decide(min(len(sample.scores) for sample in samples), above, below)
