import numpy as np
import pytest

from probes.stats import clusters
from probes.stats.clusters import clustered_difference, clustered_rate
from probes.stats.intervals import wilson_interval
from probes.stats.prediction_powered import prediction_powered_rate

RUNS = 2000


@pytest.mark.parametrize(
    ("rate", "false_success", "false_failure", "labels"),
    [(0.4, 0.3, 0.05, 50), (0.6, 0.02, 0.25, 100), (0.9, 0.9, 0.0, 30), (0.05, 0.1, 0.1, 20)],
)
def test_the_corrected_interval_covers_where_a_biased_judges_own_does_not(
    rate, false_success, false_failure, labels
):
    rng, covered = np.random.default_rng(0), []
    for _ in range(RUNS):
        truth = rng.random(1000) < rate
        says_yes = rng.random(1000) < np.where(truth, 1 - false_failure, false_success)
        kind = np.where(rng.random(1000) < 0.03 * ~truth, 2, ~says_yes)  # Some failures abstain.
        counts = [
            np.bincount(some, minlength=3)
            for some in (kind, kind[:labels], kind[:labels][truth[:labels]])
        ]
        intervals = prediction_powered_rate(*counts)[1:], wilson_interval(counts[0][0], 1000)
        covered.append([low <= rate <= high for low, high in intervals])
    corrected, raw = np.mean(covered, axis=0)
    print(f"corrected {corrected:.3f}, raw {raw:.3f}")
    assert corrected >= 0.94
    assert raw < 0.05


def test_a_judge_that_says_one_thing_leaves_the_labels_own_interval():
    result = prediction_powered_rate(
        np.array([500, 0, 0]), np.array([40, 0, 0]), np.array([10, 0, 0])
    )
    assert result == pytest.approx((0.25, *wilson_interval(10, 40)))


def pairs(rng, rates, each, alike):
    """A demo and its copy share their outcome with the chance `alike`."""
    strata = np.repeat(np.arange(len(rates)), 2 * each)
    hits = (rng.random(len(strata)) < np.array(rates)[strata]).astype(float)
    hits[1::2] = np.where(rng.random(len(hits) // 2) < alike, hits[::2], hits[1::2])
    return hits, strata, np.arange(len(strata)) // 2


@pytest.mark.parametrize(
    ("rates", "each", "alike"),
    [([0.7], 30, 1), ([0.7], 30, 0), ([0.95], 20, 0.8), ([0.5, 0.9, 0.8, 0.6], 5, 0.7)],
)
def test_intervals_and_tests_hold_their_level_on_correlated_pairs(monkeypatch, rates, each, alike):
    monkeypatch.setattr(clusters, "_MAX_ENUMERATED", 12)
    monkeypatch.setattr(clusters, "_DRAWS", 999)
    rng, results = np.random.default_rng(0), []
    for _ in range(RUNS // 2):
        (one, strata, groups), (other, *_) = (pairs(rng, rates, each, alike) for _ in range(2))
        _, low, high = clustered_rate(one, strata, groups)
        _, least, most, p = clustered_difference(one - other, strata, groups)
        naive = wilson_interval(one.sum(), len(one))
        truth = np.mean(rates)
        results.append(
            [low <= truth <= high, least <= 0 <= most, p > 0.05, naive[0] <= truth <= naive[1]]
        )
    *ours, naive = np.mean(results, axis=0)
    print(ours, naive)
    assert min(ours) >= 0.93
    assert naive < 0.9 or alike < 1
