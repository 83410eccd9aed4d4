"""Means over items that come in dependent groups, such as a demo and its corrupted copy.

`strata` and `groups` number each item's from 0. Every stratum counts equally, and is taken as
given: an interval covers the draw of groups within them.
"""

import math

import numpy as np
from scipy.special import stdtrit

from probes.stats.intervals import Z_95, wilson_interval
from probes.stats.wald import Floats, Integers

_MOST_ENUMERATED = 16
_DRAWS = 19_999


def _item_weights(strata: Integers) -> Floats:
    sizes = np.bincount(strata)
    return np.asarray(1 / (np.count_nonzero(sizes) * sizes[strata]))


def clustered_rate(hits: Floats, strata: Integers, groups: Integers) -> tuple[float, float, float]:
    """The rate, and Wilson's 95% interval at the size of an independent sample as telling.

    That size never exceeds the items', nor, where the variance says nothing, the groups'.
    """
    weights = _item_weights(strata)
    rate = float(np.clip(weights @ hits, 0, 1).round(12))
    variance, quantile = _variance(hits, strata, groups)
    size = 1 / (weights**2).sum()
    if rate in (0, 1) or variance is None:
        size = 1 / (np.bincount(groups, weights) ** 2).sum()
    elif variance:
        size = min(size, rate * (1 - rate) / variance * (Z_95 / quantile) ** 2)
    low, high = wilson_interval(rate * size, size)
    return rate, max(0.0, float(low)), min(1.0, float(high))


def clustered_difference(
    differences: Floats, strata: Integers, groups: Integers
) -> tuple[float, float, float, float]:
    """Of paired outcomes: the mean, its 95% interval, and a two-sided p from flipping groups."""
    weights = _item_weights(strata)
    mean = float(weights @ differences)
    variance, quantile = _variance(differences, strata, groups)
    # As if one more group had gone each way, so that agreement on a few does not look certain.
    padding = 2 * np.mean(np.bincount(groups, weights)[np.unique(groups)] ** 2)
    margin = 2 if variance is None else quantile * math.sqrt(variance + padding)
    moves = np.bincount(groups, weights * differences).astype(float)
    p, low, high = _flip(moves[np.abs(moves) > 1e-15]), mean - margin, mean + margin
    if p > 0.05:  # With few groups the exact test knows better, and no difference stays possible.
        low, high = min(low, 0), max(high, 0)
    return mean, max(-1, low), min(1, high), p


def _variance(values: Floats, strata: Integers, groups: Integers) -> tuple[float | None, float]:
    """With Student's quantile for it. None if a stratum has a single group."""
    weights = _item_weights(strata)
    means = np.bincount(strata, values) / np.maximum(np.bincount(strata), 1)
    _, firsts, group_of = np.unique(groups, return_index=True, return_inverse=True)
    residuals = np.bincount(group_of, weights * (values - means[strata]))
    peers = np.bincount(strata[firsts])[strata[firsts]]
    if peers.min() < 2:
        return None, math.inf
    freedom = len(firsts) - len(np.unique(strata))
    return float((peers / (peers - 1) * residuals**2).sum()), float(stdtrit(freedom, 0.975))


def _flip(moves: Floats) -> float:
    seen = abs(moves.sum()) * (1 - 1e-9)
    if len(moves) <= _MOST_ENUMERATED:
        bits = np.arange(2 ** len(moves))[:, None] >> np.arange(len(moves)) & 1
        return float((np.abs((2 * bits - 1) @ moves) >= seen).mean())
    # Only the number of flips among the moves of one size matters.
    sizes, counts = np.unique(np.abs(moves).round(15), return_counts=True)
    rng, totals = np.random.default_rng(0), np.zeros(_DRAWS)
    for size, count in zip(sizes, counts, strict=True):
        totals += size * (2 * rng.binomial(count, 0.5, _DRAWS) - count)
    return float(1 + (np.abs(totals) >= seen).sum()) / (1 + _DRAWS)
