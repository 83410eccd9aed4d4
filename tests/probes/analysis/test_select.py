import shutil

import numpy as np
import pytest

from probes.records.values import read_step
from tests.helpers import SAMPLES, mentions, write_results

TRAINING = SAMPLES / "format_1" / "training"
# Each is best on other episodes, so that picking gains nothing.
SCORES = np.array([[1, 1, 1, 0, 0], [0, 0, 1, 1, 1], [0, 1, 0, 0, 0]])


@pytest.fixture
def paths(tmp_path):
    return [
        write_results(tmp_path / f"{i}.csv", row, checkpoint=100 * i)
        for i, row in enumerate(SCORES, 1)
    ]


def test_final_best_and_cross_fitted(cli, paths, tmp_path):
    result = cli("select", *paths, "--plot", tmp_path / "plot.png", "--json").json
    assert [result[key]["score"] for key in ("final", "best", "cross_fitted")] == [0.2, 0.6, 0.2]
    assert (result["best"]["step"], result["cross_fitted"]["picks"]) == (200, [1, 1, 1, 0, 0])
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")
    assert "Cross-fitted: 20.0%" in cli("select", *paths).out


def test_one_files_checkpoints_are_put_in_the_order_of_their_steps(cli, tmp_path):
    names = [["step_1000"], ["step_10k"], ["step_2000"]]
    path = write_results(tmp_path / "all.csv", SCORES, task=0, checkpoint=names)
    cli("export", path, "--output", tmp_path / "export.csv")
    for file in (path, tmp_path / "export.csv"):
        final = cli("select", file, "--json").json["final"]
        assert (final["step"], final["score"]) == (10_000, 0.6)


def test_a_training_folder_gives_what_train_gave(cli, trained):
    result, summary = cli("select", trained, "--json").json, cli("summary", trained, "--json").json
    for key in ("final", "best", "cross_fitted"):
        assert result[key]["score"] == summary[key]["score"]
    assert cli("select", *sorted((trained / "runs").iterdir()), "--json").json == result


def test_checkpoints_on_other_episodes_or_out_of_order_are_refused(cli, paths, tmp_path):
    assert "[300, 200, 100]" in cli("select", *paths[::-1]).refusal
    fewer = write_results(tmp_path / "fewer.csv", SCORES[0, :4])
    assert mentions(cli("select", *paths, fewer).refusal, "fewer.csv", "1 of the 5")
    hashed = [write_results(tmp_path / f"{name}.csv", SCORES[0], start_hash=name) for name in "ab"]
    assert "start differently" in cli("select", *hashed).refusal


def test_a_training_with_a_checkpoint_left_to_evaluate_is_refused(cli, tmp_path):
    shutil.copytree(TRAINING, tmp_path / "training", ignore=shutil.ignore_patterns("step_0000002"))
    assert "Step 2 of" in cli("select", tmp_path / "training").refusal
    assert "final checkpoint of" in cli("compare", TRAINING, tmp_path / "training").refusal


@pytest.mark.parametrize(
    ("name", "step"),
    [
        ("step_0002000.ckpt", 2000),
        ("act_n_action_steps_10/020000/pretrained_model", 20000),
        ("model.300.pt", 300),
        ("global_step2000/mp_rank_00_model_states.pt", 2000),
        ("run_epochs50/checkpoint-1200", 1200),
        ("20k", 20000),
        ("12.5K_ema", 12500),
        ("epoch=0550-test_mean_score=0.969.ckpt", 550),
        ("epoch=5-step=300-v1.ckpt", 300),
        ("2000_seed_1", 2000),
        ("best_0.969.pt", None),
    ],
)
def test_the_step_in_a_checkpoints_name(name, step):
    assert read_step(name) == step
