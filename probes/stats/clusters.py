"""Means over items that come in dependent groups, such as a demo and its corrupted copy.

All arrays are (items,). `strata` and `groups` are numbered from 0. Every stratum has the same
weight and is taken as fixed, so an interval covers only the sampling of groups within strata.
"""

import math

import numpy as np
from scipy.special import stdtrit

from probes.stats.arrays import Floats, Integers
from probes.stats.intervals import Z_95, wilson_interval

_MAX_ENUMERATED = 16
_DRAWS = 19_999


def _item_weights(strata: Integers) -> Floats:
    sizes = np.bincount(strata)
    return np.asarray(1 / (np.count_nonzero(sizes) * sizes[strata]))


def clustered_rate(hits: Floats, strata: Integers, groups: Integers) -> tuple[float, float, float]:
    """The rate, and the ends of Wilson's 95% interval at the effective sample size.

    That size is at most the number of items, or of groups if the variance cannot be estimated.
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
    """The mean paired difference, its 95% interval, and a two-sided p from flipping groups."""
    weights = _item_weights(strata)
    mean = float(weights @ differences)
    variance, quantile = _variance(differences, strata, groups)
    # Add one group won and one lost, so that a few groups that agree do not look certain.
    padding = 2 * np.mean(np.bincount(groups, weights)[np.unique(groups)] ** 2)
    margin = 2 if variance is None else quantile * math.sqrt(variance + padding)
    sums = np.bincount(groups, weights * differences).astype(float)
    p, low, high = _sign_flip_p(sums[np.abs(sums) > 1e-15]), mean - margin, mean + margin
    if p > 0.05:  # With few groups the exact test is more reliable, so keep 0 in the interval.
        low, high = min(low, 0), max(high, 0)
    return mean, max(-1, low), min(1, high), p


def _variance(values: Floats, strata: Integers, groups: Integers) -> tuple[float | None, float]:
    """The mean's variance, or None if a stratum has one group, and Student's 97.5% quantile."""
    weights = _item_weights(strata)
    means = np.bincount(strata, values) / np.maximum(np.bincount(strata), 1)
    _, firsts, group_of = np.unique(groups, return_index=True, return_inverse=True)
    residuals = np.bincount(group_of, weights * (values - means[strata]))
    group_counts = np.bincount(strata[firsts])[strata[firsts]]
    if group_counts.min() < 2:
        return None, math.inf
    freedom = len(firsts) - len(np.unique(strata))
    return float((group_counts / (group_counts - 1) * residuals**2).sum()), float(
        stdtrit(freedom, 0.975)
    )


def _sign_flip_p(sums: Floats) -> float:
    observed = abs(sums.sum()) * (1 - 1e-9)
    if len(sums) <= _MAX_ENUMERATED:
        bits = np.arange(2 ** len(sums))[:, None] >> np.arange(len(sums)) & 1
        return float((np.abs((2 * bits - 1) @ sums) >= observed).mean())
    # Only the number of flips among the sums of one size matters.
    sizes, counts = np.unique(np.abs(sums).round(15), return_counts=True)
    rng, totals = np.random.default_rng(0), np.zeros(_DRAWS)
    for size, count in zip(sizes, counts, strict=True):
        totals += size * (2 * rng.binomial(count, 0.5, _DRAWS) - count)
    return float(1 + (np.abs(totals) >= observed).sum()) / (1 + _DRAWS)
