"""The tests against scipy and plain enumeration, and their promises in seeded simulations."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from probes.stats import difference, permutation
from probes.stats.difference import paired_difference, unpaired_difference
from probes.stats.permutation import holm, sign_flip_test


def paired(baseline, candidate, top=1, repeats=1):
    """Scores are (tasks, episodes), with a layout's repeats side by side."""
    tasks = np.indices(baseline.shape)[0].ravel()
    layouts = np.arange(baseline.size) // repeats
    return paired_difference(baseline.ravel(), candidate.ravel(), tasks, layouts, top)


def unpaired(baseline, candidate, top=1, repeats=1):
    sides = [
        (scores.ravel(), np.indices(scores.shape)[0].ravel()) for scores in (baseline, candidate)
    ]
    return unpaired_difference(*sides, top)


def wald(differences):
    variance = differences.shape[-1] * differences.var(axis=-1, ddof=1).sum(axis=-1)
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.nan_to_num(differences.sum(axis=(-2, -1)) / np.sqrt(variance))


def test_three_wins_and_no_loss_pass_the_wald_test_and_not_the_exact_one():
    baseline = np.zeros((10, 50), int)
    candidate = baseline.copy()
    candidate[0, :3] = 1
    result = paired(baseline, candidate)
    assert result.z == pytest.approx(3 / np.sqrt((3 - 9 / 50) * 50 / 49))
    assert result.p_wald == pytest.approx(stats.norm.sf(result.z))
    assert result.p_wald < 0.05
    assert result.p_exact.value == pytest.approx(0.125)


@given(st.integers(0, 2**32), st.integers(1, 3), st.integers(1, 5))
def test_the_sign_flip_test_counts_every_flip(seed, tasks, top):
    differences = np.random.default_rng(seed).integers(-top, top + 1, (tasks, 4))
    signs = np.array(list(itertools.product((-1, 1), repeat=differences.size))).reshape(
        -1, tasks, 4
    )
    one_size = len(set(np.abs(differences.ravel())) - {0}) <= 1
    statistic = (lambda values: values.sum(axis=(-2, -1))) if one_size else wald
    expected = (statistic(signs * differences) >= statistic(differences) - 1e-9).mean()
    result = paired(np.zeros_like(differences), differences, top)
    assert (result.p_exact.value, result.p_exact.draws) == (pytest.approx(expected), None)
    assert np.nan_to_num(result.z) == pytest.approx(wald(differences))


def test_random_flips_agree_with_counting_them_all(monkeypatch):
    differences, strata = np.random.default_rng(0).integers(-2, 4, 24), np.arange(24) // 8
    counted = sign_flip_test(differences, strata)
    monkeypatch.setattr(permutation, "_MAX_ARRAY_SIZE", 5000)
    drawn = sign_flip_test(differences, strata)
    assert (counted.draws, drawn.draws) == (None, 99_999)
    assert drawn.value == pytest.approx(counted.value, abs=0.003)


@given(st.integers(1, 300), st.integers(1, 300), st.data())
def test_unpaired_successes_of_one_task_get_fishers_test(old_count, new_count, data):
    old, new = (data.draw(st.integers(0, count)) for count in (old_count, new_count))
    result = unpaired(
        (np.arange(old_count) < old)[None] * 1, (np.arange(new_count) < new)[None] * 1
    )
    fisher = stats.fisher_exact([[new, new_count - new], [old, old_count - old]], "greater")
    assert result.p_exact.value == pytest.approx(fisher.pvalue, abs=1e-9)


@pytest.mark.parametrize(
    ("altered", "official", "published"),
    [((28, 288), (60, 288), (5.26, 16.95)), ((9718, 10000), (1956, 2000), (-0.18, 1.27))],
)
def test_the_unpaired_interval_is_the_papers(altered, official, published):
    result = unpaired(*((np.arange(count) < wins)[None] * 1 for wins, count in (altered, official)))
    assert tuple(round(100 * bound, 2) for bound in result.interval) == published


def test_another_mix_of_tasks_is_no_difference():
    easy, hard = np.array([1, 1, 1, 0]), np.array([1, 0, 0, 0])
    mostly_hard = (np.r_[easy, np.tile(hard, 9)], np.repeat([0, 1], [4, 36]))
    mostly_easy = (np.r_[np.tile(easy, 9), hard], np.repeat([0, 1], [36, 4]))
    result = unpaired_difference(mostly_hard, mostly_easy, 1)
    assert (result.baseline, result.candidate, result.z) == (0.5, 0.5, 0)


@pytest.mark.sims
@pytest.mark.parametrize(
    ("test", "tasks", "layouts", "repeats", "top", "rates"),
    [
        (paired, 10, 50, 1, 1, (0.3, 0.9)),
        (paired, 10, 50, 1, 1, (0.985, 0.995)),
        (paired, 4, 6, 1, 1, (0.5, 0.9)),
        (paired, 4, 12, 6, 1, (0.3, 0.7)),
        (paired, 1, 200, 1, 5, (0.6, 0.6)),
        (paired, 5, 10, 1, 3, (0.2, 0.8)),
        (unpaired, 10, 20, 1, 1, (0.3, 0.9)),
        (unpaired, 1, 30, 1, 1, (0.9, 0.9)),
        (unpaired, 2, 30, 1, 5, (0.5, 0.8)),
    ],
)
def test_the_exact_test_holds_its_level_and_the_interval_covers(
    monkeypatch, test, tasks, layouts, repeats, top, rates
):
    monkeypatch.setattr(permutation, "_MAX_DRAWS", 199)
    monkeypatch.setattr(permutation, "_MAX_ARRAY_SIZE", 5000)
    rng, runs = np.random.default_rng(0), 1500
    old = np.linspace(*rates, tasks)[:, None]
    new = old + 0.3 * (1 - old)

    def play(rate):
        """A policy does the same on every repeat of a layout."""
        return rng.binomial(top, rate, (tasks, layouts)).repeat(repeats, axis=1)

    p = np.array([test(play(old), play(old), top, repeats).p_exact.value for _ in range(runs)])
    for slow_test in ("sign_flip_test", "permutation_test"):  # The interval does not use these.
        monkeypatch.setattr(difference, slow_test, lambda *_: None)
    intervals = np.array([test(play(old), play(new), top, repeats).interval for _ in range(runs)])
    truth = top * (new - old).mean()
    level, coverage = (
        (p <= 0.05).mean(),
        ((intervals[:, 0] <= truth) & (truth <= intervals[:, 1])).mean(),
    )
    print(f"level {level:.3f}, coverage {coverage:.3f}")
    noise = 2.5 * np.sqrt(0.05 * 0.95 / runs)
    assert level <= 0.05 + noise
    assert 0.95 - noise <= coverage < 0.995


def test_holms_correction():
    np.testing.assert_allclose(holm([0.04, 0.01, 0.03, 0.005, 0.7]), [0.09, 0.04, 0.09, 0.025, 0.7])
