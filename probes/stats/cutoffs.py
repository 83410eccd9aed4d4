"""The gaps between two published totals at which a gain can be, or must be, significant.

Papers give only totals, and many tables of outcomes have the same pair of totals. The Wald test
rejects at a gap L when L² > z² Q S / (S - 1), where the spread Q sums, over tasks, the squared
deviations of the S paired differences. So each cutoff follows from the least or the greatest Q.

The functions here work with S times Q, which is an integer.
"""

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from statistics import NormalDist

import numpy as np

from probes.stats.permutation import is_within, sign_test


@dataclass(frozen=True)
class Shape:
    """`tasks` tasks of `trials` episodes, each of which scores from 0 to `top_score`."""

    tasks: int
    trials: int
    top_score: int

    @property
    def episodes(self) -> int:
        return self.tasks * self.trials

    @property
    def top_total(self) -> int:
        return self.episodes * self.top_score


def necessary_gap(shape: Shape, baseline: int, alpha: float, paired: bool = True) -> int | None:
    """The smallest gain over the `baseline` total at which some outcome table is significant."""
    for gap in range(1, shape.top_total - baseline + 1):
        totals = [gap] if paired else [baseline, baseline + gap]
        if _rejects(shape, gap, sum(least_spread(shape, total) for total in totals), alpha):
            return gap
    return None


def sufficient_gap(shape: Shape, baseline: int, alpha: float, paired: bool = True) -> int | None:
    """The smallest gain at and above which every outcome table is significant."""
    room = shape.top_total - baseline

    def always_rejects(gap: int) -> bool:
        # Each part is a total, and the largest possible sum of its losses.
        parts = (
            [(gap, min(baseline, room - gap))] if paired else [(baseline, 0), (baseline + gap, 0)]
        )
        return any(
            _rejects(shape, gap, sum(spread(shape, *part) for part in parts), alpha)
            for spread in (_spread_bound, greatest_spread)
        )

    # Above this gap, the test rejects even if every difference is as large as it can be.
    safe = math.ceil(_critical(alpha) * shape.top_score * math.sqrt(2 * shape.episodes))
    return _threshold(always_rejects, safe, room)


def exact_necessary_gap(alpha: float) -> int:
    """The necessary gap under the sign test, whose best table has no loss."""
    return next(wins for wins in itertools.count(1) if is_within(0.5**wins, alpha))


def exact_sufficient_gap(shape: Shape, baseline: int, alpha: float) -> int | None:
    """The sufficient gap under the sign test, whose worst table has the most losses."""
    room = shape.episodes - baseline
    safe = math.ceil(math.sqrt(-2 * shape.episodes * math.log(alpha)))  # By Hoeffding's inequality.
    gaps = np.arange(min(safe, room) + 1)
    losses = np.minimum(baseline, room - gaps)
    rejects = is_within(sign_test(gaps + losses, losses), alpha)
    return _threshold(lambda gap: bool(rejects[gap]), safe, room)


def least_spread(shape: Shape, total: int) -> int:
    """The least spread: every task has constant values, except one that takes the remainder."""
    rest = total % shape.trials
    return rest * (shape.trials - rest)


def greatest_spread(shape: Shape, total: int, most_lost: int) -> int:
    """The greatest spread of values that sum to `total`, with at most `most_lost` in losses.

    The spread is convex, so at its maximum every value is 0 or ±top, except for one partial gain
    and one partial loss. Turning two zeros into a full gain and a full loss always increases it.
    That leaves `top` amounts of loss to try, each divided among the tasks as evenly as possible.
    """
    top, spreads = shape.top_score, []
    for lost in range(max(0, most_lost - top + 1), most_lost + 1):
        (gains, gain), (losses, loss) = divmod(total + lost, top), divmod(lost, top)
        zeros = shape.episodes - gains - losses - bool(gain) - bool(loss)
        surplus = max(0, -(zeros // 2))  # Pairs of a gain and a loss for which there is no room.
        gains, losses, zeros = gains - surplus, losses - surplus, zeros + 2 * surplus
        if losses >= 0:
            squares = top**2 * (gains + losses) + gain**2 + loss**2
            partials = [value for value in (gain, -loss) if value]
            candidates = _squared_task_totals(shape, gains - losses, partials, zeros, losses)
            spreads += [shape.trials * squares - task_squares for task_squares in candidates]
    return max(spreads)


def _squared_task_totals(
    shape: Shape, net: int, partials: list[int], zeros: int, losses: int
) -> Iterator[int]:
    """Candidates for the sum of squared task totals. The least possible sum is among them.

    A task's net is its full gains minus its full losses. Moving two from one task's net to
    another's keeps both parities, so no two nets need to differ by more than three. `holders` has
    the partial values of each task that has any.
    """
    nets = range(net // shape.tasks - 3, net // shape.tasks + 4)
    apart = [[value] for value in partials]
    for holders in [apart, [partials]] if len(partials) == 2 else [apart]:
        for holder_nets in itertools.product(nets, repeat=len(holders)):
            pairs = list(zip(holder_nets, holders, strict=True))
            if any(abs(k) + len(values) > shape.trials for k, values in pairs):
                continue
            others = _least_squares(
                shape.tasks - len(holders),
                shape.trials,
                net - sum(holder_nets),
                zeros - sum((shape.trials - len(values) - k) % 2 for k, values in pairs),
                losses - sum(max(0, -k) for k in holder_nets),
            )
            if others is not None:
                holder_sum = sum((shape.top_score * k + sum(values)) ** 2 for k, values in pairs)
                yield holder_sum + shape.top_score**2 * others


@lru_cache(maxsize=4096)
def _least_squares(tasks: int, trials: int, net: int, zeros: int, losses: int) -> int | None:
    """The least sum of squares of the tasks' nets, which span three neighbouring integers.

    A net that differs in parity from `trials` needs a zero, and a negative one needs its losses.
    """
    if tasks <= 0:
        return 0 if tasks == net == 0 and min(zeros, losses) >= 0 else None
    sums = []
    for centre in (net // tasks, net // tasks + 1):
        nets, below = centre + np.array([-1, 0, 1]), np.arange(tasks + 1)
        above = below + net - centre * tasks
        counts = np.stack([below, tasks - below - above, above])
        possible = (
            (counts >= 0).all(axis=0)
            & ((np.abs(nets) > trials) @ counts == 0)
            & ((trials - nets) % 2 @ counts <= zeros)
            & (np.maximum(0, -nets) @ counts <= losses)
        )
        sums += (nets**2 @ counts)[possible].tolist()
    return min(sums, default=None)


def _spread_bound(shape: Shape, total: int, most_lost: int) -> float:
    """An upper bound on `greatest_spread` that is far cheaper to compute."""
    squares = shape.top_score * min(total + 2 * most_lost, shape.top_total)
    return shape.trials * squares - total**2 // shape.tasks


def _rejects(shape: Shape, gap: int, spread: float, alpha: float) -> bool:
    return gap**2 * (shape.trials - 1) > _critical(alpha) ** 2 * spread


@lru_cache
def _critical(alpha: float) -> float:
    return -NormalDist().inv_cdf(alpha)


def _threshold(holds: Callable[[int], bool], safe: int, room: int) -> int | None:
    """The least gap from which `holds` is true up to `room`. It is always true above `safe`."""
    last_failure = next((gap for gap in range(min(safe, room), 0, -1) if not holds(gap)), 0)
    return last_failure + 1 if last_failure < room else None
