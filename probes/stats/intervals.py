"""Confidence intervals for a mean score."""

import math
from statistics import NormalDist

Z_95 = NormalDist().inv_cdf(0.975)


def wilson_interval(successes: float, trials: float) -> tuple[float, float]:
    """The 95% Wilson interval for a success rate."""
    centre = successes + Z_95**2 / 2
    margin = Z_95 * math.sqrt(successes * (trials - successes) / trials + Z_95**2 / 4)
    low = 0.0 if successes == 0 else (centre - margin) / (trials + Z_95**2)
    high = 1.0 if successes == trials else (centre + margin) / (trials + Z_95**2)
    return low, high


def score_interval(total: float, episodes: int, top_score: int) -> tuple[float, float]:
    """A 95% interval for the mean of scores from 0 to `top_score`.

    It is Wilson's, on the scores as shares of the top. Scores between the two extremes vary less
    than successes and failures with the same mean, so for those it is conservative.
    """
    low, high = wilson_interval(total / top_score, episodes)
    return low * top_score, high * top_score
