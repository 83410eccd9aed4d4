import json
import shutil

import numpy as np
import pytest

from probes import AblateConfig, InputError, Reply, ablate, load_config
from tests.helpers import mentions, outcomes, read_lines, tampered_python
from tests.planted_policies import AlwaysRed, Reader

TOY = ["benchmark=toy", "benchmark.cameras=[top,wrist]", "workers=1"]
FEW = ["tasks=[0]", "episodes=2"]


def run(folder, policy, *overrides):
    result = ablate(load_config(AblateConfig, [*TOY, f"output={folder}", *overrides]), policy)
    return result | {row["input"]: row for row in result["ablations"]}


@pytest.fixture(scope="module")
def reader(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reader")
    return folder, run(folder, Reader(), "episodes=10")


def test_a_policy_that_follows_its_sentence_is_cleared(reader):
    _, result = reader
    swap = result["instruction_swapped"]
    assert result["conclusion"] == "cleared"
    assert (swap["followed"], swap["usual"], swap["neither"], swap["drop"]) == (1, 0, 0, 1)
    assert {row["input"]: row["effect"] for row in result["ablations"]} == {
        "instruction_blank": "drop",
        "instruction_paraphrased": "no_drop",
        "instruction_swapped": "drop",
        "state": "drop",
        "camera_top": "drop",
        "camera_wrist": "no_drop",
    }
    assert result["camera_top"]["p_adjusted"] == pytest.approx(6 * 2 * 0.5**60)
    assert mentions(" ".join(result["notes"]), "model-written")


@pytest.mark.parametrize("name", ["instruction_blank", "instruction_swapped"])
def test_a_policy_that_ignores_its_sentence_is_flagged_by_either_test(tmp_path, name):
    result = run(tmp_path, AlwaysRed(), "tasks=[0,3]", "episodes=30", f"inputs={name}")
    assert (result["conclusion"], result[name]["drop"]) == ("flagged", 0)
    assert result[name].get("followed", 0) == 0


def test_a_drop_under_a_blank_instruction_clears_nothing(tmp_path):
    result = run(tmp_path, Reader(), "episodes=2", "inputs=instruction_blank")
    assert (result["instruction_blank"]["effect"], result["conclusion"]) == ("drop", "inconclusive")


def test_a_policy_that_scores_nothing_is_not_said_to_ignore_anything(tmp_path):
    result = run(tmp_path, AlwaysRed(), "tasks=[1]", "episodes=70", "inputs=instruction_blank")
    assert result["instruction_blank"]["effect"] == "nothing_to_lose"
    assert result["conclusion"] == "not_tested"


class Wanderer(Reader):
    def _reply(self, observation):
        observation.images["wrist"][0, 0] += 1  # This must not reach its later observations.
        return Reply(np.tile([0.1, 0.45, 0, -1], (20, 1)))


@pytest.mark.parametrize("fill", ["blank", "first"])
def test_only_the_one_input_changes_and_it_keeps_its_shape(tmp_path, fill):
    run(tmp_path, policy := Wanderer(), *FEW, "inputs=[camera_wrist,state]", f"fill={fill}")
    plain, no_wrist, no_state = policy.seen[:2], policy.seen[4:6], policy.seen[8:10]
    keep = fill == "first"
    for usual, camera, state in zip(plain, no_wrist, no_state, strict=True):
        assert list(camera.images) == ["top", "wrist"]
        assert camera.images["wrist"].dtype == np.uint8
        assert np.array_equal(camera.images["wrist"][1:], keep * plain[0].images["wrist"][1:])
        assert camera.images["wrist"][0, 0, 0] == 1
        assert np.array_equal(camera.images["top"], usual.images["top"])
        assert np.array_equal(camera.proprioception, usual.proprioception)
        assert np.array_equal(state.proprioception, keep * plain[0].proprioception)
        assert np.array_equal(state.images["wrist"], usual.images["wrist"])
    assert not np.array_equal(plain[0].images["wrist"], plain[1].images["wrist"])


def test_the_task_key_does_not_give_a_changed_instruction_away(tmp_path):
    inputs = "inputs=[instruction_blank,instruction_paraphrased,instruction_swapped]"
    run(tmp_path, policy := Reader(), *FEW, inputs)
    assert [seen.instruction for seen in policy.seen[2:]] == [
        *("", "", "tap the red cube", "put your fingers on the block that is red"),
        *("touch the green block", "touch the blue block"),
    ]
    assert all(seen.task_key == seen.instruction for seen in policy.seen)


def test_the_probe_is_not_scored_on_sentences_that_it_cannot_take(cli, trained, tmp_path):
    given = ["ablate", f"run={trained}", "episodes=2", "workers=1", f"output={tmp_path}"]
    result = cli(*given, "--json").json
    assert [row["input"] for row in result["ablations"]] == ["state", "camera_top"]
    assert len(result["not_run"]) == 3  # It was trained on no second task of either verb.
    assert all(mentions(row["reason"], "cannot take", "no code") for row in result["not_run"])
    assert mentions(cli(*given).out, "instruction_blank was not measured", "state (blank)")


class Strict(Reader):
    def colour(self, observation):
        return observation.instruction.split()[2]


def test_a_policy_that_raises_on_an_ablation_is_not_scored_on_it(tmp_path):
    result = run(tmp_path, Strict(), *FEW, "inputs=[instruction_blank,instruction_swapped]")
    ((name, reason),) = (row.values() for row in result["not_run"])
    assert (name, "IndexError" in reason) == ("instruction_blank", True)
    assert result["instruction_swapped"]["followed"] == 1


def test_it_resumes_and_refuses_other_settings_before_it_changes_anything(reader, tmp_path):
    folder = shutil.copytree(reader[0], tmp_path / "copy")
    again = run(folder, policy := Reader(), "episodes=10")
    assert (again["ablations"], policy.seen) == (reader[1]["ablations"], [])
    with pytest.raises(InputError, match=r"ablation\.fill"):
        run(folder, Reader(), "episodes=10", "fill=first", "inputs=state")
    assert len(json.loads((folder / "ablate.json").read_text())["runs"]) == 6


def test_open_loop_is_not_scored_on_a_sentence_that_it_has_no_demo_for(cli, tmp_path):
    given = [*TOY, *FEW, "policy=open_loop", "inputs=instruction_blank", f"output={tmp_path}"]
    assert "no demo" in cli("ablate", *given, "--json").json["not_run"][0]["reason"]


def test_a_sentence_that_only_an_episode_has_costs_only_the_paraphrases(tmp_path):
    patch = """
        import importlib
        runpy.run_path(sys.argv[1])["load"]()
        toy = importlib.import_module("_manipaudit_envs.toy.simulator").ToySimulator
        toy.instruction = lambda self: "poke the red one"
    """
    settings = [*FEW, f"benchmark.python={tampered_python(tmp_path, patch)}"]
    result = run(tmp_path / "a", Reader(), *settings, "inputs=[instruction_paraphrased,state]")
    assert "poke the red one" in result["not_run"][0]["reason"]
    assert result["state"]["episodes"] == 2

    rows = "instruction,paraphrase\ntouch the red block,a\npoke the red one,prod red\n"
    (path := tmp_path / "words.csv").write_text(rows)
    settings += ["inputs=instruction_paraphrased", f"paraphrases={path}"]
    assert run(tmp_path / "b", Reader(), *settings)["instruction_paraphrased"]["changed"] == 1


def test_a_swapped_episode_is_labelled_for_judges_by_the_task_asked_for(cli, tmp_path):
    run(tmp_path, Reader(), *FEW, "inputs=instruction_swapped", "videos=2")
    cli("judge", "build", tmp_path / "instruction_swapped", "--all", "--output", tmp_path / "set")
    assert {(item["task"], item["label"]) for item in read_lines(tmp_path / "set/items.jsonl")} == {
        ("touch the green block", True),
        ("touch the blue block", True),
    }


def test_an_ablated_run_never_passes_for_the_policys_score(cli, reader):
    assert "is an ablation" in cli("compare", reader[0] / "state", reader[0] / "unchanged").out
    summary = cli("summary", reader[0] / "camera_wrist", "--json").json
    assert (summary["official"], summary["overrides"]["ablation"]) == (False, "camera_wrist")


def test_replay_verifies_which_goal_was_reached(cli, reader, tmp_path):
    folder = shutil.copytree(reader[0] / "instruction_swapped", tmp_path / "copy")
    assert all(row["followed"] for row in outcomes(folder))
    journal = folder / "episodes.jsonl"
    journal.write_text(journal.read_text().replace('"followed": true', '"followed": false', 1))
    assert cli("replay", folder, "--workers", 1, "--json").json["reproduced"] == 59


def test_a_users_paraphrases_are_read_as_people_save_them(tmp_path):
    path = tmp_path / "my words.csv"
    text = "Instruction;Paraphrase\r\nTouch the red block.;berühre den red Würfel\r\n\r\n"
    path.write_bytes(text.encode("utf-16"))
    settings = ["tasks=[0,1]", "episodes=2", "inputs=instruction_paraphrased"]
    result = run(tmp_path / "out", policy := Reader(), *settings, f"paraphrases={path}")
    assert policy.seen[-1].instruction == "berühre den red Würfel"
    assert result["instruction_paraphrased"]["episodes"] == 2
    assert mentions(notes := " ".join(result["notes"]), "1 task has no paraphrase")
    assert "model-written" not in notes


@pytest.mark.parametrize(
    ("text", "facts"),
    [
        ("sentence,other\na,b\n", ["instruction and paraphrase"]),
        ("instruction,paraphrase\ntouch the red block,\n", ["row 2", "empty"]),
        ("instruction,paraphrase\ntouch the red block,touch the red block\n", ["row 2", "itself"]),
        ("instruction,paraphrase\ndance,jig\n", ["touch the red block"]),
    ],
)
def test_bad_paraphrases_are_refused(cli, tmp_path, no_simulator, text, facts):
    (path := tmp_path / "words.csv").write_text(text)
    given = [*TOY, "policy=random", f"paraphrases={path}", f"output={tmp_path / 'out'}"]
    assert mentions(cli("ablate", *given).refusal, path, *facts)


@pytest.mark.parametrize(
    ("settings", "fact"),
    [
        (["policy=random", "inputs=[camera_side]"], "camera_top"),
        (["policy=random", "inputs=state", "paraphrases=a.csv"], "instruction_paraphrased"),
        (["policy=random", "inputs=instruction_blank", "fill=first"], "fill"),
        (["policy=random", "tasks=[0]", "episodes=1"], "two different starts"),
        (["policy=expert"], "true state"),
    ],
)
def test_a_setting_with_no_effect_is_refused(cli, tmp_path, no_simulator, settings, fact):
    assert fact in cli("ablate", *TOY, *settings, f"output={tmp_path}").refusal


def test_a_report_counts_the_errors_of_an_ablation(reader, cli, tmp_path):
    folder = shutil.copytree(reader[0], tmp_path / "ablations")
    journal = folder / "state" / "episodes.jsonl"
    journal.write_text(journal.read_text().replace('"ok"', '"sim_error"', 1))
    result = cli("report", folder, "--output", tmp_path / "report.html", "--json").json
    caveats = " ".join(result["scorecards"][0]["caveats"])
    assert mentions(caveats, "1 episode", "not the official")
    assert "ablation=" not in caveats
    assert "sim_error" in (tmp_path / "report.html").read_text()
