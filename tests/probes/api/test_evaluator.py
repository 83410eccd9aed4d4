import gc
import re
import subprocess
import sys

import numpy as np
import psutil
import pytest
import torch

import probes
from probes import Evaluator, InputError
from probes.data.store import DemoStore
from tests.helpers import ROOT, SHORT, Scripted, outcomes, run_short, workers_of
from tests.wandb_logs import history


def test_calls_share_their_workers_and_leave_no_folder(tmp_path, monkeypatch, checkpoint):
    monkeypatch.chdir(tmp_path)
    with Evaluator(SHORT) as evaluator:
        assert not workers_of(psutil.Process())
        first = evaluator.evaluate(probes.load_policy(checkpoint))
        workers = workers_of(psutil.Process())
        second = evaluator.evaluate(policy := Scripted())
        assert workers == workers_of(psutil.Process()) != []
    assert not list(tmp_path.iterdir())
    assert (len(policy.handles), second.score, second.notes) == (3, 0, [])
    whole = run_short(tmp_path / "run", probes.load_policy(checkpoint))
    assert (first.tasks, first.effort) == (whole["tasks"], whole["effort"])


def test_one_that_is_dropped_stops_its_workers():
    assert Evaluator(SHORT).evaluate(Scripted()).episodes == 3
    gc.collect()
    assert not workers_of(psutil.Process())


def test_with_a_folder_each_step_is_a_run_that_refuses_other_weights(tmp_path):
    with Evaluator([*SHORT, f"output={tmp_path}"]) as evaluator:
        for step in (100, 200):
            evaluator.evaluate(Scripted(weights=np.full(3, step)), step)
        with pytest.raises(InputError, match="weights"):
            evaluator.evaluate(Scripted(weights=np.zeros(3)), 200)
    assert [len(outcomes(run)) for run in sorted(tmp_path.glob("runs/*"))] == [3, 3]


def test_scores_go_to_the_users_wandb_run_and_cost_it_no_row(tmp_path):
    import wandb

    with wandb.init(mode="offline", dir=tmp_path) as run, Evaluator([*SHORT, "videos=1"]) as ours:
        run.log({"loss": 1.0}, step=10)
        ours.evaluate(Scripted(), step=10)
        run.log({"accuracy": 0.5}, step=10)
        run.log({"loss": 0.5}, step=11)
        for step in (11, 12):
            ours.evaluate(Scripted(), step=step)
    rows = history(tmp_path)
    assert [row["checkpoint_step"] for row in rows if "eval/score" in row] == [10, 11, 12]
    assert (rows[0]["accuracy"], rows[1]["loss"]) == (0.5, 0.5)
    assert list(tmp_path.glob("wandb/offline-run-*/files/media/videos/eval/video/*.mp4"))


def test_several_evaluators_lose_none_of_their_scores(tmp_path):
    import wandb

    with wandb.init(mode="offline", dir=tmp_path):
        for episodes, prefix in ((1, "eval"), (2, "other"), (3, "eval")):
            with Evaluator([*SHORT, f"episodes={episodes}"], wandb_prefix=prefix) as evaluator:
                evaluator.evaluate(Scripted(), step=10 * episodes)
    first, second = history(tmp_path)
    assert (first["eval/episodes"], first["other/episodes"], second["eval/episodes"]) == (1, 2, 3)
    assert (first["checkpoint_step"], first["other/checkpoint_step"]) == (10, 20)


@pytest.mark.parametrize("setting", ["policy=expert", "run=x", "traces=true", "logger.name=x"])
def test_a_setting_that_would_have_no_effect_is_refused(setting):
    with pytest.raises(InputError, match=setting.partition("=")[0]):
        Evaluator([*SHORT, setting])


def test_a_bare_model_and_videos_with_nowhere_to_go_are_refused(no_simulator):
    with pytest.raises(InputError, match="Policy"):
        Evaluator(SHORT).evaluate(torch.nn.Linear(1, 1))
    with pytest.raises(InputError, match="videos"):
        Evaluator([*SHORT, "videos=1"]).evaluate(Scripted())


def test_demos_are_a_dataset_of_what_a_policy_sees(cli, tmp_path):
    settings = ["benchmark=toy", "tasks=[3,0]", "data.demos=1", "data.stride=2", "workers=1"]
    assert cli("collect", *settings, f"output={tmp_path}").status == 0
    demos, store = probes.load_demos(tmp_path, chunk=5), DemoStore(tmp_path)
    items = list(demos)
    assert len(items) == len(demos) == store.frames
    assert demos.task_keys == ["touch the red block", "lift the red block"]
    (lift,) = (demo for demo in store.demos if demo.task == "lift_red")
    actions = store.column("actions")[lift.first_step :][: lift.steps]
    last = demos[-1]
    assert (last["task"], last["instruction"]) == (1, "lift the red block")
    np.testing.assert_array_equal(last["actions"][~last["padded"]], actions[last["step"] :])
    np.testing.assert_array_equal(last["actions"][-1], actions[-1])
    frame = store.column("camera_top")[lift.first_frame + lift.frames - 1]
    np.testing.assert_array_equal(last["images"]["top"], frame)
    batch = next(iter(torch.utils.data.DataLoader(demos, batch_size=3)))
    assert (batch["images"]["top"].shape, batch["actions"].shape) == ((3, 32, 32, 3), (3, 5, 4))
    with pytest.raises(InputError, match="chunk"):
        probes.load_demos(tmp_path, chunk=0)


@pytest.mark.sims
def test_the_example_learns_its_task(cli, tmp_path, monkeypatch):
    script = ROOT / "examples" / "train_own_policy.py"
    collect, python = (line.split() for line in script.read_text().splitlines()[2:4])
    monkeypatch.chdir(tmp_path)
    assert cli(*collect[1:]).status == 0
    printed = subprocess.check_output([sys.executable, script, *python[2:]], text=True)
    scores = [int(score) for score in re.findall(r"(\d+)% of 20", printed)]
    assert len(scores) == 3
    assert scores[-1] >= 70
