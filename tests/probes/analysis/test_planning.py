import numpy as np
import pytest

from probes.stats.difference import paired_difference

RUNS = 1500


def rejections(result, draw):
    """How often the exact and the Wald test reject, each on the episodes that it was promised."""
    rng, rates = np.random.default_rng(0), []
    for episodes, exact in ((result["episodes"], True), (result["wald_episodes"], False)):
        layouts = np.arange(episodes)
        tasks, top = layouts % result["tasks"], result["top_score"]
        tests = (paired_difference(*draw(rng, episodes), tasks, layouts, top) for _ in range(RUNS))
        rates.append(
            np.mean([(t.p_exact.value if exact else t.p_wald) <= result["alpha"] for t in tests])
        )
    print(result["episodes"], result["wald_episodes"], rates)
    return rates


@pytest.mark.parametrize(
    ("flags", "wanted"),
    [
        ("--baseline 50 --gap 10", 0.8),
        ("--baseline 95 --score 98 --benchmark libero_goal --power 0.9", 0.9),
        ("--baseline 96 --gap 2 --disagreement 3.5 --alpha 0.01", 0.8),
    ],
)
def test_the_episodes_deliver_the_power(cli, flags, wanted):
    result = cli("power", *flags.split(), "--json").json
    gap, share = result["score"] - result["baseline"], result["disagreement"]

    def draw(rng, episodes):
        moves = rng.choice(
            [-1, 0, 1], episodes, p=[(share - gap) / 2, 1 - share, (share + gap) / 2]
        )
        return np.zeros_like(moves), moves

    assert result["power"] >= wanted
    assert result["episodes"] == result["tasks"] * result["trials"]
    assert rejections(result, draw) == pytest.approx([wanted] * 2, abs=0.03)


def test_a_measured_deviation_delivers_the_power_for_chains(cli):
    deviation = np.sqrt(5 * (0.6 * 0.4 + 0.64 * 0.36))
    flags = ["--benchmark", "calvin_abc_d", "--baseline", "3", "--gap", "0.2", "--json"]
    result = cli("power", *flags, "--sd", deviation).json

    def draw(rng, episodes):
        return rng.binomial(5, 0.6, episodes), rng.binomial(5, 0.64, episodes)

    assert rejections(result, draw) == pytest.approx([0.8] * 2, abs=0.04)
    assert cli("power", *flags).json["episodes"] > result["episodes"]


def test_more_episodes_than_there_are_official_starts_need_fresh_ones(cli):
    command = ["power", "--benchmark=libero_goal", "--baseline=97"]
    small, large = (cli(*command, f"--gap={gap}", "--json").json for gap in (1, 3))
    assert (small["official_starts"], small["other_condition"]) == (50, "fresh")
    assert (large["trials"] <= 50, large["official_starts"]) == (True, None)
    assert "condition=fresh" in cli(*command, "--gap=1").out


def test_outcomes_are_taken_as_independent_unless_measured(cli):
    assert cli("power", "--baseline", "90", "--gap", "5", "--json").json["disagreement"] == 0.14
    assert "14%" in cli("power", "--baseline", "90", "--gap", "5").out


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--baseline 90 --gap 5 --disagreement 3.5", "5.0% to 15.0%"),
        ("--baseline 90 --gap 5 --disagreement 0.1", "10% or 0.1%"),
        ("--baseline 90 --score 90", "above the baseline"),
        ("--baseline 98 --gap 5", "top score"),
        ("--baseline 50 --gap 0.001", "10,000,000"),
        ("--baseline 50 --gap 5 --sd 1", "--sd"),
        ("--baseline 50 --gap 5 --power 80", "--power"),
    ],
)
def test_bad_input(cli, flags, message):
    assert message in cli("power", *flags.split()).refusal
