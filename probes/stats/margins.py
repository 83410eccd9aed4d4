"""One-sided limits of a gap between two rates, and the episodes that would settle its side.

Each rate has Clopper and Pearson's exact limits, and MOVER (Zou and Donner, 2008) combines them. If
one of the rates is known, that is the exact binomial test. A rate may also be the mean of scores
from 0 to 1, which vary less than successes do, so the limits are then cautious.
"""

import bisect
import math
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import NamedTuple, Self

from scipy.special import betaincinv

MAX_EPISODES = 10**6

_Z_80 = NormalDist().inv_cdf(0.8)


@dataclass(frozen=True)
class Rate:
    """`size` is the number of independent episodes. It is infinite for a rate known exactly."""

    mean: float
    size: float = math.inf

    def lower(self, alpha: float) -> float:
        if math.isinf(self.size) or self.mean <= 0:
            return self.mean
        successes = self.mean * self.size
        return float(betaincinv(successes, self.size - successes + 1, alpha))

    def upper(self, alpha: float) -> float:
        return 1 - Rate(1 - self.mean, self.size).lower(alpha)

    @property
    def error(self) -> float:
        return math.sqrt(max(0.0, self.mean * (1 - self.mean)) / self.size)


@dataclass(frozen=True)
class Gap:
    """`first` minus `weight` times `second`.

    With `paired`, they are the rates of wins and of losses among the same pairs of episodes.
    """

    first: Rate
    second: Rate
    weight: float = 1.0
    paired: bool = False

    @property
    def value(self) -> float:
        return self.first.mean - self.weight * self.second.mean

    def lower(self, alpha: float) -> float:
        first, second = self.first, self.second
        return self.value - self._add(
            first.mean - first.lower(alpha), second.upper(alpha) - second.mean
        )

    def upper(self, alpha: float) -> float:
        first, second = self.first, self.second
        return self.value + self._add(
            first.upper(alpha) - first.mean, second.mean - second.lower(alpha)
        )

    @property
    def power_margin(self) -> float:
        """How far one sample in five strays to a given side, plus half an episode for rounding."""
        error = self._add(self.first.error, self.second.error)
        return error and _Z_80 * error + 0.5 / self.first.size

    def scaled(self, factor: float) -> Self:
        """The same rates on `factor` times as many episodes."""
        first, second = (replace(r, size=r.size * factor) for r in (self.first, self.second))
        return replace(self, first=first, second=second)

    def _add(self, first: float, second: float) -> float:
        """Combine the two rates' margins. A pair that is won is not lost, which widens the sum."""
        correlation = 0.0
        if self.paired:
            neither = (1 - self.first.mean) * (1 - self.second.mean)
            both = self.first.mean * self.second.mean
            correlation = math.sqrt(both / neither) if neither > both else 1.0
        second *= self.weight
        return math.sqrt(first**2 + second**2 + 2 * correlation * first * second)


class Limit(NamedTuple):
    """A one-sided test of whether `gap` lies beyond `threshold`."""

    gap: Gap
    threshold: float
    alpha: float


@dataclass(frozen=True)
class Need:
    """The episodes, in all, that give an 80% chance of a decision if the rates stay as they are."""

    episodes: int
    to_flag: bool


def episodes_to_decide(episodes: int, above: Limit, below: Limit) -> Need | None:
    """A flag needs a gap `above` its threshold, and a clearance one `below` its own.

    None if no number of episodes is likely to show either.
    """

    def flags(count: int) -> bool:
        gap = above.gap.scaled(count / episodes)
        return gap.lower(above.alpha) - gap.power_margin > above.threshold

    def clears(count: int) -> bool:
        gap = below.gap.scaled(count / episodes)
        return gap.upper(below.alpha) + gap.power_margin < below.threshold

    counts = range(MAX_EPISODES)
    to_flag, to_clear = (
        bisect.bisect_left(counts, True, lo=episodes + 1, key=shows) for shows in (flags, clears)
    )
    least = min(to_flag, to_clear)
    return Need(least, to_flag <= to_clear) if least < MAX_EPISODES else None
