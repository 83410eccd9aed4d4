"""Confidence intervals for a mean score."""

import math
from statistics import NormalDist

Z_95 = NormalDist().inv_cdf(0.975)


def wilson_interval(successes: float, trials: float, z: float = Z_95) -> tuple[float, float]:
    """The Wilson interval for a success rate."""
    centre = successes + z**2 / 2
    margin = z * math.sqrt(max(0, successes * (trials - successes)) / trials + z**2 / 4)
    low = 0.0 if successes == 0 else (centre - margin) / (trials + z**2)
    high = 1.0 if successes >= trials else (centre + margin) / (trials + z**2)
    return low, high


def newcombe_interval(
    rate: float, trials: float, other_rate: float, other_trials: float, z: float = Z_95
) -> tuple[float, float]:
    """Newcombe's interval for `rate` minus an independent `other_rate`."""
    low, high = wilson_interval(rate * trials, trials, z)
    other_low, other_high = wilson_interval(other_rate * other_trials, other_trials, z)
    gap = rate - other_rate
    below = math.hypot(rate - low, other_high - other_rate)
    return gap - below, gap + math.hypot(high - rate, other_rate - other_low)


def score_interval(total: float, episodes: float, top_score: int) -> tuple[float, float]:
    """A 95% interval for the mean of scores from 0 to `top_score`.

    It is Wilson's, on the scores as shares of the top. Scores between the two extremes vary less
    than successes and failures with the same mean, so for those it is conservative.
    """
    low, high = wilson_interval(total / top_score, episodes)
    return low * top_score, high * top_score
