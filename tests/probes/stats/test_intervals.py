import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from probes.stats.intervals import score_interval, wilson_interval


@given(st.integers(1, 10**6), st.floats(0, 1))
def test_wilson_agrees_with_scipy(trials, rate):
    successes = round(trials * rate)
    expected = stats.binomtest(successes, trials).proportion_ci(method="wilson")
    assert wilson_interval(successes, trials) == pytest.approx(tuple(expected), abs=1e-12)


@given(st.lists(st.integers(0, 5), min_size=1))
def test_an_interval_holds_its_mean_and_stays_in_range(scores):
    low, high = score_interval(sum(scores), len(scores), top_score=5)
    assert 0 <= low <= np.mean(scores) <= high <= 5
    assert low < high


@pytest.mark.parametrize("chances", [[0.3, 0.7], [0.1, 0.9], [0.1, 0.1, 0.1, 0.1, 0.1, 0.5]])
def test_intervals_cover(chances):
    scores = np.arange(len(chances))
    runs = np.random.default_rng(0).choice(scores, size=(3000, 100), p=chances)
    intervals = np.array([score_interval(run.sum(), 100, scores[-1]) for run in runs])
    truth = scores @ chances
    assert np.mean((intervals[:, 0] <= truth) & (truth <= intervals[:, 1])) > 0.925
