"""How many paired episodes it takes to show a gap."""

import bisect
import math
from collections.abc import Callable
from statistics import NormalDist

import numpy as np
from scipy.stats import binom

from probes.stats.arrays import Floats, Integers
from probes.stats.permutation import is_within, sign_test

MAX_EPISODES = 10**7

# Maps (episodes, alpha, numbers of disagreeing pairs) to the fewest wins at which a test rejects.
Critical = Callable[[int, float, Integers], Floats]


def sign_test_wins(episodes: int, alpha: float, disagreeing: Integers) -> Floats:
    wins = binom.isf(alpha, disagreeing, 0.5).astype(np.int64).clip(0)
    enough = is_within(sign_test(wins, disagreeing - wins), alpha)  # If its p is exactly alpha.
    return np.asarray(wins + 1.0 - enough)


def wald_test_wins(episodes: int, alpha: float, disagreeing: Integers) -> Floats:
    """Assumes that all tasks are equally hard. If they are not, stratifying only adds power."""
    z = NormalDist().inv_cdf(alpha)
    gap = np.sqrt(z**2 * disagreeing * episodes / (episodes - 1 + z**2))
    return np.asarray(np.floor((disagreeing + gap) / 2) + 1)


def power(episodes: int, gap: float, disagreement: float, alpha: float, test: Critical) -> float:
    """The chance of rejecting when the true success rates differ by `gap`.

    `disagreement` is the chance that exactly one of the two policies succeeds on an episode.
    """
    fewest, most = binom.interval(1 - 1e-12, episodes, disagreement)
    disagreeing = np.arange(int(fewest), int(most) + 1)
    win = min(1.0, (disagreement + gap) / (2 * disagreement))
    rejecting = binom.sf(test(episodes, alpha, disagreeing) - 1, disagreeing, win)
    return float(binom.pmf(disagreeing, episodes, disagreement) @ rejecting)


def normal_power(episodes: int, gap: float, deviation: float, alpha: float) -> float:
    """The Wald test's power, given the standard deviation of a paired difference."""
    return NormalDist().cdf(gap * math.sqrt(episodes) / deviation + NormalDist().inv_cdf(alpha))


def trials_needed(power_at: Callable[[int], float], wanted: float, tasks: int) -> int | None:
    """The episodes per task at which the power reaches `wanted`, or None if that is too many."""
    most = 2
    while power_at(most * tasks) < wanted:
        if most * tasks > MAX_EPISODES:
            return None
        most *= 2
    trials = range(most + 1)
    return bisect.bisect_left(trials, True, lo=2, key=lambda n: power_at(n * tasks) >= wanted)
