import itertools

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from probes.stats import nearness
from probes.stats.nearness import Distances, nearness_test


def distances(tests, training, independent):
    return Distances(cdist(tests, training), cdist(tests, independent))


@pytest.mark.parametrize(("demos", "draws"), [(3, 5), (6, 2)])
def test_the_p_value_is_that_of_every_split(demos, draws):
    rng = np.random.default_rng(demos)
    task = distances(*(rng.random((count, 2)) for count in (4, demos, draws)))
    pooled = np.hstack([task.training, task.independent])
    splits = itertools.combinations(range(demos + draws), demos)
    floor = 0.01 * np.median(np.sort(pooled)[:, 1])
    means = np.array([np.log(pooled[:, split].min(axis=1) + floor).mean() for split in splits])
    assert nearness_test([task])[0] == pytest.approx(np.mean(means <= means[0]), abs=0.03)


@pytest.mark.sims
@pytest.mark.parametrize(("demos", "draws"), [(10, 10), (20, 12)])
def test_independent_demos_are_flagged_at_the_level(monkeypatch, demos, draws):
    monkeypatch.setattr(nearness, "DRAWS", 99)
    rng = np.random.default_rng(0)
    tasks = (distances(*(rng.random((n, 3)) for n in (12, demos, draws))) for _ in range(400))
    assert 0.025 <= np.mean([nearness_test([task])[0] <= 0.05 for task in tasks]) <= 0.075


def test_leaked_starts_are_found_in_their_own_task_and_among_others():
    rng = np.random.default_rng(1)
    tests, others, draws = (rng.random((count, 4)) for count in (24, 100, 124))
    leaked = distances(tests, np.vstack([others, tests + 1e-3]), draws)
    clean = distances(tests, rng.random((124, 4)), draws)
    together, (first, second) = nearness_test([leaked, clean])
    assert max(together, first) <= 0.001 < 0.05 < second


def test_five_copies_among_fifty_starts_are_mostly_caught(monkeypatch):
    """Two tests share alpha: both measures, or in an audit one measure and a near training."""
    monkeypatch.setattr(nearness, "DRAWS", 199)
    rng, caught = np.random.default_rng(0), []
    for _ in range(100):
        tests, demos, draws = rng.random((3, 50, 4))
        demos[:5] = tests[:5]
        caught.append(nearness_test([distances(tests, demos, draws)])[0] <= 0.025)
    print(f"caught {np.mean(caught):.2f}")
    assert np.mean(caught) >= 0.6


def test_starts_that_are_all_alike_are_not_near():
    assert nearness_test([Distances(np.zeros((3, 4)), np.zeros((3, 4)))]) == (1, [1])
