import shutil

import numpy as np
import pytest

from tests.helpers import SAMPLES, mentions, write_results
from tests.reporting import conclusions, edit_json, said, verdicts, wins, write_training


def test_a_score_alone_passes_nothing(card, tmp_path):
    result = card(write_results(tmp_path / "a.csv", wins(90)))
    assert set(conclusions(result).values()) == {"not_tested"}
    assert all(row["untested"] and not row["findings"] for row in result["diagnostics"])


def test_the_published_reference_comes_with_its_source_and_date(card, tmp_path):
    result = card(write_training(tmp_path / "probe", [0, 0], [1, 1], benchmark="libero_goal"))
    assert mentions(said(result, "shortcut"), "99.5%", "published", "May 2026", "Jiang et al.")


@pytest.mark.parametrize(
    "change",
    [
        lambda record: record["method"].update(reads_language=True),
        lambda record: record["method"]["model"].update(language="bert"),
    ],
)
def test_a_model_that_reads_language_is_never_the_probe(report, tmp_path, change):
    folder = write_training(tmp_path / "probe", [1, 1], [1, 1])
    for manifest in folder.glob("runs/*/run.json"):
        edit_json(manifest, change)
    result = report(folder, "--reference=100").json
    assert conclusions(result["scorecards"][0])["shortcut"] == "not_tested"
    assert [training["role"] for training in result["trainings"]] == ["language"]


@pytest.mark.parametrize(("score", "verdict"), [(54, "flagged"), (55, "not_flagged")])
def test_a_gain_in_episodes_goes_by_the_exact_test(card, tmp_path, score, verdict):
    """Four wins and no loss pass the Wald test, but come by chance one time in 16."""
    old, new = (write_results(tmp_path / f"{n}.csv", wins(n)) for n in (50, score))
    assert verdicts(card(new, "--baseline", old))["significance"] == verdict


def test_a_baseline_among_the_paths_is_not_its_own_candidate(card, tmp_path):
    old, new = (write_results(tmp_path / f"{n}.csv", wins(n)) for n in (50, 90))
    assert verdicts(card(old, new, "--baseline", old))["significance"] == "not_flagged"


def test_a_gain_on_some_tasks_or_another_benchmark_says_so(card, tmp_path):
    new = write_results(tmp_path / "new.csv", [wins(90), wins(0)], benchmark="mine")
    old = write_results(tmp_path / "old.csv", wins(50))
    text = said(card(new, "--baseline", old), "significance")
    assert "90.0% on 100 episodes" in text
    assert "100 episodes of new.csv" in text
    write_results(old, wins(50), benchmark="theirs")
    assert conclusions(card(new, "--baseline", old))["significance"] == "not_tested"


def test_a_drop_comes_with_what_else_differs(card, tmp_path):
    paths = [
        write_results(tmp_path / f"{name}.csv", wins(n), condition=name, policy="p", horizon=n)
        for name, n in (("official", 90), ("fresh", 50))
    ]
    assert "horizon" in said(card(*paths), "overfitting")


def test_a_shorter_horizon_is_not_held_to_a_published_score(card, tmp_path):
    folder = write_training(tmp_path / "probe", [0, 0], [0, 0], benchmark="libero_goal")
    for path in folder.rglob("run.json"):
        edit_json(path, lambda record: record.update(overrides={"benchmark.horizon": 4}))
    assert conclusions(card(folder))["shortcut"] == "not_tested"


def test_seeds_give_a_mean_and_sd_beside_the_published_rows(report, tmp_path):
    scores = [([1, 1], [1, 0]), ([0, 0], [1, 1]), ([1, 1], [1])]
    for seed, scores_of_seed in enumerate(scores):
        write_training(
            tmp_path / "runs" / f"seed_{seed}", *scores_of_seed, seed=seed, benchmark="libero_10"
        )
    (row,) = report(tmp_path / "runs", "--paper", tmp_path).json["trainings"]
    assert (row["seeds"], row["unfinished"]) == (["seed_0", "seed_1"], ["seed_2"])
    assert row["final"] == pytest.approx({"mean": 0.75, "sd": 0.125**0.5})
    assert row["best"] == {"mean": 1, "sd": 0}
    table = (tmp_path / "trainings.md").read_text()
    assert "| Probe | 2 of 3 | 75.0 ± 35.4 | 100.0 ± 0.0 |" in table
    assert "| Published: the paper's probe |  |  | 92.4 |" in table
    assert r"Unfinished, and left out: seed\_2" in table


def test_the_trainings_on_several_benchmarks_share_one_table(report, tmp_path):
    for suite in ("libero_goal", "libero_10"):
        write_training(tmp_path / "runs" / suite, [0, 0], [1, 1], benchmark=suite)
    assert report(tmp_path / "runs", "--paper", tmp_path).status == 0
    (table,) = tmp_path.glob("trainings*.csv")
    assert mentions(table.read_text(), "libero_goal,Probe", "libero_10,Probe")


def test_two_policies_drops_keep_their_own_tables(report, tmp_path):
    conditions = np.repeat(["official", "fresh"], 100)
    paths = [
        write_results(tmp_path / f"{n}.csv", np.append(wins(90), wins(n)), condition=conditions)
        for n in (50, 80)
    ]
    audits = [shutil.copytree(SAMPLES / "format_1" / "audit", tmp_path / name) for name in "ab"]
    assert report(*paths, *audits, "--paper", tmp_path / "paper").status == 0
    tables = [path.read_text() for path in (tmp_path / "paper").glob("drops*.csv")]
    assert [table.count("fresh") for table in tables] == [1] * 4


def test_probes_with_different_heads_are_told_apart(report, tmp_path):
    for head in ("mlp", "flow"):
        write_training(tmp_path / "runs" / head, [0, 0], [1, 1])
    manifest = tmp_path / "runs" / "flow" / "training.json"
    edit_json(manifest, lambda record: record["recipe"]["model"].update(head="flow"))
    labels = {row["settings"] for row in report(tmp_path / "runs").json["trainings"]}
    assert labels == {'model.head="flow"', 'model.head="mlp"'}


def test_a_copy_of_a_seed_does_not_pass_for_another(report, tmp_path):
    copies = [write_training(tmp_path / name, [0, 0], [1, 1]) for name in "ab"]
    assert "seed 0" in report(*copies).refusal
