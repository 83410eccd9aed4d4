import json

import pytest

from tests.helpers import Scripted, outcomes, run_short

PLAN = ["tasks=[0,5]", "episodes=3", "workers=1"]


@pytest.mark.parametrize(
    ("name", "head_start"),
    [("toy", range(1, 4)), pytest.param("metaworld_mt10", range(4, 13), marks=pytest.mark.sims)],
)
def test_the_expert_solves_every_condition_and_its_folder_reads_back(
    tmp_path, cli, name, head_start
):
    result = cli(
        "overfit", "policy=expert", f"benchmark={name}", *PLAN, "--json", f"output={tmp_path}"
    ).json
    rows = [(r["condition"], r["tests"], r["paired"], r["altered"]) for r in result["conditions"]]
    assert rows == [("fresh", "sample", False, 1), ("under_way", "distribution", True, 1)]
    for official, later in zip(
        outcomes(tmp_path / "official"), outcomes(tmp_path / "under_way"), strict=True
    ):
        assert official["steps"] - later["steps"] in head_start
    assert json.loads((tmp_path / "overfit.json").read_text())["conditions"] == result["conditions"]
    assert cli("overfit", tmp_path, "--json").json["conditions"] == result["conditions"]
    assert cli("compare", tmp_path / "official", tmp_path / "under_way", "--json").json["paired"]


def test_a_training_folder_stands_for_its_final_checkpoint_and_finished_work_is_kept(
    tmp_path, cli, trained, request
):
    given = [
        "overfit",
        f"run={trained}",
        *PLAN,
        "benchmark.horizon=8",
        "conditions=[fresh]",
    ]
    first = cli(*given, f"output={tmp_path}", "--json").json
    assert first["policy"] == "probe at step 20"
    request.getfixturevalue("no_simulator")
    assert cli(*given, f"output={tmp_path}", "--json").json == first


def test_a_folder_gains_no_condition_that_its_benchmark_lacked_when_it_began(tmp_path, cli):
    given = ["overfit", "benchmark=toy", "policy=expert", "tasks=[0]", "episodes=2", "workers=1"]
    given += [f"output={tmp_path}", "--json"]
    cli(*given, "conditions=fresh")
    record = json.loads((manifest := tmp_path / "official" / "run.json").read_text())
    del record["protocol"]["conditions"][2:]
    manifest.write_text(json.dumps(record))
    assert [row["condition"] for row in cli(*given).json["conditions"]] == ["fresh"]


def test_runs_of_other_weights_are_refused_and_another_horizon_is_noted(tmp_path, cli):
    for name, condition, horizon, weights in (
        ("a", "official", 8, 1),
        ("b", "fresh", 4, 1),
        ("c", "fresh", 8, 2),
    ):
        policy = Scripted(describe=lambda weights=weights: {"name": "mine", "weights": weights})
        run_short(tmp_path / name, policy, f"condition={condition}", f"benchmark.horizon={horizon}")
    assert "(8; 4)" in cli("overfit", tmp_path / "a", tmp_path / "b").out
    assert "different weights" in cli("overfit", tmp_path / "a", tmp_path / "c").refusal


@pytest.mark.slow
def test_widowx_runs_each_condition_on_the_tasks_that_have_it(tmp_path, cli, simpler_assets):
    given = ["benchmark=simpler_widowx_ms3", "tasks=[0,1]", "episodes=2", "workers=1"]
    result = cli("overfit", "policy=expert", *given, f"output={tmp_path}", "--json").json
    assert {r["condition"]: (r["episodes"], r["altered"]) for r in result["conditions"]} == {
        "reverse_language": ([2, 2], 1),
        "stacked_support": ([2, 2], 1),
        "random_pose": ([4, 4], 1),
    }
    assert "random_pose_arm" in " ".join(result["notes"])


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["condition=fresh"], "conditions=[fresh]"),
        (["conditions=[official]"], "no altered condition"),
        (["conditions=[fresh,frsh]"], "'fresh'"),
        (["--alpha=0.1"], "--alpha"),
        (["benchmark=simpler_widowx", "split=validation"], "test split alone"),
        (["results.csv"], "has no value"),
        (
            ["benchmark=simpler_widowx", "conditions=[random_pose,random_pose_arm]"],
            "arm_poses=FILE",
        ),
        (["benchmark=simpler_widowx", "tasks=[1]", "conditions=[stacked_support]"], "tasks=[0]"),
    ],
)
def test_bad_settings_are_refused_before_any_episode(tmp_path, cli, no_simulator, words, message):
    given = ["benchmark=toy", "policy=expert", *words, f"output={tmp_path}"]
    assert message in cli("overfit", *given).refusal


def test_tasks_that_were_never_trained_are_left_out(tmp_path, cli, trained):
    given = [f"run={trained}", "episodes=2", "benchmark.horizon=4", "workers=1"]
    assert cli("overfit", *given, "conditions=[fresh]", f"output={tmp_path}").status == 0
    recipe = json.loads((trained / "training.json").read_text())["recipe"]
    assert {row["task"] for row in outcomes(tmp_path / "fresh")} == set(recipe["tasks"])
