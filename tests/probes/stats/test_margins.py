import numpy as np
import pytest
from scipy.stats import binom, multinomial

from probes.stats.margins import Gap, Limit, Rate, episodes_to_decide


def against_90(successes, episodes):
    return Gap(Rate(successes / episodes, episodes), Rate(0.9))


@pytest.mark.parametrize(
    ("episodes", "flags_from", "clears_up_to"),
    [(29, 29, 22), (50, 49, 40), (100, 96, 84), (500, 462, 438)],
)
def test_a_known_mark_gets_the_exact_binomial_test(episodes, flags_from, clears_up_to):
    gaps = [against_90(successes, episodes) for successes in range(episodes + 1)]
    assert [gap.lower(0.05) >= 0 for gap in gaps].index(True) == flags_from
    assert [gap.upper(0.05) <= 0 for gap in gaps].index(False) == clears_up_to + 1


@pytest.mark.parametrize(("rate", "episodes"), [(1, 29), (0.97, 89), (0.95, 203), (0.85, 299)])
def test_the_episodes_that_decide_against_a_mark(rate, episodes):
    limit = Limit(against_90(10 * rate, 10), 0, 0.05)
    need = episodes_to_decide(10, limit, limit)
    assert (need.episodes, need.to_flag) == (pytest.approx(episodes, rel=0.1), rate > 0.9)


def test_no_number_of_episodes_decides_a_rate_on_the_mark():
    limit = Limit(against_90(90, 100), 0, 0.05)
    assert episodes_to_decide(100, limit, limit) is None


@pytest.mark.parametrize(("rate", "episodes"), [(0.97, 180), (0.9, 450)])
def test_the_episodes_that_clear_a_drop(rate, episodes):
    gap = Gap(Rate(rate, 20), Rate(rate, 20))
    need = episodes_to_decide(20, Limit(gap, 0, 0.025), Limit(gap, 0.05, 0.05))
    assert need.episodes == pytest.approx(episodes, rel=0.2)


@pytest.mark.parametrize("episodes", [10, 60])
@pytest.mark.parametrize("rate", [0.1, 0.55, 0.9, 1.0])
def test_an_upper_limit_holds_its_level(episodes, rate):
    """Every outcome is enumerated, with a true gap of 5 points."""
    first, second = np.indices((episodes + 1,) * 2).reshape(2, -1)

    def level(chances, paired):
        rates = zip(first / episodes, second / episodes, strict=True)
        gaps = (Gap(Rate(a, episodes), Rate(b, episodes), paired=paired) for a, b in rates)
        return sum(
            p for p, gap in zip(chances, gaps, strict=True) if p > 1e-9 and gap.upper(0.05) < 0.05
        )

    chances = binom.pmf(first, episodes, rate) * binom.pmf(second, episodes, rate - 0.05)
    assert level(chances, paired=False) <= 0.05
    wins, losses = rate * (1.05 - rate), (1 - rate) * (rate - 0.05)
    counts = np.stack([first, second, episodes - first - second], axis=1)
    assert level(multinomial.pmf(counts, episodes, [wins, losses, 1 - wins - losses]), True) <= 0.05


def likely(episodes, rate):
    chances = enumerate(binom.pmf(np.arange(episodes + 1), episodes, rate))
    return [(count, chance) for count, chance in chances if chance > 1e-6]


def chance_of_a_small_gain(better, worse, alpha):
    """That 500 pairs with independent outcomes show a gain to be below 5 points."""
    win, loss = better * (1 - worse), worse * (1 - better)
    return sum(
        p * q
        for wins, p in likely(500, win)
        for losses, q in likely(500 - wins, loss / (1 - win))
        if Gap(Rate(wins / 500, 500), Rate(losses / 500, 500), paired=True).upper(alpha) < 0.05
    )


def test_the_levels_of_two_clears_on_500_episodes():
    """Every outcome is enumerated, at the boundaries of scripts/simulate_verdicts.py."""
    below_the_mark = sum(
        p * q
        for probe, p in likely(500, 0.882)
        for expert, q in likely(500, 0.98)
        if Gap(Rate(probe / 500, 500), Rate(expert / 500, 500), 0.9).upper(0.05) < 0
    )
    small_gain = chance_of_a_small_gain(0.932, 0.882, 0.05)
    assert (below_the_mark, small_gain) == pytest.approx((0.040, 0.044), abs=1e-3)


def test_the_level_of_the_instructions_flag_on_500_episodes():
    """The blank instruction and the swap's sign test have half of alpha each."""
    blank = chance_of_a_small_gain(0.9, 0.85, 0.025)
    swap = sum(p * binom.sf(binom.isf(0.025, n, 0.5), n, 0.5) for n, p in likely(500, 0.8))
    assert 1 - (1 - blank) * (1 - swap) == pytest.approx(0.044, abs=1e-3)
