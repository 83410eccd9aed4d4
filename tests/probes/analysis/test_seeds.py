"""Gains over training seeds, from printed scores and from episodes."""

import numpy as np
import pytest
from scipy.stats import ttest_ind

from probes.stats.permutation import sign_test
from probes.stats.seeds import OverSeeds, seeds_test
from tests.helpers import mentions, write_results
from tests.reporting import wins, write_training

SEEDS = {"old": [57, 81, 70], "new": [95, 57, 87]}


def write_files(folder, scores):
    folder.mkdir()
    for seed, score in enumerate(scores):
        write_results(folder / f"seed_{seed}.csv", wins(score))
    return folder


def write_trainings(folder, scores):
    for seed, score in enumerate(scores):
        write_training(folder / f"seed_{seed}", wins(0), wins(score), seed=seed)
    return folder


def with_column(name):
    def write(path, scores):
        first = 0 if path.name == "old" else 8  # The two sides need not share their seeds.
        seeds = {name: first + np.arange(len(scores))[:, None]}
        return write_results(path.with_suffix(".csv"), [*map(wins, scores)], task=0, **seeds)

    return write


@pytest.mark.parametrize("flags", [[], ["--unpaired"]])
@pytest.mark.parametrize(
    "write", [write_files, write_trainings, with_column("seed"), with_column("training_seed")]
)
def test_seeds_are_not_pooled(cli, tmp_path, write, flags):
    sides = [write(tmp_path / side, scores) for side, scores in SEEDS.items()]
    result = cli("compare", *sides, *flags, "--json").json
    assert result["seeds"] == {
        "baseline": [0.57, 0.81, 0.7],
        "candidate": [0.95, 0.57, 0.87],
        "p": pytest.approx(0.248, abs=5e-4),
    }
    assert not result["significant"]
    assert mentions(cli("compare", *sides, *flags).out, "over seeds", "p = 0.248", "not shown")


@pytest.mark.parametrize("baseline", [[60, 62], [60]])
def test_the_sides_may_have_different_numbers_of_seeds(cli, tmp_path, baseline):
    old, new = write_files(tmp_path / "old", baseline), write_files(tmp_path / "new", [80, 82, 84])
    result = cli("compare", old, new, "--json").json
    assert result["significant"]
    assert result["difference"] == pytest.approx(0.82 - np.mean(baseline) / 100)
    assert [result[side]["episodes"] for side in ("baseline", "candidate")] == [
        100 * len(baseline),
        300,
    ]


def test_steady_seeds_do_not_make_up_for_too_few_episodes(cli, tmp_path):
    old, new = write_files(tmp_path / "old", [90] * 3), write_files(tmp_path / "new", [92] * 3)
    result = cli("compare", old, new, "--json").json
    assert result["seeds"]["p"] < 0.05
    assert (result["p_exact"], result["significant"]) == (0.25, False)


def test_a_folder_of_other_things_than_seeds_is_refused(cli, tmp_path):
    old = write_trainings(tmp_path / "old", [50, 60])
    write_training(old / "blind", wins(0), wins(9), seed=2, image=False)
    assert "model.image" in cli("compare", old, old).refusal
    for name in "ab":
        write_training(tmp_path / "copies" / name, wins(0), wins(9))
    assert "same policy" in cli("compare", tmp_path / "copies", old).refusal
    mixed = write_files(tmp_path / "mixed", [50, 60])
    write_results(mixed / "fresh.csv", wins(9), condition="fresh")
    assert "condition" in cli("compare", mixed, mixed).refusal


def test_welchs_test_is_scipys():
    old, new = np.random.default_rng(0).random((2, 5)).tolist()
    expected = ttest_ind(new[:3], old, equal_var=False, alternative="greater").pvalue
    assert seeds_test(OverSeeds.of(old), OverSeeds.of(new[:3])) == pytest.approx(expected)


@pytest.mark.parametrize("seeds", [3, 5])
@pytest.mark.parametrize("sd", [0, 0.02, 0.05, 0.1])
def test_the_test_over_seeds_holds_its_level(seeds, sd):
    """Two equal recipes on 500 episodes. The sign test stands for the exact test on them."""
    rng, runs = np.random.default_rng(0), 1500
    rates = rng.normal(0.7, sd, (runs, 2, seeds, 1)).clip(0, 1)
    scores = rng.random((runs, 2, seeds, 500)) < rates
    moves = np.sign(np.diff(scores.sum(axis=2), axis=1)[:, 0])
    by_episode = sign_test((moves > 0).sum(axis=1), (moves < 0).sum(axis=1))
    by_seed = [seeds_test(*map(OverSeeds.of, run)) for run in scores.mean(axis=3).tolist()]
    level = np.mean(np.maximum(by_episode, by_seed) <= 0.05)
    print(f"{seeds} seeds, sd {sd}: {level:.3f}")
    assert level <= 0.06


def claim(cli, baseline, score, *flags):
    return cli("claim", "--baseline", baseline, "--score", score, *flags, "--json")


@pytest.mark.parametrize("shape", [[], ["--benchmark=libero_goal"]])
def test_a_claim_with_seeds_gets_the_test_over_seeds(cli, shape):
    result = claim(cli, "79.2±1.0", "83.9 +/- 6.0", "--seeds=3", *shape).json
    assert (round(result["p_seeds"], 3), result["verdict"]) == (0.153, "not_significant")
    assert claim(cli, "79.2±1.0", "83.9±1.5", "--seeds=3", *shape).json["verdict"] == "significant"
    wider = claim(cli, "79.2±1.0", "83.9±2.0", "--seeds=3", "--standard-error", *shape).json
    assert (wider["score_sd"], wider["verdict"]) == (
        pytest.approx(0.02 * 3**0.5),
        "not_significant",
    )


def test_a_claim_without_seeds_says_that_its_spread_is_untested(cli):
    result = claim(cli, "79.2±10", "89.2±30", "--benchmark=libero_goal", "--trials=150").json
    assert mentions(result["sentence"], "±", "untested", "--seeds")
    assert "whatever" not in result["sentence"]
    assert (result["p_seeds"], result["exact_verdict"]) == (None, "indeterminate")


def test_a_spread_of_nothing_proves_no_gain_of_three_episodes(cli):
    result = claim(cli, "97.0±0.0", "97.2±0.0", "--seeds=3", "--benchmark=libero_goal").json
    assert result["verdict"] == "not_significant"


def test_seeds_and_spreads_need_each_other(cli):
    assert "79.2% has no ±" in claim(cli, "79.2", "83.9±6.0", "--seeds=3").refusal
    assert "--seeds" in claim(cli, "79.2±1", "83.9±6", "--standard-error").refusal
    assert "spread" in claim(cli, "79.2±lots", "83.9±6", "--seeds=3").refusal


def test_a_leaderboard_keeps_its_spreads(cli, tmp_path):
    (tmp_path / "board.csv").write_text("method,score\na,79.2±1.0\nb,89.2±30\n")
    given = [
        "leaderboard",
        tmp_path / "board.csv",
        "--score-column=score",
        "--benchmark=libero_goal",
    ]
    assert mentions(cli(*given).out, "± untested", "--seeds")
    row = cli(*given, "--seeds=3", "--json").json["rows"][1]
    assert (row["verdict"], round(row["p_seeds"], 2)) == ("not_significant", 0.31)


def test_a_leaderboard_doubts_what_claim_doubts(cli, tmp_path):
    (board := tmp_path / "board.csv").write_text("score\n80.0±0.3\n97±0.3\n98±0.3\n")
    given = ["leaderboard", board, "--score-column=score", "--benchmark=libero_goal", "--seeds=3"]
    rows = cli(*given, "--json").json["rows"][1:]
    assert [row["verdict"] for row in rows] == ["significant"] * 2
    assert [bool(row["warnings"]) for row in rows] == [False, True]
    assert mentions(cli(*given).out, "Welch", "1 verdict is not certain")


def test_one_run_in_two_formats_is_not_two_seeds(cli, tmp_path):
    (folder := tmp_path / "seeds").mkdir()
    path = write_results(folder / "a.csv", [0, 1])
    (folder / "a.tsv").write_text(path.read_text().replace(",", "\t"))
    assert mentions(cli("compare", path, folder).refusal, "a.csv", "a.tsv")


def test_an_export_keeps_the_training_seeds(cli, tmp_path):
    for name, counts in (("old", [57, 81, 70]), ("new", [95, 57, 87])):
        scores = np.concatenate([np.arange(100) < count for count in counts]) * 1
        path = write_results(tmp_path / "a.csv", scores, training_seed=np.repeat([0, 1, 2], 100))
        cli("export", path, "--output", tmp_path / f"{name}.csv")
    result = cli("compare", tmp_path / "old.csv", tmp_path / "new.csv", "--json").json
    assert result["seeds"]["p"] == pytest.approx(0.248, abs=0.001)


@pytest.mark.parametrize("seeds", ["", [0, 0, 1, 1]])
def test_a_column_of_training_seeds_does_not_get_in_the_way_of_pairing(cli, tmp_path, seeds):
    old = write_results(tmp_path / "old.csv", [0, 1, 0, 1])
    new = write_results(tmp_path / "new.csv", [1, 1, 0, 1], training_seed=seeds)
    assert cli("rank", old, new, "--json").json["pairs"][0]["difference"] == 0.25


def test_copies_of_seeds_count_neither_in_the_wald_test_nor_as_errors(cli, tmp_path):
    old, new = write_files(tmp_path / "old", [60, 62]), write_files(tmp_path / "new", [66, 68, 70])
    status = ["ok"] * 90 + ["pending"] * 10
    write_results(old / "seed_0.csv", wins(60), status=status)
    paired, unpaired = (cli("compare", old, new, *f, "--json").json for f in ([], ["--unpaired"]))
    assert paired["z"] == unpaired["z"]
    assert paired["missing"] == paired["baseline"]["missing"] == 10


def test_a_trainings_checkpoints_are_not_seeds(cli, tmp_path):
    runs = write_training(tmp_path / "probe", wins(50), wins(90)) / "runs"
    assert "checkpoints" in cli("compare", runs, runs).refusal


def test_files_of_seeds_may_have_starts_of_their_own(cli, tmp_path):
    sides = [write_files(tmp_path / side, scores) for side, scores in SEEDS.items()]
    assumed, own = (
        cli("compare", *sides, *flags, "--json").json for flags in ([], ["--layout-column=none"])
    )
    assert "--layout-column none" in " ".join(assumed["notes"])
    assert "layout" not in " ".join(own["notes"])
    assert assumed["interval"] != own["interval"]


def test_unequal_seeds_with_starts_of_their_own_are_not_paired(cli, tmp_path):
    sides = [write_files(tmp_path / side, scores) for side, scores in SEEDS.items()]
    (sides[0] / "seed_0.csv").unlink()
    assert "--unpaired" in cli("compare", *sides, "--layout-column=none").refusal
    assert cli("compare", *sides, "--layout-column=none", "--unpaired").status == 0


def test_a_spread_is_read_whole_or_refused(cli):
    given = ["0.950±5e-3", "0.972±0.005", "--seeds=3", "--unit=fraction"]
    assert claim(cli, *given).json["baseline_sd"] == 0.005
    assert "percent" in claim(cli, "3.9±2%", "4.1±0.1", "--seeds=3", "--max-score=5").refusal


@pytest.mark.parametrize("flags", [[], ["--unpaired"]])
def test_a_claim_over_seeds_tests_its_episodes_as_a_plain_claim_does(cli, flags):
    """The paired and the unpaired test disagree about this gain."""
    flags = [*flags, "--benchmark=libero_goal"]
    plain = claim(cli, "50.0", "55.8", *flags).json
    seeded = claim(cli, "50.0±0.1", "55.8±0.1", "--seeds=3", *flags).json
    assert seeded["exact_verdict"] == plain["exact_verdict"]


def test_seeds_that_tie_are_taken_to_vary_by_half_an_episode(cli, tmp_path):
    old, new = write_files(tmp_path / "old", [90]), write_files(tmp_path / "new", [100, 100])
    expected = seeds_test(OverSeeds(0.9, 0, 1), OverSeeds(1, 0.005, 2))
    assert cli("compare", old, new, "--json").json["seeds"]["p"] == pytest.approx(expected)
    assert expected > 0.01
