"""How many episodes an evaluation needs to show a given gain."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial

from probes.analysis.formatting import format_score
from probes.envs import InputError, find_benchmark
from probes.stats import power as powers


@dataclass(frozen=True)
class EpisodesNeeded:
    """`episodes` is for the exact sign test, or for the Wald test where scores run above 1."""

    top_score: int
    alpha: float
    baseline: float
    score: float
    disagreement: float | None
    sd: float | None
    tasks: int
    trials: int
    episodes: int
    power: float
    wald_episodes: int
    official_starts: int | None = None  # For each task, if the benchmark has too few.
    other_condition: str | None = None  # One that draws as many starts as are asked for.


def plan_episodes(
    baseline: Fraction,
    score: Fraction,
    *,
    tasks: int,
    top_score: int,
    alpha: float,
    wanted: float,
    disagreement: Fraction | None = None,
    deviation: float | None = None,
) -> EpisodesNeeded:
    """`disagreement` is the measured share of pairs with one success, for scores of 0 or 1.

    `deviation` is the measured standard deviation of a pair's difference, for other scores.
    """
    if not baseline < score <= top_score:
        raise InputError("The score to show must be above the baseline, and at most the top score.")
    old, new = baseline / top_score, score / top_score
    independent = old * (1 - new) + new * (1 - old)
    exact: Callable[[int], float] | None = None
    if top_score == 1 and deviation is None:
        disagreement = independent if disagreement is None else disagreement
        most = min(old + new, 2 - old - new)
        if not new - old <= disagreement <= most:
            raise InputError(
                f"With these scores, {format_score(float(new - old), 1)} to "
                f"{format_score(float(most), 1)} of pairs can disagree. Correct --disagreement."
            )
        chance = partial(
            powers.power, gap=float(new - old), disagreement=float(disagreement), alpha=alpha
        )
        wald = partial(chance, test=powers.wald_test_wins)
        exact = partial(chance, test=powers.sign_test_wins)
    elif top_score > 1 and disagreement is None:
        # With independent outcomes, the spread is largest when every episode scores 0 or the top.
        deviation = deviation or top_score * math.sqrt(independent)
        gap = float(score - baseline)
        wald = partial(powers.normal_power, gap=gap, deviation=deviation, alpha=alpha)
    else:
        raise InputError("--disagreement is for success rates, and --sd for other scores.")

    trials, wald_trials = (
        powers.trials_needed(test, wanted, tasks) for test in (exact or wald, wald)
    )
    if trials is None or wald_trials is None:
        raise InputError(f"That takes over {powers.MAX_EPISODES:,} episodes. Give a larger gap.")
    return EpisodesNeeded(
        top_score=top_score,
        alpha=alpha,
        baseline=float(baseline),
        score=float(score),
        disagreement=None if disagreement is None else float(disagreement),
        sd=deviation,
        tasks=tasks,
        trials=trials,
        episodes=trials * tasks,
        power=(exact or wald)(trials * tasks),
        wald_episodes=wald_trials * tasks,
    )


def within_benchmark(needed: EpisodesNeeded, name: str) -> EpisodesNeeded:
    """Add what to do if the benchmark has fewer official starts than are needed."""
    benchmark = find_benchmark(name)
    official = benchmark.protocol.condition("official")
    starts = official.test_starts or official.layouts
    if starts is None or needed.trials <= starts:
        return needed
    offered = [c.name for c in benchmark.protocol.conditions if not (c.test_starts or c.layouts)]
    other = next((c for c in ("fresh", benchmark.independent_condition) if c in offered), None)
    return replace(needed, official_starts=starts, other_condition=other)
