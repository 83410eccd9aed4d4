import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from probes.stats.search import Search
from probes.stats.selection import cross_fit, last_best
from probes.stats.sequential import first_decision, gain_p, largest_loss, log_wealth


def decide(gains, margin=None):
    gains = np.array(gains, float)[:, None]
    return first_decision(gains, gains, 0.05, margin, 0.05)


@pytest.mark.parametrize(("losses", "wins"), list(enumerate([10, 13, 15, 18, 20, 22])))
def test_the_wins_that_it_takes_to_stop(losses, wins):
    gains = np.array([-1] * losses + [1] * 30)
    assert decide(gains) == ("better", losses + wins)
    assert decide(-gains) == ("worse", losses + wins)


def test_ties_alone_show_no_loss_of_five_points_after_92_pairs():
    assert decide([0] * 200, margin=0.05) == ("no_loss", 92)
    assert decide([0] * 200) == ("undecided", 200)
    assert largest_loss(np.zeros((91, 1)), 0.05) > 0.05 > largest_loss(np.zeros((92, 1)), 0.05)


def test_no_loss_comes_before_better_in_the_same_round():
    wins = np.ones((1, 20))
    assert first_decision(wins, wins, 0.05, 0.05, 0.05) == ("no_loss", 1)


def test_the_end_of_the_plan_has_four_fifths_of_alpha():
    assert gain_p(np.zeros((5, 2)), 0.04) == pytest.approx(0.05)
    assert gain_p(np.zeros((5, 2)), None) == 1


@pytest.mark.parametrize("loss", [0, 0.05])
def test_wealth_seldom_grows_twentyfold_under_the_null(loss):
    rng = np.random.default_rng(0)
    gains = (rng.random((1000, 50, 10)) < 0.8 - loss) - (rng.random((1000, 50, 10)) < 0.8) * 1.0
    assert 5 < sum(log_wealth(each, loss).max() >= np.log(20) for each in gains) <= 50


@given(st.data(), st.integers(1, 6), st.integers(1, 24), st.integers(1, 3), st.integers(1, 4))
def test_a_search_picks_what_the_whole_sweep_does(data, checkpoints, episodes, top, batch):
    scores = data.draw(arrays(np.int64, (checkpoints, episodes), elements=st.integers(0, top)))
    layouts = np.arange(episodes) // data.draw(st.integers(1, 2))
    search = Search(scores, np.zeros(scores.shape, bool), layouts // 8, layouts, top)
    search.played[-1] = True
    while (turn := search.next_turn()) is not None:
        search.played[turn[0], turn[1][:batch]] = True
    best = last_best(search.at_best.sum(axis=1))
    assert best == last_best(scores.sum(axis=1))
    assert search.played[best].all()
    if layouts.any():
        (held_out, picks), whole = cross_fit(search.at_best, layouts), cross_fit(scores, layouts)
        assert (held_out.tolist(), picks) == (whole[0].tolist(), whole[1])
