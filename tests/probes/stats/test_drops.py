import numpy as np
import pytest
from scipy import stats

from probes.stats.drops import Sample, clustered_paired, clustered_unpaired
from probes.stats.intervals import newcombe_interval


def sample(scores):
    """From (layouts, repeats) scores."""
    layouts = np.repeat(np.arange(len(scores)), scores.shape[1])
    return Sample(scores.ravel(), np.full(scores.size, 1 / scores.size), layouts)


def draw(rng, mean, spread, layouts=24, repeats=12):
    rates = rng.beta(mean / spread, (1 - mean) / spread, (layouts, 1))
    return sample((rng.random((layouts, repeats)) < rates).astype(int))


@pytest.mark.parametrize("spread", [0.05, 1, 20])
def test_the_clustered_interval_covers_however_alike_the_repeats_are(spread):
    rng, covered, naive = np.random.default_rng(0), [], []
    for _ in range(600):
        official, altered = draw(rng, 0.6, spread), draw(rng, 0.4, spread)
        result = clustered_unpaired(official, altered, 1)
        assert (result.p < 0.05) == (result.interval[0] > 0 or result.interval[1] < 0)
        covered.append(result.interval[0] <= 0.2 <= result.interval[1])
        low, high = newcombe_interval(official.mean, 288, altered.mean, 288)
        naive.append(low <= 0.2 <= high)
    assert 0.925 <= np.mean(covered) <= 0.98
    assert spread < 1 or np.mean(naive) < 0.7


def test_exact_repeats_add_nothing():
    official, altered = ((np.arange(24) < wins)[:, None] * np.ones(12, int) for wins in (24, 15))
    result = clustered_unpaired(sample(official), sample(altered), 1)
    assert result.interval == pytest.approx(newcombe_interval(1, 24, 15 / 24, 24))


def test_the_paired_one_is_a_t_interval_on_the_layouts():
    drops = np.random.default_rng(1).integers(-2, 5, (1500, 4))
    expected = stats.ttest_1samp(drops.mean(axis=1), 0).confidence_interval()
    assert clustered_paired(sample(drops), 5).interval == pytest.approx(expected, abs=1e-3)


def test_ten_layouts_that_all_agree_leave_room_for_a_drop():
    """Clopper and Pearson's one-sided limit for none of ten is 0.26."""
    interval = clustered_paired(sample(np.zeros((10, 4), int)), 1).interval
    assert interval == pytest.approx((-0.267, 0.267), abs=1e-3)
