"""How many paired episodes it takes to show a gap."""

import bisect
import math
from collections.abc import Callable
from statistics import NormalDist

import numpy as np
from scipy.stats import binom

from probes.stats.permutation import is_within, sign_test
from probes.stats.wald import Floats, Integers

MAX_EPISODES = 10**7

# Given the episodes, the level and each number of disagreeing pairs: the fewest wins that reject.
Critical = Callable[[int, float, Integers], Floats]


def sign_test_wins(episodes: int, alpha: float, disagreeing: Integers) -> Floats:
    wins = binom.isf(alpha, disagreeing, 0.5).astype(np.int64).clip(0)
    enough = is_within(sign_test(wins, disagreeing - wins), alpha)  # If its p is exactly alpha.
    return np.asarray(wins + 1.0 - enough)


def wald_test_wins(episodes: int, alpha: float, disagreeing: Integers) -> Floats:
    """For tasks that are alike. Where they differ, stratifying can only help."""
    z = NormalDist().inv_cdf(alpha)
    gap = np.sqrt(z**2 * disagreeing * episodes / (episodes - 1 + z**2))
    return np.asarray(np.floor((disagreeing + gap) / 2) + 1)


def power(episodes: int, gap: float, disagreement: float, alpha: float, test: Critical) -> float:
    """The chance of rejecting, summed over how many pairs disagree. The gap is in success rate."""
    fewest, most = binom.interval(1 - 1e-12, episodes, disagreement)
    disagreeing = np.arange(int(fewest), int(most) + 1)
    win = min(1.0, (disagreement + gap) / (2 * disagreement))
    rejecting = binom.sf(test(episodes, alpha, disagreeing) - 1, disagreeing, win)
    return float(binom.pmf(disagreeing, episodes, disagreement) @ rejecting)


def normal_power(episodes: int, gap: float, deviation: float, alpha: float) -> float:
    """The Wald test's, from the standard deviation of a pair's difference."""
    return NormalDist().cdf(gap * math.sqrt(episodes) / deviation + NormalDist().inv_cdf(alpha))


def trials_needed(power_at: Callable[[int], float], wanted: float, tasks: int) -> int | None:
    """Episodes for each task that reach the `wanted` power, where one fewer would not."""
    most = 2
    while power_at(most * tasks) < wanted:
        if most * tasks > MAX_EPISODES:
            return None
        most *= 2
    trials = range(most + 1)
    return bisect.bisect_left(trials, True, lo=2, key=lambda n: power_at(n * tasks) >= wanted)
