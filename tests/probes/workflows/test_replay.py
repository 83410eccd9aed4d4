import json
import shutil

import av
import numpy as np
import pytest

from probes import EvalConfig, Policy, Reply, evaluate, load_config
from probes.analysis.verification import find_departure
from probes.records.actions import ActionWriter, read_actions
from probes.records.run import read_run
from tests.helpers import SAMPLES, mentions, outcomes, read_lines, tampered_python

TASKS = ["touch_red", "lift_red"]
# Within 16 steps the expert solves some of these episodes, and not others.
MIXED = ["benchmark=toy", f"tasks=[{','.join(TASKS)}]", "episodes=4", "benchmark.horizon=16"]
MIXED += ["policy=expert", "workers=1", "benchmark.cameras=[top,wrist]"]

# A toy whose hand moves differently in its last bits, and that cannot render.
OTHER_MACHINE = """
    import numpy
    clip = numpy.clip
    numpy.clip = lambda *arguments: clip(*arguments) + 1e-12
    numpy.outer = None
"""


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    assert 0 < evaluate(load_config(EvalConfig, [*MIXED, f"output={folder}"]))["score"] < 1
    return folder


@pytest.fixture
def run(original, tmp_path):
    return shutil.copytree(original, tmp_path / "run")


def rewrite(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))


def frames_of(path):
    with av.open(path) as video:
        return [frame.to_ndarray(format="rgb24") for frame in video.decode()]


def test_every_outcome_and_state_is_reproduced_and_the_folder_is_untouched(cli, run):
    before = {path: path.read_bytes() for path in run.iterdir()}
    ran = cli("replay", run, "--workers", 1, "--json")
    assert ran.status == 0
    assert (ran.json["episodes"], ran.json["reproduced"]) == (8, 8)
    assert ran.json["differing"] == ran.json["drifted"] == ran.json["written"] == []
    assert ran.json["score"] == np.mean([row["score"] for row in outcomes(run)])
    assert before == {path: path.read_bytes() for path in run.iterdir()}


def test_an_edited_score_and_an_edited_action_are_caught(cli, run):
    rows = read_lines(run / "episodes.jsonl")
    failed, solved = (next(row for row in rows if row["score"] == score) for score in (0, 1))
    failed.update(score=1, peak_score=1)
    rewrite(run / "episodes.jsonl", rows)
    actions = read_actions(run, TASKS)[solved["task"], solved["episode"]].copy()
    actions[0, 0] += 1e-3  # Too little to change the outcome.
    ActionWriter(run, TASKS).add(solved["task"], solved["episode"], actions)

    ran = cli("replay", run, "--workers", 1, "--json")
    assert (ran.status, ran.json["reproduced"]) == (1, 6)
    assert {(d["task"], d["episode"]): d["cause"] for d in ran.json["differing"]} == {
        (failed["task"], failed["episode"]): "outcome",
        (solved["task"], solved["episode"]): "actions",
    }


def test_an_edited_peak_score_is_caught(cli, run):
    rewrite(
        run / "episodes.jsonl",
        [{**row, "peak_score": 1} for row in read_lines(run / "episodes.jsonl")],
    )
    result = cli("replay", run, "--workers", 1, "--json").json
    assert result["reproduced"] == result["successes"] < 8


def test_states_that_drift_are_reported_with_their_step(cli, run, tmp_path):
    python = tampered_python(tmp_path, OTHER_MACHINE)
    ran = cli("replay", run, "--workers", 1, "--python", python, "--json")
    assert (ran.status, ran.json["reproduced"]) == (0, 8)
    steps = {(row["task"], row["episode"]): min(10, row["steps"]) for row in outcomes(run)}
    assert {(d["task"], d["episode"]): d["step"] for d in ran.json["drifted"]} == steps


def test_a_start_that_was_swapped_is_no_drift(run):
    first, second = list(read_run(run).outcomes.values())[:2]
    replayed = first.model_copy(update={"start_hash": second.start_hash, "state_hash": "other"})
    departure = find_departure(first, read_actions(run, TASKS)[first.key], replayed)
    assert (departure.cause, departure.step, departure.holds) == ("start", 0, False)


def test_failures_are_filmed_with_every_camera_and_a_caption(cli, run, tmp_path):
    flags = ["--failures", "--task", "lift_red", "--videos", tmp_path / "v", "--size", 128]
    result = cli("replay", run, "--workers", 1, *flags, "--json").json
    failed = [row for row in outcomes(run) if row["task"] == "lift_red" and not row["score"]]
    assert len(result["written"]) == len(failed) > 0
    frames = frames_of(tmp_path / "v" / f"lift_red_{failed[0]['episode']}.mp4")
    assert (len(frames), frames[0].shape[1]) == (17, 2 * 128)
    assert frames[0][128:].max() > 200


def test_a_block_that_is_still_in_the_hand_does_not_hold(cli, run):
    solved = [row["task"] for row in outcomes(run) if row["score"]]
    assert set(solved) == set(TASKS)
    result = cli("replay", run, "--workers", 1, "--hold", 3, "--json").json
    assert (result["successes"], result["held"]) == (len(solved), solved.count("touch_red"))
    assert result["reproduced"] == 8


def test_eval_films_failures_and_successes_in_turn(cli, run):
    assert cli("eval", *MIXED, "videos=2", f"output={run}").status == 0
    scores = {f"{row['task']}_{row['episode']}": row["score"] for row in outcomes(run)}
    assert sorted(scores[path.stem] for path in run.glob("videos/*")) == [0, 1]
    built = cli("judge", "build", run, "--all", "--output", run.parent / "set", "--json").json
    assert mentions(built["notes"][0], "2 of the 8", "no random sample")


def test_episodes_that_kept_no_actions_are_passed_over_for_videos(cli, run):
    (run / "actions.bin").unlink()
    more = [setting.replace("episodes=4", "episodes=5") for setting in MIXED]
    assert cli("eval", *more, "videos=2", f"output={run}").status == 0
    assert {path.stem for path in run.glob("videos/*")} == {f"{task}_4" for task in TASKS}


def test_an_episode_that_ended_in_an_error_is_reproduced(cli, tmp_path):
    class Breaks(Policy):
        def act(self, requests):
            return [Reply(np.full((3, 4), np.nan if request.step else 0.1)) for request in requests]

    settings = ["benchmark=toy", "tasks=[0]", "episodes=2", "workers=1", f"output={tmp_path}"]
    assert evaluate(load_config(EvalConfig, settings), Breaks())["errors"] == 2
    printed = cli("replay", tmp_path, "--workers", 1, "--episode", 1).out
    assert mentions(" ".join(printed.split()), "1 of 1 outcome", "run's 2", "which model")


def test_a_training_stands_for_its_final_run(cli, trained):
    result = cli("replay", trained, "--workers", 1, "--json").json
    assert result["reproduced"] == len(outcomes(trained / "runs" / "step_0000020"))


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        (["--task", "lift_blue"], "lift_blue"),
        (["--episode", 4], "0 to 3"),
        (["--size", 128], "--videos"),
        (["--hold", 5, "--failures"], "--failures"),
    ],
)
def test_bad_flags_are_refused(cli, original, no_simulator, flags, named):
    assert named in cli("replay", original, *flags).refusal


def test_an_old_run_a_cut_file_and_an_edited_protocol_are_refused(cli, run, no_simulator):
    assert "kept no actions" in cli("replay", SAMPLES / "format_1" / "run").refusal
    (run / "actions.bin").write_bytes((run / "actions.bin").read_bytes()[:-1])
    assert mentions(cli("replay", run).refusal, "actions.bin", "1 episode")
    record = json.loads((run / "run.json").read_text())
    record["protocol"]["tasks"][0]["horizon"] = 99
    (run / "run.json").write_text(json.dumps(record))
    assert "run.json" in cli("replay", run).refusal


def test_a_run_with_no_outcome_is_not_verified(cli, run, no_simulator):
    (run / "episodes.jsonl").write_text("")
    assert "no finished episode" in cli("replay", run).refusal


@pytest.mark.sims
def test_the_wait_is_filmed_at_the_episodes_own_rate(cli, tmp_path):
    settings = [
        "benchmark=metaworld_mt10",
        "policy=expert",
        "tasks=[drawer-close-v3]",
        "episodes=1",
    ]
    cli("eval", *settings, "workers=1", f"output={tmp_path / 'run'}")
    flags = ["--hold", 40, "--videos", tmp_path, "--workers", 1, "--json"]
    result = cli("replay", tmp_path / "run", *flags).json
    steps = outcomes(tmp_path / "run")[0]["steps"]
    assert result["held"] == 1
    assert len(frames_of(result["written"][0])) == len({*range(0, steps + 41, 4), steps})


@pytest.mark.sims
@pytest.mark.parametrize(
    ("benchmark", "assets"),
    [
        ("metaworld_mt10", None),
        ("libero_goal", "libero_assets"),
        ("simpler_widowx_ms3", "simpler_assets"),
        ("calvin_d_d", "calvin_python"),
    ],
)
def test_the_real_simulators_repeat_every_state(request, cli, tmp_path, benchmark, assets):
    found = assets and request.getfixturevalue(assets)
    python = [found] if assets == "calvin_python" else []
    settings = [f"benchmark={benchmark}", "policy=expert", "tasks=[0]", "episodes=2", "workers=1"]
    settings += [f"benchmark.python={path}" for path in python]
    assert cli("eval", *settings, f"output={tmp_path}", "--json").json["score"] > 0
    flags = ["--episode", 1, "--workers", 1, *(f"--python={path}" for path in python)]
    result = cli("replay", tmp_path, *flags, "--json").json
    assert (result["reproduced"], result["drifted"]) == (1, [])
    steps = sum(row["steps"] for row in outcomes(tmp_path))
    assert (tmp_path / "actions.bin").stat().st_size <= 30 * steps
