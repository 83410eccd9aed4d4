"""LIBERO-90 and LIBERO's forks, on their real simulators.

`make test-sims` installs other people's copies of LIBERO-Pro and LIBERO-Plus. They get LIBERO's
usual assets, with which only some conditions start.
"""

import json
import os
import subprocess
import sys

import numpy as np
import pytest

from envs import Episode, find_benchmark
from tests.helpers import ROOT, mentions, outcomes, own_interpreter, simulator_of

COPIES = ROOT / ".venv" / "forks"
BOWL = "put_the_bowl_on_top_of_the_cabinet"
CHEAP = ["benchmark.horizon=3", "benchmark.image_size=32", "benchmark.settings.shadows=false"]
CHEAP += ["benchmark.renderer=egl"]
RANDOM = [*CHEAP, "policy=random", "workers=1"]

pytestmark = [pytest.mark.sims, pytest.mark.usefixtures("forks")]
slow = pytest.mark.slow


@pytest.fixture(scope="module")
def forks(libero_assets):
    with pytest.MonkeyPatch.context() as patch:
        for fork in ("pro", "plus"):
            package = COPIES / f"libero{fork}" / f"libero{fork}"
            (package / "assets").unlink(missing_ok=True)
            (package / "assets").symlink_to(libero_assets)
            patch.setenv(f"MANIPAUDIT_LIBERO_{fork.upper()}", str(package))
        yield


def interpreter_for(benchmark, condition):
    if condition == "noise":
        pytest.importorskip("wand.api", reason="needs ImageMagick", exc_type=ImportError)
    if benchmark == "vla_arena":
        return own_interpreter("MANIPAUDIT_TEST_VLA_ARENA_PYTHON", "VLA-Arena")
    return sys.executable


@pytest.mark.parametrize(
    ("benchmark", "condition", "task", "episodes"),
    [
        ("libero_90", "official", 1, "1"),
        ("libero_pro", "position", 24, "1"),
        ("libero_plus", "camera", 24, "0"),
        pytest.param("libero_90", "official", 46, "0 2", marks=slow),
        pytest.param("libero_90", "official", 73, "0 2", marks=slow),
        pytest.param("libero_pro", "language", 4, "0 2", marks=slow),
        pytest.param("libero_pro", "task", 38, "0 2", marks=slow),
        pytest.param("libero_plus", "robot", 32, "0", marks=slow),
        pytest.param("libero_plus", "language", 24, "0", marks=slow),
        pytest.param("libero_plus", "layout", 24, "0", marks=slow),
        pytest.param("libero_plus", "noise", 24, "0 1 2 3 7", marks=slow),
        ("vla_arena", "official", 65, "0 1"),
    ],
)
def test_it_equals_upstreams_own_loop(benchmark, condition, task, episodes):
    printed = check_parity(benchmark, condition, task, "--steps=5", "--episodes", *episodes.split())
    assert printed.endswith(b"0 successes: equal\n")


@slow
@pytest.mark.parametrize(
    ("benchmark", "condition", "task"),
    [("libero_90", "official", 0), ("libero_pro", "language", 27), ("libero_plus", "camera", 27)],
)
def test_it_succeeds_at_the_same_step_as_upstreams_own_loop(benchmark, condition, task):
    printed = check_parity(benchmark, condition, task, "--expert", "--episodes=0")
    assert printed.endswith(b" 1 successes: equal\n")


@slow
def test_it_has_the_safety_cost_of_upstreams_own_loop():
    printed = check_parity("vla_arena", "official", 16, "--expert", "--episodes=0")
    assert printed.endswith(b" 1 successes: equal\n")
    assert b"a cost of" in printed


def check_parity(benchmark, condition, task, *flags):
    python = interpreter_for(benchmark, condition)
    if benchmark == "libero_plus":  # Upstream's loop imports ImageMagick, with or without noise.
        interpreter_for(benchmark, "noise")
    command = [python, ROOT / "scripts" / "check_libero_parity.py", *flags]
    command += ["--benchmark", benchmark, "--condition", condition, "--tasks", str(task)]
    return subprocess.check_output(command, env={**os.environ, "PYTHONPATH": str(ROOT)})


@slow
@pytest.mark.parametrize(
    ("benchmark", "condition", "tasks"),
    [
        ("libero_90", "official", "[9,73]"),
        ("libero_pro", "position", "[24,27]"),
        ("libero_plus", "camera", "[24]"),
        ("libero_plus", "noise", "[24]"),
        ("vla_arena", "official", "[16,65]"),
    ],
)
def test_it_conforms(cli, benchmark, condition, tasks):
    python = f"--python={interpreter_for(benchmark, condition)}"
    chosen = [f"--benchmark={benchmark}", f"condition={condition}", f"tasks={tasks}"]
    examined = cli("doctor", *chosen, *CHEAP[2:], python, "--json").json
    assert examined["healthy"], examined
    assert len(examined["conformance"]) == 6


@pytest.mark.parametrize(
    ("benchmark", "condition", "upstream", "intended"),
    [
        ("libero_pro", "task", "put the bowl on top of the cabinet", "put the plate on the top"),
        ("libero_plus", "robot", "put the bowl on top of the cabinet view 0 0 100", "cabinet$"),
    ],
)
def test_each_protocol_gives_its_own_sentence_and_the_base_task(
    benchmark, condition, upstream, intended
):
    for name, sentence in (("upstream", upstream), ("intended", intended)):
        protocol = find_benchmark(benchmark).configure({"protocol": name})
        with simulator_of(protocol) as call:
            seen = call("start", episode=Episode(benchmark, condition, "test", BOWL, 0, 0))
        assert sentence in f"{seen.observation.instruction}$"
        assert seen.observation.task_key == BOWL.replace("_", " ")


def test_a_variant_is_the_same_in_its_condition_and_among_the_official_episodes():
    interpreter_for("libero_plus", "noise")
    plus = find_benchmark("libero_plus")
    first = next(k for k in range(50) if plus.perturbations.condition_of(BOWL, k) == "noise")
    frames = []
    with simulator_of(plus.configure({"shadows": False})) as call:
        for condition, index in (("noise", 0), ("base", 0), ("official", first)):
            episode = Episode("libero_plus", condition, "test", BOWL, index, 0)
            started = call("start", episode=episode, cameras=["agentview"])
            frames.append(started.observation.images["agentview"].copy())
    assert np.array_equal(frames[0], frames[2])
    assert not np.array_equal(frames[0], frames[1])


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        (["benchmark=libero_plus", "tasks=[24]"], "is missing"),
        (["benchmark=libero_plus", "tasks=[24]", "condition=noise"], "noise"),
        (["benchmark=libero_pro", "condition=environment"], "libero_spatial_env"),
        (["benchmark=libero_pro", "condition=task"], "0 init states"),
    ],
)
def test_a_variant_without_its_files_is_refused_before_the_run(cli, tmp_path, settings, named):
    assert named in cli("eval", *RANDOM, *settings, f"output={tmp_path}").refusal
    assert not (tmp_path / "run.json").exists()


@pytest.mark.parametrize("command", ["train", "audit"])
def test_no_training_begins_if_a_variant_lacks_its_files(cli, tmp_path, command):
    plan = ["benchmark=libero_pro", "tasks=[24]", "episodes=5", "workers=1", *CHEAP]
    assert "is missing" in cli(command, *plan, f"output={tmp_path}").refusal
    assert not list(tmp_path.rglob("*.ckpt"))


def test_an_audit_gives_the_policys_score_by_condition(cli, tmp_path):
    plan = ["benchmark=libero_pro", "tasks=[20,21]", "episodes=1", "diagnostics=[overfitting]"]
    assert cli("audit", *plan, *RANDOM, "logger.mode=disabled", f"output={tmp_path}").status == 0
    assert (tmp_path / "paper" / "groups.csv").read_text().startswith("Suite,language,position")


def test_a_missing_clone_is_named(cli, tmp_path, monkeypatch):
    command = ["eval", "benchmark=libero_plus", *RANDOM, f"output={tmp_path / 'run'}"]
    monkeypatch.setenv("MANIPAUDIT_LIBERO_PLUS", str(tmp_path))
    assert mentions(cli(*command).refusal, "not a clone", "MANIPAUDIT_LIBERO_PLUS")


def test_an_unequal_sample_is_extended_replayed_and_inspected(cli, tmp_path):
    plan = ["benchmark=libero_plus", "condition=language", "tasks=[21,23]"]
    run = f"output={tmp_path / 'run'}"
    assert cli("eval", *plan, *RANDOM, "episodes=1", run, "--json").json["episodes"] == 2
    summary = cli("eval", *plan, *RANDOM, "episodes=2", run, "--json").json
    assert [task["episodes"] for task in summary["tasks"]] == [1, 3]
    assert len({outcome["instruction"] for outcome in outcomes(tmp_path / "run")}) == 4
    assert cli("replay", tmp_path / "run", "--workers", "1", "--json").json["reproduced"] == 4
    inspect = ["inspect", *plan, *CHEAP, "episodes=2", "workers=1", f"output={tmp_path / 'starts'}"]
    found = cli(*inspect, "--json").json
    assert (found["starts"], found["offered"], found["tasks"][1]["spread_mm"]) == (4, 69, 0)
    assert json.loads((tmp_path / "starts" / "inspect.json").read_text())["unequal"]


@slow
def test_a_noisy_run_is_filmed_at_any_size(cli, tmp_path):
    interpreter_for("libero_plus", "noise")
    plan = ["benchmark=libero_plus", "condition=noise", "tasks=[24]", "episodes=1", "workers=1"]
    assert cli("eval", *plan, CHEAP[0], "policy=random", f"output={tmp_path}").status == 0
    replayed = cli("replay", tmp_path, "--videos", tmp_path / "clips", "--size=512", "--json").json
    assert replayed["reproduced"] == len(replayed["written"]) > 0


@slow
@pytest.mark.parametrize(
    ("benchmark", "condition"), [("libero_pro", "position"), ("libero_plus", "base")]
)
def test_the_users_paraphrases_reach_the_policy(cli, tmp_path, benchmark, condition):
    (file := tmp_path / "words.csv").write_text(
        f"instruction,paraphrase\n{BOWL.replace('_', ' ')},up\nturn on the stove,up"
    )
    plan = [f"benchmark={benchmark}", f"condition={condition}", "tasks=[24,27]", "episodes=1"]
    inputs = ["inputs=[instruction_paraphrased]", f"paraphrases={file}"]
    assert cli("ablate", *plan, *RANDOM, *inputs, f"output={tmp_path / 'runs'}").status == 0
    played = outcomes(tmp_path / "runs" / "instruction_paraphrased")
    assert [outcome["instruction"] for outcome in played] == ["up"] * 2


def test_ablations_of_one_repeated_start_are_refused_before_they_are_played(
    cli, tmp_path, no_simulator
):
    plan = ["benchmark=libero_plus", "condition=base", "tasks=[24]", "episodes=2"]
    assert "more tasks" in cli("ablate", *plan, *RANDOM, f"output={tmp_path}").refusal
