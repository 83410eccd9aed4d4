"""Permutation tests, which are exact at any sample size if the two policies are exchangeable.

Each is one-sided: it asks whether the candidate is better.
"""

import math
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
import numpy.typing as npt
from scipy.special import bdtrc, gammaln

from probes.stats.arrays import Floats, Integers
from probes.stats.wald import stratum_variances, wald_statistic

_MAX_DRAWS, _MIN_DRAWS = 99_999, 199
_MAX_RANDOM_NUMBERS = 2 * 10**7  # Drawn for one test.
_MAX_ARRAY_SIZE = 10**6
_NEGLIGIBLE = 1e-40


@dataclass(frozen=True)
class PValue:
    """`draws` is the number of random permutations used, or None if all were enumerated."""

    value: float
    draws: int | None = None


def is_within(p: Any, alpha: float) -> Any:
    """Whether p is at most alpha. An exact p can equal it, and rounding must not decide."""
    return p <= alpha * (1 + 1e-9)


def sign_test(wins: Any, losses: Any) -> Any:
    """The chance of at least `wins` heads in `wins + losses` fair tosses."""
    return np.where(np.asarray(wins) > 0, bdtrc(np.maximum(wins - 1, 0), wins + losses, 0.5), 1.0)


def sign_flip_test(differences: Integers, strata: Integers) -> PValue:
    """Flip each difference's sign at random, and compare the stratified Wald statistic.

    Both arrays are (units,). If all nonzero differences have one size, this is the sign test.
    """
    moved = differences != 0
    if len(np.unique(np.abs(differences[moved]))) <= 1:
        return PValue(float(sign_test((differences > 0).sum(), (differences < 0).sum())))
    # Only the number of flips among one stratum's differences of one size matters.
    width = np.abs(differences).max() + 1
    groups, counts = np.unique((strata * width + np.abs(differences))[moved], return_counts=True)
    stratum, size = np.divmod(groups, width)
    if stratum[0] == stratum[-1]:  # The statistic then rises with the sum.
        parts = [_spaced(_binomial(n), step) for n, step in zip(counts, size, strict=True)]
        return PValue(_tail(_convolve(parts), differences[differences > 0].sum()))

    used, firsts = np.unique(stratum, return_index=True)
    units = np.bincount(strata)[used]
    squares = np.add.reduceat(counts * size**2, firsts)

    def statistic(sums: npt.NDArray[Any]) -> Floats:
        return wald_statistic(
            sums.sum(axis=-1), stratum_variances(sums, squares, units).sum(axis=-1)
        )

    observed = statistic(np.bincount(strata, differences)[used])
    threshold = observed - 1e-9 * abs(observed) if np.isfinite(observed) else observed

    def is_as_extreme(gains: Integers) -> npt.NDArray[np.bool_]:
        return statistic(np.add.reduceat(size * (2 * gains - counts), firsts, axis=-1)) >= threshold

    if np.log(counts + 1).sum() + math.log(len(counts)) <= math.log(_MAX_ARRAY_SIZE):
        gains = np.indices((counts + 1).tolist()).reshape(len(counts), -1).T
        pmf = reduce(np.multiply.outer, map(_binomial, counts)).ravel()
        return PValue(min(1.0, float(pmf[is_as_extreme(gains)].sum())))
    rng, draws = np.random.default_rng(0), _draws(len(counts))
    batches = np.array_split(np.arange(draws), math.ceil(draws * len(counts) / _MAX_ARRAY_SIZE))
    hits = sum(
        is_as_extreme(rng.binomial(counts, 0.5, (len(b), len(counts)))).sum() for b in batches
    )
    return PValue(float(1 + hits) / (1 + draws), draws)


def permutation_test(baseline: Integers, candidate: Integers) -> PValue:
    """Shuffle each task's episodes between the policies, and compare the candidate's total.

    Both are (tasks, top score + 1) counts of the episodes with each score.
    """
    pooled, sizes = baseline + candidate, candidate.sum(axis=1)
    scores = np.arange(pooled.shape[1])
    observed = (candidate @ scores).sum()
    if len(scores) == 2:
        parts = [_hypergeometric(no, yes, n) for (no, yes), n in zip(pooled, sizes, strict=True)]
        return PValue(_tail(_convolve(parts), observed))
    rng, draws = np.random.default_rng(0), _draws(pooled.size)
    totals = np.zeros(draws, np.int64)
    for counts, n in zip(pooled, sizes, strict=True):
        totals += rng.multivariate_hypergeometric(counts, n, draws) @ scores
    return PValue(float(1 + (totals >= observed).sum()) / (1 + draws), draws)


def holm(p_values: npt.ArrayLike) -> Floats:
    """Holm's adjusted p-values, which control the chance of any false finding among them."""
    p = np.asarray(p_values, np.float64)
    order, adjusted = np.argsort(p), np.empty_like(p)
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return np.minimum(adjusted, 1)


def _draws(numbers_each: int) -> int:
    return max(_MIN_DRAWS, min(_MAX_DRAWS, _MAX_RANDOM_NUMBERS // numbers_each))


def _log_choose(n: int, k: Any) -> Floats:
    """Minus infinity where there is no such choice."""
    return np.asarray(gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1))


def _binomial(n: int) -> Floats:
    return np.exp(_log_choose(n, np.arange(n + 1)) - n * math.log(2))


def _hypergeometric(failures: int, successes: int, n: int) -> Floats:
    k = np.arange(min(n, successes) + 1)
    ways = _log_choose(successes, k) + _log_choose(failures, n - k)
    return np.exp(ways - _log_choose(failures + successes, n))


def _spaced(pmf: Floats, step: int) -> Floats:
    spaced = np.zeros((len(pmf) - 1) * step + 1)
    spaced[::step] = pmf
    return spaced


def _convolve(parts: list[Floats]) -> tuple[int, Floats]:
    """The distribution of a sum: its least non-negligible value, and the pmf from there on."""

    def trimmed(first: int, pmf: Floats) -> tuple[int, Floats]:
        (kept,) = np.nonzero(pmf > _NEGLIGIBLE)
        return first + int(kept[0]), pmf[kept[0] : kept[-1] + 1]

    sums = [trimmed(0, part) for part in parts]
    while len(sums) > 1:  # In pairs, so that the long ones meet only at the end.
        pairs = zip(sums[::2], sums[1::2], strict=False)
        merged = [trimmed(a + b, np.convolve(x, y)) for (a, x), (b, y) in pairs]
        sums = merged + sums[2 * len(merged) :]
    return sums[0]


def _tail(distribution: tuple[int, Floats], least: int) -> float:
    first, pmf = distribution
    return float(np.clip(pmf[max(0, least - first) :].sum(), _NEGLIGIBLE, 1))
