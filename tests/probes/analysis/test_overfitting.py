import csv

import numpy as np
import pytest
from scipy import stats

from tests.helpers import write_results


def wins(successes, episodes):
    return (np.arange(episodes) < successes).astype(int)


def overfit(cli, folder, *flags, **conditions):
    """Each condition is its scores, or those and other columns."""
    paths = []
    for name, given in conditions.items():
        scores, columns = given if isinstance(given, tuple) else (given, {})
        paths.append(write_results(folder / f"{name}.csv", scores, condition=name, **columns))
    return cli("overfit", *paths, *flags)


@pytest.mark.parametrize(
    ("name", "official", "altered", "printed", "kind"),
    [
        ("reverse_language", (60, 288), (28, 288), "11.11 5.26 to 16.95", "distribution"),
        ("stacked_support", (172, 288), (90, 288), "28.47 20.46 to 35.96", "distribution"),
        ("fresh", (1956, 2000), (9718, 10000), "0.62 -0.18 to 1.27", "sample"),
    ],
)
def test_the_published_drops(cli, tmp_path, name, official, altered, printed, kind):
    results = {"official": wins(*official), name: wins(*altered)}
    assert printed in " ".join(overfit(cli, tmp_path, **results).out.split())
    (row,) = overfit(cli, tmp_path, "--json", **results).json["conditions"]
    assert (row["tests"], row["paired"], row["clustered_interval"]) == (kind, False, None)
    assert row["significant"] == (name != "fresh")


def test_the_paired_interval_agrees_with_scipy_and_whole_chains_are_given_too(cli, tmp_path):
    rng = np.random.default_rng(0)
    official = rng.integers(2, 6, 1000)
    altered = (official - rng.integers(-1, 3, 1000)).clip(0, 5)
    hashes = {name: {"start_hash": np.char.add(name, np.arange(1000).astype(str))} for name in "ab"}
    results = {"official": (official, hashes["a"]), "resampled_pose": (altered, hashes["b"])}
    (row,) = overfit(cli, tmp_path, "--max-score=5", "--json", **results).json["conditions"]
    for result, drops in (
        (row, official - altered),
        (row["complete"], official // 5 - altered // 5),
    ):
        assert result["drop"] == pytest.approx(drops.mean())
        assert result["interval"] == pytest.approx(
            stats.norm.interval(0.95, drops.mean(), stats.sem(drops))
        )
    assert row["paired"]
    assert (
        f"{row['complete']['altered']:.1%}"
        in overfit(cli, tmp_path, "--max-score=5", **results).out
    )


def test_several_conditions_are_corrected_and_a_gain_is_no_flag(cli, tmp_path):
    results = {
        "official": wins(80, 100),
        "fresh": wins(66, 100),
        "mine": wins(79, 100),
        "random_pose": wins(99, 100),
    }
    result = overfit(cli, tmp_path, "--json", f"--plot={tmp_path / 'forest.png'}", **results).json
    fresh, mine, better = result["conditions"]
    assert fresh["p"] == pytest.approx(
        2 * stats.fisher_exact([[80, 20], [66, 34]], "greater").pvalue
    )
    assert fresh["p"] < 0.05 < fresh["p_adjusted"] == 2 * fresh["p"]
    assert (better["p_adjusted"] < 0.001, result["flagged"]) == (True, False)
    assert (mine["tests"], mine["paired"]) == (None, False)
    assert (tmp_path / "forest.png").stat().st_size > 10_000
    assert f"up to {100 * fresh['upper_bound']:.1f} points" in overfit(cli, tmp_path, **results).out


def test_repeats_of_a_layout_do_not_make_a_drop_significant(cli, tmp_path):
    layout = {"layout": np.arange(288) % 24}
    official, altered = ((np.tile(wins(count, 24), 12), layout) for count in (15, 11))
    result = overfit(cli, tmp_path, "--json", official=official, reverse_language=altered).json
    (row,) = result["conditions"]
    assert row["clustered_interval"][0] < 0 < row["interval"][0]
    assert (row["layouts"], row["significant"]) == ([24, 24], False)


def test_a_condition_of_one_task_is_compared_with_that_task_alone(cli, tmp_path):
    official = np.stack([wins(12, 24), wins(24, 24)])
    result = overfit(cli, tmp_path, "--json", official=official, stacked_support=wins(60, 120)).json
    assert [result["conditions"][0][key] for key in ("drop", "episodes")] == [0, [24, 120]]


def test_tasks_that_do_not_match_are_named_as_left_out(cli, tmp_path):
    official = np.stack([wins(12, 24), wins(24, 24)])
    result = overfit(cli, tmp_path, "--json", official=official, fresh=wins(12, 24)).json
    assert "24 official and 0 altered" in " ".join(result["notes"])


def test_pairs_that_all_agree_still_allow_a_drop(cli, tmp_path):
    result = overfit(cli, tmp_path, "--json", official=wins(9, 10), under_way=wins(9, 10)).json
    assert result["conditions"][0]["interval"] == [0, 0]
    assert result["conditions"][0]["largest_drop"] > 0.2


def test_another_baseline_pairs_only_if_it_is_the_official_one(cli, tmp_path):
    for baseline, paired in (("fresh", False), ("original", True)):
        results = {baseline: wins(9, 10), "under_way": wins(5, 10)}
        result = overfit(cli, tmp_path, f"--official={baseline}", "--json", **results).json
        assert result["conditions"][0]["paired"] == paired


def test_one_repeated_chain_hardly_moves_the_p_value(cli, tmp_path):
    rng = np.random.default_rng(3)
    official, altered = rng.binomial(5, 0.62, 1000), rng.binomial(5, 0.6, 1000)

    def p(layouts):
        results = {"official": official, "fresh": (altered, {"layout": layouts})}
        return overfit(cli, tmp_path, "--max-score=5", "--json", **results).json["conditions"][0][
            "p"
        ]

    assert p(np.arange(1000) % 999) == pytest.approx(p(np.arange(1000)), rel=0.25)


def test_a_condition_that_is_spelled_in_two_ways_is_refused(cli, tmp_path):
    path = write_results(
        tmp_path / "a.csv", [1, 0, 1, 1], condition=["official", "Official.", "fresh", "fresh"]
    )
    assert "condition official" in cli("overfit", path).refusal


def test_one_file_may_hold_many_policies_and_conditions_under_other_names(cli, tmp_path):
    rows = [
        (policy, condition, episode, int(episode < count))
        for policy, condition, count in (
            ("a", "original", 9),
            ("a", "fresh", 4),
            ("b", "original", 1),
        )
        for episode in range(10)
    ]
    with (tmp_path / "all.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("policy", "condition", "episode_id", "success"), *rows])
    given = ["overfit", tmp_path / "all.csv"]
    assert "--official NAME" in cli(*given, "--where=policy=a").refusal
    assert "--where" in cli(*given, "--official=original").refusal
    result = cli(*given, "--official=original", "--where=policy=a", "--json").json
    assert result["conditions"][0]["drop"] == 0.5


def test_files_without_conditions_must_be_named(cli, tmp_path):
    (tmp_path / "lr=1").mkdir()
    paths = [write_results(tmp_path / "lr=1" / f"{n}.csv", wins(n, 10)) for n in (3, 8)]
    assert "--condition official" in cli("overfit", *paths).refusal
    result = cli("overfit", *paths, "--condition=fresh", "--condition=official", "--json").json
    assert result["conditions"][0]["drop"] == 0.5
    assert (
        "both hold"
        in cli("overfit", *paths, "--condition=official", "--condition=official").refusal
    )
    assert "no altered condition" in cli("overfit", paths[0], "--condition=official").refusal
