import numpy as np
import pytest

from probes.stats.selection import cross_fit


def simulate(rates, runs=1500, repeats=1):
    """The mean best and cross-fitted scores of checkpoints on 200 layouts."""
    rng, layouts = np.random.default_rng(0), np.arange(200).repeat(repeats)
    tables = (
        rng.binomial(1, np.array(rates)[:, None], (len(rates), 200))[:, layouts]
        for _ in range(runs)
    )
    return np.mean(
        [(table.mean(axis=1).max(), cross_fit(table, layouts)[0].mean()) for table in tables],
        axis=0,
    )


@pytest.mark.parametrize("repeats", [1, 4])
def test_among_equal_checkpoints_best_is_biased_and_cross_fitted_is_not(repeats):
    best, cross_fitted = simulate([0.8] * 20, repeats=repeats)
    print(f"best {best:.4f}, cross-fitted {cross_fitted:.4f}")
    assert best > 0.84
    assert cross_fitted == pytest.approx(0.8, abs=0.003)


def test_a_checkpoint_that_is_truly_better_is_found():
    _, cross_fitted = simulate([0.8] * 7 + [0.95] + [0.8] * 12, runs=300)
    print(f"cross-fitted {cross_fitted:.4f}")
    assert cross_fitted == pytest.approx(0.95, abs=0.005)


def test_a_fold_has_no_say_in_its_own_checkpoint_and_a_tie_goes_to_the_later():
    scores, picks = cross_fit(np.array([[1, 0], [0, 1]]), np.arange(2))
    assert (scores.tolist(), picks) == ([0, 0], [1, 0])
    scores, picks = cross_fit(np.array([[1, 1, 1], [1, 1, 0]]), np.arange(3))
    assert (scores.tolist(), picks) == ([1, 1, 0], [0, 0, 1])
