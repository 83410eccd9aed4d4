import numpy as np
import pytest

from tests.helpers import write_results


@pytest.fixture
def paths(tmp_path):
    """Three policies that solve the first 10, 30 and 24 of 40 episodes."""
    return [
        write_results(tmp_path / f"{n}.csv", (np.arange(40) < n).reshape(4, 10) * 1, policy=f"p{n}")
        for n in (10, 30, 24)
    ]


def test_pairs_are_tested_two_sided_with_holms_correction(cli, paths):
    result = cli("rank", *paths, "--json").json
    assert [(p["name"], p["score"]) for p in result["policies"]] == [
        ("p30", 0.75),
        ("p24", 0.6),
        ("p10", 0.25),
    ]
    assert [pair["p_adjusted"] for pair in result["pairs"]] == pytest.approx(
        [2**-5, 3 * 2**-19, 2 * 2**-13]
    )
    strict = cli("rank", *paths, "--alpha", "0.02", "--json").json
    assert [policy["not_told_from"] for policy in strict["policies"]] == [["p24"], ["p30"], []]
    assert "2 of 3 pairs differ" in cli("rank", *paths, "--alpha", "0.02").out


def test_one_file_of_policies_ranks_as_its_parts_do_but_conditions_are_not_mixed(
    cli, paths, tmp_path
):
    joined = tmp_path / "all.csv"
    joined.write_text("".join(path.read_text() for path in paths))
    assert cli("rank", joined, "--json").json == cli("rank", *paths, "--json").json
    assert cli("rank", joined, "--unpaired", "--json").json["pairs"][1]["significant"]
    joined.write_text(joined.read_text().replace("policy", "condition"))
    assert "3 values of condition" in cli("rank", joined).refusal


def test_too_few_or_repeated_policies(cli, paths):
    assert "a ranking takes 2 to" in cli("rank", paths[0]).refusal
    assert "10.csv is given twice" in cli("rank", *paths, paths[0]).refusal


@pytest.mark.parametrize("flags", [[], ["--unpaired"]])
@pytest.mark.parametrize("unsure", ["timeout", "pending"])
def test_a_difference_must_hold_whatever_the_unsure_episodes_score(cli, tmp_path, flags, unsure):
    old = write_results(tmp_path / "old.csv", [0] * 20, status=["ok"] * 10 + [unsure] * 10)
    new = write_results(tmp_path / "new.csv", [1] * 10 + [0] * 10)
    result = cli("rank", old, new, *flags, "--json").json
    assert [(pair["p"] < 0.05, pair["significant"]) for pair in result["pairs"]] == [(True, False)]
    assert "10 episodes" in result["notes"][-1]


@pytest.mark.parametrize("flags", [[], ["--episode-column=none"]])
def test_training_seeds_in_one_file_are_not_one_larger_sample(cli, tmp_path, flags):
    paths = []
    for name, counts in (("old", [57, 81, 70]), ("new", [95, 57, 87])):
        scores = np.concatenate([np.arange(100) < count for count in counts]) * 1
        seeds = np.repeat([0, 1, 2], 100)
        paths.append(write_results(tmp_path / f"{name}.csv", scores, training_seed=seeds))
    result = cli("rank", *paths, *flags, "--unpaired", "--json").json
    assert result["pairs"][0]["p"] == pytest.approx(2 * 0.248, abs=0.002)
    assert "several training seeds" in " ".join(result["notes"])
