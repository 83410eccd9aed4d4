"""Tests of a paired gain that hold their level whenever the episodes stop.

Each is a bet on the pairs' differences. Under the null the bettor's wealth ever reaches 1/alpha
with a probability of at most alpha (Ville's inequality). Differences are (rounds, tasks) arrays of
candidate minus baseline, as shares of the top score, and wealth is counted at each round's end.
"""

from typing import Literal

import numpy as np
from scipy.optimize import brentq
from scipy.special import logsumexp

from probes.stats.arrays import Floats

Decision = Literal["better", "worse", "no_loss", "undecided"]

# The share of alpha that stopping early may spend. The rest is for a test at the plan's end.
EARLY_SHARE = 0.2

_STAKES = np.arange(1, 10) / 10
_ROUNDING = 1e-9


def log_wealth(differences: Floats, margin: float = 0.0) -> Floats:
    """(rounds,) evidence against a mean difference of at most -`margin`."""
    gains = (differences + margin) / (1 - margin)
    by_stake = np.log1p(_STAKES[:, None, None] * gains).sum(axis=2).cumsum(axis=1)
    return np.asarray(logsumexp(by_stake, axis=0) - np.log(len(_STAKES)))


def first_decision(
    least: Floats, most: Floats, alpha: float, margin: float | None, margin_alpha: float
) -> tuple[Decision, int]:
    """The decision and its number of rounds, or `undecided` and the number that there are.

    `least` and `most` have every errored episode against the candidate, and in its favour.
    """
    tests: list[tuple[Decision, Floats, float]] = [
        ("better", log_wealth(least), EARLY_SHARE * alpha),
        ("worse", log_wealth(-most), EARLY_SHARE * alpha),
    ]
    if margin is not None:
        tests.insert(0, ("no_loss", log_wealth(least, margin), margin_alpha))
    shown = np.array([wealth >= -np.log(level) - _ROUNDING for _, wealth, level in tests])
    if not shown.any():
        return "undecided", len(least)
    last = int(shown.any(axis=0).argmax())
    return tests[int(shown[:, last].argmax())][0], last + 1


def gain_p(differences: Floats, p_at_the_end: float | None) -> float:
    """One-sided. `p_at_the_end` is the fixed test's, if every planned episode was played."""
    early = float(np.exp(-log_wealth(differences).max())) / EARLY_SHARE
    return min(1.0, early, np.inf if p_at_the_end is None else p_at_the_end / (1 - EARLY_SHARE))


def largest_loss(differences: Floats, alpha: float) -> float:
    """The one-sided upper bound of the candidate's loss, from -1 to 1."""

    def excess(margin: float) -> float:
        return float(log_wealth(differences, margin).max() + np.log(alpha))

    widest = 1 - _ROUNDING
    if excess(-widest) >= 0:
        return -1.0
    return float(brentq(excess, -widest, widest)) if excess(widest) >= 0 else 1.0
