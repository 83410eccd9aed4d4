import json
import shutil

import pytest

from probes import TrainConfig, load_config, summarize, train
from probes.policies.checkpoint import CheckpointPolicy
from probes.rollout import local
from tests.helpers import QUICK, SHORT, outcomes
from tests.workers import METAWORLD

TRAINED_TASKS = ["touch_red", "lift_blue"]
BRIEF = ["episodes=1", "benchmark.horizon=4", "workers=1"]


@pytest.mark.parametrize(
    ("benchmark", "tasks"), [("toy", 6), pytest.param("metaworld_mt10", 10, marks=pytest.mark.sims)]
)
def test_the_experts_solve_their_benchmark(tmp_path, cli, benchmark, tasks):
    settings = ["policy=expert", f"benchmark={benchmark}", "episodes=5", f"output={tmp_path}"]
    ran = cli("eval", *settings, "--json")
    assert (ran.status, ran.json["episodes"]) == (0, 5 * tasks)
    assert ran.json["score"] >= 0.9
    assert ran.json == json.loads((tmp_path / "summary.json").read_text())


def test_starts_and_exact_outcomes_do_not_depend_on_the_workers(tmp_path, cli, checkpoint):
    command = ["eval", f"checkpoint={checkpoint}", "episodes=4", "traces=true"]
    command += ["exact=true", "policy.batch_size=3"]
    one, three = tmp_path / "1", tmp_path / "3"
    for folder in (one, three):
        assert cli(*command, f"workers={folder.name}", f"output={folder}").status == 0
    assert outcomes(one) == outcomes(three)
    # The traces hash every action and state, so they show what equal scores would hide.
    traces = [{p.name: p.read_text() for p in run.glob("traces/*")} for run in (one, three)]
    assert traces[0] == traces[1]
    assert len(set(traces[0].values())) == 8
    assert len({outcome["start_hash"] for outcome in outcomes(one)}) == 8
    assert len({outcome["state_hash"] for outcome in outcomes(one)}) == 8


def test_a_shard_has_the_starts_and_policy_seeds_of_the_whole(tmp_path, cli):
    random = ["eval", "policy=random", *SHORT, "condition=fresh"]
    cli(*random, "tasks=[3,0]", "workers=2", f"output={tmp_path / 'whole'}")
    cli(*random, "tasks=lift_red", f"output={tmp_path / 'shard'}")
    assert outcomes(tmp_path / "shard") == outcomes(tmp_path / "whole")[:3]


def test_the_executed_chunk_length_is_recorded(tmp_path, cli, checkpoint):
    cli("eval", f"checkpoint={checkpoint}", *SHORT, "policy.chunk=3", f"output={tmp_path}")
    assert json.loads((tmp_path / "run.json").read_text())["method"]["chunk"] == 3
    assert {(o["chunk"], o["policy_calls"]) for o in outcomes(tmp_path)} == {(3, 4)}


def test_a_training_folder_is_swept_by_one_set_of_workers(tmp_path, cli, trained, monkeypatch):
    started, real = [], local.Worker
    monkeypatch.setattr(local, "Worker", lambda *arguments: started.append(1) or real(*arguments))
    ran = cli("eval", f"run={trained}", *SHORT, f"output={tmp_path}", "--json")
    assert len(started) == 1
    assert [run["step"] for run in ran.json["checkpoints"]] == [10, 20]
    assert ran.json["final"]["step"] == 20
    first, second = (outcomes(run) for run in sorted((tmp_path / "runs").iterdir()))
    assert [o["start_hash"] for o in first] == [o["start_hash"] for o in second]


def test_an_unfinished_training_has_no_final_score_until_its_last_checkpoint_joins(
    tmp_path, cli, trained
):
    shutil.copytree(trained / "checkpoints", tmp_path / "training" / "checkpoints")
    last = tmp_path / "training" / "checkpoints" / "step_0000020.ckpt"
    last.rename(tmp_path / "aside")
    command = ["eval", f"run={tmp_path / 'training'}", *SHORT, f"output={tmp_path / 'sweep'}"]
    assert "no final score" in cli(*command).out.lower()
    assert summarize(tmp_path / "sweep")["final"] is None

    (tmp_path / "aside").rename(last)
    assert cli(*command, "--json").json["final"]["step"] == 20
    last.unlink()
    assert "step 20" in cli(*command).refusal


def test_another_checkpoint_cannot_finish_a_run(tmp_path, cli, trained):
    first, second = sorted((trained / "checkpoints").iterdir())
    cli("eval", f"checkpoint={first}", *SHORT, f"output={tmp_path}")
    ran = cli("eval", f"checkpoint={second}", *SHORT, f"output={tmp_path}")
    assert ran.status == 2
    assert "checkpoint_sha256" in ran.err


def test_rendering_unlike_the_demos_is_pointed_out(tmp_path, cli, checkpoint):
    command = ["eval", f"checkpoint={checkpoint}", *SHORT, "episodes=1"]
    assert "cameras[0]" not in cli(*command, f"output={tmp_path / 'same'}").err
    ran = cli(*command, "benchmark.image_size=48", f"output={tmp_path / 'other'}")
    assert "cameras[0].height was 32, now 48" in ran.err


@pytest.mark.parametrize("name", ["episodes.jsonl", "training.json", "store.json"])
def test_a_folder_with_other_work_is_left_alone(tmp_path, cli, no_simulator, name):
    (tmp_path / name).write_text("mine")
    ran = cli("eval", "policy=expert", *SHORT, f"output={tmp_path}")
    assert ran.status == 2
    assert "already holds" in ran.err
    assert (tmp_path / name).read_text() == "mine"


@pytest.mark.sims
def test_a_sweep_keeps_to_one_renderer(tmp_path, cli, monkeypatch):
    recipe = [*QUICK, METAWORLD, "model=tiny", *BRIEF, "tasks=[0]", "data.demos=1", "videos=0"]
    train(load_config(TrainConfig, [*recipe, "logger.mode=disabled", f"output={tmp_path / 'in'}"]))
    command = ["eval", f"run={tmp_path / 'in'}", *BRIEF, f"output={tmp_path / 'out'}"]
    assert cli(*command, "benchmark.renderer=egl").status == 0
    assert 'renderer was "egl", now "osmesa"' in cli(*command, "benchmark.renderer=osmesa").err
    shutil.rmtree(tmp_path / "out" / "runs" / "step_0000010")
    monkeypatch.setenv("MUJOCO_GL", "osmesa")
    assert 'renderer.backend was "egl", now "osmesa"' in cli(*command).err
    assert summarize(tmp_path / "out")["unstarted_steps"] == [10]


def test_a_checkpoint_whose_episodes_keep_faulting_does_not_block_the_others(
    tmp_path, cli, trained, monkeypatch
):
    act = CheckpointPolicy.act

    def fail_at_step_20(policy, requests):
        if policy.describe()["step"] == 20:
            raise MemoryError
        return act(policy, requests)

    monkeypatch.setattr(CheckpointPolicy, "act", fail_at_step_20)
    command = ["eval", f"run={trained}", *SHORT, f"output={tmp_path}", "--json"]
    assert cli(*command).json["checkpoints"][1]["faults"] == 5
    assert [run["pending"] for run in cli(*command).json["checkpoints"]] == [0, 3]


def evaluated_tasks(cli, folder, *settings):
    ran = cli("eval", *settings, *BRIEF, f"output={folder}")
    assert ran.status == 0, ran.err
    run = max(folder.rglob("run.json")).parent
    tasks = list(json.loads((run / "run.json").read_text())["plan"]["episodes"])
    assert {row["task"] for row in outcomes(run)} == set(tasks)
    return tasks


@pytest.fixture(scope="module")
def without_task_code(tmp_path_factory):
    """A training on two tasks whose model can run all six."""
    folder = tmp_path_factory.mktemp("without_task_code")
    settings = ["model.task_code=false", "trainer.steps=10", "logger.mode=disabled", "videos=0"]
    train(load_config(TrainConfig, [*QUICK, *settings, *BRIEF, f"output={folder}"]))
    return folder


def test_a_training_is_evaluated_on_its_own_tasks_by_default(
    tmp_path, cli, trained, without_task_code
):
    assert evaluated_tasks(cli, tmp_path / "a", f"run={trained}") == TRAINED_TASKS
    assert evaluated_tasks(cli, tmp_path / "b", f"run={without_task_code}") == TRAINED_TASKS
    assert "tasks" in summarize(tmp_path / "a" / "runs" / "step_0000020")["overrides"]


@pytest.mark.parametrize("tasks", [[1], [0, 1, 2, 3, 4, 5]])
def test_given_tasks_win_and_a_subset_never_passes_for_the_default(
    tmp_path, cli, without_task_code, tasks
):
    run = f"run={without_task_code}"
    names = evaluated_tasks(cli, tmp_path, run, f"tasks={tasks}")
    assert (len(names), "touch_green" in names) == (len(tasks), True)
    next(tmp_path.rglob("episodes.jsonl")).write_text("")
    if len(tasks) == 6:  # A released command with no tasks= wrote such a folder.
        assert evaluated_tasks(cli, tmp_path, run) == names
    else:
        assert "plan.episodes" in cli("eval", run, *BRIEF, f"output={tmp_path}").refusal
    assert "plan.episodes" in cli("eval", run, *BRIEF, "tasks=[0,5]", f"output={tmp_path}").refusal


def test_a_checkpoint_file_gets_its_own_tasks_only_if_it_cannot_run_all(
    tmp_path, cli, checkpoint, without_task_code
):
    for _ in range(2):  # The second command resumes.
        assert evaluated_tasks(cli, tmp_path / "a", f"checkpoint={checkpoint}") == TRAINED_TASKS
    (runs_all,) = without_task_code.glob("checkpoints/*.ckpt")
    assert len(evaluated_tasks(cli, tmp_path / "b", f"checkpoint={runs_all}")) == 6
