"""The difference between two policies' mean scores, with its tests and interval."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from probes.stats.arrays import Floats, Integers
from probes.stats.intervals import Z_95, newcombe_interval
from probes.stats.permutation import PValue, permutation_test, sign_flip_test
from probes.stats.wald import strata_of, variance_of_sum, wald_statistic


@dataclass(frozen=True)
class Difference:
    """Two mean scores. The tests are one-sided, and the 95% interval is of their difference.

    `by_layout` is the interval to use in its place, if that one ignores repeats of a layout.
    """

    baseline: float
    candidate: float
    interval: tuple[float, float]
    z: float
    p_exact: PValue
    by_layout: tuple[float, float] | None = None

    @property
    def p_wald(self) -> float:
        return float(ndtr(-self.z))


def paired_difference(
    baseline: Integers, candidate: Integers, tasks: Integers, layouts: Integers, top_score: int
) -> Difference:
    """Compare two policies on the same episodes. Arrays are (episodes,), with `layouts` from 0.

    The Wald test is the paper's, which treats repeats of a layout as independent. The interval and
    the exact test treat each layout as one unit.
    """
    differences, episodes = candidate - baseline, len(baseline)
    total = int(differences.sum())
    z = wald_statistic(total, variance_of_sum(differences, strata_of(tasks)))
    units = np.bincount(layouts, differences).astype(np.int64)
    strata = strata_of(tasks[np.unique(layouts, return_index=True)[1]])
    # As Bonett and Price do, add a whole win and a whole loss. A plain Wald interval is far too
    # narrow when few pairs disagree.
    repeats = episodes / len(units)
    margin = Z_95 * math.sqrt(variance_of_sum(units, strata) + 2 * (repeats * top_score) ** 2)
    low, high = ((total + side * margin) / (episodes + 2 * repeats) for side in (-1, 1))
    return Difference(
        float(baseline.mean()),
        float(candidate.mean()),
        (max(low, -top_score), min(high, top_score)),
        float(z),
        sign_flip_test(units, strata),
    )


def unpaired_difference(
    baseline: tuple[Integers, Integers], candidate: tuple[Integers, Integers], top_score: int
) -> Difference:
    """Each side is its (episodes,) scores and tasks. Both have every task, numbered from 0.

    A task has the same weight on both sides, so a different mix of tasks does not look like a gain.
    """
    counts = [_count_scores(*side, top_score) for side in (baseline, candidate)]
    sizes = [count.sum(axis=1) for count in counts]
    weights = (sizes[0] + sizes[1]) / (sizes[0] + sizes[1]).sum()
    means, variance, effective = [], 0.0, []
    for (scores, tasks), size in zip((baseline, candidate), sizes, strict=True):
        shares: Floats = (weights / size)[tasks]
        means.append(min(float(top_score), round(float(shares @ scores), 12)))
        variance += variance_of_sum(shares * scores, strata_of(tasks))
        effective.append(1 / float(shares @ shares))
    gap = means[1] - means[0]
    if top_score == 1:
        interval = newcombe_interval(means[1], effective[1], means[0], effective[0])
    else:  # With two more episodes on each side, one at each extreme, as Agresti and Caffo add.
        added = sum(top_score**2 / 2 / size.sum() ** 2 for size in sizes)
        margin = Z_95 * math.sqrt(variance + added)
        interval = max(gap - margin, -top_score), min(gap + margin, top_score)
    z = float(wald_statistic(gap, round(variance, 18)))
    return Difference(means[0], means[1], interval, z, permutation_test(*counts))


def _count_scores(scores: Integers, tasks: Integers, top_score: int) -> Integers:
    """(tasks, top score + 1): how many of each task's episodes have each score."""
    width = top_score + 1
    counts = np.bincount(tasks * width + scores, minlength=(tasks.max() + 1) * width)
    return counts.reshape(-1, width)
