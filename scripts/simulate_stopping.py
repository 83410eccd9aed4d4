"""The level and the savings of `stop_early` and `search`, on simulated outcomes of 10 x 50.

Usage: python scripts/simulate_stopping.py [REPEATS]

It exits with 1 if it misses a target. docs/stopping.md has its figures.
"""

import sys
from collections import Counter

import numpy as np

from probes.stats.permutation import sign_test
from probes.stats.search import Search
from probes.stats.selection import cross_fit, last_best
from probes.stats.sequential import first_decision, gain_p

TASKS, EPISODES, CHECKPOINTS, ALPHA, BATCH = 10, 50, 20, 0.05, 10


def decide(gains: np.ndarray, margin: float | None) -> tuple[str, int]:
    decision, rounds = first_decision(gains, gains, ALPHA, margin, ALPHA)
    for name, signed in (("better", gains), ("worse", -gains)):
        at_the_end = float(sign_test((signed > 0).sum(), (signed < 0).sum()))
        if decision == "undecided" and gain_p(signed, at_the_end) <= ALPHA:
            return name, rounds
    return decision, rounds


def stopping(
    baseline: float, candidate: float, margin: float | None, repeats: int
) -> tuple[dict[str, float], float]:
    """Each decision's share, and the mean share of the episodes that are saved."""
    rng, decisions, played = np.random.default_rng(0), Counter[str](), 0
    for _ in range(repeats):
        old, new = (rng.random((EPISODES, TASKS)) < rate for rate in (baseline, candidate))
        decision, rounds = decide(new.astype(float) - old, margin)
        decisions[decision] += 1
        played += rounds
    return {k: n / repeats for k, n in sorted(decisions.items())}, 1 - played / repeats / EPISODES


def sweep(rng: np.random.Generator, first: float, last: float) -> np.ndarray:
    """(checkpoints, episodes) outcomes. Failures fall geometrically, and some starts are harder."""
    failures = np.geomspace(1 - first, 1 - last, CHECKPOINTS)
    hardness = np.repeat(rng.gamma(2, size=TASKS), EPISODES) * rng.gamma(2, size=TASKS * EPISODES)
    chances = failures[:, None] * hardness / hardness.mean()
    return np.where(rng.random(chances.shape) < chances, 0, 1)


def searched_share(scores: np.ndarray) -> float:
    """Asserts that the search finds what the whole sweep does."""
    layouts = np.arange(scores.shape[1])
    search = Search(scores, np.zeros(scores.shape, bool), layouts // EPISODES, layouts, 1)
    search.played[-1] = True
    while (turn := search.next_turn()) is not None:
        search.played[turn[0], turn[1][:BATCH]] = True
    assert last_best(search.at_best.sum(axis=1)) == last_best(scores.sum(axis=1))
    (held_out, picks), (whole, whole_picks) = (
        cross_fit(s, layouts) for s in (search.at_best, scores)
    )
    assert picks == whole_picks
    assert np.array_equal(held_out, whole)
    return float(search.played.mean())


def main(repeats: int = 20_000) -> int:
    misses = 0
    for rate in (0.5, 0.7, 0.9, 0.97):
        shares, _ = stopping(rate, rate, None, repeats)
        misses += max(shares.get("better", 0), shares.get("worse", 0)) > ALPHA
        print(f"Both at {rate:.0%}: {shares}")
        shares, _ = stopping(rate, rate - 0.05, 0.05, repeats)
        misses += shares.get("no_loss", 0) > ALPHA
        print(f"{rate:.0%} against 5 points less, with that margin: {shares}")
    for baseline, candidate, target in ((0.9, 0.97, 0.45), (0.7, 0.85, 0.55), (0.96, 0.98, 0)):
        shares, saved = stopping(baseline, candidate, None, repeats)
        misses += saved < target
        print(f"{baseline:.0%} against {candidate:.0%}: {shares}, saving {saved:.1%}")
    shares, saved = stopping(0.97, 0.97, 0.05, repeats)
    print(f"Both at 97%, with a margin of 5 points: {shares}, saving {saved:.1%}")
    rng = np.random.default_rng(0)
    for first, last, target in ((0.5, 0.99, 0.35), (0.5, 0.92, 1), (0.95, 0.95, 1)):
        share = np.mean([searched_share(sweep(rng, first, last)) for _ in range(repeats // 200)])
        misses += bool(share > target)
        print(f"A sweep from {first:.0%} to {last:.0%}: the search plays {share:.1%}")
    return int(misses > 0)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
